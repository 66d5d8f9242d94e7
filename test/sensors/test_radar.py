import math

import numpy as np
import pytest
from scenarios import box, read_bag, wall

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.sensors.radar.rain import rain_coefficients

pytestmark = pytest.mark.requirement("SENSOR-028")

RADAR = {"type": "radar", "rate": 1}
NARROW = RADAR | {"fov_deg": 30, "vertical_fov_deg": 1, "max_detections": 64}


def target(xyz, size=10, velocity=None, **keys):
    motion = {"motion": {"type": "constant", "velocity": velocity}} if velocity else {}
    return {"pose": {"xyz": xyz}, "material": {"radar_cross_section": size}, **motion, **keys}


def test_a_target_has_its_range_bearing_doppler_and_cross_section(bench):
    car = {"motion": {"type": "constant", "velocity": [2, 0, 0], "angular_velocity": [0, 0, 1]}}
    sensor = RADAR | {"pose": {"xyz": [1, 0, 0]}}
    [scan] = bench.one(sensor, car, {"t": target([41, 30, 2], 10, [-5, 0, 0])})
    distance = math.hypot(40, 30, 2)
    expected = (distance, math.atan2(30, 40), math.atan2(2, 50), (-7 * 40 - 30) / distance, 10)
    found = [scan.values[name] for name in ("range", "azimuth", "elevation", "doppler", "rcs")]
    assert np.concatenate(found) == pytest.approx(expected)
    assert scan.values["points"][0] == pytest.approx((40, 30, 2))


def test_what_is_hidden_behind_or_beyond_it_is_not_seen(bench):
    others = {"screen": box((0.1, 1, 1), (10, 0, 0), material={"radar_reflectivity": 0})}
    places = ([20, 0, 0], [-20, 0, 0], [20, 21, 0], [20, 5, 4], [201, 30, 0])
    others |= {f"t{number}": target(xyz) for number, xyz in enumerate(places)}
    assert bench.one(RADAR, None, others).range.size == 0


def test_a_small_far_body_is_found_between_rays_and_dims_when_half_hidden(bench):
    body = {"t": target([150, 0, 0], 1, shape={"box": [0.2, 0.2, 0.2]})}
    whole = bench.one(RADAR, None, body)
    assert (whole.range.item(), whole.rcs.item()) == pytest.approx((149.9, 0), abs=0.01)
    screen = {"screen": box((0.1, 1, 1), (10, 0.5, 0), material={"radar_reflectivity": 0})}
    assert bench.one(RADAR, None, body | screen).rcs.item() == pytest.approx(-3, abs=1)


def test_a_target_that_overfills_the_field_is_never_missed(bench):
    truck = target([2.25, -6, 1.5], 100, [0, 10, 0], shape={"box": [2.5, 16, 4]})
    scans = bench.one(RADAR | {"rate": 10}, None, {"truck": truck})
    assert [1 <= scan.values["range"].min(initial=9) < 1.5 for scan in scans] == [True] * 10


@pytest.mark.parametrize("radar", [RADAR, NARROW])
def test_the_clutter_floor_keeps_a_near_wall_and_drops_the_road(bench, radar):
    road = {"road": box((400, 400, 1), (0, 0, -0.7))}
    assert bench.one(radar, None, road).range.size == 0
    assert bench.one(radar, None, road | {"w": wall(0.5)}).range.min() == pytest.approx(0.5, 0.01)


def test_scenery_scatters_by_its_area_and_closes_at_the_radars_speed(bench):
    car = {"motion": {"type": "constant", "velocity": [10, 0, 0]}}
    plate = box((0.1, 4, 2), (20.05, 0, 0), material={"radar_reflectivity": 0.5})
    [scan] = bench.one(RADAR, car, {"plate": plate, "road": box((400, 400, 1), (0, 0, -1.5))})
    values = scan.values
    assert (10 ** (values["rcs"] / 10)).sum() == pytest.approx(4, rel=0.1)
    assert values["points"][:, 0] == pytest.approx(20, abs=0.1)
    assert values["doppler"] == pytest.approx(-10 * values["points"][:, 0] / values["range"], 0.01)


def test_targets_merge_in_one_cell_and_doppler_parts_them_and_wraps(bench):
    def scan(velocity):
        return bench.one(
            RADAR, None, {"a": target([50, 0.5, 0]), "b": target([50, -0.5, 0], 10, velocity)}
        )

    assert (scan(None).rcs.item(), scan(None).azimuth.item()) == pytest.approx(
        (13.0103, 0), abs=1e-4
    )
    assert sorted(scan([80, 0, 0]).doppler[0]) == pytest.approx((-60, 0), abs=0.01)


