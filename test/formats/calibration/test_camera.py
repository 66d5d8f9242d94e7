import cv2
import numpy as np
import pytest
from cameras import published, shoot
from hypothesis import given
from hypothesis import strategies as st
from scenarios import ROOT, wall

from bm_sensors.core.errors import InputError
from bm_sensors.formats.calibration.camera import read_camera_calibration
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-025")

REAL = ROOT.parent / "shared" / "data" / "calib"
CAMERA_INFO = """image_width: 64
image_height: 48
camera_matrix: {rows: 3, cols: 3, data: [50, 0, 30, 0, 51, 25, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-2, 0.001, 0.002, 0]}
projection_matrix: {rows: 3, cols: 4, data: [45, 0, 31, -4.5, 0, 45, 24, 0, 0, 0, 1, 0]}
"""
KALIBR = """%YAML:1.0
cam0:
  intrinsics: [40, 40, 32, 24]
  resolution: [64, 48]
cam1:
  T_cam_imu: [[0, -1, 0, -0.1], [0, 0, -1, 0], [1, 0, 0, -0.5], [0, 0, 0, 1]]
  camera_model: pinhole
  distortion_coeffs: [-0.1, 0.01, 0.001, 0.002]
  distortion_model: radtan
  intrinsics: [50, 51, 30, 25]
  resolution: [64, 48]
"""
EUROC = """%YAML:1.0
T_BS:
  cols: 4
  rows: 4
  data: [0, 0, 1, 0.5,  -1, 0, 0, -0.1,  0, -1, 0, 0,  0, 0, 0, 1]
rate_hz: 20
resolution: [64, 48]
camera_model: pinhole
intrinsics: [50, 51, 30, 25] #fu, fv, cu, cv
distortion_model: radial-tangential
distortion_coefficients: [-0.1, 0.01, 0.001, 0.002]
"""
ECHO = """header:
  stamp: {sec: 1, nanosec: 0}
height: 48
width: 64
distortion_model: plumb_bob
d: [-0.1, 0.01, 0.001, 0.002, 0.0]
k: [50, 0, 30, 0, 51, 25, 0, 0, 1]
binning_x: 0
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0}
---
"""
K, D = [50, 0, 30, 0, 51, 25, 0, 0, 1], [-0.1, 0.01, 0.001, 0.002, 0]


def run(bench, file, entry=None, **keys):
    calibration = {"file": str(file)} | ({"entry": entry} if entry else {})
    sensor = {"type": "camera", "parent": "rig", "calibration": calibration, **keys}
    return bench.write({"rig": {}, "w": wall(2)}, {"cam": sensor}, duration=0.01)


def info(path):
    return published(path, lambda spec: "camera_info" in spec.topic)["cam/camera_info"][0]


