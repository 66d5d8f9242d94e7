"""ros2_control's forward and trajectory controllers, its broadcasters and its topic hardware."""

import numpy as np
import pytest
from arms import FIXED, INERTIA, JOINTS, joint, ros2_control
from bases import FOUR, Imported, car, controllers, pair, plugin
from scenarios import by_sensor

from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import Codec
from bm_sensors.scenario.topics import command_topics, controller_topics

TRAJECTORY = "joint_trajectory_controller/JointTrajectoryController"
EFFORT = "effort_controllers/JointGroupEffortController"
VELOCITY = "velocity_controllers/JointGroupVelocityController"
DIFF = {"type": "diff_drive_controller/DiffDriveController"}
DIFF |= {"left_wheel_names": ["l"], "right_wheel_names": ["r"], "wheel_radius": 0.1}
TOPIC_BASED = "joint_state_topic_hardware_interface/JointStateTopicSystem"
PID = {"command_interfaces": ["effort"], "state_interfaces": ["position", "velocity"]}


@pytest.fixture
def control(bench, monkeypatch):
    def control(body, text, distribution="jazzy", ros=(), **entity):
        monkeypatch.setenv("ROS_DISTRO", distribution)
        element = plugin("gz_ros2_control-system", parameters="control.yaml", ros=ros or [])
        return Imported(bench, body, element, control=text, **entity)

    return control


@pytest.mark.parametrize(
    ("kind", "keys", "interface"),
    [
        ("position_controllers/JointGroupPositionController", {}, "position"),
        (VELOCITY, {"interface_name": "velocity"}, "velocity"),
        (EFFORT, {}, "effort"),
        ("any/ForwardCommandController", {"interface_name": "velocity"}, "velocity"),
    ],
)
def test_forward_controllers_and_only_an_effort_brings_dynamics(control, kind, keys, interface):
    robot = control(JOINTS, controllers(kind, joints=["b"], **keys), ros={"namespace": "r1"})
    assert controller_topics(robot.scenario.model) == [("r", "base", "forward", "r1/base/commands")]
    assert robot.entity.joint_controllers["base"].interfaces() == {"b": [interface]}
    assert (robot.motion is not None) == (interface == "effort")
    assert not robot.notes


@pytest.mark.parametrize(
    ("distribution", "integral_limits", "moving_end", "start_from", "left_out"),
    [
        ("humble", [-2, 2], True, "command", "gains.b.i_clamp_max"),
        ("jazzy", [-2, 1], False, "command", ""),
        ("kilted", [None, 1], False, "state", "open_loop_control, gains.b.i_clamp"),
    ],
)
def test_a_trajectory_controller_follows_its_distribution(
    control, distribution, integral_limits, moving_end, start_from, left_out
):
    gains = {"b": {"p": 9, "i": 1, "ff_velocity_scale": 0.5, "i_clamp": 2, "i_clamp_max": 1}}
    keys = {"open_loop_control": True, "gains": gains, "cmd_timeout": 0.5}
    keys["constraints"] = {"goal_time": 0.6, "b": {"trajectory": 0.2, "goal": 0.0}}
    robot = control(JOINTS, controllers(TRAJECTORY, 250, joints=["b"], **PID, **keys), distribution)
    found = robot.entity.joint_controllers["base"]
    assert (found.topic, found.rate, found.interface) == ("base/joint_trajectory", 250, "effort")
    assert (found.gains["b"].p, found.gains["b"].feedforward) == (9, 0.5)
    assert found.gains["b"].integral_limits == integral_limits
    assert (found.allow_moving_end, found.start_from) == (moving_end, start_from)
    assert found.wraparound == ([] if distribution == "humble" else None)
    # A time-out that is shorter than the goal's time does not count.
    assert (found.timeout, found.tolerances.path, found.tolerances.goal) == (0, {"b": 0.2}, {})
    assert robot.notes.partition("left out ")[2] == left_out


def test_the_scenarios_keys_change_and_remove_imported_controllers(control):
    others = {"other": {"type": EFFORT, "joints": ["a"]}}
    text = controllers(TRAJECTORY, others=others, joints=["a"], gains={"a": {"p": 9}}, **PID)
    own = {"base": {"gains": {"a": {"d": 2}}}, "other": None}
    [found] = control(JOINTS, text, joint_controllers=own).entity.joint_controllers.values()
    assert (found.gains["a"].p, found.gains["a"].d) == (9, 2)
    assert control(JOINTS, text, joint_controllers=None).motion is None


