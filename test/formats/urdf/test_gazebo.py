"""A URDF's materials as urdfdom resolves them, and its `<gazebo>` elements as Gazebo does."""

import numpy as np
import pytest

from bm_sensors.formats.locate import Locator
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.formats.urdf.writer import urdf_text

BOX = '<geometry><box size="1 1 1"/></geometry>'


def material(name, rgba):
    return f'<material name="{name}"><color rgba="{rgba}"/></material>'


def visual(inside=""):
    return f"<visual>{BOX}{inside}</visual>"


@pytest.fixture
def read(tmp_path):
    def read(in_link, in_robot="", skip_missing=False):
        path = tmp_path / "r.urdf"
        path.write_text(f'<robot name="r"><link name="a">{in_link}</link>\n{in_robot}</robot>')
        return read_urdf(path, Locator([], skip_missing))

    return read


def test_the_first_definition_of_a_material_holds(read):
    inline = [("red", "0 1 0 1"), ("own", "0 0 1 0.25"), ("own", "1 1 1 1"), ("", "1 1 0 1")]
    robot = read("".join(visual(material(*m)) for m in inline), material("red", "1 0 0 1"))
    assert [(s.color, s.transparency) for s in robot.links[0].visuals] == [
        ((1, 0, 0), 0),
        ((0, 0, 1), 0.75),
        ((0, 0, 1), 0.75),
        ((1, 1, 0), 0),
    ]


@pytest.mark.parametrize(
    "blue",
    [
        "<material>Gazebo/Blue</material>",
        '<material value="Gazebo/Blue"/>',
        "<visual><material><diffuse>0 0 1 1</diffuse></material></visual>",
    ],
)
def test_gazebos_material_replaces_the_urdfs(read, blue):
    robot = read(visual(material("red", "1 0 0 1")), f'<gazebo reference="a">{blue}</gazebo>')
    assert robot.links[0].visuals[0].color == (0, 0, 1)


def test_overrides_of_visuals_and_collisions(read):
    looks = "<transparency>1</transparency><visibility_flags>2</visibility_flags>"
    surface = "<surface><friction><ode><mu>0.3</mu></ode></friction></surface>"
    robot = read(
        visual() + f"<collision>{BOX}</collision>" * 2,
        f'<gazebo reference="a"><visual>{looks}</visual><collision>{surface}</collision></gazebo>'
        '<gazebo reference="a"><laserRetro>9</laserRetro><mu2>0.3</mu2><kp>1e6</kp></gazebo>',
    )
    (seen,), collisions = robot.links[0].visuals, robot.links[0].collisions
    assert (seen.transparency, seen.visibility_flags) == (1, 2)
    assert [(s.name, s.friction, s.laser_retro) for s in collisions] == [
        ("a_collision_0", 0.3, 9),
        ("a_collision_1", 0.3, 9),
    ]
    assert robot.unread == ()


def test_what_is_not_read_is_named(read):
    robot = read(
        f"<collision>{BOX}</collision>",
        '<gazebo reference="a"><selfCollide>true</selfCollide><mu1>1</mu1><mu2>0</mu2>'
        '</gazebo><gazebo reference="typo"><mu1>2</mu1></gazebo><transmission name="t"/>',
    )
    (line,) = robot.unread
    names = "gazebo/selfCollide (line 2), gazebo/mu2 (line 2), gazebo/mu1 (line 2)"
    assert line.endswith(f"r.urdf: not read: {names}")


def test_a_quaternion_origin_and_limits_in_the_wrong_order(read):
    ends = '<parent link="a"/><child link="b"/><origin quat_xyzw="0 0 1 1"/>'
    joint = f'<joint name="j" type="revolute">{ends}<limit lower="1" upper="-2"/></joint>'
    (hinge,) = read("", f'<link name="b"/>{joint}').joints
    np.testing.assert_allclose(hinge.origin.apply(np.array([1.0, 0, 0])), (0, 1, 0), atol=1e-12)
    assert hinge.limits == (-2, 1)


def test_skipped_meshes_are_not_in_the_published_description(read):
    lost = '<geometry><mesh filename="lost.stl"/></geometry>'
    robot = read(f"<visual>{lost}</visual><collision>{lost}</collision>", skip_missing=True)
    assert "'lost.stl'" in robot.warnings[0]
    assert "lost.stl" not in urdf_text(robot, "r")


@pytest.mark.parametrize(
    ("switch", "weightless"),
    [("<gravity>0</gravity>", True), ("<turnGravityOff>true</turnGravityOff>", True), ("", False)],
)
def test_gravity_can_be_switched_off_for_a_link(read, switch, weightless):
    robot = read("", f'<gazebo reference="a">{switch}</gazebo>')
    assert (robot.links[0].weightless, robot.unread) == (weightless, ())
