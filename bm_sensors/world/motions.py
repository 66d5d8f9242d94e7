"""The kinds of motion. A new kind is listed here and in `EntitySettings.motion`."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from bm_sensors.formats.sdf.actor_script import Actor
from bm_sensors.geometry.animation import animation_of
from bm_sensors.truth.commands import Actuate, SetWheels
from bm_sensors.world.contacts.finder import ContactFinder
from bm_sensors.world.control.motion import ControlMotion
from bm_sensors.world.drive.motion import DriveMotion
from bm_sensors.world.drive.wheels import compile_drive
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.floor.placement import Standing, StandingMotion
from bm_sensors.world.joints import animation_clocks
from bm_sensors.world.kinematics import Kinematics
from bm_sensors.world.model import WorldModel
from bm_sensors.world.motion.base import CompiledMotion, Motion, MotionContext
from bm_sensors.world.motion.external import ExternalModel, ExternalMotion
from bm_sensors.world.motion.external_messages import compile_external
from bm_sensors.world.motion.scripted import (
    ConstantMotion,
    ConstantTwist,
    PathMotion,
    TimedPath,
    compile_constant,
)
from bm_sensors.world.motion.trajectory import compile_trajectory
from bm_sensors.world.motion.waypoints import compile_waypoints
from bm_sensors.world.people.gait import GaitMotion
from bm_sensors.world.people.script import ScriptModel, ScriptMotion
from bm_sensors.world.people.wander import WanderMotion, compile_wander
from bm_sensors.world.physics.model import compile_dynamics
from bm_sensors.world.physics.motion import DynamicsMotion
from bm_sensors.world.rotors.multirotor import compile_multirotor

# By the `type` of an entity's `motion`.
COMPILERS: dict[str, Callable[[Any, MotionContext], CompiledMotion]] = {
    "constant": compile_constant,
    "waypoints": compile_waypoints,
    "trajectory": compile_trajectory,
    "external": compile_external,
    "drive": compile_drive,
    "dynamics": compile_dynamics,
    "multirotor": compile_multirotor,
    "wander": compile_wander,
}


def implied_motion(settings: EntitySettings, context: MotionContext) -> CompiledMotion | None:
    """Return the motion of an entity that has no `motion` key, if it needs a body all the same."""
    if settings.random_pose:
        return CompiledMotion(Standing(), context.joints, context.mount)
    if isinstance(context.tree, Actor):
        return CompiledMotion(ScriptModel(context.tree.script), context.joints, context.mount)
    if animation_of(context.tree.links[0]):
        return CompiledMotion(Standing(), context.joints, context.mount)
    return None


def new_motions(
    model: WorldModel,
    kinematics: Kinematics,
    finder: ContactFinder,
    seed: int,
    sensed: Collection[str],
) -> list[Motion]:
    """Return the motions of a new run, in the order in which they plan and advance.

    Joint controllers come first, as they command drives and dynamics.
    Dynamics comes last, as its bodies react to all the others.
    """
    drives = DriveMotion(model, finder, seed, sensed)
    dynamics = DynamicsMotion(model, kinematics, model.watched_entities(sensed), finder, drives)
    return [
        ControlMotion(model, {SetWheels: drives.apply, Actuate: dynamics.apply}),
        ConstantMotion(model.moved_by(ConstantTwist)),
        PathMotion(model.moved_by(TimedPath)),  # type: ignore[type-abstract]
        ExternalMotion(model.moved_by(ExternalModel)),
        StandingMotion(model.moved_by(Standing), model),
        ScriptMotion(model.moved_by(ScriptModel), animation_clocks(model.joints)),
        WanderMotion(model, seed),
        GaitMotion(model),
        drives,
        dynamics,
    ]
