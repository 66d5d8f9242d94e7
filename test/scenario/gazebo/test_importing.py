"""Gazebo's sensors and drives, in each spelling, as the scenario keys that they become."""

import json
import math

import pytest
from gazebo_files import (
    DRIVE,
    LIDAR,
    ROBOT,
    keys,
    loader,
    motion,
    notes,
    plugin,
    rays,
    sensor,
    tags,
)
from scenarios import G, wall

from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiler import compile_scenario


@pytest.fixture
def load(bench):
    return loader(bench)


@pytest.mark.parametrize(
    ("element", "topic"),
    [
        (sensor("gpu_lidar", topic="/scan", gz_frame_id="eye", lidar=rays()), "scan"),
        (sensor("lidar", topic="a//scan", ignition_frame_id="r::eye", ray=rays()), "a/scan"),
        (
            sensor(
                "ray", plugin("libgazebo_ros_laser.so", topicName="b", frameName="/eye"), ray=rays()
            ),
            "b",
        ),
        (
            sensor(
                "gpu_ray",
                plugin(
                    "libgazebo_ros_ray_sensor.so",
                    ros={"namespace": "/tb", "remapping": "~/out:=scan"},
                    output_type="sensor_msgs/LaserScan",
                    frame_name="eye",
                ),
                ray=rays(),
            ),
            "tb/scan",
        ),
    ],
)
def test_every_spelling_of_a_laser(load, element, topic):
    scenario = load(element)
    half = pytest.approx(math.degrees(0.1))
    assert keys(scenario) | {"sees": None, "scan_and_cloud": None} == {
        "sees": None,
        "scan_and_cloud": None,
        "near_clip": 0.1,
        "type": "lidar",
        "parent": "r/eye",
        "frame": "eye",
        "topic": topic,
        "rate": 10,
        "min_range": 0.1,
        "max_range": 9,
        "horizontal": {"samples": 3, "min_deg": pytest.approx(-math.degrees(0.1)), "max_deg": half},
    }
    assert not notes(scenario)


def test_clouds_and_ranges(load):
    rings = rays(scan={"vertical": {"samples": 4, "min_angle": -0.2, "max_angle": 0.2}})
    cloud = keys(load(sensor("gpu_lidar", topic="lidar", lidar=rings)))
    assert (cloud["topic"], cloud["vertical"]["samples"]) == ("lidar/points", 4)
    ranger = plugin("libgazebo_ros_ray_sensor.so", output_type="sensor_msgs/Range")
    cone = keys(load(sensor("ray", ranger, ray=rings)))
    assert (cone["type"], cone["topic"]) == ("range", "p/out")
    assert cone["fov_deg"] == pytest.approx(math.degrees(0.4))


def test_an_imported_laser_measures_from_its_pose_with_its_noise(bench, load):
    load(sensor("ray", pose="0.5 0 0 0 0 0", update_rate=100, ray=rays(noise={"stddev": 0.02})))
    scan = bench.run({"r": ROBOT, "wall": wall(3)}, duration=3)["s"]
    ahead = scan.range[:, 1, 0]
    assert set(scan.frame) == {"s_link"}
    assert ahead.mean() == pytest.approx(2.5, abs=5 * 0.02 / 300**0.5)
    assert ahead.std() == pytest.approx(0.02, rel=5 / 600**0.5)


def test_a_sensor_off_the_link_that_it_names_is_misaligned_and_says_so(load):
    scenario = load(sensor("imu", pose="0 0 0.2 0 0 0", gz_frame_id="eye"))
    assert keys(scenario)["calibration"] == {"misalignment": {"xyz": [0, 0, 0.2]}}
    assert "off its frame 'eye'" in notes(scenario)


