"""The shapes that rays can meet, as triangles in the frames of their bodies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.animation import AnimatedMesh, Animation
from bm_sensors.geometry.appearance import with_vertices
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Geometry, Mesh, Plane, Shape
from bm_sensors.truth.records import STATIC
from bm_sensors.world.joints import animation_clocks
from bm_sensors.world.loose import scenery_pose
from bm_sensors.world.material import MaterialSettings
from bm_sensors.world.model import Entity, PlacedLink, WorldModel

Sees = Literal["visuals", "collisions"]
# Gives the geometry of each piece of a shape that is to be a surface of its own.
Divider = Callable[[Entity, PlacedLink, Shape, Sees], Sequence[Geometry]]

TRIANGLES_AT_ONCE = 2**12  # in loops over a mesh, so that temporary arrays stay in the cache

_MESHES: WeakValueDictionary[tuple[Geometry, bytes, bytes], Mesh] = WeakValueDictionary()
_BOUNDS: WeakKeyDictionary[Mesh, tuple[Floats, Floats]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Surface:
    """One shape of one link, or a piece of it. `mesh` is in the frame of the link's body."""

    index: int  # in `Scene.surfaces`
    link: PlacedLink
    shape: Shape
    material: MaterialSettings
    mesh: Mesh
    entity_id: int  # as `Scene.id_of` gives it
    body: int  # in Truth, or `STATIC`
    layer: str
    terrain: bool  # as opposed to an object, for lines of sight
    is_target: bool  # whether lines of sight are likely to end on it
    infinite: bool  # whether it is the whole plane of its mesh
    is_original: bool  # or else its entity was spawned or moved, and may soon change again
    rest_pose: Pose | None = None  # of its body, if that stays there until it is pushed
    clock: int | None = None  # if it is animated, the column of its clock among Truth's joints
    piece: int = 0  # its number, where labels divide a mesh among instances

    @property
    def animation(self) -> Animation | None:
        """Its frames, if it has any. `mesh` is the first, and only vertices and normals change."""
        return self.mesh.animation if isinstance(self.mesh, AnimatedMesh) else None

    @property
    def opacity(self) -> float:
        """The share of the colour behind it that it hides."""
        return (1 - self.shape.transparency) * (1 - self.material.transmittance)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner of its bounding box, which holds every frame."""
        if self.animation:
            return self.animation.bounds
        return mesh_bounds(self.mesh)

    @cached_property
    def at_rest(self) -> Surface:
        """A loose surface as fixed scenery, where it begins. Any other is returned as it is."""
        if self.rest_pose is None:
            return self
        return replace(self, mesh=_placed(self.mesh, self.rest_pose), body=STATIC, rest_pose=None)


def bounds_of(points: Floats) -> tuple[Floats, Floats]:
    """Return the lowest and the highest corner of the box about points (n, 3)."""
    # Axis by axis is several times faster than over rows of three.
    return np.array([axis.min() for axis in points.T]), np.array([axis.max() for axis in points.T])


def mesh_bounds(mesh: Mesh) -> tuple[Floats, Floats]:
    """Return `bounds_of` a mesh's vertices, which is worked out once for each mesh."""
    if mesh not in _BOUNDS:
        _BOUNDS[mesh] = bounds_of(mesh.vertices)
    return _BOUNDS[mesh]


def shapes_of(link: Link, sees: Sees) -> tuple[Shape, ...]:
    """Return the link's shapes of one kind, less the visuals that no sensor can see."""
    if sees == "collisions":
        return link.collisions
    return tuple(s for s in link.visuals if s.transparency < 1 and s.visibility_flags)


def surfaces_of(
    model: WorldModel, sees: Sees, known: Iterable[Surface] = (), divide: Divider | None = None
) -> tuple[Surface, ...]:
    """Return every shape of one kind in the world. Those `known` from before a change are kept."""
    by_link = {link: list(own) for link, own in groupby(known, lambda surface: surface.link)}
    clocks = animation_clocks(model.joints)
    surfaces: list[Surface] = []
    for link in model.links():
        if link in by_link:
            for index, old in enumerate(by_link[link], len(surfaces)):
                surfaces.append(old if old.index == index else replace(old, index=index))
            continue
        entity = model.entities[link.entity]
        settings = entity.settings
        body = link.anchor.body
        is_scenery = scenery_pose(model, link) is not None
        rest_pose = model.bodies[body].mount.offset if is_scenery and body != STATIC else None
        for shape, piece, geometry in _pieces(entity, link, sees, divide):
            surface = Surface(
                index=len(surfaces),
                link=link,
                shape=shape,
                material=settings.material,
                mesh=_mesh_of(geometry, link.anchor_of(shape).offset),
                entity_id=entity.id,
                body=body,
                layer=settings.layer,
                terrain=is_scenery if settings.terrain is None else settings.terrain,
                is_target=bool(settings.signatures or settings.los_targets),
                infinite=sees == "collisions" and isinstance(shape.geometry, Plane),
                is_original=entity.is_original,
                clock=clocks[link.entity] if isinstance(shape.geometry, AnimatedMesh) else None,
                rest_pose=rest_pose,
                piece=piece,
            )
            surfaces.append(surface)
    return tuple(surfaces)


def _pieces(
    entity: Entity, link: PlacedLink, sees: Sees, divide: Divider | None
) -> Iterator[tuple[Shape, int, Geometry]]:
    for shape in shapes_of(link.link, sees):
        pieces = divide(entity, link, shape, sees) if divide else [shape.geometry]
        for number, geometry in enumerate(pieces):
            yield shape, number, geometry


def _mesh_of(geometry: Geometry, X_BM: Pose) -> Mesh:
    """Return a shape's triangles on its body. Robots of one kind get the same object."""
    key = (geometry, X_BM.position.tobytes(), X_BM.rotation.tobytes())
    mesh = _MESHES.get(key)
    if mesh is None:
        if isinstance(geometry, Mesh) and X_BM.close_to(IDENTITY):
            return geometry  # which, as its own key, would be kept for ever
        mesh = _MESHES[key] = _placed(triangulate(geometry), X_BM)
    return mesh


def _placed(mesh: Mesh, X_BM: Pose) -> Mesh:
    if X_BM.close_to(IDENTITY):
        return mesh  # which spares a copy of a large mesh
    vertices = mesh.vertices @ X_BM.rotation.T
    vertices += X_BM.position
    return with_vertices(mesh, vertices, X_BM.rotation)
