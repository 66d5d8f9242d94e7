"""`evaluate` passes nothing that it could not check, and leaves no earlier verdict behind."""

import json
import math
import os
import re
import shutil
import struct
from xml.etree import ElementTree

import pytest
import scenarios
from scenarios import Bench, box, drive
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.core.frames import Pose
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.messages.topics import TF_MESSAGE, TopicSpec
from bm_sensors.recording.offline import record
from bm_sensors.recording.recorder import Recorder
from bm_sensors.recording.recovery import recover
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.evaluate.checks import evaluate_folder
from bm_sensors.tools.sweep.folder import SweepFolder
from bm_sensors.tools.sweep.plan import plan_runs

CODEC = codec_in_use()
ROVER = {"rover": {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0))}}
CLEAR = {"rover": {"no_contact": True}}
SCREEN = """<sdf version="1.9"><model name="screen"><static>true</static><link name="cloth">
<pose>0.6 0 1 0 0 0</pose><visual name="v"><geometry><box><size>0.1 4 2</size></box></geometry>
</visual></link></model></sdf>"""


def recorded(folder, entities, sensors=None, **top):
    path = Bench(folder).write(entities, sensors, **{"duration": 0.3, "step": 0.05} | top)
    record(compile_scenario(path, threads=1), folder / "out")
    return folder / "out"


def open_ended(folder, entities, steps=4, said=lambda truth, emissions: (), **top):
    """A recorder, as a live run has it. `said` gives what the user's topics carry after a step."""
    scenario = compile_scenario(Bench(folder).write(entities, step=0.05, **top), threads=1)
    engine, sink = Engine(scenario, codec=CODEC), ListSink(lambda spec: False)
    recorder = Recorder(folder / "out", engine)
    engine.add_sink(recorder)
    engine.add_sink(sink)
    for _ in range(steps):
        truth = engine.step()
        for spec, data in said(truth, sink.take()[0].messages):
            recorder.write_user(spec, truth.clock, data)
    return recorder, engine.time


def findings(folder, *sets):
    checks = evaluate_folder(folder, None, list(sets)).checks
    return {f"{check.subject} {check.name}": (check.passed, check.finding) for check in checks}


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("run"), ROVER, evaluate=CLEAR)


@pytest.fixture
def run(master, tmp_path):
    return shutil.copytree(master, tmp_path / "out")


@pytest.mark.parametrize(
    ("steps", "how", "passed", "finding"),
    [
        (4, {"stopped": True}, True, "0.2 s recorded"),
        (0, {"stopped": True}, False, "no step"),
        (4, {}, False, "failed after 0.2 s"),
        (4, {"failure": "no command came"}, False, "no command came"),
        (4, {"stopped": True, "failure": "lost the sensor imu"}, False, "lost the sensor imu"),
    ],
)
def test_a_run_without_a_duration_passes_only_if_it_was_stopped_in_good_order(
    tmp_path, steps, how, passed, finding
):
    recorder, end = open_ended(tmp_path, ROVER, steps, evaluate=CLEAR)
    recorder.close(end, False, **how)
    outcome = findings(tmp_path / "out")["run finished"]
    assert outcome[0] == passed and finding in outcome[1]


def test_each_run_between_resets_is_judged(tmp_path):
    path = Bench(tmp_path).write(ROVER, step=0.05, evaluate=CLEAR)
    scenario = compile_scenario(path, threads=1)
    engine = Engine(scenario, codec=CODEC)
    recorder = Recorder(tmp_path / "out", engine)
    engine.add_sink(recorder)
    for steps in (2, 3):
        for _ in range(steps):
            engine.step()
        engine.reset()
    recorder.close(engine.next_stamp, False, stopped=True)
    assert findings(tmp_path / "out") == {
        "run finished": (True, "0.25 s recorded"),
        "rover no_contact (run 1)": (True, "it touched nothing"),
        "rover no_contact (run 2)": (True, "it touched nothing"),
    }


