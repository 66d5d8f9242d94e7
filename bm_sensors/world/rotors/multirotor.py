"""Compiles the `multirotor` motion, which is dynamics with rotors and a flight controller."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import IDENTITY, WORLD
from bm_sensors.geometry.links import KinematicTree
from bm_sensors.truth.records import STATIC
from bm_sensors.world.motion.base import CompiledMotion, MotionContext
from bm_sensors.world.physics.model import DynamicsModel, compile_dynamics
from bm_sensors.world.physics.settings import DynamicsSettings
from bm_sensors.world.rotors.airframe import can_hover
from bm_sensors.world.rotors.model import Rotor
from bm_sensors.world.rotors.settings import MultirotorSettings

CANNOT_HOVER = "its upward rotors cannot set the thrust, roll, pitch and yaw each on its own"


def compile_multirotor(settings: MultirotorSettings, context: MotionContext) -> CompiledMotion:
    """Compile the `multirotor` motion."""
    if context.mount.body != STATIC:
        raise setting_error("a multirotor cannot ride on a moving parent; stand it there instead")
    if context.tree.links[0].name == WORLD:
        raise setting_error("the robot is fixed to its link 'world', so it cannot fly")
    keys = {key: getattr(settings, key) for key in settings.given("rotors", "joint_topic")}
    compiled = compile_dynamics(DynamicsSettings(type="dynamics", **keys), context)
    model = compiled.model
    assert isinstance(model, DynamicsModel)
    if model.rotors and not is_controllable(model.rotors, context.tree):
        raise setting_error(f"{CANNOT_HOVER}; type: dynamics takes their speeds", "rotors")
    for rotor in model.rotors:
        if rotor.joint and rotor.joint.velocity:
            raise setting_error(f"the controller sets the velocity of '{rotor.joint.joint.name}'")
    return replace(compiled, model=replace(model, multirotor=settings))


def is_controllable(rotors: Sequence[Rotor], tree: KinematicTree) -> bool:
    """Tell whether the flight controller can fly a robot on these rotors."""
    rest = tree.rest_poses()
    poses = [rest[rotor.joint.joint.child] if rotor.joint else IDENTITY for rotor in rotors]
    hubs = [pose.apply(np.array(rotor.hub)) for pose, rotor in zip(poses, rotors, strict=True)]
    return can_hover(rotors, np.array(hubs), np.array([pose.rotation[:, 2] for pose in poses]))
