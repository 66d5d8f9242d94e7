"""Batteries, loads and warm components, against circuit laws and the balance of energy."""

import math

import numpy as np
import pytest
from bag_messages import decoded
from hypothesis import given
from hypothesis import strategies as st
from scenarios import G, box, by_sensor, command, drive, wall

from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-032")

POWER = {"type": "power", "rate": 10}
ARM = """<robot name="arm"><link name="world"/>
  <link name="arm"><inertial><origin xyz="0.5 0 0"/><mass value="2"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="lift" type="revolute"><parent link="world"/><child link="arm"/>
    <axis xyz="0 -1 0"/><limit lower="-2" upper="2" effort="100" velocity="5"/></joint>
</robot>"""


def powered(loads, entity=None, **keys):
    return (entity or {}) | {"battery": {"capacity_ah": 10, "voltage": 12, "loads": loads} | keys}


def test_the_voltage_sags_and_a_switched_load_comes_on_at_its_time(bench):
    loads = {"computer": {"power": 11.5}, "lamp": {"power": 10.5, "state": "lit"}}
    robot = powered(loads, {"states": {"lit": [[0.5, True]]}}, resistance=0.5)
    sensors = {"all": POWER | {"parent": "r"}, "lamp": POWER | {"parent": "r", "load": "lamp"}}
    found = bench.run({"r": robot}, sensors)
    assert found["all"].voltage == pytest.approx([11.5] * 5 + [11] * 5)
    assert found["all"].current == pytest.approx([1] * 5 + [2] * 5)
    assert found["lamp"].power == pytest.approx([0] * 5 + [10.5] * 5)


def test_a_battery_gives_the_energy_under_its_curve_and_then_nothing(bench):
    # 3.6 C from 13 V to 11 V. With dE/dt = -2 P / 3.6 E, E² falls in a straight line.
    robot = powered({"l": {"power": 20}}, capacity_ah=0.001, voltage=[[0, 11], [1, 13]])
    found = bench.one({"type": "battery", "rate": 10}, robot, duration=2.5)
    expected = np.sqrt(169 - 4 * 20 / 3.6 * np.arange(22) / 10)
    assert found.voltage[:22] == pytest.approx(expected, rel=1e-6)
    assert found.charge[:22] == pytest.approx((expected - 11) / 2, abs=1e-6)
    assert not (found.voltage[22:].any() or found.current[22:].any() or found.charge[22:].any())


def test_a_charger_fills_an_empty_battery_and_then_feeds_only_the_loads(bench):
    robot = powered({"dock": {"power": -60}, "l": {"power": 12}}, capacity_ah=0.0005, charge=0)
    sensors = {"b": {"type": "battery", "rate": 10}, "dock": POWER | {"load": "dock"}}
    found = bench.run({"r": robot}, {n: s | {"parent": "r"} for n, s in sensors.items()})
    assert found["b"].charge == pytest.approx(np.minimum(np.arange(10) * 0.4 / 1.8, 1))
    assert found["b"].current == pytest.approx([-4] * 5 + [0] * 5)
    assert found["dock"].power == pytest.approx([-60] * 5 + [-12] * 5)


@given(st.floats(-500, 500), st.floats(0, 500), st.floats(0, 2), st.sampled_from([0, 0.5, 1]))
def test_ohms_and_kirchhoffs_laws_hold_under_any_demand(bench, a, b, resistance, charge):
    robot = powered({"a": {"power": a}, "b": {"power": b}}, resistance=resistance, charge=charge)
    sensors = {n: POWER | {"parent": "r", "load": n} for n in ("a", "b", "battery")}
    found = {n: m[0].values for n, m in bench.run({"r": robot}, sensors, duration=0.01).items()}
    voltage, current = found["battery"]["voltage"], found["battery"]["current"]
    assert found["a"]["current"] + found["b"]["current"] == pytest.approx(current, abs=1e-9)
    if charge or a < 0:
        assert voltage == pytest.approx(12 - resistance * current) and voltage >= 6 - 1e-9
    assert found["b"]["power"] <= b + 1e-9


def test_a_drive_pays_for_speeding_up_and_rolling_and_gets_some_back(bench):
    motors = {"follows": "travel", "efficiency": 0.5, "regeneration": 0.4, "motor_constant": 5}
    robot = powered({"m": motors}, {"mass": 10, "motion": drive((0, 1, 0), (2, 0, 0))})
    power, rolling = bench.one(POWER, robot, duration=3.6).power, 0.03 * 10 * G
    push, brake = 10 + rolling, rolling - 10
    assert power[5] == pytest.approx(push * 0.5 / 0.5 + (push / 5) ** 2)
    assert power[15] == pytest.approx(rolling / 0.5 + (rolling / 5) ** 2)
    assert power[25] == pytest.approx(brake * 0.5 * 0.4 + (brake / 5) ** 2)
    assert power[35] == 0


