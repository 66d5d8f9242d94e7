"""The world's side of the exchange with sensors in other processes.

The world publishes each step, and repeats it until every living sensor has reported it done.
Both sides also speak twice a second, so that each can tell when the other has fallen silent.
"""

from __future__ import annotations

import time
from collections import deque

import numpy as np
from rclpy.executors import SingleThreadedExecutor

from bm_sensors.core.errors import RunError
from bm_sensors.engine.sensor_outputs import SensorOutputs
from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import SerializedMessage
from bm_sensors.messages.truth import truth_message
from bm_sensors.ros.executor import Health, Work
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.remote.membership import Member, Membership
from bm_sensors.ros.remote.processes import Children
from bm_sensors.ros.session import deliver_waiting, named_node
from bm_sensors.ros.truth_transport import HEARTBEAT, SENSOR_STATUS, WORLD_STATUS, TruthTransport
from bm_sensors.ros.world_node import WorldNode
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.truth.records import Truth

_REPEAT = 0.5  # seconds after which a step is sent again
_CHECK_EVERY = 0.05
_SILENT_AT_END = 4.0  # seconds; one that the same Ctrl-C ended has been silent for less
_MAX_REFUSALS = 64  # in one announcement


class RemoteExecutor:
    """`children` is None if the user starts the sensors."""

    def __init__(
        self,
        scenario: Scenario,
        stations: list[SensorOutputs],
        options: RunOptions,
        vault: TruthTransport,
        world: WorldNode,
        children: Children | None,
    ) -> None:
        self._scenario, self._options, self._vault = scenario, options, vault
        self._world, self._children = world, children
        # On a node of its own, so that waiting for it lets no command or service in.
        self._node = named_node("_world_crew", start_parameter_services=False)
        self._roll = Membership(stations, scenario.fingerprint(), self._node.get_logger())
        self._members = self._roll.members.values()
        self._publishers = Publishers(self._node, [WORLD_STATUS], vault, paced=True)
        vault.subscribe(self._node, SENSOR_STATUS, self._hear)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._open: deque[Truth] = deque()
        self._finished: list[Work] = []
        self._submitted = self.steps_done = 0
        self._announced = self._checked = time.monotonic()

    def health(self) -> list[Health]:
        return [member.health for member in self._members]

    def audience(self) -> list[tuple[str, int]]:
        return [entry for member in self._members for entry in member.audience]

    def submit(self, truth: Truth) -> None:
        for member in self._members:
            if member.steps_done == self._submitted:
                member.owing_since = time.monotonic()
        self._open.append(truth)
        self._submitted = truth.step + 1

    def collect(self, hurry: bool) -> list[Work]:
        deliver_waiting(self._node.subscriptions)
        if (now := time.monotonic()) - self._checked > _CHECK_EVERY:
            # Time in which the world itself was held up does not count against a sensor.
            absence = max(now - self._checked - 1, 0)
            for member in self._members:
                member.owing_since = min(member.owing_since + absence, now)
                self._check_on(member, now)
            self._checked = now
        if self._roll.news or now - self._announced > HEARTBEAT:
            self._announce()
        living = (member.steps_done for member in self._members if not member.health.death)
        self.steps_done = min(living, default=self._submitted)
        while self._open and self._open[0].step < self.steps_done:
            self._open.popleft()
        finished, self._finished = self._finished, []
        return finished

    def wait(self, seconds: float, urgent: bool) -> None:
        if urgent:
            self._executor.spin_once(timeout_sec=seconds)
        else:
            time.sleep(seconds)

    def give_up(self) -> None:
        for member in self._members:
            if member.health.death:
                continue
            ending = self._children.ending(member.health.name) if self._children else None
            silence = time.monotonic() - member.last_heard
            if ending:
                self._roll.mark_dead(member, ending)
            elif silence > _SILENT_AT_END:
                self._roll.mark_dead(
                    member, f"had been silent for {silence:.0f} s when the run ended"
                )

    def close(self) -> None:
        self._announce(finished=True)
        self._publishers.flush(time.monotonic() + 1)
        self._executor.shutdown()

    def _check_on(self, member: Member, now: float) -> None:
        health, timeout, pace = (
            member.health,
            self._options.sensor_timeout,
            self._world.pacer.factor,
        )
        if health.death:
            return
        ending = self._children.ending(health.name) if self._children else None
        if ending and not self._submitted:
            raise RunError(f"the sensor '{health.name}' {ending} before the run began")
        waited = now - member.owing_since if member.steps_done < self._submitted else 0
        waited -= self._scenario.settings.step / pace if pace else 0  # it paces its messages
        health.warnings = list(member.warnings)
        if ending:
            self._roll.mark_dead(member, ending)
        elif waited >= timeout:
            self._roll.mark_dead(member, f"was silent for {timeout:g} s")
        elif waited > _REPEAT:
            health.warnings.append(f"has kept the world waiting for {waited:.1f} s")
            if now - member.last_reminded > _REPEAT:
                self._repeat_from(member.steps_done)
                member.last_reminded = now

    def _repeat_from(self, step: int) -> None:
        codec = self._vault.codec
        for truth in self._open:
            if truth.step >= step:
                self._vault.step = truth.step
                message = truth_message(codec, self._scenario.model, truth)
                self._world.publishers.send(self._world.station.state, codec.serialize(message))

    def _hear(self, status: Message, run: str) -> None:
        if (member := self._roll.identify(status, self._submitted)) is None:
            return
        health = member.health
        if not self._submitted:
            health.joined = status.joined
            member.audience = [(t, 1) for t in status.heard] + [(t, 0) for t in status.unheard]
        elif member.steps_done < status.steps_done <= self._submitted:
            steps, member.steps_done = (
                range(member.steps_done, status.steps_done),
                status.steps_done,
            )
            member.owing_since, health.pending = member.last_heard, status.pending
            health.delivered = member.earlier[0] + status.delivered
            health.dropped = member.earlier[1] + status.dropped
            # After the start, `unheard` holds "TOPIC COUNT" and `heard` the topics that stalled.
            counts = (entry.split() for entry in status.unheard)
            health.misses |= {topic: int(count) for topic, count in counts}
            health.stalls = status.heard
            if status.messages:
                specs = {(o.topic, o.privileged): o for o in member.station.specs}
                emissions = []
                for message in status.messages:
                    spec = specs[message.topic, message.privileged]
                    data = self._vault.enclosed(spec, message.data.tobytes())
                    emissions.append(SerializedMessage(spec, message.time, data))
                self._finished.append(Work(health.name, steps, emissions, None))

    def _announce(self, finished: bool = False) -> None:
        codec, options, lockstep = self._vault.codec, self._options, self._world.lockstep
        refused = list(self._roll.refused.items())[-_MAX_REFUSALS:]
        status = codec.types[WORLD_STATUS.type](
            admitted=[member.challenge for member in self._members],
            first_steps=np.array([member.first_step for member in self._members], np.uint64),
            refused=[challenge for challenge, _ in refused],
            reasons=[reason for _, reason in refused],
            paced=options.pace() > 0,
            real_time_factor=self._world.pacer.factor,
            record=bool(options.record),
            record_ideal=options.ideal,
            watched=lockstep.spec.topic if lockstep else "",
            finished=finished,
        )
        self._publishers.send(WORLD_STATUS, codec.serialize(status))
        self._announced, self._roll.news = time.monotonic(), False
