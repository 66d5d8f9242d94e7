"""A taxonomy: the classes that labels may have, their ids, and the words that suggest them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.yaml_file import read_yaml

UNLABELLED = "unlabelled"
_ASIDE = 1000  # added to an id that two classes claim
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_a-zA-Z]+")
_LONGEST_TERM = 3  # words


class Taxonomy(Settings):
    """A taxonomy file."""

    name: str = Field(min_length=1)
    """Recorded with the labels."""
    version: int | str
    """Recorded with the labels. Change it whenever the classes change."""
    classes: dict[str, Annotated[int, Field(ge=1, le=65_535)]]
    """By name, each class's id."""
    synonyms: dict[str, list[str]] = Field(default={})
    """By class, the other words for it that `labels.from_names` looks for."""

    def suggested_by(self, name: str) -> str | None:
        """Return the class of the last known term in a name, as `table` for `CoffeeTable_01`."""
        words = _words(name)
        for end in range(len(words), 0, -1):
            for start in range(max(end - _LONGEST_TERM, 0), end):
                term = "".join(words[start:end])
                for singular in (term, term.removesuffix("s"), term.removesuffix("es")):
                    if singular in self._terms:
                        return self._terms[singular]
        return None

    @cached_property
    def _terms(self) -> dict[str, str]:
        terms = {word: name for name, words in self.synonyms.items() for word in words}
        terms |= {name: name for name in self.classes}
        return {"".join(_words(term)): name for term, name in terms.items() if _words(term)}


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def read_taxonomy(path: Path) -> Taxonomy:
    """Read and check a taxonomy file."""
    document = read_yaml(path)
    with document.locating():
        taxonomy = validate(Taxonomy, document.data)
        owners: dict[int, str] = {}
        for name, number in taxonomy.classes.items():
            if name == UNLABELLED:
                raise setting_error("this name is kept for the id 0", "classes", name)
            if owners.setdefault(number, name) != name:
                cause = f"the id {number} already belongs to '{owners[number]}'"
                raise setting_error(cause, "classes", name)
        for name in taxonomy.synonyms:
            if name not in taxonomy.classes:
                raise setting_error(unknown("class", name, taxonomy.classes), "synonyms", name)
    return taxonomy


def with_gazebo_labels(taxonomy: Taxonomy, labels: Mapping[str, int], displace: bool) -> Taxonomy:
    """Return a taxonomy that also has these classes, with Gazebo's numbers as their ids.

    Where an id is taken, its class moves 1,000 up if `displace` is set, and else the new one does.
    """
    new = {name: number for name, number in labels.items() if name not in taxonomy.classes}
    if not new:
        return taxonomy
    classes = dict(taxonomy.classes)
    for name, number in sorted(new.items(), key=lambda item: item[1]):
        owner = next((other for other in classes if classes[other] == number), None)
        classes[name] = number
        if owner is not None:
            classes[owner if displace else name] = _free_id(number + _ASIDE, classes.values())
    title = taxonomy.name.removesuffix("+gazebo") + "+gazebo"
    return Taxonomy(name=title, version=taxonomy.version, classes=classes)


def _free_id(number: int, taken: Collection[int]) -> int:
    while number in taken:
        number += 1
    return number
