"""Temperature, pressure, humidity and gas, against the 1976 tables and closed forms."""

import math

import numpy as np
import pytest
from bag_messages import decoded
from hypothesis import given
from hypothesis import strategies as st
from scenarios import PLACE, G, command

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.world.environment.atmosphere import Atmosphere

pytestmark = pytest.mark.requirement("SENSOR-034")

KINDS = {
    "temperature": ("temperature", {}),
    "pressure": ("pressure", {}),
    "humidity": ("humidity", {}),
    "gas": ("concentration", {"gas": "co2"}),
}
EVERY = {k: {"type": k, "parent": "e", "rate": 10, **keys} for k, (_, keys) in KINDS.items()}
LEAK = {"parent": "leak", "flow": 1e-4}


def at(*xyz):
    return {"pose": {"xyz": list(xyz)}}


@pytest.mark.requirement("SENSOR-033")
@pytest.mark.parametrize(
    ("height", "kelvin", "pascals"),
    [
        (0, 288.15, 101_325),
        (1000, 281.65, 89_874.57),
        (11_000, 216.65, 22_632.06),
        (20_000, 216.65, 5474.889),
        (47_000, 270.65, 110.9063),
        (71_000, 214.65, 3.956420),
    ],
)
def test_the_air_is_the_standard_atmosphere(bench, height, kelvin, pascals):
    z = 6_356_766 * height / (6_356_766 - height)
    found = bench.run({"e": at(0, 0, z)}, EVERY, duration=0.01)
    assert found["temperature"].temperature == pytest.approx(kelvin - 273.15)
    assert found["pressure"].pressure == pytest.approx(pascals)
    place = {"georeference": PLACE | {"altitude": z}, "duration": 0.01}
    assert bench.run({"e": {}}, EVERY, **place)["pressure"].pressure == pytest.approx(pascals)
    found = bench.run({"e": {}}, EVERY, environment={"pressure": 9e4}, **place)
    assert found["pressure"].pressure == 9e4


@given(st.floats(0, 3e4), st.floats(-2e3, 5e4), st.floats(-60, 60), st.floats(1, 20))
def test_pressure_falls_by_the_weight_of_the_air(altitude, z, celsius, gravity):
    air = Atmosphere(altitude)
    below, here, above = (air.pressure(z + dz, 1e5, celsius, gravity) for dz in (-0.5, 0, 0.5))
    density = here / (287.053 * (air.temperature_c(z, celsius) + 273.15))
    weight = density * gravity / (1 + (altitude + z) / 6_356_766) ** 2
    assert below - above == pytest.approx(weight, rel=1e-4)


def test_a_depth_gauge_adds_the_water_above_it(bench):
    sensor = EVERY["pressure"] | {"water": {"density": 1000}}
    found = bench.run({"e": at(0, 0, -10)}, {"s": sensor}, duration=0.01)["s"]
    assert found.pressure == pytest.approx(101_325 + 1000 * G * 10)


@pytest.mark.requirement("SENSOR-029", "SENSOR-033")
def test_each_declares_its_state_and_reads_it_at_capture_not_at_delivery(bench):
    sensors = {k: s | {"rate": 7, "latency": {"mean": 0.3}} for k, s in EVERY.items()}
    ramps = {"temperature_c": (0, 30), "pressure": (9e4, 1e5), "humidity": (0.2, 0.9)}
    environment = {name: [[0, a], [0.555, b]] for name, (a, b) in ramps.items()}
    top = {"environment": environment, "gases": {"co2": {"background_ppm": [[0, 4], [0.427, 9]]}}}
    found, t = bench.run({"e": {}}, sensors, step=0.5, **top), np.arange(7) / 7
    for kind, ends in zip(KINDS, (*ramps.values(), (4, 9)), strict=True):
        expected = np.interp(t, (0, 0.427 if kind == "gas" else 0.555), ends)
        assert getattr(found[kind], KINDS[kind][0]) == pytest.approx(expected)
    reports = bench.simulation({"e": {}}, sensors).capabilities()
    assert {kind: set(reports[kind].environment_dependencies) for kind in KINDS} == {
        "temperature": {"temperature_c"},
        "pressure": {"pressure", "temperature_c", "gravity"},
        "humidity": {"humidity"},
        "gas": {"gases.co2"},
    }


