"""The files that users stored with release 0ddc204 still open.

The folder `0ddc204` holds what that release shipped or wrote. Never bring it up to date.

    config/         Its scenarios, devices, fidelity profiles and taxonomy, without the textures
    recordings.zip  `every_sensor`, a recording of `every_sensor.yaml`; and `whole` and `killed`,
                    in which a robot drives into a wall at 0.31 s. `whole` ran for its 1 s, and
                    the writer of `killed` got SIGKILL at 0.6 s
    sweep.zip       `swept.yaml`, and its sweep over two seeds with `SWEEP_FLAGS`
"""

import json
import shutil
from pathlib import Path

import pytest
from releases.public_names import invoke
from scenarios import ROOT, read_bag

from bm_sensors.simulation import Simulation

RELEASE = Path(__file__).parent / "0ddc204"
SCENARIOS = ("demo", "docking", "nav2", "patrol", "satellite", "warehouse", "yard")
SWEEP_FLAGS = ("--workers", 1, "--random", "sensors.imu.noise.gyro.stddev=uniform(0.1, 0.2)")


@pytest.fixture
def stored(tmp_path):
    for archive in ("recordings.zip", "sweep.zip"):
        shutil.unpack_archive(RELEASE / archive, tmp_path)
    return tmp_path


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_shipped_scenario_compiles_without_a_warning_and_steps(name, tmp_path):
    config = shutil.copytree(RELEASE / "config", tmp_path / "config")
    for texture in (ROOT / "config" / "yard").glob("*.jpg"):
        shutil.copy(texture, config / "yard")
    simulation = Simulation(config / f"{name}.yaml", threads=1)
    simulation.step()
    assert simulation.time > 0
    assert simulation.capabilities()


def test_every_device_file_describes_a_sensor(bench):
    files = sorted((RELEASE / "config" / "devices").iterdir())
    sensors = {file.stem: {"device": str(file), "parent": "post"} for file in files}
    place = {"latitude_deg": 45, "longitude_deg": 10}
    simulation = bench.simulation({"post": {}}, sensors, georeference=place)
    assert len(files) == 12
    assert sensors.keys() <= simulation.capabilities().keys()


def test_the_fidelity_files_demand_what_they_did(bench):
    def scenario(profile):
        file = RELEASE / "config" / "fidelity" / f"{profile}.yaml"
        ideal = {"imu": {"type": "imu", "parent": "post", "rate": 10}}
        return {"entities": {"post": {}}, "sensors": ideal, "fidelity": str(file)}

    assert bench.simulation(**scenario("basic")).capabilities()["imu"].ideal
    assert "noise" in bench.error(**scenario("realistic"))
    assert "noise" in bench.error(**scenario("adverse_weather"))


def test_the_taxonomy_file_names_the_classes(bench):
    camera = {"type": "camera", "parent": "post", "rate": 1, "ground_truth": ["semantic"]}
    entities = {"post": {}, "box": {"shape": {"sphere": 1}, "class": "crat"}}
    labels = {"taxonomy": str(RELEASE / "config" / "taxonomy.yaml")}
    assert "did you mean 'crate'" in bench.error(entities, {"camera": camera}, labels=labels)


@pytest.mark.slow
def test_a_recording_is_reported(stored):
    invoke("report", stored / "whole")
    assert 'id="sensor-imu"' in (stored / "whole" / "report.html").read_text(encoding="utf-8")


def test_a_recording_is_evaluated(stored):
    assert "at 0.31 s" in invoke("evaluate", stored / "whole", status=1)
    may_touch = "evaluate.robot.may_touch=[wall]"
    assert "Passed all" in invoke("evaluate", stored / "whole", "--set", may_touch)


@pytest.mark.parametrize(
    ("layout", "pattern", "count"),
    [
        ("coco", "images/*.png", 2),
        ("yolo", "labels/*/*.txt", 2),
        ("kitti", "training/velodyne/*.bin", 2),
        ("euroc", "mav0/cam0/data/*.png", 2),
        ("tum", "**/depth/*.png", 2),
    ],
)
def test_a_recording_is_exported(stored, layout, pattern, count):
    """In its 0.2 s, the camera and the LiDAR each delivered twice."""
    sensors = ["--sensor", "camera"]
    if layout == "kitti":
        sensors += ["--sensor", "lidar"]
    invoke("export", stored / "every_sensor", "--format", layout, "-o", stored / "out", *sensors)
    assert len(list((stored / "out").glob(pattern))) == count


def test_a_killed_recording_is_recovered(stored):
    invoke("recover", stored / "killed")
    recovered = read_bag(stored / "killed" / "measurements")["/imu"]
    whole = read_bag(stored / "whole" / "measurements")["/imu"]
    assert recovered == [(time, data) for time, data in whole if time <= 600_000_000]


def test_a_recordings_own_scenario_repeats_the_run(stored):
    invoke("record", stored / "whole" / "truth" / "scenario.yaml", "-o", stored / "again")
    again = read_bag(stored / "again" / "measurements")["/imu"]
    before = read_bag(stored / "whole" / "measurements")["/imu"]
    assert [time for time, _ in again] == [time for time, _ in before]


@pytest.mark.slow
def test_a_sweep_resumes_and_keeps_its_finished_runs(stored):
    sweep = stored / "sweep"
    finished = {file: file.read_bytes() for file in sweep.glob("run_*/**/*.*")}
    invoke("sweep", stored / "swept.yaml", "-o", sweep, "--seeds", 3, *SWEEP_FLAGS)
    assert {file: file.read_bytes() for file in finished} == finished
    runs = json.loads((sweep / "index.json").read_text())["runs"]
    assert [run["status"] for run in runs] == ["finished"] * 3
    invoke("evaluate", sweep)
