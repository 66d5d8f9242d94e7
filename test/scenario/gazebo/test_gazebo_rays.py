"""Imported ray sensors and cameras read what they read in Gazebo."""

import math

import numpy as np
import pytest
from gazebo_files import ROBOT, keys, loader, notes, plugin, rays, sensor, sent
from hypothesis import given
from hypothesis import strategies as st
from scenarios import box, wall

from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiler import compile_scenario

EYE_HEIGHT = 0.4
SMALL = {"image": {"width": 8, "height": 6}}
RED_WALL = wall(3, material={"color": [1, 0, 0]})
HALF_SEEN = """<sdf version="1.6"><world name="w">
  <model name="wall"><static>true</static><pose>3.1 0 0 0 0 0</pose><link name="l">
    <collision name="c"><geometry><box><size>0.2 4 4</size></box></geometry></collision>
  </link></model>
  <model name="banner"><static>true</static><pose>1.1 0 0 0 0 0</pose><link name="l">
    <visual name="v"><geometry><box><size>0.2 4 4</size></box></geometry>
      <visibility_flags>2</visibility_flags></visual>
  </link></model>
</world></sdf>"""


@pytest.fixture
def load(bench):
    return loader(bench)


def first(bench, **others):
    return bench.run({"r": ROBOT, **others}, duration=0.05)["s"][0].values


@pytest.mark.parametrize(
    ("kind", "more", "ahead"),
    [("ray", {}, 3), ("gpu_ray", {}, 1), ("gpu_lidar", {"visibility_mask": "0x01"}, math.inf)],
)
def test_the_type_and_mask_choose_the_shapes_that_rays_meet(bench, load, kind, more, ahead):
    (bench.folder / "w.sdf").write_text(HALF_SEEN)
    load(sensor(kind, ray=rays(**more)))
    assert first(bench, w={"sdf": "w.sdf"})["range"][1, 0] == pytest.approx(ahead)


def test_rays_start_at_the_least_range(bench, load):
    load(sensor("ray", ray=rays() | {"range": {"min": 0.3, "max": 9}}))
    cover = box((0.01, 1, 1), (0.2, 0, EYE_HEIGHT))
    assert first(bench, cover=cover, wall=wall(3))["range"][1, 0] == pytest.approx(3)


@pytest.mark.parametrize(
    "fan", [(360, 0, 6.28), (360, -3.1416, 3.1416), (361, 0, math.tau), (5, -1, 2)]
)
def test_a_scan_has_gazebos_beams_and_takes_its_share_of_a_turn(load, fan):
    count, low, high = fan
    scan = sent(load(sensor("gpu_lidar", topic="scan", lidar=rays(*fan))))["scan"]
    assert len(scan.ranges) == count
    assert scan.time_increment == pytest.approx(0.1 * scan.angle_increment / math.tau, rel=0.01)
    assert (scan.angle_min, scan.angle_max) == pytest.approx((low, high), abs=1e-4)


def test_beams_beyond_a_turn_are_left_out_and_the_rest_keep_their_angles(load):
    scenario = load(sensor("gpu_lidar", topic="scan", lidar=rays(81, -4, 4)))
    scan = sent(scenario)["scan"]
    assert (len(scan.ranges), scan.angle_increment) == (63, pytest.approx(0.1))
    assert "beyond a full turn" in notes(scenario)


def test_new_gazebos_cloud_has_a_row_for_each_ring_from_the_lowest(load):
    rings = rays(5, scan={"vertical": {"samples": 3, "min_angle": -0.2, "max_angle": 0.2}})
    scenario = load(sensor("gpu_lidar", topic="l", lidar=rings), others={"wall": wall(3)})
    cloud = sent(scenario)["l/points"]
    points = cloud.data.reshape(cloud.height, cloud.width, -1)[..., :12].copy().view("<f4")
    assert points.shape == (3, 5, 3)
    assert points[:, 2, 2] == pytest.approx(3 * np.tan([-0.2, 0, 0.2]), abs=1e-4)
    assert points[1, :, 1] == pytest.approx(3 * np.tan(np.linspace(-0.1, 0.1, 5)), abs=1e-4)


