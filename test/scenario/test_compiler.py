"""Errors in a scenario, each with its file, line and key."""

import re

import pytest
from gazebo_files import DRIVE, sensor
from scenarios import ROVER

IMU = {"type": "imu", "parent": "e", "rate": 10}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"type": "lidr"}, "s.type: unknown sensor type 'lidr'; did you mean 'lidar'?"),
        ({"parent": "e/wheel"}, "s.parent: in 'e', unknown link 'wheel'; choose from e"),
        ({"rate": True}, "s.rate: should be a valid number, not True"),
        ({"rate": 0}, "s.rate: should be greater than or equal to 0.0001, not 0"),
        ({"pose": {"xyz": [1, 2]}}, "s.pose.xyz: list should have at least 3 items, not 2"),
        ({"pose": {"rpy": [0, 0, 1], "rpy_deg": [0, 0, 1]}}, "give rpy or rpy_deg, not both"),
        (
            {"noise": {"giro": {"stddev": 1}}},
            "noise.giro: unknown channel 'giro'; did you mean 'gyro'?",
        ),
        ({"noise": {"gyro": 0.1}}, "noise.gyro: should be a mapping of keys to values, not 0.1"),
        (
            {"noise": {"gyro": {"stddev": [1, 2]}}},
            "noise.gyro.stddev: should be one value or 3, not 2",
        ),
        (
            {"noise": {"gyro": {"stddev": -1}}},
            "noise.gyro.stddev: should be greater than or equal to 0",
        ),
        ({"noise": {"gyro": {"stddev": 1, "density": 1}}}, "as stddev or as density, not both"),
        ({"noise": {"orientation": {"stddev": 1}}}, "unknown channel 'orientation'"),
        ({"quantization": {"gyro": 0}}, "quantization.gyro: a step must be above 0"),
        ({"saturation": {"gyro": [1, -1]}}, "the first value must be below the second"),
        ({"environment": {"rain": "carbonneau"}}, "s.environment: meaningless for imu"),
        ({"bypass": ["nose"]}, "bypass[0]: unknown value 'nose'; did you mean 'noise'?"),
        ({"topic": "my topic"}, "is not a ROS topic name"),
        ({"topic": "/clock"}, "the topic /clock is already used by ROS"),
        ({"topic": "truth/x"}, "under a name that the world node uses"),
        ({"type": "range", "saturation": {"range": [0, 1]}}, "min_range and max_range set these"),
        ({"type": "range", "rings": 2}, "rings need a fov_deg"),
        ({"type": "range", "max_range": 1e-200}, "too small to compute with"),
        ({"type": "encoder"}, "'e' has no movable joints"),
    ],
)
def test_a_bad_sensor_is_named_with_key_and_cause(bench, keys, message):
    error = bench.error({"e": {}}, {"s": IMU | keys})
    assert re.match(r".*scenario\.yaml:\d+: sensors\.s", error)
    assert message in error


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"version": 2}, "needs a newer bm_sensors"),
        ({"version": "1"}, "should be 1, not '1'"),
        ({"entities": {"my-robot": {}}}, "'my-robot' cannot be part of a ROS topic"),
        ({"entities": {"e": {"shape": {"box": [1, 1, 1], "sphere": 1}}}}, "exactly one of"),
        ({"entities": {"e": {"motion": {"type": "waypoint"}}}}, "did you mean 'waypoints'?"),
        ({"entities": {"e": {"motion": {"type": "constant", "velocty": 1}}}}, "e.motion.velocty: "),
        (
            {"entities": {"e": {"motion": {"type": "drive"}}}},
            "motion: the key 'wheels' is required",
        ),
        ({"entities": {"e": {"urdf": "none.urdf"}}}, "none.urdf"),
        ({"environment": {"rain_mm_h": [[1, 0], [0, 1]]}}, "times must rise"),
        ({"environment": {"humidity": 50}}, "50 is outside 0 to 1"),
        ({"search_paths": ["~nobody_at_all/x"]}, "search_paths[0]: there is no folder"),
        ({"start_time": 2.1e9, "duration": 1e8}, "2038"),
    ],
)
def test_a_bad_world_is_named_with_key_and_cause(bench, top, message):
    assert message in bench.error(**top)


def test_independent_errors_are_reported_together(bench):
    error = bench.error({"e": {"pos": 1}}, {"a": IMU | {"rat": 1}, "b": IMU | {"rate": "x"}})
    assert len(error.splitlines()) == 3


@pytest.mark.parametrize(
    ("robot", "top", "message"),
    [
        (
            {"urdf": None, "urfd": "rover.urdf"},
            {},
            "r.urfd: unknown key 'urfd'; did you mean 'urdf'?",
        ),
        ({}, {"search_path": []}, "unknown key 'search_path'; did you mean 'search_paths'?"),
        ({"controllers": 5}, {}, "entities.r.controllers"),
        ({"motion": 5}, {}, "entities.r.motion: should be a mapping"),
        ({"joints": 5}, {}, "entities.r.joints: should be a mapping"),
        ({"tf": []}, {}, "entities.r.tf: should be a mapping"),
        ({}, {"environment": 5}, "environment: should be a mapping"),
        ({}, {"georeference": 5}, "georeference: should be a mapping"),
        ({}, {"sensors": [1]}, "sensors: should be a mapping"),
        ({}, {"sensors": {"s": 5}}, "sensors.s: should be a mapping"),
    ],
)
def test_a_bad_key_beside_an_import_is_named_though_it_is_validated_later(
    bench, robot, top, message
):
    gazebo = DRIVE + sensor("navsat")
    (bench.folder / "rover.urdf").write_text(ROVER.replace("</robot>", gazebo + "</robot>"))
    entity = {"urdf": "rover.urdf", "import_sensors": True} | robot
    assert message in bench.error({"r": entity}, **top)
