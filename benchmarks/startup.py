"""Measures how long a new process takes to start, against another checkout of this project.

    git worktree add ../old 0ddc204
    python benchmarks/startup.py ../old [--live] [--shared FOLDER]

The job is a fleet with a 2D scan, an IMU and odometry each. Where FOLDER has them, these are
TurtleBots in the AWS warehouse, and otherwise the shipped Nav2 rover in a plain hall. The two
checkouts take turns, and each figure is a median.

| Row | Time |
|---|---|
| Python | CPU, until each sensor has measured, after 0.1 s; and until the first step is done |
| `check`, `record` | CPU of the whole command, which records 0.1 s |
| `run`, with `--live` | Wall clock, until a subscriber has the first odometry |
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from lidar import Row, at_most

ROOT = Path(__file__).resolve().parents[1]
TARGETS = {1: 0.6, 50: 0.25}  # by the number of robots, against 0ddc204
COMMAND = ["-m", "bm_sensors.cli"]
SCRIPT = """import sys, time
from bm_sensors.simulation import Simulation

simulation = Simulation(sys.argv[1], threads=1)
for robot in sys.argv[2:]:
    simulation.command(robot, 0.15, 0.75)
delivered = simulation.step()
first_step = time.process_time()
for _ in range(10):
    delivered += simulation.step()
assert len({each.sensor for each in delivered}) >= 3 * len(sys.argv[2:])
print(time.process_time(), first_step)
"""


def turtlebots(shared: Path, names: list[str]) -> dict[str, object]:
    """The scenario's keys for TurtleBots in the AWS warehouse."""
    hall = shared / "data/worlds/aws_small_warehouse/worlds/small_warehouse/small_warehouse.world"
    robot = shared / "data/robots/nav2_tb3/nav2_minimal_tb3_sim/urdf/gz_waffle.sdf.xacro"
    places = np.load(shared / "speed/warehouse.npz")["starts"].tolist()
    changes = {
        "hls_lfcd_lds": {"rate": 10},
        "wheels": {"rate": 50},
        "intel_realsense_r200_depth": None,
        "joint_states": None,
    }
    entities, sensors = {"hall": {"sdf": str(hall)}}, {}
    for name, (x, y) in zip(names, places, strict=False):
        pose = {"xyz": [x, y - 0.2, 0.0442]}
        entities[name] = {"sdf": str(robot), "pose": pose, "import_sensors": True}
        prefix = f"{name}_" if len(names) > 1 else ""
        sensors |= {prefix + sensor: keys for sensor, keys in changes.items()}
    return {"entities": entities, "sensors": sensors}


def rovers(names: list[str]) -> dict[str, object]:
    """The scenario's keys for the shipped rovers, in rows between two walls."""
    robot = ROOT / "config" / "nav2" / "rover.urdf.xacro"
    entities = {
        "near_wall": {"shape": {"box": [0.1, 30, 2]}, "pose": {"xyz": [-2, 4, 1]}},
        "far_wall": {"shape": {"box": [0.1, 30, 2]}, "pose": {"xyz": [20, 4, 1]}},
    }
    for index, name in enumerate(names):
        pose = {"xyz": [2 * (index % 10), 2 * (index // 10), 0]}
        entities[name] = {"urdf": str(robot), "pose": pose, "import_sensors": True}
    return {"entities": entities}


def write_job(folder: Path, shared: Path, robots: int) -> tuple[Path, list[str]]:
    """Write the scenario, and return its path and its robots' names."""
    names = [f"r{index}" for index in range(robots)]
    has_turtlebots = (shared / "speed/warehouse.npz").is_file()
    keys = turtlebots(shared, names) if has_turtlebots else rovers(names)
    path = folder / f"fleet_{robots}.yaml"
    path.write_text(json.dumps({"version": 1, **keys}, indent=1))
    return path, names


def environment_of(checkout: Path) -> dict[str, str]:
    """An environment that imports the package from `checkout`, and may keep its bytecode."""
    path = os.pathsep.join(filter(None, (str(checkout), os.environ.get("PYTHONPATH"))))
    environment = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return environment


def python(checkout: Path, *arguments: object) -> str:
    """Run Python with the package of `checkout`, and return what it prints."""
    line = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        line, cwd=checkout, env=environment_of(checkout), capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def script_seconds(checkout: Path, path: Path, names: list[str]) -> list[float]:
    return [float(word) for word in python(checkout, "-c", SCRIPT, path, *names).split()]


def command_seconds(checkout: Path, arguments: list[object]) -> list[float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    python(checkout, *COMMAND, *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return [after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime]


def first_message_seconds(checkout: Path, arguments: list[object]) -> list[float]:
    import rclpy
    from live_run import listener, subscribe

    arrivals: list[float] = []
    with listener() as node:
        kind = "nav_msgs/msg/Odometry"
        subscribe(node, "/odom", kind, lambda _: arrivals.append(time.monotonic()))
        began = time.monotonic()
        with subprocess.Popen(
            [sys.executable, *COMMAND, "run", *map(str, arguments)],
            cwd=checkout,
            env=environment_of(checkout),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            while not arrivals and process.poll() is None:
                rclpy.spin_once(node, timeout_sec=0.05)
            process.terminate()
    if not arrivals:
        raise SystemExit(f"`run` from {checkout} sent no odometry")
    return [arrivals[0] - began]


def medians(
    other: Path, measure: Callable[[Path], list[float]], repeats: int
) -> Iterator[tuple[float, str]]:
    """For each of the times that `measure` returns, ours over the other's, and both in words."""
    turns = [(measure(ROOT), measure(other)) for _ in range(repeats)]
    for times in np.transpose(turns, (2, 1, 0)).tolist():
        ours, theirs = map(statistics.median, times)
        yield ours / theirs, f"{ours:.2f} s against {theirs:.2f} s"


def rows(
    folder: Path,
    other: Path,
    shared: Path = ROOT.parent / "shared",
    repeats: int = 3,
    live: bool = False,
) -> Iterator[Row]:
    """The figures against the checkout `other`. Scenarios and recordings go in `folder`."""
    for robots, target in TARGETS.items():
        path, names = write_job(folder, shared, robots)
        script = partial(script_seconds, path=path, names=names)
        (ratio, detail), (step_ratio, step_detail) = medians(other, script, repeats)
        yield at_most(f"Start-up, fleet of {robots}", ratio, target, detail)
        yield Row("  to the first step", step_ratio, "", True, step_detail)

    path, _ = write_job(folder, shared, 1)
    record = ["record", path, "--duration", 0.1, "-o", folder / "out", "--force"]
    commands = {
        "check": partial(command_seconds, arguments=["check", path]),
        "record": partial(command_seconds, arguments=record),
    }
    if live:
        commands["run"] = partial(first_message_seconds, arguments=[path])
        commands["run --isolated"] = partial(first_message_seconds, arguments=[path, "--isolated"])
    for name, measure in commands.items():
        for ratio, detail in medians(other, measure, repeats):
            yield Row(f"Start-up of {name}", ratio, "", True, detail)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path, help="the one to compare with")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--live", action="store_true", help="also measure `run`, which needs ROS")
    options = parser.parse_args()
    other, shared = options.checkout.resolve(), options.shared.resolve()
    if not (other / "bm_sensors" / "simulation.py").is_file():
        parser.error(f"{other} is not a checkout of bm_sensors")
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), other, shared, options.repeats, options.live):
            print(f"{row.work:30}{row.value:6.2f}  {row.target:8}{row.detail}", flush=True)


if __name__ == "__main__":
    main()
