"""Reads what a `Spawn` names: the entity's files, the sensors in them, and their devices."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from bm_sensors.core.errors import InputError, Problem, setting_error, under
from bm_sensors.formats.yaml_file import Document
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.frames import is_extra
from bm_sensors.scenario.gazebo.partial_keys import is_whole_sensor
from bm_sensors.scenario.inputs import Inputs, read_inputs
from bm_sensors.scenario.source import MAPPING, load
from bm_sensors.truth.commands import Spawn
from bm_sensors.world.model import Entity

_NAMESPACE = re.compile(r"[A-Za-z]\w*(/[A-Za-z]\w*)*", re.ASCII)


def checked_spawn(spawn: Spawn, scenario: Scenario) -> Spawn:
    """Return a copy that holds only plain data, or refuse a name that is malformed or taken."""
    if not isinstance(spawn.name, str):
        raise setting_error(f"a name is text, not {spawn.name!r:.60}", "entities")
    if spawn.name in scenario.model.entities:
        raise setting_error("there is already an entity of this name", "entities", spawn.name)
    try:
        data = load({"entities": {spawn.name: spawn.entity}, "sensors": spawn.sensors}, ()).data
    except InputError as error:
        raise InputError(*(replace(p, file=None) for p in error.problems)) from None
    entity, sensors = data["entities"][spawn.name], data["sensors"]
    if not isinstance(entity, dict):
        raise setting_error("should be a mapping of keys to values", "entities", spawn.name)
    if not isinstance(sensors, dict):
        raise setting_error("should be a mapping of names to sensors", "sensors")
    if not isinstance(spawn.namespace, str | None):
        raise setting_error(f"should be text, not {spawn.namespace!r:.60}", "namespace")
    namespace = spawn.namespace and spawn.namespace.strip("/")
    if namespace and not _NAMESPACE.fullmatch(namespace):
        cause = f"'{spawn.namespace}' is no namespace; use letters, digits, _ and /"
        raise setting_error(cause, "namespace")
    return replace(spawn, entity=entity, sensors=sensors, namespace=namespace)


def is_robot(entity: Entity) -> bool:
    """Return whether an entity is one whose topics and frames could clash with another's."""
    moves = entity.root.moves and not is_extra(entity)
    return bool(entity.drive or (entity.robot and (entity.joints or moves)))


def read_spawn(spawn: Spawn, scenario: Scenario) -> Inputs:
    """Read a checked spawn, which has a namespace, as a scenario of that one entity."""
    name = spawn.name
    data: dict[str, Any] = {"version": 1, "entities": {name: spawn.entity}}
    data |= {"sensors": spawn.sensors, "search_paths": scenario.settings.search_paths}
    if place := scenario.surroundings.georeference:
        data["georeference"] = place.model_dump(mode="json", exclude_unset=True)
    document = load(data, ())
    keys = document.data["entities"][name]
    parent = keys.pop("parent", None)  # which is not in this document
    if not isinstance(parent, str | None):
        raise setting_error("should be ENTITY or ENTITY/LINK", "entities", name, "parent")
    for sensor in filter(is_whole_sensor, document.data["sensors"].values()):
        sensor.setdefault("parent", name)

    trusted = spawn.trusted or scenario.settings.spawn_xacro
    files = scenario.entity_files.for_spawn(trusted)
    try:
        inputs = read_inputs(document, files.files.base, files, spawn.namespace)
    except InputError as error:
        raise InputError(*(_located(document, p) for p in error.problems)) from None

    if len(inputs.settings.entities) > 1:
        others = ", ".join(f"'{other}'" for other in inputs.settings.entities if other != name)
        cause = f"this would also add {others}; choose with `model`, `actor` or `without`"
        raise setting_error(cause, "entities", name)
    _check_sensors(inputs, name, scenario)
    entity = inputs.settings.entities[name].model_copy(update={"parent": parent})
    return replace(inputs, settings=inputs.settings.model_copy(update={"entities": {name: entity}}))


def _check_sensors(inputs: Inputs, entity: str, scenario: Scenario) -> None:
    for name, sensor in inputs.sensors.items():
        with under("sensors", name):
            if name in scenario.sensors:
                raise setting_error("there is already a sensor of this name")
            if sensor.parent.partition("/")[0] != entity:
                raise setting_error(f"should be '{entity}' or one of its links", "parent")


def _located(document: Document, problem: Problem) -> Problem:
    """Point a problem at its place, if its key came from a robot's or a device's file."""
    located = document.locate(problem)
    return replace(located, file=None, line=None) if located.file == MAPPING else located
