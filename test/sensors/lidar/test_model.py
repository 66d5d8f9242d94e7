import math

import numpy as np
import pytest
from scenarios import box, fan, wall

pytestmark = pytest.mark.requirement("SENSOR-026")
SCAN = {"type": "lidar", "rate": 10, "horizontal": fan(181, -90, 90)}
CLOUD = SCAN | {"horizontal": fan(1024, -180, 180), "vertical": fan(16, -15, 15)}


def test_angles_run_counter_clockwise(bench):
    ranges = bench.one(SCAN, others={"w": box((40, 0.2, 2), (0, 2.1, 0))}).range[0, :, 0]
    assert ranges[180] == pytest.approx(2.0)
    assert ranges[135] == pytest.approx(2.828427)
    assert ranges[0] == np.inf


def test_noise_makes_no_phantom_ring_in_an_empty_world(bench):
    found = bench.one(CLOUD | {"max_range": 10, "noise": {"range": {"stddev": 0.01}}}, duration=0.2)
    assert (found.range == np.inf).all()
    assert np.isnan(found.points).all()


def test_noise_reaches_ranges_and_points_alike(bench):
    sensor = CLOUD | {"horizontal": fan(600, -30, 30), "noise": {"range": {"stddev": 0.01}}}
    [scan] = bench.one(sensor, others={"w": wall(5)}, duration=0.1)
    points, ranges = scan.values["points"], scan.values["range"]
    norms = np.linalg.norm(points, axis=-1)
    assert np.allclose(norms, ranges, atol=1e-5)
    residual = norms - 5 * norms / points[..., 0]
    assert residual.std() == pytest.approx(0.01, rel=5 / math.sqrt(2 * residual.size))


@pytest.mark.parametrize(("own", "targets"), [(10, 0), (0, -10), (4, -6)])
def test_motion_of_sensor_and_target_skews_the_scan(bench, own, targets):
    def moving(speed):
        return {"motion": {"type": "constant", "velocity": [speed, 0, 0]}} if speed else {}

    scans = bench.one(
        CLOUD, moving(own), {"w": wall(25, **moving(targets))}, duration=0.5, step=0.03
    )
    assert len(scans) == 5
    for k, scan in enumerate(scans):
        x = scan.values["points"][..., 0]
        expected = 25 - 10 * (0.1 * k + np.arange(1024)[:, None] / 10240)
        assert np.isfinite(x).sum() > 3000
        assert np.nanmax(np.abs(x - expected)) < 1e-4


def test_turning_skews_the_scan_unless_it_is_a_snapshot(bench):
    turning = {"motion": {"type": "constant", "angular_velocity": [0, 0, 3]}}
    sensor = SCAN | {"horizontal": fan(61, -30, 30)}
    azimuth, times = np.radians(np.arange(-30, 31)), np.arange(61) / 3600
    for keys, turned in (({}, 3 * times), ({"integration_time": 0}, 0)):
        ranges = bench.one(sensor | keys, turning, {"w": wall(4)}).range[0, :, 0]
        assert np.allclose(ranges, 4 / np.cos(azimuth + turned), atol=1e-5)


def test_intensity_is_reflectivity_times_the_cosine_of_incidence(bench):
    sensor = SCAN | {"horizontal": fan(3, 0, 120)}
    found = bench.one(sensor, others={"w": wall(2, material={"reflectivity": 0.8})})
    assert np.allclose(found.intensity[0, :, 0], (0.8, 0.4, 0), atol=1e-6)


def test_rings_rise_from_the_lowest_beam(bench):
    sensor = SCAN | {"horizontal": fan(1, 0, 0), "vertical": fan(3, -45, 45)}
    points = bench.one(sensor, others={"w": wall(2)}).points[0, 0]
    assert np.allclose(points, [(2, 0, -2), (2, 0, 0), (2, 0, 2)], atol=1e-5)


def test_misses_have_no_intensity_and_saturate_nothing(bench):
    stages = {"noise": {"intensity": {"stddev": 0.01}}, "saturation": {"intensity": [0, 1]}}
    found = bench.one(SCAN | stages)
    assert not found.intensity.any()
    assert not found.flags.any()
