"""`init` on models with Gazebo's motor plug-ins."""

import re

import pytest
from scenarios import ROOT
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.simulation import Simulation

QUADCOPTER = ROOT / "config/quadcopter/quadcopter.sdf.xacro"


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_quadcopter_turns_the_first_corner_of_the_square_that_its_scenario_suggests(tmp_path):
    path = tmp_path / "scenario.yaml"
    line = ["init", str(QUADCOPTER), "-o", str(path)]
    assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    path.write_text(re.sub(r"# (commands:|  - \{t:)", r"\1", path.read_text()))
    simulation = Simulation(path, overrides={"step": 0.1})
    simulation.advance(4.9)
    # The ramp to each speed and the tilt together delay it by about 0.35 s.
    assert simulation.true_state("robot").position == pytest.approx((2, 0.55, 2), abs=0.1)
