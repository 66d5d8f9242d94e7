"""Times the recording of a noisy 1 kHz IMU against a bare loop that writes the same messages.

    python benchmarks/imu.py

The recording's time covers the world, all ten stages, the encoding and both bags. The bare loop
makes each message of both bags with `rosbags`, serialises it and writes it: the IMU's from plain
numbers, and the few of the world ready-made. Times are CPU seconds, and the ratio is the median
of rounds that alternate between the two.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Reader, StoragePlugin, Writer

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

SCENARIO = """
version: 1
duration: {seconds}
entities:
  cart: {{motion: {{type: constant, velocity: [2, 0, 0], angular_velocity: [0, 0, 0.5]}}}}
sensors:
  imu:
    type: imu
    parent: cart
    pose: {{xyz: [0.1, 0, 0.2]}}
    rate: 1000
    noise:
      gyro: {{density: 1.7e-4, random_walk: 1.9e-5}}
      accel: {{density: 2.0e-3, random_walk: 3.0e-3}}
    saturation: {{gyro: [-35, 35], accel: [-157, 157]}}
    latency: {{mean: 0.002, jitter: 0.0002}}
"""
Row = tuple[str, str, int, Callable[[], Any]]  # topic, type, time, and what makes the message


def maker(m: Any) -> Callable[[], Any]:
    codec, kind = codec_in_use(), type(m)
    if m.__msgtype__ not in ("sensor_msgs/msg/Imu", "bm_sensors/msg/MeasurementInfo"):
        return lambda: m
    header, stamp, vector = type(m.header), type(m.header.stamp), codec.vector
    sec, nanosec, frame = m.header.stamp.sec, m.header.stamp.nanosec, m.header.frame_id
    if hasattr(m, "sequence"):
        end, delivery = ((t.sec, t.nanosec) for t in (m.capture_end, m.delivery))
        rest = (m.calibration_revision, m.flags)
        return lambda: kind(
            header(stamp(sec, nanosec), frame), m.sequence, stamp(*end), stamp(*delivery), *rest
        )
    gyro, accel = ((v.x, v.y, v.z) for v in (m.angular_velocity, m.linear_acceleration))
    return lambda: kind(
        header(stamp(sec, nanosec), frame),
        m.orientation,
        m.orientation_covariance,
        vector(*gyro),
        m.angular_velocity_covariance,
        vector(*accel),
        m.linear_acceleration_covariance,
    )


def read_back(recording: Path) -> list[Row]:
    rows = []
    for bag in ("measurements", "truth"):
        with Reader(recording / bag) as reader:
            for c, stamp, data in reader.messages():
                message = codec_in_use().deserialize(data, c.msgtype)
                rows.append((c.topic, c.msgtype, stamp, maker(message)))
    return rows


def write_bare(folder: Path, rows: list[Row], topics: set[tuple[str, str]]) -> None:
    store = codec_in_use().typestore
    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        connections = {t: bag.add_connection(t, kind, typestore=store) for t, kind in topics}
        for topic, kind, stamp, make in rows:
            bag.write(connections[topic], stamp, store.serialize_cdr(make(), kind))


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def measure(seconds: float = 10, rounds: int = 5) -> dict[str, float]:
    """`ratio` is the recording's time over the bare loop's, which should be at most 2."""
    with tempfile.TemporaryDirectory() as name:
        folder, ours, bare = Path(name), [], []
        (path := folder / "imu.yaml").write_text(SCENARIO.format(seconds=seconds))
        record(compile_scenario(path), folder / "first")
        rows = read_back(folder / "first")
        topics = {row[:2] for row in rows}
        for turn in range(rounds):
            ours.append(cpu_seconds(record, compile_scenario(path), folder / f"ours{turn}"))
            bare.append(cpu_seconds(write_bare, folder / f"bare{turn}", rows, topics))
    return {
        "ratio": statistics.median(a / b for a, b in zip(ours, bare, strict=True)),
        "recorded_s": statistics.median(ours),
        "bare_s": statistics.median(bare),
        "real_time_factor": seconds / statistics.median(ours),
        "messages": len(rows),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=5)
    for key, value in measure(**vars(parser.parse_args())).items():
        print(f"{key:18}{value:.5g}")
