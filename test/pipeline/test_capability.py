import json
from dataclasses import asdict

import numpy as np
import pytest
from scenarios import PLACE, busy_world, every_sensor

from bm_sensors.pipeline.interfaces import RunsInWorld
from bm_sensors.sensors.registry import SENSOR_TYPES

OWN_NODES = {
    name
    for name in SENSOR_TYPES.shipped
    if not issubclass(SENSOR_TYPES.load(name).model, RunsInWorld)
}
NEEDED = {
    "camera": {"width": 16, "height": 12, "outputs": ["color", "depth"], "axes": "optical"},
    "gas": {"gas": "co2"},
    "tactile": {"size": [0.1, 0.1], "columns": 2, "rows": 2},
}
STAGES = (
    "truth sampling environment calibration noise quantization saturation latency dropout delivery"
)


@pytest.fixture
def simulation(bench):
    """With an ideal sensor of each type that the rover lacks."""
    sensors = every_sensor()
    for kind in sorted(OWN_NODES - {sensor["type"] for sensor in sensors.values()}):
        sensors[f"a_{kind}"] = {"type": kind, "parent": "rover", "rate": 10, **NEEDED.get(kind, {})}
    return bench.simulation(busy_world(), sensors, duration=0.6, georeference=PLACE)


@pytest.mark.requirement("SENSOR-001", "SENSOR-031")
def test_every_type_reports_ten_stages_each_active_or_bypassed_with_a_reason(simulation):
    reports = simulation.capabilities()
    assert {report.type for report in reports.values()} == OWN_NODES
    for report in reports.values():
        assert [stage.name for stage in report.stages] == STAGES.split()
        assert all((stage.status == "bypassed") == bool(stage.reason) for stage in report.stages)
        assert report.truth_dependencies and report.validity_envelope
        assert report.random_behaviour or report.name not in every_sensor()
    reasons = {stage.name: stage.reason for stage in reports["gps"].stages}
    assert reasons["noise"] is None
    assert reasons["quantization"] == "given no parameters"
    assert reasons["saturation"].startswith("meaningless for gnss")
    assert reports["imu"].environment_dependencies == ("gravity",)


@pytest.mark.requirement("SENSOR-006", "SENSOR-007")
def test_measurements_match_the_declared_frame_type_shape_and_bounds(simulation):
    reports, seen = simulation.capabilities(), set()
    for m in (m for m in simulation.run() if m.sensor in reports):
        seen.add(m.sensor)
        report = reports[m.sensor]
        assert m.frame == report.frame == f"{m.sensor}_link"
        assert set(m.values) == {output.name for output in report.outputs}
        for output in report.outputs:
            value = np.asarray(m.values[output.name])
            shape = tuple(len(value) if size == -1 else size for size in output.shape)
            assert (value.dtype.name, value.shape) == (output.dtype, shape)
            low, high = output.bounds or (-np.inf, np.inf)
            assert np.all(np.isinf(value) | ((low <= value) & (value <= high)))
            assert output.unit
    assert seen == set(reports)


@pytest.mark.requirement("SENSOR-002")
def test_a_report_gives_away_neither_seed_nor_fixed_errors(bench):
    calibration = {"bias": {"gyro": 0.31337}, "misalignment": {"xyz": [0.27182, 0, 0]}}
    sensor = {"type": "imu", "parent": "e", "rate": 1, "calibration": calibration}
    sensor["dropout"] = {"schedule": [[1.41421, 9]]}
    text = json.dumps(
        asdict(bench.simulation({"e": {}}, {"s": sensor}, seed=98765).capabilities()["s"])
    )
    assert not [secret for secret in ("98765", "31337", "27182", "41421") if secret in text]
