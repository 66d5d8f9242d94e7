"""An SDF actor's `<script>`, as cubic pieces in time.

Both Gazebos join waypoints by a cardinal spline whose parameter runs evenly through each interval.
A tangent is (1 − tension) times half the way from the waypoint before to the one after.
Orientation follows the same rule without tension, which for turns about one axis is their `squad`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose, rotation_about
from bm_sensors.core.time import LAST_SECOND, SECOND, nanoseconds
from bm_sensors.formats.description import Description
from bm_sensors.formats.sdf.shapes import read_pose
from bm_sensors.formats.xml.element import Element

POSITION, TURN, PHASE = slice(0, 3), slice(3, 6), 6  # the columns of a piece's terms
_SHORTEST = 1e-3  # s, to which the new Gazebo rounds a waypoint's time
_ARC_SAMPLES = 32


@dataclass(frozen=True, eq=False)
class Piece:
    """A smooth part of a script: c0 + c1·t + c2·t² + c3·t³, for t in seconds from its start."""

    duration: int  # ns
    terms: Floats  # (4, 7): position, rotation vector and the animation's phase
    rotation: Floats  # which the rotation vector turns further
    cycle: int  # of the actor's animation

    def held(self, duration: int, *, at_end: bool) -> Piece:
        """Return a piece that rests as this one begins or ends."""
        terms = np.zeros((4, 7))
        terms[0] = (self.duration / SECOND * at_end) ** np.arange(4) @ self.terms
        rotation = self.rotation @ rotation_about(terms[0, TURN])
        terms[0, TURN] = 0
        return Piece(duration, terms, rotation, self.cycle)


@dataclass(frozen=True, eq=False)
class Script:
    """Pieces that are played once, and then pieces that are repeated for ever."""

    opening: tuple[Piece, ...]
    repeated: tuple[Piece, ...]

    @property
    def start(self) -> Floats:
        """The position at which it begins."""
        return np.array((*self.opening, *self.repeated)[0].terms[0, POSITION])


@dataclass(frozen=True, kw_only=True)
class Actor(Description):
    """An `<actor>`. Its script gives its root's pose in the frame of its file's world."""

    script: Script


class Playing(NamedTuple):
    """How a trajectory's animation advances."""

    cycle: int = 0
    duration: float = 0.0  # of a round, s
    stride: float | None = None  # of a round, m, if it follows the distance
    travel: tuple[float, ...] = (0.0, 0.0, 0.0)  # in a round, where no waypoints move the actor


# Given a trajectory's type, and how far its waypoints lead or None if it has none.
ChooseAnimation = Callable[[str | None, float | None], Playing]


def read_script(
    script: Element | None, X_WA: Pose, choose: ChooseAnimation, *, classic: bool
) -> Script:
    """Read the script of an actor whose `<pose>` is `X_WA`, as one of the Gazebos plays it."""
    trajectories = script.all("trajectory") if script else []
    ids = {trajectory: trajectory.number("id", 0) for trajectory in trajectories}
    if classic:
        trajectories.sort(key=ids.__getitem__)
    pieces = [piece for each in trajectories for piece in _pieces(each, X_WA, choose, classic)]
    if not pieces:
        pieces = [_without_waypoints(X_WA, choose(None, None))]
    if script is None:
        return Script((), tuple(pieces))

    delay = nanoseconds(_seconds(script, "delay_start"))
    loops, starts = script.flag("loop", default=True), script.flag("auto_start", default=True)
    waiting = pieces[0].held(delay, at_end=False)
    if classic:
        waiting = _without_waypoints(X_WA, Playing(pieces[0].cycle)).held(delay, at_end=False)
        if not starts:  # which the new Gazebo does not heed
            return Script((), (replace(waiting, duration=SECOND),))
    opening = (waiting,) if delay else ()
    if not loops:
        return Script((*opening, *pieces), (pieces[-1].held(SECOND, at_end=True),))
    if classic and delay:
        pieces.append(pieces[-1].held(delay, at_end=True))
    return Script(opening, tuple(pieces))


def standing_script(X_WA: Pose, playing: Playing) -> Script:
    """Return a script that stays at one pose. An animation that follows distance stands still."""
    if playing.stride:
        playing = Playing(playing.cycle)
    return Script((), (_without_waypoints(X_WA, playing),))


def _seconds(element: Element, tag: str) -> float:
    seconds = element.value(tag, 0.0)
    if not 0 <= seconds <= LAST_SECOND:
        raise element.child(tag).error(f"<{tag}> should be from 0 to {LAST_SECOND:,} seconds")
    return seconds


