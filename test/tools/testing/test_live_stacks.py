"""`bm-sensors test` with stacks that work, fail, crash, never start and will not stop."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from commands import TIMEOUT, run_command, started_command
from doc_pages import blocks, prepare_folder, write_file
from scenarios import ROOT, box, drive, fan

from bm_sensors.tools.evaluate.checks import evaluate_folder

pytestmark = [pytest.mark.live, pytest.mark.slow]
CONTROLLER = [sys.executable, str(ROOT / "examples" / "cross_warehouse.py"), "--wait"]
PATIENT = ["--ready-timeout", 150]
LOCKSTEP = ["--lockstep-timeout", 150, *PATIENT, "--lockstep"]


def robots(bench, poses, others=None, **top):
    """A scenario with a robot at each of these places, by name, each with odometry and a scan."""
    entities, sensors = dict(others or {}), {}
    for name, (x, y, yaw) in poses.items():
        pose = {"xyz": [x, y, 0.05], "rpy_deg": [0, 0, yaw]}
        entities[name] = box((0.2, 0.2, 0.1), motion=drive()) | {"pose": pose}
        topic = f"{name}/scan" if len(poses) > 1 else "scan"
        scan = {"type": "lidar", "horizontal": fan(9, -90, 90), "topic": topic}
        sensors[f"{name}_scan"] = scan | {"parent": name, "rate": 10}
        sensors[f"{name}_wheels"] = {"type": "encoder", "parent": name, "rate": 20}
    return bench.write(entities, sensors, step=0.05, **top)


def one_goal(bench, others=None, evaluate=None, **goal):
    mission = {"r": {"goals": [{"position": [2, 0]} | goal]}}
    return robots(bench, {"r": (0, 0, 0)}, others, mission=mission, evaluate=evaluate or {})


def run(bench, scenario, *words, status):
    done = run_command(["test", scenario, "-o", "out", *words], bench.folder)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def results(folder):
    return json.loads((folder / "test.json").read_text())


def findings(one_run):
    return {f"{c['subject']} {c['name']}": (c["passed"], c["finding"]) for c in one_run["checks"]}


def junit_failures(folder):
    return [each.get("message") for each in ElementTree.parse(folder / "junit.xml").iter("failure")]


def test_the_manuals_mission_passes_through_the_pytest_fixture(tmp_path):
    prepare_folder(tmp_path)
    for block in blocks(ROOT / "docs" / "test_in_ci.md"):
        if block.file_name:
            write_file(block, tmp_path)
    options = ["-p", "bm_sensors.pytest_plugin", "--basetemp", "temporary", "test_robot.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [folder] = (tmp_path / "temporary").glob("*0/bm_sensors_0")
    [only] = results(folder)["runs"]
    assert {"robot goal 1", "robot goal 2", "robot no_contact"} <= findings(only).keys()
    assert [vars(check) for check in evaluate_folder(folder, None, []).checks] == only["checks"]


def test_two_robots_each_follow_their_mission_in_their_own_frame(bench):
    """One's map is the world, and the other's begins where it does. A script starts both."""
    waypoint = {"position": [5, 6], "stop": False, "timeout": 1000}
    mission = {
        "a": {"goals": [waypoint, {"position": [5, 6], "radius": 0.2, "timeout": 1000}]},
        "b": {"align": "start", "goals": [{"position": [-4, 2], "radius": 0.2, "timeout": 1000}]},
    }
    scenario = robots(bench, {"a": (5, 5, 90), "b": (-3, 2, 180)}, mission=mission)
    script = 'for name in a b; do "$@" --speed 0.5 --ros-args -r __ns:=/$name & done'
    run(bench, scenario, *PATIENT, "--", "sh", "-c", script, "sh", *CONTROLLER, status=0)
    found = findings(results(bench.folder / "out")["runs"][0])
    assert list(found) == ["run finished", "mission started", "a goal 1", "a goal 2", "b goal 1"]
    assert float(found["a goal 1"][1].split()[4]) > 0.4  # as it came within the default 0.5 m


def test_failing_seeds_run_in_their_own_domains_and_can_be_repeated(bench):
    """The first run's controller drives into a wall. In any other, the stack crashes at once."""
    wall = {"wall": box((0.2, 40, 1), (0.35, 0, 0.5))}
    scenario = one_goal(bench, wall, {"r": {"no_contact": True}}, timeout=1)
    odd = "it's $HOME; *"
    script = 'echo "$ROS_DOMAIN_ID $0"; [ /proc/$$/fd/1 -ef out/run_00000/stack.log ] && exec "$@"'
    stack = ["--", "sh", "-c", script, odd, *CONTROLLER, "--clearance", 0]
    text = run(bench, scenario, "--seeds", 2, "--jobs", 2, *LOCKSTEP, "scan", *stack, status=1)
    assert "Passed 0 of 2 seeds (0 %)." in text
    out = bench.folder / "out"
    first, second = results(out)["runs"]
    assert (first["seed"], second["seed"]) == (0, 1)
    assert first["domain"] != second["domain"]
    for each in (first, second):
        assert f"\n{each['domain']} {odd}\n" in (out / each["folder"] / "stack.log").read_text()
        assert each["repeat"] in text
    assert findings(first)["r goal 1"][1].startswith("timed out with the robot 1.85")
    assert findings(first)["r no_contact"][1].startswith("r/r touched wall/wall")
    assert len(junit_failures(out)) == evaluate_folder(out, None, []).failures == 3

    again = run_command(shlex.split(second["repeat"])[1:], bench.folder)
    assert again.returncode == 1, again.stderr
    [repeated] = results(out / "again")["runs"]
    assert (repeated["seed"], repeated["checks"]) == (1, second["checks"])
    assert odd in (out / "again" / "stack.log").read_text().splitlines()[1]


