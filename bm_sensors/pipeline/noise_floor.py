"""Tells real errors from token ones, such as the 1e-7 that a file gives where it means none.

Each floor is a standard deviation of one sample, below that of the best devices that robots carry.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.pipeline.noise import per_axis
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.sensor import Channel
from bm_sensors.pipeline.settings import NoiseSettings

LEAST_LATENCY = 2e-5  # s
_OTHER_FLOOR = 1e-6
# By channel, in its unit.
_FLOORS = {
    "gyro": 5e-6,
    "accel": 1e-4,
    "orientation": 2e-5,
    "range": 1e-4,
    "depth": 1e-4,
    "color": 2e-4,
    "horizontal": 2e-3,
    "vertical": 2e-3,
    "heading": 1e-4,
    "position": 2e-6,
    "velocity": 1e-4,
    "field": 1e-9,
    "pressure": 0.01,
    "force": 1e-3,
    "torque": 2e-5,
    # The scenario chooses the scale of these, so any noise counts.
    "strength": 0.0,
    "intensity": 0.0,
}
# Many devices do not measure these, and drivers pass on what they compute.
_EXEMPT = (("lidar", "intensity"), ("joint_state", "effort"))


class QuietChannel(NamedTuple):
    """A channel with less noise than any real device has, on at least one axis."""

    channel: Channel
    stddev: Floats  # by axis, of white noise and drift together
    floor: float


def noise_floor(channel: str) -> float:
    """Return the least standard deviation that counts as noise, in the channel's unit."""
    return _FLOORS.get(channel, _OTHER_FLOOR)


def quiet_channels(pipeline: Pipeline) -> list[QuietChannel]:
    """Return the channels of a sensor whose noise is absent or a token."""
    settings = pipeline.settings
    own = settings.own_noise()
    if own is None and "noise" in pipeline.sensor.datasheet.own_stages:
        return []  # a plug-in's model adds noise of a size that only it knows
    found = []
    for channel in pipeline.sensor.channels:
        if channel.rate_of or (settings.type, channel.name) in _EXEMPT:
            continue
        variance = _variance(settings.noise.get(channel.name), channel, settings.rate)
        variance += (own or {}).get(channel.name, 0.0) ** 2 + (channel.step or 0.0) ** 2 / 12
        stddev, floor = np.sqrt(variance), noise_floor(channel.name)
        if ((stddev < floor) | (stddev == 0)).any():
            found.append(QuietChannel(channel, stddev, floor))
    return found


def _variance(noise: NoiseSettings | None, channel: Channel, rate: float) -> Floats:
    """The variance by axis of the terms that change from sample to sample and stay bounded."""
    variance = np.zeros(channel.axes)
    if noise is None:
        return variance
    drift = noise.drift.steady_stddev if noise.drift else None
    for sizes, factor in ((noise.stddev, 1.0), (noise.density, math.sqrt(rate)), (drift, 1.0)):
        if sizes:
            variance += (per_axis(sizes, channel) * factor) ** 2
    return variance
