"""Decides which of several surfaces in one plane is seen, where rounding would pick ray by ray.

A face that looks at the ray wins over one that looks away, and an opaque surface over one that is
not. Otherwise the smaller wins, as a rug does over a floor. The materials of one mesh compete in
the same way.

The winner's triangles in the shared plane get an *overlay*: a copy just far enough ahead for
float32 to tell. A hit on an overlay counts as a hit on the surface itself, at the true distance.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.geometry.appearance import MaterialMesh
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scene.open3d_backend.triangles import area_vectors, corners_of
from bm_sensors.scene.surface import TRIANGLES_AT_ONCE, Surface

# Planes count as one when their normals and offsets round to the same cells. The cells' edges are
# shifted off the round numbers that people type.
_NORMAL_CELLS = 500  # in a length of 1
_OFFSET_CELL = 2e-3  # metres
_CELL_SHIFT = 0.3819660
_UPWARD = np.array([0.2718282, 0.5772157, 0.7700365])  # picks one of a plane's two normals
_FLAT = 1e-7  # of `_Patch.volume`
_HIGHEST_RANK = 4  # for which the smaller surface is sure to win


class Overlay(NamedTuple):
    """Copies of some triangles of a surface, `lift` metres in front of them or behind."""

    owner: int  # among the surfaces that were given
    triangles: Ints  # in its mesh
    sides: Ints  # for each, 1 in front and -1 behind
    lift: float

    def vertices(self, mesh: Mesh) -> Floats:
        """Return the three corners of each copy."""
        corners = corners_of(mesh.vertices, mesh.triangles[self.triangles], np.zeros(3))
        corners += (_normals(corners) * (self.sides * self.lift))[:, None]
        return corners.transpose(2, 1, 0).reshape(-1, 3)


class _Patch:
    """The triangles of one surface that have one material."""

    def __init__(self, owner: int, surface: Surface, chosen: Ints | None, origin: Floats) -> None:
        self.owner = owner
        self.chosen = chosen  # None for all of the surface's triangles
        self._mesh = surface.mesh
        self._origin = origin
        self.low, self.high = surface.bounds
        if chosen is not None:
            used = np.zeros(len(self._mesh.vertices), bool)
            used[self._mesh.triangles[chosen]] = True
            vertices = self._mesh.vertices[used]
            self.low, self.high = vertices.min(0), vertices.max(0)
        self.size = float(np.linalg.norm(self.high - self.low))
        self._is_primitive = not isinstance(surface.shape.geometry, Mesh)
        self.opaque = surface.opacity == 1
        self.order = (self.opaque, -self.size, surface.link.path)  # the weakest first
        self.rank = 0
        # Its planes that hold faces of another patch, which look the same way or the opposite.
        self.contested: list[Ints] = []
        self.opposed: list[Ints] = []

    @cached_property
    def planes(self) -> Ints:
        """For each triangle, a number for its plane. The lowest bit says which way it faces."""
        triangles = self._triangles()
        planes = np.empty(len(triangles), np.int64)
        for first in range(0, len(triangles), TRIANGLES_AT_ONCE):
            rows = slice(first, first + TRIANGLES_AT_ONCE)
            planes[rows] = _plane_numbers(
                corners_of(self._mesh.vertices, triangles[rows], self._origin)
            )
        return planes

    @cached_property
    def volume(self) -> float:
        """Over the cube of its size: above 0 for a solid, 0 if flat, and below if inside out."""
        if self._is_primitive:
            return 1.0
        triangles = self._triangles()
        middle = (self.low + self.high) / 2
        total = 0.0
        for first in range(0, len(triangles), TRIANGLES_AT_ONCE):
            some = triangles[first : first + TRIANGLES_AT_ONCE]
            corners = corners_of(self._mesh.vertices, some, middle)
            total += float((area_vectors(corners) * corners[:, 0]).sum()) / 6
        return total / max(self.size**3, 1e-300)

    def _triangles(self) -> Ints:
        return self._mesh.triangles if self.chosen is None else self._mesh.triangles[self.chosen]

    @cached_property
    def distinct_planes(self) -> Ints:
        """The numbers of its planes, sorted."""
        return np.unique(self.planes)

    def has(self, planes: Ints) -> Bools:
        """Return whether it has a triangle in each of `planes`."""
        own = self.distinct_planes
        found: Bools = own.take(own.searchsorted(planes), mode="clip") == planes
        return found


def overlays_of(
    surfaces: Sequence[Surface], origin: Floats, resolution: float, from_inside: bool
) -> list[Overlay]:
    """Return the overlays that settle the ties among surfaces that lie about `origin` on one body.

    Where a solid stands on a floor, only rays `from_inside` of it can meet the tie.
    """
    patches = sorted(_patches(surfaces, origin), key=lambda patch: patch.order)
    # The patches are the last axis, along which NumPy is fastest.
    lows = np.array([patch.low for patch in patches]).T - _OFFSET_CELL
    highs = np.array([patch.high for patch in patches]).T + _OFFSET_CELL
    lows, highs = lows.copy(), highs.copy()
    for index, patch in enumerate(patches):
        low, high = patch.low[:, None], patch.high[:, None]
        touching = ((lows[:, :index] <= high) & (low <= highs[:, :index])).all(0)
        others = [patches[other] for other in np.flatnonzero(touching).tolist()]
        patch.rank = _rank(
            patch, [other for other in others if _compete(patch, other, from_inside)]
        )
    return [
        _overlay(patch, resolution)
        for patch in patches
        if patch.opposed or (patch.rank and patch.contested)
    ]


def _compete(patch: _Patch, other: _Patch, from_inside: bool) -> bool:
    """Note the planes that they share, and say whether they face the same way in any."""
    smaller, larger = sorted((patch, other), key=lambda one: len(one.distinct_planes))
    planes = smaller.distinct_planes
    same = planes[larger.has(planes)]
    opposite = planes[larger.has(planes ^ 1)]
    if len(same):
        smaller.contested.append(same)
        larger.contested.append(same)
    if len(opposite) and (from_inside or not _rests_on(patch, other)):
        smaller.opposed.append(opposite)
        larger.opposed.append(opposite ^ 1)
    return len(same) > 0


def _rests_on(patch: _Patch, larger: _Patch) -> bool:
    """Whether it is an opaque solid, which hides where it touches the other."""
    return patch.opaque and larger.opaque and patch.volume > _FLAT and larger.volume > -_FLAT


def _patches(surfaces: Sequence[Surface], origin: Floats) -> Iterator[_Patch]:
    for owner, surface in enumerate(surfaces):
        mesh = surface.mesh
        if (
            isinstance(mesh, MaterialMesh)
            and mesh.material_indices is not None
            and len(mesh.materials) > 1
        ):
            for material in np.unique(mesh.material_indices):
                yield _Patch(
                    owner, surface, np.flatnonzero(mesh.material_indices == material), origin
                )
        else:
            yield _Patch(owner, surface, None, origin)


def _rank(patch: _Patch, rivals: list[_Patch]) -> int:
    """Return a rank that no rival has, and above theirs unless a long chain made those high."""
    taken = {rival.rank for rival in rivals}
    lowest = 1 + max(taken, default=-1)
    if lowest > _HIGHEST_RANK:
        lowest = 1
    return next(rank for rank in count(lowest) if rank not in taken)


def _overlay(patch: _Patch, resolution: float) -> Overlay:
    def among(planes: list[Ints]) -> Bools:
        return np.isin(patch.planes, np.concatenate([np.empty(0, np.int64), *planes]))

    wins = among(patch.contested if patch.rank else [])
    opposed = among(patch.opposed)
    front = np.flatnonzero(wins | opposed)
    back = np.flatnonzero(wins & ~opposed)
    triangles: Ints = np.concatenate((front, back))
    sides = np.repeat((1, -1), (len(front), len(back)))
    if patch.chosen is not None:
        triangles = patch.chosen[triangles]
    return Overlay(patch.owner, triangles, sides, (patch.rank + 1) * resolution)


def _plane_numbers(corners: Floats) -> Ints:
    normals = _normals(corners)
    downward = _UPWARD @ normals < 0
    normals *= 1 - 2 * downward
    offsets = (normals * corners[:, 0]).sum(0)
    x, y, z = np.floor(normals * _NORMAL_CELLS + _CELL_SHIFT).astype(np.int64)
    numbers: Ints = np.floor(offsets / _OFFSET_CELL + _CELL_SHIFT).astype(np.int64) << 31
    numbers += x * 2**21 + y * 2**11 + z * 2 + downward
    return numbers


def _normals(corners: Floats) -> Floats:
    normals = area_vectors(corners)
    normals /= np.maximum(np.sqrt((normals * normals).sum(0)), 1e-300)
    return normals
