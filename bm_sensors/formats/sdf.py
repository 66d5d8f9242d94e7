"""SDF worlds and models. A robot becomes a tree; in all else, every link is fixed in its place."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import Description, Joint, Light, Link, Shape
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.reading import Reading
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf_frames import Frame, FrameGraph, Scope
from bm_sensors.formats.sdf_includes import AbsentModelError, Includes, model_file, version_of
from bm_sensors.formats.sdf_looks import SUN, Materials, read_color, read_light
from bm_sensors.formats.sdf_robot import Mechanism
from bm_sensors.formats.sdf_shapes import (
    plane,
    read_flag,
    read_friction,
    read_geometry,
    read_inertial,
    read_pose,
    read_vector,
    resized,
)
from bm_sensors.formats.sdf_world import read_properties
from bm_sensors.formats.urdf import read_fittings, read_robot
from bm_sensors.formats.xml_file import Element, Vector

_BUILT_IN = re.compile(r".*/(ground[ _]plane|sun)(/\d+|/tip)?/?", re.IGNORECASE)
_GROUND_SIDE = 100.0
_LEFT_OUT = ("actor", "population", "road")


def read_sdf(path: Path, locator: Locator, xacro_args: Mapping[str, str] = {}) -> Description:
    """A world, a model or a model's folder.

    A lone model with joints, sensors or plug-ins is a `Robot`, whose links keep their own names.
    Other links are named `model::nested::link`, and hang from a nameless root.
    """
    reading = Reading(locator, path, gltf_y_up=False)
    refuse_unsupported(path)
    path = model_file(path, reading)
    root = reading.document(path, xacro_args)
    if root.tag not in ("sdf", "gazebo"):
        hint = "; give URDF files as `urdf`" if root.tag == "robot" else ""
        raise root.error(f"an SDF file's root element is <sdf>, not <{root.tag}>{hint}")
    world, *others = root.all("world") or [root]
    if world is root and not root.all("model", "include", "light", "actor"):
        raise root.error("the file has no <world> or <model>")
    for other in others:
        reading.warn(other, "only the first <world> is read")
    scene = _Scene(reading)
    scene.includes.check(root, path)
    scene.add_contents(world, Scope(version=version_of(root)), path.parent)
    for state in world.all("state"):
        with reading.collecting():
            scene.restore(state, "")
    read = scene.description(alone=world is root and len(root.all("model", "include")) == 1)
    if world is not root:
        read = replace(read, world=read_properties(root, world))
    return read


@dataclass(frozen=True)
class _Part:
    """A link, and for each of its shapes the frame that the shape's pose is given in."""

    link: Link
    element: Element
    references: Mapping[int, str]


