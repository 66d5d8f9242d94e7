import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bm_sensors.core.random import RandomKey, Stream


def stream(*key, width=3):
    return Stream(RandomKey(key), width, lambda generator, shape: generator.standard_normal(shape))


@pytest.mark.requirement("SENSOR-030")
@given(st.lists(st.integers(1, 700), min_size=1, max_size=6), st.sampled_from([1, 3, 2000]))
def test_draws_do_not_depend_on_how_they_are_split(counts, width):
    counts = [count // 100 + 1 for count in counts] if width > 3 else counts
    pieces, firsts = stream(1, "a", width=width), np.cumsum([0, *counts])
    split = [
        pieces.take(first, count) for first, count in zip(firsts.tolist(), counts, strict=False)
    ]
    assert np.array_equal(np.concatenate(split), stream(1, "a", width=width).take(0, sum(counts)))


def test_keys_that_read_alike_are_different_streams():
    keys = [(1, "ab", "c"), (1, "a", "bc"), ("1", "ab", "c"), (2, "ab", "c")]
    draws = np.array([stream(*key).take(0, 4000)[:, 0] for key in keys])
    correlation = np.corrcoef(draws) - np.eye(4)
    assert np.abs(correlation).max() < 5 / np.sqrt(4000)
