"""When each entity of a recorded run was there, and where it was put."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.recording.changes import NewEntity, WorldChanges
from bm_sensors.recording.entities import RecordedEntity
from bm_sensors.recording.mounts import numbered
from bm_sensors.truth.records import FOREVER


@dataclass(eq=False)
class Lifetime:
    """One entity, from the start or its spawn to its deletion. Times are stamps, in nanoseconds.

    A name may be used again. `label` is then `NAME.2` for the second entity that has it, and so on.
    A reset ends the lifetimes of what was spawned, and begins new ones for what was deleted.
    """

    name: str
    label: str
    entity: RecordedEntity
    start: int
    end: int = FOREVER
    added: NewEntity | None = None  # None if the recording begins with it
    poses: dict[int, Pose] = field(default_factory=dict)  # of its root as it was put, by time

    @property
    def jumps(self) -> list[int]:
        """The times at which it was moved. Truth at such a time is still that of the old place."""
        return [time for time in self.poses if time > self.start]


def lifetimes_of(
    entities: Mapping[str, RecordedEntity], changes: Iterable[WorldChanges], start: int
) -> list[Lifetime]:
    """Return the lifetimes in the order in which they begin, given the entities at `start`."""
    present = {name: Lifetime(name, name, entity, start) for name, entity in entities.items()}
    lifetimes = list(present.values())
    uses = Counter(present.keys())
    for change in changes:
        for name in change.removed:
            present.pop(name).end = change.time
        for name, added in change.added.items():
            uses[name] += 1
            label = numbered(name, uses[name])
            present[name] = Lifetime(name, label, added.entity, change.time, added=added)
            lifetimes.append(present[name])
        for name, rows in change.poses.items():
            values = np.array(rows)
            present[name].poses[change.time] = Pose(values[:, 3], values[:, :3])
        for name in change.unwatched:
            present[name].entity = replace(present[name].entity, watched=False)
    return lifetimes


def entities_at(lifetimes: Iterable[Lifetime], time: int) -> dict[str, RecordedEntity]:
    """Return the entities of the step that begins at or runs through `time`, by name."""
    return {each.name: each.entity for each in lifetimes if each.start <= time < each.end}
