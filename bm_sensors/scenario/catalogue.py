"""Device files: a sensor's keys under a name, with the source of each figure."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from bm_sensors.core.errors import Problems, file_error, setting_error, unknown
from bm_sensors.core.resources import share_folder
from bm_sensors.core.settings import Settings, validate
from bm_sensors.formats.yaml_file import Document, read_yaml

_SCENARIO_ONLY_KEYS = ("parent", "pose", "device")


class AboutSettings(Settings):
    """The keys of a device file that are not the sensor's."""

    version: Literal[1] = 1
    """Of this format."""
    description: str = ""
    """One line, for `bm-sensors devices`."""
    sources: dict[str, str] = Field(default={})
    """By dotted key, or several with commas: where the figure comes from, or `estimate`."""


@dataclass(frozen=True)
class Entry:
    """One device file: the sensor's keys, and where its figures come from."""

    file: Path
    description: str
    keys: Document
    sources: dict[str, str]  # by single dotted key

    def figures(self) -> Iterator[tuple[str, Any, str | None]]:
        """Yield each dotted key, its value, and the source of it or of the nearest block."""
        for dotted, value in _leaves(self.keys.data):
            parts = dotted.split(".")
            above = (".".join(parts[:depth]) for depth in range(len(parts), 0, -1))
            if parts[-1] not in ("type", "device"):
                yield dotted, value, next(filter(None, map(self.sources.get, above)), None)


def is_estimate(source: str) -> bool:
    """Return whether the source of a figure marks it as an estimate."""
    return source.lower().startswith("estimate")


def is_name(text: str) -> bool:
    """Return whether `text` is a bare name, rather than a path."""
    return "/" not in text and "." not in text


def shipped_devices() -> dict[str, Path]:
    """Return the catalogue's files, by device name."""
    files = sorted((share_folder() / "config" / "devices").glob("*.yaml"))
    return {file.stem: file for file in files}


def find_device(text: object, find: Callable[[str], Path]) -> Path:
    """Return the file of a device, given its name in the catalogue or a path for `find`."""
    if not isinstance(text, str) or not text.strip():
        raise setting_error("should be a device's name, or the path of a device file")
    shipped = shipped_devices()
    if text in shipped:
        return find(str(shipped[text]))
    if is_name(text):
        raise setting_error(unknown("device", text, shipped) + " (see bm-sensors devices)")
    return find(text)


def read_device(file: Path) -> Entry:
    """Read a device file and check its `sources`. The sensor's keys are validated later."""
    document = read_yaml(file)
    data = document.data
    if not isinstance(data, dict) or "type" not in data:
        cause = "a device file is a mapping of a sensor's keys, with its type"
        raise file_error(file, cause + "; a calibration file goes under calibration.file", 1)
    with document.locating():
        own = {name: data.pop(name) for name in AboutSettings.model_fields if name in data}
        about = validate(AboutSettings, own)
        problems = Problems()
        sources = {}
        for name in _SCENARIO_ONLY_KEYS:
            with problems.under(name):
                if name in data:
                    raise setting_error("this key belongs in the scenario, not in a device file")
        written = {".".join(map(str, key)) for key in document.places if key[0] in data}
        for names, source in about.sources.items():
            for name in map(str.strip, names.split(",")):
                with problems.under("sources", names):
                    if name not in written:
                        raise setting_error(unknown("key", name, written))
                sources[name] = " ".join(source.split())
        problems.raise_any()
    return Entry(file, about.description, document, sources)


def _leaves(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in data.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
