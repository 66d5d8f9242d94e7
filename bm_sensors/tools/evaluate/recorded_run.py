"""Reads what an evaluation needs of a recording: true paths, contacts and estimates."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE
from bm_sensors.messages.truth import TRUTH_STATE
from bm_sensors.recording.bag import Bag, Listener, Topic, require_next_step, stamp_of
from bm_sensors.recording.integrity import bags_of
from bm_sensors.recording.layout import TRUTH
from bm_sensors.recording.poses import POSE_TYPES, PoseLog, Transforms
from bm_sensors.truth.records import GROUND, UNFELT


class Touch(NamedTuple):
    """Two links that met. They `passed` through each other if one had no collision shape there."""

    link: str
    other: str
    passed: bool


@dataclass
class Episode:
    """From the start or a reset to the next reset or the end. Times are stamps."""

    start: int
    end: int
    step: int
    touches: dict[Touch, int] = field(default_factory=dict)  # when each first happened


class RecordedRun:
    """What a recording shows. Every bag is read, so damage in any raises `InputError`.

    `entities` and `topics` say which true paths and which estimates to keep.
    """

    def __init__(
        self, folder: Path, closed: bool, entities: Collection[str], topics: Collection[str]
    ) -> None:
        self.episodes: list[Episode] = []
        self.paths: dict[str, PoseLog] = {}
        self.estimates: dict[str, PoseLog] = {}
        self.types: dict[str, str] = {}  # of every topic that is not truth
        self.transforms = Transforms()
        self.cut_off = False
        self._entities = {f"/truth/{name}/odom": name for name in entities}
        self._topics = {"/" + topic.removeprefix("/") for topic in topics}
        for path in bags_of(folder):
            bag = Bag(path, closed)
            bag.play(self._truth if path.name == TRUTH else self._public)
            self.cut_off |= bag.cut_off

    def _truth(self, topic: Topic) -> Listener | None:
        if topic.type == TRUTH_STATE:
            return self._state
        if topic.type == ODOMETRY and topic.name in self._entities:
            return self.paths.setdefault(self._entities[topic.name], PoseLog()).add
        if topic.type == TF_MESSAGE and "/tf" in self._topics:
            return self.transforms.mark_true
        return None

    def _state(self, state: Message) -> None:
        start, end = state.epoch + int(state.knots[0]), stamp_of(state.header.stamp)
        if not self.episodes or self.episodes[-1].start != state.epoch:
            self.episodes.append(Episode(state.epoch, state.epoch, end - start))
        episode = self.episodes[-1]
        require_next_step(state, episode.end)
        episode.end = end
        for contact in state.contacts:
            if contact.other != GROUND:
                touch = Touch(contact.link, contact.other, contact.collision == UNFELT)
                episode.touches.setdefault(touch, state.epoch + int(state.knots[contact.segment]))

    def _public(self, topic: Topic) -> Listener | None:
        self.types[topic.name] = topic.type
        if topic.type == TF_MESSAGE and (topic.name == "/tf_static" or topic.name in self._topics):
            return partial(self.transforms.add, static=topic.name == "/tf_static")
        if topic.name in self._topics and topic.type in POSE_TYPES:
            return self.estimates.setdefault(topic.name, PoseLog()).add
        return None
