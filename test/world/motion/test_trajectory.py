import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import G, by_sensor
from scipy.integrate import cumulative_simpson
from scipy.spatial.transform import Rotation

from bm_sensors.formats.locate import Files, Locator
from bm_sensors.truth.state import State
from bm_sensors.world.motion.trajectory import TrajectorySettings, load_trajectory

IMU = {"imu": {"type": "imu", "parent": "body", "rate": 400}}
OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def circle(t):
    """2 m/s on a radius of 4 m, turning left."""
    position = np.column_stack((4 * np.sin(t / 2), 4 - 4 * np.cos(t / 2), 0 * t))
    return position, Rotation.from_rotvec(np.outer(t / 2, (0, 0, 1)))


def tumble(t):
    position = np.column_stack((np.sin(2 * t), t, 0.3 * np.cos(3 * t)))
    return position, Rotation.from_euler("zyx", np.column_stack((2 * t, 1.7 * t, np.sin(3 * t))))


def write(folder, t, position, rotation, digits=9):
    rows = np.column_stack((t + 1305031098, position, rotation.as_quat(canonical=True)))
    np.savetxt(folder / "path.txt", rows, ["%.6f"] + [f"%.{digits}f"] * 7)


def load(folder, **keys):
    settings = TrajectorySettings(type="trajectory", file="path.txt", **keys)
    return load_trajectory(settings, Files(Locator([]), folder))


def states(motion, times):
    return State.unpack(np.array([motion.state(round(t * 1e9)) for t in times]))


def angles(found, wanted):
    return (Rotation.from_matrix(found.rotation).inv() * wanted).magnitude()


@pytest.mark.requirement("SENSOR-021")
def test_rounded_rows_give_the_circles_own_imu_readings(bench):
    t = np.arange(801) / 100
    write(bench.folder, t, *circle(t), digits=4)
    body = {"motion": {"type": "trajectory", "file": "path.txt"}}
    imu = bench.run({"body": body}, IMU, duration=8)["imu"]
    # Differencing those rows twice would be wrong by 0.7 m/s².
    assert np.abs(imu.accel - (0, 1, G)).max() < 0.02
    assert np.abs(imu.gyro - (0, 0, 0.5)).max() < 0.002


@pytest.mark.requirement("SENSOR-021")
def test_an_ideal_imu_integrates_to_the_pose_from_lead_in_to_rest(bench):
    t = np.arange(151) / 50
    position, rotation = tumble(t)
    write(bench.folder, t, position, rotation)
    motion = {"type": "trajectory", "file": "path.txt", "lead_in": 0.5}
    simulation = bench.simulation({"body": {"motion": motion}}, IMU, duration=6)
    start = simulation.true_state("body")
    imu = by_sensor(simulation.run())["imu"]
    assert not imu.gyro[:200].any()
    assert np.ptp(imu.accel[:200], axis=0).max() < 1e-12
    attitudes = [start.rotation]
    for turn in Rotation.from_rotvec((imu.gyro[1:] + imu.gyro[:-1]) / 800).as_matrix():
        attitudes.append(attitudes[-1] @ turn)
    acceleration = np.einsum("nij,nj->ni", attitudes, imu.accel) - (0, 0, G)
    velocity = cumulative_simpson(acceleration, dx=1 / 400, axis=0, initial=0)
    path = start.position + cumulative_simpson(velocity, dx=1 / 400, axis=0, initial=0)
    assert np.abs(path[[1400, -1]] - position[-1]).max() < 0.005
    assert np.abs(attitudes[-1] - rotation[-1].as_matrix()).max() < 0.002
    end = simulation.true_state("body")
    assert np.abs(end.position - position[-1]).max() <= 0.001
    assert not end.velocity.any()


@given(st.integers(0, 1000), st.sampled_from([1e-4, 1e-3, 0.05]), st.sampled_from([2, 10, 60]))
def test_it_passes_every_row_within_the_tolerances(tmp_path, seed, tolerance, rate):
    random = np.random.default_rng(seed)
    t = np.round(np.cumsum([0, *random.uniform(0.5, 1.5, random.integers(1, 60))]) / rate, 6)
    position, rotation = tumble(t / 2)
    position += random.normal(0, 1e-3, position.shape)
    write(tmp_path, t, position, rotation)
    found = states(load(tmp_path, tolerance=tolerance, angle_tolerance=tolerance), t)
    assert np.linalg.norm(found.position - position, axis=1).max() <= tolerance * 1.01
    assert angles(found, rotation).max() <= tolerance * 1.01


