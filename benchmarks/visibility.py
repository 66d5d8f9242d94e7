"""Times visibility for 100 observers against a bare Open3D `test_occlusions` of the same rays.

    python benchmarks/visibility.py

Each observer is a sensor in the warehouse that tests one ray to every target. Its time covers one
pulse of all of them, from the world's step through the ten stages to their measurements, without
building ROS messages. The bare call takes all the rays at once, and follows each pulse.
"""

from __future__ import annotations

import json
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import open3d
import trimesh
from warehouse import bare_scene, write_warehouse

from bm_sensors.simulation import Simulation

OBSERVERS, PULSES = 100, 15
HALL = ((-29, -19, 0.3), (29, 19, 7.5))


def scenario(kind: str, solid: bool, observers: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
    entities: dict[str, Any] = {"hall": {"shape": {"mesh": "warehouse.ply"}}}
    for n, xyz in enumerate(targets.tolist()):
        signatures = {"visual": {"base": 1}}
        entities[f"t{n:05}"] = {"pose": {"xyz": xyz}, "layer": "targets", "signatures": signatures}
        entities[f"t{n:05}"] |= (
            {"shape": {"box": [0.1] * 3}, "los_targets": [[0, 0, 0]]} if solid else {}
        )
    sensors = {}
    for n, xyz in enumerate(observers.tolist()):
        entities[f"o{n}"] = {"pose": {"xyz": xyz}}
        own = {"parent": f"o{n}", "rate": 100}
        if kind == "signature":
            sensors[f"s{n:03}"] = own | {
                "type": kind,
                "domain": "visual",
                "detection_table": [[1, 1]],
            }
        else:  # whose input pulses once, so that only visibility is timed
            sensors[f"in{n}"] = own | {
                "type": "proximity",
                "rate": 0.1,
                "max_range": 99,
                "layers": ["targets"],
            }
            sensors[f"s{n:03}"] = own | {"type": kind, "input": f"in{n}"}
    return {"version": 1, "entities": entities, "sensors": sensors}


def measure(folder: Path, hall: trimesh.Trimesh, kind: str, solid: bool, count: int) -> np.ndarray:
    """Seconds (pulses, 2) of the simulator and of the bare call."""
    random = np.random.default_rng(1)
    observers, targets = (random.uniform(*HALL, (n, 3)) for n in (OBSERVERS, count))
    (folder / "scenario.yaml").write_text(json.dumps(scenario(kind, solid, observers, targets)))
    simulation = Simulation(folder / "scenario.yaml", threads=1)
    boxes = [
        trimesh.creation.box([0.1] * 3).apply_translation(xyz) for xyz in targets[: count * solid]
    ]
    bare = bare_scene(trimesh.util.concatenate([hall, *boxes]))
    starts, offsets = np.broadcast_arrays(observers[:, None], targets - observers[:, None])
    rays = open3d.core.Tensor(
        np.concatenate((starts, offsets), -1).astype(np.float32).reshape(-1, 6)
    )
    simulation.step()
    seconds = []
    for _ in range(PULSES):
        began = time.perf_counter()
        measurements = simulation.step()
        middle = time.perf_counter()
        bare.test_occlusions(rays, tfar=1, nthreads=1)
        seconds.append((middle - began, time.perf_counter() - middle))

    # The comparison is fair only if both find the same things, surfaces at the very ends aside.
    # The bare call cannot exempt a target's own box, so it is asked again without the boxes, of
    # which a few hide others.
    blocked = bare_scene(hall).test_occlusions(rays, tfar=1).numpy()
    ours, theirs = sum(len(m.values["entity"]) for m in measurements), int((~blocked).sum())
    if abs(ours - theirs) > (0.1 if solid else 0.01) * theirs:
        raise SystemExit(f"{ours} targets are visible, but {theirs} by the bare call")
    return np.array(seconds)


def main() -> None:
    warnings.filterwarnings("ignore", ".*no (sensor uses|line_of_sight)")  # one scene serves both
    with tempfile.TemporaryDirectory() as folder:
        hall = write_warehouse(Path(folder, "warehouse.ply"))
        print(f"{OBSERVERS} observers, one thread, medians of {PULSES} pulses")
        print(f"{'sensor':>14}{'targets':>14}  ours, ms  bare, ms  ratio  growth")
        for kind in ("signature", "line_of_sight"):
            first = None
            for count, shape in ((1000, "points"), (10_000, "points"), (1000, "boxes")):
                seconds = measure(Path(folder), hall, kind, shape == "boxes", count)
                ours, theirs = np.median(seconds, axis=0) * 1000
                ratio, first = np.median(seconds[:, 0] / seconds[:, 1]), first or ours
                times = f"{ours:10.1f}{theirs:10.1f}{ratio:7.2f}{ours / first:8.1f}"
                print(f"{kind:>14}{f'{count} {shape}':>14}{times}")


if __name__ == "__main__":
    main()
