"""Decodes a bag's messages without ROS, from nothing but the definitions that the bag holds."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from rosbags.highlevel import AnyReader


def decoded(folder):
    """By topic, a bag's messages as `rosbags` reads them."""
    messages = defaultdict(list)
    with AnyReader([Path(folder)]) as reader:
        for connection, _, data in reader.messages():
            messages[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return dict(messages)


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def cloud_points(cloud):
    layout = {
        "names": [field.name for field in cloud.fields],
        "formats": [{4: "<u2", 7: "<f4"}[field.datatype] for field in cloud.fields],
        "offsets": [field.offset for field in cloud.fields],
        "itemsize": cloud.point_step,
    }
    return np.frombuffer(bytes(cloud.data), np.dtype(layout))
