"""One call of the compiled caster: the arrays of its rays, and those of their hits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.scene.rays import HitFields, planes_of
from bm_sensors.truth.records import STATIC

NO_FRAMES = np.empty(0, np.int64)
HERE = np.concatenate((np.zeros(3), np.eye(3)), None)  # the packed pose that moves nothing


class Rays(NamedTuple):
    """Rays in a frame S, as `Rays` in `cast.hpp`. The arrays are (axes, times or 1, columns)."""

    in_world: bool  # whether S is the world
    body: int  # otherwise S is fixed to this body
    X_BS: Floats  # packed
    times: Ints
    directions: Floats
    origins: Floats | None
    rests: Floats | None = None  # what rounding to float32 took off origins in the world
    reach: Floats | None = None  # within which any hit will do
    frames: Ints = NO_FRAMES  # (animated parts, times): indices of `frame_trees`
    frame_trees: tuple[native.Tree, ...] = ()


class Patches(NamedTuple):
    """What the parts are made of. Of patches in one plane, that of the lowest rank is met."""

    ranks: Array  # by patch
    walls: Floats | None  # (ranks, 6), as `Wall` in `cast.hpp`
    surfaces: Array  # for a miss, and then by rank
    reflectivities: Floats  # likewise


def world_rays(times: Ints, origins: Floats, directions: Floats, reach: Floats | None) -> Rays:
    """Return rays (times, columns) in the world. Their origins keep their precision."""
    with np.errstate(over="ignore", invalid="ignore"):  # such a ray meets nothing
        rounded, rests = planes_of(origins), None
        if origins.dtype != np.float32:
            rests = planes_of(origins - rounded.transpose(1, 2, 0))
        limits = None if reach is None else planes_of(reach[..., None])
        return Rays(True, STATIC, HERE, times, planes_of(directions), rounded, rests, limits)


def empty_fields(shape: tuple[int, ...], fields: HitFields | None) -> list[Any]:
    """Return arrays for the fields of `Hits`, in order. Without `fields`, only for the distance."""
    arrays: list[Any] = [np.empty(shape, np.float32), *[None] * 6]
    if fields is None:
        return arrays
    arrays[1:3] = np.empty(shape, np.float32), np.empty(shape, np.float32)
    if fields.normals:
        arrays[3] = np.empty((*shape, 3), np.float32)
    if fields.surfaces:
        arrays[4] = np.empty(shape, np.int32)
    if fields.triangles:
        arrays[5:] = np.empty(shape, np.int32), np.empty((*shape, 2), np.float32)
    return arrays
