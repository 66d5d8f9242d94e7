"""The `scatter` and `random_pose` keys."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import Bench, box, drive
from scipy.spatial.distance import pdist

from bm_sensors.scenario.compiler import compile_scenario

# A floor of 6 × 4 m with no walls, a block on its left half, and a table top over its far edge.
DECK = {
    "floor": box((6, 4, 0.2), (0, 0, -0.1)),
    "block": box((2, 4, 3), (-2, 0, 1.5)),
    "table": box((4, 1, 0.05), (1, 1.5, 0.8)),
}
BALLS = {"ball": {"count": 6, "clearance": 0.1, "entity": {"shape": {"sphere": 0.2}}}}


def places(simulation):
    return np.array([simulation.true_state(f"ball_{number}").position for number in range(1, 7)])


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("scatter")).simulation(DECK, scatter=BALLS)


@given(st.integers(0, 2**40))
def test_props_rest_on_free_floor_and_clear_of_one_another(deck, seed):
    deck.reset(seed=seed)
    found = places(deck)
    assert (found[:, :2] > (-0.7, -1.7)).all()
    assert (found[:, :2] < (2.75, 0.7)).all()
    assert found[:, 2] == pytest.approx(0.2, abs=1e-3)
    assert pdist(found).min() >= 0.5 - 1e-3


def test_each_seed_has_its_own_places_which_a_spawn_leaves_alone(deck):
    by_seed = []
    for seed in (1, 2, 1):
        deck.reset(seed=seed)
        by_seed.append(places(deck))
    assert np.linalg.norm(by_seed[0] - by_seed[1], axis=1).min() > 0
    deck.spawn("late", {"shape": {"sphere": 0.2}, "random_pose": {"clearance": 0.1}})
    deck.advance(0.02)
    assert np.array_equal(places(deck), by_seed[0])
    assert np.linalg.norm(by_seed[0] - deck.true_state("late").position, axis=1).min() > 0.499
    deck.reset()
    assert np.array_equal(places(deck), by_seed[0])


def test_a_robot_starts_at_random_and_drives_on_from_there(bench):
    rover = {"urdf": "rover.urdf", "motion": drive(max_acceleration=1), "random_pose": True}
    simulation = bench.simulation(DECK | {"rover": rover}, step=0.1, seed=3)
    start = simulation.true_state("rover").pose
    simulation.command("rover", 1, 0)
    simulation.advance(0.4)
    assert np.hypot(*start.position[:2]) > 0.01
    moved = start.inverse() @ simulation.true_state("rover").pose
    assert moved.position == pytest.approx([0.08, 0, 0], abs=1e-6)


def test_props_with_a_mass_can_be_loose(bench):
    entity = {"shape": {"box": [0.3] * 3}, "mass": 1, "motion": {"type": "dynamics"}}
    simulation = bench.simulation(DECK, scatter={"crate": {"count": 2, "entity": entity}})
    start = simulation.true_state("crate_2").position.copy()
    simulation.advance(0.1)
    assert start[2] == pytest.approx(0.15)
    assert simulation.true_state("crate_2").position == pytest.approx(start, abs=2e-3)


def test_scattered_urdfs_leave_the_only_robots_frames_alone(bench):
    shape = '<visual><geometry><sphere radius="0.1"/></geometry></visual>'
    (bench.folder / "cone.urdf").write_text(
        f'<robot name="c"><link name="base_link">{shape}</link></robot>'
    )
    entities = DECK | {"rover": {"urdf": "rover.urdf", "motion": drive()}}
    scatter = {"cone": {"count": 2, "entity": {"urdf": "cone.urdf"}}}
    frames = compile_scenario(bench.write(entities, scatter=scatter)).frames.frames
    assert frames >= {"odom", "base_link", "cone_1/base_link", "cone_2/base_link"}


@pytest.mark.parametrize(
    ("entities", "cause"),
    [
        (DECK | {"ball_2": {}}, "needs the name 'ball_2'"),
        ({}, "no fixed shapes, so give an area"),
        (DECK | {"a": {"random_pose": True, "motion": {"type": "constant"}}}, "cannot move"),
        (DECK | {"a": {"random_pose": True, "motion": drive((0, 1, 0))}}, "no commands"),
        (DECK | {"a": {"random_pose": True, "pose": {"xyz": [1, 0, 0]}}}, "draws x and y"),
    ],
)
def test_what_cannot_be_placed_is_refused(bench, entities, cause):
    assert cause in bench.error(entities, scatter=BALLS)
