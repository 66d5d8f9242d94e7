"""Gazebo's `navsat` and `gps` sensors as a `gnss`."""

from __future__ import annotations

from bm_sensors.scenario.gazebo.plugins import Node
from bm_sensors.scenario.gazebo.sensors.noise import add_noise, in_effect
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor
from bm_sensors.scenario.gazebo.tags import Keys

_METRES_PER_DEGREE = 111_320.0
_MIN_NOISE = 1e-3  # m: no receiver is this good, so a smaller figure is in degrees


def gnss_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a receiver that gives its position and velocity."""
    keys: Keys = {"type": "gnss", "velocity": True}
    receiver = source.sensor.first("navsat", "gps")
    horizontal = in_effect(receiver.first("position_sensing/horizontal/noise"))
    unit = 1.0
    # New Gazebo adds this noise to degrees. Files differ in whether their author knew that.
    size = max(horizontal.number("stddev"), horizontal.number("bias_stddev"))
    if not source.plugin and 0 < size < _MIN_NOISE:
        unit = _METRES_PER_DEGREE
        source.sensor.remark(
            f"its horizontal noise is below {_MIN_NOISE}, so it is read as degrees"
        )
    add_noise(keys, "horizontal", [horizontal], unit)
    add_noise(keys, "vertical", [receiver.first("position_sensing/vertical/noise")])

    level = receiver.first("velocity_sensing/horizontal/noise")
    add_noise(keys, "velocity", [level, level, receiver.first("velocity_sensing/vertical/noise")])
    if source.plugin:
        keys["velocity_topic"] = source.robot.namespaced(Node(source.plugin).topic("~/vel"))
        keys["velocity_message"] = "vector_enu"
    return keys
