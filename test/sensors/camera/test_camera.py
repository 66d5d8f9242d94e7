import math
import runpy
from dataclasses import replace

import cv2
import numpy as np
import pytest
from cameras import FLAT, camera, colored, pixels, published, shoot
from casting import counting_casts, truth_of
from hypothesis import given
from hypothesis import strategies as st
from scenarios import ACCEPTANCE, ROOT, box, needs_acceptance, read_bag, wall

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.request import MAIN_TOPIC, Request
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.sensors.camera.lens import Lens
from bm_sensors.sensors.camera.model import Camera
from bm_sensors.sensors.camera.rays import PixelRays
from bm_sensors.sensors.camera.settings import CameraSettings

pytestmark = pytest.mark.requirement("SENSOR-025")

VGA = {"width": 640, "height": 480}
BOTH = {"outputs": ["color", "depth"]}
DARK_SKY = {"lighting": FLAT | {"sky": {"zenith": [0, 0, 0], "horizon": [0, 0, 0]}}}


def lens(model, coefficients, **keys):
    distortion = {"model": model, "coefficients": list(coefficients)}
    keys = VGA | {"intrinsics": {"fx": 500}, "distortion": distortion} | keys
    return Lens(CameraSettings.model_validate(camera(**keys)))


def moving(*velocity):
    return {"motion": {"type": "constant", "velocity": list(velocity)}}


def centroid(weights):
    rows, columns = np.indices(weights.shape)
    return np.average(columns, weights=weights), np.average(rows, weights=weights)


@needs_acceptance
def test_the_acceptance_scenario():
    found = published(ACCEPTANCE / "camera.yaml")
    assert {len(messages) for messages in found.values()} == {5}
    assert found["cam/camera_info"][0].k.tolist() == [320, 0, 319.5, 0, 320, 239.5, 0, 0, 1]
    expected = np.full((480, 640), 4.0)
    expected[200:280, 160:240] = 2
    for topic in ("cam/depth", "truth/cam/depth"):
        assert np.allclose(pixels(found[topic][-1]), expected, atol=1e-5)
    [instance, *_] = found["truth/cam/instance"]
    assert instance.encoding == "32SC1"
    assert np.array_equal(pixels(instance) == pixels(instance)[240, 200], expected == 2)


def test_a_centred_target_has_its_centroid_at_the_principal_point(bench):
    found = shoot(bench, {"t": box((0.1, 0.5, 0.5), (2, 0, 0))}, outputs=["depth"], **VGA)
    info = found["camera_info"]
    assert info.k.tolist() == [320, 0, 319.5, 0, 320, 239.5, 0, 0, 1]
    assert info.p.tolist() == [320, 0, 319.5, 0, 0, 320, 239.5, 0, 0, 0, 1, 0]
    assert (info.distortion_model, info.d.tolist()) == ("plumb_bob", [0] * 5)
    assert centroid(np.isfinite(found["depth"])) == (319.5, 239.5)


@pytest.mark.parametrize(("encoding", "value"), [("32FC1", 2), ("16UC1", 2000)])
def test_depth_is_along_the_axis(bench, encoding, value):
    depth = shoot(bench, {"w": wall(2)}, outputs=["depth"], depth_encoding=encoding)["depth"]
    assert np.allclose(depth, value, atol=1e-5)


@pytest.mark.parametrize(
    ("encoding", "values"), [("32FC1", (-np.inf, np.inf, np.inf)), ("16UC1", (0, 0, 0))]
)
def test_depth_that_is_too_near_too_far_or_absent(bench, encoding, values):
    things = {"a": box((0.1, 0.1, 0.1), (0.5, 0.25, 0)), "b": box((1, 1, 1), (9, 0, 0))}
    keys = {"min_range": 1, "max_range": 5, "noise": {"depth": {"stddev": 0.01}}}
    depth = shoot(bench, things, outputs=["depth"], depth_encoding=encoding, **keys)["depth"]
    assert tuple(depth[60, [40, 80, 150]]) == values


