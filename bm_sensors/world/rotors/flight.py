"""One entity's rotors during a run, and the commands or the controller that they obey."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import cross
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.truth.commands import Actuate, ControlMode, SetTwist
from bm_sensors.truth.records import FOREVER, QUANTITIES
from bm_sensors.world.model import Entity
from bm_sensors.world.physics.model import SUBSTEP
from bm_sensors.world.rotors import mounting
from bm_sensors.world.rotors.aerodynamics import RotorMotors
from bm_sensors.world.rotors.airframe import Airframe, default_rotors
from bm_sensors.world.rotors.controller import PERIOD, FlightController, Sensed
from bm_sensors.world.rotors.settings import MultirotorSettings

Targets = tuple[tuple[ControlMode, str, float], ...]

_H = SUBSTEP / SECOND
_NO_SPINS = np.empty((0, 3))
_GRAVITY = QUANTITIES.index("gravity")
_WIND = [QUANTITIES.index("wind_east"), QUANTITIES.index("wind_north")]


class VelocityCommands:
    """The velocity that a multirotor is told to fly at, by its script or by `cmd_vel`."""

    def __init__(self, entity: str, settings: MultirotorSettings) -> None:
        self._hover = SetTwist(entity)
        self._timeout = nanoseconds(settings.cmd_vel.timeout) or FOREVER
        self._script = [
            (nanoseconds(c.t), SetTwist(entity, c.linear, c.angular, c.lateral, c.vertical))
            for c in reversed(settings.commands or ())
        ]
        linear, lateral, angular = settings.cmd_vel.initial or (0.0, 0.0, 0.0)
        self._current = SetTwist(entity, linear, angular, lateral)
        self._expires: int | None = FOREVER  # None until a new command is first read

    def set(self, command: SetTwist) -> None:
        """Obey a command until the time-out, and leave any script."""
        self._script = []
        self._current, self._expires = command, None

    def clear(self) -> None:
        """Hover until the next command."""
        self._current, self._expires = self._hover, FOREVER

    def at(self, time: int) -> SetTwist:
        """Return the command that holds at a time, which must not be earlier than the last."""
        while self._script and self._script[-1][0] <= time:
            self._current = self._script.pop()[1]
        if self._expires is None:
            self._expires = time + self._timeout
        return self._current if time < self._expires else self._hover


class Flight:
    """The rotors of an entity with dynamics. It outlives any one MuJoCo model.

    In each substep, `prepare` comes before `mj_step1` and `push` after it.
    """

    def __init__(self, entity: Entity) -> None:
        assert entity.dynamics is not None
        self._entity = entity
        self._settings = entity.dynamics.multirotor
        self._rotors = entity.dynamics.rotors  # the default ones follow, once the mass is known
        dynamics = entity.dynamics.settings
        limit = math.inf
        if dynamics.given("max_joint_acceleration"):
            limit = dynamics.max_joint_acceleration
        self._motors = RotorMotors(self._rotors, _H, limit)
        joints = {row: rotor.joint for row, rotor in enumerate(self._rotors) if rotor.joint}
        initial = np.zeros(len(self._rotors))
        initial[list(joints)] = [abs(joint.velocity) for joint in joints.values()]
        self._motors.command(dynamics.rotor_speeds or initial)
        self._motors.speeds = self._motors.targets
        self._rows_by_joint = {joint.joint.name: row for row, joint in joints.items()}
        turns = np.diag([float(rotor.turn) for rotor in self._rotors])
        self._to_joints = turns[:, list(joints)]  # from the rotors' speeds to the joints' rates
        self._torques = [  # of each joint for one newton, after its column and its rotor's row
            (joint.column, row, self._rotors[row].turn * self._rotors[row].settings.moment_constant)
            for row, joint in joints.items()
        ]
        self._angles = np.array([joint.position for joint in joints.values()])
        self.columns = [joint.column for joint in joints.values()]  # in Truth
        self._thrusts: Floats = np.zeros(len(self._rotors))

        self._commands = None
        if self._settings:
            self._commands = VelocityCommands(entity.name, self._settings)
        self._controller: FlightController | None = None
        self._mounting: mounting.Mounting | None = None
        self._wind = np.zeros(3)
        self._gravity = 0.0
        self._powered = True

    def set_conditions(self, environment: Floats, powered: bool) -> None:
        """Take the wind and gravity, and whether its battery gives power."""
        self._wind[:2] = environment[_WIND]
        self._gravity = float(environment[_GRAVITY])
        self._powered = powered

    def set_twist(self, command: SetTwist) -> None:
        """Give a multirotor a velocity to fly at."""
        assert self._commands is not None
        self._commands.set(command)

    def actuate(self, command: Actuate) -> Targets:
        """Take the rotors' speeds from a command, and return its targets for other joints.

        A rotor turns its own way, so its joint's velocity counts without its sign.
        """
        speeds = np.array(command.rotor_speeds or self._motors.targets, float)
        for _, joint, velocity in command.targets:
            if joint in self._rows_by_joint:
                speeds[self._rows_by_joint[joint]] = abs(velocity)
        self._motors.command(speeds)
        return tuple(target for target in command.targets if target[1] not in self._rows_by_joint)

    def restart(self) -> None:
        """Let a multirotor begin again where it has been put, hovering or standing."""
        if self._commands is None:
            return
        self._commands.clear()
        self._controller, self._mounting = None, None
        self._motors.command(np.zeros(len(self._rotors)))
        self._motors.speeds = self._motors.targets

    def prepare(self, model: Any, data: Any) -> None:
        """Find the rotors in a model that is new, and take back their last forces."""
        if self._mounting is None or self._mounting.model is not model:
            self._mounting = self._mount(model, data)
        self._mounting.clear(data)

    def push(self, data: Any, time: int) -> Floats:
        """Apply the rotors' forces for the substep that begins at `time`.

        It returns, for each of `columns`, the angle, the rate and the acceleration at that time.
        """
        assert self._mounting is not None
        motors = self._motors
        if self._controller and time % PERIOD == 0:
            self._control(data, time)
        before = motors.speeds
        motors.advance(self._powered)
        speeds = (before + motors.speeds) / 2
        self._thrusts = motors.thrusts(speeds)
        self._mounting.push(data, speeds, self._thrusts, self._wind)
        if not self.columns:
            return _NO_SPINS
        angles = self._angles
        self._angles = angles + speeds.dot(self._to_joints) * _H
        rates = np.array((before, before, (motors.speeds - before) / _H)).dot(self._to_joints)
        rates[0] = angles
        spins: Floats = rates.T
        return spins

    def thrust(self) -> Floats:
        """Return the sum of the rotors' thrusts, along the root link's axes."""
        assert self._mounting is not None
        return np.asarray(self._thrusts.dot(self._mounting.axes))

    def joint_efforts(self) -> dict[int, float]:
        """Return the torque that turns each rotor's joint against the air, by column."""
        thrusts = self._thrusts.tolist()
        return {column: torque * thrusts[row] for column, row, torque in self._torques}

    def _mount(self, model: Any, data: Any) -> mounting.Mounting:
        import mujoco

        settings, root = self._settings, mounting.root_body(model, self._entity)
        begins = settings is not None and self._controller is None
        landed = begins and mounting.stands_on_ground(model, data, root)
        mujoco.mj_fwdPosition(model, data)
        if settings is None:
            return mounting.Mounting(model, data, self._entity, self._rotors)
        mass = mounting.whole_mass(data, root)
        if not self._rotors:
            self._rotors = default_rotors(*mass, settings.drag)
            self._motors = RotorMotors(self._rotors, _H, math.inf)
        mounted = mounting.Mounting(model, data, self._entity, self._rotors)
        airframe = Airframe(*mass, self._rotors, mounted.hubs, mounted.axes)
        if self._controller is None:
            self._controller = FlightController(settings, airframe, landed)
            if self._powered and not landed:
                self._command_thrusts(airframe.allocate(np.zeros(3), mass.mass * self._gravity))
                self._motors.speeds = self._motors.targets
        elif not math.isclose(mass.mass, self._controller.airframe.mass):
            self._controller.refit(airframe)
        return mounted

    def _control(self, data: Any, time: int) -> None:
        controller, mounted = self._controller, self._mounting
        assert controller is not None and mounted is not None and self._commands is not None
        rotation = data.xmat[mounted.root].reshape(3, 3)
        twist = mounted.twist(data, mounted.root)
        spin = twist[:3]
        sensed = Sensed(
            rotation,
            rotation @ (twist[3:] + cross(spin, controller.airframe.centre)),
            spin,
            self._motors.thrusts(self._motors.speeds),
            mounting.contact_normals(mounted.model, data, mounted.root),
            self._gravity,
        )
        self._command_thrusts(controller.thrusts(self._commands.at(time), sensed))

    def _command_thrusts(self, thrusts: Floats) -> None:
        self._motors.command(np.sqrt(thrusts / self._motors.constants))
