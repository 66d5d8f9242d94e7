"""Checks a scenario's `timeline` before the run, by making each of its changes once."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bm_sensors.core.errors import InputError, Problem
from bm_sensors.core.time import nanoseconds
from bm_sensors.messages.changes import change_text
from bm_sensors.messages.truth import TRUTH_STATE
from bm_sensors.scenario.changes.editing import changed
from bm_sensors.scenario.compiled import Scenario, TimedChange
from bm_sensors.scenario.sealed_lengths import room_for_entities
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.scenario.topics import odometry_topics
from bm_sensors.truth.commands import Spawn
from bm_sensors.truth.records import STATIC
from bm_sensors.world.model import Entity


class Timeline(NamedTuple):
    """A checked timeline, with the entities, sensors and files that it brings into the run."""

    changes: tuple[TimedChange, ...]  # in the order in which they are made
    entities: dict[str, Entity]
    sensors: dict[str, SensorDescription]
    files: list[Path]
    warnings: list[Problem]
    room: dict[str, int]  # the most that `room_for_entities` gives at any time
    passing_topics: set[str]  # those of `_unseen_topics` that are not there throughout
    odometry_topics: set[str]  # those of the drives that it spawns among them
    tf_trees: dict[str, str]  # by entity that it spawns


def compile_timeline(scenario: Scenario) -> Timeline:
    """Return the scenario's timeline, or raise `InputError` for the first entry that must fail."""
    changes = []
    found = Timeline((), {}, {}, [], [], {}, set(), set(), {})
    first_topics = _unseen_topics(scenario)
    text_bytes: Counter[int] = Counter()  # of the changes in each step
    entries = enumerate(scenario.settings.timeline)
    for index, entry in sorted(entries, key=lambda indexed: indexed[1].t):
        time = -(-nanoseconds(entry.t) // scenario.step) * scenario.step
        try:
            scenario, command, warnings = changed(scenario, entry.command(), time)
        except InputError as error:
            raise InputError(*(_at_entry(p, index, entry.spawn) for p in error.problems)) from None
        changes.append(TimedChange(time, command))
        text_bytes[time] += len(change_text(command)) + 8
        room = room_for_entities(scenario)
        room[TRUTH_STATE] += text_bytes[time] + 4 * len(scenario.model.bodies)
        found.room.update({kind: max(n, found.room.get(kind, 0)) for kind, n in room.items()})
        found.passing_topics.update(first_topics ^ _unseen_topics(scenario))
        found.warnings.extend(_at_entry(warning, index, entry.spawn) for warning in warnings)
        if isinstance(command, Spawn):
            found.entities[command.name] = scenario.model.entities[command.name]
            found.odometry_topics.update(odometry_topics(scenario.model).values())
            found.tf_trees[command.name] = scenario.tf_tree(command.name)
            found.files.extend(scenario.spawned_files[command.name])
            for name, sensor in scenario.sensors.items():
                if sensor.entity.name == command.name:
                    found.sensors[name] = sensor
    return found._replace(changes=tuple(changes))


def _unseen_topics(scenario: Scenario) -> set[str]:
    """The truth topics of the entities without sensors, of which no public topic tells."""
    model = scenario.model
    unseen = model.entities.keys() - {sensor.entity.name for sensor in scenario.all_sensors}
    moving = (name for name in unseen if model.entities[name].root.anchor.body != STATIC)
    topics = {f"truth/{name}/odom" for name in moving}
    return topics | {f"truth/{name}/clock" for name in unseen if name in model.clocks}


def _at_entry(problem: Problem, index: int, spawned: str | None) -> Problem:
    """Give a problem of a change the key that it has in the timeline."""
    if problem.file is not None:
        return Problem(str(problem), key=("timeline", index), kind=problem.kind)
    key = problem.key
    if key[:2] == ("entities", spawned):
        key = ("entity", *key[2:])
    elif key[:1] in (("delete",), ("set_pose",)):
        key = (key[0], *key[2:])
    return replace(problem, key=("timeline", index, *key))