def test_a_flat_fan_of_rays_does_not_see_the_floor_as_a_cone_would(bench, load):
    ranger = plugin("libgazebo_ros_range.so", topicName="sonar", fov=0.7)
    scenario = load(sensor("ray", ranger, ray=rays(5, -0.4, 0.4)))
    floor = box((20, 20, 0.1), (0, 0, -0.05))
    assert first(bench, floor=floor, wall=wall(3))["range"] == pytest.approx(3)
    message = sent(scenario)["sonar"]
    assert (message.field_of_view, message.radiation_type) == (pytest.approx(0.7), 0)


def test_each_plugin_of_a_sensor_publishes(load):
    library = "libgazebo_ros_ray_sensor.so"
    scan = plugin(library, ros={"remapping": "~/out:=scan"}, output_type="sensor_msgs/LaserScan")
    cloud = plugin(library, ros={"remapping": "~/out:=cloud"})
    messages = sent(load(sensor("ray", scan + cloud, ray=rays()), others={"wall": wall(3)}))
    assert len(messages["scan"].ranges) == messages["cloud"].width == 3


def test_a_livox_custom_message_repeats_the_clouds_intensity(bench):
    lidar = {"device": "mid360", "parent": "r", "imu": False, "bypass": ["noise"]}
    sensors = {"a": lidar, "b": lidar | {"cloud": {"layout": "livox_custom"}}}
    messages = sent(compile_scenario(bench.write({"r": {}, "wall": wall(3)}, sensors)), 0.11)
    intensity = messages["a"].data.reshape(messages["a"].width, -1)[:, 12:16].copy().view("<f4")
    assert intensity.max() > 50
    assert [point.reflectivity for point in messages["b"].points] == np.rint(
        intensity[:, 0]
    ).tolist()


def test_a_camera_takes_the_default_clip_planes(bench, load):
    assert keys(load(sensor("camera")))["width"] == 320
    load(sensor("camera", camera=SMALL))
    cover = box((0.01, 1, 1), (0.08, 0, EYE_HEIGHT), material={"color": [0, 0, 1]})
    red, _, blue = first(bench, cover=cover, wall=RED_WALL)["color"][3, 4]
    assert red > 50 > blue
    beyond = box((1, 400, 400), (101, 0, 0), material={"color": [1, 0, 0]})
    assert (first(bench, wall=beyond)["color"] == first(bench)["color"]).all()


@pytest.mark.parametrize(
    ("publisher", "info", "readings"),
    [
        (plugin("libgazebo_ros_camera.so", camera_name="c"), "c", (-math.inf, 6)),
        (plugin("libgazebo_ros_camera.so", camera_name="c", min_depth=0.1), "c", (0.3, 6)),
        (plugin("libgazebo_ros_openni_kinect.so", cameraName="c"), "c/ir", (-math.inf, math.inf)),
    ],
)
def test_classic_depth_has_its_plugins_limits_and_camera_info(load, publisher, info, readings):
    for distance, reading in zip((0.3, 6), readings, strict=True):
        scenario = load(sensor("depth", publisher, camera=SMALL), others={"wall": wall(distance)})
        messages = sent(scenario)
        assert messages["c/depth/image_raw"].data.view("<f4") == pytest.approx(reading, abs=1e-4)
    assert (messages["c/depth/camera_info"].k == messages[f"{info}/camera_info"].k).all()


