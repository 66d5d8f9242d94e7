"""The settings of an entity's `shape`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from bm_sensors.core.errors import under
from bm_sensors.core.settings import PerAxis, Positive, Settings
from bm_sensors.formats.heightmap import read_heightmap
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.meshes.reader import read_mesh
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Sphere


class CylinderSettings(Settings):
    """A cylinder along z."""

    radius: Positive
    """m."""
    length: Positive
    """m."""


def _cylinder_from_list(value: object) -> object:
    if isinstance(value, list) and len(value) == 2:
        return {"radius": value[0], "length": value[1]}
    return value


class PrimitiveSettings(Settings):
    """One of these, centred on its frame."""

    _KINDS: ClassVar[tuple[str, ...]] = ("box", "sphere", "cylinder")

    box: Annotated[list[Positive], Field(min_length=3, max_length=3)] | None = None
    """Size along x, y and z, m."""
    sphere: Positive | None = None
    """Radius, m."""
    cylinder: (
        Annotated[
            CylinderSettings,
            BeforeValidator(
                _cylinder_from_list, json_schema_input_type=CylinderSettings | list[float]
            ),
        ]
        | None
    ) = None
    """`{radius, length}` or `[radius, length]`."""

    @model_validator(mode="after")
    def _one_kind(self) -> PrimitiveSettings:
        if len(self.given(*self._KINDS)) != 1:
            raise ValueError("give exactly one of " + ", ".join(self._KINDS))
        return self

    def primitive(self) -> Box | Sphere | Cylinder:
        """Return the geometry that it describes."""
        if self.box is not None:
            x, y, z = self.box
            return Box((x, y, z))
        if self.sphere is not None:
            return Sphere(self.sphere)
        assert self.cylinder is not None
        return Cylinder(self.cylinder.radius, self.cylinder.length)


class ShapeSettings(PrimitiveSettings):
    """A primitive, which is centred on the entity, a `mesh` or a `heightmap`."""

    _KINDS: ClassVar[tuple[str, ...]] = ("box", "sphere", "cylinder", "mesh", "heightmap")

    mesh: str | None = None
    """An STL, OBJ, PLY, COLLADA or glTF file, as a path or URI."""
    scale: PerAxis = Field(default=[1.0])
    """Of the mesh: one factor, or one per axis."""
    heightmap: str | None = None
    """An image or an elevation model, centred on the entity with its top towards +y. Black, or
    the lowest elevation, is at z = 0."""
    size: Annotated[list[Positive], Field(min_length=3, max_length=3)] | None = None
    """Of the heightmap: its extent along x and y, and the height of its highest point, m."""

    @model_validator(mode="after")
    def _usable_size(self) -> ShapeSettings:
        if self.given("scale") and self.mesh is None:
            raise ValueError("scale applies only to a mesh")
        if len(self.scale) not in (1, 3) or 0 in self.scale:
            raise ValueError("scale is one factor or three, none of them 0")
        if self.heightmap is not None and self.size is None:
            raise ValueError("a heightmap needs size: [x, y, height], in metres")
        if self.heightmap is None and self.size is not None:
            raise ValueError("size applies only to a heightmap")
        return self

    def read(self, locator: Locator, base: Path) -> tuple[Geometry, tuple[Path, ...]]:
        """Return the geometry, and the files that it came from."""
        if self.heightmap is not None and self.size is not None:
            with under("heightmap"):
                path = locator.resolve(self.heightmap, base)
                return read_heightmap(path, self.size), (path,)
        if self.mesh is None:
            return self.primitive(), ()
        with under("mesh"):
            path = locator.resolve(self.mesh, base)
            x, y, z = (self.scale * 3)[:3]
            return read_mesh(path, (x, y, z)), (path,)
