"""MJCF robots and scenes. MuJoCo itself gives the expected values."""

import json
import runpy

import mujoco
import numpy as np
import pytest
from scenarios import ROOT

from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation
from bm_sensors.tools.init.draft import InitRequest, draft_scenario

pytestmark = pytest.mark.filterwarnings("ignore:.*carried over")

ODD = """<mujoco>
  <asset>
    <mesh name="wedge" vertex="0 0 0  3 0 0  0 2 0  0 0 1" scale=".1 .1 .1"/>
    <hfield name="hill" nrow="2" ncol="3" size="1 1 .2 .1" elevation="0 1 0 .3 0 .8"/>
  </asset>
  <worldbody>
    <geom type="hfield" hfield="hill" pos="0 0 -.5"/>
    <body name="a" pos="0 0 .3" euler="10 20 30">
      <joint type="slide" axis="1 1 0" ref=".2"/>
      <joint axis="0 1 0" pos=".1 0 .05" ref="25"/>
      <geom type="box" size=".1 .2 .05"/>
      <geom size=".4" group="3"/>
      <body pos=".3 0 0">
        <joint name="ball" type="ball" pos="-.1 0 0"/>
        <geom type="mesh" mesh="wedge" euler="0 40 0"/>
      </body>
    </body>
    <body pos="0 .4 0" euler="90 0 0"><freejoint/><geom type="box" size=".1 .1 .2"/></body>
  </worldbody>
</mujoco>"""
ROVER = """<mujoco>
  <default><joint axis="0 1 0"/></default>
  <worldbody>
    <body name="base" pos="0 0 .05">
      <freejoint/>
      <geom type="box" size=".1 .08 .02"/>
      <site name="imu" pos=".02 0 0" euler="90 0 0"/>
      <site name="ahead" pos=".11 0 0" zaxis="1 0 0"/>
      <replicate count="9" euler="0 0 5"><site name="ray" pos=".05 0 .1" zaxis="1 0 0"/></replicate>
      <camera name="eye" pos=".11 0 .05" xyaxes="0 -1 0 0 0 1" fovy="90" resolution="8 6"/>
      <body pos="0 .1 0"><joint name="l"/><geom type="cylinder" size=".05 .01" zaxis="0 1 0"/>
      </body>
      <body pos="0 -.1 0"><joint name="r"/><geom type="cylinder" size=".05 .01" zaxis="0 1 0"/>
      </body>
    </body>
  </worldbody>
  <actuator><velocity joint="l"/><velocity joint="r"/></actuator>
  <sensor>
    <accelerometer name="accel" site="imu"/><gyro site="imu"/>
    <rangefinder name="ahead" site="ahead"/><rangefinder name="scan" site="ray" cutoff="9"/>
    <subtreecom name="middle" body="base"/>
  </sensor>
</mujoco>"""
SCENE = """<mujoco>
  <include file="rover.xml"/>
  <asset>
    <texture name="t" type="2d" builtin="checker" width="8" height="8" rgb1="1 0 0" rgb2="1 0 0"/>
    <material name="red" texture="t"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" material="red"/>
    <geom type="box" size=".1 3 1" pos="2.1 0 1"/>
  </worldbody>
</mujoco>"""
ARM = """<mujoco>
  <worldbody>
    <body name="base">
      <geom size=".02"/>
      <body name="arm" pos="0 0 1">
        <joint name="a" axis="0 1 0"/>
        <geom type="box" size=".2 .02 .02" pos=".2 0 0" mass="2"/>
        <site name="wrist" euler="0 0 90"/>
        <body pos=".5 0 0"><joint name="b" axis="0 0 1"/><geom size=".02" mass=".5"/></body>
      </body>
    </body>
  </worldbody>
  <equality><joint joint1="b" joint2="a" polycoef="0 2 0 0 0"/></equality>
  <actuator><position joint="a"/></actuator>
  <sensor><force name="f" site="wrist"/><torque name="t" site="wrist"/></sensor>
  <keyframe><key name="home" qpos=".3 .6"/><key name="up" qpos="-1 -2"/></keyframe>
</mujoco>"""


def scenario(path, **keys):
    return {"version": 1, "entities": {"it": {"mjcf": str(path), **keys}}}


