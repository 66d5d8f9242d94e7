"""Where a world's loose models were pushed to, from `/truth/state`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import Pose
from bm_sensors.messages.codec import Message
from bm_sensors.recording.scenery import Scenery
from bm_sensors.truth.state import WIDTH, State

_SHIFT = 0.02  # metres: what has moved no farther has only settled


class Pushed(NamedTuple):
    """A loose model, and its visible vertices (n, 3) in the world as an episode ended."""

    name: str
    vertices: Floats


class PushLog:
    """Keeps a run's first `TruthState`, and the last one of each episode."""

    def __init__(self) -> None:
        self._first: Message | None = None
        self._last: dict[int, Message] = {}  # by epoch

    def add(self, state: Message) -> None:
        """Take the next message."""
        self._first = self._first or state
        self._last[state.epoch] = state

    def pushed(self, scenery: Scenery) -> list[Pushed]:
        """Return the scenery's loose models that ended an episode away from where they began."""
        found = []
        for name in sorted(set(scenery.loose.tolist()) - {""}):
            X_WB = _pose(self._first, name, 0) if self._first else None
            if X_WB is None:
                continue
            own = scenery.triangles[(scenery.loose == name)[scenery.shape]]
            before = scenery.vertices[np.unique(own)]
            for state in self._last.values():
                X_WE = _pose(state, name, -1)
                after = (X_WE @ X_WB.inverse()).apply(before) if X_WE else before
                if np.linalg.norm(after - before, axis=1).max(initial=0.0) > _SHIFT:
                    found.append(Pushed(name, after))
        return found


def _pose(state: Message, body: str, end: int) -> Pose | None:
    """Return a body's pose at the start (0) or the end (−1) of a step, if it was there."""
    names = list(state.bodies)
    if body not in names:
        return None
    rows = state.body_states.reshape(-1, len(names), WIDTH)
    return State.unpack(rows[end, names.index(body)]).pose
