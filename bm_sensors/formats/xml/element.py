"""XML elements that know their file and line, read their own numbers, and note what was read."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import InputError, file_error
from bm_sensors.formats.text import read_bytes
from bm_sensors.formats.xml.numbers import plain_numbers, sloppy_numbers
from bm_sensors.formats.xml.parsing import parse_xml

MAX_DEPTH = 256  # lxml's own limit
_MAX_MEGABYTES = 32
_MAX_ELEMENTS = 500_000
# A limit or a range may be as large as a float, to mean none. A shape or a place overflows then.
_LENGTHS = ("xyz", "pose", "pos", "size", "radius", "radii", "length", "height", "point", "scale")
_MAX_LENGTH = 1e12  # m, as in a scenario

Vector = tuple[float, float, float]


@dataclass(slots=True)
class Usage:
    """What readers have taken from an element, so that the rest can be named."""

    found: bool = False  # a reader asked for it by its tag
    whole: bool = False  # all inside it is accounted for
    attributes: tuple[str, ...] = ()
    remark: str = ""  # on how its text was read


@dataclass(frozen=True, eq=False)
class Element:
    """An XML element. Names keep their prefix as written, as in `xacro:macro`.

    Looking up a child or an attribute by its name counts as reading it. `children`, `attributes`
    and `walk` leave no such mark.
    """

    tag: str
    attributes: Mapping[str, str]
    text: str
    children: tuple[Element, ...]
    file: Path
    line: int
    usage: Usage = field(default_factory=Usage, repr=False)

    def all(self, *tags: str) -> list[Element]:
        """List the children that have any of these tags."""
        found = [child for child in self.children if child.tag in tags]
        for child in found:
            child.usage.found = True
        return found

    def find(self, *path: str) -> Element | None:
        """Find the first element down this path of tags, or None."""
        if not path:
            return self
        for child in self.children:
            if child.tag == path[0]:
                child.usage.found = True
                found = child.find(*path[1:])
                if found:
                    return found
        return None

    def accept(self) -> None:
        """Count this element and all inside it as read."""
        self.usage.whole = True

    def accept_among(self, tags: Collection[str]) -> None:
        """Count this element as read, and those inside it as far down as they have these tags.

        A plug-in may hold anything, so it counts whole.
        """
        self.usage.found = True
        self.usage.attributes = tuple(self.attributes)
        if self.tag == "plugin":
            self.accept()
        for child in self.children:
            if child.tag in tags:
                child.accept_among(tags)

    def child(self, tag: str) -> Element:
        """Find the first child with this tag, which must exist."""
        found = self.find(tag)
        if found is None:
            raise self.error(f"<{self.tag}> needs a <{tag}>")
        return found

    def walk(self) -> Iterator[Element]:
        """Yield this element and all inside it, in the order of the file."""
        yield self
        for child in self.children:
            yield from child.walk()

    def unread_copy(self) -> Element:
        """Copy it and all inside it, for another reader to leave its own marks on."""
        children = tuple([child.unread_copy() for child in self.children])
        return Element(self.tag, self.attributes, self.text, children, self.file, self.line)

    def get(self, attribute: str, default: str = "") -> str:
        """Return an attribute's text without the spaces around it, or `default`."""
        if attribute in self.attributes and attribute not in self.usage.attributes:
            self.usage.attributes += (attribute,)
        return self.attributes.get(attribute, default).strip()

    def require(self, attribute: str) -> str:
        """Return an attribute's text, which must not be empty."""
        if not self.get(attribute):
            raise self.error(f"<{self.tag}> needs the attribute '{attribute}'")
        return self.get(attribute)

    def text_of(self, *path: str) -> str:
        """Return the text of the first element down this path of tags, or an empty one."""
        found = self.find(*path)
        if not found:
            return ""
        return found.text.strip()

    def numbers(self, attribute: str | None, *counts: int) -> list[float]:
        """Read the finite numbers in an attribute or, given None, in the text.

        `counts` says how many there may be. A text is read as leniently as Gazebo reads it, while
        URDF's parser is strict with attributes.
        """
        if attribute is None:
            text = self.text.strip()
            subject = f"<{self.tag}>"
        else:
            text = self.require(attribute)
            subject = f"'{attribute}' of <{self.tag}>"
        values = plain_numbers(text)
        if len(values) not in counts and attribute is None:
            attempts = (sloppy_numbers(text, count) for count in reversed(counts))
            values = next(filter(None, attempts), [])
            taken = " ".join(f"{value:g}" for value in values)
            self.usage.remark = f"{subject} '{text:.80}' is read as '{taken}', as in Gazebo"
        if len(values) in counts and all(map(math.isfinite, values)):
            if (attribute or self.tag) in _LENGTHS and any(abs(v) > _MAX_LENGTH for v in values):
                raise self.error(f"{subject} must be within ±{_MAX_LENGTH:g}, not '{text:.80}'")
            return values

        wanted = " or ".join(map(str, counts)) + " finite numbers"
        if counts == (1,):
            wanted = "a finite number"
        cause = f"{subject} must be {wanted}, not '{text:.80}'"
        if "," in text:
            cause += "; use decimal points, and spaces between numbers"
        raise self.error(cause)

    def number(self, attribute: str, default: float | None = None) -> float:
        """Read an attribute as one number. Without a `default` it is required."""
        if default is not None and attribute not in self.attributes:
            return default
        return self.numbers(attribute, 1)[0]

    def vector(self, attribute: str, default: Vector | None = None) -> Vector:
        """Read an attribute as three numbers. Without a `default` it is required."""
        if default is not None and attribute not in self.attributes:
            return default
        x, y, z = self.numbers(attribute, 3)
        return x, y, z

    def values(self, tag: str, default: Sequence[float]) -> list[float]:
        """Read a child's text as numbers, as many as `default` has."""
        found = self.find(tag)
        if found is None or not found.text.strip():
            return list(default)
        return found.numbers(None, len(default))

    def value(self, tag: str, default: float) -> float:
        """Read a child's text as one number."""
        return self.values(tag, [default])[0]

    def bits(self, default: int) -> int:
        """Read the text as a mask of 32 bits, in decimal or hexadecimal."""
        text = self.text.strip().lower()
        if re.fullmatch("0x[0-9a-f]+", text):
            return int(text, 16) % 2**32
        if text:
            return int(self.numbers(None, 1)[0]) % 2**32
        return default

    def flag(self, tag: str, default: bool = False) -> bool:
        """Read a child's text as true or false."""
        found = self.find(tag)
        text = self.text_of(tag).lower()
        if found is None or not text:
            return default
        if text not in ("true", "1", "false", "0"):
            raise found.error(f"<{tag}> must be true or false, not '{found.text.strip()}'")
        return text in ("true", "1")

    def error(self, cause: str) -> InputError:
        """Make an error that points at this element's file and line."""
        return file_error(self.file, cause, self.line)

    def note(self, remark: str) -> str:
        """Put this element's file and line in front of a warning."""
        return f"{self.file}:{self.line}: {remark}"


