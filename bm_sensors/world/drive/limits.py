"""A drive's limits on speed, acceleration and jerk, and the ramps that keep to them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

from bm_sensors.core.time import GRID, SECOND
from bm_sensors.truth.records import FOREVER
from bm_sensors.world.drive.settings import DriveSettings

V = TypeVar("V", float, complex)

_GRID_SECONDS = GRID / SECOND
_MIN_RATE = 1e-3  # the least rate of an exponential approach, so that it arrives


@dataclass(frozen=True)
class RampLimits:
    """The largest rates away from zero and towards it, each as (forwards, backwards)."""

    rising: tuple[float, float]
    falling: tuple[float, float]
    jerk: float | None = None
    time_constant: float | None = None


def linear_limits(drive: DriveSettings) -> RampLimits:
    """Return the limits on how the commanded velocity changes."""
    rising = drive.max_acceleration
    falling = drive.max_deceleration or rising
    return RampLimits(
        (rising, drive.reverse.max_acceleration or rising),
        (falling, drive.reverse.max_deceleration or falling),
        drive.max_jerk,
    )


def turning_limits(drive: DriveSettings) -> RampLimits:
    """Return the limits on the turn rate's change, or on an Ackermann drive's steering."""
    if drive.kind == "ackermann":
        rates = (drive.steering.max_rate, drive.steering.max_rate)
        return RampLimits(rates, rates, time_constant=drive.steering.time_constant)
    separation = drive.controller.separation or drive.wheels.separation
    rising = drive.max_angular_acceleration or 2 * drive.max_acceleration / separation
    falling = drive.max_angular_deceleration or rising
    return RampLimits(
        (rising, drive.reverse.max_angular_acceleration or rising),
        (falling, drive.reverse.max_angular_deceleration or falling),
        drive.max_angular_jerk,
    )


def within_speeds(drive: DriveSettings, velocity: complex, turn: float) -> tuple[complex, float]:
    """Return a command, clipped to the drive's top speeds."""
    max_speed = drive.max_speed or math.inf
    if velocity.real < 0 and drive.reverse.max_speed is not None:
        max_speed = drive.reverse.max_speed
    if drive.max_lateral_speed is not None:
        lateral = clip(velocity.imag, drive.max_lateral_speed)
        velocity = complex(clip(velocity.real, max_speed), lateral)
    elif abs(velocity) > max_speed:
        velocity = velocity / abs(velocity) * max_speed
    max_turn_rate = drive.max_angular_speed or math.inf
    if turn < 0 and drive.reverse.max_angular_speed is not None:
        max_turn_rate = drive.reverse.max_angular_speed
    return velocity, clip(turn, max_turn_rate)


def clip(value: float, limit: float) -> float:
    """Return `value`, limited to ±`limit`."""
    return math.copysign(limit, value) if abs(value) > limit else value


class Ramp(Generic[V]):
    """A value that moves towards a target at a piecewise constant `rate`.

    Under a jerk limit or a time constant, the rate changes on the 10 ms grid.
    """

    def __init__(self, zero: V, limits: RampLimits) -> None:
        self.value: V = zero
        self.rate: V = zero
        self.arrival = FOREVER  # the time at which the present rate reaches the target
        self._zero: V = zero
        self._limits = limits
        self._is_symmetric = len({*limits.rising, *limits.falling}) == 1
        self._is_stepped = bool(limits.jerk or limits.time_constant)
        self._jerk_began = 0  # the grid cell in which the rate last changed direction
        self._held: tuple[int, V, float] = (-1, zero, 0.0)  # a cell, a target, the lag's rate

    def stop(self) -> None:
        """Go to zero at once."""
        self.value = self.rate = self._zero

    def aim(self, target: V, time: int, end: int) -> int:
        """Choose the rate from `time` on, and return when a limit next changes, at most `end`.

        The rate also ends at `arrival`, if that is earlier.
        """
        error = target - self.value
        distance = abs(error)
        if distance < 1e-12:
            self.value, self.rate, self.arrival = target, self._zero, FOREVER
            return end
        # How far it goes before it stops shrinking and starts to grow.
        slowing = -(self.value.conjugate() * error).real / distance
        is_slowing = slowing > 1e-9
        if is_slowing:
            limit = self._limits.falling[self.value.real < 0]
        else:
            limit = self._limits.rising[target.real < 0]
        if self._is_stepped:
            limit = min(limit, self._stepped_rate(target, time // GRID))
            end = min(end, time + GRID - time % GRID)

        # Nanoseconds are whole, so the rate is a hair under the limit.
        needed = max(1, math.ceil(distance / limit * SECOND - 1e-3))
        self.arrival = time + needed
        self.rate = error / needed * SECOND
        if is_slowing and not self._is_symmetric:
            end = min(end, time + math.ceil(slowing / abs(self.rate) * SECOND))
            if self.value.imag:  # sliding sideways, it may pass from forwards to backwards
                end = min(end, time + GRID - time % GRID)
        return end

    def _stepped_rate(self, target: V, cell: int) -> float:
        """Return the rate that the jerk limit or the time constant allows in a grid cell."""
        error, limits = target - self.value, self._limits
        if limits.time_constant:
            if self._held[:2] != (cell, target):
                self._held = (cell, target, max(abs(error) / limits.time_constant, _MIN_RATE))
            return self._held[2]
        if (self.rate.conjugate() * error).real <= 0:
            self._jerk_began = cell
        return (limits.jerk or math.inf) * (cell - self._jerk_began + 0.5) * _GRID_SECONDS
