"""Like sensors are sensed together, and that changes no byte."""

from collections import Counter

import numpy as np
import pytest
from pacings import Lead
from scenarios import Bench, box, drive, fan

from bm_sensors.engine import executors
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.pipeline.group import form_groups
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.sensors.imu.model import Imu
from bm_sensors.sensors.joints import Encoder, JointState
from bm_sensors.truth.commands import Delete, SetPose, Spawn
from bm_sensors.truth.history import History

pytestmark = pytest.mark.filterwarnings("ignore:(entities|sensors)[.]")

IMU = {"type": "imu", "rate": 130, "noise": {"gyro": {"density": 1e-3, "random_walk": 1e-3}}}
LATE = {"latency": {"mean": 0.01, "jitter": 0.004}, "dropout": {"probability": 0.1}}
# What sets each robot's sensors apart, though they have the same schedules.
IMU_KEYS = (
    {"orientation": True, "orientation_reference": "start", "pose": {"xyz": [0.1, 0, 0.2]}},
    {"gyro": {"bandwidth_hz": 20}, **LATE},
    {"calibration": {"time_offset": 0.002}, "saturation": {"accel": [-5, 5]}},
)
JOINT_KEYS = ({}, LATE, {"noise": {"position": {"stddev": 0.01}}})


def robot(number):
    motion = drive((0, 0.3 + 0.1 * number, 0.5 - 0.3 * number))
    return {"urdf": "rover.urdf", "motion": motion, "pose": {"xyz": [0, 2 * number, 0]}}


def sensors_of(name, number):
    own = {
        "imu": IMU | IMU_KEYS[number % 3],
        "mean": IMU | {"rate": 40, "integration_time": 0.01},
        "wheels": {"type": "encoder", "rate": 50, "counts_per_revolution": 4096},
        "joints": {"type": "joint_state", "rate": 30} | JOINT_KEYS[number % 3],
        "scan": {"type": "lidar", "rate": 25, "horizontal": fan(8, -180, 180)},
    }
    return {f"{name}_{key}": {"parent": name} | keys for key, keys in own.items()}


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    """Three robots, faults, and a ball whose landing is an impact."""
    ball = {"shape": {"sphere": 0.1}, "pose": {"xyz": [5, 0, 0.12]}, "motion": {"type": "dynamics"}}
    entities = {"floor": box((80, 80, 1), (0, 0, -0.5)), "ball": ball}
    sensors = {"ball_imu": IMU | {"parent": "ball"}}
    for number in range(3):
        entities[f"r{number}"] = robot(number)
        sensors |= sensors_of(f"r{number}", number)
    entities["r2"]["clock"] = {"offset": 3, "random_walk": 1e-3}
    faults = [
        {"t": 0.03, "sensor": "r0_imu", "mode": "dead", "duration": 0.03},
        {"t": 0.05, "sensor": "r1_wheels", "mode": "stuck", "duration": 0.05},
    ]
    path = Bench(tmp_path_factory.mktemp("groups")).write(entities, sensors, faults=faults)
    return compile_scenario(path, threads=1)


def eventful_run(scenario, codec=None, batched=False):
    """Return the steps of a run with spawns, a move, deletions and a reset."""
    engine, sink = Engine(scenario, codec=codec), ListSink()
    engine.add_sink(sink)
    if batched:
        sensors, lookback = engine.standalone_sensors(), scenario.lookback
        engine.use_executors(executors.LocalExecutor(sensors, lookback, engine.wants, True))
        engine.pacing = Lead(engine)
    spawns = [Spawn(f"r{n}", robot(n), sensors_of(f"r{n}", n)) for n in (3, 4)]
    changes = {7: spawns, 12: [Delete("r0")], 15: [SetPose("r1", (3, 3, 0), (0, 0, 1))]}
    changes[18] = [Delete("r3")]
    for step in range(32):
        for change in changes.get(step, ()):
            engine.apply(change)
        if step == 24:
            engine.reset()
        engine.step()
    engine.settle()
    return sink.take()


def messages_of(steps):
    return [sorted((m.spec.topic, m.time, m.data) for m in step.messages) for step in steps]


def measurements_of(steps):
    return [
        [
            (m.sensor, m.sequence, m.stamp, m.delivery, m.flags, *map(bytes, m.values.values()))
            for m in step.measurements
        ]
        for step in steps
    ]


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-030")
def test_groups_change_no_byte_and_no_order(scenario, monkeypatch):
    sizes = Counter()

    def counted(pipelines, truth):
        groups = form_groups(pipelines, truth)
        sizes.update((type(group.members[0].sensor), len(group.members)) for group in groups)
        return groups

    monkeypatch.setattr(executors, "form_groups", counted)
    measurements = measurements_of(eventful_run(scenario))
    messages = messages_of(eventful_run(scenario, codec_in_use()))
    in_batches = messages_of(eventful_run(scenario, codec_in_use(), batched=True))
    assert set(sizes) >= {(Imu, 4), (Imu, 3), (Imu, 2), (Encoder, 3), (JointState, 2)}

    monkeypatch.setattr(executors, "form_groups", lambda pipelines, truth: [])
    assert measurements_of(eventful_run(scenario)) == measurements
    assert messages_of(eventful_run(scenario, codec_in_use())) == messages == in_batches


def imus_after_a_step(scenario, model):
    """Return the first gyro samples of a group of two IMUs whose model is of this class."""
    pipelines = list(scenario.new_pipelines(["r0_imu", "r2_imu"]).values())
    for pipeline in pipelines:
        pipeline.sensor.__class__ = model
    truth = History(scenario.lookback)
    truth.append(Engine(scenario).world.step())
    [group] = form_groups(pipelines, truth)
    group.sense(truth)
    return [pipeline.advance(truth).measurements[0].values["gyro"] for pipeline in pipelines]


def test_a_group_of_imus_makes_no_query_of_each(scenario, monkeypatch):
    monkeypatch.setattr(Imu, "sense", lambda *arguments: pytest.fail("it was sensed alone"))
    assert np.abs(imus_after_a_step(scenario, Imu)).max() < 1


def test_a_type_that_overrides_sense_is_not_sensed_as_its_base(scenario):
    class Spinning(Imu):
        def sense(self, truth, mount, captures):
            signals = super().sense(truth, mount, captures)
            return signals | {"gyro": signals["gyro"] + 100}

    assert np.min(imus_after_a_step(scenario, Spinning)) > 99