class _Scene:
    """`base` is the folder of the file that holds the element."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._frames = FrameGraph()
        self._parts: list[_Part] = []
        self._scales: dict[str, Vector] = {}
        self.includes = Includes(reading)
        self._mechanism = Mechanism()
        self._materials = Materials(reading)
        self._lights: list[tuple[Light, str, Element]] = []  # with the frame of each one's pose

    def add_contents(self, parent: Element, scope: Scope, base: Path) -> None:
        for element in parent.children:
            with self._reading.collecting():
                if element.tag == "link":
                    self._add_link(element, scope, base)
                elif element.tag == "model":
                    self._add_model(element, None, scope, base)
                elif element.tag == "include":
                    self._include(element, scope, base)
                elif element.tag == "light":
                    self._add_light(element, None, scope, "")
                elif element.tag == "scene" and (color := read_color(element.find("ambient"))):
                    self._lights.append((Light("ambient", "ambient", color), "", element))
                elif element.tag in _LEFT_OUT:
                    self._leave_out(element)
        # Before version 1.7 a frame or joint could share its name with a link or model, which wins.
        taken = {element.get("name") for element in parent.all("link", "model")}
        for element in parent.all("frame", "joint"):
            with self._reading.collecting():
                name = scope.name(element.require("name"))
                if element.get("name") not in taken:
                    anchor = element.get("attached_to") or element.text_of("child")
                    self._frames.add_element(
                        name, element, scope, scope.name(anchor or "__model__")
                    )

    def _leave_out(self, element: Element) -> None:
        remark = f"<{element.tag}> '{element.get('name')}' is not supported, and is left out"
        self._reading.warn(element, remark)

    def _add_link(self, element: Element, scope: Scope, base: Path) -> None:
        name = scope.name(element.require("name"))
        self._frames.add_element(name, element, scope, scope.frame)
        references = {}

        def read(item: Element) -> Shape | None:
            if (geometry := read_geometry(item, base, self._reading)) is None:
                return None
            pose = item.find("pose")
            looks = self._materials.read(item.find("material"), base)
            shape = Shape(item.get("name"), geometry, read_pose(pose), *looks, read_friction(item))
            references[id(shape)] = scope.reference(pose, name)
            return shape

        link = Link(name, *self._reading.shapes(element, read), *read_inertial(element))
        self._parts.append(_Part(link, element, references))
        for light in element.all("light"):
            self._add_light(light, None, scope, name)

    def _add_light(
        self, element: Element, include: Element | None, scope: Scope, link: str
    ) -> None:
        pose = (include and include.find("pose")) or element.find("pose")
        light = replace(read_light(element, link), pose=read_pose(pose))
        self._lights.append((light, scope.reference(pose, link or scope.frame), element))

    def _place(self, model: Element, include: Element | None, scope: Scope, name: str) -> Scope:
        """Add a model's own frame, with an include's overrides, and return the model's scope."""
        name = scope.name((include and include.text_of("name")) or name or model.require("name"))
        inner = Scope(f"{name}::", name, scope.version)
        if include and read_flag(include, "merge"):
            inner = Scope(scope.prefix, f"{name}::__merged__", scope.version)
        pose = (include and include.find("pose")) or model.find("pose")
        placed = (include and include.text_of("placement_frame")) or model.get("placement_frame")
        parent = scope.reference(pose, scope.frame)
        frame = Frame(include or model, parent, read_pose(pose), inner.name(placed or "__model__"))
        self._frames.add(inner.frame, frame)
        return inner

    def _add_model(self, model: Element, include: Element | None, scope: Scope, base: Path) -> None:
        inner = self._place(model, include, scope, model.get("name"))
        self._mechanism.add_model(model, include, inner)
        if model.tag == "model":
            self.add_contents(model, inner, base)
            return
        links, joints = read_robot(model, self._reading)
        self._mechanism.add_urdf(model, joints, read_fittings(model, joints), inner)
        above = {joint.child: (inner.name(joint.parent), joint.origin) for joint in joints}
        for link in links:
            name = inner.name(link.name)
            self._frames.add(name, Frame(model, *above.get(link.name, (inner.frame, IDENTITY))))
            self._parts.append(_Part(replace(link, name=name), model, {}))

    def _include(self, include: Element, scope: Scope, base: Path) -> None:
        uri = include.child("uri")
        try:
            path, root = self.includes.open(uri, base)
        except AbsentModelError:
            built_in = _BUILT_IN.fullmatch("/" + unquote(uri.text.strip()))
            if built_in is None:
                raise
            if built_in[1].lower() != "sun":
                self._add_ground(include, scope)
            else:
                self._lights.append((SUN, "", include))
            return
        for element in include.children:
            if element.tag in ("experimental:params", "model_state"):
                self._reading.warn(element, f"<{element.tag}> is not applied")
        if model := root if root.tag == "robot" else root.find("model"):
            self._add_model(model, include, replace(scope, version=version_of(root)), path.parent)
        elif actor := root.find("actor"):
            self._leave_out(actor)
        elif light := root.find("light"):
            self._add_light(light, include, scope, "")
        else:
            raise uri.error(f"{path} has no <model> to include")

    def _add_ground(self, include: Element, scope: Scope) -> None:
        inner = self._place(include, include, scope, "ground_plane")
        name, ground = inner.name("link"), plane(_GROUND_SIDE, _GROUND_SIDE)
        self._frames.add(name, Frame(include, inner.frame, IDENTITY))
        visual = Shape("visual", ground, color=(0.8, 0.8, 0.8))
        self._parts.append(_Part(Link(name, (visual,), (Shape("collision", ground),)), include, {}))

    def restore(self, state: Element, prefix: str) -> None:
        """Apply a saved `<state>`, whose poses are all in the world's frame."""
        for element in state.all("insertions", "deletions"):
            if element.children:
                self._reading.warn(element, f"the <{element.tag}> of a <state> are not applied")
        for element in state.all("model", "link"):
            name = prefix + element.require("name").removeprefix(prefix)
            if name not in self._frames:
                continue
            if pose := element.find("pose"):
                self._frames.pin(name, read_pose(pose))
            if element.tag == "model":
                self._scales[name] = read_vector(element, "scale")
                if min(self._scales[name]) <= 0:
                    raise element.child("scale").error("a model's scale must be positive")
                self.restore(element, f"{name}::")

    def description(self, *, alone: bool) -> Description:
        # A model that failed to load would make every reference to it a second error.
        self._reading.raise_any()
        placed: list[tuple[Link, Pose]] = []
        for part in self._parts:
            with self._reading.collecting():
                link = part.link
                origin = self._frames.pose(link.name, part.element)
                visuals = tuple(self._in_link(shape, part) for shape in link.visuals)
                collisions = tuple(self._in_link(shape, part) for shape in link.collisions)
                placed.append((replace(link, visuals=visuals, collisions=collisions), origin))
        self._reading.raise_any()
        if alone and placed and self._mechanism.is_robot:
            robot = self._mechanism.robot(placed, self._frames, self._reading)
            return self._lit(robot, self._mechanism.scope)
        joints = [Joint(link.name, "fixed", "", link.name, origin) for link, origin in placed]
        read = self._reading.description([Link(""), *(link for link, _ in placed)], joints)
        return self._lit(replace(read, is_world=not alone), Scope())

    def _lit(self, read: Description, root: Scope) -> Description:
        poses, lights = read.rest_poses() if self._lights else {}, []
        for light, frame, element in self._lights:
            link = light.link.removeprefix(root.prefix)
            X_WL = self._frames.pose(root.frame, element) @ poses.get(link, IDENTITY)
            pose = X_WL.inverse() @ self._frames.pose(frame, element) @ light.pose
            lights.append(replace(light, link=link, pose=pose))
        return replace(read, lights=tuple(lights))

    def _in_link(self, shape: Shape, part: _Part) -> Shape:
        name = part.link.name
        reference = part.references.get(id(shape), name)
        if reference != name:
            X_WL, X_WR = (self._frames.pose(frame, part.element) for frame in (name, reference))
            shape = replace(shape, pose=X_WL.inverse() @ X_WR @ shape.pose)
        return resized(shape, self._scales.get(name.rpartition("::")[0], (1, 1, 1)))
