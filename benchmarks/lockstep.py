"""The job of `closed_loop.py` live in lockstep, beside Gazebo without a ROS bridge.

    python benchmarks/lockstep.py [--gazebo PREFIX] [--world FILE --robot FILE] [--seconds S]

A controller in another process takes every robot's scans, IMU and odometry, and commands them all
at each scan: by rclpy from us, and by gz-transport from Gazebo. The figure is virtual seconds for
each CPU second of the simulator, with all its threads, but without its start or the controller.
The two sides take turns, and a ratio is the median of the rounds.

Gazebo gets the same robot file and the world's visible triangles, and takes steps of 5 ms for the
IMU. It does not wait for the controller, and its robots do not collide with the scenery.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import gazebo
import numpy as np
import trimesh
import xacro
from closed_loop import RATES, ROVER, Job, compiled, names_of, scenario
from lidar import Row
from lxml import etree
from peers import tiles

from bm_sensors.engine.engine import Engine
from bm_sensors.recording.scenery import read_scenery, write_scenery

CONTROLLER = Path(__file__).absolute().with_name("controller.py")
WORLD = """<sdf version="1.9"><world name="hall">
  <physics name="unpaced" type="ignored">
    <max_step_size>0.005</max_step_size><real_time_factor>0</real_time_factor>
  </physics>
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <plugin filename="gz-sim-imu-system" name="gz::sim::systems::Imu"/>
  <plugin filename="gz-sim-sensors-system" name="gz::sim::systems::Sensors">
    <render_engine>ogre2</render_engine>
  </plugin>
  <model name="hall"><static>true</static><link name="hall">{visuals}
    <collision name="floor"><pose>0 0 {floor} 0 0 0</pose>
      <geometry><plane><normal>0 0 1</normal><size>100 100</size></plane></geometry>
    </collision>
  </link></model>
  {robots}
</world></sdf>
"""
Figures = dict[str, float]


def robot_sdf(prefix: Path, folder: Path, path: Path) -> str:
    """A robot's file as SDF. Gazebo converts a URDF by itself."""
    text = xacro.process_file(str(path)).toxml()
    if ".urdf" not in path.suffixes:
        return text
    (folder / "robot.urdf").write_text(text)
    return gazebo.output_of(prefix, folder, "gz sdf -p robot.urdf")


def gazebo_robot(sdf: str, path: Path, name: str, place: list[float]) -> str:
    """The robot's own model, with only the job's sensors and drive, on topics under its name."""
    model = etree.fromstring(sdf).find("model")
    model.set("name", name)

    def put(element: Any, **values: object) -> None:
        for tag, value in values.items():
            for old in element.findall(tag):
                element.remove(old)
            etree.SubElement(element, tag).text = str(value)

    put(model, pose="{} {} {} 0 0 0".format(*place))
    if path == ROVER:  # its weight is ahead of its axle, so it would tip onto its nose
        put(model.find("link/inertial"), pose="-0.04 0 0.05 0 0 0")
    wanted = {"gpu_lidar": ("scan", RATES["lidar"]), "imu": ("imu", RATES["imu"])}
    for sensor in model.findall(".//sensor"):
        if sensor.get("type") in wanted:
            topic, rate = wanted.pop(sensor.get("type"))
            put(sensor, topic=f"/{name}/{topic}", update_rate=rate)
        else:
            sensor.getparent().remove(sensor)
    for plugin in model.findall("plugin"):
        if plugin.get("name").endswith("DiffDrive"):
            put(plugin, topic=f"/{name}/cmd_vel", odom_topic=f"/{name}/odom")
            put(plugin, odom_publish_frequency=RATES["odometry"])
        else:
            model.remove(plugin)
    for uri in model.iter("uri"):
        inside = uri.text.strip().rpartition("://")[2]
        uri.text = str(next(at / inside for at in path.parents if (at / inside).exists()))
    return etree.tostring(model, encoding="unicode")


