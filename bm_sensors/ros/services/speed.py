"""The world node's `real_time_factor`, the one parameter that can change during a run."""

from __future__ import annotations

from collections.abc import Sequence

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from bm_sensors.core.errors import InputError
from bm_sensors.ros.live_pacing import LivePacing

NAME = "real_time_factor"


def offer_speed(node: Node, pacing: LivePacing, factor: float) -> None:
    """Declare the parameter with the value `factor`, and have `pacing` follow it."""

    def on_set(parameters: Sequence[Parameter]) -> SetParametersResult:
        for parameter in parameters:
            if parameter.name == NAME:
                try:
                    pacing.set_real_time_factor(parameter.value)
                except InputError as error:
                    return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    # Dynamically typed, because `ros2 param set` sends 2 as an integer.
    about = "Simulated seconds for each second of the wall clock. 0 is unpaced."
    descriptor = ParameterDescriptor(description=about, dynamic_typing=True)
    node.declare_parameter(NAME, factor, descriptor, ignore_override=True)
    node.add_on_set_parameters_callback(on_set)
