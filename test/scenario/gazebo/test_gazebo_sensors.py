"""Imported IMUs, receivers, bumpers and force-torque sensors read what they read in Gazebo."""

import json
import math

import numpy as np
import pytest
from gazebo_files import ROBOT, keys, loader, notes, plugin, rays, sensor, sent
from scenarios import ROVER, G, box
from scipy.spatial.transform import Rotation

from bm_sensors.core.random import RandomKey
from bm_sensors.pipeline.noise import Noise
from bm_sensors.pipeline.sensor import Channel
from bm_sensors.pipeline.settings import NoiseSettings
from bm_sensors.scenario.compiler import compile_scenario

MOVING = {"motion": {"type": "constant", "velocity": [2, 0, 0]}}
EARTH = {"latitude_deg": 45, "longitude_deg": 10}


@pytest.fixture
def load(bench):
    return loader(bench)


def alone(library, **children):
    return f"<gazebo>{plugin(library, **children)}</gazebo>"


def reference(inside):
    return f"<imu><orientation_reference_frame>{inside}</orientation_reference_frame></imu>"


CUSTOM = '<custom_rpy parent_frame="world">0 0 0.3</custom_rpy>'
IMU_PLUGIN = "libgazebo_ros_imu_sensor.so"


@pytest.mark.parametrize(
    ("inside", "rpy"),
    [
        ("", (0, 0, 0.5)),
        (reference("<localization>CUSTOM</localization>"), (0, 0, 0.5)),
        (reference("<localization>ENU</localization>"), (0, 0, 1.5)),
        (reference("<localization>NWU</localization>"), (0, 0, 1.5 - math.pi / 2)),
        (reference("<localization>NED</localization>"), (math.pi, 0, math.pi / 2 - 1.5)),
        (reference(CUSTOM), (0, 0, 1.2)),
        (plugin(IMU_PLUGIN), (0, 0, 1.5)),
        (plugin(IMU_PLUGIN, initial_orientation_as_reference="true"), (0, 0, 0.5)),
        (plugin(IMU_PLUGIN, updateRateHZ=10, rpyOffset="0 0 0.2"), (0, 0, 1.7)),
    ],
)
def test_an_imu_that_starts_at_a_yaw_of_1_and_turns_by_a_half(bench, load, inside, rpy):
    assert not notes(load(sensor("imu", inside)))
    turning = {"type": "constant", "angular_velocity": [0, 0, 1]}
    robot = ROBOT | {"pose": {"rpy": [0, 0, 1]}, "motion": turning}
    read = Rotation.from_quat(bench.run({"r": robot}, duration=0.55)["s"].quaternion[5])
    assert (read.inv() * Rotation.from_euler("xyz", rpy)).magnitude() < 1e-9


def test_a_heading_turns_the_compass_and_the_fix_alike(bench):
    sensors = {
        "enu": {"type": "imu", "orientation": True},
        "plain": {"type": "imu", "orientation": True, "orientation_reference": "world"},
        "gps": {"type": "gnss", "velocity": True, "second_antenna": [1, 0, 0]},
    }
    sensors = {name: own | {"parent": "r", "rate": 10} for name, own in sensors.items()}
    place = EARTH | {"heading_deg": 90}
    found = bench.run({"r": MOVING}, sensors, georeference=place)
    assert found["enu"].orientation[:, 2] == pytest.approx(math.pi / 2)
    assert found["plain"].orientation[:, 2] == pytest.approx(0)
    assert found["gps"].heading == pytest.approx(math.pi / 2)
    assert found["gps"].velocity[5] == pytest.approx([0, 2, 0], abs=1e-9)
    assert (found["gps"].latitude_deg[5] - 45) * 111_132 == pytest.approx(1, rel=1e-3)
    twist = sent(compile_scenario(bench.folder / "scenario.yaml"))["gps/velocity"]
    assert (twist.header.frame_id, twist.twist.twist.linear.x) == ("world", pytest.approx(2))


def test_a_wall_hides_the_satellites_on_its_side_of_the_compass(bench):
    gps = {"type": "gnss", "rate": 1, "constellation": ["gps", "galileo"]}
    gps["receiver"] = {"reflection_loss_db": None}
    north = {"wall": box((0.2, 900, 900), (1, 0, 0))}
    found = bench.one(gps, others=north, georeference=EARTH | {"heading_deg": 90})[0].values
    tracked = np.radians(found["satellite_azimuth_deg"][found["satellite_cn0_db"] > 0])
    assert len(tracked) > 2 and np.cos(tracked).max() < 0.02