def test_the_realsense_plugin_names_the_topics_of_its_models_cameras(load):
    settings = {"prefix": "cam", "rangeMaxDepth": 8, "pointCloud": "true"}
    settings |= {"depthTopicName": "depth/image_raw", "colorTopicName": "color/image_raw"}
    settings |= {"pointCloudTopicName": "depth/color/points", "depthOpticalframeName": "lens"}
    scenario = load(
        sensor("camera", name="camcolor", camera=SMALL),
        sensor("depth", name="camdepth", camera=SMALL | {"noise": {"stddev": 0.1}}),
        f"<gazebo>{plugin('librealsense_gazebo_plugin.so', **settings)}</gazebo>",
        others={"wall": wall(3)},
    )
    messages = sent(scenario)
    assert {"cam/color/image_raw", "cam/color/camera_info", "cam/depth/camera_info"} < {*messages}
    assert (messages["cam/depth/image_raw"].data.view("<u2") == 3000).all()
    cloud = messages["cam/depth/color/points"]
    assert cloud.header.frame_id == "lens"
    assert cloud.data.view("<f4")[2::4] == pytest.approx(3)
    assert not notes(scenario)


def test_a_scenario_can_do_without_an_imported_cloud(load):
    element = sensor("rgbd_camera", topic="c", camera=SMALL)
    messages = sent(load(element, sensors={"s": {"outputs": ["depth"]}}))
    assert {topic for topic in messages if topic[0] == "c"} == {"c/depth_image", "c/camera_info"}


def test_only_an_rgbd_camera_obeys_the_depth_clip(load):
    camera = SMALL | {"depth_camera": {"clip": {"far": 5}}}
    assert keys(load(sensor("rgbd_camera", camera=camera)))["max_range"] == 5
    scenario = load(sensor("depth_camera", camera=camera))
    assert keys(scenario)["max_range"] == 100
    assert "depth_camera/clip/far" in notes(scenario)


def test_intrinsics_take_sdfs_defaults_and_a_baseline_reaches_the_projection(load):
    lens = {"lens": {"intrinsics": {"fx": 300, "cx": 150}}}
    publisher = plugin("libgazebo_ros_camera.so", camera_name="c", hack_baseline=0.1)
    info = sent(load(sensor("camera", publisher, camera=SMALL | lens)))["c/camera_info"]
    assert info.p[:8] == pytest.approx([300, 0, 150, -30, 0, 277, 120, 0])


@pytest.mark.parametrize(
    ("lens", "radius"),
    [
        ({}, lambda angle: math.tan(angle / 2)),
        ({"type": "equisolid_angle"}, lambda angle: math.sin(angle / 2)),
        ({"type": "equidistant"}, lambda angle: angle),
        ({"type": "gnomonical"}, math.tan),
        (
            {"type": "custom", "custom_function": {"c1": 1.05, "c2": 4, "fun": "tan"}},
            lambda angle: math.tan(angle / 4),
        ),
    ],
)
def test_a_wide_lens_follows_its_mapping(load, lens, radius):
    camera = {"horizontal_fov": 2.8, "lens": lens}
    found = load(sensor("wideanglecamera", camera=camera)).new_pipelines()["s"].sensor.lens
    for angle in (0.3, 0.9, 1.4):
        [[u, _]] = found.project(np.array([[math.sin(angle), 0, math.cos(angle)]]))
        assert u - 159.5 == pytest.approx(160 * radius(angle) / radius(1.4), abs=0.2)


@pytest.mark.parametrize(
    ("written", "encoding", "tile"),
    [("BAYER_RGGB8", "bayer_rggb8", [1, 0, 0, 0]), ("BAYER_GBRG8", "bayer_gbrg8", [0, 0, 1, 0])],
)
def test_a_bayer_image_of_a_red_wall_lights_its_red_pixels(load, written, encoding, tile):
    camera = {"image": {"width": 2, "height": 2, "format": written}}
    image = sent(load(sensor("camera", topic="i", camera=camera), others={"w": RED_WALL}))["i"]
    assert (image.encoding, image.step, (image.data > 0).tolist()) == (encoding, 2, tile)


