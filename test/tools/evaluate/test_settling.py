"""Limits count from a mission's start, and allow a settling time."""

import pytest
from scenarios import box

from bm_sensors.core.errors import InputError
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.messages.topics import TF_MESSAGE, TopicSpec
from bm_sensors.recording.recorder import Recorder
from bm_sensors.recording.testing.mission_log import GoalRecord, MissionLog
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.evaluate.checks import evaluate_folder
from bm_sensors.truth.commands import SetPose

pytestmark = pytest.mark.slow
CODEC = codec_in_use()
TF = TopicSpec("/tf", TF_MESSAGE)
# At 1 m/s from x = 0, its 0.2 m body overlaps the post from 0.3 to 0.7 s.
GHOST = {
    "r": box((0.2, 0.2, 0.2), motion={"type": "constant", "velocity": [1, 0, 0]}),
    "post": box((0.2, 0.2, 0.2), (0.5, 0, 0)),
}
LIMITS = {"no_contact": True, "min_clearance": {"post": 0.1}, "goal": {"position": [2, 0]}}


def recorded(bench, entities, limits, steps, after_step, **top):
    """Record steps of 0.1 s. `after_step` gets each one's number, the engine and the recorder."""
    path = bench.write(entities, step=0.1, evaluate={"r": limits}, **top)
    engine = Engine(compile_scenario(path, threads=1), codec=CODEC)
    recorder = Recorder(bench.folder / "out", engine)
    engine.add_sink(recorder)
    for number in range(1, steps + 1):
        engine.step()
        after_step(number, engine, recorder)
    recorder.close(engine.clock, False, stopped=True)
    return bench.folder / "out"


def findings(folder, *sets):
    checks = evaluate_folder(folder, None, list(sets)).checks
    return {check.name: (check.passed, check.finding) for check in checks}


def starting_at(step):
    def after_step(number, engine, recorder):
        if number == step:
            recorder.write_mission(MissionLog(start=engine.clock), engine.clock)

    return after_step


@pytest.mark.parametrize(("start", "settle"), [(10, 0), (4, 0.6)])
def test_what_happens_before_the_mission_has_started_and_settled_is_not_judged(
    bench, start, settle
):
    limits = LIMITS | {"settle": settle}
    found = findings(recorded(bench, GHOST, limits, 20, starting_at(start), mission={"r": {}}))
    assert found["no_contact"] == (True, "it touched nothing")
    assert found["clearance from post"][1].startswith(
        f"0.300 m between r/r and post/post at {settle:.2f}"
    )
    assert found["goal"] == (True, f"reached at {1.8 - start / 10:.2f} s")


def test_a_touch_that_lasts_into_the_mission_counts(bench):
    folder = recorded(bench, GHOST, LIMITS, 10, starting_at(5), mission={"r": {}})
    assert findings(folder)["no_contact"] == (False, "r/r touched post/post at 0.00 s")
    assert not findings(folder)["clearance from post"][0]
    with pytest.raises(InputError, match="measured clearances with a settling time of 0 s"):
        findings(folder, "evaluate.r.settle=0.3")
    contacts_only = "evaluate.r.min_clearance=null"
    assert findings(folder, contacts_only, "evaluate.r.settle=0.3")["no_contact"][0]
    assert not findings(folder, contacts_only, "evaluate.r.settle=0.5")["settled"][0]


def test_a_mission_that_never_started_fails_and_one_that_was_not_played_warns(bench):
    def waiting(number, engine, recorder):
        recorder.write_mission(MissionLog(waiting_for="/amcl to be active"), engine.clock)

    found = findings(recorded(bench, GHOST, {"no_contact": True}, 1, waiting, mission={"r": {}}))
    assert found["started"] == (False, "the run ended while it was waiting for /amcl to be active")
    (bench.folder / "out").rename(bench.folder / "first")
    unplayed = recorded(bench, GHOST, {"no_contact": True}, 1, starting_at(0), mission={"r": {}})
    assert "not judged" in evaluate_folder(unplayed, None, []).warnings[0]


@pytest.mark.parametrize(
    ("outcome", "reached"),
    [
        ({"ending": "succeeded", "distance": 0.51}, False),
        ({"ending": "succeeded", "distance": 0.4, "yaw_error_deg": 31}, False),
        ({"ending": "succeeded", "distance": float("nan")}, False),
        ({"ending": "aborted", "distance": 0.4}, True),
        ({"ending": "timeout", "distance": 0.4, "moving": True}, False),
        ({"ending": None, "distance": 0.0}, False),
    ],
)
def test_only_truth_decides_a_goal(outcome, reached):
    goal = GoalRecord(entity="r", number=1, radius=0.5, yaw_tolerance_deg=30, timeout=9, **outcome)
    assert goal.reached is reached


@pytest.mark.parametrize(
    ("teleport", "late", "settle", "error"),
    [(False, 0, 0, 0), (True, 0, 0, 0), (False, 3, 0, 2), (True, 3, 1.4, 0)],
)
def test_a_localiser_that_stamps_ahead_is_judged_only_by_what_it_could_know(
    bench, teleport, late, settle, error
):
    """Like AMCL, it stamps map -> odom a second ahead. After 2 s at 1 m/s the robot is put back at
    its start, while its odometry counts on. The localiser learns of it `late` steps later."""

    def after_step(number, engine, recorder):
        travelled = (min(number, 20) if teleport else number) / 10  # a teleport leaves it at rest
        correction = -2 if number > 20 + late else 0
        for stamp, edge in (
            (engine.clock + SECOND, ("map", "odom", Pose.from_rpy((correction, 0, 0)))),
            (engine.clock, ("odom", "r", Pose.from_rpy((travelled, 0, 0)))),
        ):
            recorder.write_user(TF, engine.clock, CODEC.serialize(CODEC.transforms(stamp, [edge])))
        if number == 20 and teleport:
            engine.apply(SetPose("r", (0, 0, 0)))
        elif number == 20:
            engine.reset()

    estimate = {"frame": "map", "align": "world", "max_error": 0.01}
    folder = recorded(bench, {"r": GHOST["r"]}, {"estimates": [estimate]}, 40, after_step)
    found = findings(folder, f"evaluate.r.estimates.0.settle={settle}")
    errors = [float(text.split()[0]) for name, (_, text) in found.items() if "max_error" in name]
    assert errors == pytest.approx([error] if teleport else [0, error], abs=1e-4)
