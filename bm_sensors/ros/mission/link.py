"""The topics between a mission and one robot's stack, and whether that stack is ready.

Nav2 sets the order. AMCL gives `map -> odom` only after an initial pose, and the planner waits for
that to activate. The navigator activates after the planner, but subscribes to goals long before,
and drops those that come too soon. Both subscriptions may be best effort.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import qos_profile_action_status_default, qos_profile_sensor_data

from bm_sensors.core.errors import RunError
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.time import SECOND
from bm_sensors.recording.testing.mission_log import GoalEnding
from bm_sensors.ros.mission.graph import StackGraph
from bm_sensors.ros.session import message_class
from bm_sensors.scenario.mission.goals import yaw_of
from bm_sensors.scenario.mission.settings import MissionSettings

_GOAL = "geometry_msgs/msg/PoseStamped"
_INITIAL_POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"
_REPEAT_POSE = 1.0  # wall-clock seconds between initial poses, while the stack is not ready
_REPEAT_GOAL = 3.0  # and between attempts at a goal that the action has not taken up
_MAX_ATTEMPTS = 4
_ACKNOWLEDGE = 10  # s that lockstep holds time for a reliable subscriber to confirm a message
_ENDINGS: dict[int, GoalEnding] = {
    GoalStatus.STATUS_SUCCEEDED: "succeeded",
    GoalStatus.STATUS_ABORTED: "aborted",
    GoalStatus.STATUS_CANCELED: "canceled",
}


class StackLink:
    """Sends one robot's initial pose and goals. Poses are given in the world, W."""

    def __init__(
        self,
        node: Node,
        graph: StackGraph,
        settings: MissionSettings,
        namespace: str,
        in_lockstep: bool,
    ) -> None:
        self._in_lockstep = in_lockstep
        self._node = node
        self._graph = graph
        self._settings = settings
        self._X_MW = IDENTITY  # M is the frame of the stack's map
        self._X_WI: Pose | None = None  # the initial pose
        self._told = 0  # how many subscribers the last initial pose went to
        self._told_at = -math.inf

        def resolve(name: str) -> str:
            return settings.resolve(name, namespace)

        self._goals = self._poses = None
        self.topics: list[str] = []  # that it publishes on
        if settings.goals:
            self._goals = node.create_publisher(PoseStamped, resolve(settings.goal_topic), 10)
            self.topics.append(self._goals.topic_name)
        if settings.initial_pose:
            topic = resolve(settings.initial_pose_topic)
            self._poses = node.create_publisher(PoseWithCovarianceStamped, topic, 10)
            self.topics.append(topic)
        self._nodes = [resolve(name) for name in settings.ready.nodes]
        self._unheard: dict[str, Any] = dict.fromkeys(map(resolve, settings.ready.topics))
        self._heard: set[str] = set()

        self._statuses: dict[bytes, int] = {}  # of the action's goals, by id
        self._earlier: set[bytes] = set()  # the ids from before the present goal
        self._goal: Any = None
        self._attempts = 0
        self._sent_at = 0.0
        self._action = node.create_subscription(
            GoalStatusArray,
            resolve(settings.action) + "/_action/status",
            self._take_statuses,
            qos_profile_action_status_default,
        )

    def place(self, X_WB: Pose) -> None:
        """Learn where the robot starts. No later truth is ever sent."""
        x, y, z = X_WB.position
        yaw = yaw_of(X_WB)
        if self._settings.align == "start":
            self._X_MW = Pose.from_rpy((x, y, z), (0, 0, yaw)).inverse()
        if told := self._settings.initial_pose:
            x, y = told.position or (x, y)
            yaw = yaw if told.yaw_deg is None else math.radians(told.yaw_deg)
            self._X_WI = Pose.from_rpy((x, y, z), (0, 0, yaw))

    def missing(self, inactive: Mapping[str, str]) -> str | None:
        """What the stack still lacks, in words. `inactive` is as `StackGraph.inactive` gives it."""
        needed = set(self._nodes)
        if absent := needed - self._graph.nodes():
            return "the node " + min(absent)
        if self._poses:
            needed |= self._graph.subscribers(self._poses.topic_name, _INITIAL_POSE)
        if self._goals:
            topic = self._goals.topic_name
            takers = self._graph.subscribers(topic, _GOAL)
            if not (takers and self._goals.get_subscription_count() >= len(takers)):
                return f"a subscriber of {topic}, of the type {_GOAL}"
            needed |= takers
        if late := needed & inactive.keys():
            return f"{min(late)} to be active"
        if silent := self._silent_topics():
            return "a message on " + silent[0]
        return None

    def offer_initial_pose(self, stamp: int, repeat: bool) -> bool:
        """Send it if there is a new subscriber or, with `repeat`, now and then. True if sent."""
        told = self._settings.initial_pose
        if not (self._poses and told and self._X_WI):
            return False
        count = self._poses.get_subscription_count()
        is_due = repeat and time.monotonic() - self._told_at > _REPEAT_POSE
        if not (count > self._told or (count and is_due)):
            return False
        message = PoseWithCovarianceStamped()
        self._fill(message.header, message.pose.pose, stamp, self._X_WI)
        message.pose.pose.position.z = 0.0
        message.pose.covariance[0] = message.pose.covariance[7] = told.stddev**2
        message.pose.covariance[35] = math.radians(told.yaw_stddev_deg) ** 2
        self._publish(self._poses, message)
        self._told, self._told_at = count, time.monotonic()
        return True

    def send_goal(self, stamp: int, X_WG: Pose, has_height: bool) -> None:
        """Send a goal. Without a height, it lies on the map's plane."""
        self._goal = PoseStamped()
        self._fill(self._goal.header, self._goal.pose, stamp, X_WG)
        if not has_height:
            self._goal.pose.position.z = 0.0
        self._earlier = set(self._statuses)
        self._attempts = 0
        self._attempt()

    def repeat_lost_goal(self) -> None:
        """Send the goal again if the stack has the action, and that shows no sign of it."""
        is_due = self._attempts < _MAX_ATTEMPTS and time.monotonic() - self._sent_at > _REPEAT_GOAL
        if is_due and not self._own_statuses() and self._action.get_publisher_count():
            self._attempt()

    @property
    def working(self) -> bool:
        """Whether the stack's action is at work on the goal."""
        return any(status not in _ENDINGS for status in self._own_statuses())

    @property
    def report(self) -> GoalEnding | None:
        """How the action says that the goal has ended, if it has."""
        statuses = self._own_statuses()
        if not statuses or self.working:
            return None
        return _ENDINGS[min(statuses)]  # success, if one of several attempts had it

    def _attempt(self) -> None:
        self._publish(self._goals, self._goal)
        self._attempts += 1
        self._sent_at = time.monotonic()

    def _own_statuses(self) -> list[int]:
        return [status for goal, status in self._statuses.items() if goal not in self._earlier]

    def _take_statuses(self, message: Any) -> None:
        for each in message.status_list:
            self._statuses[bytes(each.goal_info.goal_id.uuid)] = each.status

    def _silent_topics(self) -> list[str]:
        """The topics of `ready` that have had no message. It subscribes once a type is known."""
        for topic, subscription in list(self._unheard.items()):
            if topic in self._heard:
                self._node.destroy_subscription(self._unheard.pop(topic))
            elif not subscription and (found := self._node.get_publishers_info_by_topic(topic)):
                self._unheard[topic] = self._listen(topic, found)
        return list(self._unheard)

    def _listen(self, topic: str, publishers: list[Any]) -> Any:
        try:
            kind = message_class(publishers[0].topic_type)
        except RunError as error:
            raise RunError(f"the mission cannot wait for {topic}: {error}") from None
        latched = qos_profile_action_status_default
        all_latched = all(
            (each.qos_profile.durability, each.qos_profile.reliability)
            == (latched.durability, latched.reliability)
            for each in publishers
        )
        profile = latched if all_latched else qos_profile_sensor_data
        return self._node.create_subscription(
            kind, topic, lambda data: self._heard.add(topic), profile, raw=True
        )

    def _fill(self, header: Any, pose: Any, stamp: int, X_WP: Pose) -> None:
        header.frame_id = self._settings.frame
        header.stamp.sec, header.stamp.nanosec = divmod(stamp, SECOND)
        X_MP = self._X_MW @ X_WP
        pose.position.x, pose.position.y, pose.position.z = X_MP.position.tolist()
        half = yaw_of(X_MP) / 2
        pose.orientation.z, pose.orientation.w = math.sin(half), math.cos(half)

    def _publish(self, publisher: Any, message: Any) -> None:
        publisher.publish(message)
        if self._in_lockstep:  # where the stack must have it before the next measurement
            publisher.wait_for_all_acked(Duration(seconds=_ACKNOWLEDGE))
