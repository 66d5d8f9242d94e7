"""Finds the files that an SDF file includes, and refuses one that would multiply without bound."""

from __future__ import annotations

import re
from pathlib import Path

from bm_sensors.core.errors import InputError, file_error
from bm_sensors.formats.reading import Reading
from bm_sensors.formats.sdf_frames import Scope
from bm_sensors.formats.xml_file import Element, read_xml

MOST_DEPTH = 32  # of models within models, included or written out
MOST_PARTS = 200_000
_PARTS = ("model", "include", "link", "joint", "frame", "visual", "collision", "light")


def version_of(root: Element) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", root.get("version")))) or Scope.version


def model_file(path: Path, reading: Reading) -> Path:
    """For a model's folder or its `model.config`, the newest version that it lists."""
    if path.name == "model.config":
        path = path.parent
    if not path.is_dir():
        return path
    config = path / "model.config"
    if config.exists():
        reading.files.append(config)
        listed = [entry for entry in read_xml(config).all("sdf") if entry.text.strip()]
        listed.sort(key=lambda entry: (bool(entry.get("version")), version_of(entry)))
        if listed:
            return path / listed[-1].text.strip()
    if not (path / "model.sdf").exists():
        raise file_error(path, "a model's folder needs a model.sdf, or a model.config naming one")
    return path / "model.sdf"


def include_address(uri: str) -> str:
    """Gazebo looks for a bare name in its resource paths too, as it does for `file://`."""
    return uri if "://" in uri else f"file://{uri}"


class AbsentModelError(InputError):
    pass


class Includes:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._found: dict[tuple[str, Path], Path | InputError] = {}
        self._documents: dict[Path, Element] = {}
        self._sizes: dict[Path, tuple[int, int]] = {}

    def open(self, uri: Element, base: Path) -> tuple[Path, Element]:
        """The file that a `<uri>` names, and its root."""
        if not (text := uri.text.strip()):
            raise uri.error("the <uri> is empty")
        if (text, base) not in self._found:
            try:
                found = self._reading.locator.resolve(include_address(text), base)
            except InputError as error:
                self._found[text, base] = error
            else:
                self._found[text, base] = model_file(found, self._reading)
        if isinstance(path := self._found[text, base], InputError):
            raise AbsentModelError(*uri.error(str(path)).problems)
        if path not in self._documents:
            self._documents[path] = self._reading.document(path, {})
        return path, self._documents[path]

    def check(self, root: Element, path: Path) -> None:
        """Count what a file would become, before any of it is built."""
        self._measure(root, (path.resolve(),), path.parent, 0)

    def _measure(
        self, parent: Element, chain: tuple[Path, ...], base: Path, above: int
    ) -> tuple[int, int]:
        """Its parts, and how deep its models nest."""
        parts = depth = 0
        for element in parent.all("world", *_PARTS):
            nests = element.tag == "model"
            if above + nests > MOST_DEPTH:
                raise element.error(f"models are nested more than {MOST_DEPTH} deep")
            inside, below = self._measure(element, chain, base, above + nests)
            for path, root in self._opened(element, base):
                if path not in self._sizes:
                    if path.resolve() in chain:
                        cycle = " -> ".join(map(str, (*chain, path)))
                        raise element.error(f"models include each other in a cycle: {cycle}")
                    if len(chain) > MOST_DEPTH:
                        raise element.error(f"models are nested more than {MOST_DEPTH} deep")
                    self._sizes[path] = self._measure(
                        root, (*chain, path.resolve()), path.parent, above
                    )
                inside, below = self._sizes[path]
            parts, depth = parts + 1 + inside, max(depth, below + nests)
            if above + depth > MOST_DEPTH:
                raise element.error(f"models are nested more than {MOST_DEPTH} deep")
            if parts > MOST_PARTS:
                cause = f"more than {MOST_PARTS:,} models, links, joints, frames and shapes"
                raise element.error(f"with all that it includes, the file holds {cause}")
        return parts, depth

    def _opened(self, element: Element, base: Path) -> list[tuple[Path, Element]]:
        try:
            return [self.open(element.child("uri"), base)] if element.tag == "include" else []
        except AbsentModelError:
            return []  # building the scene names it, along with all others that are missing
