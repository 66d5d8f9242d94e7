"""The shipped scenarios against what Nav2, slam_toolbox and robot_localization expect.

The expected names and policies are those of the stacks' stock parameters and subscribers.
"""

import numpy as np
import pytest
from bag_messages import decoded, nanoseconds
from scenarios import ROOT

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import parse_override


def recorded(folder, stack):
    script = "entities.robot.motion.commands=[{t: 0, linear: 0.3, angular: 0.2}]"
    overrides = map(parse_override, ["duration=1", script])
    scenario = compile_scenario(ROOT / "config" / f"{stack}.yaml", overrides, threads=1)
    assert not scenario.warnings
    record(scenario, folder / "out")
    messages = decoded(folder / "out" / "measurements")
    edges = [e for topic in ("/tf", "/tf_static") for m in messages[topic] for e in m.transforms]
    pairs = {(edge.child_frame_id, edge.header.frame_id) for edge in edges}
    assert len(dict(pairs)) == len(pairs), "a frame has two parents"
    return messages, dict(pairs)


def chain(parents, frame):
    return [frame, *chain(parents, parents[frame])] if frame in parents else [frame]


@pytest.mark.slow
def test_nav2_and_slam_toolbox(tmp_path):
    messages, parents = recorded(tmp_path, "nav2")
    scan, odometry = messages["/scan"][0], messages["/odom"]
    # Nothing is above odom, which is slam_toolbox's to place.
    assert chain(parents, scan.header.frame_id)[1:] == ["base_link", "base_footprint", "odom"]
    assert {(m.header.frame_id, m.child_frame_id) for m in odometry} == {("odom", "base_footprint")}
    stamps = [
        nanoseconds(edge.header.stamp)
        for message in messages["/tf"]
        for edge in message.transforms
        if edge.header.frame_id == "odom"
    ]
    assert np.diff(stamps).max() < 0.1e9 / 2  # half the tightest transform_tolerance
    count = round((scan.angle_max - scan.angle_min) / scan.angle_increment) + 1
    assert {len(m.ranges) for m in messages["/scan"]} == {count}
    assert scan.range_max >= 20  # slam_toolbox's max_laser_range
    assert 0.22 < min(scan.ranges) < 5  # it sees the room, and nothing within robot_radius


def test_robot_localization(tmp_path):
    messages, parents = recorded(tmp_path, "robot_localization")
    imu, fix, wheel = (
        messages[topic][-1] for topic in ("/imu/data", "/gps/fix", "/odometry/wheel")
    )
    # The filter sends odom -> base_link, so base_link must be the top.
    assert {chain(parents, m.header.frame_id)[-1] for m in (imu, fix)} == {"base_link"}
    assert (wheel.header.frame_id, wheel.child_frame_id) == ("odom", "base_link")
    covariances = (
        *(imu.orientation_covariance, imu.angular_velocity_covariance),
        *(imu.linear_acceleration_covariance, fix.position_covariance, wheel.twist.covariance),
    )
    for entries in covariances:
        assert (np.diag(np.reshape(entries, (int(len(entries) ** 0.5), -1))) > 0).all()
    assert imu.linear_acceleration.z == pytest.approx(9.81, abs=0.1)
    assert fix.status.status >= 0
