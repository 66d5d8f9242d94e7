"""What the launch files start, which is decided without `launch`."""

from pathlib import Path

import pytest
import typer
from scenarios import ROOT

from bm_sensors.cli.live import run
from bm_sensors.core.errors import InputError
from bm_sensors.core.settings import validate
from bm_sensors.ros import launching
from bm_sensors.ros.options import WorldParameters
from bm_sensors.tools import nav2

ROVER = {"urdf": str(ROOT / "config/nav2/rover.urdf.xacro"), "import_sensors": True}
PAIR = {"a": ROVER, "b": ROVER | {"pose": {"xyz": [2, 0, 0]}}}
WALL = {"wall": {"shape": {"box": [1, 1, 1]}, "pose": {"xyz": [0, 3, 0.5]}}}


def defaults(module):
    return {name: default for name, (default, _) in module.ARGUMENTS.items()}


def sim_plan(**given):
    return launching.plan(defaults(launching) | given)


def test_every_option_of_run_is_a_launch_argument():
    app = typer.Typer(add_completion=False)
    app.command()(run)
    options = typer.main.get_command(app).params
    names = {option.opts[0].removeprefix("--").replace("-", "_").lower() for option in options}
    assert {"scenario", "wait_for", "set"} <= names <= launching.ARGUMENTS.keys()


def test_arguments_become_parameters_of_their_types():
    assert sim_plan().world_parameters == {"layout": "composed"}
    assert sim_plan().rviz_arguments is None
    given = {"scenario": "1: a.yaml", "isolated": "True", "seed": "0", "paused": "true"}
    given |= {"duration": "2", "wait_for": "[/scan, imu]", "set": "a.b=[1, 2]", "record": "12"}
    wanted = sim_plan(rviz="true", **given)
    assert validate(WorldParameters, wanted.world_parameters).model_dump(exclude_unset=True) == {
        "scenario": "1: a.yaml",
        "layout": "isolated",
        "seed": 0,
        "paused": True,
        "duration": 2.0,
        "wait_for": ["/scan", "imu"],
        "set": ["a.b=[1, 2]"],
        "record": "12",
    }
    assert Path(wanted.rviz_arguments[1]).is_file()


def test_tf_follows_the_namespace_unless_it_is_shared():
    wanted = sim_plan(namespace="/robot1")
    assert wanted.namespace == "robot1"
    assert dict(wanted.remappings) == {"/tf": "tf", "/tf_static": "tf_static"}
    assert not sim_plan(namespace="robot1", shared_tf="true").remappings


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"isolated": "yes"}, "isolated:=yes: should be true or false"),
        ({"seed": "1.5"}, "seed:=1.5: should be a whole number"),
        ({"duration": "long"}, "duration:=long: should be a number"),
        ({"real_time_factor": "-1"}, "real_time_factor:="),
        ({"wait_for": "[a, "}, "should be one value, or a list"),
        ({"ideal": "true"}, "apply only with record"),
        ({"namespace": "my robot"}, "should be a ROS name"),
    ],
)
def test_a_bad_argument_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        sim_plan(**given)


def nav2_plan(bench, entities, top=None, **given):
    scenario = str(bench.write(entities, {}, **top or {}))
    return nav2.plan(defaults(nav2) | {"scenario": scenario} | given, bench.folder)


def test_amcl_gets_a_map_and_the_initial_pose_and_slam_neither(bench):
    wanted = nav2_plan(bench, {"a": ROVER} | WALL)
    (stack,) = wanted.stacks
    assert (stack.namespace, stack.arguments["slam"], stack.remappings) == ("", "False", [])
    assert "resolution: 0.05" in Path(stack.arguments["map"]).read_text()
    assert wanted.simulator["initial_pose"] == "world"
    assert Path(wanted.rviz_arguments[1]).is_file()

    wanted = nav2_plan(bench, {"a": ROVER}, slam="true", rviz="false")
    assert "map" not in wanted.stacks[0].arguments
    assert not wanted.simulator["initial_pose"]
    assert wanted.rviz_arguments is None
    assert nav2_plan(bench, {"a": ROVER}, slam="true", simulator="false").simulator is None


def test_each_robot_gets_a_stack_in_its_namespace(bench):
    stacks = nav2_plan(bench, PAIR, {"tf_trees": "per_robot"}, slam="1", namespace="lab").stacks
    assert [stack.arguments["namespace"] for stack in stacks] == ["lab/a", "lab/b"]
    assert ("/scan", "/lab/b/scan") in stacks[1].remappings


@pytest.mark.parametrize(
    ("entities", "given", "cause"),
    [
        (PAIR, {}, "needs `tf_trees: per_robot`"),
        (WALL, {}, "needs a drive"),
        (PAIR, {"slam": "true", "map": "m.yaml"}, "only without slam"),
        ({"a": ROVER}, {"map": "missing.yaml"}, "no such file"),
        (PAIR, {"simulator": "false", "record": "out"}, "only with the simulator"),
    ],
)
def test_what_nav2_could_not_run_is_refused(bench, entities, given, cause):
    with pytest.raises(InputError, match=cause):
        nav2_plan(bench, entities, **given)
