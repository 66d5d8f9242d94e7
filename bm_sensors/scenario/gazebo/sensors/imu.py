"""Gazebo's IMU as an `imu`."""

from __future__ import annotations

from bm_sensors.core.frames import Pose
from bm_sensors.scenario.gazebo.sensors.mounts import pose_keys
from bm_sensors.scenario.gazebo.sensors.noise import add_noise, add_white_noise, axes, in_effect
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

_NO_TURN = (0.0, 0.0, 0.0)


def imu_keys(source: GazeboSensor) -> Keys:
    """Return the keys of an IMU, with the frame that its orientation is given in."""
    imu = source.sensor.first("imu")
    plugin = source.plugin
    keys: Keys = {"type": "imu", "orientation": imu.flag("enable_orientation", default=True)}
    old = in_effect(imu.first("noise"))
    add_noise(keys, "gyro", axes(imu.first("angular_velocity"), old.first("rate")))
    add_noise(keys, "accel", axes(imu.first("linear_acceleration"), old.first("accel")))

    stddev = plugin.number("gaussian_noise")
    add_white_noise(keys, "gyro", stddev)
    add_white_noise(keys, "accel", stddev)
    if not keys["orientation"]:
        imu.ignore("orientation_reference_frame")
        return keys
    if source.published_by("imusensor"):
        # It is added to each term of the quaternion, which holds half the angles.
        add_white_noise(keys, "orientation", 2 * stddev)
    if plugin:
        imu.accept("orientation_reference_frame/localization", "ENU")
        return keys | _plugin_reference(plugin)
    return keys | _sensor_reference(imu.first("orientation_reference_frame"))


def _plugin_reference(plugin: Tags) -> Keys:
    plugin.accept("xyz_offset", "0 0 0", 0)
    from_start = plugin.flag("initial_orientation_as_reference", default=False)
    # The plug-in turns the reading, which is to turn its reference the other way.
    turn = Pose.from_rpy(rpy=plugin.numbers("rpy_offset", _NO_TURN)).inverse()
    return present(
        orientation_reference="start" if from_start else "world",
        reference_rpy=pose_keys(turn).get("rpy"),
    )


def _sensor_reference(frame: Tags) -> Keys:
    """Unless it is told of a frame in the world, Gazebo counts from the sensor's first pose."""
    frame.accept("grav_dir_x", "1 0 0")
    localization = frame.text("localization") or "CUSTOM"
    custom = frame.first("custom_rpy")
    if localization == "CUSTOM" and custom.element.get("parent_frame") == "world":
        rpy = frame.numbers("custom_rpy", _NO_TURN)
        return {"orientation_reference": "world", "reference_rpy": rpy}
    frame.accept("custom_rpy", "0 0 0")
    if localization in ("ENU", "NED", "NWU"):
        return {"orientation_reference": localization.lower()}
    if localization != "CUSTOM":
        frame.remark(f"as in Gazebo, {localization} gives the orientation since the start")
    return {"orientation_reference": "start"}
