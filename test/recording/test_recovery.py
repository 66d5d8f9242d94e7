"""Runs that are killed, or run out of disk, and what `recover` makes of them."""

import json
import os
import resource
import shutil
import signal
import time

import pytest
from commands import started_command
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from rosbags.rosbag2 import Reader
from scenarios import ROOT, Bench, read_bag
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError, RunError
from bm_sensors.recording.offline import record
from bm_sensors.recording.recovery import recover
from bm_sensors.scenario.compiler import compile_scenario

IMU = {"s": {"type": "imu", "parent": "e", "rate": 100, "noise": {"gyro": {"stddev": 0.1}}}}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    record(compile_scenario(Bench(folder).write({"e": {}}, IMU, duration=0.5)), folder / "out")
    return folder / "out"


def copy_of(whole, tmp_path):
    shutil.rmtree(tmp_path / "out", ignore_errors=True)
    return shutil.copytree(whole, tmp_path / "out")


def chunks(path):
    with path.open("rb") as file:
        return make_reader(file).get_summary().chunk_indexes


def checked_times(path):
    with path.open("rb") as file:
        return [m.log_time for _, _, m in make_reader(file, validate_crcs=True).iter_messages()]


@pytest.mark.slow
@given(st.sampled_from(["measurements", "truth"]), st.floats(0, 0.9999), st.sampled_from([0, 5000]))
def test_a_bag_cut_anywhere_keeps_every_whole_chunk_in_place(whole, tmp_path, bag, share, zeros):
    out = copy_of(whole, tmp_path)
    path = out / bag / f"{bag}.mcap"
    data, inode = path.read_bytes(), path.stat().st_ino
    left = data[: int(len(data) * share)] + bytes(zeros)
    ends = [chunk.chunk_start_offset + chunk.chunk_length for chunk in chunks(path)]
    kept = [end for end in ends if left[:end] == data[:end]]
    path.write_bytes(left)
    counts = recover(out).messages
    assert [chunk.chunk_start_offset + chunk.chunk_length for chunk in chunks(path)] == kept
    assert path.read_bytes().startswith(data[: max(kept, default=0)])
    assert len(checked_times(path)) == counts[bag]
    assert path.stat().st_ino == inode
    assert not recover(out).messages


def test_a_bag_that_lost_only_its_index_gets_its_bytes_back(whole, tmp_path):
    out = copy_of(whole, tmp_path)
    for bag in ("measurements", "truth"):
        last = chunks(path := out / bag / f"{bag}.mcap")[-1]
        os.truncate(path, last.chunk_start_offset + last.chunk_length)
        (out / bag / "metadata.yaml").unlink()
    recover(out)
    for path in (*out.glob("*/*.mcap"), *out.glob("*/metadata.yaml")):
        assert path.read_bytes() == (whole / path.relative_to(out)).read_bytes()


@pytest.mark.parametrize("junk", [b"junk", bytes(200), b"\x06\xff\xff\xff\x7f", b"\x86"])
@pytest.mark.parametrize("offset", [0, 100])
def test_damage_in_the_middle_is_not_taken_for_the_end(whole, tmp_path, junk, offset):
    out = copy_of(whole, tmp_path)
    path = out / "truth" / "truth.mcap"
    data, (_, second, *_, last) = path.read_bytes(), chunks(path)
    start = second.chunk_start_offset + offset
    path.write_bytes(data[:start] + junk + data[start + len(junk) : last.chunk_start_offset])
    os.truncate(out / "measurements" / "measurements.mcap", 30_000)
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    with pytest.raises(InputError, match="damaged bag"):
        recover(out)
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def assert_is_the_start_of_the_run(bench, out):
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["finished"], manifest["ending"]) == (False, "recovered")
    whole = bench.folder / "whole"
    path = bench.write({"e": {}}, IMU, duration=manifest["end_ns"] / 1e9 + 0.1)
    record(compile_scenario(path), whole)
    for name in ("measurements", "truth"):
        found, wanted = read_bag(out / name), read_bag(whole / name)
        assert all(messages == wanted[topic][: len(messages)] for topic, messages in found.items())
        with Reader(out / name) as reader:
            assert len(list(reader.messages())) == reader.message_count > 0
    assert read_bag(out / "measurements")["/s"][-1][0] >= manifest["end_ns"] - 1e8
    assert not recover(out).messages
    assert sorted(path.name for path in out.iterdir()) == ["manifest.json", "measurements", "truth"]


@pytest.mark.slow
def test_a_killed_run_is_recovered_but_not_while_it_is_writing(bench):
    out, path = bench.folder / "out é", bench.write({"e": {}}, IMU, duration=1e5)
    bag = out / "measurements" / "measurements.mcap"
    scenario = compile_scenario(path)
    with started_command(["record", path, "-o", out], ROOT) as process:
        while process.is_alive() and not (bag.exists() and bag.stat().st_size > 30_000):
            time.sleep(0.01)
        os.kill(process.pid, signal.SIGSTOP)  # which keeps the run short, to be recorded again
        with pytest.raises(InputError, match="still writing"):
            recover(out)
        with pytest.raises(InputError, match="still writing"):
            record(scenario, out, force=True)
    assert "did not finish" in CliRunner().invoke(app, ["recover", str(out)]).output
    assert_is_the_start_of_the_run(bench, out)


def test_a_run_that_can_write_no_more_says_how_to_recover(bench):
    out, scenario = bench.folder / "out", compile_scenario(bench.write({"e": {}}, IMU, duration=9))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(RunError, match="bm-sensors recover"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, limits[1]))
        try:
            record(scenario, out)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert recover(out).messages["measurements"] > 50
    assert_is_the_start_of_the_run(bench, out)


def test_the_file_is_never_more_than_a_tenth_of_a_second_behind(bench):
    out, seen = bench.folder / "out", {}

    def go_on(now):
        seen[now] = (out / "measurements" / "measurements.mcap").read_bytes()
        return True

    record(compile_scenario(bench.write({"e": {}}, IMU, duration=0.5)), out, go_on=go_on)
    messages = read_bag(out / "measurements")["/s"]
    due = [(data, file) for now, file in seen.items() for t, data in messages if t <= now - 1e8]
    assert len(due) > 500 and all(data in file for data, file in due)
    assert recover(out).manifest.finished


def test_force_leaves_other_files_in_the_bags_and_behind_links(bench):
    path, out = bench.write({"e": {}}, IMU, duration=0.1), bench.folder / "out"
    record(compile_scenario(path), out)
    (out / "truth" / "notes.txt").write_text("mine")
    (out / "measurements").rename(bench.folder / "kept")
    (out / "measurements").symlink_to(bench.folder / "kept")
    kept = (bench.folder / "kept" / "measurements.mcap").read_bytes()
    record(compile_scenario(bench.write({"e": {}}, IMU, duration=0.2)), out, force=True)
    assert (out / "truth" / "notes.txt").read_text() == "mine"
    assert (bench.folder / "kept" / "measurements.mcap").read_bytes() == kept
    with pytest.raises(InputError, match="not a recording"):
        recover(bench.folder)
