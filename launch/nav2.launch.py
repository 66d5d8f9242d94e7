"""Runs a scenario with Nav2 and rviz: `ros2 launch bm_sensors nav2.launch.py`."""

import atexit
import shutil
import tempfile
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, SetRemap
from launch_ros.substitutions import FindPackageShare

from bm_sensors.ros.launching import TF_IN_NAMESPACE
from bm_sensors.tools.nav2 import ARGUMENTS, plan


def include(path: Path, arguments: dict[str, str], *before: Action) -> Action:
    """Include a launch file, which sees only these arguments, as ours have the same names."""
    included = IncludeLaunchDescription(str(path), launch_arguments=arguments.items())
    return GroupAction([*before, included], forwarding=False)


def start_nodes(context: LaunchContext) -> list[Action]:
    """The simulator, and Nav2 and rviz for each robot."""
    bringup = Path(FindPackageShare("nav2_bringup").perform(context), "launch", "bringup_launch.py")
    folder = tempfile.mkdtemp(prefix="bm_sensors_map_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    wanted = plan(given, Path(folder))

    actions = []
    if wanted.simulator:
        actions.append(include(Path(__file__).with_name("sim.launch.py"), wanted.simulator))
    for stack in wanted.stacks:
        remappings = [SetRemap(*pair) for pair in stack.remappings]
        actions.append(include(bringup, stack.arguments, *remappings))
        if wanted.rviz_arguments:
            actions.append(
                Node(
                    package="rviz2",
                    executable="rviz2",
                    namespace=stack.namespace or None,
                    arguments=wanted.rviz_arguments,
                    parameters=[{"use_sim_time": True}],
                    remappings=TF_IN_NAMESPACE,
                )
            )
    return actions


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the nodes once their values are known."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start_nodes)])
