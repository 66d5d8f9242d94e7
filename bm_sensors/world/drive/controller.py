"""A drive's controller, from commanded twists to wheel speeds and steering angles."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.world.drive.belief import controller_belief
from bm_sensors.world.drive.limits import Ramp, clip, linear_limits, turning_limits, within_speeds
from bm_sensors.world.drive.model import DriveModel, Wheel
from bm_sensors.world.drive.wheel_commands import ramp_targets

# A value and its first two derivatives by time.
Coordinate = tuple[float, float, float]


class Twist(NamedTuple):
    """The axle's speeds in the robot's own plane, and their derivatives."""

    velocity: complex
    turn_rate: float
    acceleration: complex
    turn_acceleration: float


class Controller:
    """Turns commanded twists into wheel speeds and steering angles, within the drive's limits.

    It ramps the commanded velocity, and `turn`: the turn rate, or an Ackermann drive's steering
    angle. It knows nothing of the ground or of obstacles, which are the base's concern.
    """

    def __init__(self, model: DriveModel) -> None:
        self._model = model
        self._settings = settings = model.settings
        self._script = [
            (nanoseconds(c.t), complex(c.linear, c.lateral), c.angular)
            for c in settings.commands or ()
        ]
        self._timeout = nanoseconds(settings.cmd_vel.timeout)
        self.is_scripted = settings.commands is not None
        self.is_powered = True  # or else it brakes, whatever the command
        self.time = 0
        self._velocity = Ramp(0j, linear_limits(settings))
        self._turn = Ramp(0.0, turning_limits(settings))
        self._belief = belief = controller_belief(model)
        self._response = belief.response()
        self._steering_sign = belief.mean_sign(model.pivots)
        self._wheels = [(belief.placed(w).rolling, belief.signed_radius(w)) for w in model.wheels]
        self._wheel_angles = [0.0] * len(model.wheels)
        self._direct: tuple[complex, float] | None = None  # the ramps' targets, for `SetWheels`
        if settings.cmd_vel.initial:
            linear, lateral, angular = settings.cmd_vel.initial
            self.command(linear, angular, lateral)
            del self._script[1:]

    def command(self, linear: float, angular: float, lateral: float) -> None:
        """Aim for these speeds from now until the time-out."""
        self._direct = None
        velocity = complex(linear, lateral if self._settings.kind == "omni" else 0)
        self._script = [(self.time, velocity, angular)]
        if self._timeout:
            self._script.append((self.time + self._timeout, 0j, 0.0))

    def command_wheels(self, targets: Mapping[str, float]) -> None:
        """Aim for these wheel rates and steering angles, by joint, until the next command."""
        self._script = []
        self._direct = ramp_targets(self._belief, targets)

    @property
    def ramp_end(self) -> int:
        """The time at which the first of the present ramps reaches its target."""
        return min(self._velocity.arrival, self._turn.arrival)

    def ramp(self, limit: int) -> int:
        """Choose the accelerations, and return when a command or a limit next changes.

        The result is at most `limit`. The accelerations hold until then, or until `ramp_end`.
        """
        index = bisect_right(self._script, self.time, key=itemgetter(0))
        _, velocity, angular = self._script[index - 1] if index else (0, 0j, 0.0)
        velocity, turn = self._direct or self._target(velocity, angular)
        if not self.is_powered:
            velocity, turn = 0j, self._turn.value if self._model.pivots else 0.0
        if index < len(self._script):
            limit = min(limit, self._script[index][0])
        limit = self._velocity.aim(velocity, self.time, limit)
        return self._turn.aim(turn, self.time, limit)

    def halt(self) -> None:
        """Stop the wheels, until the next `ramp`. They can still be steered."""
        self._velocity.stop()
        if not self._model.pivots:
            self._turn.stop()

    def twist(self, t: float) -> Twist:
        """Return the twist that the wheels would give on perfect grip, `t` seconds from now."""
        twist = self._commanded(t)
        if self._response:
            velocity, turn_rate = self._response(twist.velocity, twist.turn_rate)
            twist = Twist(velocity, turn_rate, *self._response(*twist[2:]))
        if not self._model.pivots:
            return twist
        velocity, _, acceleration, _ = twist
        curvature, change, _ = self._curvature(t)
        turning = acceleration.real * curvature + velocity.real * change
        return Twist(velocity, velocity.real * curvature, acceleration, turning)

    def advance(self, end: int) -> tuple[list[Coordinate], list[Coordinate]]:
        """Move to `end`. Return the wheels' and then the steering's angles, at both ends."""
        t, model = (end - self.time) / SECOND, self._model
        first = self._wheel_rates(0.0)
        last = self._wheel_rates(t) if self._velocity.rate or self._turn.rate else first
        before = [(angle, *spin) for angle, spin in zip(self._wheel_angles, first, strict=True)]
        # Each angle grows by the integral of the cubic between its speeds at both ends.
        after = [
            (angle + t * ((w0 + w1) / 2 + t * (a0 - a1) / 12), w1, a1)
            for (angle, w0, a0), (w1, a1) in zip(before, last, strict=True)
        ]
        self._wheel_angles = [angle for angle, _, _ in after]
        for pivot in model.pivots:
            before.append(self._steering(pivot, 0.0))
            after.append(self._steering(pivot, t))
        self._velocity.value += self._velocity.rate * t
        self._turn.value += self._turn.rate * t
        self.time = end
        return before, after

    def _commanded(self, t: float) -> Twist:
        """Return the ramps' values and rates, `t` seconds from now."""
        velocity, turn = self._velocity, self._turn
        return Twist(
            velocity.value + velocity.rate * t, turn.value + turn.rate * t, velocity.rate, turn.rate
        )

    def _target(self, velocity: complex, angular: float) -> tuple[complex, float]:
        """Return the values that the ramps go to for a command."""
        settings, model, belief = self._settings, self._model, self._belief
        velocity, angular = within_speeds(settings, velocity, angular)
        if settings.kind == "omni" and settings.controller.root_pose:
            velocity = (velocity + 1j * angular * belief.axle) / belief.forward
        if settings.wheels.max_rate:
            velocity, angular = belief.within_wheel_rates(velocity, angular)
        if not model.pivots:
            return velocity, angular
        leftwards = math.copysign(1, model.wheelbase)  # rear wheels steer the other way
        if settings.controller.steers_by == "steered_wheel":
            angle = clip(angular, model.max_steering) * leftwards
            velocity *= math.cos(angle)
        elif settings.controller.steers_by == "angle":
            angle = angular * math.copysign(1, velocity.real) * leftwards
        elif velocity:
            angle = math.atan(belief.wheelbase * angular / velocity.real)
        else:  # a car cannot turn on the spot, and brakes along its arc
            return velocity, self._turn.value
        return velocity, clip(angle, model.max_steering) * self._steering_sign

    def _curvature(self, t: float) -> Coordinate:
        """Return the curvature of an Ackermann drive's path, with two derivatives."""
        rate, length = self._turn.rate, self._model.wheelbase
        tangent = math.tan(self._turn.value + rate * t)
        change = (1 + tangent * tangent) * rate / length
        return tangent / length, change, 2 * tangent * change * rate

    def _wheel_rates(self, t: float) -> list[tuple[float, float]]:
        """Each wheel's angular velocity and acceleration, as the controller sets them."""
        if self._model.pivots:
            return self._ackermann_wheel_rates(t)
        v, omega, a, alpha = self._commanded(t)
        rates = []
        for (_, left, about), radius in self._wheels:
            speed = v.real + left * v.imag + about * omega
            rate = a.real + left * a.imag + about * alpha
            rates.append((speed / radius, rate / radius))
        return rates

    def _ackermann_wheel_rates(self, t: float) -> list[tuple[float, float]]:
        """The steering holds a car on its arc, so each wheel rolls as its hub moves."""
        v, omega, a, alpha = self.twist(t)
        sizes, rates = self._settings.wheels, []
        for wheel in self._model.wheels:
            radius = sizes.radius
            if wheel.steered:
                radius = sizes.steered_radius or radius
                curvature, change, _ = self._curvature(t)
                course = 1 + 1j * curvature * wheel.hub  # its velocity, for a unit forward speed
                growth = abs(course) * (1j * change * wheel.hub / course).real
                speed, rate = v.real * abs(course), a.real * abs(course) + v.real * growth
            else:
                speed, rate = v.real - wheel.hub.imag * omega, a.real - wheel.hub.imag * alpha
            rates.append((speed / radius, rate / radius))
        return rates

    def _steering(self, pivot: Wheel, t: float) -> Coordinate:
        """Return a steering joint's angle, which is the direction in which it moves."""
        curvature, change, second = self._curvature(t)
        course = 1 + 1j * curvature * pivot.hub
        share = 1j * pivot.hub / course
        bend = share * second - (share * change) ** 2
        return math.atan2(course.imag, course.real), (share * change).imag, bend.imag