def read_xml(path: Path, warnings: list[str] | None = None) -> Element:
    """Read a robot, a world or a part of one. `warnings` gains a line if the XML is sloppy."""
    return xml_of(read_bytes(path, _MAX_MEGABYTES), path, warnings)


def xml_of(data: bytes, path: Path, warnings: list[str] | None = None) -> Element:
    """As `read_xml`, for bytes that count as the file `path`."""
    if data.count(b"<") - data.count(b"</") > _MAX_ELEMENTS:
        raise file_error(path, f"an XML file may hold at most {_MAX_ELEMENTS:,} elements")
    return _convert(parse_xml(data, path, warnings, huge=False), path)


def _convert(node: Any, path: Path) -> Element:
    tag = node.tag
    if tag[0] == "{":
        tag = _prefixed(tag, {node.prefix: tag[1:].partition("}")[0]})
    children = list(node)
    return Element(
        tag,
        {_prefixed(k, node.nsmap) if k[0] == "{" else k: value for k, value in node.items()},
        (node.text or "") + "".join([child.tail or "" for child in children]),
        tuple([_convert(child, path) for child in children]),
        path,
        node.sourceline,
    )


def _prefixed(name: str, namespaces: Mapping[str | None, str | None]) -> str:
    uri, _, local = name.removeprefix("{").rpartition("}")
    prefix = next((prefix for prefix, known in namespaces.items() if prefix and known == uri), "")
    if prefix:
        return f"{prefix}:{local}"
    return local
