"""The power that a load asks for, from the motion that it follows.

    electrical = power + W / efficiency + (effort / motor_constant)²        for W ≥ 0

W is mechanical power. While braking, `regeneration` · W takes the place of W / efficiency.

    travel   W = m(a + g)·v + ω·Iα + c·m·g·s, with s the mean speed of the wheels' rims
             or, while a drive pushes something, W = torque × rate, summed over its wheels
    joints   W = effort × velocity, for each joint on its own
    thrust   W = T·(u/2 + √(u²/4 + T / 2ρA)), an ideal rotor climbing at u ≥ 0 (momentum theory)

There is no drag, tyre slip or lift from forward flight.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Protocol

import numpy as np

from bm_sensors.core.errors import Key, setting_error, unknown
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.truth.records import QUANTITIES, Anchor, Segment
from bm_sensors.world.drive.efforts import ROLLING_RESISTANCE, WheelEfforts
from bm_sensors.world.environment.atmosphere import GAS_CONSTANT, KELVIN
from bm_sensors.world.inertia import Mass, body_masses, link_mass, payload, total
from bm_sensors.world.meters import Efforts
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.motion.base import freeze
from bm_sensors.world.power.settings import LoadSettings

# For each motor, its mechanical power and its effort at both ends of a segment.
_Work = list[tuple[list[float], list[float]]]

_AIR = ("pressure", "temperature_c", "gravity")
_air_of = itemgetter(*(QUANTITIES.index(name) for name in _AIR))
_GRAVITY = QUANTITIES.index("gravity")
_MIN_SPEED = 1e-9  # m/s
_MIN_DENSITY = 1e-9  # kg/m³


class _Motors(Protocol):
    """The motors whose work a load follows."""

    used: frozenset[Key]  # the settings that they read

    def work(self, segment: Segment, efforts: Efforts) -> _Work: ...


class Load:
    """A consumer of a battery's power. It holds no state of a run."""

    def __init__(self, settings: LoadSettings, entity: Entity, model: WorldModel) -> None:
        self._settings = settings
        self._switch = model.switch_column(entity.name, settings.state)
        self._motors: _Motors | None = None
        self.used: frozenset[Key] = frozenset()  # the settings that it reads
        if settings.state is not None:
            self.used |= {("entities", entity.name, "states", settings.state)}
        if settings.follows:
            self._motors = _MOTORS[settings.follows](settings, entity, model)
            self.used |= self._motors.used

    def demand(self, segment: Segment, efforts: Efforts) -> tuple[list[float], list[float]]:
        """Return its electrical power at both ends of a segment, and the heat that it makes, W."""
        settings = self._settings
        if self._switch is not None and not segment.switches[self._switch]:
            return [0.0, 0.0], [0.0, 0.0]
        power, heat = [settings.power] * 2, [max(settings.power, 0.0)] * 2
        if self._motors is None:
            return power, heat
        for works, forces in self._motors.work(segment, efforts):
            for end, (work, force) in enumerate(zip(works, forces, strict=True)):
                drawn = work / settings.efficiency if work > 0 else work * settings.regeneration
                if settings.motor_constant:
                    drawn += (force / settings.motor_constant) ** 2
                power[end] += drawn
                heat[end] += drawn - work
        return power, heat


