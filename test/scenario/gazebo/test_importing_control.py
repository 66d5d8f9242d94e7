"""ros2_control: its parameter files, base controllers, broadcasters and hardware elements."""

import json
import math

import numpy as np
import pytest
from bases import BICYCLE, FOUR, TRICYCLE, Imported, car, controllers, knuckle, pair, plugin

from bm_sensors.core.errors import InputError
from bm_sensors.sensors.odometry import Odometer

DIFF = "diff_drive_controller/DiffDriveController"
BASE = {"left_wheel_names": ["l"], "right_wheel_names": ["r"]}
BASE |= {"wheel_radius": 0.1, "wheel_separation": 0.4}
MECANUM = {
    f"{axle}_{side}_wheel_command_joint_name": axle[0] + side[0]
    for axle in ("front", "rear")
    for side in ("left", "right")
}


def near(*values):
    return pytest.approx(values, abs=1e-4)


@pytest.fixture
def control(bench, monkeypatch):
    def control(body, text, distribution="jazzy", **ros):
        monkeypatch.setenv("ROS_DISTRO", distribution)
        element = plugin("gz_ros2_control-system", parameters="control.yaml", ros=ros or [])
        return Imported(bench, body, element, control=text)

    return control


@pytest.mark.parametrize(
    ("keys", "frame"),
    [
        ({}, "r1/odom"),
        ({"tf_frame_prefix": "/a"}, "a/odom"),
        ({"tf_frame_prefix_enable": False}, "odom"),
    ],
)
def test_the_namespace_prefixes_the_odometry_frame(control, keys, frame):
    robot = control(pair(), controllers(DIFF, **BASE | keys), namespace="r1")
    assert (robot.motion.odometry.topic, robot.motion.odometry.frame) == ("r1/base/odom", frame)
    assert not robot.notes


@pytest.mark.parametrize("old", ["~/", "/base/", "base:~/"])
def test_a_private_name_in_a_remapping_is_the_controllers(control, old):
    rules = [f"{old}cmd_vel:=cmd_vel", f"{old}odom:=/odom"]
    drive = control(pair(), controllers(DIFF, **BASE), remapping=rules).motion
    assert (drive.cmd_vel.topic, drive.odometry.topic) == ("cmd_vel", "odom")


@pytest.mark.parametrize(
    ("distribution", "topic", "kind", "top_speed"),
    [
        ("humble", "base/cmd_vel_unstamped", "twist", None),
        ("jazzy", "base/cmd_vel", "twist_stamped", 0.2),
        ("kilted", "base/cmd_vel", "twist_stamped", 0.2),
    ],
)
def test_commands_and_limits_follow_the_distribution(control, distribution, topic, kind, top_speed):
    keys = BASE | {"use_stamped_vel": False, "linear.x.max_velocity": 0.2}
    drive = control(pair(), controllers(DIFF, **keys), distribution).motion
    assert (drive.cmd_vel.topic, drive.cmd_vel.type, drive.max_speed) == (topic, kind, top_speed)


def test_nested_limits_with_nan_for_none_in_a_file_with_a_wildcard(control):
    text = """
/**:
  ros__parameters: {use_sim_time: true, wheel_radius: 0.1}
controller_manager:
  ros__parameters: {update_rate: 20}
base:
  ros__parameters:
    type: diff_drive_controller/DiffDriveController
    left_wheel_names: [l]
    right_wheel_names: [r]
    cmd_vel_timeout: 0.0
    linear:
      x: {max_velocity: .NAN, max_acceleration: 2.0, max_deceleration: -4.0, max_jerk: .nan}
    angular.z: {has_velocity_limits: false, max_velocity: 1.0}
"""
    robot = control(pair(), text)
    drive = robot.motion
    assert (drive.max_speed, drive.max_angular_speed, drive.cmd_vel.timeout) == (None, None, 0)
    assert (drive.max_acceleration, drive.max_deceleration) == (2, 4)
    assert drive.reverse.max_deceleration == 2
    assert robot.scenario.sensors["wheels"].settings.rate == 20
    assert not robot.notes


def test_an_empty_file_is_named_and_an_empty_value_is_refused(control):
    assert "no controller" in control(pair(), "").notes
    with pytest.raises(InputError, match=r"control\.yaml:\d+: .*'wheel_radius' has no value"):
        control(pair(), controllers(DIFF, **BASE | {"wheel_radius": None}))


