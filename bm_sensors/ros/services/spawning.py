"""The service that spawns an entity from a URDF or SDF file, or from such a file's text."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Collection
from itertools import count
from pathlib import Path
from typing import Any

from simulation_interfaces.msg import Result
from simulation_interfaces.srv import SpawnEntity

from bm_sensors.core.errors import InputError
from bm_sensors.core.resources import own_ros_folder
from bm_sensors.core.settings import Name, Settings, Topic, validate
from bm_sensors.engine.engine import Engine
from bm_sensors.formats.description import Robot
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.formats.sdf.includes import model_file
from bm_sensors.formats.xml.element import Element, read_xml
from bm_sensors.ros.services.poses import world_pose
from bm_sensors.ros.services.results import RequestError, apply, failed
from bm_sensors.truth.commands import Spawn
from bm_sensors.world.contacts.ground import fixed_surfaces
from bm_sensors.world.entity import EntitySettings
from bm_sensors.world.model import WorldModel

_CODES = SpawnEntity.Response
_KEY_OF_ROOT = {"robot": "urdf", "sdf": "sdf", "gazebo": "sdf"}
_CODE_OF_KIND = {
    "xacro_forbidden": _CODES.UNSUPPORTED_FORMAT,
    "missing_asset": _CODES.MISSING_ASSETS,
    "unreadable_asset": _CODES.UNSUPPORTED_ASSETS,
}
_OTHER_FILES = (".stl", ".obj", ".ply", ".dae", ".gltf", ".glb", ".yaml", ".yml", ".json")


class _Names(Settings):
    name: Name | None = None
    entity_namespace: Topic | None = None


class SpawnService:
    """Answers `spawn_entity`. A robot gets the sensors and the drive of its Gazebo elements.

    `warn` is told what a spawn leaves out.
    """

    def __init__(self, engine: Engine, warn: Callable[[str], None]) -> None:
        self._engine = engine
        self._warn = warn

    def spawn(self, request: Any, response: Any) -> None:
        """`spawn_entity`."""
        if request.uri:
            response.entity_name = self._spawn_file(request, self._resolve(request.uri))
            return
        if not request.resource_string.strip():
            raise RequestError(_CODES.NO_RESOURCE, "give a uri or a resource_string")
        # Isolated sensors and recordings need a file. Truth names it, so its path must repeat.
        data = request.resource_string.encode()
        path = _stored_path(hashlib.sha256(data).hexdigest())
        is_new = _store(path, data)
        try:
            response.entity_name = self._spawn_file(request, path)
        except RequestError as error:
            if is_new:
                path.unlink(missing_ok=True)
            reason = str(error).replace(f"fetch {path}", "fetch FILE")
            raise RequestError(error.code, reason.replace(str(path), "resource_string")) from None

    def _resolve(self, uri: str) -> Path:
        try:
            return self._engine.scenario.entity_files.resolve(uri)
        except InputError as error:
            raise RequestError(Result.RESULT_NOT_FOUND, str(error)) from None

    def _spawn_file(self, request: Any, path: Path) -> str:
        """Return the name of the new entity."""
        engine = self._engine
        stamped = request.initial_pose
        pose = world_pose(engine, stamped.header.frame_id, stamped.pose, _CODES.INVALID_POSE)
        namespace = _namespace(request.entity_namespace)
        try:
            root = self._root_of(path)
            name = _name(request, root, engine.scenario.model.entities)
            keys: dict[str, Any] = {_KEY_OF_ROOT[root.tag]: str(root.file)}
            files = engine.scenario.entity_files.for_spawn(engine.scenario.settings.spawn_xacro)
            description = files.read(name, validate(EntitySettings, keys))
        except InputError as error:
            codes = (_CODE_OF_KIND[problem.kind] for problem in error.problems if problem.kind)
            raise RequestError(next(codes, _CODES.RESOURCE_PARSE_ERROR), str(error)) from None

        keys["pose"] = pose
        if isinstance(description, Robot) and (description.gazebo_elements or description.hardware):
            keys["import_sensors"] = True
        falls = description.is_loose_prop and _has_ground(engine.scenario.model)
        if falls:
            keys["motion"] = {"type": "dynamics"}
        warnings = apply(engine, Spawn(name, keys, namespace=namespace, trusted=False))
        if description.is_loose_prop and not falls:
            self._warn(f"'{name}' is held in place, though not <static>, as there is no ground")
        for warning in warnings:
            self._warn(str(warning).replace(str(_stored_path(path.name)), "resource_string"))
        return name

    def _root_of(self, path: Path) -> Element:
        """The root element of a file, or of a model's folder, if it is URDF or SDF."""
        try:
            refuse_unsupported(path)
        except InputError as error:
            raise RequestError(_CODES.UNSUPPORTED_FORMAT, str(error).partition(";")[0]) from None
        if path.suffix.lower() not in _OTHER_FILES:
            locator = self._engine.scenario.entity_files.files.locator
            root = read_xml(model_file(path, ReadContext(locator, path, gltf_y_up=False)))
            if root.tag in _KEY_OF_ROOT:
                return root
        raise RequestError(_CODES.UNSUPPORTED_FORMAT, f"{path}: it is neither URDF nor SDF")


def _has_ground(model: WorldModel) -> bool:
    """Whether it has any. To look beneath the prop would let a caller probe sealed scenery."""
    if any(entity.description.world for entity in model.entities.values()):
        return True
    surfaces = fixed_surfaces(model)
    return bool(surfaces.planes or len(surfaces.within(0j, 0.0).corners))


def _stored_path(name: str) -> Path:
    return (own_ros_folder() / "spawned" / name).absolute()


def _store(path: Path, data: bytes) -> bool:
    """Write a file that other runs may share, and return whether it was not there yet."""
    try:
        if path.is_file() and path.read_bytes() == data:
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise failed(f"cannot keep the text in {path.parent}: {error.strerror}") from None
    return True


def _name(request: Any, root: Element, taken: Collection[str]) -> str:
    """The name that was asked for, or else the file's own, made unique if the request allows."""
    name: str = request.name
    if not name:
        name = next(iter(root.all("model", "actor", "light", "world")), root).get("name")
        if request.allow_renaming:
            words = re.findall("[A-Za-z0-9]+", name)
            name = "_".join(words).lstrip("0123456789_")[:90] or "entity"
    if not name:
        raise RequestError(_CODES.NAME_INVALID, "give a name, as the resource has none")
    _check({"name": name}, _CODES.NAME_INVALID)
    if name not in taken:
        return name
    if not request.allow_renaming:
        raise RequestError(_CODES.NAME_NOT_UNIQUE, f"there is already an entity '{name}'")
    numbered = (f"{name[:90].rstrip('_')}_{number}" for number in count(1))
    return next(each for each in numbered if each not in taken)


def _namespace(text: str) -> str | None:
    """None leaves the choice to the engine, and `/` asks for plain names."""
    if not text:
        return None
    if text != "/":
        _check({"entity_namespace": text}, _CODES.NAMESPACE_INVALID)
    return text.removeprefix("/")


def _check(names: dict[str, str], code: int) -> None:
    try:
        validate(_Names, names)
    except InputError as error:
        raise RequestError(code, str(error)) from None
