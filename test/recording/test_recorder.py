import gc
import hashlib
import json
import os
import signal
import subprocess
import sys
import time
import weakref

import pytest
from commands import TIMEOUT, started_command
from rosbags.rosbag2 import Reader
from scenarios import PLACE, ROOT, box, busy_world, command, every_sensor, read_bag

from bm_sensors.core.errors import InputError
from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.recorder import Recorder
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.commands import Delete, Spawn

IMU = {"s": {"type": "imu", "parent": "e", "rate": 100}}


def near_crate():
    """The rover hits the crate after about 0.35 s."""
    return busy_world() | {"crate": box((0.4, 1, 1), (0.43, 0, 0.5))}


def recorded(bench, sensors, entities=None, threads=1, seed=3):
    keys = {"duration": 0.45, "step": 0.03, "georeference": PLACE, "seed": seed}
    path = bench.write(entities or near_crate(), sensors, **keys)
    record(compile_scenario(path, threads=threads), bench.folder / "out", force=True)
    return read_bag(bench.folder / "out" / "measurements")


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-030")
def test_a_sensors_bytes_depend_on_the_seed_but_not_on_threads_order_or_other_sensors(bench):
    sensors = every_sensor()
    first = recorded(bench, sensors)
    assert recorded(bench, sensors, threads=2) == first
    assert (
        recorded(bench, dict(reversed(sensors.items())), dict(reversed(near_crate().items())))
        == first
    )
    extra = {"a_touch": {"type": "contact", "parent": "ball", "rate": 7}, "a_scan": sensors["scan"]}
    added, reseeded = recorded(bench, sensors | extra), recorded(bench, sensors, seed=4)
    assert [data[-99:] for _, data in added["/a_scan"]] != [
        data[-99:] for _, data in added["/scan"]
    ]
    for name, sensor in sensors.items():
        alone = recorded(bench, {name: sensor})
        for topic in (f"/{name}", f"/{name}/info"):
            assert alone[topic] == first[topic] == added[topic]
        assert not {data for _, data in reseeded[f"/{name}"]} & {
            data for _, data in first[f"/{name}"]
        }


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-002")
def test_the_folder_holds_a_manifest_and_private_truth_that_repeats_the_run(bench):
    first = recorded(bench, every_sensor(), seed=31337)
    out = bench.folder / "out"
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["finished"]) == (1, True)
    assert (
        manifest["inputs"]["rover.urdf"]
        == hashlib.sha256((bench.folder / "rover.urdf").read_bytes()).hexdigest()
    )
    assert {"bm_sensors", "numpy", "rosbags"} <= set(manifest["packages"])
    assert "seed" not in manifest
    assert (out / "truth").stat().st_mode & 0o777 == 0o700
    with Reader(out / "measurements") as reader:
        durability = {
            c.topic: c.ext.offered_qos_profiles[0].durability.name for c in reader.connections
        }
    assert (durability["/tf_static"], durability["/imu"]) == ("TRANSIENT_LOCAL", "VOLATILE")

    # In another process, whose string hashes differ.
    again = bench.folder / "again"
    command(
        "record",
        out / "truth" / "scenario.yaml",
        "-o",
        again,
        env=os.environ | {"PYTHONHASHSEED": "5"},
    )
    assert read_bag(again / "measurements") == first
    assert read_bag(again / "truth") == read_bag(out / "truth")


def test_force_replaces_only_a_recordings_own_files(bench):
    path, out = bench.write({"e": {}}, IMU, duration=0.1), bench.folder / "out"
    (out / "truth").mkdir(parents=True)
    (out / "notes.txt").write_text("mine")
    for force, cause in ((False, "is not empty"), (True, "not a recording")):
        for spelling in (out, out / "new" / ".."):
            with pytest.raises(InputError, match=cause):
                record(compile_scenario(path), spelling, force=force)
    (out / "truth").rmdir()
    for _ in range(2):
        assert record(compile_scenario(path), out, force=True)
    assert (out / "notes.txt").read_text() == "mine"
    assert len(read_bag(out / "measurements")["/s"]) == 10


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_recording_is_readable_and_says_so(bench, stop):
    out, log = bench.folder / "out", bench.folder / "log"
    line = ["record", bench.write({"e": {}}, IMU, duration=1e5), "-o", out]
    with started_command(line, ROOT, stderr=log) as process:
        bag = out / "measurements" / "measurements.mcap"
        # Past the header, so that a step has been recorded.
        while process.is_alive() and not (bag.exists() and bag.stat().st_size > 30_000):
            time.sleep(0.01)
        os.kill(process.pid, stop)
        process.join(TIMEOUT)
    assert "interrupted" in log.read_text()
    manifest = json.loads((out / "manifest.json").read_text())
    assert (process.exitcode, manifest["finished"]) == (1, False)
    assert len(read_bag(out / "measurements")["/s"]) == manifest["end_ns"] // 10**7 + 1


@pytest.mark.slow
def test_recording_and_the_python_api_import_no_ros(bench):
    code = """import sys
from pathlib import Path
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation
assert record(compile_scenario(Path(sys.argv[1])), Path(sys.argv[2]))
assert list(Simulation(sys.argv[1]).run())
print([name for name in ("rclpy", "sensor_msgs", "bm_sensors.msg") if name in sys.modules])"""
    path = bench.write(busy_world(), every_sensor(), duration=0.2, georeference=PLACE)
    assert (
        subprocess.check_output([sys.executable, "-c", code, path, bench.folder / "out"], cwd=ROOT)
        == b"[]\n"
    )


@pytest.mark.slow
def test_a_recorded_run_frees_what_it_deletes_without_waiting_for_python(tmp_path):
    engine = Engine(compile_scenario({"version": 1}), codec=codec_in_use())
    recorder = Recorder(tmp_path / "out", engine)
    engine.add_sink(recorder)
    models, sensors = weakref.WeakSet(), weakref.WeakSet()
    gc.disable()
    try:
        for number in range(40):
            beam = {f"beam{number}": {"type": "range", "rate": 100}}
            engine.apply(Spawn("crate", {"shape": {"box": [1, 1, 1]}}, beam))
            engine.step()
            models.add(engine.scenario.model)
            sensors.update(engine.sensors.values())
            engine.apply(Delete("crate"))
        assert max(len(models), len(sensors)) <= 18  # half of 32 changes, and the latest
    finally:
        gc.enable()
    recorder.close(engine.clock, finished=False, stopped=True)
    assert len(Recording(tmp_path / "out").sensors) == 40
