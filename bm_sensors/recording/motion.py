"""What really happened in a recorded run, from `/truth/state`: episodes, contacts and motion."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of
from bm_sensors.truth.records import GROUND, STATIC, UNFELT
from bm_sensors.truth.state import WIDTH, Instants, State, at_rest, interpolate


class LinkContact(NamedTuple):
    """Two links that met. They `passed_through` each other if one had no collision shape there."""

    link: str
    other: str
    passed_through: bool
    since: int = 0  # the stamp of the latest change before it, as a name may have gone to another


@dataclass
class Episode:
    """The time from the start or a reset to the next reset or the end. Times are stamps, in ns."""

    start: int
    end: int
    step: int  # the length of a step
    contacts: dict[LinkContact, int] = field(default_factory=dict)  # when each first happened
    # For each of them, the start and the end of every unbroken touch.
    touches: dict[LinkContact, list[list[int]]] = field(default_factory=dict)


class TrueMotion:
    """A run's episodes, and the true state of chosen bodies at any time within them.

    Only the given `bodies` are kept, so without any its memory does not grow with the run.
    """

    def __init__(self, bodies: Iterable[int] = ()) -> None:
        self.episodes: list[Episode] = []
        self.cut_off = False  # whether the truth bag ends early
        self._bodies = {body: array("d") for body in bodies if body != STATIC}
        self._changed = 0  # when an entity was last spawned, deleted or moved
        self._segment_starts = array("q")
        self._segment_ends = array("q")

    @property
    def end(self) -> int:
        """The stamp at which the last step ends, or -1 if there is none."""
        return self.episodes[-1].end if self.episodes else -1

    def add(self, state: Message) -> None:
        """Take the next `TruthState` message. Raises ValueError if a step is missing before it."""
        knots = [state.epoch + knot for knot in state.knots.tolist()]
        if not self.episodes or self.episodes[-1].start != state.epoch:
            self.episodes.append(Episode(state.epoch, state.epoch, knots[-1] - knots[0]))
        episode = self.episodes[-1]
        # In a bag without checksums, only this shows that a step was lost or overwritten.
        if not episode.end == knots[0] < knots[-1] == stamp_of(state.header.stamp):
            raise ValueError(f"the step after {episode.end / SECOND:g} s is missing")
        episode.end = knots[-1]
        if getattr(state, "changes", None):  # which older recordings lack
            self._changed = knots[0]
        for contact in state.contacts:
            if contact.other != GROUND:
                unfelt = contact.collision == UNFELT
                pair = LinkContact(contact.link, contact.other, unfelt, self._changed)
                start, end = knots[contact.segment : contact.segment + 2]
                episode.contacts.setdefault(pair, start)
                spans = episode.touches.setdefault(pair, [[start, end]])
                if start > spans[-1][1]:
                    spans.append([start, end])
                spans[-1][1] = max(spans[-1][1], end)
        if self._bodies:
            self._segment_starts.extend(knots[:-1])
            self._segment_ends.extend(knots[1:])
            states = state.body_states.reshape(len(knots) - 1, 2, len(state.bodies), WIDTH)
            for body, kept in self._bodies.items():
                # The row of an entity that is spawned later may not be there yet.
                own = states[:, :, body] if body < len(state.bodies) else at_rest(len(states), 2)
                kept.frombytes(own.tobytes())

    def state(self, body: int, X_BF: Pose, times: Ints) -> State:
        """Return the world state of a frame F on a body B at `times`, which are as on `/clock`."""
        if body == STATIC:
            return State.unpack(at_rest(len(times))).seen_from(X_BF)
        starts = np.frombuffer(self._segment_starts, np.int64)
        ends = np.frombuffer(self._segment_ends, np.int64)
        rows = ends.searchsorted(times).clip(0, len(ends) - 1)
        rows, segment = np.unique(rows, return_inverse=True)
        states = np.frombuffer(self._bodies[body]).reshape(-1, 2, WIDTH)[rows]
        spans = (ends[rows] - starts[rows]) / SECOND
        elapsed = (times - starts[rows][segment]) / SECOND
        instants = Instants(spans[:, None], segment, elapsed[:, None])
        return interpolate(states, instants).at(X_BF)
