"""The report of sensors that have clocks, that events trigger, or that detect entities."""

import json
import math
import shutil

import numpy as np
import pytest

from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.recorder import Recorder
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.report.landmarks import landmarks
from bm_sensors.tools.report.map_plot import Map
from bm_sensors.tools.report.signal_plots import error_of
from bm_sensors.tools.report.summary import summarise

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning"),
    pytest.mark.slow,
]

IMU = {"type": "imu", "parent": "body", "rate": 10, "latency": {"mean": 0.025}}
RADIO = {"type": "radio", "band_hz": [2.3e9, 2.5e9]}
FLIGHT = 1000 / 299_792_458  # s, from the tower
POWER = 20 - 20 * math.log10(4 * math.pi * 1000 * 2.4e9 / 299_792_458)


def at(*xyz, **keys):
    return {"pose": {"xyz": list(xyz)}, **keys}


def moving(*velocity):
    return {"motion": {"type": "constant", "velocity": list(velocity)}}


def link(clock=None, **receiver):
    """A tower 1 km away sends ten beacons a second, from 0.05 s on."""
    tower = at(1000, 0, 0, clock={"stratum": 0})
    beacon = RADIO | {"parent": "tower", "beacon_rate": 10, "phase": 0.05}
    return {
        "entities": {"body": {"clock": clock} if clock else {}, "tower": tower},
        "sensors": {"rx": RADIO | {"parent": "body"} | receiver, "tx": beacon},
    }


def sensors_of(folder):
    return {sensor.capability.name: sensor for sensor in summarise(Recording(folder)).sensors}


@pytest.mark.parametrize("with_truth", [True, False])
@pytest.mark.parametrize("offset", [-50, 1.7e9])
def test_a_clock_changes_no_figure_of_a_periodic_sensor(recorded, with_truth, offset):
    imu = IMU | {"integration_time": 0.05, "dropout": {"every": 5}}
    body = {"clock": {"offset": offset, "drift_ppm": 1e5}}
    folder = recorded(entities={"body": body}, sensors={"imu": imu})
    if not with_truth:
        shutil.rmtree(folder / "truth")
    sensor = sensors_of(folder)["imu"]
    assert (sensor.timing.expected, sensor.timing.lost, sensor.timing.rate) == (10, 2, 8)
    assert sensor.timing.latency.tolist() == [0.025] * 8
    assert (sensor.signals[0].stamps / 1e8).tolist() == [0, 1, 2, 3, 5, 6, 7, 8]


def test_a_clocked_sensors_ideal_signal_and_scan_are_in_simulated_time(recorded):
    entities = {"body": {"clock": {"offset": -3}}, "room": {"shape": {"sphere": 3}}}
    imu = IMU | {"calibration": {"bias": {"gyro": 0.1}}, "dropout": {"every": 2}}
    scan = {"type": "lidar", "parent": "body", "rate": 1, "phase": 0.25, "integration_time": 0.5}
    found = sensors_of(recorded(entities=entities, sensors={"imu": imu, "scan": scan}, ideal=True))
    gyro = found["imu"].signals[0]
    ideal = found["imu"].ideal[gyro.quantity]
    assert (ideal.stamps / 1e8).tolist() == list(range(10))
    assert error_of(gyro, ideal).values == pytest.approx(np.full((5, 3), 0.1))
    assert found["scan"].scan.stamp == 250_000_000


@pytest.mark.parametrize("encoders", [True, False])
def test_a_clock_adds_no_drift_to_odometry(recorded, encoders):
    motion = {"type": "drive", "wheels": {"radius": 0.1, "separation": 0.5}}
    body = {"motion": motion | {"commands": [{"t": 0, "linear": 1}]}, "clock": {"offset": -0.5}}
    wheels = {"type": "encoder", "parent": "body", "rate": 50, "latency": {"mean": 0.1}}
    folder = recorded(entities={"body": body}, sensors={"wheels": wheels} if encoders else {})
    assert summarise(Recording(folder)).paths[0].drift().distance < 1e-3


