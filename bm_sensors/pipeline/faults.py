"""What faults do to one sensor. The device does not know, so no flag or covariance tells."""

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


class Faults:
    def __init__(self, sensor: str, key: RandomKey) -> None:
        self._sensor, self._key = sensor, key
        self._last_values: Mapping[str, Array] | None = None
        self._last_delivery = 0

    def disturb(self, channel: str, values: Floats, truth: History, captures: Captures) -> Floats:
        """Bias and noise, ahead of the channel's own errors. `values` is left unchanged."""
        for fault in self._own(truth):
            if fault.channel == channel:
                values, amount = values.copy(), np.array(fault.amount)
                for row in np.flatnonzero(
                    (fault.start <= captures.end) & (captures.end < fault.end)
                ):
                    size: Floats | float = 1.0
                    if fault.mode == "noisy":
                        key = self._key.child(channel, captures.first + int(row))
                        size = key.generator().standard_normal(values.shape[1:])
                    values[row] = values[row] + amount * size
        return values

    def deliver(
        self, batch: list[Measurement], truth: History, captures: Captures
    ) -> tuple[list[Measurement], list[bool] | None]:
        """The measurements as stuck and delayed, and which of them are dead, if any may be."""
        faults = self._own(truth)
        if not faults and self._last_delivery <= batch[0].delivery:
            self._last_values = batch[-1].values
            return batch, None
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

    def _own(self, truth: History) -> list[Fault]:
        return [fault for fault in truth.faults if fault.sensor == self._sensor]
