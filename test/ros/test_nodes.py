"""Single nodes, and launch."""

import shutil
from importlib.util import find_spec

import pytest
from ros_clients import LATCHED
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

pytestmark = pytest.mark.live
IMUS = {name: {"type": "imu", "parent": "r", "rate": 50} for name in ("a", "b")}


def test_single_nodes_take_namespaces_and_remapping_and_start_in_any_order(bench, client):
    path, space = bench.write({"r": {}}, IMUS, duration=1), "__ns:=/lab"
    first, second = client.listen("/lab/renamed", Imu), client.listen("/lab/b", Imu)
    early = client.start_node(
        "sensor", space, "a:=renamed", "__node:=front", scenario=path, sensor="a"
    )
    client.until(lambda: ("front", "/lab") in client.node.get_node_names_and_namespaces())
    world = client.start_node(
        "world", space, scenario=path, wait_for="[renamed, b]", real_time_factor=0
    )
    stranger = client.start_node("sensor", space, scenario=path, sensor="b", set="seed=5")
    assert "differ from the world's" in client.finish(stranger, 1)
    assert not first
    late = client.start_node("sensor", space, scenario=path, sensor="b")
    for process in (world, early, late):
        client.finish(process)
    assert len(first) == len(second) == 50


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({}, "the key 'sensor' is required"), ({"sensor": "imuu"}, "did you mean 'imu'?")],
)
def test_a_sensor_node_names_its_bad_parameter(client, parameters, cause):
    assert cause in client.finish(client.start_node("sensor", **parameters), 2)


@pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")), reason="needs ros2 launch"
)
@pytest.mark.parametrize("isolated", ["false", "true"])
def test_ros2_launch_runs_a_scenario(bench, client, isolated):
    heard, path = client.listen("/lab/a", Imu), bench.write({"r": {}}, IMUS, name="my: scène.yaml")
    arguments = [f"scenario:={path}", f"isolated:={isolated}", "namespace:=lab"]
    arguments += ["wait_for:=[a]", "set:=['step=0.02']", "seed:=3", "paused:=false"]
    static = client.listen("/lab/tf_static", TFMessage, LATCHED)
    process = client.spawn("ros2", "launch", "bm_sensors", "sim.launch.py", *arguments)
    client.until(lambda: len(heard) > 20 and static)
    assert "finished cleanly" in client.interrupt(process)