@pytest.mark.parametrize(
    ("keys", "motion", "cause"),
    [
        ({"joints": ["a"]}, None, "efforts need"),
        ({"joints": ["a"]}, FIXED | {"commands": []}, "the scenario's motion"),
        ({"joints": ["nose"]}, FIXED, "'nose'"),
        ({}, FIXED, "no file gives its joints"),
    ],
)
def test_a_controller_that_cannot_work_is_left_out_with_the_cause(control, keys, motion, cause):
    robot = control(JOINTS, controllers(EFFORT, **keys), motion=motion)
    assert not robot.entity.joint_controllers
    assert "controller 'base' is left out" in robot.notes and cause in robot.notes


def test_an_arm_on_an_imported_base_follows_positions_while_the_base_drives(control):
    text = controllers(TRAJECTORY, others={"wheels": DIFF}, joints=["a"], **PID)
    robot = control(pair() + joint("a"), text)
    assert "without dynamics, it commands positions" in robot.notes
    simulation = robot.simulation(sensors={"j": {"type": "joint_state", "parent": "r", "rate": 10}})
    simulation.command("r", 0.1)
    simulation.follow("r", "base", ["a"], [{"t": 0.2, "positions": [0.05]}])
    last = by_sensor(simulation.advance(0.5))["j"][-1].values
    assert (last["position"][2], last["velocity"][0]) == pytest.approx((0.05, 1), abs=1e-3)


def test_forward_controllers_on_wheels_and_steering_make_a_drive(control):
    steering = {"type": "position_controllers/JointGroupPositionController", "joints": ["sl", "sr"]}
    robot = control(car(), controllers(VELOCITY, others={"steer": steering}, joints=["l", "r"]))
    assert robot.motion.kind == "ackermann"
    simulation = robot.simulation(step=0.1)
    simulation.control("r", "steer", np.arctan([0.6 / 2.8, 0.6 / 3.2]))
    simulation.control("r", "base", [2.8, 3.2])
    simulation.advance(0.3)
    assert simulation.true_state("r").angular_velocity[2] == pytest.approx(0.1)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_spawned_robots_controllers_work_and_leave_anothers_trajectory_alone(control, bench):
    text = controllers(TRAJECTORY, joints=["a"], gains={"a": {"p": 20, "d": 4}}, **PID)
    robot, ends = control(JOINTS, text, motion=FIXED), []
    for spawns in (False, True):
        simulation = robot.simulation()
        simulation.follow("r", "base", ["a"], [{"t": 0.2, "positions": [1]}])
        simulation.advance(0.1)
        if spawns:
            entity = {"urdf": "robot.urdf", "import_sensors": True, "motion": None}
            simulation.spawn("s", entity | {"pose": {"xyz": [3, 0, 0]}})
            simulation.follow("s", "base", ["a"], [{"t": 1, "positions": [0.2]}])
        simulation.advance(0.1)
        ends.append(simulation.true_state("r/a").rotation)
    assert np.array_equal(*ends)
    assert simulation.true_state("s/a").angular_velocity[2] == pytest.approx(0.2, abs=0.03)
    simulation.delete("s")
    with pytest.raises(ValueError, match="'s'"):
        simulation.follow("s", "base", ["a"], [{"t": 1, "positions": [0]}])


def test_a_broadcaster_without_a_gazebo_sensor_measures_on_its_frames_link(control):
    keys = {"sensor_name": "fts", "frame_id": "a", "offset.force.z": 1, "multiplier.force.z": 2}
    others = {
        "imu": {"type": "any/IMUSensorBroadcaster", "sensor_name": "chip", "frame_id": "b"},
        "lost": {"type": "any/IMUSensorBroadcaster", "sensor_name": "x", "frame_id": "nose"},
        "sonar": {"type": "any/RangeSensorBroadcaster", "frame_id": "a", "max_range": 2},
    }
    robot = control(JOINTS, controllers("any/ForceTorqueSensorBroadcaster", 50, others, **keys))
    topics = {name: sensor.topic for name, sensor in robot.scenario.sensors.items()}
    assert topics == {"fts": "base/wrench", "chip": "imu/imu", "sonar": "sonar/range"}
    force = by_sensor(robot.simulation(duration=0.1).run())["fts"].force
    np.testing.assert_allclose(force, [(0, 0, (1 - 9.80665) * 2)] * 5, atol=1e-9)
    assert "no link 'nose'" in robot.notes


