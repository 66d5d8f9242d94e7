"""`bm-sensors init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bm_sensors.cli.options import compile_with_flags, xacro_arguments
from bm_sensors.core.errors import InputError
from bm_sensors.core.outputs import check_replaceable, protect_inputs, write_atomically

if TYPE_CHECKING:
    from bm_sensors.scenario.compiled import Scenario


def init(
    robot: Annotated[
        str, typer.Argument(help="A URDF, xacro, SDF or MJCF file, or a world that holds robots.")
    ],
    world: Annotated[
        str | None,
        typer.Argument(help="An SDF or MJCF world, a mesh, a PCD or PLY map, or a map's YAML."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The scenario file to write.")
    ] = Path("scenario.yaml"),
    xacro_arg: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An argument for the robot's xacro file."),
    ] = None,
    search_path: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A folder of ROS packages or Gazebo models."),
    ] = None,
    controllers: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="The robot's ros2_control parameters.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one robot to take from a world.")
    ] = None,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Leave out models and meshes that are not found.")
    ] = False,
    ideal: Annotated[
        bool, typer.Option("--ideal", help="Add no errors to those that the robot's file gives.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier scenario.")] = False,
) -> None:
    """Write a first scenario for your robot and world.

    \b
    Example:
      bm-sensors init robot.urdf warehouse.sdf -o robot.yaml

    It imports the robot's sensors and drive, gives them the errors of real ones, finds the robot a
    free place, and comments on what to change.
    """
    from bm_sensors.tools.init.draft import InitRequest, draft_scenario, is_scenario
    from bm_sensors.tools.init.summary import summary

    named = [Path(text) for text in (robot, world, *(controllers or ())) if text]
    check_replaceable(output, force, "a scenario", is_scenario, named)
    request = InitRequest(
        robot=robot,
        world=world,
        folder=output.parent,
        xacro_args=xacro_arguments(xacro_arg or []),
        search_paths=search_path or (),
        controllers=controllers or (),
        model=model,
        skip_missing=skip_missing,
        ideal=ideal,
    )
    draft = draft_scenario(request)
    protect_inputs([output], draft.inputs)
    earlier = output.read_bytes() if output.exists() else None
    write_atomically(output, draft.text.encode())
    try:
        scenario, lacks = _compile(output, ideal)
    except InputError:
        # A first scenario that fails is kept, to be mended. It never takes the place of another.
        if earlier is not None:
            write_atomically(output, earlier)
        raise
    print("\n".join(summary(scenario, output, ideal, lacks)))


def _compile(output: Path, ideal: bool) -> "tuple[Scenario, list[str]]":
    """The written scenario, and whatever keeps it from passing `fidelity: realistic`."""
    lacks = []
    if not ideal:
        try:
            return compile_with_flags(output, None, None, {"fidelity": "realistic"}), []
        except InputError as error:
            lacks = str(error).splitlines()
    return compile_with_flags(output, None, None, {}), lacks
