"""The `world_node` and `sensor_node` executables, and the child of an isolated run."""

from __future__ import annotations

import os
import secrets
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NoReturn, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from bm_sensors.core.errors import RunError, file_error, unknown
from bm_sensors.core.process import exit_status
from bm_sensors.core.settings import validate
from bm_sensors.engine.sensor_runner import SensorRunner, new_sensor_runners
from bm_sensors.formats.yaml_file import Document
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.ros.dds.transport import needs_large_segment
from bm_sensors.ros.observer import Observer
from bm_sensors.ros.options import RunOptions, ScenarioParameters, SensorParameters, WorldParameters
from bm_sensors.ros.remote.sensor import RemoteSensor
from bm_sensors.ros.run import LiveRun, live_engine
from bm_sensors.ros.services import speed
from bm_sensors.ros.session import named_node, new_node, session
from bm_sensors.ros.truth_transport import key_path
from bm_sensors.scenario.compiled import Scenario

P = TypeVar("P", bound=ScenarioParameters)
ViewerFactory = Callable[[Scenario, RunOptions], AbstractContextManager[Observer | None]]
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


def world_main(viewer_if_asked: ViewerFactory) -> NoReturn:
    """Run the `world_node` executable, which takes its settings from ROS parameters."""
    with exit_status(), session(sys.argv, large_messages=True, large_inputs=True) as ros:
        parameters = _parameters("world", WorldParameters)
        scenario = parameters.compile()
        for warning in scenario.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        engine = live_engine(scenario, parameters)
        with viewer_if_asked(scenario, parameters) as viewer:
            LiveRun(_node("world", parameters), engine, parameters, ros, sys.argv, viewer).run()
    sys.exit(0)


def sensor_main() -> NoReturn:
    """Run the `sensor_node` executable, which joins a world node with one sensor."""
    with exit_status(), session(sys.argv, large_messages=True) as (stop, discovery):
        parameters = _parameters("sensor_node", SensorParameters)
        scenario = parameters.compile()
        runner = _sensor_runner(scenario, parameters.sensor)
        node = _node(parameters.sensor, parameters)
        remote = RemoteSensor(node, scenario, runner, key_path(parameters.key_file, node))
        remote.run(lambda: stop.requested, discovery)
    sys.exit(0)


def child_main(
    scenario: Scenario, sensor: str, key_file: str, arguments: list[str], parent: int
) -> None:
    """Run one sensor of an isolated run, as a child of the process with the id `parent`."""
    with exit_status():
        runner = _sensor_runner(scenario, sensor)
        # The world's request to end can come after the session, while DDS is still taking leave.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with session(arguments, needs_large_segment(runner.specs)) as (stop, discovery):
            remote = RemoteSensor(named_node(sensor), scenario, runner, Path(key_file))
            remote.run(lambda: stop.requested or os.getppid() != parent, discovery)
            if os.getppid() != parent:
                raise RunError(f"the world node is gone, so the sensor '{sensor}' ends")


def _parameters(name: str, model: type[P]) -> P:
    """Read the parameters through a short-lived node, as one of them names a sensor's node."""
    probe = Node(
        name,
        # Declaring a parameter publishes its value, so that goes where nobody can be listening.
        cli_args=["--ros-args", "-r", f"/parameter_events:=/_unheard_{secrets.token_hex(8)}"],
        automatically_declare_parameters_from_overrides=True,
        enable_rosout=False,
        start_parameter_services=False,
    )
    given = {key: p.value for key, p in probe.get_parameters_by_prefix("").items()}
    probe.destroy_node()
    values: dict[str, object] = {}
    for key, value in given.items():
        if key not in model.model_fields:
            if not key.startswith(_ROS_OWN):
                # Not an error, because a parameter file may address every node with /**.
                print("warning: " + unknown("parameter", key, model.model_fields), file=sys.stderr)
        elif value != "":
            one_of_a_list = isinstance(value, str) and model.model_fields[key].default == []
            values[key] = [value] if one_of_a_list else value
    with Document("", places={(): ("ROS parameters", None)}).locating():
        return validate(model, values)


def _node(name: str, parameters: ScenarioParameters) -> Node:
    """A node that shows its parameters, except for those that may hold a seed or a pose."""
    node = new_node(name)
    hidden = {"set", "seed", speed.NAME}  # the run declares the last, as it can change
    fixed = ParameterDescriptor(read_only=True, dynamic_typing=True)
    for key, value in parameters.model_dump(exclude_unset=True, exclude=hidden).items():
        node.declare_parameter(key, value, fixed, ignore_override=True)
    return node


def _sensor_runner(scenario: Scenario, sensor: str) -> SensorRunner:
    if sensor not in scenario.sensors:
        raise file_error(scenario.path, unknown("sensor", sensor, scenario.sensors))
    if scenario.sensors[sensor].in_world:
        raise file_error(
            scenario.path, f"'{sensor}' runs in the world node, so it needs no sensor_node"
        )
    return new_sensor_runners(scenario, codec_in_use(), [sensor])[sensor]
