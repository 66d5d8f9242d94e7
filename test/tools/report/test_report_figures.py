"""The report's numbers, on scenarios whose answers are known."""

import math
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.recorder import Recorder
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.plotting import extremes
from bm_sensors.tools.report.map_plot import Map
from bm_sensors.tools.report.scans import Scan, ScanSamples, scan_figure
from bm_sensors.tools.report.sensor_summary import FIXES
from bm_sensors.tools.report.signal_plots import error_of
from bm_sensors.tools.report.summary import summarise

IMU = {"type": "imu", "parent": "body", "rate": 100}
ROOM = {"body": {}, "room": {"shape": {"sphere": 3}}}
WHEELS = {"radius": 0.1, "separation": 0.5}


def only(folder):
    (sensor,) = summarise(Recording(folder)).sensors
    return sensor


def test_the_table_gives_rate_latency_and_loss(recorded, reported):
    imu = IMU | {"latency": {"mean": 0.025}, "dropout": {"every": 4}, "topic": "/a/b/data"}
    page = reported(recorded(sensors={"imu": imu}, start_time=1_900_000_000.5))
    assert page.rows["imu"] == ["imu", "100 Hz", "75 Hz", "25.00 ms", "25 (25 %)", "0"]
    assert "/a/b/data" in page.text
    assert "stamp 1900000000.5 s" in page.text


@pytest.mark.parametrize("with_truth", [True, False])
def test_losses_at_the_start_and_the_end_count(recorded, with_truth):
    folder = recorded(sensors={"imu": IMU | {"dropout": {"schedule": [[0, 0.095], [0.795, 1]]}}})
    if not with_truth:
        shutil.rmtree(folder / "truth")
    timing = only(folder).timing
    assert (timing.expected, timing.lost, timing.longest_gap) == (100, 30, 20)
    assert (timing.gaps / 1e9).tolist() == [[0, 0.1], [0.8, 1]]


@pytest.mark.parametrize("with_truth", [True, False])
def test_nothing_is_lost_to_phase_integration_or_the_drain(recorded, with_truth):
    sensors = {
        "fast": IMU | {"rate": 1000},
        "late": IMU | {"rate": 3, "latency": {"mean": 0.503}},
        "odd": IMU | {"rate": 30, "phase": 0.25, "integration_time": 0.03},
        "thirds": IMU | {"rate": 3, "integration_time": 0.333333333},
        "unborn": IMU | {"phase": 5},
    }
    folder = recorded(sensors=sensors)
    if not with_truth:
        shutil.rmtree(folder / "truth")
    timings = [sensor.timing for sensor in summarise(Recording(folder)).sensors]
    assert [timing.expected for timing in timings] == [1000, 3, 22, 3, 0]
    assert [timing.lost for timing in timings] == [0] * 5


def test_latency_counts_from_the_end_of_capture(recorded):
    imu = IMU | {"rate": 10, "integration_time": 0.05, "latency": {"mean": 0.02}}
    assert only(recorded(sensors={"imu": imu})).timing.latency == pytest.approx([0.02] * 10)


def test_messages_in_flight_when_a_run_stops_are_not_lost(recorded):
    timing = only(recorded(sensors={"imu": IMU | {"latency": {"mean": 0.105}}}, stop_at=0.5)).timing
    assert (timing.delivered, timing.lost) == (40, 0)


def test_each_run_between_resets_is_counted(tmp_path):
    path = tmp_path / "scenario.yaml"
    path.write_text(
        "{version: 1, duration: 1, entities: {body: {}}, sensors:"
        " {imu: {type: imu, parent: body, rate: 10, dropout: {schedule: [[0, 0.15]]}}}}"
    )
    folder = tmp_path / "out"
    engine = Engine(compile_scenario(path), codec=codec_in_use())
    recorder = Recorder(folder, engine)
    engine.add_sink(recorder)
    for step in range(145):
        if step == 45:
            engine.reset()
        engine.step()
    recorder.close(engine.clock, finished=True)
    timing = only(folder).timing
    assert (timing.expected, timing.lost) == (5 + 10, 2 + 2)


def test_invalid_rays_are_counted(recorded):
    scan = {"type": "lidar", "parent": "body", "rate": 5, "dropout": {"measurement": {"every": 10}}}
    cloud = scan | {"vertical": {"samples": 2, "min_deg": -5, "max_deg": 5}}
    cloud, scan = summarise(
        Recording(recorded(entities=ROOM, sensors={"a": cloud, "b": scan}))
    ).sensors
    assert scan.ray_shares() == {"returned": 0.9, "no return": 0, "too near": 0, "invalid": 0.1}
    assert cloud.ray_shares()["returned"] == pytest.approx(0.9)
    for sensor in (cloud, scan):
        assert sensor.timing.invalid == 5
        assert np.linalg.norm(sensor.scan.points, axis=1) == pytest.approx(3, abs=2e-3)


