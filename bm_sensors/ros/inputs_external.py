"""Follows another simulator's states and its time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.world.external import Follower
from bm_sensors.world.external_messages import RESET, MessageReader, feed, stamp_of
from bm_sensors.world.world import World

Subscribe = Callable[[str, str, Callable[[Any], None], QoSProfile], None]

_ANY_PUBLISHER = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_LEAP = 30 * SECOND  # a step of the clock that is a new start, and not time to catch up with


class ExternalTruth:
    """The world starts at the other's first time, and again whenever that time goes back."""

    def __init__(self, scenario: Scenario, world: World, subscribe: Subscribe) -> None:
        self._scenario, self._world = scenario, world
        followers = [f for f in world.followers.values() if f.settings.live]
        self.active = bool(followers)
        delay = max((follower.settings.delay for follower in followers), default=0)
        self._lead = nanoseconds(delay) + nanoseconds(scenario.settings.step)
        self._by_stamps = all(follower.settings.clock == "stamps" for follower in followers)
        self._now: int | None = None
        self._unfed = {f: name for name, f in world.followers.items() if f.settings.live}
        if not self._by_stamps:
            kind = "rosgraph_msgs/msg/Clock"
            subscribe("/clock", kind, lambda m: self._tick(stamp_of(m.clock)), _ANY_PUBLISHER)
        for follower in followers:
            reader = MessageReader(follower)
            for topic, kind in follower.settings.topics().items():
                qos = _LATCHED if topic.endswith("_static") else _ANY_PUBLISHER
                subscribe(topic, kind, partial(self._take, follower, reader, topic), qos)

    def ready(self) -> bool:
        if self._now is None:
            return not self.active
        return self._world.epoch + self._world.time + self._lead <= self._now

    def silent(self) -> list[str]:
        """The entities for which no state has come, although time has run."""
        return list(self._unfed.values()) if self._world.time else []

    def _tick(self, time: int) -> None:
        done = self._world.epoch + self._world.time
        back = time < done - (RESET if self._by_stamps else 0)
        if self._now is None or back or time > self._now + _LEAP:
            self._scenario.reset(self._world, max(time, 0))
            self._now = time
        self._now = max(self._now, time)

    def _take(self, follower: Follower, reader: MessageReader, topic: str, message: Any) -> None:
        for stamp, sample in reader.samples(topic, message):
            if self._by_stamps:
                self._tick(stamp)
            if self._now is None:
                continue
            if abs(stamp - self._now) > _LEAP:
                raise ValueError(
                    f"its stamp is {stamp / SECOND:.3f} s, but /clock reads "
                    f"{self._now / SECOND:.3f} s; give its publisher use_sim_time"
                )
            feed(follower, stamp - self._world.epoch, sample)
            self._unfed.pop(follower, None)
