"""What can be switched while running: entities' named states, and light emitters' codings."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bm_sensors.core.arrays import Bools
from bm_sensors.core.errors import unknown
from bm_sensors.core.time import nanoseconds
from bm_sensors.world.entity import EntitySettings

Timelines = Mapping[str, list[tuple[float, bool]]]


def switch_timelines(entities: Mapping[str, EntitySettings]) -> Timelines:
    """By `ENTITY/STATE` and `ENTITY/EMITTER/CODING`."""
    timelines: dict[str, list[tuple[float, bool]]] = {}
    for name, entity in entities.items():
        timelines |= {f"{name}/{state}": changes for state, changes in entity.states.items()}
        for lamp, emitter in entity.light_emitters.items():
            timelines |= {f"{name}/{lamp}/{c}": changes for c, changes in emitter.codings.items()}
    return dict(sorted(timelines.items()))


class Switchboard:
    """A switch is off until its first change. The latest change holds, scripted or commanded."""

    def __init__(self, timelines: Timelines) -> None:
        self._columns = {name: column for column, name in enumerate(timelines)}
        self._states = np.zeros(len(timelines), bool)
        # A sample at a knot sees what held before it, so a change comes one nanosecond early.
        changes = [
            (max(nanoseconds(t) - 1, 0), column, on)
            for column, timeline in enumerate(timelines.values())
            for t, on in timeline
        ]
        self.knots = [time for time, _, _ in changes]
        self._changes = sorted(changes, reverse=True)
        self.at(0)

    def check(self, holder: str, name: str) -> None:
        if f"{holder}/{name}" not in self._columns:
            paths = (path.rpartition("/") for path in self._columns)
            names = [tail for head, _, tail in paths if head == holder]
            raise ValueError(f"on '{holder}', " + unknown("switch", name, names))

    def set(self, holder: str, name: str, on: bool) -> None:
        self._change(self._columns[f"{holder}/{name}"], on)

    def at(self, time: int) -> Bools:
        """The states from `time` on. Times must not fall."""
        while self._changes and self._changes[-1][0] <= time:
            self._change(*self._changes.pop()[1:])
        return self._states

    def _change(self, column: int, on: bool) -> None:
        self._states = self._states.copy()  # Truth holds the old array
        self._states[column] = on
