"""Makes the scenario that a spawn, a deletion or a new pose leads to.

The old scenario is left as it is, so a change that is refused has changed nothing. Only what the
change touches is compiled: the other entities and sensors keep their compiled forms, and their
topics and frames.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from transforms3d.euler import mat2euler

from bm_sensors.core.errors import InputError, Problem, setting_error, under
from bm_sensors.core.settings import PoseSettings, validate
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.advice import entity_advice
from bm_sensors.scenario.building import build_sensors, surround
from bm_sensors.scenario.changes.spawning import checked_spawn, is_robot, read_spawn
from bm_sensors.scenario.compiled import Scenario, TimedChange
from bm_sensors.truth.commands import Change, Delete, SetPose, Spawn
from bm_sensors.truth.records import STATIC
from bm_sensors.world.assembly import WorldBuilder
from bm_sensors.world.model import WorldModel


class Changed(NamedTuple):
    """The result of a change. `command` has its defaults filled in, so others can repeat it."""

    scenario: Scenario  # the same one, if the world only has to move a body
    command: Change
    warnings: tuple[Problem, ...] = ()


def changed(scenario: Scenario, command: Change, now: int) -> Changed:
    """Return what a command at the time `now` leads to, or raise `InputError`."""
    if isinstance(command, Spawn):
        return _spawn(scenario, checked_spawn(command, scenario), now)
    if not isinstance(command.entity, str):
        raise setting_error(f"an entity's name is text, not {command.entity!r:.60}")
    if isinstance(command, Delete):
        return Changed(_delete(scenario, command, now), command)
    return _set_pose(scenario, command, now)


def _spawn(scenario: Scenario, spawn: Spawn, now: int) -> Changed:
    if spawn.namespace is not None:
        return _spawn_in_namespace(scenario, spawn, now)
    if not any(map(is_robot, scenario.model.entities.values())):
        with suppress(InputError):  # a plain name is taken, or the next attempt fails too
            plain = _spawn_in_namespace(scenario, replace(spawn, namespace=""), now)
            entity = plain.scenario.model.entities[spawn.name]
            if is_robot(entity) or not entity.robot or spawn.entity.get("import_sensors"):
                return plain
    return _spawn_in_namespace(scenario, replace(spawn, namespace=spawn.name), now)


def _spawn_in_namespace(scenario: Scenario, spawn: Spawn, now: int) -> Changed:
    inputs = read_spawn(spawn, scenario)
    name = spawn.name
    builder = WorldBuilder(inputs.files, scenario.model)
    builder.add_entity(name, inputs.settings.entities[name], inputs.descriptions[name], now)
    model = _model(scenario, builder, {name: spawn.namespace or ""})
    # A robot's GNSS may bring a place on the Earth, where the scenario has none.
    place = scenario.surroundings.georeference or inputs.settings.georeference
    placed = replace(scenario, surroundings=replace(scenario.surroundings, georeference=place))
    history = (*scenario.changes, TimedChange(now, spawn))
    result, warnings = _with_model(placed, model, history, inputs.sensors, now)
    files = tuple(dict.fromkeys((*model.files, *inputs.files.read)))
    result = replace(result, spawned_files={**result.spawned_files, name: files})
    felt = {each for sensor in result.all_sensors for each in sensor.contacts_of}
    warnings += entity_advice(model.entities[name], model, felt)
    return Changed(result, spawn, (*inputs.warnings, *model.warnings, *warnings))


def _delete(scenario: Scenario, delete: Delete, now: int) -> Scenario:
    entity = scenario.model.entity(delete.entity)
    gone = scenario.model.attached_to(entity.name)
    builder = WorldBuilder(scenario.surroundings.files, scenario.model)
    builder.remove_entities(gone)
    history = [entry for entry in scenario.changes if not _concerns(entry.command, gone)]
    if entity.name not in scenario.model.namespaces:
        history.append(TimedChange(now, delete))
    with under("delete", entity.name):
        return _with_model(scenario, _model(scenario, builder, gone=gone), tuple(history))[0]


def _set_pose(scenario: Scenario, command: SetPose, now: int) -> Changed:
    model = scenario.model
    entity = model.entity(command.entity)
    parent = entity.root.parent
    with under("set_pose", entity.name):
        pose = validate(PoseSettings, {"xyz": _listed(command.xyz), "rpy": _listed(command.rpy)})
        if entity.external and entity.root.moves:
            raise setting_error("its pose comes from outside, as its motion is external")
        if parent and parent.anchor.body != STATIC:
            raise setting_error(f"it rides on '{parent.entity}'; move that, or spawn it anew")
    command = SetPose(entity.name, tuple(pose.xyz), tuple(pose.angles()))
    if entity.root.moves:
        return Changed(scenario, command)

    if parent:
        X_PB = parent.anchor.offset.inverse() @ pose.resolve()
        pose = PoseSettings(xyz=X_PB.position.tolist(), rpy=list(mat2euler(X_PB.rotation)))
    moved = model.attached_to(entity.name, carried=True)
    builder = WorldBuilder(scenario.surroundings.files, model)
    builder.place_again(entity.name, pose)
    for name in moved[1:]:
        builder.place_again(name)
    # An earlier pose of it matters only as the frame in which a child was moved since.
    history = list(scenario.changes)
    poses = [e for e in history if isinstance(e.command, SetPose) and e.command.entity in moved]
    if poses and _concerns(poses[-1].command, [entity.name]):
        history.remove(poses[-1])
    history.append(TimedChange(now, command))
    return Changed(_with_model(scenario, _model(scenario, builder), tuple(history))[0], command)


def _listed(vector: object) -> object:
    return list(vector) if isinstance(vector, tuple) else vector


def _concerns(command: Change, entities: Collection[str]) -> bool:
    """Whether a command spawned or moved one of these entities."""
    if isinstance(command, Spawn):
        return command.name in entities
    return isinstance(command, SetPose) and command.entity in entities


def _model(
    scenario: Scenario,
    builder: WorldBuilder,
    added: Mapping[str, str] | None = None,
    gone: Collection[str] = (),
) -> WorldModel:
    """Build the new model. `added` has a new entity's namespace. Leaks go with their entities."""
    settings, old = scenario.settings, scenario.model
    namespaces = {name: ns for name, ns in old.namespaces.items() if name not in gone}
    own = old.entities.keys() - old.namespaces.keys() - set(gone)
    gases = {}
    for name, gas in settings.gases.items():
        sources = [source for source in gas.sources if source.parent.partition("/")[0] in own]
        gases[name] = gas.model_copy(update={"sources": sources})
    model = builder.build(settings.environment, settings.georeference, gases)
    namespaces |= added or {}
    return replace(model, before_changes=old.first, namespaces=MappingProxyType(namespaces))


