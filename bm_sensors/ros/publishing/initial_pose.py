"""Tells each robot's localiser where the robot has been put, as a person does in rviz."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from bm_sensors.core.frames import IDENTITY, Pose, quaternion
from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import Step
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.topics import twist_takers
from bm_sensors.truth.commands import SetPose
from bm_sensors.world.model import Entity

# A localiser that is told at once would then take in the older scans, and odometry's jump to zero.
_DELAY = SECOND // 4
_COVARIANCE = np.diag(np.square((0.05, 0.05, 0, 0, 0, math.radians(2)))).ravel()
_UNMOVED = 0.01  # m, and about rad


@dataclass
class _Robot:
    entity: Entity
    publisher: Any
    due: int  # the stamp from which its placement is told
    X_MW: Pose  # the world in the map
    told: Pose | None = None  # its pose in the world, once that is due
    subscribers: int = 0  # that have heard it


class InitialPoses(Sink):
    """Publishes `initialpose` in a robot's namespace after the start, a reset, a spawn or a move.

    `origin` says where the frame `map` lies: on the `world`'s, or at each robot's `start`.
    A localiser that starts late is told too, but only until the robot moves. So subscribing anew
    reveals no further truth.
    """

    def __init__(self, node: Node, engine: Engine, origin: str) -> None:
        self._node = node
        self._engine = engine
        self._from_start = origin == "start"
        self._scenario: Scenario | None = None
        self._epoch = engine.world.epoch
        self._robots: dict[str, _Robot] = {}
        if not _robots_of(engine.scenario):
            node.get_logger().warning("initial_pose: there is no drive or multirotor yet")

    def write(self, step: Step) -> None:
        """Note who has been put somewhere in this step, and tell the localisers that are due."""
        truth = step.truth
        due = truth.clock + _DELAY
        first, last = truth.segments[0].bodies[0], truth.segments[-1].bodies[1]
        if self._engine.scenario is not self._scenario:
            self._follow(self._engine.scenario, first, due)
        placed = {change.entity for change in truth.changes if isinstance(change, SetPose)}
        was_reset = truth.epoch != self._epoch
        self._epoch = truth.epoch
        for name, robot in self._robots.items():
            if was_reset or name in placed:
                robot.due, robot.told, robot.subscribers = due, None, 0
            if truth.clock >= robot.due:
                self._tell(robot, robot.entity.root.anchor.state(last).pose, truth.clock)

    def _follow(self, scenario: Scenario, bodies: Any, due: int) -> None:
        """Have a publisher for each robot that is present."""
        self._scenario = scenario
        before, self._robots = self._robots, {}
        for entity in _robots_of(scenario):
            if entity.name in before and before[entity.name].entity.id == entity.id:
                self._robots[entity.name] = robot = before.pop(entity.name)
                robot.entity = entity
                continue
            topic = f"{scenario.frames.prefix(entity)}initialpose"
            publisher = self._node.create_publisher(PoseWithCovarianceStamped, topic, 1)
            X_MW = IDENTITY
            if self._from_start:
                X_MW = entity.root.anchor.state(bodies).pose.inverse()
            self._robots[entity.name] = _Robot(entity, publisher, due, X_MW)
        for robot in before.values():
            self._node.destroy_publisher(robot.publisher)

    def _tell(self, robot: _Robot, X_WB: Pose, stamp: int) -> None:
        robot.told = robot.told or X_WB
        shift = np.abs(X_WB.position - robot.told.position).max()
        turn = np.abs(X_WB.rotation - robot.told.rotation).max()
        if max(shift, turn) > _UNMOVED:
            robot.due = 2**63
            return
        heard, robot.subscribers = robot.subscribers, robot.publisher.get_subscription_count()
        if robot.subscribers > heard:
            robot.publisher.publish(_message(robot.X_MW @ robot.told, stamp))


def _robots_of(scenario: Scenario) -> list[Entity]:
    return [scenario.model.entities[name] for name in twist_takers(scenario.model)]


def _message(X_MB: Pose, stamp: int) -> Any:
    message = PoseWithCovarianceStamped()
    message.header.frame_id = "map"
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)
    position, turn = message.pose.pose.position, message.pose.pose.orientation
    position.x, position.y, position.z = map(float, X_MB.position)
    turn.x, turn.y, turn.z, turn.w = quaternion(X_MB.rotation)
    message.pose.covariance = _COVARIANCE
    return message
