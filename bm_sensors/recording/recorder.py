"""Writes a recording: rosbag2 bags with MCAP storage, and a manifest."""

from __future__ import annotations

import fcntl
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from ruamel.yaml import YAML

from bm_sensors.core.errors import InputError, RunError, file_error
from bm_sensors.core.outputs import spare_inputs
from bm_sensors.recording.bag_writer import METADATA, BagWriter, mcap_path
from bm_sensors.recording.manifest import MANIFEST, Ending, new_manifest, read_manifest
from bm_sensors.recording.mcap_file import Entry
from bm_sensors.recording.mounts import MOUNTS, write_mounts
from bm_sensors.recording.scenery import SCENERY, write_scenery
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.wire.codec import Codec
from bm_sensors.wire.outlet import Emission, Outlet
from bm_sensors.world.world import World

MEASUREMENTS, TRUTH, REPORT = "measurements", "truth", "report.html"
USER, JUNIT = "user", "junit.xml"
BAGS = (MEASUREMENTS, TRUTH, USER)
RESERVE = ".reserve"  # space that `recover` can use on a full disk
_RESERVED_BYTES = 2**19
_SCENARIO = "scenario.yaml"
_PARTS = (*BAGS, REPORT, JUNIT, RESERVE, MANIFEST)
_TIME_AND_CHANNEL = itemgetter(1, 0)


