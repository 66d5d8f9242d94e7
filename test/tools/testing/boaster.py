"""A stack that comes up in Nav2's order, loses its first goal, and claims to reach the rest."""

import rclpy
from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from rclpy.lifecycle import LifecycleNode
from rclpy.qos import qos_profile_action_status_default
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Empty


class Boaster(LifecycleNode):
    def __init__(self):
        super().__init__("navigator")
        self.localised_at, self.now, self.active, self.goals = None, 0.0, False, 0
        self.statuses = GoalStatusArray()
        self.reports = self.create_publisher(
            GoalStatusArray, "navigate_to_pose/_action/status", qos_profile_action_status_default
        )
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self.localise, 1)
        self.create_subscription(PoseStamped, "goal_pose", self.take_goal, 1)
        self.create_subscription(Clock, "/clock", self.tick, 1)
        self.maps = self.create_publisher(Empty, "map", qos_profile_action_status_default)
        self.trigger_configure()

    def localise(self, message):
        if self.localised_at is None:
            self.localised_at = self.now
            position = message.pose.pose.position
            print(f"start {message.header.frame_id} {position.x:.2f} {position.y:.2f}")

    def tick(self, message):
        self.now = message.clock.sec + message.clock.nanosec / 1e9
        if not self.active and self.localised_at is not None and self.now > self.localised_at + 1:
            self.active = True
            self.trigger_activate()
            self.maps.publish(Empty())

    def take_goal(self, message):
        position = message.pose.position
        print(f"{'goal' if self.active else 'too early'} {position.x:.2f} {position.y:.2f}")
        self.goals += 1
        if self.goals > 1:
            status = GoalStatus(status=GoalStatus.STATUS_SUCCEEDED)
            status.goal_info.goal_id.uuid[0] = self.goals
            self.statuses.status_list.append(status)
            self.reports.publish(self.statuses)


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Boaster())
