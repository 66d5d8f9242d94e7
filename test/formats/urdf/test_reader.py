import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.geometry.links import Mimic
from bm_sensors.geometry.shapes import Box, Cylinder, Sphere

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
A, B, C = (f'<link name="{name}"/>' for name in "abc")


def robot(*lines):
    """The first of `lines` is line 2."""
    start = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    return "\n".join([start, *lines, "</robot>"])


def joint(parent, child, kind="fixed", inside=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{parent}{child}" type="{kind}">{ends}{inside}</joint>'


def link(name, geometry, inside="", tag="visual"):
    return f'<link name="{name}"><{tag}><geometry>{geometry}</geometry>{inside}</{tag}></link>'


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def read(write, tmp_path):
    def read(*lines, **arguments):
        return read_urdf(write("r.urdf", robot(*lines)), Locator([tmp_path]), arguments)

    return read


def test_joints(read):
    hinge = f'<origin xyz="1 2 3" rpy="{math.pi / 2} 0 {math.pi / 2}"/><axis xyz="0 3 -4"/>'
    description = read(
        *(A, B, C, '<link name="d"/>'),
        joint("a", "b", "revolute", hinge + '<limit upper="2" effort="1"/>'),
        joint("b", "c", "continuous", '<limit lower="0" upper="0"/><mimic joint="ab" offset="1"/>'),
        joint("c", "d", "floating", '<axis xyz="0 0 0"/>'),
        '<transmission><joint name="ab"/></transmission>',
    )
    ab, bc, cd = description.joints
    np.testing.assert_allclose(ab.origin.apply(np.array([0, 1, 0])), (1, 2, 4), atol=1e-12)
    assert (ab.axis, ab.limits) == ((0, 0.6, -0.8), (0, 2))
    assert (bc.axis, bc.limits, bc.mimic) == ((1, 0, 0), None, Mimic("ab", 1, 1))
    assert cd.kind == "fixed"
    assert description.warnings[0].endswith("r.urdf:8: floating joint 'cd' is treated as fixed")


def test_inertia_and_joint_dynamics(read):
    inertial = (
        f'<inertial><origin xyz="1 2 3" rpy="0 0 {math.pi / 2}"/><mass value="2"/>'
        '<inertia ixx="4" ixy="1" ixz="0" iyy="5" iyz="0" izz="6"/></inertial>'
    )
    driven = '<limit effort="30" velocity="0"/><dynamics damping="0.7" friction="0.1"/>'
    description = read(
        f'<link name="a">{inertial}</link>', B, joint("a", "b", "continuous", driven)
    )
    (a, b), (ab,) = description.links, description.joints
    assert (a.mass, a.inertia.centre.tolist(), b.inertia) == (2, [1, 2, 3], None)
    np.testing.assert_allclose(a.inertia.tensor, [[5, -1, 0], [-1, 4, 0], [0, 0, 6]], atol=1e-12)
    assert (ab.max_effort, ab.max_velocity, ab.damping, ab.friction) == (30, None, 0.7, 0.1)


@pytest.mark.parametrize("collision", ['<mesh filename="coarse.obj"/>', '<box size="1 1 1"/>'])
def test_a_collision_shape_stands_in_for_a_missing_visual_mesh(read, write, collision):
    write("coarse.obj", TRIANGLE)
    inside = f"</visual><collision><geometry>{collision}</geometry></collision>"
    description = read(link("a", '<mesh filename="gone.dae"/>').replace("</visual>", inside))
    assert description.links[0].visuals == description.links[0].collisions
    assert "cannot find 'gone.dae'" in description.warnings[0]


def test_shapes_and_colours(read):
    description = read(
        link("a", '<box size="1 2 3"/>', '<material name="red"/>'),
        link("b", '<sphere radius=".5"/>', '<material name="blue"/>'),
        link(
            "c",
            "<cylinder radius='1' length='2'/>",
            "<material name='blue'><color rgba='0 0 1 1'/></material>",
        ),
        link("d", '<sphere radius="0"/>'),
        '<material name="red"><color rgba="1 0 0 1"/></material>',
        *(joint("a", child) for child in "bcd"),
    )
    assert [(s.geometry, s.color) for k in description.links for s in k.visuals] == [
        (Box((1, 2, 3)), (1, 0, 0)),
        (Sphere(0.5), (0, 0, 1)),
        (Cylinder(1, 2), (0, 0, 1)),
    ]
    assert "zero size" in description.warnings[0]


@settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_parents_come_first_whatever_the_files_order(read, data):
    lines = [f'<link name="{i}"/>' for i in range(8)]
    lines += [joint(data.draw(st.integers(0, i - 1)), i) for i in range(1, 8)]
    description = read(*data.draw(st.permutations(lines)))
    seen = [description.links[0].name]
    for edge in description.joints:
        assert edge.parent in seen
        seen.append(edge.child)
    assert seen[0] == "0"
    assert sorted(seen) == sorted(k.name for k in description.links) == list("01234567")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([A, "<link name=b/>"], "3: not well-formed XML"),
        ([A, B, joint("a", "b", inside='<origin xyz="0 nan 0"/>')], "4: 'xyz' .* 3 finite"),
        ([A, B, joint("a", "b", inside='<origin xyz="0,5 0 0"/>')], "4: .*decimal points"),
        ([A, B, joint("a", "b", inside='<origin rpy="0 1e999 0"/>')], "4: 'rpy'"),
        ([A, B, joint("a", "bb")], "4: joint 'abb': unknown link 'bb'; did you mean 'b'"),
        ([A, B, joint("a", "b", "hinge")], "4: unknown joint type"),
        ([A, B, joint("a", "b", "continuous", '<axis xyz="0 0 0"/>')], "4: the axis .* is zero"),
        ([A, B, joint("a", "b", "revolute", '<limit lower="1"/>')], "4: the lower limit"),
        ([A, B, joint("a", "b", "continuous", '<mimic joint="x"/>')], "4: unknown joint 'x'"),
        ([A, B, joint("a", "b", "continuous", '<mimic joint="ab"/>')], "4: .*cycle: ab -> ab"),
        ([A, B], "3: .*one root.*'a', 'b'"),
        ([A, B, C, joint("b", "c"), joint("c", "b")], "5: .*cycle: c -> b -> c"),
        ([A, B, C, joint("a", "c"), joint("b", "c")], "6: link 'c' is the child of both"),
        ([A, A], "3: link 'a' is already defined at .*:2"),
        ([A, B, joint("a", "b"), joint("a", "b")], "5: joint 'ab' is already defined"),
        ([link("a", '<box size="1 -1 1"/>')], "2: .*negative"),
        ([link("a", '<spere radius="1"/>')], "2: .*did you mean 'sphere'"),
        ([link("a", "<sphere/>")], "2: <sphere> needs the attribute 'radius'"),
        ([], "1: the robot has no links"),
        ([A, '<link name="${size}"/>'], "3: xacro: .*'size' is not defined"),
        ([A, '<link name="$(arg side)"/>'], "3: xacro: .*side; give it in xacro_args"),
        ([A, "<xacro:wheel/>"], "3: xacro: unknown macro"),
        ([A, '<xacro:include filename="gone.xacro"/>'], r"3: xacro: cannot find .*gone\.xacro"),
        ([A, '<xacro:include filename="$(find gone)/a"/>'], r"3: cannot find '\$\(find gone\)'"),
        ([A, '<xacro:include filename="r.urdf"/>'], "3: xacro: .*includes itself"),
        (['<xacro:macro name="m"><xacro:m/></xacro:macro>', "<xacro:m/>"], "2: .*calls itself"),
    ],
)
def test_errors_give_file_line_and_cause(read, lines, message):
    with pytest.raises(InputError, match=rf"r\.urdf:{message}"):
        read(*lines)


