"""A recording, as the exporters read it: in a few passes, with one image in memory at a time."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bm_sensors.analysis.bag import Bag, Listener, Topic, stamp_of
from bm_sensors.analysis.export.motion import Motion
from bm_sensors.core.arrays import Ints
from bm_sensors.core.errors import InputError, file_error, unknown
from bm_sensors.core.time import SECOND, exact, nanoseconds
from bm_sensors.recording.layout import MEASUREMENTS, MOUNTS, TRUTH
from bm_sensors.recording.manifest import read_manifest
from bm_sensors.recording.mounts import Mount, read_mounts
from bm_sensors.wire.codec import Message

_BOXES = ("boxes_2d", "boxes_3d", "poses")  # which all carry the same record


class Frame(NamedTuple):
    """One delivered capture. Times are nanoseconds."""

    stamp: int  # of its messages
    middle: int  # of the capture, by the sensor's clock
    time: int  # the same instant in virtual time


FrameListener = Callable[[int, Message], None]  # with the frame's number


class Source:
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
        self.motion = Motion(self.mounts)
        self.topics: dict[str, str] = {}  # the types of those that have a message
        self.legend: dict[str, Any] = {}
        self.camera_infos: dict[str, Message] = {}  # by topic
        self._captures: dict[str, list[tuple[int, int, int, int]]] = {}
        self._survey()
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
        """Those that truth covers, less any that repeat times after a clock stepped back."""
        frames: list[Frame] = []
        period, phase = SECOND / exact(mount.settings["rate"]), nanoseconds(mount.settings["phase"])
        for stamp, end, sequence, delivery in self._captures[mount.name]:
            epoch = self.motion.epochs[max(bisect_right(self.motion.epochs, delivery) - 1, 0)]
            half = (end - stamp) // 2
            time = epoch + phase + round(sequence * period) + half
            if time <= self.motion.end and (not frames or stamp + half > frames[-1].middle + 1000):
                frames.append(Frame(stamp, stamp + half, time))
        if skipped := len(self._captures[mount.name]) - len(frames):
            self._notes.append(
                f"{mount.name}: left out {skipped:,} measurements that repeat a time or lack truth"
            )
        if not frames:
            raise self.error(f"'{mount.name}' has no measurement to export")
        return frames

    def play(self, listeners: Mapping[str | None, tuple[Sequence[Frame], FrameListener]]) -> None:
        """Give each topic's listener the messages of its frames, measurements first."""

        def chosen(numbers: dict[int, int], listener: FrameListener, message: Message) -> None:
            if (number := numbers.pop(stamp_of(message.header.stamp), None)) is not None:
                listener(number, message)

        waiting = {
            topic: ({frame.stamp: number for number, frame in enumerate(frames)}, listener)
            for topic, (frames, listener) in listeners.items()
            if topic
        }
        for part in (MEASUREMENTS, TRUTH):
            own = {t: w for t, w in waiting.items() if t.startswith("/truth/") == (part == TRUTH)}
            if own:
                self._play(part, {topic: partial(chosen, *own[topic]) for topic in own})
        for topic, (numbers, _) in waiting.items():
            if numbers:
                raise self.error(f"{topic} lacks {len(numbers)} of its messages; record it again")

    def _survey(self) -> None:
        def note(captures: list[tuple[int, int, int, int]], info: Message) -> None:
            times = (stamp_of(info.header.stamp), stamp_of(info.capture_end))
            captures.append((*times, info.sequence, stamp_of(info.delivery)))

        def legend(message: Message) -> None:
            self.legend = json.loads(message.data)

        listeners: dict[str, Listener] = {}
        for mount in self.mounts:
            captures = self._captures[mount.name] = []
            listeners[f"/{mount.name}/info"] = partial(note, captures)
            if topic := mount.topics.get("camera_info"):
                listeners[topic] = partial(self.camera_infos.__setitem__, topic)
        self._play(MEASUREMENTS, listeners)
        self._play(TRUTH, {"/truth/state": self.motion.add, "/truth/labels": legend})
        if not self.motion.epochs:
            raise self.error("the recording is empty")

    def _play(self, part: str, listeners: Mapping[str, Listener]) -> None:
        def subscribe(topic: Topic) -> Listener | None:
            self.topics[topic.name] = topic.type
            return listeners.get(topic.name)

        Bag(self.folder / part, self.manifest.closed).play(subscribe)


def times_of(frames: Sequence[Frame]) -> Ints:
    return np.array([frame.time for frame in frames], np.int64)
