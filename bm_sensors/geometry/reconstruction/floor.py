"""The floor under a cloud: a smooth grid of heights, which also spans what was never seen.

The cells' lowest level points form regions. The one with the most standing on it is floor, and so
are those that continue it, which tables, ceilings and reflections do not.
The grid is then fitted to all points that lie close to it.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bm_sensors.core.arrays import Array, Bools, Floats, Ints

_MIN_CELL = 0.2  # m
_MAX_CELLS = 700  # along a side
_MARGIN = 8  # cells around the cloud
_MAX_SLOPE = 0.4  # from cell to cell
_LEVEL = 0.85  # the least z of a floor's normal
_CLEAR = 0.5  # m, by which something lies clearly above or below
_LARGE = 50  # cells
# How steeply the floor may rise unseen to a large and to a small region, and over what distance.
_SLOPE_TO_LARGE, _SLOPE_TO_SMALL, _LONGEST_RISE = 0.12, 0.02, 10.0
_WIDEST = 11  # cells, of a thing that stands on buried ground
_FEW = 8  # values, which weigh as much as the wider average does
_GROWTH_ROUNDS = 4
_ROUNDS = 3


class Floor:
    """Heights (rows along y, columns along x) at points `cell` apart, from `corner` on.

    `seen` tells where the cloud has floor. Points within `tolerance` of it count as floor.
    """

    def __init__(self, points: Floats, normals: Floats, resolution: float) -> None:
        low, high = points[:, :2].min(0), points[:, :2].max(0)
        self.cell = max(_MIN_CELL, 2 * resolution, float((high - low).max()) / _MAX_CELLS)
        self.corner: Floats = low - _MARGIN * self.cell
        columns, rows = (np.ceil((high - low) / self.cell) + 2 * _MARGIN + 1).astype(int).tolist()
        self.shape = (rows, columns)
        self.tolerance = max(0.05, resolution / 2)
        cells, z = self.cells_of(points), points[:, 2]
        is_level = np.abs(normals[:, 2]) >= _LEVEL
        chosen = self._lowest_level(cells, z, is_level)
        self.heights = np.full(self.shape, np.percentile(z, 1))
        self._fit(cells[chosen], points[chosen])
        buried = self._buried(cells, points, chosen)
        if len(buried):
            chosen = np.concatenate((chosen, buried))
            self._fit(cells[chosen], points[chosen])
        is_level |= ~normals.any(1)  # a lone scan line shows no plane
        for _ in range(_ROUNDS):
            above = self.height_over(points)
            chosen = np.flatnonzero(is_level & (np.abs(above) < self.tolerance))
            self.heights += self.averaged(cells[chosen], above[chosen])
        self.seen: Bools = self.count(cells[chosen]) > 0

    def cells_of(self, points: Floats) -> Ints:
        """Return the flat index of the grid point that is nearest to each point."""
        column, row = np.rint((points[:, :2] - self.corner) / self.cell).astype(int).T
        return np.asarray(np.ravel_multi_index((row, column), self.shape, mode="clip"))

    def count(self, cells: Ints, weights: Array | None = None) -> Array:
        """Return the grid of how many of `cells` each one is, or of their summed weights."""
        return np.bincount(cells, weights, self.shape[0] * self.shape[1]).reshape(self.shape)

    def height_over(self, points: Floats) -> Floats:
        """Return how far each point lies above the floor."""
        places = ((points[:, :2] - self.corner) / self.cell).T[::-1]
        floor = ndimage.map_coordinates(self.heights, places, order=1, mode="nearest")
        above: Floats = points[:, 2] - floor
        return above

    def averaged(self, cells: Ints, values: Floats) -> Floats:
        """Return a smooth grid of values. Where there are few, ever wider averages take over."""
        if not len(cells):
            return np.zeros(self.shape)
        grids = np.stack((self.count(cells, values), self.count(cells).astype(float)))
        levels, width = [], 3
        while width < max(self.shape):
            for _ in range(2):
                grids = ndimage.uniform_filter(grids, (1, width, width), mode="reflect")
            levels.append(grids * width**2)
            width *= 3
        average = np.full(self.shape, values.mean())
        for sums, counts in reversed(levels):
            average = (sums + _FEW * average) / (counts + _FEW)
        return average

    def _fit(self, cells: Ints, points: Floats) -> None:
        for _ in range(_ROUNDS):
            self.heights += self.averaged(cells, self.height_over(points))

    def _buried(self, cells: Ints, points: Floats, floor: Ints) -> Ints:
        """Away from the known `floor`, the lowest points of what would lie beneath it.

        They are steep ground, or the feet of things in a map whose ground was removed.
        """
        order = np.lexsort((points[:, 2], cells))
        lowest = order[np.unique(cells[order], return_index=True)[1]]
        own, grid = cells[lowest], np.full(self.shape, np.inf)
        grid.flat[own] = points[lowest, 2]
        # An opening takes away what is narrow and high, and keeps any even slope.
        eroded = ndimage.minimum_filter(grid, _WIDEST)
        opened = ndimage.maximum_filter(np.where(np.isinf(grid), -np.inf, eroded), _WIDEST)
        is_low = grid.flat[own] <= opened.flat[own] + self.tolerance
        is_apart = ~ndimage.maximum_filter(self.count(cells[floor]) > 0, 5).flat[own]
        is_beneath = self.height_over(points[lowest]) < -2 * self.tolerance
        buried: Ints = lowest[is_low & is_apart & is_beneath]
        return buried

    def _lowest_level(self, cells: Ints, z: Floats, is_level: Bools) -> Ints:
        """The points from which the floor starts: at most one in a cell, its lowest level one."""
        level = np.flatnonzero(is_level)
        order = level[np.lexsort((z[level], cells[level]))]
        lowest: Ints = order[np.unique(cells[order], return_index=True)[1]]
        if not len(lowest):
            return lowest
        own, heights = cells[lowest], z[lowest]
        regions = self._regions(own, heights)
        # A floor has things above it and none below. A ceiling may well be larger.
        bottom, top = np.full(self.shape, np.inf), np.full(self.shape, -np.inf)
        np.minimum.at(bottom.reshape(-1), cells, z)
        np.maximum.at(top.reshape(-1), cells, z)
        has_above = ndimage.maximum_filter(top, 5).flat[own] > heights + _CLEAR
        has_below = ndimage.minimum_filter(bottom, 5).flat[own] < heights - _CLEAR - self.cell
        is_floor = regions == np.bincount(regions, 0.2 + has_above - has_below).argmax()
        sizes = np.bincount(regions)
        slopes = np.where(sizes >= _LARGE, _SLOPE_TO_LARGE, _SLOPE_TO_SMALL)[regions]
        for _ in range(_GROWTH_ROUNDS):
            known = self.count(own[is_floor], heights[is_floor])
            is_unknown = self.count(own[is_floor]) == 0
            gaps, nearest = ndimage.distance_transform_edt(
                is_unknown, self.cell, return_indices=True
            )
            steps = np.abs(heights - known[tuple(nearest)].flat[own])
            fits = steps < self.tolerance + slopes * np.minimum(gaps.flat[own], _LONGEST_RISE)
            is_floor |= (np.bincount(regions, fits) > sizes / 2)[regions]
        floor: Ints = lowest[is_floor]
        return floor

    def _regions(self, cells: Ints, heights: Floats) -> Ints:
        """Number the groups of sorted cells that join without a step."""
        pairs = []
        for offset in (1, self.shape[1] - 1, self.shape[1], self.shape[1] + 1):
            others = np.searchsorted(cells, cells + offset).clip(max=len(cells) - 1)
            is_even = np.abs(heights[others] - heights) <= _MAX_SLOPE * self.cell
            joined = np.flatnonzero((cells[others] == cells + offset) & is_even)
            pairs.append(np.stack((joined, others[joined])))
        first, second = np.concatenate(pairs, axis=1)
        graph = coo_array((np.ones(len(first)), (first, second)), (len(cells), len(cells)))
        regions: Ints = connected_components(graph, directed=False)[1]
        return regions
