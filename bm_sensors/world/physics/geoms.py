"""Collision shapes as MuJoCo's geoms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose, quaternion
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Plane, Shape, Sphere
from bm_sensors.truth.records import STATIC
from bm_sensors.world.contacts.collision import normal_of
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.model import PlacedLink
from bm_sensors.world.physics.convex import PLATE, Cluster, cut, lining

SOLREF = (0.005, 1.0)  # of contacts and limits: time constant in seconds, and damping ratio
TERRAIN_BASE = 1.0  # metres of solid under a heightmap
MIN_CONTACT_FRICTION = 1e-4
_SOLIMP = (0.99, 0.999, 0.001, 0.5, 2)  # MuJoCo's impedance curve
_MARGIN = 1e-9  # metres: what starts exactly on a surface rests there from the first instant
_MIN_SIZE = 1e-6  # metres: files give a floor no thickness, which MuJoCo refuses
_MAX_FRICTION = 10.0  # files say 100000 for "no slip", which the solver does not bear


class Role(Enum):
    """What a geom belongs to."""

    FIXED = auto()
    FLOOR = auto()  # a drive's implied floor
    SCRIPTED = auto()  # a body that another motion moves
    DYNAMIC = auto()
    LOOSE = auto()  # a world's model that is not static
    STANDING = auto()  # a drive that the ground carries
    FALLING = auto()  # a drive that it no longer does
    LIMB = auto()  # a drive's moving part, which meets free bodies as a scripted one instead


# Two geoms collide if the `contype` of either shares a bit with the other's `conaffinity`.
_BODIES, _FLOORS, _DRIVES = 1, 2, 4
_CONTYPE_AND_AFFINITY = {
    Role.FIXED: (_BODIES | _DRIVES, 0),
    Role.FLOOR: (_FLOORS, 0),
    Role.SCRIPTED: (_BODIES | _DRIVES, 0),
    Role.DYNAMIC: (_BODIES, _BODIES),
    Role.LOOSE: (_BODIES, _BODIES | _FLOORS),
    Role.STANDING: (_BODIES | _DRIVES, _DRIVES),
    Role.FALLING: (_BODIES | _DRIVES, _DRIVES | _FLOORS),
    Role.LIMB: (_DRIVES, _DRIVES),
}


class Solid(NamedTuple):
    """A shape that MuJoCo collides. `kind` and `size` are as in its XML."""

    pose: Pose
    kind: str
    size: tuple[float, ...] = ()
    points: Floats | None = None  # a mesh's corners, or a height field's levels


@dataclass(frozen=True, eq=False)
class Piece:
    """A solid that stands for a link's collision shape, or for a part of it."""

    link: PlacedLink
    name: str
    friction: float
    solid: Solid
    hull: Any = None  # SciPy's, if it is a closed part of a mesh, which may be a room


class Geom(NamedTuple):
    """What one of MuJoCo's geoms stands for."""

    piece: Piece
    role: Role
    tree: int = STATIC  # the first simulated body above it, if MuJoCo moves it


def wxyz(rotation: Floats) -> tuple[float, float, float, float]:
    """Return a rotation matrix as a quaternion in MuJoCo's order."""
    x, y, z, w = quaternion(rotation)
    return w, x, y, z


def friction_of(settings: EntitySettings, shape: Shape) -> float:
    """Return a shape's coefficient of friction: the scenario's, the file's, or the default."""
    if shape.friction is None or settings.material.given("friction"):
        return settings.material.friction
    return min(shape.friction, _MAX_FRICTION)


def primitive_solid(geometry: Box | Sphere | Cylinder, pose: Pose) -> Solid:
    """Return a primitive that has this pose."""
    match geometry:
        case Box(size):
            kind, halves = "box", [side / 2 for side in size]
        case Sphere(radius):
            kind, halves = "sphere", [radius, 0, 0]
        case Cylinder(radius, length):
            kind, halves = "cylinder", [radius, length / 2, 0]
    return Solid(pose, kind, tuple(max(half, _MIN_SIZE) for half in halves))


