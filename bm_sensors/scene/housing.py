"""A sensor's housing: the shapes of its own entity that its rays pass through.

One rule serves every sensor type. The housing is made of

1. each box, cylinder or sphere that the sensor is in or on;
2. each shape of a device's size that it is in or on or, on its own link, close to. The entity's
   largest shape is its chassis, and never counts as a device;
3. of any other mesh that it is in or on, only the faces close to it and those met from inside.
   So a sensor in a chassis sees out, as in Gazebo, and sees a mast of the same mesh.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Plane, Shape, Sphere
from bm_sensors.scene.enclosure import REACH, Enclosure, Passage, enclosure_of
from bm_sensors.scene.surface import Sees, Surface, mesh_bounds, shapes_of
from bm_sensors.world.model import PlacedLink, WorldModel

LARGEST_BODY = 6.0  # metres, beyond which a shape about a sensor may well be the room
_DEVICE = (0.16, 0.16, 0.3)  # metres: holds a SICK LMS1xx or a Kinect
_TOUCHING = 5e-3  # metres

# Robots of one kind share their meshes, and so these results.
_PROBED: WeakKeyDictionary[Mesh, dict[tuple[float, ...], Enclosure | None]] = WeakKeyDictionary()


class _HousingShape(NamedTuple):
    """A shape that is, or may be, part of a housing."""

    link: PlacedLink
    shape: Shape
    size: float  # the longest side of its box
    p_MS: Floats  # the sensor in the shape's frame, at the start
    whole: bool  # whether rays pass all of it, without probing


class Housing:
    """What the rays of one sensor, emitter or lamp pass through. It is false if that is nothing."""

    def __init__(self, nearby: Sequence[_HousingShape] = ()) -> None:
        self._nearby = nearby
        self._by_shape = {(near.link, near.shape): near for near in nearby}
        self.links = tuple(dict.fromkeys(near.link for near in nearby))

    @staticmethod
    def around(model: WorldModel, link: PlacedLink, X_LS: Pose, sees: Sees = "visuals") -> Housing:
        """Return the housing of a sensor that has the pose `X_LS` on `link`."""
        key = (Housing, X_LS.position.tobytes(), sees)
        found = link.shared(key, lambda: list(_shapes_near(model, link, X_LS, sees)))
        links = model.entities[link.entity].links  # as those found may be a twin's
        return Housing([near._replace(link=links[near.link.link.name]) for near in found])

    @staticmethod
    def of_link(link: PlacedLink) -> Housing:
        """Return a housing of all the visuals of one link."""
        shapes = shapes_of(link.link, "visuals")
        return Housing([_HousingShape(link, shape, 0.0, np.zeros(3), True) for shape in shapes])

    def __bool__(self) -> bool:
        return bool(self._nearby)

    def describe(self) -> tuple[str, ...]:
        """Return a line for the capability report, if there is anything to say."""
        paths = ", ".join(link.path for link in self.links)
        return (f"does not see its housing, {paths}",) if paths else ()

    def larger_than(self, limit: float) -> tuple[PlacedLink, float] | None:
        """Return the link and size of a shape that rays pass through, if one exceeds `limit`."""
        for near in self._nearby:
            if near.size > limit and (near.whole or _enclosure(near)):
                return near.link, near.size
        return None

    def includes(self, surface: Surface) -> bool:
        """Return whether rays pass through all of a surface."""
        return surface.link in self.links and (surface.link, surface.shape) in self._whole

    def passage(self, surface: Surface) -> Passage | None:
        """Return how rays pass a surface, or None if it stops them as any other does."""
        if surface.link not in self.links:
            return None
        near = self._by_shape.get((surface.link, surface.shape))
        if near is None:
            return None
        if self.includes(surface):
            return Passage(whole=True)
        enclosure = _enclosure(near)
        if enclosure is None:
            return None
        X_BM = near.link.anchor_of(near.shape).offset
        return Passage(False, enclosure.outward, X_BM.apply(near.p_MS))

    @cached_property
    def _whole(self) -> set[tuple[PlacedLink, Shape]]:
        whole = set()
        for near in self._nearby:
            enclosure = None if near.whole else _enclosure(near)
            if near.whole or (enclosure and enclosure.shut_in):
                whole.add((near.link, near.shape))
        return whole


def _shapes_near(
    model: WorldModel, link: PlacedLink, X_LS: Pose, sees: Sees
) -> Iterator[_HousingShape]:
    links = model.entities[link.entity].links.values()
    poses = _start_poses(list(links))
    sensor = poses[link].apply(X_LS.position)
    carrier = _carrier(link, sees)
    shapes = [(owner, shape) for owner in links for shape in shapes_of(owner.link, sees)]
    bounds = [_bounds(shape.geometry) for _, shape in shapes]
    sides = [np.sort(high - low) for low, high in bounds]
    # The area of the largest side, since a chassis may be shorter than its mast.
    chassis = max(range(len(shapes)), key=lambda i: sides[i][1] * sides[i][2], default=None)
    for index, (owner, shape) in enumerate(shapes):
        size = float(sides[index][2])
        low, high = bounds[index]
        if isinstance(shape.geometry, Plane) or (size > LARGEST_BODY and owner is not carrier):
            continue
        p_MS = (poses[owner] @ shape.pose).inverse().apply(sensor)
        gap = float(np.linalg.norm(p_MS - p_MS.clip(low, high)))
        is_device = index != chassis and bool((sides[index] <= _DEVICE).all())
        if is_device and owner is carrier and gap <= REACH:
            yield _HousingShape(owner, shape, size, p_MS, True)
        elif gap > _TOUCHING:
            continue
        elif isinstance(shape.geometry, Mesh):
            fixed = owner.anchor.body == link.anchor.body
            yield _HousingShape(owner, shape, size, p_MS, is_device and fixed)
        elif _in_round_outline(shape.geometry, p_MS):
            yield _HousingShape(owner, shape, size, p_MS, True)


def _start_poses(links: list[PlacedLink]) -> dict[PlacedLink, Pose]:
    """Return the starting poses of an entity's links in the first, which is its root."""
    poses = {links[0]: IDENTITY}
    for link in links[1:]:
        assert link.parent is not None
        poses[link] = poses[link.parent] @ link.origin
    return poses


