"""What can be switched while running: entities' named states, and light emitters' codings."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from bm_sensors.core.arrays import Bools
from bm_sensors.core.errors import unknown
from bm_sensors.core.time import nanoseconds
from bm_sensors.truth.commands import SetSwitch

# The changes (seconds, on) of each switch, by `ENTITY/STATE` or `ENTITY/EMITTER/CODING`.
Timelines = Mapping[str, tuple[tuple[float, bool], ...]]


class Switchboard:
    """The switches of one run.

    A switch is off until its first change. The latest change holds, scripted or commanded.
    """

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

    def check(self, command: SetSwitch) -> None:
        """Raise `ValueError` if a command names no switch."""
        holder, name = command.holder, command.name
        if f"{holder}/{name}" not in self._columns:
            paths = (path.rpartition("/") for path in self._columns)
            names = [tail for head, _, tail in paths if head == holder]
            raise ValueError(f"on '{holder}', " + unknown("switch", name, names))

    def apply(self, command: SetSwitch) -> None:
        """Set a switch as a checked command says."""
        self._change(self._columns[f"{command.holder}/{command.name}"], command.on)

    def take_over(self, previous: Switchboard, kept: Collection[str], now: int) -> None:
        """Go to the time `now`, with the switches of the `kept` entities as `previous` has them."""
        self._states = self.at(now).copy()
        states = previous.at(now)
        for name, column in previous._columns.items():
            if name.partition("/")[0] in kept:
                self._states[self._columns[name]] = states[column]

    def at(self, time: int) -> Bools:
        """Return the states from `time` on. Times must not fall from one call to the next."""
        while self._changes and self._changes[-1][0] <= time:
            self._change(*self._changes.pop()[1:])
        return self._states

    def _change(self, column: int, on: bool) -> None:
        self._states = self._states.copy()  # Truth holds the old array
        self._states[column] = on
