"""What every `RayCaster` must do, against closed forms. A new back end joins `BACK_ENDS`."""

import numpy as np
import pytest
import trimesh
from casting import truth_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import box, wall

from bm_sensors.core.frames import IDENTITY
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scene.caster import Exclusions
from bm_sensors.scene.open3d_backend.caster import Open3dCaster
from bm_sensors.scene.rays import Beams
from bm_sensors.scene.scene import Scene
from bm_sensors.scene.tile_backend.caster import TileCaster

BACK_ENDS = [TileCaster, Open3dCaster]
NOW = np.array([0])
AHEAD = np.array([1.0, 0, 0])
ORIGIN = np.zeros(3)
PARKED = {"motion": {"type": "constant"}}
FIXED_OR_MOVING = pytest.mark.parametrize("kind", [{}, PARKED], ids=["static", "body"])


class Stage:
    """A world with a sensor frame `eye`, its truth, and a scene on one back end."""

    def __init__(self, path, back_end, steps):
        scenario = compile_scenario(path, threads=1)
        self.back_end = back_end
        self.model = scenario.model
        self.truth = truth_of(scenario, steps)
        self.scene = Scene(self.model, 1, back_end())
        self.eye = self.model.find("eye")

    def cast(self, directions, times=NOW, scene=None, **keys):
        """The same beams at each time."""
        beams = Beams(unit(np.array(directions, float))[None])
        return (scene or self.scene).cast(self.truth, self.eye.anchor, times, beams, **keys)

    def entities(self, surfaces):
        return [self.scene.surfaces[i].link.entity if i >= 0 else None for i in surfaces.ravel()]

    def blocked(self, ends, exclude=None, time=0, **keys):
        ends, exclude = np.array(ends, float), exclude or Exclusions()
        return self.scene.blocked(self.truth, time, ORIGIN, ends, exclude, **keys).tolist()


@pytest.fixture(params=BACK_ENDS)
def stage(request, bench):
    def make(entities, steps=1):
        return Stage(bench.write({"eye": {}} | entities), request.param, steps)

    return make


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def slab_test(centres, rays):
    """The distances from the origin to unit cubes, and which rays are clear of their edges."""
    planes = np.stack(((centres - 0.5) / rays, (centres + 0.5) / rays))
    entry, leave = planes.min(0).max(-1), planes.max(0).min(-1)
    distance = np.where((entry < leave) & (leave > 0), np.where(entry > 0, entry, leave), np.inf)
    return distance, np.abs(leave - entry) > 1e-3


@FIXED_OR_MOVING
def test_a_hit_has_its_distance_incidence_normal_and_reflectivity_and_a_miss_has_none(stage, kind):
    turned = {"eye": {"pose": {"rpy_deg": [0, 0, 90]}}}
    world = stage(turned | {"wall": wall(3, material={"reflectivity": 0.9}, **kind)})
    hits = world.cast([[0, -1, 0], [3, -4, 0], [0, 1, 0]], normals=True, surfaces=True)
    assert np.allclose(hits.distance, [[3, 3.75, np.inf]])
    assert np.allclose(hits.incidence, [[1, 0.8, 0]])
    assert np.allclose(hits.reflectivity, [[0.9, 0.9, 0]])
    assert np.allclose(hits.normals[0, :2], [0, 1, 0], atol=1e-6)  # in the sensor's frame
    assert world.entities(hits.surface) == ["wall", "wall", None]


def test_a_triangle_is_hit_from_both_sides_at_its_barycentric_coordinates(stage, bench):
    mesh = "v 2 0 0\nv 2 4 0\nv 2 0 4\nv -1 0 0\nv -1 4 0\nv -1 0 4\nf 1 2 3\nf 4 5 6\n"
    (bench.folder / "two.obj").write_text(mesh)
    world = stage({"two": {"shape": {"mesh": "two.obj"}}})
    points = np.array([[2, 1, 2], [-1, 2, 1]])
    hits = world.cast(points, normals=True, triangles=True)
    assert np.allclose(hits.normals[0], [[-1, 0, 0], [1, 0, 0]])
    mesh = world.scene.surfaces[0].mesh
    corners = mesh.vertices[mesh.triangles[hits.triangle[0]]]
    weights = np.column_stack((1 - hits.barycentric[0].sum(1), hits.barycentric[0]))
    assert np.allclose(np.einsum("nc,nci->ni", weights, corners), points, atol=1e-4)


