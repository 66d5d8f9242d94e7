"""Gazebo's motor plug-ins and its multicopter velocity control."""

import math

import pytest
from gazebo_files import loader, motion, notes, plugin
from scenarios import ROOT, G, box, by_sensor

from bm_sensors.core.errors import InputError
from bm_sensors.scenario.topics import actuation_topics, command_topics
from bm_sensors.simulation import Simulation

CASE = ROOT.parent / "shared/cases/world/multicopter-motors-left-out/scenario.yaml"
NEW = "gz-sim-multicopter-motor-model-system"
PLACES = ("0.2 -0.2 0", "-0.2 0.2 0", "0.2 0.2 0", "-0.2 -0.2 0")
INERTIA = '<inertia ixx="0.01" iyy="0.01" izz="0.02" ixy="0" ixz="0" iyz="0"/>'
BODY = (
    f'<robot name="quad"><link name="hull"><inertial><mass value="1"/>{INERTIA}</inertial></link>'
    + "".join(
        f'<link name="r{i}"/><joint name="j{i}" type="continuous"><parent link="hull"/>'
        f'<child link="r{i}"/><origin xyz="{xyz}"/><axis xyz="0 0 1"/></joint>'
        for i, xyz in enumerate(PLACES)
    )
    + "</robot>"
)
DYNAMICS = {"motion": {"type": "dynamics"}}


