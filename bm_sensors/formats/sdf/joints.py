"""SDF joints, and the tree that they make of a model's links.

SDF poses links and joints apart, while in a tree a link turns about its own origin. So a link takes
its joint's frame where it must. A link that the file gives no pose but the model's does so too, or
takes that of the sensor whose messages name it. The geometry stays where the file puts it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY, WORLD, Pose, cross, rotate, unrotate
from bm_sensors.formats.read_context import ReadContext, UnknownFrameError
from bm_sensors.formats.sdf.frames import FrameGraph, Scope
from bm_sensors.formats.sdf.shapes import read_pose, read_vector
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Joint, Link, Mimic

_TWO_AXES = ("universal", "revolute2")
_HELD_FIXED = ("ball", "screw")
_KINDS = ("fixed", "revolute", "continuous", "prismatic", "gearbox", *_TWO_AXES, *_HELD_FIXED)
# How a joint would move, which says nothing of where it starts.
_MOTION_TAGS = frozenset(
    (
        *("axis", "axis2", "xyz", "use_parent_model_frame", "thread_pitch", "screw_thread_pitch"),
        *("limit", "lower", "upper", "effort", "velocity", "gearbox_ratio"),
        *("dynamics", "damping", "friction", "spring_reference", "spring_stiffness"),
        *("mimic", "multiplier", "offset", "reference", "gearbox_reference_body"),
    )
)
_UNLIMITED = 1e15  # the format's default limits are ±1e16
SECOND_AXIS = "_axis2"  # ends the name of the joint that a two-axis joint's second axis becomes


@dataclass(frozen=True)
class SdfJoint:
    """A joint as SDF poses it, with the element that it came from.

    The joint's `origin` is its own frame in the model's, and its `axis` is in that frame.
    """

    joint: Joint
    element: Element


def read_joint(
    element: Element, scope: Scope, frames: FrameGraph, X_MW: Pose, context: ReadContext
) -> list[SdfJoint]:
    """Read a `<joint>` of the model M. Two axes make two joints, with a link between.

    Its parent and child may be any frames, and it joins the links that those are attached to.
    """

    def pose_of(name: str) -> Pose:
        return X_MW @ frames.pose(name, element)

    name, kind = scope.name(element.require("name")), element.require("type")
    if kind not in _KINDS:
        raise element.error(unknown("joint type", kind, _KINDS))
    if kind == "gearbox":
        context.warn(element, f"gearbox joint '{element.get('name')}' is left out")
        element.accept()
        return []
    parent, child = (element.child(end).text.strip() for end in ("parent", "child"))
    child = scope.name(child)
    pose = element.find("pose")
    X_MJ = pose_of(scope.reference(pose, child)) @ read_pose(pose)
    above = WORLD if parent == WORLD else frames.link_of(scope.name(parent), element)
    joint = Joint(name, "fixed", above, frames.link_of(child, element), X_MJ)
    if kind in _HELD_FIXED:
        context.warn(element, f"{kind} joint '{element.get('name')}' is treated as fixed")
    if kind in ("fixed", *_HELD_FIXED):
        accept_motion(element)
        return [SdfJoint(joint, element)]
    joints = {"axis": joint}
    if kind in _TWO_AXES:
        second = replace(joint, name=name + SECOND_AXIS, parent=f"{name}_cross")
        joints = {"axis": replace(joint, child=second.parent), "axis2": second}
    return [
        SdfJoint(_movable(joint, element, element.find(tag), scope, pose_of), element)
        for tag, joint in joints.items()
    ]


def accept_motion(joint: Element) -> None:
    """Count as read how a `<joint>` would move, for one that is held fixed."""
    for element in joint.all(*_MOTION_TAGS):
        element.accept_among(_MOTION_TAGS)


def _movable(
    joint: Joint,
    element: Element,
    axis: Element | None,
    scope: Scope,
    pose_of: Callable[[str], Pose],
) -> Joint:
    """Give a fixed joint the motion that one `<axis>` of the `<joint>` `element` describes."""
    axis = axis or replace(element, children=())
    direction = np.array(read_vector(axis, "xyz", (0, 0, 1)))
    norm = math.hypot(*direction)
    if norm == 0:
        raise axis.error(f"the axis of joint '{element.get('name')}' is zero")
    frame = _axis_frame(axis, scope)
    if frame:
        direction = rotate(pose_of(scope.name(frame)).rotation, direction)
        direction = unrotate(joint.origin.rotation, direction)
    x, y, z = (direction / norm).tolist()

    limit = axis.find("limit") or replace(axis, children=())
    lower, upper = _bound(limit, "lower", -1), _bound(limit, "upper", 1)
    if lower > upper:
        raise limit.error(f"the lower limit {lower:g} is above the upper limit {upper:g}")
    if element.get("type") == "continuous" or min(-lower, upper) >= _UNLIMITED:
        joint = replace(joint, kind="continuous", limits=None)
    else:
        joint = replace(joint, kind="revolute", limits=(lower, upper))
    if element.get("type") == "prismatic":
        joint = replace(joint, kind="prismatic")
    max_effort, max_velocity = _maximum(limit, "effort"), _maximum(limit, "velocity")

    dynamics = axis.find("dynamics") or replace(axis, children=())
    damping, friction = dynamics.value("damping", 0.0), dynamics.value("friction", 0.0)
    if min(damping, friction) < 0:
        raise dynamics.error("damping and friction cannot be negative")
    return replace(
        joint,
        axis=(x, y, z),
        mimic=_mimic(axis.find("mimic"), scope),
        max_effort=max_effort,
        max_velocity=max_velocity,
        damping=damping,
        friction=friction,
    )


def _axis_frame(axis: Element, scope: Scope) -> str:
    """The frame in which an axis is given, or an empty name for the joint's own."""
    xyz = axis.find("xyz")
    frame = xyz.get("expressed_in") if xyz else ""
    if axis.flag("use_parent_model_frame") or scope.version < (1, 5):
        return "__model__"
    return frame


