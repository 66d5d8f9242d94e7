import numpy as np
import pytest
from scenarios import ROOT, G, box, drive, read_bag
from scipy import signal

from bm_sensors.core.random import RandomKey
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.pipeline.low_pass import LowPass
from bm_sensors.pipeline.noise import Noise
from bm_sensors.pipeline.sensor import Channel
from bm_sensors.pipeline.settings import NoiseSettings
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-018")
IMU = {"type": "imu", "rate": 200}
SPINNING = {"motion": {"type": "constant", "angular_velocity": [0, 0, 2]}}
CALIBRATIONS = ROOT.parent / "shared" / "data" / "calib"
KALIBR = """accelerometer_noise_density: 2e-3
accelerometer_random_walk: 3e-3
gyroscope_noise_density: 1e-3
gyroscope_random_walk: 2e-5
"""


def noise(rate, count, axes=3, seed=0, **terms):
    made = Noise(NoiseSettings(**terms), Channel("c", "", axes), 1 / rate, RandomKey((seed,)))
    return made.add(np.zeros((count, axes)), 0), made.variance


def settings_of(bench, sensor):
    path = bench.write({"e": {}}, {"s": {"parent": "e", **sensor}})
    return compile_scenario(path, threads=1).sensors["s"].settings


def test_flicker_has_the_flat_allan_deviation_of_ieee_952():
    allantools = pytest.importorskip("allantools")
    values, _ = noise(10, 100_000, bias_instability=1.0)
    curves = [allantools.oadev(axis, 10, "freq", [1, 3, 10, 30, 100])[1] for axis in values.T]
    assert np.allclose(np.mean(curves, 0), 0.664, rtol=0.1)


def test_a_turn_on_bias_is_constant_and_differs_by_seed():
    values, variance = noise(10, 1200, axes=500, turn_on_stddev=2.0)
    assert (values == values[0]).all() and not variance.any()
    assert values[0].std() == pytest.approx(2, rel=5 / 1000**0.5)
    assert (noise(10, 1, axes=500, seed=1, turn_on_stddev=2.0)[0] != values[0]).all()


def test_filtered_noise_keeps_its_density_and_states_its_variance():
    values, variance = noise(400, 40_000, density=0.01, bandwidth_hz=20.0)
    assert np.allclose(variance, 0.01**2 * 2 * 1.1107 * 20, rtol=0.03)  # the noise bandwidth
    assert np.allclose(values.var(0), variance, rtol=0.1)
    assert values.reshape(-1, 400, 3).mean(1).std() == pytest.approx(0.01, rel=0.2)


def test_the_filter_is_scipys_butterworth():
    times = np.arange(300) / 1000
    rows = np.sin(90 * times) + (times > 0.1)
    expected = signal.lsim(signal.butter(2, 2 * np.pi * 30, analog=True), rows, times)[1]
    assert np.allclose(LowPass(30, 0.001)(rows[:, None])[:, 0], expected)


@pytest.mark.parametrize(("hz", "gain"), [(2, 1), (20, 0.5**0.5), (60, 82**-0.5)])
@pytest.mark.parametrize("averaged", [False, True])
def test_bandwidth_acts_before_sampling(bench, hz, gain, averaged):
    """Gravity turns at `hz` in a rolling IMU. At 100 samples a second, 60 Hz is aliased."""
    rolling = {"motion": {"type": "constant", "angular_velocity": [2 * np.pi * hz, 0, 0]}}
    sensor = {"type": "imu", "rate": 100, "accel": {"bandwidth_hz": 20}}
    found = bench.one(sensor | {"integration_time": 0.01 * averaged}, rolling, duration=0.5)
    gain *= np.sinc(hz / 100) if averaged else 1
    assert np.allclose(np.linalg.norm(found.accel[30:], axis=1), G * gain, rtol=0.03)


@pytest.mark.parametrize("bandwidth", [15, 330])
def test_a_filtered_impact_keeps_its_change_of_velocity(bench, bandwidth):
    rover = {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0), max_acceleration=1)}
    others = {"crate": box((0.4, 1, 1), (0.75, 0, 0.5))}
    found = bench.one(IMU | {"accel": {"bandwidth_hz": bandwidth}}, rover, others, duration=1.5)
    speed = found.accel[:, 0].cumsum() / 200
    assert speed.max() == pytest.approx(0.5, abs=0.02)
    assert speed[-1] == pytest.approx(0, abs=0.02)


def test_cross_axis_and_g_sensitivity(bench):
    matrix = [[1, 0, 0.01], [0, 1, -0.02], [0, 0, 1.1]]
    gyro = {"matrix": matrix, "g_sensitivity": [[0, 0, 1e-3], [0, 0, 0], [0, 0, 0]]}
    sensor = IMU | {"gyro": gyro, "accel": {"matrix": matrix}}
    found = bench.one(sensor, SPINNING, duration=0.1)
    assert np.allclose(found.gyro, (0.02 + 1e-3 * G, -0.04, 2.2))
    assert np.allclose(found.accel, (0.01 * G, -0.02 * G, 1.1 * G))
    bypassed = bench.one(sensor | {"bypass": ["calibration"]}, SPINNING, duration=0.1)
    assert np.allclose(bypassed.gyro, (0, 0, 2))


