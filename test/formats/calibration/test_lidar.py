"""Calibration files, judged by the beams that a sensor with that file emits."""

import csv
import json
import math

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scenarios import ROOT, box

from bm_sensors.core.errors import InputError
from bm_sensors.formats.calibration.lidar import read_lidar_calibration
from bm_sensors.sensors.lidar.settings import LidarSettings
from bm_sensors.simulation import Simulation

pytestmark = pytest.mark.requirement("SENSOR-026")
REAL = sorted(
    path
    for path in (ROOT.parent / "shared" / "data" / "lidar").glob("*/*")
    if path.suffix in (".yaml", ".json", ".csv")
)
ROOM = 40.0  # from the middle to each wall
VELODYNE = """lasers:
- {laser_id: 1, vert_correction: 0.1, rot_correction: -0.05}
- {laser_id: 0, vert_correction: -0.2, rot_correction: 0.03, vert_offset_correction: 0.1,
   horiz_offset_correction: 0.026}
num_lasers: 2
distance_resolution: 0.002
"""
OUSTER = """{
"beam_altitude_angles": [10.5, 0.5, -9.5],
"beam_azimuth_angles": [3.1, -1.0, -3.2],
"lidar_mode": "512x20",
"lidar_origin_to_beam_origin_mm": 15.8,
"imu_to_sensor_transform": [1, 0, 0, 6, 0, 1, 0, -12, 0, 0, 1, 8, 0, 0, 0, 1],
"lidar_to_sensor_transform": [-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 36, 0, 0, 0, 1]
}"""
HESAI = "Channel,Elevation,Azimuth\n1,14.5,-1.25\n2,0.5,3.5\n3,-25.0,0.0\n"
OWN = {"v.yaml": VELODYNE, "o.json": OUSTER, "h.csv": HESAI}


def stated(path):
    """Each laser's elevation, and its azimuth clockwise from the rotor's, as its driver has it."""
    text = path.read_text("utf-8-sig")
    if path.suffix == ".yaml":
        lasers = sorted(yaml.safe_load(text)["lasers"], key=lambda laser: laser["laser_id"])
        return np.degrees([(each["vert_correction"], -each["rot_correction"]) for each in lasers])
    if path.suffix == ".csv":
        return np.array([row[1:] for row in csv.reader(text.splitlines()[1:]) if row], float)
    data = json.loads(text)
    data = data.get("beam_intrinsics", data)
    angles = np.column_stack((data["beam_altitude_angles"], data["beam_azimuth_angles"]))
    return angles[angles.any(1)]


def scan(bench, path, half=ROOM, **keys):
    sensor = {"type": "lidar", "calibration": {"file": str(path)}, "bypass": ["quantization"]}
    sensor |= {} if path.suffix == ".json" else {"rate": 10}
    room = {"room": box([2 * half] * 3)}
    return bench.one(sensor | keys, others=room, duration=0.1, step=0.1)


def check_beams(bench, path):
    """A beam's direction is that from its point in a small room to its point in a large one."""
    keys = {"horizontal": {"samples": 16, "min_deg": -180, "max_deg": 180}}
    near, far = (scan(bench, path, half, **keys) for half in (5, ROOM))
    assert np.abs(far.points[0]).max(-1) == pytest.approx(ROOM, abs=1e-3)
    x, y, z = np.moveaxis(far.points[0] - near.points[0], -1, 0)
    elevation, clockwise = stated(path).T
    period = (far[0].capture_end - far[0].stamp) / 1e9
    rotor = 180 - 360 * (far.time[0][:, None] + far.delay[0]) / period
    assert np.abs(np.degrees(np.arctan2(z, np.hypot(x, y))) - elevation).max() < 0.01
    assert np.abs((np.degrees(np.arctan2(y, x)) - rotor + clockwise + 180) % 360 - 180).max() < 0.01


def saved(bench, name, text=None, encoding="utf-8"):
    (bench.folder / name).write_bytes((OWN[name] if text is None else text).encode(encoding))
    return bench.folder / name


@pytest.mark.slow
@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_a_real_units_beams_match_its_file(bench, path):
    check_beams(bench, path)
    assert np.isfinite(scan(bench, path).range).all()


@pytest.mark.parametrize("name", OWN)
def test_beams_match_the_file(bench, name):
    check_beams(bench, saved(bench, name))


