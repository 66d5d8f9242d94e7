import math
from itertools import groupby

import numpy as np
import pytest
from scenarios import box, fan

from bm_sensors.simulation import Quality

pytestmark = pytest.mark.requirement("SENSOR-014")


def lost(bench, count, **dropout):
    found = bench.one(
        {"type": "imu", "rate": 1000, "dropout": dropout}, duration=count / 1000, step=1
    )
    return ~np.isin(np.arange(count), found.sequence)


def bursts(mask):
    return [len(list(run)) for gone, run in groupby(mask) if gone]


def test_scheduled_losses_are_exact(bench):
    mask = lost(bench, 20, schedule=[[0.002, 0.005]], every=7)
    assert np.flatnonzero(mask).tolist() == [2, 3, 4, 6, 13]


@pytest.mark.slow
@pytest.mark.parametrize("length", [None, 8])
def test_random_losses_have_the_stated_share_and_burst_length(bench, length):
    count, mean = 40_000, length or 1 / 0.8
    mask = lost(bench, count, probability=0.2, **({"burst_length": length} if length else {}))
    memory = 1 - 1 / mean / 0.8
    spread = math.sqrt(0.2 * 0.8 / count * (1 + memory) / (1 - memory))
    assert mask.mean() == pytest.approx(0.2, abs=5 * spread)
    runs = bursts(mask)
    assert np.mean(runs) == pytest.approx(mean, abs=5 * math.sqrt(mean * (mean - 1) / len(runs)))


def test_a_lost_measurement_arrives_as_nan_with_a_flag(bench):
    found = bench.one({"type": "imu", "rate": 10, "dropout": {"measurement": {"every": 2}}})
    assert len(found) == 10
    assert np.array_equal(np.isnan(found.accel).all(1), [False, True] * 5)
    assert found.flags.tolist() == [0, Quality.INVALID] * 5


def test_a_lidar_loses_single_rays_and_keeps_their_slots(bench):
    sensor = {"type": "lidar", "rate": 10, "horizontal": fan(2000, 0, 360)}
    sensor["dropout"] = {"measurement": {"probability": 0.1}}
    ranges = bench.one(sensor, others={"room": box((4, 4, 4))}).range[..., 0]
    assert ranges.shape == (10, 2000)
    assert np.isnan(ranges).mean() == pytest.approx(0.1, abs=5 * math.sqrt(0.09 / 20_000))
    assert not np.isnan(ranges).all(0).any()


def test_a_burst_shorter_than_chance_is_refused(bench):
    sensor = {
        "type": "imu",
        "parent": "e",
        "rate": 1,
        "dropout": {"probability": 0.75, "burst_length": 2},
    }
    assert "must be at least 4" in bench.error({"e": {}}, {"s": sensor})
