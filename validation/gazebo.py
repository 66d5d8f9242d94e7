"""The same robots in the same worlds, here and in real Gazebo, with noise off.

    python validation/gazebo.py PAIRS.json CACHE --gazebo PREFIX [--classic PREFIX] [--only WORD]

PAIRS.json lists the fields of `gazebo_run.Pair`. The prefixes hold conda-forge's `gz-sim` with
`mesalib`, and `gazebo`. Gazebo runs once for each pair, in a network namespace that has only
loopback, and CACHE keeps what it read. This package reads the files as they are.
"""

from __future__ import annotations

import argparse
import base64
import json
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pymap3d
from gazebo_run import RADIUS, RATE, TURN_RATE, Pair, run_gazebo
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.spatial.transform import Rotation

from bm_sensors.scenario.gazebo.tags import ros_name
from bm_sensors.simulation import Simulation

NEAR = 0.02  # m, plus 1 % of the range: Gazebo reads a scan from an image, and so to a pixel


def field(message: dict, path: str) -> np.ndarray:
    """Numbers from either Gazebo's message. Protobuf leaves out zeros."""
    if path in message:
        return np.array(message[path], float).reshape(-1)
    value: object = message
    for name in path.split("."):
        value = value.get(name, 0.0) if isinstance(value, dict) else 0.0
    return np.array(value, float).reshape(-1)


def vector(message: dict, *names: str, axes: str = "xyz") -> np.ndarray:
    """The vector under whichever of these names the message has."""
    return sum(
        np.concatenate([field(message, f"{name}.{axis}") for axis in axes]) for name in names
    )


def time_of(message: dict) -> float:
    """Its stamp in new Gazebo, and 0 in Gazebo Classic, where nothing moves."""
    seconds = field(message, "header.stamp.sec") + field(message, "header.stamp.nsec") / 1e9
    return round(float(seconds[0]) * RATE) / RATE


def ranges(theirs: np.ndarray, ours: np.ndarray) -> str:
    """The share that agree, and the share that do so with a ray next to ours, as at an edge."""
    if theirs.size != ours.size:
        return f"{ours.size} rays, but {theirs.size} in Gazebo"
    theirs = theirs.reshape(ours.shape)
    both = np.isfinite(theirs) & np.isfinite(ours)
    margin = NEAR + 0.01 * np.where(np.isfinite(theirs), theirs, 0)

    def share(low: np.ndarray, high: np.ndarray) -> float:
        return float(((low - margin <= theirs) & (theirs <= high + margin)).mean())

    beside = share(minimum_filter(ours, 3), maximum_filter(ours, 3))
    text = f"{share(ours, ours):.1%} of {ours.size} agree, {beside:.1%} within a ray"
    if both.any():
        gap = np.median(np.abs(theirs[both] - ours[both]))
        text += f"; {both.mean():.0%} hit, median gap {gap * 1000:.1f} mm"
    return text


def their_ranges(message: dict) -> np.ndarray:
    if "data" in message:
        return np.frombuffer(base64.b64decode(message["data"]), "<f4")
    return field(message, "scan.ranges" if "scan.ranges" in message else "ranges")


def our_ranges(values: Mapping[str, np.ndarray]) -> np.ndarray:
    return values["depth"] if "depth" in values else values["range"].T


def imu(message: dict, values: Mapping[str, np.ndarray]) -> str:
    gyro = vector(message, "angularVelocity", "angular_velocity") - values["gyro"]
    accel = vector(message, "linearAcceleration", "linear_acceleration") - values["accel"]
    text = f"gyro {np.linalg.norm(gyro):.1e} rad/s, accel {np.linalg.norm(accel):.1e} m/s²"
    # In Gazebo Classic the ROS plug-in, which is not run, chooses the orientation's frame.
    if "quaternion" in values and "orientation" in message:
        theirs = Rotation.from_quat(vector(message, "orientation", axes="xyzw"))
        turn = theirs.inv() * Rotation.from_quat(values["quaternion"])
        text += f", orientation {np.degrees(turn.magnitude()):.3f}°"
    return text


