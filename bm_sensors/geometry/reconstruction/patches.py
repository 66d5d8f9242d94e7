"""The surface about each point of a thinned cloud, as its nearest neighbours show it.

A point is moved onto the plane that fits them, if one does. The nearest neighbour in each of eight
directions of that plane gives a fan of triangles, which closes the gaps between sparse points.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial import KDTree

from bm_sensors.core.arrays import Bools, Floats, Ints

NEIGHBOURS = 24
_FEW = 4  # the neighbour whose distance is a point's spacing
_LONELY = 2.5  # times its neighbours' spacing, from which a point is an outlier
_FLAT = 0.3  # at most, the variance across a plane over the lesser one along it
_WIDE = 0.02  # at least, that lesser variance over the greater; below it they form a line
_SECTORS = 8
_OFF_PLANE = 0.5  # the sine of the angle by which a neighbour in a fan may leave the plane
_GAP = 1.5  # times the spacing, which is just more than a diagonal
_BLOCK = 2**13  # points that are worked on together


def blocks(count: int) -> Iterator[slice]:
    """Yield slices of `count` points, each small enough that its neighbours stay in the cache."""
    return (slice(first, first + _BLOCK) for first in range(0, count, _BLOCK))


def are_supported(points: Floats, max_gap: float) -> Bools:
    """Tell which points have neighbours within `max_gap`, about as close as those have theirs."""
    if len(points) <= NEIGHBOURS:
        return np.zeros(len(points), bool)
    distances, neighbours = KDTree(points, balanced_tree=False).query(points, 2 * _FEW + 1)
    spacing = distances[:, _FEW]
    usual = np.median(spacing[neighbours[:, 1:]], axis=1)
    supported: Bools = (distances[:, 3] <= max_gap) & (spacing <= _LONELY * usual)
    return supported


class Patches:
    """The smoothed `points` of a cloud, with the unit `normals` of those on a plane, or zeros."""

    def __init__(self, points: Floats) -> None:
        tree = KDTree(points, balanced_tree=False)
        self.points = points.copy()
        self.normals = np.zeros_like(points)
        self._neighbours = np.empty((len(points), NEIGHBOURS), np.int32)
        self._axes = np.empty((len(points), 3, 3), np.float32)  # columns, the normal first
        for block in blocks(len(points)):
            nearest = tree.query(points[block], NEIGHBOURS + 1)[1]
            self._neighbours[block] = nearest[:, 1:]
            around = points[nearest] - points[block, None]
            middle = around.mean(1)
            around -= middle[:, None]
            spread, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around)
            least, lesser, greatest = spread.T
            is_flat = (least < _FLAT * lesser) & (lesser > _WIDE * greatest)
            normals = axes[..., 0] * is_flat[:, None]
            self.points[block] += normals * (middle * normals).sum(1, keepdims=True)
            self.normals[block], self._axes[block] = normals, axes

    def fans(self, centres: Ints, max_gap: float) -> Ints:
        """Return the triangles (n, 3) about some points, each with its centre first."""
        neighbours = self._neighbours[centres]
        offsets = (self.points[neighbours] - self.points[centres, None]).astype(np.float32)
        across, u, v = (offsets @ self._axes[centres]).transpose(2, 0, 1)
        distances = np.sqrt(across * across + u * u + v * v)
        # On an edge or a thin thing, a far neighbour may belong to something else.
        is_flat = self.normals[centres].any(1, keepdims=True)
        reach = np.where(is_flat, max_gap, np.minimum(max_gap, 2 * distances[:, _FEW, None]))
        is_usable = (distances <= reach) & ~(is_flat & (np.abs(across) > _OFF_PLANE * distances))
        sectors = (np.floor(np.arctan2(v, u) * (_SECTORS / 2 / np.pi)) % _SECTORS).astype(int)
        sectors[~is_usable] = _SECTORS
        nearest = np.full((len(centres), _SECTORS + 1), -1)
        rows = np.arange(len(centres))
        for rank in reversed(range(NEIGHBOURS)):
            nearest[rows, sectors[:, rank]] = neighbours[:, rank]
        nearest = nearest[:, :_SECTORS]
        # A triangle may pass over two empty sectors. More are the surface's rim.
        following = np.roll(nearest, -1, 1)
        for step in (2, 3):
            following = np.where(following < 0, np.roll(nearest, -step, 1), following)
        row, sector = np.nonzero((nearest >= 0) & (following >= 0))
        return np.column_stack((centres[row], nearest[row, sector], following[row, sector]))

    def bridges(self, centres: Ints, spacing: float, max_gap: float) -> Ints:
        """Return those fans' triangles that span a gap in a plane of points `spacing` apart."""
        triangles = self.fans(centres, max_gap)
        corners, normals = self.points[triangles], self.normals[triangles]
        spokes = corners[:, 1:] - corners[:, :1]
        is_wide = np.linalg.norm(spokes, axis=2).max(1) > _GAP * spacing
        heights = np.abs((spokes * normals[:, :1]).sum(2)).max(1)
        bridges: Ints = triangles[is_wide & normals[:, 0].any(1) & (heights < spacing / 3)]
        return bridges

    def samples(self, triangles: Ints, spacing: float) -> tuple[Floats, Ints]:
        """Return points at most `spacing` apart on some triangles, and their fans' centres."""
        corners = self.points[triangles]
        longest = np.linalg.norm(corners - corners[:, (1, 2, 0)], axis=2).max(1)
        divisions = np.ceil(longest / spacing).astype(int)
        points, centres = [np.empty((0, 3))], [np.empty(0, int)]
        for count in np.unique(divisions[divisions > 1]).tolist():
            cuts = np.array(list(combinations_with_replacement(range(count + 1), 2)))
            weights = np.diff(cuts, prepend=0, append=count) / count
            weights = weights[weights.max(1) < 1]  # the corners are there already
            chosen = divisions == count
            points.append((weights @ corners[chosen]).reshape(-1, 3))
            centres.append(triangles[chosen, 0].repeat(len(weights)))
        return np.concatenate(points), np.concatenate(centres)