def write_gazebo_world(prefix: Path, folder: Path, job: Job) -> None:
    """Write `hall.sdf`, with the job's robots and a mesh for each of its fixed shapes."""
    engine, names = Engine(compiled(job)), names_of(job)
    model, bodies = engine.scenario.model, engine.world.bodies
    write_scenery(folder / "scene.npz", model, bodies)
    scene = read_scenery(folder / "scene.npz")
    parts = [
        trimesh.Trimesh(scene.vertices, scene.triangles[scene.shape == shape])
        for shape in np.flatnonzero(~scene.moves)
    ]
    if "shape" in job["entities"]["hall"]:  # the generated hall, which is one large mesh
        parts = tiles(parts[0])
    entities = {name: job["entities"][name] for name in names}
    first = entities[names[0]]
    path = Path(first.get("urdf") or first["sdf"])
    sdf = robot_sdf(prefix, folder, path)
    robots = [gazebo_robot(sdf, path, name, each["pose"]["xyz"]) for name, each in entities.items()]
    floor = first["pose"]["xyz"][2] + model.entities[names[0]].drive.ground_level
    world = WORLD.format(visuals=gazebo.visuals(folder, parts), floor=floor, robots="".join(robots))
    (folder / "hall.sdf").write_text(world)


def ours(path: Path, names: list[str], seconds: float) -> Figures:
    prefixes = [f"/{name}" for name in names] if len(names) > 1 else [""]
    run = [sys.executable, "-m", "bm_sensors.cli", "run", path, "--threads", "1"]
    run += ["--lockstep", f"{prefixes[0]}/scan", "--key-file", path.with_name("key")]
    line = [sys.executable, CONTROLLER, "ros", str(seconds), ",".join(prefixes), *run]
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    done = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return checked("bm_sensors", done.stdout, len(names))


def theirs(prefix: Path, folder: Path, names: list[str], seconds: float) -> Figures:
    prefixes = ",".join(f"/{name}" for name in names)
    line = ["python", CONTROLLER, "gazebo", seconds, prefixes, *gazebo.SERVER, "hall.sdf"]
    return checked("Gazebo", gazebo.output_of(prefix, folder, '"$@"', *line), len(names))


def checked(side: str, output: str, robots: int) -> Figures:
    """The controller's figures, if it got the job's messages and its commands were obeyed."""
    found = json.loads(output.splitlines()[-1])
    expected = robots * sum(RATES.values())
    if abs(found["rate"] / expected - 1) > 0.05 or not 0.11 < found["speed"] < 0.19:
        raise SystemExit(f"{side} did not do the job, of {expected} messages a second: {found}")
    return found


def rows(
    folder: Path,
    prefix: Path | None,
    world: Path | None = None,
    robot: Path | None = None,
    seconds: float = 60,
    rounds: int = 3,
) -> Iterator[Row]:
    """For 1 robot, and for 10 over a fifth of the `seconds`. Without Gazebo, only our speed."""
    for count, span in ((1, seconds), (10, seconds / 5)):
        job, path = scenario(count, world, robot), folder / "job.yaml"
        path.write_text(json.dumps(job, indent=1))
        names, work = names_of(job), f"Lockstep, {count} robot{'s' * (count > 1)}"
        if prefix is None:
            speed = median(ours(path, names, span)["per_cpu"] for _ in range(rounds))
            yield Row(work, speed, "", True, "virtual seconds a CPU second")
            continue
        write_gazebo_world(prefix, folder, job)
        pairs = [
            (ours(path, names, span), theirs(prefix, folder, names, span)) for _ in range(rounds)
        ]
        # The median ranges differ a little, as the robots are not at the same point of a circle.
        if abs(pairs[0][0]["range"] / pairs[0][1]["range"] - 1) > 0.2:
            raise SystemExit(f"the two do not see the same scene: {pairs[0]}")
        ratio = median(own["per_cpu"] / peer["per_cpu"] for own, peer in pairs)
        cpu, wall = (
            " against ".join(
                f"{median(each[key] for each in side):.3g}" for side in zip(*pairs, strict=True)
            )
            for key in ("per_cpu", "per_wall")
        )
        detail = f"{cpu} virtual seconds a CPU second; {wall} times real time"
        yield Row(f"{work}, against Gazebo", ratio, "≥ 4", ratio >= 4, detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gazebo", type=Path, metavar="PREFIX", dest="prefix")
    parser.add_argument("--world", type=Path, help="as for closed_loop.py")
    parser.add_argument("--robot", type=Path, help="likewise")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(scratch), **vars(parser.parse_args())):
            print(f"{row.work:38}{row.value:7.2f}  {row.target:7}{row.detail}", flush=True)
