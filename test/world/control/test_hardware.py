"""Topic-based hardware, and drives whose wheels are commanded one by one."""

import math

import numpy as np
import pytest
from arms import FIXED, JOINTS, joint
from bases import FOUR, car, pair, robot

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.commands import HardwareCommand

NAN = math.nan
SIZES = {"radius": 0.1, "separation": 0.4}
TWO = {"wheels": SIZES | {"left": "l", "right": "r"}}
MECANUM = {"kind": "omni", "wheels": SIZES | {"left": ["fl", "rl"], "right": ["fr", "rr"]}}
CAR = TWO | {"kind": "ackermann", "steering": {"left": "sl", "right": "sr"}}


class Hardware:
    def __init__(self, bench, parts, motion, **joints):
        (bench.folder / "robot.urdf").write_text(robot(parts))
        controllers = {"h": {"type": "hardware", "joints": joints}}
        entity = {"urdf": "robot.urdf", "motion": motion, "joint_controllers": controllers}
        self.engine = Engine(compile_scenario(bench.write({"r": entity}, step=0.1), threads=1))
        self.entity = self.engine.scenario.model.entities["r"]
        self.names = tuple(joints)

    def send(self, seconds=0.8, **fields):
        """Each joint's position and velocity, some time after a single message."""
        self.engine.submit(HardwareCommand("r", "h", self.names, **fields))
        for _ in range(round(seconds * 10)):
            state = self.engine.step().segments[-1].joints[1]
        return {name: state[each.column, :2] for name, each in self.entity.joints.items()}

    def twist(self):
        state = self.entity.root.anchor.state(self.engine.world.bodies)
        return (*(state.rotation.T @ state.velocity)[:2], state.angular_velocity[2])


def drive(keys):
    return {"type": "drive", "max_acceleration": 5} | keys


@pytest.mark.parametrize("belief", [{}, {"radius": 0.2, "separation": 0.3, "reversed": ["l"]}])
def test_wheels_keep_their_rates_whatever_their_axes_and_the_controllers_belief(bench, belief):
    motion = drive(TWO | {"controller": belief})
    base = Hardware(bench, pair(right="0 -1 0"), motion, l="velocity", r="velocity")
    joints = base.send(velocity=(2, -6))  # for longer than cmd_vel's time-out
    assert (joints["l"][1], joints["r"][1]) == pytest.approx((2, -6))
    assert base.twist() == pytest.approx((0.4, 0, 0.1 * (6 - 2) / 0.4))


def test_mecanum_wheels_move_the_base_sideways(bench):
    base = Hardware(
        bench, FOUR, drive(MECANUM), **dict.fromkeys(("fl", "fr", "rl", "rr"), "velocity")
    )
    base.send(velocity=(-3, 3, 3, -3))
    assert base.twist() == pytest.approx((0, 0.3, 0))


@pytest.mark.parametrize("ahead", [0.6, -0.6])
def test_a_car_steers_at_rest_and_arrays_hold_only_the_joints_with_that_interface(bench, ahead):
    interfaces = {"l": "velocity", "sl": "position", "fl": [], "r": "velocity", "sr": "position"}
    base = Hardware(bench, car(ahead), drive(CAR), **interfaces)
    angles = (math.atan(ahead / 1.8), math.atan(ahead / 2.2))  # about a point 2 m to the left
    joints = base.send(position=angles, velocity=(NAN, NAN))
    assert (joints["sl"][0], joints["sr"][0]) == pytest.approx(angles)
    base.send(position=angles, velocity=(1.8 * 2, 2.2 * 2))
    assert base.twist() == pytest.approx((0.4, 0, 0.2))


def test_an_arm_on_a_base_takes_one_message_with_its_wheels(bench):
    parts = pair() + joint("a") + joint("m", more='<mimic joint="a" multiplier="2"/>')
    interfaces = {"a": "position", "l": "velocity", "r": "velocity", "m": "position"}
    base = Hardware(bench, parts, drive(TWO), **interfaces)
    joints = base.send(position=(0.3, 9), velocity=(1, 1))
    assert (joints["a"][0], joints["m"][0]) == pytest.approx((0.3, 0.6))
    assert base.twist() == pytest.approx((0.1, 0, 0))


@pytest.mark.parametrize("motion", [None, FIXED])
def test_a_joint_obeys_the_interface_that_changed_last(bench, motion):
    arm = Hardware(bench, JOINTS, motion, a=["position", "velocity"])
    assert arm.send(0.1, position=(NAN,), velocity=(NAN,))["a"] == pytest.approx((0, 0))
    arm.send(0.1, position=(0.2,), velocity=(1,))
    assert arm.send(0.5, position=(0.2,), velocity=(0,))["a"][0] == pytest.approx(0.2, abs=1e-5)
    for _ in range(2):
        assert arm.send(0.2, position=(0.2,), velocity=(-0.5,))["a"][1] == pytest.approx(-0.5)
    assert arm.send(0.2, position=(0.2,), velocity=(0,))["a"][0] < 0.01
    assert arm.send(0.6, position=(0.1,), velocity=(0,))["a"][0] == pytest.approx(0.1, abs=1e-5)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"position": (1, 2, 3)}, "position has 3 values, but 2"),
        ({"position": (np.inf, 0)}, "plausible"),
        ({"effort": (1,)}, "needs `motion: {type: dynamics}`"),
        ({"velocity": (0, 1)}, "'b' has no velocity interface"),
    ],
)
def test_a_message_that_cannot_be_obeyed_is_refused(bench, fields, cause):
    arm = Hardware(bench, JOINTS, None, a=["position", "effort"], b="position")
    with pytest.raises(ValueError, match=cause):
        arm.send(**fields)
