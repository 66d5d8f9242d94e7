import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import G, box, by_sensor, drive, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.state import State

FLOOR = box((30, 30, 1), (0, 0, -0.5))
PUCK = {"shape": {"cylinder": [0.2, 0.1]}, "pose": {"xyz": [0, 0, 0.05]}, "mass": 3}


def advance(simulation, seconds):
    until = simulation.time + seconds - 1e-9
    while simulation.time < until:
        simulation.step()


def test_speed_ramps_at_the_limit_and_is_clipped(bench):
    robot = {"motion": drive((0.123, 5, 0), max_acceleration=0.5, max_speed=1)}
    simulation = bench.simulation({"r": robot})
    advance(simulation, 1)
    assert simulation.true_state("r").velocity[0] == pytest.approx(0.5 * 0.877)
    advance(simulation, 3)
    assert simulation.true_state("r").position[0] == pytest.approx(1 + 1.877)


def test_a_robot_turns_about_its_axle_and_its_wheels_follow_their_axes(bench):
    rover = {"urdf": "rover.urdf", "motion": drive((0, 0, 1), max_angular_acceleration=1)}
    sensors = {"j": {"type": "joint_state", "parent": "r", "rate": 10}}
    simulation = bench.simulation({"r": rover}, sensors, duration=2)
    joints = by_sensor(simulation.run())["j"]
    heading = 1.5
    expected = (0.1 - 0.1 * math.cos(heading), -0.1 * math.sin(heading), 0)
    assert np.allclose(simulation.true_state("r").position, expected)
    # The left wheel rolls back. The right one rolls on, about a mirrored axis.
    assert np.allclose(joints.velocity[-1], (-4, -4, 0))
    hub = simulation.true_state("r/left")
    ground_speed = hub.velocity + np.cross(hub.rotation @ hub.angular_velocity, (0, 0, -0.05))
    assert np.allclose(ground_speed, 0, atol=1e-9)


def test_a_command_applies_from_the_next_step_and_times_out(bench):
    simulation = bench.simulation({"r": {"motion": drive(cmd_vel={"timeout": 0.305})}})
    advance(simulation, 0.5)
    simulation.command("r", linear=0.2)
    advance(simulation, 2)
    state = simulation.true_state("r")
    assert state.position[0] == pytest.approx(0.2 * 0.305)
    assert not state.velocity.any()


def test_commands_that_cannot_be_obeyed_are_refused(bench):
    simulation = bench.simulation({"r": {"motion": drive()}, "s": {"motion": drive((0, 1, 0))}})
    for entity, speed, cause in (
        ("r", math.nan, "plausible"),
        ("s", 1, "script"),
        ("x", 1, "unknown"),
    ):
        with pytest.raises(ValueError, match=cause):
            simulation.command(entity, speed)


@pytest.mark.requirement("SENSOR-021")
def test_a_wall_stops_it_with_an_impulse_and_a_load_and_it_can_back_off(bench):
    robot = PUCK | {"motion": drive((0, 0.5, 0), (3, -0.5, 0), max_acceleration=2)}
    sensors = {
        "touch": {"type": "contact", "parent": "r", "rate": 40},
        "wall": {"type": "contact", "parent": "wall", "rate": 40},
        "imu": {"type": "imu", "parent": "r", "rate": 200},
    }
    entities = {"r": robot, "floor": FLOOR, "wall": box((0.2, 4, 1), (1.1, 0, 0.5))}
    simulation = bench.simulation(entities, sensors)
    found = by_sensor(m for _ in range(290) for m in simulation.step())
    contacts = [c for c in simulation.true_contacts() if c.link == "r/r"]
    assert simulation.true_state("r").position[0] == pytest.approx(0.8, abs=1e-4)
    assert np.allclose([c.point[:2] for c in contacts], (1, 0), atol=1e-3)
    assert np.allclose([c.normal for c in contacts], (-1, 0, 0), atol=1e-3)

    # The wall takes its momentum, and then all that the skidding tyres give.
    force, grip = found["touch"].force[found["touch"].in_contact], 0.8 * 3 * G
    assert 0 <= force[:2].sum() - 3 * 0.5 * 40 <= 3 * grip
    assert force[3:] == pytest.approx(grip, rel=0.01)
    assert not found["touch"].in_contact[:60].any()
    assert found["wall"].force == pytest.approx(found["touch"].force)
    assert np.sort(found["imu"].accel[:, 0])[:2].sum() == pytest.approx(-0.5 * 200, rel=0.1)
    assert found["imu"].accel[1:, 0].sum() / 200 == pytest.approx(0, abs=5e-3)

    advance(simulation, 1)
    # Its spinning wheels stop, and then reverse for 0.65 s.
    assert simulation.true_state("r").position[0] == pytest.approx(0.8 - 0.2625, abs=1e-3)
    assert not [c for c in simulation.true_contacts() if c.link == "r/r"]