def test_a_bias_takes_either_sign_and_fades_into_the_drift():
    drift = {"steady_stddev": 1, "correlation_time": 10, "start": "turn_on"}
    settings = NoiseSettings(turn_on_size=[3], drift=drift | {"steady_stddev": [1]})
    count = 2000
    noise = Noise(settings, Channel("c", "1", count), 1, RandomKey((1,)))
    biases = noise.add(np.zeros((11, count)), 0)
    assert set(biases[0]) == {-3, 3}
    assert biases[0].mean() == pytest.approx(0, abs=5 * 3 / count**0.5)
    wandered = biases[10] - biases[0] / math.e
    assert wandered.std() == pytest.approx((1 - math.e**-2) ** 0.5, rel=5 / (2 * count) ** 0.5)


def test_the_gps_plugin_also_sends_its_velocity(load):
    noisy = {"velocity_sensing": {"vertical": {"noise": {"mean": 0.5}}}}
    publisher = plugin("libgazebo_ros_gps_sensor.so", ros={"remapping": "~/out:=fix"})
    messages = sent(load(sensor("gps", publisher, gps=noisy), robot=MOVING))
    velocity = messages["p/vel"]
    assert (velocity.vector.x, velocity.vector.z) == pytest.approx((2, 0.5))
    assert velocity.header.frame_id == messages["fix"].header.frame_id == "eye"


def test_hectors_gps_has_its_own_origin_with_x_to_the_north(load):
    gps = alone("libhector_gazebo_ros_gps.so", referenceLatitude=45, offset="3 0 0", updateRate=5)
    messages = sent(load(gps, robot=MOVING))
    assert (messages["fix"].latitude - 45) * 111_132 == pytest.approx(3, rel=1e-3)
    assert messages["fix"].longitude == pytest.approx(8.9, abs=1e-9)
    velocity = messages["fix_velocity"].vector
    assert (velocity.x, velocity.y) == pytest.approx((2, 0), abs=1e-9)


def test_hectors_imu_and_magnetometer(load):
    errors = {"accelOffset": "0 0 1", "rateScaleError": "2 2 2", "yawOffset": 0.2}
    imu = alone("libhector_gazebo_ros_imu.so", bodyName="eye", updateRate=50, **errors)
    compass = alone("libhector_gazebo_ros_magnetic.so", magnitude=4e-5, declination=90)
    turning = {"motion": {"type": "constant", "angular_velocity": [0, 0, 1]}}
    messages = sent(load(imu, compass, robot=turning))
    imu, field = messages["imu"], messages["magnetic"].magnetic_field
    assert (imu.linear_acceleration.z, imu.angular_velocity.z) == pytest.approx((G + 1, 2))
    assert (imu.orientation.z, imu.header.frame_id) == (pytest.approx(math.sin(0.1)), "eye")
    assert (field.x, field.y, field.z) == pytest.approx((0, -2e-5, -(12e-10**0.5)), abs=1e-12)


def pad(y, name=""):
    named = f' name="{name}"' if name else ""
    shape = '<geometry><box size="0.04 0.1 0.06"/></geometry>'
    return f'<collision{named}><origin xyz="0.3 {y} 0"/>{shape}</collision>'


def bumper_link(name):
    ends = f'<parent link="base_link"/><child link="{name}"/>'
    return f'<link name="{name}">{pad(0.1 if name == "b" else -0.1)}</link>' + (
        f'<joint name="to_{name}" type="fixed">{ends}</joint>'
    )


LUMP = "base_footprint_fixed_joint_lump__"
KEPT = '<gazebo reference="base"><preserveFixedJoint>true</preserveFixedJoint></gazebo>'


@pytest.mark.parametrize(
    ("pads", "more", "left", "right"),
    [
        (pad(0.1, "l") + pad(-0.1, "r"), "", f"{LUMP}l_collision_1", f"{LUMP}r_collision_2"),
        (pad(0.1) + pad(-0.1), "", f"{LUMP}base_link_collision_1", f"{LUMP}base_link_collision_2"),
        (pad(0.1) + pad(-0.1), KEPT, "base_link_collision_1", "base_link_collision_2"),
        ("", bumper_link("b") + bumper_link("a"), f"{LUMP}b_collision_2", f"{LUMP}a_collision_1"),
    ],
)
def test_bumpers_go_by_the_names_that_gazebo_makes_up(bench, load, pads, more, left, right):
    """libsdformat gives these names."""
    body = ROVER.replace("<inertial>", pads + "<inertial>")
    named = {"left": left, "right": right}
    bumpers = [
        sensor("contact", "", "base_link", n, contact={"collision": named[n]}) for n in named
    ]
    assert not notes(load(more, *bumpers, body=body))
    post = box((0.05, 0.05, 1), (0.34, 0.1, 0))
    found = bench.run({"r": ROBOT, "post": post}, duration=0.2)
    assert found["left"].in_contact.any() and not found["right"].in_contact.any()


