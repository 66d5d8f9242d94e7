"""Plays the scripts of SDF actors: their paths, and their animation clocks."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose, cross, rotation_about
from bm_sensors.core.time import SECOND
from bm_sensors.formats.sdf.actor_script import PHASE, POSITION, TURN, Piece, Script
from bm_sensors.geometry.animation import CYCLE_STEP
from bm_sensors.truth.records import FOREVER
from bm_sensors.truth.state import State
from bm_sensors.world.motion.base import Conditions, Motion, MotionModel, MovingEntity, Stretch

_NUDGE = 1e-6  # s, over which the angular velocity's change is measured


class ScriptModel(MotionModel):
    """An actor's script, laid out in time."""

    def __init__(self, script: Script) -> None:
        self._pieces = (*script.opening, *script.repeated)
        self._starts = [0, *accumulate(piece.duration for piece in self._pieces)]
        self._opening = self._starts[len(script.opening)]

    def piece_at(self, time: int) -> tuple[Piece, int]:
        """Return the piece that plays from `time` on, and the time at which that began."""
        within = time
        if time > self._opening:
            within = self._opening + (time - self._opening) % (self._starts[-1] - self._opening)
        index = bisect_right(self._starts, within) - 1
        return self._pieces[index], time - within + self._starts[index]


class ScriptMotion(Motion):
    """Moves actors. `clocks` has, by name, the columns of those that have a skin."""

    def __init__(
        self, actors: Sequence[MovingEntity[ScriptModel]], clocks: Mapping[str, int]
    ) -> None:
        self._actors = actors
        self._rows = {actor.name: row for row, actor in enumerate(actors)}
        self._bodies = np.array([actor.body for actor in actors], int)
        self._animated = np.flatnonzero([actor.name in clocks for actor in actors])
        self._columns = np.array([clocks[each.name] for each in actors if each.name in clocks], int)
        self._stopped: set[str] = set()  # those that were put elsewhere
        # Of the piece that each is in:
        self._starts = np.zeros(len(actors), np.int64)
        self._ends = np.zeros(len(actors), np.int64)
        self._terms = np.zeros((4, len(actors), 7))
        self._rotations = np.zeros((len(actors), 3, 3))
        self._cycles = np.zeros(len(actors))
        for row, actor in enumerate(actors):
            self._begin_piece(row, actor.since)

    def __len__(self) -> int:
        return len(self._actors)

    def take_over(self, previous: ScriptMotion, kept: Collection[str], now: int) -> None:
        """A script is a function of time, so only the actors that have left theirs need noting."""
        for name in previous._stopped.intersection(kept):
            self._stop(name)

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Stop an actor's animation. The world holds it at the pose."""
        if entity in self._rows:
            self._stop(entity)
        return False

    def place(self, stretch: Stretch) -> None:
        """Write each actor as its script begins."""
        self._write(stretch, np.zeros((2, len(self), 1)))

    def plan(self, now: Conditions, limit: int) -> int:
        """Return the next time at which any actor reaches a waypoint, at most `limit`."""
        for row in np.flatnonzero(self._ends <= now.time).tolist():
            self._begin_piece(row, now.time)
        return min(limit, int(self._ends.min()))

    def advance(self, stretch: Stretch) -> None:
        """Write the actors' states and clocks at both ends of the stretch."""
        elapsed = np.array(((stretch.start,), (stretch.end,))) - self._starts
        self._write(stretch, elapsed[..., None] / SECOND)

    def _begin_piece(self, row: int, time: int) -> None:
        actor = self._actors[row]
        piece, start = actor.model.piece_at(time - actor.since)
        self._starts[row] = actor.since + start
        self._ends[row] = actor.since + start + piece.duration
        self._terms[:, row] = piece.terms
        self._rotations[row] = piece.rotation
        self._cycles[row] = piece.cycle * CYCLE_STEP

    def _stop(self, name: str) -> None:
        row = self._rows[name]
        self._stopped.add(name)
        self._terms[:, row] = 0
        self._cycles[row] = 0
        self._ends[row] = FOREVER

    def _write(self, stretch: Stretch, t: Floats) -> None:
        c0, c1, c2, c3 = self._terms
        value = c0 + t * (c1 + t * (c2 + t * c3))
        rate = c1 + t * (2 * c2 + 3 * t * c3)
        change = 2 * c2 + 6 * t * c3
        turn, turning = value[..., TURN], rate[..., TURN]
        spin, later = _angular_velocity(
            np.array((turn, turn + _NUDGE * turning)),
            np.array((turning, turning + _NUDGE * change[..., TURN])),
        )
        stretch.roots[:, self._bodies] = State(
            value[..., POSITION],
            self._rotations @ rotation_about(turn),
            rate[..., POSITION],
            change[..., POSITION],
            spin,
            (later - spin) / _NUDGE,
        ).pack()
        clocks = value[..., PHASE] - np.floor(value[0, :, PHASE]) + self._cycles
        stretch.joints[:, self._columns, 0] = clocks[:, self._animated]
        stretch.joints[:, self._columns, 1] = rate[:, self._animated, PHASE]


def _angular_velocity(turn: Floats, rate: Floats) -> Floats:
    """In the turned frame, of a rotation vector that changes: the right Jacobian times its rate."""
    angle = np.maximum(np.sqrt((turn * turn).sum(-1, keepdims=True)), 1e-4)
    across = cross(turn, rate)
    first, second = (1 - np.cos(angle)) / angle**2, (angle - np.sin(angle)) / angle**3
    return np.asarray(rate - first * across + second * cross(turn, across))
