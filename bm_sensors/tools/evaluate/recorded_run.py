"""Collects what an evaluation needs from a recording: true paths, contacts and estimates."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE
from bm_sensors.recording.bag import Listener, Topic
from bm_sensors.recording.clearances import CLEARANCES, Clearance
from bm_sensors.recording.poses import POSE_TYPES, PoseLog, Transforms
from bm_sensors.recording.reader import Recording


class RecordedRun:
    """A run's episodes, the true paths of `entities`, and the estimates on `topics`.

    Every bag is read, so damage in any of them raises `InputError`.
    """

    def __init__(
        self, recording: Recording, entities: Collection[str], topics: Collection[str]
    ) -> None:
        self.true_paths: dict[str, PoseLog] = {}  # by entity
        self.estimates: dict[str, PoseLog] = {}  # by topic
        self.topic_types: dict[str, str] = {}  # of every topic that is not truth
        self.clearances: list[Clearance] = []
        self.transforms = Transforms()
        self._entities = {f"/truth/{name}/odom": name for name in entities}
        self._topics = {"/" + topic.removeprefix("/") for topic in topics}
        bags = recording.public_bags()
        for bag in bags:
            bag.play(self._subscribe_public)
        motion = recording.read_motion(subscribe=self._subscribe_truth)
        self.episodes = motion.episodes
        self.cut_off = motion.cut_off or any(bag.cut_off for bag in bags)

    def _subscribe_truth(self, topic: Topic) -> Listener | None:
        if topic.type == ODOMETRY and topic.name in self._entities:
            return self.true_paths.setdefault(self._entities[topic.name], PoseLog()).add
        if topic.name == CLEARANCES.topic:
            return lambda text: self.clearances.append(Clearance.model_validate_json(text.data))
        if topic.type == TF_MESSAGE and "/tf" in self._topics:
            return self.transforms.mark_true
        return None

    def _subscribe_public(self, topic: Topic) -> Listener | None:
        self.topic_types[topic.name] = topic.type
        if topic.type == TF_MESSAGE and (topic.name == "/tf_static" or topic.name in self._topics):
            return partial(self.transforms.add, static=topic.name == "/tf_static")
        if topic.name in self._topics and topic.type in POSE_TYPES:
            return self.estimates.setdefault(topic.name, PoseLog()).add
        return None