@pytest.mark.parametrize(
    ("text", "entry"),
    [(CAMERA_INFO, None), (KALIBR, "cam1"), (EUROC, None), (ECHO, None), (2 * ECHO, None)],
)
def test_every_format_gives_the_same_camera(bench, text, entry):
    (bench.folder / "c.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    found = info(run(bench, "c.yaml", entry, rate=5))
    assert (found.width, found.height, found.k.tolist(), found.d.tolist()) == (64, 48, K, D)
    assert found.p[3] == (-4.5 if text is CAMERA_INFO else 0)


def test_a_file_that_opencv_wrote(bench):
    storage = cv2.FileStorage(str(bench.folder / "c.yaml"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 64)
    storage.write("image_height", 48)
    storage.write("camera_matrix", np.reshape(K, (3, 3)).astype(float))
    storage.write("distortion_coefficients", np.array([[*D, 0.1, 0, 0, *[0] * 6]]))
    storage.release()
    found = info(run(bench, "c.yaml", rate=5))
    assert (found.distortion_model, found.k.tolist()) == ("rational_polynomial", K)
    assert np.allclose(found.d, (*D, 0.1, 0, 0))


@pytest.mark.parametrize(("text", "entry"), [(KALIBR, "cam1"), (EUROC, None)])
def test_extrinsics_place_the_optical_frame_in_the_imus(bench, text, entry):
    (bench.folder / "c.yaml").write_text(text)
    keys = {"calibration": {"file": "c.yaml", "entry": entry}, "outputs": ["depth"], "axes": "imu"}
    assert np.allclose(shoot(bench, {"w": wall(2)}, **keys)["depth"], 1.5)
    edge = compile_scenario(bench.folder / "scenario.yaml").frames.static[-1]
    assert edge.child == "cam_optical"
    assert np.allclose(edge.pose.position, (0.5, -0.1, 0))


def test_another_size_scales_the_intrinsics_and_a_field_of_view_replaces_them(bench):
    (bench.folder / "c.yaml").write_text(EUROC)
    double = info(run(bench, "c.yaml", width=128, height=96))
    assert double.k[[0, 2, 4, 5]].tolist() == [100, 60.5, 102, 50.5]
    assert info(run(bench, "c.yaml", hfov_deg=90)).k[[0, 2]].tolist() == [32, 31.5]


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"width": 32}, "a height of 24 keeps its shape"),
        ({"outputs": ["depth"], "exposure": {"gain_db": 6}}, "gain_db: no effect without color"),
    ],
)
def test_keys_that_do_not_fit_the_camera_get_a_warning(bench, keys, warning):
    (bench.folder / "c.yaml").write_text(EUROC)
    [found] = compile_scenario(run(bench, "c.yaml", **keys)).warnings
    assert warning in str(found)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ECHO.replace("binning_x: 0", "binning_x: 2"), "c.yaml:8: binning_x: binning is not"),
        (ECHO.replace("height: 0, width: 0", "height: 8, width: 8"), "a region of interest"),
        (KALIBR, "set calibration.entry to one of cam0, cam1"),
        ("gyroscope_noise_density: 0.1", "not a camera's calibration"),
        (EUROC.replace("pinhole", "omni"), "c.yaml:8: camera_model: the camera model 'omni'"),
        (EUROC.replace("radial-tangential", "fov"), "unknown distortion model 'fov'"),
        (EUROC.replace("[50, 51, 30, 25]", "[50,5, 51, 30, 25]"), "should hold 4 numbers, not 5"),
        (EUROC.replace("[0, 0, 1,", "[0, 0, 2,"), "should be a rotation"),
        (CAMERA_INFO.replace("50, 0, 30", "0, 0, 0"), "is the camera calibrated"),
        (CAMERA_INFO.replace("50, 0, 30", "50, 1, 30"), "without skew"),
        (CAMERA_INFO.replace("image_height: 48", ""), "'image_height' is required"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError) as caught:
        read_camera_calibration(tmp_path / "c.yaml")
    assert cause in str(caught.value)


@given(
    st.sampled_from([CAMERA_INFO, EUROC]),
    st.integers(0, 400),
    st.sampled_from(["", "-", "[", "{a: 1}", ".nan", "e999", "null", "\n", "true", ": "]),
)
def test_corruption_gives_keys_or_an_input_error(bench, text, place, junk):
    (path := bench.folder / "c.yaml").write_text(text[:place] + junk + text[place + 2 :])
    try:
        assert read_camera_calibration(path)["intrinsics"]["fx"] > 0
    except InputError as error:
        assert "c.yaml" in str(error)


@pytest.mark.skipif(not REAL.is_dir(), reason="no real calibration files")
@pytest.mark.parametrize(
    ("file", "model", "fx", "k1"),
    [
        ("euroc_sensor_yaml/mav0/cam0/sensor.yaml", "plumb_bob", 458.654, -0.28340811),
        ("euroc_sensor_yaml/mav0/cam1/sensor.yaml", "plumb_bob", 457.587, -0.28368365),
        ("camera_info_rovio/euroc_cam0.yaml", "plumb_bob", 458.654, -0.28340811),
        ("camera_info_rovio/p22021_equidist.yaml", "equidistant", 470.349238, -0.00282172881),
        ("camera_info_usb_cam/camera_info.yaml", "plumb_bob", 438.783367, -0.361976),
    ],
)
def test_real_files(bench, file, model, fx, k1):
    path = run(bench, REAL / file, rate=5)
    found = info(path)
    assert found.distortion_model == model
    assert (found.k[0], found.d[0]) == pytest.approx((fx, k1))
    assert not compile_scenario(path).warnings
