import csv
import glob
import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest
from commands import COMMAND, TIMEOUT
from scenarios import ROOT, read_bag
from scipy import stats
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError, RunError
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override
from bm_sensors.tools.sweep.plan import parse_distribution, parse_grid, parse_seeds, plan_runs

pytestmark = pytest.mark.slow
IMU = {"s": {"type": "imu", "parent": "e", "rate": 100, "noise": {"gyro": {"stddev": 0.1}}}}
NOISE = "sensors.s.noise.gyro.stddev"
FLAGS = ["--grid", "sensors.s.rate=50,100", "--random", f"{NOISE}=uniform(1, 2)"]


def sweep(path, out, *flags):
    line = ["sweep", path, "-o", out, *flags]
    return CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False).output


def digests(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).digest() for p in files}


def until(condition, process):
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    return found


def writer_among(parent, out):
    """A descendant that is recording, frozen in the middle of that."""
    if not glob.glob(f"{out}/.unfinished/*/*/measurements"):  # noqa: PTH207 (folders vanish)
        return None
    for child in psutil.Process(parent.pid).children(recursive=True):
        try:
            if any(file.path.endswith("measurements.mcap") for file in child.open_files()):
                child.suspend()
                if any(file.path.endswith("measurements.mcap") for file in child.open_files()):
                    return child
                child.resume()
        except psutil.Error:
            continue
    return None


