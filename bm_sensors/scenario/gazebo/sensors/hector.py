"""The IMU, GPS and magnetometer plug-ins of `hector_gazebo_plugins`, which need no `<sensor>`.

Each of their quantities reads `scaleError` × true + `offset`, with white `gaussianNoise` and a
Gauss-Markov `drift` whose correlation time is 1 / `driftFrequency`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from bm_sensors.scenario.gazebo.plugins import Node
from bm_sensors.scenario.gazebo.sensors.noise import per_axis
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor
from bm_sensors.scenario.gazebo.tags import Keys, Tags, present

_DEFAULTS = {
    "offset": 0.0,
    "drift": 0.0,
    "drift_frequency": 1 / 3600,
    "gaussian_noise": 0.0,
    "scale_error": 1.0,
}
_FOREVER = 1e12  # s, the correlation time of a drift that never changes
_STATUSES = {0: "fix", 1: "sbas", 2: "gbas"}
_XYZ = (0, 1, 2)

Errors = Mapping[str, Sequence[float]]  # by the names in `_DEFAULTS`, a value for each axis


def read_errors(plugin: Tags, prefix: str = "", axes: int = 3) -> dict[str, list[float]]:
    """Return the error terms whose tags start with `prefix`."""
    return {tag: plugin.numbers(prefix + tag, [value] * axes) for tag, value in _DEFAULTS.items()}


def add_errors(keys: Keys, channel: str, errors: Errors, order: Sequence[int] = _XYZ) -> None:
    """Add error terms to a channel, whose axes are those of `errors` in this `order`."""
    terms = {tag: [values[axis] for axis in order] for tag, values in errors.items()}
    noise = present(stddev=per_axis(terms["gaussian_noise"]))
    steady = per_axis(terms["drift"])
    if steady:
        time = 1 / max(*terms["drift_frequency"], 1 / _FOREVER)
        noise["drift"] = {"steady_stddev": steady, "correlation_time": time}
    if noise:
        keys.setdefault("noise", {}).setdefault(channel, {}).update(noise)
    bias = per_axis(terms["offset"])
    if bias:
        keys.setdefault("calibration", {}).setdefault("bias", {})[channel] = bias
    scale = per_axis(terms["scale_error"])
    if scale != 1:
        keys.setdefault("calibration", {}).setdefault("scale", {})[channel] = scale or 0


def hector_imu_keys(source: GazeboSensor) -> Keys:
    """Return the keys of an IMU, whose yaw has errors of its own."""
    plugin = source.plugin
    keys: Keys = {"type": "imu", "orientation": True, "orientation_reference": "world"}
    plugin.accept("xyz_offset", "0 0 0", 0)
    plugin.accept("rpy_offset", "0 0 0", 0)
    common = plugin.number("gaussian_noise")
    for channel, prefix in (("accel", "accel_"), ("gyro", "rate_")):
        errors = read_errors(plugin, prefix)
        if common:
            errors["gaussian_noise"] = [common] * 3
        add_errors(keys, channel, errors)
    yaw = read_errors(plugin, "yaw_", axes=1)
    level = _DEFAULTS | {"drift_frequency": 0.0}
    add_errors(keys, "orientation", {tag: [level[tag]] * 2 + yaw[tag] for tag in yaw})
    return keys


def hector_gps_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a GNSS receiver.

    Its errors are along the world's axes, and its velocity is north, west and up.
    """
    plugin = source.plugin
    keys: Keys = {"type": "gnss", "velocity": True, "velocity_message": "vector_nwu"}
    keys["velocity_topic"] = source.robot.namespaced(
        Node(plugin).topic("fix_velocity", "velocity_topic_name")
    )
    status = plugin.first("status")
    if status:
        code = round(status.element.numbers(None, 1)[0])
        if code in _STATUSES:
            status.take()
            keys["status"] = _STATUSES[code]
    plugin.accept("service", 1)

    bearing = math.radians(_bearing_deg(plugin))
    east_north = (1, 0) if abs(math.cos(bearing)) > abs(math.sin(bearing)) else (0, 1)
    position, velocity = read_errors(plugin), read_errors(plugin, "velocity_")
    for errors in (position, velocity):
        x, y, z = errors["offset"]
        along_east = x * math.sin(bearing) - y * math.cos(bearing)
        along_north = x * math.cos(bearing) + y * math.sin(bearing)
        errors["offset"] = [(along_east, along_north)[axis] for axis in east_north] + [z]
    add_errors(keys, "horizontal", position, east_north)
    add_errors(keys, "vertical", position, (2,))
    add_errors(keys, "velocity", velocity, (*east_north, 2))
    return keys


def hector_georeference(plugin: Tags) -> Keys | None:
    """Return where the GPS plug-in puts the world, unless it takes that from the world's file."""
    if plugin.flag("use_world_spherical_coordinates", default=False):
        return None
    return {
        "latitude_deg": plugin.number("reference_latitude", default=49.9),
        "longitude_deg": plugin.number("reference_longitude", default=8.9),
        "altitude": plugin.number("reference_altitude"),
        "heading_deg": (90 - _bearing_deg(plugin)) % 360,
    }


def hector_magnetometer_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a magnetometer in the uniform field that the plug-in gives."""
    plugin = source.plugin
    magnitude = plugin.number("magnitude", default=1.0)
    dip = math.radians(plugin.number("inclination", default=60.0))
    azimuth = math.radians(_bearing_deg(plugin) - plugin.number("declination"))
    direction = (
        math.cos(dip) * math.cos(azimuth),
        math.cos(dip) * math.sin(azimuth),
        -math.sin(dip),
    )
    keys: Keys = {"type": "magnetometer", "earth_field": [magnitude * part for part in direction]}
    if not plugin.flag("use_magnetic_field_msgs", default=False):
        plugin.remark("it sends MagneticField, not Vector3Stamped")
    add_errors(keys, "field", read_errors(plugin))
    return keys


def _bearing_deg(plugin: Tags) -> float:
    """The bearing of the world's +x, clockwise from north."""
    return plugin.number("reference_heading")
