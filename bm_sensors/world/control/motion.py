"""Runs the joint controllers, and hands what they command to whatever moves each joint."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.truth.commands import (
    Actuate,
    Command,
    FollowTrajectory,
    ForwardCommand,
    HardwareCommand,
    SetWheels,
)
from bm_sensors.world.control.hardware import TopicHardware
from bm_sensors.world.control.model import check_plausible, commanded_joints, servo_joints
from bm_sensors.world.control.servos import Servos
from bm_sensors.world.control.settings import (
    ForwardSettings,
    HardwareSettings,
    TrajectoryControllerSettings,
)
from bm_sensors.world.control.trajectory import TrajectoryController, check_trajectory
from bm_sensors.world.model import Entity, WorldModel
from bm_sensors.world.motion.base import Conditions, Motion, Stretch
from bm_sensors.world.servo import Setpoint

ControllerCommand = ForwardCommand | FollowTrajectory | HardwareCommand


class _ControlledEntity:
    """The controllers of one entity, in one run."""

    def __init__(self, entity: Entity) -> None:
        self._entity = entity
        self._settings = settings = entity.settings.joint_controllers
        joints = entity.joints
        self.servos = Servos(joints, servo_joints(settings.values(), entity.motion, joints))
        self.trajectories: dict[str, TrajectoryController] = {}
        self._hardware: dict[str, TopicHardware] = {}
        for name, controller in settings.items():
            if isinstance(controller, TrajectoryControllerSettings):
                self.trajectories[name] = TrajectoryController(controller, joints)
            elif isinstance(controller, HardwareSettings):
                self._hardware[name] = TopicHardware(controller, entity.motion, joints)
        commanded = commanded_joints(settings.values())
        driven = entity.drive.settings.joints() if entity.drive else []
        self._wheels = {name: 0.0 for name in driven if name in commanded}  # steering included

    def check(self, command: ControllerCommand, now: int) -> None:
        """Raise `ValueError` if the controller that it names cannot obey a command."""
        name = command.controller
        if name not in self._settings:
            raise ValueError(unknown("joint controller", name, self._settings))
        settings = self._settings[name]
        match command, settings:
            case ForwardCommand(values=values), ForwardSettings(joints=joints):
                if len(values) != len(joints):
                    raise ValueError(f"'{name}' has {len(joints)} joints, not {len(values)}")
                check_plausible(values)
            case FollowTrajectory() as trajectory, TrajectoryControllerSettings() as controller:
                check_trajectory(controller, trajectory, now)
            case HardwareCommand() as message, HardwareSettings():
                self._hardware[name].read(message)
            case _:
                raise ValueError(
                    f"'{name}' is a {settings.type} controller, and takes no such command"
                )

    def obey(self, command: ControllerCommand, now: int) -> Iterator[Command]:
        """Give a checked command to its controller, and yield what that asks of the motion."""
        name = command.controller
        settings = self._settings[name]
        if isinstance(command, FollowTrajectory):
            yield from self._take_joints(settings.joints, name)
            self.trajectories[name].follow(command, now)
            return
        if isinstance(command, HardwareCommand):
            setpoints = self._hardware[name].setpoints(command)
        else:
            assert isinstance(settings, ForwardSettings)
            setpoints = {
                joint: Setpoint(settings.interface, settings.clipped(joint, value))
                for joint, value in zip(settings.joints, command.values, strict=True)
            }
        yield from self._take_joints(setpoints, name)
        yield from self.actuate(name, setpoints)

    def actuate(self, controller: str, setpoints: Mapping[str, Setpoint]) -> Iterator[Command]:
        """Command the servos, and yield the commands for the joints that the motion moves."""
        entity = self._entity
        if entity.dynamics:
            targets = tuple((each.mode, name, each.target) for name, each in setpoints.items())
            rates = tuple((name, each.rate) for name, each in setpoints.items() if each.rate)
            yield Actuate(entity.name, targets=targets, rates=rates)
            return
        for name, setpoint in setpoints.items():
            if name in self.servos:
                self.servos.command(name, setpoint, self._settings[controller].max_acceleration)
            else:
                self._wheels[name] = setpoint.target * entity.joints[name].gain
        if not self._wheels.keys().isdisjoint(setpoints):
            yield SetWheels(entity.name, tuple(self._wheels.items()))

    def forget_wheel_rates(self) -> None:
        """Take every wheel to be at rest until it is commanded again."""
        for name in self._stops(self._wheels):
            self._wheels[name] = 0.0

    def _take_joints(self, joints: Collection[str], taker: str) -> Iterator[Command]:
        """Stop the other trajectory controllers that move any of these joints."""
        for name, other in self.trajectories.items():
            own = other.settings.joints
            if name != taker and other.is_active and any(joint in joints for joint in own):
                other.release()
                yield from self.actuate(name, self._stops(own))

    def _stops(self, joints: Collection[str]) -> dict[str, Setpoint]:
        """Commands that stop these joints. A drive's steering stays as it is."""
        drive = self._entity.drive
        steering = drive.settings.steering_joints() if drive else []
        return {name: Setpoint("velocity", 0.0) for name in joints if name not in steering}


class ControlMotion(Motion):
    """Advances every entity's joint controllers. It must plan before the motions that obey them.

    `receivers` has the functions that apply `Actuate` and `SetWheels`, by those types.
    """

    command_types = (ForwardCommand, FollowTrajectory, HardwareCommand)

    def __init__(
        self, world: WorldModel, receivers: Mapping[type, Callable[[Command], None]]
    ) -> None:
        self._receivers = receivers
        self._entities = {
            name: _ControlledEntity(entity)
            for name, entity in world.entities.items()
            if entity.settings.joint_controllers
        }
        self._time = 0

    def __len__(self) -> int:
        return len(self._entities)

    def check(self, command: Command) -> None:
        """Refuse a command for an unknown controller, or one that it cannot obey."""
        assert isinstance(command, ControllerCommand)
        if command.entity not in self._entities:
            raise ValueError(
                unknown("entity with joint_controllers", command.entity, self._entities)
            )
        self._entities[command.entity].check(command, self._time)

    def apply(self, command: Command) -> None:
        """Give a command to its controller."""
        assert isinstance(command, ControllerCommand)
        self._send(self._entities[command.entity].obey(command, self._time))

    def take_over(self, previous: Motion, kept: Collection[str], now: int) -> None:
        """Go on with the controllers of the entities that are `kept`."""
        assert isinstance(previous, ControlMotion)
        self._time = now
        for name in self._entities:
            if name in kept:
                self._entities[name] = previous._entities[name]

    def set_pose(self, entity: str, X_WB: Pose) -> bool:
        """Forget the wheels' rates, as the drive does. It moves no root link, so return False."""
        if entity in self._entities:
            self._entities[entity].forget_wheel_rates()
        return False

    def plan(self, now: Conditions, limit: int) -> int:
        """Update the trajectory controllers that are due. Each next update is a knot."""
        for entity in self._entities.values():
            for name, controller in entity.trajectories.items():
                if controller.next_update <= now.time:
                    self._send(entity.actuate(name, controller.update(now.time, now.joints)))
                limit = min(limit, controller.next_update)
        return limit

    def advance(self, stretch: Stretch) -> None:
        """Move the joints that have servos."""
        for entity in self._entities.values():
            entity.servos.advance(stretch.start, stretch.end, stretch.joints)
        self._time = stretch.end

    def _send(self, commands: Iterator[Command]) -> None:
        for command in commands:
            self._receivers[type(command)](command)
