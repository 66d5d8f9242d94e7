"""Culls a sensor's beams for many moving parts at once.

Each part is first bounded by a sphere that holds it throughout the capture. Its exact pose is then
worked out only for the few bundles that come near that sphere.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.scene.animation import Frames
from bm_sensors.scene.open3d_backend.animated import AnimatedPart
from bm_sensors.scene.open3d_backend.culling import PartRays, cull_bundles, may_meet, planes_of
from bm_sensors.scene.open3d_backend.part import Part
from bm_sensors.scene.rays import Beams
from bm_sensors.truth.history import History
from bm_sensors.truth.state import WIDTH, Instants, State, interpolate

_MAX_AT_ONCE = 2**20  # rays, which bounds the memory in use


def cull_for_moving_parts(
    truth: History,
    times: Ints,
    X_WS: Pose,
    beams: Beams,
    parts: Sequence[Part],
    reach: Floats | None,
    frames: Frames | None,
) -> Iterator[tuple[Part, PartRays]]:
    """Yield the parts that beams come near, with those beams.

    `X_WS` has a pose for each time. `reach` is as for `cull_bundles`. Animated parts, which
    need `frames`, come as the frames that the beams meet.
    """
    segments = truth.segments(int(times[0]), int(times[-1]))
    knots = np.array([segments[0].start, *(segment.end for segment in segments)])
    span = (knots[1:] - knots[:-1]) / SECOND
    ends = np.array([s.bodies for s in segments]).take([part.body for part in parts], 2)
    centres = np.array([part.centre for part in parts])
    radii = np.array([part.radius for part in parts])
    middle, travel = _swept_spheres(State.unpack(ends), centres, span.max())
    # From here on there is a row for each pair of a part and a bundle that may meet it.
    which, bundles = may_meet(X_WS, beams, middle, radii + travel).nonzero()
    if not len(which):
        return

    segment = knots[1:].searchsorted(times).take(bundles)
    at = Instants(
        np.tile(span, len(parts))[:, None],
        which * len(segments) + segment,
        ((times.take(bundles) - knots.take(segment)) / SECOND)[:, None],
    )
    X_WB = interpolate(ends.transpose(2, 0, 1, 3).reshape(-1, 2, WIDTH), at).pose
    X_BS = X_WB.inverse() @ Pose(X_WS.position.take(bundles, 0), X_WS.rotation.take(bundles, 0))
    position = X_BS.position - centres.take(which, 0)
    X_PS = Pose(position, X_BS.rotation)
    shown: Ints = np.zeros(len(which), np.int64)
    if frames:
        shown, near = _frames_met(parts, which, bundles, frames, X_PS, beams, radii.take(which))
        which, bundles, shown, X_PS = which[near], bundles[near], shown[near], X_PS[near]
    # A run of rows has one part in one frame.
    firsts = np.flatnonzero(np.diff(which, prepend=-1) | np.diff(shown, prepend=-1))
    runs = [
        (parts[i], frame)
        for i, frame in zip(which[firsts].tolist(), shown[firsts].tolist(), strict=True)
    ]
    first_rows = np.append(firsts, len(which))
    max_rows = max(_MAX_AT_ONCE // beams.directions.shape[1], len(times))

    start = 0
    while start < len(runs):
        stop = int(first_rows.searchsorted(first_rows[start] + max_rows, side="right")) - 1
        rows = slice(first_rows[start], first_rows[stop])
        culled = cull_bundles(X_PS[rows], beams, bundles[rows], radii.take(which[rows]), reach)
        row_cuts = (first_rows[start : stop + 1] - first_rows[start]).tolist()
        yield from _by_part(culled, runs[start:stop], row_cuts)
        start = stop


def _frames_met(
    parts: Sequence[Part],
    which: Ints,
    bundles: Ints,
    frames: Frames,
    X_PS: Pose,
    beams: Beams,
    radii: Floats,
) -> tuple[Ints, Ints]:
    """Return the frame that each row's bundle finds its part in, and the rows that may meet it.

    Of the fans that meet the sphere about a person, three in four pass beside the body.
    """
    skins = [part.surfaces[0] for part in parts]
    clocks = frames.clocks(np.array([skin.clock or 0 for skin in skins]).take(which), bundles)
    normals, gaps = planes_of(X_PS, beams, bundles, radii)
    shown = np.zeros(len(which), np.int64)
    for animation in {skin.animation for skin in skins if skin.animation}:
        own = np.array([skin.animation is animation for skin in skins]).take(which).nonzero()[0]
        shown[own] = animation.frames(clocks[own])
        x, y, z = normals[own].T
        level = animation.level_reach(shown[own], np.arctan2(y, x))
        gaps[own] -= np.hypot(x, y) * level + (np.abs(z) + 0.002) * radii[own]
    is_rigid = np.array([skin.animation is None for skin in skins]).take(which)
    return shown, np.flatnonzero(is_rigid | (gaps <= 0))


def _by_part(
    culled: PartRays, runs: Sequence[tuple[Part, int]], row_cuts: list[int]
) -> Iterator[tuple[Part, PartRays]]:
    """Split rays among parts in frames, whose rows of `R_PS` lie between successive `row_cuts`."""
    indices, rays, head_start, R_PS, rows = culled
    assert indices is not None
    assert head_start is not None
    assert R_PS is not None
    assert rows is not None
    ray_cuts = rows.searchsorted(row_cuts).tolist()
    for index, (part, frame) in enumerate(runs):
        if ray_cuts[index] < ray_cuts[index + 1]:
            own = slice(ray_cuts[index], ray_cuts[index + 1])
            rotations = R_PS[row_cuts[index] : row_cuts[index + 1]]
            own_rows = rows[own] - row_cuts[index]
            posed = part.frame(frame) if isinstance(part, AnimatedPart) else part
            yield posed, PartRays(indices[own], rays[own], head_start[own], rotations, own_rows)


def _swept_spheres(ends: State, centres: Floats, span: float) -> tuple[Floats, Floats]:
    """Return a point for each part and how far its centre strays. `ends`: (segments, 2, parts)."""

    def largest(vectors: Floats) -> Floats:
        lengths: Floats = np.sqrt((vectors * vectors).sum(-1).max((0, 1)))
        return lengths

    places = ends.pose.apply(centres)
    middle = (places[0, 0] + places[-1, 1]) / 2
    turn = span * (largest(ends.angular_velocity) + span * largest(ends.angular_acceleration))
    between = span * largest(ends.velocity) + np.minimum(turn, 2) * np.linalg.norm(centres, axis=1)
    return middle, largest(places - middle) + between
