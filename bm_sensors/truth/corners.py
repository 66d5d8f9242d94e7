"""Corners: instants within a segment at which the acceleration of one body or joint jumps.

A knot costs a state of every body. A corner costs only its own, so a large fleet's speed ramps end
in corners.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import SECOND
from bm_sensors.truth.state import Instants


class Corner(NamedTuple):
    """The state of a body or a joint just before and just after `time`."""

    time: int
    row: int  # the body's or the joint's number
    sides: Floats  # (2, 24) or (2, 3)


def between(corners: Iterable[Corner], start: int, end: int) -> tuple[Corner, ...]:
    """Return the corners that lie strictly between two knots."""
    return tuple(corner for corner in corners if start < corner.time < end)


def instants(knots: Ints, times: Ints, side: Literal["left", "right"] = "left") -> Instants:
    """Place times among the pieces between `knots`. At a knot, `side` says which piece counts."""
    index = knots[1:].searchsorted(times, side)
    span, t = (knots[1:] - knots[:-1]) / SECOND, (times - knots[index]) / SECOND
    return Instants(span[:, None], index, t[:, None])


def split(knots: Sequence[int], ends: Floats, corners: Iterable[Corner]) -> tuple[Ints, Floats]:
    """Cut one body's or joint's pieces at its corners, which are in time order.

    `ends` holds its states at both ends of each piece. Return the new knots and ends.
    """
    times = np.array(knots)
    flat = ends.reshape(-1, ends.shape[-1])
    for corner in corners:
        index = int(times.searchsorted(corner.time))
        times = np.concatenate((times[:index], (corner.time,), times[index:]))
        flat = np.concatenate((flat[: 2 * index - 1], corner.sides, flat[2 * index - 1 :]))
    return times, flat.reshape(-1, *ends.shape[1:])
