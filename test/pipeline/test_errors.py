"""Calibration, noise, quantization and saturation. Statistical tolerances are five sigma."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import G, wall

from bm_sensors.simulation import Quality

SPIN = {"motion": {"type": "constant", "angular_velocity": [0, 0, 2]}}


def imu(bench, carrier=None, rate=100, duration=0.1, step=1, seed=0, **stages):
    sensor = {"type": "imu", "rate": rate, **stages}
    return bench.one(sensor, carrier, duration=duration, step=step, seed=seed)


@pytest.mark.requirement("SENSOR-008", "SENSOR-010")
def test_scale_then_bias_with_the_revision_named(bench):
    calibration = {"revision": "lab-3", "scale": {"gyro": 1.1}, "bias": {"gyro": [0.1, 0, -0.2]}}
    found = imu(bench, SPIN, calibration=calibration)
    assert np.allclose(found.gyro, (0.1, 0, 2.0))
    assert set(found.calibration_revision) == {"lab-3"}


@pytest.mark.requirement("SENSOR-015")
def test_misalignment_moves_and_turns_the_sensor_within_its_nominal_frame(bench):
    shifted = {"misalignment": {"xyz": [0.5, 0, 0], "rpy_deg": [90, 0, 0]}}
    found = imu(bench, SPIN, pose={"rpy_deg": [0, 0, 90]}, calibration=shifted)
    assert np.allclose(found.accel, (-2, G, 0))
    assert np.allclose(found.gyro, (0, 2, 0))
    askew = {"misalignment": {"xyz": [1, 0, 0], "rpy_deg": [0, 0, 60]}}
    beam = bench.one({"type": "range", "rate": 1, "calibration": askew}, others={"w": wall(3)})
    assert beam.range[0] == pytest.approx(4, abs=1e-5)


@pytest.mark.requirement("SENSOR-009", "SENSOR-016")
@pytest.mark.parametrize(("rate", "sigma"), [(100, 0.01), (400, 0.02)])
def test_a_density_scales_with_the_rate(bench, rate, sigma):
    found = imu(bench, rate=rate, duration=4000 / rate, noise={"gyro": {"density": 1e-3}})
    assert found.gyro.std() == pytest.approx(sigma, rel=5 / math.sqrt(2 * 12_000))
    assert np.abs(np.corrcoef(found.gyro.T) - np.eye(3)).max() < 5 / math.sqrt(4000)
    assert np.allclose(found[0].variance["gyro"], sigma**2)


@pytest.mark.requirement("SENSOR-010")
def test_a_random_walk_starts_at_zero_with_steps_of_k_root_dt(bench):
    gyro = imu(bench, rate=400, duration=10, noise={"gyro": {"random_walk": 2e-3}}).gyro
    steps = np.diff(gyro, axis=0)
    assert not gyro[0].any()
    assert steps.std() == pytest.approx(1e-4, rel=5 / math.sqrt(2 * steps.size))
    assert np.abs(steps).max() < 6e-4  # no seam between chunks


@pytest.mark.requirement("SENSOR-010")
def test_drift_keeps_its_steady_spread_and_correlation_time(bench):
    noise = {"gyro": {"drift": {"steady_stddev": 1e-3, "correlation_time": 0.001}}}
    gyro = imu(bench, rate=1000, duration=10, noise=noise).gyro
    assert gyro.std() == pytest.approx(1e-3, rel=5 * math.sqrt(1.32 / (2 * gyro.size)))
    memory = (gyro[1:] * gyro[:-1]).mean() / gyro.var()
    assert memory == pytest.approx(math.exp(-1), abs=5 / math.sqrt(gyro.size))


@pytest.mark.slow
def test_drift_starts_in_its_steady_state(bench):
    noise = {"gyro": {"drift": {"steady_stddev": 1e-3, "correlation_time": 100}}}
    sensors = {
        f"s{n}": {"type": "imu", "parent": "e", "rate": 1, "noise": noise} for n in range(200)
    }
    first = np.array([found.gyro for found in bench.run({"e": {}}, sensors, step=1).values()])
    assert first.std() == pytest.approx(1e-3, rel=5 / math.sqrt(2 * 600))


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-011", "SENSOR-012", "SENSOR-016")
@given(st.floats(1e-3, 0.5), st.floats(0.1, 2))
def test_values_are_rounded_and_then_clipped_with_a_flag(bench, step, limit):
    noise = {"gyro": {"stddev": 1}}
    raw = imu(bench, noise=noise, duration=0.5).gyro
    stages = {"quantization": {"gyro": step}, "saturation": {"gyro": [-limit, limit]}}
    found = imu(bench, noise=noise, duration=0.5, **stages)
    rounded = np.round(raw / step) * step
    assert np.allclose(found.gyro, np.clip(rounded, -limit, limit))
    assert np.array_equal(found.flags == Quality.SATURATED, (np.abs(rounded) > limit).any(1))
    assert np.allclose(found[0].variance["gyro"], 1 + step**2 / 12)


@pytest.mark.requirement("SENSOR-001", "SENSOR-009")
def test_a_bypassed_stage_does_nothing_and_an_ideal_sensor_says_so(bench):
    stages = {
        "calibration": {"bias": {"gyro": 1}, "misalignment": {"rpy_deg": [9, 0, 0]}},
        "noise": {"gyro": {"stddev": 1}},
        "quantization": {"accel": 1},
        "saturation": {"accel": [-1, 1]},
        "latency": {"mean": 1},
        "dropout": {"probability": 1},
    }
    for found in (imu(bench), imu(bench, bypass=list(stages), **stages)):
        assert np.array_equal(np.hstack((found.gyro, found.accel)), [[0, 0, 0, 0, 0, G]] * 10)
        assert np.array_equal(found.delivery, found.stamp)
        assert set(found.flags) == {Quality.IDEAL}
        assert not found[0].variance["gyro"].any()


@pytest.mark.requirement("SENSOR-030")
def test_draws_do_not_change_with_the_step_or_with_other_stages_but_do_with_the_seed(bench):
    stages = {
        "noise": {"gyro": {"stddev": 1, "random_walk": 1}, "accel": {"stddev": 1}},
        "latency": {"mean": 0.01, "jitter": 0.01},
        "dropout": {"probability": 0.3, "burst_length": 4},
        "rate": 700,
        "duration": 2,
    }
    whole, fine = imu(bench, **stages), imu(bench, step=0.013, **stages)
    for name in ("gyro", "accel", "delivery", "sequence"):
        assert np.array_equal(getattr(whole, name), getattr(fine, name))
    unlost = imu(bench, bypass=["dropout"], **stages)
    assert np.array_equal(unlost.gyro[whole.sequence], whole.gyro)
    assert np.array_equal(unlost.delivery[whole.sequence], whole.delivery)
    quiet = imu(bench, **stages | {"noise": {"accel": {"stddev": 1}}})
    assert np.array_equal(quiet.accel, whole.accel)
    assert not np.isin(imu(bench, seed=1, **stages).gyro, whole.gyro).any()
