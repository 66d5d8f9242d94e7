"""Runs a scenario live: `ros2 launch bm_sensors sim.launch.py scenario:=robot.yaml`."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from bm_sensors.ros.launching import ARGUMENTS, plan


def start_nodes(context: LaunchContext) -> list[Action]:
    """The world node and, if it is asked for, rviz."""
    wanted = plan({name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS})
    # With its type given, a path such as "2024: a.yaml" is not parsed as YAML.
    parameters = {
        name: ParameterValue(
            value, value_type=list[str] if isinstance(value, list) else type(value)
        )
        for name, value in wanted.world_parameters.items()
    }
    nodes = [
        Node(
            package="bm_sensors",
            executable="world_node",
            namespace=wanted.namespace or None,
            parameters=[parameters],
            remappings=wanted.remappings,
            output="screen",
            on_exit=Shutdown(),
        )
    ]
    if wanted.rviz_arguments:
        nodes.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=wanted.namespace or None,
                arguments=wanted.rviz_arguments,
                parameters=[{"use_sim_time": True}],
                remappings=wanted.remappings,
            )
        )
    return nodes


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the nodes once their values are known."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start_nodes)])
