"""A range sensor: the distance to the nearest surface inside a cone about +x."""

from __future__ import annotations

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Signals, Site
from bm_sensors.sensors.optical import OpticalSensor, OpticalSettings
from bm_sensors.world.scene_part import Beams
from bm_sensors.world.truth import Anchor, History


class RangeSettings(OpticalSettings):
    """Channel: `range` (m)."""

    fov_deg: float = Field(default=0.0, ge=0, le=180)
    """The cone's full angle. 0 is a single ray."""
    rings: Annotated[int, Field(ge=1, le=32)] | None = None
    """Rings of rays around the axis. By default enough for 2° spacing, from 2 to 8."""
    radiation: Literal["ultrasound", "infrared"] = "ultrasound"
    """The message's `radiation_type`. It does not change the model."""


class Range(OpticalSensor[RangeSettings]):
    settings_type = RangeSettings
    largest_block = 64

    def __init__(self, settings: RangeSettings, site: Site) -> None:
        super().__init__(settings, site)
        if settings.rings and not settings.fov_deg:
            raise setting_error("rings need a fov_deg above 0", "rings")
        half = settings.fov_deg / 2
        rings = (settings.rings or min(max(math.ceil(half / 2), 2), 8)) if half else 0
        directions = [(1.0, 0.0, 0.0)]
        for ring in range(1, rings + 1):
            off_axis = math.radians(half) * ring / rings
            along, across = math.cos(off_axis), math.sin(off_axis)
            turns = np.arange(8 * ring) * math.tau / (8 * ring)
            directions += [(along, across * math.cos(a), across * math.sin(a)) for a in turns]
        self._beams = Beams(np.array([directions]))
        self.channels = (Channel("range", "m", reach=self.reach),)
        if rings:
            self.envelope += (f"a target narrower than {half / rings:.2g}° can fall between rays",)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        return self.trace(truth, mount, captures.instants(), self._beams, captures)

    def reduce(self, distance: Floats, captures: Captures) -> Floats:
        """The nearest ray, averaged over the instants of a capture that have an echo."""
        rays = self._beams.directions.shape[1]
        nearest = distance.reshape(len(distance), -1, rays).min(2).astype(float)
        echoes = np.isfinite(nearest)
        total, count = np.where(echoes, nearest, 0).sum(1), echoes.sum(1)
        return np.where(count, total / np.maximum(count, 1), np.inf)[:, None]

    def outputs(self) -> tuple[Output, ...]:
        return (Output("range", "m", "float64", ()),)

    def values(self, signals: Signals, captures: Captures) -> Signals:
        return {"range": signals["range"][:, 0]}
