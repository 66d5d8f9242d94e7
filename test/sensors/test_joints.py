import math

import numpy as np
import pytest
from scenarios import drive

TURRET = {"urdf": "rover.urdf", "joints": {"turret_joint": {"velocity": 5}}}
ARM = """<robot name="arm"><link name="a"/><link name="b"/><link name="c"/>
<joint name="slide" type="prismatic"><parent link="a"/><child link="b"/><axis xyz="0 0 1"/>
  <limit lower="0.1" upper="1" effort="1" velocity="1"/></joint>
<joint name="twin" type="prismatic"><parent link="b"/><child link="c"/><axis xyz="1 0 0"/>
  <limit lower="-9" upper="9" effort="1" velocity="1"/>
  <mimic joint="slide" multiplier="-2" offset="0.5"/></joint></robot>"""


@pytest.mark.requirement("SENSOR-017")
def test_an_encoder_counts_whole_steps_without_wrapping(bench):
    sensor = {
        "type": "encoder",
        "rate": 100,
        "joints": ["turret_joint"],
        "counts_per_revolution": 1024,
    }
    found = bench.one(sensor, TURRET, duration=4.001)
    counts = found.position[:, 0] / (math.tau / 1024)
    assert np.allclose(counts, np.round(counts))
    assert round(counts[-1]) == 3259
    assert found.position[-1, 0] == pytest.approx(19.99697, abs=1e-5)
    assert set(np.round(np.diff(counts))) == {8, 9}
    assert np.allclose(found.velocity[1:, 0], np.diff(found.position[:, 0]) * 100)


@pytest.mark.requirement("SENSOR-020")
def test_a_joint_state_sensor_delivers_its_errors_and_leaves_truth_alone(bench):
    sensor = {"type": "joint_state", "parent": "r", "rate": 10, "joints": ["turret_joint"]}
    sensor["calibration"] = {"bias": {"position": 0.25}, "scale": {"velocity": 2}}
    simulation = bench.simulation({"r": TURRET}, {"s": sensor}, duration=0.2)
    last = list(simulation.run())[-1]
    assert (last.values["position"], last.values["velocity"]) == (
        pytest.approx([0.75]),
        pytest.approx([10]),
    )
    assert simulation.true_state("r/turret").rotation[0, 0] == pytest.approx(math.cos(1))


def test_resting_joints_keep_their_limits_and_mimics_follow(bench):
    (bench.folder / "arm.urdf").write_text(ARM)
    sensor = {"type": "joint_state", "rate": 1}
    assert np.allclose(bench.one(sensor, {"urdf": "arm.urdf"}).position, (0.1, 0.3))
    arm = {"urdf": "arm.urdf", "joints": {"slide": {"position": 0.5}}}
    assert np.allclose(bench.simulation({"arm": arm}).true_state("arm/c").position, (-0.5, 0, 0.5))
    counted = {"type": "encoder", "parent": "arm", "rate": 1, "counts_per_revolution": 9}
    assert "prismatic" in bench.error({"arm": arm}, {"s": counted})


def odometry(bench, sensors, duration=6, **keys):
    rover = {"urdf": "rover.urdf", "pose": {"xyz": [5, 5, 0], "rpy_deg": [0, 0, 90]}}
    rover["motion"] = drive((0, 0.5, 0), (1, 0.5, 0.7), (4, 0, 0), **keys)
    simulation = bench.simulation({"r": rover}, sensors, duration=duration)
    estimates = [m for m in simulation.run() if m.sensor == "r/odom"]
    state = simulation.true_state("r")
    heading = math.atan2(-state.rotation[0, 0], state.rotation[1, 0])
    return estimates, np.array((state.position[1] - 5, 5 - state.position[0], heading))


ENCODER = {"type": "encoder", "parent": "r", "rate": 50}


@pytest.mark.parametrize(
    "sensors", [{}, {"e": ENCODER | {"dropout": {"probability": 0.2, "measurement": {"every": 9}}}}]
)
def test_odometry_starts_at_zero_and_follows_good_encoders(bench, sensors):
    estimates, truth = odometry(bench, sensors)
    assert not estimates[0].values["pose"].any()
    assert np.allclose(estimates[-1].values["pose"], truth, atol=2e-4)
    turning = next(m for m in estimates if m.stamp > 2e9)
    assert np.allclose(turning.values["twist"], (0.5, -0.07, 0.7))
    spread = [np.linalg.det(m.values["pose_covariance"]) for m in estimates]
    assert spread[0] < spread[50] < spread[150]


def test_odometry_uses_what_is_delivered_and_so_drifts(bench):
    sensor = ENCODER | {"calibration": {"scale": {"position": 1.1}}, "latency": {"mean": 0.03}}
    estimates, truth = odometry(bench, {"e": sensor}, odometry={"separation": 0.5})
    assert estimates[-1].values["pose"][2] == pytest.approx(truth[2] * 1.1 * 0.4 / 0.5)
    assert {m.delivery - m.stamp for m in estimates} == {30_000_000}
