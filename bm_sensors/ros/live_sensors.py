"""Starts the sensors of a live run in their nodes, and chooses their executors."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rclpy.node import Node

from bm_sensors.engine.background import BackgroundExecutor
from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.executors import LocalExecutor, SensorExecutor
from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.messages.topics import SerializedMessage, any_large
from bm_sensors.ros.health import SensorHealth
from bm_sensors.ros.inputs.external import followed_entities
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.remote.executor import RemoteExecutor
from bm_sensors.ros.remote.processes import SensorProcesses
from bm_sensors.ros.session import answering_parameters, named_node
from bm_sensors.ros.tally import Tallies
from bm_sensors.ros.truth_transport import TruthTransport
from bm_sensors.ros.world_node import WorldNode

_FLUSH_TIME = 2.0  # s for subscribers to take the last messages


class LiveSensors:
    """The sensors of a live run, whichever layout it has.

    Make it before anything else reads the engine's topics, as it replaces the large sensors.
    A sensor that is spawned later publishes from the world's node, in every layout.
    """

    def __init__(self, engine: Engine, options: RunOptions, transport: TruthTransport) -> None:
        self._engine = engine
        self._options = options
        self._transport = transport
        self._publishers: dict[str, Publishers] = {}  # of the sensors in this process, by name
        self._nodes: dict[str, Node] = {}  # of the scenario's own sensors, in the composed layout
        self._remote: RemoteExecutor | None = None
        self._remote_topics = {each.name: each.main_topics for each in engine.standalone_sensors()}
        self._tallies = Tallies()  # of the sensors that are gone
        self._began: dict[str, int] = {}  # by spawned sensor, the run's time of capture then
        self._background: BackgroundExecutor | None = None
        self._local: LocalExecutor | None = None
        self._paced = options.pace() > 0
        self._on_time = self._paced and not followed_entities(engine.scenario)
        has_large = any(map(_is_large, engine.standalone_sensors()))
        if options.layout == "composed" and self._on_time and has_large:
            self._background = BackgroundExecutor(engine, _is_large)

    @property
    def remote_count(self) -> int:
        """How many of them run in other processes."""
        return len(self._remote.health()) if self._remote else 0

    def start(
        self, world: WorldNode, key_file: Path, arguments: Sequence[str], cleanup: ExitStack
    ) -> None:
        """Make their nodes or processes, which `cleanup` ends. Processes inherit `arguments`."""
        cleanup.callback(self._flush)
        if self._options.layout == "composed":
            executors = self._start_composed(world, cleanup)
        else:
            executors = [self._start_remote(world, key_file, arguments, cleanup)]
        for sensor in self._engine.in_world_sensors():
            self._advertise(sensor, world.node, world)
        self._engine.use_executors(*executors)
        self._engine.add_follower(partial(self._follow, world))

    def prepare(self) -> None:
        """Do what would hold up the first capture of the sensors in this process."""
        for name in self._publishers:
            self._engine.sensors[name].prepare()

    def set_paced(self, paced: bool) -> None:
        """Follow a change of the run's speed. No step may be pending."""
        self._paced = self._on_time = paced
        for publishers in self._publishers.values():
            publishers.paced = paced
        if self._local:
            self._local.batched = not paced
        if self._remote:
            self._remote.send_status()

    def health(self) -> list[SensorHealth]:
        """The health of the sensors that are present or dead, without the stand-ins."""
        found = self.health_by_name()
        present = [found.pop(name) for name in self._engine.scenario.sensors]
        return present + [health for health in found.values() if health.death]

    def health_by_name(self) -> dict[str, SensorHealth]:
        """The health of every sensor, and of the stand-ins that feed odometry."""
        found = {}
        if self._remote:
            found = {health.name: health for health in self._remote.health()}
        for name in self._publishers:
            found[name] = self._local_health(self._engine.sensors[name])
        return found

    def final_tallies(self, capture_time: int) -> Tallies:
        """Count each main topic's messages, once, after a run in which sensors captured so long."""
        for sensor in self._engine.sensors.values():
            self._count(sensor, capture_time)
        for health in self._remote.health() if self._remote else ():
            self._tallies.count(self._remote_topics[health.name], health)
        return self._tallies

    def subscriber_counts(self) -> list[tuple[str, int]]:
        """Before the start: the topic of each publisher, with the subscribers that it has."""
        counts = []
        if self._remote:
            counts += self._remote.subscriber_counts()
        for publishers in self._publishers.values():
            counts += publishers.subscriber_counts()
        return counts

    def mark_absent_dead(self) -> None:
        """After a run that was stopped, count as dead each process that ended or fell silent."""
        if self._remote:
            self._remote.mark_absent_dead()

    def _start_composed(self, world: WorldNode, cleanup: ExitStack) -> list[SensorExecutor]:
        engine = self._engine
        sensors = engine.standalone_sensors()
        nodes = [named_node(sensor.name) for sensor in sensors]
        for sensor, node in zip(sensors, nodes, strict=True):
            self._nodes[sensor.name] = node
            self._advertise(sensor, node, world)
        cleanup.enter_context(answering_parameters(nodes))

        if self._background:
            sensors = [sensor for sensor in sensors if sensor.name not in self._background.names]
        sensors.sort(key=lambda sensor: -sensor.description.settings.rate)  # the most urgent first
        self._local = local = LocalExecutor(
            sensors, engine.scenario.lookback, engine.wants, batched=not self._on_time
        )
        if self._background:
            cleanup.callback(self._background.close)
            return [local, self._background]
        return [local]

    def _start_remote(
        self, world: WorldNode, key_file: Path, arguments: Sequence[str], cleanup: ExitStack
    ) -> RemoteExecutor:
        processes = SensorProcesses()
        if self._options.layout == "isolated":
            cleanup.callback(processes.end)
            processes.start(self._engine.scenario, key_file, arguments)
        self._remote = RemoteExecutor(
            self._engine, self._options, self._transport, world, processes
        )
        cleanup.callback(self._remote.close)
        return self._remote

    def _follow(
        self, world: WorldNode, changeover: Changeover, latched: Sequence[SerializedMessage]
    ) -> None:
        """End the topics of the sensors that are gone, and begin those of the new ones."""
        for sensor in changeover.removed:
            self._count(sensor, world.capture_time)
            if sensor.name in self._publishers:
                world.topics.change(self._publishers.pop(sensor.name), ())
        for sensor in changeover.added:
            self._began[sensor.name] = world.capture_time
            is_own = self._engine.initial.has(sensor.description)
            if not (is_own and self._remote and not sensor.description.in_world):
                node = self._nodes.get(sensor.name) if is_own else None
                self._advertise(sensor, node or world.node, world)
        for name in self._publishers:
            self._transport.widen(changeover.sensors[name].sealed_lengths())

    def _count(self, sensor: SensorRunner, capture_time: int) -> None:
        """Add up a sensor that ends. One in another process keeps its own count throughout."""
        present_for = capture_time - self._began.pop(sensor.name, 0)
        for topic in sensor.main_topics:
            self._tallies[topic].nanoseconds += present_for
        if sensor.name in self._publishers:
            self._tallies.count(sensor.main_topics, self._local_health(sensor))

    def _local_health(self, sensor: SensorRunner) -> SensorHealth:
        publishers = self._publishers[sensor.name]
        return SensorHealth(
            name=sensor.name,
            joined=True,
            delivered=sensor.pipeline.delivered,
            dropped=sensor.pipeline.dropped,
            warnings=publishers.warnings(),
            misses=publishers.misses(),
            stalls=publishers.stalls(),
        )

    def _advertise(self, sensor: SensorRunner, node: Node, world: WorldNode) -> None:
        publishers = Publishers(node, sensor.specs, self._transport, self._paced)
        publishers.publish_latched(sensor.latched(self._engine.clock))
        world.topics.add(publishers)
        self._publishers[sensor.name] = publishers

    def _flush(self) -> None:
        deadline = time.monotonic() + _FLUSH_TIME
        for publishers in self._publishers.values():
            publishers.flush(deadline)


def _is_large(sensor: SensorRunner) -> bool:
    return any_large(sensor.specs)
