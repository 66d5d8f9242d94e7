"""A smooth curve through noisy samples, with the smoothing estimated from their own scatter.

The curve c is a quintic smoothing spline, which minimises

    Σ |yᵢ − c(tᵢ)|² / σᵢ²  +  ∫ |c‴(t)|² / q(t) dt

That is the Kalman smoother of a body whose jerk is white noise of density q. It passes motion up
to ω = (q / (σ² Δt))^(1/6) rad/s, where Δt is the samples' spacing. Both σ and q are estimated:

- σ starts as the scatter of the samples around each time. Near a glitch, where the samples jump
  as no body could, it also grows with a sample's distance from the curve, so outliers lose their
  pull. A sharp turn is no glitch, and is followed.
- q starts at the most that real motion needs. It then falls wherever the curve's jerk is no more
  than the noise explains, so that rest is calm and manoeuvres keep their detail.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.world.motion.trajectory_glitches import glitch_sizes
from bm_sensors.world.motion.trajectory_spline import Curve, SplineBasis, breaks_at_samples

_MIN_SAMPLES = 20
_LONGEST_SPACING = 0.22  # s; between sparser samples, a zigzag may well be the path
_LONGEST_HOLD = 1.1  # s
_SHORTEST_PIECE = 0.02  # s
_LEAST_SCATTER = 1e-6
_SCATTER_WINDOW = 0.5  # s
_JERK_WINDOW = 0.4  # s
_LOWEST_CUTOFF = 2.0  # rad/s
_TENSION = 2.5  # s, over which velocity and acceleration fade in a long gap
_ROUNDS = 12
# Noise alone gives the curve a mean squared jerk of q·ω / 18, so below 18 this makes q fall.
_DENSITY_PER_JERK = 2.0


@dataclass(frozen=True)
class MotionLimits:
    """How lively real motion gets, in the samples' unit."""

    acceleration: float  # a jump in the samples that needs more than this is a glitch
    jerk_density: float  # the largest q


@dataclass(frozen=True, eq=False)
class Smoothed:
    """The curve through noisy samples, and how each sample lies to it."""

    curve: Curve
    misses: Floats  # each sample's distance from the curve
    scatter: Floats  # the size of the noise around each sample
    exact: bool  # whether the samples have no noise, as those of a computed path


def fresh_samples(times: Floats, values: Floats) -> Ints:
    """The samples that carry news, where a fast logger repeats the values of a slower source."""
    changes = np.flatnonzero(np.diff(values, axis=0).any(1)) + 1
    everything = np.arange(len(times))
    if len(changes) < _MIN_SAMPLES:
        return everything
    run = int(np.median(np.diff(changes)))
    if run < 2 or np.median(np.diff(times[changes])) > _LONGEST_HOLD:
        return everything
    # A value that lasts much longer than the others is a body at rest.
    starts = np.concatenate(([0], changes))
    age = everything - starts[starts.searchsorted(everything, "right") - 1]
    return np.flatnonzero((age == 0) | ((age >= 2 * run) & (age % run == 0)))


def can_estimate(times: Floats) -> bool:
    """Whether there are enough samples, close enough together, to tell noise from motion."""
    return len(times) >= _MIN_SAMPLES and bool(np.median(np.diff(times)) <= _LONGEST_SPACING)


def smooth(times: Floats, values: Floats, limits: MotionLimits) -> Smoothed:
    """Fits the curve to rows of `values`, whose `times` rise from 0."""
    from scipy.ndimage import median_filter, uniform_filter1d

    spacing = float(np.median(np.diff(times)))
    basis = SplineBasis(times, values, breaks_at_samples(times, _SHORTEST_PIECE))
    jerk_times = basis.centres[2]
    window = max(5, round(_JERK_WINDOW / max(spacing, _SHORTEST_PIECE)))
    scatter = local_scatter(times, values)
    glitches = glitch_sizes(times, values, scatter, limits.acceleration)

    variance: Floats = scatter**2 + glitches**2
    noise_density = np.interp(jerk_times, times, scatter**2 * spacing)
    least = np.minimum(noise_density * _LOWEST_CUTOFF**6, limits.jerk_density)
    density: Floats = np.full(len(jerk_times), limits.jerk_density)
    for _ in range(_ROUNDS):
        stiffness: list[Floats] = [
            np.interp(centres, jerk_times, 1 / density) / _TENSION ** (6 - 2 * order)
            for order, centres in enumerate(basis.centres, 1)
        ]
        spline = basis.solve(1 / variance, stiffness)
        misses = basis.misses(spline)
        doubt = misses**2 + median_filter(misses, _count(spacing)) ** 2
        variance = scatter**2 + np.where(glitches > 0, doubt, 0)
        cutoff = np.minimum((density / noise_density) ** (1 / 6), 1 / spacing)
        squared_jerk = uniform_filter1d(basis.jerk(spline) ** 2, window)
        density = (_DENSITY_PER_JERK * squared_jerk / cutoff).clip(least, limits.jerk_density)

    exact = np.quantile(scatter, 0.9) <= _LEAST_SCATTER and np.mean(glitches > 0) < 0.25
    return Smoothed(basis.curve(spline), misses, scatter, bool(exact))


def local_scatter(times: Floats, values: Floats) -> Floats:
    """The size of the white noise around each sample, and at least that of the whole file.

    Differences of a high order cancel motion better, and those of a low order spread an outlier
    over fewer samples. Both err upwards, so the smaller estimate is taken.
    """
    from scipy.ndimage import median_filter

    count = _count(float(np.median(np.diff(times))))
    estimates = []
    for order in (4, 8):
        sizes = _differences(times, values, order) / 0.8  # the median size is about 0.8 rms
        estimates.append(np.maximum(median_filter(sizes, count), np.median(sizes)))
    scatter: Floats = np.min(estimates, axis=0).clip(_LEAST_SCATTER)
    return scatter


def _count(spacing: float) -> int:
    """How many samples a running median takes."""
    return int(np.clip(_SCATTER_WINDOW / spacing, 21, 151))


def _differences(times: Floats, values: Floats, order: int) -> Floats:
    """The size of the divided difference about each sample, scaled to pass white noise whole."""
    count = len(times) - order
    shifts = [slice(shift, shift + count) for shift in range(order + 1)]
    total, squares = np.zeros((count, values.shape[1])), np.zeros(count)
    for own in shifts:
        weight = 1 / np.prod([times[own] - times[other] for other in shifts if other != own], 0)
        total += weight[:, None] * (values[own] - values[shifts[0]])
        squares += weight**2
    return np.pad(np.linalg.norm(total, axis=1) / np.sqrt(squares), order // 2, mode="reflect")
