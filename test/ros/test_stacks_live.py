"""The shipped scenarios, heard with the policies of Nav2's and robot_localization's subscribers."""

import pytest
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data, qos_profile_system_default
from ros_clients import LATCHED
from scenarios import ROOT
from sensor_msgs.msg import Imu, JointState, LaserScan, NavSatFix
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from bm_sensors.messages.codec import distribution

pytestmark = pytest.mark.live
SENSOR = qos_profile_sensor_data
SUBSCRIPTIONS = {
    "nav2": {
        "/scan": (LaserScan, SENSOR),
        "/odom": (Odometry, qos_profile_system_default),
        "/joint_states": (JointState, SENSOR),
        "/tf": (TFMessage, 100),
    },
    "robot_localization": {
        "/odometry/wheel": (Odometry, SENSOR),
        "/imu/data": (Imu, SENSOR),
        "/gps/fix": (NavSatFix, SENSOR),
    },
}


@pytest.mark.parametrize("stack", SUBSCRIPTIONS)
def test_subscribers_with_the_stacks_own_qos_hear_it_and_can_drive_it(client, stack):
    heard = {topic: client.listen(topic, *kind) for topic, kind in SUBSCRIPTIONS[stack].items()}
    process = client.start("run", ROOT / "config" / f"{stack}.yaml")
    client.until(lambda: all(heard.values()))
    late = client.listen("/robot_description", String, LATCHED)
    static = client.listen("/tf_static", TFMessage, LATCHED)
    twist = Twist()
    twist.linear.x = 0.2
    message = twist if distribution() in ("humble", "iron", "jazzy") else TwistStamped(twist=twist)
    publisher = client.node.create_publisher(type(message), "/cmd_vel", 1)
    odometry = heard["/odom" if stack == "nav2" else "/odometry/wheel"]

    def moved():
        publisher.publish(message)
        return odometry[-1].pose.pose.position.x > 0.02

    client.until(lambda: moved() and late and static)
    assert '<link name="base_link">' in late[0].data
    client.interrupt(process)
