import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from commands import COMMAND
from scenarios import ROOT, command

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
def test_bad_input_exits_2_with_file_line_and_cause_and_writes_nothing(
    tmp_path, old, new, line, cause
):
    path = tmp_path / "bad scène.yaml"
    path.write_text(GOOD.replace(old, new))
    (tmp_path / "broken.stl").write_bytes(b"\0" * 80 + b"\x09\0\0\0cut short")
    done = command("record", path, "-o", tmp_path / "out", status=2)
    assert f"{path}:{line}: " in done.stderr
    assert cause in done.stderr
    assert not done.stdout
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
    assert cause in command(*arguments, status=2).stderr


@pytest.mark.requirement("SENSOR-031")
def test_check_prints_each_report_as_text_or_json(tmp_path):
    (tmp_path / "s.yaml").write_text(GOOD)
    text = command("check", tmp_path / "s.yaml").stdout
    assert "imu: imu, ideal" in text
    assert "noise         bypassed (given no parameters)" in text
    printed = command("check", tmp_path / "s.yaml", "--json", "--set", "sensors.imu.rate=25").stdout
    report = json.loads(printed)["sensors"]["imu"]
    assert (report["rate"], report["topic"], report["message_type"]) == (
        25,
        "/imu",
        "sensor_msgs/msg/Imu",
    )


def test_record_shows_progress_on_a_terminal(tmp_path):
    (tmp_path / "s.yaml").write_text(GOOD)
    reader, terminal = pty.openpty()
    line = [*COMMAND, "record", tmp_path / "s.yaml", "-o", tmp_path / "out"]
    shown = b""
    with subprocess.Popen(line, cwd=ROOT, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):  # how a terminal says that its last writer has gone
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert b"Recording" in shown
    assert b"100%" in shown


def test_help_imports_nothing_heavy():
    heavy = {"open3d", "mujoco", "rclpy", "numpy"}
    code = f"import sys, bm_sensors.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT) == b"set()\n"
