"""What `launch/sim.launch.py` starts. It needs no `launch`, so that it can be tested anywhere.

Its arguments are the parameters of `world_node`, and so the options of `bm-sensors run`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import InputError, file_error
from bm_sensors.core.resources import expand_home, share_folder
from bm_sensors.core.settings import validate
from bm_sensors.ros.options import WorldParameters
from bm_sensors.scenario.source import parse_override

_SCHEMAS = WorldParameters.model_json_schema()["properties"]
del _SCHEMAS["layout"]  # which `isolated` chooses

# By name: the default and the description. An empty value leaves the parameter's own default.
ARGUMENTS = {name: ("", " ".join(key["description"].split())) for name, key in _SCHEMAS.items()} | {
    "isolated": ("false", "Give each sensor a process of its own."),
    "rviz": ("false", "Start rviz, with the scenario's own .rviz file if it has one."),
    "namespace": ("", "For every node, topic and service, apart from /clock and /diagnostics."),
    "shared_tf": ("false", "Keep /tf and /tf_static outside the namespace."),
}

# Nav2's convention: tf follows the node's namespace, and the frames have no prefix.
TF_IN_NAMESPACE = [("/tf", "tf"), ("/tf_static", "tf_static")]

Parameter = str | bool | int | float | list[str]


@dataclass(frozen=True)
class LaunchPlan:
    """The nodes to start: the world node and, if it has arguments, rviz."""

    namespace: str
    remappings: list[tuple[str, str]]
    world_parameters: dict[str, Parameter]
    rviz_arguments: list[str] | None


def plan(arguments: Mapping[str, str]) -> LaunchPlan:
    """Check the launch arguments, which are all text, and say what to start."""
    isolated = boolean("isolated", arguments["isolated"])
    parameters: dict[str, Parameter] = {"layout": "isolated" if isolated else "composed"}
    for name, schema in _SCHEMAS.items():
        if arguments[name]:
            parameters[name] = _parse(name, arguments[name], schema)
    try:
        validate(WorldParameters, parameters)
    except InputError as error:
        named = (replace(p, key=(), file=f"{p.key[0]}:=") if p.key else p for p in error.problems)
        raise InputError(*named) from None

    namespace = arguments["namespace"].strip("/")
    if not re.fullmatch(r"([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", namespace, re.ASCII):
        raise file_error(f"namespace:={namespace}", "should be a ROS name, such as robot1")
    remappings = [] if boolean("shared_tf", arguments["shared_tf"]) else TF_IN_NAMESPACE
    rviz_arguments = None
    if boolean("rviz", arguments["rviz"]):
        # While truth is sealed, nothing joins a moving robot to `world`.
        frame = "world" if arguments["truth"] == "open" else "odom"
        rviz_arguments = ["-d", str(_rviz_file(arguments["scenario"])), "-f", frame]
    return LaunchPlan(namespace, remappings, parameters, rviz_arguments)


def boolean(name: str, text: str) -> bool:
    """Read a launch argument that is true or false."""
    if text.lower() not in ("true", "false", "1", "0"):
        raise file_error(f"{name}:={text}", "should be true or false")
    return text.lower() in ("true", "1")


def _parse(name: str, text: str, schema: Mapping[str, Any]) -> Parameter:
    """Read an argument as the type that its JSON schema gives."""
    kinds = {choice.get("type") for choice in schema.get("anyOf", [schema])}
    if "boolean" in kinds:
        return boolean(name, text)
    if "array" in kinds:
        return _list(name, text)
    try:
        if "integer" in kinds:
            return int(text)
        if "number" in kinds:
            return float(text)
    except ValueError:
        wanted = "a whole number" if "integer" in kinds else "a number"
        raise file_error(f"{name}:={text}", f"should be {wanted}") from None
    return text


def _list(name: str, text: str) -> list[str]:
    """One value, or several as a YAML list, since a launch argument cannot be repeated."""
    if not text.startswith("["):
        return [text]
    try:
        values = parse_override(f"{name}={text}").value
    except InputError:
        values = None
    if not (isinstance(values, list) and values and all(isinstance(v, str) for v in values)):
        raise file_error(f"{name}:={text}", "should be one value, or a list such as ['a', 'b']")
    return values


def _rviz_file(scenario: str) -> Path:
    if scenario and expand_home(scenario).with_suffix(".rviz").is_file():
        return expand_home(scenario).with_suffix(".rviz")
    return share_folder() / "config" / "demo.rviz"