def test_a_reset_is_found_from_clocked_sensors_alone(tmp_path):
    path, folder = tmp_path / "scenario.yaml", tmp_path / "out"
    keys = link({"offset": -7})
    keys["sensors"]["imu"] = IMU
    path.write_text(json.dumps({"version": 1, "duration": 1} | keys))
    engine = Engine(compile_scenario(path), codec=codec_in_use())
    recorder = Recorder(folder, engine)
    engine.add_sink(recorder)
    for step in range(144):
        if step == 44:
            engine.reset()
        engine.step()
    recorder.close(engine.clock, finished=True)
    summary = summarise(Recording(folder))
    imu, radio, _ = (sensor.timing for sensor in summary.sensors)
    assert summary.episode_starts == [0, 450_000_000]  # a reset skips a step
    assert imu.latency.tolist() == [0.025] * (5 + 10)
    assert (imu.lost, radio.delivered, radio.lost) == (0, 4 + 10, 0)


def test_a_radios_loss_comes_from_the_gaps_in_its_sequence(recorded, reported):
    page = reported(recorded(**link(latency={"mean": 0.02}, dropout={"every": 4}), ideal=True))
    assert page.rows["rx"] == ["radio", "events", "8 Hz", "20.00 ms", "2 (20 %)", "0"]
    assert page.rows["from tx"] == ["8", "0.05 s", "0.95 s", *[f"{POWER:.1f} dBm"] * 2]
    assert "It received nothing." in page.text


@pytest.mark.parametrize("offset", [-0.3, 0.01, 0.3])
def test_a_radios_latency_is_right_across_the_step_that_it_causes(recorded, offset):
    clock = {"offset": offset, "drift_ppm": 5000, "sync": {"radio": "rx"}}
    timing = sensors_of(recorded(**link(clock, latency={"mean": 0.123})))["rx"].timing
    assert timing.latency == pytest.approx([0.123] * 10, abs=5e-9)
    assert timing.stamps / 1e9 == pytest.approx(0.05 + FLIGHT + np.arange(10) / 10, abs=5e-9)


@pytest.mark.parametrize(
    ("keys", "latency"), [({"latency": {"mean": 0.02}}, "unknown"), ({}, "0.00 ms")]
)
def test_without_truth_a_clocked_radios_latency_is_unknown_unless_it_has_none(
    recorded, reported, keys, latency
):
    folder = recorded(**link({"offset": 3}, **keys))
    shutil.rmtree(folder / "truth")
    page = reported(folder)
    assert page.rows["rx"][2:5] == ["10 Hz", latency, "0"]
    assert ("cannot be known" in page.text) == (latency == "unknown")
    assert "clock of body" not in page.rows


def test_a_clocks_true_error_is_listed(recorded, reported):
    body = {"clock": {"offset": -0.005, "drift_ppm": 1000, "stratum": 3}}
    row = reported(recorded(entities={"body": body})).rows["clock of body"]
    assert row == ["-4.990 ms", "-4.990 ms", "-4.000 ms", "-4.000 ms", "3", "3"]


@pytest.mark.parametrize(
    ("dropout", "figures"),
    [({}, ["3 Hz", "0.00 ms", "0"]), ({"schedule": [[0.4, 1]]}, ["2 Hz", "0.00 ms", "1 (33.3 %)"])],
)
def test_line_of_sight_counts_its_pulses_and_its_events(recorded, reported, dropout, figures):
    """The visitor comes within 10 m at 0.25 s: an event at 0.3 s, between pulses at 0 and 0.5 s."""
    sensors = {
        "near": {"type": "proximity", "parent": "body", "rate": 10, "max_range": 10},
        "sight": {"type": "line_of_sight", "parent": "body", "rate": 2, "input": "near"},
    }
    sensors["sight"]["dropout"] = dropout
    entities = {"body": {}, "visitor": at(11, 0, 0) | moving(-4, 0, 0)}
    page = reported(recorded(entities=entities, sensors=sensors))
    assert page.rows["sight"][1:5] == ["2 Hz + events", *figures]
    assert page.rows["visitor"][1:3] == ["1", "0.30 s"]


