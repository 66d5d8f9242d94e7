"""The topics that are derived from a sensor's joint values: odometry, tf and `joint_states`."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from itertools import repeat

import numpy as np
from transforms3d.quaternions import qmult

from bm_sensors.core.frames import Pose, quaternion
from bm_sensors.engine.wheel_odometry import WheelOdometry
from bm_sensors.geometry.links import Joint
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.robot import (
    JOINT_STATE_TYPE,
    joint_state_template,
    odometry_template,
    pose_bytes,
    twist_bytes,
)
from bm_sensors.messages.template import stamp_bytes
from bm_sensors.messages.topics import (
    ODOMETRY,
    TF_MESSAGE,
    SerializedMessage,
    TopicSpec,
    Wanted,
    new_message,
)
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.frames import tf_topic
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.sensors.odometry import Odometer, planar_pose
from bm_sensors.truth.history import History

_TEMPLATES = 256  # that are kept for one topic

# Wheels measure x, y and yaw. The other three axes are reported as zero, with the variances of a
# base that stays on the ground. A filter needs them: nothing else tells it that the robot cannot
# climb into the air, so with a huge variance its height follows the accelerometer's errors.
_PLANE = np.array([0, 1, 5])  # x, y and yaw among a covariance's six axes
_HEIGHT = 0.01  # m
_TILT = math.radians(2)  # the slope of an ordinary floor or road
_BOUNCE = 0.01  # m/s, along the base's own z axis, which is as small on a slope
_ROCKING = 0.05  # rad/s
_POSE_COVARIANCE = np.diag(np.square((0, 0, _HEIGHT, _TILT, _TILT, 0)))
_TWIST_COVARIANCE = np.diag(np.square((0, 0, _BOUNCE, _ROCKING, _ROCKING, 0)))


class RobotOutputs:
    """Serialises what a robot's drivers would publish from one joint sensor.

    `depth` is the length of the topics' queues. A topic that the sensor does not feed is None.
    """

    def __init__(
        self,
        scenario: Scenario,
        sensor: SensorDescription,
        pipeline: Pipeline,
        odometry: WheelOdometry | None,
        codec: Codec,
        depth: int,
    ) -> None:
        self._sensor = sensor
        self._sampling = pipeline.sampling
        self._odometry = odometry
        self._codec = codec
        period = 1 / sensor.settings.rate
        self.odom_spec: TopicSpec | None = None
        self._joint_states: TopicSpec | None = None
        self._tf: TopicSpec | None = None
        self._true_tf: TopicSpec | None = None
        self._odom_edge: tuple[str, str] | None = None
        self._true_edge = None

        if source := sensor.odometry:
            entity = source.entity
            if entity.drive and entity.drive.settings.odometry.publish:
                self.odom_spec = TopicSpec(source.topic, ODOMETRY, depth, period=period)
            if entity.settings.tf.odometry:
                self._odom_edge = (source.frame, source.child_frame)
            if not scenario.sealed:
                self._true_edge = scenario.frames.through_odom.get(entity.name)
        if sensor.joint_states:
            self._joint_states = TopicSpec(sensor.joint_states.topic, JOINT_STATE_TYPE, depth)
        tf = tf_topic(scenario.frames.tree_of(sensor.entity))
        if self._odom_edge or sensor.joint_edges:
            self._tf = TopicSpec(tf, TF_MESSAGE, depth, period=period)
        if self._true_edge:
            self._true_tf = TopicSpec(tf, TF_MESSAGE, depth, privileged=True, period=period)
        specs = (self.odom_spec, self._joint_states, self._tf, self._true_tf)
        self.specs = [spec for spec in specs if spec]
        self._joint_edges = [
            (column, edge.parent, edge.child, _JointTransform(edge.joint.joint))
            for column, edge in sensor.joint_edges
        ]
        # A message leaves out the joints whose values were lost, and so may need another template.
        self._joint_state_template = lru_cache(_TEMPLATES)(partial(joint_state_template, codec, ""))

    def messages(
        self,
        delivered: Sequence[Measurement],
        estimates: Sequence[Measurement | None] | None,
        history: History,
        wanted: Wanted,
    ) -> tuple[list[SerializedMessage], list[TopicSpec]]:
        """The messages for delivered joint values, and for the odometry estimate after each.

        It also returns `/tf` once for each of its messages that was not made.
        """
        messages = []
        skipped: list[TopicSpec] = []
        joint_states, odom, tf = self._joint_states, self.odom_spec, self._tf
        if joint_states and not wanted(joint_states):
            joint_states = None
        if tf and not wanted(tf):
            skipped = [tf] * len(delivered)
            tf = None
        for joints, estimate in zip(delivered, estimates or repeat(None), strict=False):
            time, stamp = joints.delivery, stamp_bytes(joints.stamp)
            positions = joints.values["position"].tolist()
            if joint_states and (data := self._joint_state_bytes(stamp, joints, positions)):
                messages.append(new_message((joint_states, time, data)))
            X_OB = None
            if estimate:
                X_OB = _planar_pose_bytes(estimate)
                if odom:
                    data = self._odometry_message.serialize(stamp, estimate, X_OB)
                    messages.append(new_message((odom, time, data)))
                if self._true_tf:
                    data = self._correction_bytes(joints, planar_pose(estimate), history)
                    messages.append(new_message((self._true_tf, time, data)))
            if tf and (data := self._tf_bytes(joints.stamp, positions, X_OB)):
                messages.append(new_message((tf, time, data)))
        return messages, skipped

    @cached_property
    def _odometry_message(self) -> _OdometryMessage:
        source = self._sensor.odometry
        assert self._odometry is not None
        assert source is not None
        odometer = self._odometry.odometer
        return _OdometryMessage(self._codec, odometer, source.frame, source.message_frame)

    def _joint_state_bytes(
        self, stamp: bytes, joints: Measurement, positions: list[float]
    ) -> bytes | None:
        assert self._sensor.joint_states is not None
        columns = self._sensor.joint_states.columns
        if math.isnan(sum(positions)):
            # robot_state_publisher would turn a lost value into a NaN transform.
            columns = {name: at for name, at in columns.items() if not math.isnan(positions[at])}
        if not columns:
            return None
        velocities = joints.values["velocity"].tolist()
        sent_positions, sent_velocities = array("d"), array("d")
        for column in columns.values():
            sent_positions.append(positions[column])
            sent_velocities.append(velocities[column])
        template = self._joint_state_template(tuple(columns))
        return template.fill(stamp, sent_positions, sent_velocities, b"")

    def _correction_bytes(self, joints: Measurement, X_OB: Pose, history: History) -> bytes:
        """The base already hangs from `odom`, so its true pose arrives as the pose of `odom`."""
        assert self._true_edge is not None
        captured = self._sampling.start(joints.sequence)
        X_WB = history.pose_at(self._sensor.entity.root.anchor, captured)
        return self._codec.transforms(joints.stamp, [self._true_edge.at(X_WB @ X_OB.inverse())])

    def _tf_bytes(self, stamp: int, positions: list[float], X_OB: bytes | None) -> bytes | None:
        edges = []
        if self._odom_edge and X_OB:
            edges.append((*self._odom_edge, X_OB))
        for column, parent, child, transform in self._joint_edges:
            if not math.isnan(positions[column]):
                edges.append((parent, child, transform.at(positions[column])))
        return self._codec.transforms(stamp, edges) if edges else None


class _OdometryMessage:
    """Serialises an odometer's estimates of the frame `child` in `frame`."""

    def __init__(self, codec: Codec, odometer: Odometer, frame: str, child: str) -> None:
        fields = ("pose.pose", "pose.covariance", "twist.twist", "twist.covariance")
        self._template = odometry_template(codec, frame, child, *fields)
        # NaN stands for what is estimated, and stays unless the settings state a variance for it.
        pose, twist = covariances = np.array((_POSE_COVARIANCE, _TWIST_COVARIANCE))
        pose[_PLANE[:, None], _PLANE] = twist[_PLANE, _PLANE] = np.nan
        estimated = np.flatnonzero(np.isnan(covariances)).tolist()
        odometer.state_variances(pose, twist)
        self._covariances = array("d", covariances.ravel())
        self._places = [
            (source, place)
            for source, place in enumerate(estimated)
            if math.isnan(self._covariances[place])
        ]

    def serialize(self, stamp: bytes, estimate: Measurement, pose: bytes) -> bytes:
        """Return the `Odometry` of an estimate, whose stamp and pose are serialised already."""
        values, covariances = estimate.values, self._covariances
        estimated = values["pose_covariance"].ravel().tolist() + estimate.variance["twist"].tolist()
        for source, place in self._places:
            covariances[place] = estimated[source]
        forward, sideways, turn = values["twist"].tolist()
        twist = twist_bytes(forward, sideways, 0.0, 0.0, 0.0, turn)
        return self._template.fill(stamp, pose, covariances[:36], twist, covariances[36:])


