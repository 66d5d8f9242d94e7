"""The mesh, heightmap and texture files that a robot or world names. Each is read once."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bm_sensors.core.errors import InputError
from bm_sensors.formats.description import MeshFile
from bm_sensors.formats.heightmap import read_sdf_heightmap
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.meshes.gltf import buffer_files
from bm_sensors.formats.meshes.reader import read_mesh
from bm_sensors.formats.xml.element import Element, Vector
from bm_sensors.geometry.appearance import with_vertices
from bm_sensors.geometry.polygons import Submesh
from bm_sensors.geometry.primitives import scaled
from bm_sensors.geometry.shapes import Mesh

_UNSCALED = (1.0, 1.0, 1.0)


class MissingFileError(InputError):
    """A model or a mesh that cannot be found."""

    def __init__(self, element: Element, uri: str, cause: str) -> None:
        super().__init__(*element.error(cause).of_kind("missing_asset").problems)
        self.element = element
        self.uri = uri.strip()


class UnreadableFileError(MissingFileError):
    """A mesh or terrain that is damaged or of another format, and that `skip_missing` skips."""


@dataclass(frozen=True)
class MeshPart:
    """A named part of a mesh file, which `centred` moves to have its bounds about the origin."""

    name: str
    centred: bool = False


class GeometryFiles:
    """Finds and reads the files of geometry, and keeps what it read.

    Equal arguments give the same mesh object. Errors point at the `element` that names the file.
    """

    def __init__(self, locator: Locator, *, gltf_y_up: bool) -> None:
        self.mesh_files: dict[Mesh, MeshFile] = {}  # of the meshes that are a whole file
        self._locator = locator
        self._gltf_y_up = gltf_y_up
        self._found: dict[tuple[str, Path, Path], Path | str] = {}
        self._meshes: dict[tuple[Path, MeshPart | None, Vector], Mesh] = {}
        self._parts: dict[Path, list[Submesh]] = {}
        self._sources: dict[Path, list[Path]] = {}
        self._terrains: dict[tuple[Path, Vector | None], Mesh] = {}

    def find(self, element: Element, uri: str, base: Path) -> Path:
        """Find the file that `element` names, or raise `MissingFileError`."""
        key = uri, base, element.file.parent
        if key not in self._found:
            self._found[key] = self._search(*key)
        found = self._found[key]
        if isinstance(found, str):
            raise MissingFileError(element, uri, found)
        return found

    def _search(self, uri: str, base: Path, written_in: Path) -> Path | str:
        """The path, or why there is none. A macro's relative path may be from its own file."""
        cause = ""
        for folder in dict.fromkeys((base, written_in)):
            try:
                return self._locator.resolve(uri, folder)
            except InputError as error:
                cause = str(error)
        return cause

    def mesh(self, element: Element, file: MeshFile, part: MeshPart | None) -> Mesh:
        """Read a mesh file, or one part of it, and scale it."""
        plain, wanted = (file.path, part, _UNSCALED), (file.path, part, file.scale)
        if plain not in self._meshes:
            try:
                self._meshes[plain] = self._read(file.path, part)
            except InputError as error:
                raise self._unreadable(element, file.path, error) from None
        if wanted not in self._meshes:
            self._meshes[wanted] = scaled(self._meshes[plain], file.scale)
        if part is None:
            self.mesh_files[self._meshes[wanted]] = file
        return self._meshes[wanted]

    def sources(self, path: Path) -> list[Path]:
        """List a mesh file and the other files that hold its data."""
        if path not in self._sources:
            self._sources[path] = [path, *buffer_files(path)]
        return self._sources[path]

    def _read(self, path: Path, part: MeshPart | None) -> Mesh:
        if part is None:
            return read_mesh(path, gltf_y_up=self._gltf_y_up)
        mesh = read_mesh(path, gltf_y_up=self._gltf_y_up, submesh=part.name, cache=self._parts)
        if not part.centred:
            return mesh
        used = mesh.vertices[np.unique(mesh.triangles)]
        centre = (used.min(axis=0) + used.max(axis=0)) / 2
        return with_vertices(mesh, mesh.vertices - centre, np.eye(3))

    def heightmap(self, element: Element, path: Path, size: Vector | None) -> Mesh:
        """Read terrain from an image or an elevation file, by default at its own size."""
        if (path, size) not in self._terrains:
            try:
                self._terrains[path, size] = read_sdf_heightmap(path, size)
            except InputError as error:
                raise self._unreadable(element, path, error) from None
        return self._terrains[path, size]

    def _unreadable(self, element: Element, path: Path, error: InputError) -> InputError:
        if self._locator.skip_missing:
            return UnreadableFileError(element, str(path), str(error))
        cause = f"{error} (`skip_missing: true` leaves it out)"
        return element.error(cause).of_kind("unreadable_asset")