def test_imu_noise(load):
    slow = {"dynamic_bias_stddev": 1e-3, "dynamic_bias_correlation_time": 100}
    gyro = {axis: {"noise": slow | {"stddev": s}} for axis, s in zip("xyz", (1, 2, 3), strict=True)}
    accel = {axis: {"noise": {"mean": 0.1, "bias_mean": 0.2, "precision": 0.5}} for axis in "xyz"}
    imu = keys(load(sensor("imu", imu={"angular_velocity": gyro, "linear_acceleration": accel})))
    drift = {"steady_stddev": pytest.approx(7.071e-3, rel=1e-4), "correlation_time": 100}
    assert imu["noise"]["gyro"] == {"stddev": [1, 2, 3], "drift": drift | {"start": "turn_on"}}
    assert imu["noise"]["accel"] == {"turn_on_size": 0.2}
    assert imu["calibration"]["bias"] == {"accel": 0.1}
    assert (imu["quantization"], imu["orientation"]) == ({"accel": 0.5}, True)
    old = {"noise": {"type": "gaussian", "rate": {"stddev": 3}}}
    imu = keys(load(sensor("imu", plugin("libgazebo_ros_imu.so", gaussianNoise=4), imu=old)))
    assert imu["noise"] == {"gyro": {"stddev": 5}, "accel": {"stddev": 4}}


@pytest.mark.parametrize(("written", "metres"), [(1.5, 1.5), (1e-5, 1.1132)])
def test_navsat_noise_is_in_metres_and_the_world_gives_the_place(bench, load, written, metres):
    earth = tags(spherical_coordinates={"latitude_deg": 45, "longitude_deg": 10, "elevation": 7})
    (bench.folder / "w.sdf").write_text(f"<sdf><world>{earth}</world></sdf>")
    sensing = {"position_sensing": {"horizontal": {"noise": {"stddev": written}}}}
    scenario = load(sensor("navsat", navsat=sensing), others={"w": {"sdf": "w.sdf"}})
    assert keys(scenario)["noise"]["horizontal"]["stddev"] == pytest.approx(metres)
    place = scenario.settings.georeference
    assert (place.latitude_deg, place.longitude_deg, place.altitude) == (45, 10, 7)


def test_force_torque_sensors_read_the_weight_beyond_their_joint(bench, load):
    inverse = {"measure_direction": "parent_to_child"}
    load(
        sensor("force_torque", on="base", name="down"),
        sensor("force_torque", on="base", name="up", force_torque=inverse),
        f"<gazebo>{plugin('libgazebo_ros_ft_sensor.so', joint_name='base')}</gazebo>",
    )
    measured = bench.run({"r": ROBOT}, duration=0.1)
    loads = [measured[name].force[0, 2] for name in ("down", "up", "p")]
    assert loads == pytest.approx([-4 * G, 4 * G, -4 * G])


def test_a_planar_plugin_needs_no_wheels(bench, load):
    load(f"<gazebo>{plugin('libgazebo_ros_planar_move.so')}</gazebo>")
    robot = ROBOT | {"motion": {"commands": [{"t": 0, "lateral": 1}]}}
    imu = bench.run({"r": robot}, {"imu": {"type": "imu", "parent": "r", "rate": 10}})["imu"]
    assert imu.accel[2, 1] > 0.5


def test_all_that_is_not_carried_over_is_in_one_warning(load):
    scenario = load(
        sensor("thermal", name="heat"),
        sensor("imu", on="nowhere", name="lost"),
        sensor("contact", on="base_link", always_on="true", contact={"collision": "hull"}, odd=2),
        f"<gazebo>{plugin('libsparks.so')}</gazebo>",
    )
    assert (list(scenario.sensors), keys(scenario)["collisions"]) == (["s"], ["hull"])
    lines = notes(scenario).splitlines()[1:]
    for line, word in zip(lines, ["'heat'", "'nowhere'", "left out odd", "libsparks"], strict=True):
        assert word in line and "robot.urdf:" in line


LENS = {"horizontal_fov": math.pi / 2, "image": {"width": 40, "height": 30}}


