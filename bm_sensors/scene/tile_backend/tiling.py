"""Chooses how the compiled caster cuts a grid of rays into tiles. No choice changes a hit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Array, Floats

_METRES = 10  # between two origins, which count as much as a radian between two directions
_TALL = 1.8  # the ratio of a block's height to its width, in angle, from which it is widened
_FAR = 1e15


class Tiling(NamedTuple):
    """A tile is 8 packets of `lanes` rays. Both are blocks of neighbouring rows and columns."""

    lanes: int
    order: Array  # of the columns, with neighbours together
    packet_width: int  # in columns
    width: int


def tiling_of(
    lanes: int, rows: int, directions: Floats, origins: Floats | None = None, sort: bool = False
) -> Tiling:
    """Return blocks that are as nearly square in angle as may be, for rays (rows or 1, columns, 3).

    The columns keep their order unless `sort` is set, which pays for rays that are cast again.
    """
    given, columns = directions.shape[:2]

    def places(row: Array | int, column: Array | slice | int) -> Floats:
        found = directions[row, column].astype(float)
        if origins is not None:
            found += origins[row, column] / _METRES
        finite: Floats = np.fmin(np.fmax(found, -_FAR), _FAR)  # which is no NaN
        return finite

    order = np.arange(columns)
    if sort and given and columns > 4:
        order = _neighbours(places(given // 2, slice(None)))
    down = sideways = 0.0
    if given > 1 and columns > 1:
        # The usual steps from one ray to the next, as the median of five samples.
        row, column = (_samples(count) for count in (given, columns))
        down = _median_step(places(row, order[columns // 2]))
        sideways = _median_step(places(given // 2, order[column]))

    def widened(width: int, rays: int, most: int) -> int:
        while width < min(most, columns):
            height = rays // width
            if height < 2 * rows and height * down <= _TALL * width * sideways:
                break
            width *= 2
        return width

    packet_width = widened(1, lanes, lanes)
    width = widened(packet_width, 8 * lanes, 8 * packet_width)
    return Tiling(lanes, order.astype(np.int32), packet_width, width)


def _samples(count: int) -> Array:
    """Return five pairs (2, 5) of consecutive indices, spread over `count`."""
    firsts = [(count - 1) * i // 5 for i in range(5)]
    return np.array((firsts, [first + 1 for first in firsts]))


def _median_step(pairs: Floats) -> float:
    steps = pairs[1] - pairs[0]
    return float(sorted((steps * steps).sum(1).tolist())[2] ** 0.5)


def _neighbours(places: Floats) -> Array:
    """Return an order of places (n, 3) in which each aligned run of 2ᵏ lies close together.

    Each run is sorted along its widest axis, and then its halves are.
    """
    order, size = np.arange(len(places)), 1 << (len(places) - 1).bit_length()
    while size > 2:
        own, starts = places[order], np.arange(0, len(places), size)
        extents = np.maximum.reduceat(own, starts) - np.minimum.reduceat(own, starts)
        runs = np.arange(len(places)) // size
        along = own[np.arange(len(places)), extents.argmax(1)[runs]]
        order, size = order[np.lexsort((along, runs))], size // 2
    return order
