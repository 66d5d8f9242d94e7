"""Short runs of validation/imu.py."""

import runpy
from importlib.metadata import version

import pytest
from scenarios import ROOT

pytestmark = [pytest.mark.requirement("SENSOR-018"), pytest.mark.slow]


@pytest.fixture(scope="module")
def checks():
    pytest.importorskip("gtsam")
    pytest.importorskip("allantools")
    return runpy.run_path(str(ROOT / "validation" / "imu.py"))


@pytest.mark.parametrize("motion", ["tumbling", "driving"])
def test_gtsam_integrates_an_ideal_imu_back_to_truth(checks, tmp_path, motion):
    """What is left is GTSAM's own first-order error, so it shrinks with the period."""
    coarse, fine = (checks["ideal_errors"](tmp_path, motion, r, seconds=2) for r in (200, 1000))
    assert fine[0] < min(0.005, coarse[0] / 4)
    assert fine[1] < 1e-4


def test_errors_over_many_seeds_agree_with_gtsams_covariance(checks, tmp_path):
    if version("gtsam") == "4.3a1":  # the last for Python 3.10
        pytest.skip("GTSAM 4.3a1 weighs the same residuals differently from 4.3")
    errors = checks["squared_errors"](tmp_path, seeds=25)
    assert errors.mean() == pytest.approx(15, abs=4 * (30 / 25) ** 0.5)


def test_allantools_and_fit_recover_the_noise_of_a_recording(checks, tmp_path):
    for (tool, triad, term), ratio in checks["recovered"](tmp_path, seconds=600, rate=10).items():
        assert ratio == pytest.approx(1, abs=0.05 if term == "density" else 0.25), (tool, triad)