def test_a_velodynes_points_are_those_that_its_driver_would_compute(bench):
    found = scan(bench, saved(bench, "v.yaml"), 3)
    distance, turn = found.range[0, :, 0], math.tau * found.time[0] * 10 - math.pi - 0.03
    level = distance * math.cos(-0.2) - 0.1 * math.sin(-0.2)
    expected = (
        level * np.cos(turn) + 0.026 * np.sin(turn),
        0.026 * np.cos(turn) - level * np.sin(turn),
        distance * math.sin(-0.2) + 0.1 * math.cos(-0.2),
    )
    assert np.allclose(found.points[0, :, 0].T, expected, atol=1e-4)


def test_an_ousters_file_gives_its_mode_its_beam_origin_and_its_imu(bench):
    path = saved(bench, "o.json")
    found = scan(bench, path)
    assert found.range.shape == (2, 512, 3)
    # The sweep starts backwards, and its beams start 15.8 mm that way.
    start = np.linalg.norm(found.points[0, 0] - (-0.0158, 0, 0), axis=1)
    assert start == pytest.approx(found.range[0, 0], abs=1e-4)
    X_SI = read_lidar_calibration(path).X_SI
    assert np.allclose(X_SI.position, (0.006, -0.012, -0.028))
    assert np.allclose(X_SI.rotation, np.eye(3))


@pytest.mark.parametrize(("window", "count"), [([10, 41], 32), ([500, 11], 24)])
def test_an_ousters_column_window_narrows_the_sweep(bench, window, count):
    text = json.dumps(json.loads(OUSTER) | {"data_format": {"column_window": window}})
    x, y, _ = scan(bench, saved(bench, "o.json", text)).points[0, :, 1].T
    expected = 180 - (window[0] + np.arange(count)) * 360 / 512 + 1.0
    assert np.abs((np.degrees(np.arctan2(y, x)) - expected + 180) % 360 - 180).max() < 0.01


def test_a_file_without_a_firing_rate_draws_a_warning(bench):
    sensor = {"type": "lidar", "parent": "e", "rate": 10, "calibration": {"file": "h.csv"}}
    saved(bench, "h.csv")
    with pytest.warns(UserWarning, match="360 columns; set horizontal"):
        Simulation(bench.write({"e": {}}, {"s": sensor}))


def test_a_file_replaces_the_lasers_of_a_device_and_keeps_the_rest(bench):
    sensor = {"device": "os1_64", "calibration": {"file": str(saved(bench, "h.csv"))}}
    found = bench.one(sensor, others={"room": box([10] * 3)}, duration=0.1)
    assert found.range.shape == (1, 1024, 3)
    assert found[0].calibration_revision == "h.csv"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("h.csv", HESAI.replace("\n", "\r\n"), "utf-8-sig"),
        ("h.csv", HESAI.replace(",", ";").replace(".", ","), "utf-16"),
        ("h.csv", "Unit 12, für das Dach\n\n" + HESAI, "cp1252"),
        ("h.csv", "Azimuth,Laser id,Elevation\n0,3,-25\n-1.25,1,14.5\n3.5,2,.5\n", "utf-8"),
        ("v.yaml", VELODYNE.replace("num_lasers: 2", "num_lasers: '2'"), "utf-8-sig"),
        ("v.yaml", VELODYNE.replace("0.03", "3e-2"), "utf-16"),
        ("o.json", OUSTER.replace("\n", "\r\n"), "utf-16"),
    ],
)
def test_files_load_the_same_however_they_were_saved(bench, name, text, encoding):
    plain = read_lidar_calibration(saved(bench, name)).lasers
    other = read_lidar_calibration(saved(bench, name, text, encoding)).lasers
    assert all(map(np.array_equal, plain, other))


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "cause"),
    [
        ("v.yaml", "vert_correction: 0.1", "vert_correction: 15", 2, "radians, not 15"),
        ("v.yaml", ", rot_correction: -0.05", "", 2, "'rot_correction' is required"),
        ("v.yaml", "laser_id: 0", "laser_id: 1", 3, "used twice"),
        ("v.yaml", "num_lasers: 2", "num_lasers: 16", 5, "the file lists 2"),
        ("v.yaml", VELODYNE, "<boost_serialization/>", 1, "gen_calibration.py"),
        ("v.yaml", VELODYNE, "", 1, "empty"),
        ("o.json", "3.1, ", "", 3, "has 2 entries"),
        ("o.json", "10.5", "null", 2, "not empty"),
        ("o.json", "512x20", "fast", 4, "such as 1024x10"),
        ("o.json", "[-1, 0, 0, 0,", "[-2, 0, 0, 0,", 7, "a rotation"),
        ("o.json", "15.8,", "15.8", 6, "not valid JSON"),
        ("h.csv", "2,0.5,3.5\n", "", 3, "missing or repeated"),
        ("h.csv", "14.5", "145", 2, "impossible"),
        ("h.csv", "3.5", "n/a", 3, "'n/a'"),
        ("h.csv", "Elevation", "Height", 2, "Channel, Elevation and Azimuth"),
    ],
)
def test_a_malformed_file_does_not_compile(bench, name, old, new, line, cause):
    saved(bench, name, OWN[name].replace(old, new))
    sensor = {"type": "lidar", "parent": "e", "rate": 10, "calibration": {"file": name}}
    message = bench.error({"e": {}}, {"s": sensor})
    assert f"{name}:{line}" in message
    assert cause in message


