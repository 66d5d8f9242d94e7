"""How an ideal servo takes a joint to a commanded position or speed, within the joint's limits."""

from __future__ import annotations

import math
from typing import NamedTuple

from bm_sensors.geometry.links import Joint
from bm_sensors.truth.commands import ControlMode

_APPROACH = 50.0  # 1/s: how fast the joint closes the last of the way to its target


class Setpoint(NamedTuple):
    """A joint's present command. A position target moves on at `rate`, as on a trajectory."""

    mode: ControlMode
    target: float
    rate: float = 0.0

    def after(self, seconds: float) -> Setpoint:
        """Return the command with its target moved on."""
        return Setpoint(self.mode, self.target + self.rate * seconds, self.rate)


def servo_speed(joint: Joint, setpoint: Setpoint, position: float, acceleration: float) -> float:
    """Return the speed to aim for, from which `acceleration` can still stop the joint in time."""
    wanted = setpoint.target
    if setpoint.mode == "position":
        wanted = setpoint.rate + _stopping_speed(setpoint.target - position, acceleration)
    if joint.limits:
        lowest, highest = (_stopping_speed(end - position, acceleration) for end in joint.limits)
        wanted = min(max(wanted, lowest), highest)
    max_speed = joint.max_velocity or math.inf
    return min(max(wanted, -max_speed), max_speed)


def _stopping_speed(gap: float, acceleration: float) -> float:
    """The speed from which a joint stops after `gap`: braking hard, and then exponentially."""
    knee = 0.95 * acceleration / _APPROACH
    return math.copysign(math.sqrt(knee * (2 * _APPROACH * abs(gap) + knee)) - knee, gap)
