"""The world node: it owns `/clock`, publishes Truth, and takes commands and services."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from bm_sensors.core.process import Stop
from bm_sensors.engine.world_outputs import STATE, WorldOutputs
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.recording.recorder import Recorder
from bm_sensors.ros.commands import Commands
from bm_sensors.ros.diagnostics import Diagnostics
from bm_sensors.ros.executor import Health, Work
from bm_sensors.ros.inputs import Inputs
from bm_sensors.ros.lockstep import Lockstep
from bm_sensors.ros.markers import SceneMarkers
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.pacing import Pacer
from bm_sensors.ros.pending_steps import PendingSteps
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.publishing.spacing import Tempo
from bm_sensors.ros.truth_transport import TruthTransport
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.truth.records import Truth

_CLOCK = TopicSpec("/clock", "rosgraph_msgs/msg/Clock", 1000)
_WORLD = "/world"  # which no sensor can be called
_LAST_WAIT = 2.0  # seconds for sensors to finish the open steps, after Ctrl-C


class WorldNode:
    def __init__(
        self,
        node: Node,
        scenario: Scenario,
        vault: TruthTransport,
        options: RunOptions,
        lockstep: Lockstep | None,
        stop: Stop,
    ) -> None:
        self.node, self._scenario, self._vault, self._stop = node, scenario, vault, stop
        self.lockstep, self.world = lockstep, scenario.new_world()
        self.station = WorldOutputs(scenario, vault.codec)
        self.recorder: Recorder | None = None
        self.paused, self.started = options.paused, False
        self.clock = self.world.epoch
        self.captured = 0  # virtual nanoseconds in which sensors captured, across resets

        rclpys_own = list(node.subscriptions)
        self.inputs = Inputs(node, scenario, self.world)
        self.inputs.on_command = answer = lockstep.command if lockstep else None
        distribution = vault.codec.distribution
        self.commands = Commands(node, scenario.model, distribution, self.world.command, answer)
        self.subscriptions = [s for s in node.subscriptions if s not in rclpys_own]
        if lockstep:
            lockstep.expect([subscription.topic_name for subscription in self.subscriptions])

        self.pacer = Pacer(0 if self.inputs.follows_clock else options.pace())
        sources = [_WORLD, *(device.name for device in scenario.devices)]
        tempo = Tempo.LOCKSTEP if lockstep else Tempo.PROCESSOR
        if self.inputs.follows_clock:
            tempo = Tempo.OTHER_SIMULATOR
        self.conveyor = PendingSteps(vault, self.pacer, tempo, sources, self._close)
        self._feeds_processes = options.layout != "composed"
        specs = [*([] if self.inputs.follows_clock else [_CLOCK]), *self.station.specs]
        self.publishers = Publishers(node, specs, vault, options.pace() > 0)
        self.conveyor.batching.append(self.publishers)
        self._diagnostics = Diagnostics(node)
        self._markers = None if scenario.sealed else SceneMarkers(node, scenario)
        for handler in (self._pause, self._resume, self._step, self._reset):
            node.create_service(Trigger, f"world/{handler.__name__[1:]}", _service(handler))
        vault.new_run()

    @property
    def front(self) -> int:
        """The stamp at which the next step begins. `clock` is behind it while steps are open."""
        return self.world.epoch + self.world.time

    @property
    def draining(self) -> bool:
        return self._scenario.past_duration(self.world.time)

    @property
    def finished(self) -> bool:
        if not self.draining or self.conveyor.open:
            return False
        return not any(sensor.pending for sensor in self.devices())

    def devices(self) -> list[Health]:
        """Of the sensors, and of the stand-ins that feed odometry."""
        return [sensor for crew in self.conveyor.crews for sensor in crew.health()]

    def health(self) -> list[Health]:
        found = {sensor.name: sensor for sensor in self.devices()}
        return [found[name] for name in self._scenario.sensors]

    def audience(self, own_subscribers: int) -> list[tuple[str, int]]:
        """Each publisher's topic and subscribers, less the sensors' own subscriptions to Truth."""
        state = self.node.resolve_topic_name(STATE.topic)
        audience = [(t, n - own_subscribers * (t == state)) for t, n in self.publishers.audience()]
        others = [self._diagnostics.publisher]
        others += [self._markers.publisher] if self._markers else []
        for publisher in others:
            audience.append((publisher.topic_name, publisher.get_subscription_count()))
        return audience + [entry for crew in self.conveyor.crews for entry in crew.audience()]

    def open_step(self) -> None:
        truth = self.world.step()
        made = self.station.advance(
            truth, lambda spec: self.recorded(spec) or self.publishers.subscribers(spec) > 0
        )
        steps, self._vault.step = range(truth.step, truth.step + 1), truth.step
        # Sensors in other processes start from Truth, so it cannot wait for its time.
        early = self.station.state if self._feeds_processes else None
        state = [emission for emission in made if emission.spec is early]
        self.publishers.publish(state)
        rest = [emission for emission in made if emission.spec is not early]
        self.conveyor.add(
            truth, Work(_WORLD, steps, state, None), Work(_WORLD, steps, rest, self.publishers)
        )

    def settle(self) -> None:
        """Close every open step, as soon as the sensors allow."""
        began = time.monotonic()
        self.conveyor.move(hurry=True, on_time=False)
        while self.conveyor.open:
            if self._stop.requested and time.monotonic() - began > _LAST_WAIT:
                return
            self.conveyor.wait(0.05, on_time=False)
            self.conveyor.move(hurry=True, on_time=False)

    def publish_clock(self) -> None:
        if self.inputs.follows_clock:
            return
        codec = self._vault.codec
        self.publishers.send(
            _CLOCK, codec.serialize(codec.types[_CLOCK.type](codec.time(self.clock)))
        )

    def report(self, state: str, speed: float) -> None:
        warnings = self.commands.mismatches()
        if self.node.count_publishers(self.node.resolve_topic_name(_CLOCK.topic)) > 1:
            warnings.append("another node also publishes /clock, so time will jump")
        for warning in warnings:
            self.node.get_logger().warning(warning, throttle_duration_sec=10)
        warnings += self.publishers.warnings()
        self._diagnostics.publish(self.clock, state, warnings, speed, self.health())
        if self._markers:
            self._markers.tend()

    def recorded(self, spec: TopicSpec) -> bool:
        """Whether the world itself needs an outlet's messages."""
        if self.lockstep and spec is self.lockstep.spec:
            return True
        return self.recorder is not None and self.recorder.wants(spec)

    def _close(self, truth: Truth, emissions: list[SerializedMessage]) -> None:
        if self.lockstep:
            self.lockstep.delivered(emissions)
        if self.recorder:
            self.recorder.write(emissions)
        until = self._scenario.capturing_until
        self.captured += until(truth.end) - until(truth.segments[0].start)
        self.clock = truth.clock
        self.publish_clock()

    def _pause(self) -> str | None:
        self.paused = True
        self.settle()
        return None

    def _resume(self) -> str | None:
        self.paused = False
        return None

    def _step(self) -> str | None:
        if not self.paused:
            return "the world is running; pause it first"
        if not self.started:
            return "the run has not begun; it is waiting for sensors or subscribers"
        if self.lockstep and self.lockstep.holding:
            return f"lockstep is waiting for {self.lockstep.awaited()}"
        self.open_step()
        self.settle()
        return None

    def _reset(self) -> str | None:
        if self.world.time:
            self.settle()
            self._scenario.reset(self.world)
            self._vault.new_run()
            if self.lockstep:
                self.lockstep.forget()
        return None


def _service(handler: Callable[[], str | None]) -> Callable[[Any, Any], Any]:
    """A Trigger service from a function that returns its reason for refusing, if any."""

    def serve(request: Any, response: Any) -> Any:
        refusal = handler()
        response.success, response.message = refusal is None, refusal or ""
        return response

    return serve
