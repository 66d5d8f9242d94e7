"""The collision shapes of a world.

A chassis meets fixed things through *proxies*. Its own proxies have their undersides raised to the
height of a step. Those of fixed shapes lack the gentle, upward faces that are ground.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import takewhile

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Mesh, Plane, Shape
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.contacts.collision import Collider, HalfSpace
from bm_sensors.world.contacts.ground import upward
from bm_sensors.world.contacts.tiles import Tile, tiles_of
from bm_sensors.world.contacts.triangle_boxes import TriangleBoxes
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.motion.base import Chassis
from bm_sensors.world.rotors.model import swept_disc

# A drive this near to something counts as touching it. The slack keeps the bumper of a round robot
# closed while it turns on the spot, although its facets come and go.
SKIN = 1e-3
TOUCH = 1e-5
# A cheap bound of a gap that is less than this, in metres, would soon have to be found again.
NEARBY = 0.1


def clearance(step_height: float) -> float:
    """Return the height of a chassis's underside, which the highest step just fails to touch."""
    return step_height + 1.5 * SKIN


class Underside:
    """Presses all of a shape that lies below `level`, measured along `up`, on to that plane."""

    def __init__(self, whole: Collider, up: Floats, level: float) -> None:
        self._whole, self._up, self._level = whole, up, level
        self._depths = level - whole.mesh.vertices @ up
        self._by_lift: dict[float, Collider] = {}

    def raised(self, lift: float) -> Collider:
        """Return the shape's collider, with the plane higher by `lift`."""
        if lift not in self._by_lift:
            mesh, depths = self._whole.mesh, np.maximum(self._depths + lift, 0)
            vertices = mesh.vertices + depths[:, None] * self._up
            a, b, c = vertices[mesh.triangles].swapaxes(0, 1)
            areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
            pressed = Mesh(vertices, mesh.triangles[areas >= 1e-9 * areas.max()])
            self._by_lift[lift] = Collider(pressed) if depths.any() else self._whole
        return self._by_lift[lift]

    def trimmed(self, lift: float) -> tuple[Geometry, Pose] | Floats:
        """Return the shape of `raised` and its pose, or the corners of a hull that stands for it.

        An upright box or cylinder stays one, so that a round robot has no facets.
        """
        geometry, up, depths = self._whole.geometry, self._up, self._depths + lift
        if depths.max() <= 0:
            return geometry, IDENTITY
        pressed = self.raised(lift).mesh
        if depths.min() > -SKIN:
            return np.vstack((pressed.vertices, pressed.vertices + 2 * SKIN * up))
        height, axis = -float(depths.min()), int(np.abs(up).argmax())
        if abs(up[axis]) > 1 - 1e-9:
            middle = Pose(up * (self._level + lift + height / 2))
            if isinstance(geometry, Cylinder) and axis == 2:
                return Cylinder(geometry.radius, height), middle
            if isinstance(geometry, Box):
                x, y, z = (height if i == axis else side for i, side in enumerate(geometry.size))
                return Box((x, y, z)), middle
        return (pressed, IDENTITY) if isinstance(geometry, Mesh) else pressed.vertices


@dataclass(frozen=True, eq=False)
class ContactShape:
    """A shape of a link, or a proxy of one, placed in the world."""

    link: PlacedLink
    name: str
    anchor: Anchor
    collider: Collider
    top: PlacedLink  # shapes that hang from the same link never collide
    chassis: Chassis | None
    stiffness: float
    solid: bool  # or else only visible
    slope: float = -1.0  # of a proxy: the `max_slope_deg` of the drives that it is for
    underside: Underside | None = None  # of a drive's proxy

    @cached_property
    def box(self) -> Floats:
        """A fixed shape's box in the world, or the box about a moving one's bounding sphere."""
        if self.anchor.body != STATIC:
            return np.outer((-1, 1), np.full(3, self.collider.radius * 1.01))
        # A facet may lie inside the solid that it stands for.
        slack = 1e-3 * (1 + self.collider.radius)
        low, high = self.collider.bounds_at(self.anchor.offset)
        return np.array((low - slack, high + slack))

    @cached_property
    def max_height(self) -> float:
        """The greatest height that a fixed proxy reaches, and infinity for other shapes."""
        if self.slope < 0 or self.chassis or isinstance(self.collider, HalfSpace):
            return math.inf
        mesh = self.collider.mesh
        heights = self.anchor.offset.apply(mesh.vertices)[:, 2]
        return float(heights[mesh.triangles].max(initial=-math.inf))

    def mesh_gap_bound(self, centre: Floats, radius: float, floor: float) -> tuple[float, float]:
        """Return a lower bound of the gap between a fixed mesh and a sphere, by triangles' boxes.

        In a room or on a floor, this tells open space without FCL. Triangles that reach no higher
        than `floor` do not count, and the second result is the height of the highest such. For
        other shapes, both are −inf.
        """
        if self._triangle_boxes is None:
            return -math.inf, -math.inf
        X_WS = self.anchor.offset
        centre = (centre - X_WS.position) @ X_WS.rotation
        distance, ignored = self._triangle_boxes.nearest(centre, floor)
        return distance - 1.01 * radius, ignored

    @cached_property
    def _triangle_boxes(self) -> TriangleBoxes | None:
        is_mesh = isinstance(self.collider.geometry, Mesh)
        if self.anchor.body != STATIC or not is_mesh or isinstance(self.collider, HalfSpace):
            return None
        mesh = self.collider.mesh
        heights = self.anchor.offset.apply(mesh.vertices)[:, 2]
        return TriangleBoxes(np.column_stack((mesh.vertices, heights))[mesh.triangles])


