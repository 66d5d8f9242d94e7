"""The files that make up a recording, and which of them `--force` may replace."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bm_sensors.core.errors import InputError, file_error
from bm_sensors.core.outputs import header_contains, is_staging, protect_inputs
from bm_sensors.recording.manifest import MANIFEST, read_manifest

MEASUREMENTS, TRUTH, USER = BAGS = ("measurements", "truth", "user")
METADATA = "metadata.yaml"  # in each bag
# These lie beside the truth bag.
SCENARIO, SCENERY, MOUNTS, ENTITIES = "scenario.yaml", "scene.npz", "sensors.json", "entities.json"
CHECKSUMS = "SHA256SUMS"
REPORT, JUNIT = "report.html", "junit.xml"
RESERVE = ".reserve"  # space that `recover` can use on a full disk

JUNIT_NAME = "bm-sensors evaluate"  # of the root element
RESULTS, RESULTS_PRODUCER = "test.json", "bm-sensors test"


def mcap_path(bag: Path) -> Path:
    """Return the path of a bag's one MCAP file."""
    return bag / f"{bag.name}.mcap"


def bags_of(folder: Path) -> list[Path]:
    """Return the bags that a recording should have. Only some live runs have a user bag."""
    return [folder / name for name in BAGS if name != USER or mcap_path(folder / name).exists()]


def is_own_report(path: Path) -> bool:
    """Whether `bm-sensors report` wrote the file."""
    return header_contains(path, b'content="bm-sensors report"', b": sensor report</title><style>")


def is_own_junit(path: Path) -> bool:
    """Whether `bm-sensors evaluate` wrote the file."""
    return header_contains(path, f'name="{JUNIT_NAME}"'.encode())


def is_own_results(path: Path) -> bool:
    """Whether `bm-sensors test` wrote the file."""
    return header_contains(path, f'"producer": "{RESULTS_PRODUCER}"'.encode())


def derived_files(folder: Path) -> list[Path]:
    """Return a folder's report and verdict, which no longer hold once its recording changes."""
    kinds = ((REPORT, is_own_report), (JUNIT, is_own_junit), (RESULTS, is_own_results))
    return [folder / name for name, is_own in kinds if is_own(folder / name)]


def own_files(folder: Path) -> list[Path]:
    """Return every path that can be part of a recording, except its manifest."""
    files = [folder / RESERVE, *derived_files(folder)]
    files += [folder / TRUTH / name for name in (SCENARIO, SCENERY, MOUNTS, ENTITIES, CHECKSUMS)]
    for bag in (folder / name for name in BAGS):
        files += [mcap_path(bag), bag / METADATA]
    return files


def check_folder(folder: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder where a new recording would replace `inputs`, or what is not a recording.

    Nothing is changed.
    """
    folder = folder.resolve() if ".." in folder.parts else folder  # `new/..` would not exist yet
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not os.access(nearest, os.W_OK) or (nearest != folder and not nearest.is_dir()):
        raise file_error(folder, f"cannot write a recording in {nearest}")
    if nearest != folder:
        return
    if not folder.is_dir():
        raise file_error(folder, "is a file, not a folder")
    if not force and not all(map(is_staging, folder.iterdir())):
        raise file_error(folder, "is not empty; choose another folder, or pass --force")
    check_removable(folder, inputs)


def check_removable(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder in which `remove_recording` would delete an input or a foreign file."""
    found = [name for name in (*BAGS, RESERVE, MANIFEST) if os.path.lexists(folder / name)]
    if found:
        try:
            read_manifest(folder)
        except InputError:
            cause = f"holds '{found[0]}' but is not a recording, so --force will not replace it"
            raise file_error(folder, cause) from None
    for path in _foreign_under_own_names(folder):
        raise file_error(path, "is no part of a recording, so --force will not replace it")
    protect_inputs([folder / MANIFEST, *own_files(folder)], inputs)


def remove_recording(folder: Path) -> None:
    """Delete a recording's own files except its manifest, and never what a link points to."""
    bags = [folder / name for name in BAGS]
    for path in (*filter(Path.is_symlink, bags), *own_files(folder)):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
    for bag in bags:
        with suppress(OSError):
            bag.rmdir()


def _foreign_under_own_names(folder: Path) -> Iterable[Path]:
    """Find foreign files under a recording's names, such as from `ros2 bag record -o DIR/user`."""
    try:
        yield from (path for path in own_files(folder) if path.is_dir())
        for bag in (folder / name for name in BAGS):
            metadata = bag / METADATA
            if bag.is_symlink():
                continue
            if bag.is_file():
                yield bag
            if mcap_path(bag).exists() or not metadata.is_file():
                continue
            if mcap_path(bag).name.encode() not in metadata.read_bytes():
                yield metadata
    except OSError as error:
        raise file_error(error.filename, f"cannot be replaced: {error.strerror}") from None