def gnss(message: dict, values: Mapping[str, np.ndarray]) -> str:
    def either(*names: str) -> float:
        return float(sum(field(message, name)[0] for name in names))

    theirs = [either(f"{name}Deg", f"{name}_deg") for name in ("latitude", "longitude")]
    ours = [values[name] for name in ("latitude_deg", "longitude_deg", "altitude")]
    gap = np.linalg.norm(pymap3d.geodetic2enu(*theirs, either("altitude"), *ours))
    velocity = [either(f"velocity{a.title()}", f"velocity_{a}") for a in ("east", "north", "up")]
    return f"{gap * 1000:.2f} mm, velocity {np.linalg.norm(velocity - values['velocity']):.1e} m/s"


def difference(message: dict, values: Mapping[str, np.ndarray]) -> str:
    """How far one of our measurements is from Gazebo's."""
    if "range" in values or "depth" in values:
        return ranges(their_ranges(message), our_ranges(values))
    if "gyro" in values:
        return imu(message, values)
    if "altitude" in values:
        return gnss(message, values)
    if "pressure" in values:
        return f"{abs(field(message, 'pressure') - values['pressure'])[0]:.3f} Pa"
    if "field" in values:
        theirs = vector(message, "fieldTesla")
        return (
            f"{np.linalg.norm(theirs - values['field']) / np.linalg.norm(theirs):.2%} of the field"
        )
    force, torque = (np.linalg.norm(vector(message, n) - values[n]) for n in ("force", "torque"))
    return f"{force:.1e} N, {torque:.1e} N·m"


def run_here(pair: Pair, times: Mapping[str, float], folder: Path) -> dict[str, Mapping]:
    """The values of each named sensor at its time."""
    turn = 0 if pair.classic else TURN_RATE
    robot = {
        "urdf" if pair.robot.endswith(".urdf") else "sdf": pair.robot,
        "import_sensors": True,
        "pose": {"xyz": pair.pose[:3], "rpy": pair.pose[3:]},
        "motion": {
            "type": "constant",
            "velocity": [turn * RADIUS, 0, 0],
            "angular_velocity": [0, 0, turn],
        },
    }
    scenario = {
        "version": 1,
        "duration": max(times.values()) + 0.1,
        "skip_missing": True,
        "search_paths": pair.search_paths,
        "entities": {"site": {"sdf": pair.world}, "robot": robot},
        "sensors": {name: {"rate": RATE, "bypass": ["noise", "quantization"]} for name in times},
    }
    path = folder / "scenario.yaml"
    path.write_text(json.dumps(scenario))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name, capability in Simulation(path).capabilities().items():
            if name not in times:
                scenario["sensors"][name] = None
            elif capability.type == "lidar":
                scenario["sensors"][name]["integration_time"] = 0  # Gazebo's scans are instant
        path.write_text(json.dumps(scenario))
        simulation = Simulation(path)
    (folder / "warnings.txt").write_text("\n".join(dict.fromkeys(str(w.message) for w in caught)))
    return {m.sensor: m.values for m in simulation.run() if m.stamp / 1e9 == times.get(m.sensor)}


def compare(pair: Pair, prefix: Path, folder: Path) -> None:
    kept = folder / "readings.json"
    folder.mkdir(parents=True, exist_ok=True)
    if not kept.exists():
        kept.write_text(json.dumps(run_gazebo(pair, prefix, folder)))
    readings = {ros_name(name): each for name, each in json.loads(kept.read_text()).items()}
    times = {name: time_of(each["message"]) for name, each in readings.items() if "message" in each}
    ours = run_here(pair, times, folder)
    for name, each in readings.items():
        result = difference(each["message"], ours[name]) if name in times else "Gazebo sent nothing"
        print(f"| {pair.name} | {name} | {each['type']} | {result} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--gazebo", type=Path, metavar="PREFIX", required=True)
    parser.add_argument("--classic", type=Path, metavar="PREFIX")
    parser.add_argument("--only", default="", metavar="WORD")
    options = parser.parse_args()
    for fields in json.loads(options.pairs.read_text()):
        pair = Pair(**fields)
        prefix = options.classic if pair.classic else options.gazebo
        if prefix and options.only in pair.name:
            compare(pair, prefix.absolute(), options.cache.absolute() / pair.name)
