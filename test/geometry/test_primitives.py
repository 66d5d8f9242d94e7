import math
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from bm_sensors.geometry.primitives import capsule, cone, ellipsoid, scaled, triangulate
from bm_sensors.geometry.shapes import Box, Cylinder, Sphere

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)


@pytest.mark.parametrize(
    ("mesh", "volume", "extents"),
    [
        (triangulate(Box((1, 2, 3))), 6, (1, 2, 3)),
        (scaled(triangulate(Box((1, 1, 1))), (-1, 2, 3)), 6, (1, 2, 3)),
        (triangulate(Sphere(0.5)), math.pi / 6, (1, 1, 1)),
        (triangulate(Cylinder(0.5, 2)), math.pi / 2, (1, 1, 2)),
        (capsule(0.5, 2), math.pi / 2 + math.pi / 6, (1, 1, 3)),
        (cone(0.5, 3), math.pi / 4, (1, 1, 3)),
        (ellipsoid((0.5, 1, 1.5)), math.pi, (1, 2, 3)),
    ],
)
def test_closed_outward_and_exact_on_the_axes(mesh, volume, extents):
    body = solid(mesh)
    assert body.is_watertight and body.is_winding_consistent
    assert body.volume == pytest.approx(volume, rel=3e-3)
    np.testing.assert_allclose(body.bounds, np.outer([-0.5, 0.5], extents), atol=1e-15)


@quick
@given(st.floats(0.001, 3))
def test_a_spheres_facets_are_within_half_a_millimetre(radius):
    body = solid(triangulate(Sphere(radius)))
    assert (body.face_normals * body.triangles_center).sum(1).min() >= radius - 0.0005
    np.testing.assert_allclose(np.linalg.norm(body.vertices, axis=1), radius)


@quick
@given(st.floats(0.001, 25))
def test_a_cylinders_facets_are_within_half_a_millimetre(radius):
    body = solid(triangulate(Cylinder(radius, 100)))
    assert (body.face_normals * body.triangles_center).sum(1).min() >= radius - 0.0005


def test_the_number_of_facets_is_capped():
    assert len(triangulate(Sphere(1e6)).triangles) < 70_000


def test_importing_the_readers_loads_no_heavy_library():
    code = (
        "import sys, bm_sensors.formats.sdf.reader;"
        "assert not {'trimesh', 'collada', 'xacro', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
