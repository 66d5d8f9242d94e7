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
from bm_sensors.world.motion.trajectory_spline import Curve, SplineBasis, breaks_at_samples

_MIN_SAMPLES = 20
_MAX_SPACING = 0.22  # s; between sparser samples, a zigzag may well be the path
_MAX_HOLD = 1.1  # s
_MIN_PIECE = 0.02  # s
_MIN_SCATTER = 1e-6
_SCATTER_WINDOW = 0.5  # s
_JERK_WINDOW = 0.4  # s
_MIN_CUTOFF = 2.0  # rad/s
_TENSION = 2.5  # s, over which velocity and acceleration fade in a long gap
_ROUNDS = 12
# Noise alone gives the curve a mean squared jerk of q·ω / 18, so below 18 this makes q fall.
_DENSITY_PER_JERK = 2.0
_GLITCH = 5.0  # times the scatter
_GROSS = 5.0  # times the smallest glitch
_MAX_EXCURSION = 0.5  # s
_SWING = 3.0  # times the usual change of velocity from one step to the next


@dataclass(frozen=True)
class MotionLimits:
    """Upper bounds on real motion, in the samples' unit."""

    acceleration: float  # a jump in the samples that needs more than this is a glitch
    jerk_density: float  # the largest q


@dataclass(frozen=True, eq=False)
class Smoothed:
    """The curve through noisy samples, with each sample's residual and noise level."""

    curve: Curve
    residuals: Floats  # each sample's distance from the curve
    scatter: Floats  # the size of the noise around each sample
    exact: bool  # whether the samples have no noise, as those of a computed path


def fresh_samples(times: Floats, values: Floats) -> Ints:
    """Return the indices of new values, where a fast logger repeats a slower source."""
    changes = np.flatnonzero(np.diff(values, axis=0).any(1)) + 1
    everything = np.arange(len(times))
    if len(changes) < _MIN_SAMPLES:
        return everything
    run = int(np.median(np.diff(changes)))
    if run < 2 or np.median(np.diff(times[changes])) > _MAX_HOLD:
        return everything
    # A value that lasts much longer than the others is a body at rest.
    starts = np.concatenate(([0], changes))
    age = everything - starts[starts.searchsorted(everything, "right") - 1]
    return np.flatnonzero((age == 0) | ((age >= 2 * run) & (age % run == 0)))


def can_estimate(times: Floats) -> bool:
    """Whether there are enough samples, close enough together, to tell noise from motion."""
    return len(times) >= _MIN_SAMPLES and bool(np.median(np.diff(times)) <= _MAX_SPACING)


def smooth(times: Floats, values: Floats, limits: MotionLimits) -> Smoothed:
    """Fit the smoothing spline to rows of `values`, whose `times` rise from 0."""
    from scipy.ndimage import median_filter, uniform_filter1d

    spacing = float(np.median(np.diff(times)))
    basis = SplineBasis(times, values, breaks_at_samples(times, _MIN_PIECE))
    jerk_times = basis.centres[2]
    window = max(5, round(_JERK_WINDOW / max(spacing, _MIN_PIECE)))
    scatter = local_scatter(times, values)
    glitches = glitch_sizes(times, values, scatter, limits.acceleration)

    variance: Floats = scatter**2 + glitches**2
    noise_density = np.interp(jerk_times, times, scatter**2 * spacing)
    min_density = np.minimum(noise_density * _MIN_CUTOFF**6, limits.jerk_density)
    density: Floats = np.full(len(jerk_times), limits.jerk_density)
    for _ in range(_ROUNDS):
        stiffness: list[Floats] = [
            np.interp(centres, jerk_times, 1 / density) / _TENSION ** (6 - 2 * order)
            for order, centres in enumerate(basis.centres, 1)
        ]
        spline = basis.solve(1 / variance, stiffness)
        residuals = basis.residuals(spline)
        glitch_variance = residuals**2 + median_filter(residuals, _median_window(spacing)) ** 2
        variance = scatter**2 + np.where(glitches > 0, glitch_variance, 0)
        cutoff = np.minimum((density / noise_density) ** (1 / 6), 1 / spacing)
        squared_jerk = uniform_filter1d(basis.jerk(spline) ** 2, window)
        density = (_DENSITY_PER_JERK * squared_jerk / cutoff).clip(min_density, limits.jerk_density)

    exact = np.quantile(scatter, 0.9) <= _MIN_SCATTER and np.mean(glitches > 0) < 0.25
    return Smoothed(basis.curve(spline), residuals, scatter, bool(exact))


