"""Public robots and worlds, where a copy of them lies beside the repository."""

from pathlib import Path

import numpy as np
import pytest

from bm_sensors.formats.locate import Locator
from bm_sensors.formats.meshes.reader import read_mesh
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.geometry.primitives import triangulate

DATA = Path(__file__).parents[3] / "shared" / "data"
TURTLEBOT = DATA / "robots/nav2_tb3/nav2_minimal_tb3_sim/urdf"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real files are absent")


def triangle_count(description, kind):
    shapes = [shape for link in description.links for shape in getattr(link, kind)]
    return sum(len(triangulate(shape.geometry).triangles) for shape in shapes)


def test_a_mesh_that_claims_y_up_stays_as_built():
    mesh = read_mesh(DATA / "worlds/turtlebot3/models/turtlebot3_world/meshes/hexagon.dae")
    np.testing.assert_allclose(np.ptp(mesh.vertices, axis=0), (2.93294, 2.54, 2.54), atol=1e-5)
    assert mesh.vertices[:, 2].min() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("read", "name"), [(read_urdf, "turtlebot3_waffle.urdf"), (read_sdf, "gz_waffle.sdf.xacro")]
)
def test_turtlebot_parts_are_smaller_than_the_robot(read, name):
    description = read(TURTLEBOT / name, Locator([]))
    meshes = [triangulate(shape.geometry) for link in description.links for shape in link.visuals]
    assert len(meshes) >= 4
    assert all(0.01 < np.ptp(mesh.vertices, axis=0).max() < 0.31 for mesh in meshes)


@pytest.mark.parametrize("name", ["2wd", "4wd", "mecanum", "turtlebot", "vattenkar"])
def test_linorobot2(name):
    path = DATA / f"robots/linorobot2/linorobot2_description/urdf/robots/{name}.urdf.xacro"
    description = read_urdf(path, Locator([]))
    assert sum(joint.kind == "continuous" for joint in description.joints) in (2, 4)
    assert triangle_count(description, "visuals")


def test_the_ur5e_shows_its_collision_meshes_for_the_missing_visual_ones():
    path = DATA / "arms/ur5e/ur_description/urdf/ur.urdf.xacro"
    arm = read_urdf(path, Locator([]), {"ur_type": "ur5e", "name": "ur"})
    (warning,) = arm.warnings
    assert warning.count("meshes/ur5e/visual/") == 7
    assert triangle_count(arm, "visuals") == triangle_count(arm, "collisions") > 1000
    efforts = [joint.max_effort for joint in arm.joints if joint.kind != "fixed"]
    assert efforts == [150, 150, 150, 28, 28, 28]


@pytest.mark.parametrize(
    "name", ["turtlebot3_world", "turtlebot3_house", "small_warehouse", "no_roof_small_warehouse"]
)
def test_worlds(name):
    description = read_sdf(next(DATA.glob(f"worlds/**/{name}.world")), Locator([]))
    counts = [triangle_count(description, kind) for kind in ("visuals", "collisions")]
    assert counts == [15_003, 1_612] if name == "small_warehouse" else min(counts) > 1000
    assert not description.warnings
