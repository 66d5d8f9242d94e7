"""Builds small scenarios for tests, and runs them through the public API and the command."""

import json
import re
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from commands import run_command
from mcap.reader import make_reader

from bm_sensors.simulation import InputError, Simulation

G = 9.80665
ROOT = Path(__file__).parents[1]
ACCEPTANCE = ROOT.parent / "shared" / "acceptance"
needs_acceptance = pytest.mark.skipif(not ACCEPTANCE.is_dir(), reason="no acceptance scenarios")

# Root on the ground, axle 0.1 m ahead of it, right joint mirrored, a mast and a turret.
ROVER = """<robot name="rover">
  <link name="base_footprint"/>
  <link name="base_link">
    <visual><geometry><box size="0.4 0.3 0.1"/></geometry></visual>
    <collision name="hull"><geometry><box size="0.4 0.3 0.1"/></geometry></collision>
    <inertial><mass value="4"/></inertial>
  </link>
  <link name="left"><collision><geometry><sphere radius="0.05"/></geometry></collision></link>
  <link name="right"><collision><geometry><sphere radius="0.05"/></geometry></collision></link>
  <link name="mast">
    <visual><geometry><box size="0.02 0.1 1"/></geometry></visual>
  </link>
  <link name="turret">
    <visual><geometry><cylinder radius="0.05" length="0.1"/></geometry></visual>
  </link>
  <link name="eye"/>
  <joint name="base" type="fixed">
    <parent link="base_footprint"/><child link="base_link"/><origin xyz="0 0 0.1"/>
  </joint>
  <joint name="left_wheel_joint" type="continuous">
    <parent link="base_link"/><child link="left"/><origin xyz="0.1 0.2 -0.05"/><axis xyz="0 1 0"/>
  </joint>
  <joint name="right_wheel_joint" type="continuous">
    <parent link="base_link"/><child link="right"/>
    <origin xyz="0.1 -0.2 -0.05"/><axis xyz="0 -1 0"/>
  </joint>
  <joint name="mast_joint" type="fixed">
    <parent link="base_link"/><child link="mast"/><origin xyz="-0.31 0 0.5"/>
  </joint>
  <joint name="turret_joint" type="continuous">
    <parent link="base_link"/><child link="turret"/><origin xyz="0 0 0.3"/><axis xyz="0 0 1"/>
  </joint>
  <joint name="eye_joint" type="fixed"><parent link="turret"/><child link="eye"/></joint>
</robot>
"""


def is_live_module(path):
    """Whether every test of a module is marked `live`."""
    return bool(re.search(r"^pytestmark = .*mark\.live", path.read_text(encoding="utf-8"), re.M))


def drive(*commands, **keys):
    """A drive with 0.05 m wheels 0.4 m apart. Commands are (t, linear, angular)."""
    script = [{"t": t, "linear": v, "angular": w} for t, v, w in commands]
    motion = {"type": "drive", "wheels": {"radius": 0.05, "separation": 0.4}, **keys}
    return motion | ({"commands": script} if script else {})


def box(size, xyz=(0, 0, 0), **keys):
    return {"shape": {"box": list(size)}, "pose": {"xyz": list(xyz)}, **keys}


def wall(x, **keys):
    """Its near face is the plane at `x`."""
    return box((0.2, 40, 40), (x + 0.1, 0, 0), **keys)


def fan(samples, first, last):
    return {"samples": samples, "min_deg": first, "max_deg": last}


class Samples(list):
    def __getattr__(self, name):
        """A value or an attribute of every measurement, as an array."""
        if name.startswith("_"):
            raise AttributeError(name)
        return np.array([m.values[name] if name in m.values else getattr(m, name) for m in self])


def by_sensor(measurements):
    found = defaultdict(Samples)
    for measurement in measurements:
        found[measurement.sensor].append(measurement)
    return found


def detections(measurements):
    """For each measurement, the strengths by entity."""
    return [
        dict(zip(m.values["entity"].tolist(), m.values["strength"].tolist(), strict=True))
        for m in measurements
    ]


