"""The controls of a live run that its observer gets."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy

from bm_sensors.core.errors import RunError
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.health import SensorHealth
from bm_sensors.ros.live_pacing import LivePacing
from bm_sensors.ros.live_sensors import LiveSensors
from bm_sensors.ros.polling import take_all
from bm_sensors.ros.session import forget_ended_topics, message_class, named_node
from bm_sensors.ros.world_node import WorldNode
from bm_sensors.truth.commands import Change

_DEPTH = 100
_QOS = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)  # it holds nobody up
_LOOK_EVERY = 1.0  # seconds between searches for publishers


class ObservedRun:
    """Implements `RunControls`, with the same effects as the world node's services."""

    def __init__(
        self, engine: Engine, world: WorldNode, sensors: LiveSensors, pacing: LivePacing
    ) -> None:
        self._engine = engine
        self._world = world
        self._sensors = sensors
        self._pacing = pacing
        self._listener: Any = None  # a node of its own, which no executor spins
        self._subscriptions: dict[str, tuple[str, Any]] = {}  # by topic, with the type
        self._searched_at = 0.0

    @property
    def paused(self) -> bool:
        return self._world.paused

    def pause(self) -> None:
        self._world.pause()

    def resume(self) -> None:
        self._world.resume()

    def step(self) -> str | None:
        if self._world.paused:
            self._pacing.prepare_paused_step()
        return self._world.step()

    def reset(self) -> None:
        self._world.reset()

    def apply(self, change: Change) -> None:
        self._engine.apply(change)

    def health(self) -> list[SensorHealth]:
        return self._sensors.health()

    def watch(self, is_on: bool) -> None:
        self._world.is_watched = is_on

    def overhear(self, topics: Collection[str]) -> list[tuple[str, str, bytes]]:
        for topic in self._subscriptions.keys() - topics:
            self._listener.destroy_subscription(self._subscriptions.pop(topic)[1])
            forget_ended_topics(self._listener)
        if topics and self._world.started and time.monotonic() - self._searched_at > _LOOK_EVERY:
            self._searched_at = time.monotonic()
            for topic in topics - self._subscriptions.keys():
                self._subscribe_if_published(topic)
        return [
            (topic, kind, data)
            for topic, (kind, subscription) in self._subscriptions.items()
            for data in take_all(subscription, _DEPTH)
        ]

    def _subscribe_if_published(self, topic: str) -> None:
        """Only for other software, as a subscriber makes the run's own sensors publish."""
        node = self._world.node
        own = {node.get_name(), *self._engine.sensors}
        resolved = node.resolve_topic_name(topic)
        others = [p for p in node.get_publishers_info_by_topic(resolved) if p.node_name not in own]
        if not others:
            return
        kind = others[0].topic_type
        try:
            message_type = message_class(kind)
        except RunError:
            return
        self._listener = self._listener or named_node("_viewer", start_parameter_services=False)
        subscription = self._listener.create_subscription(
            message_type, resolved, lambda data: None, _QOS, raw=True
        )
        self._subscriptions[topic] = (kind, subscription)
