import math

import numpy as np
import pytest
from bag_messages import decoded, nanoseconds
from hypothesis import given
from hypothesis import strategies as st
from scenarios import ACCEPTANCE, box, fan, needs_acceptance, wall

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-029", "SENSOR-036")
BEAM = {"type": "range", "rate": 10}
# 20,000 rays, all within a tenth of a degree of +x.
BUNDLE = {"type": "lidar", "rate": 10, "horizontal": fan(20_000, -0.1, 0.1)}


def scan(bench, distance, weather, state, **keys):
    sensor = BUNDLE | {"environment": weather} | keys
    [found] = bench.one(sensor, others={"w": wall(distance)}, environment=state, duration=0.1)
    return found.values["range"].ravel(), found.values["intensity"].ravel()


def test_rain_that_sets_in_hides_a_far_wall_but_not_a_near_one(bench):
    """At 50 mm/h, Carbonneau's law shortens a reach of 100 m to 76.9 m."""
    beam = BEAM | {"parent": "e", "rate": 100, "environment": {"rain": True}}
    sensors = {"far": beam, "near": beam | {"pose": {"xyz": [40, 0, 0]}}}
    shower = [{"t": 0.995, "environment": {"rain_mm_h": 50}}]
    found = bench.run({"e": {}, "w": wall(90)}, sensors, faults=shower, duration=2, step=0.1)
    for name, distance, seen_in_rain in (("far", 90, 0), ("near", 50, 1)):
        dry, wet = found[name].range.reshape(2, 100)
        assert dry == pytest.approx(distance, abs=1e-3)
        assert (np.abs(wet - distance) < 0.5).mean() == pytest.approx(seen_in_rain, abs=0.05)


@pytest.mark.slow
@needs_acceptance
def test_the_acceptance_scenario_gives_its_values(tmp_path):
    record(compile_scenario(ACCEPTANCE / "weather.yaml"), tmp_path / "out")
    found, drops = decoded(tmp_path / "out" / "measurements"), 0
    for topic, distance, seen_in_rain in (("/far", 90, 0), ("/close", 50, 1)):
        wet = np.array([nanoseconds(m.header.stamp) >= 5e9 for m in found[topic]])
        ranges = np.array([m.range for m in found[topic]])
        assert (len(ranges), wet.sum()) == (1000, 500)
        assert ranges[~wet] == pytest.approx(distance, abs=1e-3)
        seen = np.abs(ranges[wet] - distance) < 0.5
        assert seen.mean() == pytest.approx(seen_in_rain, abs=0.03)
        drops += (ranges < 40).sum()
    assert 1 <= drops <= 25
    field = found["/compass"][0].magnetic_field
    expected = (0.2105e-6, 24.2999e-6, -50.0379e-6)
    assert (field.x, field.y, field.z) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("model", "rate", "per_km", "farthest"),
    [
        (True, 10, 1.159, 90.1),
        ("carbonneau", 50, 3.407, 76.9),
        ("linnhoff", 10, 0.768, 93.1),
        ("linnhoff", 50, 3.839, 75.0),
        ("goodin", 1, 10.00, 56.7),
        ("goodin", 50, 104.56, 17.0),
    ],
)
def test_each_rain_model_dims_and_then_loses_a_target(bench, model, rate, per_km, farthest):
    weather, state = {"rain": model, "drop_probability": 0}, {"rain_mm_h": rate}
    keys = {"horizontal": fan(1, 0, 0), "detection": {"range": 100, "reflectivity": 0.5}}
    ranges, intensity = scan(bench, farthest - 0.1, weather, state, **keys)
    assert np.isfinite(ranges).all()
    assert intensity == pytest.approx(0.5 * math.exp(-per_km / 500 * (farthest - 0.1)), rel=1e-3)
    assert scan(bench, farthest + 0.1, weather, state, **keys)[0] == np.inf


@pytest.mark.parametrize(("visibility", "per_km"), [(200, 19.55), (1000, 2.329), (10_000, 0.1017)])
def test_only_thin_fog_is_clearer_at_1550_nm(bench, visibility, per_km):
    _, intensity = scan(bench, 20, {"fog": True}, {"visibility": visibility}, wavelength_nm=1550)
    assert -math.log(intensity[10_000] / 0.5) / 0.04 == pytest.approx(per_km, rel=1e-3)


def test_rain_and_fog_add_and_a_factor_scales_both(bench):
    weather = {"rain": "linnhoff", "fog": "kim", "extinction_factor": 2, "drop_probability": 0}
    _, intensity = scan(bench, 10, weather, {"rain_mm_h": 50, "visibility": 200})
    assert intensity == pytest.approx(0.5 * math.exp(-0.04 * (3.839 + 19.55)), rel=1e-3)


@pytest.mark.parametrize(("rate", "stddev"), [(1, 0.1598), (10, 0.4)])
def test_goodins_range_error_at_20_m(bench, rate, stddev):
    ranges, _ = scan(bench, 20, {"rain": "goodin"}, {"rain_mm_h": rate})
    assert ranges.std() == pytest.approx(stddev, rel=5 / math.sqrt(40_000))
    assert ranges.mean() == pytest.approx(20, abs=5 * stddev / math.sqrt(20_000))


