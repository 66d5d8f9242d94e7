"""The magnetometer, against the World Magnetic Model's test values and closed forms."""

import datetime
import math

import numpy as np
import pymap3d
import pytest
from bag_messages import decoded, nanoseconds
from hypothesis import given
from hypothesis import strategies as st
from pygeomag import GeoMag
from scenarios import ACCEPTANCE, drive, needs_acceptance

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.environment.magnetic_field import EarthField, dipole_field

pytestmark = pytest.mark.requirement("SENSOR-024")

TABLE = ACCEPTANCE.parent / "data" / "wmm" / "WMM2025_TEST_VALUES.txt"
ALTAI = {"latitude_deg": 43, "longitude_deg": 93, "altitude": 65_000, "date": "2025-01-01"}
COMPASS = {"type": "magnetometer", "rate": 10}
NO_EARTH = COMPASS | {"earth_field": [0, 0, 0]}
MICRO = 1e-6


def first(bench, sensor, *args, **top):
    return bench.one(sensor, *args, duration=0.05, **top).field[0] / MICRO


@pytest.mark.parametrize(
    ("yaw", "expected"), [(0, (0.2105, 24.2999, -50.0379)), (90, (24.2999, -0.2105, -50.0379))]
)
def test_the_field_is_in_tesla_and_turns_with_the_sensor(bench, yaw, expected):
    field = first(bench, COMPASS, {"pose": {"rpy_deg": [0, 0, yaw]}}, georeference=ALTAI)
    assert field == pytest.approx(expected, abs=1e-4)
    assert np.linalg.norm(field) == pytest.approx(55.6266, abs=1e-4)


@needs_acceptance
def test_every_official_test_value_is_met_within_a_nanotesla():
    rows, errors = np.loadtxt(TABLE), []
    for year, km, latitude, longitude, *_, north, east, down in rows[:, :10].tolist():
        date = datetime.date(int(year), *((7, 2) if year % 1 else (1, 1)))
        place = Georeference(
            latitude_deg=latitude, longitude_deg=longitude, altitude=1000 * km, date=date
        )
        errors.append(EarthField(place).at(np.zeros((1, 3)))[0] * 1e9 - (east, north, -down))
    assert len(errors) == 100
    assert np.abs(errors).max() < 1, np.abs(errors).max()


def test_the_message_holds_the_field_in_tesla(bench, tmp_path):
    sensors = {"compass": COMPASS | {"parent": "e"}}
    path = bench.write({"e": {}}, sensors, georeference=ALTAI, duration=0.5)
    record(compile_scenario(path), tmp_path / "out")
    messages = decoded(tmp_path / "out" / "measurements")["/compass"]
    assert [nanoseconds(m.header.stamp) for m in messages] == list(range(0, 5 * 10**8, 10**8))
    fields = [(f.x, f.y, f.z) for f in (m.magnetic_field for m in messages)]
    assert np.allclose(np.divide(fields, MICRO), (0.2105, 24.2999, -50.0379), atol=1e-4)


@given(st.tuples(*[st.floats(-2e5, 2e5)] * 2, st.floats(0, 2e4)))
def test_far_from_the_origin_it_is_the_models_field_there(place):
    field = EarthField(Georeference(latitude_deg=60, longitude_deg=10)).at(np.array([place]))[0]
    latitude, longitude, altitude = pymap3d.enu2geodetic(*place, 60, 10, 0)
    there = GeoMag(base_year=2025).calculate(latitude, longitude, altitude / 1000, 2025.0)
    up = np.subtract(pymap3d.geodetic2enu(latitude, longitude, altitude + 1e3, 60, 10, 0), place)
    assert (np.linalg.norm(field) * 1e9, field @ up * 1e6) == pytest.approx(
        (there.f, -there.z), abs=0.1
    )


def test_soft_iron_multiplies_and_hard_iron_adds(bench):
    sensor = COMPASS | {"earth_field": [20e-6, 10e-6, -40e-6], "hard_iron": [5e-6, -3e-6, 2e-6]}
    sensor["soft_iron"] = [[1.1, 0, 0], [0, 0.9, 0], [0, 0, 1]]
    assert first(bench, sensor) == pytest.approx((27, 6, -38))
    sensor["soft_iron"][0][1] = 0.5
    assert first(bench, sensor) == pytest.approx((32, 6, -38))
    assert first(bench, sensor | {"bypass": ["calibration"]}) == pytest.approx((20, 10, -40))


