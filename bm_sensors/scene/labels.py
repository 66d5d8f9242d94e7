"""The instance ids and classes that all sensors' labels share.

An instance is an entity, one model of an SDF world, called `ENTITY/MODEL`, or a part of either that
has a class of its own. Its id is a hash of its name alone, so it does not change with order, colour
or the rest of the scene.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.core.errors import Key, Problems, setting_error, unknown
from bm_sensors.scene.labelling.labeller import LARGEST_ID, Label, LabelledShape, Labeller
from bm_sensors.scene.labelling.names import link_names, matches
from bm_sensors.scene.labelling.taxonomy import UNLABELLED, Taxonomy, with_gazebo_labels
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.surface import Sees
from bm_sensors.truth.records import Anchor
from bm_sensors.world.model import PlacedLink, WorldModel


@dataclass(frozen=True, eq=False)
class Instance:
    """One labelled thing."""

    name: str
    id: int
    category: str
    class_id: int
    anchor: Anchor  # its pose: of its first link or, within a link, of its shape


class _Found(NamedTuple):
    """An instance that has yet to get its ids."""

    label: Label
    entity: str
    anchor: Anchor


@dataclass(frozen=True)
class Product:
    """What one topic of a sensor's ground truth means."""

    frame: str
    unit: str
    time: str
    visibility: str


@dataclass(frozen=True)
class LabelDeclaration:
    """The labels that one sensor makes, by the suffixes of their topics, and the shapes it sees."""

    products: Mapping[str, Product]
    sees: Sees = "visuals"