def test_meshes_are_shared_and_listed(read, write, tmp_path):
    path = write("my robot/meshes/Fixed base.OBJ", TRIANGLE)
    mesh = '<mesh filename="package://my robot/meshes/Fixed base.OBJ" scale="2 3 1"/>'
    description = read(link("a", mesh), link("b", mesh, tag="collision"), joint("a", "b"))
    geometry = description.links[0].visuals[0].geometry
    assert geometry is description.links[1].collisions[0].geometry
    assert geometry.vertices.max(0).tolist() == [2, 3, 0]
    assert description.files == (tmp_path / "r.urdf", path)


def test_every_missing_or_broken_mesh_is_reported_at_once(read, write):
    write("c.obj", "v 0 0 0")
    links = [link(name, f'<mesh filename="{name}.obj"/>') for name in "abc"]
    with pytest.raises(InputError) as caught:
        read(*links, joint("a", "b"), joint("a", "c"))
    assert [problem.line for problem in caught.value.problems] == [2, 3, 4]
    for name, problem in zip("abc", caught.value.problems, strict=True):
        assert f"{name}.obj" in problem.cause
    assert "no triangles" in caught.value.problems[2].cause


def test_what_ros_tolerates_in_xml(write):
    text = '\n<!-- a -- b -->\n<?xml version="1.0" encoding="ISO-8859-1"?>\n' + robot(
        '<link name="é"/>', "<gazebo><sensor:camera gz:type='a'/><plugin>${name}</plugin></gazebo>"
    )
    assert read_urdf(write("r.urdf", text), Locator([])).links[0].name == "é"


