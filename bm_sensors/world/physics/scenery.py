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

_MAX_PIECES = 50_000
_MIN_ROOM = 0.1  # metres that a body may move between two choices


class Piece(NamedTuple):
    """A convex part of a link's shape. Its corners are in the world."""

    link: PlacedLink
    shape: Shape
    corners: Floats


PieceId = tuple[int, int]  # the number of a tile, and of a piece in that tile


class Scenery:
    """The fixed meshes, cut into convex pieces on demand. All runs share it.

    A closed mesh that holds one of the points `inside` is a room, not a solid.
    """

    def __init__(self, meshes: Sequence[tuple[PlacedLink, Shape]], inside: Floats) -> None:
        self._inside = inside
        self._tiles = [
            (link, shape, link.anchor.offset @ shape.pose, tile)
            for link, shape in meshes
            for tile in tiles_of(shape.geometry)
        ]
        boxes = [posed_bounds(pose, tile.bounds) for _, _, pose, tile in self._tiles]
        self.tile_bounds = np.array(boxes).reshape(-1, 2, 3)
        self._cut: dict[int, tuple[list[Piece], Floats]] = {}

    def pieces(self, tile_index: int) -> tuple[list[Piece], Floats]:
        """Return a tile's pieces, and their bounds (pieces, 2, 3)."""
        if tile_index not in self._cut:
            link, shape, pose, tile = self._tiles[tile_index]
            mesh = tile.cut()
            placed = Mesh(pose.apply(mesh.vertices), mesh.triangles)
            parts = list(convex_pieces(placed, True, self._inside))
            boxes = np.array([bounds_of(corners) for corners in parts]).reshape(-1, 2, 3)
            self._cut[tile_index] = [Piece(link, shape, corners) for corners in parts], boxes
        return self._cut[tile_index]


class NearbyScenery:
    """One run's choice of pieces: the nearest `count`, or more if more are within reach."""

    def __init__(self, scenery: Scenery, count: int = 1000) -> None:
        self._scenery = scenery
        self._count = count
        self._chosen: tuple[PieceId, ...] = ()
        self._centres: Floats = np.empty((0, 3))  # of the bodies, when they were chosen
        # The distance from a body to the nearest piece that was left out.
        self._room = -np.inf if len(scenery.tile_bounds) else np.inf

    @property
    def complete(self) -> bool:
        """Whether every piece has been chosen, so that the choice never changes."""
        return self._room == np.inf

    def choose(self, centres: Floats, radii: Floats, travel: float) -> tuple[PieceId, ...] | None:
        """Return the pieces for bodies in these spheres that will move by up to `travel`.

        The result is None if the previous choice will still do.
        """
        if self._room > 0:
            moved = float(np.linalg.norm(centres - self._centres, axis=1).max())
            if moved + travel < self._room:
                return None
        needed = _MIN_ROOM + 4 * travel
        room = np.inf
        found: list[tuple[float, int, int]] = []  # gap, tile and piece
        tile_gaps = _gaps(self._scenery.tile_bounds, centres, radii)
        for tile in np.argsort(tile_gaps, kind="stable").tolist():
            if len(found) >= self._count and tile_gaps[tile] > needed:
                room = float(tile_gaps[tile])
                break
            gaps = _gaps(self._scenery.pieces(tile)[1], centres, radii).tolist()
            found += [(gap, tile, index) for index, gap in enumerate(gaps)]
        found.sort()
        count = max(self._count, sum(gap <= needed for gap, _, _ in found))
        if count > _MAX_PIECES:
            entity = self._scenery.pieces(found[0][1])[0][0].link.entity
            raise RunError(
                f"more than {_MAX_PIECES:,} convex pieces of '{entity}' and other fixed meshes lie "
                f"within {needed:.2g} m of what dynamics moves; simplify their collisions"
            )
        if count < len(found):
            room = min(room, found[count][0])
        self._centres, self._room = centres.copy(), room
        chosen = tuple(sorted((tile, index) for _, tile, index in found[:count]))
        if chosen == self._chosen:
            return None
        self._chosen = chosen
        return chosen


def _gaps(boxes: Floats, centres: Floats, radii: Floats) -> Floats:
    """Return the distance from each box to the nearest sphere."""
    gaps = np.full(len(boxes), np.inf)
    for centre, radius in zip(centres, radii, strict=True):
        outside = centre - np.clip(centre, boxes[:, 0], boxes[:, 1])
        gaps = np.minimum(gaps, np.linalg.norm(outside, axis=1) - radius)
    return gaps
