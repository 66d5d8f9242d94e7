"""The collision shapes of a world, and which of them can meet.

A drive meets fixed things through stand-ins. Its own have their undersides raised to the height of
a step. Those of fixed shapes lack the gentle, upward faces that are ground.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import takewhile

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Mesh, Plane, Shape
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.world.contacts.collision import Collider, HalfSpace
from bm_sensors.world.contacts.ground import upward
from bm_sensors.world.contacts.tiles import Tile, tiles_of
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.model import PlacedLink, WorldModel

# A drive stops this far from an obstacle, which counts as touching it. The slack lets a round
# robot turn on the spot although its facets come nearer.
SKIN = 1e-3
TOUCH = 1e-5


def clearance(drive: DriveModel) -> float:
    """The height of its underside, at which the highest step does not yet touch it."""
    return drive.settings.step_height + 1.5 * SKIN


class Underside:
    """Presses all of a shape that lies below `level`, measured along `up`, on to that plane."""

    def __init__(self, whole: Collider, up: Floats, level: float) -> None:
        self._whole, self._up = whole, up
        self._depths = level - whole.mesh.vertices @ up
        self._made: dict[float, Collider] = {}

    def raised(self, lift: float) -> Collider:
        """With the plane higher by `lift`."""
        if lift not in self._made:
            mesh, depths = self._whole.mesh, np.maximum(self._depths + lift, 0)
            vertices = mesh.vertices + depths[:, None] * self._up
            a, b, c = vertices[mesh.triangles].swapaxes(0, 1)
            areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
            pressed = Mesh(vertices, mesh.triangles[areas >= 1e-9 * areas.max()])
            self._made[lift] = Collider(pressed) if depths.any() else self._whole
        return self._made[lift]


@dataclass(frozen=True, eq=False)
class ContactShape:
    link: PlacedLink
    name: str
    anchor: Anchor
    collider: Collider
    top: PlacedLink  # shapes that hang from the same link never collide
    drive: DriveModel | None
    stiffness: float
    solid: bool  # or else only visible
    slope: float = -1.0  # of a stand-in: the `max_slope_deg` of the drives that it is for
    underside: Underside | None = None  # of a drive's stand-in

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
    def summit(self) -> float:
        """Of a fixed stand-in: the greatest height that it reaches."""
        if self.slope < 0 or self.drive or isinstance(self.collider, HalfSpace):
            return math.inf
        mesh = self.collider.mesh
        heights = self.anchor.offset.apply(mesh.vertices)[:, 2]
        return float(heights[mesh.triangles].max(initial=-math.inf))


def contact_shapes(model: WorldModel) -> list[ContactShape]:
    """Every collision shape, each followed by its stand-ins."""
    return placed_shapes(model, lambda link: link.link.collisions, solid=True)


def placed_shapes(
    model: WorldModel, shapes_of: Callable[[PlacedLink], Iterable[Shape]], *, solid: bool
) -> list[ContactShape]:
    """The chosen shapes of every link, with their stand-ins. Large fixed ones come in tiles."""
    slopes = sorted({drive.settings.max_slope_deg for drive in model.drives()})
    shapes: list[ContactShape] = []
    for link in model.links():
        for read in shapes_of(link):
            shapes += _with_stand_ins(model, link, read, slopes, solid)
    return shapes


def _with_stand_ins(
    model: WorldModel, link: PlacedLink, read: Shape, slopes: list[float], solid: bool
) -> Iterator[ContactShape]:
    ancestry = list(link.ancestry())
    drive = next(filter(None, (model.entities[up.entity].drive for up in ancestry)), None)
    # A thing that moves by itself is apart from the fixed parent that only gave it a frame.
    top = next(
        (up for up in reversed(ancestry) if up.moves and model.entities[up.entity].root is up),
        ancestry[-1],
    )
    stiffness = model.entities[link.entity].settings.material.stiffness
    anchor = link.anchor.at(read.pose)
    # A visual is only a surface, as a sky or a room may be a box that holds everything.
    geometry = read.geometry if solid else triangulate(read.geometry)
    if anchor.body != STATIC:
        colliders = [Collider(geometry)]
    elif solid and isinstance(geometry, Plane):
        colliders = [HalfSpace(geometry)]
    else:
        colliders = [Collider(geometry, tile) for tile in tiles_of(geometry)]
    for collider in colliders:
        shape = ContactShape(link, read.name, anchor, collider, top, drive, stiffness, solid)
        yield shape
        if drive:
            yield _raised(shape, drive, read.pose)
        elif anchor.body == STATIC:
            yield from filter(None, (_obstacle(shape, slope) for slope in slopes))


def _raised(shape: ContactShape, drive: DriveModel, X_LS: Pose) -> ContactShape:
    """A part that reaches below the underside, such as a wheel, is held still on the root."""
    chain = takewhile(lambda link: link is not shape.top, shape.link.ancestry())
    X_RS = reduce(lambda pose, link: link.origin @ pose, chain, X_LS)
    level = drive.sole + clearance(drive) - float(X_RS.position[2])
    underside = Underside(shape.collider, X_RS.rotation[2], level)
    collider = underside.raised(0.0)
    anchor = shape.anchor if collider is shape.collider else shape.top.anchor.at(X_RS)
    slope = drive.settings.max_slope_deg
    return replace(shape, anchor=anchor, collider=collider, slope=slope, underside=underside)


def _obstacle(shape: ContactShape, slope: float) -> ContactShape | None:
    """A fixed shape less the faces that a drive takes for ground."""
    whole, pose = shape.collider, shape.anchor.offset
    gentlest = math.cos(math.radians(slope)) - 1e-7

    def steep_faces() -> Mesh:
        mesh = whole.tile.cut()
        facing = upward(pose.apply(mesh.vertices)[mesh.triangles])
        # A visual floor may be wound either way, as nothing has to stand on it.
        facing = facing if shape.solid else np.abs(facing)
        return Mesh(mesh.vertices, mesh.triangles[facing < gentlest])

    if isinstance(whole, HalfSpace):
        return replace(shape, slope=slope) if len(steep_faces().triangles) else None
    collider = Collider(whole.geometry, Tile(whole.tile.bounds, steep_faces))
    return replace(shape, collider=collider, slope=slope)
