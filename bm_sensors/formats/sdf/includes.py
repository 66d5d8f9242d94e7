"""Finds the files that an SDF file includes, and refuses one that would multiply without bound."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from bm_sensors.core.errors import InputError, file_error, setting_error
from bm_sensors.formats.fuel.cache import parse_fuel_address
from bm_sensors.formats.geometry_files import AbsentFileError
from bm_sensors.formats.locate import in_any_case
from bm_sensors.formats.reading import Reading
from bm_sensors.formats.sdf.frames import Scope
from bm_sensors.formats.sdf.params import with_params
from bm_sensors.formats.xml.element import Element, read_xml

MAX_DEPTH = 32  # of models within models, included or written out
MAX_PARTS = 200_000
_PARTS = ("model", "include", "link", "joint", "frame", "visual", "collision", "light")
_BUILT_IN = {"sun": "sun", "ground_plane": "ground_plane", "ground plane": "ground_plane"}


def version_of(root: Element) -> tuple[int, ...]:
    """The version of the format that an element declares."""
    return tuple(map(int, re.findall(r"\d{1,9}", root.get("version")))) or Scope.version


def model_file(path: Path, reading: Reading) -> Path:
    """For a model's folder or its `model.config`, the newest version that it lists."""
    if path.name == "model.config":
        path = path.parent
    if not path.is_dir():
        return path
    if config := in_any_case(path / "model.config"):
        reading.files.append(config)
        entries = read_xml(config).all("sdf")
        listed = [entry for entry in entries if entry.text.strip()]
        listed.sort(key=lambda entry: (bool(entry.get("version")), version_of(entry)))
        if listed:
            newest = path / listed[-1].text.strip()
            return in_any_case(newest) or newest
    if plain := in_any_case(path / "model.sdf"):
        return plain
    raise file_error(path, "a model's folder needs a model.sdf, or a model.config naming one")


def include_address(uri: str) -> str:
    """Gazebo looks for a bare name in its resource paths too, as it does for `file://`."""
    return uri if "://" in uri else f"file://{uri}"


def built_in_name(include: Element) -> str | None:
    """`sun` or `ground_plane`, if the include names one of those models of Gazebo's own."""
    return _BUILT_IN.get(_name_in_address(include.text_of("uri")).lower())


def _name_in_address(uri: str) -> str:
    fuel = parse_fuel_address(uri)
    return fuel.name if fuel else unquote(uri).rstrip("/").rpartition("/")[2]


class Includes:
    """The files that one SDF file includes. `base` is the folder of the file that names each."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._found: dict[tuple[str, Path], Path | InputError] = {}
        self._documents: dict[Path, Element] = {}
        self._sizes: dict[Path, tuple[int, int]] = {}

    def open(self, include: Element, base: Path) -> tuple[Path, Element]:
        """The file that an `<include>` names, and its root."""
        uri = include.child("uri")
        if not (text := uri.text.strip()):
            raise uri.error("the <uri> is empty")
        if (text, base) not in self._found:
            try:
                found = self._reading.locator.resolve(include_address(text), base)
            except InputError as error:
                self._found[text, base] = error
            else:
                file = model_file(found, self._reading)
                absence = setting_error(f"cannot find '{text}': there is no {file}")
                self._found[text, base] = file if file.exists() else absence
        if isinstance(path := self._found[text, base], InputError):
            raise AbsentFileError(uri, text, str(path))
        if path not in self._documents:
            self._documents[path] = self._reading.document(path, {})
        return path, self._documents[path]

    def model(self, include: Element, base: Path) -> Element | None:
        """The `<model>` or `<robot>` that an include stands for, if there is one to be found."""
        try:
            path, root = self.open(include, base)
        except AbsentFileError:
            return None
        model = root if root.tag == "robot" else root.find("model")
        return model and with_params(model, include, lambda inner: self.model(inner, path.parent))

    def name_of(self, element: Element, base: Path) -> str:
        """The name of a model or light, be it written out or included."""
        if element.tag != "include":
            return element.get("name")
        if name := element.text_of("name"):
            return name
        try:
            _, root = self.open(element, base)
        except AbsentFileError:
            return built_in_name(element) or _name_in_address(element.text_of("uri"))
        return (root.find("model") or root.find("light") or root).get("name")

    def check(self, elements: Iterable[Element], path: Path) -> None:
        """Count what the elements of a file would become, before any of it is built."""
        self._measure(elements, (path.resolve(),), path.parent, 0)

    def _measure(
        self, elements: Iterable[Element], chain: tuple[Path, ...], base: Path, above: int
    ) -> tuple[int, int]:
        """Their parts, and how deep their models nest."""
        parts = depth = 0
        for element in (element for element in elements if element.tag in _PARTS):
            nests = element.tag == "model"
            if above + nests > MAX_DEPTH:
                raise element.error(f"models are nested more than {MAX_DEPTH} deep")
            inside, below = self._measure(element.children, chain, base, above + nests)
            for path, root in self._opened(element, base):
                if path not in self._sizes:
                    if path.resolve() in chain:
                        cycle = " -> ".join(map(str, (*chain, path)))
                        raise element.error(f"models include each other in a cycle: {cycle}")
                    if len(chain) > MAX_DEPTH:
                        raise element.error(f"models are nested more than {MAX_DEPTH} deep")
                    self._sizes[path] = self._measure(
                        root.children, (*chain, path.resolve()), path.parent, above
                    )
                inside, below = self._sizes[path]
            parts, depth = parts + 1 + inside, max(depth, below + nests)
            if above + depth > MAX_DEPTH:
                raise element.error(f"models are nested more than {MAX_DEPTH} deep")
            if parts > MAX_PARTS:
                cause = f"more than {MAX_PARTS:,} models, links, joints, frames and shapes"
                raise element.error(f"with all that it includes, the file holds {cause}")
        return parts, depth

    def _opened(self, element: Element, base: Path) -> list[tuple[Path, Element]]:
        try:
            return [self.open(element, base)] if element.tag == "include" else []
        except AbsentFileError:
            return []  # building the scene names it, along with all others that are missing
