import numpy as np
from scenarios import drive, read_bag

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario


def test_a_filter_that_fuses_odometry_keeps_the_robot_on_the_ground(bench):
    """A Kalman filter of height, climb rate and a biased accelerometer, as a stock EKF has."""
    path = bench.write({"r": {"motion": drive((0, 1, 0.3))}}, duration=0.5)
    record(compile_scenario(path), bench.folder / "out")
    data = read_bag(bench.folder / "out" / "measurements")["/odom"][-1][1]
    odometry = codec_in_use().deserialize(data, "nav_msgs/msg/Odometry")
    for covariance in (odometry.pose.covariance, odometry.twist.covariance):
        matrix = covariance.reshape(6, 6)
        assert np.linalg.eigvalsh(matrix).min() > 0
        assert matrix.diagonal()[2:5].max() < 0.01

    dt, bias, height, climb, doubt = 0.02, 0.02, 0.0, 0.0, 0.0
    for _ in range(3000):
        climb, doubt = climb + bias * dt, doubt + 0.04 * dt
        gain = doubt / (doubt + odometry.twist.covariance[14])
        climb, doubt = climb * (1 - gain), doubt * (1 - gain)
        height += climb * dt
    assert abs(height) < 0.01  # after a minute; the bias alone would give 36 m
