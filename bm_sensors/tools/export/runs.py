"""The recordings that go into one dataset, their classes, and the tables of frames and runs."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.recording.mounts import Mount
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.sweep_folder import IndexedRun, read_index, runs_in
from bm_sensors.tools.export.output import Output
from bm_sensors.tools.export.source import ExportSource, Frame
from bm_sensors.tools.export.splits import DEFAULT_SHARE, Split, split_runs, split_times

_FRAME_COLUMNS = ("frame", "split", "run", "sequence", "index", "sensor", "stamp_ns")
_RUN_COLUMNS = ("run", "status", "seed", "split", "frames", "parameters", "error")


@dataclass(frozen=True)
class Run:
    """One open recording. Outside a sweep it has no name, and the number 0."""

    source: ExportSource
    name: str
    number: int
    split: Split | None  # of all its frames, or None if it is the only run


class Runs:
    """A recording, or the finished runs of a sweep, which are opened one at a time.

    `share` is the part for validation, or None if the user did not choose one.
    """

    def __init__(
        self,
        folder: Path,
        output: Output,
        sensors: Sequence[str],
        classes: Sequence[str],
        share: float | None,
    ) -> None:
        self.share = share
        self.taxonomy: dict[str, int] = {}  # the classes of all runs so far
        self.classes: dict[str, int] = {}  # those of them that are to be labelled
        self._folder, self._output = folder, output
        self._sensors, self._chosen = sensors, classes
        self._frames: list[tuple[str | int, ...]] = []
        index = read_index(folder) if runs_in(folder) is not None else None
        self._planned = index.runs if index else []
        self._splits: dict[str, Split | None] = {"": None}
        if index:
            self._splits = self._split_finished()

    def __iter__(self) -> Iterator[Run]:
        numbers = {run.name: number for number, run in enumerate(self._planned)}
        notes = self._output.notes
        for name, split in self._splits.items():
            recording = Recording(self._folder / name)
            source = ExportSource(recording, self._sensors, self._chosen, notes)
            which = f" ({name})" if name else ""
            if source.manifest.failure:
                notes.append(f"the recorded run failed{which}: {source.manifest.failure}")
            elif not source.manifest.ended_well:
                notes.append(f"the recording was cut short{which}")
            yield Run(source, name, numbers.get(name, 0), split)

    def add_classes(self, source: ExportSource) -> None:
        """Take in a run's classes, whose ids must mean what they do in the runs before it."""
        owners = {number: name for name, number in self.taxonomy.items()}
        for name, number in source.taxonomy.get("classes", {}).items():
            if self.taxonomy.setdefault(name, number) != number or owners.get(number, name) != name:
                raise source.error(f"its taxonomy is not that of the runs before it, in '{name}'")
        self.classes |= source.classes

    def splitter(self, run: Run, frames: Sequence[Frame]) -> Callable[[Frame], Split]:
        """Return what gives the split of each of a run's frames, which are of all its sensors."""
        whole = run.split
        if whole:
            return lambda frame: whole
        by_time = split_times([frame.time for frame in frames], self._share)
        return lambda frame: by_time(frame.time)

    def add_frame(
        self, name: str, split: Split, run: Run, sequence: str, index: int, of: tuple[Mount, Frame]
    ) -> None:
        """List the frame that the dataset calls `name`, and that is the `index`th of its sensor."""
        sensor, frame = of
        self._frames.append((name, split, run.name, sequence, index, sensor.label, frame.stamp))

    def write_tables(self) -> None:
        """Write `frames.csv` and, for a sweep, `runs.csv`."""
        self._output.table(("frames.csv",), [_FRAME_COLUMNS, *self._frames])
        counts = Counter(row[_FRAME_COLUMNS.index("run")] for row in self._frames)
        rows = [self._row(run, counts[run.name]) for run in self._planned]
        if rows:
            self._output.table(("runs.csv",), [_RUN_COLUMNS, *rows])

    @property
    def _share(self) -> float:
        return DEFAULT_SHARE if self.share is None else self.share

    def _split_finished(self) -> dict[str, Split | None]:
        finished = [run for run in self._planned if (self._folder / run.name).is_dir()]
        if not finished:
            raise file_error(self._folder, "no run of this sweep has finished")
        splits: dict[str, Split | None] = {finished[0].name: None}
        if len(finished) > 1:
            shares = split_runs([run.seed for run in finished], self._share)
            splits = {run.name: split for run, split in zip(finished, shares, strict=True)}
        self._note_missing([run for run in self._planned if run.name not in splits])
        return splits

    def _note_missing(self, missing: list[IndexedRun]) -> None:
        notes, planned = self._output.notes, len(self._planned)
        if missing:
            notes.append(
                f"only {planned - len(missing):,} of the sweep's {planned:,} runs have finished"
            )
        for run in missing:
            if run.status == "failed":
                notes.append(f"left out {run.name}, which failed: {run.error}")
        absent = [run.name for run in missing if run.status != "failed"]
        if absent:
            notes.append(f"left out {', '.join(absent)}: not recorded")

    def _row(self, run: IndexedRun, frames: int) -> tuple[object, ...]:
        status = run.status
        if run.name in self._splits:
            status = "finished"
        elif status == "finished":
            status = "missing"
        split = self._splits.get(run.name)
        return run.name, status, run.seed, split, frames, json.dumps(run.parameters), run.error