def test_a_broadcasters_offset_applies_after_a_gazebo_sensors_direction(control):
    sensor = """<gazebo reference="a"><sensor name="fts" type="force_torque"><force_torque>
      <measure_direction>parent_to_child</measure_direction></force_torque></sensor></gazebo>"""
    keys = {"sensor_name": "fts", "offset.force.z": 1, "multiplier.force.z": 2}
    body = (
        joint("a").replace('<link name="a">', '<link name="la">').replace('link="a"', 'link="la"')
    )
    robot = control(body + sensor, controllers("any/ForceTorqueSensorBroadcaster", **keys))
    force = by_sensor(robot.simulation(duration=0.01).run())["fts"].force
    assert force[0, 2] == pytest.approx((1 + 9.80665) * 2)


def test_a_base_controller_that_is_chained_commands_its_wheels_directly(control):
    chained = DIFF | {"left_wheel_names": ["pid/l"], "right_wheel_names": ["pid/r"]}
    robot = control(pair(), controllers(chained.pop("type"), **chained))
    assert robot.motion.joints() == ["l", "r"] and "not through a chain" in robot.notes


def test_with_topic_hardware_the_users_manager_gets_joint_states_and_sends_the_rest(bench):
    topic = '<param name="joint_states_topic">/sim/states</param>'
    wheels = ros2_control(TOPIC_BASED, topic, l="velocity", r="velocity")
    boom = ros2_control("topic_based_ros2_control/TopicBasedSystem", topic, a="position")
    others = {"states": {"type": "joint_state_broadcaster/JointStateBroadcaster"}}
    text = controllers(DIFF["type"], 50, others, **DIFF | {"wheel_radius": 0.3})
    robot = Imported(
        bench, pair(), joint("a"), wheels, boom, control=text, controllers="control.yaml"
    )
    model = robot.scenario.model
    assert controller_topics(model) == [("r", "hardware", "hardware", "robot_joint_commands")]
    assert not command_topics(model) and not robot.notes
    assert robot.scenario.sensors["hardware_states"].settings.rate == 50

    codec = Codec("jazzy")
    engine, sink = Engine(robot.scenario, codec=codec), ListSink()
    engine.add_sink(sink)
    engine.step()
    sent = {m.spec.topic: m for step in sink.take() for m in step.messages if not m.spec.privileged}
    topics = {spec.topic.strip("/") for spec in engine.topic_specs()}
    assert topics.isdisjoint({"odom", "base/odom", "joint_states", "robot_description", "tf"})
    states = codec.typestore.deserialize_cdr(sent["sim/states"].data, sent["sim/states"].spec.type)
    assert states.name == ["l", "r", "a"]
    np.testing.assert_array_equal((states.position, states.velocity), ((0, 0, 0), (0, 0, np.nan)))
    assert not np.isfinite(states.effort).any()


def test_topic_hardware_without_a_parameter_file_finds_the_wheels(bench):
    hardware = ros2_control(TOPIC_BASED, **dict.fromkeys(("fl", "fr", "rl", "rr"), "velocity"))
    assert Imported(bench, FOUR, hardware).motion.kind == "skid_steer"
    assert Imported(bench, FOUR, hardware, motion={"kind": "omni"}).motion.kind == "omni"


@pytest.mark.parametrize(
    ("hold_joints", "motion", "swinging"),
    [
        ("true", {}, [False, True]),
        ("false", {}, [True, True]),
        ("true", {"hold": True}, [False, False]),
        ("true", {"passive": ["a"]}, [True, False]),
    ],
)
def test_a_joint_without_a_command_interface_swings_freely(bench, hold_joints, motion, swinging):
    centre = '<inertial><origin xyz="0.1 0 0"/>'
    arms = (joint("a", axis="0 1 0") + joint("b", axis="0 1 0")).replace("<inertial>", centre)
    element = plugin("gz_ros2_control-system", parameters="control.yaml", hold_joints=hold_joints)
    text = controllers(EFFORT, 100, {"j": {"type": "a/JointStateBroadcaster"}}, joints=["a"])
    hardware = ros2_control(a="effort", b="")
    robot = Imported(bench, arms, hardware, element, control=text, motion=FIXED | motion)
    velocity = by_sensor(robot.simulation(duration=0.05).run())["joint_states"].velocity[-1]
    falling = 9.80665 * 0.1 / (INERTIA + 0.1**2) * 0.04  # at the last sample
    np.testing.assert_allclose(velocity, np.multiply(swinging, falling), atol=1e-4)
    assert not robot.notes


