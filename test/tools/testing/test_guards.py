"""What `bm-sensors test` refuses, replaces and reserves before it starts anything."""

import os
import shlex
import socket
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import box, drive
from typer.testing import CliRunner

from bm_sensors import pytest_plugin
from bm_sensors.cli.main import app
from bm_sensors.cli.testing import repeat_command
from bm_sensors.core.errors import InputError, RunError
from bm_sensors.core.frames import Pose
from bm_sensors.recording.testing.results import Check, Results, RunResult
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.mission.goals import check_needs_motion
from bm_sensors.scenario.mission.settings import MissionSettings
from bm_sensors.tools.testing.domains import free_domains
from bm_sensors.tools.testing.folder import opened_folder
from bm_sensors.tools.testing.logs import LaunchWatch, last_lines, new_log

ROBOT = {"r": box((0.2, 0.2, 0.1), motion=drive())}
GOALS = {"goals": [{"position": [1, 0]}]}
CLEAR = {"evaluate": {"r": {"no_contact": True}}}


@pytest.mark.parametrize(
    ("keys", "words", "cause"),
    [
        ({"mission": {"r": GOALS}}, ["--", "no-such-stack"], "no such command on the PATH"),
        ({"mission": {"r": GOALS}}, ["--", "ros2 launch a b"], "no shell reads the command"),
        ({"mission": {"r": GOALS}}, ["--seed", "1", "--seeds", "2", "--", "true"], "either"),
        ({"mission": {"r": GOALS}}, ["--ready-timeout", "nan", "--", "true"], "above 0"),
        (CLEAR, ["--", "true"], "would never end"),
        ({"duration": 1}, ["--", "true"], "states nothing to test"),
    ],
)
def test_bad_input_starts_and_writes_nothing(bench, keys, words, cause):
    out = bench.folder / "out"
    done = CliRunner().invoke(
        app, ["test", str(bench.write(ROBOT, **keys)), "-o", str(out), *words]
    )
    assert isinstance(done.exception, InputError)
    assert cause in str(done.exception)
    assert not out.exists()


@pytest.mark.parametrize("words", [["a.yaml", "true"], ["--", "sh", "x"], ["a", "b", "--", "true"]])
def test_two_dashes_must_divide_the_scenario_from_the_command(words):
    done = CliRunner().invoke(app, ["test", "-o", "out", *words])
    assert done.exit_code == 2
    assert "--" in done.output.splitlines()[-1]


@pytest.mark.parametrize(
    ("mission", "cause"),
    [
        ({"s": GOALS}, "mission.s: unknown entity 's'"),
        ({"post": GOALS}, "'post' has no motion"),
        ({"r": GOALS | {"namespace": "a b"}}, "is not a ROS namespace"),
        ({"r": GOALS | {"namespace": "/q"}, "q": GOALS}, "'r' already uses /q/goal_pose"),
    ],
)
def test_a_mission_that_cannot_be_played_is_refused(bench, mission, cause):
    entities = ROBOT | {"q": box((1, 1, 1), (5, 0, 0), motion=drive()), "post": {}}
    with pytest.raises(InputError, match=cause):
        compile_scenario(bench.write(entities, mission=mission), threads=1)


@pytest.fixture
def earlier(tmp_path):
    """The folder of a test whose one seed left only a log, and a file of the user's in each."""
    (tmp_path / "run_00000").mkdir()
    Results("a.yaml", [RunResult("run_00000")]).write(tmp_path)
    os.close(new_log(tmp_path / "run_00000" / "stack.log", "true"))
    for folder in (tmp_path, tmp_path / "run_00000"):
        (folder / "notes.txt").write_text("mine")
    return tmp_path


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_only_force_replaces_a_test_and_then_only_its_own_files(earlier):
    before = files(earlier)
    with pytest.raises(InputError, match="--force"), opened_folder(earlier, ["."], False, []):
        pass
    assert files(earlier) == before
    with opened_folder(earlier, ["run_00000"], True, []):
        assert files(earlier) == ["notes.txt", "run_00000/notes.txt"]
        with pytest.raises(InputError, match="still"), opened_folder(earlier, ["."], True, []):
            pass


@pytest.mark.parametrize("name", ["stack.log", "junit.xml", "run_00000/test.json", "run_00001"])
def test_force_removes_nothing_if_a_file_of_the_users_is_in_the_way(earlier, name):
    (earlier / name).write_text("mine")
    before, runs = files(earlier), ["run_00000", "run_00001"]
    with pytest.raises(InputError, match=name), opened_folder(earlier, runs, True, []):
        pass
    assert files(earlier) == before


def test_a_domain_that_a_test_holds_or_a_node_uses_is_passed_over():
    first, held = next(free_domains(None))
    second, also_held = next(free_domains(None))
    with held, also_held, closing(socket.socket(type=socket.SOCK_DGRAM)) as node:
        assert first != second
        with pytest.raises(InputError, match="another test"):
            next(free_domains(first))
        node.bind(("127.0.0.1", 7400 + 250 * second + 240))  # a unicast port, by the RTPS standard
        also_held.close()
        third, lock = next(free_domains(None))
        lock.close()
    assert third not in (first, second)


@given(st.lists(st.text("a -'\"$*;\\\né"), min_size=1, max_size=4))
def test_the_command_that_repeats_a_seed_keeps_every_argument(command):
    own = ["my robot.yaml", "--seeds=9", "-o", "a b", "--set", "x=[1, 2]", "--force", "--jobs", "2"]
    again = ["--seed", "7", "-o", "a b/again", "--force", "--", *command]
    expected = ["bm-sensors", "test", "my robot.yaml", "--set", "x=[1, 2]", *again]
    assert shlex.split(repeat_command(own, Path("a b"), 7, command)) == expected


def test_a_log_is_read_across_writes_and_shown_without_escape_codes(tmp_path):
    log = new_log(
        tmp_path / "log", "echo Failed to bring up all requested nodes. Aborting bringup."
    )
    with closing(LaunchWatch(tmp_path / "log")) as watch:
        os.write(log, b"\x1b[31m\xff Failed to bring up all requested")
        assert watch.failure() is None
        os.write(log, b" nodes. Aborting bringup.\x1b[0m\n")
        assert "lifecycle manager" in watch.failure()
    os.close(log)
    line = "\ufffd Failed to bring up all requested nodes. Aborting bringup."
    assert last_lines(tmp_path / "log") == [line]


def test_goals_that_a_robot_reaches_by_standing_still_are_no_test():
    def check(*goals):
        check_needs_motion("r", MissionSettings(goals=list(goals)).goals, Pose.from_rpy((2, 0, 0)))

    near = {"position": [2.4, 0]}
    with pytest.raises(RunError, match="any stack would pass"):
        check(near, near | {"yaw_deg": 20})
    check()
    check(near | {"radius": 0.3})
    check(near | {"yaw_deg": 90})
    check({"position": [3, 0]}, near)


def test_the_fixture_does_not_take_an_earlier_pass_for_that_of_a_broken_command(
    tmp_path, monkeypatch
):
    passed = RunResult(".", checks=[Check("run", "finished", True, "")])
    Results("a.yaml", [passed]).write(tmp_path)
    monkeypatch.setattr(pytest_plugin, "_run", lambda arguments: (1, "ImportError"))
    with pytest.raises(pytest.fail.Exception, match="no verdict"):
        pytest_plugin.StackTester(tmp_path)("a.yaml", ["true"], output=tmp_path, force=True)
