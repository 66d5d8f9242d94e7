"""Makes a robot of an SDF model: a tree of links, with the sensors and plug-ins on it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import FRAME_TAGS, MAX_LINKS, GazeboElement, Robot, check_mimics
from bm_sensors.formats.reading import Reading, UnknownFrameError
from bm_sensors.formats.sdf.frames import FrameGraph, Scope
from bm_sensors.formats.sdf.joints import Hinge, Tree, accept_motion, read_hinges, renamed
from bm_sensors.formats.sdf.shapes import read_pose
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Sphere

_DRIVE_PLUGIN = re.compile(
    r"drive|steer|tracked.?vehicle|ros2?_control|velocity.?control|(planar|force_based)_move",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Mounted:
    """A sensor or plug-in. `frame` is the link or joint that holds it, if any."""

    element: Element
    scope: Scope
    frame: str = ""
    joint: str = ""


@dataclass
class Mechanism:
    """What a file says about its models beyond geometry, gathered while it is read."""

    model: Element | None = None  # the outermost
    scope: Scope = field(default_factory=Scope)
    _joints: list[tuple[Element, Scope]] = field(default_factory=list)
    _urdf_joints: list[tuple[Joint, Element]] = field(default_factory=list)
    _mounted: list[_Mounted] = field(default_factory=list)
    _hardware: list[tuple[Element, Scope]] = field(default_factory=list)

    def add_model(self, model: Element, include: Element | None, scope: Scope) -> None:
        """Note the joints, sensors and plug-ins of the outermost model, or of one inside it."""
        if self.model is None:
            self.model, self.scope = model, scope
        self._joints += [(e, scope) for e in model.all("joint") if model.tag == "model"]
        self._hardware += [(e, scope) for e in model.children if e.tag == "ros2_control"]
        for link in model.all("link") if model.tag == "model" else ():
            name = scope.name(link.get("name"))
            self._mounted += [_Mounted(sensor, scope, name) for sensor in link.all("sensor")]
        plugins = model.all("plugin") + (include.all("plugin") if include else [])
        self._mounted += [_Mounted(plugin, scope) for plugin in plugins]

    def add_urdf(
        self,
        robot: Element,
        joints: Sequence[Joint],
        fittings: Sequence[GazeboElement],
        scope: Scope,
    ) -> None:
        """Note those of an included URDF."""
        for joint in joints:
            placed = renamed(joint, scope.name)
            self._urdf_joints.append((_held(placed) if scope.static else placed, robot))
        for fitting in fittings:
            names = (name and scope.name(name) for name in (fitting.link, fitting.joint))
            self._mounted.append(_Mounted(fitting.element, scope, *names))

    @property
    def is_robot(self) -> bool:
        """Whether it has sensors or, unless it is static, any joint or plug-in."""
        has_parts = any((self._joints, self._urdf_joints, self._mounted))
        return self._senses or (has_parts and not self.scope.static)

    @property
    def senses_or_drives(self) -> bool:
        """Whether it has sensors, or a plug-in that drives it."""
        plugins = [item.element for item in self._mounted if item.element.tag == "plugin"]
        drives = any(_DRIVE_PLUGIN.search(plugin.get("filename")) for plugin in plugins)
        return self._senses or (drives and not self.scope.static)

    @property
    def _senses(self) -> bool:
        on_links = any(mounted.element.tag == "sensor" for mounted in self._mounted)
        return on_links or any(joint.all("sensor") for joint, _ in self._joints)

    def accept_joints(self) -> None:
        """Count the joints as read, for a model whose links are all held in place."""
        for joint, _ in self._joints:
            joint.get("type")
            accept_motion(joint)
            for element in joint.all("parent", "child", "pose", "frame", "sensor"):
                element.accept()

    def robot(
        self, links: Sequence[tuple[Link, Pose]], frames: FrameGraph, reading: Reading
    ) -> Robot:
        """`links` come with their poses in the file's root frame."""
        model = self.model
        assert model is not None
        if max(len(links), len(self._joints)) > MAX_LINKS:
            raise model.error(f"a robot may have at most {MAX_LINKS:,} links, and as many joints")
        X_MW = frames.pose(self.scope.frame, model).inverse()

        def local(name: str) -> str:
            return name.removeprefix(self.scope.prefix)

        hinges = [
            Hinge(replace(joint, origin=X_MW @ frames.pose(joint.child, robot)), robot)
            for joint, robot in self._urdf_joints
        ]
        mounted, joint_frames = list(self._mounted), {}
        for element, scope in self._joints:
            with reading.collecting():
                read = read_hinges(element, scope, frames, X_MW, reading)
                if scope.static:
                    read = [Hinge(_held(hinge.joint), element) for hinge in read]
                hinges += read
                for sensor in element.all("sensor") if read else ():
                    joint = read[-1].joint
                    joint_frames[sensor] = joint.origin
                    mounted.append(_Mounted(sensor, scope, joint.child, joint.name))
        reading.raise_any()
        joints = {hinge.joint.name: hinge.joint for hinge in hinges}
        for hinge in hinges:
            if joints[hinge.joint.name] is not hinge.joint:
                raise hinge.element.error(f"two joints are called '{local(hinge.joint.name)}'")
        check_mimics(joints, {hinge.joint.name: hinge.element for hinge in hinges})
        canonical = ""
        with suppress(UnknownFrameError):  # the first link then serves
            canonical = frames.link_of(self.scope.frame, model)
        balls = {hinge.joint.child for hinge in hinges if hinge.element.get("type") == "ball"}
        placed = [(_gliding(k) if k.name in balls else k, X_MW @ X_WL) for k, X_WL in links]
        tree = Tree(placed, hinges, canonical, reading)

        origins: dict[_Mounted, Pose] = {}  # in the model, the frame of each sensor's <pose>
        for item in (item for item in mounted if item.frame in tree.frames):
            element, pose = item.element, item.element.find("pose")
            named = item.scope.reference(pose, "")
            if named and named not in frames:
                remark = f"there is no frame '{local(named)}', so the pose is taken as in Gazebo"
                reading.warn(pose or element, f"{remark}, from what carries the sensor")
                named = ""
            on_joint = None if named else joint_frames.get(element)
            origins[item] = on_joint or X_MW @ frames.pose(named or item.frame, element)
            if _frame_named(element) in ("", local(item.frame)):
                tree.centre_on(item.frame, origins[item] @ read_pose(pose))
        fittings = []
        for item in mounted:
            X_LO = (
                tree.frames[item.frame].inverse() @ origins[item] if item in origins else IDENTITY
            )
            names = local(item.frame), X_LO, local(item.joint), local(item.scope.prefix)
            fittings.append(GazeboElement(item.element, *names))
        hardware = [GazeboElement(e, prefix=local(scope.prefix)) for e, scope in self._hardware]
        return reading.robot(*tree.parts(local), fittings, hardware)


def _held(joint: Joint) -> Joint:
    """A joint of a static model."""
    return replace(joint, kind="fixed", limits=None, mimic=None)


def _gliding(link: Link) -> Link:
    """A ball joint is held fixed, so a caster on one slides as freely as it would have rolled."""
    shapes = (
        replace(shape, friction=0.0) if isinstance(shape.geometry, Sphere) else shape
        for shape in link.collisions
    )
    return replace(link, collisions=tuple(shapes))


def _frame_named(sensor: Element) -> str:
    holders = (*sensor.all("plugin"), sensor)
    return next((name for e in holders for tag in FRAME_TAGS if (name := e.text_of(tag))), "")
