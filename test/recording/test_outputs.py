"""Commands spare their inputs and foreign files, and their outputs appear whole or not at all."""

import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from scenarios import ROOT, Bench, box
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError, RunError
from bm_sensors.core.outputs import write_atomically
from bm_sensors.tools.sweep.folder import SweepFolder
from bm_sensors.tools.sweep.plan import plan_runs

CART = {"cart": {"motion": {"type": "constant", "velocity": [1, 0, 0]}}}
IMU = {"imu": {"type": "imu", "parent": "cart", "rate": 20}}


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused(folder, cause, *arguments):
    before = contents(folder)
    with pytest.raises((InputError, RunError), match=cause):
        cli(*arguments)
    assert contents(folder) == before


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    path = Bench(folder).write(CART, IMU, duration=0.2, step=0.05)
    cli("record", path, "-o", folder / "out")
    return path


@pytest.fixture
def out(scenario, tmp_path):
    return shutil.copytree(scenario.parent / "out", tmp_path / "out")


@pytest.fixture
def runs(scenario, tmp_path):
    """A finished sweep of one run."""
    shutil.copytree(scenario.parent / "out", tmp_path / "runs" / "run_00000")
    SweepFolder(tmp_path / "runs", scenario, [], False, plan_runs([0], [], [])).write_index()
    return tmp_path / "runs"


def replaying(bench, bag):
    motion = {"type": "external", "bag": str(bag), "odometry": "/truth/cart/odom"}
    return bench.write({"cart": {"motion": motion}}, IMU, duration=0.1)


def test_record_spares_its_inputs_under_any_name(bench, out):
    (bench.folder / "alias").symlink_to(out / "truth")
    refused(out, "is an input", "record", replaying(bench, "out/truth"), "-o", out, "--force")
    refused(out, "is an input", "record", replaying(bench, "alias"), "-o", out, "--force")
    refused(out, "is an input", "record", out / "truth/scenario.yaml", "-o", out, "--force")


def test_record_spares_foreign_files_that_have_its_names(scenario, out):
    for name in ("report.html", "junit.xml"):
        (out / name).write_text("mine")
    cli("record", scenario, "-o", out, "--force")
    assert {(out / name).read_text() for name in ("report.html", "junit.xml")} == {"mine"}
    refused(out, "not an earlier one", "report", out)
    refused(out, "not a JUnit file", "evaluate", out)
    (out / "user").mkdir()
    (out / "user" / "metadata.yaml").write_text("relative_file_paths: [user_0.mcap]")
    refused(out, "no part of a recording", "record", scenario, "-o", out, "--force")


def test_a_recording_that_cannot_begin_leaves_the_earlier_one(scenario, out):
    refused(out, "needs an end", "record", scenario, "-o", out, "--force", "--set", "duration=null")
    with files_limited_to(1000):
        refused(out, "File too large", "record", scenario, "-o", out, "--force")


def test_a_sweep_spares_its_inputs_and_an_earlier_sweep_until_it_can_run(bench, scenario, runs):
    pytest.importorskip("distributed")
    flags = ("-o", runs, "--force")
    refused(runs, "is an input", "sweep", replaying(bench, runs / "run_00000/truth"), *flags)
    refused(runs, "cannot be used", "sweep", scenario, *flags, "--scheduler", "nonsense://x")
    elsewhere = replaying(bench, scenario.parent / "out/truth")
    drawn = f"entities.cart.motion.bag=choice({scenario.parent}/out/truth, runs/run_00000/truth)"
    refused(runs, "is an input", "sweep", elsewhere, *flags, "--random", drawn, "--seeds", 20)


def test_a_sweep_does_not_resume_over_a_damaged_run(scenario, runs):
    pytest.importorskip("distributed")
    bag = runs / "run_00000/measurements/measurements.mcap"
    bag.write_bytes(bag.read_bytes().replace(b"imu_link", b"imu_lynk"))
    refused(runs, r"(?s)damaged bag.*delete it to repeat it", "sweep", scenario, "-o", runs)


def test_map_replaces_only_an_earlier_map_that_it_does_not_read(bench):
    folder, room = bench.folder, bench.write({"crate": box((1, 1, 1))})
    (folder / "photo.pgm").write_text("mine")
    refused(folder, "not the image of", "map", room, "-o", folder / "photo.yaml", "--force")
    saved = "image: slam.pgm\nmode: trinary\nresolution: 0.05\norigin: [-1.2, -2.4, 0]\n"
    (folder / "slam.yaml").write_text(saved)
    refused(folder, "not a map that this", "map", room, "-o", folder / "slam.yaml", "--force")
    refused(folder, "is an input", "map", room, "-o", room, "--force")
    for _ in range(2):
        assert "Wrote" in cli("map", room, "-o", folder / "map.yaml", "--force").output
    mapped = bench.write({"walls": {"map": "map.yaml"}}, name="mapped.yaml")
    refused(folder, "is an input", "map", mapped, "-o", folder / "map.yaml", "--force")
    assert not list(folder.glob(".*"))


# Gets a signal once it has written a file of a dataset.
INTERRUPTED = """import os, pathlib, sys
from bm_sensors.tools.export.output import new_output
with new_output(pathlib.Path(sys.argv[1])) as output:
    output.lines(("mav0", "body.yaml"), ["half"])
    os.kill(os.getpid(), int(sys.argv[2]))"""


@pytest.mark.parametrize(("number", "exists"), [(signal.SIGTERM, False), (signal.SIGKILL, True)])
def test_an_export_that_is_ended_leaves_no_dataset_and_can_be_repeated(out, number, exists):
    target = out.parent / "dataset"
    if exists:
        target.mkdir()
    line = ["export", str(out), "--format", "euroc", "-o", str(target)]
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED, target, f"{number:d}"], cwd=ROOT)
    assert ended.returncode in (-number, 128 + number)
    assert (target.exists(), contents(target)) == (exists, {})
    assert bool(list(out.parent.glob(".*"))) == (number == signal.SIGKILL)
    cli(*line)
    assert (target / "mav0" / "body.yaml").is_file()
    assert sorted(path.name for path in out.parent.iterdir()) == ["dataset", "out"]


def test_a_file_that_cannot_be_written_whole_keeps_its_contents(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(InputError, match="cannot be written"), files_limited_to(1000):
        write_atomically(tmp_path / "file", bytes(2000))
    assert contents(tmp_path) == {tmp_path / "file": b"old"}
