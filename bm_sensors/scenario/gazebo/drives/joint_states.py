"""Joint-state plug-ins and ros2_control's joint-state broadcaster, as the keys of sensors."""

from __future__ import annotations

from collections.abc import Sequence

from bm_sensors.scenario.gazebo.drives.control import Controller
from bm_sensors.scenario.gazebo.plugins import Node, is_classic, topic_name
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags

_CLASSIC_RATE = 100.0  # Hz
_EVERY_STEP_RATE = 50.0  # Hz, for a plug-in that sends at each step of Gazebo's physics

JOINT_BROADCASTERS = ("JointStateBroadcaster", "JointStateController")


def publisher_keys(plugin: Tags, robot: GazeboRobot, scope: str) -> Keys:
    """Return the sensor of either Gazebo's joint-state publisher."""
    texts = plugin.texts("joint_name")
    listed = [scope + name.strip() for text in texts for name in text.split(",") if name.strip()]
    if is_classic(plugin.element):
        topic = Node(plugin).topic("joint_states")
        rate = plugin.number("update_rate", default=_CLASSIC_RATE)
    else:
        topic = topic_name(plugin.text("topic"))
        rate = plugin.number("update_rate")
    if rate <= 0:
        rate = _EVERY_STEP_RATE
    return _keys(plugin, robot, listed, topic, rate)


def broadcaster_keys(controller: Controller, robot: GazeboRobot, reported: Sequence[str]) -> Keys:
    """Return the sensor of a joint-state broadcaster. `reported` are the joints of its hardware."""
    tags = controller.tags
    # It keeps to `joints` only if it is also given `interfaces`.
    joints = tags.texts("joints")
    if not (tags.texts("interfaces") and joints):
        joints = list(reported)
    if joints:
        joints += tags.texts("extra_joints")
    tags.ignore("extra_joints", "use_urdf_to_filter")
    tags.accept("publish_dynamic_joint_states", "false")
    tags.accept("frame_id", robot.root)
    is_local = tags.flag("use_local_topics", default=False)
    topic = controller.node.topic("~/joint_states" if is_local else "joint_states")
    rate = controller.rate
    if controller.is_ros1:
        rate = tags.number("publish_rate") or rate
    return _keys(tags, robot, joints, topic, rate)


def _keys(tags: Tags, robot: GazeboRobot, listed: Sequence[str], topic: str, rate: float) -> Keys:
    absent = [name for name in listed if name not in robot.movable]
    if absent:
        tags.remark("these are not movable joints: " + ", ".join(absent))
    joints = [name for name in listed if name in robot.movable] or list(robot.movable)
    return {
        "type": "joint_state",
        "parent": robot.entity,
        "frame": robot.root,
        "rate": rate,
        "topic": robot.namespaced(topic or "joint_states"),
        "joints": list(dict.fromkeys(joints)),
    }
