"""The true motion of a recording's sensors, from `/truth/state`, at any time."""

from __future__ import annotations

from array import array
from collections.abc import Iterable

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import require_next_step
from bm_sensors.recording.mounts import Mount
from bm_sensors.truth.records import STATIC
from bm_sensors.truth.state import WIDTH, Instants, State, at_rest, interpolate


class RecordedMotion:
    """It keeps only the bodies that carry `mounts`. Times are virtual, as on `/clock`."""

    def __init__(self, mounts: Iterable[Mount]) -> None:
        self._bodies = {mount.body: array("d") for mount in mounts if mount.body != STATIC}
        self._starts, self._ends = array("q"), array("q")
        self.epochs: list[int] = []  # when each run began, since a reset starts another

    @property
    def end(self) -> int:
        return self._ends[-1] if self._ends else -1

    def add(self, state: Message) -> None:
        """Take the next `TruthState`. Raises ValueError if it does not follow the last."""
        if state.epoch in self.epochs[-1:]:
            require_next_step(state, self.end)
        else:
            require_next_step(state, state.epoch)
            self.epochs.append(state.epoch)
        knots = (state.knots + state.epoch).tolist()
        self._starts.extend(knots[:-1])
        self._ends.extend(knots[1:])
        bodies = state.body_states.reshape(len(knots) - 1, 2, len(state.bodies), WIDTH)
        for body, kept in self._bodies.items():
            kept.frombytes(bodies[:, :, body].tobytes())

    def at(self, mount: Mount, times: Ints) -> State:
        """Of the frame where the sensor really is, misalignment included."""
        if mount.body == STATIC:
            return State.unpack(at_rest(len(times))).seen_from(mount.true)
        starts, ends = (np.frombuffer(knots, np.int64) for knots in (self._starts, self._ends))
        rows = ends.searchsorted(times).clip(0, len(ends) - 1)
        rows, segment = np.unique(rows, return_inverse=True)
        states = np.frombuffer(self._bodies[mount.body]).reshape(-1, 2, WIDTH)[rows]
        span, t = (ends[rows] - starts[rows]) / SECOND, (times - starts[rows][segment]) / SECOND
        at = Instants(span[:, None], segment, t[:, None])
        return interpolate(State.unpack(states), at).at(mount.true)
