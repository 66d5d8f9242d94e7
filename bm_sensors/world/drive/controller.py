"""A drive's controller, from commanded twists to the ramps of its speeds and its steering."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping
from operator import itemgetter

from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.truth.records import FOREVER
from bm_sensors.world.drive.belief import controller_belief
from bm_sensors.world.drive.limits import Ramp, clip, linear_limits, turning_limits, within_speeds
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.wheel_commands import ramp_targets

_TIME = itemgetter(0)


class Controller:
    """Turns commanded twists into ramps, within the drive's limits.

    It ramps the commanded velocity, and `turn`: the turn rate, or an Ackermann drive's steering
    angle. It knows nothing of the ground or of obstacles, which are the base's concern.
    Its `time` only moves on when it has something to decide.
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
        self.belief = controller_belief(model)
        self._steering_sign = self.belief.mean_sign(model.pivots)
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
        self._direct = ramp_targets(self.belief, targets)

    @property
    def ramps(self) -> tuple[complex, float, complex, float]:
        """The commanded velocity and turn, and then the rates at which they change."""
        return self._velocity.value, self._turn.value, self._velocity.rate, self._turn.rate

    def ramp(self) -> tuple[int, int]:
        """Choose the accelerations.

        Return when a command or a limit next changes, and until when the accelerations hold. That
        is earlier if a ramp reaches its target.
        """
        index = bisect_right(self._script, self.time, key=_TIME)
        _, velocity, angular = self._script[index - 1] if index else (0, 0j, 0.0)
        velocity, turn = self._direct or self._target(velocity, angular)
        if not self.is_powered:
            velocity, turn = 0j, self._turn.value if self._model.pivots else 0.0
        knot = self._script[index][0] if index < len(self._script) else FOREVER
        knot = self._velocity.aim(velocity, self.time, knot)
        knot = self._turn.aim(turn, self.time, knot)
        return knot, min(knot, self._velocity.arrival, self._turn.arrival)

    def halt(self) -> None:
        """Stop the wheels, until the next `ramp`. They can still be steered."""
        self._velocity.stop()
        if not self._model.pivots:
            self._turn.stop()

    def advance(self, end: int) -> None:
        """Follow the ramps to the time `end`."""
        t = (end - self.time) / SECOND
        self._velocity.value += self._velocity.rate * t
        self._turn.value += self._turn.rate * t
        self.time = end

    def _target(self, velocity: complex, angular: float) -> tuple[complex, float]:
        """Return the values that the ramps go to for a command."""
        settings, model, belief = self._settings, self._model, self.belief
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
