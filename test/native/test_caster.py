"""The compiled caster against Open3D, on sound and unsound input. The sanitizers run these too."""

import numpy as np
import open3d
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bm_sensors.core import native
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.scene.rays import HitFields
from bm_sensors.scene.tile_backend.query import HERE, Patches, empty_fields, world_rays
from bm_sensors.scene.tile_backend.tiling import Tiling, tiling_of
from bm_sensors.scene.tile_backend.trees import plain_tree

STATIC, SPAN = -1, 10**7
NONE = np.empty(0, np.int64)
FIELDS = ("distance", "reflectivity", "incidence", "normals", "surface", "triangle", "barycentric")
SEEDS = st.integers(0, 2**32)
SHAPES = st.sampled_from([(1, 1), (1, 333), (90, 1), (3, 5), (17, 40), (40, 23)])
UNSOUND = [np.nan, np.inf, -np.inf, 1e16, -1e30, 3e38, 1e300]
BOX = trimesh.creation.box()
SQUARE = (np.array([[0.0, -1, -1], [0, 1, -1], [0, 1, 1], [0, -1, 1]]), [[0, 1, 2], [0, 2, 3]])


class World:
    """A part for each mesh. With `motions` (position, velocity, spin), all but the first move."""

    def __init__(self, meshes, motions=(), ranks=None):
        self.meshes = [(np.array(v, float), np.array(t, np.int64)) for v, t in meshes]
        self.motions = np.reshape(motions, (-1, 3, 3))
        ends = np.zeros((2, len(self.motions), 24))
        for body, (_, velocity, spin) in enumerate(self.motions):
            for end in (0, 1):
                position, rotation = self.pose(body + 1, end * SPAN)
                ends[end, body, :15] = (*position, *rotation.ravel(), *velocity)
                ends[end, body, 18:21] = spin
        self.timeline, levels = native.Timeline(), np.zeros((2, 0))
        self.timeline.append(0, SPAN, ends, (), np.zeros((2, 0, 3)), (), levels, levels, levels)
        parts = [
            (tree_of(*mesh), i - 1 if len(self.motions) else STATIC, i, 1, -1)
            for i, mesh in enumerate(self.meshes)
        ]
        numbers = np.arange(len(parts))
        ranks = numbers if ranks is None else np.array(ranks)
        self.patches = Patches(ranks, None, [-1, *np.argsort(ranks)], [0, *0.5 + 0 * numbers])
        self.sweep = native.Sweep(parts, self.timeline, 0, SPAN)

    def pose(self, part, time):
        if not (part and len(self.motions)):
            return np.zeros(3), np.eye(3)
        position, velocity, spin = self.motions[part - 1]
        turn = Rotation.from_rotvec(np.nan_to_num(spin).clip(-1e9, 1e9) * time / 1e9)
        return position + velocity * time / 1e9, turn.as_matrix()

    def cast(self, origins, directions, times=None, /, body=None, reach=None, **changes):
        """The rays are in the world, or in the frame of `body`. `changes` replace arguments."""
        times = times_of(directions) if times is None else times
        origins = np.broadcast_to(origins, directions.shape)
        rays = world_rays(times, origins, directions, reach)
        if body is not None:
            rays = rays._replace(in_world=False, body=body, rests=None)
        rays = rays._replace(**{name: changes.pop(name) for name in changes.keys() & rays._fields})
        lanes = changes.pop("lanes", native.MAX_LANES)
        arguments = {
            "fields": empty_fields(directions.shape[:2], HitFields(True, True, True)),
            "rays": rays,
            "tiling": tiling_of(lanes, len(times), directions, origins, sort=True),
            "patches": self.patches,
            "sweep": self.sweep,
            "timeline": self.timeline,
            "threads": 1,
            "pause": None,
        }
        native.cast(*(arguments | changes).values())
        return dict(zip(FIELDS, arguments["fields"], strict=True))

    def open3d_distances(self, origins, directions):
        """Each ray is moved into each mesh's frame, by the closed form of its motion."""
        nearest = np.full(directions.shape[:2], np.inf)
        for part, (vertices, triangles) in enumerate(self.meshes):
            scene = open3d.t.geometry.RaycastingScene()
            scene.add_triangles(
                *map(open3d.core.Tensor, (np.float32(vertices), np.uint32(triangles)))
            )
            poses = [self.pose(part, time) for time in times_of(directions)]
            p_WB, R_WB = map(np.array, zip(*poses, strict=True))
            rays = np.concatenate(((origins - p_WB[:, None]) @ R_WB, directions @ R_WB), -1)
            found = scene.cast_rays(open3d.core.Tensor(np.float32(rays)), nthreads=1)
            nearest = np.minimum(nearest, found["t_hit"].numpy())
        return nearest


