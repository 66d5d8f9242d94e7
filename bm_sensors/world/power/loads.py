"""The power that a load asks for, from the motion that it follows.

    electrical = power + W / efficiency + (effort / motor_constant)²        for W ≥ 0

W is mechanical power. While braking, `regeneration` · W takes the place of W / efficiency.

    travel   W = m(a + g)·v + ω·Iα + c·m·g·s, with s the mean speed of the wheels' rims
    joints   W = effort × velocity, for each joint on its own
    thrust   W = T·(u/2 + √(u²/4 + T / 2ρA)), an ideal rotor climbing at u ≥ 0 (momentum theory)

There is no drag, tyre slip or lift from forward flight.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.truth.records import QUANTITIES, Anchor, Segment
from bm_sensors.world.environment.atmosphere import GAS_CONSTANT, KELVIN
from bm_sensors.world.inertia import Mass, body_masses, link_mass, payload, total
from bm_sensors.world.model import Efforts, Entity, WorldModel
from bm_sensors.world.power.settings import LoadSettings

# For each motor, its mechanical power and its effort at both ends of a segment.
_Work = list[tuple[list[float], list[float]]]

_AIR = ("pressure", "temperature_c", "gravity")
_AIR_COLUMNS = [QUANTITIES.index(name) for name in _AIR]
_GRAVITY = QUANTITIES.index("gravity")
_STILL = 1e-9  # m/s
_THINNEST = 1e-9  # kg/m³


class Load:
    def __init__(self, settings: LoadSettings, entity: Entity, model: WorldModel) -> None:
        self._settings = settings
        self._switch = model.switch_column(entity.name, settings.state)
        self._work = _KINDS[settings.follows](settings, entity, model) if settings.follows else None

    def demand(self, segment: Segment, efforts: Efforts) -> tuple[list[float], list[float]]:
        """At both ends, its electrical power and the part of that which becomes heat."""
        settings = self._settings
        if self._switch is not None and not segment.switches[self._switch]:
            return [0.0, 0.0], [0.0, 0.0]
        power, heat = [settings.power] * 2, [max(settings.power, 0.0)] * 2
        for works, forces in self._work(segment, efforts) if self._work else ():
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
        links, drive, body = entity.links.values(), entity.drive, entity.root.anchor.body
        self._mass = drive.mass if drive else sum(link_mass(model, link) for link in links)
        if not self._mass:
            raise setting_error("this needs the entity's mass", "follows")
        point = Mass(1.0, np.zeros(3), np.zeros((3, 3)))
        hull = body_masses(model, links).get(body, point).scaled_to(self._mass)
        if carried := [link for link in payload(model, entity) if link_mass(model, link)]:
            # What moves on the entity has no fixed place there, and so counts at its centre.
            fixed = body_masses(model, carried).get(body, total([]))
            self._mass += sum(link_mass(model, link) for link in carried)
            hull = total((hull, fixed)).scaled_to(self._mass)
            model.used |= {("entities", link.entity, "mass") for link in carried}
        self._name, self._centre = entity.name, Anchor(body, Pose(hull.centre))
        self._tensor = hull.tensor
        axle = drive.axle_in_root if drive else 0j
        self._axle = np.array((axle.real, axle.imag, 0)) - hull.centre
        self._half_track = drive.settings.wheels.separation / 2 if drive else 0.0
        usual = drive.settings.slip.rolling_resistance if drive and drive.settings.slip else 0.03
        given = settings.rolling_resistance
        self._rolling = usual if given is None else given
        model.used |= {("environment", "gravity"), ("entities", entity.name, "mass")}

    def __call__(self, segment: Segment, efforts: Efforts) -> _Work:
        if stall := efforts.stalls.get(self._name):
            return [([0.0, 0.0], [stall, stall])]
        state, gravity = self._centre.state(segment.bodies.swapaxes(0, 1)), segment.environment
        gravity, velocity, spin = gravity[:, _GRAVITY], state.velocity, state.angular_velocity
        axle = unrotate(state.rotation, velocity)
        axle[:, :2] += spin[:, 2:] * (-self._axle[1], self._axle[0])
        rims = np.maximum(np.sqrt((axle * axle).sum(1)), np.abs(spin[:, 2]) * self._half_track)
        lift = gravity * (velocity[:, 2] + self._rolling * rims)
        work = self._mass * ((state.acceleration * velocity).sum(1) + lift)
        work += (spin * (state.angular_acceleration @ self._tensor)).sum(1)
        works, speeds = work.tolist(), rims.tolist()
        # Where it starts or stops, the force is that of the end at which it moves.
        forces = [w / s for w, s in zip(works, speeds, strict=True) if s > _STILL] or [0.0]
        return [(works, [forces[0], forces[-1]])]


class _Joints:
    def __init__(self, settings: LoadSettings, entity: Entity, model: WorldModel) -> None:
        if not (entity.dynamics and entity.joints):
            raise setting_error("this needs a dynamics motion with movable joints", "follows")
        for name in settings.joints or ():
            if name not in entity.joints:
                raise setting_error(unknown("movable joint", name, entity.joints), "joints")
        names = dict.fromkeys(settings.joints or entity.joints)
        self._columns = [entity.joints[name].column for name in names]

    def __call__(self, segment: Segment, efforts: Efforts) -> _Work:
        forces = [efforts.joints[column] for column in self._columns]
        speeds = segment.joints[:, self._columns, 1].T.tolist()
        return [([f * v[0], f * v[1]], [f, f]) for f, v in zip(forces, speeds, strict=True)]


class _Thrust:
    def __init__(self, settings: LoadSettings, entity: Entity, model: WorldModel) -> None:
        if not (entity.dynamics and entity.dynamics.start and settings.rotor_area):
            raise setting_error("this needs a dynamics motion with a free base", "follows")
        self._name, self._body = entity.name, entity.root.anchor.body
        self._area, self._atmosphere = settings.rotor_area, model.atmosphere
        model.used |= {("environment", name) for name in _AIR}

    def __call__(self, segment: Segment, efforts: Efforts) -> _Work:
        vector = efforts.thrusts.get(self._name)
        if vector is None or not (thrust := math.hypot(*vector.tolist())):
            return []
        works, air = [], self._atmosphere
        weather = segment.environment[:, _AIR_COLUMNS].tolist()
        for row, (pressure, celsius, gravity) in zip(
            segment.bodies[:, self._body], weather, strict=True
        ):
            z, along = float(row[2]), float(row[12:15] @ row[3:12].reshape(3, 3) @ vector) / thrust
            kelvin = max(air.temperature_c(z, celsius) + KELVIN, 1.0)
            density = air.pressure(z, pressure, celsius, gravity) / (GAS_CONSTANT * kelvin)
            half, hover = max(along, 0.0) / 2, thrust / (2 * max(density, _THINNEST) * self._area)
            works.append(thrust * (half + math.sqrt(half * half + hover)))
        return [(works, [thrust, thrust])]


_KINDS: dict[str, Callable[[LoadSettings, Entity, WorldModel], Callable[[Segment, Efforts], _Work]]]
_KINDS = {"travel": _Travel, "joints": _Joints, "thrust": _Thrust}
