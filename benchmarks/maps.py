"""The time and memory that a large map or heightmap takes to start.

    python benchmarks/maps.py [--terrain]

The map has 4,000 × 4,000 cells of 5 cm, with ragged walls as SLAM draws them. The terrain has
4,097 × 4,097 pixels, and takes minutes. In each, a drive with a LiDAR is recorded for one second by
a process of its own. The figures are that process's CPU time, imports included, and peak memory.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

ROOM = 100  # cells from wall to wall


def slam_map(folder: Path, side: int = 4000) -> dict[str, object]:
    """Rooms of 5 m at 20° to the grid, with walls about two cells thick."""
    y, x = (np.mgrid[:side, :side] - side // 2).astype(np.float32)
    cos, sin = np.cos(np.radians(20)), np.sin(np.radians(20))
    across = np.minimum(
        (x * cos + y * sin + ROOM / 2) % ROOM, (y * cos - x * sin + ROOM / 2) % ROOM
    )
    walls = across + np.random.default_rng(0).normal(0, 0.5, across.shape) < 2
    Image.fromarray(np.where(walls, 0, 254).astype(np.uint8)).save(folder / "map.pgm")
    keys = {"image": "map.pgm", "resolution": 0.05, "origin": [-side / 40, -side / 40, 0]}
    (folder / "map.yaml").write_text(json.dumps(keys))
    return {"place": {"map": "map.yaml"}}


def terrain(folder: Path, side: int = 4097) -> dict[str, object]:
    """Rolling hills, 2 km wide, with a ball on them."""
    waves = np.sin(np.linspace(-20, 20, side))
    Image.fromarray((32767 * (1 + np.outer(waves, waves))).astype(np.uint16)).save(folder / "z.png")
    hills = {"heightmap": "z.png", "size": [2048, 2048, 20]}
    ball = {"shape": {"sphere": 0.2}, "pose": {"xyz": [3, 0, 0.5]}, "motion": {"type": "dynamics"}}
    return {"place": {"shape": hills, "pose": {"xyz": [0, 0, -10]}}, "ball": ball}


def measure(large_terrain: bool = False) -> dict[str, float]:
    """CPU seconds and megabytes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts at its parent's, so another process makes the image.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            entities = process.submit(terrain if large_terrain else slam_map, folder).result()
        entities["robot"] = {
            "shape": {"cylinder": [0.2, 0.1]},
            "pose": {"xyz": [0, 0, 0.05]},
            "motion": {
                "type": "drive",
                "wheels": {"radius": 0.05, "separation": 0.3},
                "commands": [{"t": 0, "linear": 0.2, "angular": 1}],
            },
        }
        sensors = {"scan": {"device": "rplidar_a2", "parent": "robot"}}
        scenario = {"version": 1, "duration": 1, "entities": entities, "sensors": sensors}
        (folder / "scenario.yaml").write_text(json.dumps(scenario))
        line = [sys.executable, "-m", "bm_sensors.cli", "record", "scenario.yaml", "-o", "run"]
        child = subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, line)
    return {"seconds": usage.ru_utime + usage.ru_stime, "megabytes": usage.ru_maxrss / 1024}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--terrain", action="store_true", help="the heightmap, not the map")
    for key, value in measure(parser.parse_args().terrain).items():
        print(f"{key:12}{value:.4g}")
