"""Chooses the pieces of fixed meshes that MuJoCo holds: those nearest to what dynamics moves.

A furnished house has hundreds of thousands of convex pieces, which MuJoCo would take minutes to
compile. So a tile is cut into pieces only when a body comes near, and the model is compiled again
whenever a body could reach a piece that it lacks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import RunError
from bm_sensors.geometry.shapes import Mesh, Shape
from bm_sensors.world.contacts.tiles import bounds_of, posed_bounds, tiles_of
from bm_sensors.world.model import PlacedLink
from bm_sensors.world.physics.convex import convex_pieces

_USUAL_PIECES = 1000
_MAX_PIECES = 50_000
_LEAST_ROOM = 0.1  # metres that a body may move between two choices


class Piece(NamedTuple):
    """A convex part of a link's shape. Its corners are in the world."""

    link: PlacedLink
    shape: Shape
    corners: Floats


class Scenery:
    """The fixed meshes. A closed one that holds a point of `inside` is a room, not a solid."""

    def __init__(self, meshes: Sequence[tuple[PlacedLink, Shape]], inside: Floats) -> None:
        self._inside = inside
        self._tiles = [
            (link, shape, link.anchor.offset @ shape.pose, tile)
            for link, shape in meshes
            for tile in tiles_of(shape.geometry)
        ]
        boxes = [posed_bounds(pose, tile.bounds) for _, _, pose, tile in self._tiles]
        self._boxes = np.array(boxes).reshape(-1, 2, 3)
        self._cut: dict[int, tuple[list[Piece], Floats]] = {}
        self._chosen: list[tuple[int, int]] = []
        self._centres = inside
        self._room = -np.inf if self._tiles else np.inf  # from a body to the nearest absent piece

    @property
    def complete(self) -> bool:
        """Whether every piece has been chosen, so that the choice never changes."""
        return self._room == np.inf

    def choose(self, centres: Floats, radii: Floats, travel: float) -> list[Piece] | None:
        """The pieces for bodies in these spheres that move by `travel`; None if those held do."""
        if self._room > 0:
            moved = float(np.linalg.norm(centres - self._centres, axis=1).max())
            if moved + travel < self._room:
                return None
        needed = _LEAST_ROOM + 4 * travel
        room = np.inf
        found: list[tuple[float, int, int]] = []  # gap, tile and piece
        tile_gaps = _gaps(self._boxes, centres, radii)
        for tile in np.argsort(tile_gaps, kind="stable").tolist():
            if len(found) >= _USUAL_PIECES and tile_gaps[tile] > needed:
                room = float(tile_gaps[tile])
                break
            gaps = _gaps(self._pieces(tile)[1], centres, radii).tolist()
            found += [(gap, tile, index) for index, gap in enumerate(gaps)]
        found.sort()
        count = max(_USUAL_PIECES, sum(gap <= needed for gap, _, _ in found))
        if count > _MAX_PIECES:
            entity = self._tiles[found[0][1]][0].entity
            raise RunError(
                f"more than {_MAX_PIECES:,} convex pieces of '{entity}' and other fixed meshes lie "
                f"within {needed:.2g} m of what dynamics moves; simplify their collisions"
            )
        if count < len(found):
            room = min(room, found[count][0])
        self._centres, self._room = centres.copy(), room
        chosen = sorted((tile, index) for _, tile, index in found[:count])
        if chosen == self._chosen:
            return None
        self._chosen = chosen
        return [self._pieces(tile)[0][index] for tile, index in chosen]

    def _pieces(self, index: int) -> tuple[list[Piece], Floats]:
        """A tile's pieces, and their bounds."""
        if index not in self._cut:
            link, shape, pose, tile = self._tiles[index]
            mesh = tile.cut()
            placed = Mesh(pose.apply(mesh.vertices), mesh.triangles)
            parts = list(convex_pieces(placed, True, self._inside))
            boxes = np.array([bounds_of(corners) for corners in parts]).reshape(-1, 2, 3)
            self._cut[index] = [Piece(link, shape, corners) for corners in parts], boxes
        return self._cut[index]


def _gaps(boxes: Floats, centres: Floats, radii: Floats) -> Floats:
    """From each box to the nearest sphere."""
    gaps = np.full(len(boxes), np.inf)
    for centre, radius in zip(centres, radii, strict=True):
        outside = centre - np.clip(centre, boxes[:, 0], boxes[:, 1])
        gaps = np.minimum(gaps, np.linalg.norm(outside, axis=1) - radius)
    return gaps
