"""The moving bodies of a world, as MuJoCo is given them: their kinds, bounds and pieces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.geometry.shapes import Box, Mesh, Shape
from bm_sensors.truth.records import STATIC
from bm_sensors.world.contacts.shapes import Underside, contact_shapes
from bm_sensors.world.contacts.tiles import bounds_of, posed_bounds, whole
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.drive.wheels import drive_frame
from bm_sensors.world.loose import loose_bodies
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.physics.convex import flattened
from bm_sensors.world.physics.geoms import (
    Piece,
    Role,
    convex_solid,
    friction_of,
    pieces_of,
    primitive_solid,
    walls_around,
)
from bm_sensors.world.rotors.model import swept_disc

_MAX_CONCAVE_TRIANGLES = 2000  # of a moving mesh that stays concave
_MIN_CONCAVE_SIZE = 0.5  # metres, of a loose mesh that does: a table, but not a mug
_CELL = GRID / SECOND


class Extents(NamedTuple):
    """Where all bodies can get to before the next grid line. A row for each."""

    low: Floats  # (bodies, 3), of a box in the world
    high: Floats
    speed: Floats  # (bodies,), of each one's fastest point
    travel: Floats  # (bodies,), by which the box has been widened


def moving_bodies(model: WorldModel) -> MovingBodies:
    """Return the description of a world's bodies, which all runs share."""
    return model.derived(MovingBodies, lambda: MovingBodies(model))


class MovingBodies:
    """What kind each body is, and what it collides with. The arrays have a row for each."""

    def __init__(self, model: WorldModel) -> None:
        self._model = model
        self.links: dict[int, list[PlacedLink]] = defaultdict(list)
        for link in model.links():
            if link.anchor.body != STATIC:
                self.links[link.anchor.body].append(link)
        count = len(model.bodies)
        self.loose = np.isin(np.arange(count), list(loose_bodies(model)))
        self.dynamic = np.zeros(count, bool)  # moved by dynamics, or carried by what is
        self.base = np.full(count, STATIC)  # the root of the drive that it is part of
        self.limb = np.zeros(count, bool)  # on such a drive, and neither its root nor a wheel
        for index, body in enumerate(model.bodies):
            if not body.entity:
                continue
            entity, above = model.entities[body.entity], body.mount.body
            if entity.dynamics or (above != STATIC and self.dynamic[above]):
                self.dynamic[index] = True
            elif above != STATIC and self.base[above] != STATIC:
                self.base[index] = self.base[above]
                self.limb[index] = self.limb[above] or not body.joint or body.joint.wheel is None
            elif entity.drive and not entity.drive.settings.kinematic:
                self.base[index] = index

        boxes = np.zeros((count, 2, 3))
        self.solid = np.zeros(count, bool)
        for index, links in self.links.items():
            corners = [link.shared(_link_bounds, partial(_link_bounds, link)) for link in links]
            if any(len(each) for each in corners):
                boxes[index], self.solid[index] = bounds_of(np.vstack(corners)), True
        for drive in model.moved_by(DriveModel):
            if not self.solid[self.base == drive.body].any():
                block, pose = _block(drive.model)
                boxes[drive.body] = posed_bounds(pose, whole(block).bounds)
        self._centres = boxes.mean(1)[..., None]
        self._halves = (boxes[:, 1] - boxes[:, 0])[..., None] / 2
        self._arms = np.linalg.norm(np.abs(boxes).max(1), axis=1)

    def extents(self, bodies: Floats) -> Extents:
        """Return the bodies' extents, given their states."""
        rotations = bodies[:, 3:12].reshape(-1, 3, 3)
        rates = bodies[:, 12:21].reshape(-1, 3, 3)
        speed, acceleration, spin = np.sqrt((rates * rates).sum(2)).T
        speed = speed + spin * self._arms
        travel = _CELL * (speed + _CELL / 2 * acceleration)
        centres = bodies[:, :3] + (rotations @ self._centres)[..., 0]
        halves = (np.abs(rotations) @ self._halves)[..., 0] + travel[:, None]
        return Extents(centres - halves, centres + halves, speed, travel)

    def pieces(self, link: PlacedLink, role: Role, inside: Floats | None = None) -> list[Piece]:
        """Return a link's pieces, posed in its body. A mesh around a point `inside` is a room."""
        pieces = link.derived((Piece, role), lambda: list(self._cut(link, role)))
        if inside is None:
            return pieces
        return [each for p in pieces for each in flattened(walls_around(p, inside) or p)]

    def drive_pieces(self, root: int, role: Role, lift: float) -> list[tuple[int, Piece]]:
        """Return the pieces of a drive and of what it carries, each after the body that it is on.

        While it stands, its underside is raised to the height of a step, and by `lift` more.
        """
        entity = self._model.entities[self._model.bodies[root].entity]
        assert entity.drive is not None
        if role is Role.STANDING:
            return list(self._raised_pieces(root, lift))
        parts = np.flatnonzero(self.base == root).tolist()
        pieces = [(b, p) for b in parts for link in self.links[b] for p in self.pieces(link, role)]
        if pieces:
            return pieces
        return [(root, Piece(entity.root, "", 1.0, primitive_solid(*_block(entity.drive))))]

    def _cut(self, link: PlacedLink, role: Role) -> Iterator[Piece]:
        settings = self._model.entities[link.entity].settings
        shapes = link.link.collisions
        if link.moves and self._model.is_rotor(link.anchor.body):
            shapes = tuple(map(swept_disc, shapes))
        for shape in shapes:
            piece = partial(Piece, link, shape.name, friction_of(settings, shape))
            pose = link.anchor.offset @ shape.pose
            yield from flattened(pieces_of(shape.geometry, pose, _is_concave(shape, role), piece))

    def _raised_pieces(self, root: int, lift: float) -> Iterator[tuple[int, Piece]]:
        for shape in contact_shapes(self._model):
            if shape.underside is None or self.base[shape.link.anchor.body] != root:
                continue
            friction = self._model.entities[shape.link.entity].settings.material.friction
            piece = partial(Piece, shape.link, shape.name, friction)
            body, pose = shape.anchor
            build = partial(_trimmed_pieces, shape.underside, lift, pose, piece)
            yield from ((body, each) for each in self._model.derived((shape, lift), build))