def test_entities_are_not_expanded(write):
    secret = write("secret.txt", "secret")
    text = f'<!DOCTYPE robot [<!ENTITY e SYSTEM "{secret}">]>' + robot(A, "<a>&e;</a>")
    with pytest.raises(InputError, match="entities such as &e; are not supported"):
        read_urdf(write("r.urdf", text), Locator([]))


def test_xacro_includes_arguments_and_yaml(read, write):
    write("src/parts-main/package.xml", "<package><name>parts</name></package>")
    sizes = write("src/parts-main/sizes.yaml", "radius: !millimeters 250")
    ball = link("${name}", '<sphere radius="${xacro.load_yaml(file).radius * $(arg k)}"/>')
    macros = write("src/parts-main/ball.xacro", "")
    text = robot(f'<xacro:macro name="ball" params="name file">{ball}</xacro:macro>')
    macros.write_bytes(text.encode("utf-16"))
    lines = [
        '<xacro:arg name="k" default="1"/>',
        '<xacro:include filename="$(find parts)/ball.xacro"/>',
        '<xacro:include filename="absent.xacro" optional="true"/>',
        '<xacro:ball name="a" file="$(find parts)/sizes.yaml"/>',
    ]
    assert read(*lines).links[0].visuals[0].geometry == Sphere(0.25)
    description = read(*lines, k="2")
    assert description.links[0].visuals[0].geometry == Sphere(0.5)
    assert description.files[1:] == (macros, sizes)
    with pytest.raises(InputError, match=r"ball\.xacro:2: .*negative"):
        read(*lines, k="-1")
    with pytest.raises(InputError, match="unknown xacro argument 'kk'; did you mean 'k'"):
        read(*lines, kk="2")


def test_arguments_may_be_used_undeclared_but_not_ignored(read):
    assert read('<link name="$(arg side)"/>', side="left").links[0].name == "left"
    with pytest.raises(InputError, match="unknown xacro argument 'side'"):
        read(A, side="left")


def test_xacros_warnings_are_returned_not_printed(read, capsys):
    (warning,) = read(A, '<xacro:include filename="*.absent"/>').warnings
    assert "matched no files" in warning
    assert capsys.readouterr().err == ""
