"""An entity that dynamics moves, as compiled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.truth.commands import Actuate
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import State
from bm_sensors.world.joints import JointModel, all_driven
from bm_sensors.world.motion.base import CompiledMotion, MotionContext, MotionModel, freeze
from bm_sensors.world.physics.settings import EVERY_JOINT, DynamicsSettings, gain_pairs
from bm_sensors.world.rotors.model import Rotor, check_rotor_command, compile_rotors
from bm_sensors.world.rotors.settings import MultirotorSettings

SUBSTEP = 1_000_000  # nanoseconds: MuJoCo's own step

_NEEDS_FREE_BASE = "a fixed base does not move; give base: free"


@dataclass(frozen=True, eq=False)
class DynamicsModel(MotionModel):
    """The model of the `dynamics` motion, and of the `multirotor` motion that builds on it."""

    settings: DynamicsSettings
    start: Pose | None  # of a free root, in the world
    joints: Mapping[str, JointModel]
    rotors: tuple[Rotor, ...] = ()  # none for a multirotor with the default ones
    multirotor: MultirotorSettings | None = None

    @property
    def flies(self) -> bool:
        """Whether it has rotors."""
        return bool(self.rotors or self.multirotor)

    def spins(self, joint: JointModel | None) -> bool:
        """Tell whether a joint is a rotor's. MuJoCo holds those fixed, and Truth turns them."""
        return joint is not None and any(
            rotor.settings.joint == joint.joint.name for rotor in self.rotors
        )

    def initial_state(self) -> Floats:
        """Return the packed initial state of a free root link."""
        assert self.start is not None
        rotation = self.start.rotation
        velocity = rotation @ self.settings.velocity
        spin = np.array(self.settings.angular_velocity)
        zero = np.zeros(3)
        return State(self.start.position, rotation, velocity, zero, spin, zero).pack()

    def check(self, command: Actuate) -> None:
        """Raise `InputError` if the entity cannot obey a command."""
        check_rotor_command(command, self.rotors, controlled=self.multirotor is not None)
        for key, wrench in (("thrust", command.thrust), ("torque", command.torque)):
            if wrench is not None and self.start is None:
                raise setting_error(_NEEDS_FREE_BASE, key)
        for name, _ in command.gains:
            if name != EVERY_JOINT and name not in self.joints:
                raise setting_error(unknown("movable joint", name, self.joints), "gains", name)
        for mode, name, value in command.targets:
            if name not in self.joints:
                raise setting_error(unknown("movable joint", name, self.joints), mode, name)
            joint = self.joints[name].joint
            if joint.mimic:
                raise setting_error(f"this joint follows '{joint.mimic.joint}'", mode, name)
            if mode == "position" and joint.limits:
                low, high = joint.limits
                if not low - 1e-3 <= value <= high + 1e-3:
                    raise setting_error(f"{value:g} is outside {low:g} to {high:g}", mode, name)


def compile_dynamics(settings: DynamicsSettings, context: MotionContext) -> CompiledMotion:
    """Compile the `dynamics` motion, which moves all of an entity's joints."""
    default = "fixed" if context.tree.links[0].name == WORLD else "free"
    free = (settings.base or default) == "free"
    if free and context.mount.body != STATIC:
        raise setting_error("a free body cannot ride on a moving parent; give base: fixed")
    if not free:
        if not context.joints:
            raise setting_error("with a fixed base and no movable joints, nothing can move")
        keys = ("velocity", "angular_velocity", "thrust", "torque", "wrench_topic", "rotors")
        _refuse(settings, keys, _NEEDS_FREE_BASE)
    if not context.joints:
        keys_of_joints = ("hold", "passive", "max_joint_acceleration", "gains", "joint_topic")
        _refuse(settings, keys_of_joints, "the entity has no movable joints")
    if not settings.rotors:
        _refuse(settings, ("rotor_topic",), "the entity has no rotors")
    for name in settings.passive:
        if name not in context.joints:
            raise setting_error(unknown("movable joint", name, context.joints), "passive")

    joints = MappingProxyType(all_driven(context.joints))
    start, mount = None, context.mount
    if free:  # MuJoCo gives its state in the world
        start, mount = freeze(mount.offset), Anchor(STATIC, IDENTITY)
    model = DynamicsModel(settings, start, joints, compile_rotors(settings.rotors or (), context))
    if settings.rotor_speeds is not None:
        model.check(Actuate(context.entity, rotor_speeds=tuple(settings.rotor_speeds)))
    model.check(Actuate(context.entity, gains=tuple(gain_pairs(settings.gains))))
    for index, entry in enumerate(settings.commands or ()):
        with under("commands", index):
            model.check(entry.command(context.entity))
    return CompiledMotion(model, joints, mount, moves_root=free)


def _refuse(settings: DynamicsSettings, keys: tuple[str, ...], cause: str) -> None:
    given = settings.given(*keys)
    if given:
        raise setting_error(cause, given[0])
