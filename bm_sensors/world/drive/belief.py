"""What a drive's controller and odometry believe about its wheels, beside what is true.

A controller sets the wheel rates q = J·c for a command c, with J from the sizes that it believes
in. The real wheels then roll the twist B·r·q, where r is their true radius and B the least-squares
inverse of their true layout. Odometry inverts J again, so it reports c, whatever the robot did.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.world.drive.model import DriveModel, Wheel


def body_from_wheels(wheels: Sequence[Wheel]) -> Floats:
    """Return the least-squares matrix from wheels' rolling to a move (forward, left, turn).

    The wheels must make up whole axles.
    """
    rolling = np.array([wheel.rolling for wheel in wheels])
    inverse: Floats = rolling.T / np.maximum((rolling**2).sum(0), 1e-300)[:, None]
    return inverse


@dataclass(frozen=True)
class Belief:
    """A drive's geometry as its controller or its odometry assumes it, or as it truly is."""

    model: DriveModel
    radius: float
    separation: float
    wheelbase: float
    axle: complex  # in the root link
    forward: complex  # a unit vector in the root link
    multipliers: Sequence[float] = (1.0, 1.0)  # of the radius, on the left and on the right
    reversed: Sequence[str] = ()

    def sign(self, wheel: Wheel) -> float:
        """Return −1 for a joint whose axis is believed to point the other way, and else 1."""
        return -1.0 if wheel.joint in self.reversed else 1.0

    def mean_sign(self, wheels: Sequence[Wheel]) -> float:
        """Return the mean of the joints' signs, in which opposed joints cancel."""
        return sum(map(self.sign, wheels)) / max(len(wheels), 1)

    def signed_radius(self, wheel: Wheel) -> float:
        """Return the metres believed to be covered for each radian of forward roll."""
        return self.radius * self.multipliers[wheel.hub.imag < 0] * self.sign(wheel)

    def placed(self, wheel: Wheel) -> Wheel:
        """Return the wheel, moved to where it is believed to be."""
        along = self.wheelbase / self.model.wheelbase
        across = self.separation / self.model.settings.wheels.separation
        return wheel._replace(hub=complex(wheel.hub.real * along, wheel.hub.imag * across))

    def within_wheel_rates(self, velocity: complex, turn: float) -> tuple[complex, float]:
        """Return the command that is left once no wheel turns faster than it can."""
        model, max_rate = self.model, self.model.settings.wheels.max_rate or math.inf
        if model.pivots:
            limit = max_rate * self.radius
            return complex(min(max(velocity.real, -limit), limit)), turn
        rims, is_clipped = [], False
        wheels = [self.placed(wheel) for wheel in model.wheels]
        for wheel in wheels:
            _, left, about = wheel.rolling
            rim = velocity.real + left * velocity.imag + about * turn
            limit = max_rate * abs(self.signed_radius(wheel))
            rims.append(min(max(rim, -limit), limit))
            is_clipped |= abs(rim) > limit
        if not is_clipped:
            return velocity, turn
        forward, left, turn = (body_from_wheels(wheels) @ rims).tolist()
        return complex(forward, left), turn

    def response(self) -> Floats:
        """Return the matrix from a twist (forward, left, turn) that a controller with this belief
        is given to the one that the wheels roll."""
        model, true = self.model, self.model.settings.wheels
        if model.pivots:
            speed = true.radius / self.radius * self.mean_sign(model.wheels)
            matrix = np.diag((speed, 1.0, 1.0))
        else:
            rates = [np.divide(self.placed(w).rolling, self.signed_radius(w)) for w in model.wheels]
            radii = list(map(true_belief(model).signed_radius, model.wheels))
            matrix = body_from_wheels(model.wheels) @ np.diag(radii) @ np.array(rates)
            matrix[2] /= true.scrub or 1.0
            if model.settings.kind != "omni":
                matrix[1, 1] = 1.0
        if np.abs(matrix - np.eye(3)).max() <= 1e-12:
            return np.eye(3)
        return matrix.round(15)


def true_belief(model: DriveModel) -> Belief:
    """Return the true geometry."""
    wheels, forward = model.settings.wheels, cmath.rect(1, math.radians(model.settings.forward_deg))
    return Belief(
        model,
        radius=wheels.radius,
        separation=wheels.separation,
        wheelbase=model.wheelbase,
        axle=model.axle_in_root,
        forward=forward,
        multipliers=wheels.radius_multipliers or (1.0, 1.0),
    )


def controller_belief(model: DriveModel) -> Belief:
    """Return the true geometry, except where the `controller` settings say otherwise."""
    given, belief = model.settings.controller, true_belief(model)
    if given.root_pose:
        x, y, yaw = given.root_pose
        forward = cmath.rect(1, -yaw)
        belief = replace(belief, axle=-complex(x, y) * forward, forward=forward)
    return replace(
        belief,
        radius=given.radius or belief.radius,
        separation=given.separation or belief.separation,
        wheelbase=math.copysign(given.wheelbase or belief.wheelbase, belief.wheelbase),
        multipliers=given.radius_multipliers or belief.multipliers,
        reversed=given.reversed,
    )


def odometry_belief(model: DriveModel) -> Belief:
    """Return the controller's belief, except where the `odometry` settings say otherwise."""
    given = model.settings.odometry
    if given.calibrated:
        belief = true_belief(model)
        belief = replace(belief, separation=belief.separation * (model.settings.wheels.scrub or 1))
    else:
        belief = controller_belief(model)
    return replace(
        belief,
        radius=given.radius or belief.radius,
        separation=given.separation or belief.separation,
    )
