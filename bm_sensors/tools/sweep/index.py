"""A sweep's folder: a recording for each finished run, and the index of all runs.

A run's folder appears, by a rename, only when its recording is complete. So the folders alone say
what remains to be done, however a sweep was stopped.
"""

from __future__ import annotations

import csv
import hashlib
import io
import json
import os
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import InputError, Problem, file_error
from bm_sensors.core.outputs import is_staging, protect_inputs
from bm_sensors.recording.integrity import verify_closed_recording
from bm_sensors.recording.layout import (
    BAGS,
    check_removable,
    derived_files,
    own_files,
    remove_recording,
)
from bm_sensors.recording.manifest import MANIFEST, read_manifest
from bm_sensors.scenario.source import Override
from bm_sensors.tools.sweep.plan import Run, run_name

INDEX = "index.json"
_TABLE = "index.csv"
_PRODUCER = "bm_sensors sweep"
_START_AGAIN = "choose another folder, or pass --force to start again"


class Index:
    def __init__(
        self, folder: Path, scenario: Path, fixed: Sequence[Override], ideal: bool, runs: list[Run]
    ) -> None:
        self.folder, self.runs = folder, runs
        self.finished: set[str] = set()
        self.failures: dict[str, str] = {}
        self._replaced: list[Path] = []
        self._scenario, self._hashes = scenario, dict[str, str | None]()
        self._settings = {
            "scenario": scenario.name,
            "overrides": [[override.key, override.value] for override in fixed],
            "ideal": ideal,
        }

    def take_up(self, force: bool, inputs: Collection[Path] = ()) -> None:
        """Find what an earlier sweep left in the folder. Nothing is changed.

        With `force` that is to be replaced, which is refused if it includes one of `inputs`.
        """
        earlier = _read(self.folder)
        if earlier is None:
            if os.path.lexists(self.folder / INDEX):
                raise file_error(self.folder / INDEX, "is damaged, or is not a sweep's index")
            if any(path.name != f"{INDEX}.tmp" for path in self.folder.iterdir()):
                raise file_error(self.folder, "is not empty, and is not a sweep; choose another")
            return
        names = map(run_name, range(max(len(earlier["runs"]), len(self.runs))))
        present = [self.folder / name for name in names if os.path.lexists(self.folder / name)]
        for run in present:
            if run.is_symlink() and force:
                raise file_error(run, "is a link, so --force will not replace it")
            if not read_manifest(run).finished and not force:
                raise file_error(run, "this recording did not finish; delete it to repeat it")
        if force:
            protect_inputs((self.folder / INDEX, self.folder / _TABLE), inputs)
            for run in present:
                _check_run_removable(run, inputs)
            self._replaced = present
        elif present:
            self._check_same(earlier)
            for run in present:
                self.accept(run.name)
                _verify_run(run)

    def make_room(self) -> None:
        """Delete the runs that are being replaced, and a verdict that new runs would outdate."""
        for path in derived_files(self.folder):
            path.unlink()
        while self._replaced:
            run = self._replaced.pop()
            # Unmarked first, so that a kill cannot leave half a run that counts as finished.
            replace(read_manifest(run), finished=False).write(run)
            remove_recording(run)
            shutil.rmtree(run)

    def accept(self, name: str) -> None:
        """Count a run as finished, if it was made from the files as this sweep sees them."""
        for file, digest in read_manifest(self.folder / name).inputs.items():
            if file not in self._hashes:
                self._hashes[file] = _digest(os.path.normpath(self._scenario.parent / file))
            if self._hashes[file] != digest:
                cause = f"was recorded from another version of {file}; {_START_AGAIN}"
                raise file_error(self.folder / name, cause)
        self.finished.add(name)

    def write(self) -> None:
        rows = [self._row(run) for run in self.runs]
        whole = {"format_version": 1, "producer": _PRODUCER, **self._settings, "runs": rows}
        self._replace(INDEX, json.dumps(whole, indent=1, default=str) + "\n")
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(map(_cell, ("run", "status", "seed", *self.runs[0].values(), "error")))
        for row in rows:
            values = (*row["parameters"].values(), row.get("error", ""))
            writer.writerow(map(_cell, (row["run"], row["status"], row["seed"], *values)))
        self._replace(_TABLE, table.getvalue())

    def _row(self, run: Run) -> dict[str, Any]:
        status = "finished" if run.name in self.finished else "pending"
        row = {"run": run.name, "status": status, "seed": run.seed, "parameters": run.values()}
        if run.name in self.failures:
            row |= {"status": "failed", "error": self.failures[run.name]}
        return row

    def _check_same(self, earlier: dict[str, Any]) -> None:
        def refuse(what: str) -> InputError:
            return file_error(self.folder, f"holds a sweep with {what}; {_START_AGAIN}")

        for key, value in self._settings.items():
            if _canonical(earlier.get(key)) != _canonical(value):
                raise refuse(f"{key} {_canonical(earlier.get(key))}, not {_canonical(value)}")
        for number, old in enumerate(earlier["runs"]):
            if not os.path.lexists(self.folder / run_name(number)):
                continue
            if number >= len(self.runs):
                raise refuse(f"more than these {len(self.runs)} runs")
            new = self._row(self.runs[number])
            for key in ("seed", "parameters"):
                was = _canonical(old.get(key) if isinstance(old, dict) else None)
                if was != _canonical(new[key]):
                    raise refuse(f"{key} {was} in {new['run']}, not {_canonical(new[key])}")

    def _replace(self, name: str, text: str) -> None:
        """Seeds and parameters are truth, so only the owner may read them."""
        temporary = self.folder / f"{name}.tmp"
        temporary.touch(0o600)
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
        temporary.replace(self.folder / name)


def runs_in(folder: Path) -> list[str] | None:
    """The names of a sweep's runs, finished or not. None for any other folder."""
    try:
        index = _read(folder)
    except OSError as error:
        raise file_error(folder, f"cannot be read: {error.strerror}") from None
    if index is None:
        return None
    if os.path.lexists(folder / MANIFEST):
        raise file_error(folder, "holds both a sweep and a recording; move one of them elsewhere")
    return [run_name(number) for number in range(len(index["runs"]))]


def _read(folder: Path) -> dict[str, Any] | None:
    try:
        data = json.loads((folder / INDEX).read_bytes())
        if data["producer"] != _PRODUCER or not isinstance(data["runs"], list):
            return None
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        return None
    if data.get("format_version") != 1:
        raise file_error(folder / INDEX, "this format needs a newer bm_sensors")
    return dict(data)


def _check_run_removable(run: Path, inputs: Collection[Path]) -> None:
    """A run's folder must vanish to be made anew, so it may hold no other files."""
    check_removable(run, inputs)
    own = {run / MANIFEST, *own_files(run), *(run / bag for bag in BAGS)}
    for path in run.rglob("*"):
        if path not in own and not any(map(is_staging, (path, *path.relative_to(run).parents))):
            raise file_error(path, "is no part of a recording, so --force will not delete it")


def _verify_run(run: Path) -> None:
    try:
        verify_closed_recording(run)
    except InputError as error:
        raise InputError(*error.problems, Problem("delete it to repeat it", run)) from None


def _digest(path: str) -> str | None:
    with suppress(OSError, ValueError):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return None


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _cell(value: Any) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    return f"'{value}" if value.startswith(("=", "+", "-", "@")) else value
