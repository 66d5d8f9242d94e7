"""The environment over time: gravity, weather and wind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.settings import Number, Settings
from bm_sensors.core.time import LAST_SECOND, nanoseconds
from bm_sensors.truth.records import QUANTITIES


def _constant_as_points(value: object) -> object:
    return value if isinstance(value, list) else [[0, value]]


def within(low: float, high: float) -> AfterValidator:
    """Return a validator for a timeline, whose times must rise and whose values lie in a range."""

    def check(points: list[list[float]]) -> list[list[float]]:
        for t, value in points:
            if not low <= value <= high:
                raise ValueError(f"{value:g} is outside {low:g} to {high:g}")
            if not 0 <= t <= LAST_SECOND:
                raise ValueError(f"the time {t:g} is outside 0 to {LAST_SECOND}")
        for (before, _), (after, _) in pairwise(points):
            if nanoseconds(after) <= nanoseconds(before):
                raise ValueError(f"times must rise, but {after:g} follows {before:g}")
        return points

    return AfterValidator(check)


Timeline = Annotated[
    list[Annotated[list[Number], Field(min_length=2, max_length=2)]],
    Field(min_length=1),
    BeforeValidator(_constant_as_points, json_schema_input_type=float | list[list[float]]),
]


def _constant(value: float) -> Any:
    return Field(default=value, validate_default=True)


class EnvironmentSettings(Settings):
    """Each is a value or a timeline `[[t, value], ...]`, linear between points, held outside."""

    gravity: Annotated[Timeline, within(0, 1000)] = _constant(9.80665)
    """Downward acceleration, m/s²."""
    rain_mm_h: Annotated[Timeline, within(0, 1000)] = _constant(0)
    """Rain rate."""
    visibility: Annotated[Timeline, within(1, 1e9)] = _constant(100_000)
    """Distance at which contrast falls to 2 %, m."""
    temperature_c: Annotated[Timeline, within(-273.15, 1000)] = _constant(15)
    """Air temperature at z = 0."""
    pressure: Annotated[Timeline, within(0, 1e9)] = _constant(101_325)
    """Air pressure at z = 0, Pa. The default falls with the georeference's altitude."""
    humidity: Annotated[Timeline, within(0, 1)] = _constant(0.5)
    """Relative humidity, 0 to 1."""
    wetness: Annotated[Timeline, within(0, 1)] = _constant(0)
    """Of the ground, from 0 for dry to 1 for soaked. Rain wets it too."""
    wind_east: Annotated[Timeline, within(-1000, 1000)] = _constant(0)
    """The air's velocity towards +x, m/s. It carries gases and drags on rotors."""
    wind_north: Annotated[Timeline, within(-1000, 1000)] = _constant(0)
    """Likewise, towards +y."""


@dataclass(frozen=True)
class PiecewiseLinear:
    """A function of scenario time that is linear between its points, and constant outside."""

    times: tuple[int, ...]
    values: tuple[float, ...]

    @staticmethod
    def from_points(points: Sequence[Sequence[float]]) -> PiecewiseLinear:
        """Make one from a setting's `[[seconds, value], ...]`."""
        times = tuple(nanoseconds(t) for t, _ in points)
        return PiecewiseLinear(times, tuple(float(value) for _, value in points))

    def at(self, start: int, end: int) -> Floats:
        """Return its values at both times."""
        return np.interp((start, end), self.times, self.values)


@dataclass(frozen=True, eq=False)
class Environment:
    """The quantities of the environment over time."""

    initial: Floats  # one value for each of `QUANTITIES`
    changing: tuple[tuple[int, PiecewiseLinear], ...]  # each after its column
    knots: tuple[int, ...]  # the times at which a rate of change changes

    @staticmethod
    def from_settings(settings: EnvironmentSettings) -> Environment:
        """Compile a scenario's `environment`."""
        timelines = [PiecewiseLinear.from_points(getattr(settings, name)) for name in QUANTITIES]
        initial = np.array([timeline.values[0] for timeline in timelines])
        initial.flags.writeable = False
        changing = tuple((i, line) for i, line in enumerate(timelines) if len(line.times) > 1)
        knots = tuple(time for _, timeline in changing for time in timeline.times)
        return Environment(initial, changing, knots)

    def steady(self, quantity: str) -> float | None:
        """Return a quantity's value, or None if it has a timeline."""
        column = QUANTITIES.index(quantity)
        return None if column in dict(self.changing) else float(self.initial[column])

    def at(self, start: int, end: int) -> Floats:
        """Return every quantity at both times: (2, quantities)."""
        values = np.array((self.initial, self.initial))
        for column, timeline in self.changing:
            values[:, column] = timeline.at(start, end)
        return values
