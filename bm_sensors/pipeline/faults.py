"""What injected faults do to one sensor. The device does not know, so no flag or variance tells."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Fault


class FaultEffects:
    """Applies the faults in the truth that name this sensor, to the captures that end in them."""

    def __init__(self, sensor: str, key: RandomKey) -> None:
        self._sensor = sensor
        self._key = key
        self._last_values: Mapping[str, Array] | None = None
        self._last_delivery = 0

    def add_errors(
        self, channel: str, values: Floats, truth: History, captures: Captures
    ) -> Floats:
        """Return a channel's rows with the bias and noise of faults, ahead of its own errors."""
        for fault in self._own_faults(truth):
            if fault.channel != channel:
                continue
            values = values.copy()
            amount = np.array(fault.amount)
            affected = (fault.start <= captures.end) & (captures.end < fault.end)
            for row in np.flatnonzero(affected):
                size: Floats | float = 1.0
                if fault.mode == "noisy":
                    key = self._key.child(channel, captures.first + int(row))
                    size = key.generator().standard_normal(values.shape[1:])
                values[row] = values[row] + amount * size
        return values

    def alter_delivery(
        self, batch: list[Measurement], truth: History, captures: Captures
    ) -> tuple[list[Measurement], list[bool] | None]:
        """Return the measurements as stuck and delayed, and which are dead, if any may be."""
        is_faulty = truth.faults and self._own_faults(truth)
        if not (is_faulty or (self._last_delivery and self._last_delivery > batch[0].delivery)):
            self._last_values = batch[-1].values
            return batch, None
        faults = self._own_faults(truth)
        changed, dead = [], []
        for measurement, end in zip(batch, captures.end.tolist(), strict=True):
            acting = {f.mode: f.amount for f in faults if f.start <= end < f.end}
            if "stuck" not in acting or self._last_values is None:
                self._last_values = measurement.values
            delivery = measurement.delivery + round(acting.get("delayed", (0,))[0] * SECOND)
            self._last_delivery = max(self._last_delivery, delivery)
            values = self._last_values
            changed.append(replace(measurement, values=values, delivery=self._last_delivery))
            dead.append("dead" in acting)
        return changed, dead

    def _own_faults(self, truth: History) -> list[Fault]:
        return [fault for fault in truth.faults if fault.sensor == self._sensor]
