"""Both Gazebos' drive plug-ins. Expected twists follow from each plug-in's equations."""

import math

import pytest
from bases import FOUR, SIDEWAYS, TRICYCLE, TYRE, Imported, car, pair, plugin, wheel
from hypothesis import given, settings
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError

DIFF, CLASSIC = "gz-sim-diff-drive-system", "libgazebo_ros_diff_drive.so"
JOINTS = {"left_joint": "l", "right_joint": "r"}
TRUE = JOINTS | {"wheel_radius": 0.1, "wheel_separation": 0.4}
ROS1 = {"leftJoint": "l", "rightJoint": "r", "wheelDiameter": 0.2, "wheelSeparation": 0.4}
ROS2 = JOINTS | {"wheel_diameter": 0.2, "wheel_separation": 0.4}
STEERING = {"left_steering_joint": "sl", "right_steering_joint": "sr"}
BACK = "0 -1 0"


def near(*values):
    return pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize(
    ("wheels", "keys", "true", "note"),
    [
        (pair(), {}, (0.4, 0, 0.25), ""),
        (pair(), {"wheel_separation": 0.3}, (0.4, 0, 0.1875), "separation for 0.3 m"),
        (pair(), {"wheel_radius": 0.05}, (0.8, 0, 0.5), "radius for 0.05 m"),
        (pair(BACK, BACK), {}, (-0.4, 0, -0.25), "turns l, r the wrong way"),
        (pair(right=BACK), {}, (-0.05, 0, -2), "turns r the wrong way"),
        (pair(), {"left_joint": "r", "right_joint": "l"}, (0.4, 0, -0.25), "wrong way"),
        (pair(BACK, BACK), {"left_joint": "r", "right_joint": "l"}, (-0.4, 0, 0.25), "along −x"),
        (SIDEWAYS, {}, (0, 0.4, 0.25), "along y"),
        (pair(x=0.2), {}, (0.4, -0.05, 0.25), "axle's middle"),
    ],
    ids=["right", "wide", "radius", "axes", "one axis", "swapped", "−x", "y", "off the axle"],
)
def test_the_robot_follows_its_wheels_and_odometry_the_plugin(bench, wheels, keys, true, note):
    robot = Imported(bench, wheels, plugin(DIFF, **TRUE | keys))
    assert robot.twists(0.4, 0.25) == (near(*true), near(0.4, 0, 0.25))
    assert note in robot.notes and bool(note) == bool(robot.notes)


@settings(max_examples=6)
@given(radius=st.floats(0.05, 0.3), separation=st.floats(0.2, 0.8))
def test_any_believed_size_scales_the_true_motion(bench, radius, separation):
    sizes = {"wheel_radius": radius, "wheel_separation": separation}
    true, reported = Imported(bench, pair(), plugin(DIFF, **TRUE | sizes)).twists(0.3, 0.5)
    assert true == near(0.3 * 0.1 / radius, 0, 0.5 * 0.1 / radius * separation / 0.4)
    assert reported == near(0.3, 0, 0.5)


def test_sizes_that_are_not_given_are_gazebos_defaults(bench):
    true, _ = Imported(bench, pair(), plugin(DIFF, **JOINTS)).twists(0.4, 0.25)
    assert true == near(0.4 * 0.1 / 0.2, 0, 0.25 * 0.1 / 0.2 * 1.0 / 0.4)


def test_the_robot_stands_on_its_real_wheels(bench):
    floor = {"shape": {"box": [9, 9, 1]}, "pose": {"xyz": [0, 0, -0.5]}}
    robot = Imported(bench, pair(), plugin(DIFF, **TRUE | {"wheel_radius": 0.05}))
    state = robot.simulation(**{"entities.floor": floor}).true_state("r")
    assert state.position[2] == pytest.approx(0.1)


def test_the_separation_is_that_of_the_tyres_and_not_of_their_joints(bench):
    tyre = (
        '<collision><origin xyz="0 {} 0"/><geometry><sphere radius="0.1"/></geometry></collision>'
    )
    wheels = wheel("l", 0, 0.1, shape=tyre.format(0.1)) + wheel(
        "r", 0, -0.1, shape=tyre.format(-0.1)
    )
    robot = Imported(bench, wheels, plugin(DIFF, **TRUE))
    assert robot.motion.wheels.separation == 0.4 and not robot.scenario.warnings


@pytest.mark.parametrize("wheels", [SIDEWAYS, pair(x=0.2), pair(right=BACK)], ids=range(3))
def test_calibrated_odometry_gives_the_root_links_true_motion(bench, wheels):
    motion = {"odometry": {"calibrated": True}}
    true, reported = Imported(bench, wheels, plugin(DIFF, **TRUE), motion=motion).twists(0.4, 0.25)
    assert reported == near(*true)


