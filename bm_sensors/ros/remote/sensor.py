"""A sensor's side of the exchange that `remote_crew` and `roll_call` describe."""

from __future__ import annotations

import gc
import secrets
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from bm_sensors.core.errors import InputError, RunError
from bm_sensors.core.time import nanoseconds
from bm_sensors.engine.batches import dealt, joined
from bm_sensors.engine.sensor_outputs import SensorOutputs
from bm_sensors.engine.world_outputs import STATE
from bm_sensors.messages.codec import Message
from bm_sensors.messages.encryption import read_key
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.messages.truth import read_truth
from bm_sensors.ros.dds.discovery import Discovery
from bm_sensors.ros.pacing import Pacer
from bm_sensors.ros.publishing.delivery_queue import DeliveryQueue
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.publishing.spacing import Tempo
from bm_sensors.ros.remote.membership import DEAD
from bm_sensors.ros.sensor_node import SensorNode
from bm_sensors.ros.session import answering_parameters, deliver_waiting, named_node
from bm_sensors.ros.truth_transport import HEARTBEAT, SENSOR_STATUS, WORLD_STATUS, TruthTransport
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Truth

_HELLO = 0.1  # seconds between reports before the first step
_SILENCE = 5.0  # seconds without a word from the world, from which it is missed


class _Done(NamedTuple):
    """A step that the sensor has worked on, and what the world is to record of it."""

    step: int
    clock: int
    emissions: list[SerializedMessage]


