"""A test's output folder, and what `--force` may remove from it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.core.outputs import lock_folder, protect_inputs
from bm_sensors.recording.layout import (
    JUNIT,
    RESULTS,
    check_folder,
    check_removable,
    is_own_junit,
    is_own_results,
    remove_recording,
)
from bm_sensors.recording.manifest import MANIFEST
from bm_sensors.recording.sweep_folder import runs_in
from bm_sensors.recording.testing.results import read_results
from bm_sensors.tools.testing.domains import claim
from bm_sensors.tools.testing.logs import LOGS, is_own_log

_OWN = {JUNIT: is_own_junit, RESULTS: is_own_results} | dict.fromkeys(LOGS, is_own_log)


@contextmanager
def opened_folder(
    folder: Path, runs: Sequence[str], force: bool, inputs: Sequence[Path]
) -> Iterator[None]:
    """Make a test's folder, and keep other tests out of it. `runs` names the runs' folders in it.

    With `force`, an earlier test's or recording's own files are removed. If anything else is in the
    way, nothing is.
    """
    check_folder(folder, force, inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        status = folder.stat()
    except OSError as error:
        raise file_error(folder, f"cannot be made: {error.strerror}") from None
    # The recorder locks the folder itself, but only while it records.
    lock = claim(f"folder/{status.st_dev}/{status.st_ino}")
    if lock is None:
        raise file_error(folder, "another test is still writing here")
    with lock:
        with lock_folder(folder):
            _clear(folder, runs, inputs)
        yield


def _clear(folder: Path, runs: Sequence[str], inputs: Sequence[Path]) -> None:
    if runs_in(folder) is not None:
        raise file_error(folder, "holds a sweep, so --force will not replace it")
    earlier = read_results(folder)
    old = [folder / run.folder for run in earlier.runs if run.folder != "."] if earlier else []
    for path in {folder / name for name in runs}.difference([folder], old):
        if os.path.lexists(path):
            raise file_error(path, "is no part of an earlier test, so --force will not replace it")
    places = [*filter(os.path.lexists, old), folder]
    for place in places:
        if place != folder and (place.is_symlink() or not place.is_dir()):
            raise file_error(place, "is no part of an earlier test, so --force will not replace it")
        check_removable(place, inputs)
        protect_inputs([place / name for name in _OWN], inputs)
        for name, is_own in _OWN.items():
            if os.path.lexists(place / name) and not is_own(place / name):
                cause = "is no part of an earlier test, so --force will not replace it"
                raise file_error(place / name, cause)
    try:
        for place in places:
            remove_recording(place)
            for name in (MANIFEST, *_OWN):
                (place / name).unlink(missing_ok=True)
            if place != folder:
                with suppress(OSError):
                    place.rmdir()
    except OSError as error:
        raise file_error(error.filename, f"cannot be replaced: {error.strerror}") from None
