"""A recording, as the exporters read it: in a few passes, with one image in memory at a time."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.core.errors import InputError, file_error, unknown
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import Bag, Listener, Topic, stamp_of
from bm_sensors.recording.layout import MEASUREMENTS, MOUNTS, TRUTH
from bm_sensors.recording.manifest import read_manifest
from bm_sensors.recording.mounts import Mount, read_mounts
from bm_sensors.tools.export.clock_steps import StepLog
from bm_sensors.tools.export.motion import RecordedMotion
from bm_sensors.tools.report.truth_folder import sensor_clocks

_BOXES = ("boxes_2d", "boxes_3d", "poses")  # which all carry the same record
_LEAST_GAP = 2000  # ns: times so far apart still differ when rounded to microseconds


class Frame(NamedTuple):
    """One delivered capture. Times are nanoseconds."""

    stamp: int  # of its messages
    middle: int  # of the capture, by the sensor's clock
    time: int  # the same instant in virtual time
    half: int  # of the capture's length

    @property
    def start(self) -> int:
        """Of the capture, in virtual time."""
        return self.time - self.half


FrameListener = Callable[[int, Message], None]  # with the frame's number


class _Waiting:
    """The frames whose messages have yet to come on one topic."""

    def __init__(self, frames: Sequence[Frame], listener: FrameListener) -> None:
        self._frames, self._listener = frames, listener
        self.count = len(frames)
        self._numbers: dict[int, list[int]] = {}  # by stamp, which a clock may show twice
        for number, frame in enumerate(frames):
            self._numbers.setdefault(frame.stamp, []).append(number)

    def offer(self, bag: Bag, message: Message) -> None:
        """A message from before a frame's capture is another's, though it has the same stamp."""
        numbers = self._numbers.get(stamp_of(message.header.stamp))
        if numbers and self._frames[numbers[0]].start <= bag.time + _LEAST_GAP:
            self.count -= 1
            self._listener(numbers.pop(0), message)


class ExportSource:
    """`names` are the sensors to export, and `classes` the classes; by default all.

    What it has to leave out is added to `notes`.
    """

    def __init__(
        self, folder: Path, names: Sequence[str], classes: Sequence[str], notes: list[str]
    ) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        mounts = read_mounts(folder / TRUTH / MOUNTS)
        for name in names:
            if name not in mounts:
                raise file_error("--sensor", unknown("sensor", name, mounts))
        self._named = bool(names)
        self._notes = notes
        self.mounts = [mounts[name] for name in dict.fromkeys(names or mounts)]
        self.motion = RecordedMotion(self.mounts)
        self.topics: dict[str, str] = {}  # the types of those that have a message
        self.legend: dict[str, Any] = {}
        self.camera_infos: dict[str, Message] = {}  # by topic
        self._captures: dict[str, list[tuple[int, int, int, int]]] = {}
        self._steps = StepLog()
        self._survey()
        self._clocks = sensor_clocks(folder / TRUTH) if self._steps.entities else {}
        known = self.legend.get("taxonomy", {}).get("classes", {})
        for name in classes:
            if name not in known:
                raise file_error("--class", unknown("class", name, known))
        self.classes: dict[str, int] = {name: known[name] for name in classes or known}

    def error(self, cause: str) -> InputError:
        return file_error(self.folder, cause)

    def of_type(self, kind: str) -> list[Mount]:
        return [mount for mount in self.mounts if mount.type == kind and self._captures[mount.name]]

    def leave_out(self, used: Collection[Mount], kinds: Collection[str], why: str) -> list[str]:
        """A note on the other sensors of these kinds. One that was asked for is an error."""
        others = [m.name for m in self.mounts if m not in used and (self._named or m.type in kinds)]
        if others and self._named:
            raise file_error("--sensor", f"cannot export {', '.join(others)}: {why}")
        return [f"left out {', '.join(others)}: {why}; choose with --sensor"] if others else []

    def truth_topic(self, mount: Mount, *tails: str) -> str | None:
        """The first of them that was recorded."""
        topics = (f"/truth/{mount.name}/{tail}" for tail in tails)
        return next((topic for topic in topics if topic in self.topics), None)

    def boxes_topic(self, camera: Mount) -> str | None:
        return self.truth_topic(camera, *_BOXES)

    def frames(self, mount: Mount) -> list[Frame]:
        """All that truth covers, in the order of capture. A clock may repeat their times."""
        frames = self._frames(mount)
        if skipped := len(self._captures[mount.name]) - len(frames):
            self._note(f"{mount.name}: left out {skipped:,} measurements that lack truth")
        if not frames:
            raise self.error(f"'{mount.name}' has no measurement to export")
        return frames

    def sequence(self, mount: Mount) -> list[Frame]:
        """The same frames, with middles that rise.

        If any sensor would repeat a time, all that share its clock count on through its steps back.
        """
        frames, clock = self.frames(mount), self._clocks.get(mount.name)
        sharing = (m for m in self.mounts if clock and self._clocks.get(m.name) == clock)
        if any(_repeats(self._frames(other)) for other in sharing):
            steps = self._steps.of(clock)
            if total := steps.set_back(self.motion.end):
                self._note(
                    f"the clock of '{clock}' was set back by {total / SECOND:g} s in all; "
                    "the dataset's times run on as if it had not been"
                )
            frames = [f._replace(middle=f.middle + steps.set_back(f.start)) for f in frames]
        for number in range(1, len(frames)):  # a clock that misses its ticks stands still
            if frames[number].middle < (earliest := frames[number - 1].middle + _LEAST_GAP):
                frames[number] = frames[number]._replace(middle=earliest)
                self._note(f"{mount.name}: times that would be equal are 2 µs apart")
        return frames

    def play(self, listeners: Mapping[str | None, tuple[Sequence[Frame], FrameListener]]) -> None:
        """Give each topic's listener the messages of its frames, measurements first."""
        waiting = {topic: _Waiting(*wanted) for topic, wanted in listeners.items() if topic}
        for part in (MEASUREMENTS, TRUTH):
            own = {t: w for t, w in waiting.items() if t.startswith("/truth/") == (part == TRUTH)}
            if own:
                bag = self._bag(part)
                self._play(bag, {topic: partial(own[topic].offer, bag) for topic in own})
        for topic, left in waiting.items():
            if left.count:
                raise self.error(f"{topic} lacks {left.count} of its messages; record it again")

    def _frames(self, mount: Mount) -> list[Frame]:
        captures, frames = self._captures[mount.name], []
        period, phase = SECOND / exact(mount.settings["rate"]), nanoseconds(mount.settings["phase"])
        steps = self._steps.of(self._clocks.get(mount.name))
        usual = median_high([end - stamp for stamp, end, _, _ in captures] or [0])
        for stamp, end, sequence, delivery in captures:
            epoch = self.motion.epochs[max(bisect_right(self.motion.epochs, delivery) - 1, 0)]
            start = epoch + phase + round(sequence * period)
            # A clock that is set during a capture does not tell how long that took.
            half = (usual if steps.any_within(start, start + usual) else end - stamp) // 2
            if start + half <= self.motion.end:
                frames.append(Frame(stamp, stamp + half, start + half, half))
        return frames

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)

    def _survey(self) -> None:
        def note(captures: list[tuple[int, int, int, int]], info: Message) -> None:
            times = (stamp_of(info.header.stamp), stamp_of(info.capture_end))
            captures.append((*times, info.sequence, stamp_of(info.delivery)))

        def legend(message: Message) -> None:
            self.legend = json.loads(message.data)

        def state(message: Message) -> None:
            self.motion.add(message)
            self._steps.add(message)

        listeners: dict[str, Listener] = {}
        for mount in self.mounts:
            captures = self._captures[mount.name] = []
            listeners[f"/{mount.name}/info"] = partial(note, captures)
            if topic := mount.topics.get("camera_info"):
                listeners[topic] = partial(self.camera_infos.__setitem__, topic)
        self._play(self._bag(MEASUREMENTS), listeners)
        self._play(self._bag(TRUTH), {"/truth/state": state, "/truth/labels": legend})
        if not self.motion.epochs:
            raise self.error("the recording is empty")

    def _bag(self, part: str) -> Bag:
        return Bag(self.folder / part, self.manifest.closed)

    def _play(self, bag: Bag, listeners: Mapping[str, Listener]) -> None:
        def subscribe(topic: Topic) -> Listener | None:
            self.topics[topic.name] = topic.type
            return listeners.get(topic.name)

        bag.play(subscribe)


def _repeats(frames: Sequence[Frame]) -> bool:
    return any(after.middle < before.middle + _LEAST_GAP for before, after in pairwise(frames))


def times_of(frames: Sequence[Frame]) -> Ints:
    return np.array([frame.time for frame in frames], np.int64)
