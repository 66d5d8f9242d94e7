"""Finds the files that an SDF file includes, and refuses one that would multiply without bound."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from bm_sensors.core.errors import InputError, file_error, setting_error
from bm_sensors.formats.fuel.cache import parse_fuel_address
from bm_sensors.formats.geometry_files import MissingFileError
from bm_sensors.formats.locate import in_any_case
from bm_sensors.formats.read_context import ReadContext
from bm_sensors.formats.sdf.frames import Scope
from bm_sensors.formats.sdf.params import with_params
from bm_sensors.formats.xml.element import Element, read_xml

MAX_DEPTH = 32  # of models within models, included or written out
MAX_PARTS = 200_000
_PARTS = ("model", "include", "link", "joint", "frame", "visual", "collision", "light")
_BUILT_IN = {"sun": "sun", "ground_plane": "ground_plane", "ground plane": "ground_plane"}


def version_of(root: Element) -> tuple[int, ...]:
    """Return the version of the format that an element declares."""
    return tuple(map(int, re.findall(r"\d{1,9}", root.get("version")))) or Scope.version


def model_file(path: Path, context: ReadContext) -> Path:
    """Find the file of a model. A folder or a `model.config` gives the newest that it lists."""
    if path.name == "model.config":
        path = path.parent
    if not path.is_dir():
        return path
    config = in_any_case(path / "model.config")
    if config:
        context.files.append(config)
        entries = read_xml(config).all("sdf")
        listed = [entry for entry in entries if entry.text.strip()]
        listed.sort(key=lambda entry: (bool(entry.get("version")), version_of(entry)))
        if listed:
            newest = path / listed[-1].text.strip()
            return in_any_case(newest) or newest
    plain = in_any_case(path / "model.sdf")
    if plain:
        return plain
    raise file_error(path, "a model's folder needs a model.sdf, or a model.config naming one")


def include_address(uri: str) -> str:
    """Make a URI of an include's text. Gazebo looks for a bare name as for `file://`."""
    if "://" in uri:
        return uri
    return f"file://{uri}"


def built_in_name(include: Element) -> str | None:
    """Return `sun` or `ground_plane`, if the include names that model of Gazebo's own."""
    return _BUILT_IN.get(_name_in_address(include.text_of("uri")).lower())


def _name_in_address(uri: str) -> str:
    fuel = parse_fuel_address(uri)
    if fuel:
        return fuel.name
    return unquote(uri).rstrip("/").rpartition("/")[2]


class Includes:
    """The files that one SDF file includes. `base` is the folder of the file that names each."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._found: dict[tuple[str, Path], Path | InputError] = {}
        self._documents: dict[Path, Element] = {}
        self._sizes: dict[Path, tuple[int, int]] = {}

    def open(self, include: Element, base: Path) -> tuple[Path, Element]:
        """Return the file that an `<include>` names, and its root element."""
        uri = include.child("uri")
        text = uri.text.strip()
        if not text:
            raise uri.error("the <uri> is empty")
        if (text, base) not in self._found:
            try:
                found = self._context.locator.resolve(include_address(text), base)
            except InputError as error:
                self._found[text, base] = error
            else:
                file = model_file(found, self._context)
                absence = setting_error(f"cannot find '{text}': there is no {file}")
                self._found[text, base] = file if file.exists() else absence
        path = self._found[text, base]
        if isinstance(path, InputError):
            raise MissingFileError(uri, text, str(path))
        if path not in self._documents:
            self._documents[path] = self._context.document(path, {})
        return path, self._documents[path]

    def model(self, include: Element, base: Path) -> Element | None:
        """Return the `<model>` or `<robot>` that an include stands for, if it can be found."""
        try:
            path, root = self.open(include, base)
        except MissingFileError:
            return None
        model = root if root.tag == "robot" else root.find("model")
        return model and with_params(model, include, lambda inner: self.model(inner, path.parent))

    def name_of(self, element: Element, base: Path) -> str:
        """Return the name of a model or light, whether it is written out or included."""
        if element.tag != "include":
            return element.get("name")
        name = element.text_of("name")
        if name:
            return name
        try:
            _, root = self.open(element, base)
        except MissingFileError:
            return built_in_name(element) or _name_in_address(element.text_of("uri"))
        return (root.find("model") or root.find("light") or root.find("actor") or root).get("name")

    def check(self, elements: Iterable[Element], path: Path) -> None:
        """Refuse a file that would become too large or too deep, before any of it is built."""
        self._measure(elements, (path.resolve(),), path.parent, 0)

    def _measure(
        self, elements: Iterable[Element], chain: tuple[Path, ...], base: Path, above: int
    ) -> tuple[int, int]:
        """Count the parts of some elements, and how deep their models nest."""
        parts = depth = 0
        for element in (element for element in elements if element.tag in _PARTS):
            nests = int(element.tag == "model")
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
            parts += 1 + inside
            depth = max(depth, below + nests)
            if above + depth > MAX_DEPTH:
                raise element.error(f"models are nested more than {MAX_DEPTH} deep")
            if parts > MAX_PARTS:
                cause = f"more than {MAX_PARTS:,} models, links, joints, frames and shapes"
                raise element.error(f"with all that it includes, the file holds {cause}")
        return parts, depth

    def _opened(self, element: Element, base: Path) -> list[tuple[Path, Element]]:
        if element.tag != "include":
            return []
        try:
            return [self.open(element, base)]
        except MissingFileError:
            return []  # building the scene names it, along with all others that are missing
