"""The shipped demo: its scenario, its route and its rviz configuration."""

from itertools import groupby

import numpy as np
import pytest
from ruamel.yaml import YAML

from bm_sensors.core.resources import demo_scenario
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override
from bm_sensors.scenario.topics import command_topics
from bm_sensors.simulation import Simulation


@pytest.fixture(scope="module")
def demo():
    return compile_scenario(None)


@pytest.fixture(scope="module")
def journey():
    """Only the sensors that tell of the route, since casting rays takes most of a run."""
    sensors = YAML(typ="safe").load(demo_scenario())["sensors"]
    kept = {name: sensors[name] for name in ("wheels", "bumper")}
    simulation = Simulation(overrides={"sensors": kept, "step": 0.05})
    start = simulation.true_state("robot").position
    closed, touched = [], set()
    while not simulation.finished:
        for measurement in simulation.step():
            if measurement.sensor == "bumper":
                closed.append(bool(measurement.values["in_contact"]))
            elif measurement.sensor == "robot/odom":
                odometry = measurement.values["pose"][:2]
        touched |= {contact.other for contact in simulation.true_contacts()}
    end = simulation.true_state("robot").position
    return {"start": start, "end": end, "closed": closed, "touched": touched, "odometry": odometry}


def test_it_is_realistic_and_compiles_without_warnings(demo):
    assert demo.profile.name == "realistic"
    assert not demo.warnings


def test_it_has_the_sensors_of_a_mobile_robot(demo):
    used = [device.settings.type for device in demo.sensors.values()]
    assert set(used) == {"imu", "encoder", "joint_state", "lidar", "range", "contact", "gnss"}
    assert used.count("lidar") == 2  # a scan and a cloud


@pytest.mark.slow
def test_fog_shortens_what_both_lidars_see():
    visibility = [[0.2, 1e5], [0.21, 1]]  # while the robot still stands
    simulation = Simulation(overrides={"environment": {"visibility": visibility}, "duration": 0.45})
    returns = {"scan": [], "points": []}
    while not simulation.finished:
        for each in simulation.step():
            if each.sensor in returns:
                returns[each.sensor].append(np.isfinite(each.values["range"]).sum())
    for counts in returns.values():
        assert counts[-1] < 0.8 * counts[0]


def test_without_its_script_it_listens_to_cmd_vel():
    scenario = compile_scenario(None, [Override("entities.robot.motion.commands", None, "--set")])
    assert command_topics(scenario.model) == {"robot": "cmd_vel"}
    assert not scenario.warnings


@pytest.mark.slow
def test_it_bumps_once_and_backs_off(journey):
    assert [closed for closed, _ in groupby(journey["closed"])] == [False, True, False]
    assert journey["touched"] == {"crate/crate"}


@pytest.mark.slow
def test_it_starts_indoors_and_ends_in_the_yard(journey):
    # The house spans x from -10 to 0, and the fence stands at x = 14.
    assert -10 < journey["start"][0] < 0 < journey["end"][0] < 14


@pytest.mark.slow
def test_odometry_drifts_by_a_few_percent_of_the_30_m_route(journey):
    drift = np.linalg.norm((journey["end"] - journey["start"])[:2] - journey["odometry"])
    assert 0.2 < drift < 1.0


def test_rviz_shows_the_demos_extra_topics(demo):
    view = YAML(typ="safe").load(demo_scenario().with_suffix(".rviz"))["Visualization Manager"]
    topics = {d["Topic"]["Value"]: d["Topic"] for d in view["Displays"] if "Topic" in d}
    assert view["Global Options"]["Fixed Frame"] == "world"
    assert topics.pop("truth/markers")["Durability Policy"] == "Transient Local"
    assert set(topics) == {"odom", *(demo.sensors[s].topic for s in ("scan", "points", "sonar"))}
