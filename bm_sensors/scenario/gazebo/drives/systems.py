"""New Gazebo's drive systems as a `drive` motion. Defaults are those of gz-sim's source."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.scenario.gazebo.drives.base import (
    Assumptions,
    Drive,
    DriveSource,
    base_keys,
    child_frame_keys,
    connect,
    limit_wheel_rates,
    sliding_keys,
)
from bm_sensors.scenario.gazebo.drives.limits import gazebo_limits, limit_keys
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError, steered, two_sided
from bm_sensors.scenario.gazebo.plugins import topic_name
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

_ODOMETRY_RATE = 50.0


def read_system(source: DriveSource, word: str) -> Drive:
    """Return the drive of the system that `word` stands for in `SYSTEMS`."""
    plugin = source.tags
    motion = SYSTEMS[word](source)
    limit_wheel_rates(motion, source.robot)
    command, odometry = (topic_name(plugin.text(tag)) for tag in ("topic", "odom_topic"))
    connect(motion, source.robot, command, odometry, plugin.text("frame_id"))
    motion["cmd_vel"]["timeout"] = 0  # it keeps to its last command
    plugin.ignore("tf_topic")  # Gazebo's own topic, which a bridge joins to /tf
    return Drive(motion, plugin.number("odom_publish_frequency") or _ODOMETRY_RATE)


def with_pose_publisher(drive: Drive, source: DriveSource) -> Drive:
    """Let the drive's odometry stand for an OdometryPublisher's, which knows the true motion."""
    plugin, robot = source.tags, source.robot
    odometry = {k: v for k, v in drive.motion["odometry"].items() if k != "child_frame"}
    odometry |= child_frame_keys(source, plugin.text("robot_base_frame"))
    odometry["topic"] = robot.namespaced(topic_name(plugin.text("odom_topic")) or "odom")
    odometry["frame"] = robot.namespaced(plugin.text("odom_frame").strip("/") or "odom")
    odometry["calibrated"] = True
    plugin.remark("its odometry comes from the wheels and starts at zero, not at the true pose")
    plugin.ignore("tf_topic")
    plugin.accept("dimensions", 2)
    plugin.accept("gaussian_noise", 0)
    for tag in ("xyz_offset", "rpy_offset"):
        plugin.accept(tag, "0 0 0")
    rate = plugin.number("odom_publish_frequency") or _ODOMETRY_RATE
    return replace(drive, motion=drive.motion | {"odometry": odometry}, rate=rate)


def _stated_sizes(plugin: Tags, wheelbase_tag: str = "") -> Assumptions:
    assumed = Assumptions(
        radius=plugin.number("wheel_radius", default=0.2),
        separation=plugin.number("wheel_separation", default=1.0),
        base_frame=plugin.text("child_frame_id"),
    )
    if wheelbase_tag:
        assumed.wheelbase = plugin.number(wheelbase_tag, default=1.0)
    return assumed


def _diff_drive(source: DriveSource) -> Keys:
    plugin = source.tags
    layout = two_sided(source.wheels, source.rolling("left_joint"), source.rolling("right_joint"))
    limits = gazebo_limits(plugin, "linear"), gazebo_limits(plugin, "angular")
    return base_keys(source, layout, _stated_sizes(plugin)) | limit_keys(
        plugin, layout.kind, *limits
    )


def _mecanum(source: DriveSource) -> Keys:
    plugin = source.tags
    left, right = (
        source.rolling(f"front_{side}_joint") + source.rolling(f"back_{side}_joint")
        for side in ("left", "right")
    )
    if len(left) != 2:
        raise UnsupportedError("it does not have four wheels")
    layout = two_sided(source.wheels, left, right, omni=True)
    limits = gazebo_limits(plugin)
    keys = base_keys(source, layout, _stated_sizes(plugin, "wheelbase"))
    return keys | limit_keys(plugin, "omni", limits, limits, limits)


def _ackermann(source: DriveSource) -> Keys:
    plugin, wheels = source.tags, source.wheels
    if plugin.flag("steering_only", default=False) or plugin.flag(
        "use_actuator_msg", default=False
    ):
        raise UnsupportedError("it only steers, and leaves the wheels to joint controllers")
    driven = source.rolling("left_joint") + source.rolling("right_joint")
    steering = source.joints("left_steering_joint") + source.joints("right_steering_joint")
    layout = steered(wheels, steering, driven, wheels.rolls(driven[0]))
    # Its least turning radius is the wheelbase over the limit's sine.
    max_angle = math.atan(abs(math.sin(plugin.number("steering_limit", default=0.5))))
    layout.steering["max_angle"] = min(layout.steering["max_angle"], round(max_angle, 9))
    gain = plugin.number("steer_p_gain", default=1.0)
    if gain > 0:
        layout.steering["time_constant"] = 1 / gain
    # This and the separation only share the turn among the wheels, which follow the true layout.
    plugin.ignore("kingpin_width")
    assumed = replace(_stated_sizes(plugin, "wheel_base"), separation=0.0)
    limits = gazebo_limits(plugin)
    turning = replace(limits, acceleration=None, jerk=None)
    return base_keys(source, layout, assumed) | limit_keys(plugin, "ackermann", limits, turning)


def _velocity_control(source: DriveSource) -> Keys:
    plugin = source.tags
    linear = plugin.numbers("initial_linear", (0, 0, 0))
    angular = plugin.numbers("initial_angular", (0, 0, 0))
    if linear[2] or angular[0] or angular[1]:
        plugin.remark("it moves on the ground, so it does not climb, roll or pitch")
    initial = [linear[0], linear[1], angular[2]]
    keys = sliding_keys(source, "")
    if any(initial):
        keys["cmd_vel"] = {"initial": initial}
    return keys


def _tracked(source: DriveSource) -> Keys:
    """Tracks have no joints, so it gets virtual wheels that are as high as they are."""
    plugin, robot = source.tags, source.robot
    left, right = (_track_outline(source, f"{side}_track/link") for side in ("left", "right"))
    true_separation = float(left[:, 1].mean() - right[:, 1].mean())
    if true_separation < 1e-3:
        raise UnsupportedError("its left track is not to the left of its right track")
    separation = plugin.number("tracks_separation", default=1.0)
    # It overdrives the tracks in a turn by as much as they are taken to scrub.
    scrub = 1 / min(max(plugin.number("steering_efficiency", default=0.5), 0.01), 1.0)
    length, _, height = (left[1] - left[0]).tolist()
    wheels = present(
        radius=round(height / 2, 6) or 0.1,
        separation=round(true_separation, 6),
        wheelbase=round(length, 6) or None,
        scrub=scrub,
    )
    plugin.ignore("tracks_height", "debug")
    plugin.accept("body_link", robot.root)
    odometry = child_frame_keys(source, plugin.text("child_frame_id")) | {"separation": separation}
    keys = {"type": "drive", "kind": "skid_steer", "wheels": wheels, "odometry": odometry}
    keys["controller"] = {"separation": separation * scrub}
    limits = (gazebo_limits(plugin.first(f"{axis}_velocity")) for axis in ("linear", "angular"))
    return keys | limit_keys(plugin, "skid_steer", *limits)


def _track_outline(source: DriveSource, path: str) -> Floats:
    """The lowest and the highest corner of a side's first track, in the root link."""
    robot, names = source.robot, source.tags.texts(path)
    name = ""
    if names:
        name = source.scope + names[0]
    if name not in robot.links:
        raise source.tags.element.error(unknown("link", name, robot.links))
    pose = robot.poses[name]
    parts = [
        (pose @ shape.pose).apply(triangulate(shape.geometry).vertices)
        for shape in robot.links[name].collisions
    ]
    points = np.vstack(parts or [pose.position])
    return np.array((points.min(0), points.max(0)))


# By a word in the plug-in's identity.
SYSTEMS: dict[str, Callable[[DriveSource], Keys]] = {
    "diffdrive": _diff_drive,
    "mecanum": _mecanum,
    "ackermann": _ackermann,
    "velocitycontrol": _velocity_control,
    "trackedvehicle": _tracked,
}
