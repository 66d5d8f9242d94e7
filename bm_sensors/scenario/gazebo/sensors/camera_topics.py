"""The topics of an imported camera, by the suffixes of our own camera's."""

from __future__ import annotations

from bm_sensors.scenario.gazebo.plugins import Node, topic_name
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor
from bm_sensors.scenario.gazebo.tags import Keys, present


def camera_topics(source: GazeboSensor, keys: Keys, pair: list[str]) -> dict[str, str]:
    """Return the topics that Gazebo would use. `pair` names a stereo pair, left first."""
    topics = _plugin_topics(source, keys, pair) if source.plugin else _sensor_topics(source, keys)
    return {suffix: source.robot.namespaced(topic) for suffix, topic in topics.items()}


def _plugin_topics(source: GazeboSensor, keys: Keys, pair: list[str]) -> dict[str, str]:
    node = Node(source.plugin)
    depth = "depth" in keys["outputs"]
    name = source.plugin.text("camera_name")
    if not (name or source.ros1):
        name = source.sensor.element.get("name")

    def topic(folder: str, default: str, tag: str) -> str:
        folder = folder.rstrip("/")
        if folder:
            default = f"{folder}/{default}"
        return node.topic(default, tag, folder=folder)

    folders = {"": name}
    if "stereo" in keys:
        left, right = ("left", "right") if source.ros1 else pair
        folders = {"": f"{name}/{left}", "right/": f"{name}/{right}"}
    infrared = "ir/" if depth and source.ros1 else ""
    topics = {}
    for side, folder in folders.items():
        topics[f"{side}image_raw"] = topic(folder, f"{infrared}image_raw", "image_topic_name")
        topics[f"{side}camera_info"] = topic(
            folder, f"{infrared}camera_info", "camera_info_topic_name"
        )
    if depth:
        topics["depth"] = topic(name, "depth/image_raw", "depth_image_topic_name")
        topics["points"] = topic(name, "points", "point_cloud_topic_name")
        info = topic(name, "depth/camera_info", "depth_image_camera_info_topic_name")
        if info != topics["camera_info"]:
            topics["depth/camera_info"] = info
    return topics


def _sensor_topics(source: GazeboSensor, keys: Keys) -> dict[str, str]:
    topic = topic_name(source.sensor.text("topic"))
    written = topic_name(source.sensor.text("camera/camera_info_topic"))
    if not topic:
        return present(camera_info=written)
    beside = topic_name(topic.rpartition("/")[0] + "/camera_info")
    inside = f"{topic}/camera_info"
    if source.kind.startswith("rgbd"):
        topics = {"image_raw": f"{topic}/image", "depth": f"{topic}/depth_image"}
        topics |= {"points": f"{topic}/points", "camera_info": inside}
    elif source.kind.startswith("depth"):
        topics = {"depth": topic, "points": f"{topic}/points", "camera_info": beside}
    elif source.kind.startswith("segmentation"):
        topics = {"image_raw": f"{topic}/image", "camera_info": written or inside}
    elif source.kind.startswith("boundingbox"):
        topics = {"image_raw": f"{topic}_image", "camera_info": written or beside}
    else:
        topics = {"image_raw": topic, "camera_info": written or beside}
    # Gazebo's depth cameras ignore <camera_info_topic>. Here both topics are served.
    if "depth" in keys["outputs"] and written not in ("", topics["camera_info"]):
        topics["depth/camera_info"] = written
    return topics
