"""Gazebo's force-torque sensor, and Gazebo Classic's plug-in for one, as a `force_torque`."""

from __future__ import annotations

from bm_sensors.core.frames import Pose
from bm_sensors.scenario.gazebo.sensors.noise import add_noise, add_white_noise, axes
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor, LeftOutError
from bm_sensors.scenario.gazebo.tags import Keys


def force_torque_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a sensor of the load through a joint."""
    robot = source.robot
    if not source.placement.joint:
        raise LeftOutError("it is not on a joint")
    keys: Keys = {"type": "force_torque"}
    own = source.sensor.first("force_torque")
    own.accept("frame", "sensor", "child", "parent")
    if _frame(source) == "parent":
        above = [j.parent for j in robot.description.joints if j.child == source.placement.link]
        if not above:
            raise LeftOutError("its joint has no parent link in the robot")
        keys["axes_of"] = f"{robot.entity}/{above[0]}"
        own.remark(f"as in Gazebo, it reads along the axes of '{above[0]}', not of its own frame")
    own.accept("measure_direction", "parent_to_child", "child_to_parent")
    if own.element.text_of("measure_direction") == "parent_to_child":
        keys["calibration"] = {"scale": {"force": -1, "torque": -1}}
    stddev = source.plugin.number("gaussian_noise")
    for channel in ("force", "torque"):
        add_noise(keys, channel, axes(own.first(channel)))
        add_white_noise(keys, channel, stddev)
    return keys


def force_torque_pose(source: GazeboSensor) -> Pose:
    """Return its pose in the joint's child link, whose axes it takes by default."""
    X_LS = source.pose()
    if _frame(source) == "sensor":
        return X_LS
    return Pose(X_LS.position)


def _frame(source: GazeboSensor) -> str:
    return source.sensor.first("force_torque/frame").element.text.strip() or "child"
