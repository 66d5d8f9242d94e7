"""Flies a multirotor on fixed rotor speeds, here and in real Gazebo, and compares the two paths.

    python validation/multirotor.py MODEL.sdf FOLDER --gazebo PREFIX --hover SPEED

The model needs Gazebo's motor plug-ins on four rotors, of which the first two turn anticlockwise.
SPEED is the rotor speed at which it hovers. PREFIX holds conda-forge's `gz-sim`. Each flight begins
in the air with the rotors at rest, and lasts 2 s.
"""

from __future__ import annotations

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
from gazebo_run import Pair, gazebo_environment, parse_sdf, remove, run_offline
from lxml import etree
from scipy.spatial.transform import Rotation

from bm_sensors.simulation import Simulation

SECONDS = 2
GRAVITY = 9.8
# By name: each rotor's share of the hover speed, and the wind towards +x in m/s.
FLIGHTS = {
    "climb": ((1.1, 1.1, 1.1, 1.1), 0),
    "wind": ((1, 1, 1, 1), 5),
    "roll": ((0.999, 1.001, 1.001, 0.999), 0),
    "yaw": ((1.05, 1.05, 0.95, 0.95), 0),
}
WORLD = """<sdf version="1.9"><world name="default">
  <physics name="p" type="dart"><max_step_size>0.001</max_step_size></physics>
  <gravity>0 0 -{gravity}</gravity><wind><linear_velocity>{wind} 0 0</linear_velocity></wind>
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <plugin filename="gz-sim-triggered-publisher-system" name="gz::sim::systems::TriggeredPublisher">
    <input type="gz.msgs.WorldStatistics" topic="/stats"/>
    <output type="gz.msgs.Actuators" topic="/drone/speeds">velocity: {speeds}</output></plugin>
</world></sdf>"""
ODOMETRY = """<plugin filename="gz-sim-odometry-publisher-system"
  name="gz::sim::systems::OdometryPublisher"><dimensions>3</dimensions>
  <odom_topic>/pose</odom_topic></plugin>"""
# The world starts paused, so the speeds are there before its first step.
RUN = """gz sim -s -v 2 world.sdf > log 2>&1 &
until gz topic -l | grep -q /drone/speeds; do sleep 1; done
gz topic -e --json-output -t /pose > poses.txt &
gz topic -e -n 5 -t /drone/speeds
gz service -s /world/default/control --reqtype gz.msgs.WorldControl --reptype gz.msgs.Boolean \
    --timeout 60000 --req "pause: true, multi_step: $1"
until [ "$(wc -l < poses.txt)" -ge "$2" ]; do sleep 1; done
"""


def in_gazebo(options: argparse.Namespace, name: str, speeds: list[float], wind: float) -> dict:
    """Return Gazebo's poses by millisecond, each as a position and a rotation."""
    folder = (options.folder / name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    pair = Pair(name, str(options.model.absolute()), "", [], options.search_path)
    environment = gazebo_environment(pair, options.gazebo, folder)
    model = parse_sdf(run_offline('gz sdf -p "$1"', environment, pair.robot)).find("model")
    model.set("name", "drone")
    remove(model, "pose | .//visual | .//sensor | .//robotNamespace")
    for topic in model.iter("commandSubTopic"):
        topic.text = "speeds"
    model.append(etree.fromstring(ODOMETRY))
    world = etree.fromstring(WORLD.format(gravity=GRAVITY, wind=wind, speeds=speeds))
    world.find("world").append(model)
    (folder / "world.sdf").write_bytes(etree.tostring(world))
    run_offline(RUN, environment, str(SECONDS * 1000 + 100), str(SECONDS * 50))
    poses = {}
    for line in (folder / "poses.txt").read_text().splitlines()[: SECONDS * 50]:
        message = json.loads(line)
        stamp, pose = message["header"]["stamp"], message["pose"]
        time = int(stamp.get("sec", 0)) * 1000 + stamp.get("nsec", 0) // 10**6
        position = np.array([pose["position"].get(axis, 0) for axis in "xyz"])
        poses[time] = position, Rotation.from_quat([pose["orientation"].get(k, 0) for k in "xyzw"])
    return poses


def compare(options: argparse.Namespace, name: str, shares: tuple, wind: float) -> None:
    speeds = [share * options.hover for share in shares]
    theirs = in_gazebo(options, name, speeds, wind)
    motion = {"type": "dynamics", "commands": [{"t": 0, "rotor_speeds": speeds}]}
    scenario = {
        "version": 1,
        "step": 0.001,
        "search_paths": options.search_path,
        "skip_missing": True,
        "environment": {"gravity": GRAVITY, "wind_east": wind},
        "entities": {
            "drone": {"sdf": str(options.model), "import_sensors": True, "motion": motion}
        },
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        simulation = Simulation(scenario)
    start = simulation.true_state("drone").position.copy()
    end = max(theirs)
    simulation.advance(end / 1000)
    ours = simulation.true_state("drone")
    position, rotation = theirs[end]
    gap = np.linalg.norm(ours.position - start - position)
    angle = (rotation.inv() * Rotation.from_matrix(ours.rotation)).magnitude()
    print(
        f"{name:6} Gazebo moved {np.linalg.norm(position):.3f} m and turned "
        f"{np.degrees(rotation.magnitude()):.2f}°; ours is off by {gap * 1000:.1f} mm "
        f"and {np.degrees(angle):.2f}°"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gazebo", type=Path, required=True)
    parser.add_argument("--hover", type=float, required=True)
    parser.add_argument("--search-path", action="append", default=[])
    options = parser.parse_args()
    for name, (shares, wind) in FLIGHTS.items():
        compare(options, name, shares, wind)


if __name__ == "__main__":
    main()
