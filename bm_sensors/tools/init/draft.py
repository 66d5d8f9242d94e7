"""A first scenario for a robot and a world: reads their files, and finds the robot a place."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from bm_sensors.core.errors import InputError, Problem, file_error, unknown
from bm_sensors.formats.description import Description, Robot, ScannedWorld
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.point_clouds.reader import is_point_cloud
from bm_sensors.formats.recognise import is_mjcf, refuse_unsupported
from bm_sensors.formats.xml.element import read_xml
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.scenario.compiler import compile_with_pipelines
from bm_sensors.scenario.gazebo.tags import Keys, present
from bm_sensors.scenario.inputs import EntityDescriptions, read_entities
from bm_sensors.tools.init.placement import find_start, on_level_ground
from bm_sensors.tools.init.realism import Realism, find_realism
from bm_sensors.tools.init.robot import inspect_robot
from bm_sensors.tools.init.text import heading, robot_in_world, world_of_robots
from bm_sensors.tools.init.workspace import neighbours_needed

_MESHES = (".stl", ".obj", ".ply", ".dae", ".gltf", ".glb")
_MAPS = (".yaml", ".yml")
_ROBOT_FIRST = "this is not a robot; give the robot first, and then its world"
# How an error's remedy is put for a scenario, and for the command.
_REMEDIES = (
    ("give it in xacro_args", "give it with --xacro-arg NAME=VALUE"),
    ("holds it to search_paths", "holds it with --search-path"),
    ("`skip_missing: true` in the scenario", "--skip-missing (`skip_missing: true` in a scenario)"),
)


@dataclass(frozen=True)
class InitRequest:
    """What `init` was given. Paths are from the working folder, and may be URIs."""

    robot: str
    world: str | None
    folder: Path  # which will hold the scenario
    xacro_args: Mapping[str, str] = field(default_factory=dict)
    search_paths: Sequence[Path] = ()
    controllers: Sequence[str] = ()
    model: str | None = None  # the robot, where `robot` is a world that holds it
    skip_missing: bool = False
    ideal: bool = False  # whether it adds no errors to those of the robot's file


@dataclass(frozen=True)
class ScenarioDraft:
    """A scenario's text, and every file that was read to make it."""

    text: str
    inputs: list[Path]


def is_scenario(path: Path) -> bool:
    """Whether a file is a scenario, or empty, so that `init --force` may replace it."""
    if path.stat().st_size == 0:
        return True
    try:
        data = read_yaml(path).data
    except InputError:
        return False
    return isinstance(data, dict) and "version" in data and bool({"entities", "sensors"} & {*data})


def draft_scenario(request: InitRequest) -> ScenarioDraft:
    """The scenario for a robot in a world, or for a world with the robots that it holds."""
    locator = Locator(request.search_paths)
    robot_file = locator.resolve(request.robot, Path.cwd())
    if robot_file.suffix.lower() in _MAPS + _MESHES or is_point_cloud(robot_file):
        raise file_error(robot_file, _ROBOT_FIRST)
    robot_key = _description_key(robot_file)
    arguments = present(xacro_args=dict(request.xacro_args))
    sources = {"robot": {robot_key: request.robot} | arguments}
    written = {"robot": {robot_key: _written(request.robot, request)} | arguments}
    world_file = robot_file
    if request.world:
        world_file = locator.resolve(request.world, Path.cwd())
        sources["arena"] = _world_keys(world_file, request.world)
        written["arena"] = _world_keys(world_file, _written(request.world, request))
    request, read = _read_with_neighbours(request, sources, robot_file)
    robot, world = read.descriptions["robot"], read.descriptions.get("arena")
    controllers = [locator.resolve(name, Path.cwd()) for name in request.controllers]
    inputs = [path for each in read.descriptions.values() for path in each.files]
    search_paths = [_written(path, request) for path in request.search_paths]
    head = heading(search_paths, request.skip_missing, request.ideal)

    model = _chosen_model(request, robot, robot_file)
    if robot.is_world and world is None:
        robots = {
            each.name: inspect_robot(each.robot, read.files, controllers)
            for each in robot.robots
            if model in (None, each.name)
        }
        body = partial(world_of_robots, written["robot"], robots, model, _robot_keys(request))
    else:
        if model is not None:
            written["robot"]["model"] = model
            robot = next(each.robot for each in robot.robots if each.name == model)
        equipment = (
            inspect_robot(robot, read.files, controllers) if isinstance(robot, Robot) else None
        )
        if world is None:
            start = on_level_ground(robot)
        elif (
            found := find_start(robot, world, equipment.forward_deg if equipment else 0)
        ) is not None:
            start = found
        else:
            cause = "there is no free, level place for the robot in this world"
            raise file_error(world_file, cause)
        if isinstance(world, ScannedWorld) and any(world.origin):
            cloud = {"file": written["arena"]["point_cloud"], "origin": list(world.origin)}
            written["arena"] = {"point_cloud": cloud}
        written["robot"] |= _robot_keys(request)
        body = partial(robot_in_world, written, equipment, start, world)
    realism = None if request.ideal else _try_out(_text(head, body, Realism()), request.folder)
    return ScenarioDraft(_text(head, body, realism), inputs + read.files.read)


