"""Writes a sweep's folder, and finds out what an earlier sweep left in it.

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
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bm_sensors.core.errors import InputError, Problem, RunError, file_error
from bm_sensors.core.outputs import is_staging, lock_folder, protect_inputs
from bm_sensors.recording.layout import (
    BAGS,
    check_removable,
    derived_files,
    own_files,
    remove_recording,
)
from bm_sensors.recording.manifest import MANIFEST, read_manifest
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.sweep_folder import INDEX, IndexedRun, SweepIndex, read_index, run_name
from bm_sensors.scenario.source import Override
from bm_sensors.tools.sweep.plan import Run

_TABLE = "index.csv"

_START_AGAIN = "choose another folder, or pass --force to start again"


class SweepFolder:
    """The folder of a sweep that is being recorded, and the status of each of its runs."""

    def __init__(
        self, path: Path, scenario: Path, fixed: Sequence[Override], ideal: bool, runs: list[Run]
    ) -> None:
        self.path = path
        self.runs = runs
        self.finished: set[str] = set()
        self.failures: dict[str, str] = {}  # the cause, by run
        self._scenario = scenario
        self._overrides = [[override.key, override.value] for override in fixed]
        self._ideal = ideal
        self._replaced: list[Path] = []
        self._hashes: dict[str, str | None] = {}

    @contextmanager
    def opened(self, force: bool, inputs: Collection[Path]) -> Iterator[None]:
        """Create and lock the folder, and resume the sweep in it or, with `force`, replace it."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise file_error(self.path, f"cannot write a sweep: {error.strerror}") from None
        try:
            with lock_folder(self.path):
                self._take_over(force, inputs)
                yield
        except OSError as error:
            raise RunError(f"{self.path}: the sweep stopped: {error.strerror or error}") from None

    def _take_over(self, force: bool, inputs: Collection[Path] = ()) -> None:
        """Find what an earlier sweep left in the folder. Nothing is changed.

        With `force` that is to be replaced, which is refused if it includes one of `inputs`.
        """
        earlier = read_index(self.path)
        if earlier is None:
            if os.path.lexists(self.path / INDEX):
                raise file_error(self.path / INDEX, "is damaged, or is not a sweep's index")
            if any(path.name != f"{INDEX}.tmp" for path in self.path.iterdir()):
                raise file_error(self.path, "is not empty, and is not a sweep; choose another")
            return
        names = map(run_name, range(max(len(earlier.runs), len(self.runs))))
        present = [self.path / name for name in names if os.path.lexists(self.path / name)]
        for run in present:
            if run.is_symlink() and force:
                raise file_error(run, "is a link, so --force will not replace it")
            if not read_manifest(run).finished and not force:
                raise file_error(run, "this recording did not finish; delete it to repeat it")
        if force:
            protect_inputs((self.path / INDEX, self.path / _TABLE), inputs)
            for run in present:
                _check_run_removable(run, inputs)
            self._replaced = present
        elif present:
            self._check_same(earlier)
            for run in present:
                self.accept(run.name)
                _verify_run(run)

    def delete_replaced(self) -> None:
        """Delete the runs that are being replaced, and a verdict that new runs would outdate."""
        for path in derived_files(self.path):
            path.unlink()
        while self._replaced:
            run = self._replaced.pop()
            # Unmarked first, so that a kill cannot leave half a run that counts as finished.
            replace(read_manifest(run), finished=False).write(run)
            remove_recording(run)
            shutil.rmtree(run)

    def accept(self, name: str) -> None:
        """Count a run as finished, if it was made from the files as this sweep sees them."""
        for file, digest in read_manifest(self.path / name).inputs.items():
            if file not in self._hashes:
                self._hashes[file] = _digest(os.path.normpath(self._scenario.parent / file))
            if self._hashes[file] != digest:
                cause = f"was recorded from another version of {file}; {_START_AGAIN}"
                raise file_error(self.path / name, cause)
        self.finished.add(name)

    def write_index(self) -> None:
        """Write the status of every run to `index.json` and `index.csv`."""
        index = self._index()
        self._replace(INDEX, index.to_json())
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(map(_cell, ("run", "status", "seed", *self.runs[0].values(), "error")))
        for row, run in zip(index.runs, self.runs, strict=True):
            cells = (row.name, row.status, row.seed, *run.values().values(), row.error)
            writer.writerow(map(_cell, cells))
        self._replace(_TABLE, table.getvalue())

    def _index(self) -> SweepIndex:
        rows = []
        for run in self.runs:
            if run.name in self.failures:
                status = "failed"
            elif run.name in self.finished:
                status = "finished"
            else:
                status = "pending"
            error = self.failures.get(run.name, "")
            rows.append(IndexedRun(run.name, status, run.seed, run.values(), error))
        return SweepIndex(self._scenario.name, self._overrides, self._ideal, rows)

    def _check_same(self, earlier: SweepIndex) -> None:
        """Refuse to resume a sweep whose recorded runs had other settings."""

        def refuse(what: str) -> InputError:
            return file_error(self.path, f"holds a sweep with {what}; {_START_AGAIN}")

        def compare(old: object, new: object, keys: Sequence[str], where: str = "") -> None:
            for key in keys:
                was, now = _canonical(getattr(old, key)), _canonical(getattr(new, key))
                if was != now:
                    raise refuse(f"{key} {was}{where}, not {now}")

        index = self._index()
        compare(earlier, index, ("scenario", "overrides", "ideal"))
        for number, run in enumerate(earlier.runs):
            if not os.path.lexists(self.path / run.name):
                continue
            if number >= len(self.runs):
                raise refuse(f"more than these {len(self.runs)} runs")
            compare(run, index.runs[number], ("seed", "parameters"), f" in {run.name}")

    def _replace(self, name: str, text: str) -> None:
        """Seeds and parameters are truth, so only the owner may read them."""
        temporary = self.path / f"{name}.tmp"
        temporary.touch(0o600)
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
        temporary.replace(self.path / name)


def _check_run_removable(run: Path, inputs: Collection[Path]) -> None:
    """A run's folder must vanish to be made anew, so it may hold no other files."""
    check_removable(run, inputs)
    own = {run / MANIFEST, *own_files(run), *(run / bag for bag in BAGS)}
    for path in run.rglob("*"):
        if path not in own and not any(map(is_staging, (path, *path.relative_to(run).parents))):
            raise file_error(path, "is no part of a recording, so --force will not delete it")


def _verify_run(run: Path) -> None:
    try:
        Recording(run).verify()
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
