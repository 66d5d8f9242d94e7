"""Piecewise linear curves, which settings give as lists of [x, y] points."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.settings import Number

Points = Annotated[
    list[Annotated[list[Number], Field(min_length=2, max_length=2)]], Field(min_length=1)
]


def unit_curve(x: str, y: str, largest_x: float = np.inf) -> AfterValidator:
    """Make a validator for a curve whose y stays within 0 to 1.

    Its x must rise within 0 to `largest_x`. `x` and `y` name the two quantities in messages.
    """

    def check(points: list[list[float]]) -> list[list[float]]:
        for (before, _), (after, _) in pairwise(points):
            if after <= before:
                raise ValueError(
                    f"each {x} must be above the last, but {after:g} follows {before:g}"
                )
        for at, value in points:
            if not 0 <= at <= largest_x:
                raise ValueError(f"the {x} {at:g} is outside 0 to {largest_x:g}")
            if not 0 <= value <= 1:
                raise ValueError(f"the {y} {value:g} is outside 0 to 1")
        return points

    return AfterValidator(check)


class Curve:
    """A function that is linear between its points.

    Outside them it keeps the nearest point's value, unless `below` or `above` gives another.
    """

    def __init__(
        self, points: list[list[float]], below: float | None = None, above: float | None = None
    ) -> None:
        self._x, self._y = np.array(points, dtype=float).T.copy()
        self._outside = (below, above)

    def __call__(self, x: Floats) -> Floats:
        y: Floats = np.interp(x, self._x, self._y, *self._outside)
        return y