def test_multipliers_are_part_of_the_belief(control):
    factors = {"wheel_separation_multiplier": 1.5, "left_wheel_radius_multiplier": 1.25}
    true, reported = control(pair(), controllers(DIFF, **BASE | factors)).twists(0.4, 0.5)
    left, right = (0.4 - 0.5 * 0.3) / 1.25, 0.4 + 0.5 * 0.3
    assert true == near((left + right) / 2, 0, (right - left) / 0.4)
    assert reported == near(0.4, 0, 0.5)


def test_on_four_wheels_the_separations_multiplier_makes_up_for_scrub(control):
    keys = BASE | {"left_wheel_names": ["fl", "rl"], "right_wheel_names": ["fr", "rr"]}
    robot = control(FOUR, controllers(DIFF, **keys, wheel_separation_multiplier=1.875))
    assert robot.twists(0.2, 0.5) == (near(0.2, 0, 0.5), near(0.2, 0, 0.5))


def test_stated_variances_replace_the_models_but_zeros_do_not(control):
    robot = control(pair(), controllers(DIFF, **BASE, twist_covariance_diagonal=[1, 2, 0, 0, 0, 3]))
    pose, twist = np.full((6, 6), 9.0), np.full((6, 6), 9.0)
    wheels = robot.scenario.sensors["wheels"]
    Odometer(wheels.entity, list(wheels.joints), "odom", 1).state_variances(pose, twist)
    assert twist.diagonal().tolist() == [1, 2, 9, 9, 9, 3] and twist[0, 5] == 0
    assert (pose == 9).all()


def test_messages_name_a_base_frame_that_is_not_the_root(control):
    below = '<link name="foot"/><joint name="j" type="fixed"><parent link="base_link"/>'
    below += '<child link="foot"/><origin xyz="0 0 -0.1"/></joint>'
    robot = control(pair() + below, controllers(DIFF, **BASE, base_frame_id="foot"))
    odometry = robot.scenario.sensors["wheels"].odometry
    assert (odometry.message_frame, odometry.child_frame) == ("foot", "base_link")


@pytest.mark.parametrize(("rules", "sends_tf"), [([], False), (["~/tf_odometry:=/tf"], True)])
def test_the_mecanum_controller(control, rules, sends_tf):
    sizes = {"wheels_radius": 0.1, "sum_of_robot_center_projection_on_X_Y_axis": 0.4}
    text = controllers(
        "mecanum_drive_controller/MecanumDriveController", **MECANUM, kinematics=sizes
    )
    robot = control(FOUR, text, remapping=rules)
    drive = robot.motion
    assert (drive.cmd_vel.topic, drive.odometry.topic) == ("base/reference", "base/odometry")
    assert robot.entity.tf.odometry == sends_tf
    assert robot.twists(0.2, 0.5, 0.1) == (near(0.2, 0.1, 0.5 * 0.4 / 0.5), near(0.2, 0.1, 0.5))


def test_the_mecanum_controllers_commands_are_its_base_frames(control):
    sizes = {"wheels_radius": 0.1, "base_frame_offset": {"x": 0.2, "theta": math.pi / 2}}
    text = controllers(
        "mecanum_drive_controller/MecanumDriveController", **MECANUM, kinematics=sizes
    )
    # At the centre: the base frame's velocity turned by theta, less x·ω to the left.
    assert control(FOUR, text).twists(0.3, 0.5) == (near(0, 0.3 - 0.1, 0.5), near(0.3, 0, 0.5))


@pytest.mark.parametrize(
    ("body", "kind", "keys"),
    [
        (
            car(),
            "AckermannSteering",
            {"rear_wheels_names": ["r", "l"], "front_wheels_names": ["sr", "sl"]},
        ),
        (
            car(-0.6, "0 0 -1"),
            "AckermannSteering",
            {"traction_joints_names": ["r", "l"], "steering_joints_names": ["sr", "sl"]},
        ),
        (
            TRICYCLE,
            "TricycleSteering",
            {"traction_joints_names": ["r", "l"], "steering_joints_names": ["s"]},
        ),
        (
            BICYCLE,
            "BicycleSteering",
            {"traction_joints_names": ["rear"], "steering_joints_names": ["s"]},
        ),
        (TRICYCLE, "Tricycle", {"traction_joint_name": "f", "steering_joint_name": "s"}),
    ],
    ids=["car", "forklift", "tricycle", "bicycle", "driven front wheel"],
)
def test_steering_controllers_that_believe_in_half_the_wheelbase(control, body, kind, keys):
    robot = control(body, controllers(f"any/{kind}Controller", **keys, wheelbase=0.3))
    assert robot.twists(0.4, 0.5) == (near(0.4, 0, 0.25), near(0.4, 0, 0.5))


