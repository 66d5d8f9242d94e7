"""Short runs of validation/lidar_odometry.py and validation/weather.py."""

import runpy

import pytest
from scenarios import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "validation")
    return lambda name: runpy.run_path(str(ROOT / "validation" / name))


@pytest.mark.requirement("SENSOR-026")
def test_kiss_icp_follows_a_turn_and_does_worse_without_deskewing(script, tmp_path):
    pytest.importorskip("kiss_icp")
    checks = script("lidar_odometry.py")
    recording = checks["record_drive"](tmp_path, "mid360", seed=0, seconds=5.2)
    sweeps = list(checks["recorded_sweeps"](recording))
    deskewed, skewed = (
        checks["odometry_errors"](recording, sweeps, on, tolerance=0.003) for on in (True, False)
    )
    assert deskewed.final < 0.01 * 37  # metres driven by then
    assert skewed.final > 2 * deskewed.final


@pytest.mark.requirement("SENSOR-036")
def test_the_drawn_ranges_are_those_of_the_papers_formulas(script, tmp_path):
    checks = script("weather.py")
    for model, table in (checks["FROM_THE_FORMULAS"] | {"kim": checks["HAHNER"]}).items():
        found = checks["maximum_range"](tmp_path, model, list(table))
        assert found == pytest.approx(list(table.values()), abs=checks["SPACING"] + 0.05)