def test_joint_state_broadcasters_keep_their_own_topics(control):
    kind = "a/JointStateBroadcaster"
    local = {"type": kind, "use_local_topics": True, "joints": ["b"], "interfaces": ["position"]}
    robot = control(JOINTS, controllers(kind, others={"wrist": local}))
    found = {each.topic: each.settings.joints for each in robot.scenario.sensors.values()}
    assert found == {"joint_states": ["a", "b"], "wrist/joint_states": ["b"]}
    assert not robot.notes


def test_topic_hardware_alone_needs_no_warning(bench):
    limited = 'position"><param name="max">1</param></command_interface>'
    hardware = ros2_control(TOPIC_BASED, a="position").replace('position"/>', limited, 1)
    assert not Imported(bench, JOINTS, hardware).notes


def limited(mode, low, high, *joints, more=""):
    """A <ros2_control> whose command interfaces have a `min` and a `max`."""
    bounds = f'<param name="min">{low}</param><param name="max">{high}</param>{more}'
    interface = f'<command_interface name="{mode}"'
    element = ros2_control(**dict.fromkeys(joints, mode))
    return element.replace(f"{interface}/>", f"{interface}>{bounds}</command_interface>")


@pytest.mark.parametrize(
    ("distribution", "enforce", "more", "speed"),
    [
        ("kilted", None, "", 0.5),
        ("kilted", False, "", 2),
        ("kilted", None, '<limits enable="false"/>', 2),
        ("jazzy", None, "", 2),
        ("jazzy", True, "", 0.5),
    ],
)
def test_commands_keep_to_their_interfaces_limits_where_the_manager_enforces_them(
    control, distribution, enforce, more, speed
):
    others = {"joints": {"type": "joint_state_broadcaster/JointStateBroadcaster"}}
    if enforce is not None:
        others["controller_manager"] = {"enforce_command_limits": enforce}
    body = JOINTS + limited("velocity", -0.5, 1, "b", more=more)
    robot = control(body, controllers(VELOCITY, others=others, joints=["b"]), distribution)
    simulation = robot.simulation()
    simulation.control("r", "base", [2])
    assert simulation.advance(0.4)[-1].values["velocity"] == pytest.approx([speed])
    assert ("min or max for b" in robot.notes) == (speed == 2 and not more)


def test_a_trajectory_stops_at_its_interfaces_limit(control):
    text = controllers(TRAJECTORY, joints=["b"], command_interfaces=["position"])
    simulation = control(
        JOINTS + limited("position", "-inf", 0.2, "b"), text, "kilted"
    ).simulation()
    for goal, reached in ((0.4, 0.2), (-0.3, -0.3)):
        simulation.follow("r", "base", ["b"], [{"t": 0.5, "positions": [goal]}])
        simulation.advance(1)
        cos, sin, _ = simulation.true_state("r/b").rotation[:, 0]
        assert np.arctan2(sin, cos) == pytest.approx(reached, abs=1e-4)


def test_a_bases_wheels_take_their_limits_and_any_other_limit_is_named(control):
    body = pair() + joint("a") + limited("velocity", -3, 3, "l", "r", "a")
    parameters = {key: value for key, value in DIFF.items() if key != "type"}
    robot = control(body, controllers(DIFF["type"], wheel_separation=0.4, **parameters), "kilted")
    assert robot.motion.wheels.max_rate == 3
    assert robot.notes.endswith("left out a command interface's min or max for a")


def test_the_note_on_a_gripper_says_how_to_move_it(control):
    text = controllers("position_controllers/GripperActionController", joint="a")
    assert "by a `forward` entry of `joint_controllers`" in control(JOINTS, text).notes


@pytest.mark.parametrize("ros", [[], {"namespace": "base"}])
def test_a_controller_with_its_robots_name_is_still_in_its_namespace(control, ros):
    simulation = control(JOINTS, controllers(VELOCITY, joints=["b"]), ros=ros).simulation()
    simulation.delete("r")
    simulation.spawn("base", {"urdf": "robot.urdf", "import_sensors": True}, namespace="base")
    [(*_, found)] = controller_topics(simulation._engine.scenario.model)
    assert found == "base/base/commands"
