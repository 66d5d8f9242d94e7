"""Follows another simulator's states and its time."""

from __future__ import annotations

from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.inputs.silence import StateStream
from bm_sensors.ros.inputs.subscriptions import Subscriptions
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.world.motion.external import ExternalModel
from bm_sensors.world.motion.external_messages import (
    RESET,
    MessageReader,
    Sample,
    sample_command,
    stamp_of,
)

_ANY_PUBLISHER = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_MAX_JUMP = 30 * SECOND  # a longer jump of the clock is a new start, not time to catch up with
_MAX_SILENCE = SECOND  # beyond the `delay` that a slow source is given
_POSE: tuple[str, ...] = ()  # the key of an entity's pose among its groups of joints


def followed_entities(scenario: Scenario) -> list[ExternalModel]:
    """The entities whose states come live from another simulator."""
    externals = (entity.external for entity in scenario.model.entities.values())
    return [external for external in externals if external and external.settings.live]


class ExternalSimulator:
    """The subscriptions to another simulator's clock and states, if the scenario follows one.

    The world starts at the other's first time, and again whenever that time goes back.
    """

    def __init__(self, subscriptions: Subscriptions, engine: Engine) -> None:
        self._engine = engine
        self._sources = [_Source(external) for external in followed_entities(engine.scenario)]
        self.owns_time = bool(self._sources)
        delay = max((source.settings.delay for source in self._sources), default=0)
        self._lag = nanoseconds(delay) + engine.scenario.step
        self._by_stamps = all(source.settings.clock == "stamps" for source in self._sources)
        self._now: int | None = None  # the other simulator's latest time
        if not self._by_stamps:
            clock = "rosgraph_msgs/msg/Clock"
            subscriptions.add_checked("/clock", clock, self._take_clock, _ANY_PUBLISHER)
        for source in self._sources:
            for topic, type_name in source.settings.topics().items():
                qos = _LATCHED if topic.endswith("_static") else _ANY_PUBLISHER
                take = partial(self._take_state, source, topic)
                subscriptions.add_checked(topic, type_name, take, qos)

    @property
    def awaited(self) -> bool:
        """Whether the other simulator has yet to tell the time at which the run begins."""
        return self.owns_time and self._now is None

    def ready(self) -> bool:
        """Whether the other simulator has gone far enough for the next step to be taken."""
        if self._now is None:
            return not self.owns_time
        return self._engine.next_stamp + self._lag <= self._now

    def silences(self) -> list[str]:
        """What the other simulator has failed to send while time ran, in words."""
        if not self._engine.time:
            return []
        sources = filter(self._is_present, self._sources)
        return [text for source in sources for text in source.silences(self._engine.time)]

    def _is_present(self, source: _Source) -> bool:
        model = self._engine.scenario.model
        return source.entity in model.entities and source.entity not in model.namespaces

    def _take_clock(self, message: Any) -> None:
        self._advance_to(stamp_of(message.clock))

    def _advance_to(self, stamp: int) -> None:
        tolerance = RESET if self._by_stamps else 0  # states may come a little out of order
        went_back = stamp < self._engine.next_stamp - tolerance
        if self._now is None or went_back or stamp > self._now + _MAX_JUMP:
            self._engine.reset(max(stamp, 0))
            self._now = stamp
            for source in self._sources:
                source.streams.clear()
        self._now = max(self._now, stamp)

    def _take_state(self, source: _Source, topic: str, message: Any) -> None:
        for stamp, sample in source.reader.samples(topic, message):
            if self._by_stamps:
                self._advance_to(stamp)
            if self._now is None or not self._is_present(source):
                continue
            if abs(stamp - self._now) > _MAX_JUMP:
                raise ValueError(
                    f"its stamp is {stamp / SECOND:.3f} s, but /clock reads "
                    f"{self._now / SECOND:.3f} s; give its publisher use_sim_time"
                )
            time = stamp - self._engine.world.epoch
            self._engine.submit(sample_command(source.entity, time, sample))
            source.note(time, sample)


class _Source:
    """Watches what comes for one entity. Times are nanoseconds since the scenario's start."""

    def __init__(self, external: ExternalModel) -> None:
        self.entity = external.entity
        self.settings = external.settings
        self.reader = MessageReader(external)
        self.streams: dict[tuple[str, ...], StateStream] = {}  # by the joints that come together
        self._max_silence = _MAX_SILENCE + nanoseconds(external.settings.delay)

    def note(self, time: int, sample: Sample) -> None:
        if isinstance(sample, dict):
            joints = tuple(sorted(sample))
            values = [sample[joint] for joint in joints]
        else:
            joints = _POSE
            position, quaternion = sample
            # Products of its components are the same for a quaternion and its negative.
            values = position + [a * b for a in quaternion for b in quaternion]
        if joints in self.streams:
            self.streams[joints].add(time, values)
        else:
            self.streams[joints] = StateStream(self._max_silence, time, values)

    def silences(self, now: int) -> list[str]:
        found = []
        if self.settings.moves_root and _POSE not in self.streams:
            found.append(f"no pose of {self.entity}")
        if self.settings.moves_joints and not self.streams.keys() - {_POSE}:
            found.append(f"no joint state of {self.entity}")
        for joints, stream in self.streams.items():
            if stream.lost(now) and not self._taken_over(joints):
                what = f"position of {', '.join(joints)}" if joints else "pose"
                seconds = (now - stream.last_time) / SECOND
                found.append(f"no {what} of {self.entity} for the last {seconds:.1f} s")
        return found

    def _taken_over(self, joints: tuple[str, ...]) -> bool:
        """Whether these joints have since come in another group."""
        last_time = self.streams[joints].last_time
        return joints != _POSE and any(
            set(joints) <= set(others) and stream.last_time > last_time
            for others, stream in self.streams.items()
        )