def written(folder, text, name="model.xml"):
    (folder / name).write_text(text)
    return folder / name


def first_values(simulation):
    return {each.sensor: each.values for each in reversed(simulation.advance(0.02))}


def test_poses_masses_and_ray_hits_are_mujocos(tmp_path):
    check = runpy.run_path(ROOT / "validation" / "mjcf.py")
    path, model, errors = (
        written(tmp_path, ODD),
        mujoco.MjModel.from_xml_string(ODD),
        check["Errors"](),
    )
    check["compare_bodies"](path, model, errors)
    check["compare_rays"](path, model, (), errors)
    assert len(errors.poses) == len(errors.masses) == 3
    assert max(errors.poses + errors.masses) < 1e-12
    assert len(errors.ranges) > 500
    assert np.mean(np.less(errors.ranges, 1e-4)) > 0.99


def test_a_scenes_rover_senses_as_in_mujoco_and_drives(tmp_path):
    written(tmp_path, ROVER, "rover.xml")
    path = written(tmp_path, SCENE)
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    simulation = Simulation(scenario(path, import_sensors=True), threads=1)
    values = first_values(simulation)
    assert values["ahead"]["range"] == pytest.approx(data.sensor("ahead").data[0], abs=1e-4)
    rays = [data.sensor(f"scan{n}").data[0] + 0.05 for n in range(9)]  # from their common centre
    assert values["scan"]["range"].ravel() == pytest.approx(rays, abs=1e-4)
    up = data.site("imu").xmat[6:]
    assert np.ravel(values["imu"]["accel"]) == pytest.approx(9.80665 * up, abs=1e-3)
    image = values["eye"]["color"].astype(int)
    assert image[5, 4, 0] > 100 + image[5, 4, 1]  # the floor is red, and below
    assert np.ptp(image[2, 4]) < 30  # the wall is grey
    simulation.command("base", linear=0.2)
    simulation.advance(0.3)
    assert simulation.true_state("base").position == pytest.approx((0.06, 0, 0.05), abs=0.02)


@pytest.mark.parametrize(("keyframe", "angle"), [(None, 0.3), ("up", -1), ("qpos0", 0)])
def test_an_arm_starts_in_its_keyframe_and_feels_mujocos_load(tmp_path, keyframe, angle):
    keys = {"keyframe": keyframe} if keyframe else {}
    simulation = Simulation(scenario(written(tmp_path, ARM), import_sensors=True, **keys))
    values = first_values(simulation)
    assert np.ravel(values["joint_states"]["position"]) == pytest.approx(
        (angle, 2 * angle), abs=1e-3
    )
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    data.qpos = angle, 2 * angle
    mujoco.mj_inverse(model, data)  # held still
    assert np.ravel(values["wrist"]["force"]) == pytest.approx(data.sensor("f").data, abs=0.05)
    assert np.ravel(values["wrist"]["torque"]) == pytest.approx(data.sensor("t").data, abs=0.05)


@pytest.mark.slow
def test_init_gives_its_sensors_errors_and_lists_what_is_unused(tmp_path):
    request = InitRequest(str(written(tmp_path, ROVER, "rover.mjcf")), None, tmp_path)
    path = written(tmp_path, draft_scenario(request).text + "fidelity: realistic\n", "s.yaml")
    compiled = compile_scenario(path)
    assert json.loads(compiled.expanded)["entities"]["robot"]["motion"]["wheels"]["radius"] == 0.05
    assert {"imu", "ahead", "scan", "eye"} < compiled.sensors.keys()
    assert "the subtreecom sensors middle" in str(compiled.warnings)


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("<mujoco>\n<worldbody><geon/></worldbody></mujoco>", {}, "model.xml:2: MuJoCo refuses"),
        ("<mujoco>\n<include file='gone.xml'/></mujoco>", {}, "model.xml:2: there is no file"),
        ("<mujoco><asset><mesh file='gone.stl'/></asset></mujoco>", {}, "no mesh .*gone.stl"),
        (ARM[:200], {}, "not well-formed"),
        (ARM, {"keyframe": "hom"}, "home"),
        (ARM, {"model": "arm"}, "top-level body"),
    ],
)
def test_bad_input_is_named(tmp_path, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        Simulation(scenario(written(tmp_path, text), **keys))
