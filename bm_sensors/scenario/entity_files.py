"""Reads the links, joints and shapes of entities from the files that they name."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bm_sensors.core.errors import InputError, Problems, setting_error, under, unknown
from bm_sensors.core.resources import expand_home
from bm_sensors.formats.description import Description
from bm_sensors.formats.figure_files import FigureFiles
from bm_sensors.formats.locate import Files, Locator
from bm_sensors.formats.sdf.actors import ActorFile
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.shapes import Geometry, Shape
from bm_sensors.scenario.schema import ScenarioSettings
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.shape_settings import ShapeSettings

if TYPE_CHECKING:
    from bm_sensors.formats.mjcf.reader import MjcfFile

_MAX_SPAWNED = 32  # files and shapes that are kept for later spawns, besides the scenario's own


class EntityFiles:
    """Reads each of a scenario's files once, so that entities with one file share its meshes.

    Files are looked for from `base`, the scenario's folder, and in its `search_paths`.
    """

    def __init__(self, settings: ScenarioSettings, base: Path) -> None:
        folders = [base / expand_home(folder) for folder in settings.search_paths]
        for index, folder in enumerate(folders):
            if not folder.is_dir():
                raise setting_error(f"there is no folder {folder}", "search_paths", index)
        self.files = Files(Locator(folders, skip_missing=settings.skip_missing), base)
        self._descriptions: dict[tuple[object, ...], Description] = {}
        self._geometries: dict[str, tuple[Geometry, tuple[Path, ...]]] = {}
        self._actor_files: dict[tuple[object, ...], ActorFile] = {}
        self._mjcf_files: dict[tuple[object, ...], MjcfFile] = {}
        self._figures = FigureFiles()
        self._own: set[object] | None = None  # the keys of those from before the first spawn

    def for_spawn(self, trusted: bool) -> EntityFiles:
        """Return a reader for one spawn, which shares what this one and recent spawns have read.

        Unless it is `trusted`, it refuses xacro.
        """
        if self._own is None:
            self._own = {
                *self._descriptions,
                *self._geometries,
                *self._actor_files,
                *self._mjcf_files,
            }
        caches: tuple[dict[Any, Any], ...] = (
            self._descriptions,
            self._geometries,
            self._actor_files,
            self._mjcf_files,
        )
        for cache in caches:
            for key in [key for key in cache if key not in self._own][:-_MAX_SPAWNED]:
                del cache[key]
        locator = copy(self.files.locator)
        locator.expand_xacro = trusted
        reader = copy(self)
        reader.files = Files(locator, self.files.base)
        return reader

    def read_all(self, entities: Mapping[str, EntitySettings]) -> dict[str, Description]:
        """Return every entity's description, parents first. The errors of all are raised at once.

        A world comes without the robots that other entities take from it.
        """
        robots = [entity for entity in entities.values() if entity.model is not None]
        problems = Problems()
        descriptions = {}
        for name in _parents_first(entities):
            entity = entities[name]
            taken = [robot.model for robot in robots if self.is_world_of(entity, robot)]
            if taken:
                entity = entity.model_copy(update={"without": [*entity.without, *taken]})
            with problems.under("entities", name):
                descriptions[name] = self.read(name, entity)
        problems.raise_any()
        return descriptions

    def read(self, name: str, entity: EntitySettings) -> Description:
        """Return one entity's description. A root link that has no name takes the entity's."""
        if entity.urdf is not None:
            with under("urdf"):
                return self._urdf(self.resolve(entity.urdf), entity)
        if entity.sdf is not None:
            with under("sdf"):
                return _with_named_root(self._sdf(self.resolve(entity.sdf), entity), name)
        if entity.mjcf is not None:
            with under("mjcf"):
                return _with_named_root(self._mjcf(self.resolve(entity.mjcf), entity), name)
        for kind, source in (("map", entity.map), ("point_cloud", entity.point_cloud)):
            if source is not None:
                key = (kind, name, source.model_dump_json())
                if key not in self._descriptions:
                    with under(kind):
                        made = source.describe(name, self.files.locator, self.files.base)
                    self._descriptions[key] = made
                return self._descriptions[key]
        if entity.person is not None:
            with under("person"):
                return entity.person.describe(name, self.files, self._figures)
        if entity.shape is None:
            return Description((Link(name),))
        with under("shape"):
            geometry, files = self._geometry(entity.shape)
        shapes = (Shape(name, geometry),)
        return Description((Link(name, shapes, shapes),), files=files)

    def actors(self, entity: EntitySettings) -> ActorFile:
        """Return the actors of an entity's SDF file."""
        assert entity.sdf is not None
        path, locator = self.resolve(entity.sdf), self.files.locator
        key = (*_version(path), locator.expand_xacro, frozenset(entity.arguments.items()))
        if key not in self._actor_files:
            self._actor_files[key] = ActorFile(path, locator, entity.arguments, self._figures)
        return self._actor_files[key]

    def resolve(self, uri: str) -> Path:
        """Return the file at a path or URI of the scenario."""
        return self.files.locator.resolve(uri, self.files.base)

    def is_world_of(self, world: EntitySettings, robot: EntitySettings) -> bool:
        """Return whether `robot` is taken from the file that `world` has whole, however spelled."""
        is_whole = not world.given("model", "actor")
        return is_whole and robot.model is not None and self.have_one_file(world, robot)

    def have_one_file(self, one: EntitySettings, other: EntitySettings) -> bool:
        """Return whether two entities come from the same world file, however spelled."""
        if one.world_file is None or other.world_file is None:
            return False
        try:
            return (
                self.resolve(one.world_file).resolve() == self.resolve(other.world_file).resolve()
            )
        except InputError:
            return False  # reading the entity gives the cause

    def _urdf(self, path: Path, entity: EntitySettings) -> Description:
        choice = frozenset(entity.arguments.items())
        key = ("urdf", *_version(path), self.files.locator.expand_xacro, choice)
        if key not in self._descriptions:
            self._descriptions[key] = read_urdf(path, self.files.locator, entity.arguments)
        return self._descriptions[key]

    def _sdf(self, path: Path, entity: EntitySettings) -> Description:
        document = None
        if entity.model is None:
            file = self.actors(entity)
            if actor := entity.actor or file.lone_actor:
                return file.read(actor)
            document = file.document
        choice = (frozenset(entity.arguments.items()), entity.model, *entity.without)
        key = ("sdf", *_version(path), self.files.locator.expand_xacro, *choice)
        if key not in self._descriptions:
            self._descriptions[key] = read_sdf(
                path,
                self.files.locator,
                entity.arguments,
                model=entity.model,
                without=entity.without,
                document=document,
            )
        return self._descriptions[key]

    def _mjcf(self, path: Path, entity: EntitySettings) -> Description:
        from bm_sensors.formats.mjcf.reader import MjcfFile

        file = ("mjcf", *_version(path), entity.keyframe)
        key = (*file, entity.model, *entity.without)
        if file not in self._mjcf_files:
            skips = self.files.locator.skip_missing
            self._mjcf_files[file] = MjcfFile(path, entity.keyframe, skip_missing=skips)
        if key not in self._descriptions:
            self._descriptions[key] = self._mjcf_files[file].read(entity.model, entity.without)
        return self._descriptions[key]

    def _geometry(self, shape: ShapeSettings) -> tuple[Geometry, tuple[Path, ...]]:
        key = shape.model_dump_json()
        if key not in self._geometries:
            self._geometries[key] = shape.read(self.files.locator, self.files.base)
        return self._geometries[key]


def _version(path: Path) -> tuple[object, ...]:
    """Tells a file from what stood at its path when an earlier spawn read it."""
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size


def _with_named_root(description: Description, name: str) -> Description:
    root, *others = description.links
    if root.name:
        return description
    if any(link.name == name for link in others):
        raise setting_error(f"a link is also called '{name}'; rename the entity")
    joints = tuple(replace(joint, parent=joint.parent or name) for joint in description.joints)
    return replace(description, links=(replace(root, name=name), *others), joints=joints)


def _parents_first(entities: Mapping[str, EntitySettings]) -> list[str]:
    """Otherwise by name, so that the order in the file changes nothing."""
    parents: dict[str, list[str]] = {}
    for name, entity in sorted(entities.items()):
        parents[name] = []
        if entity.parent is not None:
            parent = entity.parent.partition("/")[0]
            if parent not in entities:
                cause = unknown("entity", parent, entities)
                raise setting_error(cause, "entities", name, "parent")
            parents[name].append(parent)
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = "the parents form a cycle: " + " -> ".join(cycle)
        raise setting_error(cause, "entities", cycle[0], "parent") from None
