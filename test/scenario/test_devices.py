"""Device files, and the layers of a sensor's keys."""

import json

import numpy as np
import pytest
from scenarios import PLACE, drive
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.scenario.catalogue import read_device, shipped_devices
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import parse_override

GYRO = """description: A gyro of our own
type: imu
rate: 100
noise:
  gyro: {density: 1e-3, random_walk: 1e-5}
latency: {mean: 0.004}
sources: {"rate, noise": Our bench, latency: Estimate}
"""
SCANNER = """type: range
rate: 10
imu: {device: gyro.yaml, pose: {xyz: [0.1, 0, 0], rpy_deg: [0, 0, 90]}}
"""


@pytest.fixture
def compiled(bench):
    (bench.folder / "our parts").mkdir()
    (bench.folder / "our parts" / "gyro.yaml").write_text(GYRO)
    (bench.folder / "our parts" / "scanner.yaml").write_text(SCANNER)

    def compile_one(sensor, *sets):
        path = bench.write({"e": {}}, {"s": {"parent": "e", **sensor}})
        return compile_scenario(path, map(parse_override, sets), 1)

    return compile_one


def printed(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_keys_in_the_scenario_override_a_device_one_by_one(compiled):
    own = {"device": "our parts/gyro.yaml", "noise": {"gyro": {"stddev": 0.5}}, "latency": None}
    scenario = compiled(own)
    settings = scenario.sensors["s"].settings
    gyro = settings.noise["gyro"]
    assert (settings.rate, settings.latency.mean) == (100, 0)
    assert (gyro.stddev, gyro.density, gyro.random_walk) == ([0.5], None, [1e-5])
    assert "gyro.yaml" in {file.name for file in scenario.input_hashes()}


def test_set_changes_and_removes_what_a_device_supplies(compiled):
    sets = ("sensors.s.noise.gyro.random_walk=null", "sensors.s.latency.jitter=0.001")
    settings = compiled({"device": "our parts/gyro.yaml"}, *sets).sensors["s"].settings
    assert (settings.noise["gyro"].density, settings.noise["gyro"].random_walk) == ([1e-3], None)
    assert (settings.latency.mean, settings.latency.jitter) == (0.004, 0.001)


def test_a_built_in_imu_is_a_sensor_whose_extrinsics_check_prints(compiled):
    own = {"device": "our parts/scanner.yaml", "pose": {"xyz": [1, 0, 0], "rpy_deg": [0, 0, 90]}}
    scenario = compiled(own | {"imu": {"rate": 50}})
    imu = scenario.sensors["s_imu"].settings
    assert (imu.rate, imu.latency.mean) == (50, 0.004)
    assert np.allclose(imu.pose.xyz, (1, 0.1, 0))
    assert np.allclose(imu.pose.resolve().rotation, np.diag((-1, -1, 1)))
    found = json.loads(printed("check", scenario.path, "--json"))["sensors"]["s"]["imu"]
    assert found["imu_in_sensor"]["xyz"] == [0.1, 0, 0]
    assert found["sensor_in_imu"]["xyz"] == [0, 0.1, 0]
    assert found["sensor_in_imu"]["rotation"] == [0, 1, 0, -1, 0, 0, 0, 0, 1]
    assert "s_link in s_imu_link:" in printed("check", scenario.path)
    assert list(compiled(own | {"imu": False}).sensors) == ["s"]


def test_a_resolved_scenario_needs_no_device_file(compiled, bench):
    first = compiled({"device": "our parts/scanner.yaml", "imu": {"latency": None}})
    for file in (bench.folder / "our parts").iterdir():
        file.unlink()
    (bench.folder / "again.yaml").write_text(json.dumps(first.resolved()))
    again = compile_scenario(bench.folder / "again.yaml", threads=1)
    for name, sensor in first.sensors.items():
        assert again.sensors[name].settings == sensor.settings


@pytest.mark.parametrize(
    ("sensor", "expected"),
    [
        ({"device": "zzz"}, "sensors.s.device: unknown device 'zzz'"),
        ({"device": 16}, "should be a device's name"),
        ({"device": "gone.yaml"}, "gone.yaml"),
        ({"device": "our parts/gyro.yaml", "type": "lidar"}, "is of type imu, not lidar"),
        ({"device": "bad.yaml"}, "bad.yaml:2: sensors.s.rat: unknown key 'rat'"),
        ({"device": "rover.urdf"}, "rover.urdf"),
        ({"type": "contact", "rate": 1, "calibration": {"file": "bad.yaml"}}, "reads no calib"),
        ({"type": "range", "rate": 1, "imu": "nobody"}, "unknown IMU sensor 'nobody'"),
        ({"type": "range", "rate": 1, "imu": True}, "should be the built-in IMU's keys"),
    ],
)
@pytest.mark.usefixtures("compiled")
def test_errors_name_their_cause(bench, sensor, expected):
    (bench.folder / "bad.yaml").write_text("type: imu\nrat: 5\n")
    assert expected in bench.error({"e": {}}, {"s": {"parent": "e", **sensor}})


def test_an_imu_across_a_joint_has_no_extrinsics(bench):
    rover = {"urdf": "rover.urdf", "motion": drive(), "joints": {"turret_joint": {"velocity": 1}}}
    sensors = {
        "s": {"type": "range", "rate": 1, "parent": "rover/eye", "imu": "i"},
        "i": {"type": "imu", "rate": 1, "parent": "rover"},
    }
    assert "moves relative to this sensor" in bench.error({"rover": rover}, sensors)


@pytest.mark.usefixtures("compiled")
def test_devices_prints_each_figure_under_its_source(bench):
    text = printed("devices", bench.folder / "our parts" / "gyro.yaml")
    assert "Our bench\n  rate: 100\n  noise.gyro.density: 0.001" in text
    assert "Estimate\n  latency.mean: 0.004" in text


@pytest.mark.parametrize("name", shipped_devices())
def test_a_shipped_device_is_listed_sourced_and_realistic(bench, name):
    entry = read_device(shipped_devices()[name])
    assert entry.description
    assert [key for key, _, source in entry.figures() if not source] == []
    assert f"\n{name} " in "\n" + printed("devices")
    sensors = {"s": {"device": name, "parent": "e"}}
    simulation = bench.simulation({"e": {}}, sensors, georeference=PLACE, fidelity="realistic")
    assert not simulation.capabilities()["s"].ideal
