"""Joint-state plug-ins and ros2_control's broadcasters, as the keys of sensors."""

from __future__ import annotations

from collections.abc import Sequence

from bm_sensors.scenario.gazebo.drives.control import Controller
from bm_sensors.scenario.gazebo.plugins import Node, is_classic, topic_name
from bm_sensors.scenario.gazebo.sensors.mounts import Body
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

_CLASSIC_RATE = 100.0  # Hz
_EVERY_STEP_RATE = 50.0  # Hz, for a plug-in that sends at each step of Gazebo's physics

JOINT_BROADCASTERS = ("JointStateBroadcaster", "JointStateController")
# The topic of each broadcaster that repeats a <sensor>, by its class.
SENSOR_BROADCASTERS = {
    "IMUSensorBroadcaster": "~/imu",
    "ForceTorqueSensorBroadcaster": "~/wrench",
    "RangeSensorBroadcaster": "~/range",
    "GPSSensorBroadcaster": "~/gps/fix",
    "MagnetometerBroadcaster": "~/magnetic_field",
}


def publisher_keys(plugin: Tags, body: Body, scope: str) -> Keys:
    """The sensor of either Gazebo's joint-state publisher."""
    texts = plugin.texts("joint_name")
    listed = [scope + name.strip() for text in texts for name in text.split(",") if name.strip()]
    if is_classic(plugin.element):
        topic = Node(plugin).topic("joint_states")
        rate = plugin.number("update_rate", default=_CLASSIC_RATE)
    else:
        topic, rate = topic_name(plugin.text("topic")), plugin.number("update_rate")
    return _keys(plugin, body, listed, topic, rate if rate > 0 else _EVERY_STEP_RATE)


def broadcaster_keys(controller: Controller, body: Body, reported: Sequence[str]) -> Keys:
    """The sensor of a joint-state broadcaster. `reported` are the joints of its hardware."""
    tags = controller.tags
    # It keeps to `joints` only if it is also given `interfaces`.
    listed, interfaces = tags.texts("joints"), tags.texts("interfaces")
    joints = listed if listed and interfaces else list(reported)
    joints += tags.texts("extra_joints") if joints else []
    tags.ignore("extra_joints", "use_urdf_to_filter")
    tags.accept("publish_dynamic_joint_states", "false")
    tags.accept("frame_id", body.root)
    is_local = tags.flag("use_local_topics", default=False)
    topic = controller.node.topic("~/joint_states" if is_local else "joint_states")
    rate = tags.number("publish_rate") if controller.is_ros1 else 0.0
    return _keys(tags, body, joints, topic, rate or controller.rate)


def sensor_broadcast(controller: Controller, topic: str) -> tuple[str, Keys]:
    """The name of the <sensor> that a broadcaster repeats, and where and how often it sends it."""
    tags = controller.tags
    frame = tags.text("frame_id")
    keys = present(topic=controller.node.topic(topic), frame=frame, rate=controller.rate)
    return tags.text("sensor_name"), keys


def _keys(tags: Tags, body: Body, listed: Sequence[str], topic: str, rate: float) -> Keys:
    if absent := [name for name in listed if name not in body.movable]:
        tags.remark("these are not movable joints: " + ", ".join(absent))
    joints = [name for name in listed if name in body.movable] or list(body.movable)
    return {
        "type": "joint_state",
        "parent": body.entity,
        "frame": body.root,
        "rate": rate,
        "topic": body.own(topic or "joint_states"),
        "joints": list(dict.fromkeys(joints)),
    }
