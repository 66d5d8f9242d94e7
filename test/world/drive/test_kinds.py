import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import G, box, by_sensor, drive, wall

WHEELS = {"radius": 0.05, "separation": 0.4, "wheelbase": 0.6}
JOINTS = {"j": {"type": "joint_state", "parent": "r", "rate": 100}}
KINDS = ("differential", "skid_steer", "omni", "ackermann")


def base(kind, *commands, **keys):
    """Commands are (t, linear, angular, lateral)."""
    script = [dict(zip(("t", "linear", "angular", "lateral"), c, strict=False)) for c in commands]
    wheels = {} if kind == "differential" else {"wheels": WHEELS}
    return drive(kind=kind, **wheels | keys) | ({"commands": script} if script else {})


def play(bench, motion, seconds, sensors=JOINTS, robot=None, **top):
    simulation = bench.simulation({"r": {"motion": motion, **(robot or {})}}, sensors, **top)
    found = by_sensor(m for _ in range(round(seconds * 100)) for m in simulation.step())
    return simulation, found


def planar(state):
    return np.array((*state.position[:2], math.atan2(state.rotation[1, 0], state.rotation[0, 0])))


def car(limit=1.0):
    """Axles at x = 0.4 and -0.2. The right steering axis points down."""
    parts = ['<robot name="car"><link name="base"/>']

    def joint(name, kind, parent, xyz, axis):
        parts.append(
            f'<link name="{name}"/><joint name="{name}" type="{kind}"><parent link="{parent}"/>'
            f'<child link="{name}"/><origin xyz="{xyz}"/><axis xyz="{axis}"/>'
            f'<limit lower="{-limit}" upper="{limit}" effort="1" velocity="1"/></joint>'
        )

    for side, sign in (("left", 1), ("right", -1)):
        joint(f"{side}_steering_joint", "revolute", "base", f"0.4 {0.15 * sign} 0", f"0 0 {sign}")
        joint(f"front_{side}", "continuous", f"{side}_steering_joint", "0 0 0", "0 1 0")
        joint(f"rear_{side}", "continuous", "base", f"-0.2 {0.2 * sign} 0", "0 1 0")
    return "".join(parts) + "</robot>"


CAR_WHEELS = {"radius": 0.05, "separation": 0.4} | {
    side: [f"rear_{side}", f"front_{side}"] for side in ("left", "right")
}


@pytest.mark.parametrize(
    ("command", "rims"),
    [((0.5, 0, 0), (1, 1, 1, 1)), ((0, 0, 0.5), (-1, 1, 1, -1)), ((0, 1, 0), (-1, -1, 1, 1))],
)
def test_mecanum_wheels_turn_as_the_textbook_has_them(bench, command, rims):
    """Front left, rear left, front right and rear right."""
    _, found = play(bench, base("omni", (0, *command)), 0.6)
    assert found["j"].velocity[-1] * 0.05 == pytest.approx(np.array(rims) * 0.5)


def test_an_omni_drive_limits_its_whole_speed_and_slides_along_a_wall_beside_it(bench):
    robot = box((0.4, 0.4, 0.1), (0, 0, 0.05), motion=base("omni", max_speed=0.5))
    beside = box((9, 0.2, 1), (0, 0.7, 0.5))
    simulation = bench.simulation({"r": robot, "wall": beside})
    for step in range(150):
        simulation.command("r", linear=3, lateral=4)
        simulation.step()
        if step == 70:
            assert simulation.true_state("r").velocity == pytest.approx((0.3, 0.4, 0))
    state = simulation.true_state("r")
    assert state.position[1] == pytest.approx(0.4, abs=1e-4)
    assert state.velocity[0] == pytest.approx(
        0.3 - 0.2 * 0.4, abs=0.005
    )  # less the wall's friction


