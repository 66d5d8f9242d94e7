"""One top-level model or light of an SDF file, with all that it nests and includes."""

from __future__ import annotations

from dataclasses import dataclass, replace

from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import Description, Light, Robot
from bm_sensors.formats.geometry_files import MissingFileError
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.sdf.extrusions import read_road
from bm_sensors.formats.sdf.frames import Frame, FrameGraph, Scope
from bm_sensors.formats.sdf.includes import Includes, built_in_name, version_of
from bm_sensors.formats.sdf.label_plugin import read_label, with_label
from bm_sensors.formats.sdf.links import LinkReader
from bm_sensors.formats.sdf.materials import SUN, MaterialReader, read_light
from bm_sensors.formats.sdf.robot import RobotBuilder
from bm_sensors.formats.sdf.shapes import plane, read_pose, resized
from bm_sensors.formats.sdf.state import SavedState
from bm_sensors.formats.urdf.reader import is_static, read_gazebo_elements, read_lights, read_robot
from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.shapes import Shape

_GROUND_SIDE = 100.0
_ROAD_COLOR = (0.25, 0.25, 0.25)


@dataclass(frozen=True)
class _Part:
    """A link. Unless it is `ready`, its shapes are read once every frame is known."""

    name: str
    element: Element
    scope: Scope
    ready: Link | None = None


