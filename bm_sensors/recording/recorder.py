"""Writes a recording: rosbag2 bags with MCAP storage, and a manifest."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import IO

from ruamel.yaml import YAML

from bm_sensors.core.errors import RunError, file_error
from bm_sensors.core.outputs import lock_folder, staging_folder
from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import Step
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.recording.bag_writer import BagWriter
from bm_sensors.recording.change_log import ChangeLog
from bm_sensors.recording.checksums import write_checksums
from bm_sensors.recording.clearances import ClearanceLog
from bm_sensors.recording.entities import write_entities
from bm_sensors.recording.layout import (
    ENTITIES,
    MEASUREMENTS,
    MOUNTS,
    RESERVE,
    SCENARIO,
    SCENERY,
    TRUTH,
    USER,
    check_folder,
    mcap_path,
    remove_recording,
)
from bm_sensors.recording.manifest import MANIFEST, Ending, new_manifest
from bm_sensors.recording.mcap_writer import Entry
from bm_sensors.recording.mounts import write_mounts
from bm_sensors.recording.scenery import write_scenery
from bm_sensors.recording.testing.mission_log import MISSION, MissionLog

_RESERVED_BYTES = 2**19  # kept free, so that `recover` can work on a full disk
_DATA = itemgetter(2)  # of a `SerializedMessage`
_CHANNEL, _TIME = itemgetter(0), itemgetter(1)  # of an `Entry`
# A kill loses what has not been flushed, but each flush adds to the index, which is held in memory.
# So the interval is a thousandth of the simulated time recorded, within these bounds.
_MIN_FLUSH_INTERVAL = SECOND // 10
_MAX_FLUSH_INTERVAL = SECOND


class _Channels(dict[TopicSpec, int]):
    """Each topic's channel in its bag, or 0 if it is not recorded."""

    def __init__(self) -> None:
        self.declared: dict[tuple[bool, str, str], int] = {}  # by bag, topic and type

    def __missing__(self, spec: TopicSpec) -> int:
        self[spec] = self.declared.get((spec.privileged, spec.topic, spec.type), 0)
        return self[spec]


