"""What is particular to the tile caster, and how a scenario chooses between it and Open3D."""

import json
import subprocess
import sys

import numpy as np
import pytest
from casting import truth_of
from scenarios import ROOT, box, command, fan, wall

from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scene.rays import Beams
from bm_sensors.scene.scene import Scene, new_caster
from bm_sensors.scene.tile_backend.trees import TreePool

SCAN = {"type": "lidar", "parent": "eye", "rate": 10, "horizontal": fan(5, -20, 20)}


@pytest.mark.slow
def test_open3d_is_imported_for_its_key_and_not_for_sensors_that_cast_beams_or_rays(bench):
    sensors = {
        "camera": {"type": "camera", "width": 8, "height": 6, "shadows": True},
        **{kind: {"type": kind} for kind in ("range", "sonar", "radar")},
    }
    sensors = {name: keys | {"parent": "eye", "rate": 10} for name, keys in sensors.items()}
    (bench.folder / "hull.obj").write_text(
        "v -1 -1 -1\nv 1 -1 -1\nv 0 1 -1\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"
    )
    path = bench.write({"eye": {"shape": {"mesh": "hull.obj"}}, "wall": wall(3)}, sensors)
    code = (
        "import sys; from bm_sensors.simulation import Simulation\n"
        "for path, keys in (None, {}), (sys.argv[1], {}), (sys.argv[1], {'caster': 'open3d'}):\n"
        "    assert Simulation(path, overrides=keys).advance(0.3)\n"
        "    print('open3d' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path], cwd=ROOT, text=True)
    assert printed.split() == ["False", "False", "True"]


@pytest.mark.parametrize(("keys", "name"), [({}, "tiles"), ({"caster": "open3d"}, "open3d")])
def test_the_manifest_names_the_caster(bench, keys, name):
    path = bench.write({"eye": {}, "wall": wall(3)}, {"s": SCAN}, duration=0.1, **keys)
    command("record", path, "-o", bench.folder / "run")
    assert json.loads((bench.folder / "run/manifest.json").read_text())["caster"] == name


def test_an_unknown_caster_is_refused(bench):
    assert "open3d" in bench.error({"eye": {}}, {"s": SCAN}, caster="embree")


def test_robots_of_one_kind_share_their_trees(bench):
    rover = {"urdf": "rover.urdf", "motion": {"type": "constant"}}
    entities = {"a": rover, "b": rover | {"pose": {"xyz": [3, 0, 0]}}}
    surfaces, pool = compile_scenario(bench.write(entities)).scene.surfaces, TreePool()
    a, b = ([pool.tree([s]).tree for s in surfaces if s.link.entity == name] for name in entities)
    assert a
    assert a == b


@pytest.mark.slow
def test_walking_people_and_a_tumbling_box_look_as_they_do_through_open3d(bench):
    walk = {"type": "constant", "velocity": [0, 1.4, 0]}
    tumble = {"type": "constant", "velocity": [-5, 9, 0], "angular_velocity": [3, 20, 9]}
    entities = {
        "eye": {"pose": {"xyz": [0, 0, 1]}, "motion": walk | {"angular_velocity": [0, 0, 1]}},
        "ann": {"person": True, "pose": {"xyz": [2, 0, 0]}, "motion": walk},
        "bob": {"person": True, "pose": {"xyz": [3, 1, 0]}, "motion": walk},
        "crate": box((1, 0.5, 0.3), (3, -2, 1), motion=tumble),
        "wall": wall(5),
    }
    scenario = compile_scenario(bench.write(entities))
    truth, eye = truth_of(scenario, 20), scenario.model.find("eye").anchor
    left, up = np.meshgrid(np.linspace(-0.6, 0.6, 200), np.linspace(-0.5, 0.5, 50), indexing="ij")
    directions = np.stack((np.ones_like(left), left, up), -1)
    beams = Beams(directions / np.linalg.norm(directions, axis=-1, keepdims=True))
    ours, theirs = (
        Scene(scenario.model, 1, new_caster(name)).cast(
            truth, eye, np.arange(200) * 10**6, beams, normals=True, triangles=True, surfaces=True
        )
        for name in ("tiles", "open3d")
    )
    met = {scenario.scene.surfaces[index].link.entity for index in np.unique(ours.surface)}
    assert met == {"ann", "bob", "crate", "wall"}
    same = (ours.surface == theirs.surface) & (ours.triangle == theirs.triangle)
    assert same.mean() > 0.999  # the others pass within rounding of an edge
    assert ours.distance[same] == pytest.approx(theirs.distance[same], abs=1e-4)
    assert np.allclose(ours.normals[same], theirs.normals[same], atol=1e-3)
    assert np.allclose(ours.barycentric[same], theirs.barycentric[same], atol=0.01)


def test_a_collision_plane_is_larger_than_any_slab_that_is_flush_with_it(bench):
    plane = "<geometry><plane><normal>0 0 1</normal><size>1 1</size></plane></geometry>"
    (bench.folder / "ground.sdf").write_text(
        '<sdf version="1.7"><model name="m"><static>true</static><link name="l">'
        f'<collision name="c">{plane}</collision></link></model></sdf>'
    )
    floors = {
        "ground": {"sdf": "ground.sdf", "material": {"reflectivity": 0.1}},
        "slab": box((9, 9, 0.2), (0, 0, -0.1), material={"reflectivity": 0.9}),
    }
    down = {"pose": {"xyz": [2, 1, 1], "rpy_deg": [0, 90, 0]}}
    scan = {"type": "lidar", "rate": 10, "horizontal": fan(5, -20, 20), "sees": "collisions"}
    found = bench.one(scan, down, floors, duration=0.1)
    cosines = np.cos(np.radians(np.linspace(-20, 20, 5)))
    assert found.intensity[0].ravel() == pytest.approx(0.9 * cosines, abs=1e-5)