@contextmanager
def running(*line):
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(list(map(str, line)), cwd=ROOT, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """Four runs on one worker."""
    folder = tmp_path_factory.mktemp("sweep é")
    data = {"version": 1, "duration": 2, "entities": {"e": {}}, "sensors": IMU}
    (folder / "s.yaml").write_text(json.dumps(data))
    output = sweep(folder / "s.yaml", folder / "one", "--seeds", 2, *FLAGS, "--workers", 1)
    assert "[4/4] run_00003 seed=1" in output
    return folder / "s.yaml", folder / "one"


@pytest.mark.requirement("SENSOR-030")
def test_the_index_says_how_to_record_each_run_by_hand(reference, tmp_path):
    path, out = reference
    rows = list(csv.DictReader((out / "index.csv").read_text().splitlines()))
    assert [(row["seed"], row["sensors.s.rate"]) for row in rows] == [
        *(("0", "50"), ("0", "100"), ("1", "50"), ("1", "100"))
    ]
    assert rows[0][NOISE] == rows[1][NOISE] != rows[2][NOISE]
    run = json.loads((out / "index.json").read_text())["runs"][2]
    changes = run["parameters"] | {"seed": run["seed"]}
    record(compile_scenario(path, [Override(*pair, "") for pair in changes.items()]), tmp_path)
    assert read_bag(tmp_path / "measurements") == read_bag(out / run["run"] / "measurements")
    assert (out / "index.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.requirement("SENSOR-030")
def test_the_same_bytes_after_a_killed_worker_an_interruption_and_on_your_cluster(
    reference, tmp_path
):
    path, one = reference
    out = tmp_path / "out"
    line = [*COMMAND, "sweep", path, "-o", out, *FLAGS]
    with running(*line, "--seeds", 2, "--workers", 2) as process:
        victim = until(lambda: writer_among(process, out), process)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        victim.kill()
        sockets = family[0].net_connections()
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        log = process.communicate()[1]
    assert (process.returncode, "a worker was lost" in log) == (0, True), log
    assert digests(out) == digests(one)

    with running(*line, "--seeds", 99, "--workers", 1) as process:
        worker = until(lambda: writer_among(process, out), process)
        os.killpg(process.pid, signal.SIGINT)
        worker.resume()
        log = process.communicate()[1]
    assert "Resuming: 4 of 198" in log
    assert (process.returncode, "interrupted" in log, "Traceback" in log) == (1, True, False), log
    assert not [path for path in out.iterdir() if not path.name.startswith(("run_", "index"))]

    for number, run in enumerate(sorted(out.glob("run_*"))):
        if number not in (0, 1):
            run.rename(tmp_path / run.name)
    made = (out / "run_00000" / "manifest.json").stat().st_mtime_ns
    dask, card = [sys.executable, "-m", "distributed.cli.dask_scheduler"], tmp_path / "scheduler"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", card]
    with ExitStack() as stack:
        scheduler = stack.enter_context(running(*dask, *local, "--port", 0))
        address = json.loads(until(lambda: card.exists() and card.read_text(), scheduler))
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", "--no-nanny", *local]
        stack.enter_context(running(*worker, "--local-directory", tmp_path))
        sweep(path, out, "--seeds", 2, *FLAGS, "--scheduler", address["address"])
        assert digests(out) == digests(one)
        assert (out / "run_00000" / "manifest.json").stat().st_mtime_ns == made

        # Seed 0 draws a usable rate and seed 1 does not, which only its worker finds out.
        draws = [parse_distribution("sensors.s.rate=choice(1, 2)").draw(n).value for n in range(9)]
        rates = "10, -1" if draws[0] == 1 else "-1, 10"
        flags = ["--seeds", f"0,{draws.index(3 - draws[0])}", "--duration", 0.1, "--force"]
        flags += ["--random", f"sensors.s.rate=choice({rates})"]
        with pytest.raises(RunError, match="1 of 2 runs failed"):
            sweep(path, out, *flags, "--scheduler", address["address"])
    good, bad = json.loads((out / "index.json").read_text())["runs"]
    assert (good["status"], bad["status"]) == ("finished", "failed")
    assert "sensors.s.rate" in bad["error"]
    assert [run.name for run in out.glob("run_*")] == ["run_00000"]


def test_it_resumes_only_the_same_sweep_and_deletes_only_recordings(reference, tmp_path):
    path, out = reference
    before, text = digests(out), path.read_text()
    assert "Recorded 4 runs" in sweep(path, out, "--seeds", 2, *FLAGS)
    for flags, cause in (
        (["--seeds", "1-2"], "seed 0 in run_00000"),
        (["--seeds", 1], "more than these 2 runs"),
        (["--seeds", 2, "--duration", 1], "overrides"),
    ):
        with pytest.raises(InputError, match=cause):
            sweep(path, out, *flags, *FLAGS)
    path.write_text(text + " ")
    with pytest.raises(InputError, match=r"another version of s\.yaml"):
        sweep(path, out, "--seeds", 2, *FLAGS)
    path.write_text(text)
    (notes := out / "run_00003" / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        sweep(path, out, "--force")
    notes.unlink()
    with pytest.raises(InputError, match="is not a sweep"):
        sweep(path, out.parent, "--force")
    assert digests(out) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--grid", "sensors.s.rate=10,-1"], "--grid sensors.s.rate=10,-1: sensors.s.rate"),
        (["--grid", "sensors.s.rat=1"], "did you mean 'rate'"),
        (["--grid", "seed=1,2"], "--seeds"),
        (["--grid", "step=1", "--set", "step=2"], "would undo --set step=2"),
        (["--random", "step=unifrom(1,2)"], "did you mean 'uniform'"),
        (["--random", "step=uniform(2,1)"], "low no higher"),
        (["--random", "step=normal(1,a)"], "normal.mean"),
        (["--seeds", "0"], "should be a count"),
        (["--seeds", "1-3,2"], "twice"),
        (["--seeds", "1000000000000"], "the limit is 100,000"),
        (["--set", "duration=null"], "needs an end"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(bench, flags, message):
    with pytest.raises(InputError, match=message):
        sweep(bench.write({"e": {}}, IMU, duration=1), bench.folder / "out", *flags)
    assert not (bench.folder / "out").exists()


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("loguniform(1e-4, 1)", stats.loguniform(1e-4, 1)),
        ("normal(2, 0.5)", stats.norm(2, 0.5)),
        ("normal(2, 2, 0, 3)", stats.truncnorm(-1, 0.5, 2, 2)),
    ],
)
def test_draws_follow_their_distribution(text, law):
    distribution = parse_distribution(f"a={text}")
    values = [distribution.draw(seed).value for seed in range(1000)]
    assert stats.kstest(values, law.cdf).pvalue > 1e-3


def test_a_keys_draws_do_not_change_with_what_else_is_swept():
    texts = ("a=uniform([0, 0, 5], [1, 1, 5])", "b=integers(1, 3)", "c=choice(x, {y: 1})")
    a, *others = map(parse_distribution, texts)
    alone = [run.values()["a"] for run in plan_runs(parse_seeds("40"), [], [a])]
    runs = plan_runs(parse_seeds("0-39"), [parse_grid("d=[1, 2],[3, 4]")], [*others, a])
    assert [run.values()["a"] for run in runs[1::2]] == alone
    assert np.unique(alone).size == 81
    seen = [{str(run.values()[key]) for run in runs} for key in "bcd"]
    assert seen == [{"1", "2", "3"}, {"x", "{'y': 1}"}, {"[1, 2]", "[3, 4]"}]
