"""Which cells of a grid triangles pass through, between two heights above each cell's ground."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import cross

_INSET = 1e-3  # cells: a surface that only touches a cell is not in it
_WIDEST = 8  # cells that a triangle may span before it is split
_BATCH = 4000  # triangles


def crossings(
    triangles: Floats, ground: Floats, low: float, high: float
) -> Iterator[tuple[Ints, Floats]]:
    """Yield batches of cells (n, 2: column, row), each with the unit normal of a triangle in it.

    All lengths are in cells, from the grid's corner. A face that lies on the border of two cells
    counts for the one behind it, so a box that fills whole cells marks no others.
    """
    normals = _normals(triangles)
    pending = [triangles - 2 * _INSET * normals[:, None]]
    bottom, top = float(ground.min()) + low, float(ground.max()) + high
    size = np.array(ground.shape[::-1])
    while pending:
        batch = pending.pop()
        if len(batch) > _BATCH:
            pending += np.array_split(batch, len(batch) // _BATCH + 1)
            continue
        lower, upper = batch.min(1), batch.max(1)
        near = (upper[:, 2] > bottom) & (lower[:, 2] < top)
        near &= ((upper[:, :2] > 0) & (lower[:, :2] < size)).all(1)
        wide = (upper - lower)[:, :2].max(1) > _WIDEST
        if (near & wide).any():
            pending.append(_halves(batch[near & wide]))
        small = near & ~wide
        which, cells = _cells_under(lower[small, :2], upper[small, :2], size)
        floor = ground[cells[:, 1], cells[:, 0]]
        centres = np.column_stack((cells + 0.5, floor + (low + high) / 2))
        corners = batch[small][which] - centres[:, None]
        facing = _normals(corners)
        # An inset along its normal would leave a gap between two cells, and lose a face in it.
        half = np.array((1, 1, high - low)) / 2 - _INSET * (np.abs(facing) < 0.9)
        inside = _overlap(corners, half)
        yield cells[inside], facing[inside]


def _normals(triangles: Floats) -> Floats:
    normals = cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    unit: Floats = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    return unit


def _halves(triangles: Floats) -> Floats:
    """Each cut across the edge that is longest from above."""
    edges = (triangles[:, [1, 2, 0]] - triangles)[..., :2]
    order = ((edges * edges).sum(2).argmax(1)[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(triangles, order[..., None], 1).swapaxes(0, 1)
    middle = (a + b) / 2
    return np.concatenate((np.stack((a, middle, c), 1), np.stack((middle, b, c), 1)))


def _cells_under(lower: Floats, upper: Floats, size: Ints) -> tuple[Ints, Ints]:
    """Every pair of a bounding rectangle's index and a cell in it."""
    first, last = (np.floor(corner).astype(int).clip(0, size - 1) for corner in (lower, upper))
    spans = last - first + 1
    counts = spans.prod(1)
    which = np.arange(len(counts)).repeat(counts)
    rows, columns = np.divmod(
        np.arange(len(which)) - (counts.cumsum() - counts)[which], spans[which, 0]
    )
    return which, first[which] + np.column_stack((columns, rows))


def _overlap(corners: Floats, half: Floats) -> Bools:
    """Whether triangles (n, 3, 3) meet boxes (n, 3) about the origin: no axis parts them."""
    meets: Bools = ((corners.min(1) <= half) & (corners.max(1) >= -half)).all(1)
    near = corners[meets]
    edges = near[:, [1, 2, 0]] - near
    axes = cross(edges[:, :, None], np.eye(3)).reshape(-1, 9, 3)
    axes = np.concatenate((axes, cross(edges[:, 0], edges[:, 1])[:, None]), axis=1)
    along, reach = near @ axes.swapaxes(1, 2), (np.abs(axes) * half[meets, None]).sum(2)
    meets[meets.copy()] = ((along.min(1) <= reach) & (along.max(1) >= -reach)).all(1)
    return meets