def test_each_unit_draws_its_own_fixed_errors(bench):
    unit = IMU | {"parent": "e", "accel": {"scale_stddev": 0.01, "cross_axis_stddev": 0.03}}
    found = bench.run({"e": {}}, {f"s{i}": unit for i in range(100)}, duration=0.01)
    spread = np.std([samples.accel[0] for samples in found.values()], 0) / G
    assert np.allclose(spread, (0.03, 0.03, 0.01), rtol=5 / 200**0.5)


@pytest.mark.requirement("SENSOR-029")
def test_bias_and_scale_follow_the_air_and_the_warm_up(bench):
    sensor = IMU | {"gyro": {"temperature_drift": [1e-3, 0, 0], "temperature_scale_ppm": 500}}
    air = {"temperature_c": [[0, 10], [1, 30]]}
    found = bench.one(sensor | {"thermal": {"reference_c": 25}}, SPINNING, environment=air)
    above = 10 + 20 * found.stamp / 1e9 - 25
    assert np.allclose(found.gyro[:, 0], 1e-3 * above)
    assert np.allclose(found.gyro[:, 2], 2 * (1 + 5e-4 * above))
    found = bench.one(sensor | {"thermal": {"self_heating": 8, "time_constant": 0.5}})
    assert np.allclose(found.gyro[:, 0], 8e-3 * -np.expm1(-found.stamp / 0.5e9))
    report = bench.simulation({"e": {}}, {"s": sensor | {"parent": "e"}}).capabilities()["s"]
    assert report.environment_dependencies == ("gravity", "temperature_c")


def test_a_heading_starts_at_zero_and_drifts(bench):
    sensor = IMU | {"orientation": True, "heading": {"reference": "start", "drift_rate": 0.1}}
    found = bench.one(sensor, {"pose": {"rpy": [0.2, 0, 2]}})
    assert np.allclose(found.orientation[:, 2], 0.1 * found.stamp / 1e9)
    assert np.allclose(found.orientation[:, 0], 0.2)


@pytest.mark.parametrize(
    ("latitude", "gravity"), [(0, 9.7803253), (45, 9.8061978), (90, 9.8321849)]
)
def test_the_earth_turns_and_pulls_as_wgs_84_says(bench, latitude, gravity):
    place = {"latitude_deg": latitude, "longitude_deg": 10, "altitude": 400}
    eastward = {
        "pose": {"xyz": [0, 0, 600]},
        "motion": {"type": "constant", "velocity": [50, 0, 0]},
    }
    sensor = IMU | {"earth_rate": True, "gravity": "wgs84"}
    found = bench.one(sensor, eastward, georeference=place, duration=0.05)
    north, up = (
        7.292115e-5 * np.cos(np.radians(latitude)),
        7.292115e-5 * np.sin(np.radians(latitude)),
    )
    assert np.allclose(found.gyro, (0, north, up), atol=1e-12)
    # Going east, it is pushed left to stay straight, and is lighter (Eötvös).
    expected = (0, 100 * up, gravity - 3.086e-3 - 100 * north)
    assert np.allclose(found.accel, expected, rtol=0, atol=1e-7)


def test_the_true_biases_go_to_truth_and_nowhere_else(bench):
    slow = {"turn_on_stddev": 0.1, "random_walk": 0.1, "bias_instability": 0.1}
    sensor = IMU | {"parent": "e", "noise": {"gyro": slow, "accel": slow}}
    sensor |= {"calibration": {"bias": {"gyro": 0.5}}, "accel": {"temperature_drift": 0.1}}
    path = bench.write({"e": {}}, {"s": sensor | {"thermal": {"reference_c": 0}}}, duration=0.2)
    record(compile_scenario(path, threads=1), bench.folder / "out")
    public, truth = (read_bag(bench.folder / "out" / bag) for bag in ("measurements", "truth"))
    assert not [topic for topic in public if "bias" in topic]
    assert len(public["/s"]) == 40
    for pair in zip(public["/s"], truth["/truth/s/bias"], strict=True):
        read, bias = (codec_in_use().deserialize(data, "sensor_msgs/msg/Imu") for _, data in pair)
        assert read.header == bias.header
        assert read.angular_velocity.y == pytest.approx(bias.angular_velocity.y)
        assert read.linear_acceleration.z == pytest.approx(G + bias.linear_acceleration.z)