def tree_of(vertices, triangles):
    sound = vertices[(np.abs(vertices) < 1e6).all(1)]
    box = np.array((sound.min(0), sound.max(0))) if len(sound) else np.zeros((2, 3))
    return plain_tree(Mesh(vertices, triangles), box)


def times_of(directions):
    return np.linspace(0, SPAN, len(directions)).astype(np.int64)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def clutter(random, extent):
    """Loose triangles of all sizes, and turned boxes."""
    count = random.integers(1, 300)
    sizes = extent * 10 ** random.uniform(-2, 0, (count, 1, 1))
    corners = random.normal(0, extent, (count, 1, 3)) + sizes * random.normal(size=(count, 3, 3))
    boxes = BOX.vertices * random.uniform(0.1, extent, (9, 1, 3))
    boxes = boxes @ Rotation.random(9, random).as_matrix() + random.normal(0, extent, (9, 1, 3))
    faces = (BOX.faces + 8 * np.arange(9)[:, None, None]).reshape(-1, 3)
    loose = 72 + np.arange(3 * count).reshape(-1, 3)
    return np.vstack((boxes.reshape(-1, 3), corners.reshape(-1, 3))), np.vstack((faces, loose))


def busy_world(random):
    motions = random.normal(size=(3, 3, 3)) * [[3], [40], [30]]
    return World([clutter(random, 4), *(clutter(random, 0.5) for _ in motions)], motions)


def some_rays(random, shape):
    """From a narrow, regular fan with one origin to rays that have nothing in common."""
    rows, columns = np.indices(shape) * 10 ** random.uniform(-3, -1)
    fan = np.stack((1 + 0 * rows, rows, columns), -1) @ Rotation.random(1, random).as_matrix()
    directions = unit(fan + random.choice([0, 0.01, 10]) * random.normal(size=fan.shape))
    origins = random.normal(size=3) + random.choice([0, 0.01, 3]) * random.normal(size=fan.shape)
    return origins, np.float32(directions)


def as_bytes(hits):
    return {name: values.tobytes() for name, values in hits.items()}


@pytest.mark.slow
@settings(max_examples=40)
@given(SEEDS, SHAPES)
def test_hits_on_moving_clutter_are_open3ds_and_lie_on_their_triangles(seed, shape):
    random = np.random.default_rng(seed)
    world, (origins, directions) = busy_world(random), some_rays(random, shape)
    hits = world.cast(origins, directions)
    expected = world.open3d_distances(origins, directions)
    # A ray within rounding of an outline may hit or miss, and one that grazes has no sharp range.
    is_wrong = ~np.isclose(hits["distance"], expected, rtol=0, atol=1e-4)
    assert (is_wrong & ((hits["incidence"] > 0.05) | np.isinf(hits["distance"]))).sum() <= 1
    assert (hits["distance"] <= expected + 0.01).all()

    for row, column in np.argwhere(hits["incidence"] > 0.05)[::7]:
        distance, _, cosine, normal, part, triangle, (b, c) = (
            v[row, column] for v in hits.values()
        )
        vertices, triangles = world.meshes[part]
        p_WB, R_WB = world.pose(part, times_of(directions)[row])
        A, B, C = vertices[triangles[triangle]] @ R_WB.T + p_WB
        point = origins[row, column] + distance * directions[row, column]
        assert A + b * (B - A) + c * (C - A) == pytest.approx(point, abs=5e-4)
        assert abs(normal @ unit(np.cross(B - A, C - A))) == pytest.approx(1, abs=1e-4)
        assert normal @ directions[row, column] == pytest.approx(-cosine, abs=1e-5)

    reach = np.float32(random.uniform(0, 8, shape))
    occluded = np.isfinite(world.cast(origins, directions, reach=reach)["distance"])
    assert (occluded == (hits["distance"] <= reach)).all()


