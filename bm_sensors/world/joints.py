"""An entity's movable joints: their settings, and their compiled form."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.settings import Number, Settings
from bm_sensors.geometry.links import Joint

# Truth keeps a figure's animation clock among the joints. It is none of its entity's own.
ANIMATION_CLOCK = Joint("(animation)", "continuous", "", "")


class JointSettings(Settings):
    """A joint that no drive turns."""

    position: Number = 0.0
    """At the start, rad or m."""
    velocity: Number = 0.0
    """Constant, for a joint without limits, rad/s or m/s."""


@dataclass(frozen=True)
class JointModel:
    """A movable joint, which is at position + velocity · t + gain · (the angle of a wheel)."""

    entity: str
    joint: Joint
    column: int  # in Truth's joint states
    position: float = 0.0
    velocity: float = 0.0
    wheel: int | None = None  # among its drive's wheels and steering joints
    gain: float = 0.0
    driven: bool = False  # by dynamics or external states, in place of that sum

    @property
    def moves(self) -> bool:
        """Whether its position can change in a run."""
        return self.velocity != 0 or self.wheel is not None or self.driven


def animation_clocks(joints: Iterable[JointModel]) -> dict[str, int]:
    """Return, by entity, the columns of the animation clocks among a world's joints."""
    return {each.entity: each.column for each in joints if each.joint is ANIMATION_CLOCK}


def compile_joints(
    entity: str,
    movable: Iterable[Joint],
    settings: Mapping[str, JointSettings],
    reserved: Collection[str],
    first_column: int,
) -> dict[str, JointModel]:
    """Give each joint its column and its initial state. `reserved` joints take no settings."""
    joints = {}
    for column, joint in enumerate(movable, first_column):
        start = 0.0 if joint.name in reserved else joint.start
        low, high = joint.limits or (start, start)
        joints[joint.name] = JointModel(entity, joint, column, min(max(start, low), high))
    for name, given in settings.items():
        with under("joints", name):
            if name not in joints:
                raise setting_error(unknown("movable joint", name, joints))
            joint = joints[name].joint
            if name in reserved or joint.mimic:
                raise setting_error("this joint follows the drive or another joint")
            if joint.limits and not joint.limits[0] <= given.position <= joint.limits[1]:
                raise setting_error(f"{given.position:g} is outside its limits, {joint.limits}")
            if joint.limits and given.velocity:
                raise setting_error("a constant velocity would pass the joint's limits", "velocity")
        joints[name] = replace(joints[name], position=given.position, velocity=given.velocity)
    return joints


def all_driven(joints: Mapping[str, JointModel]) -> dict[str, JointModel]:
    """Return the joints, each marked as moved by its entity's motion."""
    return {name: replace(joint, driven=True) for name, joint in joints.items()}


def resolve_mimics(joints: Mapping[str, JointModel]) -> dict[str, JointModel]:
    """Return the joints, with each mimic joint given the motion of the joint that it follows."""

    def resolve(name: str, seen: tuple[str, ...]) -> JointModel:
        model = joints[name]
        mimic = model.joint.mimic
        if mimic is None:
            return model
        if mimic.joint not in joints or mimic.joint in seen:
            cause = f"joint '{name}' mimics '{mimic.joint}', which is fixed, missing or follows it"
            raise setting_error(cause, "urdf")
        leader = resolve(mimic.joint, (*seen, mimic.joint))
        return replace(
            model,
            position=leader.position * mimic.multiplier + mimic.offset,
            velocity=leader.velocity * mimic.multiplier,
            wheel=leader.wheel,
            gain=leader.gain * mimic.multiplier,
        )

    return {name: resolve(name, (name,)) for name in joints}
