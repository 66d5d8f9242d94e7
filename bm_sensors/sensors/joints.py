"""Joint-state sensors and encoders. Angles never wrap.

A joint-state sensor measures position and velocity separately. An encoder only counts: its
velocity is the change of its measured position over one period, so it steps as a real one does.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.messages.builder import TemplateBuilder
from bm_sensors.messages.robot import JOINT_STATE_TYPE, joint_state_template
from bm_sensors.messages.template import Template, stamp_bytes
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.commands import ControlMode
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.drive.efforts import WheelEfforts
from bm_sensors.world.physics.efforts import effort_gauge


class JointStateSettings(SensorSettings):
    """Channels: `position` (rad or m) and `velocity` (rad/s or m/s), with an axis a joint.

    On a drive, or with dynamics, there is also `effort` (N·m or N).
    """

    joints: Annotated[list[str], Field(min_length=1)] | None = None
    """Of the parent entity. By default all that are movable."""
    state_interfaces: dict[str, list[ControlMode]] = Field(default={})
    """By joint, the only values that its message holds. The others are NaN, which ros2_control's
    topic-based hardware needs where a joint has no such state interface."""


class EncoderSettings(JointStateSettings):
    """Channels as for `joint_state`, but velocity comes from positions, and there is no effort."""

    counts_per_revolution: Annotated[int, Field(ge=1, le=2**40)] | None = None
    """After quadrature and gearing. It sets the quantization of `position`."""


S = TypeVar("S", bound=JointStateSettings)


class JointSensor(Sensor[S]):
    """The base of the sensors that read joints. `names` lists the joints, one for each axis."""

    datasheet = Datasheet(
        has_pose=False,
        truth_dependencies=("joint states",),
        envelope=("rigid joints, with no backlash, eccentricity or missed counts",),
    )

    def __init__(self, settings: S, context: SensorContext) -> None:
        super().__init__(settings, context)
        movable = context.entity.joints
        self.names = settings.joints or list(movable)
        if not movable:
            raise setting_error(f"'{context.entity.name}' has no movable joints", "parent")
        for index, name in enumerate(self.names):
            if name not in movable:
                raise setting_error(unknown("movable joint", name, movable), "joints", index)
            if name in self.names[:index]:
                raise setting_error(f"'{name}' is listed twice", "joints", index)
        for name in settings.state_interfaces:
            if name not in self.names:
                cause = unknown("joint of this sensor", name, self.names)
                raise setting_error(cause, "state_interfaces", name)
        self._columns = np.array([movable[name].column for name in self.names])
        units = {"m" if movable[name].joint.kind == "prismatic" else "rad" for name in self.names}
        position_unit = " or ".join(sorted(units))
        velocity_unit = " or ".join(f"{unit}/s" for unit in sorted(units))
        self.channels = (
            Channel("position", position_unit, len(self.names)),
            Channel("velocity", velocity_unit, len(self.names)),
        )

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return each joint's position (rad or m) and velocity, averaged over each capture."""
        if not captures.length:
            position, velocity = truth.joints(self._columns, captures.start)
            return {"position": position, "velocity": velocity}
        position, velocity = truth.joints(self._columns, captures.instants())
        return {"position": captures.mean(position), "velocity": captures.mean(velocity)}

    @staticmethod
    def sense_together(
        sensors: Sequence[JointSensor[Any]], truth: History, captures: Captures
    ) -> Sequence[Signals | None]:
        """Read the joints of all the sensors in one query. Averages are left to `sense`."""
        if captures.length:
            return [None] * len(sensors)
        columns = np.concatenate([sensor._columns for sensor in sensors])
        position, velocity = truth.joints(columns, captures.start)
        sensed, end = [], 0
        for sensor in sensors:
            begin, end = end, end + len(sensor.names)
            sensed.append({"position": position[:, begin:end], "velocity": velocity[:, begin:end]})
        return sensed


class JointState(JointSensor[JointStateSettings]):
    """A sensor that measures the position, the velocity and the effort of joints separately.

    Only a drive's wheels and the joints with dynamics have an effort. A drive's others read 0.
    """

    def __init__(self, settings: JointStateSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        entity, model = context.entity, context.model
        self._wheels = None
        self._gauges = []
        if entity.dynamics:
            self._gauges = [model.gauges[effort_gauge(entity.joints[name])] for name in self.names]
        elif entity.drive:
            key = (WheelEfforts, entity.name)
            self._wheels = model.derived(key, lambda: WheelEfforts(model, entity))
        else:
            return
        units = {"m": "N", "rad": "N·m"}
        unit = " or ".join(units[each] for each in self.channels[0].unit.split(" or "))
        self.channels = (*self.channels, Channel("effort", unit, len(self.names)))

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return each joint's position, velocity and any effort, averaged over each capture."""
        return self._with_efforts(super().sense(truth, mount, captures), truth, captures)

    @staticmethod
    def sense_together(
        sensors: Sequence[Any], truth: History, captures: Captures
    ) -> Sequence[Signals | None]:
        """Read the joints of all the sensors in one query, and then each one's efforts."""
        sensed = JointSensor.sense_together(sensors, truth, captures)
        return [
            signals and sensor._with_efforts(signals, truth, captures)
            for sensor, signals in zip(sensors, sensed, strict=True)
        ]

    def _with_efforts(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        if not (self._wheels or self._gauges):
            return signals
        efforts = []
        for time in captures.instants().tolist():
            [segment] = truth.segments(time, time)
            if self._wheels:
                torques = zip(self._wheels.columns, self._wheels.torques(segment), strict=True)
                by_column = dict(torques)
                efforts.append([by_column.get(column, 0.0) for column in self._columns.tolist()])
            else:
                efforts.append(segment.gauges[1, self._gauges].tolist())
        return {**signals, "effort": captures.mean(np.array(efforts))}


class Encoder(JointSensor[EncoderSettings]):
    """A wheel or joint encoder, which counts position and derives velocity from it."""

    def __init__(self, settings: EncoderSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        position, velocity = self.channels
        counts = settings.counts_per_revolution
        if counts and position.unit != "rad":
            cause = "a prismatic joint has no revolutions; use quantization: {position: METRES}"
            raise setting_error(cause, "counts_per_revolution")
        self.channels = (
            replace(position, step=math.tau / counts if counts else None),
            replace(velocity, rate_of="position"),
        )


class JointMessages(TemplateBuilder[JointSensor[Any]]):
    """Builds a `sensor_msgs/JointState`."""

    message_type = JOINT_STATE_TYPE
    _template: Template | None = None

    def serialize(self, measurement: Measurement) -> bytes:
        values = measurement.values
        if self.sensor.settings.state_interfaces:
            values = {name: self._sent(name, values[name]) for name in values}
        if self._template is None:
            self._template = joint_state_template(
                self.codec, measurement.frame, self.sensor.names, efforts="effort" in values
            )
        return self._template.fill(
            stamp_bytes(measurement.stamp),
            values["position"].tobytes(),
            values["velocity"].tobytes(),
            values["effort"].tobytes() if "effort" in values else b"",
        )

    def _sent(self, name: str, values: Floats) -> Floats:
        """One array of the message, with NaN for the joints that lack this state interface."""
        interfaces = self.sensor.settings.state_interfaces
        is_sent = [name in interfaces.get(joint, [name]) for joint in self.sensor.names]
        return np.where(is_sent, values, np.nan)


JOINT_STATE = SensorType(JointStateSettings, JointState, JointMessages)
ENCODER = SensorType(EncoderSettings, Encoder, JointMessages)
