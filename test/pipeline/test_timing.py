from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import by_sensor

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.history import History

MS = 1_000_000
IMU = {"type": "imu", "rate": 1000}


@pytest.mark.requirement("SENSOR-003", "SENSOR-004", "SENSOR-005", "SENSOR-013")
def test_a_written_out_timeline(bench):
    sensor = {"type": "imu", "parent": "e", "rate": 4, "phase": 0.05, "integration_time": 0.1}
    sensor["latency"] = {"mean": 0.32}
    simulation = bench.simulation({"e": {}}, {"s": sensor}, duration=0.65, step=0.1, start_time=100)
    seen = []
    while not simulation.finished:
        seen += [(m.stamp, m.capture_end, m.delivery, simulation.time) for m in simulation.step()]
    assert seen == [
        (100_050 * MS, 100_150 * MS, 100_470 * MS, 0.5),
        (100_300 * MS, 100_400 * MS, 100_720 * MS, 0.8),
        (100_550 * MS, 100_650 * MS, 100_970 * MS, 1.0),
    ]


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-003")
@given(st.integers(10, 9000), st.sampled_from([0.013, 0.05, 0.7]))
def test_stamps_never_drift_whatever_the_step(bench, tenths, step):
    found = bench.one({"type": "imu", "rate": tenths / 10}, step=step, start_time=1_700_000_000.1)
    exact = [Fraction(k * 10**10, tenths) for k in range(-(-tenths // 10))]
    offsets = found.stamp - 1_700_000_000_100_000_000
    assert all(abs(int(a) - b) <= 0.5 for a, b in zip(offsets, exact, strict=True))


@pytest.mark.requirement("SENSOR-003")
def test_an_integration_interval_gives_the_mean_over_it(bench):
    carrier = {"urdf": "rover.urdf", "joints": {"turret_joint": {"velocity": 2}}}
    sensor = {
        "type": "joint_state",
        "joints": ["turret_joint"],
        "rate": 10,
        "integration_time": 0.08,
    }
    assert np.allclose(bench.one(sensor, carrier).position[:, 0], 2 * (np.arange(10) / 10 + 0.04))
    too_long = {"s": IMU | {"parent": "e", "integration_time": 0.002}}
    assert "longer than the period" in bench.error({"e": {}}, too_long)


@pytest.mark.requirement("SENSOR-013")
@pytest.mark.parametrize("distribution", ["normal", "uniform", "lognormal"])
def test_jitter_has_the_stated_mean_and_spread(bench, distribution):
    latency = {"mean": 0.001, "jitter": 0.0001, "distribution": distribution}
    found = bench.one(IMU | {"latency": latency}, duration=10, step=1)
    delay = (found.delivery - found.capture_end) / 1e9
    assert delay.mean() == pytest.approx(0.001, abs=5 * 0.0001 / 100)
    assert delay.std() == pytest.approx(0.0001, rel=5 / np.sqrt(2 * 10_000) * 1.1)
    skew = np.mean((delay - delay.mean()) ** 3) / delay.std() ** 3
    assert skew == pytest.approx(0.301 if distribution == "lognormal" else 0, abs=0.14)
    assert (np.ptp(delay) <= 0.0001 * np.sqrt(12)) == (distribution == "uniform")


@pytest.mark.requirement("SENSOR-005", "SENSOR-013")
@given(st.floats(0, 0.05), st.floats(1e-4, 0.05), st.integers(0, 99))
def test_delivery_is_in_order_never_early_and_in_the_first_possible_step(bench, mean, jitter, seed):
    sensor = {
        "type": "imu",
        "parent": "e",
        "rate": 200,
        "latency": {"mean": mean, "jitter": jitter},
    }
    simulation = bench.simulation({"e": {}}, {"s": sensor}, duration=0.3, seed=seed)
    delivered = []
    while not simulation.finished:
        for m in simulation.step():
            now = round(simulation.time * 1e9)
            assert m.capture_end <= m.delivery <= now
            assert m.delivery > now - 10 * MS or m.delivery == 0
            delivered.append(m)
    assert [m.sequence for m in delivered] == list(range(60))
    assert (np.diff([m.delivery for m in delivered]) >= 0).all()


def test_after_a_reset_the_same_run_follows_with_later_stamps(bench):
    noise = {
        "gyro": {"random_walk": 0.1},
        "accel": {"drift": {"steady_stddev": 0.1, "correlation_time": 1}},
    }
    sensor = {"type": "imu", "parent": "e", "rate": 10, "noise": noise, "latency": {"mean": 0.05}}
    entities = {
        "e": {"motion": {"type": "constant", "velocity": [9, 0, 0], "angular_velocity": [0, 0, 1]}}
    }
    simulation = bench.simulation(entities, {"s": sensor})
    before = by_sensor(m for _ in range(600) for m in simulation.step())["s"]
    simulation.reset()
    after = by_sensor(m for _ in range(100) for m in simulation.step())["s"]
    assert after.sequence.tolist() == list(range(10))
    assert np.array_equal(after.stamp, before.stamp[:10] + 6010 * MS)
    assert np.array_equal(after.accel, before.accel[:10])
    assert np.array_equal(after.gyro, before.gyro[:10])


def test_a_pipeline_is_due_only_in_the_steps_that_capture_or_deliver(bench):
    sensor = {"type": "imu", "parent": "e", "rate": 4, "phase": 0.05, "integration_time": 0.1}
    sensor["latency"] = {"mean": 0.32}
    scenario = compile_scenario(bench.write({"e": {}}, {"s": sensor}, duration=0.65))
    engine, history = Engine(scenario), History(scenario.lookback)
    pipeline, calls = engine.sensors["s"].pipeline, {}
    for _ in range(120):
        history.append(engine.world.step())
        if pipeline.due <= history.end:
            calls[history.end // MS] = [m.sequence for m in pipeline.advance(history).measurements]
    assert calls == {10: [], 150: [], 400: [], 470: [0], 650: [], 720: [1], 970: [2]}
