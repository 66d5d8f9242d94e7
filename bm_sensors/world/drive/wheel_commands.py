"""The motion of a drive whose wheels and steering joints are commanded one by one.

A base moves as one body, so wheels that disagree turn at the rates that fit them best.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from bm_sensors.world.drive.belief import Belief
from bm_sensors.world.drive.limits import clip, within_speeds
from bm_sensors.world.drive.model import DriveModel


def ramp_targets(belief: Belief, targets: Mapping[str, float]) -> tuple[complex, float]:
    """Return the velocity and the turn at which a controller with `belief` meets the targets.

    They are by joint: a wheel's rate in rad/s, forward, or a steering angle in radians, leftward.
    The turn is a turn rate, or an Ackermann drive's steering angle.
    """
    model = belief.model
    max_rate = model.settings.wheels.max_rate or math.inf
    wheels = [wheel for wheel in model.wheels if wheel.joint in targets]
    rates = np.array([clip(targets[wheel.joint], max_rate) for wheel in wheels])
    if not model.pivots:
        rolling = [np.divide(belief.placed(w).rolling, belief.signed_radius(w)) for w in wheels]
        forward, left, turn = np.linalg.lstsq(np.array(rolling), rates, rcond=None)[0].tolist()
        return within_speeds(model.settings, complex(forward, left), turn)

    angle = _steering_angle(model, targets)
    curvature = math.tan(angle) / model.wheelbase
    sizes = model.settings.wheels
    for_unit_speed = []
    for wheel in wheels:
        course = 1 + 1j * curvature * wheel.hub
        if wheel.steered:
            for_unit_speed.append(abs(course) / (sizes.steered_radius or sizes.radius))
        else:
            for_unit_speed.append(course.real / sizes.radius)
    speed = _fitted_factor(for_unit_speed, rates.tolist())
    speed = _fitted_factor([float(belief.response()[0, 0])], [speed])
    return within_speeds(model.settings, complex(speed), 0.0)[0], angle


def _steering_angle(model: DriveModel, targets: Mapping[str, float]) -> float:
    """The angle of a wheel midway between the steered ones: the mean of what each one implies."""
    angles = []
    for pivot in model.pivots:
        if pivot.joint in targets:
            tangent = math.tan(clip(targets[pivot.joint], 1.5))
            length = abs(pivot.hub.real)
            across = math.copysign(1, pivot.hub.real) * pivot.hub.imag
            angles.append(math.atan2(length * tangent, length + across * tangent))
    return clip(sum(angles) / max(len(angles), 1), model.max_steering)


def _fitted_factor(units: list[float], values: list[float]) -> float:
    """The factor on `units` that comes closest to `values`, or 0 if any factor does as well."""
    norm = sum(unit * unit for unit in units)
    if not norm:
        return 0.0
    return sum(unit * value for unit, value in zip(units, values, strict=True)) / norm
