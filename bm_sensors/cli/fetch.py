"""`bm-sensors fetch`, the only command that downloads."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bm_sensors.cli.options import xacro_arguments
from bm_sensors.core.errors import RunError, file_error

if TYPE_CHECKING:
    from bm_sensors.formats.fuel.cache import FuelModel


def fetch(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A world, robot or scenario file.")],
    search_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--search-path", metavar="DIR", help="A folder of models that you already have."
        ),
    ] = None,
    xacro_args: Annotated[
        list[str] | None,
        typer.Option(
            "--xacro-arg", metavar="NAME=VALUE", help="An argument for a world or robot in xacro."
        ),
    ] = None,
) -> None:
    """Download the Gazebo Fuel models that a file needs.

    \b
    Example:
      bm-sensors fetch warehouse.sdf

    The models go into Gazebo's own cache. No other command downloads anything.
    """
    from bm_sensors.formats.fuel.cache import cache_homes
    from bm_sensors.formats.fuel.download import download

    missing = _finder(file, search_paths or [], xacro_args or [])
    tried: set[FuelModel] = set()
    failures: dict[FuelModel, str] = {}
    # A model may name others in turn.
    while models := [model for model in missing() if model not in tried]:
        for model in dict.fromkeys(models):
            tried.add(model)
            try:
                folder = download(model, cache_homes()[0])
                print(f"Fetched {model.address} into {folder}", flush=True)
            except RunError as error:
                failures[model] = str(error)
    for model in missing():
        failures.setdefault(model, f"{model.address}: it lacks a file that is asked of it")
    if failures:
        raise RunError("\n  ".join(["these models could not be fetched:", *failures.values()]))
    if not tried:
        print(f"{file} names no Fuel model that is missing.")


def _finder(
    file: Path, search_paths: list[Path], xacro_args: list[str]
) -> Callable[[], list[FuelModel]]:
    """A function that lists the models that `file` lacks at the time."""
    from bm_sensors.formats.fuel.missing import missing_fuel_models
    from bm_sensors.formats.locate import Locator
    from bm_sensors.scenario.fuel_models import missing_from_scenario

    for folder in search_paths:
        if not folder.is_dir():
            raise file_error(f"--search-path {folder}", "there is no such folder")
    if file.suffix.lower() not in (".yaml", ".yml"):
        arguments = xacro_arguments(xacro_args)
        return lambda: missing_fuel_models(file, Locator(search_paths), arguments)
    if search_paths or xacro_args:
        raise file_error(file, "a scenario has its own search_paths and xacro_args")
    return lambda: missing_from_scenario(file)