def test_a_round_robot_turns_on_the_spot_against_a_wall(bench):
    script = ((0, 0.5, 0), (0.2, 0, 0), (0.3, 0, 2 * math.pi), (0.8, 0, 0), (1, 0.5, 0))
    robot = PUCK | {"motion": drive(*script, max_acceleration=10)}
    simulation = bench.simulation({"r": robot, "wall": wall(0.25)})
    advance(simulation, 1.5)
    assert simulation.true_state("r").position[0] == pytest.approx(0.05 - 0.2375, abs=1e-3)


def test_a_square_robot_that_turns_beside_a_wall_is_pushed_clear_of_it(bench):
    robot = box((0.4, 0.4, 0.1), (0, 0, 0.05), motion=drive((0, 0, 1)))
    simulation = bench.simulation({"r": robot, "wall": wall(0.25)})
    for _ in range(100):
        simulation.step()
        state = simulation.true_state("r")
        assert state.position[0] + 0.2 * np.abs(state.rotation[0]).sum() < 0.2505
    assert state.position[0] == pytest.approx(0.25 - 0.2 * math.sqrt(2), abs=0.002)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.floats(0.5, 40), st.floats(-0.15, 0.15), st.sampled_from([0.003, 0.01, 0.25]))
def test_no_speed_or_step_carries_it_through_a_thin_pole(bench, speed, y, step):
    robot = box((0.1, 0.4, 0.1), (0, 0, 0.05), motion=drive((0, speed, 0), max_acceleration=2000))
    at = [0.4, y, 0.5]
    pole = {"shape": {"cylinder": [0.004, 1]}, "pose": {"xyz": at}}
    world = Engine(compile_scenario(bench.write({"r": robot, "pole": pole}, step=step))).world
    # It may swing about the pole and get past, but the pole stays on the side that it was on.
    seen = []
    for _ in range(math.ceil((0.1 + 0.35 / speed) / step)):
        for segment in world.step().segments:
            seen.append(State.unpack(segment.bodies[1, 0]).pose.inverse().apply(np.array(at)))
            if abs(seen[-1][1]) > 0.2:
                return
            assert seen[-1][0] > 0.05 + 0.004 - 0.0021
    assert min(x for x, _, _ in seen) < 0.055


@pytest.mark.parametrize(("height", "passes"), [(0.015, True), (0.03, False)])
def test_a_low_sill_is_ground_and_a_shelf_overhead_is_no_obstacle(bench, height, passes):
    entities = {
        "r": PUCK | {"motion": drive((0, 1, 0))},
        "shelf": box((0.2, 2, 0.1), (0.5, 0, 0.16)),
        "sill": box((0.1, 2, height), (1, 0, height / 2)),
    }
    simulation = bench.simulation(entities)
    advance(simulation, 2 if passes else 1.4)
    assert simulation.true_state("r").position[0] == pytest.approx(
        1.5 if passes else 0.75, abs=0.002
    )


@pytest.mark.parametrize("apart", [2, 2.004, 2.009, 2.015])
def test_two_robots_stop_each_other(bench, apart):
    towards = PUCK | {"motion": drive((0, 1, 0))}
    other = towards | {"pose": {"xyz": [apart, 0, 0.05], "rpy_deg": [0, 0, 180]}}
    simulation = bench.simulation({"a": towards, "b": other})
    advance(simulation, 1.6)
    a, b = (simulation.true_state(name).position[0] for name in "ab")
    assert (a, b) == pytest.approx((apart / 2 - 0.2, apart / 2 + 0.2), abs=1e-4)