def test_sixteen_bits_span_the_same_scale_as_eight(load):
    images = {}
    for written in ("L8", "L16"):
        camera = {"image": {"width": 2, "height": 2, "format": written}}
        scenario = load(sensor("camera", topic="i", camera=camera), others={"w": RED_WALL})
        images[written] = sent(scenario)["i"].data
    assert images["L8"].min() > 0
    assert images["L16"].view("<u2") / 65535 == pytest.approx(images["L8"] / 255)


@pytest.mark.parametrize("grey", [0.15, 0.9])
def test_image_noise_is_a_share_of_the_scale_at_any_brightness(bench, load, grey):
    camera = {"image": {"width": 60, "height": 40}, "noise": {"stddev": 0.02}}
    load(sensor("camera", camera=camera))
    levels = first(bench, wall=wall(3, material={"color": [grey] * 3}))["color"]
    assert levels.std() == pytest.approx(0.02 * 255, rel=0.45)


@pytest.mark.parametrize(
    ("kind", "setting", "products"),
    [
        ("segmentation", {}, ["semantic"]),
        ("segmentation_camera", {"segmentation_type": "panoptic"}, ["semantic", "instance"]),
        ("boundingbox_camera", {"box_type": "3d"}, ["boxes_3d"]),
        ("boundingbox", {"box_type": "full_2d"}, ["boxes_2d"]),
    ],
)
def test_labelling_cameras_give_truth(load, kind, setting, products):
    scenario = load(sensor(kind, topic="c", camera=SMALL | setting))
    assert list(scenario.new_pipelines()["s"].sensor.annotations) == products
    assert "/truth/" in notes(scenario) and "left out" not in notes(scenario)


ODD = st.sampled_from([0, -1, 1, 2, 0.5, 1e-9, 3.2, 7, 1e12, -1e12])


@given(st.lists(ODD, min_size=6, max_size=6), st.sampled_from(["ray", "wideanglecamera", "depth"]))
def test_odd_figures_are_imported_or_refused_by_file_and_line(bench, figures, kind):
    a, b, c, d, e, f = figures
    lens = {"type": "custom", "custom_function": {"c1": b, "c2": c, "fun": "sin"}}
    camera = {"horizontal_fov": a, "lens": lens, "clip": {"near": d}, "noise": {"stddev": e}}
    camera["image"] = {"width": f, "height": 2}
    ray = rays(a, b, c) | {"range": {"min": d, "max": e}, "noise": {"stddev": f}}
    try:
        outcome = keys(loader(bench)(sensor(kind, ray=ray, camera=camera)))["type"]
    except InputError as error:
        outcome = str(error)
    assert outcome in ("lidar", "camera") or "robot.urdf:" in outcome


def test_a_single_classic_ray_points_straight_ahead(bench, load):
    load(sensor("ray", ray=rays(1, 0.2, 0.6)))
    assert first(bench, wall=wall(3))["range"] == pytest.approx(3)


@pytest.mark.parametrize(("publisher", "depth"), [("", 3), (plugin("libgazebo_ros_camera.so"), 2)])
def test_only_gazebo_classic_applies_the_pose_inside_a_camera(bench, load, publisher, depth):
    load(sensor("depth", publisher, camera=SMALL | {"pose": "1 0 0 0 0 0"}))
    assert first(bench, wall=wall(3))["depth"] == pytest.approx(depth, abs=1e-4)


@pytest.mark.parametrize(
    ("rpy", "frame"), [("-1.57 0 -1.57", "s_optical"), ("0 0 0", "s_optical_2")]
)
def test_a_link_with_the_optical_frames_name_serves_if_it_is_optical(load, rpy, frame):
    link = f"""<link name="s_optical"/><joint name="o" type="fixed"><parent link="eye"/>
      <child link="s_optical"/><origin rpy="{rpy}"/></joint>"""
    scenario = load(link, sensor("camera", topic="i", gz_frame_id="eye", camera=SMALL))
    assert sent(scenario)["i"].header.frame_id == frame


