"""Lists the Fuel models that a scenario needs, and that are not on this machine."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from bm_sensors.core.errors import InputError, under
from bm_sensors.formats.fuel.cache import FuelModel, parse_fuel_address
from bm_sensors.formats.fuel.missing import missing_fuel_models
from bm_sensors.scenario.inputs import files_of, outline
from bm_sensors.scenario.source import load


def missing_from_scenario(path: Path) -> list[FuelModel]:
    """The absent models that its entities name, or that their files name."""
    document = load(path, ())
    missing: list[FuelModel] = []
    with document.locating():
        settings = outline(document.data)
        files = files_of(settings, path.absolute().parent)
        for name, entity in settings.entities.items():
            description = entity.sdf or entity.urdf
            uri = description or (entity.shape and entity.shape.mesh)
            if not uri:
                continue
            with under("entities", name):
                try:
                    found = files.locator.resolve(uri, files.base)
                except InputError:
                    if (model := parse_fuel_address(uri)) is None:
                        raise
                    missing.append(replace(model, file=""))
                    continue
                if description:
                    missing += missing_fuel_models(found, files.locator, entity.arguments)
    return missing
