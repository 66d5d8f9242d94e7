"""The speeds of rotors, and what they do to the body that carries them.

This is the model of Gazebo's and RotorS's motor plug-ins. For a rotor with the axis n, the speed ω
and the airspeed v at its hub, of which v⊥ lies in its disc:

    τ · dω/dt = ω_commanded − ω                    with one τ up and another down
    T = motor_constant · ω · |ω|
    force  = T · n − drag_coefficient · |ω| · v⊥
    moment = −turn · moment_constant · T · n − rolling_moment_coefficient · |ω| · v⊥

There is no ground effect, no dependence on the air's density, and no gyroscopic moment. Wrenches
are (moment, force) and twists are (angular, linear), as in MuJoCo.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import cross
from bm_sensors.world.rotors.model import Rotor

_EYE = np.eye(3)


class RotorMotors:
    """The motors of one entity's rotors, advanced in steps of `h` seconds. Speeds are rad/s."""

    def __init__(self, rotors: Sequence[Rotor], h: float, max_acceleration: float) -> None:
        settings = [rotor.settings for rotor in rotors]
        self.constants = np.array([each.motor_constant for each in settings])
        self.max_speeds = np.array([each.max_speed for each in settings])
        self._min_speeds = -self.max_speeds * [each.reversible for each in settings]
        self._closing_up = np.array([_closing(h, each.time_constant_up) for each in settings])
        self._closing_down = np.array([_closing(h, each.time_constant_down) for each in settings])
        self._max_change = max_acceleration * h
        self.speeds: Floats = np.zeros(len(rotors))
        self.targets: Floats = np.zeros(len(rotors))

    def command(self, speeds: Floats | Sequence[float]) -> None:
        """Aim for these speeds, or for the nearest that the motors can reach."""
        self.targets = np.minimum(np.maximum(speeds, self._min_speeds), self.max_speeds)

    def advance(self, powered: bool) -> None:
        """Take one step. Without power the rotors run down."""
        gap = self.targets - self.speeds if powered else -self.speeds
        change = gap * np.where(gap > 0, self._closing_up, self._closing_down)
        if self._max_change < math.inf:
            change = change.clip(-self._max_change, self._max_change)
        self.speeds = self.speeds + change

    def thrusts(self, speeds: Floats) -> Floats:
        """Return each rotor's thrust in still air at these speeds, N."""
        thrusts: Floats = self.constants * speeds * np.abs(speeds)
        return thrusts


def _closing(h: float, time_constant: float) -> float:
    """The share of the gap to its target that a first-order lag closes in `h` seconds."""
    return -math.expm1(-h / time_constant) if time_constant else 1.0


def thrust_wrenches(rotors: Sequence[Rotor], arms: Floats, axes: Floats) -> Floats:
    """Return the wrench of one newton of each rotor's thrust, (rotors, 6).

    It is taken about the point from which `arms` lead to the hubs.
    """
    reactions = np.array([[-rotor.turn * rotor.settings.moment_constant] for rotor in rotors])
    return np.hstack((cross(arms, axes) + reactions * axes, axes))


class RotorGroup:
    """Rotors that one rigid body carries. `hubs`, `axes` and its `centre` are in its frame."""

    def __init__(self, rotors: Sequence[Rotor], hubs: Floats, axes: Floats, centre: Floats) -> None:
        self.axes = axes
        self._per_newton = thrust_wrenches(rotors, hubs - centre, axes)
        damping, inflow = [], []
        for rotor, hub, axis in zip(rotors, hubs, axes, strict=True):
            settings = rotor.settings
            airspeed = np.hstack((cross(_EYE, hub).T, _EYE))  # at the hub, from the body's twist
            across = airspeed - np.outer(axis, axis @ airspeed)
            force = settings.drag_coefficient * across
            moment = cross(hub - centre, force.T).T + settings.rolling_moment_coefficient * across
            damping.append(np.vstack((moment, force)).ravel())
            inflow.append(axis @ airspeed / (settings.zero_thrust_airspeed or math.inf))
        self._damping = np.array(damping)
        self._inflow = np.array(inflow)
        self._thrust_fades = bool(self._inflow.any())
        self._force_per_newton = np.hstack((cross(hubs - centre, axes), axes))

    def wrench(self, speeds: Floats, thrusts: Floats, twist: Floats) -> Floats:
        """Return their wrench about the body's centre, given its origin's twist through the air."""
        wrench: Floats = thrusts.dot(self._per_newton)
        wrench -= np.abs(speeds).dot(self._damping).reshape(6, 6).dot(twist)
        if self._thrust_fades:
            lost = np.minimum(np.abs(self._inflow @ twist), 1.0)
            wrench -= (thrusts * lost) @ self._force_per_newton
        return wrench
