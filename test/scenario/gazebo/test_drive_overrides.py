"""A scenario's keys on an imported drive, and the shipped scenarios that have such keys."""

from pathlib import Path

import pytest
from bases import FOUR, Imported, controllers, knuckle, pair, plugin

from bm_sensors.core.errors import InputError
from bm_sensors.simulation import Simulation

CONFIG = Path(__file__).parents[3] / "config"
SIZES = {"wheel_radius": 0.1, "wheel_separation": 0.4}
MECANUM = plugin(
    "gz-sim-mecanum-drive-system",
    front_left_joint="fl",
    front_right_joint="fr",
    wheelbase=0.6,
    max_velocity=1,
    **{"back_left_joint": "rl", "back_right_joint": "rr"} | SIZES,
)


def diff_drive(**keys):
    keys = {"left_joint": "l", "right_joint": "r"} | SIZES | keys
    return pair() + plugin("gz-sim-diff-drive-system", **keys)


@pytest.mark.parametrize(
    ("robot", "motion", "command", "expected"),
    [
        (
            diff_drive(max_velocity=1, min_linear_velocity=-0.4),
            {"max_speed": 0.2, "max_angular_speed": 0.1},
            (-0.5, -0.5),
            (-0.2, 0, -0.1),
        ),
        (
            diff_drive(max_acceleration=1, min_acceleration=-3),
            {"max_acceleration": 0.2},
            (-0.5, 0),
            (-0.2 * 0.7, 0, 0),
        ),
        (FOUR + MECANUM, {"max_speed": 0.2}, (0, 0, 0.5), (0, 0.2, 0)),
        (FOUR + MECANUM, {"kind": "skid_steer"}, (0.4, 0.25), (0.4, 0, 0.25)),
        (
            diff_drive(wheel_radius=0.05, wheel_separation=0.3),
            {"wheels": {"radius": 0.1, "separation": 0.4}},
            (0.4, 0.25),
            (0.4, 0, 0.25),
        ),
        (
            diff_drive(left_joint="r", right_joint="l"),
            {"wheels": {"left": "l", "right": "r"}},
            (0.4, 0.25),
            (0.4, 0, 0.25),
        ),
    ],
    ids=["speeds", "acceleration", "sideways", "kind", "sizes", "sides"],
)
def test_no_imported_key_undoes_the_scenarios(bench, robot, motion, command, expected):
    true, _ = Imported(bench, robot, motion=motion).twists(*command)
    assert true == pytest.approx(expected, abs=1e-6)


def test_a_skid_steer_controller_may_drive_mecanum_wheels(bench):
    wheels = {"left_wheel_names": ["fl", "rl"], "right_wheel_names": ["fr", "rr"]} | SIZES
    control = controllers("a/DiffDriveController", wheel_separation_multiplier=1.5, **wheels)
    system = plugin("gz_ros2_control-system", parameters="control.yaml")
    robot = Imported(bench, FOUR, system, control=control, motion={"kind": "omni"})
    assert robot.twists(0, 0.3, 0.2)[0] == pytest.approx((0, 0.2, 0.3), abs=1e-6)


@pytest.mark.parametrize("name", ["nav2", "robot_localization"])
def test_the_shipped_robots_stop_when_commands_cease(name):
    overrides = {"duration": 0.7}
    simulation = Simulation(CONFIG / f"{name}.yaml", overrides=overrides, threads=1)
    start = simulation.true_state("robot").position[0]
    simulation.command("robot", linear=0.25)
    list(simulation.run())
    end = simulation.true_state("robot")
    assert end.velocity == pytest.approx((0, 0, 0), abs=1e-9)
    assert end.position[0] - start == pytest.approx(0.25 * 0.5, rel=0.02)  # less its slip


def test_a_script_replaces_the_files_command_topic_but_not_an_overridden_one(bench):
    robot = Imported(bench, diff_drive(), motion={"cmd_vel": {"timeout": 0.1}})
    assert robot.twists(0.4)[0] == pytest.approx((0.4, 0, 0))
    both = {"entities.r.motion.cmd_vel.topic": "go", "entities.r.motion.commands": [{"t": 0}]}
    with pytest.raises(InputError, match="does not listen to cmd_vel"):
        robot.simulation(**both)


def test_an_encoder_of_another_joint_leaves_odometry_at_the_plugins_rate(bench):
    base = plugin(
        "gz-sim-diff-drive-system", left_joint="l", right_joint="r", odom_publish_frequency=20
    )
    robot = Imported(bench, pair(), knuckle("pan", 0, 0), base)
    encoder = {"type": "encoder", "parent": "r", "rate": 5, "joints": ["pan"]}
    simulation = robot.simulation(**{"sensors.pan": encoder, "duration": 1})
    assert sum(m.sensor == "r/odom" for m in simulation.run()) == 20
