"""`Recording` gives a run's settings, sensors and motion from its folder alone."""

import math
import shutil

import numpy as np
import pytest
from scenarios import ROOT, Bench

from bm_sensors.core.errors import InputError
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.settings import read_scenario
from bm_sensors.scenario.compiler import compile_scenario

ENTITIES = {
    "room": {"shape": {"mesh": "room.obj"}},
    "cart": {
        "pose": {"xyz": [1, 0, 1], "rpy_deg": [0, 0, 90]},
        "motion": {"type": "constant", "velocity": [2, 0, 0]},
        "clock": {"drift_ppm": 20},
    },
    "mast": {"parent": "cart", "pose": {"xyz": [0.5, 0, 0]}},
}
SENSORS = {
    "imu": {"type": "imu", "parent": "mast", "rate": 20, "noise": {"gyro": {"density": 1e-3}}},
    "fixed": {"type": "imu", "parent": "room", "rate": 10},
}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """It has been moved, and the files that it was made from are gone."""
    inputs, elsewhere = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("elsewhere")
    shutil.copy(ROOT / "test" / "room.obj", inputs)
    path = Bench(inputs).write(ENTITIES, SENSORS, duration=0.2, step=0.05, start_time=7)
    record(compile_scenario(path), inputs / "out")
    (inputs / "out").rename(elsewhere / "out")
    shutil.rmtree(inputs)
    return Recording(elsewhere / "out")


def test_it_describes_the_run_without_its_inputs(recording):
    recording.verify()
    assert recording.manifest.finished
    assert set(recording.scenery.entity) == {"room"}
    assert recording.entities["mast"].parent == "cart"
    assert recording.sensors["imu"].settings.noise["gyro"].density == [1e-3]
    settings = recording.settings
    assert settings.start_pose("mast").position == pytest.approx((1, 0.5, 1))
    assert (settings.clock_of("imu"), settings.clock_of("fixed")) == ("cart", None)


def test_true_motion_is_known_between_steps(recording):
    [imu] = recording.sensors["imu"].placements
    motion = recording.read_motion([imu.body])
    assert [(each.start, each.end) for each in motion.episodes] == [(7e9, 7.2e9)]
    state = motion.state(imu.body, imu.true, np.array([7_123_000_000]))
    assert state.position[0] == pytest.approx((1, 0.5 + 2 * 0.123, 1))
    assert math.hypot(*state.velocity[0]) == pytest.approx(2)


def test_measurements_need_no_truth(recording, tmp_path):
    shutil.copytree(recording.folder, tmp_path / "out", ignore=shutil.ignore_patterns("truth"))
    public, messages = Recording(tmp_path / "out"), []
    public.measurement_bag().play(lambda topic: messages.append if topic.name == "/imu" else None)
    assert (public.has_truth, len(messages)) == (False, 4)
    with pytest.raises(InputError, match="cannot be read"):
        public.verify()


def test_stored_settings_of_another_release_open(tmp_path):
    (tmp_path / "s.yaml").write_text("{crowd: 3, entities: {a: null, b: {wings: 2, clock: {}}}}")
    entities = read_scenario(tmp_path / "s.yaml").entities
    assert (entities["a"].clock, entities["b"].clock.drift_ppm) == (None, 0)


@pytest.mark.parametrize("text", ["", "[1]", "entities: 3", "entities: {a: {parent: a/link}}"])
def test_stored_settings_that_make_no_sense_are_damage(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match="damaged"):
        read_scenario(tmp_path / "s.yaml")


def test_a_scenario_file_in_place_of_a_recording_is_explained(bench):
    with pytest.raises(InputError, match="give the folder that a run was recorded in"):
        Recording(bench.write({"e": {}}))
