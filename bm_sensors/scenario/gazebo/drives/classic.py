"""Gazebo Classic's drive plug-ins, for ROS 1 and ROS 2, as a `drive` motion.

Defaults are those of gazebo_ros_pkgs' `noetic-devel` and `ros2` branches.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from bm_sensors.scenario.gazebo.drives.base import (
    Assumptions,
    Drive,
    DriveSource,
    base_keys,
    connect,
    sliding_keys,
)
from bm_sensors.scenario.gazebo.drives.wheels import steered, two_sided
from bm_sensors.scenario.gazebo.plugins import Node, check_tf_topic
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

_DEFAULT_ACCELERATION = 1.0  # m/s², a drive's default


class _Kind(NamedTuple):
    """One plug-in's reader, and what it does unless it is told."""

    read: Callable[[DriveSource], Keys]
    rate: float = 100.0
    variances: tuple[float, float] = (1e-5, 1e-3)  # of x and y, and of yaw
    sends_tf_in_ros1: bool = True
    sends_tf_in_ros2: bool = False


def read_classic(source: DriveSource, word: str) -> Drive:
    """Return the drive of the plug-in that `word` stands for in `CLASSIC`."""
    plugin = source.tags
    kind = CLASSIC[word]
    is_ros1 = _is_ros1(plugin)
    motion = kind.read(source)
    node = Node(plugin)
    check_tf_topic(node, plugin)
    topics = node.topic("cmd_vel", "command_topic"), node.topic("odom", "odometry_topic")
    connect(motion, source.robot, *topics, plugin.text("odometry_frame"))
    motion["cmd_vel"]["timeout"] = max(plugin.number("cmd_timeout", "cmd_vel_time_out"), 0.0)

    # ROS 1's <publishTf> switches both the message and the transform.
    is_on = plugin.flag("publish_tf", default=True)
    publishes = plugin.flag("publish_odom", default=True) and is_on
    sends_tf = kind.sends_tf_in_ros1 if is_ros1 else kind.sends_tf_in_ros2
    if word == "tricycle":
        sends_tf = plugin.flag("publish_odom", default=is_ros1)
    switches = ("publish_odom_tf", "publish_odometry_tf", "broadcast_tf")
    sends_tf = plugin.flag(*switches, default=sends_tf) and is_on
    if not publishes:
        motion["odometry"]["publish"] = False

    linear, angular = kind.variances
    x, y = (plugin.number(f"covariance_{axis}", default=linear) for axis in "xy")
    variances = [x, y, None, None, None, plugin.number("covariance_yaw", default=angular)]
    motion["odometry"] |= {"pose_variance": variances, "twist_variance": list(variances)}
    # The wheels' transforms and joint states are always sent.
    plugin.ignore("publish_wheel_tf", "publish_wheel_joint_state")
    rate = plugin.number("publish_rate", "odometry_rate", "update_rate")
    plugin.ignore("update_rate")
    if rate <= 0:
        rate = kind.rate
    return Drive(motion, rate, sends_tf)


def _is_ros1(plugin: Tags) -> bool:
    """ROS 1's plug-ins spell their tags in camel case."""
    return any(child.tag != child.tag.lower() for child in plugin.element.children)


def _knows_pose(plugin: Tags) -> bool:
    """Whether its odometry is the true motion, as it is by default, rather than the encoders'."""
    written = plugin.text("odometry_source").lower()
    if written in ("world", "1"):
        plugin.remark("its odometry comes from the wheels and starts at zero, not at the true pose")
    return written not in ("encoder", "0")


def _limit_acceleration(source: DriveSource, keys: Keys, limit: float, wheel_count: int) -> None:
    """Keep to `limit`, if any, and to what the motors' torque can do with the robot's mass."""
    torque = source.tags.number("max_wheel_torque", "wheel_torque", "torque", default=5.0)
    mass = sum(link.mass for link in source.robot.description.links)
    if limit > 0:
        keys["max_acceleration"] = limit
    if torque > 0 and mass:
        torque_limit = wheel_count * torque / keys["wheels"]["radius"] / mass
        if torque_limit < keys.get("max_acceleration", _DEFAULT_ACCELERATION):
            keys["max_acceleration"] = round(torque_limit, 6)


def _diff_drive(source: DriveSource) -> Keys:
    plugin, wheels = source.tags, source.wheels
    left, right = (source.rolling(tag, default=tag) for tag in ("left_joint", "right_joint"))
    layout = two_sided(wheels, left, right)
    # Up to Kinetic it swapped the sides unless `legacyMode` was off, and old files allow for it.
    may_swap = _is_ros1(plugin) and plugin.flag("legacy_mode", default=True)
    if may_swap and len(layout.reversed) == len(left + right):
        layout = two_sided(wheels, right, left)
    plugin.accept("num_wheel_pairs", len(left))
    assumed = Assumptions(
        radius=plugin.number("wheel_diameter", default=0.15) / 2,
        separation=plugin.number("wheel_separation", default=0.34),
        base_frame=plugin.text("robot_base_frame"),
        knows_pose=_knows_pose(plugin),
    )
    keys = base_keys(source, layout, assumed)
    limit = plugin.number("max_wheel_acceleration", "wheel_acceleration")
    _limit_acceleration(source, keys, limit, len(left + right))
    return keys


