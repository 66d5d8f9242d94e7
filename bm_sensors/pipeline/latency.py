"""The latency stage."""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.random import RandomKey, Stream
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.pipeline.settings import LatencySettings


class Latency:
    """Delays each capture by a fixed or random time, of at most `longest` nanoseconds."""

    def __init__(self, settings: LatencySettings, key: RandomKey) -> None:
        self._settings = settings
        self.longest = nanoseconds(settings.mean + 10 * settings.jitter)
        self._stream = Stream(key, 1, self._draw)
        self._last_delivery = 0

    def deliveries(self, first: int, ends: list[int]) -> list[int]:
        """Return when captures arrive, given the number of the first and the times of their ends.

        One that is held up holds up those behind it.
        """
        if not self._settings.jitter:
            return [end + self.longest for end in ends]
        arrivals = []
        for end, [delay] in zip(ends, self._stream.take(first, len(ends)).tolist(), strict=True):
            self._last_delivery = max(self._last_delivery, end + delay)
            arrivals.append(self._last_delivery)
        return arrivals

    def _draw(self, generator: np.random.Generator, shape: tuple[int, int]) -> Ints:
        mean, jitter = self._settings.mean, self._settings.jitter
        seconds: Floats
        match self._settings.distribution:
            case "normal":
                seconds = generator.normal(mean, jitter, shape)
            case "uniform":
                seconds = mean + jitter * math.sqrt(3) * generator.uniform(-1, 1, shape)
            case "lognormal":
                spread = math.log1p((jitter / mean) ** 2)
                seconds = generator.lognormal(math.log(mean) - spread / 2, math.sqrt(spread), shape)
        delays: Ints = np.rint(seconds * SECOND).clip(0, self.longest).astype(np.int64)
        return delays
