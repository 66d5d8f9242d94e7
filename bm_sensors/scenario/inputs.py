"""Validates a scenario's data, and reads the files of its entities."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import Key, Problem, Problems, setting_error
from bm_sensors.core.resources import expand_home
from bm_sensors.core.settings import validate
from bm_sensors.formats.description import Description, Robot
from bm_sensors.formats.locate import Files, Locator
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.advice import left_out_warning
from bm_sensors.scenario.gazebo.world_settings import ImportedWorld
from bm_sensors.scenario.schema import LATEST_STAMP, ScenarioSettings, sensor_settings
from bm_sensors.world.assembly import describe_all
from bm_sensors.world.entity import is_world_of

_SEARCH_KEYS = ("version", "search_paths", "skip_missing")
_SOURCE_KEYS = ("shape", "urdf", "sdf", "xacro_args", "model", "without", "pose")


@dataclass(frozen=True)
class Inputs:
    """A scenario's validated settings, with what its entities' files hold."""

    settings: ScenarioSettings
    sensors: dict[str, SensorSettings]
    descriptions: dict[str, Description]
    files: Files
    warnings: list[Problem] = field(default_factory=list)
    from_world: frozenset[Key] = frozenset()  # the environment's keys that an SDF world gave


@dataclass(frozen=True)
class Described:
    """The entities' files, where they were needed before the rest could be validated."""

    descriptions: dict[str, Description]
    files: Files
    world: ImportedWorld
    # By entity, what its files hold that is not carried over.
    left_out: dict[str, list[str]]


def read_entities(data: dict[str, Any], base: Path) -> Described:
    """Read the entities' files, and validate only the top level."""
    settings = top_level(data)
    return _describe(settings, files_of(settings, base))


def read_inputs(data: dict[str, Any], base: Path, described: Described | None = None) -> Inputs:
    """Validate `data`, after adding to it the settings of its SDF world."""
    problems, files = Problems(), Files(Locator([]), base)
    with problems.under():
        settings = top_level(data)
        files = described.files if described else files_of(settings, base)
    sensors = _sensors(data.get("sensors"), files, problems)
    problems.raise_any()
    described = described or _describe(settings, files)
    for remark in described.world.fill(data):
        described.left_out[described.world.entity].append(remark)
    filled = top_level(data)
    added = filled.environment.model_fields_set - settings.environment.model_fields_set
    from_world = frozenset(("environment", quantity) for quantity in added)

    descriptions, warnings = dict(described.descriptions), []
    for name, notes in described.left_out.items():
        entity, read = settings.entities[name], descriptions[name]
        if entity.given("urdf", "sdf"):
            notes = [*read.warnings, *notes]
            descriptions[name] = replace(read, warnings=())
        if notes:
            warnings.append(left_out_warning(name, entity, notes))
    return Inputs(filled, sensors, descriptions, files, warnings, from_world)


def _describe(settings: ScenarioSettings, files: Files) -> Described:
    entities = dict(settings.entities)
    robots = [entity for entity in entities.values() if entity.model is not None]
    for name, entity in settings.entities.items():
        taken = [robot.model for robot in robots if is_world_of(entity, robot, files)]
        if taken:
            entities[name] = entity.model_copy(update={"without": [*entity.without, *taken]})
    descriptions = describe_all(entities, files)
    left_out = {name: list(read.unread) for name, read in descriptions.items()}
    for name, read in descriptions.items():
        if read.robots and entities[name].model is None:
            names = ", ".join(f"'{robot.name}'" for robot in read.robots)
            left_out[name].append(
                f"the sensors and drives of {names} are idle; import_sensors: true starts them"
            )
        if isinstance(read, Robot) and not entities[name].import_sensors:
            remark = "<ros2_control> is not read; import_sensors: true reads it"
            left_out[name] += [fitting.element.note(remark) for fitting in read.hardware]
    return Described(descriptions, files, ImportedWorld(entities, descriptions), left_out)


def top_level(data: dict[str, Any]) -> ScenarioSettings:
    """Validate all but the sensors."""
    if isinstance(version := data.get("version"), int) and version > 1:
        raise setting_error(f"format {version} needs a newer bm_sensors", "version")
    settings = validate(ScenarioSettings, data)
    if settings.start_time + (settings.duration or 0) > LATEST_STAMP:
        raise setting_error("the run would pass the last ROS stamp, in 2038", "start_time")
    return settings


def outline(data: dict[str, Any]) -> ScenarioSettings:
    """Validate only where entities come from. Before an import, other keys may be partial."""
    kept: dict[str, Any] = {key: data[key] for key in _SEARCH_KEYS if key in data}
    entities = data.get("entities")
    kept["entities"] = {
        name: {key: entity[key] for key in _SOURCE_KEYS if key in entity}
        for name, entity in (entities.items() if isinstance(entities, dict) else ())
        if isinstance(entity, dict)
    }
    return top_level(kept)


def files_of(settings: ScenarioSettings, base: Path) -> Files:
    """Where the scenario's files are looked for. `base` is its own folder."""
    folders = [base / expand_home(folder) for folder in settings.search_paths]
    for index, folder in enumerate(folders):
        if not folder.is_dir():
            raise setting_error(f"there is no folder {folder}", "search_paths", index)
    return Files(Locator(folders, skip_missing=settings.skip_missing), base)


def _sensors(written: object, files: Files, problems: Problems) -> dict[str, SensorSettings]:
    sensors = {}
    for name, sensor in sorted(written.items()) if isinstance(written, dict) else ():
        with problems.under("sensors", name):
            if isinstance(sensor, dict):
                sensors[name] = sensor_settings(sensor)
    return sensors
