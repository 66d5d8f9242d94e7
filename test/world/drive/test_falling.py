"""A drive at the edge of the ground."""

import numpy as np
import pytest
from scenarios import G, box, by_sensor, drive

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.evaluate.checks import evaluate_folder

DOCK = box((1, 2, 1), (0, 0, -0.5))  # its edge is at x = 0.5


def cart(*commands, x=0.3):
    return box((0.3, 0.3, 0.1), (x, 0, 0.05), motion=drive(*commands, max_acceleration=5))


def test_it_falls_freely_from_the_edge_of_the_last_surface(bench):
    sensors = {"imu": {"type": "imu", "parent": "r", "rate": 100}}
    simulation = bench.simulation({"r": cart((0, 1, 0)), "dock": DOCK}, sensors, duration=0.8)
    found = by_sensor(simulation.run())
    state = simulation.true_state("r")
    assert state.position[2] < -0.3
    assert state.acceleration == pytest.approx((0, 0, -G), abs=1e-3)
    assert np.abs(found["imu"].accel[-10:]).max() < 1e-3


def test_it_stays_up_while_its_centre_of_mass_is_over_the_ground(bench):
    robot = cart((0, 0.2, 0), (0.5, 0, 0))
    simulation = bench.simulation({"r": robot, "dock": DOCK}, duration=1)
    list(simulation.run())
    assert simulation.true_state("r").position == pytest.approx((0.4, 0, 0.05))


def test_without_any_ground_it_keeps_to_the_plane_of_its_pose(bench):
    simulation = bench.simulation({"r": cart((0, 1, 0))}, duration=1)
    list(simulation.run())
    assert simulation.true_state("r").position == pytest.approx((1.2, 0, 0.05))


@pytest.mark.slow
def test_it_lands_from_a_low_ledge_drives_on_and_cannot_back_up_it(bench):
    robot = cart((0, 1, 0), (0.9, -1, 0))
    entities = {"r": robot, "dock": DOCK, "floor": box((9, 9, 1), (0, 0, -0.6))}
    simulation = bench.simulation(entities, duration=2)
    list(simulation.run())
    assert simulation.true_state("r").position == pytest.approx((0.65, 0, -0.05), abs=2e-3)


@pytest.mark.slow
def test_a_wheel_drop_switch_opens_as_the_wheel_leaves_the_ground(bench):
    rover = {"urdf": "rover.urdf", "motion": drive((0, 1, 0), max_acceleration=5)}
    sensors = {"drop": {"type": "contact", "parent": "r/left", "rate": 100}}
    found = bench.run({"r": rover, "dock": DOCK}, sensors, duration=0.9)
    assert found["drop"].in_contact[:48].all()  # the axle, 0.1 m ahead, is at the edge at 0.5 s
    assert not found["drop"].in_contact[55:].any()


@pytest.mark.slow
def test_a_fall_fails_no_contact_although_nothing_is_hit(bench):
    entities = {"r": cart((0, 1, 0)), "dock": DOCK}
    sensors = {"imu": {"type": "imu", "parent": "r", "rate": 10}}
    limits = {"r": {"no_contact": True, "may_touch": ["dock"]}}
    path = bench.write(entities, sensors, duration=0.7, evaluate=limits)
    record(compile_scenario(path, threads=1), bench.folder / "run")
    failed = [c for c in evaluate_folder(bench.folder / "run", None, []).checks if not c.passed]
    assert [check.finding[:14] for check in failed] == ["r/r fell at 0."]
