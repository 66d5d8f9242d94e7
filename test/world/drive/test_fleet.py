"""Robots that never meet keep their paths, and their readings but for the end of a ramp."""

import numpy as np
import pytest
from scenarios import box, by_sensor, drive, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.world.drive.motion import MAX_DRIVES_WITH_RAMP_KNOTS

LARGE = MAX_DRIVES_WITH_RAMP_KNOTS + 1
CAR = {"kind": "ackermann", "wheels": {"radius": 0.05, "separation": 0.4, "wheelbase": 0.6}}
ROUND_OFF = 1e-8  # another robot's knots change where this one's motion is integrated


def fleet(count):
    """Robots 5 m apart, whose ramps all end at different times off the 10 ms grid."""
    return {
        f"far{i}": {"pose": {"xyz": [-50, 5 * i, 0]}, "motion": drive((0, 0.1 + i / 77, i / 13))}
        for i in range(count)
    }


def run(bench, motion, others, scenery):
    robot = box((0.2, 0.2, 0.1), (0, 0, 0.05), motion=motion)
    sensors = {
        "imu": {"type": "imu", "parent": "r", "rate": 730},
        "joints": {"type": "joint_state", "parent": "r", "rate": 100},
    }
    simulation = bench.simulation({"r": robot, **scenery, **fleet(others)}, sensors)
    measurements, path = [], []
    for _ in range(40):
        measurements += simulation.step()
        path.append(simulation.true_state("r").pack())
    return np.array(path), by_sensor(measurements)


@pytest.mark.parametrize(
    ("keys", "scenery"),
    [
        ({}, {}),
        (CAR, {}),
        ({"slip": {}, "max_jerk": 60, "max_deceleration": 3}, {}),
        ({}, {"wall": wall(0.125)}),
    ],
    ids=["differential", "ackermann", "slip and jerk", "stopped by a wall"],
)
def test_distant_robots_do_not_alter_a_robots_path(bench, keys, scenery):
    motion = drive((0, 0.1234, 0.11), (0.2537, 0.0421, -0.07), **keys)
    alone, readings = run(bench, motion, 0, scenery)
    for others in (4, LARGE):
        path, found = run(bench, motion, others, scenery)
        assert path == pytest.approx(alone, abs=1e-6, rel=0)
        assert path[:, :12] == pytest.approx(alone[:, :12], abs=ROUND_OFF, rel=0)
        assert found["joints"].position == pytest.approx(readings["joints"].position, abs=1e-7)


def imu_readings(bench, others, rate, **keys):
    motion = drive((0, 0.1234, 0.11), (0.2537, 0.0421, -0.07))
    robot = box((0.2, 0.2, 0.1), (0, 0, 0.05), motion=motion)
    sensors = {"imu": {"type": "imu", "parent": "r", "rate": rate}}
    simulation = bench.simulation({"r": robot, **fleet(others)}, sensors, duration=0.4, **keys)
    return by_sensor(list(simulation.run()))["imu"]


@pytest.mark.parametrize(
    ("others", "rate", "step"),
    [(4, 730, 0.01), (LARGE - 2, 730, 0.01), (LARGE - 1, 100, 0.01), (LARGE - 1, 200, 0.005)],
    ids=["five robots", "eight robots", "nine robots at 100 Hz", "nine robots at 200 Hz"],
)
def test_distant_robots_do_not_alter_what_an_imu_feels(bench, others, rate, step):
    alone, in_fleet = (imu_readings(bench, count, rate, step=step) for count in (0, others))
    # A large fleet's heading is off by up to 5 rad/s² × step² / 12, which turns 1 m/s² with it.
    tolerance = 5 * step**2 / 12 if others + 1 == LARGE else 1e-5
    assert in_fleet.accel == pytest.approx(alone.accel, abs=tolerance)
    assert in_fleet.gyro == pytest.approx(alone.gyro, abs=ROUND_OFF)


def test_a_large_fleet_smooths_the_end_of_a_ramp_within_the_documented_bounds(bench):
    alone, in_fleet = (imu_readings(bench, count, 2000) for count in (0, LARGE - 1))
    accel = np.abs(in_fleet.accel - alone.accel).max(1)
    gyro = np.abs(in_fleet.gyro - alone.gyro).max(1)
    # The jumps are 1 m/s² and 5 rad/s². A cubic Hermite spline weighs a slope by at most 4/27.
    assert accel.max() <= 1
    assert gyro.max() <= 4 / 27 * 5 * 0.01
    # Two commands end two ramps each, and 10 ms hold 20 samples.
    assert np.count_nonzero((accel > 1e-5) | (gyro > ROUND_OFF)) <= 4 * 20


@pytest.mark.parametrize("others", [4, LARGE])
def test_a_ramp_covers_the_distance_of_its_closed_form(bench, others):
    path, _ = run(bench, drive((0, 0.1234, 0)), others, {})
    assert path[-1, 0] == pytest.approx(0.1234 * 0.4 - 0.1234**2 / 2, abs=1e-9)


def test_a_large_fleets_ramps_add_no_segments(bench):
    world = Engine(compile_scenario(bench.write(fleet(LARGE)))).world
    assert {len(world.step().segments) for _ in range(30)} == {1}


def test_in_a_large_fleet_two_robots_whose_ramps_end_as_they_meet_stop_each_other(bench):
    motion = drive((0, 0.935, 0), max_acceleration=10)
    a = box((0.2, 0.2, 0.1), (0, 0, 0.05), motion=motion)
    b = a | {"pose": {"xyz": [0.2905, 0, 0.05], "rpy_deg": [0, 0, 180]}}
    places = []
    for others in (0, LARGE):
        simulation = bench.simulation({"a": a, "b": b, **fleet(others)}, duration=0.15)
        list(simulation.run())
        places.append([simulation.true_state(name).position[0] for name in "ab"])
    assert places[0][1] - places[0][0] == pytest.approx(0.2, abs=1e-4)
    assert places[1] == pytest.approx(places[0], abs=1e-6)