@pytest.mark.requirement("SENSOR-025")
@pytest.mark.parametrize(
    ("element", "topics"),
    [
        (sensor("camera", topic="eye/rgb", camera=LENS), ["eye/rgb", "eye/camera_info"]),
        (sensor("depth_camera", topic="z", camera=LENS), ["z", "z/points", "camera_info"]),
        (
            sensor("rgbd_camera", topic="c", camera=LENS),
            ["c/image", "c/depth_image", "c/points", "c/camera_info"],
        ),
        (
            sensor("depth", plugin("libgazebo_ros_camera.so", camera_name="c"), camera=LENS),
            [
                "c/image_raw",
                "c/depth/image_raw",
                "c/points",
                "c/camera_info",
                "c/depth/camera_info",
            ],
        ),
        (
            sensor(
                "camera",
                plugin("libgazebo_ros_camera.so", cameraName="c", imageTopicName="rgb"),
                camera=LENS,
            ),
            ["c/rgb", "c/camera_info"],
        ),
    ],
)
def test_every_spelling_of_a_camera(load, element, topics):
    camera = load(element).new_pipelines()["s"].sensor
    assert [camera.topic, *map(camera.topic_of, camera.extra_topics)] == topics
    assert camera.lens.K[:2].ravel() == pytest.approx([20, 0, 19.5, 0, 20, 14.5])


def test_a_camera_whose_frame_is_an_optical_link_looks_along_the_sensors_x(bench, load):
    optical = """<link name="optical"/><joint name="o" type="fixed"><parent link="eye"/>
      <child link="optical"/><origin rpy="-1.5708 0 -1.5708"/></joint>"""
    load(optical, sensor("depth_camera", camera=LENS | {"optical_frame_id": "optical"}))
    found = bench.run({"r": ROBOT, "wall": wall(3)}, duration=0.1)["s"]
    assert found[0].frame == "optical"
    assert found.depth == pytest.approx(3, abs=1e-3)


def test_a_stereo_pair_and_a_sonar(bench, load):
    eyes = [LENS | {"pose": f"0 {y} 0 0 0 0"} for y in (-0.06, 0.06)]
    cone = {"min": 0.1, "max": 5, "radius": 0.5}
    down = sensor("sonar", name="ping", pose=f"0 0 0 0 {-math.pi / 2} 0", sonar=cone)
    assert keys(load(sensor("multicamera", camera=eyes), down))["stereo"] == {"baseline": 0.12}
    found = bench.run({"r": ROBOT, "wall": wall(3)}, duration=0.1)
    assert found["ping"].range == pytest.approx(3, abs=0.02)


def test_the_scenarios_own_keys_win(load):
    scenario = load(
        *(DRIVE, LIDAR, sensor("imu", name="imu")),
        robot={"motion": {"wheels": {"radius": 0.07}, "commands": [{"t": 0, "linear": 1}]}},
        sensors={"s": {"rate": 5, "noise": {"range": {"density": 0.1}}}, "imu": None},
        sets=["sensors.s.max_range=4", "sensors.wheels=null", "entities.r.motion.max_speed=2"],
    )
    lidar, drive = keys(scenario), motion(scenario)
    assert list(scenario.sensors) == ["s"]
    assert (lidar["rate"], lidar["max_range"], lidar["topic"]) == (5, 4, "scan")
    assert lidar["noise"] == {"range": {"density": 0.1}}
    assert (drive.wheels.radius, drive.wheels.separation, drive.max_speed) == (0.07, 0.4, 2)
    assert "another motion" in notes(load(DRIVE, robot={"motion": {"type": "constant"}}))


def test_the_scenario_kept_with_a_recording_compiles_to_the_same(bench, load):
    scenario = load(DRIVE, LIDAR, sensor("imu", name="imu"), sensors={"imu": None})
    (bench.folder / "kept.yaml").write_text(json.dumps(scenario.resolved()))
    again = compile_scenario(bench.folder / "kept.yaml", threads=1)
    assert again.settings.sensors == scenario.settings.sensors
    assert motion(again) == motion(scenario)


def test_several_robots_each_have_their_namespace(load):
    other = {"q": ROBOT | {"pose": {"xyz": [0, 3, 0]}}}
    scenario = load(DRIVE, LIDAR, sensor("imu", name="imu", pose="0 0 1 0 0 0"), others=other)
    for robot in "rq":
        scan, imu = scenario.sensors[f"{robot}_s"], scenario.sensors[f"{robot}_imu"]
        assert (scan.topic, scan.frame) == (f"{robot}/scan", f"{robot}/eye")
        assert (imu.topic, imu.frame) == (f"{robot}/imu", f"{robot}/imu_link")
        assert scenario.sensors[f"{robot}_wheels"].odometry.topic == f"{robot}/odom"
    assert sorted(scenario.robot_descriptions) == ["q/robot_description", "r/robot_description"]