def _with_model(
    scenario: Scenario,
    model: WorldModel,
    changes: tuple[TimedChange, ...],
    added: Mapping[str, SensorSettings] | None = None,
    now: int = 0,
) -> tuple[Scenario, list[Problem]]:
    """Return the scenario with another model and `added` sensors, and the warnings about those."""
    kept = [sensor for sensor in scenario.all_sensors if sensor.entity.name in model.entities]
    sensors = {sensor.name: sensor.settings for sensor in kept if sensor.topic}
    sensors |= added or {}
    old = scenario.surroundings
    surroundings, _ = surround(
        scenario.settings, model, old.scene.changed(model), sensors, old.files, old
    )
    built = build_sensors(scenario.settings, scenario.profile, surroundings, sensors, scenario, now)
    channels = {sensor.name: sensor.channel_axes for sensor in built.sensors if sensor.topic}
    files = {name: own for name, own in scenario.spawned_files.items() if name in model.entities}
    result = replace(
        scenario,
        surroundings=surroundings,
        frames=built.frames,
        all_sensors=built.sensors,
        described=MappingProxyType(built.descriptions),
        faults=replace(scenario.faults, channels=MappingProxyType(channels)),
        changes=changes,
        spawned_files=files,
    )
    warnings = list(built.warnings)
    for name in added or ():
        warnings += [Problem(text, key=("sensors", name)) for text in result.sensors[name].warnings]
    return result, warnings
