import pytest
from scenarios import PLACE, ROOT, drive

pytestmark = pytest.mark.requirement("SENSOR-037")
GPS = {
    "type": "gnss",
    "parent": "e",
    "rate": 1,
    "calibration": {"revision": "a"},
    "noise": {"horizontal": {"stddev": 1}, "vertical": {"stddev": 1}},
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


IMU = {
    "type": "imu",
    "saturation": {"gyro": [-9, 9]},
    "noise": {"gyro": {"density": 1e-4}, "accel": {"stddev": 0.01}},
}
RGBD = {"type": "camera", "outputs": ["color", "depth"], "width": 8, "height": 8, "noise": {}}


def imu(**noise):
    return IMU | {"noise": IMU["noise"] | noise}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (imu(gyro={}), "gyro has no noise; give noise.gyro a stddev of at least 5e-06 rad/s"),
        (imu(gyro={"stddev": 0}), "gyro has no noise"),
        (imu(gyro={"turn_on_stddev": 0.01}), "gyro has no noise"),
        (imu(gyro={"stddev": 1e-7}), "gyro has a standard deviation of only 1e-07;"),
        (imu(accel={"stddev": [0.1, 0.1, 0]}), "accel has no noise on one axis"),
        (IMU | {"orientation": True}, "orientation has no noise"),
        (IMU | {"latency": {"mean": 1e-9}}, "needs a latency of at least"),
        (RGBD | {"photon_noise": {}}, "depth has no noise"),
        (RGBD | {"photon_noise": {}, "depth_noise": {"holes_deg": [80, 85]}}, "depth has no noise"),
        (RGBD | {"depth_noise": {"proportional": 0.01}}, "color has no noise"),
        ({"type": "lidar", "noise": {"intensity": {"stddev": 1}}}, "range has no noise"),
        ({"type": "range", "noise": {}, "range_noise": {"proportional": 1e-7}}, "range has a st"),
        ({"velocity": True}, "velocity has no noise"),
    ],
)
def test_realistic_refuses_a_token_error_that_a_list_of_stages_accepts(bench, keys, message):
    scenario = {"entities": {"e": {}}, "sensors": {"s": GPS | keys}, "georeference": PLACE}
    assert message in bench.error(**scenario, fidelity="realistic")
    stored = ROOT / "test/releases/0ddc204/config/fidelity/realistic.yaml"
    assert not bench.simulation(**scenario, fidelity=str(stored)).capabilities()["s"].ideal


@pytest.mark.parametrize(
    ("keys", "passes"),
    [
        ({}, False),
        ({"slip": {"dry": 1e-7}}, False),
        ({"odometry": {"radius": 0.05}}, False),
        ({"slip": {}}, True),
        ({"odometry": {"radius": 0.0501}}, False),
        ({"odometry": {"separation": 0.41}}, False),  # exact on a straight
        ({"odometry": {"radius": 0.051, "separation": 0.408}}, False),  # exact in a turn
        ({"odometry": {"radius": 0.051}}, True),
        ({"controller": {"radius": 0.051}}, True),
        ({"controller": {"radius": 0.051}, "odometry": {"calibrated": True}}, False),
    ],
)
def test_realistic_needs_odometry_that_drifts(bench, keys, passes):
    scenario = {"entities": {"r": {"motion": drive(**keys)}}, "fidelity": "realistic"}
    if passes:
        assert bench.simulation(**scenario).true_state("r")
    else:
        assert "entities.r.motion: fidelity 'realistic' needs odometry" in bench.error(**scenario)
