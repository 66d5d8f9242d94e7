"""Times a 64 × 1024 scan among 20 walking people, against the same scan without them.

    python benchmarks/people.py

The LiDAR rides on the robot of `config/crowd.yaml`, whose hall has so few triangles that the people
weigh most, and then through the benchmarks' detailed warehouse. It also times a new seed.
"""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lidar import Row, scans_of, write_scenario
from warehouse import write_warehouse

from bm_sensors.core.resources import share_folder
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

SHIPPED = share_folder() / "config" / "crowd.yaml"
WARM_UP = 5  # scans, in which the figure's frames are built


def against_nobody(name: str, folder: Path, keys: dict[str, Any], scans: int) -> Row:
    """`keys` are those of a scenario that has no people yet."""
    runs = []
    for count in (0, 20):
        path = folder / f"people_{count}.yaml"
        path.write_text(json.dumps(keys | {"crowd": keys.get("crowd", {}) | {"count": count}}))
        runs.append(scans_of(path, 1, time.process_time))
    seconds = np.array([[next(run)[:2] for run in runs] for _ in range(WARM_UP + scans)])[WARM_UP:]
    (alone, empty_world), (among, world) = seconds.transpose(1, 2, 0)
    ratio = float(np.median(among / alone))
    whole = np.median((among + world) / (alone + empty_world))
    detail = f"{np.median(among) * 1000:.1f} ms against {np.median(alone) * 1000:.1f} ms"
    detail += f"; {whole:.2f} with the world's steps"
    return Row(f"64 × 1024 with 20 people, {name}", ratio, "≤ 2", ratio <= 2, detail)


def new_seed() -> Row:
    simulation, seconds = Simulation(SHIPPED), []
    for seed in range(20):
        began = time.process_time()
        simulation.reset(seed=seed)
        seconds.append(time.process_time() - began)
    median = float(np.median(seconds)) * 1000
    return Row("A new seed with 20 people and 6 props, ms", median, "≤ 20", median <= 20, "")


def rows(scans: int = 100) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_warehouse(folder / "warehouse.ply")
        detailed = json.loads(write_scenario(folder, 64, 1024).read_text())
        lidar = detailed["sensors"]["lidar"] | {"parent": "robot", "pose": {"xyz": [0, 0, 0.8]}}
        shipped = compile_scenario(SHIPPED).resolved()
        things = {k: v for k, v in shipped["entities"].items() if "random_pose" not in v}
        hall = {"version": 1, "step": shipped["step"], "entities": things}
        yield against_nobody("shipped hall", folder, hall | {"sensors": {"lidar": lidar}}, scans)
        # The people keep to the three aisles around the cart's path.
        detailed["crowd"] = {"area": [[-15, -7], [15, 7]]}
        yield against_nobody("detailed hall", folder, detailed, scans)
    yield new_seed()


if __name__ == "__main__":
    for row in rows():
        print(f"{row.work}: {row.value:.2f} (target {row.target}) {row.detail}")
