"""Another process flies one drone by `cmd_vel`, and sets the rotors' speeds of another."""

import pytest
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from scenarios import box
from sensor_msgs.msg import Imu
from std_msgs.msg import Float64MultiArray

pytestmark = pytest.mark.live


def test_topics_fly_a_multirotor_and_turn_rotors(bench, client):
    rotor = {"xyz": [0, 0, 0], "direction": "cw", "motor_constant": 1e-4, "moment_constant": 0}
    flying = {"type": "multirotor", "cmd_vel": {"type": "twist", "timeout": 0}}
    entities = {
        "drone": box((0.3, 0.3, 0.1), motion=flying),
        "lifter": box((0.3, 0.3, 0.1), (9, 0, 0), motion={"type": "dynamics", "rotors": [rotor]}),
    }
    sensors = {"imu": {"type": "imu", "parent": "lifter", "rate": 20}}
    path = bench.write(entities, sensors, truth={"access": "open"})
    imu, odometry = client.listen("/imu", Imu), client.listen("/truth/drone/odom", Odometry)
    cmd_vel = client.node.create_publisher(Twist, "/cmd_vel", 10)
    speeds = client.node.create_publisher(Float64MultiArray, "/lifter/rotor_speeds", 10)
    world = client.start("run", path)
    client.until(lambda: cmd_vel.get_subscription_count() and speeds.get_subscription_count())
    client.until(lambda: imu and odometry)

    speeds.publish(Float64MultiArray(data=[1.0, 2.0]))
    client.until(lambda: "has 1 rotors, not 2" in client.log(world))
    speeds.publish(Float64MultiArray(data=[400.0]))
    twist = Twist()
    twist.linear.y, twist.linear.z = 0.5, 1.0
    cmd_vel.publish(twist)
    client.until(lambda: odometry[-1].pose.pose.position.z > 1)
    client.interrupt(world)
    velocity = odometry[-1].twist.twist.linear
    assert (velocity.x, velocity.y, velocity.z) == pytest.approx((0, 0.5, 1), abs=0.05)
    assert imu[-1].linear_acceleration.z == pytest.approx(1e-4 * 400**2)
