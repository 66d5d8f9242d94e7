"""Takes the commands of the entities' joint controllers, on ros2_control's topics and types."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy

from bm_sensors.engine.engine import Engine
from bm_sensors.ros.inputs.commands import OnCommand
from bm_sensors.ros.inputs.subscriptions import Subscriptions
from bm_sensors.scenario.topics import controller_topics
from bm_sensors.truth.commands import (
    Command,
    FollowTrajectory,
    ForwardCommand,
    HardwareCommand,
    TrajectoryPoint,
)
from bm_sensors.world.motion.external_messages import stamp_of

_RELIABLE = QoSProfile(depth=1000)
_ANY_PUBLISHER = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)

# Makes a command from an entity's and a controller's names, a message, and the stamp of time 0.
_Reader = Callable[[str, str, Any, int], Command]


class ControllerInputs:
    """The world node's subscriptions for joint controllers. `on_command` is given in lockstep."""

    def __init__(self, engine: Engine, on_command: OnCommand | None) -> None:
        self._engine = engine
        self._on_command = on_command

    def subscribe(self, subscriptions: Subscriptions) -> None:
        """Subscribe for the entities that are present."""
        for entity, name, kind, topic in controller_topics(self._engine.scenario.model):
            type_name, read = _MESSAGES[kind]
            # A lost message would stop time in lockstep, and a trajectory is sent only once.
            qos = _RELIABLE if self._on_command or kind == "trajectory" else _ANY_PUBLISHER
            subscriptions.add_checked(
                topic, type_name, partial(self._take, entity, name, read), qos
            )

    def _take(self, entity: str, controller: str, read: _Reader, message: Any) -> None:
        try:
            self._engine.submit(read(entity, controller, message, self._engine.world.epoch))
        finally:
            # Neither a trajectory's start nor a manager's clock names a measurement.
            if self._on_command:
                self._on_command(None)


def _read_forward(entity: str, controller: str, message: Any, epoch: int) -> Command:
    return ForwardCommand(entity, controller, tuple(message.data))


def _read_trajectory(entity: str, controller: str, message: Any, epoch: int) -> Command:
    points = tuple(
        TrajectoryPoint(
            stamp_of(point.time_from_start),
            *map(tuple, (point.positions, point.velocities, point.accelerations, point.effort)),
        )
        for point in message.points
    )
    stamp = stamp_of(message.header.stamp)
    start = stamp - epoch if stamp else None
    return FollowTrajectory(entity, controller, tuple(message.joint_names), points, start)


def _read_hardware(entity: str, controller: str, message: Any, epoch: int) -> Command:
    fields = (message.name, message.position, message.velocity, message.effort)
    return HardwareCommand(entity, controller, *map(tuple, fields))


_MESSAGES: dict[str, tuple[str, _Reader]] = {
    "forward": ("std_msgs/msg/Float64MultiArray", _read_forward),
    "trajectory": ("trajectory_msgs/msg/JointTrajectory", _read_trajectory),
    "hardware": ("sensor_msgs/msg/JointState", _read_hardware),
}
