"""The compiled parts of the world's step, against closed forms, finite differences and SciPy."""

import cmath
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bm_sensors.core import native
from bm_sensors.truth.state import State, at_rest
from bm_sensors.world.contacts.continuous import swept

STEP, TICK = 10_000_000, 0.04
HERE = np.concatenate((np.zeros(3), np.eye(3).ravel()))
RADIUS = 0.05
seeds = st.integers(0, 2**32).map(np.random.default_rng)
quick = settings(max_examples=10, derandomize=True, deadline=None)


def pose(random):
    return np.concatenate(
        (random.normal(0, 1, 3), Rotation.random(None, random).as_matrix().ravel())
    )


def matrix(packed):
    return np.block([[packed[3:12].reshape(3, 3), packed[:3, None]], [np.zeros(3), 1]])


def wheel(column, hub, is_steered=False, is_pivot=False):
    return (column, 0, 1, is_steered, is_pivot, hub.real, hub.imag, 0, RADIUS, 0)


def roller(wheels=(), wheelbase=0.0, X_AR=HERE):
    made = native.Roller(0, np.reshape(wheels, (-1, 10)), np.eye(3), wheelbase, TICK, X_AR)
    made.grip(np.stack([np.eye(3)] * 4, 1))
    return made


def rolled(drive, time, joints=3):
    """The root's packed state and the joints' terms."""
    roots, terms = at_rest(2, 1), np.zeros((2, joints, 3))
    native.roll([drive], time, 1, roots, terms)
    return roots[1, 0], terms[1]


def composed(roots, *arguments):
    native.compose(roots, *arguments)
    return roots


def assert_derivatives(before, now, after, h):
    """The rates in the packed state `now` are those that its neighbours, `h` away, imply."""
    before, now, after = map(State.unpack, (before, now, after))
    turn = Rotation.from_matrix(before.rotation.T @ after.rotation).as_rotvec()
    for change, rate in (
        (after.position - before.position, now.velocity),
        (after.velocity - before.velocity, now.acceleration),
        (turn, now.angular_velocity),
        (after.angular_velocity - before.angular_velocity, now.angular_acceleration),
    ):
        assert change / (2 * h) == pytest.approx(rate, rel=1e-5, abs=1e-5)


@quick
@given(seeds)
def test_a_steady_twist_rolls_a_circle(random):
    speed, turn_rate = random.uniform(0.2, 2, 2)
    drive = roller([wheel(0, 0.2j), wheel(1, -0.2j)])
    drive.ramp(speed, turn_rate, 0, 0)
    for step in range(1, 101):
        root, joints = rolled(drive, step * STEP)
    place = speed / (1j * turn_rate) * (cmath.exp(1j * turn_rate) - 1)
    assert root[:3] == pytest.approx((place.real, place.imag, 0), abs=1e-9)
    rims = speed - turn_rate * np.array((0.2, -0.2))
    assert joints[:2, 0] == pytest.approx(rims / RADIUS)


@quick
@given(seeds)
def test_a_car_steers_about_one_centre(random):
    speed, angle, length = random.uniform(0.1, 0.6, 3)
    hub = complex(length, 0.05)
    car = roller([wheel(0, 0.05j), wheel(1, hub, True), wheel(2, hub, is_pivot=True)], length)
    car.ramp(speed, angle, 0, 0)
    root, joints = rolled(car, STEP)
    radius = length / math.tan(angle)
    assert root[20] == pytest.approx(speed / radius)
    arms = np.array((radius - 0.05, abs(hub - 1j * radius)))
    assert joints[:2, 1] == pytest.approx(speed / radius * arms / RADIUS)
    assert joints[2, 0] == pytest.approx(math.atan2(length, radius - 0.05))


@quick
@given(seeds, st.booleans())
def test_rates_are_the_derivatives_of_the_path_on_rough_and_slippery_ground(random, is_car):
    wheels = [wheel(0, 0.2j), wheel(1, 0.5 + 0.2j, is_car), wheel(2, 0.5 + 0.2j, False, is_car)]
    drive = roller(wheels, 0.5 * is_car, pose(random))
    drive.mount(pose(random))
    drive.put((1, 2, 0.3))
    drive.heading = random.normal()
    drive.ramp(complex(*random.normal(0, 1, 2)), 0.3, complex(*random.normal(0, 1, 2)), -0.8)
    drive.follow(random.normal(0, 0.1, 3) + random.normal(0, 0.005, (4, 3)))
    drive.grip(np.eye(3)[:, None] + random.normal(0, 0.02, (3, 4, 3)))
    roots, joints = zip(*(rolled(drive, STEP + i * 10_000) for i in (-1, 0, 1)), strict=True)
    assert_derivatives(*roots, 1e-5)
    assert (joints[2] - joints[0])[:, :2] / 2e-5 == pytest.approx(joints[1][:, 1:], rel=1e-5)