def test_goals_wait_for_activation_are_sent_again_and_are_judged_by_truth(bench):
    goals = [{"position": [1, 3], "radius": 0.5, "timeout": 1000}, {"position": [9, 9]}]
    ready = {"nodes": ["navigator"], "topics": ["map"], "delay": 1}
    mission = {"r": {"goals": goals, "ready": ready, "initial_pose": {"position": [1.5, -1]}}}
    scenario = robots(bench, {"r": (1, -1, 0)}, mission=mission)
    stack = [sys.executable, Path(__file__).with_name("boaster.py")]
    run(bench, scenario, *PATIENT, "--", *stack, status=1)
    log = (bench.folder / "out" / "stack.log").read_text().splitlines()
    told = [line for line in log if line.startswith(("start", "goal", "too early"))]
    assert told[:3] == ["start map 1.50 -1.00", "goal 1.00 3.00", "goal 1.00 3.00"]
    found = findings(results(bench.folder / "out")["runs"][0])
    assert float(found["mission started"][1].split()[1]) > 2
    assert found["r goal 1"][1].startswith("the stack reported success after")
    assert "with the robot 4.000 m off" in found["r goal 1"][1]
    assert (found["r goal 1"][0], found["r goal 2"][0]) == (False, False)


def test_a_stack_that_crashes_fails_a_run_without_a_mission_whose_limits_hold(bench):
    limits = {"r": {"no_contact": True}}
    scenario = robots(bench, {"r": (0, 0, 0)}, duration=1000, evaluate=limits)
    script = (
        """"$@" & until [ -e out/manifest.json ]; do sleep 0.2; done; echo "it broke" >&2; exit 3"""
    )
    text = run(bench, scenario, *PATIENT, "--", "sh", "-c", script, "sh", *CONTROLLER, status=1)
    assert "| it broke" in text
    [failure] = junit_failures(bench.folder / "out")
    assert failure.endswith("the stack exited with status 3")
    assert evaluate_folder(bench.folder / "out", None, []).checks[0].finding == failure


DIED = "[ERROR] [amcl-3]: process has died [pid 7, exit code -11, cmd 'amcl']."


@pytest.mark.parametrize(
    ("script", "patience", "cause"),
    [
        ("exec sleep 1000", 0.3, "not ready within 0.3 s (--ready-timeout): still waiting for any"),
        ("true", 150, "exited with status 0 before the run was over"),
        ("kill -SEGV $$", 150, "was killed by SIGSEGV"),
        (f'echo "{DIED}"; exec sleep 1000', 150, "process amcl-3 died with exit code -11"),
    ],
)
def test_a_stack_that_never_starts_fails_with_the_cause(bench, script, patience, cause):
    run(bench, one_goal(bench), "--ready-timeout", patience, "--", "sh", "-c", script, status=1)
    [failure] = junit_failures(bench.folder / "out")
    assert cause in failure
    assert not results(bench.folder / "out")["passed"]
    assert [check.finding for check in evaluate_folder(bench.folder / "out", None, []).checks] == [
        failure
    ]


STUBBORN = """trap '' INT TERM HUP
sleep 1000 & echo $! >> ids
(setsid sleep 1000 & echo $! >> ids)
sh -c 'kill -STOP $$' & echo $! >> ids
echo $$ >> ids; mv ids started; exec sleep 1000"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_all_that_the_test_started_and_nothing_else(bench, number):
    words = ["test", one_goal(bench), "-o", "out", *PATIENT, "--stop-timeout", 0.1]
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
        started_command([*words, "--", "sh", "-c", STUBBORN], bench.folder) as command,
    ):
        while not (bench.folder / "started").exists():
            command.join(0.05)
            assert command.is_alive()
        started = psutil.Process(command.pid).children(recursive=True)
        ids = set(map(int, (bench.folder / "started").read_text().split()))
        assert len(ids) == 4
        assert ids <= {process.pid for process in started}
        os.kill(command.pid, number)
        command.join(TIMEOUT)
        if number == signal.SIGKILL:
            psutil.wait_procs([each for each in started if each.pid in ids], TIMEOUT)
            started = [each for each in started if each.pid in ids]
        else:
            assert command.exitcode == 128 + number
            assert junit_failures(bench.folder / "out") == [f"it was interrupted by {number.name}"]
        assert not [each for each in started if each.is_running()]
        assert bystander.poll() is None
