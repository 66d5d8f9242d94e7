"""Lists the Fuel models that a scenario needs, and that are not on this machine."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from bm_sensors.core.errors import InputError, under
from bm_sensors.formats.fuel.cache import FuelModel, parse_fuel_address
from bm_sensors.formats.fuel.missing import missing_fuel_models
from bm_sensors.scenario.entity_files import EntityFiles
from bm_sensors.scenario.schema import validate_sources
from bm_sensors.scenario.source import load
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.floor.population import populate


def missing_from_scenario(path: Path) -> list[FuelModel]:
    """Return the absent models that a scenario's entities name, or that their files name."""
    document = load(path, ())
    missing: list[FuelModel] = []
    with document.locating():
        populate(document)
        settings = validate_sources(document.data)
        entity_files = EntityFiles(settings, path.absolute().parent)
        for name, entity in settings.entities.items():
            with under("entities", name):
                missing += _missing_from_entity(entity, entity_files)
    return list(dict.fromkeys(missing))


def _missing_from_entity(entity: EntitySettings, entity_files: EntityFiles) -> list[FuelModel]:
    description = entity.sdf or entity.urdf
    uri = (
        description
        or (entity.shape and entity.shape.mesh)
        or (entity.person and entity.person.skin)
    )
    if not uri:
        return []
    try:
        found = entity_files.resolve(uri)
    except InputError:
        model = parse_fuel_address(uri)
        if model is None:
            raise
        return [replace(model, file="")]
    if not description:
        return []
    return missing_fuel_models(found, entity_files.files.locator, entity.arguments)
