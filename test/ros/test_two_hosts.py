"""The world and its sensor nodes in two network namespaces that share only a veth pair."""

import shlex
import shutil
import subprocess
import sys

import pytest
from scenarios import PLACE, ROOT, busy_world, every_sensor

from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.live
UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--mount", "--ipc"]


def node(kind, **parameters):
    words = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    code = f"from bm_sensors.cli.start import {kind}_node; {kind}_node()"
    return shlex.join([sys.executable, "-c", code, "--ros-args", *words])


def test_two_hosts_give_the_bytes_of_one(bench, client):
    trial = [
        *UNSHARE,
        "sh",
        "-c",
        "ip link add near type veth peer name far && mount -t tmpfs none /dev/shm",
    ]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("cannot make network namespaces with a veth pair")
    folder, sensors = bench.folder, {name: every_sensor()[name] for name in ("wheels", "cloud")}
    path = bench.write(busy_world(), sensors, duration=1.5, georeference=PLACE)
    record(compile_scenario(path), folder / "one")

    key, copy = folder / "world.key", folder / "copy.key"
    world = node("world", scenario=path, key_file=key, record=folder / "two", real_time_factor=0)
    (folder / "world.sh").write_text(world)
    nodes = [node("sensor", scenario=path, key_file=copy, sensor=name) for name in sensors]
    key, copy = shlex.quote(str(key)), shlex.quote(str(copy))
    lines = [f"{line} &" for line in nodes]
    lines += [f"until [ -s {key} ]; do sleep 0.1; done", f"cp {key} {copy}", "wait"]
    (folder / "sensors.sh").write_text("\n".join(lines))

    # Discovery by multicast, which cannot leave the two namespaces.
    reach = ["env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "ROS_LOCALHOST_ONLY=0"]
    hosts = client.spawn(*UNSHARE, *reach, "sh", ROOT / "test" / "ros" / "two_hosts.sh", folder)
    assert "error" not in client.finish(hosts)
    for bag in ("measurements/measurements.mcap", "truth/truth.mcap"):
        assert (folder / "two" / bag).read_bytes() == (folder / "one" / bag).read_bytes()
    received = int((folder / "traffic").read_text().partition("near:")[2].split()[0])
    assert received > (folder / "one" / "measurements" / "measurements.mcap").stat().st_size / 2
