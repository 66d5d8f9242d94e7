"""One sensor as its file gives it, for the reader of its type."""

from __future__ import annotations

from dataclasses import dataclass

from bm_sensors.core.frames import Pose
from bm_sensors.formats.description import GazeboElement
from bm_sensors.formats.sdf.shapes import read_pose
from bm_sensors.scenario.gazebo.plugins import identity
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Tags


class LeftOutError(Exception):
    """Something in the file has no counterpart here. The argument says why."""


@dataclass(frozen=True)
class GazeboSensor:
    """A `<sensor>` and the Gazebo Classic plug-in that publishes it. Either may be absent."""

    sensor: Tags
    plugin: Tags
    placement: GazeboElement  # which link or joint carries it
    robot: GazeboRobot

    @property
    def kind(self) -> str:
        """Gazebo's type for the sensor."""
        return self.sensor.element.get("type")

    @property
    def ros1(self) -> bool:
        """Whether a ROS 1 plug-in publishes it."""
        return bool(self.plugin) and not self.plugin.exact

    def published_by(self, *libraries: str) -> bool:
        """Return whether the plug-in's identity holds one of these words."""
        return bool(self.plugin) and any(w in identity(self.plugin.element) for w in libraries)

    def pose(self) -> Pose:
        """Return the sensor's frame in its link."""
        return self.placement.origin @ pose_in(self.sensor)


def pose_in(holder: Tags) -> Pose:
    """Return the `<pose>` of an element, or the identity."""
    pose = holder.first("pose")
    pose.take()
    return read_pose(pose.element if pose else None)
