"""The noise stage. With n a standard normal draw and Δt the sample period:

    white          σ·n, where σ = density / √Δt
    random walk    b' = b + K·√Δt·n, from b = 0
    Gauss-Markov   b' = φ·b + σ·√(1 − φ²)·n, where φ = exp(−Δt / τ), from b = σ·n

The last is exact at any Δt. Each term has its own stream, so adding one leaves the others alone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.random import Draw, RandomKey, Stream
from bm_sensors.pipeline.sensor import Channel
from bm_sensors.pipeline.settings import NoiseSettings


def per_axis(values: Sequence[float], channel: Channel, *key: str) -> Floats:
    if len(values) not in (1, channel.axes) or not values:
        wanted = "one value" if channel.axes == 1 else f"one value or {channel.axes}"
        raise setting_error(f"should be {wanted}, not {len(values)}", *key)
    return np.broadcast_to(np.array(values, dtype=float), channel.axes)


class Noise:
    """`variance` leaves out the random walk, which has no bound."""

    def __init__(
        self, settings: NoiseSettings, channel: Channel, period: float, key: RandomKey
    ) -> None:
        self.variance: Floats = np.zeros(channel.axes)
        self._dtype = channel.dtype
        self._streams: list[Stream] = []
        white = None
        if settings.stddev is not None:
            white = per_axis(settings.stddev, channel, "stddev")
        if settings.density is not None:
            white = per_axis(settings.density, channel, "density") / math.sqrt(period)
        if white is not None:
            self.variance = self.variance + white**2
            draw = _white(white.astype(channel.dtype))
            self._streams.append(
                Stream(key.child("white"), channel.axes * channel.rays, draw, channel.members)
            )
        if settings.random_walk is not None:
            step = per_axis(settings.random_walk, channel, "random_walk") * math.sqrt(period)
            draw = _autoregressive(1.0, step, np.zeros(channel.axes))
            self._streams.append(
                Stream(key.child("random_walk"), channel.axes, draw, channel.members)
            )
        if settings.drift is not None:
            steady = per_axis(settings.drift.steady_stddev, channel, "drift", "steady_stddev")
            self.variance = self.variance + steady**2
            decay = period / settings.drift.correlation_time
            draw = _autoregressive(
                math.exp(-decay), steady * math.sqrt(-math.expm1(-2 * decay)), steady
            )
            self._streams.append(Stream(key.child("drift"), channel.axes, draw, channel.members))

    def add(self, values: Floats, first: int) -> Floats:
        for stream in self._streams:
            values = values + stream.take(first, len(values)).astype(self._dtype, copy=False)
        return values


def _white(stddev: Floats) -> Draw:
    def draw(generator: np.random.Generator, shape: tuple[int, int]) -> Floats:
        draws: Floats = generator.standard_normal(shape, dtype=stddev.dtype)
        draws *= stddev
        return draws

    return draw


def _autoregressive(memory: float, drive: Floats, initial: Floats) -> Draw:
    """b' = memory·b + drive·n, from b = initial·n."""
    last: Floats | None = None

    def draw(generator: np.random.Generator, shape: tuple[int, int]) -> Floats:
        nonlocal last
        normal = generator.standard_normal(shape)
        kicks = normal * drive
        kicks[0] = normal[0] * initial if last is None else kicks[0] + memory * last
        axes = [
            list(accumulate(axis, lambda b, kick: memory * b + kick)) for axis in kicks.T.tolist()
        ]
        chunk = np.array(axes).T.reshape(shape)
        last = chunk[-1]
        return chunk

    return draw
