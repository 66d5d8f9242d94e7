"""The instance ids and classes that all sensors' labels share.

An instance is an entity, or one model of an SDF world, called `ENTITY/MODEL`. Its id is a hash of
that name alone, so it does not change with order, colour or the rest of the scene.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Ints
from bm_sensors.core.errors import Problems, setting_error, under, unknown
from bm_sensors.core.resources import share_folder
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.locate import Files
from bm_sensors.formats.yaml_file import read_yaml
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.surface import Sees
from bm_sensors.world.model import PlacedLink, WorldModel

UNLABELLED = "unlabelled"
_LARGEST_ID = 2**31 - 1


class LabelSettings(Settings):
    """The classes and ids in sensors' `ground_truth`."""

    taxonomy: str | None = None
    """A taxonomy file. By default the shipped `taxonomy.yaml`."""
    classes: dict[str, str] = Field(default={})
    """By a pattern of instance names, such as `hall/*Shelf*`. The first match overrides `class`."""
    instance_ids: dict[str, Annotated[int, Field(ge=1, le=_LARGEST_ID)]] = Field(default={})
    """By instance name, an id in place of the name's hash."""


class Taxonomy(Settings):
    """A taxonomy file."""

    name: str = Field(min_length=1)
    """Recorded with the labels."""
    version: int | str
    """Recorded with the labels. Change it whenever the classes change."""
    classes: dict[str, Annotated[int, Field(ge=1, le=65_535)]]
    """By name, each class's id."""


@dataclass(frozen=True, eq=False)
class Instance:
    """One labelled thing: an entity, or a model of an SDF world."""

    name: str
    id: int
    category: str
    class_id: int
    links: tuple[PlacedLink, ...]  # the first gives its pose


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
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big") % _LARGEST_ID + 1


class Labels:
    """The instances of a scene, their classes, and what each sensor's labels mean.

    `worlds` names the entities whose models are instances of their own. `declarations` holds, by
    sensor, what `SensorSettings.label_declaration` gives. The settings may also name the entities
    that come `later`. After a change that is None, and they may name anything.
    """

    def __init__(
        self,
        settings: LabelSettings,
        model: WorldModel,
        scene: Scene,
        files: Files,
        worlds: Collection[str],
        declarations: Mapping[str, LabelDeclaration | None],
        later: Collection[str] | None = (),
    ) -> None:
        self._settings = settings
        self._model = model
        self._scene = scene
        self._files = files
        self._worlds = worlds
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
            "taxonomy": self.taxonomy.model_dump(),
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

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """The scenario's taxonomy, read and checked."""
        with under("labels", "taxonomy"):
            shipped = share_folder() / "config" / "taxonomy.yaml"
            document = read_yaml(self._files.find(self._settings.taxonomy or str(shipped)))
            with document.locating():
                taxonomy = validate(Taxonomy, document.data)
                owners: dict[int, str] = {}
                for name, number in taxonomy.classes.items():
                    if name == UNLABELLED:
                        raise setting_error("this name is kept for the id 0", "classes", name)
                    if owners.setdefault(number, name) != name:
                        cause = f"the id {number} already belongs to '{owners[number]}'"
                        raise setting_error(cause, "classes", name)
        return taxonomy

    @cached_property
    def instances(self) -> tuple[Instance, ...]:
        """Every instance that rays can meet, sorted by name."""
        settings = self._settings
        groups = self._groups()
        problems = Problems()
        self._check_names(groups, problems)
        problems.raise_any()
        found: dict[int, Instance] = {}
        for name, links in sorted(groups.items()):
            category = self.category_of(links[0], self._model)
            if category not in self.taxonomy.classes:
                category = UNLABELLED  # a figure, in a taxonomy without people
            number = settings.instance_ids.get(name, hashed_id(name))
            class_id = self.taxonomy.classes.get(category, 0)
            instance = Instance(name, number, category, class_id, tuple(links))
            first = found.setdefault(number, instance)
            if first is not instance:
                given = [n for n in (name, first.name) if n in settings.instance_ids]
                key: tuple[str, ...] = ("entities", links[0].entity)
                if given:
                    key = ("labels", "instance_ids", given[0])
                with problems.under(*key):
                    cause = f"'{first.name}' and '{name}' have the same instance id, {number}"
                    raise setting_error(cause + "; give one another under labels.instance_ids")
        problems.raise_any()
        return tuple(found.values())

    def category_of(self, link: PlacedLink, model: WorldModel) -> str:
        """Return the class of a link's instance, whether or not the taxonomy has it."""
        name, patterns = self.instance_name(link), self._settings.classes.items()
        chosen = (category for pattern, category in patterns if fnmatchcase(name, pattern))
        return next(chosen, model.entities[link.entity].category or UNLABELLED)

    def instance_name(self, link: PlacedLink) -> str:
        """Return the name of the instance that a link belongs to."""
        model, nested, _ = link.link.name.partition("::")
        return f"{link.entity}/{model}" if nested and link.entity in self._worlds else link.entity

    def _groups(self) -> dict[str, list[PlacedLink]]:
        groups = defaultdict(list)
        for link in self._model.links():
            groups[self.instance_name(link)].append(link)
        return {name: links for name, links in groups.items() if any(map(self._is_seen, links))}

    def _is_seen(self, link: PlacedLink) -> bool:
        return bool(link.link.visuals or (self._of_collisions and link.link.collisions))

    def _check_names(self, names: Collection[str], problems: Problems) -> None:
        taxonomy, settings = self.taxonomy, self._settings
        known = [*taxonomy.classes, UNLABELLED]
        written = {
            ("entities", name, "class"): entity.settings.category
            for name, entity in self._model.entities.items()
        }
        written |= {("labels", "classes", key): c for key, c in settings.classes.items()}
        for key, category in written.items():
            with problems.under(*key):
                if category is not None and category not in known:
                    where = f"in the taxonomy {taxonomy.name} {taxonomy.version} (labels.taxonomy)"
                    raise setting_error(f"{where}, " + unknown("class", category, known))
        if self._later is None:
            return
        names = [*names, *self._later]
        for pattern in settings.classes:
            with problems.under("labels", "classes", pattern):
                if not any(fnmatchcase(name, pattern) for name in names):
                    raise setting_error(unknown("instance", pattern, names))
        for name in settings.instance_ids:
            with problems.under("labels", "instance_ids", name):
                if name not in names:
                    raise setting_error(unknown("instance", name, names))

    def _by_surface(self, sees: Sees) -> tuple[Ints, Ints]:
        """Return instance and class ids by surface. Each ends with the 0 that a miss, -1, takes."""
        if sees not in self._ids:
            by_link = {link: instance for instance in self.instances for link in instance.links}
            owners = [by_link[surface.link] for surface in self._scene.view(sees).surfaces]
            self._ids[sees] = (
                np.array([*(owner.id for owner in owners), 0], np.int32),
                np.array([*(owner.class_id for owner in owners), 0], np.uint16),
            )
        return self._ids[sees]
