"""Gases in the air: a background, and the steady plume of each source.

    C = Q / (4π·K·r) · exp((u·d − |u|·r) / 2K)

This solves advection and diffusion from a point, in a wind u and with the diffusivity K. d runs
from the source and r = |d|. A plume follows its source and the wind at once, and passes through
walls. It is a mean over time, without puffs or buoyancy.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import under
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import NonNegative, Number, Positive, Settings, Vector
from bm_sensors.core.time import nanoseconds
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor, Segment
from bm_sensors.world.environment.timeline import Timeline, within
from bm_sensors.world.model import Efforts, WorldModel

WIND = ("wind_east", "wind_north")
USUAL = {"co2": 425.0, "o2": 209_460.0, "ch4": 1.9}  # ppm, in dry outdoor air
_PURE = 1e6  # ppm
_NEAREST = 1e-6  # m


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
class _Source:
    anchor: Anchor
    flow: float
    switch: int | None


class Gas:
    """It is also the meter of a background that changes, which has no state to reset."""

    def __init__(self, name: str, settings: GasSettings, model: WorldModel) -> None:
        self._settings, self._column = settings, len(model.gauges)
        background = settings.background_ppm or [[0.0, USUAL.get(name, 0.0)]]
        self._times = [nanoseconds(t) for t, _ in background]
        self._levels = [float(level) for _, level in background]
        self.sources = []
        for index, source in enumerate(settings.sources):
            with under("sources", index):
                with under("parent"):
                    link = model.find(source.parent)
                anchor = link.anchor.at(Pose(np.array(source.xyz, float)))
                switch = model.switch_column(link.entity, source.state)
                self.sources.append(_Source(anchor, source.flow, switch))
        if len(background) > 1:
            model.environment.knots += self._times
            model.add_meter([f"/{name}/background_ppm"], lambda: self)

    def advance(self, segment: Segment, efforts: Efforts) -> Floats:
        return np.interp((segment.start, segment.end), self._times, self._levels)[:, None]

    def concentration(self, truth: History, places: Floats, times: Ints) -> Floats:
        """In ppm, at a place in the world for each time."""
        steady = np.full(len(times), self._levels[0])
        total = truth.gauge(self._column, times) if len(self._levels) > 1 else steady
        if not self.sources:
            return total
        diffusivity, floor = self._settings.diffusivity, self._settings.floor
        wind = np.column_stack([truth.environment(name, times) for name in WIND])
        speed = np.hypot(wind[:, 0], wind[:, 1])
        for source in self.sources:
            origins = [truth.pose(source.anchor, times).position]
            if floor is not None:
                origins.append(origins[0] * (1, 1, -1) + (0, 0, 2 * floor))
            strength = np.full(len(times), _PURE * source.flow / (4 * math.pi * diffusivity))
            if source.switch is not None:
                strength *= [truth.switches(time)[source.switch] for time in times.tolist()]
            for origin in origins:
                away = places - origin
                distance = np.maximum(np.sqrt((away * away).sum(1)), _NEAREST)
                upwind = np.maximum(speed * distance - (wind * away[:, :2]).sum(1), 0)
                total += strength / distance * np.exp(-upwind / (2 * diffusivity))
        return np.minimum(total, _PURE)


def attach_gases(gases: Mapping[str, GasSettings], model: WorldModel) -> None:
    for name in sorted({*gases, *USUAL}):
        with under("gases", name):
            model.gases[name] = Gas(name, gases.get(name, GasSettings()), model)
