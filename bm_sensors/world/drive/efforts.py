"""The efforts of a drive's wheels, which follow from its motion and its contacts.

The wheels supply whatever force and yaw torque the base needs beyond what touches it:

    F = m·(a + g) − Σ contact forces          τ = I·α + r × m·(a + g) − Σ contact moments

They share that in the most even way, and each also overcomes its part of the rolling resistance.
The wheels have no inertia of their own, and steering takes no effort.
"""

from __future__ import annotations

import cmath
import math

import numpy as np

from bm_sensors.truth.records import GROUND, QUANTITIES, Contact, Segment
from bm_sensors.world.inertia import drive_mass, payload
from bm_sensors.world.model import Entity, WorldModel

ROLLING_RESISTANCE = 0.03  # of a drive without `slip`
_GRAVITY = QUANTITIES.index("gravity")


class WheelEfforts:
    """One drive's wheels. It holds no state of a run. Points in a plane are complex numbers."""

    def __init__(self, model: WorldModel, entity: Entity) -> None:
        drive = entity.drive
        assert drive is not None
        settings, load = drive.settings, payload(model, entity)
        whole = drive_mass(model, entity, load)
        self._body = entity.root.anchor.body
        self._links = frozenset(link.path for link in (*entity.links.values(), *load))
        self._mass, self._inertia = whole.mass, float(whole.tensor[2, 2])
        self._centre, self._axle = complex(*whole.centre[:2]), drive.axle_in_root
        self._forward = cmath.rect(1, math.radians(settings.forward_deg))
        self._traction = settings.traction
        self._rolling = settings.slip.rolling_resistance if settings.slip else ROLLING_RESISTANCE

        driven = [wheel for wheel in drive.wheels if not wheel.steered]
        rolling = np.array([wheel.rolling for wheel in driven])
        if drive.pivots:  # the steering turns it
            rolling[:, 2] = 0
        self._shares = tuple(map(tuple, np.linalg.pinv(rolling.T).tolist()))
        joints = [entity.joints[wheel.joint] for wheel in driven]
        self.columns = tuple(joint.column for joint in joints)  # of the driven wheels, in Truth
        self.radii = tuple(joint.gain * settings.wheels.radius for joint in joints)  # with signs

    def pushes(self, segment: Segment) -> list[Contact]:
        """Return the contacts that put a load on it, besides the ground's."""
        own = (c for c in segment.contacts if c.force and c.link in self._links)
        return [contact for contact in own if contact.other != GROUND]

    def torques(self, segment: Segment, rolling: float | None = None) -> list[float]:
        """Return the torque of each of `columns` as a segment ends, N·m.

        `rolling` replaces the drive's own coefficient of rolling resistance.
        """
        row, gravity = segment.bodies[1, self._body].tolist(), segment.environment[1, _GRAVITY]
        along_x, along_y, along_z = (complex(*row[first : first + 2]) for first in (3, 6, 9))

        def in_root(x: float, y: float, z: float) -> complex:
            return x * along_x + y * along_y + z * along_z

        turn_rate, turning, weight = row[20], row[23], self._mass * float(gravity)
        swing = (1j * turning - turn_rate**2) * self._centre
        force = self._mass * (in_root(*row[15:18]) + swing) + weight * along_z
        torque = self._inertia * turning + ((self._centre - self._axle).conjugate() * force).imag
        pushes = self.pushes(segment)
        for contact in pushes:
            load = contact.force * in_root(*np.add(contact.normal, contact.friction))
            arm = in_root(*np.subtract(contact.point, row[:3])) - self._axle
            force -= load
            torque -= (arm.conjugate() * load).imag

        force /= self._forward
        share = weight * max(row[11], 0.0) / len(self.columns)
        resistance = share * (self._rolling if rolling is None else rolling)
        torques = []
        for (forward, left, about), column, radius in zip(
            self._shares, self.columns, self.radii, strict=True
        ):
            push = forward * force.real + left * force.imag + about * torque
            if pushes:
                push = min(max(push, -self._traction * share), self._traction * share)
            rate = float(segment.joints[1, column, 1])
            drag = math.copysign(resistance * radius, rate) if rate else 0.0
            torques.append(push * radius + drag)
        return torques
