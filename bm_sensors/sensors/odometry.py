"""Wheel odometry: dead reckoning from delivered encoder values, and nothing else.

The move between two readings is the least-squares fit to the distances that the wheels rolled,
taken along an arc. For a differential drive its length is (s_l + s_r) / 2 and its angle
(s_r − s_l) / separation. Where an Ackermann drive's steering is read, that gives the arc's
curvature. The covariance gives each wheel a variance in proportion to the distance that it rolled.
Encoder positions are totals, so a lost message only lengthens the next arc.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.pipeline.measurement import Measurement, new_measurement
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
        self._axle = (belief.axle.real, belief.axle.imag)
        fit = body_from_wheels([belief.placed(wheel) for wheel in wheels])
        # Each wheel's column and metres a radian, and what a metre that it rolls adds to the fit:
        # forwards, along the root link's x and y, and as a turn.
        self._wheels: list[tuple[int, float, float, float, float, float]] = []
        for wheel, (forward, left, turn) in zip(wheels, fit.T.tolist(), strict=True):
            metres = entity.joints[wheel.joint].gain * belief.signed_radius(wheel)
            move = complex(forward, left) * belief.forward
            column = joints.index(wheel.joint)
            self._wheels.append((column, metres, forward, move.real, move.imag, turn))
        self._encoder_variance: Mapping[str, Floats] | None = None
        self._counting: list[float] = []  # the variance that it gives each joint's rate
        self._stated = (odometry.pose_variance or (), odometry.twist_variance or ())
        self.restart()

    def restart(self) -> None:
        """Start again from zero."""
        self._pose = (*self._axle, 0.0)  # x, y and the heading h of the middle of the axle
        self._curvature = 0.0
        self._angles: list[float] | None = None  # of the latest valid reading
        # The covariance of x, y and h: xx, xy, xh, yy, yh and hh.
        self._covariance = (_MIN_VARIANCE, 0.0, 0.0, _MIN_VARIANCE, 0.0, _MIN_VARIANCE)

    def update(self, encoder: Measurement) -> Measurement | None:
        """Return the next estimate, with the encoder's times, or None for an invalid reading."""
        values = encoder.values
        angles, rates = values["position"].tolist(), values["velocity"].tolist()
        curvature = total = self._steering(angles) if self._pivots else 0.0
        for wheel in self._wheels:
            total += angles[wheel[0]]
        if math.isnan(total):
            return None
        if self._angles is not None:
            self._move(self._angles, angles, (curvature + self._curvature) / 2)
        self._angles, self._curvature = angles, curvature

        (x, y, heading), (axle_x, axle_y) = self._pose, self._axle
        c, s = math.cos(heading), math.sin(heading)
        xx, xy, xh, yy, yh, hh = self._covariance
        pose = (x - (c * axle_x - s * axle_y), y - (s * axle_x + c * axle_y), heading, xx, yy, hh)
        covariance = (xx, xy, xh, xy, yy, yh, xh, yh, hh)
        # One array is cheaper to make than five.
        rows = np.fromiter(pose + self._twist(encoder, rates, curvature) + covariance, float, 21)
        rows = rows.reshape(7, 3)
        return new_measurement(
            self._name,
            self._frame,
            encoder.sequence,
            encoder.stamp,
            encoder.capture_end,
            encoder.delivery,
            {"pose": rows[0], "twist": rows[2], "pose_covariance": rows[4:]},
            {"pose": rows[1], "twist": rows[3]},
            encoder.calibration_revision,
            encoder.flags,
        )

    def state_variances(self, pose: Floats, twist: Floats) -> None:
        """Write the fixed variances of its settings into a message's two 6 × 6 covariances."""
        for covariance, stated in zip((pose, twist), self._stated, strict=True):
            for axis, variance in enumerate(stated):
                if variance is not None:
                    covariance[axis, :] = covariance[:, axis] = 0.0
                    covariance[axis, axis] = variance

    def _steering(self, positions: list[float]) -> float:
        """Return the mean of the curvatures that the steering joints give."""
        total = 0.0
        for column, gain, hub in self._pivots:
            tangent = math.tan(positions[column] * gain)
            total += tangent / (hub.real + hub.imag * tangent) / len(self._pivots)
        return total * self._steering_sign

    def _twist(
        self, encoder: Measurement, rates: list[float], curvature: float
    ) -> tuple[float, ...]:
        """Return the root link's forward and leftward speed and turn rate, then their variances."""
        if encoder.variance is not self._encoder_variance:
            self._encoder_variance = stated = encoder.variance
            self._counting = (
                stated["position"] * 2 / self._period**2 + stated["velocity"]
            ).tolist()
        per_speed = self._variance_per_metre / self._period
        vx = vy = ahead = turn_rate = 0.0
        xx = yy = hh = _MIN_VARIANCE
        for column, metres, forward, x, y, turn in self._wheels:
            speed = rates[column] * metres
            vx += x * speed
            vy += y * speed
            ahead += forward * speed
            turn_rate += turn * speed
            variance = self._counting[column] * metres * metres + per_speed * abs(speed)
            xx += x * x * variance
            yy += y * y * variance
            hh += turn * turn * variance
        if self._pivots:
            turn_rate = ahead * curvature
        axle_x, axle_y = self._axle
        return vx + turn_rate * axle_y, vy - turn_rate * axle_x, turn_rate, xx, yy, hh

    def _move(self, before: list[float], after: list[float], curvature: float) -> None:
        """Follow the arc between two readings of the joints' angles."""
        arc_x = arc_y = ahead = angle = 0.0
        for column, metres, forward, x, y, turn in self._wheels:
            rolled = (after[column] - before[column]) * metres
            arc_x += x * rolled
            arc_y += y * rolled
            ahead += forward * rolled
            angle += turn * rolled
        if self._pivots:
            angle = ahead * curvature
        x, y, heading = self._pose
        half = 0.5 * angle
        c, s = math.cos(heading + half), math.sin(heading + half)
        shortening = math.sin(half) / half if half else 1.0
        chord_x, chord_y = (
            (c * arc_x - s * arc_y) * shortening,
            (s * arc_x + c * arc_y) * shortening,
        )
        self._pose = (x + chord_x, y + chord_y, heading + angle)

        # An error of the heading swings the chord, which moves its end by (dx, dy) a radian.
        dx, dy = -chord_y, chord_x
        xx, xy, xh, yy, yh, hh = self._covariance
        xx += dx * (2.0 * xh + dx * hh)
        xy += dx * yh + dy * (xh + dx * hh)
        yy += dy * (2.0 * yh + dy * hh)
        xh += dx * hh
        yh += dy * hh
        for column, metres, _, own_x, own_y, turn in self._wheels:
            variance = self._variance_per_metre * abs((after[column] - before[column]) * metres)
            # How far a metre of this wheel's error moves the pose.
            x = c * own_x - s * own_y + 0.5 * dx * turn
            y = s * own_x + c * own_y + 0.5 * dy * turn
            xx += x * x * variance
            xy += x * y * variance
            xh += x * turn * variance
            yy += y * y * variance
            yh += y * turn * variance
            hh += turn * turn * variance
        self._covariance = (xx, xy, xh, yy, yh, hh)


def planar_pose(odometry: Measurement) -> Pose:
    """Return the pose of an odometer's estimate."""
    x, y, heading = odometry.values["pose"].tolist()
    c, s = math.cos(heading), math.sin(heading)
    return Pose(np.array((x, y, 0.0)), np.array(((c, -s, 0), (s, c, 0), (0, 0, 1.0))))
