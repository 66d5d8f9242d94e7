"""Episodes through the Python API: new seeds, `advance`, and scenarios as mappings."""

import copy
import datetime
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import ROOT, box, by_sensor, drive, fan, wall

from bm_sensors.simulation import InputError, Simulation

NOISY = {"rate": 20, "latency": {"mean": 0.02, "jitter": 0.005}}
SCENARIO = {
    "version": 1,
    "entities": {
        "wall": wall(3),
        "cart": box((0.3, 0.3, 0.2), motion=drive(), clock={"drift_ppm": 50}),
    },
    "sensors": {
        "wheels": {"type": "encoder", "parent": "cart", "rate": 20},
        "beam": {"type": "range", "parent": "cart", "noise": {"range": {"stddev": 0.1}}, **NOISY},
        "imu": {"type": "imu", "parent": "cart", "noise": {"gyro": {"stddev": 0.1}}, **NOISY},
        "scan": {
            "type": "lidar",
            "parent": "cart",
            "horizontal": fan(9, -20, 20),
            "dropout": {"measurement": {"probability": 0.3}},
            **NOISY,
        },
    },
}


def episode(simulation):
    """Everything that a short drive delivers."""
    simulation.command("cart", linear=0.5, angular=0.2)
    return [
        (m.sensor, m.sequence, m.stamp, m.delivery, [v.tobytes() for v in m.values.values()])
        for m in simulation.advance(0.3)
    ]


def test_a_reset_with_a_seed_gives_the_run_of_a_new_simulation():
    simulation = Simulation(SCENARIO, seed=1)
    first = episode(simulation)
    simulation.inject(sensor="beam", mode="stuck")
    simulation.step()
    simulation.command("cart", linear=-1)  # which still waits at the reset
    simulation.reset(seed=np.int64(7))
    assert simulation.time == 0
    assert episode(simulation) == episode(Simulation(SCENARIO, seed=7)) != first
    simulation.reset(seed=0)
    assert episode(simulation) == episode(Simulation(SCENARIO))


def test_a_reset_without_a_seed_repeats_the_latest_seed():
    simulation = Simulation(SCENARIO)
    simulation.reset(seed=5)
    first = by_sensor(simulation.advance(0.3))["beam"]
    simulation.reset()
    again = by_sensor(simulation.advance(0.3))["beam"]
    assert again.range.tolist() == first.range.tolist()
    assert again.delivery[0] > first.delivery[-1]


@pytest.mark.parametrize("seed", [-1, 1.5, "7", True])
def test_a_bad_seed_is_refused_and_the_run_goes_on(seed):
    simulation = Simulation(SCENARIO)
    simulation.step()
    with pytest.raises(InputError, match=r"^seed: "):
        simulation.reset(seed=seed)
    assert simulation.time == 0.01


def test_a_reset_reads_no_file(tmp_path):
    shutil.copy(ROOT / "test" / "room.obj", tmp_path)
    scenario = copy.deepcopy(SCENARIO)
    scenario["entities"]["wall"] = {"shape": {"mesh": tmp_path / "room.obj"}}
    simulation = Simulation(scenario, seed=3)
    first = episode(simulation)
    (tmp_path / "room.obj").unlink()
    simulation.reset(seed=3)
    assert episode(simulation) == first


def test_advance_delivers_what_its_steps_do():
    stepped = Simulation(SCENARIO)
    expected = [m for _ in range(30) for m in stepped.step()]
    advanced = Simulation(SCENARIO)
    found = advanced.advance(0.1) + advanced.advance(0) + advanced.advance(0.2)
    assert advanced.time == 0.3
    assert [(m.sensor, m.delivery) for m in found] == [(m.sensor, m.delivery) for m in expected]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 300), max_size=8))
def test_advance_stays_within_a_step_of_the_sum_of_its_requests(tenths_of_ms):
    simulation = Simulation({"version": 1})
    for count, asked in enumerate(tenths_of_ms, 1):
        simulation.advance(asked / 10_000)
        assert round(simulation.time * 100) == math.ceil(sum(tenths_of_ms[:count]) / 100)


def test_advance_takes_no_extra_step_for_rounding():
    simulation = Simulation({"version": 1, "step": 1 / 30})
    simulation.advance(0.2)
    assert simulation.time == pytest.approx(0.2)


@pytest.mark.parametrize("seconds", [-0.01, math.nan, math.inf])
def test_advance_refuses_a_bad_time(seconds):
    with pytest.raises(ValueError, match="seconds must be from 0"):
        Simulation({"version": 1}).advance(seconds)


def test_a_mapping_gives_the_run_of_its_file_and_is_left_unchanged(bench):
    scenario = copy.deepcopy(SCENARIO)
    changes = {"sensors.beam.rate": 10}
    from_file = Simulation(bench.write(**scenario), overrides=changes)
    assert episode(Simulation(scenario, overrides=changes)) == episode(from_file)
    assert scenario == SCENARIO


def test_a_mapping_takes_pythons_types_and_paths_from_the_current_folder(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    place = {"latitude_deg": 0, "longitude_deg": 0, "date": datetime.date(2026, 1, 1)}
    entities = {
        "a": {"urdf": "rover.urdf", "pose": {"xyz": np.array([1, 2, 0.0])}},
        "b": {"urdf": Path("rover.urdf"), "pose": {"xyz": (np.float32(4), 0, 0)}},
    }
    simulation = Simulation({"version": 1, "entities": entities, "georeference": place})
    assert simulation.true_state("a/base_link").position == pytest.approx([1, 2, 0.1])
    assert simulation.true_state("b").position == pytest.approx([4, 0, 0])


ENDLESS = {}
ENDLESS["pose"] = ENDLESS


@pytest.mark.parametrize(
    ("entity", "error"),
    [
        ({"pos": {}}, "entities.a.pos: unknown key 'pos'; did you mean 'pose'?"),
        ({"pose": {"xyz": [0, "1", 0]}}, "entities.a.pose.xyz[1]: should be a valid number"),
        ({"pose": {"xyz": {1, 2, 3}}}, "entities.a.pose.xyz: should be a number, text, a list or"),
        ({"pose": {None: 1}}, "entities.a.pose: a key must be a plain name, not None"),
        ({"urdf": "absent.urdf"}, "entities.a.urdf: cannot find 'absent.urdf'"),
        (ENDLESS, "entities.a.pose: nested more than 40 deep, or within itself"),
    ],
)
def test_an_error_in_a_mapping_names_its_key(entity, error):
    with pytest.raises(InputError, match="^" + re.escape(f"<mapping>: {error}")):
        Simulation({"version": 1, "entities": {"a": entity}})


def test_an_empty_mapping_is_not_the_demo():
    with pytest.raises(InputError, match="<mapping>: the key 'version' is required"):
        Simulation({})


@pytest.mark.parametrize("seed", [None, 0])
def test_a_reset_undoes_spawns_deletions_and_moves(seed):
    simulation = Simulation(SCENARIO)
    first = [entry[-1] for entry in episode(simulation)]
    simulation.spawn("crate", box((1, 1, 1), (1.5, 0, 0)))
    simulation.delete("wall")
    simulation.set_pose("cart", (0, 4, 0))
    simulation.step()
    simulation.reset(seed)
    assert [entry[-1] for entry in episode(simulation)] == first
