"""A drive's wheel odometry in one run, from the joint values that sensors have delivered."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.measurement import Measurement, Quality
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.pipelines import PipelineBuilder
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.sensors.odometry import Odometer
from bm_sensors.truth.history import History


class WheelOdometry:
    """Integrates the measurements of `sensor`, which reads a drive's wheels or stands in for it."""

    def __init__(self, scenario: Scenario, sensor: SensorDescription, pipeline: Pipeline) -> None:
        source = sensor.odometry
        assert source is not None
        self.odometer = Odometer(
            source.entity, list(sensor.joints), source.frame, pipeline.sampling.period
        )
        self._wheel_sensors = [
            _WheelSensor(scenario.new_pipelines([name])[name], columns)
            for name, columns in source.wheel_sensors
        ]
        self.reads_other_sensors = bool(self._wheel_sensors)
        self._run = 0

    def follow(self, scenario: Scenario) -> None:
        """Go on in the scenario that a change has led to."""
        for sensor in self._wheel_sensors:
            PipelineBuilder(scenario.surroundings, scenario.settings.seed).adopt(sensor.twin)

    def advance(
        self, history: History, delivered: Sequence[Measurement]
    ) -> list[Measurement | None]:
        """The estimate after each delivered measurement, or None where it gives none."""
        if history.run != self._run:
            self._run = history.run
            self.odometer.restart()
        if not self._wheel_sensors:
            estimates = []
            for measurement in delivered:
                estimates.append(self.odometer.update(measurement))
            return estimates
        for sensor in self._wheel_sensors:
            sensor.advance(history)
        return [self._estimate(measurement) for measurement in delivered]

    def _estimate(self, joints: Measurement) -> Measurement | None:
        for sensor in self._wheel_sensors:
            merged = sensor.merge_into(joints)
            if merged is None:
                return None
            joints = merged
        return self.odometer.update(joints)


class _WheelSensor:
    """A sensor that reads only some of a drive's joints, whose values replace a stand-in's.

    The sensor may run in another process. So `twin` is a second pipeline of the same name, which
    makes the same draws and suffers the same faults. `columns` maps the stand-in's to the twin's.
    """

    def __init__(self, twin: Pipeline, columns: Mapping[int, int]) -> None:
        self.twin = twin
        self._targets = list(columns)
        self._sources = list(columns.values())
        self._delivered: deque[Measurement] = deque()
        self._run = self._epoch = 0

    def advance(self, history: History) -> None:
        if history.run != self._run:
            self._run = history.run
            self._epoch = history.epoch
            self._delivered.clear()
        self._delivered += self.twin.advance(history).measurements

    def merge_into(self, ideal: Measurement) -> Measurement | None:
        """`ideal` with the latest reading, carried forward at its velocity. None if overdue."""
        now = ideal.delivery
        delivered = self._delivered
        while len(delivered) > 1 and delivered[1].delivery <= now:
            delivered.popleft()
        if not (delivered and 0 <= now - delivered[0].delivery <= self.twin.lookback):
            return None
        latest = delivered[0]
        age = (now - self._epoch - self.twin.sampling.start(latest.sequence)) / SECOND
        values = {name: np.array(value) for name, value in ideal.values.items()}
        variance = {name: np.array(value) for name, value in ideal.variance.items()}
        for name in ("position", "velocity"):
            values[name][self._targets] = latest.values[name][self._sources]
            variance[name][self._targets] = latest.variance[name][self._sources]
        values["position"][self._targets] += values["velocity"][self._targets] * age
        both_ideal = ideal.flags & latest.flags & int(Quality.IDEAL)
        flags = (ideal.flags | latest.flags) & ~int(Quality.IDEAL) | both_ideal
        return replace(ideal, values=values, variance=variance, flags=flags)
