"""Tests lines of sight against one part."""

from __future__ import annotations

import numpy as np

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.scene.caster import CastContext, Exclusions
from bm_sensors.scene.open3d_backend.part import Part
from bm_sensors.scene.open3d_backend.walls import Walls

_COARSE = 200.0  # metres of radius, from which float32 misplaces a surface by 0.02 mm


class Lines:
    """Straight lines from one point, each left a millimetre short at both ends."""

    def __init__(self, start: Floats, ends: Floats) -> None:
        offsets = ends - start
        length = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        self.start = start
        self.unit = offsets / np.maximum(length, 1e-300)[:, None]
        self.near = 1e-3
        self.far = length * (1 - 1e-6) - 1e-3


def mark_blocked(
    part: Part,
    X_WB: Pose | None,
    lines: Lines,
    exclude: Exclusions,
    context: CastContext,
    blocked: Bools,
) -> None:
    """Set `blocked` for the lines that a part blocks. `X_WB` is its body's pose, if that moves."""
    if X_WB is None:
        start = from_centre = lines.start - part.centre
    else:
        start = unrotate(X_WB.rotation, lines.start - X_WB.position) - part.centre
        from_centre = X_WB.rotation @ start
    # Each line is cut to the bounding sphere, which keeps float32 accurate for distant ends.
    along = lines.unit @ -from_centre
    half_chord = np.sqrt(np.maximum(along * along + (part.radius**2 - start @ start), 0))
    near = np.maximum(along - half_chord, lines.near)
    far = np.minimum(along + half_chord, lines.far)
    which = np.flatnonzero((near < far) & ~blocked)
    if not len(which):
        return
    unit = lines.unit.take(which, 0)
    if X_WB is not None:
        unit = unrotate(X_WB.rotation, unit)
    near = near.take(which)[:, None]
    length = far.take(which)[:, None] - near
    rays = np.empty((len(which), 6), np.float32)
    rays[:, :3] = unit * near + start

    housings = _housings_on(part, exclude, which)
    targets = None
    if exclude.entities is not None:
        targets = exclude.entities.take(which)
        if not part.holds_entity.take(targets, mode="clip").any():
            targets = None
    if not housings and targets is None and part.radius < _COARSE:
        rays[:, 3:] = unit * length
        blocked[which] = part.plain.triangles.occludes(rays, context.threads, context.pause)
    else:
        rays[:, 3:] = unit
        blocked[which] = _blocked_despite(part, rays, unit, length, targets, housings, context)


def _blocked_despite(
    part: Part,
    rays: Floats,
    unit: Floats,
    length: Floats,
    targets: Ints | None,
    housings: list[tuple[Walls, Bools]],
    context: CastContext,
) -> Bools:
    """Follow each ray through its target and its housings, and say whether it ends too soon."""
    triangles = part.plain.triangles
    found = triangles.cast(rays, context.threads, context.pause)
    distance, ids, normals = found

    def passes(which: Ints) -> Bools:
        surfaces = np.minimum(ids[which], len(part.surfaces))
        passed = np.zeros(len(which), bool)
        if targets is not None:
            passed = part.entity_ids.take(surfaces) == targets[which]
        for walls, own_lines in housings:
            passed |= walls.passed(which, surfaces, rays, found) & own_lines[which]
        passed &= distance[which] < length[which, 0]
        return passed

    # At a grazing angle, rounding can put the surface under a line's end far ahead of it.
    shortfall = np.minimum(np.abs(length[:, 0] - distance), 1e9)
    clear = shortfall * np.abs(np.einsum("ij,ij->i", normals, unit)) < 1e-6 * part.radius
    if targets is not None:
        # A line that ends inside the box of its target's surface, which nothing else comes
        # near, is clear once it gets there. That spares most targets a second cast.
        low, high = (corner.take(ids, 0, mode="clip") for corner in part.isolated_boxes)
        ends = rays[:, :3] + rays[:, 3:] * length
        at_target = part.entity_ids.take(ids, mode="clip") == targets
        clear |= ((low <= ends) & (ends <= high)).all(1) & at_target
    distance[clear] = np.inf
    triangles.cast_on(rays, found, passes, context.threads, context.pause)
    too_soon: Bools = distance < length[:, 0]
    return too_soon


def _housings_on(part: Part, exclude: Exclusions, which: Ints) -> list[tuple[Walls, Bools]]:
    """Return the housings that a part has walls of, each with the lines that pass through it."""
    housings = []
    for housing in exclude.housings:
        walls = part.walls_of(housing)
        if walls is not None:
            housings.append((walls, np.ones(len(which), bool)))
    if exclude.end_housings:
        for row, line in enumerate(which.tolist()):
            walls = part.walls_of(exclude.end_housings[line])
            if walls is not None:
                housings.append((walls, np.arange(len(which)) == row))
    return housings