def test_a_wrong_collision_name_is_answered_with_the_right_ones(load):
    scenario = load(sensor("contact", on="base_link", contact={"collision": "base_collision"}))
    assert f"{LUMP}hull_collision" in notes(scenario)


@pytest.mark.parametrize(("frame", "force"), [("child", (0, -1, 0)), ("parent", (0, 0, -1))])
def test_a_wrench_is_along_the_axes_of_the_child_or_the_parent(bench, load, frame, force):
    rolled = ROVER.replace('<origin xyz="0 0 0.1"/>', f'<origin rpy="{math.pi / 2} 0 0"/>')
    load(sensor("force_torque", on="base", force_torque={"frame": frame}), body=rolled)
    measured = bench.run({"r": ROBOT}, duration=0.1)["s"]
    assert measured.force[0] == pytest.approx(4 * G * np.array(force), abs=1e-9)


def test_a_ros_1_plugin_holds_its_sensor_back_and_ros_2_ignores_its_spellings(load):
    old = {"topicName": "imu", "updateRateHZ": 4, "gaussianNoise": 0.1}
    found = keys(load(sensor("imu", plugin(IMU_PLUGIN, **old))))
    assert (found["rate"], found["topic"], found["noise"]["gyro"]) == (4, "imu", {"stddev": 0.1})
    scenario = load(sensor("imu", plugin(IMU_PLUGIN, ros={"namespace": "n"}, **old)))
    assert (keys(scenario)["rate"], keys(scenario)["topic"]) == (10, "n/p/out")
    assert "noise" not in keys(scenario)
    assert all(f"plugin/{tag}" in notes(scenario) for tag in old)


def test_a_plugins_quality_of_service(load):
    policies = '<reliability>best_effort</reliability><history depth="7">keep_last</history>'
    qos = f'<topic name="imu"><publisher>{policies}</publisher></topic>'
    publisher = plugin(IMU_PLUGIN, ros={"remapping": "~/out:=imu", "qos": qos})
    scenario = load(sensor("imu", publisher))
    assert keys(scenario)["qos"] == {"reliability": "best_effort", "depth": 7}
    assert not notes(scenario)


def test_a_broadcaster_gives_a_sensor_its_topic_frame_and_rate(bench, load):
    kind = {"type": "imu_sensor_broadcaster/IMUSensorBroadcaster"}
    nodes = {
        "controller_manager": {"update_rate": 5, "b": kind},
        "b": {"sensor_name": "s", "frame_id": "turret"},
    }
    control = {name: {"ros__parameters": values} for name, values in nodes.items()}
    (bench.folder / "control.yaml").write_text(json.dumps(control))
    scenario = load(sensor("imu"), alone("gz_ros2_control-system", parameters="control.yaml"))
    assert [keys(scenario)[key] for key in ("topic", "frame", "rate")] == ["b/imu", "turret", 5]


def test_a_topic_that_the_world_node_owns_is_given_up(load):
    scenario = load(sensor("imu", topic="/world/default/imu"))
    assert keys(scenario)["topic"] == "s" and "is taken" in notes(scenario)


@pytest.mark.parametrize(
    ("inside", "named"),
    [
        ("<gain>0</gain>", "gain"),
        ("<lidar><fog>false</fog></lidar>", "lidar/fog"),
        ("<fast/>", "fast"),
        ('<lidar mode="dual"/>', "lidar/@mode"),
        ("<topic>a</topic><topic>b</topic>", "topic"),
    ],
)
def test_whatever_is_not_read_is_named(load, inside, named):
    assert notes(load(sensor("gpu_lidar", inside, lidar=rays()))).endswith(f"left out {named}")


def test_a_sloppy_number_is_read_as_gazebo_reads_it_and_named(load):
    scenario = load(sensor("imu", update_rate="30f"))
    assert keys(scenario)["rate"] == 30 and "30f" in notes(scenario)
