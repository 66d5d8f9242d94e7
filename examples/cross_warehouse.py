#!/usr/bin/env python3
"""Drives to a goal round whatever the scan shows. It uses only scan, odom and cmd_vel.

Like Nav2, it also takes goals on goal_pose, in a frame that initialpose relates to its odometry.
It answers every scan with one command, and reads no clock, so in lockstep it repeats exactly.
"""

import argparse
import math
import random
import signal
import threading
import time
from collections import deque

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan

HEADINGS = np.radians(np.arange(-120, 121, 3))  # that it chooses among
LOOKAHEAD = 3.0  # m
ARRIVED = 0.1  # m
ALIGNED = 0.05  # rad
STOP = threading.Event()


def stamp(message):
    return message.header.stamp.sec, message.header.stamp.nanosec


def is_due(message, scan):
    """By stamp, so that it does not matter how soon it came. Far ahead, it is on another clock."""
    return stamp(message) <= stamp(scan) or stamp(message)[0] > stamp(scan)[0] + 10


def planar(pose):
    """A pose message as x, y and yaw."""
    p, q = pose.position, pose.orientation
    return p.x, p.y, math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))


def relative(pose, origin):
    """A planar pose as seen from another."""
    dx, dy = pose[0] - origin[0], pose[1] - origin[1]
    cos, sin = math.cos(origin[2]), math.sin(origin[2])
    return cos * dx + sin * dy, cos * dy - sin * dx, math.remainder(pose[2] - origin[2], math.tau)


def free_lengths(scan, clearance):
    """For each heading, how far a disc of radius `clearance` could go."""
    ranges = np.array(scan.ranges)
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    seen = np.isfinite(ranges)
    bearings = angles[seen] - HEADINGS[:, None]
    along, across = ranges[seen] * np.cos(bearings), ranges[seen] * np.sin(bearings)
    blocks = (along > 0) & (np.abs(across) < clearance)
    reach = along - np.sqrt((clearance**2 - across**2).clip(0))
    return np.where(blocks, reach, np.inf).min(1, initial=np.inf).clip(0)


def steer(scan, odometry, goal, options):
    """Forward speed and turn rate. The goal is x and y in odom, and perhaps a yaw."""
    x, y, turn = relative((*goal, 0.0)[:3], planar(odometry.pose.pose))
    distance, bearing = math.hypot(x, y), math.atan2(y, x)
    if distance < ARRIVED:
        if len(goal) == 2 or abs(turn) < ALIGNED:
            return 0.0, 0.0
        return 0.0, float(np.clip(2.5 * turn, -1.5, 1.5))
    horizon = min(LOOKAHEAD, distance)
    free = free_lengths(scan, options.clearance).clip(max=horizon)
    # Open space matters most, then the goal. The last term keeps it from changing its mind.
    cost = 4 * (1 - free / horizon) + np.abs(HEADINGS - bearing) + 0.4 * np.abs(HEADINGS)
    heading = HEADINGS[cost.argmin()]
    ahead = min(free[np.abs(HEADINGS).argmin()] + 0.05, distance)
    speed = min(options.speed, 1.5 * ahead) * max(math.cos(1.5 * heading), 0.0)
    return float(speed), float(np.clip(2.5 * heading, -1.5, 1.5))


class Controller(Node):
    def __init__(self, options):
        super().__init__("cross_warehouse")
        self.options, self.scans, self.poses = options, deque(), deque()
        self.goal, self.new_goals = None if options.wait else options.goal, deque()
        self.initial_pose = None
        self.odom_origin = (0.0, 0.0, 0.0)  # in the frame of the goals
        # Twist up to Jazzy and TwistStamped from Kilted: send what the robot listens for.
        commands = self.resolve_topic_name("cmd_vel")
        while not (listeners := self.get_subscriptions_info_by_topic(commands)):
            if STOP.is_set():
                return
            time.sleep(0.05)
        self.stamped = listeners[0].topic_type.endswith("Stamped")
        kind = TwistStamped if self.stamped else Twist
        self.publisher = self.create_publisher(kind, "cmd_vel", 10)
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self.localise, 10)
        self.create_subscription(PoseStamped, "goal_pose", lambda m: self.new_goals.append(m), 10)
        self.create_subscription(Odometry, "odom", lambda m: self.take(self.poses, m), 100)
        self.create_subscription(LaserScan, "scan", lambda m: self.take(self.scans, m), 10)

    def localise(self, message):
        self.initial_pose = message

    def take(self, queue, message):
        """Pair a scan with odometry by stamp. "The latest" would depend on the order of arrival."""
        queue.append(message)
        while self.scans and self.poses:
            if stamp(self.poses[0]) < stamp(self.scans[0]):
                self.poses.popleft()
            else:
                self.answer(self.scans.popleft(), self.poses[0])

    def answer(self, scan, odometry):
        time.sleep(random.uniform(0, self.options.dawdle))
        if self.initial_pose and is_due(self.initial_pose, scan):
            frame = relative((0.0, 0.0, 0.0), planar(self.initial_pose.pose.pose))
            odom = relative((0.0, 0.0, 0.0), planar(odometry.pose.pose))
            self.odom_origin, self.initial_pose = relative(odom, frame), None
        while self.new_goals and is_due(self.new_goals[0], scan):
            self.goal = relative(planar(self.new_goals.popleft().pose), self.odom_origin)
        twist = Twist()
        if self.goal:
            twist.linear.x, twist.angular.z = steer(scan, odometry, self.goal, self.options)
        command = TwistStamped(header=scan.header, twist=twist) if self.stamped else twist
        self.publisher.publish(command)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--goal", type=float, nargs=2, default=(16, 0), metavar=("X", "Y"), help="in odom, m")
    add("--wait", action="store_true", help="stand still until a goal comes on goal_pose")
    add("--speed", type=float, default=1.2, help="m/s")
    add("--clearance", type=float, default=0.5, help="from obstacles, m; 0 ignores them")
    add("--dawdle", type=float, default=0.0, help="wait at random up to so long to answer, s")
    options = parser.parse_args(rclpy.utilities.remove_ros_args()[1:])
    # rclpy's own handler wakes the executor before it ends the context. An executor that is back
    # in its wait by then never wakes again. So a signal only sets a flag, and waits time out.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: STOP.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    controller, executor = Controller(options), SingleThreadedExecutor()
    executor.add_node(controller)
    while not STOP.is_set():
        executor.spin_once(timeout_sec=0.1)
    executor.shutdown()
    controller.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main()