def contact_shapes(model: WorldModel) -> tuple[ContactShape, ...]:
    """Return every collision shape, each followed by its proxies. All runs share them."""

    def build() -> tuple[ContactShape, ...]:
        return placed_shapes(model, lambda link: link.link.collisions, solid=True)

    return model.derived(contact_shapes, build)


def placed_shapes(
    model: WorldModel, shapes_of: Callable[[PlacedLink], Iterable[Shape]], *, solid: bool
) -> tuple[ContactShape, ...]:
    """Return the chosen shapes of every link, with proxies. Large fixed ones come in tiles."""
    slopes = sorted({e.chassis.max_slope_deg for e in model.entities.values() if e.chassis})
    shapes: list[ContactShape] = []
    for link in model.links():
        for source in shapes_of(link):
            # The link keeps them, so that a spawn makes only those of the new entity.
            make = partial(tuple, _with_proxies(model, link, source, slopes, solid))
            shapes += link.derived((placed_shapes, id(source), solid, *slopes), make)
    return tuple(shapes)


def _with_proxies(
    model: WorldModel, link: PlacedLink, source: Shape, slopes: list[float], solid: bool
) -> Iterator[ContactShape]:
    ancestry = list(link.ancestry())
    chassis = model.chassis_of(link)
    # A thing that moves by itself is apart from the fixed parent that only gave it a frame.
    top = next(
        (up for up in reversed(ancestry) if up.moves and model.entities[up.entity].root is up),
        ancestry[-1],
    )
    stiffness = model.entities[link.entity].settings.material.stiffness
    anchor = link.anchor_of(source)
    if model.is_rotor(anchor.body):
        # The disc need not turn, and following blades at 100 m/s would be very costly.
        source = swept_disc(replace(source, pose=anchor.offset))
        anchor = model.bodies[anchor.body].mount.at(source.pose)
    # A visual is only a surface, as a sky or a room may be a box that holds everything.
    geometry = source.geometry if solid else triangulate(source.geometry)
    # Links with the same geometry, as those of a fleet are, share its colliders.
    if anchor.body != STATIC:
        colliders = [model.derived((Collider, geometry), lambda: Collider(geometry))]
    elif solid and isinstance(geometry, Plane):
        colliders = [HalfSpace(geometry)]
    else:
        colliders = model.derived((Tile, geometry), lambda: _tiled(geometry))
    for collider in colliders:
        shape = ContactShape(link, source.name, anchor, collider, top, chassis, stiffness, solid)
        yield shape
        if chassis:
            yield _raised(model, shape, chassis, source.pose)
        elif anchor.body == STATIC:
            yield from filter(None, (_obstacle(shape, slope) for slope in slopes))


def _tiled(geometry: Geometry) -> list[Collider]:
    return [Collider(geometry, tile) for tile in tiles_of(geometry)]


def _raised(model: WorldModel, shape: ContactShape, chassis: Chassis, X_LS: Pose) -> ContactShape:
    """Return a chassis's proxy. A part below the underside is held still on the root."""
    chain = takewhile(lambda link: link is not shape.top, shape.link.ancestry())
    in_top = partial(reduce, lambda pose, link: link.origin @ pose, chain, X_LS)
    is_own = shape.top.entity == shape.link.entity
    X_RS: Pose = shape.link.shared((_raised, X_LS), in_top) if is_own else in_top()
    level = chassis.ground_level + clearance(chassis.step_height) - float(X_RS.position[2])
    up = X_RS.rotation[2]
    key = (Underside, shape.collider, up.tobytes(), level)
    underside = model.derived(key, lambda: Underside(shape.collider, up, level))
    collider = underside.raised(0.0)
    anchor = shape.anchor if collider is shape.collider else shape.top.anchor.at(X_RS)
    slope = chassis.max_slope_deg
    return replace(shape, anchor=anchor, collider=collider, slope=slope, underside=underside)


def _obstacle(shape: ContactShape, slope: float) -> ContactShape | None:
    """Return a fixed shape's proxy, which lacks the faces that a chassis takes for ground."""
    whole, pose = shape.collider, shape.anchor.offset
    max_upward = math.cos(math.radians(slope)) - 1e-7

    def steep_faces() -> Mesh:
        mesh = whole.tile.cut()
        facing = upward(pose.apply(mesh.vertices)[mesh.triangles])
        if not shape.solid:  # a visual floor may be wound either way
            facing = np.abs(facing)
        return Mesh(mesh.vertices, mesh.triangles[facing < max_upward])

    if isinstance(whole, HalfSpace):
        return replace(shape, slope=slope) if len(steep_faces().triangles) else None
    collider = Collider(whole.geometry, Tile(whole.tile.bounds, steep_faces))
    return replace(shape, collider=collider, slope=slope)
