"""Every kind of motion goes on when other entities come and go, and can be put elsewhere."""

import numpy as np
import pytest
from scenarios import Bench, G, box, drive

from bm_sensors.core.time import SECOND
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.commands import Delete, SetPose, SetTwist, Spawn
from bm_sensors.world.assembly import WorldBuilder
from bm_sensors.world.faults import FaultPlan
from bm_sensors.world.world import World

FLOOR = box((60, 60, 1), (0, 0, -0.5))
CUBE = box((0.2, 0.2, 0.2), (0, 0, 0.1))
MOVERS = {
    "constant": CUBE | {"motion": {"type": "constant", "velocity": [1, 0, 0]}},
    "waypoints": CUBE
    | {"motion": {"type": "waypoints", "points": [{"t": 0}, {"t": 0.9, "xyz": [1, 1, 0]}]}},
    "drive": {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0.4), (0.2, 0.2, -0.3))},
    "dynamics": box((0.2, 0.2, 0.2), (0, 0, 5), motion={"type": "dynamics"}),
    "multirotor": box(
        (0.3, 0.3, 0.1),
        (0, 0, 7),
        motion={"type": "multirotor", "commands": [{"t": 0, "linear": 1, "angular": 1}]},
    ),
    "turret": {"urdf": "rover.urdf", "joints": {"turret_joint": {"velocity": 2}}},
}


class Changing:
    """A world with some of a scenario's entities, to which the others can be added."""

    def __init__(self, folder, entities, absent=()):
        self.scenario = compile_scenario(Bench(folder).write({"floor": FLOOR} | entities))
        self.model = self.scenario.model
        self.model = self.built(lambda builder: builder.remove_entities(absent))
        self.world = World(self.model, SECOND // 100, 0, 0, ())

    def built(self, edit):
        builder = WorldBuilder(self.scenario.surroundings.files, self.model)
        edit(builder)
        return builder.build(self.scenario.settings.environment, None, {})

    def spawn(self, name):
        entity = self.scenario.model.entities[name]
        description = entity.description
        now = self.world.time
        self.model = self.built(lambda b: b.add_entity(name, entity.settings, description, now))
        self.world.change(Spawn(name, {}), self.model, (), FaultPlan({}))

    def delete(self, name):
        self.model = self.built(lambda builder: builder.remove_entities([name]))
        self.world.change(Delete(name), self.model, (), FaultPlan({}))

    def run(self, steps, name):
        """Return the states of all of an entity's bodies after each step."""
        rows = [row for row, body in enumerate(self.model.bodies) if body.entity == name]
        return np.array([self.world.step().segments[-1].bodies[1, rows] for _ in range(steps)])

    def state(self, name):
        return self.model.find(name).anchor.state(self.world.bodies)


def far(entity):
    return entity | {"pose": {"xyz": [20, 20, 0.1]}}


@pytest.mark.parametrize("kind", MOVERS)
def test_an_entity_goes_on_as_if_others_never_came_or_went(tmp_path, kind):
    entities = {"a": far(MOVERS["constant"]), "b": MOVERS[kind], "c": far(box((1, 1, 1)))}
    expected = Changing(tmp_path, entities).run(30, "b")
    run = Changing(tmp_path, entities, absent=["c"])
    states = [run.run(7, "b")]
    run.delete("a")
    states.append(run.run(6, "b"))
    run.spawn("c")
    run.spawn("a")
    states.append(run.run(17, "b"))
    np.testing.assert_allclose(np.concatenate(states), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", MOVERS)
def test_a_spawned_entity_moves_as_it_would_have_from_the_start(tmp_path, kind):
    expected = Changing(tmp_path, {"b": MOVERS[kind]}).run(30, "b")
    run = Changing(tmp_path, {"b": MOVERS[kind]}, absent=["b"])
    run.run(13, "b")
    run.spawn("b")
    np.testing.assert_allclose(run.run(30, "b"), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("kind", ["constant", "waypoints", "drive"])
def test_an_entity_stays_at_rest_where_it_is_put(tmp_path, kind):
    run = Changing(tmp_path, {"b": MOVERS[kind]})
    run.run(10, "b")
    height = run.state("b").position[2]
    run.world.set_pose(SetPose("b", (3, -2, height), (0, 0, np.pi / 2)))
    for _ in range(2):
        state = run.state("b")
        assert state.position == pytest.approx([3, -2, height], abs=1e-6)
        assert state.rotation[:, 0] == pytest.approx([0, 1, 0], abs=1e-6)
        assert state.velocity == pytest.approx([0, 0, 0], abs=1e-6)
        run.run(20, "b")


def test_a_free_body_falls_from_rest_from_where_it_is_put(tmp_path):
    run = Changing(tmp_path, {"b": MOVERS["dynamics"]})
    run.run(20, "b")
    run.world.set_pose(SetPose("b", (1, 2, 8)))
    run.run(30, "b")
    assert run.state("b").position == pytest.approx([1, 2, 8 - G * 0.3**2 / 2], abs=1e-6)


def test_a_drive_that_was_put_elsewhere_drives_on_with_its_wheels_as_they_were(tmp_path):
    run = Changing(tmp_path, {"b": {"urdf": "rover.urdf", "motion": drive()}})
    run.world.step([SetTwist("b", 0.5)])
    run.run(20, "b")
    before = run.world.step().segments[-1].joints[1, :, 0]
    run.world.set_pose(SetPose("b", (3, -2, 0), (0, 0, np.pi / 2)))
    first = run.world.step([SetTwist("b", 0.5)]).segments[0]
    assert first.joints[0, :, 0] == pytest.approx(before)
    assert run.model.find("b").anchor.body in first.placed
    run.run(20, "b")
    x, y, _ = run.state("b").position
    assert x == pytest.approx(3)
    assert y > -2 + 0.01


def test_the_rows_of_deleted_entities_are_taken_again(tmp_path):
    run = Changing(tmp_path, {"a": MOVERS["drive"], "b": far(MOVERS["turret"])})
    sizes = len(run.model.bodies), len(run.model.joints)
    ids = []
    for name in "abab":
        run.delete(name)
        run.spawn(name)
        ids.append(run.model.entities[name].id)
    assert (len(run.model.bodies), len(run.model.joints)) == sizes
    assert ids == [3, 4, 5, 6]


@pytest.mark.parametrize("height", [0, 2])
def test_a_drive_stands_on_the_ground_as_soon_as_it_is_put_over_it(tmp_path, height):
    step = box((2, 2, 0.04), (3, -2, 0.02))
    run = Changing(tmp_path, {"step": step, "b": CUBE | {"motion": drive()}})
    run.world.set_pose(SetPose("b", (3, -2, height), (0, 0, 1)))
    assert run.state("b").position == pytest.approx([3, -2, 0.14], abs=1e-6)
    assert run.state("b").rotation[:2, 0] == pytest.approx([np.cos(1), np.sin(1)])


@pytest.mark.parametrize(
    ("absent", "kinematic", "falls"),
    [([], False, True), (["floor"], False, False), ([], True, False)],
)
def test_a_drive_that_is_taken_off_its_floor_falls(tmp_path, absent, kinematic, falls):
    motion = drive() | {"kinematic": kinematic}
    run = Changing(tmp_path, {"b": CUBE | {"motion": motion}}, absent)
    run.world.set_pose(SetPose("b", (50, 0, 2)))
    run.run(40, "b")
    # It finds that it has lost its footing within two ticks of 10 ms.
    drop = falls * G * 0.39**2 / 2
    assert run.state("b").position == pytest.approx([50, 0, 2 - drop], abs=0.05 * falls + 1e-9)