def test_beams_start_at_their_origins(stage):
    eye = {"pose": {"rpy_deg": [90, 0, 0]}}
    world = stage({"eye": eye, "wall": wall(5), "cube": box((1, 1, 1), (2, 1, 0), **PARKED)})
    beams = Beams(np.array([[AHEAD, AHEAD]]), np.array([[0.25, 0, 0], [0.5, 0, -1]]))
    hits = world.scene.cast(world.truth, world.eye.anchor, NOW, beams, surfaces=True)
    assert np.allclose(hits.distance, [[4.75, 1]])
    assert world.entities(hits.surface) == ["wall", "cube"]


def test_an_empty_world_and_an_empty_query_give_no_hits(stage):
    empty = stage({})
    assert empty.cast([AHEAD]).distance.tolist() == [[np.inf]]
    assert empty.blocked([AHEAD]) == [False]
    world, nothing = stage({"wall": wall(1)}), np.empty((0, 3))
    assert world.scene.cast_rays(world.truth, 0, nothing, nothing).distance.shape == (0,)
    assert world.scene.occluded(world.truth, 0, nothing, nothing, 1).shape == (0,)
    assert world.blocked(nothing) == []


def test_rays_at_the_corners_edges_and_faces_of_a_cube_do_not_leak(stage):
    targets = np.array([t for t in np.ndindex(3, 3, 3) if t != (1, 1, 1)]) - 1.0
    found = stage({"cube": box((2, 2, 2))}).cast(targets).distance[0]
    assert np.allclose(found, np.linalg.norm(targets, axis=1), atol=1e-6)


@pytest.mark.parametrize("radius", [0.05, 3, 400])
def test_rays_at_every_vertex_of_a_closed_mesh_do_not_leak(stage, bench, radius):
    sphere = trimesh.creation.icosphere(5, radius)
    sphere.export(bench.folder / "sphere.ply")
    eye = np.array([0.1, -0.2, 0.3]) * radius
    world = stage({"eye": {"pose": {"xyz": eye.tolist()}}, "s": {"shape": {"mesh": "sphere.ply"}}})
    found = world.cast(sphere.vertices - eye).distance[0]
    assert np.allclose(found, np.linalg.norm(sphere.vertices - eye, axis=1), rtol=1e-4)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.floats(-4, 4), min_size=3, max_size=3), st.sampled_from([{}, PARKED]))
def test_culling_loses_no_hit_on_a_box(stage, offset, kind):
    centre = np.array(offset) + np.sign(offset[0] + 1e-9) * np.array([0.6, 0, 0])
    rays = unit(np.random.default_rng(0).normal(size=(3000, 3)))
    found = stage({"b": box((1, 1, 1), centre, **kind)}).cast(rays).distance[0]
    expected, clear = slab_test(centre, rays)
    assert np.allclose(found[clear], expected[clear], atol=1e-4)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_each_bundle_meets_fast_bodies_where_they_are_at_its_time(stage, seed):
    random = np.random.default_rng(seed)
    starts, speeds = random.uniform(-4, 4, (6, 3)), random.uniform(-30, 30, (6, 3))
    entities = {
        f"b{i}": box((1, 1, 1), start.tolist(), motion={"type": "constant", "velocity": v.tolist()})
        for i, (start, v) in enumerate(zip(starts, speeds, strict=True))
    }
    world, times = stage(entities, steps=10), np.arange(100) * 10**6
    azimuth, elevation = np.linspace(0, 6.28, 100)[:, None], np.linspace(-1, 1, 16)
    level = np.cos(elevation)
    axes = np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation))
    rays = np.stack(axes, -1) + 1e-9
    found = world.scene.cast(world.truth, world.eye.anchor, times, Beams(rays)).distance
    centres = (starts[:, None] + speeds[:, None] * times[:, None] / 1e9)[:, :, None]
    expected, clear = slab_test(centres, rays)
    assert np.allclose(found[clear.all(0)], expected.min(0)[clear.all(0)], atol=1e-3)


def test_beams_move_with_their_sensor(stage):
    motion = {"type": "constant", "velocity": [10, 0, 0]}
    world = stage({"eye": {"motion": motion}, "wall": wall(3)}, steps=10)
    times = np.array([0, 25, 100]) * 10**6
    assert np.allclose(world.cast([AHEAD], times).distance[:, 0], [3, 2.75, 2], atol=1e-5)


