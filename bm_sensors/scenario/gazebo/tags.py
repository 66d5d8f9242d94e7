"""Reads a `<sensor>` or `<plugin>`, and remembers what was read so that the rest can be listed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from bm_sensors.formats.xml.element import Element

Keys = dict[str, Any]  # as a scenario would hold them

# They steer Gazebo's own window and scheduler, and say nothing about the measurement.
_IRRELEVANT = ("alwayson", "visualize", "rosdebuglevel", "enablemetrics")
# These say which element it is, and whoever reads the element knows them.
_IDENTIFYING = ("name", "type", "filename")
_UNSET = ("__default__", "__default_topic__")


@lru_cache(maxsize=1024)
def plain(tag: str) -> str:
    """Return a tag's name in a form in which ROS 1's `frameName` equals ROS 2's `frame_name`."""
    return tag.replace("_", "").lower()


def present(**keys: Any) -> Keys:
    """Return the keys that have a value."""
    return {key: value for key, value in keys.items() if value not in (None, {}, [], "")}


def ros_name(text: str) -> str:
    """Return the nearest name that can be part of a topic."""
    name = "_".join(re.findall("[A-Za-z0-9]+", text))[:60].rstrip("_")
    if not name[:1].isalpha():
        name = f"sensor_{name}".rstrip("_")
    return name


def unused_name(name: str, used: Collection[str]) -> str:
    """Return `name`, or the first of `name_2`, `name_3` and so on that is not in `used`."""
    free = name
    count = 1
    while free in used:
        count += 1
        free = f"{name}_{count}"
    return free


@dataclass
class Tags:
    """A reader of one element, which may be absent, that records which children were read.

    A path is `a/b`. Where a method takes several, the first that is present counts.
    """

    element: Element
    found: bool = True
    remarks: list[str] = field(default_factory=list)  # shared with those inside it
    exact: bool = False  # whether `frame_name` matches only itself, and not `frameName`
    _read: set[Element] = field(default_factory=set)
    _visited: set[Element] = field(default_factory=set)  # on a path that somebody looked up

    def __bool__(self) -> bool:
        return self.found

    def all(self, path: str) -> list[Tags]:
        """Return every element at this path."""
        if not self.element.children:
            return []
        elements = [self.element]
        for tag in path.split("/"):
            wanted = tag if self.exact else plain(tag)
            elements = [c for each in elements for c in _children(each, self.exact).get(wanted, ())]
            if not elements:
                return []
            self._visited.update(elements)
        return [self._at(element, self.found) for element in elements]

    def first(self, *paths: str) -> Tags:
        """Return the first element at one of these paths, or an absent one."""
        for path in paths:
            for tags in self.all(path):
                return tags
        own = self.element
        return self._at(Element(own.tag, {}, "", (), own.file, own.line, own.usage), found=False)

    def take(self) -> str:
        """Return its text, and count it and everything inside it as carried over."""
        self._read.add(self.element)
        text = self.element.text.strip()
        return "" if text in _UNSET else text

    def text(self, *paths: str) -> str:
        """Return the first text at one of these paths. Others that say the same count as read."""
        for path in paths:
            for tags in self.all(path):
                text = tags.take()
                if text:
                    for other in paths:
                        self.accept(other, text)
                    return text
        return ""

    def texts(self, path: str) -> list[str]:
        """Return the text of every element at this path."""
        texts = [tags.take() for tags in self.all(path)]
        return [text for text in texts if text]

    def number(self, *paths: str, default: float = 0.0) -> float:
        """Return the number in the first element at one of these paths."""
        tags = self.first(*paths)
        text = tags.take()
        if not text:
            return default
        for path in paths:
            self.accept(path, text)
        return tags.element.numbers(None, 1)[0]

    def numbers(self, path: str, default: Sequence[float]) -> list[float]:
        """Return as many numbers as `default` has. A single one stands for all of them."""
        tags = self.first(path)
        if not tags.take():
            return list(default)
        values = tags.element.numbers(None, *dict.fromkeys((len(default), 1)))
        return values * (len(default) // len(values))

    def flag(self, *paths: str, default: bool) -> bool:
        """Return the truth value in the first element at one of these paths."""
        tags = self.first(*paths)
        tags.take()
        return replace(tags.element, children=(tags.element,)).flag(tags.element.tag, default)

    def accept(self, path: str, *values: str | float) -> None:
        """Count as carried over those elements that hold one of `values`."""
        for tags in self.all(path):
            if _meaning(tags.element.text) in map(_meaning, values):
                tags.take()

    def ignore(self, *paths: str) -> None:
        """Count as harmless whatever these elements hold."""
        for path in paths:
            for tags in self.all(path):
                tags.take()

    def remark(self, text: str) -> None:
        """Add to what the import's warning says of this sensor or plug-in."""
        self.remarks.append(text)

    def unread(self) -> list[str]:
        """Return the paths of the elements and attributes that were not read.

        A zero or `false` counts, as Gazebo's default may be something else.
        """
        return list(dict.fromkeys(self._unread_in(self.element)))

    def misread(self) -> list[str]:
        """What the XML reader says of numbers that are not written cleanly."""
        return [element.usage.remark for element in self.element.walk() if element.usage.remark]

    def _at(self, element: Element, found: bool) -> Tags:
        return Tags(element, found, self.remarks, self.exact, self._read, self._visited)

    def _unread_in(self, element: Element) -> Iterator[str]:
        if element in self._read:
            return
        for attribute in element.attributes:
            if attribute not in _IDENTIFYING:
                yield f"@{attribute}"
        for child in element.children:
            text = child.text.strip()
            if child in self._read or plain(child.tag) in _IRRELEVANT or text in _UNSET:
                continue
            if not child.children and (text or child not in self._visited):
                yield child.tag
            else:
                yield from (f"{child.tag}/{path}" for path in self._unread_in(child))


@lru_cache(maxsize=256)
def _children(element: Element, exact: bool) -> dict[str, list[Element]]:
    """By tag, spelt exactly or plainly. The robots of a fleet look up the same ones."""
    by_tag: dict[str, list[Element]] = {}
    for child in element.children:
        by_tag.setdefault(child.tag if exact else plain(child.tag), []).append(child)
    return by_tag


@lru_cache(maxsize=1024, typed=True)
def _meaning(value: str | float) -> tuple[str | float, ...]:
    """Equal for two ways to write one value, such as `0 0 0` and `0.0 0 0`, or `false` and `0`."""
    return tuple(map(_word_meaning, str(value).lower().split()))


def _word_meaning(word: str) -> str | float:
    try:
        return float(word)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(word, word)