def test_the_error_from_the_ideal_signal_is_the_bias(recorded):
    imu = IMU | {"calibration": {"bias": {"gyro": [0.1, 0, -0.2]}}, "dropout": {"every": 2}}
    sensor = only(recorded(sensors={"imu": imu}, ideal=True))
    gyro = sensor.signals[0]
    error = error_of(gyro, sensor.ideal[gyro.quantity])
    assert error.values == pytest.approx(np.tile((0.1, 0, -0.2), (50, 1)))


def test_the_map_draws_fixes_where_the_receiver_is_in_a_turned_world(recorded):
    folder = recorded(
        georeference={"latitude_deg": 48, "longitude_deg": 11, "heading_deg": 30},
        entities={"body": {"pose": {"xyz": [100, -200, 5]}}},
        sensors={"gps": {"type": "gnss", "parent": "body", "rate": 1}},
    )
    lines = Map(summarise(Recording(folder))).draw(Figure().add_subplot())
    assert lines["fixes of gps"].get_xydata()[0] == pytest.approx((100, -200), abs=1e-2)


def test_fixes_are_metres_in_the_world_frame(recorded):
    folder = recorded(
        georeference={"latitude_deg": -33, "longitude_deg": 179.9999, "altitude": 20},
        entities={"body": {"pose": {"xyz": [100, -200, 5]}}},
        sensors={"gps": {"type": "gnss", "parent": "body", "rate": 1}},
    )
    assert only(folder).signal(FIXES).values[0] == pytest.approx((100, -200, 5), abs=1e-3)


def test_each_robots_odometry_starts_at_its_true_pose(recorded, reported):
    def robot(xyz, yaw, odometry):
        motion = {"type": "drive", "wheels": WHEELS, "odometry": odometry}
        commands = [{"t": 0, "linear": 1}, {"t": 2}]  # 2 m, since both ramps take 1 s
        return {"pose": {"xyz": xyz, "rpy": [0, 0, yaw]}, "motion": motion | {"commands": commands}}

    entities = {
        "a": robot([5e5, 5e6, 0], 2.0, {"radius": 0.11, "topic": "wheel/estimate"}),
        "b": robot([5e5 + 4, 5e6, 0], -1.0, {}),
    }
    page = reported(recorded(entities=entities, duration=3.5, step=0.5))
    assert page.rows["a"][1:] == ["2.20 m", "0.200 m", "+0.00°"]
    assert page.rows["b"][1:] == ["2.00 m", "0.000 m", "+0.00°"]


def test_a_wrong_wheel_separation_is_a_heading_error(recorded):
    motion = {"type": "drive", "wheels": WHEELS, "odometry": {"separation": 0.625}}
    motion["commands"] = [{"t": 0, "angular": 1}, {"t": 1}]  # 1 rad, of which it believes 0.8
    (paths,) = summarise(Recording(recorded(entities={"a": {"motion": motion}}, duration=2))).paths
    assert paths.drift().heading == pytest.approx(-0.2, abs=1e-6)


def test_decimation_keeps_spikes_and_gaps():
    values = np.sin(np.arange(1_000_003) / 1000)
    values[[123_457, 123_458, 777_777, 1_000_001]] = 50, -50, math.nan, 9
    rows = extremes(values)
    assert {0, 123_457, 123_458, 777_777, 1_000_001, 1_000_002} <= set(rows.tolist())
    assert len(rows) < 5000


def test_the_scan_shown_has_returns_and_is_from_near_the_middle():
    sample = ScanSamples()
    for stamp in range(3000):
        count = stamp % 3
        sample.offer(stamp, np.ones((3, count)), np.ones(count), flat=True)
    assert len(sample.middle().points)
    assert 1000 < sample.middle().stamp < 2000


def test_scalar_sensors_are_plotted_in_their_units(recorded):
    body = {"battery": {"capacity_ah": 2, "voltage": 12, "loads": {"lamp": {"power": 6}}}}
    own = {"magnetometer": {"earth_field": [2e-5, 0, 0]}, "gas": {"gas": "co2"}}
    kinds = ("battery", "power", "temperature", "pressure", "humidity", *own)
    sensors = {k: {"type": k, "parent": "body", "rate": 2, **own.get(k, {})} for k in kinds}
    records = summarise(Recording(recorded(entities={"body": body}, sensors=sensors))).sensors
    shown = {(s.quantity.unit, round(s.values[0, 0], 6)) for r in records for s in r.signals}
    electrical = {("V", 12), ("A", -0.5), ("Ah", 2), ("A", 0.5), ("W", 6), ("µT", 20)}
    assert shown == electrical | {("°C", 15), ("Pa", 101_325), ("1", 0.5), ("ppm", 425)}


@pytest.mark.parametrize(("intensity", "colour_bars"), [((0, 0), 0), ((1, 1), 1)])
def test_a_scan_is_bright_and_has_a_colour_bar_only_with_intensities(intensity, colour_bars):
    figure = scan_figure(Scan(0, np.eye(3)[:2], np.array(intensity, float), flat=True))
    [dots] = figure.axes[0].collections
    assert len(figure.axes) == 1 + colour_bars
    assert (dots.to_rgba(dots.get_array())[:, :3].mean(axis=1) > 0.5).all()
