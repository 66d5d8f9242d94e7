"""What one read of a robot or world gathers: its files, meshes, warnings and faults."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from bm_sensors.core.errors import InputError, Problem
from bm_sensors.formats.description import Description, Joint, Link, Mesh
from bm_sensors.formats.gltf import buffer_files
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.meshes import read_mesh
from bm_sensors.formats.primitives import scaled
from bm_sensors.formats.xacro_file import read_document
from bm_sensors.formats.xml_file import Element, Vector


class Reading:
    def __init__(self, locator: Locator, *, gltf_y_up: bool) -> None:
        self.locator = locator
        self.files: list[Path] = []
        self.warnings: list[str] = []
        self._gltf_y_up = gltf_y_up
        self._problems: dict[object, Problem] = {}
        self._meshes: dict[tuple[Path, Vector], Mesh] = {}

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
            plain = (path, (1.0, 1.0, 1.0))
            if plain not in self._meshes:
                self._meshes[plain] = read_mesh(path, gltf_y_up=self._gltf_y_up)
                self.files += [path, *buffer_files(path)]
        except InputError as error:
            raise element.error(str(error)) from None
        if (path, scale) not in self._meshes:
            self._meshes[path, scale] = scaled(self._meshes[plain], scale)
        return self._meshes[path, scale]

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

    def raise_any(self) -> None:
        if self._problems:
            raise InputError(*self._problems.values())

    def description(self, links: Sequence[Link], joints: Sequence[Joint]) -> Description:
        self.raise_any()
        files, warnings = dict.fromkeys(self.files), dict.fromkeys(self.warnings)
        return Description(tuple(links), tuple(joints), tuple(files), tuple(warnings))