class _JointTransform:
    """The pose of a joint's child link in its parent, as a serialised `Transform`."""

    def __init__(self, joint: Joint) -> None:
        self._slides = joint.kind == "prismatic"
        self._position = joint.origin.position.tolist()
        self._direction = (joint.origin.rotation @ joint.axis).tolist()
        self._rotation = x, y, z, w = quaternion(joint.origin.rotation)
        w, x, y, z = map(float, qmult((w, x, y, z), (0.0, *joint.axis)))
        self._half_turned = (x, y, z, w)  # the rotation with the joint at 180°

    def at(self, position: float) -> bytes:
        """Return it with the joint at `position`. The quaternion has w >= 0."""
        x, y, z = self._position
        if self._slides:
            dx, dy, dz = self._direction
            moved = (x + position * dx, y + position * dy, z + position * dz)
            return pose_bytes(*moved, *self._rotation)
        cos, sin = math.cos(position / 2), math.sin(position / 2)
        (ax, ay, az, aw), (bx, by, bz, bw) = self._rotation, self._half_turned
        if cos * aw + sin * bw < 0:
            cos, sin = -cos, -sin
        qx, qy, qz = cos * ax + sin * bx, cos * ay + sin * by, cos * az + sin * bz
        return pose_bytes(x, y, z, qx, qy, qz, cos * aw + sin * bw)


def _planar_pose_bytes(estimate: Measurement) -> bytes:
    x, y, heading = estimate.values["pose"].tolist()
    half = math.remainder(heading, math.tau) / 2  # so that w >= 0
    return pose_bytes(x, y, 0.0, 0.0, 0.0, math.sin(half), math.cos(half))
