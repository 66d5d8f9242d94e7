"""Runs an hour of simulated time live and unpaced, and checks its memory and its sample counts.

    python benchmarks/endurance.py [--isolated]

A robot circles in a room while the run is recorded and this process subscribes. Every message must
arrive, with its stamp on the sensor's schedule to a nanosecond. Memory is the resident size of all
of the run's processes, as the median over the second tenth of the run and over the last.
"""

from __future__ import annotations

import argparse
import statistics
import struct
import sys
import tempfile
from array import array
from pathlib import Path

import numpy as np
from live_run import Run, listener, subscribe

SCENARIO = """
version: 1
step: 0.1
georeference: {latitude_deg: 45, longitude_deg: 10}
entities:
  room: {shape: {box: [20, 20, 6]}}
  robot: {motion: {type: constant, velocity: [0.5, 0, 0], angular_velocity: [0, 0, 0.25]}}
sensors:
  imu:
    type: imu
    parent: robot
    rate: 100
    noise: {gyro: {density: 1.7e-4, random_walk: 1.9e-5}}
    latency: {mean: 0.002, jitter: 0.0002}
  gps: {type: gnss, parent: robot, rate: 1, noise: {horizontal: {stddev: 1}}}
  scan:
    type: lidar
    parent: robot
    pose: {xyz: [0, 0, 0.3]}
    rate: 3
    noise: {range: {stddev: 0.01}}
"""
TOPICS = {
    "/imu": ("sensor_msgs/msg/Imu", 100),
    "/gps": ("sensor_msgs/msg/NavSatFix", 1),
    "/scan": ("sensor_msgs/msg/LaserScan", 3),
}


def stamp(data: bytes) -> int:
    seconds, nanoseconds = struct.unpack_from("<4xiI", data)
    return int(seconds * 10**9 + nanoseconds)


def measure(seconds: int = 3600, isolated: bool = False) -> dict[str, float]:
    """`growth` should be near 1, and every `missing` and `off_schedule` 0."""
    stamps = {topic: array("q") for topic in TOPICS}
    tenths: list[list[float]] = [[] for _ in range(10)]

    def weigh() -> None:
        if stamps["/imu"] and (share := stamps["/imu"][-1] / 1e9 / seconds) < 0.99:
            tenths[int(share * 10)].append(run.resident_mb())

    with tempfile.TemporaryDirectory() as folder, listener() as node:
        (path := Path(folder, "scenario.yaml")).write_text(SCENARIO)
        flags = ["--real-time-factor", 0, "--duration", seconds, "--record", Path(folder, "out")]
        for topic, (kind, _) in TOPICS.items():
            subscribe(node, topic, kind, lambda data, to=stamps[topic]: to.append(stamp(data)))
            flags += ["--wait-for", topic]
        run = Run(node, path, *flags, *["--isolated"] * isolated)
        run.listen(0.02, weigh)
    early, late = statistics.median(tenths[1]), statistics.median(tenths[-1])
    found = {"real_time_factor": run.speed, "early_mb": early, "late_mb": late}
    found["growth"] = late / early
    for topic, (_, rate) in TOPICS.items():
        heard = np.array(stamps[topic])
        errors = heard - np.arange(len(heard)) * 10**9 // rate
        found[f"{topic} heard"] = len(heard)
        found[f"{topic} missing"] = seconds * rate - len(heard)
        found[f"{topic} off_schedule"] = int((np.abs(errors) > 1).sum())
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=int, default=3600)
    parser.add_argument("--isolated", action="store_true")
    figures = measure(**vars(parser.parse_args()))
    for key, value in figures.items():
        print(f"{key:20}{value:.6g}")
    wrong = any(value for key, value in figures.items() if key.endswith(("missing", "schedule")))
    sys.exit(wrong or figures["growth"] > 1.1)
