"""Lets the world of a lockstep run take the steps between two deliveries together."""

from __future__ import annotations

from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import Step
from bm_sensors.ros.lockstep import Lockstep

# Simulated time without a lead: at the start, and after a command has come between two deliveries.
_FIRST_CAUTION = SECOND
_CAUTION = 10 * SECOND


class LockstepLead(Sink):
    """Says whether the world may take another step before the pending ones are delivered.

    An answer can only follow a delivery on the watched topic. So the world may run up to the step
    in which that topic's sensor is next due, and every answer still applies from the same step.
    The sensors then work on those steps together, which costs half as much.
    """

    def __init__(self, engine: Engine, lockstep: Lockstep) -> None:
        self._engine = engine
        self._lockstep = lockstep
        self._epoch: int | None = None  # of the last completed step
        self._not_before = engine.clock + _FIRST_CAUTION
        self._late_strays = 0
        self._sensor: SensorRunner | None = None
        self._find_sensor()
        engine.add_follower(self._find_sensor)

    def write(self, step: Step) -> None:
        self._epoch = step.truth.epoch

    def hold_back(self) -> None:
        """Note that commands come between the deliveries too. A lead would delay those."""
        self._not_before = self._engine.clock + _CAUTION

    def allows_step(self) -> bool:
        """Whether the pending steps, of which there are some, cannot deliver on the topic."""
        engine, sensor = self._engine, self._sensor
        if self._lockstep.late_strays > self._late_strays:
            self._late_strays = self._lockstep.late_strays
            self.hold_back()
        if sensor is None or self._lockstep.idle or engine.clock < self._not_before:
            return False
        if engine.sensors_finished(engine.pending.oldest):
            return False  # then `due` has moved on, and tells nothing of the pending steps
        newest = engine.pending.newest
        return newest.epoch == self._epoch and newest.end < sensor.due

    def _find_sensor(self, *change: object) -> None:
        """One that keeps step with the world has always seen the pending steps, and is no use."""
        sensors = self._engine.standalone_sensors()
        self._sensor = next((each for each in sensors if self._lockstep.spec in each.specs), None)
