"""A run imports only the libraries that it needs, as the others take seconds."""

import subprocess
import sys

import pytest
from commands import TIMEOUT
from scenarios import ROOT, box, drive

SCRIPT = """import sys
from bm_sensors.simulation import Simulation

def show_imported():
    print("imported", *{name.partition(".")[0] for name in sys.modules})

assert len({each.sensor for each in Simulation(sys.argv[1]).run()}) == 4
show_imported()
from bm_sensors.cli.main import app
for arguments in (["check"], ["record", "-o", sys.argv[2]]):
    assert not app([*arguments, sys.argv[1]], standalone_mode=False)
    show_imported()
print("types", *{name.split(".")[2] for name in sys.modules if "_sensors.sensors." in name})
"""
HEAVY = {
    *("collada", "cryptography", "distributed", "fcl", "gymnasium", "jinja2", "matplotlib"),
    *("mujoco", "open3d", "PIL", "pygeomag", "pymap3d", "rasterio", "rclpy", "rich", "scipy"),
    *("trimesh", "xacro"),
}
FOR_RECORDING = {"mcap", "rosbags", "zstandard"}


@pytest.mark.slow
def test_a_robot_with_a_scan_an_imu_and_odometry_needs_no_heavy_library(bench):
    entities = {
        "rover": {"urdf": "rover.urdf", "motion": drive((0, 0.3, 0.2))},
        "wall": box((0.1, 4, 2), (3, 0, 1)),
    }
    sensors = {
        "scan": {"type": "lidar", "parent": "rover/eye", "rate": 10},
        "imu": {"type": "imu", "parent": "rover", "rate": 200},
        "wheels": {"type": "encoder", "parent": "rover", "rate": 50},
    }
    path = bench.write(entities, sensors, duration=0.2)
    line = [sys.executable, "-c", SCRIPT, path, bench.folder / "out"]
    output = subprocess.check_output(line, cwd=ROOT, text=True, timeout=TIMEOUT).splitlines()
    python, check, record = (set(row.split()) for row in output if row.startswith("imported "))
    assert not python & (HEAVY | FOR_RECORDING)
    assert check & (HEAVY | FOR_RECORDING) == {"rosbags"}
    assert record & (HEAVY | FOR_RECORDING) == FOR_RECORDING
    types = set(output[-1].split())
    assert "lidar" in types
    assert not types & {"camera", "gnss", "radar", "sonar", "electrical"}
