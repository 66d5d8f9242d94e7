"""What holds for any combination of the stages' settings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bm_sensors.simulation import Quality

SECOND = 10**9
SPIN = {"motion": {"type": "constant", "velocity": [1, 0, 0], "angular_velocity": [0, 0, 0.5]}}


def gyro(values):
    return values.map(lambda value: {"gyro": value})


def keys(**optional):
    return st.fixed_dictionaries({}, optional=optional)


small = st.floats(1e-3, 0.3)
STAGES = keys(
    phase=st.floats(0, 0.05),
    calibration=keys(bias=gyro(small), scale=gyro(st.floats(0.9, 1.1))),
    noise=gyro(st.fixed_dictionaries({"stddev": small}, optional={"random_walk": small})),
    quantization=gyro(st.sampled_from([2**-8, 2**-4])),
    saturation=gyro(st.sampled_from([[-0.25, 0.25], [0, 0.5], [-4, 4]])),
    latency=st.fixed_dictionaries({"mean": st.floats(0.02, 0.1), "jitter": st.floats(0, 0.01)}),
    dropout=keys(probability=small, measurement=st.fixed_dictionaries({"probability": small})),
)
RATES, SEEDS = st.sampled_from([17, 50, 333]), st.integers(0, 2**32)


def imu(rate, stages):
    return {"type": "imu", "parent": "cart", "rate": rate, **stages}


def run(bench, sensors, step=0.1, **top):
    return bench.run({"cart": SPIN}, sensors, duration=0.4, step=step, **top)["s"]


def trace(samples):
    return [(m.sequence, m.stamp, m.delivery, m.flags) for m in samples]


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-004", "SENSOR-005", "SENSOR-011", "SENSOR-012")
@given(RATES, STAGES, SEEDS)
def test_every_measurement_keeps_the_order_the_grid_and_the_bounds(bench, rate, stages, seed):
    found = run(bench, {"s": imu(rate, stages)}, seed=seed)
    assert (np.diff(found.sequence) > 0).all() and (np.diff(found.delivery) >= 0).all()
    assert (found.delivery >= found.capture_end).all()
    starts = stages.get("phase", 0) + found.sequence / rate
    assert found.stamp == pytest.approx(starts * SECOND, abs=2)
    if not stages.get("dropout", {}).get("probability"):
        assert found.sequence.tolist() == list(range(len(found)))
        assert starts[-1] + 1 / rate > 0.4 - 1e-8

    invalid = (found.flags & Quality.INVALID).astype(bool)
    assert (np.isnan(found.gyro).all(1) == invalid).all()
    values = found.gyro[~invalid]
    low, high = stages.get("saturation", {}).get("gyro", (-np.inf, np.inf))
    assert ((low <= values) & (values <= high)).all()
    clipped = (found.flags[~invalid] & Quality.SATURATED).astype(bool)
    assert np.isin(values[clipped], (low, high)).any(1).all()
    if step := stages.get("quantization", {}).get("gyro"):
        assert (values % step == 0).all()


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-030")
@given(RATES, STAGES, STAGES, SEEDS, st.sampled_from([0.013, 0.05, 0.4]))
def test_neither_the_step_nor_a_neighbour_changes_a_sensor(bench, rate, own, other, seed, step):
    alone = run(bench, {"s": imu(rate, own)}, seed=seed)
    beside = run(bench, {"a": imu(rate, other), "s": imu(rate, own)}, seed=seed, step=step)
    assert trace(alone) == trace(beside)
    np.testing.assert_allclose(alone.gyro, beside.gyro, atol=1e-9)


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-001", "SENSOR-014")
@given(RATES, STAGES, SEEDS)
def test_latency_and_lost_messages_leave_the_other_values_alone(bench, rate, stages, seed):
    stages = stages | {"dropout": {"probability": 0.3}, "latency": {"mean": 0.05, "jitter": 0.02}}
    some = run(bench, {"s": imu(rate, stages)}, seed=seed)
    every = run(bench, {"s": imu(rate, stages | {"bypass": ["latency", "dropout"]})}, seed=seed)
    assert (every.delivery == every.capture_end).all()
    assert every.gyro[some.sequence].tolist() == some.gyro.tolist()
