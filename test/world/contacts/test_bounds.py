"""The bounds which tell that shapes cannot touch yet, and the ground, against closed forms."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bm_sensors.core.frames import Pose
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.state import resting_at
from bm_sensors.world.contacts.ground import Ground, Probes, fixed_surfaces
from bm_sensors.world.contacts.pairs import PlacedShapes
from bm_sensors.world.contacts.shapes import contact_shapes


def model_of(**entities):
    return compile_scenario({"version": 1, "entities": entities}).model


def mesh_of(folder, corners):
    """An entity whose shape is these triangles (n, 3, 3)."""
    lines = [f"v {x} {y} {z}" for x, y, z in np.reshape(corners, (-1, 3))]
    lines += [f"f {3 * i + 1} {3 * i + 2} {3 * i + 3}" for i in range(len(corners))]
    (folder / "mesh.obj").write_text("\n".join(lines))
    return {"shape": {"mesh": str(folder / "mesh.obj")}}


def test_a_placed_shape_has_travelled_by_its_shift_and_the_chord_of_its_turn():
    ball = {"shape": {"sphere": 0.7}}
    shapes = contact_shapes(model_of(fixed=ball, free=ball | {"motion": {"type": "dynamics"}}))
    placed = PlacedShapes(shapes)
    X_WB = Pose(np.array((3.0, 0, 4)), Rotation.from_rotvec((0.3, 0, 0.4)).as_matrix())
    assert placed.move(resting_at(X_WB)[None]) == pytest.approx(5)
    assert placed.poses.rotation[1] == pytest.approx(X_WB.rotation)
    assert placed.travel == pytest.approx((0, 5 + 0.7 * 2 * math.sin(0.5 / 2)))


def test_probes_find_a_triangle_and_a_plane(tmp_path):
    model = model_of(ramp=mesh_of(tmp_path, [[(0, 0, 0.5), (1, 0, 0.6), (0, 1, 0.5)]]))
    ground = Ground(fixed_surfaces(model), Pose(np.zeros(3)))
    ground.add_plane(0.01, 0j)
    arguments = (Probes(np.array([(0.2, 0), (0, 0.5)]), 0.5), 0.1 + 0.1j, 1j, -1, 0.0, 0.05j)
    above, unevenness = ground.above(*arguments, 0.3)
    assert above == pytest.approx(np.array([(0.5, -np.inf), (0, 0.01)]), abs=1e-7)
    assert unevenness == pytest.approx(0.01)
    assert ground.above(*arguments, 1.0)[1] == pytest.approx(0.5)


def test_the_gap_to_a_mesh_is_that_to_the_nearest_box_above_the_floor(tmp_path):
    random = np.random.default_rng(0)
    corners = random.normal(0, 3, (200, 1, 3)) + random.normal(0, 0.3, (200, 3, 3))
    [shape] = contact_shapes(model_of(clutter=mesh_of(tmp_path, corners)))
    low, high = corners.min(1), corners.max(1)
    for point, floor in zip(random.normal(0, 1, (400, 3)), (-np.inf, -1, 1, 99) * 100, strict=True):
        counts = high[:, 2] > floor
        distances = np.linalg.norm(point.clip(low, high) - point, axis=1)
        expected = distances[counts].min(initial=np.inf), high[~counts, 2].max(initial=-np.inf)
        assert shape.mesh_gap_bound(point, 0.0, floor) == pytest.approx(expected, abs=1e-6)
