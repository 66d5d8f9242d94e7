"""Chooses the curve for a trajectory's positions or orientations: smoothed, or within a bound."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.world.motion.trajectory_smoothing import (
    MotionLimits,
    can_estimate,
    fresh_samples,
    local_scatter,
    smooth,
    without_outliers,
)
from bm_sensors.world.motion.trajectory_spline import Curve, fit_within

_OUTLIER = 10  # times the scatter, or the exact tolerance if that is larger


@dataclass(frozen=True)
class Quantity:
    """What differs between fitting positions and fitting quaternions."""

    key: str  # the setting that bounds the residuals
    unit: str
    gain: int  # takes a distance between values to that unit
    exact_tolerance: float  # within which a sparse or exact path is followed
    limits: MotionLimits


POSITION = Quantity("tolerance", "m", 1, 0.001, MotionLimits(10, 100))
ORIENTATION = Quantity("angle_tolerance", "rad", 2, 0.002, MotionLimits(25, 1000))


def curve_through(
    times: Floats, values: Floats, quantity: Quantity, tolerance: float | None, warnings: list[str]
) -> Curve:
    """Fit a curve to a file's rows. What the user should know is added to `warnings`."""
    if tolerance is not None:
        _warn_of_shaking(times, values, quantity, tolerance, warnings)
        return _within(times, values, quantity, tolerance, warnings)
    fresh = fresh_samples(times, values)
    times, values = times[fresh], values[fresh]
    if not can_estimate(times):
        return _within(times, values, quantity, quantity.exact_tolerance, warnings)

    scatter = local_scatter(times, values)
    acceleration = quantity.limits.acceleration
    usable_times, usable_values, spikes = without_outliers(times, values, scatter, acceleration)
    curve, passed = _estimated(usable_times, usable_values, quantity, warnings)
    outliers = np.union1d(spikes, times.searchsorted(passed))
    if len(outliers):
        offsets = [curve.at(times[row])[0] - values[row] for row in outliers]
        residuals = quantity.gain * np.linalg.norm(offsets, axis=1)
        warnings.append(
            f"the motion passes by rows that jump away from their neighbours: {len(outliers)}, "
            f"the farthest by {residuals.max():.2g} {quantity.unit} at "
            f"{times[outliers[residuals.argmax()]]:.3f} s; give {quantity.key} to follow them"
        )
    return curve


def _estimated(
    times: Floats, values: Floats, quantity: Quantity, warnings: list[str]
) -> tuple[Curve, Floats]:
    """The curve that the rows' own scatter calls for, and the times of rows far from it."""
    none = times[:0]
    if not can_estimate(times):
        return _within(times, values, quantity, quantity.exact_tolerance, warnings), none
    smoothed = smooth(times, values, quantity.limits)
    residuals, scatter = quantity.gain * smoothed.residuals, quantity.gain * smoothed.scatter
    followed = residuals.max() <= quantity.exact_tolerance
    if smoothed.exact and not followed:
        return _within(times, values, quantity, quantity.exact_tolerance, warnings), none
    if followed and scatter.max() < quantity.exact_tolerance / 10:
        # Where a few long pieces fit as well, they are truer at the ends than a smoothing spline.
        plain, plain_residuals = fit_within(times, values, quantity.exact_tolerance / quantity.gain)
        if np.linalg.norm(plain_residuals) <= 1.1 * np.linalg.norm(smoothed.residuals):
            return plain, none
    return smoothed.curve, times[
        residuals > _OUTLIER * np.maximum(scatter, quantity.exact_tolerance)
    ]


def _within(
    times: Floats, values: Floats, quantity: Quantity, tolerance: float, warnings: list[str]
) -> Curve:
    curve, residuals = fit_within(times, values, tolerance / quantity.gain)
    worst = quantity.gain * residuals.max()
    if worst > tolerance:
        warnings.append(
            f"no smooth motion keeps to {quantity.key} {tolerance:g}: it passes "
            f"{worst:.2g} from the row at {times[residuals.argmax()]:.3f} s"
        )
    return curve


def _warn_of_shaking(
    times: Floats, values: Floats, quantity: Quantity, tolerance: float, warnings: list[str]
) -> None:
    if not can_estimate(times):
        return
    noise = quantity.gain * float(np.median(local_scatter(times, values)))
    if 2 * noise > tolerance and noise > 0.5 * np.median(np.diff(times)) ** 2:
        warnings.append(
            f"the rows scatter by about {noise:.2g} {quantity.unit}, which an IMU will feel as "
            f"shaking; leave out {quantity.key} to smooth that out"
        )
