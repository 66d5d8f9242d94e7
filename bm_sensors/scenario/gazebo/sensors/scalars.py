"""Gazebo's magnetometer, air pressure sensor and altimeter, as our keys."""

from __future__ import annotations

from bm_sensors.scenario.gazebo.sensors.noise import add_noise, axes, in_effect
from bm_sensors.scenario.gazebo.sensors.source import GazeboSensor
from bm_sensors.scenario.gazebo.tags import Keys

_GAUSS = 1e-4
_MAX_NOISE = 2e-5  # tesla: more than this would drown the Earth's horizontal field
_PASCALS_PER_METRE = 12.013  # at sea level, in the standard atmosphere


def magnetometer_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a magnetometer, in tesla."""
    keys: Keys = {"type": "magnetometer"}
    noises = [in_effect(noise) for noise in axes(source.sensor.first("magnetometer"))]
    unit = 1.0
    # SDF says tesla, but some versions of Gazebo add this noise to gauss.
    if max(noise.number("stddev") for noise in noises) > _MAX_NOISE:
        unit = _GAUSS
        source.sensor.remark(f"its noise is above {_MAX_NOISE:g}, so it is read as gauss")
    add_noise(keys, "field", noises, unit)
    return keys


def air_pressure_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a barometer."""
    keys: Keys = {"type": "pressure"}
    add_noise(keys, "pressure", [source.sensor.first("air_pressure/pressure/noise")])
    if source.sensor.number("air_pressure/reference_altitude"):
        source.sensor.remark("as in Gazebo, <reference_altitude> does not change the pressure")
    return keys


def altimeter_keys(source: GazeboSensor) -> Keys:
    """Return the keys of a barometer whose noise is that of the altimeter's height."""
    keys: Keys = {"type": "pressure"}
    noise = source.sensor.first("altimeter/vertical_position/noise")
    add_noise(keys, "pressure", [noise], _PASCALS_PER_METRE)
    bias = keys.get("calibration", {}).get("bias")
    if bias:
        bias["pressure"] = -bias["pressure"]  # too high is too little pressure
    source.sensor.ignore("altimeter/vertical_velocity")
    source.sensor.remark("it becomes a barometer, which gives no height or vertical speed")
    return keys
