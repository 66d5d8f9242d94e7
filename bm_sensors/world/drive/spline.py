"""Turns what a drive finds out at each tick into a smooth function of time."""

from __future__ import annotations

from typing import Generic, TypeVar

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import GRID, SECOND

TICK = 4 * GRID  # part of what a scenario means: the step never changes it
TICK_SECONDS = TICK / SECOND

V = TypeVar("V", float, complex, Floats)


class Spline(Generic[V]):
    """A uniform cubic B-spline, whose latest point belongs to two ticks from now.

    Its second derivative is continuous, it never overshoots, and three ticks after a change it
    is exactly constant again.
    """

    def __init__(self, value: V) -> None:
        self.points: list[V] = [value] * 4
        self.steady = True
        self._still: tuple[V, V, V] = (value, value * 0, value * 0)

    def push(self, value: V) -> None:
        """To hold the value, push the latest point itself."""
        del self.points[0]
        self.points.append(value)
        self.steady = all(point is value for point in self.points)
        if self.steady:
            self._still = (value, value * 0, value * 0)
        a, b, c, d = self.points
        self._terms: tuple[V, V, V, V] = (
            b + (a - 2 * b + c) / 6,
            (c - a) / (2 * TICK_SECONDS),
            (a - 2 * b + c) / TICK_SECONDS**2,
            (d - a + 3 * (b - c)) / TICK_SECONDS**3,
        )

    def at(self, t: float) -> tuple[V, V, V]:
        """The value and two derivatives, `t` seconds after the latest push."""
        if self.steady:
            return self._still
        value, rate, second, third = self._terms
        return (
            value + t * (rate + t * (second / 2 + t * third / 6)),
            rate + t * (second + t * third / 2),
            second + t * third,
        )
