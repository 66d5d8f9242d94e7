import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import G
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

CURVE = [
    {"t": 0},
    {"t": 2.5, "xyz": [3, 1, 1], "rpy_deg": [20, -10, 60]},
    {"t": 5.123, "xyz": [4, 5, -1], "rpy_deg": [-30, 25, 170]},
    {"t": 7.5, "xyz": [0, 6, 2], "rpy_deg": [10, 40, -100]},
    {"t": 10.5, "xyz": [-2, 1, 0], "rpy_deg": [0, 0, -10]},
]
twists = st.lists(st.floats(-3, 3), min_size=3, max_size=3)


def states(simulation, link, count):
    found = []
    for _ in range(count):
        simulation.step()
        found.append(simulation.true_state(link))
    return found


def waypoints(points, **keys):
    return {"e": {"motion": {"type": "waypoints", "points": points, **keys}}}


@given(twists, twists)
def test_a_constant_twist_is_the_matrix_exponential(bench, velocity, spin):
    motion = {"type": "constant", "velocity": velocity, "angular_velocity": spin}
    [state] = states(bench.simulation({"e": {"motion": motion}}, step=1.5), "e", 1)
    twist = np.zeros((4, 4))
    twist[:3, :3], twist[:3, 3] = np.cross(np.eye(3), spin), velocity
    expected = expm(1.5 * twist)
    assert np.allclose(state.position, expected[:3, 3], atol=1e-6)
    assert np.allclose(state.rotation, expected[:3, :3], atol=1e-9)


def test_waypoints_are_met_on_time_and_the_path_ends_at_rest(bench):
    path = states(bench.simulation(waypoints(CURVE), step=0.5), "e", 24)
    for point in (CURVE[1], CURVE[3], CURVE[4]):
        state = path[round(point["t"] / 0.5) - 1]
        facing = Rotation.from_euler("xyz", point["rpy_deg"], degrees=True).as_matrix()
        assert np.allclose(state.position, point["xyz"])
        assert np.allclose(state.rotation, facing)
    assert np.allclose(np.concatenate(path[-1][2:]), 0, atol=1e-9)


def test_a_repeated_waypoint_is_a_wait(bench):
    points = [{"t": 1}, {"t": 2, "xyz": [1, 0, 0]}, {"t": 4, "xyz": [1, 0, 0]}, {"t": 5}]
    x = [s.position[0] for s in states(bench.simulation(waypoints(points), step=0.25), "e", 24)]
    assert np.allclose(x[:4], 0)
    assert x[5] == pytest.approx(0.5)
    assert np.allclose(x[7:16], 1)
    assert max(x) == pytest.approx(1)


@pytest.mark.parametrize("wait", [False, True])
def test_a_loop_repeats_without_stopping_or_unwinding(bench, wait):
    corners = [(0, -1, 0), (1, 0, 90), (0, 1, 180), *[(-1, 0, -90)] * (1 + wait), (0, -1, 0)]
    points = [
        {"t": t, "xyz": [x, y, 0], "rpy_deg": [0, 0, a]} for t, (x, y, a) in enumerate(corners)
    ]
    lap = 10 * (len(points) - 1)
    path = states(bench.simulation(waypoints(points, loop=True), step=0.1), "e", 2 * lap)
    rows = np.array([state.pack() for state in path])
    assert np.allclose(rows[:lap], rows[lap:])
    assert np.linalg.norm(path[lap - 1].velocity) > 0.5
    assert sum(s.angular_velocity[2] for s in path[:lap]) * 0.1 == pytest.approx(math.tau, rel=1e-3)


def test_faulty_waypoints_are_named(bench):
    assert "points[1].t: times must rise" in bench.error(waypoints([{"t": 1}, {"t": 1}]))
    assert "must end where it starts" in bench.error(waypoints(CURVE, loop=True))


def test_an_attached_entity_feels_coriolis(bench):
    entities = {
        "table": {"motion": {"type": "constant", "angular_velocity": [0, 0, 2]}},
        "ant": {"parent": "table", "motion": {"type": "constant", "velocity": [0.5, 0, 0]}},
    }
    imu = bench.run(entities, {"imu": {"type": "imu", "parent": "ant", "rate": 70}})["imu"]
    radius = 0.5 * imu.stamp / 1e9
    expected = np.stack(np.broadcast_arrays(-4 * radius, 2 * 2 * 0.5, G), axis=1)
    assert np.allclose(imu.accel, expected, atol=1e-5)


@pytest.mark.requirement("SENSOR-018")
@pytest.mark.parametrize("step", [0.01, 0.37])
def test_an_ideal_imu_on_a_curved_path_integrates_back_to_within_a_centimetre(bench, step):
    mount = {"xyz": [0.3, -0.2, 0.1], "rpy_deg": [10, 20, 30]}
    entities = waypoints(CURVE) | {"spot": {"parent": "e", "pose": mount}}
    sensors = {"imu": {"type": "imu", "parent": "e", "pose": mount, "rate": 400}}
    imu = bench.run(entities, sensors, duration=10.001, step=step)["imu"]
    truth = bench.simulation(entities, step=10)
    start = truth.true_state("spot")
    truth.step()

    dt, gyro, accel = 1 / 400, imu.gyro, imu.accel
    turns = Rotation.from_rotvec((gyro[:-1] + gyro[1:]) / 2 * dt).as_matrix()
    rotations = [start.rotation]
    for turn in turns:
        rotations.append(rotations[-1] @ turn)
    acceleration = np.einsum("nij,nj->ni", rotations, accel) - (0, 0, G)
    velocity = np.vstack(([0, 0, 0], np.cumsum((acceleration[:-1] + acceleration[1:]) / 2 * dt, 0)))
    position = start.position + ((velocity[:-1] + velocity[1:]) / 2 * dt).sum(0)
    assert np.linalg.norm(position - truth.true_state("spot").position) < 0.01


def positions(bench, points, step=0.1):
    count = round(points[-1]["t"] / step)
    return np.array(
        [s.position for s in states(bench.simulation(waypoints(points), step=step), "e", count)]
    )


def test_a_cruise_between_a_quick_climb_and_a_quick_descent_is_level(bench):
    corners = [(0, 0, 0), (2, 0, 2), (20, 18, 2), (22, 18, 0)]
    path = positions(bench, [{"t": t, "xyz": [x, 0, z]} for t, x, z in corners])
    assert np.allclose(path[:20, 0], 0)
    assert np.allclose(path[19:200, 2], 2)


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(1, 30), st.floats(0, 9)), min_size=2, max_size=5))
def test_however_uneven_the_times_a_rising_coordinate_stays_between_its_points(bench, legs):
    times, xs = np.cumsum([(0, 0), *legs], axis=0).T
    points = [
        {"t": t / 10, "xyz": [x, 0, 0]} for t, x in zip(times.tolist(), xs.tolist(), strict=True)
    ]
    x = positions(bench, points)[:, 0]
    leg = np.searchsorted(times, np.arange(1, len(x) + 1))
    assert (xs[leg - 1] - 1e-9 <= x).all() and (x <= xs[leg] + 1e-9).all()


def test_closely_spaced_points_on_a_circle_give_its_acceleration(bench):
    angles = np.linspace(0.07, 0.07 + math.tau, 41).tolist()
    points = [{"t": n / 4, "xyz": [math.cos(a), math.sin(a), 0]} for n, a in enumerate(angles)]
    path = states(bench.simulation(waypoints(points, loop=True), step=0.07), "e", 150)
    assert np.allclose(
        [s.acceleration + (math.tau / 10) ** 2 * s.position for s in path], 0, atol=2e-3
    )
