"""A drive that slides, pushes and is pushed, against Coulomb friction in closed form."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import G, box, by_sensor, drive, wall

FLOOR = box((30, 30, 1), (0, 0, -0.5))
TRACTION, ROLLING, RADIUS = 0.8, 0.03, 0.05
SENSORS = {
    "bumper": {"type": "contact", "parent": "r", "rate": 100},
    "wheels": {"type": "joint_state", "parent": "r", "rate": 100},
}
FREE = {"type": "dynamics"}


def puck(speed, xyz=(0, 0, 0.05), yaw_deg=0, mass=10, **keys):
    """A round robot 0.4 m across, which is at its speed within a step."""
    return {
        "shape": {"cylinder": [0.2, 0.1]},
        "pose": {"xyz": list(xyz), "rpy_deg": [0, 0, yaw_deg]},
        "mass": mass,
        "motion": drive((0, speed, 0), max_acceleration=100, **keys),
    }


def pusher(speed, **keys):
    """A square robot, whose smooth front neither lifts a load nor presses it down."""
    return puck(speed, **keys) | {"shape": {"box": [0.4, 0.4, 0.1]}, "material": {"friction": 0}}


def crate(mass, friction=0.5):
    """It stands 1 cm in front of a robot at the origin."""
    keys = {"mass": mass, "material": {"friction": friction}, "motion": FREE}
    return box((0.3, 0.3, 0.1), (0.36, 0, 0.05), **keys)


def run(bench, entities, duration, sensors=None, **top):
    simulation = bench.simulation(entities, sensors, duration=duration, **top)
    return simulation, by_sensor(simulation.run())


@pytest.mark.slow
@settings(max_examples=4)
@given(st.floats(1, 60), st.floats(0.2, 1))
def test_it_slides_along_a_smooth_wall_with_the_part_of_its_speed_along_it(bench, angle, speed):
    robot = puck(speed, yaw_deg=90 - angle) | {"material": {"friction": 0}}
    simulation, _ = run(bench, {"r": robot, "wall": wall(0.2002)}, 0.3)
    state = simulation.true_state("r")
    assert state.position[0] == pytest.approx(0.0002, abs=2e-4)
    assert state.velocity == pytest.approx((0, speed * math.cos(math.radians(angle)), 0), abs=2e-3)


def test_a_rough_wall_slows_it_as_coulomb_friction_on_wall_and_tyres_says(bench):
    angle, friction = math.radians(20), 0.2
    simulation, found = run(bench, {"r": puck(1, yaw_deg=70), "wall": wall(0.2002)}, 0.3, SENSORS)
    # The tyres push against the skid, and the wall's force is `friction` off its normal.
    along = math.cos(angle) - friction * math.sin(angle)
    assert simulation.true_state("r").velocity[1] == pytest.approx(along, abs=0.005)
    load = TRACTION * 10 * G / math.hypot(1, friction)
    assert found["bumper"].force[-1] == pytest.approx(load, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("speed", [1, -1])
def test_a_corner_that_grazes_a_wall_swings_it_parallel(bench, speed):
    robot = pusher(speed, yaw_deg=70 if speed > 0 else 250)
    simulation, _ = run(bench, {"r": robot, "wall": wall(0.26)}, 0.8)
    state = simulation.true_state("r")
    assert abs(state.rotation[0, 0]) < math.sin(math.radians(3))
    assert state.velocity == pytest.approx((0, 1, 0), abs=0.02)


def test_a_slow_shallow_graze_does_not_shake_its_imu(bench):
    entities = {"r": puck(0.15, yaw_deg=89), "wall": wall(0.2002)}
    _, found = run(bench, entities, 0.3, {"imu": {"type": "imu", "parent": "r", "rate": 1000}})
    assert np.abs(found["imu"].accel[-50:, :2]).max() < 0.05


@pytest.mark.requirement("SENSOR-020", "SENSOR-021")
@pytest.mark.parametrize("mass", [0.01, 12])
def test_it_pushes_what_its_tyres_can_move_at_full_speed(bench, mass):
    entities = {"r": pusher(0.1), "crate": crate(mass), "floor": FLOOR}
    simulation, found = run(bench, entities, 0.4, SENSORS)
    for name in ("r", "crate"):
        assert simulation.true_state(name).velocity[0] == pytest.approx(0.1, abs=1e-3)
    load = 0.5 * mass * G
    assert found["bumper"].force[-5:].mean() == pytest.approx(load, rel=0.02)
    torque = (load + ROLLING * 10 * G) * RADIUS / 2
    assert found["wheels"].effort[-5:].mean(0) == pytest.approx([torque, torque], rel=0.02)


@pytest.mark.slow
def test_a_front_with_friction_pushes_nine_tenths_of_what_its_tyres_can(bench):
    robot = puck(0.05) | {"shape": {"box": [0.4, 0.4, 0.1]}}
    entities = {"r": robot, "crate": crate(9, friction=TRACTION), "floor": FLOOR}
    simulation, found = run(bench, entities, 0.6, SENSORS)
    assert simulation.true_state("crate").velocity[0] == pytest.approx(0.05, abs=1e-3)
    assert found["bumper"].force[-10:] == pytest.approx(TRACTION * 9 * G, rel=0.01)


def test_what_is_too_heavy_stops_it_and_its_wheels_spin(bench):
    entities = {"r": pusher(0.1), "crate": crate(17), "floor": FLOOR}
    simulation, found = run(bench, entities, 0.4, SENSORS)
    assert TRACTION * 10 < 0.5 * 17
    assert abs(simulation.true_state("r").velocity[0]) < 1e-3
    assert found["bumper"].force[-1] == pytest.approx(TRACTION * 10 * G, rel=0.01)
    assert found["wheels"].velocity[-1] == pytest.approx([0.1 / RADIUS] * 2)


def test_free_wheels_give_the_torque_that_speeds_it_up_and_keeps_it_rolling(bench):
    robot = puck(0) | {"motion": drive((0, 0.2, 0), (0.4, 0, 0))}
    _, found = run(bench, {"r": robot}, 0.8, SENSORS)
    rolling = ROLLING * 10 * G
    expected = np.array([10 + rolling, rolling, rolling - 10, 0]) * RADIUS / 2
    assert found["wheels"].effort[[10, 30, 50, 70]] == pytest.approx(np.c_[expected, expected])


def test_a_heavy_robot_shoves_a_light_one(bench):
    light = pusher(0, xyz=(0.41, 0, 0.05), mass=2)
    simulation, found = run(bench, {"r": pusher(0.1), "light": light}, 0.3, SENSORS)
    assert simulation.true_state("light").velocity[0] == pytest.approx(0.1, abs=1e-3)
    assert found["bumper"].force[-1] == pytest.approx(TRACTION * 2 * G, rel=0.02)


@pytest.mark.slow
def test_a_walking_person_stops_it_without_shoving_it(bench):
    walk = {"type": "constant", "velocity": [-0.3, 0, 0]}
    person = {"person": True, "pose": {"xyz": [0.5, 0, 0]}, "motion": walk}
    simulation = bench.simulation({"r": pusher(0.2), "person": person}, SENSORS)
    places, felt = [], []
    for _ in range(30):
        felt += [m.values["in_contact"] for m in simulation.step() if m.sensor == "bumper"]
        places.append(simulation.true_state("r").position[0])
    met = felt.index(True)
    assert 0 < met < 25
    assert places[met + 1 :] == pytest.approx([places[-1]] * (29 - met), abs=1e-3)


@pytest.mark.slow
def test_it_blocks_a_multirotor_and_pushes_it_along(bench):
    flight = {"type": "multirotor", "commands": [{"t": 0, "linear": -0.5}]}
    drone = box((0.2, 0.2, 0.04), (0.31, 0, 0.07), mass=1, motion=flight)
    simulation, _ = run(bench, {"r": pusher(0.1), "drone": drone}, 0.3)
    assert simulation.true_state("r").velocity[0] == pytest.approx(0.1, abs=2e-3)
    assert simulation.true_state("drone").position[0] == pytest.approx(0.33, abs=5e-3)


def test_nothing_deflects_a_kinematic_drive(bench):
    entities = {"r": pusher(1, kinematic=True), "crate": crate(1000), "wall": wall(0.7)}
    entities["floor"] = box((2, 2, 1), (0, 0, -0.5))
    simulation, found = run(bench, entities, 0.3, SENSORS)
    assert simulation.true_state("crate").position[0] > 0.55
    del entities["crate"]
    simulation, found = run(bench, entities, 2, SENSORS)
    assert simulation.true_state("r").position == pytest.approx((2 - 0.005, 0, 0.05), abs=1e-9)
    assert found["bumper"].in_contact.any()


def test_a_distant_collision_does_not_alter_a_robot_that_rolls_or_slides(bench):
    near = {"r": puck(0.5, yaw_deg=45), "wall": box((0.2, 2, 1), (0.35, 0, 0.5))}
    far = {"far": puck(0.7, xyz=(9, 9, 0.05), mass=300), "post": box((0.2, 2, 1), (9.32, 9, 0.5))}
    alone, both = (run(bench, near | others, 0.3)[0].true_state("r") for others in ({}, far))
    assert both.position == pytest.approx(alone.position, abs=1e-8)
    assert both.rotation == pytest.approx(alone.rotation, abs=1e-8)


def test_the_step_does_not_alter_a_collision(bench):
    entities = {"r": puck(0.5, yaw_deg=45), "wall": wall(0.25)}
    fine, coarse = (run(bench, entities, 0.3, step=step)[0] for step in (0.005, 0.1))
    assert fine.true_state("r").position == pytest.approx(coarse.true_state("r").position, abs=1e-4)


def test_a_push_goes_on_through_a_spawn_and_starts_afresh_after_a_reset(bench):
    entities = {"r": pusher(0.2), "crate": crate(2), "floor": FLOOR}
    simulation = bench.simulation(entities)

    def push(spawns):
        for step in range(20):
            if spawns and step == 12:
                simulation.spawn("post", box((1, 1, 1), (9, 9, 0.5)))
            simulation.step()
        return simulation.true_state("crate").position

    first = push(spawns=False)
    assert first[0] > 0.38
    simulation.reset()
    assert push(spawns=True) == pytest.approx(first, abs=1e-6)
    simulation.reset()
    assert np.array_equal(push(spawns=False), first)


def test_a_robot_that_is_moved_or_whose_wall_is_deleted_is_free_at_once(bench):
    simulation = bench.simulation({"r": puck(0.5), "wall": wall(0.21)})
    for _ in range(10):
        simulation.step()
    simulation.delete("wall")
    for _ in range(20):
        simulation.step()
    # It regains its speed as fast as its tyres allow.
    expected = 0.01 + 0.5 * 0.2 - 0.5**2 / (2 * TRACTION * G)
    assert simulation.true_state("r").position[0] == pytest.approx(expected, abs=1e-3)
    simulation.spawn("wall", wall(0.31))
    for _ in range(10):
        simulation.step()
    simulation.set_pose("r", xyz=(-1, 2, 0.05))
    simulation.step()
    assert simulation.true_state("r").position == pytest.approx((-1, 2, 0.05))
    assert not simulation.true_contacts()


def test_a_flat_battery_brakes_it(bench):
    battery = {"capacity_ah": 0.5 / 3600, "voltage": [[0, 10], [1, 10]]}
    battery["loads"] = {"computer": {"power": 10}}
    robot = puck(0) | {"motion": drive((0, 1, 0)), "battery": battery}
    simulation, _ = run(bench, {"r": robot}, 1.5)
    # It speeds up for 0.5 s, or up to a step more, and brakes for as long.
    assert 0.5**2 - 1e-6 <= simulation.true_state("r").position[0] <= 0.51**2 + 1e-6
    assert not simulation.true_state("r").velocity.any()
