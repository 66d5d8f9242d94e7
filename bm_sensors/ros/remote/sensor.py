"""A sensor's side of the exchange that `executor.py` and `membership.py` describe."""

from __future__ import annotations

import gc
import secrets
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from bm_sensors.core.errors import InputError, RunError
from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.executors import LocalExecutor
from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.engine.steps import PendingSteps
from bm_sensors.engine.world_outputs import STATE
from bm_sensors.messages.codec import Message, codec_in_use
from bm_sensors.messages.encryption import read_key
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.messages.truth import read_truth
from bm_sensors.ros.dds.discovery import Discovery
from bm_sensors.ros.polling import deliver_waiting
from bm_sensors.ros.publishing.delivery_queue import DeliveryQueue
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.publishing.spacing import SpeedSource
from bm_sensors.ros.publishing.topic_sink import TopicSink
from bm_sensors.ros.remote.membership import DEAD, HEARTBEAT, SENSOR_STATUS, WORLD_STATUS
from bm_sensors.ros.remote.replica import Replica
from bm_sensors.ros.session import answering_parameters, named_node
from bm_sensors.ros.truth_transport import TruthTransport
from bm_sensors.ros.wall_clock import WallClock
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.truth.records import Truth

_POLL = 0.1  # s between requests to join, and between checks on the world
_MAX_SILENCE = 5.0  # s without a word from the world, from which it is missed
_QUIET_WAIT = 10.0  # s of waiting for the world before the log says so
_FLUSH_TIME = 2.0  # s for subscribers to take the last messages