def test_the_optical_frame_agrees_with_the_image(bench):
    things = {"t": box((0.001, 0.1, 0.1), (2.0005, 0.5, 0))}
    found = shoot(bench, things, outputs=["depth"], **VGA)
    assert centroid(np.isfinite(found["depth"])) == (239.5, 239.5)
    assert found["camera_info"].header.frame_id == "cam_optical"
    edges = compile_scenario(bench.folder / "scenario.yaml").frames.static
    [edge] = [e for e in edges if (e.parent, e.child) == ("cam_link", "cam_optical")]
    assert np.allclose(edge.pose.inverse().apply(np.array([2, 0.5, 0])), (-0.5, 0, 2))


def test_a_camera_on_an_optical_frame_looks_along_z(bench):
    roof = {"roof": box((40, 40, 0.2), (0, 0, 3.1))}
    found = shoot(bench, roof, outputs=["depth"], axes="optical", frame="eye")
    assert np.allclose(found["depth"], 3)
    assert found["camera_info"].header.frame_id == "eye"


@pytest.mark.parametrize(
    ("model", "coefficients", "pixel"),
    [
        ("pinhole", (), (519.5, 139.5)),
        ("plumb_bob", (-0.3, 0.1, 0.001, -0.002, 0), (507.7, 145.4)),
        ("rational_polynomial", (-0.3, 0.1, 0.001, -0.002, 0, 0.05, 0.01, 0), (505.7567, 146.3717)),
        ("equidistant", (-0.01, 0.02, 0, 0), (507.3537, 145.5731)),
    ],
)
def test_lenses_project_as_opencv_does(model, coefficients, pixel):
    point, own = np.array([[0.4, -0.2, 1]]), lens(model, coefficients)
    assert np.allclose(own.project(point), pixel, atol=1e-4)
    ray, _ = own.rays(*np.array(pixel)[:, None])
    assert np.allclose(ray / ray[:, 2], point, atol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from(["rational_polynomial", "equidistant"]))
def test_opencv_projects_each_ray_back_to_its_pixel(seed, model):
    random, fisheye = np.random.default_rng(seed), model == "equidistant"
    sizes = (0.1, 0.03, 0.01, 0.003) if fisheye else (0.4, 0.2, 0.005, 0.005, 0.05, 0.1, 0.05, 0.01)
    own = lens(model, (random.uniform(-1, 1, len(sizes)) * sizes).tolist())
    pixel = random.uniform(0, (639, 479), (50, 2))
    rays, exists = own.rays(*pixel.T)
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    back = project(rays[None], np.zeros(3), np.zeros(3), own.K, own.coefficients)[0].reshape(-1, 2)
    assert exists.sum() > 20
    assert np.allclose(back[exists], pixel[exists], atol=0.01)


def test_pixels_past_the_turn_of_a_lens_are_blind_and_warned_of(bench):
    distortion = {"model": "plumb_bob", "coefficients": [-0.2, 0, 0, 0]}
    found = shoot(bench, {"w": wall(2)}, distortion=distortion, ground_truth=["instance"], **BOTH)
    # r - 0.2 r³ peaks at 0.8607, which is 68.9 pixels.
    rows, columns = np.indices((120, 160))
    blind = np.hypot(rows - 59.5, columns - 79.5) > 68.853
    assert np.array_equal(np.isnan(found["depth"]), blind)
    assert np.array_equal(found["image_raw"].any(2), ~blind)
    assert np.array_equal(found["truth/instance"] == 0, blind)
    assert "have no ray" in str(compile_scenario(bench.folder / "scenario.yaml").warnings)


