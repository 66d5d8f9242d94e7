"""Chooses the rays that may meet a part's bounding sphere, and moves them into its frame P.

A ray from outside starts just short of the sphere, so float32 is as accurate for a distant part as
for a near one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.scene.rays import Beams

_TIE = 0.02  # m, more than the distance within which two hits may count as one


class PartRays(NamedTuple):
    """The rays of a query that may meet one part, in the part's frame P."""

    indices: Ints | None  # their flat indices in the query; None for all
    rays: Floats  # (rays, 6): origin and direction, as Open3D takes them
    head_start: Floats | None  # how far each was moved ahead
    R_PS: Floats | None  # from the frame that they were given in; None if that is P's
    rows: Ints | None = None  # each ray's row of `R_PS`; None if equal runs of rays share a row

    def cut(self, start: int, stop: int) -> PartRays:
        """Return a run of the rays."""
        some, every = slice(start, stop), np.arange(len(self.rays))
        rows = self.rows
        if rows is None and self.R_PS is not None:
            rows = every // (len(every) // len(self.R_PS))
        return PartRays(
            (every if self.indices is None else self.indices)[some],
            self.rays[some],
            None if self.head_start is None else self.head_start[some],
            self.R_PS,
            None if rows is None else rows[some],
        )

    def rotate_back(self, vectors: Floats) -> Floats:
        """Rotate a vector for each ray from P into the frame that the rays were given in."""
        if self.R_PS is None:
            return vectors
        rotation = self.R_PS.astype(np.float32)
        if self.rows is None:
            return (vectors.reshape(len(rotation), -1, 3) @ rotation).reshape(-1, 3)
        return unrotate(rotation.take(self.rows, 0), vectors)


def cull_beams(X_PS: Pose, beams: Beams, radius: float) -> PartRays | None:
    """Return the beams that may meet a sphere about P's origin, from a pose for each bundle."""
    distance = np.sqrt((X_PS.position * X_PS.position).sum(1))
    if distance.max() <= radius + beams.girth:
        return PartRays(None, _rays(X_PS, beams.homogeneous), None, X_PS.rotation)
    bundles = np.flatnonzero(may_meet(X_PS, beams, np.zeros((1, 3)), np.array([radius])))
    if not len(bundles):
        return None
    X_PS = Pose(X_PS.position[bundles], X_PS.rotation[bundles])
    culled = cull_bundles(X_PS, beams, bundles, np.full(len(bundles), radius))
    return culled if len(culled.rays) else None


def may_meet(X_PS: Pose, beams: Beams, centres: Floats, radii: Floats) -> Bools:
    """Return a mask (spheres, times) of the bundles that may meet each of some spheres in P."""
    axis, spread, normal, thickness = beams.bounds
    radii = (radii + beams.girth)[:, None]
    # The times are the last axis, along which NumPy is fastest.
    R_PS = X_PS.rotation.transpose(1, 2, 0)
    offsets = centres[:, :, None] - np.ascontiguousarray(X_PS.position.T)

    def component(direction: Floats) -> Floats:
        lengths: Floats = np.einsum("sin,in->sn", offsets, (R_PS * direction).sum(1))
        return lengths

    square = np.einsum("sin,sin->sn", offsets, offsets)
    off_plane = np.abs(component(normal))
    # With a the sphere's half angle, sin a and cos a are radius and tangent over its distance.
    tangent = np.sqrt(np.maximum(square - radii * radii, 0))
    in_plane = np.sqrt(np.maximum(square - off_plane**2, 0))
    near: Bools = off_plane * np.cos(thickness) <= in_plane * np.sin(thickness) + radii
    in_cone = component(axis) >= tangent * np.cos(spread) - radii * np.sin(spread)
    near &= in_cone | (spread > np.pi / 2)
    near |= tangent == 0
    return near


