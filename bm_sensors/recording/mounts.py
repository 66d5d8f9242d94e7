"""`truth/sensors.json`: where each sensor is, so that its true path needs none of the inputs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import file_error
from bm_sensors.core.frames import Pose
from bm_sensors.recording.settings import StoredSensorSettings
from bm_sensors.scenario.compiled import Scenario


@dataclass(frozen=True, eq=False)
class Mount:
    """A recorded sensor's place, topics and settings.

    `nominal` and `true` are poses of its messages' frame in a body of `/truth/state`, without and
    with its misalignment.
    """

    name: str
    body: int
    nominal: Pose
    true: Pose
    topics: dict[str, str]  # by suffix, such as "depth"; its main topic is under ""
    settings: StoredSensorSettings

    @property
    def type(self) -> str:
        """The sensor's type, such as "lidar"."""
        return self.settings.type


def write_mounts(path: Path, scenario: Scenario) -> None:
    """Write the place, topics and settings of each of the scenario's sensors."""
    entries = {}
    for name, sensor in scenario.sensors.items():
        topics = {"": sensor.topic or "", **sensor.other_topics}
        entries[name] = {
            "body": sensor.nominal.body,
            "nominal": matrix(sensor.nominal.offset).tolist(),
            "true": matrix(sensor.true.offset).tolist(),
            "topics": {tail: "/" + topic.removeprefix("/") for tail, topic in topics.items()},
            "settings": sensor.settings.model_dump(mode="json"),
        }
    path.write_text(json.dumps(entries, indent=1) + "\n", encoding="utf-8")


def read_mounts(path: Path) -> dict[str, Mount]:
    """Read the mounts by sensor. Raises `InputError` if the file is missing or damaged."""
    try:
        entries = json.loads(path.read_text(encoding="utf-8"))
        return {name: _mount(name, entries[name]) for name in sorted(entries)}
    except OSError as error:
        raise file_error(path, f"cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError) as error:
        raise file_error(path, f"damaged: {error!r:.200}") from None


def matrix(pose: Pose) -> Floats:
    """Return poses as matrices [R | p] of shape (..., 3, 4)."""
    return np.concatenate((pose.rotation, pose.position[..., None]), -1)


def _mount(name: str, entry: dict[str, Any]) -> Mount:
    rows = np.array((entry["nominal"], entry["true"]), float).reshape(2, 3, 4)
    poses = Pose(rows[..., 3], rows[..., :3])
    settings = StoredSensorSettings.model_validate(entry["settings"])
    return Mount(name, int(entry["body"]), poses[0], poses[1], entry["topics"], settings)
