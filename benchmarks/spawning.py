"""Spawns and deletes a robot 1,000 times, and checks memory and the draws of the other sensors.

    python benchmarks/spawning.py [--cycles N] [--new-names] [MODE]...

The modes are python, record, live, live-record and isolated. A URDF robot with a drive, a LiDAR and
an IMU drives for two steps at a time, out of the sight of one that is parked. That one's messages
must be those of a run without visitors. Memory is the resident size of all of the run's processes,
as the median over the second tenth of the run and over the last.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bm_sensors.core.resources import share_folder
from bm_sensors.formats.bags.mcap_stream import McapStream
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

MODES = ("python", "record", "live", "live-record", "isolated")
STEP = 0.05
CYCLE = 3 * STEP
ROBOT = {
    "urdf": str(share_folder() / "config" / "nav2" / "rover.urdf.xacro"),
    "import_sensors": True,
}
DRIVING = {"motion": {"commands": [{"t": 0, "linear": 0.3, "angular": 0.3}]}}
IMU_RATE = 100
SENSORS = {  # changes to those of its file
    "imu": {"rate": IMU_RATE, "noise": {"gyro": {"random_walk": 1e-4}}},
    "scan": {"rate": 20},
}
WATCHED = {"/imu": "sensor_msgs/msg/Imu", "/scan": "sensor_msgs/msg/LaserScan"}

Weigh = Callable[[float, float], None]  # takes the simulated seconds and the resident megabytes


def scenario(cycles: int, timeline: list[dict[str, Any]]) -> dict[str, Any]:
    wall = {"shape": {"box": [0.2, 8, 2]}, "pose": {"xyz": [3, 0, 1]}}
    return {
        "version": 1,
        "step": STEP,
        "duration": round(cycles * CYCLE, 6),
        "entities": {"wall": wall, "robot": ROBOT},
        "sensors": SENSORS,
        "timeline": timeline,
    }


def visits(cycles: int, new_names: bool) -> list[dict[str, Any]]:
    timeline = []
    for number in range(cycles):
        name = f"visitor{number}" if new_names else "visitor"
        entity = ROBOT | DRIVING | {"pose": {"xyz": [50 + number % 7, 0, 0]}}
        sensors = {f"{name}_{sensor}": keys for sensor, keys in SENSORS.items()}
        begin, end = round(number * CYCLE, 6), round(number * CYCLE + 2 * STEP, 6)
        timeline.append({"t": begin, "spawn": name, "entity": entity, "sensors": sensors})
        timeline.append({"t": end, "delete": name})
    return timeline


def resident_mb() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def in_python(cycles: int, timeline: list[dict[str, Any]], weigh: Weigh) -> str:
    """The hash of the watched sensors' values. It also prints what a spawn and a deletion cost."""
    simulation = Simulation(scenario(cycles, []), threads=1)
    digest, costs = hashlib.sha256(), []

    def advance(seconds: float) -> None:
        for measurement in simulation.advance(seconds):
            if f"/{measurement.sensor}" in WATCHED:
                digest.update(b"".join(value.tobytes() for value in measurement.values.values()))

    for spawn in timeline[::2]:
        began = time.process_time()
        simulation.spawn(spawn["spawn"], spawn["entity"], spawn["sensors"])
        spawned = time.process_time()
        advance(2 * STEP)
        deleting = time.process_time()
        simulation.delete(spawn["spawn"])
        costs.append((spawned - began, time.process_time() - deleting))
        advance(STEP)
        weigh(simulation.time, resident_mb())
    advance(max(cycles * CYCLE - simulation.time, 0))
    if costs:
        spawn_ms, delete_ms = (1000 * statistics.median(each) for each in zip(*costs, strict=True))
        print(f"a spawn takes {spawn_ms:.1f} ms of CPU time, and a deletion {delete_ms:.1f} ms")
    return digest.hexdigest()


def recorded(cycles: int, timeline: list[dict[str, Any]], weigh: Weigh) -> str:
    """The hash of the watched topics' bytes."""

    def go_on(time: int) -> bool:
        weigh(time / 1e9, resident_mb())
        return True

    digests = {topic: hashlib.sha256() for topic in WATCHED}
    with tempfile.TemporaryDirectory() as folder:
        record(compile_scenario(scenario(cycles, timeline), threads=1), Path(folder), go_on=go_on)
        bag = McapStream(Path(folder, "measurements", "measurements.mcap"))
        for channel, _, message in bag.messages():
            if channel.topic in digests:
                digests[channel.topic].update(message.data)
    return "".join(digest.hexdigest() for digest in digests.values())


def live(cycles: int, timeline: list[dict[str, Any]], weigh: Weigh, mode: str) -> str:
    """The hash of the bytes that this process hears on the watched topics."""
    from live_run import Run, listener, subscribe

    heard: dict[str, list[bytes]] = {topic: [] for topic in WATCHED}
    with tempfile.TemporaryDirectory() as folder, listener() as node:
        path = Path(folder, "scenario.yaml")
        path.write_text(json.dumps(scenario(cycles, timeline)))
        flags: list[object] = ["--real-time-factor", 0, "--key-file", Path(folder, "key")]
        if mode == "isolated":
            flags.append("--isolated")
        if mode == "live-record":
            flags += ["--record", Path(folder, "out")]
        for topic, kind in WATCHED.items():
            subscribe(node, topic, kind, heard[topic].append)
            flags += ["--wait-for", topic]
        run = Run(node, path, *flags)

        def meanwhile() -> None:
            if 0 < len(heard["/imu"]) < 0.99 * cycles * CYCLE * IMU_RATE:
                weigh(len(heard["/imu"]) / IMU_RATE, run.resident_mb())

        run.listen(0.05, meanwhile)
    return "".join(hashlib.sha256(b"".join(each)).hexdigest() for each in heard.values())


def measure(mode: str, cycles: int = 1000, new_names: bool = False) -> dict[str, float]:
    """`growth` should be near 1, and `same_draws` 1."""
    tenths: list[list[float]] = [[] for _ in range(10)]

    def weigh(seconds: float, megabytes: float) -> None:
        tenths[min(int(10 * seconds / (cycles * CYCLE)), 9)].append(megabytes)

    timeline = visits(cycles, new_names)
    alone = in_python if mode == "python" else recorded
    if mode in ("python", "record"):
        found = alone(cycles, timeline, weigh)
    else:
        found = live(cycles, timeline, weigh, mode)
    expected = alone(cycles, [], lambda seconds, megabytes: None)
    early, late = statistics.median(tenths[1]), statistics.median(tenths[-1])
    figures = {"early_mb": early, "late_mb": late, "growth": late / early}
    return figures | {"same_draws": found == expected}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modes", nargs="*", metavar="MODE")
    parser.add_argument("--cycles", type=int, default=1000)
    parser.add_argument("--new-names", action="store_true", help="never use a name again")
    options = parser.parse_args()
    if set(options.modes) - set(MODES):
        parser.error(f"the modes are {', '.join(MODES)}")
    if len(options.modes) != 1:
        # A process for each, or the memory of one would count against the next.
        flags = ["--cycles", str(options.cycles), *["--new-names"] * options.new_names]
        lines = ([sys.executable, __file__, mode, *flags] for mode in options.modes or MODES)
        sys.exit(max(subprocess.run(line, check=False).returncode for line in lines))
    figures = measure(options.modes[0], options.cycles, options.new_names)
    print(f"{options.modes[0]:12}", *(f"{key} {value:.4g}" for key, value in figures.items()))
    sys.exit(figures["growth"] > 1.1 or not figures["same_draws"])