def test_rates_are_the_derivatives_of_the_pose(tmp_path):
    t = np.arange(31) / 10
    write(tmp_path, t, *tumble(t))
    motion = load(tmp_path, lead_in=1, angle_tolerance=0.1)
    times = np.arange(0.513, 7, 0.1)
    before, now, after = (states(motion, times + shift) for shift in (-1e-5, 0, 1e-5))
    turn = Rotation.from_matrix(before.rotation.swapaxes(1, 2) @ after.rotation).as_rotvec()
    assert turn / 2e-5 == pytest.approx(now.angular_velocity, abs=1e-5)
    for value, rate in ((0, 2), (2, 3), (4, 5)):
        assert (after[value] - before[value]) / 2e-5 == pytest.approx(now[rate], abs=1e-4)


def test_a_gap_is_bridged_gently_and_a_tolerance_keeps_a_jolt_local(tmp_path):
    t = np.delete(np.arange(2001) / 100, np.s_[402:600])
    position, rotation = circle(t)
    position[t == 15, 2] = 0.01
    write(tmp_path, t, position, rotation, digits=4)
    motion, times = load(tmp_path, tolerance=0.001), np.arange(0, 13, 0.02)
    found = states(motion, times)
    assert np.abs(found.position - circle(times)[0]).max() < 0.02
    assert np.abs(np.linalg.norm(found.acceleration, axis=1) - 1).max() < 0.1
    assert states(motion, [15]).position[0, 2] == pytest.approx(0.01, abs=0.001)


def test_noise_above_the_tolerance_gets_a_warning_with_the_cure(tmp_path):
    t = np.arange(401) / 100
    position, rotation = circle(t)
    write(tmp_path, t, position + np.random.default_rng(0).normal(0, 0.003, (401, 3)), rotation)
    [warning] = load(tmp_path, tolerance=0.001).warnings
    assert "leave out tolerance" in warning
    motion = load(tmp_path)
    assert not motion.warnings
    assert np.abs(np.linalg.norm(states(motion, t[50:-50]).acceleration, axis=1) - 1).max() < 0.1


def test_rebasing_keeps_the_tilt_and_starts_at_the_entitys_pose(bench):
    t = np.arange(21) / 10
    position, rotation = circle(t)
    turned, rolled = Rotation.from_euler("z", 2), Rotation.from_euler("x", 0.3)
    far = turned.apply(position) + np.array((500_000, 4_000_000, 30))
    write(bench.folder, t, far, turned * rotation * rolled)
    motion = {"type": "trajectory", "file": "path.txt", "rebase": True}
    simulation = bench.simulation({"b": {"motion": motion, "pose": {"xyz": [1, 2, 3]}}}, duration=1)
    assert simulation.true_state("b").position == pytest.approx((1, 2, 3), abs=1e-9)
    list(simulation.run())
    state = simulation.true_state("b")
    assert state.position - (1, 2, 3) == pytest.approx(position[10], abs=1e-3)
    assert angles(state, rotation[10] * rolled) < 1e-3


def test_camera_paths_become_bodies_with_z_up(tmp_path):
    t = np.arange(31) / 10
    position, rotation = circle(t)
    write(tmp_path, t, position, rotation * OPTICAL)
    assert angles(states(load(tmp_path, axes="camera"), t), rotation).max() < 0.002

    optical = (OPTICAL.inv() * rotation * OPTICAL).as_matrix()
    matrices = np.dstack((optical, OPTICAL.inv().apply(position)))
    np.savetxt(tmp_path / "path.txt", matrices.reshape(-1, 12))
    motion = load(tmp_path)
    assert "axes: kitti" in motion.warnings[0]
    assert states(motion, t).position == pytest.approx(position, abs=0.001)
    assert angles(states(motion, t), rotation).max() < 0.002
    as_written = states(load(tmp_path, axes="ros"), t)
    assert as_written.position == pytest.approx(matrices[..., 3], abs=0.001)
