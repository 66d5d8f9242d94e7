"""What an entity's surface is like."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field, model_validator

from bm_sensors.core.settings import NonNegative, Positive, Proportion, Settings


class MaterialSettings(Settings):
    """The surface of all of an entity's geometry."""

    reflectivity: Proportion = 0.5
    """Diffuse reflectivity for LiDAR and range sensors. Black is 0.03.
    Glass has none by default."""
    retroreflectivity: float = Field(default=0.0, ge=0, le=1e6)
    """Light sent straight back, as a multiple of what a white surface returns.
    A road sign is 100."""
    transmittance: Proportion = 0.0
    """The share of the light that crosses it, for lasers and colour cameras. Above 0 it is glass;
    a window passes 0.9."""
    color: Annotated[list[Proportion], Field(min_length=3, max_length=3)] | None = None
    """Red, green and blue in sRGB. By default, the file's colours and textures, or grey."""
    texture: str | None = None
    """An image for cameras, as a path or URI. `color` tints it."""
    texture_size: Positive | None = None
    """Repeat `texture` along the shape's axes, this wide, m. By default it follows a mesh's own
    texture coordinates, or else is stretched once over each side."""
    stiffness: Positive = 10_000.0
    """Contact load per metre of overlap, N/m. The softer of two bodies decides."""
    friction: NonNegative = 0.8
    """Coulomb's coefficient for `dynamics`. The lower of two bodies decides."""
    radar_cross_section: Positive | None = None
    """Makes the entity one radar target of this size, m². By default its surfaces decide."""
    radar_reflectivity: NonNegative = 0.1
    """Radar cross-section per m² of surface that faces the radar."""
    roughness: NonNegative = 1e-4
    """RMS height of the surface, m. It mirrors sound whose waves are much longer. Under water
    the default is 0.005."""
    sound_absorption: Proportion = 0.0
    """The share of a sonar's power that it does not reflect."""

    @model_validator(mode="before")
    @classmethod
    def _clear_glass(cls, data: Any) -> Any:
        is_glass = isinstance(data, dict) and data.get("transmittance")
        return {"reflectivity": 0.0} | data if is_glass else data

    @model_validator(mode="after")
    def _makes_no_light(self) -> MaterialSettings:
        if self.reflectivity + self.transmittance > 1 + 1e-9:
            raise ValueError("reflectivity and transmittance add up to more than 1")
        return self
