"""A Doppler velocity log (DVL): an underwater vehicle's velocity over the sea bed.

Four beams point down the sensor's −z axis, tilted forward, back, left and right. While at least
three of them reach a surface, the device has bottom lock and measures

    velocity = Rᵀ·v

where v is the sensor's own velocity, lever arm included, and R turns its frame into the world's.
Without bottom lock the velocity is NaN.
"""

import math

import numpy as np
from pydantic import Field

from bm_sensors.sensors.api import (
    Anchor,
    Captures,
    Channel,
    Datasheet,
    History,
    Layers,
    Measurement,
    Message,
    MessageBuilder,
    Positive,
    RaySensor,
    SensorContext,
    SensorSettings,
    SensorType,
    Signals,
    unrotate,
)

BEAMS_FOR_LOCK = 3
UNMEASURED = 1e6  # the variance that tells a filter to ignore the angular velocity


class DvlSettings(SensorSettings):
    """Channel: `velocity` (m/s)."""

    beam_angle_deg: float = Field(default=30.0, gt=0, lt=90)
    """Between each beam and the sensor's −z axis."""
    max_range: Positive = 50.0
    """The farthest along a beam that it hears the bottom, m."""
    layers: Layers | None = None
    """The entity layers that reflect its beams. By default all."""


class Dvl(RaySensor[DvlSettings]):
    """The model: the ideal velocity, to which the pipeline adds the scenario's errors."""

    channels = (Channel("velocity", "m/s", axes=3),)
    datasheet = Datasheet(
        truth_dependencies=("pose", "velocity", "scene"),
        envelope=("thin beams, a bottom that stands still, and a known speed of sound",),
    )

    def __init__(self, settings: DvlSettings, context: SensorContext) -> None:
        super().__init__(settings, context, settings.layers)
        tilt = math.radians(settings.beam_angle_deg)
        out, z = math.sin(tilt), -math.cos(tilt)
        self._beams = np.array([(out, 0, z), (-out, 0, z), (0, out, z), (0, -out, z)])

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        times = captures.instants()
        state = truth.state(mount, times)
        velocity = unrotate(state.rotation, state.velocity)
        distance = self.cast(truth, mount, times, self._beams).distance
        locked = (distance <= self.settings.max_range).sum(axis=1) >= BEAMS_FOR_LOCK
        velocity[~locked] = np.nan
        return {"velocity": captures.mean(velocity)}


class DvlMessages(MessageBuilder[Dvl]):
    """Builds the twist that filters such as robot_localization take, in the sensor's frame."""

    message_type = "geometry_msgs/msg/TwistWithCovarianceStamped"

    def build(self, header: Message, measurement: Measurement) -> Message:
        message = self.codec.blank(self.message_type, header=header)
        message.twist.twist.linear = self.codec.vector(*measurement.values["velocity"])
        variances = [*measurement.variance["velocity"], UNMEASURED, UNMEASURED, UNMEASURED]
        message.twist.covariance = np.diag(variances).ravel()
        return message


DVL = SensorType(settings=DvlSettings, model=Dvl, messages=DvlMessages)
