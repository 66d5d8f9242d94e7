"""Exports a recording, or all the finished runs of a scan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.sweep_folder import runs_in
from bm_sensors.tools.export import coco, euroc, kitti, tum
from bm_sensors.tools.export.output import Output
from bm_sensors.tools.export.source import ExportSource

_SEQUENCES = {"kitti": kitti.export, "euroc": euroc.export, "tum": tum.export}


def export(
    folder: Path, layout: str, output: Output, sensors: Sequence[str], classes: Sequence[str]
) -> int:
    """Write a dataset in the format `layout`, and return its number of frames.

    COCO joins a sweep's runs into one dataset. The other formats give each run a folder.
    """
    sources = _sources(folder, sensors, classes, output.notes)
    if layout == "coco":
        return coco.export(sources, output)
    return sum(_SEQUENCES[layout](source, output.within(*run)) for run, source in sources)


def _sources(
    folder: Path, sensors: Sequence[str], classes: Sequence[str], notes: list[str]
) -> Iterator[tuple[tuple[str, ...], ExportSource]]:
    """Open the recordings one at a time, and yield each with its path in `folder`."""
    runs: list[tuple[str, ...]] = [()]
    planned = runs_in(folder)
    if planned is not None:
        runs = [(name,) for name in planned if (folder / name).is_dir()]
        if not runs:
            raise file_error(folder, "no run of this sweep has finished")
        if len(runs) < len(planned):
            notes.append(f"only {len(runs):,} of the sweep's {len(planned):,} runs have finished")
    for run in runs:
        source = ExportSource(Recording(folder.joinpath(*run)), sensors, classes, notes)
        if source.manifest.failure:
            notes.append(f"the recorded run failed: {source.manifest.failure}")
        elif not source.manifest.ended_well:
            notes.append("the recording was cut short")
        yield run, source