@pytest.mark.slow
@settings(max_examples=15)
@given(SEEDS)
def test_the_bits_depend_on_neither_instruction_set_nor_threads_nor_neighbours(seed):
    random = np.random.default_rng(seed)
    world, (origins, directions) = busy_world(random), some_rays(random, (70, 130))
    expected = world.cast(origins, directions)
    for lanes in {4, native.MAX_LANES}:
        found = world.cast(origins, directions, lanes=lanes, threads=3, pause=int)
        assert as_bytes(found) == as_bytes(expected)
    shuffled = Tiling(4, random.permutation(130), 2, random.choice([2, 4, 16]))
    assert as_bytes(world.cast(origins, directions, tiling=shuffled)) == as_bytes(expected)
    rows, columns = np.sort(random.choice(70, 9)), random.choice(130, 11)
    few = np.ix_(rows, columns)
    found = world.cast(origins[few], directions[few], times_of(directions)[rows])
    assert as_bytes(found) == as_bytes({name: v[few] for name, v in expected.items()})


@settings(max_examples=20)
@given(SEEDS)
def test_the_winner_of_a_chain_of_near_ties_does_not_depend_on_the_order_of_the_tests(seed):
    random = np.random.default_rng(seed)
    depths, ranks = 2 + random.uniform(0, 5e-5, 6), random.permutation(6)
    directions = unit(np.array([1, 0, 0]) + random.uniform(-0.2, 0.2, (4, 50, 3)))
    winners = []
    for order in (np.argsort(depths), np.argsort(-depths), random.permutation(6)):
        world = World([(SQUARE[0] + (d, 0, 0), SQUARE[1]) for d in depths[order]], (), ranks[order])
        winners.append(order[world.cast(np.zeros(3), directions)["surface"]])
    assert (winners[0] == winners[1]).all()
    assert (winners[0] == winners[2]).all()
    assert (depths[winners[0]] < depths.min() + 2e-5).all()


@settings(max_examples=20)
@given(SEEDS, st.sampled_from([0.01, 1, 300]), st.booleans())
def test_no_ray_leaves_a_closed_mesh_by_a_corner_or_an_edge(seed, size, boxy):
    random = np.random.default_rng(seed)
    mesh = BOX.subdivide().subdivide() if boxy else trimesh.creation.icosphere(2, 0.5)
    squash = size * 10 ** random.uniform(-2, 0, 3)
    to_world = squash[:, None] * Rotation.random(1, random).as_matrix()[0]
    vertices, origin = mesh.vertices @ to_world, random.uniform(-0.25, 0.25, 3) @ to_world
    start, end = vertices[mesh.edges.T]
    targets = np.vstack((vertices, start + random.random((len(start), 1)) * (end - start)))
    found = World([(vertices, mesh.faces)]).cast(origin, unit(targets - origin)[None])
    assert (found["distance"][0] < 1.01 * np.linalg.norm(targets - origin, axis=1)).all()


def test_a_ray_that_slides_past_the_side_of_a_slope_has_its_range_or_misses():
    slope = np.array([[1.0, 0, -1], [3, 0, 1], [1, 1, -1]]), [[0, 1, 2]]
    aside = np.linspace(-2e-5, 2e-5, 400)[:, None] * (0, 1, 0)
    direction = unit(np.array([1, -1e-6, 0]))
    found = World([slope]).cast(aside[None], np.tile(direction, (1, 400, 1)))["distance"]
    assert 100 < np.isfinite(found).sum() < 300
    assert found[np.isfinite(found)] == pytest.approx(2, abs=1e-5)