def test_a_dimmed_echo_is_as_noisy_as_one_that_is_that_faint_in_clear_air(bench):
    keys = {"detection": {"range": 100, "reflectivity": 0.5}, "range_noise": {"at_threshold": 0.1}}
    for visibility, passed in ((100_000, 1), (200, math.exp(-0.01955 * 60))):
        ranges, _ = scan(bench, 30, {"fog": "kim"}, {"visibility": visibility}, **keys)
        assert ranges.std() == pytest.approx(0.03 / math.sqrt(passed), rel=5 / math.sqrt(40_000))


def test_drops_come_at_linnhoffs_rate_and_ranges(bench):
    sensor = BUNDLE | {"environment": {"rain": "linnhoff"}, "max_range": 1000}
    ranges = bench.one(sensor, environment={"rain_mm_h": 50}).range
    logs, expected = np.log(ranges[np.isfinite(ranges)]), 200_000 * 1.69e-4 * 50
    assert len(logs) == pytest.approx(expected, abs=5 * math.sqrt(expected))
    assert logs.mean() == pytest.approx(1.362, abs=5 * 0.784 / math.sqrt(expected))
    assert logs.std() == pytest.approx(0.784, rel=5 / math.sqrt(2 * expected))
    assert not np.array_equal(ranges[0], ranges[1])


def test_the_last_return_sees_past_drops_and_none_lies_behind_a_wall(bench):
    rain = ({"rain": "carbonneau"}, {"rain_mm_h": 50})
    first, last = (scan(bench, 4, *rain, returns=which)[0] for which in ("first", "last"))
    assert (first < 3.9).sum() > 40
    assert first.max() < 4.05
    assert last == pytest.approx(4, abs=0.05)


def test_a_late_measurement_has_the_weather_of_its_capture(bench):
    sensor = BEAM | {"environment": {"fog": "kim"}, "latency": {"mean": 0.35}}
    fog = {"visibility": [[0.249, 100_000], [0.25, 20]]}
    found = bench.one(sensor, others={"w": wall(50)}, environment=fog, duration=0.6, step=0.2)
    assert np.isfinite(found.range).tolist() == [True] * 3 + [False] * 3


def test_a_sensor_declares_the_state_that_it_reads_and_ignores_the_rest(bench):
    models = {"dry": {}, "rain": {"rain": True}, "both": {"rain": True, "fog": True}}
    sensors = {name: BEAM | {"parent": "e", "environment": keys} for name, keys in models.items()}
    sensors["bypassed"] = sensors["both"] | {"bypass": ["environment"]}
    world, fog = {"e": {}, "w": wall(50)}, {"visibility": 20}
    reports = bench.simulation(world, sensors, environment=fog).capabilities()
    declared = [reports[name].environment_dependencies for name in sensors]
    assert declared == [(), ("rain_mm_h",), ("rain_mm_h", "visibility"), ()]
    found = bench.run(world, sensors, environment=fog, duration=0.1)
    assert [found[name].range[0] for name in sensors] == pytest.approx([50, 50, np.inf, 50])


@given(st.sampled_from(["carbonneau", "linnhoff", "goodin"]), st.floats(0, 200), st.floats(0, 200))
def test_more_rain_never_brings_a_point_back_or_brightens_one(bench, model, rate, more):
    sensor = {"type": "lidar", "rate": 10, "detection": {"range": 60, "reflectivity": 0.5}}
    sensor["environment"] = {"rain": model, "drop_probability": 0}
    rain = {"rain_mm_h": [[0, rate], [0.1, rate + more]]}
    street = {"w": box((300, 1, 5), (0, 9, 0))}
    found = bench.one(sensor, others=street, environment=rain, duration=0.2)
    assert not np.isnan(found.range).any()
    assert (np.isfinite(found.range[1]) <= np.isfinite(found.range[0])).all()
    assert (found.intensity[1] <= found.intensity[0] * (1 + 1e-6)).all()


def test_the_weather_that_a_sensor_draws_does_not_depend_on_the_step(bench):
    sensor = BEAM | {"rate": 1000, "fov_deg": 2, "environment": {"rain": "carbonneau"}}
    fine, coarse = (
        bench.one(sensor, others={"w": wall(30)}, environment={"rain_mm_h": 100}, step=step).range
        for step in (0.01, 0.5)
    )
    assert np.array_equal(fine, coarse)
    assert (fine < 25).any()


@pytest.mark.parametrize(
    ("weather", "cause"),
    [
        ({"rain": "carboneau"}, "carbonneau"),
        ({"fog": "kim", "drop_probability": 0.1}, "needs a rain model"),
        ({"extinction_factor": 2}, "needs a rain or a fog model"),
    ],
)
def test_weather_keys_that_could_not_act_do_not_compile(bench, weather, cause):
    assert cause in bench.error({"e": {}}, {"s": BEAM | {"parent": "e", "environment": weather}})
