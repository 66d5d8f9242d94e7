"""A smooth curve within a tolerance of timed samples.

The curve is a least-squares quintic spline. Its pieces start half a second long, and only those
that miss a sample are halved, so a jolt roughens its own surroundings and nothing else. A weak
penalty on jerk, with a little tension, decides the curve wherever the samples do not: in gaps.
"""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.world.motion.trajectory_spline import Curve, SplineBasis

_LONGEST_PIECE, _SHORTEST_PIECE = 0.5, 0.002  # s
_MAX_FIRST_PIECES = 200_000
_PENALTY = 1e-4  # against the weight of one sample
_TENSION = 5  # first pieces, over which velocity and acceleration fade in a long gap
_ROUNDS = 24


def fit(times: Floats, values: Floats, tolerance: float) -> tuple[Curve, Floats]:
    """The curve, and its distance from each sample. `times` rise from 0."""
    span, spacing = float(times[-1]), float(np.median(np.diff(times)))
    first = max(_LONGEST_PIECE, spacing / 2, span / _MAX_FIRST_PIECES)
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
        misses = basis.misses(spline)
        missed = np.flatnonzero(misses > tolerance)
        if not (len(missed) and remaining):
            break
        pieces = np.minimum(breaks.searchsorted(times[missed], "right"), len(breaks) - 1) - 1
        lengths = np.diff(breaks)
        # Once pieces are as short as the samples' spacing, only the penalty is in the way.
        weights[missed[lengths[pieces] < max(2 * spacing, 2 * _SHORTEST_PIECE)]] *= 3
        breaks = _halved(breaks, pieces, max(spacing / 3, _SHORTEST_PIECE))
    return basis.curve(spline), misses


def _halved(breaks: Floats, pieces: Ints, shortest: float) -> Floats:
    """Split those pieces, and any that would be left over twice as long as a neighbour."""
    lengths = np.diff(breaks)
    split = np.zeros(len(lengths), bool)
    split[pieces] = True
    split &= lengths >= 2 * shortest
    while True:
        after = np.pad(np.where(split, lengths / 2, lengths), 1, mode="edge")
        uneven = ~split & (lengths > 3 * np.minimum(after[:-2], after[2:]))
        if not uneven.any():
            return np.sort(np.concatenate((breaks, (breaks[:-1] + lengths / 2)[split])))
        split |= uneven
