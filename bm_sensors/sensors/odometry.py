"""Wheel odometry: dead reckoning from delivered encoder values, and nothing else.

The move between two readings is the least-squares fit to the distances that the wheels rolled,
taken along an arc. For a differential drive its length is (s_l + s_r) / 2 and its angle
(s_r − s_l) / separation. Where an Ackermann drive's steering is read, that gives the arc's
curvature. The covariance gives each wheel a variance in proportion to the distance that it rolled.
Encoder positions are totals, so a lost message only lengthens the next arc.
"""

from __future__ import annotations

import cmath
import math
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.world.drive.belief import body_from_wheels, odometry_belief
from bm_sensors.world.drive.model import DriveModel, Wheel
from bm_sensors.world.model import Entity

_MIN_VARIANCE = 1e-9  # filters cannot invert a covariance of zero


def usable_wheels(drive: DriveModel, joints: list[str]) -> list[Wheel]:
    """Return the pairs of unsteered wheels among `joints`, if they can tell the motion."""
    read = [wheel for wheel in drive.wheels if wheel.joint in joints and not wheel.steered]
    sides = ([w for w in read if w.hub.imag > 0], [w for w in read if w.hub.imag < 0])
    wheels = [wheel for pair in zip(*sides, strict=False) for wheel in pair]
    if all(pivot.joint in joints for pivot in drive.pivots):
        wheels += [wheel for wheel in read if not wheel.hub.imag]  # a bicycle's
    if drive.settings.kind == "omni" and len(wheels) < 4:
        return []
    return wheels


def is_stacked(X_RL: Pose) -> bool:
    """Return whether a link with this pose in the root differs from it in height alone."""
    return Pose(X_RL.position * (1, 1, 0), X_RL.rotation).close_to(IDENTITY)


class Odometer:
    """Estimates the pose of a drive's root link by dead reckoning, starting from zero.

    `joints` names the encoder's axes, and `period` is the time between its readings, in seconds.
    """

    def __init__(self, entity: Entity, joints: list[str], frame: str, period: float) -> None:
        assert entity.drive is not None
        drive, belief = entity.drive, odometry_belief(entity.drive)
        odometry, wheels = drive.settings.odometry, usable_wheels(drive, joints)
        self._name = f"{entity.name}/odom"
        self._frame = frame
        self._period = period
        self._columns = np.array([joints.index(wheel.joint) for wheel in wheels])
        self._metres_per_radian = np.array([entity.joints[wheel.joint].gain for wheel in wheels])
        self._metres_per_radian *= [belief.signed_radius(wheel) for wheel in wheels]
        self._fit = body_from_wheels([belief.placed(wheel) for wheel in wheels])
        self._pivots = [
            (
                joints.index(pivot.joint),
                entity.joints[pivot.joint].gain,
                pivot.hub * (belief.wheelbase / drive.wheelbase),
            )
            for pivot in drive.pivots
            if pivot.joint in joints
        ]
        self._steering_sign = belief.mean_sign(drive.pivots)
        self._variance_per_metre = odometry.variance_per_metre
        self._axle, self._forward = belief.axle, belief.forward
        cos, sin = belief.forward.real, belief.forward.imag
        self._root_fit = np.array(((cos, -sin, 0), (sin, cos, 0), (0, 0, 1))) @ self._fit
        self._stated = (odometry.pose_variance or (), odometry.twist_variance or ())
        self.restart()

    def restart(self) -> None:
        """Start again from zero."""
        self._position = self._axle  # in the plane, as a complex number
        self._heading = 0.0
        self._curvature = 0.0
        self._rolled: Floats | None = None
        self._covariance: Floats = np.eye(3) * _MIN_VARIANCE

    def update(self, encoder: Measurement) -> Measurement | None:
        """Return the next estimate, with the encoder's times, or None for an invalid reading."""
        rolled = encoder.values["position"][self._columns] * self._metres_per_radian
        speeds = encoder.values["velocity"][self._columns] * self._metres_per_radian
        curvature = self._steering(encoder.values["position"])
        if math.isnan(rolled.sum() + curvature):
            return None
        if self._rolled is not None:
            self._move(rolled - self._rolled, (curvature + self._curvature) / 2)
        self._rolled, self._curvature = rolled, curvature

        velocity, turn_rate = self._twist(speeds, curvature)
        velocity -= 1j * turn_rate * self._axle
        position = self._position - cmath.rect(1, self._heading) * self._axle
        counting = encoder.variance["position"] * 2 / self._period**2 + encoder.variance["velocity"]
        wheels = (
            counting[self._columns] * self._metres_per_radian**2
            + self._variance_per_metre * abs(speeds) / self._period
        )
        values = {
            "pose": np.array((position.real, position.imag, self._heading)),
            "twist": np.array((velocity.real, velocity.imag, turn_rate)),
            "pose_covariance": self._covariance,
        }
        twist_variance = self._root_fit**2 @ wheels + _MIN_VARIANCE
        variance = {"pose": self._covariance.diagonal(), "twist": twist_variance}
        return replace(
            encoder, sensor=self._name, frame=self._frame, values=values, variance=variance
        )

    def state_variances(self, pose: Floats, twist: Floats) -> None:
        """Write the fixed variances of its settings into a message's two 6 × 6 covariances."""
        for covariance, stated in zip((pose, twist), self._stated, strict=True):
            for axis, variance in enumerate(stated):
                if variance is not None:
                    covariance[axis, :] = covariance[:, axis] = 0.0
                    covariance[axis, axis] = variance

    def _steering(self, positions: Floats) -> float:
        """Return the mean of the curvatures that the steering joints give."""
        total = 0.0
        for column, gain, hub in self._pivots:
            tangent = math.tan(positions[column] * gain)
            total += tangent / (hub.real + hub.imag * tangent) / len(self._pivots)
        return total * self._steering_sign

    def _twist(self, wheels: Floats, curvature: float) -> tuple[complex, float]:
        forward, left, turn = (self._fit * wheels).sum(1).tolist()
        velocity = complex(forward, left) * self._forward
        return velocity, forward * curvature if self._pivots else turn

    def _move(self, rolled: Floats, curvature: float) -> None:
        arc, turn = self._twist(rolled, curvature)
        facing = cmath.rect(1, self._heading + turn / 2)
        chord = facing * arc * (math.sin(turn / 2) / (turn / 2) if turn else 1)
        self._position += chord
        self._heading += turn
        c, s, x, y = facing.real, facing.imag, chord.real, chord.imag
        by_pose = np.array(((1, 0, -y), (0, 1, x), (0, 0, 1)))
        by_wheels = np.array(((c, -s, -y / 2), (s, c, x / 2), (0, 0, 1))) @ self._root_fit
        added = (by_wheels * (self._variance_per_metre * abs(rolled))) @ by_wheels.T
        self._covariance = by_pose @ self._covariance @ by_pose.T + added


def planar_pose(odometry: Measurement) -> Pose:
    """Return the pose of an odometer's estimate."""
    x, y, heading = odometry.values["pose"].tolist()
    c, s = math.cos(heading), math.sin(heading)
    return Pose(np.array((x, y, 0.0)), np.array(((c, -s, 0), (s, c, 0), (0, 0, 1.0))))
