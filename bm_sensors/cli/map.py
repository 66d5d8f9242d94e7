"""`bm-sensors map`."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bm_sensors.cli.options import Sets, compile_with_flags
from bm_sensors.core.errors import InputError, Problem, file_error
from bm_sensors.core.outputs import (
    check_replaceable,
    header_contains,
    protect_inputs,
    staging_folder,
)
from bm_sensors.core.process import stop_on_signals

if TYPE_CHECKING:
    from bm_sensors.formats.occupancy import Occupancy
    from bm_sensors.world.model import WorldModel

_YAML = (".yaml", ".yml")


def export_map(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MAP.yaml", help="Its image goes beside it.")
    ],
    world: Annotated[
        Path | None,
        typer.Argument(metavar="[WORLD]", help="A scenario, SDF or mesh. By default the demo."),
    ] = None,
    resolution: Annotated[float, typer.Option(min=1e-4, max=1e4, help="Of a cell, m.")] = 0.05,
    min_height: Annotated[
        float | None, typer.Option(help="Of obstacles, m. By default 0.1 above the floor.")
    ] = None,
    max_height: Annotated[
        float | None, typer.Option(help="A robot passes under what is higher. By default 0.5.")
    ] = None,
    max_slope_deg: Annotated[
        float, typer.Option(min=0, max=90, help="A steeper heightmap is an obstacle.")
    ] = 25.0,
    margin: Annotated[float, typer.Option(min=0, help="Around the obstacles, m.")] = 1.0,
    start: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y", help="Map what it can reach. By default each drive's start."),
    ] = None,
    collisions: Annotated[
        bool, typer.Option("--collisions", help="Map collision geometry, not what rays see.")
    ] = False,
    search_path: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Where an SDF file's models are.")
    ] = None,
    sets: Sets = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier map.")] = False,
) -> None:
    """Write a world's occupancy map, for Nav2."""
    from bm_sensors.tools.map.survey import Survey

    finds_floor = min_height is None and max_height is None
    min_height = 0.1 if min_height is None else min_height
    max_height = 0.5 if max_height is None else max_height
    if not math.isfinite(resolution + max_slope_deg + margin):
        raise file_error("--resolution, --margin, --max-slope-deg", "should be finite")
    if not -1e9 < min_height < max_height - resolution / 100 < 1e9:
        raise file_error("--max-height", f"should be above --min-height, which is {min_height:g}")
    if output.suffix.lower() not in _YAML:
        raise file_error(output, "name the map's YAML file, such as map.yaml")
    _check_replaceable(output, force, [world] if world else [])
    starts = [_point(text) for text in start or ()]
    if world is None or world.suffix.lower() in (*_YAML, ".json"):
        if search_path:
            raise file_error("--search-path", "a scenario has its own search_paths")
        scenario = compile_with_flags(world, sets, 1, {})
        model, inputs = scenario.model, scenario.input_files()
    elif sets:
        raise file_error("--set", "applies only to a scenario")
    else:
        model = _world_from(world, search_path or [])
        inputs = model.files
    protect_inputs((output, output.with_suffix(".pgm")), inputs)
    slope = math.radians(max_slope_deg)
    band = (min_height, max_height)
    grid = Survey(resolution, *band, slope, margin, collisions, starts, finds_floor).map(model)
    for warning in grid.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    image, (rows, columns) = _write_map(output, grid), grid.cells.shape
    print(f"Wrote {output} and {image.name}: {columns} × {rows} cells of {resolution:g} m")


def _check_replaceable(output: Path, force: bool, inputs: Iterable[Path]) -> None:
    """Only this command's own map is replaced, and only the image that it names."""
    image = output.with_suffix(".pgm")
    protect_inputs((output, image), inputs)
    check_replaceable(output, force, "a map that this command wrote", _is_own_map)
    check_replaceable(
        image, force, f"the image of {output.name}", lambda path: _image_of(output) == path.name
    )


def _is_own_map(path: Path) -> bool:
    """`write_occupancy` quotes the image's name, which SLAM's map savers do not."""
    return header_contains(path, b'.pgm"\nmode: trinary\nresolution: ')


def _image_of(path: Path) -> str | None:
    """The name of a map's image, or None for any other file."""
    from bm_sensors.formats.yaml_file import read_yaml

    try:
        data = read_yaml(path).data
    except InputError:
        return None
    if not (isinstance(data, dict) and "image" in data and "resolution" in data):
        return None
    return Path(str(data["image"])).name


def _write_map(output: Path, grid: "Occupancy") -> Path:
    """Write both files under hidden names, and then move them into place. Returns the image."""
    from bm_sensors.formats.occupancy import write_occupancy

    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with staging_folder(output.parent, output.name) as staging:
            image = write_occupancy(staging / output.name, grid)
            with stop_on_signals():  # which keeps a signal from parting the two
                image.replace(output.with_name(image.name))
                (staging / output.name).replace(output)
    except OSError as error:
        raise file_error(output, f"cannot be written: {error.strerror}") from None
    return output.with_name(image.name)


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise file_error(f"--start {text}", "should be X,Y in metres, such as 1.5,-2")
    return x, y


def _world_from(path: Path, folders: list[Path]) -> "WorldModel":
    """As a scenario with that file for its one entity."""
    from bm_sensors.scenario.inputs import read_inputs
    from bm_sensors.world.assembly import assemble

    described = path.suffix.lower() in (".sdf", ".world", ".xacro", ".xml", "")
    entity = {"sdf": str(path)} if described else {"shape": {"mesh": str(path)}}
    data = {"version": 1, "search_paths": list(map(str, folders)), "entities": {"scenery": entity}}
    try:
        inputs = read_inputs(data, Path.cwd())
    except InputError as error:
        raise InputError(*(Problem(problem.cause) for problem in error.problems)) from None
    settings = inputs.settings
    model = assemble(settings.entities, inputs.descriptions, settings.environment, inputs.files)
    for warning in model.warnings:
        print(f"warning: {warning.cause}", file=sys.stderr)
    return model