@pytest.mark.parametrize(("source", "speed"), [({}, 0.8), ({"odometry_source": 0}, 0.4)])
def test_classic_odometry_knows_the_true_motion_unless_it_reads_encoders(bench, source, speed):
    robot = Imported(bench, pair(), plugin(CLASSIC, **ROS2 | source | {"wheel_diameter": 0.1}))
    assert robot.twists(0.4) == (near(0.8, 0, 0), near(speed, 0, 0))


@pytest.mark.parametrize(
    "element",
    [
        plugin(
            DIFF,
            **TRUE,
            topic="/go",
            odom_topic="wheel/odom",
            frame_id="o",
            max_linear_acceleration=2,
            min_linear_acceleration=-2,
            odom_publish_frequency=20,
        ),
        plugin(
            CLASSIC,
            **ROS2,
            ros={"remapping": ["cmd_vel:=go", "odom:=wheel/odom"]},
            odometry_frame="o",
            max_wheel_acceleration=2,
            update_rate=20,
            publish_odom_tf="true",
        ),
        plugin(
            CLASSIC,
            **ROS1 | {"leftJoint": "r", "rightJoint": "l"},  # as files were written up to Kinetic
            commandTopic="go",
            odometryTopic="wheel/odom",
            odometryFrame="o",
            wheelAcceleration=2,
            updateRate=20,
        ),
    ],
    ids=["new", "ros2", "ros1"],
)
def test_every_spelling_of_a_differential_drive(bench, element):
    robot = Imported(bench, pair(), element)
    drive = robot.motion
    assert (drive.kind, drive.joints(), drive.max_acceleration) == ("differential", ["l", "r"], 2)
    assert (drive.cmd_vel.topic, drive.odometry.topic) == ("go", "wheel/odom")
    assert (drive.odometry.frame, robot.scenario.sensors["wheels"].settings.rate) == (
        "o",
        20,
    )
    assert robot.entity.tf.odometry and not robot.notes


@pytest.mark.parametrize(
    ("keys", "sends_tf", "publishes"),
    [
        (ROS1, True, True),
        (ROS1 | {"publishOdomTF": "false"}, False, True),
        (ROS1 | {"publishTf": 0}, False, False),
        (ROS2, False, True),
        (ROS2 | {"publish_odom": "false", "publish_odom_tf": "true"}, True, False),
    ],
)
def test_classic_switches_and_their_defaults(bench, keys, sends_tf, publishes):
    robot = Imported(bench, pair(), plugin(CLASSIC, **keys))
    assert (robot.entity.tf.odometry, robot.motion.odometry.publish) == (sends_tf, publishes)


def test_a_plugin_keeps_to_its_last_command(bench):
    simulation = Imported(bench, pair(), plugin(DIFF, **TRUE)).simulation(duration=1, step=0.1)
    simulation.command("r", 0.3, 0)
    list(simulation.run())
    assert simulation.true_state("r").velocity == near(0.3, 0, 0)


def test_limits_are_signed_and_the_particular_goes_before_the_general(bench):
    limits = {"max_velocity": 0.2, "min_velocity": -0.1, "max_angular_velocity": 0.5}
    robot = Imported(bench, pair(), plugin(DIFF, **TRUE | limits))
    assert robot.twists(1, 1)[0] == near(0.2, 0, 0.5)
    assert robot.twists(-1, -1)[0] == near(-0.1, 0, -0.1)
    assert not robot.notes


def test_each_wheel_keeps_to_its_joints_velocity_limit(bench):
    wheels = pair(more='<limit effort="9" velocity="4"/>')
    # The rims are asked for 0.35 and 0.45 m/s, and the right one reaches 0.4.
    twists = Imported(bench, wheels, plugin(DIFF, **TRUE)).twists(0.4, 0.25)
    assert twists == (near(0.375, 0, 0.125), near(0.375, 0, 0.125))


def test_a_classic_motors_torque_limits_a_heavy_robot(bench):
    robot = Imported(bench, pair(), plugin(CLASSIC, **ROS2, max_wheel_torque=2), mass=80)
    assert robot.motion.max_acceleration == pytest.approx(2 * 2 / 0.1 / 80)


def test_a_plugin_for_each_axle_makes_one_skid_steer_drive(bench):
    axles = (plugin(DIFF, **TRUE | {"left_joint": f"{a}l", "right_joint": f"{a}r"}) for a in "rf")
    drive = Imported(bench, FOUR, *axles).motion
    assert (drive.kind, drive.wheel_joints()) == ("skid_steer", (["fl", "rl"], ["fr", "rr"]))


