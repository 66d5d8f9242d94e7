import math

import numpy as np
import pytest
from scenarios import PLACE

pytestmark = pytest.mark.requirement("SENSOR-023")


def test_the_world_frame_is_east_north_up(bench):
    place = {"latitude_deg": 45, "longitude_deg": 45, "altitude": 1000}
    sensor = {"type": "gnss", "rate": 1, "pose": {"xyz": [0, 0, 10]}}
    [fix] = bench.one(sensor, {"pose": {"xyz": [100, 200, 0]}}, georeference=place)
    assert fix.values["latitude_deg"] == pytest.approx(45.001799373, abs=1e-9)
    assert fix.values["longitude_deg"] == pytest.approx(45.001268121, abs=1e-9)
    assert fix.values["altitude"] == pytest.approx(1010.0039, abs=1e-3)


def test_noise_is_in_metres(bench):
    sensor = {"type": "gnss", "rate": 3000, "noise": {"horizontal": {"stddev": 1}}}
    found, tolerance = bench.one(sensor, georeference=PLACE, step=1), 5 / math.sqrt(6000)
    assert found.latitude_deg.std() == pytest.approx(8.9983e-6, rel=tolerance)
    assert found.longitude_deg.std() == pytest.approx(1.26828e-5, rel=tolerance)
    assert found[0].variance["horizontal"].tolist() == [1, 1]


@pytest.mark.slow
def test_drift_is_correlated_in_time_and_counted_in_the_covariance(bench):
    noise = {
        "vertical": {"stddev": 0.3, "drift": {"steady_stddev": 0.4, "correlation_time": 0.002}}
    }
    found = bench.one(
        {"type": "gnss", "rate": 1000, "noise": noise}, georeference=PLACE, duration=6, step=1
    )
    assert found[0].variance["vertical"] == pytest.approx(0.25)
    assert found.altitude.var() == pytest.approx(0.25, rel=0.12)
    assert np.mean(found.altitude[2:] * found.altitude[:-2]) == pytest.approx(
        0.16 / math.e, abs=0.025
    )


def test_an_outage_is_no_fix(bench):
    sensor = {
        "type": "gnss",
        "rate": 4,
        "status": "sbas",
        "dropout": {"measurement": {"schedule": [[0.2, 0.6]]}},
    }
    found = bench.one(sensor, georeference=PLACE)
    assert found.status.tolist() == [1, -1, -1, 1]
    assert np.isnan(found.latitude_deg).tolist() == [False, True, True, False]


def test_it_needs_a_georeference(bench):
    assert "georeference" in bench.error(
        {"e": {}}, {"s": {"type": "gnss", "parent": "e", "rate": 1}}
    )


def test_a_devices_error_points_at_the_scenario(bench):
    error = bench.error({"e": {}}, {"s": {"device": "zed_f9p", "parent": "e"}})
    assert "scenario.yaml" in error and "georeference" in error
