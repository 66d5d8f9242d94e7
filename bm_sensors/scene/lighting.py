"""The light that cameras see by.

Levels are relative: at 1, a white surface that faces the light just fills a pixel at the nominal
exposure. Colours are sRGB, as a screen shows them.
"""

from __future__ import annotations

from typing import Annotated

from pydantic import Field, model_validator

from bm_sensors.core.errors import under
from bm_sensors.core.settings import Name, NonNegative, Positive, Proportion, Settings, Vector
from bm_sensors.world.model import WorldModel

Rgb = Annotated[list[Proportion], Field(min_length=3, max_length=3)]
Level = Annotated[float, Field(ge=0, le=1e6)]
Cone = Annotated[list[Annotated[float, Field(ge=0, le=360)]], Field(min_length=2, max_length=2)]


class SunSettings(Settings):
    """Parallel light."""

    intensity: Level = 0.6
    """0 switches it off."""
    color: Rgb = Field(default=[1.0, 1.0, 1.0])
    """Red, green and blue."""
    azimuth_deg: float = Field(default=210.0, ge=-360, le=360)
    """Where it stands, counter-clockwise from the world's +x."""
    elevation_deg: float = Field(default=45.0, ge=-90, le=90)
    """Above the horizon."""
    cast_shadows: bool = True
    """For cameras that have `shadows`."""


class AmbientSettings(Settings):
    """Light from all round, which nothing shades. What faces down gets half of it."""

    intensity: Level = 0.4
    """On a surface that faces up."""
    color: Rgb = Field(default=[1.0, 1.0, 1.0])
    """Red, green and blue."""


class SkySettings(Settings):
    """What a ray that meets nothing shows. It lights nothing.

    A colour that is not given fades with the sun and the ambient light, so a night sky is dark.
    """

    zenith: Rgb = Field(default=[0.36, 0.56, 0.86])
    """The colour overhead."""
    horizon: Rgb = Field(default=[0.82, 0.87, 0.92])
    """The colour at and below the horizon, and of fog in full daylight."""


class LampSettings(Settings):
    """A point light or, with `cone_deg`, a spot light."""

    parent: str | None = None
    """`ENTITY` or `ENTITY/LINK` that carries it. That link casts no shadow of it."""
    xyz: Vector = Field(default=[0.0, 0.0, 0.0])
    """In the parent's frame, or the world's, m."""
    intensity: Level = 1.0
    """At 1 m, with the default `attenuation`."""
    color: Rgb = Field(default=[1.0, 1.0, 1.0])
    """Red, green and blue."""
    attenuation: list[Level] = Field(default=[0.0, 0.0, 1.0], min_length=3, max_length=3)
    """c, l and q. At a distance d its light is `intensity` / (c + l·d + q·d²)."""
    range: Positive | None = None
    """It lights nothing farther away, m."""
    direction: Vector = Field(default=[0.0, 0.0, -1.0])
    """Where a spot light points, in the parent's frame."""
    cone_deg: Cone | None = None
    """A spot light's full angles: within the first it is at full strength, and beyond the second
    it is dark."""
    cone_falloff: NonNegative = 1.0
    """The exponent of the fade between the two cones."""
    cast_shadows: bool = True
    """For cameras that have `shadows`."""

    @model_validator(mode="after")
    def _usable(self) -> LampSettings:
        if max(self.attenuation) < 1e-9:
            raise ValueError("attenuation needs a term above 0")
        if not any(self.direction):
            raise ValueError("direction must not be zero")
        if self.cone_deg is None and self.given("direction", "cone_falloff"):
            raise ValueError("direction and cone_falloff need a cone_deg")
        if self.cone_deg and self.cone_deg[0] > self.cone_deg[1]:
            raise ValueError("the first of cone_deg must not be above the second")
        return self


class LightingSettings(Settings):
    """For cameras. At an intensity of 1, white just fills a pixel at the nominal exposure."""

    sun: SunSettings = SunSettings()
    """The sun."""
    ambient: AmbientSettings = AmbientSettings()
    """Ambient light."""
    sky: SkySettings = SkySettings()
    """The background."""
    lamps: dict[Name, LampSettings] = Field(default={}, max_length=256)
    """Point lights, by name."""
    imported: bool = True
    """Also use the lights in robot and world files. The keys above override theirs."""

    def check(self, model: WorldModel) -> None:
        """Raise a setting error for a lamp whose parent does not exist."""
        for name, lamp in self.lamps.items():
            if lamp.parent is not None:
                with under("lighting", "lamps", name, "parent"):
                    model.find(lamp.parent)