def test_turning_on_the_spot_and_pushing_a_wall_draw_current(bench):
    motors = {"m": {"follows": "travel", "efficiency": 1, "motor_constant": 2}}
    body = box((0.4, 0.3, 0.1), (0, 0, 0.1), mass=10)
    turning = bench.one(POWER, powered(motors, body | {"motion": drive((0, 0, 1))})).power
    assert turning[-1] == pytest.approx(0.3 * G * 0.2 + (0.3 * G / 2) ** 2)
    pushing = powered(motors, body | {"motion": drive((0, 1, 0))})
    blocked = bench.one(POWER, pushing, {"wall": wall(0.3)}, duration=1.2).power
    force = (0.8 + 0.03) * 10 * G  # on tyres that skid at 1 m/s
    assert blocked[-1] == pytest.approx(force + (force / 2) ** 2, rel=1e-3)


def test_a_scripted_climb_pays_for_its_height(bench):
    lift = {"mass": 3, "motion": {"type": "constant", "velocity": [0, 0, 2]}}
    motor = {"follows": "travel", "efficiency": 0.6, "rolling_resistance": 0}
    assert bench.one(POWER, powered({"m": motor}, lift)).power == pytest.approx(3 * G * 2 / 0.6)


def test_a_payload_is_paid_for_too(bench):
    lift = {"mass": 3, "motion": {"type": "constant", "velocity": [0, 0, 2]}}
    motor = {"follows": "travel", "efficiency": 1, "rolling_resistance": 0}
    crate = box((1, 1, 1), (0, 0, 1), mass=20, parent="carrier")
    power = bench.one(POWER, powered({"m": motor}, lift), {"crate": crate}).power
    assert power == pytest.approx(23 * G * 2)


def test_an_arm_pays_to_hold_and_to_lift_its_weight(bench):
    (bench.folder / "arm.urdf").write_text(ARM)
    motion = {"type": "dynamics", "commands": [{"t": 0.2, "position": {"lift": 0.5}}]}
    loads = {"work": {"follows": "joints", "efficiency": 1, "regeneration": 1}}
    loads["both"] = loads["work"] | {"motor_constant": 2}
    sensors = {n: POWER | {"parent": "r", "load": n, "rate": 1000, "phase": 5e-4} for n in loads}
    found = bench.run({"r": powered(loads, {"urdf": "arm.urdf", "motion": motion})}, sensors)
    assert found["both"].power[150] == pytest.approx((G / 2) ** 2, rel=1e-3)
    assert found["work"].power.sum() / 1000 == pytest.approx(G * math.sin(0.5), rel=1e-3)


@pytest.mark.parametrize(("height", "density", "climb"), [(0, 1.225, 0), (1000, 1.11164, 3)])
def test_rotors_draw_what_momentum_theory_says(bench, height, density, climb):
    motion = {"type": "dynamics", "thrust": [0, 0, 2 * G], "velocity": [0, 0, climb]}
    drone = box((0.3, 0.3, 0.1), (0, 0, height), mass=2, motion=motion)
    rotors = {"follows": "thrust", "rotor_area": 0.2, "efficiency": 0.5}
    power = bench.one(POWER, powered({"r": rotors}, drone), duration=0.15).power[1]
    induced = power * 0.5 / (2 * G) - climb
    assert 2 * density * 0.2 * (climb + induced) * induced == pytest.approx(2 * G, rel=1e-4)


def test_range_resolution_rate_noise_bias_and_latency(bench):
    sensor = POWER | {"rate": 2000, "latency": {"mean": 0.02}, "quantization": {"current": 0.3}}
    sensor |= {"calibration": {"bias": {"voltage": 0.1}}, "saturation": {"power": [0, 20]}}
    sensor |= {"noise": {"voltage": {"stddev": 0.05}}}
    found = bench.one(sensor, powered({"l": {"power": 24}}))
    assert len(found) == 2000 and set(found.delivery - found.stamp) == {20_000_000}
    assert found.voltage.mean() == pytest.approx(12.1, abs=5 * 0.05 / math.sqrt(2000))
    assert found.voltage.std() == pytest.approx(0.05, rel=5 / math.sqrt(4000))
    assert (found.current, found.power) == (pytest.approx(2.1), pytest.approx(20))


