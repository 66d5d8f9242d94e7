"""For `gazebo.py`: runs a robot in a world in real Gazebo, and keeps one message of each sensor.

The world's models are made static and the robot's joints fixed, and noise is removed. In new
Gazebo the robot rides a turntable, so that its pose is known at every time without comparing two
physics engines. In Gazebo Classic it rests, and only the sensors that need no display are read.
"""

from __future__ import annotations

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

RATE = 2.0  # Hz, of every sensor
TURN_RATE = 0.5  # rad/s
RADIUS = 0.2  # m, from the robot's origin to the turntable's axis on its left
_NEW_TYPES = ("gpu_lidar", "gpu_ray", "depth", "depth_camera", "rgbd", "rgbd_camera", "imu")
_NEW_TYPES += ("navsat", "gps", "magnetometer", "air_pressure", "force_torque")
_CLASSIC_TYPES = ("ray", "imu", "gps")
_SYSTEMS = ("Physics", "Sensors", "Imu", "NavSat", "AirPressure", "ForceTorque", "Magnetometer")
# Without these, new Gazebo gives gauss, and takes the world's axes for north, east and down.
_TESLA = "<use_units_gauss>false</use_units_gauss><use_earth_frame_ned>false</use_earth_frame_ned>"
_ACTIVATE = 'for hook in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$hook"; done\n'
_NETWORK = "ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo || exit\n"
# Each takes the topics as arguments, and writes their messages to 0.txt, 1.txt and so on.
_RUN_NEW = """gz sim -s -r -v 3 --wait-for-assets --headless-rendering world.sdf > log 2>&1 &
for topic; do
    timeout 60 gz topic -e --json-output -n 3 -t "$topic" > "${#listeners[@]}.txt" &
    listeners+=($!)
done
wait "${listeners[@]}"
"""
_RUN_CLASSIC = """gzserver --verbose world.sdf > log 2>&1 &
until gz topic -l | grep -q /sensed; do sleep 2; done
for topic; do
    file="$((count++)).txt"
    for attempt in 1 2 3; do [ -s "$file" ] || timeout 20 gz topic -d 3 -e "$topic" > "$file"; done
done
"""


@dataclass(frozen=True)
class Pair:
    """A robot, as plain URDF or SDF, at x, y, z, roll, pitch and yaw in a world."""

    name: str
    robot: str
    world: str
    pose: list[float]
    search_paths: list[str]
    classic: bool = False


