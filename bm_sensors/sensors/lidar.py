"""A spinning 2D or 3D LiDAR.

Azimuth runs counter-clockwise from +x. Column j of n fires at j / n of the capture, with all its
beams at once, from where the sensor then is at targets where they then are. A point is given in
the sensor's frame at its own firing time, so motion skews the scan as it does a real one.
"""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.settings import Settings
from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Signals, Site
from bm_sensors.sensors.optical import OpticalSensor, OpticalSettings
from bm_sensors.world.scene_part import Beams
from bm_sensors.world.truth import Anchor, History

_MOST_RAYS = 2**22


class FanSettings(Settings):
    """Evenly spaced beams, both ends included. A full circle leaves out the repeated beam."""

    samples: Annotated[int, Field(ge=1, le=65_536)]
    """How many."""
    min_deg: Annotated[float, Field(ge=-360, le=360)]
    """The first."""
    max_deg: Annotated[float, Field(ge=-360, le=360)]
    """The last."""

    @model_validator(mode="after")
    def _usable(self) -> FanSettings:
        span = self.max_deg - self.min_deg
        if self.samples == 1 and span:
            raise ValueError("a single beam needs min_deg equal to max_deg")
        if self.samples > 1 and not 0 < span <= 360 + 1e-9:
            raise ValueError("max_deg must be above min_deg, by at most 360")
        return self

    @property
    def increment_deg(self) -> float:
        span = self.max_deg - self.min_deg
        return span / max(self.samples - (not math.isclose(span, 360)), 1)

    def angles(self) -> Floats:
        return np.radians(self.min_deg + self.increment_deg * np.arange(self.samples))


class LidarSettings(OpticalSettings):
    """Channels: `range` (m) and `intensity` (0 to 1).

    A sweep lasts the share of a turn that it covers. `integration_time: 0` removes the skew.
    """

    horizontal: FanSettings = FanSettings(samples=360, min_deg=-180, max_deg=180)
    """Azimuths. By default 360 from -180°."""
    vertical: FanSettings | None = None
    """Elevations, ring 0 lowest. With them it publishes a cloud, and without them a scan."""


class Lidar(OpticalSensor[LidarSettings]):
    settings_type = LidarSettings
    largest_block = 1

    def __init__(self, settings: LidarSettings, site: Site) -> None:
        super().__init__(settings, site)
        horizontal, vertical = settings.horizontal, settings.vertical
        if vertical and max(-vertical.min_deg, vertical.max_deg) > 90:
            raise setting_error("elevations must lie between -90 and 90 degrees", "vertical")
        self.shape = (horizontal.samples, vertical.samples if vertical else 1)
        rays = self.shape[0] * self.shape[1]
        if rays > _MOST_RAYS:
            raise setting_error(f"{rays:,} rays a scan is more than {_MOST_RAYS:,}", "vertical")
        azimuth = horizontal.angles()[:, None]
        elevation = vertical.angles() if vertical else np.zeros(1)
        level = np.cos(elevation)
        axes = (level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation))
        self._beams = Beams(np.stack(np.broadcast_arrays(*axes), axis=-1))
        self._by_axis = np.ascontiguousarray(self._beams.directions.reshape(-1, 3).T)
        self.capture_share = min(round(horizontal.samples * horizontal.increment_deg / 360, 12), 1)
        self.channels = (
            Channel("range", "m", rays=rays, dtype="float32", reach=self.reach),
            Channel("intensity", "1", rays=rays, dtype="float32"),
        )

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        times = captures.start[0] + np.arange(self.shape[0]) * captures.length // self.shape[0]
        signals = self.trace(truth, mount, times, self._beams, captures)
        # A miss has no intensity for noise to push over a limit.
        np.copyto(signals["intensity"], np.nan, where=np.isinf(signals["distance"]))
        return signals

    def outputs(self) -> tuple[Output, ...]:
        return (
            Output("range", "m", "float32", self.shape),
            Output("intensity", "1", "float32", self.shape),
            Output("points", "m", "float32", (*self.shape, 3)),
            Output("time", "s", "float32", self.shape[:1]),
        )

    def values(self, signals: Signals, captures: Captures) -> Signals:
        ranges = signals["range"]
        missing = ~np.isfinite(ranges)
        finite, intensity = ranges.copy(), signals["intensity"].copy()
        np.copyto(finite, np.nan, where=missing)
        np.copyto(intensity, 0, where=missing)
        # Stored axis by axis: NumPy is several times slower over rows of three.
        points = (self._by_axis * finite).reshape(3, 1, *self.shape).transpose(1, 2, 3, 0)
        time = np.arange(self.shape[0]) * (captures.length / SECOND / self.shape[0])
        return {
            "range": ranges.reshape(1, *self.shape),
            "intensity": intensity.reshape(1, *self.shape),
            "points": points,
            "time": time.astype(np.float32)[None],
        }
