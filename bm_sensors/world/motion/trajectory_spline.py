"""Quintic splines, and their penalised least-squares fit to timed samples."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bm_sensors.core.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

_DEGREE = 5
_MIN_PIECE = 0.002  # s
_MAX_PIECE = 0.5  # s
_MAX_FIRST_PIECES = 200_000
_PENALTY = 1e-4  # against the weight of one sample
_TENSION = 5  # first pieces, over which velocity and acceleration fade in a long gap
_ROUNDS = 24


@dataclass(frozen=True, eq=False)
class Curve:
    """A piecewise quintic of time in seconds. The last piece has no end."""

    starts: tuple[float, ...]
    coefficients: Floats  # (pieces, 6 rising powers of the time since its start, coordinates)

    def __post_init__(self) -> None:
        self.coefficients.flags.writeable = False

    def at(self, time: float) -> Floats:
        """Return the value and its first two derivatives: (3, coordinates)."""
        index = bisect_right(self.starts, time) - 1
        derivatives: Floats = powers(time - self.starts[index]) @ self.coefficients[index]
        return derivatives


def powers(t: float) -> Floats:
    """Return the matrix that takes a quintic's coefficients to its value and two derivatives."""
    t2, t3 = t * t, t * t * t
    return np.array(
        (
            (1, t, t2, t3, t2 * t2, t2 * t3),
            (0, 1, 2 * t, 3 * t2, 4 * t3, 5 * t2 * t2),
            (0, 0, 2, 6 * t, 12 * t2, 20 * t3),
        )
    )


def quintic(first: Floats, last: Floats, span: float) -> Floats:
    """Return the coefficients (6, n) that join two sets of value and derivatives (3, n)."""
    return np.linalg.solve(np.vstack((powers(0), powers(span))), np.vstack((first, last)))


def breaks_at_samples(times: Floats, min_length: float) -> Floats:
    """Return breaks on samples about `min_length` or more apart, and across gaps."""
    kept = [0.0]
    for time in times[times < times[-1] - min_length].tolist():
        if time - kept[-1] >= 0.99 * min_length:
            kept.append(time)
    kept.append(float(times[-1]))
    counts = np.concatenate(([0], np.ceil(np.diff(kept) / _MAX_PIECE).cumsum()))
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
        """Return the spline with the least weighted squares of residuals and derivatives.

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

    def residuals(self, spline: BSpline) -> Floats:
        """Return the distance of each sample from a solution."""
        distances: Floats = np.linalg.norm(self._design @ spline.c - self._values, axis=1)
        return distances

    def jerk(self, spline: BSpline) -> Floats:
        """Return the size of a solution's jerk, at `centres[2]`."""
        sizes: Floats = np.linalg.norm(self._derivatives[2] @ spline.c, axis=1)
        return sizes

    def curve(self, spline: BSpline) -> Curve:
        """Return a solution as polynomial pieces, with the drift put back."""
        starts = self._breaks[:-1]
        terms = [spline(starts, order) / math.factorial(order) for order in range(_DEGREE + 1)]
        taylor = np.stack(terms, axis=1)
        taylor[:, 0] += self._origin + starts[:, None] * self._drift
        taylor[:, 1] += self._drift
        return Curve(tuple(starts.tolist()), taylor)


def fit_within(times: Floats, values: Floats, tolerance: float) -> tuple[Curve, Floats]:
    """Return a curve within `tolerance` of the samples, and its distance from each.

    `times` rise from 0. The pieces start half a second long, and only those that miss a sample
    are halved, so a jolt roughens its own surroundings and nothing else. A weak penalty on jerk,
    with a little tension, decides the curve in gaps between the samples.
    """
    span, spacing = float(times[-1]), float(np.median(np.diff(times)))
    first = max(_MAX_PIECE, spacing / 2, span / _MAX_FIRST_PIECES)
    breaks: Floats = np.linspace(0, span, math.ceil(span / first) + 1)
    tension = _TENSION * max(first, spacing)
    weights = np.ones(len(times))
    for remaining in reversed(range(_ROUNDS)):
        basis = SplineBasis(times, values, breaks)
        stiffness = [
            _PENALTY * np.maximum(width, spacing) ** 5 / tension ** (6 - 2 * order)
            for order, width in enumerate(basis.widths, 1)
        ]
        spline = basis.solve(weights, stiffness)
        residuals = basis.residuals(spline)
        missed = np.flatnonzero(residuals > tolerance)
        if not (len(missed) and remaining):
            break
        pieces = np.minimum(breaks.searchsorted(times[missed], "right"), len(breaks) - 1) - 1
        lengths = np.diff(breaks)
        # Once pieces are as short as the samples' spacing, only the penalty is in the way.
        weights[missed[lengths[pieces] < max(2 * spacing, 2 * _MIN_PIECE)]] *= 3
        breaks = _halved(breaks, pieces, max(spacing / 3, _MIN_PIECE))
    return basis.curve(spline), residuals


def _halved(breaks: Floats, pieces: Ints, min_length: float) -> Floats:
    """Split those pieces, and any that would be left over twice as long as a neighbour."""
    lengths = np.diff(breaks)
    split = np.zeros(len(lengths), bool)
    split[pieces] = True
    split &= lengths >= 2 * min_length
    while True:
        after = np.pad(np.where(split, lengths / 2, lengths), 1, mode="edge")
        uneven = ~split & (lengths > 3 * np.minimum(after[:-2], after[2:]))
        if not uneven.any():
            return np.sort(np.concatenate((breaks, (breaks[:-1] + lengths / 2)[split])))
        split |= uneven
