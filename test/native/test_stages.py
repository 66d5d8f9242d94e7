"""The compiled stages of a channel, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import signal

from bm_sensors.core import native
from bm_sensors.pipeline.low_pass import LowPass

TYPES = [np.float32, np.float64]
NONE = np.empty((0, 0))
INF = np.inf


def apply_stages(values, table, white, drift, first):
    """The result in the table's type, and the rows that saturated."""
    kernel = native.stages_float32 if table.dtype == np.float32 else native.stages_float64
    result = np.empty(values.shape, table.dtype)
    return result, sorted(set(kernel(values, table, white, drift, first, result)))


def awkward(random, shape, dtype):
    """Ordinary values, among NaN, infinities, halves, and the tiniest and largest numbers."""
    info = np.finfo(dtype)
    rare = [np.nan, INF, -INF, -0.0, 0.5, -1.5, 2.5, info.max, -info.max, info.tiny, 1 / info.eps]
    values = random.normal(0, 3, shape)
    return np.where(random.random(shape) < 0.3, random.choice(rare, shape), values).astype(dtype)


@pytest.mark.requirement("SENSOR-011", "SENSOR-012")
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("axes", "rays"), [(0, 1), (1, 0), (1, 1), (3, 1), (1, 7), (1, 100_003)])
@pytest.mark.parametrize("rows", [0, 1, 4])
def test_stages_are_scale_bias_noise_step_and_limits_in_turn(dtype, axes, rays, rows):
    random = np.random.default_rng(axes + rays + rows)
    values = awkward(random, (rows, axes * rays), dtype)
    scale, bias, step = random.uniform(0.1, 2, (3, axes)).astype(dtype)
    table = np.column_stack((scale, bias, step, np.tile((-4, 5, -4, 5), (axes, 1))))
    white = random.normal(size=(rows + 2, axes * rays)).astype(dtype)
    drift = random.normal(size=(rows + 3, axes))
    found, saturated = apply_stages(values, table.astype(dtype), white, drift, 2)
    with np.errstate(over="ignore"):
        noisy = values * scale + bias + white[2:] + drift[2 : rows + 2].astype(dtype)
        stepped = np.rint(noisy / step) * step
    np.testing.assert_array_equal(found, stepped.clip(-4, 5), strict=True)
    beyond = ((stepped < -4) | (stepped > 5)).any(1)
    assert saturated == np.flatnonzero(beyond).tolist()


@given(st.sampled_from(TYPES).flatmap(lambda dtype: arrays(dtype, (1, 9))))
def test_a_step_of_one_rounds_halves_to_even_and_keeps_signs(values):
    table = np.array([[1, -0.0, 1, -INF, INF, -INF, INF]])
    found, saturated = apply_stages(values, table.astype(values.dtype), NONE, NONE, 0)
    numbers = ~np.isnan(values)
    assert found[numbers].tobytes() == np.rint(values[numbers]).tobytes()
    assert np.isnan(found[~numbers]).all()
    assert not saturated


def test_only_a_target_that_is_too_near_saturates_a_range():
    values = np.array([[0.5, 2], [2, 11], [1, 10], [np.nan, INF]])
    table = np.array([[1, 0, 0, 1, 10, -INF, INF]])
    found, saturated = apply_stages(values, table, NONE, NONE, 0)
    np.testing.assert_array_equal(found, [[-INF, 2], [2, INF], [1, 10], [np.nan, INF]])
    assert saturated == [0]


@pytest.mark.parametrize(
    ("values", "table", "white", "drift", "first"),
    [
        ((6,), (3, 7), (0, 0), (0, 0), 0),
        ((2, 4), (3, 7), (0, 0), (0, 0), 0),
        ((2, 3), (0, 7), (0, 0), (0, 0), 0),
        ((2, 3), (3, 6), (0, 0), (0, 0), 0),
        ((2, 3), (3, 7), (2, 2), (0, 0), 0),
        ((2, 3), (3, 7), (6,), (0, 0), 0),
        ((2, 3), (3, 7), (0, 0), (2, 2), 0),
        ((2, 3), (3, 7), (2, 3), (0, 0), 1),
        ((2, 3), (3, 7), (0, 0), (2, 3), -1),
        ((2, 3), (3, 7), (2, 3), (0, 0), 2**63 - 1),
    ],
)
def test_stages_refuse_arrays_that_do_not_fit(values, table, white, drift, first):
    with pytest.raises((ValueError, IndexError, TypeError), match=r"shape|no such|incompatible"):
        apply_stages(*map(np.ones, (values, table, white, drift)), first)


@given(st.floats(1, 400), st.integers(1, 39), st.integers(0, 2**32))
def test_the_low_pass_is_butterworths_however_its_rows_are_split(bandwidth, split, seed):
    rows = np.random.default_rng(seed).normal(size=(40, 2)) * [1, 1e30]
    rows[0] = 0
    system = signal.butter(2, 2 * np.pi * bandwidth, analog=True)
    expected = [signal.lsim(system, column, np.arange(40) / 1000)[1] for column in rows.T]
    low_pass = LowPass(bandwidth, 0.001)
    found = np.vstack([low_pass(part) for part in (rows[:split], rows[:0], rows[split:])])
    assert np.allclose(found / [1, 1e30], np.transpose(expected) / [1, 1e30], atol=1e-9)


def test_a_nan_stays_in_its_own_column_of_the_low_pass():
    found = LowPass(10, 0.01)(np.array([[1.0, 1], [np.nan, 1], [1, 1]]))
    np.testing.assert_array_equal(found, [[1, 1], [np.nan, 1], [np.nan, 1]])


def test_the_low_pass_refuses_rows_of_another_width():
    low_pass = LowPass(10, 0.01)
    low_pass(np.ones((1, 2)))
    with pytest.raises(ValueError, match="shorter"):
        low_pass(np.ones((1, 3)))