def _trimmed_pieces(
    underside: Underside, lift: float, pose: Pose, piece: Callable[..., Piece]
) -> list[Piece]:
    trimmed = underside.trimmed(lift)
    if isinstance(trimmed, np.ndarray):
        return [piece(convex_solid(pose.apply(trimmed)))]
    return flattened(pieces_of(trimmed[0], pose @ trimmed[1], False, piece))


def _is_concave(shape: Shape, role: Role) -> bool:
    """Whether a mesh keeps its hollows, or else collides as the hulls of its parts."""
    mesh = shape.geometry
    if role is Role.FIXED:
        return True
    if not isinstance(mesh, Mesh) or len(mesh.triangles) > _MAX_CONCAVE_TRIANGLES:
        return False
    if role is Role.LOOSE:
        return bool(np.ptp(mesh.vertices, axis=0).max() > _MIN_CONCAVE_SIZE)
    return role is Role.SCRIPTED


def _link_bounds(link: PlacedLink) -> Floats:
    """Two opposite corners for each of a link's collision shapes, in its body."""
    boxes = [
        posed_bounds(link.anchor.offset @ shape.pose, whole(shape.geometry).bounds)
        for shape in link.link.collisions
    ]
    return np.array(boxes).reshape(-1, 3)


def _block(drive: DriveModel) -> tuple[Box, Pose]:
    """The box that a drive without collision shapes lands on, posed in its root link."""
    wheels = drive.settings.wheels
    size = (max(abs(drive.wheelbase), wheels.separation), wheels.separation, 2 * wheels.radius)
    middle = drive.axle + np.mean([wheel.hub for wheel in drive.wheels + drive.pivots])
    centre = np.array((middle.real, middle.imag, drive.ground_level + wheels.radius))
    return Box(size), drive_frame(drive.settings) @ Pose(centre)
