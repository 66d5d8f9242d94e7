"""An isolated sensor's own copy of the scenario, which it keeps equal to the world's."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace

from bm_sensors.messages.changes import change_text, read_change
from bm_sensors.scenario.changes.editing import changed
from bm_sensors.scenario.compiled import Scenario, TimedChange
from bm_sensors.truth.layout import Rearrangement
from bm_sensors.truth.records import Truth

_BLOCK = 4096  # characters. A status is not padded, and the length of a number would show


def changes_text(changes: Iterable[TimedChange]) -> str:
    """Return the changes that a sensor which joins late must make first, for `Replica.join`."""
    entries = [(time, change_text(change)) for time, change in changes]
    if not entries:
        return ""
    text = json.dumps(entries)
    return text + " " * (-len(text) % _BLOCK)


class Replica:
    """Makes the changes that the world has made. `scenario` is the result."""

    def __init__(self, initial: Scenario) -> None:
        self.scenario = self._initial = initial

    def join(self, text: str) -> None:
        """Begin with the changes that `changes_text` has written."""
        self.scenario = self._initial
        for time, change in json.loads(text or "[]"):
            self.scenario = changed(self.scenario, read_change(change), time).scenario

    def follow(self, truth: Truth) -> Truth:
        """Make the changes before a step, and return its Truth as `scenario` numbers its rows."""
        start = truth.segments[0].start
        if start == 0:
            self.scenario = self._initial
        for change in truth.changes:
            self.scenario = changed(self.scenario, change, start).scenario
        layout = self.scenario.model.layout
        if truth.layout == layout:
            return replace(truth, layout=layout)
        # It joined late, so it never had the entities that left vacant rows in the world.
        rearrangement = Rearrangement(truth.layout, layout)
        segments = tuple(map(rearrangement.apply, truth.segments))
        return replace(truth, segments=segments, layout=layout)
