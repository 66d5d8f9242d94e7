import math

import numpy as np
import pytest
from scenarios import box, wall

from bm_sensors.simulation import Quality

RANGE = {"type": "range", "rate": 10}


@pytest.mark.requirement("SENSOR-019", "SENSOR-012")
@pytest.mark.parametrize(("x", "expected"), [(0.05, -np.inf), (1.0, 1.0), (3.0, np.inf)])
def test_limits_follow_rep_117(bench, x, expected):
    sensor = RANGE | {"fov_deg": 15, "min_range": 0.1, "max_range": 2}
    found = bench.one(sensor, others={"w": wall(x)})
    assert np.allclose(found.range, expected)
    assert bool(found[0].flags & Quality.SATURATED) == (x < 0.1)


@pytest.mark.requirement("SENSOR-019")
def test_the_cone_finds_the_nearest_surface_off_its_axis(bench):
    others = {"w": wall(9), "side": box((20, 0.2, 20), (0, 0.6, 0))}
    assert bench.one(RANGE | {"fov_deg": 2}, others=others).range[0] == pytest.approx(9)
    wide = bench.one(RANGE | {"fov_deg": 30}, others=others)
    assert wide.range[0] == pytest.approx(0.5 / math.sin(math.radians(15)), abs=1e-5)


def test_a_darker_surface_is_lost_sooner(bench):
    sensor = RANGE | {"detection": {"range": 40, "reflectivity": 0.8}}
    for x, expected in ((19.9, 19.9), (20.1, np.inf)):
        found = bench.one(sensor, others={"w": wall(x, material={"reflectivity": 0.2})})
        assert found.range[0] == pytest.approx(expected)


@pytest.mark.requirement("SENSOR-029")
@pytest.mark.parametrize("detection", [{}, {"detection": {"range": 100, "reflectivity": 0.5}}])
@pytest.mark.parametrize(("x", "seen"), [(76.8, True), (77.0, False)])
def test_rain_of_50_mm_h_shortens_100_m_to_76_9(bench, x, seen, detection):
    sensor = RANGE | {"environment": {"rain": "carbonneau"}} | detection
    rain = {"rain_mm_h": [[0.449, 0], [0.45, 50]]}
    found = bench.one(sensor, others={"w": wall(x)}, environment=rain)
    assert np.isfinite(found.range).tolist() == [True] * 5 + [seen] * 5


@pytest.mark.requirement("SENSOR-029")
@pytest.mark.parametrize(("visibility", "per_km"), [(200, 19.55), (1000, 3.048), (10_000, 0.2046)])
def test_fog_dims_a_return_by_kims_extinction(bench, visibility, per_km):
    sensor = {"type": "lidar", "rate": 1, "environment": {"fog": "kim"}}
    found = bench.one(sensor, others={"w": wall(20)}, environment={"visibility": visibility})
    assert -math.log(found.intensity[0, 180, 0] / 0.5) / 40 * 1000 == pytest.approx(
        per_km, rel=1e-3
    )
