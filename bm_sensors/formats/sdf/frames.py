"""The named frames of an SDF file, whose poses may refer to each other in any order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import IDENTITY, WORLD, Pose
from bm_sensors.formats.read_context import UnknownFrameError
from bm_sensors.formats.sdf.shapes import read_flag, read_pose
from bm_sensors.formats.xml.element import Element

MAX_CHAIN = 200
_Trail = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Scope:
    """The inside of a model or of the world: the prefix of its names, and its own frame."""

    prefix: str = ""
    frame: str = ""
    version: tuple[int, ...] = (1, 7)  # of the format, in the file that holds the model
    base: Path = Path()  # that file's folder
    static: bool = False  # whether this model, or one around it, is <static>
    merged_into: tuple[str, ...] = ()  # the frames of the models that take its links as their own

    def name(self, local: str) -> str:
        """Return the full name of what this scope calls `local`."""
        if local == "__model__":
            return self.frame
        if local == "world" and not self.prefix:
            return ""
        return self.prefix + local.removesuffix("::__model__")

    def reference(self, pose: Element | None, default: str) -> str:
        """Name the frame that a `<pose>` is given in.

        The attribute is `relative_to`, and was `frame` before version 1.7.
        """
        local = pose and (pose.get("relative_to") or pose.get("frame"))
        if local:
            return self.name(local)
        return default


@dataclass(frozen=True)
class Frame:
    """A named frame. `pose` places it in `parent` or, if given, the frame `placed` inside it."""

    element: Element
    parent: str
    pose: Pose
    placed: str | None = None
    attached_to: str | None = None  # the frame that it moves with, unless it is a link or a model


class FrameGraph:
    """The frames of a file by their full names. The root's name is empty."""

    def __init__(self) -> None:
        self._frames: dict[str, Frame] = {}
        self._saved: dict[str, Pose] = {}
        self._known: dict[tuple[str, str], Pose] = {}
        self._first_links: dict[str, str] = {}  # of each model
        self._first_models: dict[str, str] = {}
        self._models: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._frames

    def add(self, name: str, frame: Frame) -> None:
        """Add a frame, whose name must be new."""
        first = self._frames.setdefault(name, frame)
        if first is not frame:
            place = f"{first.element.file}:{first.element.line}"
            raise frame.element.error(f"the name '{name}' is already used at {place}")

    def add_model(self, name: str, model: Element, include: Element | None, outer: Scope) -> Scope:
        """Add a model's own frame, with an include's overrides, and return the model's scope."""
        inner = replace(
            outer, prefix=f"{outer.name(name)}::", frame=outer.name(name), merged_into=()
        )
        merges = include is not None and read_flag(include, "merge")
        if merges:
            frame = outer.name(f"_merged__{name}__model__")
            inner = replace(outer, frame=frame, merged_into=(*outer.merged_into, outer.frame))
        pose = (include and include.find("pose")) or model.find("pose")
        placed = model.get("placement_frame") or "__model__"
        if include and include.text_of("placement_frame"):
            placed = include.text_of("placement_frame")
        canonical = None
        if model.get("canonical_link"):
            canonical = inner.name(model.get("canonical_link"))
        parent = outer.reference(pose, outer.frame)
        own = Frame(include or model, parent, read_pose(pose), inner.name(placed), canonical)
        self.add(inner.frame, own)
        self._models.add(inner.frame)
        if merges and canonical:
            self.propose_canonical(outer, canonical)
        for holder in (outer.frame, *outer.merged_into):
            self._first_models.setdefault(holder, inner.frame)
        return inner

    def add_link(self, name: str, link: Element, scope: Scope) -> None:
        """Add the frame of a `<link>`."""
        pose = link.find("pose")
        self.add(name, Frame(link, scope.reference(pose, scope.frame), read_pose(pose)))
        self.propose_canonical(scope, name)

    def propose_canonical(self, scope: Scope, link: str) -> None:
        """Make a link the canonical one of its model, if that has no other."""
        for model in (scope.frame, *scope.merged_into):
            self._first_links.setdefault(model, link)

    @staticmethod
    def frame_elements(holder: Element) -> list[Element]:
        """List the `<frame>` and `<joint>` elements that define frames of their own.

        Before version 1.7 one may share its name with a link or model, which then wins.
        """
        taken = {element.get("name") for element in holder.all("link", "model")}
        return [other for other in holder.all("frame", "joint") if other.get("name") not in taken]

    def add_frame_element(self, element: Element, scope: Scope) -> None:
        """Add a `<frame>` or the frame of a `<joint>`."""
        anchor = scope.name(element.get("attached_to") or element.text_of("child") or "__model__")
        pose = element.find("pose")
        frame = Frame(element, scope.reference(pose, anchor), read_pose(pose), attached_to=anchor)
        self.add(scope.name(element.require("name")), frame)

    def link_of(self, name: str, user: Element) -> str:
        """Name the link that a frame moves with, or the world. Errors point at `user`."""
        for _ in range(MAX_CHAIN):
            name = self._in_full(name)
            if name not in self._frames:
                if name.rpartition("::")[2] in ("", WORLD):
                    return WORLD
                raise self._unknown(name, user)
            anchor = self._frames[name].attached_to
            if anchor is None and name not in self._models:
                return name
            if anchor is None:
                anchor = self._first_links.get(name) or self._first_models.get(name)
            if anchor is None:
                raise UnknownFrameError(*user.error(f"the model '{name}' has no links").problems)
            name = anchor
        raise user.error(f"frames are attached to each other in a cycle, through '{name}'")

    def _in_full(self, name: str) -> str:
        """In Gazebo Classic a model may call its own link `model::link`, which scopes it twice."""
        outermost, _, rest = name.partition("::")
        if name not in self._frames and rest.startswith(f"{outermost}::") and rest in self._frames:
            return rest
        return name

    def _unknown(self, name: str, user: Element) -> UnknownFrameError:
        return UnknownFrameError(*user.error(unknown("frame", name, self._frames)).problems)

    def override_pose(self, name: str, X_root: Pose) -> None:
        """Override a frame's pose. Those that refer to it move with it."""
        if name in self._frames:
            self._saved[name] = X_root
        self._known.clear()

    def pose(self, name: str, user: Element, within: str = "", trail: _Trail = ()) -> Pose:
        """Compute the pose of a frame in its ancestor `within`, by default the root.

        An unknown name is reported at `user`. `trail` holds the frames on the way here.
        """
        name = self._in_full(name)
        if name == within:
            return IDENTITY
        if name in self._saved and not within:
            return self._saved[name]
        if name not in self._frames:
            if name.rpartition("::")[2] == "world" and not within:
                return IDENTITY
            raise self._unknown(name, user)
        frame = self._frames[name]
        step = name, within
        if step in self._known:
            return self._known[step]
        if step in trail:
            cycle = " -> ".join(visited for visited, _ in (*trail[trail.index(step) :], step))
            raise frame.element.error(f"poses are relative to each other in a cycle: {cycle}")
        if len(trail) > MAX_CHAIN:
            raise frame.element.error(f"more than {MAX_CHAIN} poses are relative to one another")
        trail = (*trail, step)
        pose = self.pose(frame.parent, frame.element, within, trail) @ frame.pose
        if frame.placed is not None:
            pose = pose @ self.pose(frame.placed, frame.element, name, trail).inverse()
        self._known[step] = pose
        return pose