class Recorder(Sink):
    """The engine's sink for a recording, which it begins in `folder` with the latched messages.

    `ideal` adds the topics that are made only on request. With `force` it replaces an earlier
    recording's own files, once the new ones are ready. Close it after the run.
    """

    def __init__(
        self, folder: Path, engine: Engine, *, ideal: bool = False, force: bool = False
    ) -> None:
        if engine.codec is None:
            raise ValueError("only an engine with a codec makes messages to record")
        check_folder(folder, force, engine.scenario.input_files())
        self.folder = folder
        self._ideal = ideal
        self._codec = engine.codec
        self._manifest = new_manifest(engine.scenario, self._codec.distribution, engine.world.epoch)
        self._bags: dict[str, BagWriter] = {}
        self._channels = _Channels()
        self._waiting: list[SerializedMessage] = []  # of whole steps, that no bag has been given
        self._room = 0  # the bytes that may yet wait, before a chunk could be full
        self._user_channels: dict[TopicSpec, int] = {}
        self._next_flush = engine.world.epoch
        self._broken = False
        self._cleanup = ExitStack()
        with ExitStack() as unless_open:
            unless_open.enter_context(self._cleanup)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                self._cleanup.enter_context(lock_folder(folder))
                with staging_folder(folder, "recording") as staging:
                    self._prepare(staging, engine)
                    self._add_topics(engine.topic_specs())
                    self._move_in(staging)
            except OSError as error:
                raise file_error(folder, f"cannot write a recording: {error.strerror}") from error
            self._reserve_space()
            self._write_messages(engine.latched_messages(), engine.clock)
            unless_open.pop_all()
        self._engine = engine
        self._changes = ChangeLog(engine)
        self._clearances = ClearanceLog(engine)

    def wants(self, spec: TopicSpec) -> bool:
        """Whether a topic is recorded: one that is made on request only with `ideal`."""
        return self._ideal or not spec.on_request

    def write(self, step: Step) -> None:
        if changes := self._changes.messages(step.truth) + self._clearances.messages(step.truth):
            self._write_changes(changes)
        self._write_messages(step.messages, step.truth.clock)

    def write_user(self, spec: TopicSpec, time: int, data: bytes) -> None:
        """Write a message of the software under test, into a bag apart: its bytes do not repeat."""
        try:
            bag = self._bags.get(USER) or self._open_bag(self.folder, USER)
            if spec not in self._user_channels:
                self._user_channels[spec] = bag.add(spec, self._codec)
            bag.write([(self._user_channels[spec], time, data)])
            if bag.is_full:
                bag.flush()
        except OSError as error:
            raise self._failure(error) from error

    def write_mission(self, log: MissionLog, time: int) -> None:
        """Write how a mission stands after the last step. Clearances count from its start."""
        if self._broken:
            return
        if log.start is not None:
            self._clearances.count_from(log.start)
        text = self._codec.serialize(self._codec.types[MISSION.type](log.model_dump_json()))
        self._write_changes([SerializedMessage(MISSION, time, text)])

    def waive_duration(self) -> None:
        """Let a stop count as the proper end of the run, as when its mission is over."""
        self._manifest = replace(self._manifest, duration_ns=None)

    def close(self, end: int, finished: bool, *, stopped: bool = False, failure: str = "") -> None:
        """End the recording at the clock time `end`.

        `finished` says that the run reached its duration, and `stopped` that the user ended it. It
        counts as failed if neither holds, or if there is a `failure`, which gives the cause.
        After a failed write it only closes the files, which `recover` can then repair.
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
                self._hand_to_bags()
                for bag in self._bags.values():
                    bag.close()
                (self.folder / RESERVE).unlink(missing_ok=True)
                manifest.write(self.folder)
            except OSError as error:
                raise self._failure(error) from error

    def _write_changes(self, messages: Sequence[SerializedMessage]) -> None:
        """Write in the order given. No chunk ends here, which would tell that truth has changed."""
        self._hand_to_bags()
        self._add_topics([*self._engine.topic_specs(), *(message.spec for message in messages)])
        for spec, time, data in messages:
            if channel := self._channels[spec]:
                bag = self._bags[TRUTH if spec.privileged else MEASUREMENTS]
                bag.write([(channel, time, data)])
        self._room = 0

    def _write_messages(self, messages: Sequence[SerializedMessage], now: int) -> None:
        """Take the messages of the step that ends at `now`. They wait until a chunk may end."""
        self._waiting += messages
        self._room -= sum(map(len, map(_DATA, messages)))
        if self._room > 0 and now < self._next_flush:
            return
        self._hand_to_bags()
        try:
            self._flush_if_due(now)
        except OSError as error:
            raise self._failure(error) from error
        self._room = min(self._bags[TRUTH].room, self._bags[MEASUREMENTS].room)

    def _hand_to_bags(self) -> None:
        """Write the waiting messages by time and topic. Ties keep the order given."""
        public: list[Entry] = []
        privileged: list[Entry] = []
        channels = self._channels
        for spec, time, data in self._waiting:
            channel = channels[spec]
            if channel:
                (privileged if spec.privileged else public).append((channel, time, data))
        self._waiting = []
        for name, entries in ((TRUTH, privileged), (MEASUREMENTS, public)):
            entries.sort(key=_CHANNEL)
            entries.sort(key=_TIME)  # two sorts of numbers are quicker than one of pairs
            self._bags[name].write(entries)

    def _flush_if_due(self, now: int) -> None:
        """Chunks hold whole steps, and truth goes first, so that it covers every measurement.

        The size of truth never ends a chunk of measurements, which would give it away.
        """
        truth, measurements = self._bags[TRUTH], self._bags[MEASUREMENTS]
        if now >= self._next_flush:
            interval = (now - self._manifest.start_ns) // 1000
            self._next_flush = now + min(max(interval, _MIN_FLUSH_INTERVAL), _MAX_FLUSH_INTERVAL)
            for bag in self._bags.values():
                bag.flush()
        elif measurements.is_full:
            truth.flush()
            measurements.flush()
        elif truth.is_full:
            truth.flush()

    def _prepare(self, staging: Path, engine: Engine) -> None:
        scenario = engine.scenario
        self._manifest.write(staging)
        self._open_bag(staging, TRUTH)
        self._open_bag(staging, MEASUREMENTS)
        truth = staging / TRUTH
        yaml = YAML(typ="safe", pure=True)
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.dump(scenario.resolved(), truth / SCENARIO)
        write_scenery(truth / SCENERY, scenario.model, engine.world.bodies)
        write_mounts(truth / MOUNTS, engine)
        write_entities(truth / ENTITIES, scenario.frames, engine.world.watched)
        write_checksums(truth)

    def _add_topics(self, specs: Iterable[TopicSpec]) -> None:
        # Channels are numbered in a fixed order, which `_hand_to_bags` relies on.
        self._channels.clear()  # which may hold the topics of deleted sensors
        for spec in sorted(filter(self.wants, specs), key=lambda spec: spec.topic):
            key = (spec.privileged, spec.topic, spec.type)
            if key not in self._channels.declared:
                bag = self._bags[TRUTH if spec.privileged else MEASUREMENTS]
                self._channels.declared[key] = bag.add(spec, self._codec)

    def _move_in(self, staging: Path) -> None:
        """The manifest goes first, so that a mix of two runs never counts as finished."""
        (staging / MANIFEST).replace(self.folder / MANIFEST)
        remove_recording(self.folder)
        for name in (TRUTH, MEASUREMENTS):
            _make_bag_folder(self.folder / name)
            for path in sorted((staging / name).iterdir()):
                path.replace(self.folder / name / path.name)

    def _reserve_space(self) -> None:
        with suppress(OSError), (self.folder / RESERVE).open("wb") as file:
            size = min(_RESERVED_BYTES, shutil.disk_usage(self.folder).free // 4)
            os.posix_fallocate(file.fileno(), 0, size)

    def _open_bag(self, parent: Path, name: str) -> BagWriter:
        _make_bag_folder(parent / name)
        file = mcap_path(parent / name).open("xb")
        self._cleanup.callback(_close_quietly, file)
        self._bags[name] = BagWriter(self.folder / name, file)
        return self._bags[name]

    def _failure(self, error: OSError) -> RunError:
        self._broken = True
        return RunError(
            f"{self.folder}: cannot write the recording: {error.strerror}; "
            f"`bm-sensors recover {shlex.quote(str(self.folder))}` restores what was written"
        )


def public_cause(error: BaseException) -> str:
    """Why a run failed, for the manifest. That is public, and other errors may hold truth."""
    return str(error) if isinstance(error, RunError) else type(error).__name__


def _make_bag_folder(bag: Path) -> None:
    bag.mkdir(exist_ok=True)
    if bag.name == TRUTH:
        bag.chmod(0o700)


def _close_quietly(file: IO[bytes]) -> None:
    """A closed bag has been flushed, and any other has reported its failure already."""
    with suppress(OSError):
        file.close()
