"""Forward and trajectory controllers, on joints with and without dynamics, and position gains."""

import math

import numpy as np
import pytest
from arms import FIXED, INERTIA, JOINTS, arm, joint, watch

from bm_sensors.core.errors import InputError

MOTIONS = pytest.mark.parametrize("motion", [None, FIXED], ids=["servos", "dynamics"])
BOTH = ["a", "b"]


def forward(interface, joints=BOTH, **keys):
    return {"type": "forward", "interface": interface, "joints": joints, **keys}


def trajectory(joints=BOTH, **keys):
    return {"type": "trajectory", "joints": joints, **keys}


@MOTIONS
def test_forward_positions_are_reached_within_the_joints_limits(bench, motion):
    simulation = arm(bench, {"c": forward("position", ["b", "a"])}, motion)
    simulation.control("r", "c", np.array([-0.5, 9]))
    _, position, velocity = watch(simulation, 1.3)
    assert position[-1] == pytest.approx((2, -0.5), abs=1e-4)
    assert position[:, 0].max() < 2 + 1e-4
    assert velocity[:, 0].max() == pytest.approx(3, abs=1e-3)
    assert velocity[100, 0] == pytest.approx(10 * 0.1, abs=0.02)


def test_forward_efforts_accelerate_the_links_up_to_the_effort_limit(bench):
    simulation = arm(bench, {"c": forward("effort")}, FIXED)
    simulation.control("r", "c", [2, -999])
    t, _, velocity = watch(simulation, 0.02)
    assert velocity[-1] == pytest.approx(np.array((2, -50)) / INERTIA * t[-1])


def test_a_servo_moves_the_same_whatever_the_step_and_a_mimic_follows(bench):
    parts = JOINTS + joint("m", more='<mimic joint="a" multiplier="-0.5" offset="0.1"/>')
    paths = []
    for step in (0.004, 0.1):
        simulation = arm(bench, {"c": forward("velocity", max_acceleration=2)}, None, parts, step)
        simulation.control("r", "c", [1, 0])
        t, position, _ = watch(simulation, 0.4)
        paths.append(position)
    np.testing.assert_allclose(*paths, atol=1e-12)
    np.testing.assert_allclose(position[:, 0], t**2, atol=1e-12)
    np.testing.assert_allclose(position[:, 2], 0.1 - t**2 / 2, atol=1e-12)
    yaw = math.atan2(*simulation.true_state("r/m").rotation[1::-1, 0])
    assert yaw == pytest.approx(0.1 - 0.4**2 / 2)


@MOTIONS
@pytest.mark.parametrize("rate", [100, 333])
def test_a_quintic_trajectory_is_followed_without_lag(bench, motion, rate):
    simulation = arm(bench, {"c": trajectory(rate=rate)}, motion)
    rest = {"velocities": [0, 0], "accelerations": [0, 0]}
    simulation.follow("r", "c", ["b", "a"], [{"t": 1, "positions": [-1, 0.5], **rest}])
    t, position, _ = watch(simulation, 1.2)
    s = np.minimum(t, 1)
    expected = np.outer(10 * s**3 - 15 * s**4 + 6 * s**5, (0.5, -1))
    assert np.abs(position - expected).max() < 2e-3
    assert position[-1] == pytest.approx((0.5, -1), abs=1e-5)


def test_an_effort_pid_is_a_sampled_damped_spring(bench):
    p, d, period = 20, 2, 0.004
    gains = {"a": {"p": p, "d": d}}
    simulation = arm(
        bench, {"c": trajectory(["a"], interface="effort", gains=gains, rate=250)}, FIXED
    )
    simulation.follow("r", "c", ["a"], [{"t": 0, "positions": [1], "efforts": [3]}])
    _, position, _ = watch(simulation, 0.41)
    q = v = 0.0
    for _ in range(100):
        acceleration = (p * (1 - q) - d * v + 3) / INERTIA
        q, v = q + period * (v + acceleration * period / 2), v + acceleration * period
    assert position[400, 0] == pytest.approx(q, abs=1e-6)


def test_the_integral_term_and_the_output_have_their_limits(bench):
    gains = {
        "a": {"i": 100, "integral_limits": [None, 0.25]},
        "b": {"p": 100, "output_limits": [-0.5, 0.5]},
    }
    simulation = arm(bench, {"c": trajectory(interface="velocity", gains=gains)})
    simulation.follow("r", "c", BOTH, [{"t": 0, "positions": [1, -1]}])
    assert watch(simulation, 0.3)[2][-1] == pytest.approx((0.25, -0.5))


def test_a_continuous_joint_goes_the_shorter_way_and_one_that_is_left_out_holds(bench):
    simulation = arm(bench, {"c": trajectory(allow_partial=True)}, joints={"a": {"position": 1}})
    simulation.follow("r", "c", ["b"], [{"t": 0.5, "positions": [math.tau - 0.4]}])
    assert watch(simulation, 1)[1][-1] == pytest.approx((1, -0.4), abs=1e-6)


@pytest.mark.parametrize(
    ("keys", "stops_at"),
    [
        ({"tolerances": {"path": {"b": 0.2}}}, 0.0),
        ({"tolerances": {"goal": {"b": 0.01}, "goal_time": 0.1}}, 0.4**2 / 2),
        ({"timeout": 0.1}, 0.4**2 / 2),
        ({}, 1.5),
    ],
)
def test_a_trajectory_that_is_too_fast_is_given_up_by_its_tolerances(bench, keys, stops_at):
    simulation = arm(bench, {"c": trajectory(["b"], max_acceleration=1, **keys)}, step=0.1)
    simulation.follow("r", "c", ["b"], [{"t": 0.3, "positions": [1.5]}])
    assert watch(simulation, 3)[1][-1, 1] == pytest.approx(stops_at, abs=0.006)


