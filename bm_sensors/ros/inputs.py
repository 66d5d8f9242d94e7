"""Passes switches, radio payloads, commands to dynamics, and faults from ROS to the world."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from bm_sensors.core.errors import InputError
from bm_sensors.core.settings import validate
from bm_sensors.ros.inputs_external import ExternalTruth
from bm_sensors.ros.session import message_class
from bm_sensors.scenario.compiler import Scenario
from bm_sensors.scenario.topics import actuation_topics, switch_topics
from bm_sensors.truth.commands import Transmit
from bm_sensors.world.faults import FaultSettings
from bm_sensors.world.motion.external_messages import stamp_of
from bm_sensors.world.physics.settings import MODES, Actuation
from bm_sensors.world.world import World

_EVERY_ONE = QoSProfile(depth=1000)
_ANY_PUBLISHER = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class Inputs:
    def __init__(self, node: Node, scenario: Scenario, world: World) -> None:
        scenario.check_sources(live=True)
        self._node, self._world = node, world
        self.on_command: Callable[[int | None], None] | None = None  # told each command's stamp
        self._external = ExternalTruth(scenario, world, self._subscribe)
        self.follows_clock = self._external.active  # whether another simulator owns time
        radio_channel = scenario.perception.radio_channel

        def switch(holder: str, message: Any) -> None:
            world.switch(holder, message.name, message.on)

        def send(radio: str, message: Any) -> None:
            radio_channel.check(radio, bytes(message.payload), message.frequency_hz)
            scenario.queued.append(Transmit(radio, bytes(message.payload), message.frequency_hz))

        for holder, topic in switch_topics(scenario.model).items():
            self._subscribe(topic, "bm_sensors/msg/Switch", partial(switch, holder), _EVERY_ONE)
        for radio in radio_channel.names:
            kind = "bm_sensors/msg/RadioPacket"
            self._subscribe(f"{radio}/tx", kind, partial(send, radio), _EVERY_ONE)
        for entity, what, topic in actuation_topics(scenario.model):
            kind, read = _ACTUATIONS[what]
            self._subscribe(topic, kind, partial(self._actuate, entity, read), _ANY_PUBLISHER)
        node.create_service(message_class("bm_sensors/srv/Inject"), "world/inject", self._inject)

    def ready(self) -> bool:
        """Whether the next step may be taken."""
        return self._external.ready()

    def silences(self) -> list[str]:
        """What another simulator has failed to send while time ran, in words."""
        return self._external.silences()

    def _actuate(self, entity: str, read: Callable[[Any], dict[str, Any]], message: Any) -> None:
        self._world.actuate(entity, validate(Actuation, read(message)))
        if self.on_command:
            self.on_command(stamp_of(message.header.stamp))

    def _inject(self, request: Any, response: Any) -> Any:
        keys = {key: getattr(request, key) for key in ("sensor", "mode", "channel", "duration")}
        keys["amount"] = list(request.amount)
        try:
            if len(request.environment) != len(request.values):
                raise ValueError("environment and values must have the same length")
            keys["environment"] = dict(zip(request.environment, request.values, strict=True))
            given = {key: value for key, value in keys.items() if value}
            self._world.inject(validate(FaultSettings, {"t": 0, **given}))
            response.success = True
        except (InputError, ValueError) as error:
            response.message = str(error)
        return response

    def _subscribe(
        self, topic: str, kind: str, obey: Callable[[Any], None], qos: QoSProfile
    ) -> None:
        def receive(message: Any) -> None:
            try:
                obey(message)
            except (InputError, ValueError) as error:
                text = f"refused a message on {topic}: {error}"
                self._node.get_logger().warning(text, throttle_duration_sec=5)

        self._node.create_subscription(message_class(kind), topic, receive, qos)


def _wrench(message: Any) -> dict[str, Any]:
    force, torque = message.wrench.force, message.wrench.torque
    return {"thrust": [force.x, force.y, force.z], "torque": [torque.x, torque.y, torque.z]}


def _joints(message: Any) -> dict[str, Any]:
    filled = [mode for mode in MODES if len(getattr(message, mode))]
    if len(filled) != 1 or len(values := getattr(message, filled[0])) != len(message.name):
        raise ValueError("fill one of position, velocity and effort, with a value for each name")
    return {filled[0]: dict(zip(message.name, values, strict=True))}


_ACTUATIONS = {
    "wrench": ("geometry_msgs/msg/WrenchStamped", _wrench),
    "joints": ("sensor_msgs/msg/JointState", _joints),
}
