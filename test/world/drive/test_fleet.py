"""Robots that never meet do not alter one another, however many there are."""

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


def test_a_fifth_robot_does_not_alter_what_an_imu_feels_between_steps(bench):
    motion = drive((0, 0.1234, 0.11), (0.2537, 0.0421, -0.07))
    among_four, among_five = (run(bench, motion, others, {})[1]["imu"] for others in (3, 4))
    assert among_five.accel == pytest.approx(among_four.accel, abs=1e-5)
    assert among_five.gyro == pytest.approx(among_four.gyro, abs=ROUND_OFF)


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
    assert 0.2 < places[0][1] - places[0][0] < 0.2011
    assert places[1] == pytest.approx(places[0], abs=1e-6)
