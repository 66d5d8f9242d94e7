"""Chooses the rays that may meet a part's bounding sphere, and moves them into its frame P.

A ray from outside starts just short of the sphere, so float32 is as accurate for a distant part as
for a near one.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import Pose, unrotate

_SLACK = 1e-3  # radians


class Beams:
    """Unit directions (bundles, beams, 3) in a sensor's frame. A bundle fires at one instant.

    With a single bundle, every instant uses the same directions. `origins`, which broadcast to
    the same shape, are where the beams start in that frame, and distances count from there.
    """

    def __init__(self, directions: Floats, origins: Floats | None = None) -> None:
        self.directions = np.ascontiguousarray(directions, dtype=np.float32)
        shape = (*directions.shape[:2], 4 if origins is None else 7)
        self.homogeneous = np.ones(shape, np.float32)
        self._fill(0, directions)
        self.girth = 0.0  # the farthest that a beam starts from the sensor
        if origins is not None:
            self._fill(4, origins)
            self.girth = float(np.sqrt(np.max(sum(origins[..., i] ** 2 for i in range(3)))))

    def advanced(self, distance: Floats | float) -> Beams:
        """The same beams, started farther along by one distance or by one each."""
        origins = self.directions * np.asarray(distance, np.float32)[..., None]
        if self.homogeneous.shape[2] > 4:
            origins += self.homogeneous[..., 4:]
        beams = Beams(self.directions, origins)
        if "bounds" in vars(self):
            beams.bounds = self.bounds
        return beams

    def _fill(self, first: int, vectors: Floats) -> None:
        # A moving LiDAR makes new beams for each scan, and NumPy is slow over rows of three.
        for axis in range(3):
            self.homogeneous[..., first + axis] = vectors[..., axis]

    @cached_property
    def bounds(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each bundle lies in a cone, and near a plane: axes (3, bundles) and half angles."""
        directions = self.directions.astype(float)
        mean = directions.mean(1)
        axis = mean / np.maximum(np.linalg.norm(mean, axis=1, keepdims=True), 1e-300)
        spread = np.arccos(np.clip((directions @ axis[:, :, None]).min((1, 2)), -1, 1))
        normal = np.linalg.eigh(directions.swapaxes(1, 2) @ directions)[1][:, :, 0]
        off_plane = np.abs(directions @ normal[:, :, None]).max((1, 2))
        thickness = np.arcsin(np.minimum(off_plane, 1))
        return axis.T.copy(), spread + _SLACK, normal.T.copy(), thickness + _SLACK


class Aim(NamedTuple):
    chosen: Ints | None  # the rays' flat indices; None for all
    rays: Floats  # (rays, 6) in P, as Open3D takes them
    head_start: Floats | None  # how far each was moved ahead
    R_PS: Floats | None  # from the frame that they were given in; None if that is P's
    turns: Ints | None = None  # each ray's row of `R_PS`; None if equal runs of rays share a row

    def turn_back(self, vectors: Floats) -> Floats:
        """A vector for each ray, from P into the frame that the rays were given in."""
        if self.R_PS is None:
            return vectors
        rotation = self.R_PS.astype(np.float32)
        if self.turns is None:
            return (vectors.reshape(len(rotation), -1, 3) @ rotation).reshape(-1, 3)
        return unrotate(rotation.take(self.turns, 0), vectors)


def aim_beams(X_PS: Pose, beams: Beams, radius: float) -> Aim | None:
    """At a sphere about the origin of P. `X_PS` is the sensor's pose for each bundle."""
    distance = np.sqrt((X_PS.position * X_PS.position).sum(1))
    if distance.max() <= radius + beams.girth:
        return Aim(None, _rays(X_PS, beams.homogeneous), None, X_PS.rotation)
    bundles = np.flatnonzero(may_meet(X_PS, beams, np.zeros((1, 3)), np.array([radius])))
    if not len(bundles):
        return None
    X_PS = Pose(X_PS.position[bundles], X_PS.rotation[bundles])
    aim = aim_bundles(X_PS, beams, bundles, np.full(len(bundles), radius))
    return aim if len(aim.rays) else None