def test_a_killed_run_fails_before_and_after_it_is_recovered(tmp_path):
    recorder, end = open_ended(tmp_path, ROVER, evaluate=CLEAR)
    killed = shutil.copytree(tmp_path / "out", tmp_path / "killed")
    recorder.close(end, False, stopped=True)
    assert findings(killed)["run finished"] == (False, "the recording was cut off after 0.2 s")
    recover(killed)
    outcome = findings(killed)["run finished"]
    assert not outcome[0] and "recovered" in outcome[1]


def test_an_older_run_without_a_duration_cannot_tell_and_so_fails(tmp_path):
    recorder, end = open_ended(tmp_path, ROVER, evaluate=CLEAR)
    recorder.close(end, False, stopped=True)
    manifest = json.loads((path := tmp_path / "out" / "manifest.json").read_text())
    del manifest["ending"], manifest["failure"]
    path.write_text(json.dumps(manifest))
    assert not findings(tmp_path / "out")["run finished"][0]


def test_truth_that_lacks_a_step_is_refused_and_truth_that_ends_early_fails(run, rewrite):
    def stamped(nanoseconds):
        return lambda data: b"" if data[4:12] == struct.pack("<iI", 0, nanoseconds) else data

    rewrite(run / "truth", stamped(300_000_000))
    assert "truth ends after 0.25 s" in findings(run)["run finished"][1]
    rewrite(run / "truth", stamped(100_000_000))
    with pytest.raises(InputError, match=r"the step after 0\.05 s is missing"):
        findings(run)


def test_a_true_path_that_is_not_finite_fails(tmp_path, rewrite):
    post = {"post": box((1, 1, 1), (0, 0, 7.5), motion={"type": "constant", "velocity": [1, 0, 0]})}
    out = recorded(tmp_path, post, evaluate={"post": {"no_contact": True}})
    height, nan = struct.pack("<d", 7.5), struct.pack("<d", math.nan)
    rewrite(out / "truth", lambda data: data.replace(height, nan))
    assert not findings(out)["post true path"][0]


def test_later_limits_that_could_not_fail_are_refused(tmp_path):
    ghost = re.sub("<collision.*?</collision>", "", scenarios.ROVER)
    (tmp_path / "ghost.urdf").write_text(ghost)
    entities = ROVER | {
        "ghost": {"urdf": "ghost.urdf", "pose": {"xyz": [0, 5, 0]}, "motion": drive()},
        "crate": box((1, 1, 1), (0, 9, 0), mass=1, motion={"type": "dynamics"}),
    }
    out = recorded(tmp_path, entities)
    for limit, cause in (
        ("ghost.no_contact=true", "has no collision shape"),
        ("crate.no_contact=true", "did not watch the contacts of 'crate'"),
        ("rover={no_contact: true, may_touch: [ghost/k]}", "unknown link 'k'"),
    ):
        with pytest.raises(InputError, match=cause):
            findings(out, f"evaluate.{limit}")
    assert findings(out, "evaluate.rover.no_contact=true")["rover no_contact"][0]


def test_a_fast_body_cannot_jump_a_thin_wall(tmp_path):
    dart = box((0.1, 0.1, 0.1), motion={"type": "constant", "velocity": [20, 0, 0]})
    entities = {"dart": dart, "sheet": box((0.02, 4, 4), (2.46, 0, 0))}
    out = recorded(tmp_path, entities, evaluate={"dart": {"no_contact": True}})
    # Its nose has 2.45 - 0.05 m to go.
    assert findings(out)["dart no_contact"] == (False, "dart/dart touched sheet/sheet at 0.12 s")


def test_driving_through_a_visible_wall_fails_unless_it_may_be_touched(tmp_path):
    (tmp_path / "screen.sdf").write_text(SCREEN)
    out = recorded(tmp_path, ROVER | {"screen": {"sdf": "screen.sdf"}}, duration=2)
    passed, finding = findings(out, "evaluate.rover.no_contact=true")["rover no_contact"]
    assert not passed and "passed through screen/" in finding
    allowed = findings(out, "evaluate.rover={no_contact: true, may_touch: [screen]}")
    assert allowed["rover no_contact"][0]


