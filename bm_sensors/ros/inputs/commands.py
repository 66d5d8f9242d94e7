"""Takes switches, radio payloads, commands to dynamics, and faults from ROS."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from bm_sensors.core.errors import InputError
from bm_sensors.core.settings import validate
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.inputs.subscriptions import Subscriptions
from bm_sensors.ros.session import message_class
from bm_sensors.scenario.topics import actuation_topics, switch_topics
from bm_sensors.truth.commands import SetSwitch, Transmit
from bm_sensors.world.faults import FaultSettings
from bm_sensors.world.motion.external_messages import stamp_of
from bm_sensors.world.physics.settings import MODES, Actuation

OnCommand = Callable[[int | None], None]  # told of each command to a robot, with its stamp if any

_RELIABLE = QoSProfile(depth=1000)
_ANY_PUBLISHER = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class CommandInputs:
    """The world node's subscriptions for commands other than `cmd_vel`, and `world/inject`."""

    def __init__(self, node: Node, engine: Engine, on_command: OnCommand | None) -> None:
        self._engine = engine
        self._on_command = on_command
        node.create_service(message_class("bm_sensors/srv/Inject"), "world/inject", self._inject)

    def subscribe(self, subscriptions: Subscriptions) -> None:
        """Subscribe for the entities and radios that are present."""
        scenario = self._engine.scenario
        for holder, topic in switch_topics(scenario.model).items():
            take = partial(self._switch, holder)
            subscriptions.add_checked(topic, "bm_sensors/msg/Switch", take, _RELIABLE)
        for radio in scenario.perception.radio_channel.names:
            take = partial(self._transmit, radio)
            subscriptions.add_checked(f"{radio}/tx", "bm_sensors/msg/RadioPacket", take, _RELIABLE)
        for entity, kind, topic in actuation_topics(scenario.model):
            type_name, read = _ACTUATIONS[kind]
            take = partial(self._actuate, entity, read)
            subscriptions.add_checked(topic, type_name, take, _ANY_PUBLISHER)

    def _switch(self, holder: str, message: Any) -> None:
        self._engine.submit(SetSwitch(holder, message.name, message.on))

    def _transmit(self, radio: str, message: Any) -> None:
        self._engine.submit(Transmit(radio, bytes(message.payload), message.frequency_hz))

    def _actuate(self, entity: str, read: Callable[[Any], dict[str, Any]], message: Any) -> None:
        self._engine.submit(validate(Actuation, read(message)).command(entity))
        if self._on_command:
            header = getattr(message, "header", None)
            self._on_command(stamp_of(header.stamp) if header else None)

    def _inject(self, request: Any, response: Any) -> Any:
        keys = {key: getattr(request, key) for key in ("sensor", "mode", "channel", "duration")}
        keys["amount"] = list(request.amount)
        try:
            if len(request.environment) != len(request.values):
                raise ValueError("environment and values must have the same length")
            keys["environment"] = dict(zip(request.environment, request.values, strict=True))
            given = {key: value for key, value in keys.items() if value}
            self._engine.submit(validate(FaultSettings, {"t": 0, **given}).command())
            response.success = True
        except (InputError, ValueError) as error:
            response.message = str(error)
        return response


def _read_wrench(message: Any) -> dict[str, Any]:
    force, torque = message.wrench.force, message.wrench.torque
    return {"thrust": [force.x, force.y, force.z], "torque": [torque.x, torque.y, torque.z]}


def _read_joints(message: Any) -> dict[str, Any]:
    filled = [mode for mode in MODES if len(getattr(message, mode))]
    if len(filled) != 1 or len(getattr(message, filled[0])) != len(message.name):
        raise ValueError("fill one of position, velocity and effort, with a value for each name")
    [mode] = filled
    return {mode: dict(zip(message.name, getattr(message, mode), strict=True))}


def _read_rotors(message: Any) -> dict[str, Any]:
    return {"rotor_speeds": list(message.data)}


_ACTUATIONS = {
    "rotors": ("std_msgs/msg/Float64MultiArray", _read_rotors),
    "wrench": ("geometry_msgs/msg/WrenchStamped", _read_wrench),
    "joints": ("sensor_msgs/msg/JointState", _read_joints),
}