def _without_waypoints(X_WA: Pose, playing: Playing) -> Piece:
    duration = max(playing.duration, _SHORTEST) if playing.duration else 1.0
    terms = np.zeros((4, 7))
    terms[0, POSITION] = X_WA.position
    terms[1, POSITION] = X_WA.rotation @ playing.travel / duration
    terms[1, PHASE] = bool(playing.duration) / duration
    return Piece(nanoseconds(duration), terms, X_WA.rotation, playing.cycle)


def _pieces(
    trajectory: Element, X_WA: Pose, choose: ChooseAnimation, classic: bool
) -> Iterator[Piece]:
    kind = trajectory.get("type")
    tension = min(max(trajectory.number("tension", 0), 0), 1)
    X_WT = IDENTITY if classic else X_WA
    # Of two waypoints with one time, the later counts.
    waypoints = {
        round(_seconds(waypoint, "time"), 3): X_WT @ read_pose(waypoint.find("pose"))
        for waypoint in trajectory.all("waypoint")
    }
    if not waypoints:
        yield _without_waypoints(X_WA, choose(kind, None))
        return
    times = sorted(waypoints)
    poses = [waypoints[time] for time in times]
    if len(times) == 1:
        times, poses = [0.0, times[0] or 1.0], poses * 2
    if classic:
        times[0] = 0.0
    spans = np.diff(times)
    terms = np.zeros((len(spans), 4, 7))
    terms[..., POSITION] = _positions(poses, tension)
    terms[..., TURN] = _turns(poses)
    if classic:
        progress = _arc_lengths(terms[..., POSITION])
    else:
        progress = _straight(np.linalg.norm(terms[:, 1:, :2].sum(1), axis=1))
    playing = choose(kind, float(progress[-1].sum()))
    if playing.stride:
        terms[..., PHASE] = progress / playing.stride
    elif playing.duration:
        terms[..., PHASE] = _straight(spans) / playing.duration
    for span, own, pose in zip(spans.tolist(), terms, poses, strict=False):
        in_seconds = own / span ** np.arange(4)[:, None]
        yield Piece(nanoseconds(span), in_seconds, pose.rotation, playing.cycle)


def _hermite(steps: Floats, leaving: Floats, arriving: Floats) -> Floats:
    """Cubics (n, 4, ...) that rise from 0 by `steps` over the unit interval, with these slopes."""
    bend = leaving + arriving - 2 * steps
    return np.stack((0 * steps, leaving, steps - leaving - bend, bend), axis=1)


def _cardinal(steps: Floats, closed: bool, tension: float) -> Floats:
    """The cubics of a spline that takes these steps. An open end has no step beyond it."""
    around = np.vstack((steps[-1:] * closed, steps, steps[:1] * closed))
    tangents = (around[:-1] + around[1:]) * (1 - tension) / 2
    return _hermite(steps, tangents[:-1], tangents[1:])


def _positions(poses: Sequence[Pose], tension: float) -> Floats:
    points = np.array([pose.position for pose in poses])
    closed = bool(np.abs(points[0] - points[-1]).max() <= 1e-3)
    cubics = _cardinal(np.diff(points, axis=0), closed, tension)
    cubics[:, 0] = points[:-1]
    return cubics


def _turns(poses: Sequence[Pose]) -> Floats:
    from scipy.spatial.transform import Rotation

    rotations = np.array([pose.rotation for pose in poses])
    steps = Rotation.from_matrix(rotations[:-1].swapaxes(1, 2) @ rotations[1:]).as_rotvec()
    return _cardinal(steps, bool(np.abs(rotations[0] - rotations[-1]).max() <= 2e-3), 0)


def _straight(steps: Floats) -> Floats:
    """The cubics of a quantity that takes these steps, each at a constant rate."""
    return np.column_stack((steps.cumsum() - steps, steps, np.zeros((len(steps), 2))))


def _arc_lengths(positions: Floats) -> Floats:
    """Cubics for the distance along a spline."""
    powers = np.linspace(0, 1, _ARC_SAMPLES + 1)[:, None] ** np.arange(4)
    chords = np.linalg.norm(np.diff(powers @ positions, axis=1), axis=2)
    lengths = chords.sum(1)
    cubics = _hermite(lengths, chords[:, 0] * _ARC_SAMPLES, chords[:, -1] * _ARC_SAMPLES)
    cubics[:, 0] = lengths.cumsum() - lengths
    return cubics