@pytest.mark.parametrize(
    ("fluctuating", "weaker_db"),
    # At a false-alarm probability of 1e-6, detection falls from 0.9 to 0.5 between these SNRs.
    [(True, 21.14 - 12.77), (False, 13.18 - 11.24)],
)
def test_detection_follows_the_published_curves_and_the_fourth_power(bench, fluctuating, weaker_db):
    farther, angles = 100 * 10 ** (weaker_db / 40), np.radians(np.arange(-12, 13, 3))
    others = {
        f"t{row}_{number}": target([reach * math.cos(angle), reach * math.sin(angle), 0])
        for row, reach in enumerate((100, farther))
        for number, angle in enumerate(angles)
    }
    detection = {"range": 100, "fluctuating": fluctuating}
    found = bench.one(NARROW | {"rate": 200, "detection": detection}, None, others, step=1)
    ranges = np.concatenate([m.values["range"] for m in found])
    for reach, chance in ((100, 0.9), (farther, 0.5)):
        tolerance = 5 * math.sqrt(chance * (1 - chance) / 1800)
        assert np.isclose(ranges, reach).sum() / 1800 == pytest.approx(chance, abs=tolerance)


def test_false_alarms_come_at_their_rate_all_over_the_field(bench):
    sensor = NARROW | {
        "min_range": 0,
        "rate": 200,
        "detection": {"range": 100, "false_alarm": 1e-5},
    }
    ranges = np.concatenate([m.values["range"] for m in bench.one(sensor, step=1)])
    expected = 200 * 1e-5 * (200 / 0.5) * (30 / 3) * (140 / 0.25)
    assert len(ranges) == pytest.approx(expected, abs=5 * math.sqrt(expected))
    assert ranges.mean() == pytest.approx(100, abs=5 * 57.7 / math.sqrt(expected))
    assert not any(
        m.values["range"].size for m in bench.one(sensor | {"rate": 5, "bypass": ["noise"]})
    )


@pytest.mark.parametrize(
    ("ghz", "k", "alpha"), [(10, 0.01217, 1.2571), (24, 0.1425, 1.0101), (77, 1.132, 0.7177)]
)
def test_rain_coefficients_are_those_of_the_itu_table(ghz, k, alpha):
    assert rain_coefficients(ghz * 1e9) == pytest.approx((k, alpha), rel=5e-4)


@pytest.mark.requirement("SENSOR-029")
def test_rain_at_the_time_of_capture_weakens_the_echo_both_ways(bench):
    sensor, weather = RADAR | {"environment": {"rain": "itu"}}, {"rain_mm_h": [[0, 0], [1, 25]]}
    found = bench.one(sensor, None, {"t": target([100, 0, 0])}, duration=2, environment=weather)
    assert found.rcs[:, 0] == pytest.approx((10, 10 - 2 * 1.1405), abs=1e-3)


def test_it_records_a_cloud_after_the_standard_stages(bench):
    sensor = RADAR | {"parent": "mast", "max_detections": 1, "quantization": {"range": 0.4}}
    sensor["calibration"] = {"bias": {"azimuth": 0.1}}
    sensors = {"radar": sensor, "blind": sensor | {"max_range": 1}}
    entities = {"mast": {}, "t": target([10.1, 0, 0], 100), "wall": wall(30)}
    scenario = compile_scenario(bench.write(entities, sensors, duration=0.1))
    record(scenario, bench.folder / "out", ideal=True, force=False, go_on=lambda _: True)
    bag = read_bag(bench.folder / "out" / "measurements")
    cloud, empty = (
        codec_in_use().deserialize(bag[topic][0][1], "sensor_msgs/msg/PointCloud2")
        for topic in ("/radar", "/blind")
    )
    point = dict(zip((f.name for f in cloud.fields), cloud.data.view("<f4").tolist(), strict=True))
    expected = {"x": 10 * math.cos(0.1), "y": 10 * math.sin(0.1), "z": 0, "intensity": -20}
    expected |= {"range": 10, "azimuth": 0.1, "elevation": 0, "doppler": 0, "rcs": 20}
    assert point == pytest.approx(expected) and (cloud.width, empty.width) == (1, 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"min_range": 300}, "below max_range"),
        ({"detection": {"range": 100, "false_alarm": 0.01}}, "above max_detections"),
        ({"environment": {"rain": "carbonneau"}}, "itu"),
        ({"azimuth_resolution_deg": 0.01}, "rays a scan"),
        ({"range_resolution": 1e-8}, "cells"),
    ],
)
def test_settings_that_cannot_work_are_refused(bench, keys, message):
    assert message in bench.error({"e": {}}, {"s": RADAR | {"parent": "e"} | keys})


@pytest.mark.parametrize(("kind", "key"), [("radar", "rain"), ("camera", "fog")])
def test_true_switches_on_the_usual_weather_model(bench, kind, key):
    def reads(value):
        sensor = {"type": kind, "parent": "e", "rate": 1, "environment": {key: value}}
        return (
            bench.simulation({"e": {}}, {"s": sensor}).capabilities()["s"].environment_dependencies
        )

    assert set(reads(True)) - set(reads(False)) == {{"rain": "rain_mm_h", "fog": "visibility"}[key]}
