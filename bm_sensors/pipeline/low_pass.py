"""A second-order Butterworth low-pass filter, exact for input that is linear between samples.

With ω = 2π × the −3 dB frequency and the pole p = ω(−1 + i) / √2, the output y lags the input u:

    y = u − Re z        ż = p·z + (1 − i)·u̇

It passes constants unchanged, and delays slow signals by √2 / ω.
"""

from __future__ import annotations

import cmath
import math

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
        self._states: list[tuple[float, complex]] = []  # for each column, the last u and z

    @property
    def noise_gain(self) -> float:
        """The share of white noise's variance that passes."""
        first, a = 1 - self._gain.real, self._decay
        c = self._gain * (1 - a)  # the response is `first`, then Re(c·aⁿ)
        return first**2 + (abs(c) ** 2 / (1 - abs(a) ** 2) + (c * c / (1 - a * a)).real) / 2

    def __call__(self, rows: Floats) -> Floats:
        """Return the next rows, filtered."""
        decay, gain = self._decay, self._gain
        states = self._states or [(first, 0j) for first in rows[0].tolist()]
        lags, self._states = [], []
        for column, state in zip(rows.T.tolist(), states, strict=True):
            last, z = state
            for u in column:
                z = decay * z + gain * (u - last)
                last = u
                lags.append(z.real)
            self._states.append((last, z))
        filtered: Floats = rows - np.reshape(lags, rows.shape[::-1]).T
        return filtered
