import numpy as np
import pytest
from scenarios import G, drive
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.requirement("SENSOR-018")
IMU = {"type": "imu", "rate": 200}


def constant(**keys):
    return {"motion": {"type": "constant", **keys}}


@pytest.mark.parametrize(
    ("carrier", "mount", "expected"),
    [
        pytest.param({}, {}, (0, 0, G), id="level"),
        pytest.param({}, {"rpy_deg": [90, 0, 0]}, (0, G, 0), id="rolled"),
        pytest.param({}, {"rpy_deg": [0, 30, 0]}, (-4.903325, 0, 8.492808), id="pitched"),
        pytest.param(constant(acceleration=[0, 0, -G]), {}, (0, 0, 0), id="free fall"),
        pytest.param(constant(acceleration=[0, 0, 1]), {}, (0, 0, G + 1), id="lift"),
        pytest.param(
            constant(velocity=[2, 0, 0], angular_velocity=[0, 0, 0.5]),
            {},
            (0, 1, G),
            id="left turn",
        ),
        pytest.param(
            constant(angular_velocity=[0, 0, 2]), {"xyz": [0.5, 0, 0]}, (-2, 0, G), id="lever"
        ),
        pytest.param(
            {"pose": {"xyz": [100, 200, 0]}, "motion": drive()}, {}, (0, 0, G), id="start"
        ),
    ],
)
def test_specific_force_in_every_sample(bench, carrier, mount, expected):
    found = bench.one(IMU | {"pose": mount}, carrier)
    assert len(found) == 200
    assert np.allclose(found.accel, expected, atol=1e-6)


def test_angular_acceleration_acts_on_the_lever_arm(bench):
    carrier = {"motion": drive((0, 0, 3), max_angular_acceleration=1)}
    found = bench.one(IMU | {"pose": {"xyz": [0.5, 0, 0]}}, carrier, duration=2.5)
    assert np.allclose(found.gyro[400], (0, 0, 2))
    assert np.allclose(found.accel[400], (-2, 0.5, G))


def test_a_commanded_speed_shows_as_acceleration(bench):
    carrier = {"motion": drive((0.5, 1, 0), max_acceleration=0.5)}
    forward = bench.one(IMU, carrier, duration=3).accel[:, 0]
    assert np.allclose(forward[101:500], 0.5)
    assert forward.sum() / 200 == pytest.approx(1.0)


@pytest.mark.requirement("SENSOR-029")
def test_gravity_follows_its_timeline(bench):
    found = bench.one(IMU, environment={"gravity": [[0.2025, 1], [0.7025, 3]]})
    assert np.allclose(found.accel[:, 2], np.interp(found.stamp / 1e9, (0.2025, 0.7025), (1, 3)))


def test_orientation_is_optional_and_takes_its_own_errors(bench):
    carrier = {"pose": {"rpy": [0.1, -0.4, 2]}}
    assert "quaternion" not in bench.one(IMU, carrier)[0].values
    sensor = IMU | {"orientation": True, "calibration": {"bias": {"orientation": [0, 0, 0.5]}}}
    found = Rotation.from_quat(bench.one(sensor, carrier).quaternion)
    assert np.allclose(found.as_euler("xyz"), (0.1, -0.4, 2.5))
