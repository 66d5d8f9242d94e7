"""Runs KISS-ICP on a recorded drive of 100 m with turns, with and without its deskewing.

    python validation/lidar_odometry.py [--device os1_64] [--seeds 3] [--control]

KISS-ICP has its default settings, and sees only the clouds in the measurement bag.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import open3d
import trimesh
from kiss_icp.config import KISSConfig
from kiss_icp.kiss_icp import KissICP
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from street import write_street

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

LENGTH, SPEED, RAMP, HEIGHT = 100.0, 10.0, 3.0, 1.8
TURNS = ((30, 90), (58, -90), (86, 60))  # where along the route, m, and by how many degrees


class Sweep(NamedTuple):
    stamp: float
    xyz: np.ndarray
    seconds: np.ndarray  # of each point, after the stamp


class Errors(NamedTuple):
    """Of the estimated positions, without any alignment but the start."""

    distance: float
    final: float
    height: float  # the vertical part of that
    rms: float


def route() -> np.ndarray:
    """Rows of time, x, y and heading. It starts from rest, and brakes only at the very end."""
    t = np.linspace(0, LENGTH / SPEED + RAMP, 1301)
    speed = SPEED * np.sin(np.pi / 2 * np.minimum(np.minimum(t, t[-1] - t) / RAMP, 1)) ** 2
    along = np.cumsum(speed) * t[1]
    heading = sum(np.radians(by) * (1 + np.tanh((along - at) / 7)) / 2 for at, by in TURNS)
    x, y = (np.cumsum(speed * f(heading)) * t[1] for f in (np.cos, np.sin))
    return np.column_stack((t, x, y, heading))[::25]


def record_drive(folder: Path, device: str, seed: int, seconds: float | None = None) -> Path:
    """The whole route, or its first `seconds`."""
    rows = route()
    write_street(folder / "street.ply", rows[:, 1:3])
    points = [{"t": t, "xyz": [x, y, HEIGHT], "rpy": [0, 0, yaw]} for t, x, y, yaw in rows.tolist()]
    scenario = {
        "version": 1,
        "seed": seed,
        "duration": seconds or points[-1]["t"],
        "step": 0.1,
        "entities": {
            "street": {"shape": {"mesh": "street.ply"}},
            "car": {"motion": {"type": "waypoints", "points": points}},
        },
        "sensors": {"lidar": {"device": device, "parent": "car", "imu": False}},
    }
    (folder / "drive.yaml").write_text(json.dumps(scenario))
    record(compile_scenario(folder / "drive.yaml", threads=1), folder / "out", force=True)
    return folder / "out"


def recorded_sweeps(recording: Path) -> Iterator[Sweep]:
    for cloud in _messages(recording / "measurements", "/lidar"):
        yield Sweep(_seconds(cloud), *_points(cloud))


def bare_sweeps(recording: Path) -> Iterator[Sweep]:
    """A control: the recorded directions, cast by Open3D alone with no skew, noise or loss."""
    mesh, scene = trimesh.load(recording.parent / "street.ply"), open3d.t.geometry.RaycastingScene()
    arrays = (mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    scene.add_triangles(*map(open3d.core.Tensor, arrays))
    times, path, turns = _truth(recording)
    for stamp, xyz, seconds in recorded_sweeps(recording):
        at, unit = np.abs(times - stamp).argmin(), xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
        rays = np.hstack(np.broadcast_arrays(path[at], turns[at].apply(unit))).astype(np.float32)
        ranges = scene.cast_rays(open3d.core.Tensor(rays), nthreads=1)["t_hit"].numpy()
        hit = np.isfinite(ranges)
        yield Sweep(times[at], unit[hit] * ranges[hit, None], 0 * seconds[hit])


def odometry_errors(
    recording: Path, sweeps: Iterable[Sweep], deskew: bool, tolerance: float | None = None
) -> Errors:
    """`tolerance` is the step at which a registration stops, by default KISS-ICP's 0.1 mm."""
    config = KISSConfig()
    if tolerance:
        config.registration.convergence_criterion = tolerance
    config.data.deskew, config.mapping.voxel_size = deskew, config.data.max_range / 100
    config.registration.max_num_threads = 1
    odometry, times, positions = KissICP(config), [], []
    for stamp, xyz, seconds in sweeps:
        odometry.register_frame(xyz, (seconds - seconds.min()) / (np.ptp(seconds) or 1))
        # It deskews to the end of a sweep. A skewed cloud fits best at the middle.
        times.append(stamp + seconds.max() * (1 if deskew else 0.5))
        positions.append(odometry.last_pose[:3, 3])
    true_times, path, turns = _truth(recording)
    path = turns[0].inv().apply(path - path[0])
    errors = positions - np.array([np.interp(times, true_times, axis) for axis in path.T]).T
    distance = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    sizes = np.linalg.norm(errors, axis=1)
    return Errors(distance, sizes[-1], errors[-1, 2], np.sqrt(np.mean(sizes**2)))


def _truth(recording: Path) -> tuple[np.ndarray, np.ndarray, Rotation]:
    messages = _messages(recording / "truth", "/truth/car/odom")
    poses = [(m.pose.pose.position, m.pose.pose.orientation) for m in messages]
    rows = np.array([(p.x, p.y, p.z, q.x, q.y, q.z, q.w) for p, q in poses])
    return np.array([*map(_seconds, messages)]), rows[:, :3], Rotation.from_quat(rows[:, 3:])


def _messages(bag: Path, topic: str) -> list[Any]:
    with AnyReader([bag]) as reader:
        rows = reader.messages([c for c in reader.connections if c.topic == topic])
        return [reader.deserialize(data, connection.msgtype) for connection, _, data in rows]


def _seconds(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def _points(cloud: Any) -> tuple[np.ndarray, np.ndarray]:
    rows, at = cloud.data.reshape(-1, cloud.point_step), {f.name: f.offset for f in cloud.fields}
    xyz, seconds = (
        rows[:, at[n] : at[n] + size].copy().view("<f4") for n, size in (("x", 12), ("time", 4))
    )
    found = np.isfinite(xyz[:, 0])
    return xyz[found].astype(float), seconds[found, 0].astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="os1_64")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--control", action="store_true", help="also try a bare Open3D cast")
    options = parser.parse_args()
    print(f"{'seed':>4}  {'clouds':14}{'driven, m':>10}{'final, m':>10}{'height':>8}{'RMS, m':>8}")
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            recording = record_drive(Path(folder), options.device, seed)
            runs = {"deskewed": (recorded_sweeps, True), "skewed": (recorded_sweeps, False)}
            runs |= {"bare cast": (bare_sweeps, False)} if options.control else {}
            for name, (sweeps, deskew) in runs.items():
                found = odometry_errors(recording, sweeps(recording), deskew)
                figures = "{:10.1f}{:10.2f}{:8.2f}{:8.2f}".format(*found)
                print(f"{seed:4}  {name:14}{figures}", flush=True)


if __name__ == "__main__":
    main()
