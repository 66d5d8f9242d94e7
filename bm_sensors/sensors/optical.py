"""What LiDAR and range sensors share: casting rays, and whether their light comes back.

    intensity = ρ·cos(incidence)·exp(−2αz)        detected when intensity / z² ≥ ρ_ref / z_ref²

ρ is the surface's reflectivity, z the range and α the one-way extinction, in 1/m. Without
`detection`, every surface counts as just detectable at `max_range` in clear air. Rain follows
Carbonneau (1998), 1.076·R^0.67 dB/km for R in mm/h. Fog follows Kim (2001) at 905 nm,
(3.91 / V)·(λ / 550 nm)^−q for a visibility V.
"""

from __future__ import annotations

import math
from typing import Annotated, ClassVar, TypeVar

import numpy as np
from pydantic import Field, model_validator

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.settings import Layers, NonNegative, Positive, Settings
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Sensor, Signals, Site
from bm_sensors.pipeline.settings import SensorSettings, Stage
from bm_sensors.world.scene_part import Beams
from bm_sensors.world.truth import Anchor, History

_DB_PER_KM = math.log(10) / 10 / 1000  # in 1/m


class DetectionSettings(Settings):
    """A data sheet's limit: the farthest that a surface facing the sensor is seen in clear air."""

    range: Positive
    """m."""
    reflectivity: Annotated[float, Field(gt=0, le=1)]
    """Of that surface."""


class OpticalSettings(SensorSettings):
    min_range: NonNegative = 0.0
    """Nearer targets read -inf, m."""
    max_range: Positive = 100.0
    """Farther targets read +inf, m."""
    detection: DetectionSettings | None = None
    """Lose the returns of dark, slanted and distant surfaces."""
    layers: Layers | None = None
    """The entity layers that it sees. By default all."""

    @model_validator(mode="after")
    def _ordered_limits(self) -> OpticalSettings:
        if self.min_range >= self.max_range:
            raise ValueError(f"min_range must be below max_range, which is {self.max_range:g}")
        return self


def rain_extinction(rain_mm_h: Floats) -> Floats:
    return 1.076 * _DB_PER_KM * rain_mm_h**0.67


def fog_extinction(visibility: Floats) -> Floats:
    km = visibility / 1000
    q = np.where(km > 50, 1.6, np.interp(km, (0.5, 1, 6), (0, 0.5, 1.3)))
    extinction: Floats = 3.91 / visibility * (905 / 550) ** -q
    return extinction


S = TypeVar("S", bound=OpticalSettings)


class OpticalSensor(Sensor[S]):
    """Its signals hold `distance` and `intensity` for every ray, until `reduce` makes channels."""

    meaningless: ClassVar[dict[Stage, str]] = {}
    truth_dependencies = ("pose", "static scene", "poses of moving bodies")

    def __init__(self, settings: S, site: Site) -> None:
        super().__init__(settings, site)
        site.scene.check_layers(settings.layers)
        weather = {"rain_mm_h": settings.environment.rain, "visibility": settings.environment.fog}
        self.weather_dependencies = tuple(name for name, model in weather.items() if model)
        self.reach = (settings.min_range, settings.max_range)
        self.housing = site.link.housing()
        self.envelope = (
            "thin rays, first return, diffuse opaque surfaces",
            "weather dims and loses returns, but adds no noise or false returns",
            *([f"does not see its housing, {self.housing.path}"] if self.housing else []),
        )

    def prepare(self) -> None:
        self.site.scene.prepare()

    def reduce(self, distance: Floats, captures: Captures) -> Floats:
        """The `range` channel, from the distance of every ray."""
        return distance

    def trace(
        self, truth: History, mount: Anchor, times: Ints, beams: Beams, captures: Captures
    ) -> Signals:
        layers, rows = self.settings.layers, len(captures.start)
        hits = self.site.scene.cast(truth, mount, times, beams, layers=layers, exclude=self.housing)
        intensity = (hits.reflectivity * hits.incidence).reshape(rows, -1)
        return self._detect(hits.distance.reshape(rows, -1), intensity, captures)

    def degrade(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        extinction = np.zeros(len(captures.start))
        if self.settings.environment.rain:
            extinction += rain_extinction(truth.environment("rain_mm_h", captures.start))
        if self.settings.environment.fog:
            extinction += fog_extinction(truth.environment("visibility", captures.start))
        distance = signals["distance"]
        path = np.minimum(distance, np.float32(1e9))  # a miss in dry air would make 0 × inf
        passed = np.exp(path * (-2 * extinction[:, None]).astype(np.float32))
        if self.settings.detection is None:
            faint = path * path > passed * np.float32(self.settings.max_range**2)
            distance = np.where(faint, np.float32(np.inf), distance)
        return self._detect(distance, signals["intensity"] * passed, captures)

    def _detect(self, distance: Floats, intensity: Floats, captures: Captures) -> Signals:
        if detection := self.settings.detection:
            least = np.float32(detection.reflectivity / detection.range**2)
            distance = np.where(
                intensity < least * distance * distance, np.float32(np.inf), distance
            )
        return {
            "distance": distance,
            "intensity": intensity,
            "range": self.reduce(distance, captures),
        }
