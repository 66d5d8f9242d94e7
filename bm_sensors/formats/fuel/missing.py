"""Lists the Fuel models that a world, model or URDF needs, and that are not on this machine."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bm_sensors.core.errors import InputError
from bm_sensors.formats.fuel.cache import FuelModel, parse_fuel_address
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf.includes import include_address, model_file
from bm_sensors.formats.xml.element import Element, read_xml


def missing_fuel_models(
    path: Path, locator: Locator, xacro_args: Mapping[str, str] = {}
) -> list[FuelModel]:
    """List the missing models that `path` names, or that a model which it includes names.

    A model may name others in turn, so ask again once these are downloaded.
    """
    refuse_unsupported(path)
    context = ReadContext(locator, path, gltf_y_up=False)
    missing: dict[FuelModel, None] = {}
    files = [model_file(path, context).resolve()]
    for file in files:  # which grows as includes are found
        try:
            elements = list(context.document(file, xacro_args if file is files[0] else {}).walk())
            config = file.with_name("model.config")
            if config.is_file():
                elements += [e for depend in read_xml(config).all("depend") for e in depend.walk()]
        except InputError:
            if file is files[0]:
                raise
            continue  # Loading the world names the error. The other models can still be fetched.
        for element in elements:
            for uri in (element.text, element.get("filename")):
                model = parse_fuel_address(uri)
                if model and _found(uri, file, locator) is None:
                    missing[replace(model, file="")] = None
            included = _included(element, file, context)
            if included is not None and included not in files:
                files.append(included)
    return list(missing)


def _included(element: Element, file: Path, context: ReadContext) -> Path | None:
    if element.tag != "include" or not element.text_of("uri"):
        return None
    found = _found(include_address(element.text_of("uri")), file, context.locator)
    try:
        if not found:
            return None
        return model_file(found, context).resolve()
    except InputError:
        return None


def _found(uri: str, file: Path, locator: Locator) -> Path | None:
    try:
        return locator.resolve(uri, file.parent)
    except InputError:
        return None
