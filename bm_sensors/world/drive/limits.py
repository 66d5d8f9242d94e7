"""A drive's limits on speed, acceleration and jerk, and the ramps that keep to them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

from bm_sensors.core.time import GRID, SECOND
from bm_sensors.world.drive.settings import DriveSettings

V = TypeVar("V", float, complex)

_GRID_SECONDS = GRID / SECOND
_CREEP = 1e-3  # the least rate of an exponential approach, so that it arrives


@dataclass(frozen=True)
class RampLimits:
    """The largest rates away from zero and towards it, each as (forwards, backwards)."""

    rising: tuple[float, float]
    falling: tuple[float, float]
    jerk: float | None = None
    time_constant: float | None = None


def linear_limits(drive: DriveSettings) -> RampLimits:
    """Those of the commanded velocity."""
    rising = drive.max_acceleration
    falling = drive.max_deceleration or rising
    return RampLimits(
        (rising, drive.reverse.max_acceleration or rising),
        (falling, drive.reverse.max_deceleration or falling),
        drive.max_jerk,
    )


def turning_limits(drive: DriveSettings) -> RampLimits:
    """Those of the commanded turn rate, or of an Ackermann drive's steering angle."""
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
    """A command, clipped to the drive's top speeds."""
    fastest = drive.max_speed or math.inf
    if velocity.real < 0 and drive.reverse.max_speed is not None:
        fastest = drive.reverse.max_speed
    if drive.max_lateral_speed is not None:
        lateral = _at_most(velocity.imag, drive.max_lateral_speed)
        velocity = complex(_at_most(velocity.real, fastest), lateral)
    elif abs(velocity) > fastest:
        velocity = velocity / abs(velocity) * fastest
    sharpest = drive.max_angular_speed or math.inf
    if turn < 0 and drive.reverse.max_angular_speed is not None:
        sharpest = drive.reverse.max_angular_speed
    return velocity, _at_most(turn, sharpest)


def _at_most(value: float, size: float) -> float:
    return math.copysign(min(abs(value), size), value)


class Ramp(Generic[V]):
    """A value that moves towards a target at a piecewise constant `rate`.

    The end of a ramp splits a segment for the whole world. `on_grid` eases off the last 10 ms of
    each so that it ends where a segment does anyway, or a fleet would cost its size squared.
    Under a jerk limit or a time constant, the rate changes on that grid.
    """

    def __init__(self, zero: V, limits: RampLimits, on_grid: bool) -> None:
        self.value: V = zero
        self.rate: V = zero
        self._zero: V = zero
        self._limits, self._on_grid = limits, on_grid
        self._is_even = len({*limits.rising, *limits.falling}) == 1
        self._is_stepped = bool(limits.jerk or limits.time_constant)
        self._push_began = 0  # the grid cell in which the rate last changed direction
        self._held: tuple[int, V, float] = (-1, zero, 0.0)  # a cell, a target, the lag's rate

    def stop(self) -> None:
        """Go to zero at once."""
        self.value = self.rate = self._zero

    def aim(self, target: V, time: int, end: int) -> int:
        """Choose the rate from `time` on, and return how long it holds, at most until `end`."""
        missing = target - self.value
        distance = abs(missing)
        if distance < 1e-12:
            self.value, self.rate = target, self._zero
            return end
        # How far it goes before it stops shrinking and starts to grow.
        slowing = -(self.value.conjugate() * missing).real / distance
        is_slowing = slowing > 1e-9
        if is_slowing:
            limit = self._limits.falling[self.value.real < 0]
        else:
            limit = self._limits.rising[target.real < 0]
        if self._is_stepped:
            limit = min(limit, self._eased(target, time // GRID))
            end = min(end, time + GRID - time % GRID)

        # Nanoseconds are whole, so the rate is a hair under the limit.
        needed = max(1, math.ceil(distance / limit * SECOND - 1e-3))
        if self._on_grid:
            needed = max(needed, GRID - time % GRID)
        self.rate = missing / needed * SECOND
        if is_slowing and not self._is_even:
            end = min(end, time + math.ceil(slowing / abs(self.rate) * SECOND))
        return min(end, time + needed)

    def _eased(self, target: V, cell: int) -> float:
        """The rate that the jerk limit or the time constant allows in this cell of the grid."""
        missing, limits = target - self.value, self._limits
        if limits.time_constant:
            if self._held[:2] != (cell, target):
                self._held = (cell, target, max(abs(missing) / limits.time_constant, _CREEP))
            return self._held[2]
        if (self.rate.conjugate() * missing).real <= 0:
            self._push_began = cell
        return (limits.jerk or math.inf) * (cell - self._push_began + 0.5) * _GRID_SECONDS