def test_a_noise_file_overrides_the_device_and_yields_to_the_scenario(bench):
    (bench.folder / "imu.yaml").write_text(KALIBR + "update_rate: 100\nrostopic: /imu0\n")
    own = {"calibration": {"file": "imu.yaml"}, "noise": {"accel": {"stddev": 0.5}}}
    found = settings_of(bench, {"device": "bmi088", **own})
    assert (found.rate, found.calibration.revision) == (100, "imu.yaml")
    assert (found.noise["gyro"].density, found.gyro.bandwidth_hz) == ([1e-3], 47)
    assert (found.noise["accel"].density, found.noise["accel"].stddev) == (None, [0.5])


def test_kalibrs_result_gives_matrices_and_a_mount(bench):
    lines = [
        *KALIBR.splitlines(),
        "T_i_b: [[0, 1, 0, 0], [-1, 0, 0, 0.5], [0, 0, 1, 0], [0, 0, 0, 1]]",
        "accelerometers: {M: [[1.01, 0, 0], [0.02, 1, 0], [0, 0, 1]]}",
    ]
    (bench.folder / "imu.yaml").write_text("\n  ".join(["%YAML:1.0\nimu0:", *lines]))
    found = settings_of(bench, {"device": "bmi088", "calibration": {"file": "imu.yaml"}})
    assert np.allclose((*found.pose.xyz, *found.pose.rpy), (0.5, 0, 0, 0, 0, np.pi / 2))
    assert (found.accel.matrix[1], found.accel.scale_stddev) == ([0.02, 1, 0], 0)
    other = IMU | {"parent": "e", "calibration": {"file": "imu.yaml", "entry": "imu1"}}
    assert "unknown entry 'imu1'" in bench.error({"e": {}}, {"s": other})


def test_a_euroc_file_gives_its_rate_and_mount(bench):
    matrix = "T_BS: {cols: 4, rows: 4, data: [1, 0, 0, 0.2, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]}"
    (bench.folder / "sensor.yaml").write_text(f"sensor_type: imu\n{matrix}\nrate_hz: 250\n{KALIBR}")
    found = settings_of(bench, {"type": "imu", "calibration": {"file": "sensor.yaml"}})
    assert (found.rate, found.pose.xyz) == (250, [0.2, 0, 0])
    assert (found.noise["gyro"].density, found.noise["accel"].random_walk) == ([1e-3], [3e-3])


@pytest.mark.skipif(not CALIBRATIONS.is_dir(), reason="no third-party files")
@pytest.mark.parametrize(
    ("file", "rate", "density", "walk"),
    [
        ("euroc_sensor_yaml/mav0/imu0/sensor.yaml", 200, 1.6968e-4, 3e-3),
        ("kalibr_imu_allan/imu.yaml", 400, 1.908736e-4, 9.079971e-5),
    ],
)
def test_real_noise_files_load(bench, file, rate, density, walk):
    found = settings_of(bench, {"type": "imu", "calibration": {"file": str(CALIBRATIONS / file)}})
    figures = (found.rate, *found.noise["gyro"].density, *found.noise["accel"].random_walk)
    assert figures == pytest.approx((rate, density, walk))


@pytest.mark.parametrize(
    ("keys", "text", "expected"),
    [
        ({}, KALIBR.replace("2e-5", "-1"), "imu.yaml:4: gyroscope_random_walk: should be a number"),
        ({}, KALIBR.partition("\n")[2], "'accelerometer_noise_density' is required"),
        ({}, "sensor_type: camera", "describes a camera"),
        ({}, "", "an IMU noise file is a mapping"),
        ({}, KALIBR + "T_BS: [1, 2]", "4 × 4 matrix"),
        ({"earth_rate": True}, KALIBR, "earth_rate: this needs the scenario's georeference"),
        ({"gravity": "wgs84"}, KALIBR, "gravity: this needs the scenario's georeference"),
        ({"heading": {"drift_rate": 1}}, KALIBR, "heading needs orientation"),
        ({"thermal": {"self_heating": 1}}, KALIBR, "thermal needs a temperature term"),
        ({"gyro": {"matrix": [[0, 0, 0]] * 3}}, KALIBR, "gyro.matrix: this erases an axis"),
    ],
)
def test_errors_name_their_cause(bench, keys, text, expected):
    (bench.folder / "imu.yaml").write_text(text)
    sensor = IMU | {"parent": "e", "calibration": {"file": "imu.yaml"}, **keys}
    assert expected in bench.error({"e": {}}, {"s": sensor})


def test_a_catalogue_imu_is_biased_by_a_steady_temperature(bench):
    sensor = {"device": "bmi088", "bypass": ["noise", "quantization"]}
    cold, room, hot = (
        bench.one(sensor, environment={"temperature_c": celsius}, duration=0.01).gyro[0]
        for celsius in (5, 25, 65)
    )
    assert np.abs(hot - room).max() > 1e-3
    assert hot - room == pytest.approx(2 * (room - cold))