@settings(max_examples=20)
@given(SEEDS, SHAPES)
def test_triangles_that_are_degenerate_not_finite_or_huge_are_not_met(seed, shape):
    random = np.random.default_rng(seed)
    (vertices, triangles), (origins, directions) = clutter(random, 3), some_rays(random, shape)
    bad = random.normal(size=(60, 3, 3))
    bad[:20, 1:] = bad[:20, :1]
    bad[20:40, 2] = bad[20:40, 1]
    bad[np.arange(40, 60), random.integers(3, size=20), 0] = random.choice(UNSOUND, 20)
    more = len(vertices) + np.arange(180).reshape(-1, 3)
    spoiled = np.vstack((vertices, bad.reshape(-1, 3))), np.vstack((triangles, more))
    found, expected = (
        World([m]).cast(origins, directions) for m in (spoiled, (vertices, triangles))
    )
    assert (found["triangle"] < len(triangles)).all()
    assert (~np.isclose(found["distance"], expected["distance"], rtol=0, atol=1e-3)).sum() <= 1


@pytest.mark.filterwarnings("ignore:overflow")
@settings(max_examples=25)
@given(SEEDS, SHAPES, st.booleans())
def test_an_unsound_ray_meets_nothing_and_leaves_its_neighbours_alone(seed, shape, as_beams):
    random = np.random.default_rng(seed)
    world, (origins, directions) = busy_world(random), some_rays(random, shape)
    body = STATIC if as_beams else None
    expected = world.cast(origins, directions, body=body)
    is_bad = random.random(shape) < random.choice([0.02, 0.5, 1])
    for row, column in np.argwhere(is_bad):
        spoiled = (origins, directions)[random.integers(2)]
        spoiled[row, column, random.integers(3)] = random.choice(UNSOUND)
        directions[row, column] *= random.random() < 0.9 or not np.isfinite(spoiled).all()
    for lanes in {4, native.MAX_LANES}:
        found = world.cast(origins, directions, body=body, lanes=lanes)
        for name, miss in zip(FIELDS, (np.inf, 0, 0, 0, -1, -1, 0), strict=True):
            assert (found[name][is_bad] == miss).all()
            assert (found[name][~is_bad] == expected[name][~is_bad]).all()


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:overflow")
@pytest.mark.parametrize("value", UNSOUND)
@pytest.mark.parametrize("term", range(2))
def test_a_body_that_is_nowhere_is_not_met_and_a_sensor_on_it_meets_nothing(value, term):
    motion = np.zeros((3, 3))
    motion[term, 0] = value
    world = World([(10 * BOX.vertices, BOX.faces), (BOX.vertices, BOX.faces)], motion)
    ahead, times = np.array([[[1.0, 0, 0]]]), np.array([SPAN // 2])
    assert world.cast(np.zeros(3), ahead, times)["distance"] == pytest.approx(5)
    carried = world.cast(np.array([2.0, 0, 0]), ahead, times, body=0)
    assert carried["distance"] == np.inf


@pytest.mark.parametrize("meshes", [[], [(np.empty((0, 3)), np.empty((0, 3)))] * 2])
@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (4, 0), (2, 3)])
def test_nothing_is_met_in_an_empty_world_or_by_no_rays(meshes, shape):
    found = World(meshes).cast(np.zeros(3), unit(np.ones((*shape, 3))))
    assert found["distance"].shape == shape
    assert np.isinf(found["distance"]).all()


