"""A radar's keys."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from bm_sensors.core.settings import Layers, NonNegative, Positive, Settings
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.pipeline.weather_settings import usually


class RadarWeatherSettings(Settings):
    """Which model turns which world state into a radar's losses."""

    rain: Annotated[Literal["itu"] | None, usually(Literal["itu"])] = None
    """Consumes `rain_mm_h`. `true` is `itu`, which is ITU-R P.838-3."""


class RadarDetectionSettings(Settings):
    """A data sheet's limit: a target of `cross_section` at `range` is seen with `probability`."""

    range: Positive
    """m, in dry air."""
    cross_section: Positive = 10.0
    """m². A car is about 10, and a person about 0.3."""
    probability: float = Field(default=0.9, gt=0, le=0.9999)
    """In one scan."""
    false_alarm: float = Field(default=1e-6, ge=1e-30, le=0.1)
    """The probability that noise is detected in one cell."""
    fluctuating: bool = True
    """Whether a cross-section changes from scan to scan (Swerling 1), or is steady."""


class RadarSettings(SensorSettings):
    """Channels: `range` (m), `azimuth` and `elevation` (rad), `doppler` (m/s) and `rcs` (dBsm)."""

    environment: RadarWeatherSettings = RadarWeatherSettings()  # type: ignore[assignment]
    """The environment stage."""
    frequency_hz: float = Field(default=77e9, ge=1e9, le=1e12)
    """Sets the loss in rain: `environment: {rain: itu}`."""
    min_range: NonNegative = 0.2
    """m."""
    max_range: Positive = 200.0
    """m."""
    max_speed: Positive = 70.0
    """Doppler wraps around beyond ± this, m/s."""
    fov_deg: float = Field(default=90.0, ge=0.01, le=360)
    """The full angle in azimuth."""
    vertical_fov_deg: float = Field(default=14.0, ge=0.01, le=180)
    """The full angle in elevation."""
    range_resolution: Positive = 0.5
    """A cell's depth, m."""
    azimuth_resolution_deg: float = Field(default=3.0, ge=0.01, le=360)
    """A cell's width."""
    doppler_resolution: Positive = 0.25
    """A cell's span of speeds, m/s."""
    max_detections: Annotated[int, Field(ge=1, le=100_000)] = 256
    """It keeps the strongest."""
    clutter_floor_db: float = Field(default=-25.0, ge=-200, le=100)
    """A cell's scenery is ignored below this cross-section, dBsm, which keeps the road out."""
    detection: RadarDetectionSettings | None = None
    """Miss faint targets and raise false alarms. Without it, every echo is detected."""
    layers: Layers | None = None
    """The entity layers that it sees. By default all."""

    def own_noise(self) -> dict[str, float]:
        """Return the scatter that `detection` gives an echo's strength, about a decibel."""
        return {"rcs": 1.0} if self.detection else {}
