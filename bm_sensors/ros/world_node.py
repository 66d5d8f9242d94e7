"""The world node: it owns `/clock`, publishes Truth, and takes commands and service calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import Step
from bm_sensors.messages.codec import CDR
from bm_sensors.messages.template import stamp_bytes
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.ros.health import Diagnostics, SensorHealth
from bm_sensors.ros.inputs.cmd_vel import CmdVel
from bm_sensors.ros.inputs.commands import CommandInputs
from bm_sensors.ros.inputs.controllers import ControllerInputs
from bm_sensors.ros.inputs.external import ExternalSimulator
from bm_sensors.ros.inputs.subscriptions import Subscriptions
from bm_sensors.ros.lockstep import Lockstep
from bm_sensors.ros.markers import SceneMarkers
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.publishing.delivery_queue import DeliveryQueue
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.publishing.spacing import SpeedSource
from bm_sensors.ros.publishing.topic_sink import TopicSink
from bm_sensors.ros.session import forget_ended_topics
from bm_sensors.ros.truth_transport import TruthTransport
from bm_sensors.ros.wall_clock import WallClock
from bm_sensors.truth.records import Truth

_CLOCK = TopicSpec("/clock", "rosgraph_msgs/msg/Clock", 1000)


class WorldNode(Sink):
    """Connects an engine to ROS. It is also the sink that publishes `/clock` after each step."""

    def __init__(
        self,
        node: Node,
        engine: Engine,
        transport: TruthTransport,
        options: RunOptions,
        lockstep: Lockstep | None,
    ) -> None:
        assert engine.world_outputs is not None
        self.node = node
        self.lockstep = lockstep
        self.paused = options.paused
        self.stopped = False  # whether it is paused by `stop`, and has not moved since
        self.started = False
        self.is_watched = False  # whether a viewer takes the sensors' messages
        self.run_time = 0  # simulated nanoseconds in all completed steps, across resets
        self.capture_time = 0  # the part of that in which sensors captured
        self._engine = engine
        self._outputs = engine.world_outputs
        self._transport = transport

        on_command = lockstep.command_came if lockstep else None
        self._of_simulator = Subscriptions(node)
        self._of_entities = Subscriptions(node)
        self.external = ExternalSimulator(self._of_simulator, engine)
        self._commands = CommandInputs(node, engine, on_command)
        self._controllers = ControllerInputs(engine, on_command)
        self.cmd_vel = CmdVel(node, engine, transport.codec.distribution, on_command)
        self._subscribe()
        if lockstep:
            lockstep.expect([subscription.topic_name for subscription in self.subscriptions])

        self.wall_clock = WallClock(0)
        if not self.external.owns_time:
            self.wall_clock.factor = options.pace()
        self.publishers = Publishers(node, self._specs(), transport, options.pace() > 0)
        # Sensors in other processes start from Truth, so it cannot wait for its time.
        early = None if options.layout == "composed" else self._outputs.state_spec
        queue = DeliveryQueue(transport, self.wall_clock, self._speed_source())
        self.topics = TopicSink(queue, self.wall_clock, early)
        self.topics.add(self.publishers)

        self._diagnostics = Diagnostics(node)
        self._markers = None if transport.sealed else SceneMarkers(node, engine.scenario)
        node.create_service(Trigger, "world/pause", _trigger(self.pause))
        node.create_service(Trigger, "world/resume", _trigger(self.resume))
        node.create_service(Trigger, "world/step", _trigger(self.step))
        node.create_service(Trigger, "world/reset", _trigger(self.reset))
        transport.new_run()
        engine.add_check(self.cmd_vel.check)
        engine.add_follower(self._follow)

    def write(self, step: Step) -> None:
        """Count a completed step's time, and show it on `/clock`."""
        start = step.truth.segments[0].start
        end = step.truth.end
        self.run_time += end - start
        if self._engine.scenario.duration is not None:
            end = min(end, self._engine.scenario.duration)
        self.capture_time += max(end - start, 0)
        self.publish_clock(step.truth.clock)

    def publish_latched(self) -> None:
        """Send the world's messages that are not repeated, such as `/tf_static`."""
        self.publishers.publish_latched(self._outputs.latched(self._engine.clock))

    def publish_clock(self, stamp: int) -> None:
        """Send `/clock`, unless another simulator does."""
        if not self.external.owns_time and self.publishers.subscribers(_CLOCK):
            self.publishers.send(_CLOCK, 0, CDR + stamp_bytes(stamp))

    def resend(self, truth: Truth) -> None:
        """Publish a step's Truth again, for a sensor in another process that has not answered."""
        message = self._outputs.state_message(truth)
        self.publishers.send(message.spec, truth.step, message.data)

    def subscriber_counts(self, remote_sensors: int) -> list[tuple[str, int]]:
        """Each of its topics, with the number of subscribers that are not our own sensors."""
        state = self.node.resolve_topic_name(self._outputs.state_spec.topic)
        own = {state: remote_sensors}
        counts = [
            (topic, count - own.get(topic, 0))
            for topic, count in self.publishers.subscriber_counts()
        ]
        others = [self._diagnostics.publisher]
        if self._markers:
            others.append(self._markers.publisher)
        return counts + [(each.topic_name, each.get_subscription_count()) for each in others]

    def report(self, state: str, speed: float, sensors: Iterable[SensorHealth]) -> None:
        """Publish diagnostics, log what is set up wrongly, and serve rviz if it has come."""
        warnings = self.cmd_vel.report([each.topic_name for each in self._of_entities])
        if self.node.count_publishers(self.node.resolve_topic_name(_CLOCK.topic)) > 1:
            warnings.append("another node also publishes /clock, so time will jump")
            self.node.get_logger().warning(warnings[-1], throttle_duration_sec=10)
        warnings += self.publishers.warnings()
        self._diagnostics.publish(self._engine.clock, state, warnings, speed, sensors)
        if self._markers:
            self._markers.publish_once_subscribed()

    def pause(self) -> None:
        """Hold time, once the pending steps are complete."""
        self.paused, self.stopped = True, False
        self._engine.settle()

    def resume(self) -> None:
        """Let time run."""
        self.paused = self.stopped = False

    def stop(self) -> None:
        """Pause and reset."""
        self.pause()
        self.reset()
        self.stopped = True

    def step(self) -> str | None:
        """Take one step of a paused run, or return why that cannot be done."""
        if not self.paused:
            return "the world is running; pause it first"
        if not self.started:
            return "the run has not begun; it is waiting for sensors or subscribers"
        if self.lockstep and self.lockstep.holding:
            return f"lockstep is waiting for {self.lockstep.awaited()}"
        self.stopped = False
        self._engine.step()
        self._engine.settle()
        return None

    def reset(self) -> None:
        """Start the scenario again. The clock keeps counting."""
        if self._engine.time or self._engine.has_changed:
            self._engine.settle()
            self._engine.reset()
            self._transport.new_run()
            if self.lockstep:
                self.lockstep.reset()

    def _specs(self) -> list[TopicSpec]:
        if self.external.owns_time:
            return self._outputs.specs
        return [_CLOCK, *self._outputs.specs]

    def _subscribe(self) -> None:
        with self._of_entities.renewing():
            self._commands.subscribe(self._of_entities)
            self._controllers.subscribe(self._of_entities)
            self.cmd_vel.subscribe(self._of_entities)
        self.subscriptions = [*self._of_simulator, *self._of_entities]

    def _follow(self, changeover: Changeover, latched: Sequence[SerializedMessage]) -> None:
        """Have the topics and the subscriptions of the entities that are now present."""
        forget_ended_topics(self.node)
        self._subscribe()
        self.topics.change(self.publishers, self._specs())
        self._transport.widen(self._outputs.sealed_lengths())
        self.publishers.publish_latched(latched, self._engine.steps_taken)
        if self.lockstep:
            self.lockstep.follow(changeover)
        if self._markers:
            self._markers.follow(changeover.scenario)

    def _speed_source(self) -> SpeedSource:
        if self.external.owns_time:
            return SpeedSource.OTHER_SIMULATOR
        if self.lockstep:
            return SpeedSource.LOCKSTEP
        return SpeedSource.PROCESSOR


def _trigger(handler: Callable[[], str | None]) -> Callable[[Any, Any], Any]:
    """A Trigger service from a function that returns its reason for refusing, if any."""

    def serve(request: Any, response: Any) -> Any:
        refusal = handler()
        response.success = refusal is None
        response.message = refusal or ""
        return response

    return serve