class Model:
    """A model, a light or a road. Its frames join those of its world, which may refer to them."""

    def __init__(
        self,
        name: str,
        element: Element,
        context: ReadContext,
        frames: FrameGraph,
        includes: Includes,
    ) -> None:
        self.name = name
        self.element = element
        self.context = context
        self.builder = RobotBuilder()
        self.links: list[tuple[Link, Pose]] = []  # each with its pose in the world
        self._frames = frames
        self._includes = includes
        self._materials = MaterialReader(context)
        self._parts: list[_Part] = []
        self._labels: dict[str, int] = {}  # by link, from the innermost model that has one
        self._lights: list[tuple[Light, str, Element]] = []  # with the frame of each one's pose

    @property
    def is_loose(self) -> bool:
        """Whether Gazebo would let some of it fall or be pushed."""
        return any(not part.scope.static for part in self._parts)

    @property
    def is_wholly_loose(self) -> bool:
        """Whether none of it is static."""
        return not any(part.scope.static for part in self._parts)

    def declare(self, scope: Scope) -> None:
        """Add the model's frames to those of the world."""
        self.context.checked_for_unread.append(self.element)
        self._add(self.element, scope)

    def read_links(self, state: SavedState) -> None:
        """Read the shapes of the model's links, and place the links in the world."""
        reader = LinkReader(self.context, self._materials)
        for part in self._parts:
            with self.context.collect_problems():
                link = part.ready or self._read_link(part, reader)
                scale = state.scales.get(part.name.rpartition("::")[0], (1, 1, 1))
                visuals = tuple(resized(shape, scale) for shape in link.visuals)
                collisions = tuple(resized(shape, scale) for shape in link.collisions)
                link = replace(link, visuals=visuals, collisions=collisions)
                link = with_label(link, self._labels.get(part.name))
                self.links.append((link, self._frames.pose(part.name, part.element)))

    def pose(self) -> Pose:
        """Compute the pose of the model's own frame in the world."""
        return self._frames.pose(self.builder.scope.frame, self.element)

    def robot(self, context: ReadContext) -> Robot:
        """Build the model as a tree of links with their own names. `context` gets the warnings."""
        robot = self.builder.robot(self.links, self._frames, context)
        return replace(robot, lights=self.lights(robot, self.builder.scope, SavedState()))

    def lights(self, within: Description, root: Scope, state: SavedState) -> tuple[Light, ...]:
        """Pose the model's lights in the links of `within`, whose root is the frame of `root`."""
        if not self._lights:
            return ()
        poses = within.rest_poses()
        lights = []
        for light, frame, element in self._lights:
            with self.context.collect_problems():
                link = light.link.removeprefix(root.prefix)
                X_WL = self._frames.pose(root.frame, element) @ poses.get(link, IDENTITY)
                X_WS = self._frames.pose(frame, element) @ light.pose
                if not self._parts:
                    X_WS = state.light_poses.get(self.name, X_WS)
                lights.append(replace(light, link=link, pose=X_WL.inverse() @ X_WS))
        return tuple(lights)

    def _read_link(self, part: _Part, reader: LinkReader) -> Link:
        def in_world() -> Pose:
            return self._frames.pose(part.name, part.element)

        def in_link(pose: Element | None) -> Pose:
            reference = part.scope.reference(pose, part.name)
            if pose is None or reference == part.name:
                return read_pose(pose)
            return in_world().inverse() @ self._frames.pose(reference, pose) @ read_pose(pose)

        return reader.read(part.element, part.name, part.scope.base, in_link, in_world)

    def _add(self, element: Element, scope: Scope) -> None:
        with self.context.collect_problems():
            if element.tag == "link":
                self._add_link(element, scope)
            elif element.tag == "model":
                self._add_model(element, None, scope, scope)
            elif element.tag == "include":
                self._include(element, scope)
            elif element.tag == "light":
                self._add_light(element, None, scope, "")
            elif element.tag == "road":
                self._add_road(element, scope)

    def _add_link(self, element: Element, scope: Scope) -> None:
        name = scope.name(element.require("name"))
        self._frames.add_link(name, element, scope)
        self._parts.append(_Part(name, element, scope))
        for light in element.all("light"):
            self._add_light(light, None, scope, name)

    def _add_ready(self, link: Link, frame: Frame, scope: Scope) -> None:
        self._frames.add(link.name, frame)
        self._frames.propose_canonical(scope, link.name)
        self._parts.append(_Part(link.name, frame.element, scope, link))

    def _add_light(
        self, element: Element, include: Element | None, scope: Scope, link: str
    ) -> None:
        pose = (include and include.find("pose")) or element.find("pose")
        light = replace(read_light(element, link), pose=read_pose(pose))
        self._lights.append((light, scope.reference(pose, link or scope.frame), element))

    def _add_model(
        self, model: Element, include: Element | None, outer: Scope, source: Scope
    ) -> None:
        """`source` has the version and the folder of the file that holds `model`."""
        name = (include and include.text_of("name")) or model.require("name")
        static = is_static(model) if model.tag == "robot" else model.flag("static")
        if include:
            static = include.flag("static", default=static)
        inner = self._frames.add_model(name, model, include, outer)
        inner = replace(
            inner, version=source.version, base=source.base, static=static or outer.static
        )
        self.builder.add_model(model, include, inner)
        first = len(self._parts)
        if model.tag == "robot":
            self._add_urdf(model, inner)
        else:
            self._add_members(model, inner)
        self._label_parts(first, [model, include])

    def _label_parts(self, first: int, holders: list[Element | None]) -> None:
        label = read_label(holders)
        if label is not None:
            for part in self._parts[first:]:
                self._labels.setdefault(part.name, label)

    def _add_members(self, model: Element, inner: Scope) -> None:
        for element in model.all("link", "model", "include", "light"):
            self._add(element, inner)
        for element in self._frames.frame_elements(model):
            with self.context.collect_problems():
                self._frames.add_frame_element(element, inner)

    def _add_urdf(self, robot: Element, scope: Scope) -> None:
        links, joints = read_robot(robot, self.context)
        self.builder.add_urdf(robot, joints, read_gazebo_elements(robot, joints), scope)
        above = {joint.child: (scope.name(joint.parent), joint.origin) for joint in joints}
        for link in links:
            frame = Frame(robot, *above.get(link.name, (scope.frame, IDENTITY)))
            self._add_ready(replace(link, name=scope.name(link.name)), frame, scope)
        for joint in joints:
            name, child = scope.name(joint.name), scope.name(joint.child)
            if name not in self._frames:
                self._frames.add(name, Frame(robot, child, IDENTITY, attached_to=child))
        for light in read_lights(robot):
            carrier = scope.name(light.link)
            self._lights.append((replace(light, link=carrier), carrier, robot))

    def _include(self, include: Element, scope: Scope) -> None:
        try:
            path, root = self._includes.open(include, scope.base)
        except MissingFileError:
            _accept_inside(include)
            if not self._add_built_in(include, scope):
                self.context.has_missing_models = True
                raise
            return
        model = self._includes.model(include, scope.base)
        if model:
            # What the include overrides is not left unread.
            model.find("pose")
            self.context.checked_for_unread.append(model)
            self._add_model(
                model, include, scope, Scope(version=version_of(root), base=path.parent)
            )
        elif light := root.find("light"):
            light.find("pose")
            include.find("name")
            self.context.checked_for_unread.append(light)
            self._add_light(light, include, scope, "")
        elif root.find("actor"):
            _accept_inside(include)  # it becomes an entity of its own
            if scope.prefix:
                self.context.checked_for_unread.append(root)
        else:
            raise include.child("uri").error(f"{path} has no <model> to include")

    def _add_built_in(self, include: Element, scope: Scope) -> bool:
        """Add Gazebo's own sun or ground plane, if the absent model is one of those."""
        name = built_in_name(include)
        if name == "sun":
            self._lights.append((SUN, "", include))
        elif name:
            inner = self._frames.add_model(include.text_of("name") or name, include, include, scope)
            ground = plane(_GROUND_SIDE, _GROUND_SIDE)
            visual = Shape("visual", ground, color=(0.8, 0.8, 0.8))
            link = Link(inner.name("link"), (visual,), (Shape("collision", ground),))
            frame = Frame(include, inner.frame, IDENTITY)
            self._add_ready(link, frame, replace(inner, static=True))
            self._label_parts(len(self._parts) - 1, [include])
        return bool(name)

    def _add_road(self, road: Element, scope: Scope) -> None:
        inner = self._frames.add_model(road.require("name"), road, None, scope)
        mesh = read_road(road, self.context)
        if mesh is None:
            return
        strip = Shape("road", mesh, color=_ROAD_COLOR)
        link = Link(inner.name("road"), (self._materials.apply_visual(strip, road, scope.base),))
        self._add_ready(link, Frame(road, inner.frame, IDENTITY), replace(inner, static=True))


def _accept_inside(include: Element) -> None:
    """An include that brings in no model leaves nothing more to be said of its overrides."""
    include.get("merge")
    for child in include.children:
        child.accept()
