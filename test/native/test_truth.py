"""The compiled composition and interpolation of states, against closed forms and SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from bm_sensors.core import native
from bm_sensors.core.frames import Pose
from bm_sensors.truth.state import Instants, State, at_rest, interpolate, interpolate_joints

STEP = 10_000_000
ORIGIN, LEVEL = np.zeros(3), np.eye(3)
FLAT_EARTH = np.array((0, 0, 0, np.nan, 0))
NO_TIMES = np.empty(0, np.int64)
seeds = st.integers(0, 2**32).map(np.random.default_rng)
quick = settings(max_examples=15, derandomize=True, deadline=None)


class Tumbling:
    """A frame on a cubic path, which turns ever faster about one axis. `t` is in seconds."""

    def __init__(self, random, spin=3.0):
        self.path = random.normal(0, 2, (4, 3))
        self.start = Rotation.from_rotvec(random.normal(0, 2, 3))
        self.spin, self.gain = random.normal(0, spin, 3), random.normal()

    def pose(self, t):
        turn = Rotation.from_rotvec(self.spin * (t + self.gain * t * t / 2))
        return Pose(np.array((1, t, t * t, t**3)) @ self.path, (self.start * turn).as_matrix())

    def packed(self, t):
        pose, terms = self.pose(t), self.path
        linear = np.array(((0, 1, 2 * t, 3 * t * t), (0, 0, 2, 6 * t))) @ terms
        angular = (self.spin * (1 + self.gain * t), self.spin * self.gain)
        return State(pose.position, pose.rotation, *linear, *angular).pack()


def differentiated(pose, t, h=1e-4):
    """The packed state of a moving pose, by central differences."""
    before, now, after = pose(t - h), pose(t), pose(t + h)
    spins = [
        Rotation.from_matrix(a.rotation.T @ b.rotation).as_rotvec() / h
        for a, b in ((before, now), (now, after))
    ]
    velocity = (after.position - before.position) / (2 * h)
    acceleration = (after.position - 2 * now.position + before.position) / h**2
    angular = ((spins[0] + spins[1]) / 2, (spins[1] - spins[0]) / h)
    return State(now.position, now.rotation, velocity, acceleration, *angular).pack()


def append(timeline, index, bodies, joints=None, body_corners=(), joint_corners=(), levels=None):
    joints = np.zeros((2, 0, 3)) if joints is None else joints
    levels = np.full((2, 1), 9.81) if levels is None else levels
    span = (index * STEP, (index + 1) * STEP)
    timeline.append(*span, bodies, body_corners, joints, joint_corners, levels, levels, levels)
    return timeline


def imu(timeline, body, p_BS, R_BS, R_RW, earth, times):
    readings = np.empty((3, len(times), 3))
    timeline.imus([body], np.concatenate((p_BS, R_BS, R_RW, earth), None)[None], times, readings)
    return readings


def joints_of(timeline, rows, times):
    terms = np.empty((2, len(times), len(rows)))
    timeline.joints(rows, times, *terms)
    return terms


def timeline_of(motion, steps=3):
    timeline = native.Timeline()
    for index in range(steps):
        append(timeline, index, [[motion.packed(t / 100)] for t in (index, index + 1)])
    return timeline


@quick
@given(seeds)
def test_composed_states_are_the_derivatives_of_composed_poses(random):
    parent, child = Tumbling(random), Tumbling(random)
    fixed, state = child.pose(0), State.unpack(parent.packed(0.3))
    found = (
        native.carry([parent.packed(0.3)], [child.packed(0.3)])[0],
        state.at(fixed).pack(),
        state.seen_from(fixed).pack(),
    )
    poses = (
        lambda t: parent.pose(t) @ child.pose(t),
        lambda t: parent.pose(t) @ fixed,
        lambda t: fixed @ parent.pose(t),
    )
    for packed, pose in zip(found, poses, strict=True):
        assert packed == pytest.approx(differentiated(pose, 0.3), rel=1e-4, abs=1e-3)


def test_one_state_composes_with_many_poses_and_many_with_one():
    poses = Pose(np.arange(12.0).reshape(2, 2, 3), np.tile(LEVEL, (2, 2, 1, 1)))
    assert np.array_equal(State.unpack(at_rest()).at(poses).position, poses.position)
    moved = State.unpack(at_rest(0, 5)).seen_from(poses[0][1])
    assert moved.position.shape == (0, 5, 3)


@quick
@given(seeds, st.sampled_from([0.0, 3.0, 20.0, 400.0]))
def test_a_cubic_path_and_a_turn_about_one_axis_are_exact_at_any_rate(random, spin):
    motion, mount = Tumbling(random, spin), Tumbling(random).pose(0)
    times = np.array([0, STEP, 3 * STEP, *random.integers(0, 3 * STEP, 5)])  # in any order
    timeline, exact = timeline_of(motion), np.array([motion.packed(t / 1e9) for t in times])
    assert timeline.states(0, ORIGIN, LEVEL, times) == pytest.approx(exact, rel=1e-9, abs=1e-9)
    poses = timeline.states(0, mount.position, mount.rotation, times)
    expected = State.unpack(exact).pose @ mount
    assert poses[:, :3] == pytest.approx(expected.position, abs=1e-12)
    assert poses[:, 3:12] == pytest.approx(expected.rotation.reshape(-1, 9), abs=1e-12)
    assert timeline.bodies([0, -1], int(times[-1])) == pytest.approx(
        np.array([exact[-1], at_rest()])
    )


def test_an_axis_that_moves_gives_the_attitude_of_an_ode_solver():
    def spin(t):
        return np.array((5.0, 300 * t, 0))

    def slope(t, flat):
        return (flat.reshape(3, 3) @ np.cross(np.eye(3), spin(t))).ravel()

    ends = at_rest(1, 2)
    ends[0, :, 18:21], ends[0, :, 22] = (spin(0), spin(0.01)), 300
    found = interpolate(ends, Instants(np.array([[0.01]]), np.array([0]), np.array([[0.01]])))
    exact = solve_ivp(slope, (0, 0.01), LEVEL.ravel(), rtol=1e-11, atol=1e-13).y[:, -1]
    assert found.rotation.ravel() == pytest.approx(exact, abs=2e-7)  # the coning term is 1e-4


@quick
@given(seeds)
def test_a_body_and_a_joint_follow_hermite_splines_through_their_own_corners(random):
    knots = np.array([0, *np.sort(random.choice(STEP - 1, 2, replace=False)) + 1, STEP])
    terms = random.normal(size=(3, 2, 3))  # at both ends of each piece
    states = at_rest(3, 2)
    states[..., [0, 12, 15]] = terms
    corners = [
        tuple((int(knots[i + 1]), 1, np.array((ends[i, 1], ends[i + 1, 0]))) for i in (0, 1))
        for ends in (states, terms)
    ]
    outer = [np.repeat([[ends[0, 0]], [ends[2, 1]]], 2, 1) for ends in (states, terms)]
    timeline = append(native.Timeline(), 0, *outer, *corners)
    for piece in range(3):
        times = np.array(
            [knots[piece] + 1, knots[piece + 1]]
        )  # a corner belongs to what ends there
        t, (position, velocity, acceleration) = knots[piece : piece + 2] / 1e9, terms[piece].T
        expected = [
            CubicHermiteSpline(t, *given)(times / 1e9)
            for given in ((position, velocity), (velocity, acceleration))
        ]
        of_body = timeline.states(1, ORIGIN, LEVEL, times)[:, [0, 12]].T
        of_joint = np.array(joints_of(timeline, [1], times))[..., 0]
        at = Instants(np.diff(knots)[:, None] / 1e9, np.full(2, piece), times[:, None] / 1e9 - t[0])
        alone = interpolate_joints(terms[:, :, None], at)[:, 0, :2].T
        for found in (of_body, of_joint, alone):
            assert found == pytest.approx(np.array(expected), abs=1e-7)
    whole = CubicHermiteSpline((0, 0.01), *outer[1][:, 0, :2].T)
    assert joints_of(timeline, [0], knots)[0][:, 0] == pytest.approx(whole(knots / 1e9))


def test_levels_are_linear_within_a_segment_and_may_jump_between_two():
    timeline = append(native.Timeline(), 0, at_rest(2, 0), levels=[[0, 10], [0, 20]])
    append(timeline, 1, at_rest(2, 0), levels=[[0, 50], [0, 40]])
    times = [0, STEP // 4, STEP, 3 * STEP // 2]
    assert timeline.levels(2, 1, times)[:, 0] == pytest.approx([10, 12.5, 20, 45])


@quick
@given(seeds)
def test_an_imu_reads_the_specific_force_the_rate_and_scipys_angles(random):
    motion, R_RW = Tumbling(random), Rotation.from_rotvec(random.normal(size=3)).as_matrix()
    earth, state = np.array((*random.normal(size=3), 9.8, 0.1)), State.unpack(motion.packed(0.017))
    [gyro], [accel], angles = imu(timeline_of(motion), 0, ORIGIN, LEVEL, R_RW, earth, [17_000_000])
    force = state.acceleration + 2 * np.cross(earth[:3], state.velocity)
    force[2] += 9.8 - 0.1 * state.position[2]
    assert accel == pytest.approx(state.rotation.T @ force)
    assert gyro == pytest.approx(state.angular_velocity + state.rotation.T @ earth[:3])
    attitude = Rotation.from_matrix(R_RW @ state.rotation)
    assert angles[0] == pytest.approx(attitude.as_euler("xyz"))
    assert abs(native.quaternions(angles)[0] @ attitude.as_quat()) == pytest.approx(1)


@pytest.mark.parametrize("up", [1, -1])
def test_angles_of_an_imu_that_points_straight_up_or_down_give_its_attitude(up):
    R_WS = np.array(((0, 0, up), (0, 1, 0), (-up, 0, 0))) @ Rotation.from_euler("x", 1).as_matrix()
    timeline = append(native.Timeline(), 0, at_rest(2, 0))
    _, [accel], [angles] = imu(timeline, -1, ORIGIN, R_WS, LEVEL, FLAT_EARTH, [5])
    assert Rotation.from_euler("xyz", angles).as_matrix() == pytest.approx(R_WS)
    assert accel == pytest.approx((-9.81 * up, 0, 0))


def test_no_times_and_no_rows_give_empty_arrays():
    timeline = native.Timeline()
    assert timeline.states(0, ORIGIN, LEVEL, NO_TIMES).shape == (0, 24)
    assert timeline.levels(0, 0, NO_TIMES).shape == (0, 1)
    assert imu(timeline, 0, ORIGIN, LEVEL, LEVEL, FLAT_EARTH, NO_TIMES)[0].shape == (0, 3)
    assert joints_of(timeline, NO_TIMES, [1, 2])[0].shape == (2, 0)
    assert native.carry(at_rest(0), at_rest(0)).shape == (0, 24)
    assert native.quaternions(np.empty((0, 3))).shape == (0, 4)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e308])
def test_a_body_that_is_not_finite_spoils_no_other(bad):
    bodies = at_rest(2, 2)
    bodies[:, 0] = bad
    timeline = append(native.Timeline(), 0, bodies)
    spoilt, *others = timeline.bodies([0, 1, -1], STEP // 2)
    assert not np.isfinite(spoilt).all()
    assert np.array_equal(others, at_rest(2))
    assert np.isnan(imu(timeline, 0, ORIGIN, LEVEL, LEVEL, FLAT_EARTH, [STEP // 2])).any()


def test_a_late_segment_keeps_its_nanoseconds_over_a_million_times():
    ends = at_rest(2, 1)
    ends[:, 0, 12], ends[1, 0, 0] = 1, 0.01
    timeline, offsets = append(native.Timeline(), 2**38, ends), np.arange(0, STEP, 10)
    x = timeline.states(0, ORIGIN, LEVEL, 2**38 * STEP + offsets)[:, 0]
    assert abs(x - offsets / 1e9).max() < 1e-15


@pytest.mark.parametrize("time", [-(2**63), STEP - 1, 3 * STEP + 1, 2**63 - 1])
def test_times_outside_the_timeline_are_refused(time):
    timeline = timeline_of(Tumbling(np.random.default_rng(0)))
    timeline.drop(1)
    for query in (
        lambda: timeline.states(0, ORIGIN, LEVEL, [2 * STEP, time]),
        lambda: timeline.bodies([0], time),
        lambda: timeline.levels(0, 0, [time]),
        lambda: joints_of(timeline, [0], [time]),
    ):
        with pytest.raises(ValueError, match="not in the history"):
            query()
    timeline.drop(2**40)
    with pytest.raises(ValueError, match="not in the history"):
        timeline.bodies([0], 2 * STEP)


@pytest.mark.parametrize("row", [-2, 1, 2**62, -(2**63)])
def test_rows_that_do_not_exist_are_refused(row):
    timeline = append(native.Timeline(), 0, at_rest(2, 1), np.zeros((2, 1, 3)))
    for query in (
        lambda: timeline.states(row, ORIGIN, LEVEL, [1]),
        lambda: joints_of(timeline, [0, row], [1]),
        lambda: timeline.levels(1, row, [1]),
        lambda: timeline.levels(3, 0, [1]),
        lambda: native.interpolate(at_rest(1, 2), [1.0], [row], [0.5]),
    ):
        with pytest.raises(IndexError):
            query()


@pytest.mark.parametrize(
    "call",
    [
        lambda t: append(t, 2, at_rest(2, 1)),
        lambda t: append(t, 1, at_rest(1, 1)),
        lambda t: append(t, 1, np.zeros((2, 1, 23))),
        lambda t: append(t, 1, at_rest(2, 1), levels=np.zeros(3)),
        lambda t: append(t, 1, at_rest(2, 1), body_corners=((STEP + 1, 0, np.zeros((2, 3))),)),
        lambda t: t.states(0, np.zeros(2), LEVEL, [1]),
        lambda t: t.states(0, ORIGIN, np.eye(2), [1]),
        lambda t: imu(t, 0, ORIGIN, LEVEL, LEVEL, ORIGIN, [1]),
        lambda t: t.imus([0, 0], np.zeros((1, 26)), [1], np.empty((3, 2, 3))),
        lambda t: native.carry(at_rest(2), at_rest(1)),
        lambda t: native.interpolate(at_rest(1, 2), [1.0], [0, 0], [0.5]),
        lambda t: native.quaternions(np.zeros(4)),
    ],
)
def test_wrong_shapes_and_gaps_are_refused_and_change_nothing(call):
    timeline = append(native.Timeline(), 0, at_rest(2, 1))
    with pytest.raises((ValueError, IndexError), match=r"wrong shape|does not follow|no such"):
        call(timeline)
    assert np.array_equal(append(timeline, 1, at_rest(2, 1)).bodies([0, -1], 2 * STEP), at_rest(2))
