"""Aims a sensor's beams at many moving parts at once.

Each part is first bounded by a sphere that holds it throughout the capture. Its exact pose is then
worked out only for the few bundles that come near that sphere.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.scene.aiming import Aim, Beams, aim_bundles, may_meet
from bm_sensors.scene.part import Part
from bm_sensors.truth.history import History
from bm_sensors.truth.interpolation import interpolate_pose
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import WIDTH, Instants, State

_MAX_AT_ONCE = 2**20  # rays, which bounds the memory in use


def resting_state(truth: History, times: Ints, bodies: Collection[int]) -> bytes | None:
    """The bodies' poses, if none of them moves from the first time to the last."""
    rows = sorted(body for body in bodies if body != STATIC)
    segments = truth.segments(int(times[0]), int(times[-1]))
    last: Floats = segments[-1].bodies[1].take(rows, 0)
    if last[:, 12:].any() or any((s.bodies.take(rows, 1) != last).any() for s in segments):
        return None
    return last.tobytes()


def aim_at_movers(
    truth: History, times: Ints, X_WS: Pose, beams: Beams, parts: Sequence[Part]
) -> Iterator[tuple[Part, Aim | None]]:
    """`X_WS` is the sensor's pose at each time. Parts that no beam comes near may be left out."""
    segments = truth.segments(int(times[0]), int(times[-1]))
    knots = np.array([segments[0].start, *(segment.end for segment in segments)])
    span = (knots[1:] - knots[:-1]) / SECOND
    ends = np.array([s.bodies for s in segments]).take([part.body for part in parts], 2)
    centres, radii = np.array([p.centre for p in parts]), np.array([p.radius for p in parts])
    middle, sway = _swept(State.unpack(ends), centres, span.max())
    which, bundles = may_meet(X_WS, beams, middle, radii + sway).nonzero()
    if not len(which):
        return

    segment = knots[1:].searchsorted(times).take(bundles)
    at = Instants(
        np.tile(span, len(parts))[:, None],
        which * len(segments) + segment,
        ((times.take(bundles) - knots.take(segment)) / SECOND)[:, None],
    )
    X_WB = interpolate_pose(State.unpack(ends.transpose(2, 0, 1, 3).reshape(-1, 2, WIDTH)), at)
    X_BS = X_WB.inverse() @ Pose(X_WS.position.take(bundles, 0), X_WS.rotation.take(bundles, 0))
    position = X_BS.position - centres.take(which, 0)
    firsts = which.searchsorted(np.arange(len(parts) + 1))
    most = max(_MAX_AT_ONCE // beams.directions.shape[1], len(times))

    start = 0
    while start < len(parts):
        stop = int(firsts.searchsorted(firsts[start] + most, side="right")) - 1
        rows = slice(firsts[start], firsts[stop])
        X_PS = Pose(position[rows], X_BS.rotation[rows])
        aim = aim_bundles(X_PS, beams, bundles[rows], radii.take(which[rows]))
        assert aim.chosen is not None
        assert aim.head_start is not None
        assert aim.turns is not None
        own = (firsts[start : stop + 1] - firsts[start]).tolist()
        cuts = aim.turns.searchsorted(own).tolist()
        for index, part in enumerate(parts[start:stop]):
            if cuts[index] < cuts[index + 1]:
                rays = slice(cuts[index], cuts[index + 1])
                R_PS, turns = (
                    X_PS.rotation[own[index] : own[index + 1]],
                    aim.turns[rays] - own[index],
                )
                yield part, Aim(aim.chosen[rays], aim.rays[rays], aim.head_start[rays], R_PS, turns)
        start = stop


def _swept(ends: State, centres: Floats, span: float) -> tuple[Floats, Floats]:
    """A point for each part, and how far its centre strays. `ends` is (segments, 2, parts)."""

    def largest(vectors: Floats) -> Floats:
        lengths: Floats = np.sqrt((vectors * vectors).sum(-1).max((0, 1)))
        return lengths

    places = ends.pose.apply(centres)
    middle = (places[0, 0] + places[-1, 1]) / 2
    turn = span * (largest(ends.angular_velocity) + span * largest(ends.angular_acceleration))
    between = span * largest(ends.velocity) + np.minimum(turn, 2) * np.linalg.norm(centres, axis=1)
    return middle, largest(places - middle) + between
