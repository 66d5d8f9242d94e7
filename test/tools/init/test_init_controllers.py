"""What `init` makes of a robot with ros2_control."""

import math

import pytest
from arms import LEG_JOINTS, joint, quadruped
from bases import controllers
from scenarios import by_sensor

from bm_sensors.simulation import Simulation
from bm_sensors.tools.init.draft import InitRequest, draft_scenario


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_quadruped_stands_at_once_and_then_rises_under_its_effort_controller(tmp_path):
    gains = {name: {"p": 100, "d": 1} for name in LEG_JOINTS}
    keys = {"joints": LEG_JOINTS, "command_interfaces": ["effort"], "gains": gains}
    files = {
        "dog.urdf": quadruped(),
        "c.yaml": controllers("a/JointTrajectoryController", 250, **keys),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    urdf, parameters = (str(tmp_path / name) for name in files)
    text = draft_scenario(InitRequest(urdf, None, tmp_path, controllers=[parameters])).text
    assert "JointTrajectory on /base/joint_trajectory" in text
    (tmp_path / "dog.yaml").write_text(text)

    simulation = Simulation(tmp_path / "dog.yaml")
    first = by_sensor(simulation.advance(0.2))["joint_states"].position[-1]
    assert first == pytest.approx([0.8, -1.6] * 4, abs=1e-3)
    standing = (0, 0, 0.02 + 0.4 * math.cos(0.8))
    assert simulation.true_state("robot").position == pytest.approx(standing, abs=1e-3)

    simulation.follow("robot", "base", LEG_JOINTS, [{"t": 0.4, "positions": [0.5, -1] * 4}])
    simulation.advance(1)
    # Each knee yields to a quarter of the weight, which acts 0.2 m · sin 0.5 from it.
    sag = 8.4 * 9.81 / 4 * 0.2 * math.sin(0.5) / 100
    height = 0.02 + 0.4 * math.cos(0.5 + sag / 2)
    assert simulation.true_state("robot").position[2] == pytest.approx(height, abs=1e-3)


def test_the_step_suits_a_loop_that_is_closed_on_efforts(tmp_path):
    others = {"states": {"type": "a/JointStateBroadcaster"}}
    urdf, parameters = tmp_path / "dog.urdf", tmp_path / "c.yaml"
    urdf.write_text(quadruped())
    parameters.write_text(
        controllers("a/JointGroupEffortController", 500, others, joints=LEG_JOINTS)
    )
    request = InitRequest(str(urdf), None, tmp_path, controllers=[str(parameters)])
    assert "\nstep: 0.002 " in draft_scenario(request).text


def test_a_cart_on_a_rail_keeps_its_height_and_has_the_whole_rail_free(tmp_path):
    box = '<collision><geometry><box size="0.5 0.5 0.2"/></geometry></collision></link>'
    cart = joint("cart", "world", "prismatic", axis="1 0 0").replace("</link>", box)
    cart = cart.replace('lower="-2" upper="2"', 'lower="-5" upper="5"')
    urdf, parameters = tmp_path / "rail.urdf", tmp_path / "c.yaml"
    urdf.write_text(f'<robot name="rail"><link name="world"/>{cart}</robot>')
    others = {"states": {"type": "a/JointStateBroadcaster"}}
    parameters.write_text(
        controllers("a/JointGroupPositionController", 10, others, joints=["cart"])
    )
    request = InitRequest(str(urdf), None, tmp_path, controllers=[str(parameters)])
    (tmp_path / "rail.yaml").write_text(draft_scenario(request).text)

    simulation = Simulation(tmp_path / "rail.yaml", overrides={"step": 0.1})
    simulation.control("robot", "base", [5])
    position = by_sensor(simulation.advance(2))["joint_states"].position[-1]
    assert position == pytest.approx([5], abs=1e-3)
    assert simulation.true_state("robot").position[2] == 0
