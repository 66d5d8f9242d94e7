"""Meshes and primitives, and shapes that pose them on a link. Lengths are metres."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import IDENTITY, Pose

Color = tuple[float, float, float]


class NamedRun(NamedTuple):
    """How many consecutive triangles have one submesh and material. Either name may be empty."""

    submesh: str
    material: str
    triangles: int


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle mesh: finite float64 vertices (n, 3), and one or more triangles (m, 3)."""

    vertices: Floats
    triangles: Ints
    runs: tuple[NamedRun, ...] = field(default=(), kw_only=True)  # if it is from a file


class Plane(Mesh):
    """A rectangle of the stated size. As a collision shape it is the half-space behind it."""


@dataclass(frozen=True)
class Box:
    """A centred box, with its full size along x, y and z."""

    size: tuple[float, float, float]


@dataclass(frozen=True)
class Sphere:
    """A sphere about the origin."""

    radius: float


@dataclass(frozen=True)
class Cylinder:
    """A centred cylinder along z."""

    radius: float
    length: float


Geometry = Mesh | Box | Sphere | Cylinder


@dataclass(frozen=True)
class Shape:
    """Geometry posed in its link's frame. `name` is empty where the file gives none."""

    name: str
    geometry: Geometry
    pose: Pose = IDENTITY
    color: Color | None = None
    texture: Path | None = None  # which need not exist, since only cameras open it
    friction: float | None = None  # Coulomb's coefficient, where the file gives one
    transparency: float = 0.0  # from opaque, 0, to invisible, 1
    laser_retro: float | None = None  # the intensity that Gazebo's LiDARs report of it
    visibility_flags: int = 0xFFFFFFFF  # a sensor sees it if its mask shares a bit with these
    cast_shadows: bool = True
    label: int | None = None  # the number that Gazebo's label plug-in gives it
