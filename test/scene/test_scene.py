"""The scene as sensors use it, and what is particular to the Open3D back end."""

import subprocess
import sys

import numpy as np
import pytest
from casting import counting_casts, truth_of
from scenarios import ROOT, box, fan, wall

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scene.open3d_backend.caster import Open3dCaster
from bm_sensors.scene.open3d_backend.division import PartPool
from bm_sensors.scene.scene import Scene

BEAM = {"type": "range", "rate": 10}


@pytest.mark.parametrize("turning", [False, True])
def test_a_lidar_does_not_see_its_housing_but_sees_its_robots_mast(bench, turning):
    rover = {"urdf": "rover.urdf"} | ({"motion": {"type": "constant"}} if turning else {})
    sensor = {"type": "lidar", "parent": "carrier/eye", "rate": 10, "horizontal": fan(2, 0, 180)}
    scans = bench.one(sensor, rover, {"wall": wall(3)})
    assert np.allclose(scans.range[..., 0], (3.0, 0.3), atol=1e-5)


def test_a_sensor_sees_only_its_layers(bench):
    walls = {"glass": wall(1, layer="glass"), "brick": wall(2)}
    assert bench.one(BEAM, others=walls).range[0] == pytest.approx(1)
    assert bench.one(BEAM | {"layers": ["default"]}, others=walls).range[0] == pytest.approx(2)
    sensors = {"s": BEAM | {"parent": "brick", "layers": ["glas"]}}
    assert "did you mean 'glass'" in bench.error(walls, sensors)


@pytest.mark.parametrize(("max_joined", "expected"), [(36, 1), (35, 3)])  # a box has 12 triangles
def test_layers_of_scenery_share_a_cast_unless_they_are_large(bench, max_joined, expected):
    walls = {"a": wall(3, layer="a"), "b": wall(2, layer="b"), "c": wall(4, terrain=False)}
    scenario, casts = compile_scenario(bench.write(walls)), []
    scene = Scene(scenario.model, 1, Open3dCaster(pool=PartPool(max_joined)))
    run = scene.for_run(pause=lambda: casts.append(None))
    hits = run.cast_rays(truth_of(scenario), 0, np.zeros(3), np.array([[1.0, 0, 0]]))
    assert np.allclose(hits.distance, 2)
    assert len(casts) == expected


def test_nothing_is_cast_again_while_sensor_and_scene_rest(bench):
    parked = {"motion": {"type": "constant"}}
    entities = {"e": parked, "wall": wall(3), "van": box((1, 1, 1), (2, 0, 0), **parked)}
    path = bench.write(entities, {"s": BEAM | {"parent": "e"}}, duration=1)
    found, casts = counting_casts(path)
    assert np.allclose(found["s"].range, [1.5] * 10)
    assert casts == 1


@pytest.mark.slow
def test_a_script_that_hits_one_triangle_and_never_frees_its_simulation_ends_well(bench):
    """In a fresh process, so that this is Open3D's first cast."""
    (bench.folder / "one.obj").write_text("v -1 -1 0\nv 1 -1 0\nv 0 1 0\nf 1 2 3\n")
    entities = {
        "t": {"shape": {"mesh": "one.obj"}},
        "eye": {"pose": {"xyz": [0, 0, 1], "rpy_deg": [0, 90, 0]}},
    }
    path = bench.write(entities, {"s": BEAM | {"parent": "eye"}}, caster="open3d")
    code = (
        "import ctypes, sys; from bm_sensors.simulation import Simulation\n"
        "simulation = Simulation(sys.argv[1])\n"
        "print(simulation.step()[0].values['range'])\n"
        "ctypes.pythonapi.Py_IncRef(ctypes.py_object(simulation))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path], cwd=ROOT)
    assert float(printed) == pytest.approx(1.0)
