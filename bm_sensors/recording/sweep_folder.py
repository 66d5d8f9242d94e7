"""A sweep's folder as its readers see it: `index.json`, and a recording for each finished run."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import file_error
from bm_sensors.recording.manifest import MANIFEST

INDEX = "index.json"
_PRODUCER = "bm_sensors sweep"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class IndexedRun:
    """One run in a sweep's index. `parameters` has its varied values by dotted scenario key."""

    name: str
    status: str  # finished, failed or pending
    seed: int | None
    parameters: dict[str, Any] | None
    error: str = ""


@dataclass(frozen=True)
class SweepIndex:
    """The contents of `index.json`. None stands for what a damaged index lacks."""

    scenario: str | None  # the file's name
    overrides: list[list[Any]] | None  # the dotted keys and values that all runs share
    ideal: bool | None
    runs: list[IndexedRun]

    def to_json(self) -> str:
        """Return the text of the file."""
        rows = []
        for run in self.runs:
            row = {
                "run": run.name,
                "status": run.status,
                "seed": run.seed,
                "parameters": run.parameters,
            }
            if run.status == "failed":
                row["error"] = run.error
            rows.append(row)
        data = {
            "format_version": _FORMAT_VERSION,
            "producer": _PRODUCER,
            "scenario": self.scenario,
            "overrides": self.overrides,
            "ideal": self.ideal,
            "runs": rows,
        }
        return json.dumps(data, indent=1, default=str) + "\n"


def run_name(number: int) -> str:
    """Return the name of a run's folder. It holds no seed or parameter, since those are truth."""
    return f"run_{number:05}"


def read_index(folder: Path) -> SweepIndex | None:
    """Read a sweep's index. Returns None if the folder has no such file."""
    try:
        data = json.loads((folder / INDEX).read_bytes())
        if data["producer"] != _PRODUCER or not isinstance(data["runs"], list):
            return None
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        return None
    if data.get("format_version") != _FORMAT_VERSION:
        raise file_error(folder / INDEX, "this format needs a newer bm_sensors")
    runs = [_indexed_run(number, row) for number, row in enumerate(data["runs"])]
    return SweepIndex(data.get("scenario"), data.get("overrides"), data.get("ideal"), runs)


def runs_in(folder: Path) -> list[str] | None:
    """Return the names of a sweep's runs, finished or not, or None if the folder is no sweep."""
    try:
        index = read_index(folder)
    except OSError as error:
        raise file_error(folder, f"cannot be read: {error.strerror}") from None
    if index is None:
        return None
    if os.path.lexists(folder / MANIFEST):
        raise file_error(folder, "holds both a sweep and a recording; move one of them elsewhere")
    return [run.name for run in index.runs]


def _indexed_run(number: int, row: Any) -> IndexedRun:
    """The name comes from the row's position, so that an edited index cannot name another path."""
    if not isinstance(row, dict):
        row = {}
    status, error = row.get("status", "pending"), row.get("error", "")
    return IndexedRun(run_name(number), status, row.get("seed"), row.get("parameters"), error)
