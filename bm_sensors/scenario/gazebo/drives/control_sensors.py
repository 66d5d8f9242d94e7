"""The sensor broadcasters of ros2_controllers, as the keys of sensors."""

from __future__ import annotations

import math

from bm_sensors.scenario.gazebo.drives.control import Controller
from bm_sensors.scenario.gazebo.drives.wheels import UnsupportedError
from bm_sensors.scenario.gazebo.sensors.mounts import GazeboRobot
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

# The topic of each broadcaster, and the sensor that it stands for, by its class.
_BROADCASTERS: dict[str, tuple[str, Keys]] = {
    "IMUSensorBroadcaster": ("~/imu", {"type": "imu", "orientation": True}),
    "ForceTorqueSensorBroadcaster": ("~/wrench", {"type": "force_torque"}),
    "RangeSensorBroadcaster": ("~/range", {"type": "range"}),
    "GPSSensorBroadcaster": ("~/gps/fix", {"type": "gnss"}),
    "MagnetometerBroadcaster": ("~/magnetic_field", {"type": "magnetometer"}),
}
_WRENCH = ("force", "torque")


def is_sensor_broadcaster(controller: Controller) -> bool:
    """Return whether `sensor_broadcast` knows its type."""
    return controller.class_name in _BROADCASTERS


def sensor_broadcast(controller: Controller) -> tuple[str, Keys]:
    """Return the name of the sensor that a broadcaster repeats, and the keys that it gives it.

    They are its `topic`, `frame` and `rate`, and perhaps a `calibration`.
    """
    tags = controller.tags
    topic, sensor = _BROADCASTERS[controller.class_name]
    keys = present(
        topic=controller.node.topic(topic),
        frame=tags.text("frame_id"),
        rate=controller.rate,
        calibration=_wrench_calibration(tags) if sensor["type"] == "force_torque" else None,
    )
    return tags.text("sensor_name"), keys


def broadcast_sensor_keys(controller: Controller, robot: GazeboRobot, broadcast: Keys) -> Keys:
    """Return an ideal sensor for a broadcaster with no Gazebo <sensor>, on its frame's link."""
    tags = controller.tags
    frame = broadcast.get("frame", "")
    link = robot.link_named(frame)
    if link is None:
        name = tags.text("sensor_name")
        raise UnsupportedError(f"the robot has no <sensor> called '{name}', and no link '{frame}'")
    keys = _BROADCASTERS[controller.class_name][1] | broadcast
    if keys["type"] == "range":
        keys |= {
            "radiation": "infrared" if tags.number("radiation_type") else "ultrasound",
            "fov_deg": math.degrees(tags.number("field_of_view", default=0.52)),
            "min_range": tags.number("min_range", default=0.52),
            "max_range": tags.number("max_range", default=4.0),
        }
    if keys["type"] == "force_torque":
        tags.ignore(*(f"interface_names.{part}.{axis}" for part in _WRENCH for axis in "xyz"))
    topic = robot.namespaced(keys["topic"])
    return keys | {"parent": f"{robot.entity}/{link}", "frame": link, "topic": topic}


def with_broadcast_calibration(keys: Keys, broadcast: Keys) -> Keys:
    """Return a Gazebo sensor's keys, with the offset and multiplier that its broadcaster adds."""
    if "calibration" not in broadcast:
        return keys
    own, added = keys.get("calibration", {}), broadcast["calibration"]
    scale = {
        part: [factor * own.get("scale", {}).get(part, 1) for factor in added["scale"][part]]
        for part in _WRENCH
    }
    bias = {}
    for part in _WRENCH:
        given = own.get("bias", {}).get(part, 0)
        before = given if isinstance(given, list) else [given]
        terms = zip(
            before * (3 // len(before)), added["scale"][part], added["bias"][part], strict=True
        )
        bias[part] = [first * factor + second for first, factor, second in terms]
    return keys | {"calibration": own | {"scale": scale, "bias": bias}}


def _wrench_calibration(tags: Tags) -> Keys:
    """It sends (reading + offset) × multiplier."""
    scale, bias = {}, {}
    for part in _WRENCH:
        scale[part] = [tags.number(f"multiplier.{part}.{axis}", default=1.0) for axis in "xyz"]
        offsets = [tags.number(f"offset.{part}.{axis}") for axis in "xyz"]
        bias[part] = [offset * factor for offset, factor in zip(offsets, scale[part], strict=True)]
    if all(scale[part] == [1, 1, 1] and not any(bias[part]) for part in _WRENCH):
        return {}
    return {"scale": scale, "bias": bias}