@pytest.mark.requirement("SENSOR-033")
@pytest.mark.parametrize("rate", [1, 130])
def test_a_probe_lags_alike_at_any_rate(bench, rate):
    sensor = {"type": "temperature", "rate": rate, "time_constant": 0.5}
    found = bench.one(sensor, duration=2.1, environment={"temperature_c": [[0.3, 10], [9.3, 100]]})
    t = np.maximum(found.stamp / 1e9 - 0.3, 0)
    assert found.temperature == pytest.approx(10 + 10 * (t - 0.5 * (1 - np.exp(-t / 0.5))))


@pytest.mark.requirement("SENSOR-033")
@pytest.mark.parametrize(
    ("kind", "true"), [("temperature", 15), ("pressure", 101_325), ("humidity", 0.5), ("gas", 425)]
)
def test_each_goes_through_the_stages(bench, kind, true):
    name = KINDS[kind][0]
    sensor = EVERY[kind] | {"rate": 2000, "noise": {name: {"stddev": 0.02}}}
    sensor |= {"calibration": {"bias": {name: 0.1}}, "quantization": {name: 0.001}}
    sensor |= {"saturation": {name: [0, true + 0.12]}}
    errors = getattr(bench.run({"e": {}}, {"s": sensor})["s"], name) - true
    assert np.median(errors) == pytest.approx(0.1, abs=0.001 + 6.3 * 0.02 / math.sqrt(2000))
    assert (errors > 0.1199).mean() == pytest.approx(0.165, abs=5 * math.sqrt(0.14 / 2000))
    assert errors.max() == pytest.approx(0.12)
    assert np.allclose(errors * 1000, np.rint(errors * 1000), atol=1e-6)


def test_gas_spreads_from_a_leak_while_it_is_open_and_a_floor_doubles_it(bench):
    others = {"leak": {"states": {"open": [[0.5, True]]}}}
    gas = {"sources": [LEAK | {"state": "open"}], "diffusivity": 0.2}
    sensor, free = {"type": "gas", "gas": "h2", "rate": 2}, 100 / (4 * math.pi * 0.2 * 5)
    for keys, expected in (({}, free), ({"floor": 0}, 2 * free)):
        found = bench.one(sensor, at(3, 4, 0), others, gases={"h2": gas | keys})
        assert found.concentration == pytest.approx([0, expected])


def test_the_wind_carries_all_that_leaks(bench):
    # Crossing the plume 20 m downwind. It is round, so this line gives the flux through the plane.
    crossing = at(0, -20, 0) | {"motion": {"type": "constant", "velocity": [10, 0, 0]}}
    top = {"gases": {"h2": {"sources": [LEAK]}}, "environment": {"wind_north": -2}}
    sensor = {"type": "gas", "gas": "h2", "rate": 500}
    ppm = bench.one(sensor, crossing, {"leak": {}}, **top).concentration
    flux = 2 * (ppm * 1e-6 * math.tau * np.arange(500) * 0.02).sum() * 0.02
    assert flux == pytest.approx(1e-4, rel=1e-3)


@pytest.mark.slow
def test_the_messages_hold_value_and_variance(bench):
    sensors = {k: s | {"quantization": {KINDS[k][0]: 0.5}} for k, s in EVERY.items()}
    command("record", bench.write({"e": {}}, sensors, duration=0.1), "-o", bench.folder / "out")
    messages = decoded(bench.folder / "out" / "measurements")
    t, p, h, g = (messages[f"/{kind}"][0] for kind in KINDS)
    assert (t.temperature, p.fluid_pressure, h.relative_humidity) == (15, 101_325, 0.5)
    assert (g.gas, g.concentration) == ("co2", 425)
    assert [m.variance for m in (t, p, h, g)] == pytest.approx([0.25 / 12] * 4)


def test_names_that_lead_nowhere_are_refused_or_warned_of(bench):
    assert "did you mean 'co2'" in bench.error({"e": {}}, {"s": EVERY["gas"] | {"gas": "co"}})
    sensors = {"s": EVERY["temperature"] | {"component": "cpu"}}
    assert "s.component: unknown component 'cpu'" in bench.error({"e": {}}, sensors)
    assert "h2.sources[0].parent: unknown entity" in bench.error(gases={"h2": {"sources": [LEAK]}})
    path = bench.write({"e": {"magnets": {"m": {"moment": [0, 0, 1]}}}}, gases={"h2": {}})
    gas, magnet = map(str, compile_scenario(path).warnings)
    assert "no sensor measures this gas" in gas and "no magnetometer" in magnet
