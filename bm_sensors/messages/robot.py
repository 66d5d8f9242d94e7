"""Templates for the messages that tell how a robot moves: joint states and odometry."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from bm_sensors.messages.codec import Codec
from bm_sensors.messages.template import Template
from bm_sensors.messages.topics import ODOMETRY

JOINT_STATE_TYPE = "sensor_msgs/msg/JointState"

pose_bytes = struct.Struct("<7d").pack  # of a `Pose` or `Transform`: x, y, z and the quaternion
twist_bytes = struct.Struct("<6d").pack  # linear, then angular


def joint_state_template(
    codec: Codec, frame: str, names: Sequence[str], *, efforts: bool = False
) -> Template:
    """A `JointState` that takes its stamp, positions, velocities and efforts, if there are any."""
    message = codec.blank(
        JOINT_STATE_TYPE,
        header=codec.header(0, frame),
        name=list(names),
        position=np.zeros(len(names)),
        velocity=np.zeros(len(names)),
        effort=np.zeros(len(names) if efforts else 0),
    )
    return Template(codec, message, "header.stamp", "position", "velocity", "effort")


def odometry_template(codec: Codec, frame: str, child: str, *fields: str) -> Template:
    """An `Odometry` that takes its stamp and `fields`. The others are zero."""
    message = codec.blank(ODOMETRY, header=codec.header(0, frame), child_frame_id=child)
    return Template(codec, message, "header.stamp", *fields)
