"""Gazebo's label system, which gives a model, an actor or a visual the number of a class."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from bm_sensors.formats.xml.element import Element
from bm_sensors.geometry.links import Link

_LIBRARY = re.compile(r"(gz-sim|ignition-gazebo)\d*-label-system")
_LARGEST = 255


def is_label_plugin(element: Element) -> bool:
    """Tell whether an element is a `<plugin>` that loads the label system."""
    return element.tag == "plugin" and bool(_LIBRARY.search(element.attributes.get("filename", "")))


def read_label(holders: Iterable[Element | None]) -> int | None:
    """Return the number that the last label plug-in in these elements gives, if any does.

    One that Gazebo would refuse is left unread, so that a warning names it.
    """
    label = None
    children = (child for holder in holders if holder for child in holder.children)
    for plugin in filter(is_label_plugin, children):
        text = plugin.text_of("label")
        if re.fullmatch(r"\+?[0-9]{1,9}", text) and int(text) <= _LARGEST:
            label = int(text)
            plugin.accept()
    return label


def with_label(link: Link, label: int | None) -> Link:
    """Give its model's label to those of a link's shapes that have none of their own."""
    if label is None:
        return link
    visuals, collisions = (
        tuple(replace(shape, label=label) if shape.label is None else shape for shape in shapes)
        for shapes in (link.visuals, link.collisions)
    )
    return replace(link, visuals=visuals, collisions=collisions)
