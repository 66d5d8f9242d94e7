"""Rotors on fixed speeds, against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import G, box

from bm_sensors.simulation import InputError
from bm_sensors.world.rotors.aerodynamics import RotorGroup
from bm_sensors.world.rotors.model import Rotor
from bm_sensors.world.rotors.settings import RotorSettings

MASS, K, ARM = 1.5, 1e-5, 0.2
SIZE = (0.4, 0.4, 0.1)
IXX, IZZ = MASS * (0.16 + 0.01) / 12, MASS * 0.32 / 12
HOVER = math.sqrt(MASS * G / (4 * K))
CORNERS = ((1, -1, "ccw"), (-1, 1, "ccw"), (1, 1, "cw"), (-1, -1, "cw"))
NO_DRAG = {"drag_coefficient": 0, "rolling_moment_coefficient": 0}
IMU = {"imu": {"type": "imu", "parent": "d", "rate": 1000}}
# A propeller of 0.25 m radius, 0.1 m above a body.
LIFTER = """<robot name="lifter">
  <link name="body"><inertial><mass value="1"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <link name="blades">
    <collision><geometry><box size="0.5 0.001 0.01"/></geometry></collision></link>
  <joint name="spin" type="continuous"><parent link="body"/><child link="blades"/>
    <origin xyz="0 0 0.1" rpy="{rpy}"/><axis xyz="{axis}"/></joint></robot>"""


def quad(speeds=None, commands=None, **rotor):
    rotors = [
        {"xyz": [x * ARM, y * ARM, 0], "direction": way, "motor_constant": K, **NO_DRAG, **rotor}
        for x, y, way in CORNERS
    ]
    motion = {"type": "dynamics", "rotors": rotors, "rotor_speeds": speeds, "commands": commands}
    return {"d": box(SIZE, mass=MASS, motion=motion)}


def lifter(bench, rpy="0 0 0", axis="0 0 1", direction="cw", **motion):
    (bench.folder / "lifter.urdf").write_text(LIFTER.format(rpy=rpy, axis=axis))
    rotor = {"joint": "spin", "direction": direction, "motor_constant": K, **NO_DRAG}
    return {
        "d": {"urdf": "lifter.urdf", "motion": {"type": "dynamics", "rotors": [rotor], **motion}}
    }


def after(bench, entities, seconds, **top):
    simulation = bench.simulation(entities, **top)
    simulation.advance(seconds)
    return simulation.true_state("d")


def test_it_hovers_where_thrust_equals_weight(bench):
    state = after(bench, quad([HOVER] * 4), 0.3)
    assert state.position == pytest.approx((0, 0, 0), abs=1e-9)
    assert state.rotation == pytest.approx(np.eye(3), abs=1e-9)


def test_thrust_lags_with_one_time_constant_up_and_another_down_and_is_clipped(bench):
    script = [{"t": 0, "rotor_speeds": [5000] * 4}, {"t": 0.15, "rotor_speeds": [-100] * 4}]
    entities = quad(commands=script, max_speed=800, time_constant_up=0.02, time_constant_down=0.05)
    lift = bench.run(entities, IMU, duration=0.25)["imu"].accel[1:, 2]
    t = (np.arange(len(lift)) + 0.5) / 1000
    speed = 800 * -np.expm1(-np.minimum(t, 0.15) / 0.02) * np.exp(-np.maximum(t - 0.15, 0) / 0.05)
    assert lift == pytest.approx(4 * K * speed**2 / MASS, abs=0.005)


def test_a_reversible_rotor_pulls_down(bench):
    state = after(bench, quad([-HOVER] * 4, reversible=True), 0.05)
    assert state.acceleration[2] == pytest.approx(-2 * G)


@pytest.mark.parametrize(
    ("faster", "axis", "per_newton"),
    [((1, 2), 0, ARM / IXX), ((1, 3), 1, ARM / IXX), ((0, 1), 2, -0.016 / IZZ)],
)
def test_unequal_thrusts_roll_pitch_and_yaw_it(bench, faster, axis, per_newton):
    speeds = [700 if index in faster else 600 for index in range(4)]
    expected = np.zeros(3)
    expected[axis] = 2 * K * (700**2 - 600**2) * per_newton * 0.05
    assert after(bench, quad(speeds), 0.05).angular_velocity == pytest.approx(expected, abs=1e-9)


def test_rotor_drag_takes_it_along_with_the_wind(bench):
    air = {"wind_east": 3, "wind_north": -4}
    state = after(bench, quad([HOVER] * 4, drag_coefficient=1e-3), 0.5, environment=air)
    share = -math.expm1(-4 * 1e-3 * HOVER / MASS * 0.5)
    assert state.velocity == pytest.approx((3 * share, -4 * share, 0), abs=1e-4)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_a_group_of_rotors_gives_the_sum_of_each_ones_forces(seed):
    random = np.random.default_rng(seed)
    hubs, axes = random.normal(size=(2, 3, 3))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    centre, spin, velocity, speeds, thrusts = random.normal(size=(5, 3))
    keys = {"drag_coefficient": 0.3, "rolling_moment_coefficient": 0.2, "moment_constant": 0.1}
    keys |= {"xyz": [0.0] * 3, "motor_constant": 1, "zero_thrust_airspeed": 2}
    turns = {"ccw": 1, "cw": -1}
    ways = ("ccw", "cw", "cw")
    rotors = [Rotor(RotorSettings(direction=way, **keys), None, ()) for way in ways]
    expected = np.zeros(6)
    for hub, axis, speed, thrust, way in zip(hubs, axes, speeds, thrusts, ways, strict=True):
        air = velocity + np.cross(spin, hub)
        across = air - (air @ axis) * axis
        force = thrust * max(1 - abs(air @ axis) / 2, 0) * axis - 0.3 * abs(speed) * across
        moment = -turns[way] * 0.1 * thrust * axis - 0.2 * abs(speed) * across
        expected += (*(moment + np.cross(hub - centre, force)), *force)
    group = RotorGroup(rotors, hubs, axes, centre)
    assert group.wrench(speeds, thrusts, np.hstack((spin, velocity))) == pytest.approx(expected)


def test_a_rotors_joint_turns_at_its_real_speed_and_takes_the_power_of_its_drag(bench):
    entities = lifter(bench, commands=[{"t": 0, "velocity": {"spin": 800}}])
    load = {"follows": "joints", "efficiency": 1}
    entities["d"]["battery"] = {"capacity_ah": 1, "voltage": 12, "loads": {"motor": load}}
    sensors = {
        "joints": {"type": "joint_state", "parent": "d", "rate": 10},
        "power": {"type": "power", "parent": "d", "rate": 10},
    }
    measured = bench.run(entities, sensors, duration=0.35)
    assert measured["joints"].velocity[3] == pytest.approx([-800])
    assert measured["joints"].position[3] == pytest.approx([-800 * (0.3 - 0.0125)], abs=0.01)
    assert measured["power"].power[3] == pytest.approx(0.016 * K * 800**3)


def test_a_tilted_rotor_pushes_along_its_own_axis(bench):
    entities = lifter(bench, rpy=f"0 {math.pi / 2} 0", rotor_speeds=[500])
    state = after(bench, entities, 0.001, step=0.001, environment={"gravity": 0})
    assert state.acceleration == pytest.approx((K * 500**2, 0, 0), abs=1e-3)
    assert state.angular_acceleration[1] == pytest.approx(0.1 * K * 500**2 / 0.01, rel=1e-3)


def test_a_rotor_collides_as_the_disc_that_it_sweeps(bench):
    entities = lifter(bench, velocity=[0, 1, 0]) | {"wall": box((4, 0.2, 4), (0, 0.4, 0))}
    sensors = {"touch": {"type": "contact", "parent": "d", "rate": 200}}
    touches = bench.run(entities, sensors, duration=0.1, environment={"gravity": 0})["touch"]
    assert touches.in_contact.argmax() / 200 == pytest.approx(0.3 - 0.25, abs=0.006)


def test_python_sets_the_speeds_and_a_bad_command_changes_nothing(bench):
    simulation = bench.simulation(quad(time_constant_up=0))
    simulation.actuate("d", rotor_speeds=np.full(4, HOVER), thrust=[0, 0, 3])
    for bad in ([1, 2, 3], [math.nan] * 4):
        with pytest.raises(InputError, match="rotor_speeds"):
            simulation.actuate("d", rotor_speeds=bad)
    simulation.advance(0.02)
    assert simulation.true_state("d").acceleration == pytest.approx((0, 0, 3 / MASS))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"axis": "1 0 0"}, "does not turn about the z axis"),
        ({"base": "fixed"}, "a fixed base does not move"),
        ({"rotor_speeds": [1, 2]}, "has 1 rotors, not 2"),
        ({"commands": [{"t": 0, "position": {"spin": 1}}]}, "a rotor takes only a velocity"),
        ({"rotors": [{"direction": "cw", "motor_constant": 1}]}, "give either joint or xyz"),
        ({"rotors": None, "rotor_topic": "speeds"}, "has no rotors"),
    ],
)
def test_rotors_that_cannot_work_are_refused(bench, keys, cause):
    assert cause in bench.error(lifter(bench, **keys))
