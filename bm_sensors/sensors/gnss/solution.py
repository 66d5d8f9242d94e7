"""From errors in the satellites' ranges to an error in position.

With a row (−east, −north, −up, 1) of G for each unit sight line, and W the inverse variances:

    error = (GᵀWG)⁻¹GᵀW·δ        covariance = (GᵀWG)⁻¹        DOP² = diag (GᵀG)⁻¹

All systems share one clock term, as in a receiver that has learnt their offsets.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats

_WAVELENGTH = 0.190293673  # of L1, m
_CORRELATOR = 14.65  # half of a spacing of 0.1 chip, m
_CHIP = 293.05
_WORST_PDOP = 25.0
_OUTLIER = 3.0  # standard deviations


class Solution(NamedTuple):
    """A least-squares solution, as the errors that the ranges' errors cause in the position."""

    used: Bools
    dop: Floats  # horizontal, vertical and position
    bias: Floats  # east, north and up, from reflections
    spread: Floats  # (3, satellites): the error for one standard deviation in each range


def solve(sights: Floats, usable: Bools, stddev: Floats, bias: Floats) -> Solution | None:
    """Return the solution, or None where the geometry gives no fix.

    Ranges whose bias stands out are left out.
    """
    used = usable.copy()
    while used.sum() >= 4:
        rows = np.flatnonzero(used)
        G = np.column_stack((-sights[rows], np.ones(len(rows))))
        variances = np.linalg.inv(G.T @ G + 1e-12 * np.eye(4)).diagonal()
        squares = np.array((variances[:2].sum(), variances[2], variances[:3].sum()))
        if not 0 < squares[2] < _WORST_PDOP**2:
            break
        weighted, errors = G / stddev[rows, None], bias[rows] / stddev[rows]
        gain = np.linalg.solve(weighted.T @ weighted, weighted.T)
        shift = gain @ errors
        # Five satellites can show that one is wrong, but only six can show which.
        if len(rows) > 5 and errors.any():
            freedom = np.maximum(1 - (weighted * gain.T).sum(1), 1e-9)
            residuals = np.abs(errors - weighted @ shift) / np.sqrt(freedom)
            if residuals.max() > _OUTLIER:
                used[rows[residuals.argmax()]] = False
                continue
        spread = np.zeros((3, len(used)))
        spread[:, rows] = gain[:3]
        return Solution(used, np.sqrt(squares), shift[:3], spread)
    return None


def code_errors(direct: Bools, detour: Floats, amplitude: float) -> Floats:
    """Return the error that a reflection causes in each satellite's code range, in metres.

    A reflection alone adds its whole detour. Beside the direct signal it pulls an early-late
    correlator by αδ·cos φ / (1 + α·cos φ), up to a limit, and not at all from a chip away.
    """
    detour = np.where(np.isfinite(detour), detour, 0)
    echo = amplitude * np.cos(2 * np.pi * detour / _WAVELENGTH)
    pull = echo * np.minimum(detour / (1 + echo), _CORRELATOR) * (detour < _CHIP)
    return np.where(direct, pull, detour)


def carrier_errors(detour: Floats, amplitude: float) -> Floats:
    """Return the phase of the sum of a direct signal and its reflection, in metres."""
    phase = 2 * np.pi * np.where(detour < _CHIP, detour, 0) / _WAVELENGTH
    shift: Floats = np.arctan2(amplitude * np.sin(phase), 1 + amplitude * np.cos(phase))
    return shift * _WAVELENGTH / (2 * np.pi)
