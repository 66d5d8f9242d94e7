"""Images of every encoding, as the viewer shows them."""

import io

import numpy as np
import pytest
from PIL import Image

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.tools.viewer.readings import jpeg

ORANGE = (240, 120, 20)


def shown(pixels, encoding):
    height, width = pixels.shape[:2]
    data = np.ascontiguousarray(pixels).view(np.uint8)
    keys = {"height": height, "width": width, "encoding": encoding, "data": data}
    return np.array(
        Image.open(io.BytesIO(jpeg(codec_in_use().blank("sensor_msgs/msg/Image", **keys))))
    )


@pytest.mark.parametrize(
    ("encoding", "tile", "kind", "color"),
    [
        ("rgb8", [[ORANGE]], "u1", ORANGE),
        ("bgr8", [[ORANGE[::-1]]], "u1", ORANGE),
        ("rgb16", np.multiply([[ORANGE]], 256), "<u2", ORANGE),
        ("mono8", [[[90]]], "u1", 90),
        ("mono16", [[[90 * 256]]], "<u2", 90),
        ("bayer_rggb8", [[[240], [120]], [[120], [20]]], "u1", ORANGE),
        ("bayer_gbrg8", [[[120], [20]], [[240], [120]]], "u1", ORANGE),
    ],
)
def test_a_colour_survives_each_encoding(encoding, tile, kind, color):
    pixels = np.tile(np.array(tile, kind), (8, 8, 1))
    assert shown(pixels, encoding)[2, 2] == pytest.approx(color, abs=3)


@pytest.mark.parametrize(
    ("encoding", "kind", "none"), [("32FC1", "<f4", np.nan), ("16UC1", "<u2", 0)]
)
def test_near_is_light_far_is_dark_and_no_depth_is_black(encoding, kind, none):
    row = np.array([2, 20, none], kind).repeat(16)
    near, far, nothing = shown(np.tile(row, (16, 1)), encoding)[8, 8::16].sum(-1)
    assert near > 3 * far > 30 > nothing
    assert shown(np.full((4, 4), none, kind), encoding).max() == 0