@pytest.mark.requirement("SENSOR-033")
def test_a_component_warms_by_its_losses_with_its_time_constant(bench):
    part = {"time_constant": 0.5, "thermal_resistance": 2, "heat": 1}
    lift = {"mass": 1, "motion": {"type": "constant", "velocity": [1, 0, 0]}}
    lift["components"] = {
        "motor": part | {"heated_by": "m"},
        "cells": part | {"heated_by": "battery"},
        "ice": {"time_constant": 0.5, "temperature_c": -5},
    }
    motor = {"follows": "travel", "efficiency": 5 / 22, "rolling_resistance": 0.5}
    sensor = {"type": "temperature", "parent": "r", "rate": 10}
    sensors = {name: sensor | {"component": name} for name in lift["components"]}
    robot = powered({"m": motor}, lift, resistance=0.5)  # 5 W of work from 22 W, at 2 A
    found = bench.run({"r": robot}, sensors, environment={"gravity": 10})
    left = np.exp(-np.arange(10) / 5)
    assert found["motor"].temperature == pytest.approx(15 + 2 * (1 + 17) * (1 - left))
    assert found["cells"].temperature == pytest.approx(15 + 2 * (1 + 2) * (1 - left))
    assert found["ice"].temperature == pytest.approx(15 - 20 * left)


@pytest.mark.requirement("SENSOR-033")
def test_neither_the_step_nor_a_reset_changes_the_readings(bench):
    robot = {"mass": 10, "motion": drive((0.1, 0.5, 0.5), (0.7, 0, 0))}
    robot["components"] = {"c": {"time_constant": 1, "thermal_resistance": 5, "heated_by": "m"}}
    loads = {"m": {"follows": "travel", "motor_constant": 5}}
    robot = powered(loads, robot, capacity_ah=0.01, resistance=0.2, voltage=[[0, 10], [1, 13]])
    sensors = {
        "b": {"type": "battery", "parent": "r", "rate": 33},
        "t": {"type": "temperature", "parent": "r", "rate": 7, "component": "c"}
        | {"time_constant": 0.2, "integration_time": 0.05},
    }

    def readings(simulation):
        found = by_sensor(simulation.run())
        b = found["b"]
        return np.concatenate((b.voltage, b.current, b.charge, found["t"].temperature))

    usual, long, odd = (
        bench.simulation({"r": robot}, sensors, duration=1, step=step)
        for step in (0.01, 0.5, 0.003)
    )
    expected = readings(usual)
    usual.reset()
    assert np.array_equal(readings(usual), expected)
    assert np.array_equal(readings(long), expected)
    assert readings(odd) == pytest.approx(expected, rel=1e-5, abs=1e-5)


def test_the_messages_follow_their_conventions(bench):
    robot = powered({"l": {"power": 24}}, charge=0.5)
    sensors = {"b": {"type": "battery"}, "p": POWER | {"quantization": {"power": 6}}}
    sensors = {name: sensor | {"parent": "r", "rate": 10} for name, sensor in sensors.items()}
    command("record", bench.write({"r": robot}, sensors, duration=0.1), "-o", bench.folder / "o")
    messages = decoded(bench.folder / "o" / "measurements")
    [b], [p] = messages["/b"], messages["/p"]
    assert (b.voltage, b.current, b.charge, b.capacity, b.percentage) == (12, -2, 5, 10, 0.5)
    assert b.power_supply_status == b.POWER_SUPPLY_STATUS_DISCHARGING
    assert b.present and math.isnan(b.temperature)
    assert (p.voltage, p.current, p.power, list(p.variance)) == (12, 2, 24, [0, 0, 3])


def test_settings_that_only_a_load_reads_bring_no_warning(bench):
    robot = {"mass": 2, "motion": {"type": "constant"}, "states": {"on": True}}
    robot = powered({"m": {"follows": "travel", "state": "on"}}, robot)
    path = bench.write({"r": robot}, environment={"gravity": 3.7})
    assert not compile_scenario(path).warnings


@pytest.mark.parametrize(
    ("robot", "cause"),
    [
        ({}, "s.parent: neither 'r' nor what carries it has a battery"),
        (powered({"lamp": {"power": 1}}), "s.load: unknown load 'lam'; did you mean 'lamp'"),
        (powered({"l": {"power": 1, "state": "x"}}), "l.state: on 'r', unknown state 'x'"),
        (powered({"l": {"power": 1, "efficiency": 0.5}}), "efficiency needs follows"),
        (powered({"l": {"follows": "travel"}}), "no motion of its own"),
        (powered({"l": {"follows": "travel"}}, {"motion": {"type": "constant"}}), "entity's mass"),
        (powered({"l": {"follows": "joints"}}), "needs a dynamics motion"),
        (powered({"l": {"follows": "thrust"}}), "needs rotor_area"),
        (powered({}, voltage=[[1, 13], [0, 11]]), "charges must rise"),
        ({"components": {"c": {"time_constant": 1, "heat": 1}}}, "give thermal_resistance"),
    ],
)
def test_what_cannot_work_is_refused(bench, robot, cause):
    assert cause in bench.error({"r": robot}, {"s": POWER | {"parent": "r", "load": "lam"}})
