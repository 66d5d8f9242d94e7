import math

import numpy as np
import pytest
from scenarios import ACCEPTANCE, G, box, by_sensor, needs_acceptance

from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-022")
SENSOR = {"type": "force_torque", "rate": 100}


def weight(x, mass=1):
    return {"weight": {"parent": "carrier", "mass": mass, "pose": {"xyz": [x, 0, 0]}}}


def test_torque_is_about_the_sensors_origin(bench):
    found = bench.one(SENSOR | {"pose": {"xyz": [0.1, 0, 0]}}, None, weight(0.3), duration=0.02)
    assert found.force[0] == pytest.approx((0, 0, -G))
    assert found.torque[0] == pytest.approx((0, 1.96133, 0))


def test_a_whirled_weight_pulls_outward_in_the_sensors_frame(bench):
    whirl = {"motion": {"type": "constant", "angular_velocity": [0, 0, 3]}}
    turned = SENSOR | {"pose": {"rpy_deg": [0, 0, 90]}}
    found = bench.one(turned, whirl, weight(0.5, 2), duration=0.3)
    assert found.force[-1] == pytest.approx((0, -2 * 9 * 0.5, -2 * G))


def test_a_free_body_loads_nothing_even_as_it_lands(bench):
    cube = box((0.2, 0.3, 0.1), mass=2, motion={"type": "dynamics", "velocity": [1, 0, 0]})
    cube["pose"] = {"xyz": [0, 0, 0.3], "rpy": [0.4, 0.2, 0]}
    floor = {"floor": box((9, 9, 1), (0, 0, -0.5))}
    found = bench.one(SENSOR, cube, floor, duration=0.8)
    # Gravity, inertia and contacts, each some tens or hundreds of newtons, cancel.
    assert np.abs(found.force.mean(0)).max() < 0.5
    assert np.abs(found.torque.mean(0)).max() < 0.05
    assert np.abs(found.force[-1]).max() < 0.01


def test_a_compliant_sensor_rings_like_a_mass_on_a_spring(bench):
    compliance = {"stiffness": 2 * 50**2, "rotational_stiffness": 100, "damping_ratio": 0.1}
    step = {
        "faults": [{"t": 0.051, "environment": {"gravity": 20}}],
        "environment": {"gravity": 10},
    }
    sensor = SENSOR | {"rate": 1000, "compliance": compliance}
    found = bench.one(sensor, None, weight(0, 2), duration=0.3, **step)
    t, damped = np.maximum(np.arange(300) / 1000 - 0.05, 0), 50 * math.sqrt(0.99)
    decay = np.exp(-5 * t) * (np.cos(damped * t) + 5 / damped * np.sin(damped * t))
    assert found.force[:, 2] == pytest.approx(-40 + 20 * decay, abs=1e-6)


ARM = """<robot name="arm">
  <link name="base"/>
  <link name="boom">
    <inertial>
      <origin xyz="0.2 0 0"/><mass value="2"/>
      <inertia ixx="0.01" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="tool"/>
  <joint name="lift" type="revolute">
    <parent link="base"/><child link="boom"/><axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" effort="200" velocity="3"/>
  </joint>
  <joint name="flange" type="fixed">
    <parent link="boom"/><child link="tool"/><origin xyz="0.4 0 0"/>
  </joint>
</robot>"""


def test_a_wrist_reads_the_static_wrench_of_its_payload(bench):
    (bench.folder / "arm.urdf").write_text(ARM)
    commands = [{"t": 0, "position": {"lift": -0.5}}]
    motion = {"type": "dynamics", "base": "fixed", "commands": commands}
    payload = box((0.1,) * 3, (0.02, 0, 0.1), parent="arm/tool", mass=3)
    entities = {"arm": {"urdf": "arm.urdf", "motion": motion}, "payload": payload}
    found = bench.run(entities, {"s": SENSOR | {"parent": "arm/tool"}}, duration=0.8)["s"]
    force = -3 * G * np.array((math.sin(0.5), 0, math.cos(0.5)))  # the tool points upward
    assert found.force[-1] == pytest.approx(force, abs=0.01)
    assert found.torque[-1] == pytest.approx(np.cross((0.02, 0, 0.1), force), abs=1e-3)


@pytest.mark.slow
@needs_acceptance
def test_the_ur5e_reads_the_static_wrench_of_its_payload(bench):
    pose = {
        "shoulder_lift_joint": -1.0,
        "elbow_joint": 0.6,
        "wrist_1_joint": -0.3,
        "wrist_2_joint": 0.5,
    }
    arm = {
        "urdf": str(ACCEPTANCE.parent / "data/arms/ur5e/ur_description/urdf/ur.urdf.xacro"),
        "xacro_args": {"ur_type": "ur5e", "name": "ur"},
        "motion": {"type": "dynamics", "commands": [{"t": 0, "position": pose}]},
    }
    payload = box((0.1,) * 3, (0.02, 0, 0.1), parent="arm/tool0", mass=3)
    sensors = {"s": SENSOR | {"parent": "arm/tool0"}}
    sensors["joints"] = {"type": "joint_state", "parent": "arm", "rate": 10, "joints": list(pose)}
    simulation = bench.simulation({"arm": arm, "payload": payload}, sensors, duration=1.2)
    found = by_sensor(simulation.run())
    assert found["joints"].position[-1] == pytest.approx(list(pose.values()), abs=1e-4)
    force = simulation.true_state("arm/tool0").rotation.T @ (0, 0, -3 * G)
    assert found["s"].force[-1] == pytest.approx(force, abs=1e-4 * 3 * G)
    assert found["s"].torque[-1] == pytest.approx(np.cross((0.02, 0, 0.1), force), abs=3e-4)
    assert np.linalg.norm(found["s"].force, axis=1).max() > 1.1 * 3 * G  # while it swung up


def test_asking_for_ideal_values_does_not_change_how_a_misaligned_sensor_rings(bench):
    sensor = SENSOR | {
        "parent": "carrier",
        "compliance": {"stiffness": 5000, "rotational_stiffness": 100},
        "calibration": {"misalignment": {"xyz": [0.05, 0, 0]}},
    }
    faults = [{"t": 0.025, "environment": {"gravity": 20}}]
    path = bench.write({"carrier": {}, **weight(0.3)}, {"s": sensor}, faults=faults, duration=0.1)
    scenario = compile_scenario(path, threads=1)

    def measured(ideal):
        engine = Engine(scenario, codec=codec_in_use())
        sink = ListSink(lambda spec: ideal or not spec.on_request)
        engine.add_sink(sink)
        engine.run()
        messages = (message for step in sink.take() for message in step.messages)
        return [message.data for message in messages if message.spec.topic == "s"]

    assert len(measured(ideal=False)) == 10
    assert measured(ideal=True) == measured(ideal=False)