def test_sensors_share_a_new_frame_only_where_they_share_a_pose(load):
    poses = {"a": "1 0 0 0 0 0", "b": "1 0 0 0 0 0", "c": "2 0 0 0 0 0"}
    lasers = [sensor("ray", name=n, pose=poses[n], gz_frame_id="f", ray=rays()) for n in poses]
    scenario = load(*lasers)
    assert [keys(scenario, name)["frame"] for name in poses] == ["f", "f", "f_2"]


@pytest.mark.parametrize(("rings", "elevation"), [((1, 0, 0), 0), ((4, -0.3, 0.3), 0.1)])
def test_new_gazebos_lidar_sends_a_scan_of_its_middle_ring_and_a_cloud(load, rings, elevation):
    vertical = dict(zip(("samples", "min_angle", "max_angle"), rings, strict=True))
    lidar = sensor("gpu_lidar", topic="l", lidar=rays(scan={"vertical": vertical}))
    messages = sent(load(lidar, others={"wall": wall(3)}))
    assert messages["l"].ranges[1] == pytest.approx(3 / math.cos(elevation), abs=1e-4)
    assert (messages["l/points"].height, messages["l/points"].width) == (rings[0], 3)


def test_two_lidars_on_one_topic_both_load(load):
    rings = rays(scan={"vertical": {"samples": 2, "max_angle": 0.1}})
    flat = sensor("gpu_lidar", name="flat", topic="l", lidar=rays())
    scenario = load(sensor("gpu_lidar", topic="l", lidar=rings), flat)
    assert {"l", "l/points", "flat", "flat/points"} <= set(sent(scenario))


def test_an_integration_time_of_0_makes_an_imported_scan_instant(load):
    lidar = sensor("gpu_lidar", topic="scan", lidar=rays(360, 0, 6.28))
    scan = sent(load(lidar, sensors={"s": {"integration_time": 0}}))["scan"]
    assert scan.time_increment == 0


@pytest.mark.parametrize("drawn_fx", [10, 12])
def test_a_lens_projection_is_the_camera_matrix(load, drawn_fx):
    intrinsics = {"fx": 10, "fy": 11, "cx": 4, "cy": 3}
    projection = {"p_fx": drawn_fx, "p_fy": 11, "p_cx": 4, "p_cy": 3}
    lens = {"intrinsics": intrinsics, "projection": projection}
    scenario = load(sensor("camera", camera=SMALL | {"lens": lens}))
    assert (intrinsics | {"fx": drawn_fx}).items() <= keys(scenario)["intrinsics"].items()
    assert ("draws the image with <projection>" in notes(scenario)) == (drawn_fx != 10)


def test_a_baseline_goes_into_the_projection_of_a_field_of_view(load):
    shifted = plugin("libgazebo_ros_camera.so", hack_baseline=0.1)
    scenario = load(sensor("camera", shifted, camera=SMALL | {"horizontal_fov": math.pi / 2}))
    expected = [4, 0, 3.5, -0.4, 0, 4, 2.5, 0, 0, 0, 1, 0]
    assert keys(scenario)["intrinsics"]["projection"] == pytest.approx(expected)


def test_a_range_resolution_rounds_nothing(bench, load):
    coarse = rays() | {"range": {"min": 0.1, "max": 9, "resolution": 0.5}}
    assert "does not round the ranges" in notes(load(sensor("ray", ray=coarse)))
    assert first(bench, wall=wall(3.2))["range"][1, 0] == pytest.approx(3.2)


@pytest.mark.parametrize("topic", ["scan", "other"])
def test_a_plugins_qos_holds_only_for_the_topic_that_it_names(load, topic):
    history = '<publisher><history depth="7">keep_last</history></publisher>'
    ros = f'<remapping>~/out:=scan</remapping><qos><topic name="{topic}">{history}</topic></qos>'
    publisher = plugin("libgazebo_ros_ray_sensor.so", ros=ros, output_type="sensor_msgs/LaserScan")
    qos = load(sensor("ray", publisher, ray=rays())).sensors["s"].settings.qos
    assert (qos.depth == 7) == (topic == "scan")
