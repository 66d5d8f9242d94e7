"""A recorded camera's colour images: one stream, or the two of a stereo pair."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.messages.codec import Message
from bm_sensors.recording.mounts import Mount
from bm_sensors.tools.export.source import ExportSource


class Eye(NamedTuple):
    topic: str
    info: Message  # its CameraInfo
    pose: Pose  # in the camera's optical frame


def eyes(source: ExportSource, camera: Mount) -> list[Eye]:
    """The left one first. A camera that gives only depth has none."""
    found = []
    if "color" in camera.settings["outputs"]:
        found.append(Eye(camera.topics[""], camera_info(source, camera), IDENTITY))
    if stereo := camera.settings["stereo"]:
        X_LR = Pose(np.array((stereo["baseline"], 0.0, 0.0)))
        found.append(found[0]._replace(topic=camera.topics["right/image_raw"], pose=X_LR))
    return found


def depth_topic(camera: Mount) -> str | None:
    has_depth = "depth" in camera.settings["outputs"]
    return camera.topics.get("depth", camera.topics[""]) if has_depth else None


def camera_info(source: ExportSource, camera: Mount) -> Message:
    if (topic := camera.topics["camera_info"]) not in source.camera_infos:
        raise source.error(f"{topic} has no message")
    return source.camera_infos[topic]


def unlabelled_note(names: Collection[str]) -> list[str]:
    listed = ", ".join(sorted(names)[:5]) + ", ..." * (len(names) > 5)
    return [f"left out the labels of {listed}, which have no class"] if names else []