def test_every_wheel_of_a_car_rolls_without_sliding_even_while_it_steers(bench):
    (bench.folder / "car.urdf").write_text(car())
    motion = base("ackermann", (0, 1, 0.8), wheels=CAR_WHEELS, steering={"max_rate": 0.5})
    simulation = bench.simulation({"r": {"urdf": "car.urdf", "motion": motion}})
    simulation.step()
    for _ in range(10):
        before = {s: simulation.true_state(f"r/front_{s}") for s in ("left", "right")}
        simulation.step()
        for side, first in before.items():
            last = simulation.true_state(f"r/front_{side}")
            mean = (first.angular_acceleration + last.angular_acceleration) / 2
            change = (last.angular_velocity - first.angular_velocity) / 0.01
            assert change == pytest.approx(mean, rel=0.01, abs=0.02)
        for _ in range(7):
            simulation.step()
        for name in ("front_left", "front_right", "rear_left", "rear_right"):
            hub = simulation.true_state(f"r/{name}")
            rim = hub.velocity + np.cross(hub.rotation @ hub.angular_velocity, (0, 0, -0.05))
            assert rim == pytest.approx((0, 0, 0), abs=1e-9)


def test_a_car_steers_by_the_ackermann_condition_up_to_its_limit_and_never_on_the_spot(bench):
    simulation, found = play(bench, base("ackermann", (0, 0, 1), (0.5, -1, 50)), 1.6)
    assert not found["j"].position[:50].any()
    left, right = found["j"].position[-1, 2:]
    assert 1 / math.tan(right) - 1 / math.tan(left) == pytest.approx(0.4 / 0.6)
    assert simulation.true_state("r").angular_velocity[2] == pytest.approx(math.tan(0.6) / 0.6)


def test_the_default_steering_angle_keeps_within_the_joints_limits(bench):
    (bench.folder / "car.urdf").write_text(car(limit=0.4))
    motion = base("ackermann", (0, 1, 9), wheels=CAR_WHEELS)
    _, found = play(bench, motion, 0.5, robot={"urdf": "car.urdf"})
    assert found["j"].position[-1, 0] == pytest.approx(0.4)


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-017")
@given(st.sampled_from(KINDS), *[st.floats(-1, 1)] * 3)
def test_odometry_from_ideal_encoders_follows_the_true_path(bench, kind, v, w, lateral):
    motion = base(kind, (0, v, w, lateral * (kind == "omni")), (0.2, 0.5, -w), max_acceleration=3)
    simulation, found = play(bench, motion, 0.4)
    state = simulation.true_state("r")
    assert found["r/odom"].pose[-1] == pytest.approx(planar(state), abs=2e-4)
    twist = (*(state.velocity @ state.rotation)[:2], state.angular_velocity[2])
    assert found["r/odom"].twist[-1] == pytest.approx(twist, abs=1e-9)


def test_a_cars_odometry_takes_its_heading_from_the_steering_that_it_is_told(bench):
    sensors = {"j": JOINTS["j"] | {"calibration": {"bias": {"position": [0, 0, 0.01, 0.01]}}}}
    _, found = play(bench, base("ackermann", (0, 1, 0)), 1, sensors)
    assert found["r/odom"].pose[-1, 2] == pytest.approx(0.5 * 0.01 / 0.6, rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "joints"),
    [
        ("ackermann", ["left_wheel_joint", "right_wheel_joint"]),
        ("skid_steer", ["rear_right_wheel_joint", "front_left_wheel_joint"]),
    ],
)
def test_one_encoder_a_side_is_enough(bench, kind, joints):
    sensors = {"j": JOINTS["j"] | {"joints": joints, "calibration": {"scale": {"position": 1.1}}}}
    simulation, found = play(bench, base(kind, (0, 0.5, 0.3)), 1, sensors)
    assert found["r/odom"].pose[-1, 2] == pytest.approx(1.1 * planar(simulation.true_state("r"))[2])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("environment", "compliance"),
    [({}, 0.2), ({"wetness": 0.5}, 0.6), ({"rain_mm_h": 5}, 1 - 0.8 / math.e)],
)
def test_steady_slip_is_the_compliance_times_the_traction(bench, kind, environment, compliance):
    motion = base(kind, (0, 1, 0), slip={"variation": 0}, max_acceleration=5)
    simulation, found = play(bench, motion, 0.5, environment=environment)
    assert found["r/odom"].twist[-1, 0] == pytest.approx(1)
    assert simulation.true_state("r").velocity[0] == pytest.approx(1 - compliance * 0.03)