def test_world_rays_meet_a_turning_box_where_it_is_at_each_time(stage):
    motion = {"type": "constant", "angular_velocity": [0, 0, 5]}
    world = stage({"b": box((2, 2, 2), (9, 0, 0), motion=motion)}, steps=10)
    scene, truth = world.scene, world.truth
    times = np.array([0, 50, 100]) * 10**6
    angle = times * 5e-9
    origins = np.tile([[0.0, 0, 0], [0, 5, 0]], (3, 1, 1))
    hits = scene.cast_rays(truth, times, origins, AHEAD)
    assert np.allclose(hits.distance[:, 0], 9 - 1 / np.cos(angle), atol=1e-5)
    normals = -np.stack((np.cos(angle), np.sin(angle), 0 * angle), 1)
    assert np.allclose(hits.normals[:, 0], normals, atol=1e-5)
    assert hits.surface.tolist() == [[0, -1]] * 3
    at_one_time = scene.cast_rays(truth, int(times[1]), origins[0], AHEAD)
    assert at_one_time.distance[0] == pytest.approx(9 - 1 / np.cos(angle[1]))
    assert scene.occluded(truth, times, origins, AHEAD, 7.98)[:, 0].tolist() == [0, 1, 1]


def test_accuracy_holds_far_from_the_origin_and_from_other_scenery(stage):
    far = 500_000
    entities = {"eye": {"pose": {"xyz": [far, far, 0]}}, "home": box((1, 1, 1))}
    world = stage(entities | {"wall": box((0.2, 40, 40), (far + 3.1234, far, 0))})
    assert world.cast([AHEAD]).distance[0, 0] == pytest.approx(3.0234, abs=1e-5)


@FIXED_OR_MOVING
def test_every_query_keeps_to_its_layers(stage, kind):
    world = stage({"glass": wall(1, layer="glass", **kind), "brick": wall(2)})
    scene, truth = world.scene, world.truth
    for layers, distance in ((None, 1), (["glass"], 1), (["default"], 2)):
        assert world.cast([AHEAD], layers=layers).distance[0, 0] == pytest.approx(distance)
        hits = scene.cast_rays(truth, 0, ORIGIN, AHEAD[None], layers=layers)
        assert hits.distance[0] == pytest.approx(distance)
        assert scene.occluded(truth, 0, ORIGIN, AHEAD[None], 1.5, layers)[0] == (distance < 1.5)
        assert world.blocked([1.5 * AHEAD], layers=layers) == [distance < 1.5]


def test_a_selection_has_only_its_surfaces_and_keeps_their_numbers(stage):
    world = stage({"close": wall(1), "far": wall(2)})
    far = [surface for surface in world.scene.surfaces if surface.link.entity == "far"]
    hits = world.cast([AHEAD], scene=world.scene.only(far), surfaces=True)
    assert hits.distance[0, 0] == pytest.approx(2)
    assert world.entities(hits.surface) == ["far"]


@FIXED_OR_MOVING
def test_rays_and_lines_pass_through_a_housing_and_nothing_else(stage, kind):
    world = stage({"eye": box((0.2, 0.2, 0.2), **kind), "wall": wall(2)})
    housing = world.scene.housing(world.eye, IDENTITY)
    assert world.cast([AHEAD]).distance[0, 0] == pytest.approx(0.1)
    assert world.cast([AHEAD], exclude=housing).distance[0, 0] == pytest.approx(2)
    hits = world.scene.cast_rays(world.truth, 0, ORIGIN, AHEAD[None], exclude=housing)
    assert hits.distance[0] == pytest.approx(2)
    assert world.blocked([AHEAD]) == [True]
    assert world.blocked([AHEAD, 3 * AHEAD], Exclusions((housing,))) == [False, True]


def test_rays_leave_a_mesh_that_holds_their_sensor_and_meet_the_rest_of_it(stage, bench):
    mast = trimesh.creation.box((0.2, 0.2, 0.2)).apply_translation((2, 0, 0))
    trimesh.util.concatenate([trimesh.creation.box((1, 1, 1)), mast]).export(bench.folder / "r.ply")
    world = stage({"eye": {"shape": {"mesh": "r.ply"}}})
    hits = world.cast([AHEAD, -AHEAD], exclude=world.scene.housing(world.eye, IDENTITY))
    assert np.allclose(hits.distance, [[1.9, np.inf]], atol=1e-5)


