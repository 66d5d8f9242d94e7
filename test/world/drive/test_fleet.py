"""Robots that never meet keep their paths, and their readings."""

import numpy as np
import pytest
from scenarios import box, by_sensor, drive, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.messages.truth import TRUTH_STATE, read_truth, truth_message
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


def readings(bench, others, **keys):
    motion = drive((0, 0.1234, 0.11), (0.2537, 0.0421, -0.07), (0.35, 0.0441, -0.07))
    robot = box((0.2, 0.2, 0.1), (1, 2, 0.05), motion=motion, **keys)
    robot["pose"]["rpy"] = [0, 0, 1]
    sensors = {
        "imu": {"type": "imu", "parent": "r", "rate": 2000, "pose": {"xyz": [0.1, 0.05, 0]}},
        "joints": {"type": "joint_state", "parent": "r", "rate": 730},
    }
    if "battery" in keys:
        sensors["power"] = {"type": "power", "parent": "r", "rate": 730}
    return bench.run({"r": robot, **others}, sensors, duration=0.4)


CRASH = {
    "crash": box((0.2, 0.2, 0.1), (20, 0, 0.05), motion=drive((0, 1, 0))),
    "wall": wall(20.105),
}


@pytest.mark.parametrize(
    "others", [fleet(4), fleet(LARGE), fleet(LARGE) | CRASH], ids=["few", "many", "one in a wall"]
)
def test_distant_robots_do_not_alter_what_its_sensors_read(bench, others):
    alone, in_fleet = readings(bench, {}), readings(bench, others)
    assert in_fleet["imu"].accel == pytest.approx(alone["imu"].accel, abs=1e-5)
    assert in_fleet["imu"].gyro == pytest.approx(alone["imu"].gyro, abs=ROUND_OFF)
    assert in_fleet["joints"].position == pytest.approx(alone["joints"].position, abs=1e-7)
    assert in_fleet["joints"].velocity == pytest.approx(alone["joints"].velocity, abs=1e-7)


def test_distant_robots_do_not_alter_what_its_motors_draw(bench):
    battery = {"capacity_ah": 1, "voltage": [[0, 10], [1, 13]]}
    battery["loads"] = {"motors": {"follows": "travel"}}
    alone, in_fleet = (readings(bench, each, battery=battery) for each in ({}, fleet(LARGE)))
    assert in_fleet["power"].power == pytest.approx(alone["power"].power, abs=1e-6)


def test_the_ends_of_a_large_fleets_ramps_cross_the_wire(bench):
    world, codec = (
        Engine(compile_scenario(bench.write(fleet(LARGE), step=0.3))).world,
        codec_in_use(),
    )
    sent = world.step()
    received = read_truth(
        codec.deserialize(codec.serialize(truth_message(codec, sent)), TRUTH_STATE)
    )
    for kind in ("body_corners", "joint_corners"):
        ours, theirs = (
            [[(c.time, c.row, c.sides.tolist()) for c in getattr(s, kind)] for s in truth.segments]
            for truth in (sent, received)
        )
        assert any(ours)
        assert ours == theirs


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