def test_wheels_spin_when_they_accelerate_and_slide_outwards_in_a_turn(bench):
    motion = base("differential", (0, 1, 0), (1.1, 1, 1), slip={"variation": 0})
    simulation, _ = play(bench, motion, 0.8)
    assert simulation.true_state("r").velocity[0] == pytest.approx(0.8 * (1 - 0.2 * (1 / G + 0.03)))
    for _ in range(80):
        simulation.step()
    state = simulation.true_state("r")
    assert (state.velocity @ state.rotation)[1] == pytest.approx(-0.2 / G)


def test_a_skid_steer_drive_turns_less_than_its_wheels_say(bench):
    motion = base("skid_steer", (0, 0, 1), slip={"dry": 0})
    simulation, found = play(bench, motion, 0.4)
    assert found["r/odom"].twist[-1, 2] == pytest.approx(1)
    assert simulation.true_state("r").angular_velocity[2] == pytest.approx(1 / (1 + 1.5**2))


def test_odometry_drifts_more_on_wet_ground_in_a_way_that_the_seed_decides(bench):
    def drift(wetness, seed):
        motion = base("differential", (0, 2, 0), slip={}, max_acceleration=4)
        simulation, found = play(bench, motion, 1.5, seed=seed, environment={"wetness": wetness})
        return found["r/odom"].pose[-1] - planar(simulation.true_state("r"))

    dry, wet = drift(0, 1), drift(1, 1)
    assert wet[0] > 4 * dry[0] > 0
    assert abs(wet[2]) > 3 * abs(dry[2]) > 0
    assert np.array_equal(drift(0, 1), dry)
    assert drift(0, 2)[2] != dry[2]


@pytest.mark.parametrize(
    ("motion", "message"),
    [
        (drive(kind="ackermann"), "wheels: without a robot description, the key 'wheelbase'"),
        (drive(steering={"max_angle": 0.3}), "steering has no meaning for the kind"),
        (base("skid_steer", (0, 0, 0, 1)), "only the kind 'omni'"),
        (base("omni", wheels=WHEELS | {"left": "a", "right": "b"}), "two wheels a side"),
        (base("skid_steer", wheels=WHEELS | {"left": "a"}), "1 left wheels but 2 right"),
    ],
)
def test_settings_that_do_not_suit_the_kind_are_refused(bench, motion, message):
    assert message in bench.error({"r": {"motion": motion}})


def test_a_car_needs_its_rear_wheels(bench):
    (bench.folder / "car.urdf").write_text(car())
    motion = base("ackermann", wheels=CAR_WHEELS | {"left": "front_left", "right": "front_right"})
    assert "name the rear wheels" in bench.error({"r": {"urdf": "car.urdf", "motion": motion}})


@pytest.mark.slow
def test_robots_from_afar_queue_behind_one_another_and_see_the_one_ahead(bench):
    entities = {
        f"r{i}": box((0.4, 0.4, 0.2), (-0.5 * i, 0, 0.1), motion=drive((0, 2 + i / 7, 0)))
        for i in range(5)
    }
    for entity in entities.values():
        entity["motion"]["max_acceleration"] = 8
    eye = {"type": "range", "parent": "r4", "rate": 10, "fov_deg": 1, "max_range": 9}
    simulation = bench.simulation(entities | {"wall": wall(1)}, {"eye": eye}, duration=0.91)
    found = by_sensor(simulation.run())
    places = [simulation.true_state(name).position[0] for name in entities]
    assert places == pytest.approx([0.8 - 0.4 * i for i in range(5)], abs=1e-3)
    assert found["eye"].range[[0, -1]] == pytest.approx((0.3, 0.2), abs=1e-3)
    for i, name in enumerate(entities):
        odometry = found[f"{name}/odom"][-1]
        assert odometry.frame == f"{name}/odom"
        speed = 2 + i / 7  # of wheels that spin on
        assert odometry.values["pose"][0] == pytest.approx(speed * 0.9 - speed**2 / 16)


@pytest.mark.parametrize(
    ("others", "frame"), [({}, "start"), ({"s": {"motion": drive()}}, "r/start")]
)
def test_odometry_takes_the_frame_that_it_is_given(bench, others, frame):
    entities = {"r": {"motion": drive(odometry={"frame": "start"})}, **others}
    assert bench.run(entities, duration=0.02)["r/odom"][0].frame == frame
