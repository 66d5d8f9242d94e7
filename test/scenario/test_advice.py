"""Warnings about scenarios that are valid, but probably not what was meant."""

import pytest
from scenarios import box, drive

from bm_sensors.simulation import Simulation

IMU = {"type": "imu", "parent": "e", "rate": 10}


def test_settings_that_would_do_nothing_get_a_warning_with_their_line(bench):
    entities = {"e": {"mass": 3}, "r": {"motion": drive()}}
    path = bench.write(
        entities, {"s": IMU | {"phase": 2}}, duration=1, environment={"rain_mm_h": 5}
    )
    with pytest.warns(UserWarning, match=r"scenario\.yaml:\d+: ") as caught:
        Simulation(path)
    text = "\n".join(str(warning.message) for warning in caught)
    for cause in (
        "rain_mm_h: no sensor",
        "delivers nothing",
        "uses its mass",
        "odometry is ideal",
        "no collision",
    ):
        assert cause in text


def test_likely_mistakes_in_placing_things_get_a_warning(bench):
    motion = drive(wheels={"radius": 0.05, "separation": 0.2})
    entities = {
        "r": {"urdf": "rover.urdf", "motion": motion},
        "floor": box((9, 9, 0.1), (0, 0, -0.016)),
        "post": box((0.1, 0.1, 1), (0.2, 0, 0.5)),
        "flier": {"pose": {"xyz": [2, 0, 1]}, "motion": drive()},
    }
    path = bench.write(entities, {"s": {"type": "range", "parent": "floor", "rate": 1}})
    with pytest.warns(UserWarning, match="scenario") as caught:
        Simulation(path)
    text = "\n".join(str(warning.message) for warning in caught)
    for cause in (
        "starts inside post/post",
        "starts on the ground, 0.966 m lower",
        "wheels are 0.4 m apart",
        "floor/floor, which is 9 m",
    ):
        assert cause in text
