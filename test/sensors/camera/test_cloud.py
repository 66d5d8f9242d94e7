"""A depth camera's point cloud."""

import cv2
import numpy as np
import pytest
from cameras import camera, colored, published, shoot
from casting import counting_casts
from scenarios import box, wall

from bm_sensors.pipeline.request import MAIN_TOPIC, Request

pytestmark = pytest.mark.requirement("SENSOR-025")

SMALL = {"width": 40, "height": 30}
ALL = {"outputs": ["color", "depth", "points"]}


def fields(cloud):
    layout = {field.name: ("<f4", field.offset) for field in cloud.fields}
    names, (formats, offsets) = list(layout), zip(*layout.values(), strict=True)
    row = {"names": names, "formats": formats, "offsets": offsets, "itemsize": cloud.point_step}
    return cloud.data.view(np.dtype(row)).reshape(cloud.height, cloud.width)


def xyz(cloud):
    return np.stack([fields(cloud)[axis] for axis in "xyz"], -1)


@pytest.mark.parametrize(("encoding", "unit"), [("32FC1", 1), ("16UC1", 0.001)])
def test_it_is_what_depth_image_proc_makes_of_the_depth_image(bench, encoding, unit):
    things = {
        "floor": box((40, 40, 1), (0, 0, -1)),
        "near": box((0.1, 0.1, 0.1), (0.4, 0, 0)),
    }
    keys = {"depth_noise": {"proportional": 0.01, "holes_deg": [60, 80]}, "min_range": 0.45}
    found = shoot(bench, things, depth_encoding=encoding, **ALL, **SMALL, **keys)
    depth, (fx, _, cx, _, fy, cy) = found["depth"] * unit, found["camera_info"].k[:6]
    z = np.where(np.isfinite(depth) & (depth > 0), depth, np.nan)
    v, u = np.indices(z.shape)
    assert 0.2 < np.isnan(z).mean() < 0.9
    expected = np.stack(((u - cx) * z / fx, (v - cy) * z / fy, z), -1)
    np.testing.assert_allclose(xyz(found["points"]), expected, atol=1e-5)


@pytest.mark.parametrize("encoding", ["bgr8", "mono8"])
def test_colour_is_packed_as_pcl_reads_it(bench, encoding):
    things = {"w": wall(2, **colored(0.9, 0.4, 0.1))}
    found = shoot(bench, things, color_encoding=encoding, **ALL, **SMALL)
    cloud = found["points"]
    assert (cloud.point_step, cloud.row_step, cloud.is_dense) == (20, 800, False)
    assert cloud.header.frame_id == "cam_optical"
    assert [field.offset for field in cloud.fields] == [0, 4, 8, 16]
    bgr = cloud.data.reshape(30, 40, 20)[..., 16:19]
    assert (bgr == found["image_raw"].reshape(30, 40, -1)).all()


def test_points_lie_on_the_rays_of_a_distorting_lens(bench):
    lens = {"model": "plumb_bob", "coefficients": [-0.2, 0.05, 0.002, -0.001, 0]}
    found = shoot(bench, {"w": wall(2)}, outputs=["points"], distortion=lens, hfov_deg=70, **SMALL)
    assert "depth" not in found
    assert [field.name for field in found["points"].fields] == ["x", "y", "z"]
    points, info = xyz(found["points"]).reshape(-1, 3).astype(float), found["camera_info"]
    assert points[:, 2] == pytest.approx(2, abs=1e-4)
    seen, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), info.k.reshape(3, 3), info.d)
    assert seen[:, 0, ::-1] == pytest.approx(np.argwhere(np.ones((30, 40))), abs=0.01)


@pytest.mark.parametrize(
    ("topic", "made"), [(MAIN_TOPIC, False), ("depth", False), ("points", True)]
)
def test_it_is_made_only_when_taken(bench, topic, made):
    path = bench.write({"rig": {}, "w": wall(3)}, {"cam": camera(**ALL, **SMALL)}, duration=0.1)
    found, casts = counting_casts(path, Request(topics=frozenset({topic})))
    assert (casts, "points" in found["cam"][0].values) == (1, made)


def test_it_is_the_same_whatever_else_is_taken(bench):
    noisy = camera(photon_noise={}, depth_noise={"proportional": 0.01}, **ALL, **SMALL)
    path = bench.write({"rig": {}, "w": wall(3)}, {"cam": noisy}, duration=0.1)
    alone = published(path, lambda spec: spec.topic == "cam/points")
    assert (alone["cam/points"][0].data == published(path)["cam/points"][0].data).all()
