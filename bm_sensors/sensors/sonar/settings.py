"""A sonar's keys."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from bm_sensors.core.settings import Layers, NonNegative, Number, Positive, Settings
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scene.surface import Sees


class WaterSettings(Settings):
    """The water that an echo sounder is in."""

    surface: Number = 0.0
    """Its height in the world, m. Above it the sounder hears nothing."""
    temperature_c: float = Field(default=10.0, ge=-2, le=40)
    """The same at every depth."""
    salinity_ppt: float = Field(default=35.0, ge=0, le=45)
    """0 for fresh water."""


class SonarDetectionSettings(Settings):
    """A data sheet's limit."""

    range: Positive
    """The farthest that it hears a smooth wall in air at 20 °C, or a rough bed in water, m."""


class SonarSettings(SensorSettings):
    """Channel: `range` (m)."""

    radiation: ClassVar[str] = "ultrasound"

    water: WaterSettings | None = None
    """Makes it an echo sounder. Without it, it works in the environment's air."""
    frequency_hz: float | None = Field(default=None, ge=100, le=1e7)
    """By default 40 kHz in air and 200 kHz in water."""
    fov_deg: float = Field(default=15.0, ge=0.1, le=90)
    """The beam's full angle at half power. Strong echoes are heard from outside it too."""
    min_range: NonNegative = 0.02
    """Nearer echoes read -inf, m."""
    max_range: Positive | None = None
    """Farther ones, and none, read +inf, m. By default 4 in air and 100 in water."""
    detection: SonarDetectionSettings | None = None
    """Sets its threshold. By default its `range` is 1.25 × `max_range`."""
    speed_of_sound: Positive | None = None
    """What it assumes, m/s. By default it knows the true speed."""
    layers: Layers | None = None
    """The entity layers that it hears. By default all."""
    sees: Sees = "visuals"
    """Which shapes of each link its rays meet."""
    visibility_mask: int = Field(default=0xFFFFFFFF, ge=0, le=0xFFFFFFFF)
    """It sees the SDF visuals whose `visibility_flags` share a bit with this. By default all."""
