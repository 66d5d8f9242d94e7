"""A drive's ramps under uneven limits, and a drive whose forward is not its x axis."""

import math

import numpy as np
import pytest
from bases import SIDEWAYS, robot
from scenarios import drive, wall


def speeds(bench, motion, seconds, step):
    """The forward speed after each 0.1 s."""
    simulation = bench.simulation({"r": {"motion": motion}}, step=step)
    found = []
    for _ in range(round(seconds / 0.1)):
        for _ in range(round(0.1 / step)):
            simulation.step()
        found.append(simulation.true_state("r").velocity[0])
    return np.array(found)


def test_braking_and_reversing_have_limits_of_their_own(bench):
    limits = {"max_acceleration": 4, "max_deceleration": 8, "reverse": {"max_acceleration": 1}}
    found = speeds(bench, drive((0, 0.4, 0), (0.2, -0.2, 0), **limits), 0.5, 0.1)
    assert found == pytest.approx([0.4, 0.4, -0.05, -0.15, -0.2], abs=1e-6)


@pytest.mark.parametrize("step", [0.004, 0.1])
def test_under_a_jerk_limit_the_speed_grows_with_the_square_of_time(bench, step):
    found = speeds(bench, drive((0, 1, 0), max_jerk=2, max_acceleration=0.6), 0.5, step)
    assert found == pytest.approx([0.01, 0.04, 0.09, 0.15, 0.21], abs=1e-6)


def test_a_robot_that_faces_along_y_is_stopped_by_a_wall_and_feels_its_own_motion(bench):
    (bench.folder / "r.urdf").write_text(robot(SIDEWAYS))
    wheels = {"left": "l", "right": "r", "radius": 0.1, "separation": 0.4}
    motion = drive((0, 0.5, 0), wheels=wheels)
    entity = {"urdf": "r.urdf", "pose": {"rpy": [0, 0, -math.pi / 2]}, "motion": motion}
    assert "give forward_deg" in bench.error({"r": entity})

    motion["forward_deg"] = 90
    imu = {"imu": {"type": "imu", "parent": "r", "rate": 10}}
    simulation = bench.simulation({"r": entity, "wall": wall(0.4)}, imu, duration=1.2)
    felt = [m.values["accel"] for m in simulation.run() if m.sensor == "imu"]
    assert felt[2][:2] == pytest.approx([0, 1], abs=1e-6)
    assert simulation.true_state("r").position == pytest.approx([0.3, 0, 0], abs=2e-3)
