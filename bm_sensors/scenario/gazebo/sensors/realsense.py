"""The RealSense plug-in for Gazebo Classic, which publishes four cameras of its model.

It finds them by name: its `<prefix>`, and then `color`, `depth`, `ired1` or `ired2`.
"""

from __future__ import annotations

from dataclasses import dataclass

from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.plugins import identity, topic_name
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags

# By the end of a sensor's name, the start of the plug-in's tags for it.
_STREAMS = {"color": "color", "depth": "depth", "ired1": "infrared1", "ired2": "infrared2"}


def is_realsense(element: Element) -> bool:
    """Return whether an element is the RealSense plug-in."""
    return element.tag == "plugin" and "realsensegazeboplugin" in identity(element)


@dataclass(frozen=True)
class RealSenseStream:
    """What the plug-in says of one of its cameras. `topics` are by our camera's suffixes."""

    frame: str
    topics: dict[str, str]
    reach: tuple[float, float]  # of depth, m

    def applied_to(self, keys: Keys) -> Keys:
        """Return the keys of a camera that has no plug-in of its own, as this one publishes it."""
        if keys["type"] != "camera" or ("depth" in keys["outputs"]) != ("depth" in self.topics):
            return keys
        keys = keys | {"topics": dict(self.topics)}
        if "depth" not in self.topics:
            return keys
        # Gazebo Classic adds its noise to colour only.
        keys.pop("noise", None)
        keys.get("calibration", {}).pop("bias", None)
        return keys | {
            "outputs": [name for name in ("depth", "points") if name in self.topics],
            "depth_encoding": "16UC1",
            "min_range": max(keys["min_range"], self.reach[0]),
            "max_range": min(keys["max_range"], self.reach[1]),
        }


def realsense_streams(plugin: Tags, robot: GazeboRobot) -> dict[str, RealSenseStream]:
    """Return the plug-in's streams, by the name of the sensor that each comes from."""
    prefix = plugin.text("prefix")
    folder = f"{plugin.text('robotNamespace')}/{prefix or plugin.element.get('name')}"
    reach = (plugin.number("rangeMinDepth"), plugin.number("rangeMaxDepth", default=65.535))
    plugin.accept("pointCloudCutoff", reach[0])
    plugin.accept("pointCloudCutoffMax", reach[1])
    cloud = plugin.text("pointCloudTopicName") or "depth/points"
    streams = {}
    for ending, tag in _STREAMS.items():
        # It reads these, but keeps to the sensor's rate, and puts the info beside the image.
        plugin.ignore(f"{tag.rstrip('12')}UpdateRate", f"{tag}CameraInfoTopicName")
        image = plugin.text(f"{tag}TopicName") or f"{tag}/image_raw"
        names = {
            "depth" if ending == "depth" else "image_raw": image,
            "camera_info": f"{image.rpartition('/')[0]}/camera_info",
        }
        if ending == "depth" and plugin.flag("pointCloud", default=False):
            names["points"] = cloud
        topics = {key: robot.namespaced(topic_name(f"{folder}/{n}")) for key, n in names.items()}
        frame = plugin.text(f"{tag}OpticalframeName")
        streams[prefix + ending] = RealSenseStream(frame, topics, reach)
    return streams