def test_a_file_in_the_layout_of_ros1_given_by_the_scenario(bench):
    text = """
base:
  type: diff_drive_controller/DiffDriveController
  left_wheel: l
  right_wheel: r
  wheel_radius_multiplier: 2.0
  linear: {x: {has_velocity_limits: true, max_velocity: 0.3}}
"""
    robot = Imported(bench, pair(), control=text, controllers="control.yaml")
    assert (robot.motion.cmd_vel.topic, robot.motion.cmd_vel.type) == ("base/cmd_vel", "twist")
    assert robot.twists(0.5) == (near(0.15, 0, 0), near(0.3, 0, 0))


def test_hardware_gives_initial_positions_and_the_broadcasters_joints(control):
    start = '<param name="initial_value">0.7</param>'
    hardware = f"""<ros2_control name="h" type="system"><hardware><plugin>any</plugin></hardware>
      <joint name="pan"><state_interface name="position">{start}</state_interface>
        <command_interface name="velocity"><param name="max">1</param></command_interface></joint>
      <gpio name="lamp"/></ros2_control>"""
    others = {
        "states": {"type": "joint_state_broadcaster/JointStateBroadcaster"},
        "arm": {"type": "admittance_controller/AdmittanceController"},
    }
    text = controllers(DIFF, 25, others, **BASE, open_loop=True)
    robot = control(pair() + knuckle("pan", 0, 0) + hardware, text)
    states = [m for m in robot.simulation(duration=0.2).run() if m.sensor == "joint_states"]
    assert [m.values["position"].tolist() for m in states] == [[0.7]] * 5
    for left_out in (
        "min or max for pan",
        "gpio 'lamp'",
        "AdmittanceController",
        "open_loop",
    ):
        assert left_out in robot.notes


def in_namespace(bench, namespace, nodes, *parts):
    """A robot whose parameter file has these nodes, after the manager."""
    nodes = {"/**/controller_manager": {"base": {"type": DIFF}}} | nodes
    text = json.dumps({name: {"ros__parameters": keys} for name, keys in nodes.items()})
    ros = {"namespace": namespace}
    system = plugin("gz_ros2_control-system", parameters="control.yaml", ros=ros)
    return Imported(bench, pair(), system, *parts, control=text)


@pytest.mark.parametrize(
    ("namespace", "own", "other"),
    [
        ("r1", "/r1/**", "/r2/**"),
        ("r1", "/r1/*", "/r1/arm/*"),
        ("fleet/r1", "/fleet/*/base", "/*/base"),
        ("fleet/r1", "/**/r1/base", "/**/r2/base"),
        ("rewritten", "/r1/base", "/r2/base"),
    ],
)
def test_parameters_of_another_namespace_do_not_apply(bench, namespace, own, other):
    nodes = {own: BASE | {"cmd_vel_timeout": 2.0}, other: BASE | {"cmd_vel_timeout": 3.0}}
    assert in_namespace(bench, namespace, nodes).motion.cmd_vel.timeout == 2


def test_a_shared_parameter_is_named_only_if_no_node_reads_it(bench):
    shared = BASE | {"use_sim_time": True, "update_rate": 50, "invented": 1}
    notes = in_namespace(bench, "r1", {"/**": shared}).notes
    assert notes.endswith(": left out the shared parameters invented")
    assert notes.count("left out") == 1


def test_unknown_elements_of_a_controlled_joint_are_named(bench):
    joint = (
        '<joint name="l"><one/><state_interface name="velocity"><two/></state_interface></joint>'
    )
    hardware = f'<ros2_control name="h" type="system">{joint}</ros2_control>'
    notes = in_namespace(bench, "r1", {"/**/base": BASE}, hardware).notes
    assert "left out joint/one, joint/state_interface/two" in notes
