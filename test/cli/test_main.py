import json
import os
import pty
import subprocess
import sys
from multiprocessing.connection import wait

import pytest
from commands import TIMEOUT, started_command
from scenarios import ROOT, command
from typer.main import get_command
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError

GOOD = """version: 1
duration: 1
entities:
  a: {}
  b: {shape: {sphere: 1}}
sensors:
  imu:
    type: imu
    parent: a
    rate: 10
"""


def invoke(*arguments):
    """The command's output, from within this process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_bad_input_exits_2_with_its_message_on_stderr(tmp_path):
    path = tmp_path / "bad scène.yaml"
    path.write_text(GOOD.replace("rate: 10", "rat: 10"))
    done = command("record", path, "-o", tmp_path / "out", status=2)
    assert f"{path}:10: sensors.imu.rat: unknown key" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("rate: 10", "rat: 10", 10, "sensors.imu.rat: unknown key 'rat'; did you mean 'rate'?"),
        ("rate: 10", "rate: fast", 10, "sensors.imu.rate: should be a valid number, not 'fast'"),
        ("sphere: 1", "sphere: .nan", 5, "entities.b.shape.sphere: should be a finite number"),
        ("sphere: 1", "mesh: gone.stl", 5, "gone.stl"),
        ("sphere: 1", "mesh: broken.stl", 5, "broken.stl"),
        ("a: {}\n  b: {", "a: {parent: b}\n  b: {parent: a, ", 4, "cycle: a -> b -> a"),
        ("rate: 10", "rate: 10\n    rate: 20", 11, "duplicate key, first given on line 10"),
        ("rate: 10", "rate: 10\n    bypass: [sampling]", 11, "makes the sampling stage mandatory"),
        ("duration: 1\n", "", 1, "a recording needs an end"),
    ],
)
def test_bad_input_gives_file_line_and_cause_and_writes_nothing(tmp_path, old, new, line, cause):
    path = tmp_path / "bad scène.yaml"
    path.write_text(GOOD.replace(old, new))
    (tmp_path / "broken.stl").write_bytes(b"\0" * 80 + b"\x09\0\0\0cut short")
    with pytest.raises(InputError) as caught:
        invoke("record", path, "-o", tmp_path / "out")
    assert f"{path}:{line}: " in str(caught.value)
    assert cause in str(caught.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["check", "--set", "sensors.imu.rate=-1"],
            "--set sensors.imu.rate=-1: sensors.imu.rate: ",
        ),
        (["check", "--set", "rate"], "should be dotted.key=value"),
        (["check", "--duration", "nan"], "--duration: duration: should be a finite number"),
        (["check", "missing.yaml"], "missing.yaml"),
        (["run", "--real-time-factor", "-1"], "--real-time-factor: should be greater"),
        (["run", "--ideal"], "only with record"),
    ],
)
def test_a_bad_flag_is_named(arguments, cause):
    with pytest.raises(InputError) as caught:
        invoke(*arguments)
    assert cause in str(caught.value)


@pytest.mark.requirement("SENSOR-031")
def test_check_prints_each_report_as_text_or_json(tmp_path):
    (tmp_path / "s.yaml").write_text(GOOD)
    text = invoke("check", tmp_path / "s.yaml")
    assert "imu: imu, ideal" in text
    assert "noise         bypassed (given no parameters)" in text
    printed = invoke("check", tmp_path / "s.yaml", "--json", "--set", "sensors.imu.rate=25")
    report = json.loads(printed)["sensors"]["imu"]
    assert (report["rate"], report["topic"], report["message_type"]) == (
        25,
        "/imu",
        "sensor_msgs/msg/Imu",
    )


@pytest.mark.slow
def test_record_shows_progress_on_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    (tmp_path / "s.yaml").write_text(GOOD)
    reader, terminal = pty.openpty()
    line = ["record", tmp_path / "s.yaml", "-o", tmp_path / "out"]
    shown = b""
    with started_command(line, ROOT, stderr=os.ttyname(terminal)) as process:
        # A terminal holds little, so it is read while the command runs.
        while reader in wait([reader, process.sentinel], TIMEOUT):
            shown += os.read(reader, 4096)
    os.close(terminal)
    os.close(reader)
    assert b"Recording" in shown
    assert b"100%" in shown


@pytest.mark.parametrize("name", get_command(app).commands)
def test_a_commands_help_has_an_example_and_explains_each_argument(name):
    subcommand = get_command(app).commands[name]
    assert f"bm-sensors {name}" in subcommand.help
    assert [parameter.name for parameter in subcommand.params if not parameter.help] == []


def test_help_imports_nothing_heavy():
    heavy = {"open3d", "mujoco", "rclpy", "numpy"}
    code = f"import sys, bm_sensors.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT) == b"set()\n"
