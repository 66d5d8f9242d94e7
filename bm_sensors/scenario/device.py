"""A compiled sensor: its pipeline, and what is derived from the values that it delivers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.pipeline import Pipeline, Products
from bm_sensors.pipeline.request import MEASUREMENTS, Request
from bm_sensors.pipeline.settings import Stage
from bm_sensors.scenario.extrinsics import extrinsics_report
from bm_sensors.scenario.frames import JointEdge
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.scenario.wheel_readers import WheelReader, filled
from bm_sensors.sensors.odometry import Odometer
from bm_sensors.truth.history import History
from bm_sensors.world.model import Entity


@dataclass(frozen=True)
class Odometry:
    entity: Entity
    odometer: Odometer
    topic: str
    child_frame: str  # of its transform
    message_frame: str  # the child frame that its messages name
    readers: tuple[WheelReader, ...] = ()  # whose values replace those of a stand-in


class Reading(NamedTuple):
    measurement: Measurement
    odometry: Measurement | None


@dataclass(eq=False)
class Device:
    """Without a `topic` it is a stand-in that only feeds odometry and tf, in the world's node."""

    description: SensorDescription
    pipeline: Pipeline
    topic: str | None
    mandatory: tuple[Stage, ...] = ()
    odometry: Odometry | None = None
    joint_edges: list[tuple[int, JointEdge]] = field(default_factory=list)  # by column
    extrinsics: dict[str, Any] | None = None  # to its IMU, for the capability report
    queued: list[Any] = field(default_factory=list)  # `Scenario.queued`
    _run: int = 0

    @property
    def name(self) -> str:
        return self.pipeline.name

    @property
    def in_world(self) -> bool:
        """Whether it runs in the world's node."""
        return self.topic is None or self.pipeline.in_world

    def advance(
        self, truth: History, request: Request = MEASUREMENTS
    ) -> tuple[Products, list[Reading]]:
        products = self.pipeline.advance(truth, request)
        self.queued += products.commands
        delivered = products.measurements
        if self.odometry is None:
            return products, [Reading(measurement, None) for measurement in delivered]
        odometer = self.odometry.odometer
        if truth.run != self._run:
            self._run = truth.run
            odometer.restart()
        for reader in self.odometry.readers:
            reader.advance(truth)
        inputs = ((m, filled(m, self.odometry.readers)) for m in delivered)
        return products, [Reading(m, wheels and odometer.update(wheels)) for m, wheels in inputs]


def new_devices(
    sensors: Sequence[SensorDescription],
    new_pipelines: Callable[[Sequence[str] | None], dict[str, Pipeline]],
    queued: list[Any],
) -> tuple[Device, ...]:
    pipelines, devices = new_pipelines(None), []
    for sensor in sensors:
        device = Device(sensor, pipelines[sensor.name], sensor.topic, sensor.mandatory)
        device.joint_edges, device.queued = list(sensor.joint_edges), queued
        if sensor.extrinsics:
            device.extrinsics = extrinsics_report(sensor.extrinsics)
        if source := sensor.odometry:
            period = device.pipeline.sampling.period
            odometer = Odometer(source.entity, list(sensor.joints), source.frame, period)
            readers = tuple(
                WheelReader(new_pipelines([name])[name], dict(columns))
                for name, columns in source.wheel_sensors
            )
            frames = (source.child_frame, source.message_frame)
            device.odometry = Odometry(source.entity, odometer, source.topic, *frames, readers)
        devices.append(device)
    return tuple(devices)
