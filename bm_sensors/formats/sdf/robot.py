"""Makes a robot of an SDF model: a tree of links, with the sensors and plug-ins on it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.formats.description import FRAME_TAGS, MAX_LINKS, GazeboElement, Robot, check_mimics
from bm_sensors.formats.read_context import ReadContext, UnknownFrameError
from bm_sensors.formats.sdf.frames import FrameGraph, Scope
from bm_sensors.formats.sdf.joints import SdfJoint, TreeBuilder, accept_motion, read_joint, renamed
from bm_sensors.formats.sdf.shapes import read_pose
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Sphere

_DRIVE_PLUGIN = re.compile(
    r"drive|steer|tracked.?vehicle|ros2?_control|velocity.?control|(planar|force_based)_move"
    r"|multicopter|motor_model",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Attachment:
    """A sensor or plug-in. `frame` is the link or joint that holds it, if any."""

    element: Element
    scope: Scope
    frame: str = ""
    joint: str = ""
    X_MJ: Pose | None = None  # of the SDF joint that holds it, in the model


@dataclass
class RobotBuilder:
    """Collects a model's joints, sensors and plug-ins while it is read, and builds its robot."""

    model: Element | None = None  # the outermost
    scope: Scope = field(default_factory=Scope)
    _joints: list[tuple[Element, Scope]] = field(default_factory=list)
    _urdf_joints: list[tuple[Joint, Element]] = field(default_factory=list)
    _attachments: list[_Attachment] = field(default_factory=list)
    _hardware: list[tuple[Element, Scope]] = field(default_factory=list)

    def add_model(self, model: Element, include: Element | None, scope: Scope) -> None:
        """Note the joints, sensors and plug-ins of the outermost model, or of one inside it."""
        if self.model is None:
            self.model, self.scope = model, scope
        joints = model.all("joint")
        self._hardware += [(e, scope) for e in model.children if e.tag == "ros2_control"]
        if model.tag == "model":  # `add_urdf` takes those of a <robot>
            self._joints += [(joint, scope) for joint in joints]
            for link in model.all("link"):
                name = scope.name(link.get("name"))
                self._attachments += [
                    _Attachment(sensor, scope, name) for sensor in link.all("sensor")
                ]
        plugins = model.all("plugin")
        if include:
            plugins += include.all("plugin")
        self._attachments += [_Attachment(plugin, scope) for plugin in plugins]

    def add_urdf(
        self,
        robot: Element,
        joints: Sequence[Joint],
        gazebo_elements: Sequence[GazeboElement],
        scope: Scope,
    ) -> None:
        """Note the joints, sensors and plug-ins of an included URDF."""
        for joint in joints:
            placed = renamed(joint, scope.name)
            if scope.static:
                placed = _as_fixed(placed)
            self._urdf_joints.append((placed, robot))
        for gazebo_element in gazebo_elements:
            link_name = gazebo_element.link and scope.name(gazebo_element.link)
            joint_name = gazebo_element.joint and scope.name(gazebo_element.joint)
            self._attachments.append(
                _Attachment(gazebo_element.element, scope, link_name, joint_name)
            )

    @property
    def is_robot(self) -> bool:
        """Whether the model has sensors or, unless it is static, any joint or plug-in."""
        has_parts = any((self._joints, self._urdf_joints, self._attachments))
        return self._senses or (has_parts and not self.scope.static)

    @property
    def senses_or_drives(self) -> bool:
        """Whether the model has sensors, or a plug-in that drives it."""
        plugins = [item.element for item in self._attachments if item.element.tag == "plugin"]
        drives = any(_DRIVE_PLUGIN.search(plugin.get("filename")) for plugin in plugins)
        return self._senses or (drives and not self.scope.static)

    @property
    def is_fastened(self) -> bool:
        """Whether a joint holds the model to the world."""
        ends = [joint.text_of(end) for joint, _ in self._joints for end in ("parent", "child")]
        ends += [self._local(joint.parent) for joint, _ in self._urdf_joints]
        return WORLD in ends

    @property
    def _senses(self) -> bool:
        on_links = any(item.element.tag == "sensor" for item in self._attachments)
        return on_links or any(joint.all("sensor") for joint, _ in self._joints)

    def accept_joints(self) -> None:
        """Count the joints as read, for a model whose links are all held in place."""
        for joint, _ in self._joints:
            joint.get("type")
            accept_motion(joint)
            for element in joint.all("parent", "child", "pose", "frame", "sensor"):
                element.accept()

    def robot(
        self, links: Sequence[tuple[Link, Pose]], frames: FrameGraph, context: ReadContext
    ) -> Robot:
        """Build the robot of the model M. `links` come with their poses in the file's root W."""
        model = self.model
        assert model is not None
        if max(len(links), len(self._joints)) > MAX_LINKS:
            raise model.error(f"a robot may have at most {MAX_LINKS:,} links, and as many joints")
        X_MW = frames.pose(self.scope.frame, model).inverse()
        sdf_joints, on_joints = self._read_joints(frames, X_MW, context)
        self._check_joints(sdf_joints)

        canonical = ""
        with suppress(UnknownFrameError):  # the first link then serves
            canonical = frames.link_of(self.scope.frame, model)
        casters = {
            sdf_joint.joint.child
            for sdf_joint in sdf_joints
            if sdf_joint.element.get("type") == "ball"
        }
        placed = []
        for link, X_WL in links:
            placed.append((_frictionless(link) if link.name in casters else link, X_MW @ X_WL))
        tree = TreeBuilder(placed, sdf_joints, canonical, context)

        attachments = self._attachments + on_joints
        origins: dict[_Attachment, Pose] = {}
        for item in attachments:
            if item.frame in tree.frames:
                origins[item] = self._sensor_origin(item, frames, X_MW, context)
                if _frame_named(item.element) in ("", self._local(item.frame)):
                    X_MS = origins[item] @ read_pose(item.element.find("pose"))
                    tree.centre_on(item.frame, X_MS)
        gazebo_elements = []
        for item in attachments:  # only now, as a later sensor may have moved the link's frame
            X_LO = IDENTITY
            if item in origins:
                X_LO = tree.frames[item.frame].inverse() @ origins[item]
            link_name, joint_name = self._local(item.frame), self._local(item.joint)
            prefix = self._local(item.scope.prefix)
            gazebo_elements.append(GazeboElement(item.element, link_name, X_LO, joint_name, prefix))
        hardware = [
            GazeboElement(e, prefix=self._local(scope.prefix)) for e, scope in self._hardware
        ]
        return context.robot(*tree.parts(self._local), gazebo_elements, hardware)

    def _local(self, name: str) -> str:
        """A full name as the outermost model spells it."""
        return name.removeprefix(self.scope.prefix)

    def _read_joints(
        self, frames: FrameGraph, X_MW: Pose, context: ReadContext
    ) -> tuple[list[SdfJoint], list[_Attachment]]:
        """Every joint posed in the model, and the sensors that joints carry."""
        sdf_joints = [
            SdfJoint(replace(joint, origin=X_MW @ frames.pose(joint.child, robot)), robot)
            for joint, robot in self._urdf_joints
        ]
        sensors = []
        for element, scope in self._joints:
            with context.collect_problems():
                read = read_joint(element, scope, frames, X_MW, context)
                if not read:
                    continue
                if scope.static:
                    read = [SdfJoint(_as_fixed(sdf_joint.joint), element) for sdf_joint in read]
                sdf_joints += read
                joint = read[-1].joint
                for sensor in element.all("sensor"):
                    sensors.append(
                        _Attachment(sensor, scope, joint.child, joint.name, joint.origin)
                    )
        context.raise_any()
        return sdf_joints, sensors

    def _check_joints(self, sdf_joints: Sequence[SdfJoint]) -> None:
        joints = {sdf_joint.joint.name: sdf_joint.joint for sdf_joint in sdf_joints}
        for sdf_joint in sdf_joints:
            if joints[sdf_joint.joint.name] is not sdf_joint.joint:
                raise sdf_joint.element.error(
                    f"two joints are called '{self._local(sdf_joint.joint.name)}'"
                )
        check_mimics(joints, {sdf_joint.joint.name: sdf_joint.element for sdf_joint in sdf_joints})

    def _sensor_origin(
        self, item: _Attachment, frames: FrameGraph, X_MW: Pose, context: ReadContext
    ) -> Pose:
        """The frame that a sensor's `<pose>` is given in, posed in the model."""
        pose = item.element.find("pose")
        named = item.scope.reference(pose, "")
        if named and named not in frames:
            remark = f"there is no frame '{self._local(named)}', so the pose is taken as in Gazebo"
            context.warn(pose or item.element, f"{remark}, from what carries the sensor")
            named = ""
        if not named and item.X_MJ is not None:
            return item.X_MJ
        return X_MW @ frames.pose(named or item.frame, item.element)


def _as_fixed(joint: Joint) -> Joint:
    """Make a joint fixed, as those of a static model are."""
    return replace(joint, kind="fixed", limits=None, mimic=None)


def _frictionless(link: Link) -> Link:
    """Take the friction from a link's spheres.

    A ball joint is held fixed, so a caster on one must slide as freely as it would have rolled.
    """
    shapes = (
        replace(shape, friction=0.0) if isinstance(shape.geometry, Sphere) else shape
        for shape in link.collisions
    )
    return replace(link, collisions=tuple(shapes))


def _frame_named(sensor: Element) -> str:
    holders = (*sensor.all("plugin"), sensor)
    names = (holder.text_of(tag) for holder in holders for tag in FRAME_TAGS)
    return next(filter(None, names), "")
