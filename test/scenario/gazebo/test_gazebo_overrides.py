"""A key that a scenario gives to an imported sensor takes effect, whatever else was imported."""

import math

import pytest
from gazebo_files import loader, plugin, rays, sensor, sent
from scenarios import box, wall

CAMERA = {"image": {"width": 8, "height": 6}, "clip": {"near": 0.3, "far": 2}}
NOISE = {"type": "gaussian", "stddev": 0.02, "mean": 0.01}


@pytest.fixture
def send(bench):
    def send(element, own, **others):
        return sent(loader(bench)(element, sensors={"s": own}, others=others))

    return send


def test_a_field_of_view_makes_a_cone_of_a_fan(send):
    ranger = sensor("ray", plugin("libgazebo_ros_range.so", topicName="r"), ray=rays())
    floor = box((20, 20, 0.1), (0, 0, -0.05))
    reading = send(ranger, {"fov_deg": 60}, floor=floor)["r"].range
    assert reading == pytest.approx(0.4 / math.sin(math.radians(30)), abs=1e-4)


def test_a_device_stays_where_the_file_puts_the_sensor(send):
    lidar = sensor("gpu_lidar", topic="l", pose="1 0 0 0 0 0", gz_frame_id="eye", lidar=rays())
    scan = send(lidar, {"device": "utm30lx", "bypass": ["noise"]}, wall=wall(3))["l"]
    assert scan.ranges[len(scan.ranges) // 2] == pytest.approx(2, abs=0.01)


def test_a_lower_min_range_sees_what_is_that_near(send):
    lidar = sensor("gpu_lidar", topic="scan", lidar=rays())
    scan = send(lidar, {"min_range": 0.02}, wall=wall(0.06))["scan"]
    assert scan.ranges[1] == pytest.approx(0.06, abs=1e-4)


def test_a_higher_max_range_sees_beyond_the_far_plane(send):
    camera = sensor("rgbd_camera", topic="c", camera=CAMERA)
    depth = send(camera, {"max_range": 10}, wall=wall(3))["c/depth_image"]
    assert depth.data.view("<f4") == pytest.approx(3, abs=1e-4)


@pytest.mark.parametrize("noise", [None, {"color": None}, {"color": {"stddev": 0}}])
def test_noise_replaces_an_images(send, noise):
    camera = sensor("camera", topic="c", camera=CAMERA | {"noise": {"stddev": 0.02}})
    assert send(camera, {}, wall=wall(1))["c"].data.std() > 1
    assert send(camera, {"noise": noise}, wall=wall(1))["c"].data.std() == 0


def test_a_lidar_without_its_rings_sends_a_scan(send):
    rings = rays(scan={"vertical": {"samples": 2, "max_angle": 0.1}})
    lidar = sensor("gpu_lidar", topic="l", lidar=rings)
    scan = send(lidar, {"vertical": None, "topic": "scan"}, wall=wall(3))["scan"]
    assert scan.ranges[1] == pytest.approx(3)


def test_a_part_is_switched_off_with_its_noise(send):
    publisher = plugin("libgazebo_ros_imu_sensor.so", updateRateHZ=10, gaussianNoise=0.01)
    imu = send(sensor("imu", publisher), {"orientation": False})["imu_data"]
    assert imu.orientation_covariance[0] == -1

    receiver = {"velocity_sensing": {"horizontal": {"noise": NOISE}}}
    gps = sensor("gps", plugin("libgazebo_ros_gps_sensor.so"), gps=receiver)
    assert "p/vel" in send(gps, {})
    assert "p/vel" not in send(gps, {"velocity": False})