def test_a_fisheye_sees_behind_itself(bench):
    ball = {"ball": {"shape": {"sphere": 0.3}, "pose": {"xyz": [-1, -3, 0]}}}
    keys = {"hfov_deg": 240, "distortion": {"model": "equidistant"}, "ground_truth": ["instance"]}
    seen = shoot(bench, ball, **keys)["truth/instance"] > 0
    angle = math.degrees(math.atan2(3, -1))
    assert centroid(seen) == pytest.approx((79.5 + angle / 1.5, 59.5), abs=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
def test_opencv_calibrates_rendered_checkerboards(tmp_path, model):
    calibrate = runpy.run_path(str(ROOT / "validation" / "camera_calibration.py"))["calibrate"]
    errors, reprojection, views = calibrate(tmp_path, model, scale=0.75, supersampling=2)
    assert views >= 8
    assert np.abs(errors).max() < 0.005
    assert reprojection < 0.3


@pytest.mark.requirement("SENSOR-027")
@pytest.mark.parametrize("mover", ["camera", "pole"])
def test_a_passing_pole_leans_as_the_rolling_shutter_predicts(bench, mover):
    speed, distance, line = 20, 4, 30e-6
    pole = box(
        (0.001, 0.2, 20), (distance, 0, 0), **(moving(0, -speed, 0) if mover == "pole" else {})
    )
    rig = moving(0, speed, 0) if mover == "camera" else {}
    keys = {"rolling_shutter": {"line_time": line}, "outputs": ["depth"], **VGA}
    found = shoot(bench, {"pole": pole}, rig, **keys)
    middles = [np.flatnonzero(np.isfinite(row)).mean() for row in found["depth"]]
    lean, top = np.polyfit(np.arange(480), middles, 1)
    assert lean == pytest.approx(320 * speed * line / distance, rel=0.005)
    assert top == pytest.approx(319.5, abs=0.1)
    assert found["info"].capture_end.nanosec == 14_370_000


@pytest.mark.requirement("SENSOR-027")
def test_motion_blur_smears_an_edge_over_its_path_and_leaves_depth_sharp(bench):
    board = box((0.001, 4, 9), (2, 2, 0), **colored(1), **moving(0, -50, 0))
    keys = {"exposure": {"time": 0.01, "motion_blur": 20}, "gamma": "linear", **BOTH}
    found = shoot(bench, {"board": board}, top=DARK_SKY, **keys)
    # In 10 ms its edge goes from column 79.5 to 99.5.
    ramp = np.clip((99.5 - np.arange(70, 110)) / 20, 0, 1)
    assert np.allclose(found["image_raw"][60, 70:110, 0] / 255, ramp, atol=0.03)
    assert np.flatnonzero(np.isfinite(found["depth"][60]))[-1] == 89


def test_supersampling_shows_the_share_of_a_pixel_that_is_covered(bench):
    board = box((1e-5, 4, 9), (2, 2 - 0.25 / 40, 0), **colored(1))
    image = shoot(bench, {"b": board}, top=DARK_SKY, supersampling=4, gamma="linear")["image_raw"]
    assert image[60, 79:82, 0].tolist() == [255, 64, 0]


def test_exposure_and_gain_scale_the_light_until_it_clips(bench):
    def level(**exposure):
        found = shoot(bench, {"w": wall(2, **colored(1))}, gamma="linear", exposure=exposure)
        return found["image_raw"][0, 0, 0]

    assert level(time=0.002) == 51
    assert level(time=0.0004, gain_db=20) == 102
    assert level(time=0.05) == 255


def test_photon_noise_follows_emva_1288(bench):
    # K = 0.25 levels an electron, 500 electrons and 5 of read noise.
    keys = {"photon_noise": {"full_well": 1020, "read_noise": 5}, "gamma": "linear"}
    keys["exposure"] = {"time": 0.01 * 500 / 1020}
    image = shoot(bench, {"w": wall(2, **colored(1))}, **keys)["image_raw"]
    sigma = math.sqrt(0.25**2 * (500 + 25) + 1 / 12)
    assert image.mean() == pytest.approx(125, abs=5 * sigma / image.size**0.5)
    assert image.std() == pytest.approx(sigma, rel=5 / (2 * image.size) ** 0.5)


@pytest.mark.parametrize(("distance", "sigma"), [(2, 0.008), (10, 0.2)])
def test_depth_noise_grows_with_the_square_of_range(bench, distance, sigma):
    keys = {"intrinsics": {"fx": 500}, "depth_noise": {"disparity_stddev": 0.1, "baseline": 0.1}}
    found = shoot(bench, {"w": wall(distance)}, outputs=["depth"], ground_truth=["depth"], **keys)
    assert found["depth"].std() == pytest.approx(sigma, rel=5 / (2 * 160 * 120) ** 0.5)
    assert np.allclose(found["truth/depth"], distance)


def test_depth_has_holes_at_grazing_angles(bench):
    floor = {"floor": box((400, 400, 0.2), (0, 0, -1.1))}
    keys = {"outputs": ["depth"], "depth_noise": {"holes_deg": [60, 80]}}
    holes = np.isnan(shoot(bench, floor, **keys)["depth"])
    down, right = (np.indices((120, 160)) - np.array([59.5, 79.5])[:, None, None]) / 80
    angle = np.degrees(np.arccos(down / np.sqrt(1 + down**2 + right**2)))
    assert not holes[(angle < 60) | (down < 0)].any()
    assert holes[(angle > 80) & (angle < 89)].all()
    between = (angle > 60) & (angle < 80)
    assert holes[between].mean() == pytest.approx(((angle[between] - 60) / 20).mean(), abs=0.03)


def test_a_stereo_pair_has_the_disparity_that_its_projection_gives(bench):
    target = {"t": box((0.001, 0.5, 0.5), (2, 0, 0), **colored(1))}
    found = shoot(bench, target, top=DARK_SKY, stereo={"baseline": 0.1}, color_encoding="mono8")
    left, right = (centroid(found[topic]) for topic in ("image_raw", "right/image_raw"))
    assert np.allclose(np.subtract(left, right), (80 * 0.1 / 2, 0))
    assert (found["camera_info"].p[3], found["right/camera_info"].p[3]) == (0, -8)


def test_it_sees_through_its_housing_and_what_is_clipped(bench):
    things = {"cover": box((0.01, 1, 1), (0.2, 0, 0)), "w": wall(2)}
    found = shoot(bench, things, {"shape": {"sphere": 0.5}}, outputs=["depth"], near_clip=0.4)
    assert np.allclose(found["depth"], 2, atol=1e-4)


NOISY = BOTH | {
    "photon_noise": {},
    "depth_noise": {"proportional": 0.01},
    "latency": {"mean": 0.02},
}


@pytest.mark.requirement("SENSOR-030")
def test_bytes_do_not_depend_on_step_threads_or_who_listens(bench):
    def images(topic, step=0.01, **how):
        entities = {"rig": moving(1, 0, 0), "b": box((1, 1, 1), (3, 0, 0), **moving(0, 2, 0))}
        keys = NOISY | {"rolling_shutter": {"readout_time": 0.02}, "ground_truth": ["poses"]}
        path = bench.write(entities, {"cam": camera(**keys)}, duration=0.2, step=step)
        return [message.data.tobytes() for message in published(path, **how)[topic]]

    for topic in ("cam/image_raw", "cam/depth"):
        alone = images(topic, wanted=lambda spec, topic=topic: spec.topic == topic)
        assert alone == images(topic, step=0.05, threads=2)
        assert alone[0] != alone[1]


@pytest.mark.parametrize(
    ("topics", "labels", "casts", "images"),
    [
        ((), (), 0, set()),
        (("camera_info",), (), 0, set()),
        (("depth",), (), 1, {"depth"}),
        ((), ("instance",), 1, set()),
        ((MAIN_TOPIC, "depth"), ("instance", "boxes_2d"), 1, {"color", "depth"}),
    ],
)
def test_only_what_is_taken_is_computed(bench, topics, labels, casts, images):
    keys = NOISY | {"width": 40, "height": 30, "ground_truth": ["instance", "boxes_2d"]}
    entities = {"rig": moving(1, 0, 0), "w": wall(3)}
    path = bench.write(entities, {"cam": camera(**keys)}, duration=0.1)
    found, counted = counting_casts(path, Request(annotations=labels, topics=frozenset(topics)))
    assert (counted, set(found["cam"][0].values)) == (casts, images)


@pytest.mark.parametrize("topics", [(), ("camera_info",), ("depth", "instance")])
def test_only_what_is_taken_is_published(bench, topics):
    sensors = {"cam": camera(ground_truth=["instance", "boxes_2d"], **NOISY)}
    path = bench.write({"rig": {}, "w": wall(3)}, sensors, duration=0.1)
    found = published(path, lambda spec: spec.topic.endswith(topics))
    assert len(found.keys() - {"cam/info"}) == len(topics)


def test_an_image_in_bands_is_the_same_image(bench):
    rig = {"motion": {"type": "constant", "angular_velocity": [0, 0, 2]}}
    ball = {"shape": {"sphere": 1}, "pose": {"xyz": [3, 1, 0]}}
    keys = BOTH | {"ground_truth": ["instance"], "supersampling": 2}
    keys |= {"rolling_shutter": {"readout_time": 0.05}, "stereo": {"baseline": 0.1}}
    path = bench.write({"rig": rig, "ball": ball, "wall": wall(5)}, {"cam": camera(**keys)})
    scenario = compile_scenario(path, threads=1)
    whole = scenario.new_pipelines()["cam"]
    settings, context = whole.settings, replace(whole.sensor.context, name="banded")
    rays = PixelRays(settings, band_size=160 * 50, max_kept_beams=0)
    assert len(rays.bands) == 3
    scenario.scene.shared((PixelRays, "banded"), lambda: rays)
    banded = Pipeline(Camera(settings, context), "frame", None)

    def images(pipeline):
        made = pipeline.advance(truth_of(scenario, 6), Request(annotations=("instance",)))
        values = {**made.measurements[0].values, **made.annotations["instance"][0].values}
        return {name: image.tobytes() for name, image in values.items()}

    expected = images(whole)
    assert expected.keys() == {"color", "right_color", "depth", "image"}
    assert images(banded) == expected


def test_it_records(bench):
    keys = {"topic": "front", "topics": {"depth": "/range/image"}, "ground_truth": ["poses"]}
    path = bench.write({"rig": {}, "w": wall(3)}, {"cam": camera(**keys, **NOISY)}, duration=0.2)
    record(compile_scenario(path, threads=1), bench.folder / "out", ideal=True)
    public, truth = (read_bag(bench.folder / "out" / bag) for bag in ("measurements", "truth"))
    for topic in ("/front/image_raw", "/front/camera_info", "/range/image"):
        assert [time for time, _ in public[topic]] == [20_000_000, 120_000_000]
    assert not any(topic.startswith("/truth") for topic in public)
    assert (len(truth["/truth/cam/poses"]), len(truth["/truth/labels"])) == (2, 1)
    ideal = codec_in_use().deserialize(truth["/truth/cam/ideal"][0][1], "sensor_msgs/msg/Image")
    assert np.ptp(pixels(ideal)) == 0


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"hfov_deg": 60, "intrinsics": {"fx": 1}}, "not both"),
        ({"hfov_deg": 190}, "equidistant"),
        ({"distortion": {"model": "equidistant", "coefficients": [0.1]}}, "takes 4 coefficients"),
        ({"distortion": {"coefficients": [0.1, 0, 0, 0]}}, "need a model"),
        ({"exposure": {"time": 0.09}, "rolling_shutter": {"readout_time": 0.02}}, "period is only"),
        ({"exposure": {"motion_blur": 4}}, "needs an exposure.time"),
        ({"depth_noise": {"disparity_stddev": 0.1}}, "needs a baseline"),
        ({"width": 9000, "height": 9000}, "pixels is more than"),
        ({"topics": {"depth": "d"}}, "has only image_raw, camera_info"),
        ({"ground_truth": ["instances"]}, "did you mean 'instance'"),
        ({"dropout": {"measurement": {"probability": 0.1}}}, "colour has no NaN"),
        ({"axes": "imu"}, "needs extrinsics"),
    ],
)
def test_bad_settings_are_named(bench, keys, cause):
    assert cause in bench.error({"rig": {}}, {"cam": camera(**keys)})