@pytest.mark.slow
@given(st.sampled_from(sorted(OWN)), st.data())
def test_a_damaged_file_loads_usable_lasers_or_is_refused_by_name(bench, name, data):
    text = OWN[name]
    for _ in range(20):
        start = data.draw(st.integers(0, len(text)))
        patch = data.draw(st.sampled_from(["", "-", "9e999", "[", "{", ",", "\n", "true", "~"]))
        path = saved(
            bench, name, text[:start] + patch + text[start + data.draw(st.integers(0, 9)) :]
        )
        try:
            lasers, refusal = read_lidar_calibration(path).lasers, None
        except InputError as error:
            lasers, refusal = None, str(error)
        assert name in refusal if refusal else all(np.isfinite(part).all() for part in lasers)


@pytest.mark.parametrize(
    ("count", "lowest_deg", "period_us", "delays_us"),
    [
        (16, -15, 55.296, {0: 0, 1: 2.304, 15: 34.56}),
        (32, -30.67, 46.08, {1: 1.152, 2: 2.304, 31: 35.712}),
        (32, -25, 55.296, {1: 0, 2: 2.304, 31: 34.56}),
        (128, -25, 53.3, {7: 0, 8: 2.665, 63: 18.655, 64: 23.985, 127: 42.64}),
    ],
    ids=["VLP-16", "HDL-32E", "VLP-32C", "VLS-128"],
)
def test_a_velodyne_model_has_its_firing_times(bench, count, lowest_deg, period_us, delays_us):
    elevations = np.radians(np.linspace(lowest_deg, 10, count)).tolist()
    lasers = [{"vert_correction": angle, "rot_correction": 0} for angle in elevations]
    path = saved(bench, "v.yaml", json.dumps({"lasers": lasers}))
    delays = read_lidar_calibration(path).lasers.delay[list(delays_us)]
    assert delays * 1e6 == pytest.approx(list(delays_us.values()))
    turn = {"rate_hz": pytest.approx(1e6 / period_us), "min_deg": -180, "max_deg": 180}
    assert LidarSettings.calibration_keys(path)["horizontal"] == turn


def test_an_ousters_rows_of_zeros_are_no_lasers(bench):
    angles = {"beam_altitude_angles": [9, 0, 0, 0, -9], "beam_azimuth_angles": [3, 0, 1, 0, -3]}
    lasers = read_lidar_calibration(saved(bench, "o.json", json.dumps(angles))).lasers
    assert lasers.elevation_deg.tolist() == [9, 0, -9]
    assert lasers.azimuth_deg.tolist() == [-3, -1, 3]


def test_an_ousters_beam_transform_comes_before_its_beam_origin(bench):
    transform = [1, 0, 0, 20, 0, 1, 0, 0, 0, 0, 1, 7, 0, 0, 0, 1]
    text = json.dumps(json.loads(OUSTER) | {"beam_to_lidar_transform": transform})
    lasers = read_lidar_calibration(saved(bench, "o.json", text)).lasers
    assert lasers.offset[0] == pytest.approx((0.02, 0, 0.007))
