"""The flight that a multirotor's controller aims for, given its commands.

A command is approached within the limits of acceleration. The reference velocity lags behind that
by as long as the body takes to tilt, so that the vehicle can follow it without overshoot. The gap
to the reference is integrated, which holds a place in the wind. Vectors are in the *heading frame*,
whose x is forward and whose z is up, but for `offset`, which is in the world.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.truth.commands import SetTwist
from bm_sensors.world.rotors.settings import MultirotorSettings

_SETTLING = 0.1  # s: the time constant with which it closes the last of the way to a command
# How far the reference may run ahead of a vehicle that cannot keep up.
_MAX_OFFSET = 0.5  # m
_MAX_VELOCITY_ERROR = 2.0  # m/s
_MAX_HEADING_ERROR = 0.5  # rad
_PRESS = 1.0  # m/s², with which it leans on a wall or on the ground that is in its way


class Reference:
    """A reference that begins at rest, facing `heading`, and is advanced every `period` seconds."""

    def __init__(self, settings: MultirotorSettings, heading: float, period: float) -> None:
        self._settings = settings
        self._period = period
        level = settings.max_speed or math.inf
        self._max_speeds = np.array((level, level, settings.max_vertical_speed or math.inf))
        level = settings.max_acceleration
        self._max_accelerations = np.array((level, level, settings.max_vertical_acceleration))
        self.heading = heading
        self.turn_rate = 0.0
        self.turn_acceleration = 0.0
        self._ramp: Floats = np.zeros(3)  # the command, within the limits of acceleration
        self._velocity: Floats = np.zeros(3)
        self.offset: Floats = np.zeros(3)  # from the vehicle to where it should be

    def turn(self, command: SetTwist, heading: float, max_acceleration: float) -> float:
        """Advance the heading, and return by how much it leads the vehicle's, rad."""
        settings = self._settings
        target = _clip(command.angular, settings.max_angular_speed or math.inf)
        limit = min(settings.max_angular_acceleration, max_acceleration)
        self.turn_acceleration = _clip((target - self.turn_rate) / _SETTLING, limit)
        self.turn_rate += self.turn_acceleration * self._period
        error = math.remainder(self.heading + self.turn_rate * self._period - heading, math.tau)
        error = _clip(error, _MAX_HEADING_ERROR)
        self.heading = heading + error
        return error

    def travel(
        self, command: SetTwist, velocity: Floats, lags: Floats, obstacles: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        """Advance, and return the acceleration to aim for and the velocity's error, in the world.

        `lags` has the seconds that the vehicle takes to accelerate along each axis. `obstacles`
        are the normals of the surfaces that it touches, which it does not try to pass.
        """
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        R_WH = np.array(((cos, -sin, 0.0), (sin, cos, 0.0), (0.0, 0.0, 1.0)))
        actual = velocity @ R_WH
        target = np.array((command.linear, command.lateral, command.vertical))
        target = _within(target, self._max_speeds)
        press = np.zeros(3)
        for in_world in obstacles:
            normal = in_world @ R_WH
            if target @ normal < -1e-6:
                press = -_PRESS * normal
            target = _along_or_away(target, normal)
            self._ramp = _along_or_away(self._ramp, normal)
            self._velocity = _along_or_away(self._velocity, normal)
            self.offset = _along_or_away(self.offset, in_world)

        acceleration = _within((target - self._ramp) / _SETTLING, self._max_accelerations)
        error = self._velocity - actual
        excess = error - _within(error, _MAX_VELOCITY_ERROR)
        self._ramp = self._ramp + acceleration * self._period - excess
        self._velocity = self._velocity - excess
        self._velocity += (self._ramp - self._velocity) * (self._period / (lags + self._period))
        forward, left, _ = self._velocity.tolist()
        centripetal = (-self.turn_rate * left, self.turn_rate * forward, 0.0)
        error = R_WH @ (error - excess)
        self.offset = _within(self.offset + error * self._period, _MAX_OFFSET)
        return R_WH @ (acceleration + press + centripetal), error


def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _within(vector: Floats, limits: Floats | float) -> Floats:
    return np.minimum(np.maximum(vector, -limits), limits)


def _along_or_away(vector: Floats, normal: Floats) -> Floats:
    """Return a vector without the part of it that points into a surface."""
    return vector - min(float(vector @ normal), 0.0) * normal