def may_meet(X_PS: Pose, beams: Beams, centres: Floats, radii: Floats) -> Bools:
    """(spheres, times), for spheres in P and the sensor's pose at each time."""
    axis, spread, normal, thickness = beams.bounds
    radii = (radii + beams.girth)[:, None]
    # The times are the last axis, along which NumPy is fastest.
    R_PS = X_PS.rotation.transpose(1, 2, 0)
    offsets = centres[:, :, None] - np.ascontiguousarray(X_PS.position.T)

    def component(direction: Floats) -> Floats:
        lengths: Floats = np.einsum("sin,in->sn", offsets, (R_PS * direction).sum(1))
        return lengths

    square, off_plane = np.einsum("sin,sin->sn", offsets, offsets), np.abs(component(normal))
    # With a the sphere's half angle, sin a and cos a are radius and tangent over its distance.
    tangent = np.sqrt(np.maximum(square - radii * radii, 0))
    in_plane = np.sqrt(np.maximum(square - off_plane**2, 0))
    near: Bools = off_plane * np.cos(thickness) <= in_plane * np.sin(thickness) + radii
    in_cone = component(axis) >= tangent * np.cos(spread) - radii * np.sin(spread)
    near &= in_cone | (spread > np.pi / 2)
    near |= tangent == 0
    return near


def aim_bundles(X_PS: Pose, beams: Beams, bundles: Ints, radii: Floats) -> Aim:
    """Each of `bundles` at a sphere of its own, from the pose in the same row of `X_PS`."""
    width, radii = beams.directions.shape[1], radii + beams.girth
    local = beams.homogeneous
    local = local if len(local) == 1 else local.take(bundles, 0)
    centres = -unrotate(X_PS.rotation, X_PS.position)
    square = (centres * centres).sum(1)
    along = (local[..., :3] @ centres[:, :, None].astype(np.float32))[..., 0]
    edge = np.sqrt(np.maximum(square - radii * radii, 0)) * (1 - 1e-6) - 1e-6
    picked = np.flatnonzero(along >= np.where(square > radii * radii, edge, -np.inf)[:, None])
    row, beam = np.divmod(picked, width)
    head_start = np.maximum(along.ravel().take(picked) - radii.take(row), 0)
    # Origins are added in float64, after the head start has cancelled most of them.
    rays = _rays(Pose(np.zeros_like(centres), X_PS.rotation), local).take(picked, 0)
    for axis in range(3):
        rays[:, axis] += X_PS.position[:, axis].take(row) + rays[:, 3 + axis] * head_start
    return Aim(bundles.take(row) * width + beam, rays, head_start, X_PS.rotation, row)


def aim_rays(
    X_WB: Pose | None, centre: Floats, radius: float, origins: Floats, directions: Floats
) -> Aim | None:
    """World rays (times, rays, 3) at a sphere in a body, whose pose at each time is `X_WB`."""
    offsets = origins - (centre if X_WB is None else X_WB.apply(centre)[:, None])
    offsets, directions = offsets.reshape(-1, 3), directions.reshape(-1, 3)
    along = -np.einsum("ij,ij->i", offsets, directions)
    outside = np.einsum("ij,ij->i", offsets, offsets) * (1 - 1e-6) - radius * radius
    chosen = np.flatnonzero(outside <= np.maximum(along, 0) ** 2)
    if not len(chosen):
        return None
    head_start = np.maximum(along.take(chosen) - radius, 0)
    rays = np.empty((len(chosen), 2, 3), np.float32)
    rays[:, 1] = directions = directions.take(chosen, 0)
    rays[:, 0] = offsets.take(chosen, 0) + directions * head_start[:, None]
    if X_WB is None:
        return Aim(chosen, rays.reshape(-1, 6), head_start, None)
    turns = chosen // origins.shape[1]
    rays = rays @ X_WB.rotation.astype(np.float32).take(turns, 0)
    return Aim(chosen, rays.reshape(-1, 6), head_start, X_WB.rotation.swapaxes(1, 2), turns)


def _rays(X_PS: Pose, homogeneous: Floats) -> Floats:
    # One product writes origins and directions together, far faster than filling each.
    to_ray = np.zeros((len(X_PS.position), homogeneous.shape[2], 6), np.float32)
    to_ray[:, 3, :3], to_ray[:, :3, 3:] = X_PS.position, X_PS.rotation.swapaxes(1, 2)
    if homogeneous.shape[2] > 4:
        to_ray[:, 4:, :3] = to_ray[:, :3, 3:]
    return (homogeneous @ to_ray).reshape(-1, 6)
