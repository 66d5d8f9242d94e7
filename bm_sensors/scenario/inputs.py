"""Takes a loaded scenario through import and validation, to its settings and its entities' files.

The keys that a user wrote are the top layer. Beneath them go those of Gazebo's files, and then
those of device and calibration files. Only the whole is validated, as a layer may be incomplete.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bm_sensors.core.errors import Key, Problem
from bm_sensors.formats.description import Description, Robot
from bm_sensors.formats.locate import Files
from bm_sensors.formats.yaml_file import Document
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.advice import left_out_warning
from bm_sensors.scenario.entity_files import EntityFiles
from bm_sensors.scenario.expansion import expand_sensors
from bm_sensors.scenario.gazebo.importer import ImportReport, import_gazebo, needs_import
from bm_sensors.scenario.schema import ScenarioSettings, validate_scenario, validate_sources
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.floor.population import populate


@dataclass(frozen=True)
class Inputs:
    """A scenario's validated settings, with what its entities' files hold."""

    settings: ScenarioSettings
    sensors: Mapping[str, SensorSettings]
    descriptions: Mapping[str, Description]  # by entity, parents first
    entity_files: EntityFiles
    warnings: tuple[Problem, ...]
    world_defaults: frozenset[Key]  # the keys that an SDF world supplied

    @property
    def files(self) -> Files:
        """Finds further files, and lists those that were found."""
        return self.entity_files.files


def read_inputs(
    document: Document,
    base: Path,
    entity_files: EntityFiles | None = None,
    namespace: str | None = None,
) -> Inputs:
    """Write the imported keys into `document`, validate it, and read its entities' files.

    `base` is the folder from which relative paths count. A spawn gives the `entity_files` of its
    scenario, and the `namespace` of its robot.
    """
    populate(document)
    report = ImportReport()
    if needs_import(document.data):
        sources = validate_sources(document.data)
        entity_files = entity_files or EntityFiles(sources, base)
        report = import_gazebo(document, sources.entities, entity_files, namespace)
    device_files = expand_sensors(document, base)

    settings, sensors = validate_scenario(document.data)

    entity_files = entity_files or EntityFiles(settings, base)
    entity_files.files.read += device_files
    descriptions = entity_files.read_all(settings.entities)
    warnings = []
    for name, description in descriptions.items():
        entity = settings.entities[name]
        if entity.given("urdf", "sdf", "mjcf"):
            # Everything that such a file loses is listed in one warning.
            notes = list(_left_out(name, entity, description, report))
            if notes:
                warnings.append(left_out_warning(name, entity, notes))
            if description.warnings:
                quiet = partial(replace, description, warnings=())
                descriptions[name] = description.derived(read_inputs, quiet)  # one for a fleet
    return Inputs(
        settings, sensors, descriptions, entity_files, tuple(warnings), report.world_defaults
    )


class EntityDescriptions(NamedTuple):
    """What the files of some entities hold, by entity, and where further files are found."""

    descriptions: Mapping[str, Description]
    files: Files


def read_entities(data: dict[str, Any], base: Path) -> EntityDescriptions:
    """Read the files of a scenario's entities as they are, and import nothing from them."""
    sources = validate_sources(data)
    entity_files = EntityFiles(sources, base)
    return EntityDescriptions(entity_files.read_all(sources.entities), entity_files.files)


def _left_out(
    name: str, entity: EntitySettings, description: Description, report: ImportReport
) -> Iterator[str]:
    """Notes on what an entity's files hold and the simulation does not."""
    yield from description.warnings
    yield from description.unread
    if description.robots and entity.model is None:
        names = ", ".join(f"'{robot.name}'" for robot in description.robots)
        yield f"the sensors and drives of {names} are idle; import_sensors: true starts them"
    if isinstance(description, Robot) and name not in report.imported:
        for hardware in description.hardware:
            yield hardware.element.note("<ros2_control> is not read; import_sensors: true reads it")
    yield from report.notes.get(name, ())
