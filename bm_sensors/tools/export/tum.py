"""The TUM RGB-D benchmark's format: colour, depth and the optical frame's true poses."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from bm_sensors.core.frames import quaternion
from bm_sensors.messages.codec import Message
from bm_sensors.recording.sensor_data import pixels
from bm_sensors.tools.export.cameras import camera_info, color_streams, depth_topic
from bm_sensors.tools.export.output import Output, numbers
from bm_sensors.tools.export.source import ExportSource

_PER_METRE = 5000


def export(source: ExportSource, output: Output) -> int:
    """Write one sequence, and return its number of frames. Without a camera it is only a path."""
    kinds = ("camera", "lidar", "imu", *(mount.type for mount in source.mounts))
    sensor = next((mount for kind in kinds for mount in source.of_type(kind)), None)
    if sensor is None:
        raise source.error("tum needs a sensor that has measured something")
    source.leave_out([sensor], [sensor.type], "tum holds one sensor")
    frames = source.sequence(sensor)
    stamps = [f"{Decimal(frame.middle).scaleb(-9):.6f}" for frame in frames]
    poses = source.true_path(sensor, frames).pose
    rows = (
        f"{stamp} {numbers((*position, *quaternion(rotation)), '.9f')}"
        for stamp, position, rotation in zip(stamps, poses.position, poses.rotation, strict=True)
    )

    def listing(name: str, title: str, columns: str, lines: Iterable[str]) -> None:
        # Readers such as ORB-SLAM's skip exactly three lines.
        output.lines((name,), (f"# {title}", "# bm_sensors", f"# timestamp {columns}", *lines))

    listing("groundtruth.txt", "ground truth trajectory", "tx ty tz qx qy qz qw", rows)
    if sensor.type != "camera":
        return len(frames)
    too_far = 0

    def colour(number: int, image: Message) -> None:
        output.image(("rgb", f"{stamps[number]}.png"), pixels(image))

    def depth(number: int, image: Message) -> None:
        nonlocal too_far
        scaled = np.rint(
            pixels(image) * np.float64(_PER_METRE / (1000 if image.encoding == "16UC1" else 1))
        )
        valid = (scaled > 0) & (scaled < 2**16)
        too_far += bool((np.isfinite(scaled) & (scaled >= 2**16)).any())
        output.image(
            ("depth", f"{stamps[number]}.png"), np.where(valid, scaled, 0).astype(np.uint16)
        )

    streams = color_streams(source, sensor)
    topics = {"rgb": streams[0].topic} if streams else {}
    measured = depth_topic(sensor)
    if measured:
        topics["depth"] = measured
    writers = {"rgb": colour, "depth": depth}
    source.play((topic, frames, writers[kind]) for kind, topic in topics.items())
    lists = {kind: [f"{stamp} {kind}/{stamp}.png" for stamp in stamps] for kind in topics}
    for kind, lines in lists.items():
        listing(f"{kind}.txt", f"{kind} images", "filename", lines)
    if len(lists) == 2:
        output.lines(("associations.txt",), map(" ".join, zip(*lists.values(), strict=True)))
    info = camera_info(source, sensor)
    output.lines(("calibration.txt",), [numbers((*info.k[[0, 4, 2, 5]], *info.d), ".12g")])
    if info.distortion_model == "equidistant":
        output.notes.append("the coefficients in calibration.txt are of an equidistant lens")
    if too_far:
        output.notes.append(f"depths beyond the format's 13.1 m became 0, in {too_far} images")
    return len(frames)