def test_open_truth_on_tf_is_not_taken_for_an_estimate(tmp_path):
    def echo(truth, emissions):
        return [(TopicSpec("/tf", TF_MESSAGE), e.data) for e in emissions if e.spec.topic == "/tf"]

    cart = {"cart": {"urdf": "rover.urdf", "motion": {"type": "constant", "velocity": [1, 0, 0]}}}
    recorder, end = open_ended(tmp_path, cart, said=echo, truth={"access": "open"})
    recorder.close(end, False, stopped=True)
    found = findings(tmp_path / "out", "evaluate.cart.estimates={frame: world, max_error: 1}")
    passed, finding = found["cart tf from world is published"]
    assert not passed and "no estimate" in finding


def test_one_pose_that_is_fitted_to_truth_shows_nothing(tmp_path):
    def once(truth, emissions):
        message = CODEC.transforms(truth.clock, [("map", "cart", Pose.from_rpy((99, 0, 0)))])
        return [(TopicSpec("/tf", TF_MESSAGE), CODEC.serialize(message))] * (truth.clock == 10**8)

    cart = {"cart": {"motion": {"type": "constant", "velocity": [1, 0, 0]}}}
    recorder, end = open_ended(tmp_path, cart, said=once)
    recorder.close(end, False, stopped=True)
    limit = "evaluate.cart.estimates={frame: map, align: fit, max_error: 1}"
    passed, finding = findings(tmp_path / "out", limit)["cart tf from map is published"]
    assert not passed and "one pose" in finding


def test_a_sweep_fails_for_each_run_that_it_lacks(master, tmp_path):
    shutil.copytree(master, tmp_path / "run_00001")
    SweepFolder(tmp_path, master, [], False, plan_runs(range(2), [], [])).write_index()
    assert {name: passed for name, (passed, _) in findings(tmp_path).items()} == {
        "run_00000/run finished": False,
        "run_00001/run finished": True,
        "run_00001/rover no_contact": True,
    }


def test_a_recording_in_a_sweeps_folder_is_not_passed_by_the_sweeps_runs(run):
    shutil.copytree(run, run.parent / "run_00000")
    (run.parent / "run_00000").rename(run / "run_00000")
    SweepFolder(run, run, [], False, plan_runs(range(1), [], [])).write_index()
    with pytest.raises(InputError, match="both a sweep and a recording"):
        findings(run)


def test_a_manifest_that_claims_a_longer_run_fails_and_one_without_its_ending_is_refused(run):
    path = run / "manifest.json"
    text = path.read_text()
    path.write_text(text.replace('"duration_ns": 3', '"duration_ns": 7'))
    assert findings(run)["run finished"] == (
        False,
        "truth ends after 0.3 s, short of the manifest's duration",
    )
    path.write_text(text.replace('"ending"', '"endinf"'))
    with pytest.raises(InputError, match="'ending' is missing"):
        findings(run)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("mistake", ["--limits=absent.yaml", "--set=seed=1", "--limts=x", "--set"])
def test_no_earlier_verdict_outlives_a_mistake(run, mistake, named):
    path = run.parent / "results" / "robot.xml" if named else run / "junit.xml"
    flags = ["--junit", path] if named else []
    assert cli("evaluate", run, *flags).exit_code == 0
    assert ElementTree.parse(path).getroot().get("errors") == "0"
    assert cli("evaluate", run, *flags, mistake).exit_code != 0
    assert not path.exists() or ElementTree.parse(path).getroot().get("errors") == "1"


def test_recovering_a_recording_voids_its_verdict(run):
    assert cli("evaluate", run).exit_code == 0
    os.truncate(run / "truth" / "truth.mcap", 5000)
    recover(run)
    assert not (run / "junit.xml").exists()