def _text(
    head: list[str], body: Callable[[Realism | None], Iterator[str]], realism: Realism | None
) -> str:
    return "\n".join((*head, *body(realism))) + "\n"


def _try_out(text: str, folder: Path) -> Realism:
    """Compile a scenario that has no errors of ours yet, to see which it lacks."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Its paths count from the folder that it is in.
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".", suffix=".yaml") as file:
            file.write(text.encode())
            file.flush()
            return find_realism(*compile_with_pipelines(Path(file.name), (), None))
    except (InputError, OSError):
        return Realism()  # the real file fails likewise, with an error that names it


def _read_with_neighbours(
    request: InitRequest, entities: dict[str, Keys], robot: Path
) -> tuple[InitRequest, EntityDescriptions]:
    """Read the files, and add to the request any neighbouring repository that they need."""
    while True:
        try:
            read = _read(request, entities)
        except InputError as error:
            more = neighbours_needed([str(error)], robot, request.search_paths)
            if not more:
                raise
        else:
            warnings = read.descriptions["robot"].warnings
            more = neighbours_needed(warnings, robot, request.search_paths)
            if not more:
                return request, read
        request = replace(request, search_paths=(*request.search_paths, *more))


def _read(request: InitRequest, entities: dict[str, Keys]) -> EntityDescriptions:
    folders = [str(folder) for folder in request.search_paths]
    data: Keys = {"version": 1, "search_paths": folders, "entities": entities}
    try:
        return read_entities(data | present(skip_missing=request.skip_missing or None), Path.cwd())
    except InputError as error:
        raise InputError(*map(_for_the_command, error.problems)) from None


def _chosen_model(request: InitRequest, first: Description, file: Path) -> str | None:
    """The one robot to take from the first file, if that is a world. None stands for all."""
    names = [robot.name for robot in first.robots]
    if not first.is_world:
        if request.model is not None:
            raise file_error(file, "--model picks a robot from a world, but this is no world")
        return None
    if not names:
        raise file_error(file, f"{_ROBOT_FIRST}. None of its models has a sensor or a drive")
    if request.model is not None:
        if request.model not in names:
            raise file_error(file, unknown("robot", request.model, names))
        return request.model
    if request.world is None and not request.controllers:
        return None
    if len(names) > 1:
        raise file_error(file, f"it holds the robots {', '.join(names)}; choose one with --model")
    return names[0]


def _robot_keys(request: InitRequest) -> Keys:
    return present(controllers=[_written(name, request) for name in request.controllers])


def _written(text: str | Path, request: InitRequest) -> str:
    """A path as the scenario holds it: relative, where the two are likely to move together."""
    if "://" in str(text) or str(text).startswith("$("):
        return str(text)
    path, folder = Path(text).expanduser().absolute(), request.folder.resolve()
    path = path.parent.resolve() / path.name
    is_near = len(Path(os.path.commonpath([path, folder])).parts) > 2
    return os.path.relpath(path, folder) if is_near else str(path)


def _for_the_command(problem: Problem) -> Problem:
    cause = problem.cause
    for in_scenario, in_command in _REMEDIES:
        cause = cause.replace(in_scenario, in_command)
    return Problem(cause)


def _description_key(path: Path) -> str:
    """The entity's key for a robot or a world: `urdf`, `sdf` or `mjcf`."""
    if is_mjcf(path):
        return "mjcf"
    refuse_unsupported(path)
    is_sdf = path.is_dir() or path.name == "model.config" or read_xml(path).tag != "robot"
    return "sdf" if is_sdf else "urdf"


def _world_keys(file: Path, path: str) -> Keys:
    suffix = file.suffix.lower()
    if suffix in _MAPS:
        return {"map": {"file": path, "floor": True}}
    if is_point_cloud(file):
        return {"point_cloud": path}
    if suffix in (".pgm", ".png"):
        raise file_error(file, "give the map's YAML file, which holds its scale, not its image")
    if suffix in (".tif", ".tiff", ".dem"):
        cause = "an elevation file needs a size; give it as a scenario's `shape: {heightmap: ...}`"
        raise file_error(file, cause)
    return {"shape": {"mesh": path}} if suffix in _MESHES else {_description_key(file): path}
