"""Entity clocks.

A clock's error is offset + drift·t + x + (doubled − missed ticks) / tick rate + its corrections.
x follows the two-state model of Brown and Hwang, with y the fractional frequency error:

    x' = x + y·Δt + w₁        y' = y + w₂
    var w₁ = q₁Δt + q₂Δt³/3   cov(w₁, w₂) = q₂Δt²/2   var w₂ = q₂Δt

q₁ is `random_walk` squared and q₂ `drift_walk_ppm` squared. The random terms are drawn on a fixed
10 ms grid and are linear in between, so they do not depend on the world's step.
"""

from __future__ import annotations

import math

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.random import Draw, RandomKey, Stream
from bm_sensors.core.time import GRID, SECOND, exact, nanoseconds
from bm_sensors.truth.commands import CorrectClock
from bm_sensors.world.perception_settings import ClockSettings

ERROR, CORRECTION, STRATUM = range(3)  # the columns of a clock's state


class Clock:
    """One entity's clock in one run."""

    def __init__(self, settings: ClockSettings, key: RandomKey) -> None:
        self._settings = settings
        self._offset = nanoseconds(settings.offset)
        self._streams = []
        if settings.random_walk or settings.drift_walk_ppm:
            self._streams.append(Stream(key.child("walk"), 2, _random_walk(settings)))
        if settings.missed_ticks or settings.doubled_ticks:
            self._streams.append(Stream(key.child("ticks"), 2, _tick_errors(settings)))
        self._correction = 0.0
        self._stratum = settings.stratum
        self._synchronised_until = 0

    def correct(self, correction: CorrectClock, now: int) -> None:
        """Take a correction, if it comes from a lower stratum than the clock's own."""
        assert self._settings.sync is not None
        if correction.source < self._stratum_at(now):
            self._correction, self._stratum = correction.total, correction.source + 1
            self._synchronised_until = now + nanoseconds(self._settings.sync.timeout)

    def states(self, start: int, end: int) -> list[tuple[float, float, int]]:
        """Return its state at both ends of a segment, which lies within one cell of the grid."""
        cell = start // GRID
        first = last = 0.0  # the random error at the cell's start and end
        for stream in self._streams:
            before, after = stream.take(cell, 1)[0].tolist()
            first, last = first + before, last + after
        steady = self._offset + self._correction
        rate = self._settings.drift_ppm / 1e6
        errors = (
            steady + rate * t + first + (last - first) * (t / GRID - cell) for t in (start, end)
        )
        return [(error, self._correction, self._stratum_at(start)) for error in errors]

    def _stratum_at(self, time: int) -> int:
        return self._stratum if time < self._synchronised_until else self._settings.stratum


def _cells(total: float, steps: Floats) -> Floats:
    """Nanoseconds at the start and at the end of each cell, from seconds gained in each."""
    levels = np.cumsum(np.concatenate(((total,), steps * SECOND)))
    return np.column_stack((levels[:-1], levels[1:]))


def _random_walk(settings: ClockSettings) -> Draw:
    """Return the draw of x, the error that frequency noise adds up to."""
    dt = GRID / SECOND
    white = settings.random_walk * math.sqrt(dt)
    walk = settings.drift_walk_ppm / 1e6 * math.sqrt(dt)
    total = frequency = 0.0

    def draw(generator: np.random.Generator, shape: tuple[int, int]) -> Floats:
        nonlocal total, frequency
        own, shared, rest = generator.standard_normal((3, shape[0]))
        y = np.cumsum(np.concatenate(((frequency,), walk * shared)))
        cells = _cells(
            total, y[:-1] * dt + white * own + walk * dt * (shared / 2 + rest / math.sqrt(12))
        )
        total, frequency = cells[-1, 1], y[-1]
        return cells

    return draw


def _tick_errors(settings: ClockSettings) -> Draw:
    """Return the draw of the error that missed and doubled ticks add up to."""
    per_cell = exact(settings.tick_hz) * GRID / SECOND
    total = 0.0
    done = 0
    chances = (settings.missed_ticks, settings.doubled_ticks, 0.0)  # the last takes the rest

    def draw(generator: np.random.Generator, shape: tuple[int, int]) -> Floats:
        nonlocal total, done
        ticks = np.diff([int(per_cell * cell) for cell in range(done, done + shape[0] + 1)])
        missed, doubled, _ = generator.multinomial(ticks, chances).T
        cells = _cells(total, (doubled - missed) / settings.tick_hz)
        total, done = cells[-1, 1], done + shape[0]
        return cells

    return draw
