"""A recorded camera's colour images: one stream, or the two of a stereo streams."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.messages.codec import Message
from bm_sensors.recording.mounts import Mount
from bm_sensors.tools.export.source import ExportSource


class ColorStream(NamedTuple):
    """One stream of colour images: its topic, its intrinsics and its pose."""

    topic: str
    info: Message  # its CameraInfo
    pose: Pose  # in the camera's optical frame


def color_streams(source: ExportSource, camera: Mount) -> list[ColorStream]:
    """Return a camera's colour streams, the left first. One that gives only depth has none."""
    settings = camera.settings.camera
    if settings is None or "color" not in settings.outputs:
        return []
    info = camera_info(source, camera)
    streams = [ColorStream(camera.topics[""], info, IDENTITY)]
    if settings.stereo:
        X_LR = Pose(np.array((settings.stereo.baseline, 0.0, 0.0)))
        streams.append(ColorStream(camera.topics["right/image_raw"], info, X_LR))
    return streams


def depth_topic(camera: Mount) -> str | None:
    """Return the topic of a camera's depth images, if it has them."""
    settings = camera.settings.camera
    if settings is None or "depth" not in settings.outputs:
        return None
    return camera.topics.get("depth", camera.topics[""])


def camera_info(source: ExportSource, camera: Mount) -> Message:
    """Return a camera's `CameraInfo` message."""
    topic = camera.topics["camera_info"]
    if camera not in source.camera_infos:
        raise source.error(f"{topic} has no message")
    return source.camera_infos[camera]


def unlabelled_note(names: Collection[str]) -> list[str]:
    """Return a note on the objects that have no class, or nothing if there are none."""
    if not names:
        return []
    listed = ", ".join(sorted(names)[:5])
    if len(names) > 5:
        listed += ", ..."
    return [f"left out the labels of {listed}, which have no class"]