def _mimic(element: Element | None, scope: Scope) -> Mimic | None:
    if element is None:
        return None
    multiplier = element.value("multiplier", 1)
    offset = element.value("offset", 0) - multiplier * element.value("reference", 0)
    leader = element.require("joint")
    if element.get("axis") == "axis2":
        leader += SECOND_AXIS
    return Mimic(scope.name(leader), multiplier, offset)


def _maximum(limit: Element, tag: str) -> float | None:
    value = _bound(limit, tag, 1)
    if 0 < value < _UNLIMITED:
        return value
    return None


def _bound(limit: Element, tag: str, sign: int) -> float:
    unlimited = sign * 10 * _UNLIMITED
    if limit.text_of(tag).lstrip("+-").lower() in ("inf", "infinity"):
        return unlimited
    return limit.value(tag, unlimited)


class TreeBuilder:
    """Arranges a model's links and joints as a tree. A link without a joint is fixed to the root.

    The root is the canonical link's topmost ancestor if that lies at the model's origin, and
    otherwise a nameless link there. So an entity's pose places the model as Gazebo would.
    """

    def __init__(
        self,
        links: Sequence[tuple[Link, Pose]],
        sdf_joints: Sequence[SdfJoint],
        canonical: str,
        context: ReadContext,
    ) -> None:
        self._links = {link.name: link for link, _ in links}
        self._written = {link.name: X_ML for link, X_ML in links}
        self._above: dict[str, Joint] = {}
        for sdf_joint in sdf_joints:
            with context.collect_problems():
                self._join(sdf_joint, context)
        context.raise_any()
        self.root = self._top(canonical if canonical in self._links else links[0][0].name)
        if not self._written[self.root].close_to(IDENTITY):
            self.root = ""
            self._add_empty_link("")
        self.frames = {name: self._frame(name) for name in self._links}

    def _join(self, sdf_joint: SdfJoint, context: ReadContext) -> None:
        joint = sdf_joint.joint
        if joint.child == WORLD and WORLD not in self._links:  # which Gazebo Classic allows
            x, y, z = joint.axis
            joint = replace(joint, parent=WORLD, child=joint.parent, axis=(-x, -y, -z))
        if joint.parent == WORLD:
            self._add_empty_link(WORLD)
        if joint.child == f"{joint.name}_cross":  # between the two axes of one joint
            self._add_empty_link(joint.child)
        for name in (joint.parent, joint.child):
            if name not in self._links:
                cause = unknown("link", name, self._links)
                raise UnknownFrameError(*sdf_joint.element.error(cause).problems)
        if joint.child in self._above or self._top(joint.parent) == joint.child:
            name = sdf_joint.element.get("name")
            context.warn(sdf_joint.element, f"joint '{name}' closes a loop, and is left out")
        else:
            self._above[joint.child] = joint

    def _add_empty_link(self, name: str) -> None:
        self._links.setdefault(name, Link(name))
        self._written.setdefault(name, IDENTITY)

    def _top(self, name: str) -> str:
        while name in self._above:
            name = self._above[name].parent
        return name

    def centre_on(self, link: str, X_MS: Pose) -> None:
        """Move a link's frame to its sensor, if nothing else depends on where that frame is."""
        joint = self._above.get(link)
        is_leaf = not any(other.parent == link for other in self._above.values())
        if joint and joint.kind == "fixed" and is_leaf and self._written[link].close_to(IDENTITY):
            self.frames[link] = X_MS

    def _frame(self, name: str) -> Pose:
        X_ML = self._written[name]
        joint = self._above.get(name)
        if joint is None:
            return X_ML
        p_JL = joint.origin.inverse().apply(X_ML.position)
        turns = joint.kind in ("revolute", "continuous")
        off_axis = turns and np.abs(cross(p_JL, np.array(joint.axis))).max() > 1e-9
        if off_axis or X_ML.close_to(IDENTITY):
            return joint.origin
        return X_ML

    def parts(self, rename: Callable[[str], str]) -> tuple[list[Link], list[Joint]]:
        """Return the links and joints, parents first and otherwise in the file's order."""
        above = {
            name: self._above.get(name) or Joint(f"{name}_fixed", "fixed", self.root, name)
            for name in (*self._above, *self._links)
            if name != self.root
        }
        links = [self._link(self.root, rename)]
        joints = []
        for joint in parents_first(above):
            X_MC = self.frames[joint.child]
            along = rotate(joint.origin.rotation, np.array(joint.axis))
            x, y, z = unrotate(X_MC.rotation, along).round(15).tolist()
            links.append(self._link(joint.child, rename))
            origin = self.frames[joint.parent].inverse() @ X_MC
            joints.append(renamed(replace(joint, origin=origin, axis=(x, y, z)), rename))
        return links, joints

    def _link(self, name: str, rename: Callable[[str], str]) -> Link:
        link = self._links[name]
        X = self.frames[name].inverse() @ self._written[name]  # the written frame, in the new one
        return replace(
            link,
            name=rename(name),
            visuals=tuple(replace(shape, pose=X @ shape.pose) for shape in link.visuals),
            collisions=tuple(replace(shape, pose=X @ shape.pose) for shape in link.collisions),
            inertia=link.inertia and link.inertia.transformed(X),
        )


def renamed(joint: Joint, rename: Callable[[str], str]) -> Joint:
    """Copy a joint, with `rename` applied to its name and to those that it refers to."""
    mimic = joint.mimic and replace(joint.mimic, joint=rename(joint.mimic.joint))
    name, parent, child = map(rename, (joint.name, joint.parent, joint.child))
    return replace(joint, name=name, parent=parent, child=child, mimic=mimic)


def parents_first(above: Mapping[str, Joint]) -> list[Joint]:
    """Order joints so that each comes after its parent's. `above` has them by child."""
    ordered: dict[str, Joint] = {}
    for name in above:
        chain = []
        link = name
        while link in above and link not in ordered:
            chain.append(link)
            link = above[link].parent
        ordered.update((link, above[link]) for link in reversed(chain))
    return list(ordered.values())
