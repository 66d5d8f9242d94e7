"""YAML 1.2 as plain data, with the line of every key."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import InputError, Key, Problem, setting_error
from bm_sensors.formats.plain_yaml import read_plain
from bm_sensors.formats.text import read_text

_MAX_MEGABYTES = 4


@dataclass
class Document:
    """Plain data from YAML. `places` gives the file and line where each key was written."""

    file: Path | str
    data: Any = None
    places: dict[Key, tuple[Path | str, int | None]] = field(default_factory=dict)

    def locate(self, problem: Problem) -> Problem:
        """Point a problem at its key, or else at the nearest enclosing key that was written."""
        if problem.file is not None:
            return problem
        key = problem.key
        while key and key not in self.places:
            key = key[:-1]
        file, line = self.places.get(key, (self.file, 1))
        return replace(problem, file=file, line=line)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Give the problems that the block raises the file and line of their keys."""
        try:
            yield
        except InputError as error:
            raise InputError(*map(self.locate, error.problems)) from None


def read_yaml(path: Path) -> Document:
    """Read a YAML file, which may be in OpenCV's dialect."""
    return parse_yaml(_without_opencv_dialect(read_text(path, _MAX_MEGABYTES)), path)


def _without_opencv_dialect(text: str) -> str:
    """OpenCV's `%YAML:1.0` is no valid directive, and its files may omit the space in `a:1`.

    Its `!!opencv-matrix` needs no help: it is read as the mapping of rows, cols, dt and data.
    """
    directive = re.match(r"(?:\s|#.*\n)*(%YAML(?::[ \t]*1\.\d|[ \t]+1\.0))", text)
    if directive is None:
        return text
    text = text[: directive.start(1)] + text[directive.end(1) :]
    return re.sub(r"(?m)^([ \t]*[A-Za-z_][\w.]*):(?=\S)", r"\1: ", text)


def parse_yaml(text: str, file: Path | str) -> Document:
    """Parse YAML into mappings, lists, numbers and text. Errors are attributed to `file`."""
    # Text pasted from a web page has no-break spaces, which look like YAML's but are not.
    text = re.sub(r"(?m)(?:^|(?<=[:,-]))[ \xa0]+", lambda m: " " * len(m[0]), text)
    read = read_plain(text)
    if read is None:
        from bm_sensors.formats.full_yaml import read_full  # ruamel.yaml is slow to import

        read = read_full(text, file)
    data, lines = read
    return Document(file, data, {key: (file, line) for key, line in lines.items()})


def bounded(value: Any, low: float, high: float, *key: str | int, unit: str = "") -> float:
    """Check a number under `key` in another tool's file, which may have put it in quotes."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if isinstance(value, bool) or not low <= number <= high:
        shown = "empty" if value is None else f"{value!r:.40}"
        span = f"{low:g} to {high:g} {unit}".strip()
        raise setting_error(f"should be a number from {span}, not {shown}", *key)
    return number
