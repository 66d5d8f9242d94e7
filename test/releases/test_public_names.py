"""Every name that the user docs of release 0ddc204 show still works.

`0ddc204/names.json` lists that release's names; `public_names.py` says how it was made.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from releases.public_names import KINDS
from scenarios import box, drive, wall

from bm_sensors.simulation import Capability, Contact, Measurement, Quality, Simulation, State

RELEASE = Path(__file__).parent / "0ddc204"


def lacking(thing, names):
    return [name for name in names.split() if not hasattr(thing, name)]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_no_name_is_lost(kind):
    promised = json.loads((RELEASE / "names.json").read_text())[kind.__name__]
    today = kind(RELEASE)
    lost = []
    for groups, names in promised.items():
        for group in groups.split():
            if group not in today:
                lost.append(group)
                continue
            lost += [f"{group}: {name}" for name in names.split() if name not in today[group]]
    assert promised
    assert lost == []


def test_the_apis_objects_have_their_fields(bench):
    entities = {"robot": box((0.4, 0.4, 0.1), motion=drive()), "wall": wall(0.21)}
    simulation = bench.simulation(entities, {"imu": {"type": "imu", "parent": "robot", "rate": 50}})
    measurements = []
    while simulation.time < 0.3:
        simulation.command("robot", linear=0.5, angular=0, lateral=0)
        measurements += simulation.step()

    measurement = next(found for found in measurements if found.sensor == "imu")
    assert isinstance(measurement, Measurement)
    fields = "frame sequence calibration_revision stamp capture_end delivery values variance"
    assert not lacking(measurement, fields)
    assert measurement.flags & Quality.IDEAL
    assert not measurement.flags & (Quality.SATURATED | Quality.INVALID)

    state = simulation.true_state("robot")
    assert isinstance(state, State)
    fields = "position rotation velocity acceleration angular_velocity angular_acceleration"
    assert not lacking(state, fields)

    contact = simulation.true_contacts()[0]
    assert isinstance(contact, Contact)
    assert not lacking(contact, "link collision other point normal depth force impulse friction")
    assert isinstance(simulation.capabilities()["imu"], Capability)

    simulation.reset()
    assert simulation.time == 0
    assert not simulation.finished


def test_the_apis_commands_take_effect():
    external = {"motion": {"type": "external"}}
    overrides = {"entities.puppet": external, "sensors.beacon.beacon_rate": None}
    simulation = Simulation(
        RELEASE / "every_sensor.yaml", seed=3, duration=0.3, threads=1, overrides=overrides
    )
    simulation.actuate("drone", thrust=[0, 0, 100])
    for time in (0, 1):
        simulation.set_state("puppet", time, position=[1, 2, 3], quaternion=[0, 0, 0, 1])
    simulation.inject(sensor="range", mode="dead")
    simulation.switch("crate", "engine_on", on=True)
    simulation.switch("crate/lamp", "blink", on=False)
    simulation.transmit("beacon", b"hello", frequency_hz=0)
    last = {found.sensor: found.values for found in simulation.run() if found.stamp > 0}

    assert simulation.true_state("drone").velocity[2] > 0
    assert simulation.true_state("puppet").position == pytest.approx([1, 2, 3])
    assert "range" not in last
    assert last["signature"]["strength"] == pytest.approx([4 * 1000 / 3])
    assert last["light_detector"]["intensity"] == [0]
    assert bytes(last["radio"]["payload"]) == b"hello"


@pytest.mark.slow
def test_a_signature_plug_in_is_found_and_applied():
    """At 2 km the inverse square leaves a quarter, and the rain a quarter of that."""
    script = (
        "from bm_sensors.simulation import Simulation\n"
        "for m in Simulation('scenario.yaml').run(): print(m.sensor, m.values['strength'][0])"
    )
    folder = RELEASE / "plug_in"
    search = os.pathsep.join([str(folder), *sys.path])
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | {"PYTHONPATH": search}
    )
    strengths = {sensor: float(value) for sensor, value in map(bytes.split, printed.splitlines())}
    assert strengths == pytest.approx({b"eye": 8 * 3 / 4, b"heat": 8 * 10 / 4 / 4})


@pytest.mark.live
def test_a_live_run_has_its_inputs_and_services(client):
    """Recordings show the other topics."""
    trigger = "std_srvs/srv/Trigger"
    promised = {
        "/clock": "rosgraph_msgs/msg/Clock",
        "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
        "/crate/states": "bm_sensors/msg/Switch",
        "/crate/lamp/codings": "bm_sensors/msg/Switch",
        "/radio/tx": "bm_sensors/msg/RadioPacket",
        "/truth/state": "bm_sensors/msg/Sealed",
        "/world/pause": trigger,
        "/world/resume": trigger,
        "/world/step": trigger,
        "/world/reset": trigger,
        "/world/inject": "bm_sensors/srv/Inject",
    }

    def graph():
        node = client.node
        return dict(node.get_topic_names_and_types() + node.get_service_names_and_types())

    process = client.start("run", RELEASE / "every_sensor.yaml", "--paused")
    client.until(lambda: {"/cmd_vel", *promised} <= graph().keys())
    assert {name: graph()[name][0] for name in promised} == promised
    client.interrupt(process)
