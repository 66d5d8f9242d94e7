"""A LiDAR's compiled points and cloud bytes, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bm_sensors.core import native

SEEDS = st.integers(0, 2**32)
COUNTS = st.sampled_from([0, 1, 3, 127, 128, 129, 20_001])


@given(COUNTS, st.booleans(), SEEDS)
def test_a_point_lies_along_its_beam_and_a_miss_has_none(count, has_origins, seed):
    random = np.random.default_rng(seed)
    ranges = random.choice([0, 1e-40, 2.5, -1, 3e38, np.inf, -np.inf, np.nan], (1, count))
    intensities = random.choice([0, 7, np.nan], (1, count))
    directions, origins = random.uniform(-1, 1, (2, 3, count)).astype(np.float32)
    found = np.empty((4, count), np.float32)
    native.scan_points(ranges, intensities, directions, origins[:, : count * has_origins], found)
    met = np.isfinite(ranges)
    expected = directions * np.where(met, ranges, np.nan).astype(np.float32) + origins * has_origins
    np.testing.assert_array_equal(found[:3], expected, strict=True)
    np.testing.assert_array_equal(found[3:], np.where(met, intensities, 0))


@pytest.mark.parametrize(
    "shapes",
    [((1, 4), (3, 5), (3, 0)), ((1, 5), (3, 4), (3, 0)), ((1, 5), (3, 5), (3, 4)), ((5,),) * 3],
)
def test_points_refuse_arrays_of_other_lengths(shapes):
    with pytest.raises(IndexError):
        native.scan_points(np.ones((1, 5)), *map(np.ones, shapes), np.empty((4, 5), np.float32))


@given(COUNTS, st.lists(st.sampled_from(["u1", "<u2", "<f4", "<f8"]), max_size=5), SEEDS)
def test_packed_points_are_numpys_records_in_the_order_asked_for(count, kinds, seed):
    random = np.random.default_rng(seed)
    fields, step = {}, 0
    for kind in map(np.dtype, kinds):
        offset = step + int(random.integers(3))
        values = np.frombuffer(random.bytes(2 * 700 * kind.itemsize), kind)
        fields[offset] = values[:: random.choice([2, -2])]
        step = offset + kind.itemsize
    rays = random.integers(0, 700, (random.integers(4), count))
    expected = np.zeros((rays.size, step), np.uint8)
    for offset, values in fields.items():
        columns = values[rays].view(np.uint8).reshape(rays.size, values.itemsize)
        expected[:, offset : offset + values.itemsize] = columns
    found = native.pack_points(b"he\0ad", rays, step, fields, b"\0")
    assert found == b"he\0ad" + expected.tobytes() + b"\0"


@pytest.mark.parametrize(
    ("ray", "step", "offset", "shape"),
    [(5, 8, 0, 5), (-1, 8, 0, 5), (2**62, 8, 0, 5), (0, 8, 1, 5), (0, 8, 0, 0), (0, 8, 0, (5, 1))],
)
def test_packing_refuses_what_lies_outside_an_array_or_a_point(ray, step, offset, shape):
    with pytest.raises(ValueError, match=r"does not fit|shape"):
        native.pack_points(b"", np.array([[0] * 600 + [ray]]), step, {offset: np.ones(shape)}, b"")


@pytest.mark.parametrize("kind", ["V0", "V3", "c16"])
def test_packing_refuses_a_field_that_is_no_single_number(kind):
    with pytest.raises(ValueError, match="does not fit"):
        native.pack_points(b"", np.array([[0]]), 32, {0: np.zeros(1, kind)}, b"")
