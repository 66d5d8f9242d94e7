"""A second-order Butterworth low-pass filter, exact for input that is linear between samples.

With ω = 2π × the −3 dB frequency and the pole p = ω(−1 + i) / √2, the output y lags the input u:

    y = u − Re z        ż = p·z + (1 − i)·u̇

It passes constants unchanged, and delays slow signals by √2 / ω.
"""

from __future__ import annotations

import cmath
import math

import numpy as np

from bm_sensors.core import native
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
        self._step = np.array((self._decay, self._gain)).view(float)
        self._state: Floats | None = None  # for each column, the last u and both parts of z

    @property
    def noise_gain(self) -> float:
        """The share of white noise's variance that passes."""
        first, a = 1 - self._gain.real, self._decay
        c = self._gain * (1 - a)  # the response is `first`, then Re(c·aⁿ)
        return first**2 + (abs(c) ** 2 / (1 - abs(a) ** 2) + (c * c / (1 - a * a)).real) / 2

    def __call__(self, rows: Floats) -> Floats:
        """Return the next rows, filtered."""
        if self._state is None:
            self._state = np.zeros((rows.shape[1], 3))
            self._state[:, 0] = rows[0]
        return native.low_pass(rows, self._step, self._state)