@pytest.mark.parametrize(
    ("wheels", "message"),
    [
        ({"left": "left_wheel"}, "did you mean 'left_wheel_joint'"),
        ({"left": "turret_joint"}, "does not turn freely about the robot's y axis"),
        ({"left": "right_wheel_joint", "right": "left_wheel_joint"}, "to the right of the right"),
    ],
)
def test_wrong_wheels_are_named(bench, wheels, message):
    motion = drive()
    motion["wheels"] |= wheels
    assert message in bench.error({"r": {"urdf": "rover.urdf", "motion": motion}})


@pytest.mark.slow
def test_it_stays_put_while_something_moves_into_it_and_can_still_back_out(bench):
    cart = box(
        (0.4, 0.4, 0.4), (0.48, 0, 0.2), motion={"type": "constant", "velocity": [-0.1, 0, 0]}
    )
    robot = box((0.4, 0.4, 0.2), (0, 0, 0.1), motion=drive((0, 0.2, 0), (0.7, -1, 0)))
    simulation = bench.simulation({"r": robot, "cart": cart})
    advance(simulation, 0.7)  # they meet at 1/3 s
    assert simulation.true_state("r").position[0] == pytest.approx(0.0467, abs=0.003)
    advance(simulation, 0.7)  # in which its spinning wheels stop, and then reverse for 0.5 s
    assert simulation.true_state("r").position[0] == pytest.approx(0.0467 - 0.125, abs=0.003)


def test_a_bumper_stays_closed_while_a_round_robot_turns_at_a_wall(bench):
    robot = PUCK | {"motion": drive((0, 0.5, 0), (1, 0, 1))}
    found = bench.one({"type": "contact", "rate": 50}, robot, {"wall": wall(0.4)}, duration=2)
    assert found.in_contact[45:].all()


@pytest.mark.slow
def test_it_backs_away_from_where_an_obstacle_is_now_not_from_where_it_once_was(bench):
    route = [(0, -0.5, 0), (2, -0.5, 0), (3, -0.9, 2), (4, 2, 2), (5, 2, 0), (6, 0.2, 0)]
    points = [{"t": t, "xyz": [x, y, 0.2]} for t, x, y in route]
    cart = box((0.4, 0.4, 0.4), motion={"type": "waypoints", "points": points})
    robot = box((0.4, 0.4, 0.2), (0, 0, 0.1), motion=drive((0, -0.3, 0), (1.5, 0, 0), (7, -0.3, 0)))
    simulation = bench.simulation({"r": robot, "cart": cart})
    advance(simulation, 9)
    assert simulation.true_state("r").position[0] == pytest.approx(-0.1 - 0.555, abs=0.002)


def one_encoder_a_wheel(bench, left, **top):
    """The rover drives straight at 0.5 m/s, and its joint states are ideal."""
    rover = {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0), max_acceleration=1000)}
    sensors = {"all": {"type": "joint_state", "parent": "r", "rate": 10}}
    for side, keys in (("left", left), ("right", {})):
        sensors[side] = {"type": "encoder", "parent": "r", "rate": 50} | keys
        sensors[side]["joints"] = [f"{side}_wheel_joint"]
    return bench.run({"r": rover}, sensors, duration=2, **top)


@pytest.mark.parametrize("timing", [{}, {"rate": 20, "latency": {"mean": 0.03}}])
def test_odometry_has_the_errors_of_an_encoder_for_each_wheel(bench, timing):
    found = one_encoder_a_wheel(bench, {"calibration": {"scale": {"position": 1.1}}} | timing)
    odometry = found["r/odom"]
    turn_rate = -0.1 * 0.5 / 0.4  # the left wheel seems a tenth faster, and the track is 0.4 m
    assert odometry.twist[-1, ::2] == pytest.approx((0.525, turn_rate), abs=1e-6)
    assert odometry.pose[-1, 2] - odometry.pose[-51, 2] == pytest.approx(turn_rate, abs=1e-6)


def test_odometry_from_two_encoders_has_their_very_noise_and_ends_with_either(bench):
    dead = {"t": 1, "sensor": "left", "mode": "dead"}
    found = one_encoder_a_wheel(bench, {"noise": {"position": {"stddev": 0.01}}}, faults=[dead])
    left = found["left"].position[:, 0]
    right = found["right"].position[: len(left), 0]
    ahead = (np.abs(right[1:]) - np.abs(left[1:])) * 0.05 / 0.4
    assert np.diff(found["r/odom"].pose[1 : len(left), 2]) == pytest.approx(np.diff(ahead))
    assert found["r/odom"].stamp[-1] <= 1e9