def _skid_steer(source: DriveSource) -> Keys:
    plugin = source.tags
    left, right = (
        [
            name
            for tag in (f"{side}_front_joint", f"{side}_rear_joint")
            for name in source.rolling(tag, default=tag)
        ]
        for side in ("left", "right")
    )
    left, right = list(dict.fromkeys(left)), list(dict.fromkeys(right))
    assumed = Assumptions(
        radius=plugin.number("wheel_diameter", default=0.15) / 2,
        separation=plugin.number("wheel_separation", default=0.4),
        base_frame=plugin.text("robot_base_frame"),
        knows_pose=True,
    )
    keys = base_keys(source, two_sided(source.wheels, left, right), assumed)
    _limit_acceleration(source, keys, 0.0, len(left + right))
    return keys


def _planar(source: DriveSource) -> Keys:
    return sliding_keys(source, source.tags.text("robot_base_frame"))


def _ackermann(source: DriveSource) -> Keys:
    """It measures its wheels itself, and takes `angular.z` for the steering angle."""
    plugin, wheels = source.tags, source.wheels

    def pair(template: str) -> list[str]:
        tags = (template.format(side) for side in ("left", "right"))
        return [name for tag in tags for name in source.joints(tag, default=tag)]

    driven = pair("rear_{}_joint")
    layout = steered(wheels, pair("{}_steering_joint"), driven, wheels.rolls(driven[0]))
    plugin.ignore("front_left_joint", "front_right_joint")  # found on the steering joints
    max_angle = plugin.number("max_steer", default=0.6)
    layout.steering["max_angle"] = min(layout.steering["max_angle"], max_angle)
    for tag in ("publish_distance", "publish_steerangle"):
        plugin.accept(tag, "false")
    assumed = Assumptions(
        base_frame=plugin.text("robot_base_frame"), knows_pose=True, others={"steers_by": "angle"}
    )
    max_speed = plugin.number("max_speed", default=20.0)
    return base_keys(source, layout, assumed) | {"max_speed": max_speed}


def _tricycle(source: DriveSource) -> Keys:
    """A command holds the speed and the angle of its one driven, steered wheel."""
    plugin, wheels = source.tags, source.wheels
    steering = source.joints("steering_joint", default="front_steering_joint")
    driven = source.rolling("actuated_wheel_joint", default="front_wheel_joint")
    layout = steered(wheels, steering, driven, wheels.rolls(driven[0]))
    plugin.ignore("encoder_wheel_left_joint", "encoder_wheel_right_joint")  # the fixed wheels
    rate = plugin.number("max_steering_speed", "steering_speed")
    if rate > 0:
        layout.steering["max_rate"] = rate
    radius = plugin.number("actuated_wheel_diameter", default=0.15) / 2
    assumed = Assumptions(
        radius=radius * layout.wheels["radius"] / (wheels.radius(driven[0]) or radius),
        base_frame=plugin.text("robot_base_frame"),
        knows_pose=_knows_pose(plugin),
        others={"steers_by": "steered_wheel"},
    )
    keys = base_keys(source, layout, assumed)
    encoder_radius = plugin.number("encoder_wheel_diameter", default=0.15) / 2
    plugin.ignore("wheel_separation", "encoder_wheel_separation")  # the steering gives the heading
    if not assumed.knows_pose:
        keys.setdefault("odometry", {})["radius"] = encoder_radius
    # Unlike the differential plug-in's, these limits are the wheel's, in rad/s².
    acceleration = plugin.number("max_wheel_acceleration", "wheel_acceleration") * radius
    deceleration = plugin.number("max_wheel_deceleration", "wheel_deceleration") * radius
    _limit_acceleration(source, keys, acceleration, 1)
    return keys | present(max_deceleration=deceleration or None)


_PLANAR = _Kind(_planar, rate=20.0, sends_tf_in_ros2=True)

# By a word in the plug-in's identity.
CLASSIC = {
    "diffdrive": _Kind(_diff_drive),
    "skidsteer": _Kind(_skid_steer, variances=(1e-4, 1e-2), sends_tf_in_ros1=False),
    "planarmove": _PLANAR,
    "forcebasedmove": _PLANAR,
    "ackermann": _Kind(_ackermann),
    "tricycle": _Kind(_tricycle),
}
