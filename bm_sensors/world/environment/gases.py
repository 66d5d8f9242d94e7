"""Gases in the air: a background, and the steady plume of each source.

    C = Q / (4π·K·r) · exp((u·d − |u|·r) / 2K)

This solves advection and diffusion from a point, in a wind u and with the diffusivity K. d runs
from the source and r = |d|. A plume follows its source and the wind at once, and passes through
walls. It is a mean over time, without puffs or buoyancy.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.settings import NonNegative, Number, Positive, Settings, Vector
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor, Segment
from bm_sensors.world.environment.timeline import PiecewiseLinear, Timeline, within
from bm_sensors.world.meters import Efforts

WIND = ("wind_east", "wind_north")
OUTDOOR_PPM = {"co2": 425.0, "o2": 209_460.0, "ch4": 1.9}  # ppm, in dry outdoor air
_PURE = 1e6  # ppm
_MIN_DISTANCE = 1e-6  # m


class GasSourceSettings(Settings):
    """A leak."""

    parent: str
    """`ENTITY` or `ENTITY/LINK` that carries it."""
    xyz: Vector = Field(default=[0.0, 0.0, 0.0])
    """On the parent, m."""
    flow: NonNegative
    """Of pure gas, m³/s."""
    state: str | None = None
    """One of that entity's `states`. While it is off, nothing leaks."""


class GasSettings(Settings):
    """One gas."""

    background_ppm: Annotated[Timeline, within(0, _PURE)] | None = None
    """Everywhere: a value, or a timeline `[[t, value], ...]`. By default 425 for `co2`, 209,460 for
    `o2`, 1.9 for `ch4`, and else 0."""
    sources: list[GasSourceSettings] = Field(default=[])
    """Their plumes add to it."""
    diffusivity: Positive = 0.1
    """Of the air's eddies, m²/s."""
    floor: Number | None = None
    """The height of level ground that turns the gas back, m. By default there is none."""


@dataclass(frozen=True)
class GasSource:
    """A compiled leak."""

    anchor: Anchor
    flow: float  # m³/s
    switch: int | None  # the column in Truth of the state that turns it on


@dataclass(frozen=True)
class Background:
    """A gas's background concentration. One that changes is a meter, which has no state."""

    gas: str
    ppm: PiecewiseLinear

    @staticmethod
    def from_settings(gas: str, settings: GasSettings) -> Background:
        """Take the scenario's background, or else that of outdoor air."""
        points = settings.background_ppm or [[0.0, OUTDOOR_PPM.get(gas, 0.0)]]
        return Background(gas, PiecewiseLinear.from_points(points))

    @property
    def gauges(self) -> tuple[str, ...]:
        """The name of its one gauge."""
        return (f"/{self.gas}/background_ppm",)

    def new_meter(self) -> Background:
        """Return itself, which all runs can share."""
        return self

    def take_over(self, previous: Background) -> None:
        """There is no state to take."""

    def advance(self, segment: Segment, efforts: Efforts) -> Floats:
        """Return the concentration at both ends of a segment: (2, 1)."""
        return self.ppm.at(segment.start, segment.end)[:, None]


@dataclass(frozen=True)
class Gas:
    """A compiled gas."""

    settings: GasSettings
    background: Background
    column: int | None  # among Truth's gauges, of a background that changes
    sources: tuple[GasSource, ...]

    def concentration(self, truth: History, places: Floats, times: Ints) -> Floats:
        """Return the concentration in ppm, at one place in the world for each time."""
        total: Floats
        if self.column is None:
            total = np.full(len(times), self.background.ppm.values[0])
        else:
            total = truth.gauge(self.column, times)
        if not self.sources:
            return total
        diffusivity, floor = self.settings.diffusivity, self.settings.floor
        wind = np.column_stack([truth.environment(name, times) for name in WIND])
        speed = np.hypot(wind[:, 0], wind[:, 1])
        for source in self.sources:
            origins = [truth.pose(source.anchor, times).position]
            if floor is not None:  # the floor reflects the plume, as an image source would
                origins.append(origins[0] * (1, 1, -1) + (0, 0, 2 * floor))
            strength = np.full(len(times), _PURE * source.flow / (4 * math.pi * diffusivity))
            if source.switch is not None:
                strength *= [truth.switches(time)[source.switch] for time in times.tolist()]
            for origin in origins:
                away = places - origin
                distance = np.maximum(np.sqrt((away * away).sum(1)), _MIN_DISTANCE)
                upwind = np.maximum(speed * distance - (wind * away[:, :2]).sum(1), 0)
                total += strength / distance * np.exp(-upwind / (2 * diffusivity))
        return np.minimum(total, _PURE)
