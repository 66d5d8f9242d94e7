"""`bm-sensors map`."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from bm_sensors.cli.options import Sets, compile_with_flags
from bm_sensors.core.errors import file_error
from bm_sensors.core.outputs import protect_inputs

_YAML = (".yaml", ".yml")


def export_map(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="MAP.yaml",
            help="The map's YAML file. Its image is written beside it.",
        ),
    ],
    world: Annotated[
        Path | None,
        typer.Argument(
            metavar="[WORLD]", help="A scenario, SDF or mesh file. By default the demo."
        ),
    ] = None,
    resolution: Annotated[
        float, typer.Option(min=1e-4, max=1e4, help="The size of a cell, in metres.")
    ] = 0.05,
    min_height: Annotated[
        float | None,
        typer.Option(help="Ignore what is lower, in metres. By default 0.1 above the floor."),
    ] = None,
    max_height: Annotated[
        float | None,
        typer.Option(help="Ignore what is higher, in metres. By default 0.5 above the floor."),
    ] = None,
    max_slope_deg: Annotated[
        float, typer.Option(min=0, max=90, help="Terrain that is steeper is an obstacle.")
    ] = 25.0,
    margin: Annotated[
        float, typer.Option(min=0, help="The border around the obstacles, in metres.")
    ] = 1.0,
    start: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y", help="Map what can be reached from here. By default each drive's start."
        ),
    ] = None,
    collisions: Annotated[
        bool, typer.Option("--collisions", help="Map collision geometry, not what rays see.")
    ] = False,
    search_path: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="A folder of an SDF file's models.")
    ] = None,
    sets: Sets = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier map.")] = False,
) -> None:
    """Write a world's occupancy map, for Nav2.

    \b
    Example:
      bm-sensors map warehouse.sdf -o map.yaml

    The map is in the world's frame, and holds the geometry that does not move.
    """
    from bm_sensors.tools.map.files import check_map_replaceable, load_world, write_map
    from bm_sensors.world.floor.occupancy import OccupancyMapper

    finds_floor = min_height is None and max_height is None
    if min_height is None:
        min_height = 0.1
    if max_height is None:
        max_height = 0.5
    if not math.isfinite(resolution + max_slope_deg + margin):
        raise file_error("--resolution, --margin, --max-slope-deg", "should be finite")
    if not -1e9 < min_height < max_height - resolution / 100 < 1e9:
        raise file_error("--max-height", f"should be above --min-height, which is {min_height:g}")
    if output.suffix.lower() not in _YAML:
        raise file_error(output, "name the map's YAML file, such as map.yaml")
    check_map_replaceable(output, force, [world] if world else [])
    starts = [_point(text) for text in start or ()]
    if world is None or world.suffix.lower() in (*_YAML, ".json"):
        if search_path:
            raise file_error("--search-path", "a scenario has its own search_paths")
        scenario = compile_with_flags(world, sets, 1, {})
        model, inputs = scenario.model, scenario.input_files()
    elif sets:
        raise file_error("--set", "applies only to a scenario")
    else:
        model = load_world(world, search_path or [])
        inputs = list(model.files)
        for problem in model.warnings:
            print(f"warning: {problem.cause}", file=sys.stderr)
    protect_inputs((output, output.with_suffix(".pgm")), inputs)
    slope = math.radians(max_slope_deg)
    mapper = OccupancyMapper(
        resolution, min_height, max_height, slope, margin, collisions, starts, finds_floor
    )
    grid = mapper.map(model)
    for warning in grid.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    image = write_map(output, grid)
    rows, columns = grid.cells.shape
    print(f"Wrote {output} and {image.name}: {columns} × {rows} cells of {resolution:g} m")


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise file_error(f"--start {text}", "should be X,Y in metres, such as 1.5,-2")
    return x, y