def local_scatter(times: Floats, values: Floats) -> Floats:
    """The size of the white noise around each sample, and at least that of the whole file.

    Differences of a high order cancel motion better, and those of a low order spread an outlier
    over fewer samples. Both err upwards, so the smaller estimate is taken.
    """
    from scipy.ndimage import median_filter

    count = _median_window(float(np.median(np.diff(times))))
    estimates = []
    for order in (4, 8):
        sizes = _differences(times, values, order) / 0.8  # the median size is about 0.8 rms
        estimates.append(np.maximum(median_filter(sizes, count), np.median(sizes)))
    scatter: Floats = np.min(estimates, axis=0).clip(_MIN_SCATTER)
    return scatter


def _median_window(spacing: float) -> int:
    """Return how many samples a running median takes."""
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


def glitch_sizes(times: Floats, values: Floats, scatter: Floats, acceleration: float) -> Floats:
    """Return, for each sample, the size of the largest jump nearby, or 0.

    A jump reaches as far as a body with that `acceleration` would need to make it up.
    """
    steps, jumps = _jumps(times, values, scatter, acceleration, margin=1)
    lengths = np.linalg.norm(jumps, axis=1)
    reach = 2 * np.sqrt(lengths / acceleration)
    firsts = times.searchsorted(times[steps] - reach)
    lasts = times.searchsorted(times[steps + 1] + reach)
    sizes = np.zeros(len(times))
    for index in np.argsort(lengths):
        sizes[firsts[index] : lasts[index]] = lengths[index]
    return sizes


def without_outliers(
    times: Floats, values: Floats, scatter: Floats, acceleration: float
) -> tuple[Floats, Floats, Ints]:
    """Remove the samples that jump far away and soon return.

    Return the remaining times and values, and the outliers' indices. An outlying first or last
    sample is moved into line, so that the path keeps its duration.
    """
    steps, jumps = _jumps(times, values, scatter, acceleration, margin=_GROSS)
    outlier = np.zeros(len(times), bool)
    ends = times[steps].searchsorted(times[steps] + _MAX_EXCURSION, "right")
    unpaired = []
    index = 0
    while index < len(steps):
        offsets = np.linalg.norm(jumps[index : ends[index]].cumsum(0), axis=1)
        returns = np.flatnonzero(offsets < np.maximum.accumulate(offsets) / 10)
        if len(returns):
            outlier[steps[index] + 1 : steps[index + returns[0]] + 1] = True
            index += int(returns[0])
        else:
            unpaired.append(index)
        index += 1

    kept, values = ~outlier, values.copy()
    for index in unpaired:
        if steps[index] == 0:
            values[0] += jumps[index]
            outlier[0] = True
        elif steps[index] == len(times) - 2:
            values[-1] -= jumps[index]
            outlier[-1] = True
    return times[kept], values[kept], np.flatnonzero(outlier)


def _jumps(
    times: Floats, values: Floats, scatter: Floats, acceleration: float, margin: float
) -> tuple[Ints, Floats]:
    """Return the steps that are `margin` times too large for noise or motion, and their excess.

    A jump is a step that departs from the running median of the velocity, which keeps corners.
    Quick swings depart from it too, but by little more than their velocity changes in every step.
    """
    from scipy.ndimage import median_filter

    periods = np.diff(times)
    velocity = np.diff(values, axis=0) / periods[:, None]
    jumps = (velocity - median_filter(velocity, (7, 1), mode="mirror")) * periods[:, None]
    changes = np.linalg.norm(np.diff(velocity, axis=0), axis=1)
    swing = _SWING * median_filter(np.append(changes, changes[-2]), 15, mode="mirror")
    by_motion = np.maximum(acceleration * periods, swing) * periods
    limit = margin * np.maximum(_GLITCH * scatter[1:], by_motion)
    steps = np.flatnonzero(np.linalg.norm(jumps, axis=1) > limit)
    return steps, jumps[steps]
