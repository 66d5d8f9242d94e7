"""Planes, heightmaps and large meshes as things to stand on and run into."""

import math
import sys

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scenarios import ROVER, G, box, by_sensor, drive

from bm_sensors.geometry.heightmap import Heightmap, grid_triangles
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.world.contacts.tiles import tiles_of
from bm_sensors.world.floor.occupancy import OccupancyMapper
from bm_sensors.world.physics.convex import cut, flattened

IMU = {"imu": {"type": "imu", "parent": "ball", "rate": 10}}
BUMPER = {"bump": {"type": "contact", "parent": "robot", "rate": 100}}


@pytest.fixture(autouse=True)
def without_networkx(monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)


def arena(bench, *shapes):
    """A fixed model with a collision for each (geometry, pose)."""
    parts = "".join(
        f"<collision name='c{i}'><pose>{pose}</pose><geometry>{geometry}</geometry></collision>"
        for i, (geometry, pose) in enumerate(shapes)
    )
    text = f"<model name='m'><static>true</static><link name='l'>{parts}</link></model>"
    (bench.folder / "arena.sdf").write_text(f"<sdf version='1.9'>{text}</sdf>")
    return {"sdf": "arena.sdf"}


def plane(normal="0 0 1", xyz="0 0 0"):
    return f"<plane><normal>{normal}</normal><size>1 1</size></plane>", f"{xyz} 0 0 0"


def ball(xyz, velocity=(0, 0, 0)):
    motion = {"type": "dynamics", "velocity": list(velocity)}
    return {"shape": {"sphere": 0.1}, "pose": {"xyz": list(xyz)}, "motion": motion}


def finish(simulation, entity):
    readings = by_sensor(simulation.run())
    return simulation.true_state(entity).position, readings


def save_obj(path, vertices, triangles):
    lines = [f"v {x} {y} {z}" for x, y, z in vertices]
    path.write_text("\n".join(lines + [f"f {a} {b} {c}" for a, b, c in triangles + 1]))


def test_a_ball_rests_on_a_plane_far_beyond_its_size(bench):
    entities = {"arena": arena(bench, plane(xyz="0 0 -2")), "ball": ball((700, -30, -1.8))}
    position, readings = finish(bench.simulation(entities, IMU, duration=0.6), "ball")
    assert position == pytest.approx((700, -30, -1.9), abs=1e-3)
    assert readings["imu"].accel[-1] == pytest.approx((0, 0, G), abs=0.01)


def test_a_drive_climbs_an_endless_slope_and_stops_at_an_endless_wall(bench):
    world = arena(bench, plane(), plane("-0.1 0 1", "1 0 0"), plane("-1 0 0", "3 0 0"))
    robot = box((0.2, 0.2, 0.1), (0, 50, 0.3), motion=drive((0, 2, 0), max_acceleration=10))
    simulation = bench.simulation({"arena": world, "robot": robot}, BUMPER, duration=2)
    (x, y, z), readings = finish(simulation, "robot")
    assert (x, y) == pytest.approx((2.9, 50), abs=0.01)
    assert z == pytest.approx(0.1 * (x - 1) + 0.05, abs=0.002)
    assert readings["bump"].in_contact[[100, -1]].tolist() == [False, True]


def test_all_behind_a_plane_is_solid_to_a_contact_sensor(bench):
    robot = {"shape": {"sphere": 0.5}, "pose": {"xyz": [9, 9, 1]}}
    robot["motion"] = {"type": "constant", "velocity": [0, 0, -10]}
    simulation = bench.simulation({"arena": arena(bench, plane()), "robot": robot}, BUMPER)
    for _ in range(30):
        simulation.step()
    [contact] = simulation.true_contacts()
    assert contact.normal == pytest.approx((0, 0, 1))
    assert contact.depth == pytest.approx(2.4)  # at the start of the last 10 ms


def test_a_map_of_collisions_is_occupied_behind_an_upright_plane(bench):
    entities = {"arena": arena(bench, plane(), plane("-1 0 0", "2 0 0"))}
    model = compile_scenario(bench.write(entities)).model
    grid = OccupancyMapper(0.5, 0.1, 0.5, 0.4, 3.0, True, [(0, 0)]).map(model)
    x = grid.origin[0] + 0.5 * (np.arange(grid.cells.shape[1]) + 0.5)
    assert (grid.cells[:, x > 2] == 0).all()
    assert (grid.cells[:, x < 1.5] == 254).all()