def motors(library=NEW, order=(0, 1, 2, 3), **more):
    plugins = []
    for i in order:
        tags = {"jointName": f"j{i}", "linkName": f"r{i}", "motorNumber": i}
        plugins.append(plugin(library, **tags | {"turningDirection": ("ccw", "cw")[i // 2]} | more))
    return f"<gazebo>{''.join(plugins)}</gazebo>"


def controller(**tags):
    element = plugin("gz-sim-multicopter-control-system", **tags)
    element = element.replace('"p"', '"gz::sim::systems::MulticopterVelocityControl"')
    return f"<gazebo>{element}</gazebo>"


@pytest.fixture
def load(bench):
    return lambda *elements, **keys: loader(bench)(*elements, body=BODY, **keys)


def test_motors_make_a_multirotor_that_hovers_at_the_speed_of_its_weight(bench, load):
    scenario = load(motors(order=(2, 0, 3, 1), motorConstant=6e-6, rotorVelocitySlowdownSim=10))
    assert (motion(scenario).type, notes(scenario)) == ("multirotor", "")
    assert [rotor.joint for rotor in motion(scenario).rotors] == ["j0", "j1", "j2", "j3"]
    assert command_topics(scenario.model) == {"r": "cmd_vel"}
    entities = {"r": {"urdf": "robot.urdf", "import_sensors": True}}
    joints = {"s": {"type": "joint_state", "parent": "r", "rate": 10}}
    hover = math.sqrt(G / (4 * 6e-6))
    speeds = bench.run(entities, joints, duration=0.15)["s"].velocity[-1]
    assert speeds == pytest.approx((hover, hover, -hover, -hover), rel=1e-5)


def test_under_dynamics_the_motors_listen_on_the_files_topic(load):
    elements = motors(robotNamespace="X3", commandSubTopic="command/motor_speed"), controller()
    scenario = load(*elements, robot=DYNAMICS)
    assert ("r", "rotors", "X3/command/motor_speed") in actuation_topics(scenario.model)
    assert "is left out: the scenario gives the robot another motion" in notes(scenario)
    scripted = {"motion": {"type": "dynamics", "commands": [{"t": 0, "rotor_speeds": [1] * 4}]}}
    assert not actuation_topics(load(*elements, robot=scripted).model)


def test_the_velocity_controller_gives_the_topic_and_the_limits(load):
    limits = {"maximumLinearVelocity": "5 4 3", "maximumLinearAcceleration": "1 1 2"}
    control = controller(
        robotNamespace="X3", velocityGain="2 2 2", maximumAngularVelocity="3 3 1.5", **limits
    )
    scenario = load(motors(), control, robot={"motion": {"max_speed": 2}})
    found = motion(scenario)
    assert (found.cmd_vel.topic, found.cmd_vel.timeout) == ("X3/cmd_vel", 0)
    assert (found.max_speed, found.max_vertical_speed, found.max_angular_speed) == (2, 3, 1.5)
    assert (found.max_acceleration, found.max_vertical_acceleration) == (1, 2)
    assert "left out velocityGain" in notes(scenario)
    scripted = load(motors(), control, robot={"motion": {"commands": [{"t": 0, "vertical": 1}]}})
    assert not command_topics(scripted.model)


def test_each_family_of_plug_ins_keeps_its_own_formulas(load):
    rotors = motion(load(motors("librotors_gazebo_motor_model.so"))).rotors
    assert (rotors[2].zero_thrust_airspeed, rotors[2].rolling_moment_coefficient) == (None, 1e-6)
    px4 = motion(load(motors("libgazebo_motor_model.so"))).rotors
    assert (px4[2].zero_thrust_airspeed, px4[2].rolling_moment_coefficient) == (25, -1e-6)
    assert (rotors[0].reversible, px4[0].reversible) == (True, False)


def test_rotors_that_cannot_hover_get_dynamics(load):
    scenario = load(motors(order=(0, 3)), controller())
    assert motion(scenario).type == "dynamics"
    assert "rotor speeds are in the order j0, j3" in notes(scenario)
    assert "cannot set the thrust, roll, pitch and yaw" in notes(scenario)


def canted(angle):
    """The body, with each rotor leaning about its arm so that it adds to its own yaw moment."""
    body = BODY
    for xyz, yaw, lean in zip(PLACES, (-45, 135, 45, -135), (1, 1, -1, -1), strict=True):
        rpy = f"{math.radians(lean * angle)} 0 {math.radians(yaw)}"
        body = body.replace(f'xyz="{xyz}"', f'xyz="{xyz}" rpy="{rpy}"')
    return body


@pytest.mark.slow
def test_rotors_that_lean_a_little_fly_by_velocity_and_an_omnicopters_do_not(bench):
    assert motion(loader(bench)(motors(), body=canted(55))).type == "dynamics"
    loader(bench)(motors(), body=canted(35))
    script = {"commands": [{"t": 0, "linear": 1, "vertical": 0.5}]}
    robot = {"urdf": "robot.urdf", "import_sensors": True, "motion": script}
    joints = {"s": {"type": "joint_state", "parent": "r", "rate": 10}}
    simulation = bench.simulation({"r": robot}, joints, step=0.1)
    simulation.advance(1.5)
    assert simulation.true_state("r").velocity == pytest.approx((1, 0, 0.5), abs=0.06)


@pytest.mark.parametrize(
    ("tags", "robot", "note"),
    [
        ({"motorType": "position"}, None, "so it is no rotor"),
        ({"jointName": "j9"}, None, "unknown movable joint 'j9'"),
        ({}, {"motion": {"type": "constant"}}, "the scenario gives the robot another motion"),
    ],
)
def test_a_motor_that_is_left_out_is_named(load, tags, robot, note):
    assert note in notes(load(motors(**tags), robot=robot))


@pytest.mark.parametrize("tags", [{"turningDirection": "up"}, {"motorConstant": -1}])
def test_a_bad_value_is_refused_with_its_place(load, tags):
    with pytest.raises(InputError, match=r"robot\.urdf:\d"):
        load(motors(**tags))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_propeller_touches_what_is_within_its_disc_wherever_its_blades_point(bench):
    drone = {"sdf": str(ROOT / "config/quadcopter/quadcopter.sdf.xacro"), "import_sensors": True}
    post = box((0.02, 0.02, 0.02), (0.16, 0.16 + 0.127 + 0.01 - 0.0005, 0.165))
    simulation = bench.simulation({"drone": drone, "post": post}, step=0.002)
    simulation.step()
    assert {contact.link for contact in simulation.true_contacts()} == {"drone/front_left_rotor"}


@pytest.mark.skipif(not CASE.exists(), reason="no shared cases")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_single_rotor_lifts_its_body():
    accel = by_sensor(Simulation(CASE, duration=0.45).run())["imu"].accel[-1]
    assert accel == pytest.approx((0, 0, 2e-5 * 1000**2 / 1.01), abs=1e-3)
