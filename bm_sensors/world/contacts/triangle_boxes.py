"""The distance from a point to the nearest of the boxes about a mesh's triangles."""

from __future__ import annotations

import math
from functools import lru_cache, partial

import numpy as np

from bm_sensors.core.arrays import Floats

_CELL = 0.5  # metres
_KEPT_CELLS = 256


class TriangleBoxes:
    """The boxes about triangles (n, 3, 4), whose corners are x, y, z and their height in the world.

    A robot asks from nearly the same place many times. So for each cubic cell that is asked from,
    this keeps the few boxes that may be the nearest to a point in it. That changes no answer.
    """

    def __init__(self, corners: Floats) -> None:
        a, b, c = corners.swapaxes(0, 1)
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        order = high[:, 3].argsort()
        self._tops = high[order, 3]
        boxes = np.array((low[order, :3].T, high[order, :3].T))
        self._near_cell = lru_cache(_KEPT_CELLS)(partial(_near_cell, boxes))

    def nearest(self, point: Floats, floor: float) -> tuple[float, float]:
        """Return the distance to the nearest box that reaches above `floor`.

        The second result is the greatest height that the others reach.
        """
        first = int(self._tops.searchsorted(floor, "right"))
        x, y, z = point.tolist()
        boxes = self._near_cell(first, x // _CELL, y // _CELL, z // _CELL)
        distance = math.sqrt(_squared_distances(boxes, point).min(initial=math.inf))
        return distance, self._tops.item(first - 1) if first else -math.inf


def _near_cell(boxes: Floats, first: int, *cell: float) -> Floats:
    """Return those of the boxes, from number `first` on, that may be nearest to a cell's points."""
    boxes = boxes[..., first:]
    squares = _squared_distances(boxes, (np.array(cell) + 0.5) * _CELL)
    reach = math.sqrt(squares.min(initial=math.inf)) + 1.75 * _CELL  # and over its diagonal
    return boxes.compress(squares <= reach * reach, 2)


def _squared_distances(boxes: Floats, point: Floats) -> Floats:
    """`boxes` is (2, 3, n): the low corners, and the high ones."""
    column = point[:, None]
    gaps = np.maximum(boxes[0], column)
    np.minimum(gaps, boxes[1], out=gaps)
    gaps -= column
    gaps *= gaps
    squares: Floats = gaps[0] + gaps[1] + gaps[2]
    return squares
