"""The settings of the `dynamics` motion."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal

from pydantic import Field, model_validator

from bm_sensors.core.settings import NonNegative, Number, Positive, Seconds, Settings, Topic, Vector
from bm_sensors.truth.commands import Actuate, ControlMode
from bm_sensors.world.rotors.settings import Rotors, RotorSpeeds

MODES: tuple[ControlMode, ...] = ("position", "velocity", "effort")
EVERY_JOINT = "*"

GainPair = tuple[float, float] | None


class PositionGains(Settings):
    """They turn a position command into the effort p·(target − position) − d·velocity."""

    p: NonNegative
    """Stiffness, N·m/rad or N/m."""
    d: NonNegative = 0.0
    """Damping, N·m·s/rad or N·s/m."""


def gain_pairs(gains: Mapping[str, PositionGains | None]) -> Iterator[tuple[str, GainPair]]:
    """Yield each joint's name with its stiffness and damping. The wildcard comes first."""
    for name in sorted(gains, key=lambda name: name != EVERY_JOINT):
        given = gains[name]
        yield name, None if given is None else (given.p, given.d)


class Actuation(Settings):
    """What changes. The rest stays as it was."""

    thrust: Vector | None = None
    """At the root's centre of mass, along its own axes, N."""
    torque: Vector | None = None
    """About the root's own axes, N·m."""
    position: dict[str, Number] = Field(default={})
    """By joint, where to move and hold, rad or m."""
    velocity: dict[str, Number] = Field(default={})
    """By joint, rad/s or m/s."""
    effort: dict[str, Number] = Field(default={})
    """By joint, N·m or N."""
    gains: dict[str, PositionGains | None] = Field(default={})
    """By joint, or `*` for all, the gains of position commands. Null removes them."""
    rotor_speeds: RotorSpeeds | None = None
    """One for each of its `rotors`, rad/s."""

    @model_validator(mode="after")
    def _one_mode(self) -> Actuation:
        names = [name for _, name, _ in self.targets()]
        twice = [name for name in names if names.count(name) > 1]
        if twice:
            raise ValueError(f"give '{twice[0]}' only one of position, velocity and effort")
        return self

    def targets(self) -> Iterator[tuple[ControlMode, str, float]]:
        """Yield the control mode, the name and the target of each joint that is given."""
        for mode in MODES:
            yield from ((mode, name, value) for name, value in getattr(self, mode).items())

    def command(self, entity: str) -> Actuate:
        """Return the command that makes these changes to `entity`."""
        thrust = None if self.thrust is None else tuple(self.thrust)
        torque = None if self.torque is None else tuple(self.torque)
        speeds = None if self.rotor_speeds is None else tuple(self.rotor_speeds)
        targets, gains = tuple(self.targets()), tuple(gain_pairs(self.gains))
        return Actuate(entity, thrust, torque, targets, gains=gains, rotor_speeds=speeds)


class DynamicsCommand(Actuation):
    """Held until another command changes it."""

    t: Seconds
    """Time, s."""


class DynamicsSettings(Settings):
    """Moved by gravity, contacts, thrust, rotors and its joints' motors."""

    type: Literal["dynamics"]
    base: Literal["free", "fixed"] | None = None
    """Whether its root is bolted down. By default only a root link named `world` is."""
    velocity: Vector = Field(default=[0.0, 0.0, 0.0])
    """At the start, along its own axes, m/s."""
    angular_velocity: Vector = Field(default=[0.0, 0.0, 0.0])
    """At the start, about its own axes, rad/s."""
    thrust: Vector = Field(default=[0.0, 0.0, 0.0])
    """Until a command changes it: at the root's centre of mass, along its own axes, N."""
    torque: Vector = Field(default=[0.0, 0.0, 0.0])
    """Until a command changes it: about the root's own axes, N·m."""
    rotors: Rotors | None = None
    """Its propellers. `import_sensors` takes them from Gazebo's motor plug-ins."""
    rotor_speeds: RotorSpeeds | None = None
    """At the start, and until a command changes them: one for each rotor, rad/s."""
    hold: bool = True
    """Until commanded, motors keep the joints' starting position or velocity. Else they hang."""
    passive: list[str] = Field(default=[])
    """The joints that hang freely until commanded, while the others `hold`."""
    max_joint_acceleration: Positive = 10.0
    """Of position and velocity commands, rad/s² or m/s²."""
    gains: dict[str, PositionGains | None] = Field(default={})
    """By joint, or `*` for all, the gains of position commands. Without them, servos are ideal."""
    commands: list[DynamicsCommand] | None = None
    """A script, in rising time. Without it the entity obeys its topics."""
    wrench_topic: Topic | None = None
    """Takes thrust and torque as `WrenchStamped`. By default `ENTITY/wrench`."""
    joint_topic: Topic | None = None
    """Takes joint commands as `JointState`. By default `ENTITY/joint_commands`."""
    rotor_topic: Topic | None = None
    """Takes the rotors' speeds as `Float64MultiArray`. By default `ENTITY/rotor_speeds`."""

    @model_validator(mode="after")
    def _consistent(self) -> DynamicsSettings:
        if self.commands is not None and self.given("wrench_topic", "joint_topic", "rotor_topic"):
            raise ValueError("an entity with commands does not listen to topics; give only one")
        for before, after in pairwise(self.commands or ()):
            if after.t <= before.t:
                raise ValueError(f"command times must rise, but {after.t:g} follows {before.t:g}")
        return self
