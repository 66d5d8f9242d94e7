"""Values that arrive at any times and in any order, as a smooth function of time.

Each 10 ms of the world gets a cubic of its own, fitted by least squares to the samples around it
with Gaussian weights. Rates come from that cubic alone and never from the step between two of
them, so a late, missing or teleported sample can move the value but cannot make a rate spike.

Samples T apart with noise σ, which includes speed times the jitter of their stamps, give a second
derivative with noise 0.46·σ·√T / width^2.5. By default the width grows until that is small,
and where samples lie to one side only, a prior on the higher terms holds them down.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.world.motion.external_settings import ExternalSettings

_SAME_STAMP = 50_000  # nanoseconds within which two stamps are one
_NEIGHBOURS = 6  # the window widens until it holds so many samples
_REACH = 4.0  # of the window, in standard deviations
_HALF_MAX_ACCELERATION = 25.0  # m/s²: a harder change is taken for a teleport
_COAST = 0.25  # seconds in which motion fades once samples have stopped
_MAX_ACCELERATION_NOISE = 0.05  # m/s² or rad/s²: the window widens to stay below it
_MAX_WIDTH = 0.15  # seconds, to which noise may widen it
_NOISE_SAMPLES = 20  # samples to either side, from which noise is estimated
_PRIOR_SIZES = np.array((np.inf, np.inf, 2.0, 3.0))  # sizes of a value and its derivatives
_MAX_SAMPLES = 200_000
_RIDGE = np.diag((0, 1e-9, 1e-7, 1e-6))


class Track:
    """A smooth function through timed samples. `quaternion` names columns that hold one."""

    def __init__(self, settings: ExternalSettings, quaternion: slice | None = None) -> None:
        self._smoothing = settings.smoothing
        self._widens = not settings.given("smoothing")
        self._jump = settings.jump
        self._quaternion = quaternion
        self._times: list[int] = []
        self._values: list[Floats] = []

    def __bool__(self) -> bool:
        return bool(self._times)

    def add(self, time: int, values: Floats) -> None:
        """Insert a sample, unless there is already one for that time."""
        index = bisect_left(self._times, time - _SAME_STAMP)
        if index == len(self._times) or self._times[index] > time + _SAME_STAMP:
            self._times.insert(index, time)
            self._values.insert(index, values)

    def before(self, time: int) -> Floats:
        """Return the last sample before `time`, or else the first."""
        return self._values[max(bisect_right(self._times, time) - 1, 0)]

    def forget(self, now: int) -> None:
        """Drop what no fit from `now` on needs."""
        needed = min(now, self._times[-1]) - round((2 + 2 * _REACH * self._smoothing) * SECOND)
        stale = bisect_left(self._times, needed) - _NOISE_SAMPLES
        stale = max(stale, len(self._times) - _MAX_SAMPLES)
        if stale > 100:
            del self._times[:stale], self._values[:stale]

    def derivatives(self, start: int, end: int) -> Floats:
        """Return the value and two derivatives at both ends of a segment: (2, 3, columns)."""
        centre = start // GRID * GRID + GRID // 2
        times, values, width, noise = self._window(centre)
        # The cubic is trusted a little beyond its samples. After that the motion fades.
        trust = 0.0
        if len(times) > 1:
            trust = max(GRID / SECOND, 1.5 * float(np.median(np.diff(times))))
        at = (np.array((start, end)) - centre) / SECOND
        held = np.clip(at, times[0] - trust, times[-1] + trust)
        nearest = min(max(0.0, times[0]), times[-1])
        u = (times - nearest) / width
        weights = np.exp(-0.5 * u * u)
        basis = np.vander(u, min(4, max(len(u) - 1, 2), len(u)), increasing=True)
        terms, weighted = basis.shape[1], basis.T * (weights / weights.sum())
        prior = _PRIOR_SIZES * width ** np.arange(4) / (1, 1, 2, 6)
        ridge = _RIDGE + np.diag((noise / prior) ** 2 / weights.sum())
        c = np.zeros((4, values.shape[1]))
        c[:terms] = np.linalg.solve(
            weighted @ basis + ridge[:terms, :terms], weighted @ (values - values[0])
        )
        s = (held[:, None] - nearest) / width
        value = values[0] + c[0] + s * (c[1] + s * (c[2] + s * c[3]))
        rate = (c[1] + s * (2 * c[2] + 3 * s * c[3])) / width
        second = (2 * c[2] + 6 * s * c[3]) / width**2
        past = (at - held)[:, None] / _COAST
        if not past.any():
            return np.stack((value, rate, second), 1)
        x, fade = np.abs(past), np.exp(-np.abs(past))
        value = value + rate * _COAST * np.sign(past) * (2 - (2 + x) * fade)
        return np.stack((value, rate * (1 + x) * fade, -rate * past * fade / _COAST), 1)

    def _window(self, centre: int) -> tuple[Floats, Floats, float, float]:
        """Return the samples to fit (seconds from `centre`, values), their width and noise."""
        stamps, index = self._times, bisect_right(self._times, centre)
        anchor = min(max(centre, stamps[0]), stamps[-1])
        near = stamps[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS]
        sixth = sorted(abs(time - anchor) for time in near)[:_NEIGHBOURS][-1]
        width, noise = max(self._smoothing, sixth / SECOND / 2.5), 0.0
        if self._widens and len(stamps) >= _NEIGHBOURS:
            times, values = self._samples(
                max(index - _NOISE_SAMPLES, 0), index + _NOISE_SAMPLES, anchor
            )
            noise, period = _noise(times, values), float(times[-1] - times[0]) / (len(times) - 1)
            width = max(
                width,
                min((0.46 * noise * period**0.5 / _MAX_ACCELERATION_NOISE) ** 0.4, _MAX_WIDTH),
            )
        elif self._widens and stamps[-1] - stamps[0] < SECOND // 10:
            noise = 1.0  # too few to tell, and too close together to show an acceleration
        reach = round(_REACH * width * SECOND)
        first, last = bisect_left(stamps, anchor - reach), bisect_right(stamps, anchor + reach)
        times, values = self._samples(first, last, anchor)
        if len(times) > 1:
            # Keep only the samples between the teleports before and after `centre`.
            steps, gaps = np.diff(values, axis=0), np.diff(times)[:, None]
            usual = np.median(steps / gaps, axis=0) if len(times) > 3 else 0
            residuals = np.abs(steps - usual * gaps)
            if self._quaternion is not None:
                residuals[:, self._quaternion] *= 2  # it changes by half the angle
            breaks = (
                np.flatnonzero((residuals > self._jump + _HALF_MAX_ACCELERATION * gaps**2).any(1))
                + 1
            )
            own = int(breaks.searchsorted(max(index - 1 - first, 0), side="right"))
            run = slice(*(0, *breaks.tolist(), len(times))[own : own + 2])
            times, values = times[run], values[run]
        return times + (anchor - centre) / SECOND, values, width, noise

    def _samples(self, first: int, last: int, origin: int) -> tuple[Floats, Floats]:
        """Return seconds from `origin`, and values with no flips of a quaternion's sign."""
        values = np.array(self._values[first:last])
        if self._quaternion is not None:
            q = values[:, self._quaternion]
            q[1:] *= np.cumprod(np.where((q[1:] * q[:-1]).sum(1) < 0, -1, 1))[:, None]
        return (np.array(self._times[first:last]) - origin) / SECOND, values


def _noise(times: Floats, values: Floats) -> float:
    """Estimate the standard deviation of the samples' noise.

    Fourth divided differences cancel smooth motion, and their median passes over an impact.
    """
    windows = np.arange(len(times) - 4)[:, None] + np.arange(5)
    at = times[windows]
    weights = 1 / (at[:, :, None] - at[:, None] + np.eye(5)).prod(2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    differences = np.abs(weights[:, None] @ (values - values[0])[windows]).max((1, 2))
    return float(np.sort(differences)[(len(differences) - 1) // 2]) / 0.675
