"""Chooses each walker's next velocity, by sampling velocity obstacles.

Each candidate is within one step's acceleration of the present velocity. It costs its departure
from the preferred velocity, and more the sooner it would lead into a neighbour or a wall. A walker
may close at most half of the gap to another in one step, and can always stop dead, so no two
overlap however dense the crowd.

No library fits. JuPedSim 1.4 needs Qt, VTK and NumPy 2.2, pyrvo 0.4 is an alpha that needs another
simulator, and PySocialForce needs numba.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bm_sensors.core.arrays import Bools, Floats

Planar = NDArray[np.complex128]  # points or velocities seen from above, as x + iy

INTERVAL = 0.1  # seconds between choices
_ACCELERATION = 2.5  # m/s²
_NEIGHBOURS = 8
_HORIZON = 3.0  # seconds, beyond which a collision does not matter
_COMFORT = 0.15  # metres that a walker would like between itself and a neighbour
_CAUTION = 2.5  # (m/s)² that a collision in one second costs, roughly
_CRAWL = 0.05  # m/s
_WALL_HORIZON = 0.5  # s
_DEAD_STOP = 1e3  # costs more than any change of velocity that is allowed

_AROUND = np.exp(2j * math.pi * np.arange(8) / 8)
_CHANGES = np.r_[_AROUND, 0.4 * _AROUND] * _ACCELERATION * INTERVAL


class Discs(NamedTuple):
    """Things seen from above, with a row for each."""

    positions: Planar
    velocities: Planar
    radii: Floats


def choose_velocities(
    discs: Discs,
    preferred: Planar,
    top_speeds: Floats,
    heeds: Bools,
    clearance: Callable[[Planar], Floats],
) -> Planar:
    """Return a velocity for each walker. Those are the first of `discs`, and the rest obstacles.

    `heeds` (walkers, discs) says whom each avoids. `clearance` gives the distance from the walls of
    points that have a row for each walker.
    """
    count = len(preferred)
    positions, velocities, radii = (column[:count, None] for column in discs)
    wanted = preferred[:, None] - velocities
    towards = wanted / np.maximum(np.abs(wanted) / (_ACCELERATION * INTERVAL), 1)
    facing = np.exp(1j * np.angle(np.where(velocities != 0, velocities, wanted)))
    candidates = np.hstack((velocities + towards, velocities + facing * _CHANGES, 0 * velocities))
    candidates /= np.maximum(np.abs(candidates) / top_speeds[:, None], 1)
    # Leaning to the right breaks the tie between two who meet head on.
    cost = np.abs(candidates - preferred[:, None]) ** 2
    cost[:, 1:] += 0.05 * (candidates[:, 1:] * preferred.conj()[:, None]).imag

    offsets = discs.positions - positions
    gaps = np.where(heeds, np.abs(offsets) - radii - discs.radii, np.inf)
    near = np.argsort(gaps, axis=1, kind="stable")[:, :_NEIGHBOURS]
    offsets, gaps = (np.take_along_axis(a, near, 1)[:, None] for a in (offsets, gaps))
    distances = np.maximum(np.abs(offsets), 1e-9)
    closing = (candidates[..., None] * offsets.conj()).real / distances * INTERVAL
    allowed = (closing <= np.maximum(gaps, 0) / 2).all(2)
    relative = candidates[..., None] - discs.velocities[near][:, None]
    # A moving obstacle will not do its half of the avoiding.
    is_oncoming = (near >= count) & (np.abs(discs.velocities[near]) > _CRAWL)
    caution = np.where(is_oncoming, 6 * _CAUTION, _CAUTION)[:, None]
    comfort = np.where(is_oncoming, 2 * _COMFORT, _COMFORT)[:, None]
    cost += (caution * _urgency(offsets, relative, gaps - comfort)).max(2)

    ahead = positions[..., None] + candidates[..., None] * (INTERVAL, _WALL_HORIZON)
    next_slack, later_slack = np.moveaxis(clearance(np.asarray(ahead)) - radii[..., None], -1, 0)
    allowed &= next_slack >= np.minimum(next_slack[:, -1:], 0)  # the last candidate stays put
    cost += 4 * np.maximum(-later_slack, 0)
    cost[:, -1] += _DEAD_STOP * (np.abs(velocities[:, 0]) > _ACCELERATION * INTERVAL)
    best = np.where(allowed, cost, np.inf).argmin(1)
    return np.asarray(candidates[np.arange(count), best])


def _urgency(
    offsets: Planar,
    relative: Planar,
    gaps: Floats,
) -> Floats:
    """How pressing each encounter is: it rises as it nears, and as the miss would be narrower."""
    speeds = np.maximum(np.abs(relative), 1e-6)
    along = offsets * relative.conj() / speeds
    reach = np.maximum(np.abs(offsets) - np.where(np.isfinite(gaps), gaps, 0), 1e-9)
    intrusion = np.maximum(1 - np.abs(along.imag) / reach, 0)
    time = np.maximum(along.real - np.sqrt(np.maximum(reach**2 - along.imag**2, 0)), 0) / speeds
    soon = np.maximum(1 / (time + 0.4) - 1 / (_HORIZON + 0.4), 0)
    approaches = (along.real > 0) & np.isfinite(gaps)
    return np.asarray(approaches * soon * np.sqrt(intrusion) * np.minimum(speeds, 1))