class RemoteSensor:
    """It accepts only the next step, sealed with this run's key. A replay is never the next."""

    def __init__(
        self,
        node: Node,
        scenario: Scenario,
        station: SensorOutputs,
        vault: TruthTransport,
        key_file: Path,
    ) -> None:
        self._node, self._vault, self._key_file = node, vault, key_file
        self._fingerprint = scenario.fingerprint()
        self._sensor = SensorNode(
            node, station, vault, True, nanoseconds(scenario.settings.start_time)
        )
        self._sensor.pipeline.prepare()
        self._history = History(self._sensor.pipeline.lookback)
        self._pacer = Pacer(0)
        self._timetable = DeliveryQueue(vault, self._pacer)
        # On a node of its own, because waiting costs more with every service of a node.
        self._link_node = link = named_node(
            f"_{node.get_name()}_link", start_parameter_services=False
        )
        self._link = Publishers(link, [SENSOR_STATUS], vault, paced=True)
        vault.subscribe(link, WORLD_STATUS, self._hear_world)
        vault.subscribe(link, STATE, self._hear_truth)
        self._key: bytes | None = None
        self._silence: float | None = None  # None until a world has admitted it
        self._spoke = 0.0
        self._start_over()

    def run(self, stopped: Callable[[], bool], discovery: Discovery) -> None:
        """Take part until the world has finished. It asks to join once it knows its subscribers."""
        while not (discovery.complete() or stopped()):
            time.sleep(_HELLO / 5)
        executor = SingleThreadedExecutor()
        executor.add_node(self._link_node)
        gc.freeze()  # a full collection of the scene's objects would hold up messages
        began = tended = time.monotonic()
        with answering_parameters([self._node]):
            while not stopped() and not (self._world and self._world.finished):
                wait = min(max(self._timetable.idle_for(), 0), _HELLO)
                executor.spin_once(timeout_sec=wait)
                deliver_waiting(self._link_node.subscriptions)
                if self._waiting:
                    self._release(self._waiting[0].epoch + self._waiting[0].segments[0].start)
                    self._work()
                self._release(self._pacer.now())
                if (now := time.monotonic()) - tended >= _HELLO:
                    self._look_out(min(now - tended, HEARTBEAT))  # it may itself have been frozen
                    self._speak(now, now - began)
                    tended = now
        self._sensor.publishers.flush(time.monotonic() + 2)
        executor.shutdown()

    def _start_over(self) -> None:
        pipeline = self._sensor.pipeline
        self._challenge = secrets.token_hex(16)
        self._world: Message | None = None  # its answer, once it has admitted this sensor
        self._waiting: list[Truth] = []
        self._unreported: deque[_Done] = deque()
        self._timetable.clear()
        self._first_step = self._next_step = self._steps_reported = 0
        self._earlier = (pipeline.delivered, pipeline.dropped)

    def _work(self) -> None:
        truths, self._waiting = self._waiting, []
        for steps, truth in joined(truths):
            self._history.append(truth)
            if steps[0] == self._first_step > 0:
                self._sensor.pipeline.resume(self._history, truth.segments[0].start)
            first = steps.start - truths[0].step
            emissions = self._sensor.advance(self._history, self._recorded)
            self._schedule(truths[first : first + len(steps)], emissions)

    def _schedule(self, truths: list[Truth], emissions: list[SerializedMessage]) -> None:
        """Deal the messages out to their steps, each of which is then reported by itself."""
        publishers = self._sensor.publishers
        steps = [_Done(truth.step, truth.clock, []) for truth in truths]
        for index, emission in dealt(emissions, truths):
            self._timetable.add(publishers, steps[index].step, emission)
            if self._recorded(emission.spec):
                steps[index].emissions.append(emission)
        for done in steps:
            self._timetable.add_batches(publishers, done.step, done.clock)
        self._unreported += steps

    def _release(self, until: float) -> None:
        """A step is reported once all of its messages are out."""
        self._timetable.release(until)
        emissions, before = [], self._steps_reported
        while self._unreported and self._timetable.done(self._unreported[0].clock):
            done = self._unreported.popleft()
            emissions += done.emissions
            self._steps_reported = done.step + 1
        if self._steps_reported > before:
            self._report(emissions)

    def _look_out(self, elapsed: float) -> None:
        if self._silence is None:
            return
        self._silence += elapsed
        if self._silence < _SILENCE:
            return
        if not self._link.subscribers(SENSOR_STATUS):
            raise RunError(f"the world node is gone, so the sensor '{self._name}' ends")
        text = f"the world node has been silent for {self._silence:.0f} s"
        self._node.get_logger().warning(text, throttle_duration_sec=10)

    def _speak(self, now: float, waited: float) -> None:
        if self._next_step > self._first_step:
            if now - self._spoke > HEARTBEAT:
                self._report([])
            return
        obstacle = "it has not answered"
        try:
            # The file may not be there yet, or may still hold an earlier run's key.
            if self._vault.sealed and (key := read_key(self._key_file)) != self._key:
                self._key = key
                self._start_over()
                self._vault.use(key)
            self._report([])
        except InputError as error:
            obstacle = str(error)
        if self._silence is None and waited > 10:
            text = f"waiting for the world node: {obstacle}"
            self._node.get_logger().warning(text, throttle_duration_sec=10)

    @property
    def _name(self) -> str:
        return self._sensor.pipeline.name

    def _hear_world(self, status: Message, run: str) -> None:
        if self._silence is not None:
            self._silence = 0.0
        if self._challenge in status.refused:
            reason = status.reasons[status.refused.index(self._challenge)]
            if status.finished or not reason.startswith(DEAD):
                raise RunError(f"the sensor '{self._name}' cannot take part: {reason}")
            self._node.get_logger().warning(f"{reason}. It asks to join again")
            self._start_over()
        elif self._challenge in status.admitted:
            if self._world is None:
                self._first_step = int(status.first_steps[status.admitted.index(self._challenge)])
                self._next_step = self._steps_reported = self._first_step
            self._world, self._silence = status, 0.0
            self._sensor.publishers.paced = status.paced
            self._pacer.factor = status.real_time_factor
            if status.paced and not status.real_time_factor:
                self._timetable.tempo = Tempo.OTHER_SIMULATOR
            elif status.watched:
                self._timetable.tempo = Tempo.LOCKSTEP

    def _hear_truth(self, state: Message, run: str) -> None:
        if self._world is not None and state.step == self._next_step:
            self._waiting.append(truth := read_truth(state))
            self._vault.run, self._next_step, self._silence = run, state.step + 1, 0.0
            # The world sends a step when its start is due, so no wall clock need be shared.
            self._pacer.follow(truth.epoch + truth.segments[0].start)

    def _recorded(self, spec: TopicSpec) -> bool:
        world = self._world
        if world and spec.topic == world.watched:
            return True
        return bool(world and world.record and (world.record_ideal or not spec.on_request))

    def _report(self, emissions: list[SerializedMessage]) -> None:
        codec, pipeline = self._vault.codec, self._sensor.pipeline
        publishers = self._sensor.publishers
        if self._next_step:  # after the start, these two fields carry the summary's losses
            heard = publishers.stalls()
            unheard = [f"{topic} {count}" for topic, count in publishers.misses().items()]
        else:
            heard = [topic for topic, subscribers in publishers.audience() if subscribers]
            unheard = [topic for topic, subscribers in publishers.audience() if not subscribers]
        enclosed = [(o, when, self._vault.enclose(o, data)) for o, when, data in emissions]
        recorded = codec.types["bm_sensors/msg/RecordedMessage"]
        status = codec.types[SENSOR_STATUS.type](
            sensor=pipeline.name,
            challenge=self._challenge,
            fingerprint=self._fingerprint,
            joined=self._world is not None,
            steps_done=self._steps_reported,
            pending=pipeline.pending,
            delivered=pipeline.delivered - self._earlier[0],
            dropped=pipeline.dropped - self._earlier[1],
            heard=heard,
            unheard=unheard,
            warnings=publishers.warnings(),
            messages=[
                recorded(spec.topic, spec.privileged, when, np.frombuffer(data, np.uint8))
                for spec, when, data in enclosed
            ],
        )
        self._link.send(SENSOR_STATUS, codec.serialize(status))
        self._spoke = time.monotonic()
