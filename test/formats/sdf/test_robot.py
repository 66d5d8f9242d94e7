import math
from xml.etree import ElementTree

import numpy as np
import pytest

from bm_sensors.core.frames import IDENTITY, rotate
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.formats.urdf.writer import urdf_text
from bm_sensors.geometry.primitives import triangulate

QUARTER = math.pi / 2
CUBE = "<geometry><box><size>0.2 0.2 0.2</size></box></geometry>"
# The arm's frame is at its middle, 1 m from its hinge, and the hinge's own z is the model's -y.
ARM = f"""
<link name="base">
  <visual name="v"><geometry><mesh><uri>a b.obj</uri></mesh></geometry></visual>
</link>
<link name="arm">
  <pose>2 0 1 0 0 0</pose>
  <inertial><mass>3</mass><inertia><ixx>1</ixx><iyy>2</iyy><izz>4</izz></inertia></inertial>
  <visual name="v">{CUBE}<material><diffuse>1 0 0 1</diffuse></material></visual>
</link>
<link name="eye">
  <sensor name="s" type="imu"><pose>3 0 1 0 0 0</pose><gz_frame_id>eye</gz_frame_id></sensor>
</link>
<joint name="neck" type="fixed"><parent>arm</parent><child>eye</child></joint>
<joint name="hinge" type="revolute">
  <parent>base</parent><child>arm</child><pose>-1 0 0 {QUARTER} 0 0</pose>
  <axis>
    <xyz>0 0 1</xyz>
    <limit><lower>-2</lower><upper>2</upper><effort>9</effort><velocity>-1</velocity></limit>
    <dynamics><damping>0.5</damping><friction>0.25</friction></dynamics>
  </axis>
</joint>"""


@pytest.fixture
def read(tmp_path):
    def read(model, version="1.9"):
        (tmp_path / "a b.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
        path = tmp_path / "robot.sdf"
        path.write_text(f'<sdf version="{version}"><model name="m">{model}</model></sdf>')
        return read_sdf(path, Locator([]))

    return read


def poses(robot):
    found = {robot.links[0].name: IDENTITY}
    for joint in robot.joints:
        found[joint.child] = found[joint.parent] @ joint.origin
    return found


def vertices(robot):
    return np.vstack(
        [
            (poses(robot)[link.name] @ shape.pose).apply(triangulate(shape.geometry).vertices)
            for link in robot.links
            for shape in link.visuals
        ]
    )


def test_a_link_turns_about_its_joint_and_keeps_its_geometry_and_inertia(read):
    robot = read(ARM)
    (hinge, _), arm, X = robot.joints, robot.links[1], poses(robot)["arm"]
    assert [link.name for link in robot.links] == ["base", "arm", "eye"]
    np.testing.assert_allclose(X.position, (1, 0, 1), atol=1e-12)
    np.testing.assert_allclose(rotate(X.rotation, np.array(hinge.axis)), (0, -1, 0), atol=1e-12)
    np.testing.assert_allclose((X @ arm.visuals[0].pose).position, (2, 0, 1), atol=1e-12)
    np.testing.assert_allclose(X.apply(arm.inertia.centre), (2, 0, 1), atol=1e-12)
    tensor = X.rotation @ arm.inertia.tensor @ X.rotation.T
    np.testing.assert_allclose(tensor, np.diag([1, 2, 4]), atol=1e-12)
    assert (hinge.limits, hinge.max_effort, hinge.max_velocity) == ((-2, 2), 9, None)
    assert (hinge.damping, hinge.friction) == (0.5, 0.25)


def test_before_version_1_5_an_axis_is_in_the_models_frame(read):
    robot = read(ARM, "1.4")
    axis = rotate(poses(robot)["arm"].rotation, np.array(robot.joints[0].axis))
    np.testing.assert_allclose(axis, (0, 0, 1), atol=1e-12)


def test_an_sdf_robot_has_tf_and_moving_joints(bench, read):
    read(ARM)
    robot = {"sdf": "robot.sdf", "import_sensors": True, "joints": {"hinge": {"position": QUARTER}}}
    imu = bench.run({"r": robot}, duration=0.02)["s"]
    assert set(imu.frame) == {"eye"}
    np.testing.assert_allclose(imu.accel[0], (9.80665, 0, 0), atol=1e-9)  # the arm points up


def test_a_joint_that_closes_a_loop_is_left_out_with_a_warning(read):
    loop = '<joint name="back" type="revolute"><parent>eye</parent><child>base</child></joint>'
    robot = read(ARM + loop)
    assert len(robot.joints) == 2
    assert "'back' closes a loop" in robot.warnings[0]


def test_written_as_urdf_it_reads_back_the_same(read, tmp_path):
    robot = read(ARM)
    text = urdf_text(robot, "m")
    assert f'filename="file://{tmp_path}/a%20b.obj"' in text
    (tmp_path / "written.urdf").write_text(text)
    again = read_urdf(tmp_path / "written.urdf", Locator([]))
    np.testing.assert_allclose(vertices(again), vertices(robot), atol=1e-9)
    np.testing.assert_allclose(
        again.links[1].inertia.tensor, robot.links[1].inertia.tensor, atol=1e-9
    )
    assert (again.joints[0].axis, again.joints[0].limits) == (robot.joints[0].axis, (-2, 2))
    assert again.links[1].visuals[0].color == (1, 0, 0)


def test_a_cylinder_is_written_as_urdf_with_its_radius_and_length(read):
    cylinder = "<cylinder><radius>0.1</radius><length>0.7</length></cylinder>"
    robot = read(ARM.replace(CUBE, f"<geometry>{cylinder}</geometry>"))
    written = ElementTree.fromstring(urdf_text(robot, "m")).find("link/visual/geometry/cylinder")
    assert (float(written.get("radius")), float(written.get("length"))) == (0.1, 0.7)
