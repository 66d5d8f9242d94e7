"""Messages filled into templates have the bytes that `rosbags` gives them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bm_sensors.core.frames import Pose, quaternion
from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.messages.info import INFO, InfoTemplate
from bm_sensors.messages.robot import (
    JOINT_STATE_TYPE,
    joint_state_template,
    odometry_template,
    pose_bytes,
)
from bm_sensors.messages.template import Template, stamp_bytes
from bm_sensors.messages.truth import TruthSerializer, truth_message
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.sensors.imu.messages import ImuMessages
from bm_sensors.truth.records import Fault

NAMES = st.text("ab/é", max_size=12)
STAMPS = st.integers(-(10**12), 2 * 10**18)
POSE = Pose.from_rpy((1, 2, 3), (0.4, 0.5, 0.6))
POSE_BYTES = pose_bytes(*POSE.position, *quaternion(POSE.rotation))


def placed(codec, kind, position):
    parts = position(*POSE.position), codec.quaternion(*quaternion(POSE.rotation))
    return codec.types[f"geometry_msgs/msg/{kind}"](*parts)


@given(STAMPS, st.lists(st.tuples(NAMES, NAMES), max_size=4))
def test_transforms(stamp, pairs):
    codec = codec_in_use()
    stamped, pose = (
        codec.types["geometry_msgs/msg/TransformStamped"],
        placed(codec, "Transform", codec.vector),
    )
    edges = [stamped(codec.header(stamp, parent), child, pose) for parent, child in pairs]
    expected = codec.serialize(codec.types["tf2_msgs/msg/TFMessage"](edges))
    assert codec.transforms(stamp, [(*pair, POSE) for pair in pairs]) == expected
    assert codec.transforms(stamp, [(*pair, POSE_BYTES) for pair in pairs]) == expected


@given(STAMPS, NAMES, NAMES)
def test_odometry(stamp, parent, child):
    codec, spread = codec_in_use(), np.arange(36.0)
    header = codec.header(stamp, parent)
    expected = codec.blank("nav_msgs/msg/Odometry", header=header, child_frame_id=child)
    expected.pose.pose, expected.twist.covariance = placed(codec, "Pose", codec.point), spread
    template = odometry_template(codec, parent, child, "pose.pose", "twist.covariance")
    found = template.fill(stamp_bytes(stamp), POSE_BYTES, spread)
    assert found == codec.serialize(expected)


@given(STAMPS, NAMES, st.lists(NAMES, max_size=3), st.booleans())
def test_joint_state(stamp, frame, names, efforts):
    codec, numbers = codec_in_use(), np.arange(float(len(names)))
    arrays = (numbers, -numbers, numbers + 1 if efforts else np.empty(0))
    expected = codec.types[JOINT_STATE_TYPE](codec.header(stamp, frame), names, *arrays)
    template = joint_state_template(codec, frame, names, efforts=efforts)
    assert template.fill(stamp_bytes(stamp), *arrays) == codec.serialize(expected)


def test_a_template_refuses_what_would_give_a_wrong_message():
    codec = codec_in_use()
    message = codec.blank("sensor_msgs/msg/Range")
    with pytest.raises(ValueError, match="bytes, not"):
        Template(codec, message, "range").fill(np.zeros(1))
    with pytest.raises(ValueError, match="order"):
        Template(codec, message, "range", "header.stamp")
    twist = codec.types["geometry_msgs/msg/Twist"](*[codec.vector(0, 0, 0)] * 2)
    with pytest.raises(ValueError, match="another field"):
        Template(codec, twist, "angular")


def test_truth():
    codec, scenario = codec_in_use(), compile_scenario(None)
    engine, serializer = Engine(scenario), TruthSerializer(codec)
    steps = [engine.world.step() for _ in range(3)]
    bare = tuple(replace(step.segments[0], contacts=(), impact=step.step == 1) for step in steps)
    fault = Fault("imu", "dead", "", (), 0, 10)
    steps += [replace(steps[0], segments=bare[first:]) for first in (0, 1, 2, 1)]
    steps += [replace(steps[-1], faults=(fault,)), replace(steps[-1], epoch=5, step=2**40)]
    for truth in steps:
        assert serializer.serialize(truth) == codec.serialize(truth_message(codec, truth))


@given(STAMPS, STAMPS, STAMPS, NAMES, NAMES)
def test_info(stamp, end, delivery, frame, revision):
    codec, m = (
        codec_in_use(),
        Measurement("s", frame, 2**40, stamp, end, delivery, {}, {}, revision, 5),
    )
    times = codec.time(end), codec.time(delivery)
    expected = codec.types[INFO](codec.header(stamp, frame), 2**40, *times, revision, 5)
    assert InfoTemplate(codec, frame, revision).fill([m]) == [codec.serialize(expected)]


@given(STAMPS, NAMES)
def test_imu(bench, stamp, frame):
    path = bench.write({"e": {}}, {"s": {"type": "imu", "parent": "e", "rate": 1}})
    codec, kind = codec_in_use(), ImuMessages.message_type
    builder = ImuMessages(compile_scenario(path).new_pipelines()["s"].sensor, codec)
    columns, header = np.arange(6.0).reshape(3, 2).T, codec.header(stamp, frame)
    values = {"gyro": columns[0], "accel": columns[1]}
    for size in (1.0, 2.0):
        variance = {"gyro": np.full(3, size), "accel": np.array((4.0, 5, 6))}
        expected = codec.blank(
            kind,
            header=header,
            angular_velocity=codec.vector(0, 2, 4),
            angular_velocity_covariance=size * np.eye(3).ravel(),
            linear_acceleration=codec.vector(1, 3, 5),
            linear_acceleration_covariance=np.diag((4.0, 5, 6)).ravel(),
        )
        expected.orientation.w, expected.orientation_covariance[0] = 1, -1
        m = Measurement("s", frame, 0, stamp, 0, 0, values, variance, "", 0)
        assert builder.build(header, m) == codec.serialize(expected)
