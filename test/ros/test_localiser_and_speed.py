"""`--initial-pose`, and a real-time factor that changes during the run."""

import math

import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from scenarios import drive
from sensor_msgs.msg import Imu
from simulation_interfaces.srv import SetEntityState

pytestmark = pytest.mark.live


def ask(client, kind, name, request):
    service = client.node.create_client(kind, name)
    client.until(service.service_is_ready)
    future = service.call_async(request)
    client.until(future.done)
    return future.result()


def planar(message):
    position, turn = message.pose.pose.position, message.pose.pose.orientation
    return position.x, position.y, 2 * math.atan2(turn.z, turn.w)


@pytest.mark.parametrize(
    ("origin", "start", "moved"),
    [("world", (1, 2, math.pi / 2), (1, 5, 0)), ("start", (0, 0, 0), (3, 0, -math.pi / 2))],
)
def test_the_localiser_is_told_of_the_start_a_teleport_and_a_reset(
    bench, client, origin, start, moved
):
    rover = {"urdf": "rover.urdf", "motion": drive()}
    entities = {"a": rover | {"pose": {"xyz": [1, 2, 0], "rpy": [0, 0, math.pi / 2]}}}
    entities["b"] = rover | {"pose": {"xyz": [9, 9, 0]}, "motion": drive((0, 0.5, 0))}
    path = bench.write(entities, {"imu": {"type": "imu", "parent": "a", "rate": 10}})
    imu = client.listen("/imu", Imu)
    process = client.start("run", path, "--initial-pose", origin, "--real-time-factor", 2)
    client.until(lambda: len(imu) > 5)
    told, driven = (client.listen(f"/{n}/initialpose", PoseWithCovarianceStamped) for n in "ab")
    client.until(lambda: told)
    request = SetEntityState.Request(entity="a")
    request.state.pose.position.x, request.state.pose.position.y = 1.0, 5.0
    ask(client, SetEntityState, "/set_entity_state", request)
    client.until(lambda: len(told) == 2)
    assert not driven, "a late subscriber must not learn where a robot has driven to"
    assert client.call("/world/reset")
    client.until(lambda: len(told) == 3 and driven)
    client.interrupt(process)
    assert [planar(each) for each in told] == [
        pytest.approx(pose, abs=1e-9) for pose in (start, moved, start)
    ]
    assert {each.header.frame_id for each in told} == {"map"}


@pytest.mark.parametrize("layout", [[], ["--isolated"]])
def test_the_real_time_factor_changes_live_and_no_message_is_lost(bench, client, layout):
    def set_factor(value):
        parameter = Parameter("real_time_factor", value=value).to_parameter_msg()
        request = SetParameters.Request(parameters=[parameter])
        return ask(client, SetParameters, "/world/set_parameters", request).results[0]

    # At the first factor, the run would take hours.
    path = bench.write({"r": {}}, {"imu": {"type": "imu", "parent": "r", "rate": 10}}, duration=3)
    heard = client.listen("/imu", Imu)
    process = client.start("run", path, "--real-time-factor", 1e-4, "--wait-for", "/imu", *layout)
    assert "real_time_factor" in set_factor(-1.0).reason
    assert not set_factor("fast").successful
    assert set_factor(0.5).successful
    client.until(lambda: len(heard) > 1)
    assert set_factor(1e-3).successful
    assert set_factor(0).successful
    client.finish(process)
    assert len(heard) == 30