@FIXED_OR_MOVING
def test_a_line_is_blocked_only_between_its_ends_and_not_by_its_own_exclusions(stage, kind):
    world = stage({"crate": box((1, 1, 1), (2, 0, 0), **kind), "wall": wall(5)})
    ends = [1.4 * AHEAD, 1.5 * AHEAD, 2 * AHEAD, 2 * AHEAD, 6 * AHEAD]
    assert world.blocked(ends) == [False, False, True, True, True]
    targets = [world.scene.id_of(name) for name in ("crate", "crate", "crate", "wall", "crate")]
    by_entity = world.blocked(ends, Exclusions(entities=np.array(targets)))
    assert by_entity == [False, False, False, True, True]
    housings = [world.scene.housing(world.model.find(n), IDENTITY) for n in ("crate", "eye")]
    assert world.blocked(ends[2:4], Exclusions(end_housings=housings)) == [False, True]


def test_terrain_and_objects_block_separately_where_they_then_are(stage):
    motion = {"type": "constant", "velocity": [0, 0, 20]}
    van = box((1, 1, 1), (0, 2, 0), motion=motion)
    world, ends = stage({"hill": box((1, 1, 1), (2, 0, 0)), "van": van}, 10), 4 * np.eye(3)[:2]
    assert world.blocked(ends) == [True, True]
    assert world.blocked(ends, terrain=False) == [False, True]
    assert world.blocked(ends, objects=False) == [True, False]
    assert world.blocked(ends, time=10**8) == [True, False]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_surfaces_in_one_plane_the_smaller_is_met(stage, order):
    entities = [("wall", wall(3)), ("poster", box((0.1, 1, 1), (3.05, 0, 0)))]
    world = stage(dict(entities[::order]))
    points = np.column_stack(
        (np.full(200, 3), np.random.default_rng(0).uniform(-0.4, 0.4, (200, 2)))
    )
    hits = world.cast(points, surfaces=True)
    assert set(world.entities(hits.surface)) == {"poster"}
    assert np.allclose(hits.distance[0], np.linalg.norm(points, axis=1), atol=2e-5)


@pytest.mark.parametrize(("transmittance", "met"), [(0, "door"), (0.5, "panel")])
def test_an_opaque_body_is_met_before_smaller_scenery_in_its_plane(stage, transmittance, met):
    door = wall(3, material={"transmittance": transmittance}, **PARKED)
    world = stage({"door": door, "panel": box((0.1, 1, 1), (3.05, 0, 0))})
    hits = world.cast([(3, 0.1, 0.2), (3, -0.3, 0.1)], surfaces=True)
    assert world.entities(hits.surface) == [met, met]


def test_a_collision_plane_has_no_edge(stage, bench):
    plane = "<geometry><plane><normal>0 0 1</normal><size>1 1</size></plane></geometry>"
    link = f'<link name="l"><collision name="c">{plane}</collision></link>'
    (bench.folder / "g.sdf").write_text(f'<sdf version="1.9"><model name="g">{link}</model></sdf>')
    world = stage({"eye": {"pose": {"xyz": [0, 0, 3]}}, "ground": {"sdf": "g.sdf"}})
    hits = world.cast([[400, 0, -3], [1, 0, 0]], scene=world.scene.view("collisions"))
    assert np.allclose(hits.distance, [[np.hypot(400, 3), np.inf]])


def test_threads_slices_and_memory_leave_the_bytes_as_they_are(stage):
    world = stage({"room": box((8, 8, 8)), "van": box((1, 1, 1), (2, 0, 0), **PARKED)})
    beams = Beams(unit(np.random.default_rng(0).normal(size=(1, 20_000, 3))))
    pauses = []

    def cast(scene):
        hits = scene.cast(world.truth, world.eye.anchor, NOW, beams, normals=True, surfaces=True)
        found = [values.tobytes() for values in vars(hits).values() if values is not None]
        hits.distance[:] = 0  # which is the caller's right
        return found

    expected = cast(world.scene)
    run = world.scene.for_run(lambda: pauses.append(None))
    assert [cast(run), cast(run), cast(run)] == [expected] * 3
    assert len(pauses) > 1
    assert cast(Scene(world.model, 2, world.back_end())) == expected


def test_a_pause_can_abandon_a_cast_and_the_next_is_whole(stage):
    world, reasons = stage({"wall": wall(2)}), [TimeoutError]

    def pause():
        if reasons:
            raise reasons.pop()

    run = world.scene.for_run(pause)
    with pytest.raises(TimeoutError):
        world.cast([AHEAD], scene=run)
    assert world.cast([AHEAD], scene=run).distance[0, 0] == pytest.approx(2)
