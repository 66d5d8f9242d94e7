"""A second-order Butterworth low-pass filter, exact for input that is linear between samples.

With ω = 2π × the −3 dB frequency and the pole p = ω(−1 + i) / √2, the output y lags the input u:

    y = u − Re z        ż = p·z + (1 − i)·u̇

It passes constants unchanged, and delays slow signals by √2 / ω.
"""

from __future__ import annotations

import cmath
import math
from itertools import accumulate

import numpy as np

from bm_sensors.core.arrays import Floats


class LowPass:
    """A filter for rows that are `interval` seconds apart. It starts settled on its first row.

    How the rows are split into calls changes nothing.
    """

    def __init__(self, bandwidth_hz: float, interval: float) -> None:
        omega = 2 * math.pi * bandwidth_hz
        pole = omega * (-1 + 1j) / math.sqrt(2)
        step = pole * interval
        self._decay = cmath.exp(step)
        self._gain = (1 - 1j) * complex(np.expm1(step)) / step
        self._state: list[complex] = []
        self._last: Floats | None = None

    @property
    def noise_gain(self) -> float:
        """The share of white noise's variance that passes."""
        first, a = 1 - self._gain.real, self._decay
        c = self._gain * (1 - a)  # the response is `first`, then Re(c·aⁿ)
        return first**2 + (abs(c) ** 2 / (1 - abs(a) ** 2) + (c * c / (1 - a * a)).real) / 2

    def __call__(self, rows: Floats) -> Floats:
        """Return the next rows, filtered."""
        if self._last is None:
            self._last, self._state = rows[:1], [0j] * rows.shape[1]
        changes = rows - np.concatenate((self._last, rows[:-1]))
        decay, gain = self._decay, self._gain
        lags = [
            list(accumulate(column, lambda z, change: decay * z + gain * change, initial=state))
            for column, state in zip(changes.T.tolist(), self._state, strict=True)
        ]
        self._last, self._state = rows[-1:].copy(), [column[-1] for column in lags]
        filtered: Floats = rows - np.array(lags).real.T[1:]
        return filtered
