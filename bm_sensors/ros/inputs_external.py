"""Follows another simulator's states and its time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.ros.silence import StateStream
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.world.motion.external import Follower
from bm_sensors.world.motion.external_messages import RESET, MessageReader, Sample, feed, stamp_of
from bm_sensors.world.world import World

Subscribe = Callable[[str, str, Callable[[Any], None], QoSProfile], None]

_ANY_PUBLISHER = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_LEAP = 30 * SECOND  # a step of the clock that is a new start, and not time to catch up with
_PATIENCE = SECOND  # of silence, beyond the `delay` that a slow source is given


class ExternalTruth:
    """The subscriptions to another simulator's clock and states.

    The world starts at the other's first time, and again whenever that time goes back.
    """

    def __init__(self, scenario: Scenario, world: World, subscribe: Subscribe) -> None:
        self._scenario, self._world = scenario, world
        followers = [f for f in world.followers.values() if f.settings.live]
        self.active = bool(followers)
        delay = max((follower.settings.delay for follower in followers), default=0)
        self._lead = nanoseconds(delay) + nanoseconds(scenario.settings.step)
        self._by_stamps = all(follower.settings.clock == "stamps" for follower in followers)
        self._now: int | None = None
        self._sources = [
            _Source(entity, follower)
            for entity, follower in world.followers.items()
            if follower.settings.live
        ]
        if not self._by_stamps:
            kind = "rosgraph_msgs/msg/Clock"
            subscribe("/clock", kind, lambda m: self._tick(stamp_of(m.clock)), _ANY_PUBLISHER)
        for source in self._sources:
            for topic, kind in source.follower.settings.topics().items():
                qos = _LATCHED if topic.endswith("_static") else _ANY_PUBLISHER
                subscribe(topic, kind, partial(self._take, source, topic), qos)

    def ready(self) -> bool:
        if self._now is None:
            return not self.active
        return self._world.epoch + self._world.time + self._lead <= self._now

    def silences(self) -> list[str]:
        """What the other simulator has failed to send while time ran, in words."""
        if not self._world.time:
            return []
        return [text for source in self._sources for text in source.silences(self._world.time)]

    def _tick(self, time: int) -> None:
        done = self._world.epoch + self._world.time
        back = time < done - (RESET if self._by_stamps else 0)
        if self._now is None or back or time > self._now + _LEAP:
            self._scenario.reset(self._world, max(time, 0))
            self._now = time
            for source in self._sources:
                source.streams.clear()
        self._now = max(self._now, time)

    def _take(self, source: _Source, topic: str, message: Any) -> None:
        for stamp, sample in source.reader.samples(topic, message):
            if self._by_stamps:
                self._tick(stamp)
            if self._now is None:
                continue
            if abs(stamp - self._now) > _LEAP:
                raise ValueError(
                    f"its stamp is {stamp / SECOND:.3f} s, but /clock reads "
                    f"{self._now / SECOND:.3f} s; give its publisher use_sim_time"
                )
            source.add(stamp - self._world.epoch, sample)


class _Source:
    """What comes for one entity. Times are scenario nanoseconds."""

    def __init__(self, entity: str, follower: Follower) -> None:
        self.follower, self.reader = follower, MessageReader(follower)
        # By the joints that arrive together. The pose's key is empty.
        self.streams: dict[tuple[str, ...], StateStream] = {}
        self._entity = entity
        self._patience = _PATIENCE + nanoseconds(follower.settings.delay)

    def add(self, time: int, sample: Sample) -> None:
        feed(self.follower, time, sample)
        joints: tuple[str, ...] = ()
        if isinstance(sample, dict):
            joints = tuple(sorted(sample))
            values = [sample[joint] for joint in joints]
        else:
            position, quaternion = sample
            # Products of its components are the same for a quaternion and its negative.
            values = position + [a * b for a in quaternion for b in quaternion]
        if joints in self.streams:
            self.streams[joints].add(time, values)
        else:
            self.streams[joints] = StateStream(self._patience, time, values)

    def silences(self, now: int) -> list[str]:
        settings, found = self.follower.settings, []
        if settings.moves_root and () not in self.streams:
            found.append(f"no pose of {self._entity}")
        if settings.moves_joints and not any(self.streams):
            found.append(f"no joint state of {self._entity}")
        for joints, stream in self.streams.items():
            # A joint may also come in another group, whose source has taken over.
            replaced = any(
                set(joints) <= set(others) and other.last_time > stream.last_time
                for others, other in self.streams.items()
            )
            if stream.lost(now) and not (joints and replaced):
                what = f"position of {', '.join(joints)}" if joints else "pose"
                seconds = (now - stream.last_time) / SECOND
                found.append(f"no {what} of {self._entity} for the last {seconds:.1f} s")
        return found
