"""Finds where a trajectory's samples jump as no body could, and tells that from quick motion.

A jump is a step that departs from the running median of the velocity, which keeps corners. Quick
swings depart from it too, but by little more than their velocity changes in every step.
"""

from __future__ import annotations

import numpy as np

from bm_sensors.core.arrays import Floats, Ints

_GLITCH = 5.0  # times the scatter
_GROSS = 5.0  # times the smallest glitch
_LONGEST_EXCURSION = 0.5  # s
_SWING = 3.0  # times the usual change of velocity from one step to the next


def glitch_sizes(times: Floats, values: Floats, scatter: Floats, acceleration: float) -> Floats:
    """For each sample, the size of the largest jump nearby, or 0.

    A jump reaches as far as a body with that `acceleration` would need to make it up.
    """
    steps, jumps = _jumps(times, values, scatter, acceleration, margin=1)
    lengths = np.linalg.norm(jumps, axis=1)
    reach = 2 * np.sqrt(lengths / acceleration)
    firsts = times.searchsorted(times[steps] - reach)
    lasts = times.searchsorted(times[steps + 1] + reach)
    sizes = np.zeros(len(times))
    for index in np.argsort(lengths):
        sizes[firsts[index] : lasts[index]] = lengths[index]
    return sizes


def without_strays(
    times: Floats, values: Floats, scatter: Floats, acceleration: float
) -> tuple[Floats, Floats, Ints]:
    """The times and values less the samples that jump far away and soon return, and their indices.

    A stray first or last sample is moved into line, so that the path keeps its duration.
    """
    steps, jumps = _jumps(times, values, scatter, acceleration, margin=_GROSS)
    stray = np.zeros(len(times), bool)
    ends = times[steps].searchsorted(times[steps] + _LONGEST_EXCURSION, "right")
    unpaired = []
    index = 0
    while index < len(steps):
        offsets = np.linalg.norm(jumps[index : ends[index]].cumsum(0), axis=1)
        returns = np.flatnonzero(offsets < np.maximum.accumulate(offsets) / 10)
        if len(returns):
            stray[steps[index] + 1 : steps[index + returns[0]] + 1] = True
            index += int(returns[0])
        else:
            unpaired.append(index)
        index += 1

    kept, values = ~stray, values.copy()
    for index in unpaired:
        if steps[index] == 0:
            values[0] += jumps[index]
            stray[0] = True
        elif steps[index] == len(times) - 2:
            values[-1] -= jumps[index]
            stray[-1] = True
    return times[kept], values[kept], np.flatnonzero(stray)


def _jumps(
    times: Floats, values: Floats, scatter: Floats, acceleration: float, margin: float
) -> tuple[Ints, Floats]:
    """The steps that are `margin` times too large for noise or motion, and their excess."""
    from scipy.ndimage import median_filter

    periods = np.diff(times)
    velocity = np.diff(values, axis=0) / periods[:, None]
    jumps = (velocity - median_filter(velocity, (7, 1), mode="mirror")) * periods[:, None]
    changes = np.linalg.norm(np.diff(velocity, axis=0), axis=1)
    swing = _SWING * median_filter(np.append(changes, changes[-2]), 15, mode="mirror")
    by_motion = np.maximum(acceleration * periods, swing) * periods
    limit = margin * np.maximum(_GLITCH * scatter[1:], by_motion)
    steps = np.flatnonzero(np.linalg.norm(jumps, axis=1) > limit)
    return steps, jumps[steps]
