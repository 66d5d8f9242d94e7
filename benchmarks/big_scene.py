"""The peak memory of a run in a large scene, against Open3D's alone, and of a large camera.

    python benchmarks/big_scene.py

The scene is one PLY mesh of a city of boxes. Our process records a drive with a VLP-16 in it for
one second. The bare one reads the same file with Open3D, and casts one ray. The camera takes one
frame of 12 megapixels, in colour and depth, in a city of 100,000 triangles.
"""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

BARE = """
import open3d
scene = open3d.t.geometry.RaycastingScene()
scene.add_triangles(open3d.t.io.read_triangle_mesh("city.ply"))
scene.cast_rays(open3d.core.Tensor([[0, 0, 1, 1, 0, 0]], open3d.core.float32), nthreads=1)
"""
RECORD = ["-m", "bm_sensors.cli", "record", "scenario.yaml", "-o", "run", "--threads", "1"]
WHEELS = {"radius": 0.05, "separation": 0.3}
ROBOT = {
    "shape": {"cylinder": [0.2, 0.1]},
    "pose": {"xyz": [0, 0, 0.05]},
    "motion": {"type": "drive", "wheels": WHEELS, "commands": [{"t": 0, "linear": 0.2}]},
}
LIDAR = {"device": "vlp16"}
CAMERA = {"type": "camera", "rate": 1, "width": 4032, "height": 3024, "outputs": ["color", "depth"]}


def write_city(path: Path, triangles: int) -> None:
    """Boxes of 1 m² and random heights on a grid of 2 m, which starts 2 m ahead of the origin."""
    import trimesh

    box, index = trimesh.creation.box(bounds=[(0, 0, 0), (1, 1, 1)]), np.arange(triangles // 12)
    side = math.ceil(math.sqrt(len(index)))
    places = np.column_stack((index % side * 2 + 2, index // side * 2 - side, 0 * index))
    sizes = np.ones((len(index), 3))
    sizes[:, 2] = np.random.default_rng(0).uniform(1, 5, len(index))
    vertices = box.vertices * sizes[:, None] + places[:, None]
    faces = box.faces + 8 * index[:, None, None]
    trimesh.Trimesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), process=False).export(path)


def write_scenario(folder: Path, triangles: int, sensor: dict[str, object]) -> None:
    # A child's peak memory starts at its parent's, so another process makes the mesh.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(write_city, folder / "city.ply", triangles).result()
    entities = {"robot": ROBOT, "city": {"shape": {"mesh": "city.ply"}}}
    sensors = {"eye": {"parent": "robot", **sensor}}
    sensors["wheels"] = {"type": "encoder", "parent": "robot", "rate": 50}
    scenario = {"version": 1, "duration": 1, "entities": entities, "sensors": sensors}
    (folder / "scenario.yaml").write_text(json.dumps(scenario))


def peak_megabytes(folder: Path, arguments: list[str]) -> float:
    """Of a Python process of its own."""
    child = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, arguments)
    return usage.ru_maxrss / 1024


def measure(triangles: int) -> tuple[float, float]:
    """Our megabytes, and bare Open3D's."""
    with tempfile.TemporaryDirectory() as name:
        write_scenario(Path(name), triangles, LIDAR)
        return peak_megabytes(Path(name), RECORD), peak_megabytes(Path(name), ["-c", BARE])


def measure_camera() -> float:
    """Megabytes."""
    with tempfile.TemporaryDirectory() as name:
        write_scenario(Path(name), 100_000, CAMERA)
        return peak_megabytes(Path(name), RECORD)


if __name__ == "__main__":
    for count in (1_000_000, 5_000_000):
        ours, bare = measure(count)
        print(f"{count:,} triangles: {ours:.0f} MB against {bare:.0f} MB, {ours / bare:.2f} times")
    print(f"A camera of 12 megapixels: {measure_camera():.0f} MB")
