"""The `multirotor` motion: a body that its own controller flies."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scenarios import ROOT, G, box, by_sensor, drive, wall
from scipy.spatial.transform import Rotation

from bm_sensors.simulation import InputError, Simulation

pytestmark = pytest.mark.slow
FLOOR = {"floor": box((40, 40, 1), (0, 0, -0.5))}
IMU = {"imu": {"type": "imu", "parent": "d", "rate": 100}}


def drone(*commands, z=2.0, mass=1.5, **keys):
    motion = {"type": "multirotor", "commands": list(commands) or None, **keys}
    return {"d": box((0.4, 0.4, 0.1), (0, 0, z), mass=mass, motion=motion)}


def after(simulation, seconds):
    simulation.advance(seconds)
    return simulation.true_state("d")


def angles(state):
    return Rotation.from_matrix(state.rotation).as_euler("xyz")


def ring(count, **keys):
    """Rotors on a circle, which turn each way in turn."""
    places = 0.25 * np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
    return [
        {"xyz": [p.real, p.imag, 0.05], "direction": ("cw", "ccw")[i % 2], "motor_constant": 1e-5}
        | keys
        for i, p in enumerate(places.tolist())
    ]


def test_it_hovers_from_the_start_with_its_payload_on_the_power_of_momentum_theory(bench):
    entities = drone() | {"load": box((0.1, 0.1, 0.1), (0.05, 0, -0.1), mass=0.5, parent="d")}
    load = {"follows": "thrust", "rotor_area": 0.2, "efficiency": 1}
    entities["d"]["battery"] = {"capacity_ah": 5, "voltage": 16, "loads": {"motors": load}}
    simulation = bench.simulation(
        entities, IMU | {"w": {"type": "power", "parent": "d", "rate": 5}}
    )
    measured = by_sensor(simulation.advance(0.5))
    assert simulation.true_state("d").position == pytest.approx((0, 0, 2), abs=1e-6)
    assert measured["imu"].accel[1:] == pytest.approx(np.tile((0, 0, G), (50, 1)), abs=1e-6)
    assert measured["w"].power[-1] == pytest.approx((2 * G) ** 1.5 / (2 * 1.225 * 0.2) ** 0.5, 1e-3)


def test_it_tilts_to_accelerate_and_its_accelerometer_reads_along_z(bench):
    entities = drone({"t": 0, "linear": 9}, drag=0, max_acceleration=2)
    simulation = bench.simulation(entities, IMU)
    accel = by_sensor(simulation.advance(2))["imu"].accel
    state = simulation.true_state("d")
    assert angles(state) == pytest.approx((0, math.atan(2 / G), 0), abs=0.003)
    assert state.position[2] == pytest.approx(2, abs=0.01)
    assert np.abs(accel[:, :2]).max() < 0.01
    assert accel[-1, 2] == pytest.approx(math.hypot(2, G), abs=0.02)


def test_it_leans_into_the_wind_and_holds_its_place(bench):
    state = after(bench.simulation(drone(drag=0.3), environment={"wind_north": 6}), 5)
    # Along the disc, g·sin θ = drag · v·cos θ, where drag grows with the rotors' speed, as √cos θ.
    roll = angles(state)[0]
    assert G * math.tan(roll) == pytest.approx(0.3 * 6 * math.cos(roll) ** 0.5, rel=0.003)
    assert state.position == pytest.approx((0, 0, 2), abs=0.01)


def test_it_flies_a_circle_by_its_own_heading_within_its_limits(bench):
    command = {"t": 0, "linear": 5, "angular": 5, "vertical": 5}
    limits = {"max_speed": 2, "max_angular_speed": 1, "max_vertical_speed": 0.5}
    state = after(bench.simulation(drone(command, drag=0, **limits)), 3)
    roll, _, yaw = angles(state)
    assert state.velocity == pytest.approx((2 * math.cos(yaw), 2 * math.sin(yaw), 0.5), abs=0.03)
    assert (state.rotation @ state.angular_velocity)[2] == pytest.approx(1, abs=0.01)
    assert roll == pytest.approx(-math.atan(2 / G), abs=0.01)


def test_it_stands_until_told_to_climb_and_stops_its_rotors_once_it_has_landed(bench):
    script = (
        {"t": 0, "linear": 1},
        {"t": 0.3, "vertical": 1},
        {"t": 0.8},
        {"t": 1.6, "vertical": -1},
    )
    touch = {"touch": {"type": "contact", "parent": "d", "rate": 10}}
    simulation = bench.simulation(FLOOR | drone(*script, z=0.05), touch)
    assert after(simulation, 0.3).position == pytest.approx((0, 0, 0.05), abs=1e-4)
    assert after(simulation, 1.3).position == pytest.approx((0, 0, 0.55), abs=0.02)
    assert by_sensor(simulation.advance(1.4))["touch"].force[-1] == pytest.approx(1.5 * G, rel=1e-3)


def test_a_wall_stops_it_and_it_flies_along_that_and_away(bench):
    entities = drone({"t": 0, "linear": 1.5, "lateral": 0.5}, {"t": 3, "linear": -1})
    simulation = bench.simulation(entities | {"wall": wall(1)})
    state = after(simulation, 3)
    assert state.position[[0, 2]] == pytest.approx((0.8, 2), abs=0.05)
    assert state.velocity[1] == pytest.approx(0.5, abs=0.1)
    assert after(simulation, 1).velocity[0] == pytest.approx(-1, abs=0.1)


def test_it_climbs_with_a_loose_load(bench):
    load = box((0.1, 0.1, 0.1), (0, 0, 2.1), mass=0.4, motion={"type": "dynamics"})
    simulation = bench.simulation(drone({"t": 0, "vertical": 1}) | {"load": load})
    assert after(simulation, 1).velocity[2] == pytest.approx(1, abs=0.1)


def test_it_comes_away_from_a_ceiling_at_once(bench):
    entities = drone({"t": 0, "vertical": 1}, {"t": 1, "vertical": -0.5})
    simulation = bench.simulation(entities | {"roof": box((4, 4, 0.2), (0, 0, 2.6))})
    assert after(simulation, 1).position[2] == pytest.approx(2.45, abs=0.001)
    assert after(simulation, 0.5).velocity[2] == pytest.approx(-0.5, abs=0.05)


def test_it_falls_when_its_battery_is_flat(bench):
    entities = drone()
    entities["d"]["battery"] = {
        "capacity_ah": 0.2 / 3600,
        "voltage": 10,
        "loads": {"pc": {"power": 10}},
    }
    simulation = bench.simulation(entities)
    assert after(simulation, 0.2).position[2] == pytest.approx(2)
    # Thrust dies away in half of the motors' time constant, and the world looks every 10 ms.
    assert after(simulation, 0.3).velocity[2] == pytest.approx(-G * (0.3 - 0.0125), abs=G * 0.011)


def test_python_commands_it_until_the_time_out_and_it_then_hovers(bench):
    rover = {"rover": box((0.3, 0.3, 0.1), (5, 0, 0), motion=drive())}
    simulation = bench.simulation(drone() | rover)
    simulation.command("d", lateral=1, vertical=-0.5)
    simulation.command("rover", 0.2)
    with pytest.raises(ValueError, match="not a plausible speed"):
        simulation.command("d", vertical=math.nan)
    with pytest.raises(ValueError, match="cannot climb"):
        simulation.command("rover", vertical=1)
    with pytest.raises(InputError, match="controller sets this"):
        simulation.actuate("d", thrust=[0, 0, 1])
    assert after(simulation, 2).position == pytest.approx((0, 0.5, 1.75), abs=0.03)
    assert simulation.true_state("rover").position[0] == pytest.approx(5.1)


def test_its_flight_does_not_depend_on_the_step(bench):
    entities = drone({"t": 0.013, "linear": 1, "angular": 1})
    first, second = (after(bench.simulation(entities, step=s), 0.3) for s in (0.0025, 0.1))
    assert first.pack() == pytest.approx(second.pack(), abs=1e-9)


def test_it_goes_on_through_a_spawn_and_hovers_or_stands_where_it_is_put(bench):
    entities = FLOOR | drone({"t": 0, "linear": 1})
    simulation, undisturbed = (bench.simulation(entities, IMU) for _ in range(2))
    simulation.advance(0.2)
    simulation.spawn("other", drone({"t": 0.1, "vertical": 1}, z=5)["d"])
    assert after(simulation, 0.1).pack() == pytest.approx(after(undisturbed, 0.3).pack(), abs=1e-9)
    assert simulation.true_state("other").position == pytest.approx((0, 0, 5))
    simulation.delete("other")
    simulation.set_pose("d", (3, 3, 1), (0, 0, 2))
    imu = by_sensor(simulation.advance(0.3))["imu"]
    assert simulation.true_state("d").position == pytest.approx((3, 3, 1), abs=1e-6)
    assert imu.accel[1:, 2] == pytest.approx(G)
    simulation.set_pose("d", (3, 3, 0.08))
    assert after(simulation, 0.3).position == pytest.approx((3, 3, 0.05), abs=1e-3)


@settings(max_examples=3, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.floats(-2, 2), st.floats(-1.3, 0.3), st.sampled_from([4, 6, 8]), st.floats(0, 0.05))
def test_a_vehicle_of_any_size_follows_its_command_without_tuning(bench, heavy, large, count, lag):
    mass, size = 10**heavy, 10**large
    rotors = ring(count, time_constant_up=lag, time_constant_down=lag, drag_coefficient=1e-5 * mass)
    for rotor in rotors:
        rotor |= {"xyz": [2 * size * value for value in rotor["xyz"]], "moment_constant": size / 20}
        rotor |= {"motor_constant": mass * G / count / 550**2, "rolling_moment_coefficient": 0}
    motion = drone({"t": 0, "lateral": 1, "vertical": 0.5}, rotors=rotors)["d"]["motion"]
    entities = {"d": box((size, size / 2, size / 4), mass=mass, motion=motion)}
    state = after(bench.simulation(entities, step=0.1), 1.6)
    assert state.velocity == pytest.approx((0, 1, 0.5), abs=0.06)


def test_rotors_that_cannot_steer_are_refused_and_weak_ones_get_a_warning(bench):
    assert "cannot set the thrust, roll, pitch and yaw" in bench.error(drone(rotors=ring(3)))
    with pytest.warns(UserWarning, match=r"lift 28\.1 N at most, and it weighs 49 N"):
        Simulation(bench.write(drone(rotors=ring(4), mass=5)))


def test_a_spawned_one_gets_the_same_warnings():
    simulation = Simulation({"version": 1})
    with pytest.warns(UserWarning, match=r"entities\.d\.motion: its rotors lift 28\.1 N at most"):
        simulation.spawn("d", drone(rotors=ring(4), mass=5)["d"])


def test_it_warns_that_it_cannot_steer_without_gravity(bench):
    with pytest.warns(UserWarning, match="without gravity it cannot fly level"):
        Simulation(bench.write(drone(), environment={"gravity": 0}))


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_shipped_quadcopter_takes_off():
    simulation = Simulation(ROOT / "config/quadcopter.yaml", overrides={"step": 0.1})
    simulation.advance(1.1)
    assert simulation.true_state("drone").velocity == pytest.approx((0, 0, 1), abs=0.1)
