import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bm_sensors.core.random import RandomKey, Stream, many_events, many_normals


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


@pytest.mark.requirement("SENSOR-030")
def test_a_wide_row_depends_only_on_its_key_and_number():
    rows = stream(1, "a", width=2000)
    for k in (0, 1, 2, 9, 10, 30):
        expected = RandomKey((1, "a", k)).generator().standard_normal((1, 2000))
        assert np.array_equal(rows.take(k, 1), expected)


def test_many_normals_are_normal_out_to_their_tails():
    draws = many_normals(np.random.default_rng(0), (2, 100_001))
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    assert (np.abs(draws) > 3).sum() == pytest.approx(540, abs=5 * 540**0.5)


@pytest.mark.parametrize("chance", [0, 1e-4, 0.01, 0.099, 0.5, 1])
def test_many_events_come_at_their_rate_and_independently(chance):
    events = many_events(np.random.default_rng(0), (2, 100_000), chance)
    for found, share in ((events, chance), (events[:, ::2] & events[:, 1::2], chance**2)):
        assert stats.binomtest(int(found.sum()), found.size, share).pvalue > 1e-6


def test_a_keys_generator_is_numpys_for_its_digest():
    for seed in range(20):
        key = RandomKey((seed, "lidar"))
        expected = np.random.SFC64(key.digest()).random_raw(4)
        assert (key.generator().bit_generator.random_raw(4) == expected).all()
