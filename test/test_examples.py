"""The perception examples: their stories, their markers and their rviz configurations."""

import math
from collections import defaultdict
from functools import cache
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from ruamel.yaml import YAML

from bm_sensors.core.resources import demo_scenario
from bm_sensors.recording.bag import Bag
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.report.page import write_report
from bm_sensors.tools.report.summary import summarise

pytestmark = pytest.mark.slow
CONFIG = demo_scenario().parent
# The lines that each sensor draws at some time.
VEHICLES = {"scout", "truck"}
LINES = {
    "patrol": dict.fromkeys(("camera", "thermal", "microphone", "radar"), VEHICLES)
    | {"perimeter": {"scout"}, "guard": {"scout"}},
    "docking": {
        "homing": {"dock/left_lobe direct", "dock/right_lobe direct", "dock/lamp direct"},
        "proximity": {"robot/probe reflected"},
    },
    "satellite": {"receiver": {"beacon"}},
}
each_example = pytest.mark.parametrize("name", LINES)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    @cache
    def run(name):
        scenario, folder = compile_scenario(CONFIG / f"{name}.yaml"), tmp_path_factory.mktemp(name)
        record(scenario, folder, ideal=True)
        recording = summarise(Recording(folder))
        signals = {s.capability.name: s.signals[0] for s in recording.sensors if s.signals}
        return SimpleNamespace(
            scenario=scenario, folder=folder, clocks=recording.clocks, signals=signals
        )

    return run


def during(signal, label, begin, end):
    rows = (begin * 1e9 <= signal.stamps) & (signal.stamps <= end * 1e9)
    assert rows.any()
    return signal.values[rows, signal.quantity.labels.index(label)]


def seen(signal, label, begin, end):
    """Whether it is detected, with each unbroken spell told once."""
    return [state for state, _ in groupby(np.isfinite(during(signal, label, begin, end)).tolist())]


@each_example
def test_it_compiles_without_warnings_and_reports(example, name):
    assert not example(name).scenario.warnings
    page = write_report(example(name).folder).read_text(encoding="utf-8")
    assert all(f'id="sensor-{sensor}"' in page for sensor in LINES[name])


@each_example
def test_each_system_draws_its_lines_and_rviz_shows_them(example, name):
    drawn, scenario = defaultdict(set), example(name).scenario

    def subscribe(topic):
        def note(array):
            drawn[topic.name] |= {marker.ns for marker in array.markers if len(marker.points) > 1}

        return note if topic.type == "visualization_msgs/msg/MarkerArray" else None

    Bag(example(name).folder / "truth", closed=True).play(subscribe)
    assert drawn == {f"/truth/{sensor}/markers": lines for sensor, lines in LINES[name].items()}

    view = YAML(typ="safe").load(CONFIG / f"{name}.rviz")["Visualization Manager"]
    topics = {"/" + d["Topic"]["Value"]: d["Topic"] for d in view["Displays"] if "Topic" in d}
    assert view["Global Options"]["Fixed Frame"] == "world"
    assert topics.pop("/truth/markers")["Durability Policy"] == "Transient Local"
    assert set(topics) == set(drawn)
    frames = {frame for d in view["Displays"] for frame in d.get("Frames", ())} - {"All Enabled"}
    assert frames <= {scenario.frames.name(link) for link in scenario.model.links()}


def test_the_ridge_hides_the_patrol_from_all_but_the_microphone(example):
    signals = example("patrol").signals
    for sensor in ("camera", "thermal", "radar"):
        assert seen(signals[sensor], "truck", 5, 30) == [True, False, True]
    assert seen(signals["microphone"], "truck", 5, 30) == [True]


def test_rain_and_the_stopped_engine_leave_the_truck_to_heat_and_radar(example):
    signals = example("patrol").signals
    assert seen(signals["camera"], "truck", 30, 50) == [True, False]
    assert seen(signals["radar"], "truck", 30, 50) == [True]
    assert seen(signals["microphone"], "truck", 35, 39.9) == [True]
    assert seen(signals["microphone"], "truck", 40, 50) == [False]
    cooled = 0.4 * 1.2 * 1000 / math.dist((190, 320, 1.7), (0, 0, 11))
    assert during(signals["thermal"], "truck", 40, 50) == pytest.approx(cooled)


def test_the_barn_hides_the_scout_from_the_guard_but_not_from_the_perimeter(example):
    signals = example("patrol").signals
    assert seen(signals["perimeter"], "scout", 0, 50) == [False, True]
    assert seen(signals["guard"], "scout", 0, 50) == [False, True, False, True]


def test_the_codings_lead_the_robot_in_until_the_cat_cuts_them(example):
    homing = example("docking").signals["homing"]
    assert during(homing, "left", 0, 1).min() > 0.1
    assert during(homing, "right", 0, 1) == pytest.approx(0, abs=0.01)
    for coding in ("left", "right"):
        # 0.79 m from the dock, and 20° off each lobe's axis.
        assert during(homing, coding, 7, 7.5) == pytest.approx(0.6 / 0.79**2, abs=0.01)
        assert during(homing, coding, 8.2, 8.8) == pytest.approx(0, abs=0.01)
    assert (
        during(homing, "charging", 0, 14.4).max()
        < 0.01
        < during(homing, "charging", 14.5, 16).min()
    )


def test_the_proximity_sensor_sees_the_cat_and_then_the_dock(example):
    proximity = example("docking").signals["proximity"]
    clear, cat, dock = (during(proximity, "default", t, t)[0] for t in (7, 8.5, 15))
    assert 0 < 10 * clear < cat < dock


def test_the_rovers_clock_is_right_only_during_the_pass(example):
    """The cone's 15° reach 105 km along the track, so beacons 17 to 43 arrive."""
    rover = example("satellite").clocks[0]
    assert (example("satellite").signals["receiver"].stamps // 10**9).tolist() == [*range(17, 44)]
    t, drift = rover.stamps / 1e9, 80e-6
    expected = np.where(t < 17.15, 0.002 + drift * t, drift * (t - np.floor(t - 0.15).clip(max=43)))
    assert rover.error == pytest.approx(expected, abs=1e-4)  # the random walk is 5 µs/√s
    assert (rover.stratum == np.where((t > 17.15) & (t < 53.15), 1, 16)).all()