def planes_of(X_PS: Pose, beams: Beams, bundles: Ints, radii: Floats) -> tuple[Floats, Floats]:
    """Return the normals in P of the planes that `bundles` lie near, and their gaps to P's origin.

    A bundle misses whatever reaches less far than its gap along its normal, within its radius.
    """
    _, _, normals, thickness = beams.bounds
    normal = np.einsum("nij,jn->ni", X_PS.rotation, normals.take(bundles, 1, mode="clip"))
    farthest = np.sqrt(np.einsum("ni,ni->n", X_PS.position, X_PS.position)) + radii + beams.girth
    margin = farthest * np.sin(thickness.take(bundles, mode="clip")) + beams.girth
    offset = np.einsum("ni,ni->n", normal, X_PS.position)
    return normal * np.copysign(1, offset)[:, None], np.abs(offset) - margin


def cull_bundles(
    X_PS: Pose, beams: Beams, bundles: Ints, radii: Floats, reach: Floats | None = None
) -> PartRays:
    """Cull each of `bundles` for a sphere of its own, from the pose in the same row of `X_PS`.

    `reach` (times, beams) is how far each ray gets before something else stops it.
    """
    width = beams.directions.shape[1]
    radii = radii + beams.girth
    local = beams.homogeneous
    if len(local) > 1:
        local = local.take(bundles, 0)
    centres = -unrotate(X_PS.rotation, X_PS.position)
    square = (centres * centres).sum(1)
    along = (local[..., :3] @ centres[:, :, None].astype(np.float32))[..., 0]
    edge = np.sqrt(np.maximum(square - radii * radii, 0)) * (1 - 1e-6) - 1e-6
    meets = along >= np.where(square > radii * radii, edge, -np.inf)[:, None]
    if reach is not None:
        meets &= along - reach.take(bundles, 0) <= (radii + _TIE).astype(np.float32)[:, None]
    picked = np.flatnonzero(meets)
    row, beam = np.divmod(picked, width)
    head_start = np.maximum(along.ravel().take(picked) - radii.take(row), 0)
    # Origins are added in float64, after the head start has cancelled most of them.
    rays = _rays(Pose(np.zeros_like(centres), X_PS.rotation), local).take(picked, 0)
    for axis in range(3):
        rays[:, axis] += X_PS.position[:, axis].take(row) + rays[:, 3 + axis] * head_start
    return PartRays(bundles.take(row) * width + beam, rays, head_start, X_PS.rotation, row)


def cull_rays(
    X_WB: Pose | None, centre: Floats, radius: float, origins: Floats, directions: Floats
) -> PartRays | None:
    """Return the world rays (times, rays, 3) that may meet a sphere on a body posed by `X_WB`."""
    offsets = origins - (centre if X_WB is None else X_WB.apply(centre)[:, None])
    offsets, directions = offsets.reshape(-1, 3), directions.reshape(-1, 3)
    along = -np.einsum("ij,ij->i", offsets, directions)
    outside = np.einsum("ij,ij->i", offsets, offsets) * (1 - 1e-6) - radius * radius
    chosen = np.flatnonzero(outside <= np.maximum(along, 0) ** 2)
    if not len(chosen):
        return None
    head_start = np.maximum(along.take(chosen) - radius, 0)
    rays = np.empty((len(chosen), 2, 3), np.float32)
    directions = directions.take(chosen, 0)
    rays[:, 1] = directions
    rays[:, 0] = offsets.take(chosen, 0) + directions * head_start[:, None]
    if X_WB is None:
        return PartRays(chosen, rays.reshape(-1, 6), head_start, None)
    rows = chosen // origins.shape[1]
    rays = rays @ X_WB.rotation.astype(np.float32).take(rows, 0)
    return PartRays(chosen, rays.reshape(-1, 6), head_start, X_WB.rotation.swapaxes(1, 2), rows)


def _rays(X_PS: Pose, homogeneous: Floats) -> Floats:
    # One product writes origins and directions together, far faster than filling each.
    to_ray = np.zeros((len(X_PS.position), homogeneous.shape[2], 6), np.float32)
    to_ray[:, 3, :3] = X_PS.position
    to_ray[:, :3, 3:] = X_PS.rotation.swapaxes(1, 2)
    if homogeneous.shape[2] > 4:
        to_ray[:, 4:, :3] = to_ray[:, :3, 3:]
    return (homogeneous @ to_ray).reshape(-1, 6)
