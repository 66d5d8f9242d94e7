"""Decides the instance and the class of each shape, or of each part of a mesh.

In order of precedence, a class comes from a pattern of `labels.classes`, from Gazebo's label
plug-in, from the words in a name if `labels.from_names` is set, or from the entity's `class`.
Whatever has the name that decided is the instance.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from bm_sensors.core.errors import under
from bm_sensors.core.resources import share_folder
from bm_sensors.core.settings import Settings
from bm_sensors.formats.locate import Files
from bm_sensors.geometry.animation import AnimatedMesh
from bm_sensors.geometry.mesh_parts import PartName, cut, part_names
from bm_sensors.geometry.shapes import Geometry, Mesh, Plane, Shape
from bm_sensors.scene.labelling.names import extended, link_names, matches, shape_name
from bm_sensors.scene.labelling.taxonomy import UNLABELLED, Taxonomy, read_taxonomy
from bm_sensors.scene.surface import Sees
from bm_sensors.world.model import Entity, PlacedLink

LARGEST_ID = 2**31 - 1
_CONTAINER = "building"  # the class whose parts are expected to have classes of their own

Origin = Literal["pattern", "gazebo", "name", "entity"]


class LabelSettings(Settings):
    """The classes and ids in sensors' `ground_truth`."""

    taxonomy: str | None = None
    """A taxonomy file. By default the shipped `taxonomy.yaml`."""
    classes: dict[str, str] = Field(default={})
    """By a pattern of the names that `bm-sensors labels --all` lists, such as `hall/*Shelf*`. Each
    match is an instance. The innermost match wins, and then the first. It overrides `class`."""
    from_names: bool = False
    """Give a class to what has none, by the words in the names of its models, links and meshes."""
    separate: list[str] = Field(default=[])
    """The classes in which each visual, and each unconnected solid of a mesh, is an instance."""
    gazebo: dict[Annotated[int, Field(ge=1, le=255, strict=False)], str] = Field(default={})
    """By the number that Gazebo's label plug-in gives, a class. By default the number is the id."""
    instance_ids: dict[str, Annotated[int, Field(ge=1, le=LARGEST_ID)]] = Field(default={})
    """By instance name, an id in place of the name's hash."""


class Label(NamedTuple):
    """An instance's name, its class, and where that class comes from."""

    instance: str
    category: str
    origin: Origin


class Piece(NamedTuple):
    """All of a shape, or the triangles of its mesh that belong to one instance."""

    label: Label
    geometry: Geometry


class LabelledShape(NamedTuple):
    """A shape's pieces. `parts` has each submesh and material: its names, and their label."""

    shape: Shape
    name: str
    parts: list[tuple[list[str], Label]]
    pieces: list[Piece]


