"""Single nodes, launch, and what happens when a process dies."""

import json
import os
import shutil
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from scenarios import read_bag
from sensor_msgs.msg import Imu

from bm_sensors.core.errors import InputError
from bm_sensors.core.settings import validate
from bm_sensors.ros.launching import ARGUMENTS, plan
from bm_sensors.ros.options import WorldParameters

pytestmark = pytest.mark.live
IMUS = {name: {"type": "imu", "parent": "r", "rate": 50} for name in ("a", "b")}
DEFAULTS = {name: default for name, (default, _) in ARGUMENTS.items()}


def node(client, kind, *remaps, **parameters):
    words = [word for remap in remaps for word in ("-r", remap)]
    words += [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    code = f"from bm_sensors.ros.entry import {kind}_main; {kind}_main()"
    return client.spawn(sys.executable, "-c", code, "--ros-args", *words)


def children(process):
    """By sensor, the ids of a run's own child processes."""
    ids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {Path(f"/proc/{i}/cmdline").read_text().split(":=")[-1].strip("\0"): int(i) for i in ids}


def alive(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_single_nodes_take_namespaces_and_remapping_and_start_in_any_order(bench, client):
    path, space = bench.write({"r": {}}, IMUS, duration=1), "__ns:=/lab"
    first, second = client.listen("/lab/renamed", Imu), client.listen("/lab/b", Imu)
    early = node(client, "sensor", space, "a:=renamed", "__node:=front", scenario=path, sensor="a")
    client.until(lambda: ("front", "/lab") in client.node.get_node_names_and_namespaces())
    world = node(client, "world", space, scenario=path, wait_for="[renamed, b]", real_time_factor=0)
    stranger = node(client, "sensor", space, scenario=path, sensor="b", set="seed=5")
    assert "differ from the world's" in client.finish(stranger, 1)
    assert not first
    late = node(client, "sensor", space, scenario=path, sensor="b")
    for process in (world, early, late):
        client.finish(process)
    assert len(first) == len(second) == 50


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({}, "the key 'sensor' is required"), ({"sensor": "imuu"}, "did you mean 'imu'?")],
)
def test_a_sensor_node_names_its_bad_parameter(client, parameters, cause):
    assert cause in client.finish(node(client, "sensor", **parameters), 2)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_rest_go_on_without_a_dead_sensor(bench, client, fate):
    survivor, diagnostics = client.listen("/a", Imu), client.listen("/diagnostics", DiagnosticArray)
    path, out = bench.write({"r": {}}, IMUS), bench.folder / "out"
    process = client.start("run", path, "--isolated", "--sensor-timeout", 3, "--record", out)
    client.until(lambda: survivor)
    ids = children(process)
    os.kill(ids["b"], fate)
    client.until(lambda: diagnostics and diagnostics[-1].status[2].message.startswith("dead"))
    count = len(survivor)
    client.until(lambda: len(survivor) > count + 20)
    assert "the sensor 'b' is dead" in client.interrupt(process, 1)
    assert not any(map(alive, ids.values()))
    assert not json.loads((out / "manifest.json").read_text())["finished"]
    assert len(read_bag(out / "measurements")["/a"]) > count


@pytest.mark.parametrize("killed", [False, True], ids=["ctrl-c", "killed"])
def test_no_process_outlives_the_world(bench, client, killed):
    heard, out = client.listen("/a", Imu), bench.folder / "out"
    process = client.start(
        "run", bench.write({"r": {}}, IMUS), "--isolated", "--record", out, "--wait-for", "a"
    )
    client.until(lambda: len(heard) > 5)
    ids = children(process)
    assert set(ids) == {"a", "b"}
    if killed:
        process.kill()
    else:
        assert "ERROR" not in client.interrupt(process)
        assert len(read_bag(out / "measurements")["/a"]) == len(heard)
    client.until(lambda: not any(map(alive, ids.values())), patience=20)


def test_launch_arguments_become_valid_parameters_of_the_world_node():
    assert validate(WorldParameters, plan(DEFAULTS).world_parameters).layout == "composed"
    assert plan(DEFAULTS).rviz_arguments is None
    given = {
        "scenario": "a b.yaml",
        "isolated": "True",
        "truth": "open",
        "rviz": "true",
        "namespace": "x",
    }
    wanted = plan(DEFAULTS | given)
    parameters = validate(WorldParameters, wanted.world_parameters)
    assert (parameters.scenario, parameters.layout, parameters.truth) == (
        "a b.yaml",
        "isolated",
        "open",
    )
    assert wanted.namespace == "x"
    assert Path(wanted.rviz_arguments[1]).is_file()
    with pytest.raises(InputError, match="isolated:=yes: should be true or false"):
        plan(DEFAULTS | {"isolated": "yes"})


@pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")), reason="needs ros2 launch"
)
@pytest.mark.parametrize("isolated", ["false", "true"])
def test_ros2_launch_runs_a_scenario(bench, client, isolated):
    heard, path = client.listen("/lab/a", Imu), bench.write({"r": {}}, IMUS, name="my: scène.yaml")
    arguments = [f"scenario:={path}", f"isolated:={isolated}", "namespace:=lab"]
    process = client.spawn("ros2", "launch", "bm_sensors", "sim.launch.py", *arguments)
    client.until(lambda: len(heard) > 20)
    assert "finished cleanly" in client.interrupt(process)