@quick
@given(seeds)
def test_a_tilt_turns_the_vertical_to_the_grounds_normal(random):
    normal = Rotation.from_rotvec(random.normal(0, 0.3, 3)).apply((0, 0, 1))
    drive = roller()
    drive.follow([(*normal[:2] / (1 + normal[2]), 0.25)] * 4)
    drive.ramp(1, 0, 0, 0)
    state = State.unpack(rolled(drive, STEP)[0])
    assert state.rotation[:, 2] == pytest.approx(normal)
    assert state.position == pytest.approx(0.01 * state.rotation[:, 0] + (0, 0, 0.25))


@quick
@given(seeds)
def test_no_point_outruns_the_bounds_of_its_travel(random):
    drive = roller([wheel(0, 0.2j)])
    drive.ramp(*random.normal(0, 2, 4))
    on_wheel = np.concatenate(((0, 0, RADIUS), HERE[3:]))
    tree, mounts = np.array([(-1, -1), (0, 0)]), np.zeros((2, 18))
    mounts[:, :12], mounts[1, 1], mounts[1, 16] = HERE, 0.2, 1
    bound = drive.travel(0.01, 0.2 + RADIUS, 0, RADIUS)
    roots, joints = at_rest(2, 2), np.zeros((2, 1, 3))
    for side in (0, 1):
        native.roll([drive], side * STEP, side, roots, joints)
    bodies = composed(roots, joints, tree, mounts)
    first, last = ((matrix(each) @ matrix(on_wheel))[:3, 3] for each in bodies[:, 1])
    shift, turn = swept(bodies, 0.01)[1]
    assert np.linalg.norm(last - first) <= min(bound, shift + turn * RADIUS)


@quick
@given(seeds)
def test_a_tree_composes_as_matrices_do(random):
    count, h = 6, 1e-5
    tree = np.array([(random.integers(-1, i), i - 1) if i else (-1, -1) for i in range(count)])
    axes, slides = Rotation.random(count, random).apply((1, 0, 0)), random.random((count, 1)) < 0.3
    mounts = np.hstack(([pose(random) for _ in range(count)], axes * slides, axes * ~slides))
    x, v, a = random.normal(0, 1, (3, count - 1))
    terms = [np.column_stack((x + v * t + a * t * t / 2, v + a * t, a)) for t in (-h, 0, h)]
    bodies = composed(at_rest(3, count), np.array(terms), tree, mounts)
    for row, (parent, column) in enumerate(tree):
        joint = np.eye(4)
        if column >= 0:
            joint[:3, 3] = x[column] * mounts[row, 12:15]
            joint[:3, :3] = Rotation.from_rotvec(x[column] * mounts[row, 15:]).as_matrix()
        above = matrix(bodies[1, parent]) if parent >= 0 else np.eye(4)
        assert matrix(bodies[1, row]) == pytest.approx(above @ matrix(mounts[row]) @ joint)
        assert_derivatives(*bodies[:, row], h)


def test_nothing_at_all_gives_nothing():
    rows = np.zeros((0, 2), int)
    assert not composed(at_rest(2, 0), np.zeros((2, 0, 3)), rows, np.zeros((0, 18))).size


def calls():
    """Each function, with arguments that it accepts."""
    tree = np.array([(-1, -1), (0, 0)])
    drive = roller([wheel(0, 0.2j, True)], 0.5)
    return [
        (native.compose, at_rest(2, 2), np.ones((2, 1, 3)), tree, np.ones((2, 18))),
        (native.roll, [drive], STEP, 1, at_rest(2, 1), np.ones((2, 1, 3))),
        (drive.mount, HERE.copy()),
        (drive.follow, np.ones((4, 3))),
        (drive.grip, np.ones((3, 4, 3))),
    ]


def each_array():
    for function, *arguments in calls():
        for index, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray):
                yield function, arguments[:index], argument, arguments[index + 1 :]


def test_an_array_that_is_cut_short_is_refused():
    for function, before, array, after in each_array():
        with pytest.raises((ValueError, IndexError)):
            function(*before, array[..., :-1].copy(), *after)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e308])
def test_any_number_passes_and_any_wrong_index_is_refused(value):
    for function, before, array, after in each_array():
        if array.dtype == float:
            function(*before, np.full_like(array, value), *after)
        else:
            with pytest.raises(IndexError):
                function(*before, np.full_like(array, 2**62), *after)
    drive = roller([wheel(0, complex(value, value), True)], value)
    drive.ramp(value, value, value, value)
    for time in (2**63 - 1, -(2**63)):
        assert not np.isfinite(rolled(drive, time)[0]).all()
    with pytest.raises(IndexError):
        rolled(roller([wheel(value, 0j)]), STEP)


def test_an_output_must_be_written_in_place():
    frozen = at_rest(2, 1)
    frozen.flags.writeable = False
    for roots in (frozen.tolist(), np.float32(frozen), at_rest(2, 2)[:, :1], frozen):
        with pytest.raises(TypeError):
            native.roll([roller()], 0, 0, roots, np.zeros((2, 0, 3)))
    with pytest.raises((TypeError, RuntimeError)):
        native.roll([None], 0, 0, at_rest(2, 1), np.zeros((2, 0, 3)))
