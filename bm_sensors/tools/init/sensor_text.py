"""The `sensors` of a first scenario: those that `init` adds, and the errors of all."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from bm_sensors.scenario.gazebo.tags import Keys
from bm_sensors.tools.init.devices import named_device, names_of
from bm_sensors.tools.init.flow import flow, one_line
from bm_sensors.tools.init.realism import Realism, SensorErrors
from bm_sensors.tools.init.robot import RobotEquipment

PLAIN_IMU: Keys = {"type": "imu", "parent": "robot", "rate": 100}
# By the sensor's name: its type, the names of its link, and its other keys.
_GUESSES: dict[str, tuple[str, str, Keys]] = {
    "scan": ("lidar", "scan|laser|lidar", {"rate": 10, "max_range": 12}),
    "imu": ("imu", "(^|_)imu", {"rate": 100}),
}
_FITTING = re.compile("mount|bracket|plate|holder|tower|stand|leg|support", re.IGNORECASE)
_GUESSED = "A guess from the link's name, as the file describes no sensor."
_WIDTH = 100
_NO_ERRORS = SensorErrors({}, [])


def sensors_of(equipment: RobotEquipment, realism: Realism | None) -> Iterator[str]:
    """Yield the lines for one robot's sensors. Without `realism`, it adds no errors."""
    found = equipment.imported
    own: dict[str, Keys] = {}
    wheels = equipment.measured.joints() if equipment.measured else []
    kinds = {sensor.keys["type"] for sensor in found.sensors.values()}
    if wheels:
        own["wheels"] = {"type": "encoder", "parent": "robot", "rate": 50, "joints": wheels}
    elif found.robot.movable and not found.drive and "joint_state" not in kinds:
        own["joint_states"] = {"type": "joint_state", "parent": "robot", "rate": 50}
    guesses = dict(_guesses(equipment, devices=realism is not None))
    own |= guesses
    if not (own or found.sensors or found.drive):
        own["imu"] = PLAIN_IMU

    entries = list(sensor_entries(own, realism, guessed=guesses))
    yield ""
    if found.sensors:
        yield "# Imported:"
        for name, sensor in found.sensors.items():
            yield f"#   {name}: {_summary(sensor.keys)}"
        yield "# Keys under the same name change an imported sensor, and null removes it."
        cameras = [name for name, each in found.sensors.items() if each.keys["type"] == "camera"]
        if cameras:
            yield "# A camera takes most of a recording's time and space. To run without one:"
            yield f"#   --set sensors.{cameras[0]}=null"
        if not entries:
            yield "# sensors:"
            yield f"#   {next(iter(found.sensors))}: {{latency: {{mean: 0.01}}}}"
    yield from entries


def sensor_entries(
    own: Mapping[str, Keys], realism: Realism | None, guessed: Mapping[str, Keys] | None = None
) -> Iterator[str]:
    """Yield the `sensors` key, with the scenario's `own` sensors and the errors of all."""
    errors = realism.sensors if realism else {}
    if own or errors:
        yield "sensors:"
    if errors:
        yield "  # `init --ideal` leaves these errors out. Latencies are estimates, and so are the"
        yield "  # figures that `bm-sensors devices NAME` marks so. Prefer your own data sheets."
    previous = None
    for name in dict.fromkeys((*own, *errors)):
        added, remarks = errors.get(name, _NO_ERRORS)
        keys = own.get(name, {}) | added
        if guessed and name in guessed:
            remarks = [_GUESSED, *remarks]
        if (keys, remarks) == previous:
            yield f"  {flow(name)}: {flow(keys)}  # likewise"
            continue
        previous = keys, remarks
        yield from (f"  # {one_line(remark)}" for remark in remarks)
        yield from _entry(name, keys, "  ")


def _entry(name: str, value: object, indent: str) -> Iterator[str]:
    """One line if that fits, or else one for each key."""
    line = f"{indent}{flow(name)}: {flow(value)}"
    if len(line) <= _WIDTH or not isinstance(value, dict):
        yield line
        return
    yield f"{indent}{flow(name)}:"
    for key, inner in value.items():
        yield from _entry(key, inner, indent + "  ")


def _summary(keys: Keys) -> str:
    topic = keys["topic"]
    if keys["type"] == "camera":
        tail = "image_raw" if "color" in keys["outputs"] else "depth"
        topic = keys.get("topics", {}).get(tail, f"{topic}/{tail}")
    return f"{keys['type']} at {keys['rate']:g} Hz on /{topic}"


def _guesses(equipment: RobotEquipment, *, devices: bool) -> Iterator[tuple[str, Keys]]:
    """A LiDAR and an IMU on links that are named so, for a robot without `<sensor>` elements."""
    found = equipment.imported
    robot = found.robot.description
    if any(extension.element.tag == "sensor" for extension in robot.gazebo_elements):
        return
    kinds = {sensor.keys["type"] for sensor in found.sensors.values()}
    links = [link for link in found.robot.links if " " not in link]
    for name, (kind, pattern, usual) in _GUESSES.items():
        if kind in kinds or name in found.names:
            continue
        choices: list[tuple[str, str | None]] = [("", None)]
        choices += [(link, None) for link in links if re.search(pattern, link.lower())]
        named = [
            (link, named_device(names_of(robot, link), kind))
            for link in links
            if not _FITTING.search(link)
        ]
        choices += [(link, device) for link, device in named if device]
        link, device = choices[-1]
        mount = {"parent": f"robot/{link}", "frame": link}
        if device and devices:
            yield name, {"device": device} | mount
        elif link:
            yield name, {"type": kind} | mount | usual