def test_six_wheels_on_one_plugin(bench):
    joints = {"left_joint": ["fl", "l", "rl"], "right_joint": ["fr", "r", "rr"]}
    robot = Imported(bench, FOUR, pair(), plugin(DIFF, **TRUE | joints))
    assert robot.twists(0.2, 0.3) == (near(0.2, 0, 0.3), near(0.2, 0, 0.3))


def test_the_classic_skid_steer_plugin(bench):
    joints = {"leftFrontJoint": "fl", "rightFrontJoint": "fr"}
    joints |= {"leftRearJoint": "rl", "rightRearJoint": "rr", "wheelDiameter": 0.2}
    robot = Imported(bench, FOUR, plugin("libgazebo_ros_skid_steer_drive.so", **joints))
    assert robot.twists(0.2, 0.3)[0] == near(0.2, 0, 0.3)
    assert robot.motion.odometry.pose_variance == [1e-4, 1e-4, None, None, None, 1e-2]
    assert not robot.entity.tf.odometry


def test_a_mecanum_drive_that_is_wrong_about_its_wheelbase(bench):
    joints = {"front_left_joint": "fl", "front_right_joint": "fr"}
    joints |= {"back_left_joint": "rl", "back_right_joint": "rr"}
    sizes = {"wheel_radius": 0.1, "wheel_separation": 0.4, "wheelbase": 0.4, "max_velocity": 0.3}
    robot = Imported(bench, FOUR, plugin("gz-sim-mecanum-drive-system", **joints | sizes))
    assert robot.twists(0.5, 0.2, 0.1) == (near(0.3, 0.1, 0.2 * 0.8), near(0.3, 0.1, 0.2))


@pytest.mark.parametrize("wheels", [FOUR, SIDEWAYS], ids=["four", "two"])
def test_a_planar_plugin_slides_the_model_along_its_own_axes(bench, wheels):
    robot = Imported(bench, wheels, plugin("libgazebo_ros_planar_move.so"))
    assert robot.twists(0.2, 0.3, 0.1) == (near(0.2, 0.1, 0.3), near(0.2, 0.1, 0.3))


def test_velocity_control_starts_moving_and_takes_the_pose_publishers_topic(bench):
    mover = plugin("gz-sim-velocity-control-system", initial_linear="0.2 0.1 0")
    poses = plugin("gz-sim-odometry-publisher-system", odom_topic="here", odom_frame="o")
    robot = Imported(bench, FOUR, mover, poses)
    simulation = robot.simulation(duration=0.7, step=0.1)
    list(simulation.run())
    assert simulation.true_state("r").velocity == near(0.2, 0.1, 0)
    assert (robot.motion.odometry.topic, robot.motion.odometry.frame) == ("here", "o")


def test_ackermann_steering_lags_and_believes_in_its_own_sizes(bench):
    keys = {"left_joint": "fl", "right_joint": "fr", "wheel_radius": 0.08, "wheel_base": 0.5}
    system = plugin("gz-sim-ackermann-steering-system", **STEERING | keys, steer_p_gain=2)
    true, reported = Imported(bench, car(), system).twists(0.4, 0.25, seconds=0.5)
    angle = math.atan(0.5 * 0.25 / 0.4) * (1 - math.exp(-2 * 0.5))
    assert true == pytest.approx((0.5, 0, 0.5 * math.tan(angle) / 0.6), rel=0.01, abs=1e-9)
    assert reported == pytest.approx((0.4, 0, 0.4 * math.tan(angle) / 0.5), rel=0.05)


@pytest.mark.parametrize(("axis", "sign"), [("0 0 1", 1), ("0 0 -1", -1)])
def test_the_classic_car_takes_a_steering_angle(bench, axis, sign):
    joints = STEERING | {"rear_left_joint": "l", "rear_right_joint": "r"}
    robot = Imported(bench, car(0.6, axis), plugin("libgazebo_ros_ackermann_drive.so", **joints))
    assert robot.twists(0.4, 0.3)[0] == near(0.4, 0, sign * 0.4 * math.tan(0.3) / 0.6)


def test_the_classic_tricycle_takes_its_front_wheels_speed_and_angle(bench):
    keys = {"steering_joint": "s", "actuated_wheel_joint": "f", "actuated_wheel_diameter": 0.2}
    robot = Imported(bench, TRICYCLE, plugin("libgazebo_ros_tricycle_drive.so", **keys))
    expected = near(0.4 * math.cos(0.5), 0, 0.4 * math.sin(0.5) / 0.6)
    assert robot.twists(0.4, 0.5) == (expected, expected)


