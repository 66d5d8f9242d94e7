"""The default smoothing of a trajectory, on motions whose derivatives have a closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import G
from scipy.spatial.transform import Rotation

from bm_sensors.simulation import Simulation
from bm_sensors.world.motion.trajectory_curves import ORIENTATION, POSITION, curve_through

pytestmark = pytest.mark.requirement("SENSOR-021")
T = np.arange(3000) / 300


def circle(t):
    """1 m/s on a radius of 2 m, so its acceleration is its position times −1/4."""
    return np.column_stack((2 * np.cos(t / 2), 2 * np.sin(t / 2), 0 * t))


def fitted(t, values, at, quantity=POSITION):
    """Value, rate and second derivative at those times, and the warnings."""
    warnings = []
    curve = curve_through(t, values, quantity, None, warnings)
    return *np.array([curve.at(time) for time in at]).swapaxes(0, 1), warnings


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.sampled_from([1e-4, 1e-3, 5e-3]), st.sampled_from([0, 0.02]))
def test_scatter_outliers_and_gaps_do_not_shake_the_imu(seed, scatter, outliers):
    random = np.random.default_rng(seed)
    t = T[(T < 4) | (T > 4.6)]
    rows = circle(t) + random.normal(0, scatter, (len(t), 3))
    rows += random.normal(0, 0.3, rows.shape) * (random.random((len(t), 1)) < outliers)
    position, _, acceleration, warnings = fitted(t, rows, T[::10])
    assert np.abs(acceleration + circle(T[::10]) / 4).max() < 0.3
    assert np.abs(position - circle(T[::10])).max() < 0.001 + 2 * scatter
    assert len(warnings) == bool(outliers)


def test_swapped_markers_and_a_relocalisation_stay_below_1_g():
    rows = circle(T) + np.random.default_rng(0).normal(0, 3e-4, (len(T), 3))
    rows[900:930, 2] += 0.03
    rows[2000:, 2] += 0.1
    position, _, acceleration, [warning] = fitted(T, rows, T[::3])
    assert np.linalg.norm(acceleration, axis=1).max() < G
    assert position[-1, 2] == pytest.approx(0.1, abs=0.001)
    assert "give tolerance to follow them" in warning


@pytest.mark.parametrize("repeats", [2, 10, 30])
def test_a_slow_source_in_a_fast_log_is_no_staircase(repeats):
    rows = circle(T[np.arange(len(T)) // repeats * repeats]).round(6)
    position, _, acceleration, _ = fitted(T, rows, T[::10])
    assert np.abs(position - circle(T[::10])).max() < 0.001
    assert np.abs(acceleration + circle(T[::10]) / 4).max() < 0.05


def test_a_quick_move_between_long_rests_keeps_its_acceleration():
    phase = 2 * np.pi * np.clip((T - 5) / 0.5, 0, 1)
    path = np.outer(0.3 * (phase - np.sin(phase)) / (2 * np.pi), (1, 0, 0))
    rows = path + np.random.default_rng(0).normal(0, 3e-4, path.shape)
    position, _, acceleration, _ = fitted(T, rows, T[::3])
    assert np.abs(position - path[::3]).max() < 0.001
    assert acceleration[:, 0].max() == pytest.approx(0.3 * 2 * np.pi / 0.5**2, rel=0.1)
    assert np.abs(acceleration[:400]).max() < 0.02


def test_a_clean_flight_keeps_small_quick_turns():
    """A wobble of 1 mrad at 6 Hz, which lies within a tolerance of 2 mrad, turns at 0.04 rad/s."""
    t = np.arange(1000) / 200
    yaw = 0.3 * t + 0.001 * np.sin(38 * t) + np.random.default_rng(0).normal(0, 2e-5, len(t))
    rows = Rotation.from_rotvec(np.outer(yaw, (0, 0, 1))).as_quat()
    q, rate, _, _ = fitted(t, rows, t, ORIENTATION)
    found = 2 * (q[:, 3] * rate[:, 2] - q[:, 2] * rate[:, 3])
    assert np.std(found - 0.3 - 0.038 * np.cos(38 * t)) < 0.003


@pytest.mark.parametrize("rate", [1, 5, 10, 100])
def test_an_exact_path_is_followed_round_its_corners(rate):
    t = np.arange(20 * rate + 1) / rate
    corners = np.array([(0, 0, 0), (5, 0, 0), (5, 5, 1), (0, 5, 1), (0, 0, 0)])
    rows = np.column_stack([np.interp(t, range(0, 21, 5), axis) for axis in corners.T])
    position, _, _, warnings = fitted(t, rows, t)
    assert np.linalg.norm(position - rows, axis=1).max() <= 0.001
    assert not warnings


def test_a_sparse_zigzag_is_not_taken_for_noise():
    t = np.arange(40) / 2
    rows = np.column_stack((t, np.arange(40) % 2, 0 * t))
    assert fitted(t, rows, t)[0] == pytest.approx(rows, abs=0.001)


@pytest.mark.parametrize(
    ("axes", "row", "position", "yaw"),
    [
        ("ned", "1,2,-3,0,0,0,1", (2, 1, 3), np.pi / 2),
        ("y_up", "1,3,2,0,.6,0,.8", (1, -2, 3), 1.287),
    ],
)
def test_other_conventions_become_level_bodies_with_z_up(bench, axes, row, position, yaw):
    (bench.folder / "a.csv").write_text(f"0,{row}\n1,{row}\n")
    motion = {"type": "trajectory", "file": "a.csv", "axes": axes}
    state = bench.simulation({"body": {"motion": motion}}, duration=1).true_state("body")
    assert state.position == pytest.approx(position)
    assert Rotation.from_matrix(state.rotation).as_rotvec() == pytest.approx((0, 0, yaw), abs=1e-3)


def test_px4_logs_are_turned_upright_and_motive_exports_must_say_which_way_is_up(bench):
    body = {"body": {"motion": {"type": "trajectory", "file": "a.csv"}}}
    header = "timestamp,timestamp_sample,x,y,z,heading\n"
    (bench.folder / "a.csv").write_text(header + "9,0,1,2,-3,0\n9,100000,1,2,-3,0\n")
    with pytest.warns(UserWarning, match="PX4 log"):
        simulation = Simulation(bench.write(body, duration=1))
    assert simulation.true_state("body").position == pytest.approx((2, 1, 3))

    (bench.folder / "a.csv").write_text(
        f"Format Version,1.23,Length Units,Meters\n,Type{',Rigid Body' * 7}\n,Name{',a' * 7}\n"
        f",{',Rotation' * 4}{',Position' * 3}\nFrame,Time (Seconds),X,Y,Z,W,X,Y,Z\n"
        "0,0,0,0,0,1,0,0,0\n1,0.1,0,0,0,1,0,0,0\n"
    )
    assert "give axes: y_up" in bench.error(body)
