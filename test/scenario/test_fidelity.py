import pytest
from scenarios import PLACE

pytestmark = pytest.mark.requirement("SENSOR-037")
GPS = {
    "type": "gnss",
    "parent": "e",
    "rate": 1,
    "calibration": {"revision": "a"},
    "noise": {"vertical": {"stddev": 1}},
    "latency": {"mean": 0.1},
}


def test_realistic_asks_only_for_the_stages_that_a_type_has(bench):
    simulation = bench.simulation(
        {"e": {}}, {"s": GPS}, fidelity="adverse_weather", georeference=PLACE
    )
    mandatory = [stage.name for stage in simulation.capabilities()["s"].stages if stage.mandatory]
    assert mandatory == ["truth", "sampling", "calibration", "noise", "latency", "delivery"]


@pytest.mark.parametrize(
    ("keys", "profile", "message"),
    [
        ({"bypass": ["noise"]}, "realistic", "noise stage mandatory, but it is bypassed: listed"),
        (
            {"noise": {"vertical": {"stddev": 0}}},
            "realistic",
            "noise stage mandatory, but it is bypassed: given no",
        ),
        ({"bypass": ["delivery"]}, "basic", "delivery stage mandatory"),
        ({"type": "range", "noise": {}}, "adverse_weather", "environment stage mandatory"),
        ({}, "own.yaml", "saturation stage mandatory, but it is bypassed: meaningless"),
        ({"type": "imu", "noise": {}}, "own.yaml", "dropout stage mandatory"),
        ({}, "realistc", "did you mean 'realistic'"),
        ({}, "bad.yaml", "bad.yaml:2: types.gps: unknown sensor type"),
    ],
)
def test_every_kind_of_bypass_of_a_mandatory_stage_is_refused(bench, keys, profile, message):
    (bench.folder / "own.yaml").write_text("mandatory: [dropout]\ntypes: {gnss: [saturation]}")
    (bench.folder / "bad.yaml").write_text("types:\n  gps: [noise]")
    assert message in bench.error(
        {"e": {}}, {"s": GPS | keys}, fidelity=profile, georeference=PLACE
    )