def test_strength_has_a_gap_while_an_entity_is_hidden(recorded):
    """The line to the walker crosses the screen's 2 m while the walker is within 2 m of y = 0."""
    walker = at(20, -4.5, 0, signatures={"visual": {"base": 1}}) | moving(0, 10, 0)
    entities = {"body": {}, "walker": walker, "screen": at(10, 0, 0, shape={"box": [0.01, 2, 2]})}
    eye = {"type": "signature", "parent": "body", "rate": 10, "domain": "visual"}
    sensor = sensors_of(recorded(entities=entities, sensors={"eye": eye}))["eye"]
    y = np.arange(10) - 4.5
    expected = np.where(np.abs(y) > 2, 1000 / np.hypot(20, y), np.nan)
    assert sensor.signals[0].values[:, 0] == pytest.approx(expected, nan_ok=True)
    assert [(s.name, s.messages, s.spells) for s in sensor.targets] == [("walker", 6, 2)]


def test_a_crowd_is_plotted_in_part(recorded, reported):
    entities = {"body": {}} | {f"e{index:02}": at(1, index, 0) for index in range(40)}
    near = {"type": "proximity", "parent": "body", "rate": 2, "max_range": 100}
    page = reported(recorded(entities=entities, sensors={"near": near}, ideal=True))
    assert "The 8 most frequent of 40" in page.text and "10 more are not listed" in page.text


def test_entity_coding_and_beam_names_stay_text(recorded, reported, rewrite):
    coding, name = r"<b>$\nosuchcommand$", "<script>&amp;"
    beam = {"frequency_hz": 9.4e9, "power_dbm": 60, "azimuth_deg": 10, "azimuth_width_deg": 90}
    lamp = at(0, 0, -2, signatures={"radar": {"base": 1}})
    sensors = {
        "diode": {"type": "light_detector", "handler": "ir", "codings": [coding, "_x"]},
        "radar": {"type": "signature", "domain": "radar"},
    }
    sensors["radar"]["emitter"] = {"name": name, "beams": {"<i>": beam}}
    folder = recorded(
        light_handlers={"ir": {}},
        entities={"body": {}, "lamp": lamp},
        sensors={key: {"parent": "body", "rate": 2} | sensor for key, sensor in sensors.items()},
    )
    # A scenario cannot give an entity such a name, but a bag from elsewhere can.
    rewrite(folder / "measurements", lambda data: data.replace(b"lamp\0", b"<u>$\0"))
    page = reported(folder)
    assert not page.tags & {"script", "b", "i", "u"}
    assert name in page.text and page.rows["<u>$"][-1] == "500"
    assert page.rows["<i>"] == ["9.4 GHz", "60 dBm", "10° ± 45°", "0° ± 90°", "continuous", "–"]
    assert sensors_of(folder)["diode"].signals[0].quantity.labels == (coding, "_x")


@pytest.mark.parametrize("size", [2, 4000])
def test_the_map_holds_every_point_at_the_scenes_own_scale(recorded, size):
    entities = {"a": {}, "b": at(size, 0, 0), "c": at(0, size / 2, 0, parent="b")}
    summary = summarise(Recording(recorded(entities=entities)))
    places = {place.name: place.position.tolist() for place in landmarks(summary)}
    assert places == {"a": [0, 0, 0], "b": [size, 0, 0], "c": [size, size / 2, 0]}
    plan = Map(summary)
    assert size < plan.view.width < 1.5 * size
    assert {text.get_text() for text in plan.figure().axes[0].texts} == set(entities)


def test_a_satellite_gets_a_map_of_its_own(recorded):
    entities = {"rover": moving(5, 0, 0), "satellite": at(-2e5, 0, 4e5) | moving(7600, 0, 0)}
    summary = summarise(Recording(recorded(entities=entities)))
    assert Map(summary).remote == {"satellite"}
    assert Map(summary).view.width < 10 < 2e5 < Map(summary, wide=True).view.width