def test_a_command_takes_the_joints_from_a_trajectory_whose_others_stop(bench):
    simulation = arm(bench, {"t": trajectory(), "f": forward("position", ["a"])})
    simulation.follow("r", "t", BOTH, [{"t": 10, "positions": [1, 1]}])
    simulation.advance(0.5)
    simulation.control("r", "f", [-0.1])
    assert watch(simulation, 0.6)[1][-1] == pytest.approx((-0.1, 0.05), abs=1e-3)


@pytest.mark.parametrize(
    ("joints", "points", "cause"),
    [
        (["a"], [{"t": 1, "positions": [0]}], "leaves out 'b'"),
        (["a", "z"], [{"t": 1, "positions": [0, 0]}], "'z'"),
        (["a", "a"], [{"t": 1, "positions": [0, 0]}], "twice"),
        (BOTH, [], "needs joint names and points"),
        (BOTH, [{"t": 1, "positions": [0]}], "1 positions for 2 joints"),
        (BOTH, [{"t": 1, "velocities": [0, 0]}], "no positions"),
        (BOTH, [{"t": 1, "positions": [0, 0]}] * 2, "must rise"),
        (BOTH, [{"t": 1, "positions": [0, 0], "velocities": [0, 1]}], "must be zero"),
        (BOTH, [{"t": 1, "positions": [0, 0], "efforts": [0, 1]}], "commands efforts"),
        (BOTH, [{"t": 1, "positions": [0, 1e9]}], "plausible"),
    ],
)
def test_a_refused_trajectory_leaves_the_present_one_running(bench, joints, points, cause):
    simulation = arm(bench, {"c": trajectory()}, step=0.1)
    simulation.follow("r", "c", BOTH, [{"t": 1, "positions": [0.1, 0.1]}])
    with pytest.raises(ValueError, match=cause):
        simulation.follow("r", "c", joints, points)
    assert watch(simulation, 0.3)[2][-1] == pytest.approx((0.1, 0.1), abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("x", "f", [0, 0]), "entity with joint_controllers"),
        (("r", "x", [0, 0]), "joint controller"),
        (("r", "t", [0, 0]), "is a trajectory controller"),
        (("r", "f", [0]), "has 2 joints, not 1"),
        (("r", "f", [0, math.nan]), "plausible"),
    ],
)
def test_bad_forward_commands_are_refused(bench, arguments, cause):
    simulation = arm(bench, {"f": forward("position"), "t": trajectory()})
    with pytest.raises(ValueError, match=cause):
        simulation.control(*arguments)


@pytest.mark.parametrize(
    ("controller", "motion", "cause"),
    [
        (forward("effort"), None, "needs `motion: {type: dynamics}`"),
        (forward("position", ["z"]), None, "movable joint"),
        (forward("position", max_acceleration=1), FIXED, "within its own limits"),
        (forward("position"), FIXED | {"commands": []}, "scripted"),
        (forward("position"), {"type": "external"}, "external"),
        (trajectory(interface="effort"), FIXED, "needs gains for 'a'"),
        (trajectory(gains={"a": {"p": 1}}), None, "gains need"),
        (trajectory(wraparound=["z"]), None, "'z'"),
    ],
)
def test_a_controller_that_could_not_work_is_refused(bench, controller, motion, cause):
    with pytest.raises(InputError, match=r"scenario\.yaml:\d+.*joint_controllers\.c") as caught:
        arm(bench, {"c": controller}, motion)
    assert cause in str(caught.value)


def test_gains_make_a_position_command_a_damped_spring(bench):
    p, d = 18, 1.2
    simulation = arm(bench, {}, FIXED | {"gains": {"*": {"p": p, "d": d}, "b": None}})
    simulation.actuate("r", position={"a": 0.1, "b": 0.1})
    t, position, _ = watch(simulation, 1)
    decay = d / (2 * INERTIA)
    omega = math.sqrt(p / INERTIA - decay**2)
    swing = np.exp(-decay * t) * (np.cos(omega * t) + decay / omega * np.sin(omega * t))
    np.testing.assert_allclose(position[:, 0], 0.1 * (1 - swing), atol=5e-4)
    assert position[:, 1].max() == pytest.approx(0.1, abs=1e-5)


def test_a_light_link_with_stiff_gains_sags_by_its_weight_over_the_stiffness(bench):
    lift = joint("z", kind="prismatic") + joint("tiny", inertia=1e-5)
    simulation = arm(bench, {}, FIXED, lift, mass=0.7)
    simulation.actuate("r", position={"tiny": 1e-3}, gains={"*": {"p": 500, "d": 10}})
    assert watch(simulation, 0.5)[1][-1] == pytest.approx((-0.1 * 9.80665 / 500, 1e-3), abs=1e-7)
    simulation.actuate("r", gains={"z": None})
    assert watch(simulation, 0.3)[1][-1, 0] == pytest.approx(0, abs=1e-6)
    with pytest.raises(InputError, match=r"gains\.nose"):
        simulation.actuate("r", gains={"nose": {"p": 1}})
