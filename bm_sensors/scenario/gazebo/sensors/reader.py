"""A `<sensor>` element, or a plug-in that is a sensor by itself, as our sensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import FRAME_TAGS, GazeboElement
from bm_sensors.formats.xml.element import Element
from bm_sensors.scenario.gazebo.plugins import Node, identity, in_dialect, label, topic_name
from bm_sensors.scenario.gazebo.sensors import cameras, hector, rays, scalars
from bm_sensors.scenario.gazebo.sensors.camera_mounts import camera_mount
from bm_sensors.scenario.gazebo.sensors.contacts import contact_keys
from bm_sensors.scenario.gazebo.sensors.gnss import gnss_keys
from bm_sensors.scenario.gazebo.sensors.imu import imu_keys
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor, LeftOutError
from bm_sensors.scenario.gazebo.sensors.wrenches import force_torque_keys, force_torque_pose
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present


class _Reader(NamedTuple):
    read: Callable[[GazeboSensor], Keys]
    rate: float  # for a file that gives none, where Gazebo would run at every step of its physics


_SENSORS = {  # by Gazebo's type
    **dict.fromkeys(rays.KINDS, _Reader(rays.ray_keys, 10.0)),
    **dict.fromkeys(cameras.KINDS, _Reader(cameras.camera_keys, 30.0)),
    **dict.fromkeys(("gps", "navsat"), _Reader(gnss_keys, 10.0)),
    "sonar": _Reader(rays.sonar_keys, 10.0),
    "imu": _Reader(imu_keys, 100.0),
    "contact": _Reader(contact_keys, 100.0),
    "force_torque": _Reader(force_torque_keys, 100.0),
    "magnetometer": _Reader(scalars.magnetometer_keys, 50.0),
    "air_pressure": _Reader(scalars.air_pressure_keys, 50.0),
    "altimeter": _Reader(scalars.altimeter_keys, 50.0),
}
# These three are by a word in a plug-in's identity. The first that it holds counts.
_PLUGINS = {
    "ftsensor": _Reader(force_torque_keys, 100.0),
    "hectorgazeborosimu": _Reader(hector.hector_imu_keys, 100.0),
    "hectorgazeborosgps": _Reader(hector.hector_gps_keys, 10.0),
    "hectorgazeborosmagnetic": _Reader(hector.hector_magnetometer_keys, 50.0),
    "gazeborosimuso": _Reader(imu_keys, 100.0),
}
_ROS_1_RATES = {"imusensor": 1.0, "hectorgazeborosgps": 4.0, "hectorgazeborossonar": 10.0}
_ROS_1_TOPICS = {
    "hectorgazeborosimu": "imu",
    "hectorgazeborosgps": "fix",
    "hectorgazeborosmagnetic": "magnetic",
    "hectorgazeborossonar": "sonar",
    "imusensor": "imu_data",
    "gazeborosimuso": "/default_imu",
    "gazeborosrange": "/range",
    "velodyne": "/points",
}
_CONE = Pose.from_rpy(rpy=(0, math.pi / 2, 0))  # a sonar's lies along -z


def is_sensor(element: Element) -> bool:
    """Return whether this `<sensor>` or `<plugin>` is for `find_sources`."""
    return element.tag == "sensor" or any(word in identity(element) for word in _PLUGINS)


def find_sources(
    tags: Tags, placement: GazeboElement, robot: GazeboRobot, *, broadcast: bool
) -> list[GazeboSensor]:
    """Return one source for each ROS plug-in that publishes the sensor.

    The last has no plug-in if there is none, or if a ros2_control broadcaster publishes it too.
    """
    if placement.element.tag == "plugin":
        return [_without_sensor(in_dialect(tags), placement, robot)]
    if placement.element.get("type") not in _SENSORS:
        raise LeftOutError("there is no sensor of this type")
    if placement.link not in robot.links:
        raise LeftOutError(f"the robot has no link '{placement.link}'")
    publishers = []
    for plugin in tags.all("plugin"):
        if "ros" in identity(plugin.element):
            publishers.append(in_dialect(plugin))
        else:
            plugin.take()
            tags.remark(f"left out {label(plugin.element)}")
    if broadcast or not publishers:
        publishers.append(tags.first())
    return [GazeboSensor(tags, plugin, placement, robot) for plugin in publishers]


def _without_sensor(plugin: Tags, placement: GazeboElement, robot: GazeboRobot) -> GazeboSensor:
    """A plug-in without a `<sensor>` names its own link or joint."""
    if "ftsensor" in identity(plugin.element):
        name = placement.prefix + plugin.text("joint_name")
        joint = next((joint for joint in robot.description.joints if joint.name == name), None)
        if joint is None:
            raise LeftOutError("it names no joint of the robot")
        plugin.ignore("frame_name")  # Gazebo always takes the joint's child
        placed = replace(placement, link=joint.child, joint=name, origin=IDENTITY)
    else:
        named = plugin.text("body_name")
        link = robot.root
        if named:
            link = placement.prefix + named
        if link not in robot.links:
            raise LeftOutError(f"the robot has no link '{link}'")
        placed = replace(placement, link=link, origin=IDENTITY)
    return GazeboSensor(plugin.first(), plugin, placed, robot)


def sensor_keys(source: GazeboSensor, name: str, broadcast: Keys) -> Keys:
    """Return a sensor's keys. `name` is its own within its robot.

    `broadcast` has the `topic`, `frame` and `rate` that a ros2_control broadcaster gives it.
    """
    if source.sensor:
        reader = _SENSORS[source.kind]
    else:
        reader = next(reader for word, reader in _PLUGINS.items() if source.published_by(word))
    keys = reader.read(source)
    source.plugin.accept("body_name", source.placement.link)
    source.plugin.ignore("service_name")

    mount = _mount(source, keys["type"], name, broadcast.get("frame", ""))
    calibration = keys.get("calibration", {}) | mount.get("calibration", {})
    if keys["type"] == "camera":
        topic = name
        main = next(iter(keys.get("topics", {}).values()), "")
    else:
        topic = main = broadcast.get("topic", _topic(source, keys)) or name
    own = present(
        rate=_rate(source, reader.rate, broadcast.get("rate", 0.0)),
        topic=source.robot.namespaced(topic),
        qos=Node(source.plugin).qos(main.removeprefix(source.robot.namespaced(""))),
        calibration=calibration,
    )
    return {"type": keys["type"]} | mount | keys | own


def _rate(source: GazeboSensor, fallback: float, broadcast: float) -> float:
    """A ROS 1 plug-in can only hold its sensor back. A broadcaster keeps to its own rate."""
    rates = [source.sensor.number("update_rate")]
    if 0 < rates[0] < broadcast:
        source.sensor.remark(f"it measures anew for each of its broadcaster's {broadcast:g} Hz")
    if broadcast:
        return broadcast
    if source.ros1 or not source.sensor:
        default = next((rate for w, rate in _ROS_1_RATES.items() if source.published_by(w)), 0.0)
        tag = "update_rate_hz" if source.published_by("imusensor") else "update_rate"
        if default and not source.plugin.first(tag):
            source.plugin.remark(f"its plug-in has no rate, and so sends at most {default:g} Hz")
        rates.append(source.plugin.number(tag, default=default))
    rate = min((rate for rate in rates if rate > 0), default=None)
    if rate is None:
        rate = fallback
        source.sensor.remark(f"it has no <update_rate>, so it runs at {rate:g} Hz")
    for tag in ("update_rate", "updateRate", "updateRateHZ"):
        source.plugin.accept(tag, rate, 0)
    return rate


def _mount(source: GazeboSensor, kind: str, name: str, frame: str) -> Keys:
    sensor = source.sensor
    robot = source.robot
    link = source.placement.link
    written = sensor.text(*FRAME_TAGS)
    if source.sensor or kind != "force_torque":
        frame = frame or source.plugin.text("frame_name", "frame_id") or written
    if kind == "camera":
        return camera_mount(source, cameras.camera_pose(source), frame, name)
    if kind == "force_torque":
        return robot.mount_on(sensor, link, force_torque_pose(source), frame, name)
    if kind == "contact":
        sensor.ignore("pose")  # its shapes say where it feels
        return robot.mount_on(sensor, link, IDENTITY, frame, name)
    X_LS = source.pose()
    if kind == "sonar":
        X_LS = X_LS @ _CONE
    return robot.mount(sensor, link, X_LS, frame, name)


def _topic(source: GazeboSensor, keys: Keys) -> str:
    """With a plug-in, the sensor's own topic is one of Gazebo's that ROS never sees."""
    own = source.sensor.text("contact/topic", "imu/topic", "topic")
    if source.sensor.first("contact/topic", "imu/topic"):
        source.sensor.ignore("topic")
    if not source.plugin:
        if own and "vertical" in keys:
            own += "/points"
        return topic_name(own)
    default = {"contact": "bumper_states", "force_torque": "wrench"}.get(keys["type"], "~/out")
    if source.ros1:
        default = next((t for w, t in _ROS_1_TOPICS.items() if source.published_by(w)), default)
    return Node(source.plugin).topic(default, "topic_name", "bumper_topic_name")
