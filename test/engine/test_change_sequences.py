"""Random sequences of spawns, deletions and moves, against a few lines of bookkeeping."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import Bench, G, box, by_sensor, drive

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import InputError, Simulation
from bm_sensors.tools.report.summary import summarise

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:(entities|sensors)[.]")]

STEP = 0.02
NAMES = "abc"
BEAM = {
    "type": "range",
    "rate": 50,
    "max_range": 99,
    "parent": "post",
    "pose": {"xyz": [0, 0, 0.1]},
}
NOISY = {"type": "imu", "rate": 100, "parent": "post", "noise": {"gyro": {"random_walk": 0.1}}}
NOISY |= {"latency": {"mean": 0.03, "jitter": 0.005}, "dropout": {"probability": 0.2}}
OWN = {"post": {}, "floor": box((99, 99, 1), (0, 0, -0.5))}
# Each stands still on the floor: its keys, its height, and how far it reaches towards the beam.
CUBE = {"shape": {"box": [0.4, 0.4, 0.4]}}
KINDS = {
    "fixed": (CUBE, 0.2, 0.2),
    "scripted": (CUBE | {"motion": {"type": "constant"}, "clock": {"offset": 5}}, 0.2, 0.2),
    "drive": ({"urdf": "rover.urdf", "motion": drive()}, 0, 0.32),
}

requests = st.lists(
    st.tuples(
        st.sampled_from(["spawn", "spawn", "delete", "set_pose"]),
        st.sampled_from(NAMES),
        st.sampled_from(list(KINDS)),
        st.integers(1, 5),
        st.integers(0, 2),  # the steps that follow
    ),
    min_size=4,
    max_size=12,
)


def place(name, kind, slot):
    """No two names share a place, so nothing touches."""
    return [3.0 * slot + NAMES.index(name), 0, KINDS[kind][1]]


def spawned(name, kind, slot):
    sensors = {f"{name}_imu": {"type": "imu", "rate": 50}}
    return KINDS[kind][0] | {"pose": {"xyz": place(name, kind, slot)}}, sensors


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sequences")


@pytest.fixture(scope="module")
def simulation(folder):
    return Simulation(Bench(folder).write(OWN, {"beam": BEAM, "noisy": NOISY}, step=STEP))


@settings(max_examples=15)
@given(requests)
def test_sensors_measure_what_is_there_and_the_others_draw_as_ever(simulation, requests):
    simulation.reset(seed=1)
    present, noisy = {}, []  # by name, a kind and an x
    for action, name, kind, slot, steps in requests:
        if action != "spawn" and name in present:
            kind = present[name][0]
        arguments = {"spawn": spawned(name, kind, slot), "set_pose": [place(name, kind, slot)]}
        if (name in present) == (action == "spawn"):
            with pytest.raises(InputError, match=r"already an entity|unknown entity"):
                getattr(simulation, action)(name, *arguments.get(action, ()))
        else:
            getattr(simulation, action)(name, *arguments.get(action, ()))
            present[name] = (kind, place(name, kind, slot)[0])
            if action == "delete":
                del present[name]

        found = by_sensor(simulation.advance(steps * STEP))
        noisy += found["noisy"]
        if steps:
            nearest = min((x - KINDS[k][2] for k, x in present.values()), default=math.inf)
            assert found["beam"].range.ravel() == pytest.approx(nearest, abs=1e-4)
            assert {key for key in found if key.endswith("_imu")} == {f"{n}_imu" for n in present}
        for own, (_, x) in present.items():
            assert simulation.true_state(own).position[0] == pytest.approx(x)
            for measurement in found[f"{own}_imu"]:
                assert measurement.values["accel"] == pytest.approx([0, 0, G], abs=1e-6)
        assert not simulation.true_contacts()

    seconds = simulation.time
    simulation.reset(seed=1)
    alone = by_sensor(simulation.advance(seconds))["noisy"]
    assert [(m.delivery, *m.values["gyro"]) for m in noisy] == [
        (m.delivery, *m.values["gyro"]) for m in alone
    ]


@settings(max_examples=3)
@given(requests)
def test_a_recording_tells_where_each_sensor_was_and_finds_nothing_lost(folder, requests):
    timeline, present, history = [], {}, []  # the last has what is present in each step
    for action, name, kind, slot, steps in requests:
        if name not in present:
            action = "spawn"
        elif action == "spawn":
            action = "set_pose"
        kind = present.pop(name, [kind])[0]
        entry = {"t": round(len(history) * STEP, 6), action: name}
        if action == "spawn":
            entry["entity"], entry["sensors"] = spawned(name, kind, slot)
        if action == "set_pose":
            entry["pose"] = {"xyz": place(name, kind, slot)}
        if action != "delete":
            present[name] = (kind, place(name, kind, slot)[0])
        timeline.append(entry)
        history += [dict(present)] * steps
    history += [present] * 2
    keys = {"step": STEP, "duration": round(len(history) * STEP, 6), "timeline": timeline}
    scenario = compile_scenario(Bench(folder).write(OWN, name="timeline.yaml", **keys), threads=1)
    record(scenario, folder / "out", force=True, codec=codec_in_use())

    recording = Recording(folder / "out")
    motion = recording.read_motion(range(20))
    for step, there in enumerate(history, 1):
        time, found = round(step * STEP * 1e9), {}
        for mount in recording.sensors.values():
            if placement := mount.placement_at(time):
                state = motion.state(placement.body, placement.true, np.array([time]))
                found[mount.name[0]] = state.position[0, 0]
        assert found == pytest.approx({name: x for name, (_, x) in there.items()})
    assert not any(sensor.timing.lost for sensor in summarise(recording).sensors)
