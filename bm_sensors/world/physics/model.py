"""An entity that dynamics moves, as compiled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.frames import WORLD, Pose
from bm_sensors.geometry.links import KinematicTree
from bm_sensors.truth.commands import Actuate
from bm_sensors.truth.records import STATIC, Anchor
from bm_sensors.truth.state import State
from bm_sensors.world.joint_model import JointModel
from bm_sensors.world.physics.settings import DynamicsSettings

_NEEDS_FREEDOM = "a fixed base does not move; give base: free"


@dataclass(frozen=True, eq=False)
class DynamicsModel:
    settings: DynamicsSettings
    start: Pose | None  # of a free root, in the world
    joints: Mapping[str, JointModel]

    def initial_state(self) -> Floats:
        """Of a free root, packed."""
        assert self.start is not None
        settings, rotation, zero = self.settings, self.start.rotation, np.zeros(3)
        velocity, spin = rotation @ settings.velocity, np.array(settings.angular_velocity)
        return State(self.start.position, rotation, velocity, zero, spin, zero).pack()

    def check(self, command: Actuate) -> None:
        for key, wrench in (("thrust", command.thrust), ("torque", command.torque)):
            if wrench is not None and self.start is None:
                raise setting_error(_NEEDS_FREEDOM, key)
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


def attach_dynamics(
    settings: DynamicsSettings, read: KinematicTree, joints: dict[str, JointModel], mount: Anchor
) -> DynamicsModel:
    """It marks every entry of `joints` as driven."""
    free = settings.base == "free" or (settings.base is None and read.links[0].name != WORLD)
    if free and mount.body != STATIC:
        raise setting_error("a free body cannot ride on a moving parent; give base: fixed")
    if not (free or joints):
        raise setting_error("with a fixed base and no movable joints, nothing can move")
    for key in () if free else settings.given("velocity", "angular_velocity", "thrust", "torque"):
        raise setting_error(_NEEDS_FREEDOM, key)
    if not free and settings.wrench_topic:
        raise setting_error(_NEEDS_FREEDOM, "wrench_topic")
    for key in () if joints else settings.given("hold", "max_joint_acceleration", "joint_topic"):
        raise setting_error("the entity has no movable joints", key)
    joints.update({name: replace(joint, driven=True) for name, joint in joints.items()})
    model = DynamicsModel(settings, mount.offset if free else None, joints)
    for index, command in enumerate(settings.commands or ()):
        with under("commands", index):
            model.check(command.command(""))
    return model