@pytest.mark.parametrize("growth", [1, 1.02])
def test_meshes_that_make_the_deepest_trees_are_cast_right(growth):
    """Triangles that are all alike cannot be told apart, and growing ones split off one by one."""
    scales = 1e-12 ** (growth > 1) * growth ** np.arange(2900)
    vertices = np.add(SQUARE[0][:3], (1, 0, 0)) * scales[:, None, None]
    triangles = np.arange(3 * len(scales)).reshape(-1, 3)
    mirrored = np.vstack((vertices, -vertices))  # which puts the tree's centre at the origin
    world = World([(mirrored.reshape(-1, 3), triangles)])
    starts = np.array([[[0.5, 0.1, -0.1], [-3, 0.5, -0.5]]])
    found = world.cast(starts, np.tile([1.0, 0, 0], (1, 2, 1)))["distance"][0]
    expected = [scales[scales > 0.5][0] - 0.5, scales[scales >= 0.5][0] + 3]
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {"times": np.array([SPAN + 1, SPAN + 2])},
        {"times": np.zeros(3, np.int64)},
        {"timeline": native.Timeline()},
        {"in_world": False, "body": 7},
        {"in_world": False, "X_BS": HERE[:-1]},
        {"rests": np.zeros((3, 2, 4))},
        {"rests": np.ones((2, 2, 5))},
        {"fields": empty_fields((2, 4), None)},
        {"patches": Patches([0, 1], np.zeros((1, 6)), [-1, 0, 1], [0, 1, 1])},
        {"patches": Patches([0], None, [-1, 0, 1], [0, 1, 1])},
        {"patches": Patches([2, 2], None, [-1, 0, 1], [0, 1, 1])},
        {"patches": Patches([-2, -2], None, [-1, 0, 1], [0, 1, 1])},
        {"tiling": Tiling(4, [0, 1, 2, 3, 5], 1, 1)},
        *({"tiling": Tiling(4, range(5), *widths)} for widths in ((0, 1), (8, 8), (1, 16), (2, 1))),
        {"lanes": 16},
    ],
)
def test_a_cast_refuses_arguments_that_would_take_it_out_of_bounds(changes):
    world = World([(BOX.vertices, BOX.faces)] * 2, np.zeros((3, 3)))
    with pytest.raises((ValueError, IndexError)):
        world.cast(np.zeros(3), unit(np.ones((2, 5, 3))), **changes)


@pytest.mark.parametrize("frames", [NONE, [[0]], [[0, 1]], [[0, -1]]])
def test_an_animated_part_needs_a_tree_for_each_time(frames):
    world, tree = World([(BOX.vertices, BOX.faces)]), tree_of(BOX.vertices, BOX.faces)
    sweep = native.Sweep([(tree, STATIC, 0, 1, 0)], world.timeline, 0, SPAN)
    rays = np.zeros(3), unit(np.ones((2, 5, 3)))
    found = world.cast(*rays, sweep=sweep, frames=[[0, 0]], frame_trees=[tree])
    assert found["distance"] == pytest.approx(np.full((2, 5), 3**0.5 / 2))
    with pytest.raises(IndexError):
        world.cast(*rays, sweep=sweep, frames=frames, frame_trees=[tree])


def test_trees_and_sweeps_refuse_what_does_not_exist():
    box, timeline = np.zeros((2, 3)), native.Timeline()
    for triangles in ([[0, 1, 4]], [[0, -1, 2]], [[0, 1]]):
        with pytest.raises(IndexError, match="no such"):
            plain_tree(Mesh(SQUARE[0], np.array(triangles)), box).build()
    with pytest.raises(TypeError):  # a tree would point into a copy that is gone
        native.Tree(((np.float32(SQUARE[0]), np.array(SQUARE[1]), NONE, 0),), box, False)
    with pytest.raises(ValueError, match="no tree"):
        native.Sweep([(None, STATIC, 0, 1, -1)], timeline, 0, 0)
    with pytest.raises(ValueError, match="not in the history"):
        native.Sweep([(tree_of(*SQUARE), 0, 0, 1, -1)], timeline, 0, 0)


def test_tiles_are_square_in_angle_and_hold_neighbours():
    random = np.random.default_rng(0)
    rings = random.permutation(64)
    for step, width in ((0.004, 8), (0.001, 4), (0.064, 32)):
        azimuth, elevation = np.meshgrid(np.arange(100) * step, rings * 0.004, indexing="ij")
        across = np.cos(elevation)
        beams = np.dstack((across * np.cos(azimuth), across * np.sin(azimuth), np.sin(elevation)))
        tiling = tiling_of(8, 100, beams, sort=True)
        assert tiling.width == width
        assert (np.ptp(rings[tiling.order].reshape(-1, width), axis=1) == width - 1).all()
