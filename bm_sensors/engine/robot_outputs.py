"""The topics that are derived from a sensor's joint values: odometry, tf and `joint_states`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.engine.wheel_odometry import WheelOdometry
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE, SerializedMessage, TopicSpec, Wanted
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.sensors.odometry import planar_pose
from bm_sensors.truth.history import History
from bm_sensors.world.joints import joint_pose

_JOINT_STATE = "sensor_msgs/msg/JointState"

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
        self._sends_odom_edge = False
        self._true_edge = None

        if source := sensor.odometry:
            entity = source.entity
            if entity.drive and entity.drive.settings.odometry.publish:
                self.odom_spec = TopicSpec(source.topic, ODOMETRY, depth, period=period)
            self._sends_odom_edge = entity.settings.tf.odometry
            if not scenario.sealed:
                self._true_edge = scenario.frames.through_odom.get(entity.name)
        if sensor.joint_states:
            self._joint_states = TopicSpec(sensor.joint_states.topic, _JOINT_STATE, depth)
        if self._sends_odom_edge or sensor.joint_edges:
            self._tf = TopicSpec("/tf", TF_MESSAGE, depth, period=period)
        if self._true_edge:
            self._true_tf = TopicSpec("/tf", TF_MESSAGE, depth, privileged=True, period=period)
        specs = (self.odom_spec, self._joint_states, self._tf, self._true_tf)
        self.specs = [spec for spec in specs if spec]

    def messages(
        self,
        delivered: Sequence[Measurement],
        estimates: Sequence[Measurement | None] | None,
        history: History,
        wanted: Wanted,
    ) -> list[SerializedMessage]:
        """The messages for delivered joint values, and for the odometry estimate after each."""
        messages = []

        def add(spec: TopicSpec, joints: Measurement, message: Message | None) -> None:
            if message is not None:
                data = self._codec.serialize(message)
                messages.append(SerializedMessage(spec, joints.delivery, data))

        for joints, estimate in zip(delivered, estimates or [None] * len(delivered), strict=True):
            X_OB = planar_pose(estimate) if estimate else None
            if self._joint_states and wanted(self._joint_states):
                add(self._joint_states, joints, self._joint_state_message(joints))
            if self.odom_spec and estimate and X_OB:
                add(self.odom_spec, joints, self._odometry_message(estimate, X_OB))
            if self._true_tf and X_OB:
                add(self._true_tf, joints, self._correction_message(joints, X_OB, history))
            if self._tf:
                add(self._tf, joints, self._tf_message(joints, X_OB))
        return messages

    def _joint_state_message(self, joints: Measurement) -> Message | None:
        assert self._sensor.joint_states is not None
        position, velocity = joints.values["position"], joints.values["velocity"]
        # robot_state_publisher would turn a lost value into a NaN transform.
        known = {
            name: column
            for name, column in self._sensor.joint_states.columns.items()
            if not np.isnan(position[column])
        }
        if not known:
            return None
        columns = list(known.values())
        header = self._codec.header(joints.stamp, "")
        return self._codec.types[_JOINT_STATE](
            header, list(known), position[columns], velocity[columns], np.empty(0)
        )

    def _odometry_message(self, estimate: Measurement, X_OB: Pose) -> Message:
        assert self._odometry is not None
        assert self._sensor.odometry is not None
        pose, twist = _POSE_COVARIANCE.copy(), _TWIST_COVARIANCE.copy()
        pose[_PLANE[:, None], _PLANE] = estimate.values["pose_covariance"]
        twist[_PLANE, _PLANE] = estimate.variance["twist"]
        self._odometry.odometer.state_variances(pose, twist)
        forward, sideways, turn = estimate.values["twist"].tolist()
        return self._codec.odometry(
            self._codec.header(estimate.stamp, estimate.frame),
            self._sensor.odometry.message_frame,
            X_OB,
            [forward, sideways, 0.0, 0.0, 0.0, turn],
            (pose.ravel(), twist.ravel()),
        )

    def _correction_message(self, joints: Measurement, X_OB: Pose, history: History) -> Message:
        """The base already hangs from `odom`, so its true pose arrives as the pose of `odom`."""
        assert self._true_edge is not None
        captured = self._sampling.start(joints.sequence)
        X_WB = history.pose_at(self._sensor.entity.root.anchor, captured)
        return self._codec.transforms(joints.stamp, [self._true_edge.at(X_WB @ X_OB.inverse())])

    def _tf_message(self, joints: Measurement, X_OB: Pose | None) -> Message | None:
        edges = []
        source = self._sensor.odometry
        if self._sends_odom_edge and source and X_OB:
            edges.append((source.frame, source.child_frame, X_OB))
        positions = joints.values["position"]
        for column, edge in self._sensor.joint_edges:
            if not np.isnan(positions[column]):
                X_PC = joint_pose(edge.joint.joint, positions[column])
                edges.append((edge.parent, edge.child, X_PC))
        return self._codec.transforms(joints.stamp, edges) if edges else None
