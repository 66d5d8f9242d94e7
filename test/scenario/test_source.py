"""Overrides, as `--set` and the Python API give them."""

import numpy as np
import pytest

from bm_sensors.scenario.source import load, parse_override
from bm_sensors.simulation import InputError, Simulation

IMU = {"type": "imu", "parent": "e", "rate": 10}


def test_overrides_set_add_and_remove_keys(bench):
    path = bench.write({"e": {"pose": {"xyz": [0, 0, 0]}}}, {"a": IMU, "b": IMU})
    changes = {
        "sensors.a.latency.mean": 0.5,
        "sensors.b": None,
        "sensors.c": IMU,
        "entities.e.pose.xyz.1": np.int64(4),
    }
    simulation = Simulation(path, overrides=changes, duration=0.1)
    assert [(m.sensor, m.delivery) for m in simulation.run()] == [("c", 0), ("a", 500_000_000)]
    assert simulation.true_state("e").position.tolist() == [0, 4, 0]
    assert parse_override("a.b=[1e-3, x=y]").value == [0.001, "x=y"]
    for key, cause in (
        ("sensors.aa.rate", "did you mean 'a'"),
        ("sensors.a.rate.x", "single value"),
        ("sed", "'seed'"),
    ):
        with pytest.raises(InputError, match=f"^overrides: .*{cause}"):
            Simulation(path, overrides={key: 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("entities.e.pose.xyz.3=1", "entities.e.pose.xyz: this list of 3 has no item '3'"),
        ("entities.f.mass=1", "entities: unknown entity 'f'"),
        ("sensors.a.latency=null", "sensors.a: nothing to remove"),
    ],
)
def test_a_key_that_is_not_there_is_refused_at_its_flag(bench, text, message):
    path = bench.write({"e": {"pose": {"xyz": [0, 0, 0]}}}, {"a": IMU})
    with pytest.raises(InputError) as caught:
        load(path, [parse_override(text)])
    assert str(caught.value).startswith(f"--set {text}: {message}")


def test_a_null_is_kept_only_where_it_may_mask_a_lower_layer(bench):
    robot = {"urdf": "rover.urdf", "import_sensors": True}
    sensors = {"own": IMU | {"phase": 1}, "device": {"device": "bmi088", "parent": "e"}}
    keys = ("own.phase", "device.latency", "imported.noise")
    overrides = [parse_override(f"sensors.{key}=null") for key in keys]
    assert load(bench.write({"e": robot}, sensors), overrides).data["sensors"] == {
        "own": IMU,
        "device": {"device": "bmi088", "parent": "e", "latency": None},
        "imported": {"noise": None},
    }
