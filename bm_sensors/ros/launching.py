"""What `launch/sim.launch.py` starts. It needs no `launch`, so that it can be tested anywhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.core.resources import share_folder

# By name: the default and the description.
ARGUMENTS = {
    "scenario": ("", "A scenario file. By default the demo."),
    "isolated": ("false", "Give each sensor a process of its own."),
    "truth": ("", "open or sealed. By default as the scenario says."),
    "rviz": ("false", "Start rviz, with the scenario's own .rviz file if it has one."),
    "namespace": (
        "",
        "For every node, topic and service, apart from /clock, /tf and /diagnostics.",
    ),
    "duration": ("", "Seconds. By default as the scenario says."),
    "real_time_factor": ("", "0 runs unpaced. By default 1, or 0 in lockstep."),
    "lockstep": ("", "A topic after each of whose messages the world waits for a command."),
    "record": ("", "A folder to record into."),
    "key_file": ("", "Where the run's key is written. By default in ~/.ros/bm_sensors."),
}


@dataclass(frozen=True)
class LaunchPlan:
    """The nodes to start: the world node and, if it has arguments, rviz."""

    namespace: str
    world_parameters: dict[str, str | float]
    rviz_arguments: list[str] | None


def plan(arguments: Mapping[str, str]) -> LaunchPlan:
    """Check the launch arguments, which are all text, and say what to start."""
    isolated = _boolean("isolated", arguments["isolated"])
    parameters: dict[str, str | float] = {"layout": "isolated" if isolated else "composed"}
    for name in ("scenario", "truth", "key_file", "lockstep", "record"):
        if arguments[name]:
            parameters[name] = arguments[name]
    for name in ("duration", "real_time_factor"):
        if arguments[name]:
            parameters[name] = _number(name, arguments[name])
    rviz_arguments = None
    if _boolean("rviz", arguments["rviz"]):
        # While truth is sealed, nothing joins a moving robot to `world`.
        frame = "world" if arguments["truth"] == "open" else "odom"
        rviz_arguments = ["-d", str(_rviz_file(arguments["scenario"])), "-f", frame]
    return LaunchPlan(arguments["namespace"], parameters, rviz_arguments)


def _rviz_file(scenario: str) -> Path:
    if scenario and Path(scenario).with_suffix(".rviz").is_file():
        return Path(scenario).with_suffix(".rviz")
    return share_folder() / "config" / "demo.rviz"


def _boolean(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise file_error(f"{name}:={text}", "should be true or false")
    return text.lower() in ("true", "1")


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise file_error(f"{name}:={text}", "should be a number") from None
