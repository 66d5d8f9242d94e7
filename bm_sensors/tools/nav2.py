"""What `launch/nav2.launch.py` starts. It needs no `launch`, so that it can be tested anywhere."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.core.resources import expand_home, share_folder
from bm_sensors.core.settings import validate
from bm_sensors.ros import launching
from bm_sensors.ros.options import WorldParameters
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.topics import command_topics
from bm_sensors.tools.map.files import write_map
from bm_sensors.world.floor.occupancy import OccupancyMapper

# By name: the default and the description.
ARGUMENTS = launching.ARGUMENTS | {
    "scenario": (str(share_folder() / "config" / "nav2.yaml"), "A scenario file."),
    "rviz": ("true", "Start rviz, once for each robot."),
    "slam": ("false", "Run slam_toolbox in place of AMCL."),
    "map": ("", "A map's YAML file for AMCL. By default it is drawn from the scenario."),
    "params_file": ("", "Nav2's parameters. By default its own."),
    "simulator": ("true", "With false, only Nav2 and rviz start, as `bm-sensors test` needs."),
}
_WITHOUT_SIMULATOR = ("scenario", "set", "namespace", "rviz")  # the others that still count then

# Up to Jazzy, Nav2's own parameters name these topics outside any namespace.
_ABSOLUTE_TOPICS = ("scan", "odom", "local_costmap/published_footprint")


@dataclass(frozen=True)
class Stack:
    """One robot's Nav2: the arguments of its `bringup_launch.py`, and remappings for its nodes."""

    namespace: str
    arguments: dict[str, str]
    remappings: list[tuple[str, str]]


@dataclass(frozen=True)
class Nav2Plan:
    """The arguments of `sim.launch.py`, each robot's Nav2, and those of rviz. None starts none."""

    simulator: dict[str, str] | None
    stacks: list[Stack]
    rviz_arguments: list[str] | None


def plan(arguments: Mapping[str, str], folder: Path) -> Nav2Plan:
    """Check the launch arguments and say what to start. A map that it draws goes into `folder`."""
    slam = launching.boolean("slam", arguments["slam"])
    if slam and arguments["map"]:
        raise file_error(f"map:={arguments['map']}", "applies only without slam")
    has_simulator = launching.boolean("simulator", arguments["simulator"])
    for name, (default, _) in launching.ARGUMENTS.items():
        if not (has_simulator or name in _WITHOUT_SIMULATOR or arguments[name] == default):
            raise file_error(f"{name}:={arguments[name]}", "applies only with the simulator")
    simulator = {name: arguments[name] for name in launching.ARGUMENTS} | {"rviz": "false"}
    if not (slam or arguments["map"]):
        simulator["initial_pose"] = simulator["initial_pose"] or "world"
    launched = launching.plan(simulator)
    if launched.namespace and not launched.remappings:
        raise file_error("shared_tf:=true", "Nav2 looks for tf in its namespace")
    scenario = validate(WorldParameters, launched.world_parameters).compile()
    robots = _robot_namespaces(scenario)

    shared = {"use_sim_time": "True", "slam": str(slam)}
    for name in ("map", "params_file"):
        if arguments[name]:
            path = expand_home(arguments[name]).absolute()
            if not path.is_file():
                raise file_error(f"{name}:={arguments[name]}", "there is no such file")
            shared[name] = str(path)
    if not (slam or arguments["map"]):
        shared["map"] = str(_draw_map(scenario, folder))

    stacks = []
    for robot in robots:
        namespace = "/".join(filter(None, (launched.namespace, robot)))
        own = {"namespace": namespace, "use_namespace": str(bool(namespace))}
        remappings = [(f"/{t}", f"/{namespace}/{t}") for t in _ABSOLUTE_TOPICS if namespace]
        stacks.append(Stack(namespace, shared | own, remappings))
    rviz_arguments = None
    if launching.boolean("rviz", arguments["rviz"]):
        rviz_arguments = ["-d", str(share_folder() / "config" / "nav2.rviz")]
    return Nav2Plan(simulator if has_simulator else None, stacks, rviz_arguments)


def _robot_namespaces(scenario: Scenario) -> list[str]:
    """The namespace of each drive that takes commands, within that of the world."""
    entities = [scenario.model.entities[name] for name in command_topics(scenario.model)]
    drives = [entity for entity in entities if entity.drive]
    if not drives:
        raise file_error(scenario.path, "Nav2 needs a drive that has no scripted commands")
    frames = scenario.frames
    if any(frames.prefix(entity) and not frames.tree_of(entity) for entity in drives):
        raise file_error(scenario.path, "with several robots, Nav2 needs `tf_trees: per_robot`")
    return [frames.tree_of(entity) for entity in drives]


def _draw_map(scenario: Scenario, folder: Path) -> Path:
    """As `bm-sensors map` does without options."""
    mapper = OccupancyMapper(0.05, 0.1, 0.5, math.radians(25), 1.0, False, (), finds_floor=True)
    write_map(folder / "map.yaml", mapper.map(scenario.model))
    return folder / "map.yaml"