def _carrier(link: PlacedLink, sees: Sees) -> PlacedLink | None:
    """The nearest link of its own entity that has a shape, up through fixed joints."""
    for above in link.ancestry():
        if above.entity != link.entity:
            break
        if shapes_of(above.link, sees):
            return above
        if above.moves:
            break
    return None


def _bounds(geometry: Geometry) -> tuple[Floats, Floats]:
    if isinstance(geometry, Mesh):
        return mesh_bounds(geometry)
    if isinstance(geometry, Box):
        half = np.array(geometry.size) / 2
    elif isinstance(geometry, Cylinder):
        half = np.array((geometry.radius, geometry.radius, geometry.length / 2))
    else:
        half = np.full(3, geometry.radius)
    return -half, half


def _in_round_outline(geometry: Box | Cylinder | Sphere, point: Floats) -> bool:
    """Whether a point that touches the geometry's box touches the geometry too."""
    if isinstance(geometry, Box):
        return True
    radial = point if isinstance(geometry, Sphere) else point[:2]
    return bool(np.linalg.norm(radial) <= geometry.radius + _TOUCHING)


def _enclosure(near: _HousingShape) -> Enclosure | None:
    mesh = near.shape.geometry
    assert isinstance(mesh, Mesh)
    probed = _PROBED.setdefault(mesh, {})
    key = tuple(near.p_MS.round(6).tolist())
    if key not in probed:
        is_body = near.size <= LARGEST_BODY
        enclosure = enclosure_of(mesh, np.array(key), may_be_inverted=is_body)
        # A large mesh whose faces look at the sensor from all sides is the room that it is in.
        is_room = enclosure and enclosure.shut_in and not is_body
        probed[key] = None if is_room else enclosure
    return probed[key]
