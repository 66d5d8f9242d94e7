"""What `init` prints: what it wrote, how the robot is commanded, and what to run next."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from bm_sensors.formats.text import read_text
from bm_sensors.messages.codec import distribution
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.topics import (
    actuation_topics,
    command_topics,
    controller_topics,
    twist_takers,
    twist_type,
)

_MESSAGES = {
    "forward": "std_msgs/msg/Float64MultiArray",
    "trajectory": "trajectory_msgs/msg/JointTrajectory",
    "hardware": "sensor_msgs/msg/JointState",
}
_SIMULATION_SWITCH = re.compile(
    r"""<xacro:arg\s+name=["']((?:is_|use_)?(?:sim|simulation|gazebo|gz|ignition)(?:_mode)?)["']"""
    r"""\s+default=["'](?:false|0)["']""",
    re.IGNORECASE,
)


def summary(scenario: Scenario, output: Path, is_ideal: bool, lacks: list[str]) -> Iterator[str]:
    """Yield the lines to print once the scenario is written. `lacks` are the profile's errors."""
    sensors = scenario.sensors
    listed = f"the sensors {', '.join(sensors)}" if sensors else "no sensors"
    yield f"Wrote {output}, with {listed}."
    if is_ideal:
        yield "They have only the errors that the robot's file gives."
    elif lacks:
        yield "Its comments say which errors were added, but `fidelity: realistic` needs more:"
        yield from (f"  {line}" for line in lacks)
    else:
        yield "Its comments say which errors were added, so that `fidelity: realistic` passes."
    yield from _commands(scenario)
    yield from _unused_switches(scenario)
    file = shlex.quote(str(output))
    steps = {
        f"bm-sensors run {file} --view": "see it in a browser, and drive it there",
        f"bm-sensors run {file}": "publish its topics for your stack",
        f"bm-sensors check {file}": "list its sensors and topics",
    }
    yield "Next:"
    width = max(map(len, steps))
    yield from (f"  {command:{width}}  # {purpose}" for command, purpose in steps.items())


def _commands(scenario: Scenario) -> Iterator[str]:
    model = scenario.model
    takers = twist_takers(model)
    lines = []
    for entity, topic in command_topics(model).items():
        kind = twist_type(takers[entity].cmd_vel.type, distribution())
        lines.append(f"{entity} obeys geometry_msgs/msg/{kind} on {_absolute(topic)}.")
    for entity, _, kind, topic in controller_topics(model):
        lines.append(f"{entity} obeys {_MESSAGES[kind]} on {_absolute(topic)}.")
    if not lines:
        for entity, kind, topic in actuation_topics(model):
            lines.append(f"{entity} takes commands for its {kind} on {_absolute(topic)}.")
    yield from lines or ["Nothing obeys commands yet. The file says how to add a `motion`."]


def _absolute(topic: str) -> str:
    return "/" + topic.removeprefix("/")


def _unused_switches(scenario: Scenario) -> Iterator[str]:
    """Many descriptions have their sensors and drive only when told that they are simulated."""
    for entity in scenario.model.entities.values():
        if entity.robot is None or entity.robot.gazebo_elements:
            continue
        for name in _switches(entity.robot.files):
            if name not in entity.settings.xacro_args:
                yield f"The robot's own sensors and drive may need --xacro-arg {name}=true."


def _switches(files: Iterable[Path]) -> list[str]:
    texts = (read_text(file) for file in files if file.suffix == ".xacro")
    return list(dict.fromkeys(name for text in texts for name in _SIMULATION_SWITCH.findall(text)))
