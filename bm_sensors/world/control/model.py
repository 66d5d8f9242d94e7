"""Ties an entity's joint controllers to its joints, and to whatever moves each of those."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bm_sensors.core.errors import InputError, setting_error, under, unknown
from bm_sensors.truth.commands import Actuate, ControlMode
from bm_sensors.world.control.settings import AnyController, HardwareSettings
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.joints import JointModel
from bm_sensors.world.motion.base import MotionModel
from bm_sensors.world.motion.external import ExternalModel
from bm_sensors.world.physics.model import DynamicsModel

_MAX_VALUE = 1e6  # of any command, in SI units


def refusal(motion: MotionModel | None, joint: JointModel, mode: ControlMode) -> str | None:
    """Return why a joint of an entity with this motion cannot obey such a command, if it cannot."""
    name = joint.joint.name
    if joint.joint.mimic:
        return f"'{name}' follows '{joint.joint.mimic.joint}'"
    if isinstance(motion, ExternalModel):
        return f"the entity's external motion moves '{name}'"
    if isinstance(motion, DynamicsModel):
        if motion.settings.commands is not None:
            return f"'{name}' follows the motion's scripted commands"
        try:
            motion.check(Actuate(joint.entity, targets=((mode, name, joint.position),)))
        except InputError as error:
            return f"'{name}': {error.problems[0].cause}"
        return None
    if isinstance(motion, DriveModel) and name in motion.settings.joints():
        if motion.settings.commands is not None:
            return f"'{name}' follows the motion's scripted commands"
        taken = "position" if name in motion.settings.steering_joints() else "velocity"
        if mode != taken:
            return f"as a part of a drive, '{name}' takes only {taken} commands"
    if mode == "effort":
        return f"an effort on '{name}' needs `motion: {{type: dynamics}}`"
    return None


def check_plausible(values: Iterable[float]) -> None:
    """Raise `ValueError` for a value that no joint could obey, such as NaN."""
    for value in values:
        if not abs(value) <= _MAX_VALUE:
            raise ValueError(f"{value:g} is not a plausible command")


def with_controllers(
    controllers: Mapping[str, AnyController],
    motion: MotionModel | None,
    joints: Mapping[str, JointModel],
) -> Mapping[str, JointModel]:
    """Check an entity's controllers, and return its joints with those that servos move marked."""
    if not controllers:
        return joints
    for name, controller in controllers.items():
        with under("joint_controllers", name):
            _check(controller, motion, joints)
    moved = set(servo_joints(controllers.values(), motion, joints))
    moved |= set(followers(joints, moved))
    return {name: replace(j, driven=True) if name in moved else j for name, j in joints.items()}


def servo_joints(
    controllers: Iterable[AnyController],
    motion: MotionModel | None,
    joints: Mapping[str, JointModel],
) -> list[str]:
    """Return the commanded joints that the entity's motion does not move."""
    if isinstance(motion, DynamicsModel):
        return []
    commanded = commanded_joints(controllers)
    if isinstance(motion, DriveModel):
        commanded -= set(motion.settings.joints())
    return [name for name, joint in joints.items() if name in commanded and not joint.joint.mimic]


def commanded_joints(controllers: Iterable[AnyController]) -> set[str]:
    """Return the joints that any of these controllers may command."""
    return {name for each in controllers for name, modes in each.interfaces().items() if modes}


def followers(
    joints: Mapping[str, JointModel], leaders: Iterable[str]
) -> dict[str, tuple[str, float, float]]:
    """Return the joints that mimic the `leaders`, each with its leader, multiplier and offset."""
    found = {name: (name, 1.0, 0.0) for name in leaders}
    waiting = list(found)
    while waiting:
        mimicked = waiting.pop()
        leader, multiplier, offset = found[mimicked]
        for name, joint in joints.items():
            mimic = joint.joint.mimic
            if mimic and mimic.joint == mimicked:
                factor = mimic.multiplier
                found[name] = (leader, multiplier * factor, offset * factor + mimic.offset)
                waiting.append(name)
    return {name: link for name, link in found.items() if link[0] != name}


def _check(
    controller: AnyController, motion: MotionModel | None, joints: Mapping[str, JointModel]
) -> None:
    for name, modes in controller.interfaces().items():
        if name not in joints:
            raise setting_error(unknown("movable joint", name, joints), "joints")
        if isinstance(controller, HardwareSettings) and joints[name].joint.mimic:
            continue  # the hardware interface sends its commands, which repeat its leader's
        causes = [refusal(motion, joints[name], mode) for mode in modes]
        if causes and all(causes):
            raise setting_error(str(causes[0]), "joints")
    if controller.given("max_acceleration") and not servo_joints([controller], motion, joints):
        cause = "the entity's motion moves all of these joints, within its own limits"
        raise setting_error(cause, "max_acceleration")
