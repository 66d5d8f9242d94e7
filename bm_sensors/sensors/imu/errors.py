"""The parts of an IMU that distort what it feels. With T its temperature above the reference:

reading = (1 + s·T)·M·filtered + G·(specific force) + d·T
τ·Ṫ = air + self-heating − T
"""

from __future__ import annotations

import math
from itertools import accumulate

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import rotate
from bm_sensors.core.random import RandomKey
from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.low_pass import LowPass
from bm_sensors.pipeline.noise import per_axis
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel
from bm_sensors.sensors.imu.settings import GyroSettings, ImuThermalSettings, TriadSettings

_INNER_RATE = 1000  # Hz, that of the dynamics
_MAX_INNER = 200  # inner samples a period


class Triad:
    """One unit's three axes."""

    def __init__(self, settings: TriadSettings, channel: Channel, key: RandomKey) -> None:
        def drawn(term: str, stddev: float, *shape: int) -> Floats:
            return stddev * key.child(term).generator().standard_normal(shape)

        def axes(term: str) -> Floats:
            return per_axis(getattr(settings, term) or [0], channel, term)

        identity = np.eye(3)
        matrix = np.array(settings.matrix or identity, float)
        if abs(np.linalg.det(matrix)) < 1e-3:
            raise setting_error("this erases an axis; the identity changes nothing", "matrix")
        matrix += drawn("scale", settings.scale_stddev, 3) * identity
        matrix += drawn("cross_axis", settings.cross_axis_stddev, 3, 3) * (1 - identity)
        self._matrix = None if (matrix == identity).all() else matrix
        tied = np.zeros((3, 3))
        if isinstance(settings, GyroSettings):
            tied += settings.g_sensitivity or 0
            tied += drawn("g_sensitivity", settings.g_sensitivity_stddev, 3, 3)
        self._tied = tied if tied.any() else None
        self.drift = axes("temperature_drift") + drawn(
            "drift", settings.temperature_drift_stddev, 3
        )
        stretch = axes("temperature_scale_ppm") * 1e-6
        self._stretch = stretch if stretch.any() else None

    def read(self, values: Floats, force: Floats, warmth: Floats | None) -> Floats:
        """`warmth` is a column of kelvins above the reference."""
        if self._matrix is not None:
            values = rotate(self._matrix, values)
        if warmth is not None:
            values = values if self._stretch is None else values * (1 + self._stretch * warmth)
            values = values + self.drift * warmth
        return values if self._tied is None else values + rotate(self._tied, force)


class Warmth:
    """Kelvins above the reference, from the air's temperature at successive samples."""

    def __init__(self, settings: ImuThermalSettings, period: float) -> None:
        self._heating, self._reference = settings.self_heating, settings.reference_c
        self._pull = -math.expm1(-period / settings.time_constant) if settings.time_constant else 1
        self._now: float | None = None

    def __call__(self, air: Floats) -> Floats:
        levels, pull, heating = air.tolist(), self._pull, self._heating
        reference = self._reference = levels[0] if self._reference is None else self._reference
        known = self._now is not None
        own = list(
            accumulate(levels, lambda t, level: t + pull * (level + heating - t), initial=self._now)
        )
        self._now = own[-1]
        excess: Floats = np.array(own[known:]) - reference
        return excess[:, None]


def inner_count(rate: float) -> int:
    """How many times a period the filter is fed, so that it acts before any aliasing."""
    return min(math.ceil(_INNER_RATE / rate), _MAX_INNER)


def inner_times(captures: Captures, count: int) -> Ints:
    """Spread over the period that ends with each capture."""
    if count == 1:
        return captures.end
    before = np.arange(count - 1, -1, -1) * int(captures.period * SECOND / count)
    times: Ints = np.maximum((captures.end[:, None] - before).ravel(), 0)
    return times


class Bandwidth:
    """Filters rows taken at `inner_times`, and samples the result once a capture."""

    def __init__(self, bandwidth_hz: float, rate: float) -> None:
        self._count = inner_count(rate)
        self._smooth = LowPass(bandwidth_hz, 1 / (rate * self._count))
        self._impacts = LowPass(bandwidth_hz, 1 / rate)
        self._impacts(np.zeros((1, 3)))
        self._struck = False
        self._last: Floats | None = None

    def __call__(self, inner: Floats, jolts: Floats | None, captures: Captures) -> Floats:
        filtered, count = self._smooth(inner), self._count
        rows = (
            self._average(filtered, captures) if captures.length else filtered[count - 1 :: count]
        )
        # Filtered at the sample rate, an impact keeps its whole Δv whenever it falls.
        self._struck |= jolts is not None
        if not self._struck:
            return rows + 0.0  # which turns −0 into 0, as the sum below does
        return rows + self._impacts(np.zeros_like(rows) if jolts is None else jolts)

    def _average(self, filtered: Floats, captures: Captures) -> Floats:
        """Of the line through the rows, over each capture's integration time."""
        count, share = self._count, captures.length / (captures.period * SECOND)
        rows = np.concatenate((filtered[:1] if self._last is None else self._last, filtered))
        self._last = filtered[-1:]
        covered = np.clip(share * count - np.arange(count - 1, -1, -1), 0, 1)[:, None]
        first, second = (part.reshape(-1, count, 3) for part in (rows[:-1], rows[1:]))
        areas = covered * (second + (first - second) * covered / 2)
        means: Floats = areas.sum(1) / covered.sum()
        return means