@pytest.mark.parametrize("brightest", [200, 0])
def test_a_ball_rests_on_an_sdf_heightmap_that_its_pos_has_moved(bench, brightest):
    pixels = np.full((257, 257), brightest // 2, np.uint8)
    pixels[0, :2] = 0, brightest
    Image.fromarray(pixels).save(bench.folder / "hills.png")
    terrain = "<heightmap><uri>hills.png</uri><size>8 8 2</size><pos>100 0 -5</pos></heightmap>"
    ground = -4 if brightest else -5
    entities = {
        "arena": arena(bench, (terrain, "0 0 0 0 0 0")),
        "ball": ball((103, 1, ground + 0.15)),
    }
    simulation = bench.simulation(entities, IMU, duration=0.4)
    assert finish(simulation, "ball")[0] == pytest.approx((103, 1, ground + 0.1), abs=0.005)


def test_a_flat_or_open_mesh_has_a_mass_to_fall_with(bench):
    corners = np.array([[0, 0, 0], [0.2, 0, 0], [0, 0.2, 0], [0, 0, 0.2]])
    for triangles in ([[0, 1, 2]], [[0, 2, 1], [0, 1, 3], [0, 2, 3]]):
        save_obj(bench.folder / "m.obj", corners[: np.max(triangles) + 1], np.array(triangles))
        body = {"shape": {"mesh": "m.obj"}, "pose": {"xyz": [5, 5, 0.03]}}
        entities = {"arena": arena(bench, plane()), "ball": body | {"motion": {"type": "dynamics"}}}
        position, _ = finish(bench.simulation(entities, IMU, duration=0.3), "ball")
        assert position[2] == pytest.approx(0, abs=0.003)


@pytest.mark.slow
def test_a_ball_rolls_across_scenery_that_is_loaded_as_it_comes_near(bench):
    """The thousand chips under its start are all that MuJoCo has room for at first."""
    chip = np.array([[0, 0, -0.8], [0.001, 0, -0.8], [0, 0.001, -0.8]])
    chips = np.vstack([chip + np.array((i % 32, i // 32, 0)) * 0.002 for i in range(1000)])
    save_obj(bench.folder / "chips.obj", chips, np.arange(3000).reshape(-1, 3))
    square = np.array([[0, -1, 0], [0.1, -1, 0], [0.1, 1, 0], [0, 1, 0]])
    planks = np.vstack([square + np.array((0.1001 * i - 0.5, 0, 0)) for i in range(40)])
    halves = np.array([[0, 1, 2], [0, 2, 3]])
    save_obj(bench.folder / "m.obj", planks, np.vstack([halves + 4 * i for i in range(40)]))
    entities = {"deck": {"shape": {"mesh": "m.obj"}}, "ball": ball((0, 0, 0.1), (2.8, 0, 0))}
    entities["chips"] = {"shape": {"mesh": "chips.obj"}}
    simulation = bench.simulation(entities, IMU, duration=0.7)
    position, _ = finish(simulation, "ball")
    assert position[0] > 1.4
    assert position[2] == pytest.approx(0.1, abs=0.002)
    # A sliding ball keeps five sevenths of its speed.
    assert simulation.true_state("ball").velocity[0] == pytest.approx(2.0, rel=0.03)


@settings(max_examples=6)
@given(rows=st.integers(2, 200), seed=st.integers(0, 99), terrain=st.booleans())
def test_tiles_hold_every_triangle_once_within_their_bounds(rows, seed, terrain):
    columns, random = 12_000 // rows, np.random.default_rng(seed)
    y, x = np.mgrid[:rows, :columns].reshape(2, -1) ** (1 if terrain else 3)
    vertices = np.column_stack((x, y, random.normal(size=len(x))))
    parts = vertices, grid_triangles(rows, columns)
    mesh = Heightmap(*parts, grid=(rows, columns)) if terrain else Mesh(*parts)
    cuts = [(tile.cut(), tile.bounds) for tile in tiles_of(mesh)]
    assert len(cuts) > 1
    for part, (low, high) in cuts:
        assert ((low <= part.vertices) & (part.vertices <= high)).all()
    found = np.vstack([part.vertices[part.triangles].reshape(-1, 9) for part, _ in cuts])
    wanted = vertices[mesh.triangles].reshape(-1, 9)
    assert np.array_equal(found[np.lexsort(found.T)], wanted[np.lexsort(wanted.T)])


def test_a_drive_follows_and_is_stopped_by_a_mesh_of_many_tiles(bench):
    y, x = np.mgrid[-40:40, -10:100].reshape(2, -1) * 0.05
    z = np.where(x > 3.01, 2.0, 0.1 * x)
    save_obj(bench.folder / "m.obj", np.column_stack((x, y, z)), grid_triangles(80, 110))
    robot = box((0.2, 0.2, 0.1), (0, 0, 0.05), motion=drive((0, 2, 0), max_acceleration=10))
    entities = {"hill": {"shape": {"mesh": "m.obj"}}, "robot": robot}
    (x, _, z), readings = finish(bench.simulation(entities, BUMPER, duration=2), "robot")
    assert (x, z) == pytest.approx((2.9, 0.34), abs=0.01)
    assert readings["bump"].in_contact[[100, -1]].tolist() == [False, True]


@pytest.mark.requirement("SENSOR-021")
class TestWheels:
    """The rover's 4 kg lie 0.1 m behind its axle, and 0.2 m ahead of this caster."""

    CASTER = """<link name="caster"><collision><geometry><sphere radius="0.02"/></geometry>
      </collision></link><joint name="caster_joint" type="fixed"><parent link="base_footprint"/>
      <child link="caster"/><origin xyz="-0.2 0 0.02"/></joint></robot>"""

    def run(self, bench, scenery, motion, duration):
        (bench.folder / "rover.urdf").write_text(ROVER.replace("</robot>", self.CASTER))
        parents = {name: f"robot/{name}" for name in ("left", "right", "caster", "base_link")}
        sensors = {
            name: {"type": "contact", "parent": parent, "rate": 20}
            for name, parent in (parents | {"whole": "robot"}).items()
        }
        entities = {"robot": {"urdf": "rover.urdf", "motion": motion}, **scenery}
        simulation = bench.simulation(entities, sensors, duration=duration)
        readings = by_sensor(simulation.run())
        assert simulation.true_contacts() == ()
        return readings

    @pytest.mark.parametrize("floor", ["implied", "box", "plane"])
    def test_wheels_and_a_caster_share_the_weight_and_a_bumper_feels_none(self, bench, floor):
        floors = {"box": box((9, 9, 1), (0, 0, -0.5)), "plane": arena(bench, plane())}
        scenery = {"floor": floors[floor]} if floor in floors else {}
        readings = self.run(bench, scenery, drive((0, 1, math.pi)), 0.3)
        for name in ("left", "right", "caster"):
            assert readings[name].in_contact.all()
            assert readings[name].force == pytest.approx(4 * G / 3, rel=1e-3)
        assert not readings["whole"].in_contact.any()
        assert not readings["base_link"].in_contact.any()

    def test_a_wheel_over_an_edge_feels_nothing(self, bench):
        floors = {"a": box((2, 2, 1), (-0.6, 0, -0.5)), "b": box((9, 1, 1), (0, 0.35, -0.5))}
        readings = self.run(bench, floors, drive((0, 1, 0), max_acceleration=10), 0.6)
        assert readings["right"].in_contact[[0, -1]].tolist() == [True, False]
        assert readings["left"].in_contact.all()


@pytest.mark.parametrize(("gravity", "fall"), [("true", G / 2 * 0.2**2), ("false", 0)])
def test_a_link_without_gravity_floats(bench, gravity, fall):
    shape = "<collision name='c'><geometry><sphere><radius>0.1</radius></sphere></geometry>"
    link = f"<link name='l'><gravity>{gravity}</gravity>{shape}</collision></link>"
    (bench.folder / "b.sdf").write_text(f"<sdf version='1.9'><model name='b'>{link}</model></sdf>")
    body = {"sdf": "b.sdf", "motion": {"type": "dynamics"}}
    position, readings = finish(bench.simulation({"ball": body}, IMU, duration=0.2), "ball")
    assert position[2] == pytest.approx(-fall, abs=2e-3)
    assert readings["imu"].accel[-1, 2] == pytest.approx(0 if fall else G, abs=1e-6)


def test_what_starts_on_a_plane_feels_its_weight_from_the_first_sample(bench):
    entities = {"arena": arena(bench, plane()), "ball": ball((5, 0, 0.1))}
    assert bench.run(entities, IMU, duration=0.2)["imu"].accel[:, 2] == pytest.approx(G, rel=0.02)


@pytest.mark.parametrize("keep_concave", [False, True])
def test_each_convex_part_of_a_mesh_is_one_piece(keep_concave):
    cubes = [trimesh.creation.box(bounds=[(x, 0, 0), (x + 1, 1, 1)]) for x in (0, 3)]
    both = trimesh.util.concatenate(cubes)
    pieces = flattened(
        cut(Mesh(both.vertices, both.faces), keep_concave, lambda corners, _: corners)
    )
    assert sorted(sorted(piece.tolist()) for piece in pieces) == [
        sorted(cube.vertices.tolist()) for cube in cubes
    ]