def test_a_turning_magnet_passes_from_its_axis_to_its_equator(bench):
    spin = {"type": "constant", "angular_velocity": [0, 0, math.pi / 2]}
    others = {"bar": {"motion": spin, "magnets": {"m": {"moment": [1, 0, 0]}}}}
    sensor = NO_EARTH | {"rate": 1, "pose": {"xyz": [0.5, 0, 0]}}
    field = bench.one(sensor, others=others, duration=1.1).field / MICRO
    assert np.allclose(field, [(1.6, 0, 0), (0, -0.8, 0)])
    assert not first(bench, sensor | {"bypass": ["environment"]}, None, others).any()


@given(*[st.tuples(*[st.floats(-2, 2)] * 3)] * 2)
def test_a_dipoles_field_is_finite_and_free_of_sources(moment, place):
    steps = 1e-5 * np.vstack((np.eye(3), -np.eye(3)))
    field = dipole_field(np.full((6, 3), moment), place + steps, 0.123)
    assert np.abs(field).max() <= 2e-7 * np.linalg.norm(moment) / 0.123**3 + 1e-15
    assert abs((field * steps).sum()) <= 1e-12 * np.abs(field).max() + 1e-30


def test_motor_current_disturbs_it_only_while_the_robot_drives(bench):
    motors = {"follows": "travel", "efficiency": 0.5, "rolling_resistance": 0.1}
    carrier = {
        "mass": 12,
        "motion": drive((0.2, 1, 0), max_acceleration=5),
        "battery": {"capacity_ah": 1, "voltage": 12, "loads": {"motors": motors}},
        "magnets": {"cable": {"moment": [0, 0, 1], "xyz": [0, 0, -0.5], "load": "motors"}},
    }
    sensor = NO_EARTH | {"interference": {"battery": [3e-6, 0, 0]}}
    field = bench.one(sensor, carrier, environment={"gravity": 10}).field / MICRO
    assert not field[:2].any()
    assert np.allclose(field[5:], (6, 0, 3.2))  # 0.1 × 120 N × 1 m/s / 0.5 / 12 V = 2 A


def test_bias_noise_and_saturation_act_on_the_field(bench):
    sensor = COMPASS | {"rate": 2000, "earth_field": [0, 20e-6, -90e-6]}
    sensor |= {"calibration": {"bias": {"field": [1e-6, 0, 0]}}}
    sensor |= {"noise": {"field": {"stddev": 1e-7}}, "saturation": {"field": [-8e-5, 8e-5]}}
    field = bench.one(sensor).field / MICRO
    assert field.mean(0) == pytest.approx((1, 20, -80), abs=5 * 0.1 / math.sqrt(2000))
    assert field.std(0) == pytest.approx((0.1, 0.1, 0), rel=5 / math.sqrt(4000), abs=1e-9)


@pytest.mark.parametrize(
    ("keys", "entity", "place", "cause"),
    [
        ({}, {}, None, "needs earth_field or the scenario's georeference"),
        ({}, {}, ALTAI | {"date": "2030-01-01"}, "covers 2010 to 2029"),
        ({"interference": {"motors": [0, 0, 1]}}, {}, ALTAI, "has a battery"),
        ({"environment": {"rain": "carbonneau"}}, {}, ALTAI, "no rain or fog model"),
        ({}, {"magnets": {"m": {"moment": [1, 0, 0], "link": "x"}}}, ALTAI, "m.link: in 'e'"),
    ],
)
def test_what_cannot_work_is_refused(bench, keys, entity, place, cause):
    sensors = {"s": COMPASS | {"parent": "e"} | keys}
    assert cause in bench.error({"e": entity}, sensors, georeference=place)


@pytest.mark.parametrize(
    "keys", [{"noise": {"field": {"stddev": 0.3}}}, {"quantization": {"field": 0.0015}}]
)
def test_figures_in_microtesla_or_gauss_get_a_warning(bench, keys):
    path = bench.write({"e": {}}, {"s": COMPASS | keys | {"parent": "e"}}, georeference=ALTAI)
    [warning] = compile_scenario(path).warnings
    assert f"{next(iter(keys))} is in tesla" in str(warning)


def test_soft_iron_is_not_a_deviation_from_the_identity(bench):
    sensor = COMPASS | {"parent": "e", "soft_iron": (0.02 * np.eye(3)).tolist()}
    assert "erases an axis" in bench.error({"e": {}}, {"s": sensor}, georeference=ALTAI)
