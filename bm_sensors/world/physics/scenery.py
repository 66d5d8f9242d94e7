"""Chooses the pieces of the fixed world that MuJoCo holds: those near what it moves.

A furnished house has hundreds of thousands of convex pieces, which MuJoCo would take minutes to
compile. So a shape is cut into pieces only where a body comes near, and the model is compiled again
whenever a body could reach a piece that it lacks.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.shapes import Mesh, Plane, Shape
from bm_sensors.truth.records import STATIC
from bm_sensors.world.contacts.collision import HalfSpace
from bm_sensors.world.contacts.tiles import Tile, posed_bounds, tiles_of
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.physics.convex import Cluster
from bm_sensors.world.physics.geoms import (
    TERRAIN_BASE,
    Piece,
    friction_of,
    half_space,
    pieces_of,
    terrain_solid,
    walls_around,
)

_ROOMS = (0.02, 0.1, 0.3, 1.0)  # metres around a body within which pieces may be chosen
_ENOUGH = 40  # pieces for one body, from which the room around it grows no further


def is_scenery(model: WorldModel, link: PlacedLink) -> bool:
    """Return whether a link is fixed, and no part of a robot that is bolted down."""
    if link.anchor.body != STATIC:
        return False
    return not any(model.entities[above.entity].settings.motion for above in link.ancestry())


def scenery_of(model: WorldModel) -> Cluster[Piece]:
    """Return the pieces of a world's scenery, posed in the world. All runs share them."""

    def build() -> Cluster[Piece]:
        shapes = [
            link.derived(_FixedShapes, partial(_FixedShapes, link, entity.settings))
            for entity in model.entities.values()
            for link in entity.links.values()
            if link.link.collisions and is_scenery(model, link)
        ]
        return Cluster(np.array([each.box for each in shapes]), lambda index: shapes[index].pieces)

    return model.derived(scenery_of, build)


class _FixedShapes:
    """The collision shapes of one fixed link, in tiles."""

    def __init__(self, link: PlacedLink, settings: EntitySettings) -> None:
        self._link, self._settings = link, settings
        self._tiles = [(s, tile) for s in link.link.collisions for tile in tiles_of(s.geometry)]
        boxes = np.array([self._bounds(*each) for each in self._tiles])
        self.box = np.array((boxes[:, 0].min(0), boxes[:, 1].max(0)))
        self.pieces = Cluster(boxes, self._cut)

    def _bounds(self, shape: Shape, tile: Tile) -> Floats:
        pose = self._link.anchor.offset @ shape.pose
        if isinstance(shape.geometry, Plane):
            return HalfSpace(shape.geometry).bounds_at(pose)
        bounds = tile.bounds.copy()
        if isinstance(shape.geometry, Heightmap):
            bounds[0, 2] -= TERRAIN_BASE
        return posed_bounds(pose, bounds)

    def _cut(self, index: int) -> Piece | Cluster[Piece]:
        shape, tile = self._tiles[index]
        geometry, pose = shape.geometry, self._link.anchor.offset @ shape.pose
        piece = partial(Piece, self._link, shape.name, friction_of(self._settings, shape))
        if isinstance(geometry, Plane):
            return piece(half_space(geometry, pose))
        if isinstance(geometry, Heightmap):
            return piece(terrain_solid(tile.cut().vertices, pose))
        return pieces_of(tile.cut() if isinstance(geometry, Mesh) else geometry, pose, True, piece)


class _Choice(NamedTuple):
    box: Floats  # (2, 3), within which no piece is left out
    pieces: list[Piece]


class NearbyScenery:
    """One run's choice of pieces."""

    def __init__(self, model: WorldModel) -> None:
        self._model = model
        self._choices: dict[int, _Choice] = {}
        self._pieces: dict[Piece, None] = {}

    def choose(self, boxes: Mapping[int, Floats]) -> tuple[Piece, ...]:
        """Return all pieces that bodies can touch while each stays in its box (2, 3)."""
        is_renewed = False
        for body, box in boxes.items():
            old = self._choices.get(body)
            if old is None or (box[0] < old.box[0]).any() or (box[1] > old.box[1]).any():
                self._choices[body] = choice = self._around(box)
                is_renewed |= any(piece not in self._pieces for piece in choice.pieces)
        if is_renewed:
            self._choices = {body: self._choices[body] for body in boxes}
            self._pieces = {p: None for choice in self._choices.values() for p in choice.pieces}
        return tuple(self._pieces)

    def _around(self, box: Floats) -> _Choice:
        centre = box.mean(0, keepdims=True)
        for room in _ROOMS:
            wider = box + np.array(((-room,), (room,)))
            pieces: list[Piece] = []
            for piece in scenery_of(self._model).within(*wider):
                walls = walls_around(piece, centre)
                pieces += walls.within(*wider) if walls else [piece]
            if len(pieces) >= _ENOUGH:
                break
        return _Choice(wider, pieces)
