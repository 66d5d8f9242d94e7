"""The flight controller of the `multirotor` motion. It knows the vehicle's true state.

It is a cascade, as in an autopilot:

    specific force  f = a_ref + Kv · (v_ref − v) + Kp · (p_ref − p) + g + (drag − d) / m
    body rate       Ω = Kr · (the rotation that takes z to f) + the turn about the vertical
    moment          M = I · Kω · (Ω − ω) + ω × I·ω − D

d and D are the force and the moment that thrust and drag in still air do not explain, filtered.
They take up the wind and a load off the centre. All gains follow from the motors' lag, so a
vehicle needs no tuning.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import cross
from bm_sensors.core.time import SECOND
from bm_sensors.truth.commands import SetTwist
from bm_sensors.world.rotors.airframe import Airframe
from bm_sensors.world.rotors.reference import Reference
from bm_sensors.world.rotors.settings import MultirotorSettings

PERIOD = 5_000_000  # nanoseconds
_DT = PERIOD / SECOND
_MIN_LAG = 0.025  # s; faster motors do not raise the gains
_SLOPE = 0.7  # the upward part of the normal of what counts as ground
_TOUCHDOWN = 0.2  # seconds on the ground, while it is told to descend, until the rotors stop
_FALLING = 1.5  # m/s, at which a vehicle whose ground has gone starts its rotors again
_MIN_LIFT = 0.2  # of its weight: with less thrust it could not steer
_MAX_DISTURBANCE = 0.7  # of its weight


class Sensed(NamedTuple):
    """What the controller is told of its vehicle."""

    rotation: Floats  # of the root link in the world
    velocity: Floats  # of the centre of mass, in the world
    spin: Floats  # about the root link's axes
    thrusts: Floats  # of each rotor
    normals: Sequence[Floats]  # of the obstacles that it touches, pointing at the vehicle
    gravity: float


class FlightController:
    """Turns velocity commands into each rotor's thrust, once in each `PERIOD`."""

    def __init__(self, settings: MultirotorSettings, airframe: Airframe, landed: bool) -> None:
        self._settings = settings
        self._landed = landed
        self._reference: Reference | None = None  # while it flies
        self._supported = 0.0  # seconds
        self._before: tuple[Floats, Floats] | None = None  # its momenta, and its rotors' effect
        self._disturbance = np.zeros(6)  # a moment about its own axes, and a force in the world
        self.refit(airframe)

    def refit(self, airframe: Airframe) -> None:
        """Fly this airframe from now on."""
        self.airframe = airframe
        self._before = None
        rate_gain = 0.7 / (max(airframe.lag, _MIN_LAG) + _DT)
        self._rate_gains = rate_gain * np.array((1, 1, 0.4))
        self._tilt_gain = rate_gain / 3
        self._velocity_gain = self._tilt_gain / 3
        self._position_gain = self._velocity_gain**2 / 3.5
        self._lags = np.array((1 / self._tilt_gain, 1 / self._tilt_gain, airframe.lag))
        self._spare = (math.nan, 0.0, 0.0)

    def thrusts(self, command: SetTwist, now: Sensed) -> Floats:
        """Return the thrust to ask of each rotor, N."""
        self._take_off_or_land(command, now)
        if self._landed:
            self._reference, self._before = None, None
            self._disturbance = np.zeros(6)
            return np.zeros(len(now.thrusts))
        heading = math.atan2(now.rotation[1, 0], now.rotation[0, 0])
        self._reference = self._reference or Reference(self._settings, heading, _DT)
        reference = self._reference
        gyroscopic = cross(now.spin, self.airframe.tensor @ now.spin)
        drag = self.airframe.drag(self.airframe.mass * now.gravity) * now.velocity * (1, 1, 0)
        self._observe(now, gyroscopic, drag)

        spare_tilt, spare_yaw = self._spare_accelerations(now.gravity)
        lead = reference.turn(command, heading, spare_yaw / 2)
        wanted, error = reference.travel(command, now.velocity, self._lags, now.normals)
        wanted += self._velocity_gain * error + self._position_gain * reference.offset
        net = self.airframe.mass * wanted + drag - self._disturbance[3:]
        force = self._feasible(net, now.gravity)
        in_body = force @ now.rotation

        up = now.rotation[2]  # the vertical, in the vehicle's axes
        turn = reference.turn_rate + _closing_rate(lead, self._rate_gains[2] / 3, spare_yaw)
        rates = turn * up + self._tilt_rates(in_body, spare_tilt)
        acceleration = self._rate_gains * (rates - now.spin) + reference.turn_acceleration * up
        moment = self.airframe.tensor @ acceleration + gyroscopic - self._disturbance[:3]
        # Holding its height at any tilt would tip it further over an edge that it leans on.
        holds_height = up[2] > 0.5 and not now.normals
        thrust = force[2] / up[2] if holds_height else max(in_body[2], 0.0)
        return self.airframe.allocate(moment, float(thrust))

    def _take_off_or_land(self, command: SetTwist, now: Sensed) -> None:
        upright = now.rotation[2, 2]
        if self._landed:
            falls = not now.normals and now.velocity[2] < -_FALLING
            self._landed = not (falls or (command.vertical > 0 and upright > _SLOPE))
            self._supported = 0.0
            return
        on_ground = any(normal[2] > _SLOPE for normal in now.normals)
        if on_ground and (command.vertical < 0 or upright < _SLOPE):
            self._supported += _DT
        else:
            self._supported = max(self._supported - _DT, 0.0)
        self._landed = self._supported >= _TOUCHDOWN

    def _observe(self, now: Sensed, gyroscopic: Floats, drag: Floats) -> None:
        """Estimate the disturbance, from the change of momentum since the last period."""
        airframe = self.airframe
        weight = airframe.mass * now.gravity
        effect = now.thrusts @ airframe.effects
        force = effect[3] * now.rotation[:, 2] - drag - (0.0, 0.0, weight)
        explained = np.concatenate((effect[:3] - gyroscopic, force))
        momenta = np.concatenate((airframe.tensor @ now.spin, airframe.mass * now.velocity))
        if self._before is not None:
            rest = (momenta - self._before[0]) / _DT - (explained + self._before[1]) / 2
            change = (rest - self._disturbance) * (_DT * self._tilt_gain * 0.7)
            # It gives way to an obstacle's push, but stays level against a wall.
            if now.normals:
                change[3:] = 0
            if any(normal[2] > _SLOPE for normal in now.normals):
                change[:3] = 0
            self._disturbance += change
            limit = _MAX_DISTURBANCE * weight
            self._disturbance[3:] = np.minimum(np.maximum(self._disturbance[3:], -limit), limit)
        self._before = momenta, explained

    def _spare_accelerations(self, gravity: float) -> tuple[float, float]:
        """Return the angular accelerations that it can count on, in tilt and in yaw."""
        if gravity != self._spare[0]:
            roll, pitch, yaw = self.airframe.spare_acceleration(gravity).tolist()
            self._spare = (gravity, min(roll, pitch), yaw)
        return self._spare[1:]

    def _feasible(self, net: Floats, gravity: float) -> Floats:
        """Return the thrust vector that comes nearest to a net force, with height put first."""
        x, y, z = net.tolist()
        weight, most = self.airframe.mass * gravity, 0.97 * self.airframe.max_thrust
        z = min(max(z + weight, _MIN_LIFT * weight), most)
        by_tilt = z * math.tan(math.radians(self._settings.max_tilt_deg))
        room = min(by_tilt, math.sqrt(most * most - z * z))
        level = math.hypot(x, y)
        scale = room / level if level > room else 1.0
        return np.array((x * scale, y * scale, z))

    def _tilt_rates(self, direction: Floats, spare: float) -> tuple[float, float, float]:
        """Return the body rates that turn its z axis to a direction, given in its own axes."""
        x, y, z = direction.tolist()
        level = math.hypot(x, y)
        rate = _closing_rate(math.atan2(level, z), self._tilt_gain, spare)
        if not level:
            return rate, 0.0, 0.0
        return -y / level * rate, x / level * rate, 0.0


def _closing_rate(angle: float, gain: float, acceleration: float) -> float:
    """Return the rate at which to close an angle, which is no more than it can brake from."""
    return math.copysign(min(gain * abs(angle), math.sqrt(acceleration * abs(angle))), angle)
