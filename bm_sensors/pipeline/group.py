"""Like sensors, which share their schedule and their queries of the truth.

A group only takes the first two stages off its members. Each then goes through the others as it
would alone, with its own draws, so no value depends on who else is in the group.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from copy import copy
from typing import Any

from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.request import MEASUREMENTS
from bm_sensors.pipeline.sensor import Sensor
from bm_sensors.truth.history import History


class Group:
    """Pipelines of one type that capture at the same times, until a reset or a change of entities.

    From now on they have one `schedule`. Once that is due, call `sense` before they advance.
    """

    def __init__(self, members: list[Pipeline]) -> None:
        self.members = members
        self.schedule = copy(members[0].schedule)  # as an earlier group may have shared it
        for member in members:
            member.schedule = self.schedule
        self._sensors = [member.sensor for member in members]
        self._sense_together = _querying_class(type(self._sensors[0])).sense_together

    def sense(self, truth: History) -> None:
        """Hand each member the captures that have ended, and its signals if the type has those."""
        schedule, sensors = self.schedule, self._sensors
        while schedule.due <= truth.end:
            captures = schedule.take(truth.end, sensors[0].largest_block, MEASUREMENTS)
            sensed = self._sense_together(sensors, truth, captures)
            for member, signals in zip(self.members, sensed, strict=True):
                member.blocks.append((captures, signals))


def form_groups(pipelines: Iterable[Pipeline], truth: History) -> list[Group]:
    """Bring pipelines to the run of `truth`, and return the groups of two or more among them."""
    alike: dict[Hashable, list[Pipeline]] = defaultdict(list)
    for pipeline in pipelines:
        pipeline.begin(truth)
        if not pipeline.triggered:
            sensor = pipeline.sensor
            alike[type(sensor), sensor.largest_block, pipeline.schedule.key].append(pipeline)
    groups = [Group(members) for members in alike.values()]
    return [group for group in groups if len(group.members) > 1]


def _querying_class(model: type[Sensor[Any]]) -> type[Sensor[Any]]:
    """Return the model, or `Sensor` if its `sense_together` was written for another `sense`."""
    for base in model.__mro__:
        if "sense_together" in vars(base):
            return model
        if "sense" in vars(base):
            break
    return Sensor