@pytest.mark.parametrize(
    ("element", "own", "message"),
    [
        (LIDAR, {"ss": {"rate": 1}}, r"scenario\.yaml:.*imported sensor 'ss'; did you mean 's'"),
        (LIDAR, {"s": {"rat": 1}}, r"scenario\.yaml:.*did you mean 'rate'"),
        (sensor("imu", update_rate="fast"), None, r"robot\.urdf:\d+: <update_rate> must be"),
        (sensor("imu", update_rate="1e9"), None, r"robot\.urdf:\d+: sensors\.s\.rate: "),
        (DRIVE.replace("left_wheel", "lft_wheel"), None, "did you mean 'left_wheel_joint'"),
    ],
)
def test_errors_point_at_the_file_that_holds_the_fault(load, element, own, message):
    with pytest.raises(InputError, match=message):
        load(element, sensors=own)


@pytest.mark.parametrize(("stddev", "tesla"), [(2e-7, 2e-7), (1e-3, 1e-7)])
def test_a_magnetometers_noise_is_in_tesla_or_plainly_in_gauss(load, stddev, tesla):
    noise = {axis: {"noise": {"stddev": stddev}} for axis in "xyz"}
    scenario = load(sensor("magnetometer", topic="mag", magnetometer=noise))
    assert (keys(scenario)["type"], keys(scenario)["topic"]) == ("magnetometer", "mag")
    assert keys(scenario)["noise"]["field"]["stddev"] == pytest.approx(tesla)
    assert ("gauss" in notes(scenario)) == (stddev != tesla)


def test_air_pressure_and_altimeter_become_barometers(load):
    noise = {"noise": {"stddev": 2, "mean": 1}}
    scenario = load(
        sensor("air_pressure", air_pressure={"reference_altitude": 120, "pressure": noise}),
        sensor("altimeter", name="a", altimeter={"vertical_position": noise}),
    )
    for name, size, sign in (("s", 1, 1), ("a", 1.225 * G, -1)):
        found = keys(scenario, name)
        assert found["noise"]["pressure"]["stddev"] == pytest.approx(2 * size, rel=1e-4)
        assert found["calibration"]["bias"]["pressure"] == pytest.approx(sign * size, rel=1e-4)
    assert "reference_altitude" in notes(scenario) and "becomes a barometer" in notes(scenario)


def test_robots_of_one_file_keep_their_own_changes_and_notes(load):
    lidar = sensor("gpu_lidar", topic="q/scan", lidar=rays())
    twice = sensor("gpu_lidar", name="t", topic="scan", lidar=rays())
    others = {name: ROBOT | {"pose": {"xyz": [0, y, 0]}} for name, y in (("p", 3), ("q", 6))}
    others["o"] = others["p"] | {"pose": {"xyz": [0, 9, 0]}, "motion": {"max_speed": 0.1}}
    scenario = load(DRIVE, lidar, twice, others=others, sensors={"p_t": None, "o_s": {"rate": 3}})
    scans = {name: each for name, each in scenario.sensors.items() if "wheels" not in name}
    assert {name: each.topic for name, each in scans.items()} == {
        "o_s": "o/q/scan",
        "p_s": "p/q/scan",
        "q_s": "q/scan",
        "r_s": "r/q/scan",
        "o_t": "o/scan",
        "q_t": "q/t",
        "r_t": "r/scan",
    }
    assert [scans[f"{robot}_s"].settings.rate for robot in "opqr"] == [3, 10, 10, 10]
    speeds = {drive.entity: drive.settings.max_speed for drive in scenario.model.drives()}
    assert speeds["o"] == 0.1 != speeds["r"]
    taken = [warning.key[1] for warning in scenario.warnings if "is taken" in str(warning)]
    assert taken == ["q"]
