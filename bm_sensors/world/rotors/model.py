"""Rotors as compiled: where each one sits, and the disc that its blades sweep."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.frames import Pose
from bm_sensors.geometry.links import Joint
from bm_sensors.geometry.shapes import Box, Cylinder, Geometry, Shape, Sphere
from bm_sensors.truth.commands import Actuate
from bm_sensors.world.joints import JointModel
from bm_sensors.world.motion.base import MotionContext
from bm_sensors.world.rotors.settings import RotorSettings

_MIN_ALIGNMENT = 0.999  # the cosine between a rotor's joint and its link's z axis
_MIN_THICKNESS = 0.002  # metres, of a swept disc


@dataclass(frozen=True, eq=False)
class Rotor:
    """A rotor. Its hub is given in the child link of its joint, or else in the root link."""

    settings: RotorSettings
    joint: JointModel | None
    hub: tuple[float, ...]

    @property
    def turn(self) -> float:
        """1 if it turns anticlockwise, and -1 if clockwise."""
        return 1.0 if self.settings.direction == "ccw" else -1.0


def compile_rotors(settings: Sequence[RotorSettings], context: MotionContext) -> tuple[Rotor, ...]:
    """Find each rotor's joint and hub."""
    links = {link.name: link for link in context.tree.links}
    rotors = []
    for index, rotor in enumerate(settings):
        if rotor.joint is None:
            rotors.append(Rotor(rotor, None, tuple(rotor.xyz or ())))
            continue
        with under("rotors", index, "joint"):
            if rotor.joint not in context.joints:
                raise setting_error(unknown("movable joint", rotor.joint, context.joints))
            if any(other.joint == rotor.joint for other in settings[:index]):
                raise setting_error(f"'{rotor.joint}' has a rotor already")
            model = context.joints[rotor.joint]
            cause = why_no_rotor(model.joint, context.tree.joints)
            if cause:
                raise setting_error(cause)
        inertia = links[model.joint.child].inertia
        height = float(inertia.centre[2]) if inertia else 0.0
        rotors.append(Rotor(rotor, model, (0.0, 0.0, height)))
    return tuple(rotors)


def why_no_rotor(joint: Joint, joints: Sequence[Joint]) -> str | None:
    """Say why a joint, which is one of a robot's `joints`, cannot be a rotor's."""
    if joint.kind == "prismatic" or joint.limits:
        return f"'{joint.name}' cannot turn without end"
    if abs(joint.axis[2]) < _MIN_ALIGNMENT:
        return f"'{joint.name}' does not turn about the z axis of '{joint.child}'"
    if joint.mimic or any(other.mimic and other.mimic.joint == joint.name for other in joints):
        return f"'{joint.name}' mimics another joint, or another mimics it"
    return None


def check_rotor_command(command: Actuate, rotors: Sequence[Rotor], *, controlled: bool) -> None:
    """Raise `InputError` if rotors cannot obey a command. A flight controller may have them."""
    joints = {rotor.settings.joint for rotor in rotors}
    targets = [(mode, joint) for mode, joint, _ in command.targets if joint in joints]
    if controlled:
        keys = ("thrust", "torque", "rotor_speeds")
        for key in [*targets, *((key,) for key in keys if getattr(command, key) is not None)]:
            raise setting_error("the multirotor's controller sets this; use type: dynamics", *key)
    for mode, joint in targets:
        if mode != "velocity":
            raise setting_error("a rotor takes only a velocity", mode, joint)
    if command.rotor_speeds is not None and len(command.rotor_speeds) != len(rotors):
        cause = f"the entity has {len(rotors)} rotors, not {len(command.rotor_speeds)}"
        raise setting_error(cause, "rotor_speeds")


def swept_disc(shape: Shape) -> Shape:
    """Return the cylinder that a shape sweeps as its link turns about z."""
    points, margin = _outline(shape.geometry)
    points = shape.pose.apply(points)
    radius = float(np.hypot(points[:, 0], points[:, 1]).max()) + margin
    low, high = float(points[:, 2].min()) - margin, float(points[:, 2].max()) + margin
    disc = Cylinder(max(radius, _MIN_THICKNESS), max(high - low, _MIN_THICKNESS))
    return replace(shape, geometry=disc, pose=Pose(np.array((0.0, 0.0, (low + high) / 2))))


def _outline(geometry: Geometry) -> tuple[Floats, float]:
    """Return points, and a margin around them, whose hull is the geometry's."""
    match geometry:
        case Box(size):
            return np.array(list(product((-0.5, 0.5), repeat=3))) * size, 0.0
        case Sphere(radius):
            return np.zeros((1, 3)), radius
        case Cylinder(radius, length):
            rim = radius * np.exp(1j * np.linspace(0, 2 * np.pi, 32, endpoint=False))
            ends = (-length / 2, length / 2)
            return np.array([(point.real, point.imag, z) for point in rim for z in ends]), 0.0
        case _:
            return geometry.vertices, 0.0
