"""Collects what an evaluation needs from a recording: true paths, contacts and estimates."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY, TF_MESSAGE
from bm_sensors.recording.bag import Bag, Listener, Topic, stamp_of
from bm_sensors.recording.clearances import CLEARANCES, Clearance
from bm_sensors.recording.poses import POSE_TYPES, PoseLog, Transforms
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.testing.mission_log import MISSION, MissionLog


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
        self.transforms: dict[str, Transforms] = defaultdict(Transforms)  # by tf tree
        self._entities = {f"/truth/{name}/odom": name for name in entities}
        self._topics = {"/" + topic.removeprefix("/") for topic in topics}
        self.mission: MissionLog | None = None  # None unless one was played
        motion = recording.read_motion(subscribe=self._subscribe_truth)
        self.episodes = motion.episodes
        self._resets = {episode.start for episode in self.episodes[1:]}
        jumps = (t for each in recording.lifetimes if each.name in entities for t in each.jumps)
        self._breaks = sorted(self._resets.union(jumps))
        bags = recording.public_bags()
        for bag in bags:
            bag.play(partial(self._subscribe_public, bag))
        self.cut_off = motion.cut_off or any(bag.cut_off for bag in bags)

    def _subscribe_truth(self, topic: Topic) -> Listener | None:
        if topic.type == ODOMETRY and topic.name in self._entities:
            return self.true_paths.setdefault(self._entities[topic.name], PoseLog()).add
        if topic.name == CLEARANCES.topic:
            return lambda text: self.clearances.append(Clearance.model_validate_json(text.data))
        if topic.name == MISSION.topic:
            return self._take_mission
        if topic.type == TF_MESSAGE and topic.name in self._topics:
            return self._tree_on(topic).mark_true
        return None

    def _take_mission(self, text: Message) -> None:
        self.mission = MissionLog.model_validate_json(text.data)

    def _subscribe_public(self, bag: Bag, topic: Topic) -> Listener | None:
        self.topic_types[topic.name] = topic.type
        could_know = partial(self._could_know, bag)
        if topic.type == TF_MESSAGE and topic.name.endswith("/tf_static"):
            return partial(self._tree_on(topic).add, static=True)
        if topic.type == TF_MESSAGE and topic.name in self._topics:
            return partial(self._tree_on(topic).add, static=False, keep=could_know)
        if topic.name in self._topics and topic.type in POSE_TYPES:
            log = self.estimates.setdefault(topic.name, PoseLog())
            return lambda message: log.add(message) if could_know(message) else None
        return None

    def _tree_on(self, topic: Topic) -> Transforms:
        return self.transforms[topic.name.rpartition("/")[0].removeprefix("/")]

    def _could_know(self, bag: Bag, estimate: Message) -> bool:
        """False for a pose that was sent before a reset or a teleport, and stamped after it.

        AMCL and slam_toolbox stamp their transform ahead, by default by up to a second. At the very
        stamp of a reset, truth has two poses.
        """
        if not self._breaks:
            return True
        stamp = stamp_of(estimate.header.stamp)
        if stamp in self._resets:
            return False
        return bisect_left(self._breaks, bag.time) >= bisect_left(self._breaks, stamp)
