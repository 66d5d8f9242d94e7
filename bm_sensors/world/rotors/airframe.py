"""A multirotor as its controller knows it: its mass, and how it shares work among its rotors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.world.rotors.aerodynamics import thrust_wrenches
from bm_sensors.world.rotors.model import Rotor
from bm_sensors.world.rotors.settings import RotorSettings

_G = 9.80665
_THRUST_TO_WEIGHT = 2.5  # of the default rotors
_HOVER_SPEED = 600.0  # rad/s, likewise
_MOMENT_PER_ARM = 0.1  # their moment constant over the length of their arms
_MIN_LIFT = 0.8  # the least upward part of the axis of a rotor that the controller uses
_CONTROLLED = [0, 1, 2, 5]  # of a wrench: the three moments, and the force along z
_TINY = 1e-12


def default_rotors(mass: float, centre: Floats, tensor: Floats, drag: float) -> tuple[Rotor, ...]:
    """Return four rotors in an X about a body's centre of mass, in proportion to the body."""
    arm = 2 * math.sqrt(float(tensor.diagonal().max()) / mass)
    rotors = []
    for x, y in ((1, -1), (-1, 1), (1, 1), (-1, -1)):
        hub = (centre + np.array((x, y, 0)) * arm / math.sqrt(2)).tolist()
        settings = RotorSettings.model_construct(
            xyz=hub,
            direction="cw" if x == y else "ccw",
            motor_constant=mass * _G / 4 / _HOVER_SPEED**2,
            moment_constant=_MOMENT_PER_ARM * arm,
            max_speed=_HOVER_SPEED * math.sqrt(_THRUST_TO_WEIGHT),
            drag_coefficient=mass * drag / 4 / _HOVER_SPEED,
            rolling_moment_coefficient=0.0,
        )
        rotors.append(Rotor(settings, None, tuple(hub)))
    return tuple(rotors)


def lifting(axes: Floats) -> Bools:
    """Tell which rotors point up. The others, such as a pusher, stay idle."""
    return axes[:, 2] > _MIN_LIFT


def can_hover(rotors: Sequence[Rotor], hubs: Floats, axes: Floats) -> bool:
    """Tell whether the lifting rotors can set the thrust and all three moments independently."""
    wrenches = thrust_wrenches(rotors, hubs, axes)[lifting(axes)][:, _CONTROLLED]
    return len(wrenches) >= 4 and int(np.linalg.matrix_rank(wrenches, tol=1e-7)) == 4


class Airframe:
    """The mass, the inertia and the rotors of a multirotor, all in its root link's frame."""

    def __init__(
        self,
        mass: float,
        centre: Floats,
        tensor: Floats,
        rotors: Sequence[Rotor],
        hubs: Floats,
        axes: Floats,
    ) -> None:
        self.mass, self.centre, self.tensor = mass, centre, tensor
        settings = [rotor.settings for rotor in rotors]
        used = lifting(axes)
        # For each newton of each rotor: the three moments, and the thrust along z.
        self.effects = thrust_wrenches(rotors, hubs - centre, axes)[:, _CONTROLLED] * used[:, None]
        self._mixer = np.linalg.pinv(self.effects) * used
        self._limits = np.array([each.motor_constant * each.max_speed**2 for each in settings])
        self._shares = np.maximum(self._mixer[3], _TINY)
        self.max_thrust = float((self._limits / self._shares)[used].min())
        self._used = used
        drags = [each.drag_coefficient / math.sqrt(each.motor_constant) for each in settings]
        self._drag = float(np.sqrt(self._shares) @ drags)
        self.lag = max(max(each.time_constant_up, each.time_constant_down) for each in settings)

    def drag(self, thrust: float) -> float:
        """Return the rotors' drag for each m/s of airspeed, while they give this thrust, N·s/m."""
        return self._drag * math.sqrt(max(thrust, 0.0))

    def spare_acceleration(self, gravity: float) -> Floats:
        """Return the angular acceleration about each axis that the rotors can add in a hover."""
        hover = min(self.mass * gravity, 0.9 * self.max_thrust) * self._shares
        hover = np.maximum(hover, 0.05 * self._limits)
        room = np.minimum(hover, self._limits - hover)
        moments = (room / np.maximum(np.abs(self._mixer[:3]), _TINY)).min(1)
        accelerations: Floats = moments / self.tensor.diagonal()
        return accelerations

    def allocate(self, moment: Floats, thrust: float) -> Floats:
        """Return each rotor's thrust. At their limits, tilt comes first, then thrust, then yaw."""
        tilt = moment[:2] @ self._mixer[:2]
        yaw = moment[2] * self._mixer[2]
        thrusts: Floats = tilt + thrust * self._mixer[3] + yaw
        if thrusts.min() >= 0 and (thrusts <= self._limits).all():
            return thrusts
        least = float((-tilt / self._shares)[self._used].max())
        most = float(((self._limits - tilt) / self._shares)[self._used].min())
        thrust = (least + most) / 2 if least > most else min(max(thrust, least), most)
        thrusts = (tilt + thrust * self._mixer[3]).clip(0, self._limits)
        room = np.where(yaw > 0, self._limits - thrusts, thrusts)
        share = min(float(((room + _TINY) / (np.abs(yaw) + _TINY)).min()), 1.0)
        allocated: Floats = np.maximum(thrusts + share * yaw, 0)
        return allocated
