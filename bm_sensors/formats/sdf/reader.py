"""SDF worlds and models. A robot becomes a tree; in all else, every link hangs from the root."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from bm_sensors.core.errors import InputError, unknown
from bm_sensors.core.frames import IDENTITY
from bm_sensors.formats.description import Description, EmbeddedRobot, Light, Robot
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf.frames import FrameGraph, Scope
from bm_sensors.formats.sdf.includes import Includes, model_file, version_of
from bm_sensors.formats.sdf.loose import can_be_pushed
from bm_sensors.formats.sdf.models import Model
from bm_sensors.formats.sdf.population import populate
from bm_sensors.formats.sdf.shapes import read_flag
from bm_sensors.formats.sdf.state import SavedState
from bm_sensors.formats.sdf.world import has_new_plugins, read_properties, scene_color
from bm_sensors.formats.xml.element import Element
from bm_sensors.formats.xml.xacro_expansion import ExpandedXml
from bm_sensors.geometry.links import Joint, Link

_MEMBERS = ("model", "include", "light", "road")
_MAX_NAMES = 8  # in a remark


def read_sdf(
    path: Path,
    locator: Locator,
    xacro_args: Mapping[str, str] = {},
    *,
    model: str | None = None,
    without: Collection[str] = (),
    document: ExpandedXml | None = None,
) -> Description:
    """Read an SDF world, a model or a model's folder.

    A lone model with joints, sensors or plug-ins is a `Robot`, whose links keep their own names.
    Other links are named `model::nested::link`, and hang from a nameless root.

    `model` takes one top-level model as a `Robot`, whose one entry in `robots` has its pose.
    `without` names top-level models to leave out. `document` is the file's XML, if that has been
    read already.
    """
    refuse_unsupported(path)
    context = ReadContext(locator, path, gltf_y_up=False)
    file = model_file(path, context)
    root = context.adopt(document).unread_copy() if document else context.document(file, xacro_args)
    if root.tag not in ("sdf", "gazebo"):
        hint = "; give URDF files as `urdf`" if root.tag == "robot" else ""
        raise root.error(f"an SDF file's root element is <sdf>, not <{root.tag}>{hint}")
    if not root.all("world", "model", "include", "light", "actor"):
        raise root.error("the file has no <world> or <model>")
    sdf = _SdfFile(root, file, context)
    if model is not None:
        return sdf.one_model(model)
    return sdf.all_but(without)


class _SdfFile:
    """The top-level models and lights of a file, placed but not yet read in full."""

    def __init__(self, root: Element, path: Path, context: ReadContext) -> None:
        self._root = root
        self._context = context
        self._world, *others = root.all("world") or [root]
        for other in others:
            context.warn(other, "only the first <world> is read")
            other.accept()
        self._properties = None if self._world is root else read_properties(root, self._world)
        self._frames = FrameGraph()
        self._includes = Includes(context)
        self._models: list[Model] = []
        self._names: set[tuple[bool, str]] = set()  # each with whether it is a light's
        self._state = SavedState()
        # The new Gazebo ignores a state that is left over from Gazebo Classic.
        if not has_new_plugins(root):
            for state in self._world.all("state"):
                self._state.add(state)

        # Each becomes an entity of its own, which accounts for its elements.
        self._actors = {actor.get("name"): actor for actor in self._world.all("actor")}
        for actor in self._actors.values():
            actor.accept()
        members = self._world.all(*_MEMBERS)
        for population in self._world.all("population"):
            members += populate(population)
        self._includes.check([*members, *self._state.insertions], path)
        scope = Scope(version=version_of(root), base=path.parent)
        self._declare(members, self._world, scope)
        for element in self._state.insertions:
            if (element.tag == "light", element.get("name")) not in self._names:
                self._add(element, scope)
        for name, pose in self._state.poses.items():
            self._frames.override_pose(name, pose)

    def _declare(self, members: list[Element], holder: Element, scope: Scope) -> None:
        for element in members:
            # Each model accounts for its own elements.
            element.accept()
            if not self._merge(element, scope):
                self._add(element, scope)
        for element in self._frames.frame_elements(holder):
            with self._context.collect_problems():
                self._frames.add_frame_element(element, scope)

    def _merge(self, include: Element, scope: Scope) -> bool:
        """If a world merges a model of models into itself, add them as its own."""
        if self._properties is None or include.tag != "include" or not read_flag(include, "merge"):
            return False
        model = self._includes.model(include, scope.base)
        if model is None or model.tag == "robot" or model.all("link"):
            return False
        path, root = self._includes.open(include, scope.base)
        inner = self._frames.add_model(model.require("name"), model, include, scope)
        inner = replace(inner, version=version_of(root), base=path.parent)
        self._context.checked_for_unread.append(model)
        self._declare(model.all(*_MEMBERS), model, replace(inner, static=model.flag("static")))
        return True

    def _add(self, element: Element, scope: Scope) -> None:
        name = self._includes.name_of(element, scope.base)
        if name in self._state.deletions:
            return
        model = Model(name, element, self._context.for_model(), self._frames, self._includes)
        is_classic = self._properties is not None and self._properties.classic
        if is_classic and element.tag != "light" and name in self._frames:
            remark = f"a second model '{name}' is left out, as in Gazebo Classic"
            self._context.warn(element, remark)
            return
        model.declare(scope)
        self._models.append(model)
        self._names.add((element.tag == "light", name))

    def _named(self, name: str) -> Model:
        models = {model.name: model for model in self._models if model.element.tag != "light"}
        if name not in models:
            raise self._world.error(unknown("model", name, models))
        return models[name]

    def _read(self, models: list[Model]) -> None:
        has_missing_models = any(model.context.has_missing_models for model in self._models)
        for model in models:
            model.context.has_missing_models = has_missing_models
            model.read_links(self._state)

    def one_model(self, name: str) -> Robot:
        """One model as a robot, whatever it holds."""
        model = self._named(name)
        self._read([model])
        self._context.merge(model.context)
        self._context.raise_any()
        if not model.links:
            raise model.element.error(f"the model '{name}' has no links, or cannot be found")
        robot = model.robot(self._context)
        placed = EmbeddedRobot(name, robot, model.pose(), model.is_loose)
        return replace(robot, world=self._properties, robots=(placed,))

    def all_but(self, without: Collection[str]) -> Description:
        """The whole file, less some of its models."""
        unwanted = [self._named(name) for name in without if name not in self._actors]
        models = [model for model in self._models if model not in unwanted]
        self._read(models)
        self._context.checked_for_unread.append(self._root)
        bodies = [model for model in self._models if model.element.tag != "light"]
        alone = self._properties is None and len(bodies) == 1
        if alone and bodies[0].links and bodies[0].builder.is_robot:
            return self._lone_robot(bodies[0])

        links = [placed for model in models for placed in model.links]
        joints = [Joint(link.name, "fixed", "", link.name, X_WL) for link, X_WL in links]
        bare = Description((Link(""), *(link for link, _ in links)), tuple(joints))
        lights = self._ambient_light()
        for model in models:
            lights += model.lights(bare, Scope(), self._state)
            self._context.merge(model.context)
        self._context.raise_any()
        robots = {}
        for model in models:
            robot = self._embedded(model)
            if robot:
                robots[model] = robot
        scenery = [model for model in models if model not in robots]
        for model in scenery:
            model.builder.accept_joints()
        loose = [model for model in scenery if self._properties and can_be_pushed(model)]
        held = [model for model in scenery if model not in loose]
        read = self._context.description(bare.links, bare.joints)
        return replace(
            read,
            world=self._properties,
            is_world=not alone,
            lights=lights,
            robots=tuple(robots.values()),
            loose=tuple(tuple(link.name for link, _ in model.links) for model in loose),
            is_loose_prop=alone and any(map(can_be_pushed, scenery)),
            unread=read.unread + self._loose_model_warnings(held),
        )

    def _lone_robot(self, model: Model) -> Robot:
        self._context.merge(model.context)
        self._context.raise_any()
        if not model.pose().close_to(IDENTITY):
            remark = "the entity's pose replaces the model's own <pose>, as spawning it would"
            self._context.warn(model.element.find("pose") or model.element, remark)
        robot = model.robot(self._context)
        for lamp in (other for other in self._models if other is not model):
            lights = lamp.lights(robot, model.builder.scope, self._state)
            robot = replace(robot, lights=robot.lights + lights)
        return robot

    def _embedded(self, model: Model) -> EmbeddedRobot | None:
        """The model as a robot, if it senses or drives. An error leaves it as scenery."""
        if not (model.links and model.builder.senses_or_drives):
            return None
        context = self._context.for_model()
        context.merge(model.context)
        try:
            return EmbeddedRobot(model.name, model.robot(context), model.pose(), model.is_loose)
        except InputError as error:
            self._context.warnings.append(f"{error}; so '{model.name}' is only scenery")
            return None

    def _ambient_light(self) -> tuple[Light, ...]:
        color = scene_color(self._world, "ambient", "ambient_light")
        if not color:
            return ()
        return (Light("ambient", "ambient", color),)

    def _loose_model_warnings(self, scenery: list[Model]) -> tuple[str, ...]:
        names = [model.name for model in scenery if model.is_loose]
        if not names or self._properties is None:
            return ()
        listed = ", ".join(names[:_MAX_NAMES])
        if len(names) > _MAX_NAMES:
            listed += f" and {len(names) - _MAX_NAMES} more"
        return (f"{self._root.file}: held in place, though not <static>: {listed}",)