def run_gazebo(pair: Pair, prefix: Path, folder: Path) -> dict[str, dict]:
    """By sensor name, its `type` and, if it sent any, a `message`."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = gazebo_environment(pair, prefix, folder)
    robot = parse_sdf(run_offline('gz sdf -p "$1"', environment, pair.robot))
    sensors = _prepare_robot(robot.find("model"), pair)
    (folder / "model.sdf").write_bytes(etree.tostring(robot))
    (folder / "model.config").write_text('<model><sdf version="1.7">model.sdf</sdf></model>')
    document = parse_sdf(Path(pair.world).read_bytes())
    _prepare_world(document.find("world"), pair)
    _set(etree.SubElement(document.find("world"), "include"), "uri", folder)
    (folder / "world.sdf").write_bytes(etree.tostring(document))

    run_offline(
        _RUN_CLASSIC if pair.classic else _RUN_NEW,
        environment,
        *(sensor.pop("listen") for sensor in sensors.values()),
    )
    for index, sensor in enumerate(sensors.values()):
        text = (folder / f"{index}.txt").read_text()
        (folder / f"{index}.txt").unlink()
        if text.strip():
            last = _classic_message(text) if pair.classic else json.loads(text.splitlines()[-1])
            sensor["message"] = last
    return sensors


def gazebo_environment(pair: Pair, prefix: Path, folder: Path) -> dict[str, str]:
    marks = [
        Path(path).rglob(name)
        for path in pair.search_paths
        for name in ("model.config", "package.xml")
    ]
    found = ":".join(sorted({str(mark.parent.parent) for each in marks for mark in each}))
    environment = dict.fromkeys(("SDF_PATH", "GZ_SIM_RESOURCE_PATH", "GAZEBO_MODEL_PATH"), found)
    return environment | {
        "CONDA_PREFIX": str(prefix),
        "PATH": f"{prefix}/bin:/usr/sbin:/usr/bin:/bin",
        "HOME": str(folder),
        "MODELS": found,
        "GZ_IP": "127.0.0.1",
        "IGN_IP": "127.0.0.1",
        "GAZEBO_IP": "127.0.0.1",
        "LIBGL_ALWAYS_SOFTWARE": "1",
    }


def run_offline(script: str, environment: dict[str, str], *arguments: str) -> bytes:
    """Runs with loopback alone. The end of the script ends all that it started."""
    alone = [
        "unshare",
        "--map-root-user",
        "--net",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]
    offline = 'export GAZEBO_MODEL_DATABASE_URI= GAZEBO_MODEL_PATH="$GAZEBO_MODEL_PATH:$MODELS"\n'
    line = [*alone, "bash", "-c", _NETWORK + _ACTIVATE + offline + script, "gazebo", *arguments]
    options = {"env": environment, "cwd": environment["HOME"], "timeout": 300}
    return subprocess.run(line, stdout=subprocess.PIPE, check=False, **options).stdout


def parse_sdf(text: bytes) -> etree._Element:
    parser = etree.XMLParser(recover=True, remove_comments=True)
    return etree.fromstring(text[text.index(b"<sdf") :], parser)


def _set(parent: etree._Element, tag: str, value: object) -> None:
    remove(parent, tag)
    etree.SubElement(parent, tag).text = str(value)


def remove(parent: etree._Element, path: str) -> None:
    for element in parent.xpath(path):
        element.getparent().remove(element)


def _anchor_files(root: etree._Element, file: str) -> None:
    """The world is run from another folder, so relative paths become absolute."""
    for uri in root.iter("uri"):
        if "://" not in (uri.text or "://") and (Path(file).parent / uri.text.strip()).exists():
            uri.text = str(Path(file).parent / uri.text.strip())


def _drop_missing_meshes(robot: etree._Element, pair: Pair) -> None:
    """Gazebo refuses a world that names a file which it cannot find."""
    for uri in robot.xpath(".//mesh/uri"):
        name = Path(uri.text.strip()).name
        if not any(any(Path(folder).rglob(name)) for folder in pair.search_paths):
            remove(uri, "ancestor::visual | ancestor::collision")


def _prepare_world(world: etree._Element, pair: Pair) -> None:
    world.set("name", "default")
    remove(world, ".//plugin | gui | physics | .//sensor | include[contains(uri, 'http')]")
    _anchor_files(world, pair.world)
    for model in world.xpath("model | include"):
        _set(model, "static", "true")
    for system in () if pair.classic else _SYSTEMS:
        library = {"NavSat": "navsat", "ForceTorque": "forcetorque", "AirPressure": "air-pressure"}
        names = f'filename="gz-sim-{library.get(system, system.lower())}-system"'
        names += f' name="gz::sim::systems::{system}"'
        inside = _TESLA if system == "Magnetometer" else ""
        world.append(etree.fromstring(f"<plugin {names}>{inside}</plugin>"))


def _prepare_robot(robot: etree._Element, pair: Pair) -> dict[str, dict]:
    robot.set("name", "sensed")
    remove(robot, ".//plugin | .//noise | .//static | .//joint/axis | .//joint/axis2")
    _anchor_files(robot, pair.robot)
    _drop_missing_meshes(robot, pair)
    _set(robot, "pose", " ".join(map(str, pair.pose)))
    for joint in robot.iter("joint"):
        joint.set("type", "fixed")
    children = set(robot.xpath("joint/child/text()"))
    root = next(name for name in robot.xpath("link/@name") if name not in children)
    ends = f"<parent>world</parent><child>{root}</child>"
    if pair.classic:
        robot.append(etree.fromstring(f'<joint name="table" type="fixed">{ends}</joint>'))
    else:
        remove(robot, ".//link/collision")
        axis = (
            f'<pose relative_to="__model__">0 {RADIUS} 0 0 0 0</pose><axis><xyz>0 0 1</xyz></axis>'
        )
        robot.append(etree.fromstring(f'<joint name="table" type="revolute">{ends}{axis}</joint>'))
        names = 'filename="gz-sim-joint-controller-system" name="gz::sim::systems::JointController"'
        speed = f"<joint_name>table</joint_name><initial_velocity>{TURN_RATE}</initial_velocity>"
        robot.append(etree.fromstring(f"<plugin {names}>{speed}</plugin>"))

    sensors = {}
    for sensor in list(robot.iter("sensor")):
        name, kind = sensor.get("name"), sensor.get("type")
        if kind not in (_CLASSIC_TYPES if pair.classic else _NEW_TYPES):
            sensor.getparent().remove(sensor)
            continue
        _set(sensor, "update_rate", RATE)
        _set(sensor, "always_on", "true")
        _set(sensor, "topic", f"/sensed/{len(sensors)}")
        listen = sensor.findtext("topic") + ("/depth_image" if kind.startswith("rgbd") else "")
        if pair.classic:
            remove(sensor, "topic")
            tail = {"ray": "/scan", "imu": "/imu", "gps": ""}[kind]
            listen = f"/gazebo/default/sensed/{sensor.getparent().get('name')}/{name}{tail}"
        sensors[name] = {"type": kind, "listen": listen}
    return sensors


def _classic_message(text: str) -> dict[str, list[float]]:
    """The numbers of the first message in protobuf's text format, by their dotted path."""
    fields: dict[str, list[float]] = {}
    path: list[str] = []
    for line in text.strip().split("\n\n")[0].splitlines():
        if line.endswith("{"):
            path.append(line.split()[0])
        elif line.strip() == "}":
            path.pop()
        elif number := re.fullmatch(r"\s*(\w+): (-?(?:inf|nan|\d\S*))", line):
            fields.setdefault(".".join([*path, number[1]]), []).append(float(number[2]))
    return fields
