"""Reads an XML file, and expands it if it holds xacro."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from bm_sensors.core.errors import file_error, unknown
from bm_sensors.core.resources import share_folder
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.xml.element import Element, read_xml, xml_of
from bm_sensors.formats.xml.xacro_expansion import ExpandedXml, expand

_SUBSTITUTION = re.compile(r"\$\{|\$\((arg|env|optenv|eval)\s")
_FORBIDDEN = (
    "it holds xacro, which can run any code; expand it before you send it, or give the scenario "
    "`spawn_xacro: true`"
)
# Given a xacro file and its arguments, it returns the plain XML to read in its place, if any.
StandIn = Callable[[Path, Mapping[str, str]], str | None]
_ONLY_SHIPPED: ContextVar[StandIn | None] = ContextVar("only_shipped_xacro", default=None)


@contextmanager
def only_shipped_xacro(stand_in: StandIn) -> Iterator[None]:
    """Within the block, refuse all xacro but the package's own files, given no arguments.

    It is for a scenario from someone else, and no key of that scenario lifts it. A file is not
    refused if it has a `stand_in`, which is never expanded.
    """
    token = _ONLY_SHIPPED.set(stand_in)
    try:
        yield
    finally:
        _ONLY_SHIPPED.reset(token)


def read_expanded(path: Path, locator: Locator, arguments: Mapping[str, str]) -> ExpandedXml:
    """Read an XML file and expand any xacro. An argument that it has no use for is an error."""
    warnings: list[str] = []
    root = read_xml(path, warnings)
    tracked = _Arguments(arguments)
    expanded = ExpandedXml(root, (path,))
    if _is_xacro(root):
        stand_in = _ONLY_SHIPPED.get()
        is_foreign = stand_in and (arguments or not _ships(path))
        if stand_in and is_foreign and (plain := stand_in(path, arguments)):
            return ExpandedXml(xml_of(plain.encode(), path), ())
        if is_foreign or not locator.expand_xacro:
            raise file_error(path, _FORBIDDEN).of_kind("xacro_forbidden")
        expanded = expand(root, locator, tracked)
    unused = [name for name in arguments if name not in tracked.asked]
    if unused:
        causes = (unknown("xacro argument", name, tracked.asked) for name in unused)
        raise file_error(path, "; ".join(causes))
    return replace(expanded, warnings=(*warnings, *expanded.warnings))


def _ships(path: Path) -> bool:
    """Whether a file lies in the package's `config/`. A symlink install has links there."""
    return ".." not in path.parts and path.is_relative_to(share_folder() / "config")


class _Arguments(dict[str, str]):
    """Notes the names that the file declares or reads."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def _is_xacro(root: Element) -> bool:
    """Whether a file needs expanding.

    Plug-ins of plain files have their own `${...}` templates, which xacro would reject.
    """

    def substitutes(element: Element) -> bool:
        if element.tag in ("plugin", "gazebo"):
            return False
        texts = (element.text, *element.attributes.values())
        return any(map(_SUBSTITUTION.search, texts)) or any(map(substitutes, element.children))

    tagged = any(element.tag.startswith("xacro:") for element in root.walk())
    return tagged or root.file.suffix.lower() == ".xacro" or substitutes(root)
