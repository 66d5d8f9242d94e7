"""What one read of a robot or world gathers: its files, meshes, warnings and faults."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from bm_sensors.core.errors import InputError, Problem
from bm_sensors.formats.description import Description, Joint, Link, Mesh, Shape
from bm_sensors.formats.gltf import buffer_files
from bm_sensors.formats.heightmap import read_heightmap
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.meshes import read_mesh
from bm_sensors.formats.primitives import scaled
from bm_sensors.formats.robot import Fitting, MeshFile, Robot
from bm_sensors.formats.xacro_file import read_document
from bm_sensors.formats.xml_file import Element, Vector

_MOST_PROBLEMS = 300


class _AbsentMeshError(InputError):
    def __init__(self, element: Element, uri: str, cause: str) -> None:
        super().__init__(*element.error(cause).problems)
        self.uri = uri.strip()


class Reading:
    def __init__(self, locator: Locator, path: Path, *, gltf_y_up: bool) -> None:
        self.locator = locator
        self.files: list[Path] = []
        self.warnings: list[str] = []
        self._gltf_y_up = gltf_y_up
        self._problems: dict[object, Problem] = {}
        self._meshes: dict[tuple[Path, Vector], Mesh] = {}
        self._mesh_files: dict[Mesh, MeshFile] = {}
        self._terrains: dict[tuple[Path, Vector, Vector], Mesh] = {}
        self._replaced: dict[str, _AbsentMeshError] = {}

    def document(self, path: Path, xacro_args: Mapping[str, str]) -> Element:
        document = read_document(path, self.locator, xacro_args)
        self.files += document.files
        self.warnings += document.warnings
        return document.root

    def mesh(self, element: Element, uri: str, base: Path, scale: Vector) -> Mesh:
        """Equal file and scale give the same object. Faults are placed at `element`."""
        if 0 in scale:
            raise element.error("a mesh's scale must not be zero")
        try:
            path = self._resolve(uri, base, element.file.parent)
        except InputError as error:
            raise _AbsentMeshError(element, uri, str(error)) from None
        try:
            plain = (path, (1.0, 1.0, 1.0))
            if plain not in self._meshes:
                self._meshes[plain] = read_mesh(path, gltf_y_up=self._gltf_y_up)
                self.files += [path, *buffer_files(path)]
        except InputError as error:
            raise element.error(str(error)) from None
        if (path, scale) not in self._meshes:
            self._meshes[path, scale] = scaled(self._meshes[plain], scale)
        self._mesh_files[self._meshes[path, scale]] = MeshFile(uri.strip(), path, scale)
        return self._meshes[path, scale]

    def heightmap(self, uri: Element, base: Path, size: Vector, centre: Vector) -> Mesh:
        try:
            path = self._resolve(uri.text, base, uri.file.parent)
            if (path, size, centre) not in self._terrains:
                mesh = read_heightmap(path, size)
                self._terrains[path, size, centre] = Mesh(mesh.vertices + centre, mesh.triangles)
        except InputError as error:
            raise uri.error(str(error)) from None
        self.files.append(path)
        return self._terrains[path, size, centre]

    def shapes(
        self, link: Element, read: Callable[[Element], Shape | None]
    ) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
        """A link's visuals and collisions. Collision meshes stand in for absent visual ones.

        A box or a cylinder does not: it is too coarse a likeness for rays.
        """
        found: dict[str, list[Shape]] = {"visual": [], "collision": []}
        absent = []
        for item in link.all(*found):
            with self.collecting():
                try:
                    if shape := read(item):
                        found[item.tag].append(shape)
                except _AbsentMeshError as error:
                    if item.tag == "collision":
                        raise
                    absent.append(error)
        visuals, collisions = found.values()
        if absent and any(shape.geometry in self._mesh_files for shape in collisions):
            self._replaced |= {error.uri: error for error in absent}
            visuals += collisions
        elif absent:
            with self.collecting():
                raise InputError(*(problem for error in absent for problem in error.problems))
        return tuple(visuals), tuple(collisions)

    def texture(self, element: Element, uri: str, base: Path) -> Path:
        """One that is not found keeps its name, for a camera to warn of."""
        try:
            return self._resolve(uri, base, element.file.parent)
        except InputError:
            return Path(uri.strip())

    def _resolve(self, uri: str, base: Path, written_in: Path) -> Path:
        """A macro's relative path may be meant from the expanded file or from its own."""
        try:
            return self.locator.resolve(uri, base)
        except InputError:
            if written_in == base:
                raise
            return self.locator.resolve(uri, written_in)

    def has_size(self, element: Element, *sizes: float) -> bool:
        """Zero sizes are common placeholders, so they warn. Negative ones are errors."""
        if min(sizes) < 0:
            raise element.error(f"the size of a <{element.tag}> cannot be negative")
        # A box that is flat in one direction still has a face to hit.
        visible = sizes.count(0) <= (element.tag == "box")
        if not visible:
            self.warn(element, f"a <{element.tag}> of zero size is left out")
        return visible

    def warn(self, element: Element, remark: str) -> None:
        self.warnings.append(element.note(remark))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep a fault for later and carry on, so that one attempt names every missing file."""
        try:
            yield
        except InputError as error:
            for problem in error.problems:
                repeated = problem.cause.startswith("cannot find")
                self._problems.setdefault(problem.cause if repeated else problem, problem)
            if len(self._problems) > _MOST_PROBLEMS:
                self.raise_any()

    def raise_any(self) -> None:
        if self._problems:
            raise InputError(*self._problems.values())

    def description(self, links: Sequence[Link], joints: Sequence[Joint]) -> Description:
        self.raise_any()
        if self._replaced:
            first, *others = self._replaced.values()
            also = "; nor " + ", ".join(f"'{error.uri}'" for error in others) if others else ""
            self.warnings.append(f"{first}{also}; rays see the collision meshes in their place")
        files, warnings = dict.fromkeys(self.files), dict.fromkeys(self.warnings)
        return Description(tuple(links), tuple(joints), tuple(files), tuple(warnings))

    def robot(
        self,
        links: Sequence[Link],
        joints: Sequence[Joint],
        fittings: Sequence[Fitting],
        urdf: Element | None = None,
    ) -> Robot:
        common = vars(self.description(links, joints))
        return Robot(**common, fittings=tuple(fittings), mesh_files=self._mesh_files, urdf=urdf)
