"""The `crowd` key and the `wander` motion."""

import numpy as np
import pytest
from engines import serialized
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import ROOT, Bench, box, command, drive, fan
from scipy.spatial.distance import pdist

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override
from bm_sensors.truth.state import State

RADIUS = 0.2  # which the shortest person's body has at least
# A room of 8 × 6 m, and a partition at x = 0 that leaves a door from y = 1 to 3.
ROOM = {
    "north": box((8.4, 0.2, 2), (0, 3.1, 1)),
    "south": box((8.4, 0.2, 2), (0, -3.1, 1)),
    "east": box((0.2, 6.4, 2), (4.1, 0, 1)),
    "west": box((0.2, 6.4, 2), (-4.1, 0, 1)),
    "partition": box((0.2, 4, 2), (0, -1, 1)),
}


def from_walls(points):
    x, y = np.moveaxis(points, -1, 0)
    partition = np.hypot(np.maximum(np.abs(x) - 0.1, 0), np.maximum(y - 1, 0))
    return np.minimum(np.minimum(4 - np.abs(x), 3 - np.abs(y)), partition)


def walk(scenario, seconds, seed=None):
    """The states (steps, people) of the entities that have a `person`."""
    world = Engine(scenario, seed=seed).world
    people = [e for e in scenario.model.entities.values() if e.settings.person]
    rows = [entity.root.anchor.body for entity in people]
    steps = round(seconds / scenario.settings.step)
    return State.unpack(np.array([world.step().segments[-1].bodies[1, rows] for _ in range(steps)]))


def wanderer(x, y, *goals, **keys):
    motion = {"type": "wander", "goals": list(goals), "speed": 1.2, "pause": 100, **keys}
    return {"person": True, "pose": {"xyz": [x, y, 0]}, "motion": motion}


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("crowd"))
    return compile_scenario(bench.write(ROOM, crowd={"count": 20}, step=0.05))


@pytest.mark.slow
@settings(max_examples=2)
@given(st.integers(0, 2**32))
def test_a_dense_crowd_keeps_walking_and_touches_neither_walls_nor_itself(dense, seed):
    states = walk(dense, 6, seed)
    places = states.position[..., :2]
    assert from_walls(places).min() > RADIUS
    assert min(pdist(each).min() for each in places) > 2 * RADIUS
    speeds = np.linalg.norm(states.velocity, axis=2)
    assert speeds.max() <= 1.2 * 1.4 + 1e-9
    assert speeds.mean() > 0.3
    assert not states.position[..., 2].any()