class RemoteSensor:
    """Runs one sensor on the Truth that the world node publishes, and publishes its messages.

    It accepts only the next step, sealed with this run's key, so a replayed one is ignored. It
    takes its time from Truth, because a subscription to `/clock` would slow every step.
    While its sensor is deleted it has no topics, and only keeps step until a reset.
    """

    def __init__(
        self, node: Node, scenario: Scenario, sensor: SensorRunner, key_file: Path
    ) -> None:
        self._node = node
        self._scenario = scenario
        self._sensor = sensor
        self._replica = Replica(scenario)
        self._present = {sensor.name: sensor}  # or nothing, while it is deleted
        self._followed = scenario  # by the sensor
        self._key_file = key_file
        self._key: bytes | None = None
        self._fingerprint = scenario.fingerprint()
        self._transport = TruthTransport(codec_in_use(), scenario.sealed)
        self._publishers = Publishers(node, sensor.specs, self._transport, paced=True)
        self._publishers.publish_latched(sensor.latched(scenario.epoch))
        sensor.prepare()
        self._executor = LocalExecutor([sensor], sensor.description.lookback, self._wants)
        self._wall_clock = WallClock(0)
        self._queue = DeliveryQueue(self._transport, self._wall_clock)
        self._topics = TopicSink(self._queue, self._wall_clock)
        self._topics.add(self._publishers)

        # On a node of its own, because waiting costs more with every service of a node.
        self._link_node = named_node(f"_{node.get_name()}_link", start_parameter_services=False)
        self._link = Publishers(self._link_node, [SENSOR_STATUS], self._transport, paced=True)
        self._transport.subscribe(self._link_node, WORLD_STATUS, self._take_world_status)
        self._transport.subscribe(self._link_node, STATE, self._take_truth)
        self._silence: float | None = None  # s since the world spoke; None until it admitted us
        self._status_sent_at = 0.0
        self._start_over()

    def run(self, stopped: Callable[[], bool], discovery: Discovery) -> None:
        """Take part until the world has finished. It asks to join once it knows its subscribers."""
        while not (discovery.complete() or stopped()):
            time.sleep(_POLL / 5)
        executor = SingleThreadedExecutor()
        executor.add_node(self._link_node)
        gc.freeze()  # a full collection of the scene's objects would hold up messages
        began = polled_at = time.monotonic()
        with answering_parameters([self._node]):
            while not stopped() and not (self._world and self._world.finished):
                executor.spin_once(timeout_sec=min(max(self._queue.idle_for(), 0), _POLL))
                deliver_waiting(self._link_node.subscriptions)
                if self._received:
                    self._release(_start_stamp(self._received[0]))
                    self._work()
                self._release(self._wall_clock.now())
                now = time.monotonic()
                if now - polled_at >= _POLL:
                    # This process may itself have been frozen, which is not the world's silence.
                    self._check_world(min(now - polled_at, HEARTBEAT))
                    self._keep_in_touch(now, now - began)
                    polled_at = now
        self._publishers.flush(time.monotonic() + _FLUSH_TIME)
        executor.shutdown()

    def _start_over(self) -> None:
        """Forget the world, and ask to join with a new challenge."""
        self._challenge = secrets.token_hex(16)
        self._world: Message | None = None  # its latest status, once it has admitted this sensor
        self._received: list[Truth] = []  # steps that the sensor has yet to work on
        self._unreported = PendingSteps(self._scenario)
        self._queue.clear()
        self._first_step = self._next_step = self._steps_reported = 0
        self._delivered_before = self._sensor.pipeline.delivered
        self._dropped_before = self._sensor.pipeline.dropped

    def _work(self) -> None:
        truths = self._received
        self._received = []
        for truth in truths:
            truth = self._replica.follow(truth)
            if self._replica.scenario is not self._followed:
                self._collect()
                self._change_over(_start_stamp(truth))
            self._unreported.append(truth)
            self._executor.submit(truth)
        self._collect()
        for truth in truths:
            self._topics.world_stepped(truth)

    def _collect(self) -> None:
        for output in self._executor.collect(flush=True):
            self._unreported.add(output)
            self._topics.schedule(self._unreported.numbered(output), output.skipped)

    def _change_over(self, stamp: int) -> None:
        """Take the sensor into the replica's scenario, which may lack it or have it again."""
        self._followed = self._replica.scenario
        codec = self._transport.codec
        changeover = Changeover(self._followed, self._present, codec, self._sensor.description)
        changeover.commit()
        self._present = changeover.sensors
        self._executor.follow(changeover, changeover.added)
        if changeover.removed:
            self._topics.change(self._publishers, ())
        for sensor in changeover.added:
            self._delivered_before -= self._sensor.pipeline.delivered
            self._dropped_before -= self._sensor.pipeline.dropped
            self._sensor = sensor
            self._topics.change(self._publishers, sensor.specs)
            self._publishers.publish_latched(sensor.latched(stamp))
        for sensor in self._present.values():
            self._transport.widen(sensor.sealed_lengths())

    def _release(self, until: float) -> None:
        """Publish what is due by the stamp `until`, and report the steps whose messages are out."""
        self._queue.release(until)
        steps = []
        while self._unreported and self._queue.done(self._unreported.oldest.clock):
            steps.append(self._unreported.pop())
        if steps:
            self._steps_reported = steps[-1].truth.step + 1
            messages = (message for step in steps for message in step.messages)
            self._send_status([message for message in messages if self._world_wants(message.spec)])

    def _wants(self, spec: TopicSpec) -> bool:
        return self._world_wants(spec) or self._topics.wants(spec)

    def _world_wants(self, spec: TopicSpec) -> bool:
        """Whether the world records a topic, or waits for an answer to it."""
        world = self._world
        if world is None:
            return False
        recorded = world.record and (world.record_ideal or not spec.on_request)
        return bool(recorded or spec.topic == world.watched)

    def _check_world(self, elapsed: float) -> None:
        if self._silence is None:
            return
        self._silence += elapsed
        if self._silence < _MAX_SILENCE:
            return
        if not self._link.subscribers(SENSOR_STATUS):
            raise RunError(f"the world node is gone, so the sensor '{self._sensor.name}' ends")
        text = f"the world node has been silent for {self._silence:.0f} s"
        self._node.get_logger().warning(text, throttle_duration_sec=10)

    def _keep_in_touch(self, now: float, waited: float) -> None:
        """Ask to join until the first step has come, and then send heartbeats."""
        if self._next_step > self._first_step:
            if now - self._status_sent_at > HEARTBEAT:
                self._send_status([])
            return
        obstacle = "it has not answered"
        try:
            if self._transport.sealed:
                self._read_key()
            self._send_status([])
        except InputError as error:
            obstacle = str(error)
        if self._silence is None and waited > _QUIET_WAIT:
            text = f"waiting for the world node: {obstacle}"
            self._node.get_logger().warning(text, throttle_duration_sec=10)

    def _read_key(self) -> None:
        """The file may not be there yet, or may still hold an earlier run's key."""
        key = read_key(self._key_file)
        if key != self._key:
            self._key = key
            self._start_over()
            self._transport.use_key(key)

    def _take_world_status(self, status: Message, run: str) -> None:
        if self._silence is not None:
            self._silence = 0.0
        if self._challenge in status.refused:
            reason = status.reasons[status.refused.index(self._challenge)]
            if status.finished or not reason.startswith(DEAD):
                raise RunError(f"the sensor '{self._sensor.name}' cannot take part: {reason}")
            self._node.get_logger().warning(f"{reason}. It asks to join again")
            self._start_over()
        elif self._challenge in status.admitted:
            self._follow(status)

    def _follow(self, status: Message) -> None:
        """Take over the settings of the world that has admitted this sensor."""
        if self._world is None:
            place = status.admitted.index(self._challenge)
            self._replica.join(status.changes[place])
            self._first_step = int(status.first_steps[place])
            self._next_step = self._steps_reported = self._first_step
            self._executor.skip_to(self._first_step)
        self._world = status
        self._silence = 0.0
        self._publishers.paced = status.paced
        self._wall_clock.factor = status.real_time_factor
        if status.paced and not status.real_time_factor:
            self._queue.speed_source = SpeedSource.OTHER_SIMULATOR
        elif status.watched:
            self._queue.speed_source = SpeedSource.LOCKSTEP

    def _take_truth(self, state: Message, run: str) -> None:
        if self._world is None or state.step != self._next_step:
            return
        truth = read_truth(state)
        self._received.append(truth)
        self._transport.run = run
        self._next_step += 1
        self._silence = 0.0
        # The world sends a step when its start is due, so no wall clock need be shared.
        self._wall_clock.follow(_start_stamp(truth))

    def _send_status(self, messages: list[SerializedMessage]) -> None:
        codec = self._transport.codec
        pipeline = self._sensor.pipeline
        publishers = self._publishers
        misses = publishers.misses()
        subscribers = [] if self._next_step else publishers.subscriber_counts()
        status = codec.types[SENSOR_STATUS.type](
            sensor=self._sensor.name,
            challenge=self._challenge,
            fingerprint=self._fingerprint,
            joined=self._world is not None,
            steps_done=self._steps_reported,
            pending=self._executor.has_undelivered(),
            delivered=pipeline.delivered - self._delivered_before,
            dropped=pipeline.dropped - self._dropped_before,
            heard=[topic for topic, count in subscribers if count],
            unheard=[topic for topic, count in subscribers if not count],
            stalled_topics=publishers.stalls(),
            missed_topics=list(misses),
            missed_counts=np.array(list(misses.values()), np.uint64),
            warnings=publishers.warnings(),
            messages=[self._enclose(message) for message in messages],
        )
        self._link.send(SENSOR_STATUS, self._steps_reported, codec.serialize(status))
        self._status_sent_at = time.monotonic()

    def _enclose(self, message: SerializedMessage) -> Message:
        spec = message.spec
        data = np.frombuffer(self._transport.pad_enclosed(spec, message.data), np.uint8)
        recorded = self._transport.codec.types["bm_sensors/msg/RecordedMessage"]
        return recorded(spec.topic, spec.privileged, message.time, data)


def _start_stamp(truth: Truth) -> int:
    return truth.epoch + truth.segments[0].start