def check_folder(folder: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder that recording there would damage. Nothing is changed."""
    folder = folder.resolve() if ".." in folder.parts else folder  # `new/..` would not exist yet
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not os.access(nearest, os.W_OK) or (nearest != folder and not nearest.is_dir()):
        raise file_error(folder, f"cannot write a recording in {nearest}")
    if nearest != folder:
        return
    if not folder.is_dir():
        raise file_error(folder, "is a file, not a folder")
    if not force and any(folder.iterdir()):
        raise file_error(folder, "is not empty; choose another folder, or pass --force")
    if found := [name for name in _PARTS if os.path.lexists(folder / name)]:
        try:
            read_manifest(folder)
        except InputError:
            cause = f"holds '{found[0]}' but is not a recording, so --force will not replace it"
            raise file_error(folder, cause) from None
    spare_inputs([folder / MANIFEST, *own_files(folder)], inputs)


def own_files(folder: Path) -> list[Path]:
    """All that a recording can be made of, except its manifest."""
    files = [folder / name for name in (REPORT, JUNIT, RESERVE)]
    files += [folder / TRUTH / name for name in (_SCENARIO, SCENERY, MOUNTS)]
    for bag in (folder / name for name in BAGS):
        files += [mcap_path(bag), bag / METADATA]
    return files


def remove_recording(folder: Path) -> None:
    """Delete its own files, and never what a link points to."""
    bags = [folder / name for name in BAGS]
    for path in (*filter(Path.is_symlink, bags), *own_files(folder)):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
    for bag in bags:
        with suppress(OSError):
            bag.rmdir()


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keep other writers out. The lock ends with its process, however that ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise file_error(folder, "another process is still writing here") from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        yield
    finally:
        os.close(descriptor)


class Recorder:
    """With `force` it replaces an earlier recording's own files, and leaves any others."""

    def __init__(
        self,
        folder: Path,
        scenario: Scenario,
        world: World,
        codec: Codec,
        outlets: Iterable[Outlet],
        *,
        ideal: bool,
        force: bool,
    ) -> None:
        check_folder(folder, force)
        self.folder, self.ideal, self._codec = folder, ideal, codec
        self._manifest = new_manifest(scenario, codec.distribution, world.epoch)
        self._bags: dict[str, BagWriter] = {}
        self._channels: dict[tuple[bool, str], int] = {}
        self._user_channels: dict[Outlet, int] = {}
        self._broken = False
        self._cleanup = ExitStack()
        with ExitStack() as unless_open:
            unless_open.enter_context(self._cleanup)
            try:
                self._open(scenario, world, outlets)
            except OSError as error:
                raise file_error(folder, f"cannot write a recording: {error.strerror}") from error
            unless_open.pop_all()

    def wants(self, outlet: Outlet) -> bool:
        return self.ideal or not outlet.on_request

    def write(self, emissions: Iterable[Emission]) -> None:
        """Write one step by time and topic. Ties keep the order given."""
        entries: tuple[list[Entry], list[Entry]] = ([], [])
        channels = self._channels
        for outlet, time, data in emissions:
            if channel := channels.get((outlet.privileged, outlet.topic)):
                entries[outlet.privileged].append((channel, time, data))
        try:
            # Truth goes first, so that after a kill it covers every measurement.
            self._bags[TRUTH].file.write(sorted(entries[True], key=_TIME_AND_CHANNEL))
            self._bags[MEASUREMENTS].file.write(sorted(entries[False], key=_TIME_AND_CHANNEL))
        except OSError as error:
            raise self._failure(error) from error

    def write_user(self, outlet: Outlet, time: int, data: bytes) -> None:
        """A message of the software under test. Its bag is apart, as its bytes do not repeat."""
        try:
            bag = self._bags.get(USER) or self._open_bag(USER)
            if outlet not in self._user_channels:
                self._user_channels[outlet] = bag.add(outlet, self._codec)
            bag.file.write([(self._user_channels[outlet], time, data)])
        except OSError as error:
            raise self._failure(error) from error

    def close(self, end: int, finished: bool, *, stopped: bool = False, failure: str = "") -> None:
        """End the recording at the clock time `end`.

        `finished` says that the run reached its duration, and `stopped` that the user ended it. It
        counts as failed if neither holds, or if there is a `failure`, which gives the cause.
        After a failed write it only lets go of the files, which `recover` can then mend.
        """
        if failure or not (finished or stopped):
            ending = Ending.FAILED
        elif finished:
            ending = Ending.COMPLETED
        else:
            ending = Ending.STOPPED
        finished = ending is Ending.COMPLETED
        manifest = replace(
            self._manifest, finished=finished, end_ns=end, ending=ending, failure=failure
        )
        with self._cleanup:
            if self._broken:
                return
            try:
                for bag in self._bags.values():
                    bag.close()
                (self.folder / RESERVE).unlink(missing_ok=True)
                manifest.write(self.folder)
            except OSError as error:
                raise self._failure(error) from error

    def _open(self, scenario: Scenario, world: World, outlets: Iterable[Outlet]) -> None:
        folder = self.folder
        folder.mkdir(parents=True, exist_ok=True)
        self._cleanup.enter_context(held(folder))
        remove_recording(folder)
        self._manifest.write(folder)
        self._open_bag(MEASUREMENTS)
        self._open_bag(TRUTH)
        yaml = YAML(typ="safe", pure=True)
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.dump(scenario.resolved(), folder / TRUTH / _SCENARIO)
        write_scenery(folder / TRUTH / SCENERY, scenario.model, world.bodies)
        write_mounts(folder / TRUTH / MOUNTS, scenario)
        with suppress(OSError), (folder / RESERVE).open("wb") as file:
            size = min(_RESERVED_BYTES, shutil.disk_usage(folder).free // 4)
            os.posix_fallocate(file.fileno(), 0, size)
        # Channels are numbered in the order of their topics, which `write` relies on.
        for outlet in sorted(filter(self.wants, outlets), key=lambda outlet: outlet.topic):
            if (key := (outlet.privileged, outlet.topic)) not in self._channels:
                bag = self._bags[TRUTH if outlet.privileged else MEASUREMENTS]
                self._channels[key] = bag.add(outlet, self._codec)

    def _open_bag(self, name: str) -> BagWriter:
        (self.folder / name).mkdir(exist_ok=True)
        if name == TRUTH:
            (self.folder / name).chmod(0o700)
        self._bags[name] = bag = BagWriter(self.folder / name)
        self._cleanup.callback(bag.file.abandon)
        return bag

    def _failure(self, error: OSError) -> RunError:
        self._broken = True
        return RunError(
            f"{self.folder}: cannot write the recording: {error.strerror}; "
            f"`bm-sensors recover {shlex.quote(str(self.folder))}` restores what was written"
        )
