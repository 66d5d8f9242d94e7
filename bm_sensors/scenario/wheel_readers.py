"""Odometry's input from sensors that each read only some of a drive's joints."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.measurement import Measurement, Quality
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.truth.history import History


class WheelReader:
    """Puts what one sensor has delivered in place of a stand-in's ideal values.

    The sensor may run in another process, so `twin` is a second pipeline of the same name, which
    makes the same draws and suffers the same faults. `columns` maps the stand-in's to the twin's.
    """

    def __init__(self, twin: Pipeline, columns: dict[int, int]) -> None:
        self._twin = twin
        self._targets, self._sources = list(columns), list(columns.values())
        self._delivered: deque[Measurement] = deque()
        self._run = self._epoch = 0

    def advance(self, truth: History) -> None:
        if truth.run != self._run:
            self._run, self._epoch = truth.run, truth.epoch
            self._delivered.clear()
        self._delivered += self._twin.advance(truth).measurements

    def fill(self, ideal: Measurement) -> Measurement | None:
        """With the latest reading, carried forward at its own velocity. None if that is overdue."""
        now, delivered = ideal.delivery, self._delivered
        while len(delivered) > 1 and delivered[1].delivery <= now:
            delivered.popleft()
        if not (delivered and 0 <= now - delivered[0].delivery <= self._twin.lookback):
            return None
        latest = delivered[0]
        age = (now - self._epoch - self._twin.sampling.start(latest.sequence)) / SECOND
        values = {name: np.array(value) for name, value in ideal.values.items()}
        variance = {name: np.array(value) for name, value in ideal.variance.items()}
        for name in ("position", "velocity"):
            values[name][self._targets] = latest.values[name][self._sources]
            variance[name][self._targets] = latest.variance[name][self._sources]
        values["position"][self._targets] += values["velocity"][self._targets] * age
        both_ideal = ideal.flags & latest.flags & int(Quality.IDEAL)
        flags = (ideal.flags | latest.flags) & ~int(Quality.IDEAL) | both_ideal
        return replace(ideal, values=values, variance=variance, flags=flags)


def filled(ideal: Measurement, readers: Sequence[WheelReader]) -> Measurement | None:
    """`ideal` with the values of every reader, or None if one of them has nothing."""
    found = ideal
    for reader in readers:
        if (fuller := reader.fill(found)) is None:
            return None
        found = fuller
    return found