class _Travel:
    def __init__(self, settings: LoadSettings, entity: Entity, model: WorldModel) -> None:
        if entity.dynamics:
            raise setting_error("with dynamics, a load follows joints or thrust", "follows")
        if not entity.root.moves:
            raise setting_error("the entity has no motion of its own", "follows")
        links = entity.links.values()
        drive = entity.drive
        body = entity.root.anchor.body
        self.used = frozenset[Key]({("environment", "gravity"), ("entities", entity.name, "mass")})
        self._mass = drive.mass if drive else sum(link_mass(model, link) for link in links)
        if not self._mass:
            raise setting_error("this needs the entity's mass", "follows")
        point = Mass(1.0, np.zeros(3), np.zeros((3, 3)))
        hull = body_masses(model, links).get(body, point).scaled_to(self._mass)
        carried = [link for link in payload(model, entity) if link_mass(model, link)]
        if carried:
            # What moves on the entity has no fixed place there, and so counts at its centre.
            fixed = body_masses(model, carried).get(body, total([]))
            self._mass += sum(link_mass(model, link) for link in carried)
            hull = total((hull, fixed)).scaled_to(self._mass)
            self.used |= {("entities", link.entity, "mass") for link in carried}
        self._wheels = WheelEfforts(model, entity) if drive else None
        self._centre = Anchor(body, freeze(Pose(hull.centre)))
        self._tensor = hull.tensor
        self._tensor.flags.writeable = False
        axle = 0j
        self._half_track = 0.0
        self._rolling = ROLLING_RESISTANCE
        if drive:
            axle = drive.axle_in_root
            self._half_track = drive.settings.wheels.separation / 2
            if drive.settings.slip:
                self._rolling = drive.settings.slip.rolling_resistance
        if settings.rolling_resistance is not None:
            self._rolling = settings.rolling_resistance
        self._axle = (axle.real - hull.centre[0], axle.imag - hull.centre[1])

    def work(self, segment: Segment, efforts: Efforts) -> _Work:
        wheels = self._wheels
        if wheels and wheels.pushes(segment):
            # Its tyres may skid, so the work is the wheels' and not the body's.
            torques = np.array(wheels.torques(segment, self._rolling))
            works = segment.joints[:, wheels.columns, 1] @ torques
            return [(works.tolist(), [float(np.abs(torques / wheels.radii).sum())] * 2)]
        state = self._centre.state(segment.bodies.swapaxes(0, 1))
        gravity = segment.environment[:, _GRAVITY]
        velocity, spin = state.velocity, state.angular_velocity
        axle = unrotate(state.rotation, velocity)
        axle[:, :2] += spin[:, 2:] * (-self._axle[1], self._axle[0])
        rims = np.maximum(np.sqrt((axle * axle).sum(1)), np.abs(spin[:, 2]) * self._half_track)
        lift = gravity * (velocity[:, 2] + self._rolling * rims)
        work = self._mass * ((state.acceleration * velocity).sum(1) + lift)
        work += (spin * (state.angular_acceleration @ self._tensor)).sum(1)
        works, speeds = work.tolist(), rims.tolist()
        # Where it starts or stops, the force is that of the end at which it moves.
        forces = [w / s for w, s in zip(works, speeds, strict=True) if s > _MIN_SPEED] or [0.0]
        return [(works, [forces[0], forces[-1]])]


class _Joints:
    def __init__(self, settings: LoadSettings, entity: Entity, model: WorldModel) -> None:
        if not (entity.dynamics and entity.joints):
            raise setting_error("this needs a dynamics motion with movable joints", "follows")
        for name in settings.joints or ():
            if name not in entity.joints:
                raise setting_error(unknown("movable joint", name, entity.joints), "joints")
        names = dict.fromkeys(settings.joints or entity.joints)
        self._columns = tuple(entity.joints[name].column for name in names)
        self.used = frozenset[Key]()

    def work(self, segment: Segment, efforts: Efforts) -> _Work:
        forces = [efforts.joints[column] for column in self._columns]
        speeds = segment.joints[:, self._columns, 1].T.tolist()
        return [([f * v[0], f * v[1]], [f, f]) for f, v in zip(forces, speeds, strict=True)]


class _Thrust:
    def __init__(self, settings: LoadSettings, entity: Entity, model: WorldModel) -> None:
        if not (entity.dynamics and entity.dynamics.start and settings.rotor_area):
            raise setting_error("this needs a dynamics motion with a free base", "follows")
        self._name, self._body = entity.name, entity.root.anchor.body
        self._area, self._atmosphere = settings.rotor_area, model.atmosphere
        self.used = frozenset[Key](("environment", name) for name in _AIR)

    def work(self, segment: Segment, efforts: Efforts) -> _Work:
        vector = efforts.thrusts.get(self._name)
        a, b, c = (0.0, 0.0, 0.0) if vector is None else vector.tolist()
        thrust = math.hypot(a, b, c)
        if not thrust:
            return []
        air = self._atmosphere
        works = []
        ends = zip(
            segment.bodies[:, self._body].tolist(), segment.environment.tolist(), strict=True
        )
        for row, weather in ends:
            pressure, celsius, gravity = _air_of(weather)
            z, xx, xy, xz, yx, yy, yz, zx, zy, zz, vx, vy, vz = row[2:15]
            along = (a * xx + b * xy + c * xz, a * yx + b * yy + c * yz, a * zx + b * zy + c * zz)
            climb = (vx * along[0] + vy * along[1] + vz * along[2]) / thrust
            kelvin = max(air.temperature_c(z, celsius) + KELVIN, 1.0)
            density = air.pressure(z, pressure, celsius, gravity) / (GAS_CONSTANT * kelvin)
            half = max(climb, 0.0) / 2
            hover = thrust / (2 * max(density, _MIN_DENSITY) * self._area)
            works.append(thrust * (half + math.sqrt(half * half + hover)))
        return [(works, [thrust, thrust])]


_MOTORS: dict[str, Callable[[LoadSettings, Entity, WorldModel], _Motors]] = {
    "travel": _Travel,
    "joints": _Joints,
    "thrust": _Thrust,
}
