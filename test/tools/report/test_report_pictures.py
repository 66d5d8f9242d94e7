"""The report's images, and the labels drawn on them."""

import shutil

import numpy as np
import pytest
from cameras import FLAT, camera, colored
from scenarios import box, wall

from bm_sensors.recording.reader import Recording
from bm_sensors.tools.report.pictures import picture_figure
from bm_sensors.tools.report.summary import summarise

pytestmark = pytest.mark.slow
SCENE = {
    "rig": {},
    "wall": wall(4, **colored(0)),
    "crate": box((1, 1, 1), (2.5, 0, 0), **colored(1, 0, 0)) | {"class": "crate"},
}


def record_camera(recorded, duration):
    products = ["instance", "semantic", "boxes_2d"]
    keys = {"outputs": ["color", "depth"], "color_encoding": "bgr8", "depth_encoding": "16UC1"}
    cam = camera(ground_truth=products, topics={"depth": "elsewhere"}, **keys)
    return recorded(entities=SCENE, sensors={"cam": cam}, lighting=FLAT, duration=duration)


@pytest.mark.requirement("SENSOR-039")
def test_images_are_shown_with_their_labels(recorded):
    folder = record_camera(recorded, 0.5)
    pictures = summarise(Recording(folder)).sensors[0].pictures
    assert [picture.stamp for picture in pictures] == [0, 200_000_000, 400_000_000]
    color, depth, *masks = picture_figure(pictures[1], "m").axes
    assert color.images[0].get_array()[60, 80].tolist() == [255, 0, 0]
    assert depth.images[0].get_array()[[60, 0], [80, 0]].tolist() == [2, 4]
    assert {axes.get_title() for axes in masks} == {"instance labels", "semantic labels"}
    # The near face is 1 m wide at 2 m, and the focal length is 80 pixels.
    assert [text.get_text() for text in color.texts] == ["crate"]
    assert np.array(color.patches[0].get_bbox().bounds).tolist() == [60, 40, 40, 40]


def test_without_truth_the_images_have_no_labels(recorded, reported):
    folder = record_camera(recorded, 0.1)
    assert "2 instances have a pixel" in reported(folder).text
    shutil.rmtree(folder / "truth")
    page = reported(folder)
    assert "Stamped 0.00 s." in page.text and "instances" not in page.text
