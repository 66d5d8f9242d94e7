"""A joint trajectory in time, interpolated as `joint_trajectory_controller` does it.

Two neighbouring points are joined by the polynomial of the least degree that meets what both of
them hold: a line for positions, a cubic with velocities, and a quintic with accelerations too.
Efforts change linearly.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import SECOND

_POWERS = np.arange(6)


def _hermite_matrix(orders: int) -> Floats:
    """From the first `orders` derivatives at 0, and then at 1, to a polynomial's coefficients."""
    basis = [np.polynomial.Polynomial.basis(power) for power in range(2 * orders)]
    rows = [[p.deriv(order)(end) for p in basis] for end in (0, 1) for order in range(orders)]
    return np.linalg.inv(rows).round(12)


_HERMITE = {orders: _hermite_matrix(orders) for orders in (1, 2, 3)}


class Waypoint(NamedTuple):
    """The joints' values at a scenario time, in nanoseconds. None is a value that is not given."""

    time: int
    position: Floats | None
    velocity: Floats | None = None
    acceleration: Floats | None = None
    effort: Floats | None = None


class Sample(NamedTuple):
    """What a trajectory asks of its joints at one time."""

    position: Floats
    velocity: Floats
    acceleration: Floats
    effort: Floats


class Spline:
    """The way from the joints' state `start` through `points`, of which some may be past already.

    Without `interpolate`, it keeps to `start` until the first point, and then to each next one.
    """

    def __init__(self, start: Waypoint, points: Sequence[Waypoint], interpolate: bool) -> None:
        assert start.position is not None
        self._zero = np.zeros(len(start.position))
        self._interpolate = interpolate
        self._points = [start]
        for point in points:
            self._append(point)
        self._times = [point.time for point in points]
        self._segment: tuple[int, Floats] | None = None  # the latest, with its coefficients

    @property
    def end(self) -> int:
        """The time of its last point."""
        return self._times[-1]

    def at(self, time: int) -> Sample:
        """Return its values at a time that is not before its start."""
        index = bisect_right(self._times, time)
        if index == len(self._times):
            return self._sample(self._points[-1])
        first, second = self._points[index : index + 2]
        if not self._interpolate:
            return self._sample(second if index else first)
        if self._segment is None or self._segment[0] != index:
            self._segment = index, _coefficients(first, second)
        coefficients = self._segment[1]
        duration = (second.time - first.time) / SECOND
        share = (time - first.time) / (second.time - first.time)
        n = _POWERS[: len(coefficients)]
        powers = share**n
        efforts = self._or_zero(first.effort), self._or_zero(second.effort)
        return Sample(
            powers @ coefficients,
            n[1:] * powers[:-1] @ coefficients[1:] / duration,
            n[2:] * n[1:-1] * powers[:-2] @ coefficients[2:] / duration**2,
            efforts[0] + share * (efforts[1] - efforts[0]),
        )

    def _append(self, point: Waypoint) -> None:
        """Add a point. If it lacks positions, they follow from its derivatives, by trapezoids."""
        if point.position is None:
            last = self._points[-1]
            half = (point.time - last.time) / SECOND / 2
            speed = self._or_zero(last.velocity)
            last = last._replace(velocity=speed)
            velocity = point.velocity
            if velocity is None:
                acceleration = self._or_zero(last.acceleration)
                last = last._replace(acceleration=acceleration)
                velocity = speed + (acceleration + self._or_zero(point.acceleration)) * half
            position = self._or_zero(last.position) + (speed + velocity) * half
            point = point._replace(position=position, velocity=velocity)
            self._points[-1] = last
        self._points.append(point)

    def _sample(self, point: Waypoint) -> Sample:
        return Sample(*map(self._or_zero, point[1:]))

    def _or_zero(self, values: Floats | None) -> Floats:
        return self._zero if values is None else values


def _coefficients(first: Waypoint, second: Waypoint) -> Floats:
    """The polynomial between two points, by powers of the share of the time between them."""
    duration = (second.time - first.time) / SECOND
    starts, ends = [], []
    for order, (start, end) in enumerate(zip(first[1:4], second[1:4], strict=True)):
        if start is None or end is None:
            break
        starts.append(start * duration**order)
        ends.append(end * duration**order)
    coefficients: Floats = _HERMITE[len(starts)] @ np.array(starts + ends)
    return coefficients
