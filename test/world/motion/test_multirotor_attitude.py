"""Waypoints with `attitude: multirotor`."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scenarios import G, by_sensor
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.state import State

IMU = {"imu": {"type": "imu", "parent": "d", "rate": 500}}
TOUR = ((0.2, 0, 0, 0, 0), (1.7, 2, 0, 1, 1), (2.9, 3, 2, 1, 2.5), (4.5, 0, 1, 0, 1))


def flying(points, pose=None, **keys):
    """Points are (t, x, y, z, yaw)."""
    points = [{"t": t, "xyz": xyz, "rpy": [0, 0, yaw]} for t, *xyz, yaw in points]
    motion = {"type": "waypoints", "attitude": "multirotor", "points": points, **keys}
    return {"d": {"motion": motion, "pose": pose or {}}}


def test_the_steepest_tilt_of_a_straight_hop_is_that_of_the_minimum_jerk_path(bench):
    simulation = bench.simulation(
        flying(((0, 0, 0, 0, 0), (4, 8, 0, 0, 0))), environment={"gravity": 3.7}, step=0.05
    )
    simulation.advance(0.85)
    pitch = Rotation.from_matrix(simulation.true_state("d").rotation).as_euler("xyz")[1]
    assert pitch == pytest.approx(math.atan(10 / math.sqrt(3) * 8 / 4**2 / 3.7), abs=1e-4)


@pytest.mark.slow
def test_an_ideal_imu_reads_along_z_alone_and_integrates_back_to_the_path(bench):
    simulation = bench.simulation(flying(TOUR, {"rpy": [0.1, 0, 1]}), IMU, step=0.1)
    rotations = [Rotation.from_matrix(simulation.true_state("d").rotation)]
    imu = by_sensor(simulation.advance(5))["imu"]
    assert np.abs(imu.accel[:, :2]).max() < 2e-4
    for turn in Rotation.from_rotvec((imu.gyro[1:] + imu.gyro[:-1]) / 2 / 500):
        rotations.append(rotations[-1] * turn)
    acceleration = Rotation.concatenate(rotations).apply(imu.accel) - (0, 0, G)
    velocity = cumulative_trapezoid(acceleration, dx=1 / 500, axis=0, initial=0)
    position = cumulative_trapezoid(velocity, dx=1 / 500, axis=0)[-1]
    end = simulation.true_state("d")
    assert end.position == pytest.approx(Rotation.from_euler("xyz", (0.1, 0, 1)).apply((0, 1, 0)))
    assert position == pytest.approx(end.position, abs=0.002)
    assert rotations[-1].as_matrix() == pytest.approx(end.rotation, abs=1e-4)


@settings(max_examples=8, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 2**32), st.booleans())
def test_rates_are_the_derivatives_of_the_attitude_also_across_waypoints(bench, seed, loop):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.integers(15, 40, 4)) / 10
    places = random.uniform(-1, 1, (4, 4))
    places[-1] = places[0]
    entities = flying(np.column_stack((times, places)).tolist(), loop=loop)
    path = compile_scenario(bench.write(entities)).model.entities["d"].motion
    for time in (round(t * 1e9) for t in (*times, *random.uniform(0, 15, 4))):
        before, now, later = (
            State.unpack(np.array(path.state(time + d))) for d in (-1000, 0, 1000)
        )
        turn = Rotation.from_matrix(before.rotation.T @ later.rotation).as_rotvec()
        assert turn / 2e-6 == pytest.approx(now.angular_velocity, abs=1e-5)
        change = later.angular_velocity - before.angular_velocity
        assert change / 2e-6 == pytest.approx(now.angular_acceleration, abs=2e-3)
        assert (later.velocity - before.velocity) / 2e-6 == pytest.approx(
            now.acceleration, abs=1e-5
        )


def test_it_is_quite_still_while_it_waits(bench):
    points = ((0, 0, 0, 0, 0), (1, 1, 0, 0, 0), (1.5, 1, 0, 0, 0), (2.5, 1, 1, 0, 0))
    imu = bench.run(flying(points), IMU, duration=1.5, step=0.1)["imu"]
    assert np.abs(imu.gyro[501:]).max() < 1e-9


def test_paths_that_no_multirotor_can_fly_are_refused(bench):
    assert "points[1]" in bench.error(flying(((0, 0, 0, 0, 0), (1, 0, 0, -3, 0))))
    assert "constant gravity" in bench.error(flying(TOUR), environment={"gravity": 0})
    rolled = flying(TOUR)
    rolled["d"]["motion"]["points"][2]["rpy"][0] = 0.1
    assert "give only a yaw" in bench.error(rolled)