def hashed_id(name: str) -> int:
    """Return the id that an instance of this name has by default, from 1 to 2³¹ − 1."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big") % LARGEST_ID + 1


class Labels:
    """The instances of a scene, their classes, and what each sensor's labels mean.

    `declarations` holds, by sensor, what `SensorSettings.label_declaration` gives. The settings may
    also name the entities that come `later`. After a change that is None, they may name anything,
    and the classes keep the ids that they had `before`.
    """

    def __init__(
        self,
        labeller: Labeller,
        model: WorldModel,
        scene: Scene,
        declarations: Mapping[str, LabelDeclaration | None],
        later: Collection[str] | None = (),
        before: Labels | None = None,
    ) -> None:
        self.labeller = labeller
        self._settings = settings = labeller.settings
        self._model = model
        self._scene = scene
        self._earlier = before.taxonomy if before and before.products else None
        self._later = later
        declared = {sensor: own for sensor, own in declarations.items() if own}
        self.products: Mapping[str, Mapping[str, Product]] = {
            sensor: own.products for sensor, own in declared.items()
        }
        self._of_collisions = any(own.sees == "collisions" for own in declared.values())
        self._ids: dict[Sees, tuple[Ints, Ints]] = {}
        # In a scenario that makes no use of labels, a `class` is free text and is not checked.
        if declared or settings.model_fields_set:
            _ = self.instances

    def instance_ids(self, surface: Ints, sees: Sees = "visuals") -> Ints:
        """Return int32 instance ids for `Hits.surface`. A miss gives 0."""
        return self._by_surface(sees)[0].take(surface)

    def class_ids(self, surface: Ints, sees: Sees = "visuals") -> Ints:
        """Return uint16 class ids for `Hits.surface`. A miss gives 0, as does a lack of a class."""
        return self._by_surface(sees)[1].take(surface)

    def legend(self) -> dict[str, Any]:
        """Return the content of `/truth/labels`."""
        return {
            "taxonomy": self.taxonomy.model_dump(exclude={"synonyms"}),
            "instances": [
                {"id": i.id, "name": i.name, "class": i.category, "class_id": i.class_id}
                for i in self.instances
            ],
            "sensors": {
                sensor: {
                    suffix: asdict(product) | {"capability": f"/{sensor}/capability"}
                    for suffix, product in products.items()
                }
                for sensor, products in sorted(self.products.items())
            },
        }

    def owners(self, sees: Sees = "visuals") -> list[int]:
        """Return for each of the scene's surfaces the place of its instance in `instances`."""
        places = {instance.name: place for place, instance in enumerate(self.instances)}
        owners = []
        for surface in self._scene.view(sees).surfaces:
            entity = self._model.entities[surface.link.entity]
            shape = self.labeller.shapes(entity, surface.link, sees)[id(surface.shape)]
            owners.append(places[shape.pieces[surface.piece].label.instance])
        return owners

    def instance_labels(self) -> list[tuple[str, Label]]:
        """Return the name and the label of each instance."""
        return [(instance.name, self._found[instance.name].label) for instance in self.instances]

    def parts(self) -> list[tuple[str, Label]]:
        """Return the full name and the label of each shape, or of each part of its mesh."""
        parts = (part for _, shape in self._shapes() for part in shape.parts)
        return sorted({names[-1]: label for names, label in parts}.items())

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """The scenario's taxonomy, with a class for each number of Gazebo's that has no other."""
        numbers = self._gazebo_numbers - {0, *self._settings.gazebo}
        labels = {self.labeller.gazebo_class(number): number for number in numbers}
        taxonomy = self._earlier or self.labeller.taxonomy
        return with_gazebo_labels(taxonomy, labels, displace=self._earlier is None)

    @cached_property
    def instances(self) -> tuple[Instance, ...]:
        """Every instance that rays can meet, sorted by name."""
        settings = self._settings
        problems = Problems()
        self._check_classes(problems)
        if self._later is not None:
            self._check_names(self._later, problems)
        problems.raise_any()
        found: dict[int, Instance] = {}
        for name, (label, entity, anchor) in sorted(self._found.items()):
            category = label.category
            if category not in self.taxonomy.classes:
                category = UNLABELLED  # a figure, in a taxonomy without people
            number = settings.instance_ids.get(name, hashed_id(name))
            class_id = self.taxonomy.classes.get(category, 0)
            instance = Instance(name, number, category, class_id, anchor)
            first = found.setdefault(number, instance)
            if first is not instance:
                given = [n for n in (name, first.name) if n in settings.instance_ids]
                key: tuple[str, ...] = ("entities", entity)
                if given:
                    key = ("labels", "instance_ids", given[0])
                with problems.under(*key):
                    cause = f"'{first.name}' and '{name}' have the same instance id, {number}"
                    raise setting_error(cause + "; give one another under labels.instance_ids")
        problems.raise_any()
        return tuple(found.values())

    def _shapes(self) -> Iterator[tuple[PlacedLink, LabelledShape]]:
        kinds: list[Sees] = ["visuals", "collisions"] if self._of_collisions else ["visuals"]
        for entity in self._model.entities.values():
            for sees in kinds:
                for link in entity.links.values():
                    for shape in self.labeller.shapes(entity, link, sees).values():
                        yield link, shape

    @cached_property
    def _gazebo_numbers(self) -> set[int]:
        links = (link.link for link in self._model.links())
        shapes = (shape for link in links for shape in (*link.visuals, *link.collisions))
        return {shape.label for shape in shapes if shape.label is not None}

    @cached_property
    def _found(self) -> dict[str, _Found]:
        first_links: dict[str, PlacedLink] = {}
        for link in self._model.links():
            for name in link_names(self._model.entities[link.entity], link):
                first_links.setdefault(name, link)
        found = {}
        for link, shape in self._shapes():
            for label, _ in shape.pieces:
                name = label.instance
                if name in first_links:
                    found[name] = _Found(label, link.entity, first_links[name].anchor)
                elif name not in found:
                    found[name] = _Found(label, link.entity, link.anchor_of(shape.shape))
        return found

    def _check_classes(self, problems: Problems) -> None:
        taxonomy, settings = self.taxonomy, self._settings
        known = [*taxonomy.classes, UNLABELLED]
        written: dict[Key, str | None] = {
            ("entities", name, "class"): entity.settings.category
            for name, entity in self._model.entities.items()
        }
        written |= {("labels", "classes", key): c for key, c in settings.classes.items()}
        written |= {("labels", "gazebo", key): c for key, c in settings.gazebo.items()}
        written |= {("labels", "separate", key): c for key, c in enumerate(settings.separate)}
        for key, category in written.items():
            with problems.under(*key):
                if category is not None and category not in known:
                    where = f"in the taxonomy {taxonomy.name} {taxonomy.version} (labels.taxonomy)"
                    raise setting_error(f"{where}, " + unknown("class", category, known))

    def _check_names(self, later: Collection[str], problems: Problems) -> None:
        """Refuse a setting that applies to nothing, unless it may apply to a `later` entity."""
        settings = self._settings
        paths = [names for _, shape in self._shapes() for names, _ in shape.parts]
        matched = {pattern for names in paths for pattern in self.labeller.patterns_of(names)}
        for pattern in settings.classes:
            if pattern in matched or any(matches(n, pattern.split("/")[0], True) for n in later):
                continue
            with problems.under("labels", "classes", pattern):
                cause = unknown("instance", pattern, {*later, *(n for path in paths for n in path)})
                raise setting_error(f"{cause} (`bm-sensors labels --all` lists the names)")
        for name in settings.instance_ids:
            with problems.under("labels", "instance_ids", name):
                if name not in self._found and name.split("/")[0] not in later:
                    raise setting_error(unknown("instance", name, [*self._found, *later]))
        if later:
            return
        for number in sorted(settings.gazebo.keys() - self._gazebo_numbers):
            with problems.under("labels", "gazebo", number):
                raise setting_error(f"no label plug-in gives the number {number}")
        in_use = {found.label.category for found in self._found.values()}
        for index, category in enumerate(settings.separate):
            with problems.under("labels", "separate", index):
                if category in self.taxonomy.classes and category not in in_use:
                    raise setting_error(f"nothing has the class '{category}'")

    def _by_surface(self, sees: Sees) -> tuple[Ints, Ints]:
        """Return instance and class ids by surface. Each ends with the 0 that a miss, -1, takes."""
        if sees not in self._ids:
            owners = [self.instances[place] for place in self.owners(sees)]
            self._ids[sees] = (
                np.array([*(owner.id for owner in owners), 0], np.int32),
                np.array([*(owner.class_id for owner in owners), 0], np.uint16),
            )
        return self._ids[sees]