def test_a_seed_repeats_its_crowd_and_another_places_it_anew(dense):
    first, again, other = (walk(dense, 0.3, seed).position for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.linalg.norm(first - other, axis=2).min() > 0.01


def test_a_lone_walker_finds_the_door_and_faces_the_way_that_it_goes(bench):
    scenario = compile_scenario(bench.write(ROOM | {"p": wanderer(-2, 0, [2, 0])}, step=0.1))
    states = walk(scenario, 6)
    places, velocities = states.position[:, 0, :2], states.velocity[:, 0]
    assert np.linalg.norm(places[-1] - (2, 0)) < 0.5
    assert from_walls(places).min() > RADIUS
    speeds = np.linalg.norm(velocities, axis=1)
    assert np.median(speeds[speeds > 0]) == pytest.approx(1.2, abs=0.05)
    ahead = (states.rotation[:, 0, :, 0] * velocities).sum(1)
    assert (ahead[speeds > 1] / speeds[speeds > 1]).min() > 0.95


def test_two_who_meet_head_on_pass_each_other(bench):
    area = {"area": [[-4, -2], [4, 2]]}
    people = {"a": wanderer(-2, 0, [2, 0], **area), "b": wanderer(2, 0, [-2, 0], **area)}
    places = walk(compile_scenario(bench.write(people, step=0.1)), 5).position
    assert np.linalg.norm(places[:, 0] - places[:, 1], axis=1).min() > 2 * RADIUS
    assert places[-1, :, 0] == pytest.approx([2, -2], abs=0.5)


def starts(bench, entities, **crowd):
    scenario = compile_scenario(bench.write(entities, crowd=crowd))
    return walk(scenario, 0.01).position[0]


def test_a_crowd_fits_a_corridor_and_still_starts_clear_of_a_robot(bench):
    robot = box((0.2, 0.2, 0.2), (0, 0, 0.1), motion={"type": "constant"})
    entities = {"floor": box((10, 1.1, 0.1), (0, 0, -0.05)), "robot": robot}
    places = starts(bench, entities, count=8)[:, :2]
    assert (np.abs(places) < (5 - RADIUS, 0.55 - RADIUS)).all()
    assert pdist(places).min() > 2 * RADIUS
    assert np.linalg.norm(places, axis=1).min() > RADIUS + 0.1 + 0.3


def test_a_crowd_starts_indoors_though_the_front_door_is_open(bench):
    house = ROOM | {"south": box((7, 0.2, 2), (-0.7, -3.1, 1))}
    assert (np.abs(starts(bench, house, count=12)[:, :2]) < (4, 3.2)).all()


SLIT = ROOM | {"partition": box((0.2, 5.6, 2), (1, -0.2, 1))}  # which leaves a gap of 0.4 m


@pytest.mark.parametrize(("keys", "side"), [({}, -1), ({"goals": [[3, 2], [3, -2]]}, 1)])
def test_a_crowd_starts_where_it_can_reach_its_goals(bench, keys, side):
    assert (np.sign(starts(bench, SLIT, count=6, **keys)[:, 0] - 1) == side).all()


def test_someone_put_in_a_side_room_wanders_there(bench):
    alone = {"person": True, "pose": {"xyz": [3, 2, 0]}, "motion": {"type": "wander", "pause": 0}}
    places = walk(compile_scenario(bench.write(SLIT | {"p": alone}, step=0.1)), 4).position[:, 0]
    assert np.ptp(places[:, 1]) > 1
    assert places[:, 0].min() > 1


@pytest.mark.parametrize("top", [0.1, 3])
def test_a_crowd_stands_on_a_bare_floor_at_any_height(bench, top):
    places = starts(bench, {"floor": box((8, 8, 0.2), (0, 0, top - 0.1))}, count=4)
    assert places[:, 2] == pytest.approx(top)
    assert np.abs(places[:, :2]).max() < 4


def test_nobody_walks_on_air_beside_a_small_mezzanine(bench):
    entities = {
        "ground": box((20, 20, 1), (0, 0, -0.5)),
        "deck": box((5, 5, 0.2), (0, 0, 2.9)),
        "robot": box((0.3, 0.3, 0.1), (0, 0, 3.05), motion=drive()),
    }
    places = starts(bench, entities, count=4)
    assert places[:, 2] == pytest.approx(3)
    assert np.abs(places[:, :2]).max() < 2.5


def test_a_goal_may_lie_far_from_all_that_stands_on_the_floor(bench):
    entities = {"floor": box((14, 4, 1), (0, 0, -0.5)), "post": box((0.2, 0.2, 2), (0, 1, 1))}
    scenario = compile_scenario(bench.write(entities | {"p": wanderer(0, 0, [5, 0])}, step=0.1))
    assert walk(scenario, 5).position[-1, 0] == pytest.approx([5, 0, 0], abs=0.5)


@pytest.mark.parametrize("avoids", [True, False])
def test_a_robot_is_avoided_unless_that_is_switched_off_and_a_prop_always(bench, avoids):
    entities = {
        "p": wanderer(-3, 0, [3, 0], area=[[-4, -2], [4, 2]], avoid_robots=avoids),
        "robot": box((0.3, 0.3, 0.3), (-1, 0, 0.15), motion={"type": "constant"}),
        "prop": {"shape": {"sphere": 0.2}, "random_pose": {"area": [[-4, -2], [4, 2]]}},
    }
    simulation = bench.simulation(entities, step=0.1)
    simulation.set_pose("prop", (1.5, 0, 0.2))
    places = []
    for _ in range(55):
        simulation.step()
        places.append(simulation.true_state("p").position[:2])
    robot, prop = (np.linalg.norm(np.subtract(places, (x, 0)), axis=1).min() for x in (-1, 1.5))
    assert (robot > RADIUS + 0.15) == avoids
    assert prop > RADIUS + 0.2
    assert places[-1][0] > 2


@pytest.mark.slow
def test_walkers_go_round_a_spawned_wall_and_a_far_change_alters_no_step(bench):
    def path(change):
        walker = wanderer(-3, 0, [3, 0], area=[[-4, -3], [4, 3]])
        simulation = bench.simulation({"p": walker, "other": {"person": True} | far}, step=0.05)
        simulation.advance(0.25)  # which is between two choices of velocity
        change(simulation)
        places = []
        for _ in range(13):
            simulation.advance(0.25)
            places.append(simulation.true_state("p").position[:2])
        return np.array(places)

    def come_and_go(simulation):
        simulation.spawn("new", wanderer(50, 0, [53, 0], area=[[48, -2], [55, 2]]))
        simulation.delete("other")

    far = {"pose": {"xyz": [0, 30, 0]}}
    straight = path(lambda simulation: None)
    assert np.array_equal(path(come_and_go), straight)
    around = path(lambda simulation: simulation.spawn("wall", box((0.2, 2, 2), (-1, 0, 1))))
    assert np.abs(straight[:, 1]).max() < 0.2
    assert np.abs(around[np.abs(around[:, 0] + 1) < 0.25, 1]).min() > 1 + RADIUS / 2


@pytest.mark.slow
def test_a_new_seed_gives_the_bytes_of_compiling_with_it(bench):
    lidar = {"type": "lidar", "parent": "rover", "rate": 10, "horizontal": fan(90, -180, 180)}
    entities = ROOM | {"rover": {"urdf": "rover.urdf", "motion": drive(), "random_pose": True}}
    scatter = {"bin": {"count": 2, "entity": box((0.3, 0.3, 0.6), (0, 0, 0.3))}}
    keys = {"crowd": {"count": 4}, "scatter": scatter, "duration": 0.2, "step": 0.1}
    path = bench.write(entities, {"s": lidar | {"pose": {"xyz": [0, 0, 0.3]}}}, **keys)

    def sent(scenario):
        return [(spec.topic, time, data) for spec, time, data in serialized(scenario)]

    used = compile_scenario(path, threads=1)
    first = sent(used)
    expected = sent(compile_scenario(path, [Override("seed", 5, "test")], threads=1))
    assert sent(used.with_seed(5)) == expected != first
    assert sent(compile_scenario(used.resolved(), threads=1)) == first


@pytest.mark.parametrize(
    ("crowd", "cause"),
    [
        ({"count": 200}, "no room left"),
        ({"count": 1, "speed": [2, 1]}, "crowd.speed"),
        (
            {"count": 1, "goals": [[0, 2], [30, 0]], "area": [[-4, -3], [4, 3]]},
            "not on the free floor",
        ),
        ({"count": 1, "goals": [[0, 2], [5.5, 0]]}, "no way"),
        ({"count": 1, "entity": {"pose": {}}}, "crowd.entity.pose"),
        ({"count": 1, "entity": {"colour": 1}}, "colour"),
        ({"count": 1, "area": [[0, 0], [1e6, 1e6]]}, "too large"),
    ],
)
def test_a_crowd_that_cannot_be_is_refused_at_its_line(bench, crowd, cause):
    error = bench.error(ROOM, crowd=crowd)
    assert cause in error
    lines = (bench.folder / "scenario.yaml").read_text().splitlines()
    assert int(error.split(".yaml:")[1].split(":")[0]) >= lines.index(' "crowd": {') + 1


@pytest.mark.slow
def test_the_shipped_robot_crosses_the_warehouse_among_twenty_people(tmp_path):
    blind = ("--set", "sensors.camera=null", "--set", "sensors.scan=null", "--set", "step=0.1")
    command("record", ROOT / "config" / "crowd.yaml", "-o", tmp_path / "out", *blind)
    assert "Passed all 5 checks" in command("evaluate", tmp_path / "out").stdout
