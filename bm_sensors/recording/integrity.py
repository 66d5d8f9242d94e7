"""Checks a whole recording for damage."""

from __future__ import annotations

from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.formats.bags.mcap_stream import McapStream
from bm_sensors.recording.checksums import CHECKED, verify_file
from bm_sensors.recording.layout import BAGS, SCENERY, TRUTH, USER, mcap_path
from bm_sensors.recording.scenery import read_scenery


def bags_of(folder: Path) -> list[Path]:
    """The bags that a recording should have. Only some live runs have a user bag."""
    return [folder / name for name in BAGS if name != USER or mcap_path(folder / name).exists()]


def require_whole(stream: McapStream) -> None:
    """Refuse a bag that was written to its end, if the pass over it found it cut off."""
    if stream.cut_off:
        cause = "damaged bag: it ends before its data does, although it was closed; "
        raise file_error(stream.path, cause + "`bm-sensors recover` keeps what is left")


def verify_truth_files(folder: Path) -> None:
    """Refuse a recording if one of the files beside its truth bag is damaged."""
    for name in CHECKED:
        verify_file(folder / TRUTH / name)
    read_scenery(folder / TRUTH / SCENERY)


def verify_closed_recording(folder: Path) -> None:
    """Refuse a recording if any of its files is damaged or cut off."""
    verify_truth_files(folder)
    for bag in bags_of(folder):
        stream = McapStream(mcap_path(bag))
        stream.verify()
        require_whole(stream)
