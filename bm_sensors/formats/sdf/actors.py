"""SDF actors: a skin or some links, which a script moves."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bm_sensors.core.errors import InputError, unknown
from bm_sensors.core.frames import Pose
from bm_sensors.formats.figure_files import FIGURE_SUFFIXES, FigureFiles
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf.actor_script import Actor, Playing, read_script, standing_script
from bm_sensors.formats.sdf.actor_skin import ActorSkin
from bm_sensors.formats.sdf.includes import Includes, model_file
from bm_sensors.formats.sdf.label_plugin import is_label_plugin, read_label, with_label
from bm_sensors.formats.sdf.links import LinkReader
from bm_sensors.formats.sdf.materials import MaterialReader
from bm_sensors.formats.sdf.shapes import read_pose
from bm_sensors.formats.sdf.world import is_classic
from bm_sensors.formats.xml.element import Element
from bm_sensors.formats.xml.xacro_file import read_expanded
from bm_sensors.geometry.links import Joint, Link
from bm_sensors.geometry.shapes import Shape


class ActorElement(NamedTuple):
    """An `<actor>` of a file in the folder `base`, and any `<include>` that brings it in."""

    actor: Element
    base: Path
    include: Element | None = None

    @property
    def has_skin(self) -> bool:
        """Whether it names a skin."""
        return self.actor.text_of("skin", "filename") not in ("", "__default__")


class ActorFile:
    """The actors of an SDF file, by name. Each is read in full when it is first asked for."""

    def __init__(
        self, path: Path, locator: Locator, xacro_args: Mapping[str, str], figures: FigureFiles
    ) -> None:
        refuse_unsupported(path)
        self._figures = figures
        self._context = ReadContext(locator, path, gltf_y_up=False)
        self._read: dict[str, Actor] = {}
        file = model_file(path, self._context)
        self.document = read_expanded(file, locator, xacro_args)
        self._root = root = self._context.adopt(self.document)
        world = root.find("world") or root
        self.actors = find_actors(world, file.parent, Includes(self._context))
        self.lone_actor: str | None = None  # its name, if the file holds nothing else
        if len(self.actors) == 1 and len(root.children) == 1 and world is root:
            (self.lone_actor,) = self.actors

    def read(self, name: str) -> Actor:
        """Return one actor."""
        if name not in self.actors:
            raise self._root.error(unknown("actor", name, self.actors))
        if name not in self._read:
            context = self._context.for_model()
            context.files += self._context.files
            found = self.actors[name]
            self._read[name] = read_actor(found, context, self._figures, classic=self._is_classic)
        return self._read[name]

    @cached_property
    def _is_classic(self) -> bool:
        return is_classic(self._root)


def find_actors(world: Element, base: Path, includes: Includes) -> dict[str, ActorElement]:
    """Return a world's actors by name, whether they are written out or included."""
    actors: dict[str, ActorElement] = {}
    for element in world.all("actor", "include"):
        found = ActorElement(element, base)
        if element.tag == "include":
            try:
                path, root = includes.open(element, base)
            except InputError:
                continue  # reading the models names it
            actor = root.find("actor")
            if actor is None or root.find("model"):
                continue
            found = ActorElement(actor, path.parent, element)
        name = (found.include and found.include.text_of("name")) or found.actor.require("name")
        if name in actors:
            raise element.error(f"a second actor is called '{name}'")
        actors[name] = found
    return actors


def read_actor(
    found: ActorElement, context: ReadContext, figures: FigureFiles, *, classic: bool
) -> Actor:
    """Read an actor. Its root link is nameless, and holds the skin."""
    actor, base, include = found
    context.checked_for_unread.append(include or actor)
    context.checked_for_unread.append(actor)
    actor.get("name")
    actor.find("static")  # which means nothing, as no force moves an actor
    pose = actor.find("pose")
    X_WA = read_pose((include and include.find("pose")) or pose)

    skin = None
    visuals: tuple[Shape, ...] = ()
    collisions: tuple[Shape, ...] = ()
    with context.collect_problems():
        suffix = Path(actor.text_of("skin", "filename")).suffix.lower()
        if found.has_skin and suffix in FIGURE_SUFFIXES:
            skin = ActorSkin(actor, base, context, figures, classic)
        elif found.has_skin:
            visuals = _rigid_skin(actor.child("skin"), base, context)
    if skin is None and found.has_skin and not visuals:
        for element in actor.all("skin", "animation"):
            element.accept()  # the cause is already noted
    choose = skin.choose if skin else lambda kind, distance: Playing()
    plugins = [*actor.all("plugin"), *(include.all("plugin") if include else ())]
    plugins = [plugin for plugin in plugins if not is_label_plugin(plugin)]
    if skin and plugins and not actor.find("script", "trajectory"):
        script = standing_script(X_WA, skin.for_plugin())
        context.warn(
            plugins[0], "no plug-in moves it, so it stands; `motion: {type: wander}` walks"
        )
    else:
        script = read_script(actor.find("script"), X_WA, choose, classic=classic)
    if not classic and (written := actor.find("script")) and not written.flag("auto_start", True):
        context.warn(written, "it starts despite <auto_start>, as in the new Gazebo")
    if skin:
        animation = skin.animation()
        visuals, collisions = (Shape("skin", animation.mesh),), (animation.body,)

    links, joints = [Link("", visuals, collisions)], []
    for element in actor.all("link"):
        with context.collect_problems():
            link, X_AL = _link(element, base, context)
            if any(link.name == other.name for other in links):
                raise element.error(f"a second link is called '{link.name}'")
            links.append(link)
            joints.append(Joint(link.name, "fixed", "", link.name, X_AL))
    label = read_label([actor, include])
    links = [with_label(link, label) for link in links]
    return Actor(**vars(context.description(links, joints)), script=script)


def _rigid_skin(skin: Element, base: Path, context: ReadContext) -> tuple[Shape, ...]:
    name, scale = skin.child("filename"), skin.value("scale", 1.0)
    mesh = context.mesh(name, name.text, base, (scale, scale, scale))
    return (Shape("skin", mesh),) if mesh else ()


def _link(element: Element, base: Path, context: ReadContext) -> tuple[Link, Pose]:
    X_AL = read_pose(element.find("pose"))
    reader = LinkReader(context, MaterialReader(context))
    return reader.read(element, element.require("name"), base, read_pose, lambda: X_AL), X_AL
