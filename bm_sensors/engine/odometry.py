"""Wheel odometry as a `nav_msgs/Odometry` message.

Wheels measure x, y and yaw. The other three axes are reported as zero, with the variances of a base
that stays on the ground. A filter needs them: nothing else tells it that the robot cannot climb
into the air, so with a huge variance its height follows the accelerometer's errors.
"""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.messages.codec import Codec
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.scenario.device import Odometry
from bm_sensors.sensors.odometry import planar_pose

_PLANE = np.array([0, 1, 5])  # x, y and yaw among a covariance's six axes
_HEIGHT = 0.01  # m
_TILT = math.radians(2)  # the slope of an ordinary floor or road
_BOUNCE = 0.01  # m/s, along the base's own z axis, which is as small on a slope
_ROCKING = 0.05  # rad/s
_POSE = np.diag(np.square((0, 0, _HEIGHT, _TILT, _TILT, 0)))
_TWIST = np.diag(np.square((0, 0, _BOUNCE, _ROCKING, _ROCKING, 0)))


def odometry_message(codec: Codec, source: Odometry, odometry: Measurement) -> bytes:
    """The serialised message of one estimate."""
    pose, twist = _POSE.copy(), _TWIST.copy()
    pose[_PLANE[:, None], _PLANE] = odometry.values["pose_covariance"]
    twist[_PLANE, _PLANE] = odometry.variance["twist"]
    source.odometer.state_variances(pose, twist)
    forward, sideways, turn = odometry.values["twist"].tolist()
    return codec.odometry(
        codec.header(odometry.stamp, odometry.frame),
        source.message_frame,
        planar_pose(odometry),
        [forward, sideways, 0.0, 0.0, 0.0, turn],
        (pose.ravel(), twist.ravel()),
    )