def pieces_of(
    geometry: Geometry, pose: Pose, keep_concave: bool, piece: Callable[..., Piece]
) -> Piece | Cluster[Piece]:
    """Return the pieces of a geometry that has this pose. `piece` makes one of a solid and hull."""
    if not isinstance(geometry, Mesh):
        return piece(primitive_solid(geometry, pose))
    placed = Mesh(pose.apply(geometry.vertices), geometry.triangles)
    return cut(placed, keep_concave, lambda corners, hull: piece(convex_solid(corners), hull))


def walls_around(piece: Piece, points: Floats) -> Cluster[Piece] | None:
    """Return a closed part of a mesh as the walls of a room, if any of the points is inside it."""

    def plate(corners: Floats, _: Any) -> Piece:
        return Piece(piece.link, piece.name, piece.friction, convex_solid(corners))

    if piece.hull is None:
        return None
    heights = points @ piece.hull.equations[:, :3].T + piece.hull.equations[:, 3]
    if not (heights < -PLATE).all(1).any():
        return None
    return piece.link.derived(piece, lambda: lining(piece.hull, plate))


def convex_solid(corners: Floats) -> Solid:
    """Return the hull of some corners. MuJoCo keeps single precision, so they are centred."""
    centre = corners.mean(0)
    return Solid(Pose(centre), "mesh", points=corners - centre)


def half_space(plane: Plane, pose: Pose) -> Solid:
    """Return all that lies behind a plane."""
    corners, normal = plane.vertices, normal_of(plane)
    along = (corners[1] - corners[0]) / np.linalg.norm(corners[1] - corners[0])
    axes = np.column_stack((along, np.cross(normal, along), normal))
    return Solid(pose @ Pose(corners.mean(0), axes), "plane", (0, 0, 1))


def terrain_solid(vertices: Floats, pose: Pose) -> Solid:
    """Return the ground beneath a block of a heightmap, whose vertices are given row by row."""
    low, high = vertices.min(0), vertices.max(0)
    x, y, rise = (high - low).tolist()
    base = np.append((low + high)[:2] / 2, low[2])
    if not rise:
        slab = Pose(base - (0, 0, TERRAIN_BASE / 2))
        return Solid(pose @ slab, "box", (x / 2, y / 2, TERRAIN_BASE / 2))
    columns = np.count_nonzero(vertices[:, 1] == vertices[0, 1])
    levels = (vertices[:, 2] - low[2]).reshape(-1, columns)
    return Solid(pose @ Pose(base), "hfield", (x / 2, y / 2, rise, TERRAIN_BASE), levels)


def add_geom(spec: Any, node: Any, name: str, geom: Geom) -> None:
    """Add a geom to a body of an `MjSpec`."""
    import mujoco

    solid = geom.piece.solid
    shape: dict[str, Any] = {"size": solid.size}
    if solid.kind == "plane":
        shape["margin"] = _MARGIN
    elif solid.points is None:
        # MuJoCo's own margin would cost a box its several contacts with a mesh.
        shape["size"] = [size + _MARGIN if size else 0 for size in solid.size]
    elif solid.points is not None and solid.kind == "mesh":
        mesh = spec.add_mesh(name=name, uservert=solid.points.ravel())
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        shape = {"meshname": name}
    elif solid.points is not None:
        rows, columns = solid.points.shape
        levels = solid.points.astype(np.float32).ravel()
        spec.add_hfield(name=name, size=solid.size, userdata=levels, nrow=rows, ncol=columns)
        shape = {"hfieldname": name}
    contype, conaffinity = _CONTYPE_AND_AFFINITY[geom.role]
    node.add_geom(
        name=name,
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{solid.kind.upper()}"),
        pos=solid.pose.position,
        quat=wxyz(solid.pose.rotation),
        density=0,
        contype=contype,
        conaffinity=conaffinity,
        group=int(geom.tree != STATIC),
        friction=(max(geom.piece.friction, MIN_CONTACT_FRICTION), 0, 0),
        solref=SOLREF,
        solimp=_SOLIMP,
        **shape,
    )