class Labeller:
    """Applies a scenario's `labels` to links. Each link keeps its result."""

    def __init__(self, settings: LabelSettings, files: Files) -> None:
        self.settings = settings
        self.may_divide = bool(settings.classes or settings.from_names or settings.separate)
        self._files = files
        self._matching: dict[str, list[str]] = {}

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """The scenario's taxonomy file, read and checked."""
        with under("labels", "taxonomy"):
            shipped = share_folder() / "config" / "taxonomy.yaml"
            return read_taxonomy(self._files.find(self.settings.taxonomy or str(shipped)))

    def shapes(self, entity: Entity, link: PlacedLink, sees: Sees) -> dict[int, LabelledShape]:
        """Return a link's visuals or collision shapes with their labels, by `id` of the shape."""
        return link.derived((Labeller, sees), partial(self._shapes, entity, link, sees))

    def divide(self, entity: Entity, link: PlacedLink, shape: Shape, sees: Sees) -> list[Geometry]:
        """Return the geometry of each of a shape's pieces."""
        if not (self.may_divide and _is_divisible(shape.geometry)):
            return [shape.geometry]
        return [piece.geometry for piece in self.shapes(entity, link, sees)[id(shape)].pieces]

    def of_link(self, entity: Entity, link: PlacedLink) -> list[Label]:
        """Return the labels of a link as a whole, and of each model that it lies in."""
        names = link_names(entity, link)
        labels = [self._label(entity, names[: n + 1], n + 1, None) for n in range(len(names))]
        marked = {self._marked(entity, link, shape) for shape in link.link.visuals}
        if len(marked) == 1:
            labels.append(self._label(entity, names, len(names), marked.pop()))
        return labels

    def patterns_of(self, names: Sequence[str]) -> dict[str, int]:
        """Return the patterns that match any of a shape's names, each with the outermost one."""
        found: dict[str, int] = {}
        for depth, name in enumerate(names):
            if name not in self._matching:
                patterns = self.settings.classes
                self._matching[name] = [p for p in patterns if matches(name, p, not depth)]
            for pattern in self._matching[name]:
                found.setdefault(pattern, depth)
        return found

    def gazebo_class(self, number: int) -> str:
        """Return the class that a number of Gazebo's label plug-in stands for."""
        if not number:
            return UNLABELLED
        if number in self.settings.gazebo:
            return self.settings.gazebo[number]
        own = self.taxonomy.classes if self.settings.taxonomy else {}
        return next((name for name in own if own[name] == number), f"label_{number}")

    def _shapes(self, entity: Entity, link: PlacedLink, sees: Sees) -> dict[int, LabelledShape]:
        above = link_names(entity, link)
        found = {}
        for number, shape in enumerate(getattr(link.link, sees)):
            names = above
            if entity.settings.shape is None:  # whose one shape is the entity itself
                names = extended(above, [shape_name(shape, number, sees)])
            marked = self._marked(entity, link, shape)
            parts = {}
            for submesh, material in _parts_of(shape.geometry):
                own = extended(names, [submesh])
                path = extended(own, [material])
                parts[submesh, material] = path, self._label(entity, path, len(own), marked)
            labels = {part: label for part, (_, label) in parts.items()}
            pieces = self._pieces(shape.geometry, names[-1], labels)
            found[id(shape)] = LabelledShape(shape, names[-1], list(parts.values()), pieces)
        return found

    def _label(self, entity: Entity, names: list[str], telling: int, marked: Label | None) -> Label:
        """Label what has these names, of which the first `telling` may suggest a class.

        A material's name is not among those, as artists reuse materials on unrelated things.
        """
        own = Label(names[0], entity.category or UNLABELLED, "entity")
        patterns = self.patterns_of(names)
        if patterns:
            pattern = max(patterns, key=patterns.__getitem__)
            own = Label(names[patterns[pattern]], self.settings.classes[pattern], "pattern")
        is_stated = bool(patterns or (entity.category and not entity.description.is_world))
        if marked and not patterns and not (is_stated and marked.instance == own.instance):
            return marked
        if not self.settings.from_names or (is_stated and own.category != _CONTAINER):
            return own
        if entity.motion:
            telling = 1  # a robot's `bumper_box` is no box
        for name in names[names.index(own.instance) + is_stated : telling]:
            category = self.taxonomy.suggested_by(name.rpartition("/")[2])
            if category and category != _CONTAINER:
                return Label(name, category, "name")
            if category and own.category != _CONTAINER:
                own = Label(name, category, "name")
        return own

    def _marked(self, entity: Entity, link: PlacedLink, shape: Shape) -> Label | None:
        """The label of Gazebo's plug-in. A model's visuals of one number are one instance."""
        if shape.label is None:
            return None
        numbers = entity.root.derived(_numbers_within, partial(_numbers_within, entity))
        names = link_names(entity, link)
        model = _model_of(names)
        # The outermost name that holds nothing else, as a model may only wrap an <include>.
        whole = (name for name in names[: names.index(model) + 1] if len(numbers[name]) == 1)
        instance = next(whole, f"{model}/label_{shape.label}")
        return Label(instance, self.gazebo_class(shape.label), "gazebo")

    def _pieces(self, geometry: Geometry, name: str, labels: dict[PartName, Label]) -> list[Piece]:
        groups: dict[tuple[Label, bool], set[PartName]] = defaultdict(set)
        for part, label in labels.items():
            if label.category in self.settings.separate:
                groups[label._replace(instance=name), True].add(part)
            else:
                groups[label, False].add(part)
        label, separate = next(iter(groups))
        if not _is_divisible(geometry) or (len(groups) == 1 and not separate):
            return [Piece(label, geometry)]
        assert isinstance(geometry, Mesh)
        pieces = []
        solids: dict[str, int] = defaultdict(int)  # so far, by class
        for (label, separate), parts in groups.items():
            for mesh in cut(geometry, frozenset(parts), separate):
                own = label
                if separate:
                    solids[label.category] += 1
                    own = label._replace(
                        instance=f"{name}/{label.category}_{solids[label.category]}"
                    )
                pieces.append(Piece(own, mesh))
        return pieces


def _is_divisible(geometry: Geometry) -> bool:
    return isinstance(geometry, Mesh) and not isinstance(geometry, Plane | AnimatedMesh)


def _parts_of(geometry: Geometry) -> list[PartName]:
    if isinstance(geometry, Mesh) and _is_divisible(geometry):
        return part_names(geometry)
    return [("", "")]


def _model_of(names: Sequence[str]) -> str:
    """The innermost model among a link's names."""
    return names[max(len(names) - 2, 0)]


def _numbers_within(entity: Entity) -> dict[str, set[tuple[str, int | None]]]:
    """By name, the numbers that Gazebo's plug-in gives the visuals in it, each with its model."""
    numbers: dict[str, set[tuple[str, int | None]]] = defaultdict(set)
    for link in entity.links.values():
        names = link_names(entity, link)
        for shape in link.link.visuals or link.link.collisions:
            for name in names:
                numbers[name].add((_model_of(names), shape.label))
    return numbers