def test_a_tracked_vehicle_turns_as_commanded_and_its_odometry_overstates_it(bench):
    belt = '<collision><geometry><box size="0.6 0.1 0.2"/></geometry></collision>'
    tracks = pair(shape=belt, kind="fixed")
    keys = {"left_track": {"link": "l"}, "right_track": {"link": "r"}, "tracks_separation": 0.4}
    robot = Imported(bench, tracks, plugin("gz-sim-tracked-vehicle-system", **keys))
    assert robot.twists(0.2, 0.3) == (near(0.2, 0, 0.3), near(0.2, 0, 0.3 / 0.5))


def test_wheel_slip_becomes_the_drives_compliances(bench):
    compliances = {"slip_compliance_lateral": 0.4, "slip_compliance_longitudinal": 0.1}
    slip = plugin("gz-sim-wheel-slip-system", wheel=[compliances] * 2)
    robot = Imported(bench, pair(), plugin(DIFF, **TRUE), slip)
    true, _ = robot.twists(1, 1, seconds=1.3)
    # In a steady turn only the centripetal load of v·ω / g acts, and it acts sideways.
    assert true == pytest.approx((1, -0.4 / 9.81, 1), rel=2e-3)


def test_what_has_no_counterpart_is_named(bench):
    others = plugin("libgazebo_ros_p3d.so", body_name="base_link"), plugin(CLASSIC, **ROS2)
    notes = Imported(bench, pair(), plugin(DIFF, **TRUE, max_torque=3), *others).notes
    for text in ("left out max_torque", "truth: {access: open}", "only the first drive"):
        assert text in notes


def test_joint_state_plugins_make_one_sensor(bench):
    each = (plugin("libgazebo_ros_joint_state_publisher.so", joint_name=name) for name in "lr")
    states = Imported(bench, pair(), *each).scenario.sensors["joint_states"]
    assert (states.topic, states.settings.joints) == ("joint_states", ["l", "r"])
    assert states.settings.rate == 100


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"left_joint": "ll"}, "movable joint 'll'"), ({"wheel_radius": -1}, "must be positive")],
)
def test_an_error_names_the_plugins_line(bench, keys, message):
    with pytest.raises(InputError, match=rf"robot\.urdf:3: .*{message}"):
        Imported(bench, pair(), plugin(DIFF, **TRUE | keys))


def unequal_wheels(**sizes):
    left = wheel("l", 0, 0.2, shape=TYRE.replace("0.1", "0.11"))
    right = wheel("r", 0, -0.2, shape=TYRE.replace("0.1", "0.09"))
    keys = {"left_joint": "l", "right_joint": "r", "wheel_separation": 0.4} | sizes
    return left + right + plugin("gz-sim-diff-drive-system", **keys)


def test_a_robot_veers_towards_its_smaller_wheel(bench):
    robot = Imported(bench, unequal_wheels(wheel_radius=0.1))
    true, reported = robot.twists(0.4)
    # Both turn at 4 rad/s, so their rims move at 0.44 and 0.36 m/s.
    assert true == pytest.approx((0.4, 0, (0.36 - 0.44) / 0.4), abs=1e-6)
    assert reported == pytest.approx((0.4, 0, 0), abs=1e-6)
    assert "0.11 m on the left and 0.09 m on the right" in robot.notes


def test_calibrated_odometry_knows_each_sides_radius(bench):
    motion = {"odometry": {"calibrated": True}}
    _, reported = Imported(bench, unequal_wheels(wheel_radius=0.1), motion=motion).twists(0.4)
    assert reported == pytest.approx((0.4, 0, -0.2), abs=1e-4)


def test_an_unknown_element_of_a_slipping_wheel_is_named(bench):
    slip = plugin("gz-sim-wheel-slip-system", wheel={"wheel_radius": 0.1, "invented": 1})
    robot = Imported(bench, unequal_wheels(wheel_radius=0.1), slip)
    assert "left out wheel/invented" in robot.notes


@pytest.mark.parametrize(
    ("keys", "topic", "rate"),
    [({}, "joint_states", 50), ({"topic": "/wheels", "update_rate": 20}, "wheels", 20)],
)
def test_the_new_gazebos_joint_state_publisher(bench, keys, topic, rate):
    publisher = plugin("gz-sim-joint-state-publisher-system", joint_name="r", **keys)
    [states] = Imported(bench, pair(), publisher).scenario.sensors.values()
    assert (states.topic, states.settings.rate, states.settings.joints) == (topic, rate, ["r"])
