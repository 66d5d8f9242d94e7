"""Quintic splines, and their penalised least-squares fit to timed samples."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bm_sensors.core.arrays import Floats

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

_DEGREE = 5
_LONGEST_PIECE = 0.5  # s


@dataclass(frozen=True, eq=False)
class Curve:
    """Polynomial pieces. The last one has no end."""

    starts: list[float]
    coefficients: Floats  # (pieces, 6 rising powers of the time since its start, coordinates)

    def at(self, time: float) -> Floats:
        """Value, rate and second derivative: (3, coordinates)."""
        index = bisect_right(self.starts, time) - 1
        derivatives: Floats = powers(time - self.starts[index]) @ self.coefficients[index]
        return derivatives


def powers(t: float) -> Floats:
    """Takes a quintic's coefficients to its value and two derivatives."""
    t2, t3 = t * t, t * t * t
    return np.array(
        (
            (1, t, t2, t3, t2 * t2, t2 * t3),
            (0, 1, 2 * t, 3 * t2, 4 * t3, 5 * t2 * t2),
            (0, 0, 2, 6 * t, 12 * t2, 20 * t3),
        )
    )


def quintic(first: Floats, last: Floats, span: float) -> Floats:
    """The coefficients (6, n) that join two sets of value and derivatives (3, n)."""
    return np.linalg.solve(np.vstack((powers(0), powers(span))), np.vstack((first, last)))


def breaks_at_samples(times: Floats, shortest: float) -> Floats:
    """Breaks on samples that are about `shortest` or more apart, and at intervals across gaps."""
    kept = [0.0]
    for time in times[times < times[-1] - shortest].tolist():
        if time - kept[-1] >= 0.99 * shortest:
            kept.append(time)
    kept.append(float(times[-1]))
    counts = np.concatenate(([0], np.ceil(np.diff(kept) / _LONGEST_PIECE).cumsum()))
    breaks: Floats = np.interp(np.arange(counts[-1] + 1), counts, kept)
    return breaks


class SplineBasis:
    """The quintic B-splines between `breaks`, ready to be fitted to one set of samples.

    The splines describe the samples less their mean drift, so that the tension, which pulls
    velocity towards 0, does not bend steady motion.
    """

    def __init__(self, times: Floats, values: Floats, breaks: Floats) -> None:
        from scipy import sparse
        from scipy.interpolate import BSpline  # takes half a second

        self._origin, self._drift = values[0], (values[-1] - values[0]) / times[-1]
        self._values = values - self._origin - times[:, None] * self._drift
        self._breaks, self._knots = breaks, np.pad(breaks, _DEGREE, mode="edge")
        self._design = BSpline.design_matrix(times, self._knots, _DEGREE)
        count = self._design.shape[1]
        # A derivative is a spline too, each of whose coefficients stands for a width of time.
        self.widths: list[Floats] = []
        self.centres: list[Floats] = []
        self._derivatives = []
        derivative = sparse.identity(count)
        for order in (1, 2, 3):
            starts = self._knots[order:count]
            ends = self._knots[_DEGREE + 1 : count + _DEGREE + 1 - order]
            width = (ends - starts) / (_DEGREE + 1 - order)
            slope = sparse.diags((-1 / width, 1 / width), (0, 1), (len(width), len(width) + 1))
            derivative = (slope @ derivative).tocsr()
            self.widths.append(width)
            self.centres.append((starts + ends) / 2)
            self._derivatives.append(derivative)

    def solve(self, weights: Floats, stiffness: list[Floats]) -> BSpline:
        """The spline with the least weighted squares of its misses and its first three derivatives.

        `stiffness` holds the weights of velocity, acceleration and jerk, at their `centres`.
        """
        from scipy import sparse
        from scipy.interpolate import BSpline
        from scipy.linalg import solve_banded

        weighted = self._design.T @ sparse.diags(weights)
        normal = weighted @ self._design
        for derivative, width, weight in zip(
            self._derivatives, self.widths, stiffness, strict=True
        ):
            normal = normal + derivative.T @ sparse.diags(weight * width) @ derivative
        count = normal.shape[0]
        bands = np.zeros((2 * _DEGREE + 1, count))
        for offset in range(_DEGREE + 1):
            bands[_DEGREE - offset, offset:] = normal.diagonal(offset)
            bands[_DEGREE + offset, : count - offset] = normal.diagonal(offset)
        coefficients = solve_banded((_DEGREE, _DEGREE), bands, weighted @ self._values)
        return BSpline(self._knots, coefficients, _DEGREE)

    def misses(self, spline: BSpline) -> Floats:
        """The distance of each sample from a solution."""
        distances: Floats = np.linalg.norm(self._design @ spline.c - self._values, axis=1)
        return distances

    def jerk(self, spline: BSpline) -> Floats:
        """The size of a solution's jerk, at `centres[2]`."""
        sizes: Floats = np.linalg.norm(self._derivatives[2] @ spline.c, axis=1)
        return sizes

    def curve(self, spline: BSpline) -> Curve:
        """A solution as polynomial pieces, with the drift put back."""
        starts = self._breaks[:-1]
        terms = [spline(starts, order) / math.factorial(order) for order in range(_DEGREE + 1)]
        taylor = np.stack(terms, axis=1)
        taylor[:, 0] += self._origin + starts[:, None] * self._drift
        taylor[:, 1] += self._drift
        return Curve(starts.tolist(), taylor)
