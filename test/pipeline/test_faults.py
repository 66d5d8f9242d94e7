import json

import numpy as np
import pytest
from bag_messages import decoded
from scenarios import PLACE, busy_world, by_sensor, every_sensor, wall

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

IMU = {"type": "imu", "rate": 100, "noise": {"gyro": {"stddev": 0.01}}}


def with_fault(bench, *faults, duration=0.5, **top):
    entries = [{"t": 0.1, "sensor": "s", "duration": 0.2} | fault for fault in faults]
    return bench.one(IMU, duration=duration, faults=entries, **top)


def test_a_stuck_sensor_repeats_its_last_values_under_new_stamps(bench):
    sound, stuck = with_fault(bench), with_fault(bench, {"mode": "stuck"})
    assert (stuck.stamp == sound.stamp).all()
    assert (stuck.gyro[10:30] == sound.gyro[9]).all()
    assert (stuck.gyro[30:] == sound.gyro[30:]).all()


def test_a_bias_moves_one_channel_and_no_covariance(bench):
    fault = {"mode": "biased", "channel": "gyro", "amount": [1, 0, -2]}
    sound, biased = with_fault(bench), with_fault(bench, fault)
    during = (np.arange(50) >= 10) & (np.arange(50) < 30)
    assert biased.gyro - sound.gyro == pytest.approx(np.outer(during, (1, 0, -2)))
    assert (biased.accel == sound.accel).all()
    assert (biased[15].variance["gyro"] == sound[15].variance["gyro"]).all()


def test_added_noise_has_its_size_whatever_the_step(bench):
    fault = {"mode": "noisy", "channel": "accel", "amount": 0.5, "duration": 9}
    noisy = with_fault(bench, fault, duration=3)
    assert noisy.accel[10:, :2].std() == pytest.approx(0.5, rel=0.12)
    assert (with_fault(bench, fault, duration=3, step=0.07).accel == noisy.accel).all()


def test_delayed_messages_keep_their_stamps_and_their_order(bench):
    found = with_fault(bench, {"mode": "delayed", "amount": 0.05})
    lateness = (found.delivery - found.stamp) // 10**7
    assert lateness.tolist() == [0] * 10 + [5] * 20 + [4, 3, 2, 1] + [0] * 16


def test_a_dead_sensor_is_silent_until_it_is_mended(bench):
    mended = {"t": 0.2, "mode": "none", "duration": None}
    found = with_fault(bench, {"mode": "dead", "duration": None}, mended)
    assert found.sequence.tolist() == [*range(10), *range(20, 50)]


def test_injected_weather_reaches_the_next_capture(bench):
    scan = {"type": "range", "parent": "post", "rate": 100, "environment": {"fog": "kim"}}
    simulation = bench.simulation({"post": {}, "wall": wall(8)}, {"s": scan | {"max_range": 10}})
    assert by_sensor(simulation.step())["s"].range[-1] == pytest.approx(8, abs=0.1)
    simulation.inject(environment={"visibility": 1}, duration=0.01)
    assert by_sensor(simulation.step())["s"].range[-1] != pytest.approx(8, abs=1)
    assert by_sensor(simulation.step())["s"].range[-1] == pytest.approx(8, abs=0.1)


def test_every_change_is_in_truth_and_every_sensor_takes_every_fault(bench):
    sensors = every_sensor()
    faults = [{"t": 0, "environment": {"rain_mm_h": 5}}]
    for name in sensors:
        faults += [
            {"t": 0.1, "sensor": name, "mode": "delayed", "amount": 0.3, "duration": 0.2},
            {"t": 0.3, "sensor": name, "mode": "stuck"},
        ]
    top = {"faults": faults, "georeference": PLACE, "truth": {"access": "open"}, "duration": 0.6}
    path = bench.write(busy_world(), sensors, step=0.05, **top)
    record(compile_scenario(path, threads=1), bench.folder / "out")
    changes = [json.loads(m.data) for m in decoded(bench.folder / "out/truth")["/truth/faults"]]
    assert len(changes) == len(faults)
    weather = {"sensor": "", "mode": "weather", "channel": "rain_mm_h", "amount": [5]}
    assert changes[0] == weather | {"start": 0, "end": None}
    assert (changes[1]["start"], changes[1]["end"]) == (10**8, 3 * 10**8)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"sensor": "z", "mode": "dead"}, "faults[0].sensor: unknown sensor 'z'"),
        ({"sensor": "s", "mode": "biased", "amount": 1}, "say which channel: gyro, accel"),
        ({"sensor": "s", "mode": "noisy", "channel": "gyro", "amount": [1, 2]}, "one value, or 3"),
        ({"sensor": "s", "mode": "dead", "amount": 1}, "nothing else takes one"),
        ({"environment": {"rain": 1}}, "did you mean 'rain_mm_h'"),
        ({"environment": {"humidity": 2}}, "2 is outside 0 to 1"),
    ],
)
def test_a_fault_that_cannot_act_is_refused(bench, fault, cause):
    sensors = {"s": IMU | {"parent": "post"}}
    assert cause in bench.error({"post": {}}, sensors, faults=[{"t": 1} | fault])


def test_a_fault_that_can_change_nothing_gets_a_warning(bench):
    faults = [{"t": 5, "sensor": "s", "mode": "dead"}, {"t": 0, "environment": {"visibility": 9}}]
    path = bench.write({"body": {}}, {"s": IMU | {"parent": "body"}}, duration=1, faults=faults)
    late, unread = map(str, compile_scenario(path).warnings)
    assert "faults[0].t: the run ends before this" in late
    assert "faults[1].environment.visibility: no sensor depends on this" in unread