class Bench:
    def __init__(self, folder):
        self.folder = folder
        (folder / "rover.urdf").write_text(ROVER)

    def write(self, entities=None, sensors=None, name="scenario.yaml", **top):
        data = {"version": 1, "entities": entities or {}, "sensors": sensors or {}, **top}
        (self.folder / name).write_text(json.dumps(data, indent=1))
        return self.folder / name

    def simulation(self, *args, **top):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return Simulation(self.write(*args, **top), threads=1)

    def run(self, *args, duration=1, **top):
        return by_sensor(self.simulation(*args, duration=duration, **top).run())

    def one(self, sensor, carrier=None, others=None, **top):
        """What one sensor on the entity `carrier` delivers."""
        entities = {"carrier": carrier or {}, **(others or {})}
        return self.run(entities, {"s": {"parent": "carrier", **sensor}}, **top)["s"]

    def error(self, *args, **top):
        with pytest.raises(InputError) as caught:
            self.simulation(*args, **top)
        return str(caught.value)


def command(*arguments, status=0, **options):
    done = run_command(arguments, ROOT, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def read_bag(folder):
    """By topic, (time, bytes) of every message, read with the `mcap` library."""
    messages = defaultdict(list)
    with next(Path(folder).glob("*.mcap")).open("rb") as file:
        for _, channel, message in make_reader(file).iter_messages(log_time_order=False):
            messages[channel.topic].append((message.log_time, message.data))
    return dict(messages)


def every_sensor(parent="rover"):
    """One imperfect sensor of every type, for the rover."""
    late = {"latency": {"mean": 0.01, "jitter": 0.004}, "dropout": {"probability": 0.05}}
    drift = {"steady_stddev": 0.02, "correlation_time": 5}
    ranged = {"noise": {"range": {"stddev": 0.01}}}
    sensors = {
        "imu": {"type": "imu", "rate": 130, "orientation": True}
        | {"noise": {"gyro": {"density": 1e-3, "random_walk": 1e-3}, "accel": {"drift": drift}}},
        "wheels": {"type": "encoder", "rate": 50, "counts_per_revolution": 4096}
        | {"noise": {"position": {"stddev": 0.01}}},
        "joints": {"type": "joint_state", "rate": 20, "noise": {"velocity": {"stddev": 0.1}}},
        "scan": {"type": "lidar", "rate": 10, "parent": f"{parent}/eye", **ranged},
        "cloud": {"type": "lidar", "rate": 5, "parent": f"{parent}/eye", **ranged}
        | {"horizontal": fan(512, -180, 180), "vertical": fan(16, -15, 15)},
        "sonar": {"type": "range", "rate": 20, "fov_deg": 10, "parent": f"{parent}/eye", **ranged},
        "bumper": {"type": "contact", "rate": 50, "noise": {"force": {"stddev": 0.1}}},
        "gps": {"type": "gnss", "rate": 5, "noise": {"horizontal": {"drift": drift}}},
    }
    for kind, channel, keys in (
        ("magnetometer", "field", {"interference": {"motors": [1e-6, 0, 0]}}),
        ("battery", "voltage", {}),
        ("power", "current", {"load": "motors"}),
        ("temperature", "temperature", {"component": "motor", "time_constant": 0.2}),
        ("pressure", "pressure", {}),
        ("humidity", "humidity", {}),
        ("gas", "concentration", {"gas": "co2"}),
    ):
        noise = {channel: {"stddev": 1e-7 if channel == "field" else 0.05}}
        sensors[kind] = {"type": kind, "rate": 10, "noise": noise, **keys}
    return {name: {"parent": parent, **late, **sensor} for name, sensor in sensors.items()}


def busy_world(motion=None):
    """The rover hits a crate after about a second, in a room where a ball flies."""
    return {
        "rover": {
            "urdf": "rover.urdf",
            "motion": motion or drive((0.1, 0.5, 0.2)),
            "joints": {"turret_joint": {"velocity": 0.7}},
            "battery": {"capacity_ah": 1, "voltage": [[0, 10], [1, 13]], "resistance": 0.1}
            | {"loads": {"motors": {"power": 2, "follows": "travel", "motor_constant": 2}}},
            "components": {
                "motor": {"time_constant": 5, "thermal_resistance": 8, "heated_by": "motors"}
            },
        },
        "room": {"shape": {"mesh": str(ROOT / "test" / "room.obj")}},
        "crate": box((0.4, 1, 1), (0.75, 0, 0.5)),
        "ball": {
            "shape": {"sphere": 0.3},
            "pose": {"xyz": [0, 2, 0.5]},
            "motion": {"type": "constant", "velocity": [1, 0, 0], "angular_velocity": [0, 0, 1]},
        },
    }


PLACE = {"latitude_deg": 45, "longitude_deg": 10}
