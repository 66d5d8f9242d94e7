import subprocess
import sys

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scenarios import ROOT, box, fan, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scene import division as scene_division
from bm_sensors.scene.open3d_backend.part import Part
from bm_sensors.scene.rays import Beams
from bm_sensors.truth.history import History

BEAM = {"type": "range", "rate": 10}


def distances(path, directions):
    scenario = compile_scenario(path, threads=1)
    history = History(scenario.lookback)
    history.append(Engine(scenario).world.step())
    unit = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    anchor = scenario.model.find("eye").anchor
    return scenario.scene.cast(history, anchor, np.array([0]), Beams(unit[None])).distance[0]


def test_rays_at_the_corners_edges_and_faces_of_a_cube_do_not_leak(bench):
    targets = np.array([t for t in np.ndindex(3, 3, 3) if t != (1, 1, 1)]) - 1.0
    found = distances(bench.write({"eye": {}, "cube": box((2, 2, 2))}), targets)
    assert np.allclose(found, np.linalg.norm(targets, axis=1), atol=1e-6)


@pytest.mark.parametrize("radius", [0.05, 3, 400])
def test_rays_at_every_vertex_of_a_closed_mesh_do_not_leak(bench, radius):
    sphere = trimesh.creation.icosphere(5, radius)
    sphere.export(bench.folder / "sphere.ply")
    eye = np.array([0.1, -0.2, 0.3]) * radius
    entities = {"eye": {"pose": {"xyz": eye.tolist()}}, "s": {"shape": {"mesh": "sphere.ply"}}}
    found = distances(bench.write(entities), sphere.vertices - eye)
    assert np.allclose(found, np.linalg.norm(sphere.vertices - eye, axis=1), rtol=1e-4)


@given(st.lists(st.floats(-4, 4), min_size=3, max_size=3), st.booleans())
def test_culling_loses_no_hit_on_a_box(bench, offset, moving):
    centre = np.array(offset) + np.sign(offset[0] + 1e-9) * np.array([0.6, 0, 0])
    motion = {"motion": {"type": "constant"}} if moving else {}
    rays = np.random.default_rng(0).normal(size=(3000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    found = distances(bench.write({"eye": {}, "b": box((1, 1, 1), centre, **motion)}), rays)
    planes = np.stack(((centre - 0.5) / rays, (centre + 0.5) / rays))
    entry, leave = planes.min(0).max(1), planes.max(0).min(1)
    clear = np.abs(leave - entry) > 1e-3
    assert np.allclose(
        found[clear], np.where((entry < leave) & (entry > 0), entry, np.inf)[clear], atol=1e-4
    )


def test_accuracy_holds_far_from_the_origin_and_from_other_scenery(bench):
    far = 500_000
    others = {"home": box((1, 1, 1)), "wall": box((0.2, 40, 40), (far + 3.1234, far, 0))}
    found = bench.one(BEAM, {"pose": {"xyz": [far, far, 0]}}, others)
    assert np.allclose(found.range, 3.0234, atol=1e-5)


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


@pytest.mark.parametrize(("most_joined", "expected"), [(36, 1), (35, 3)])
def test_layers_of_scenery_share_a_cast_unless_they_are_large(
    bench, monkeypatch, most_joined, expected
):
    casts, echo = [], Part.cast
    monkeypatch.setattr(Part, "cast", lambda *given: casts.append(1) or echo(*given))
    monkeypatch.setattr(scene_division, "_MAX_JOINED", most_joined)  # a box has 12 triangles
    walls = {"a": wall(3, layer="a"), "b": wall(2, layer="b"), "c": wall(4, terrain=False)}
    assert np.allclose(bench.one(BEAM, others=walls).range, 2)
    assert len(casts) == expected


def test_a_script_that_never_frees_its_simulation_ends_well(bench):
    path = bench.write({"eye": {}, "wall": wall(2)}, {"s": BEAM | {"parent": "eye"}})
    code = "import ctypes, sys; from bm_sensors.simulation import Simulation as S; "
    code += "s = S(sys.argv[1]); s.step(); ctypes.pythonapi.Py_IncRef(ctypes.py_object(s))"
    done = subprocess.run([sys.executable, "-c", code, path], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_a_single_triangle_is_hit_in_a_fresh_process(bench):
    (bench.folder / "one.obj").write_text("v -1 -1 0\nv 1 -1 0\nv 0 1 0\nf 1 2 3\n")
    entities = {
        "t": {"shape": {"mesh": "one.obj"}},
        "eye": {"pose": {"xyz": [0, 0, 1], "rpy_deg": [0, 90, 0]}},
    }
    path = bench.write(entities, {"s": BEAM | {"parent": "eye"}})
    code = "import sys; from bm_sensors.simulation import Simulation as S; "
    code += "print(S(sys.argv[1]).step()[0].values['range'])"
    printed = subprocess.check_output([sys.executable, "-c", code, path], cwd=ROOT)
    assert float(printed) == pytest.approx(1.0)


def stepped(path, steps=1):
    scenario = compile_scenario(path, threads=1)
    history, world = History(10**9), Engine(scenario).world
    for _ in range(steps):
        history.append(world.step())
    return scenario, history


def test_hits_name_their_surface_and_beams_start_at_their_origins(bench):
    shiny = box((1, 1, 1), (2, 1, 0), material={"reflectivity": 0.9}, motion={"type": "constant"})
    eye = {"pose": {"xyz": [0, 0, 0], "rpy_deg": [90, 0, 0]}}
    scenario, history = stepped(bench.write({"eye": eye, "wall": wall(5), "cube": shiny}))
    beams = Beams(
        np.array([[[1.0, 0, 0], [1, 0, 0], [-1, 0, 0]]]),
        np.array([[0.25, 0, 0], [0.5, 0, -1], [0, 0, 0]]),
    )
    anchor = scenario.model.find("eye").anchor
    hits = scenario.scene.cast(history, anchor, np.array([0]), beams, surfaces=True)
    assert np.allclose(hits.distance[0], (4.75, 1, np.inf))
    first, second = (scenario.scene.surfaces[index] for index in hits.surface[0, :2])
    assert (first.link.entity, second.link.entity, hits.surface[0, 2]) == ("wall", "cube", -1)
    assert second.material.reflectivity == 0.9


def test_world_rays_meet_a_turning_box_where_it_is_at_each_time(bench):
    motion = {"type": "constant", "angular_velocity": [0, 0, 5]}
    scenario, history = stepped(bench.write({"b": box((2, 2, 2), (9, 0, 0), motion=motion)}), 10)
    times, scene = np.array([0, 50, 100]) * 10**6, scenario.scene
    origins, ahead = np.tile([[0.0, 0, 0], [0, 5, 0]], (3, 1, 1)), np.array([1.0, 0, 0])
    hits, angle = scene.cast_rays(history, times, origins, ahead), times * 5e-9
    assert np.allclose(hits.distance[:, 0], 9 - 1 / np.cos(angle), atol=1e-5)
    normals = -np.stack((np.cos(angle), np.sin(angle), 0 * angle), 1)
    assert np.allclose(hits.normals[:, 0], normals, atol=1e-5)
    assert hits.surface.tolist() == [[0, -1]] * 3
    assert scene.cast_rays(history, int(times[1]), origins[0], ahead).distance[0] == pytest.approx(
        hits.distance[1, 0]
    )
    assert scene.occluded(history, times, origins, ahead, 7.98)[:, 0].tolist() == [0, 1, 1]


@given(st.integers(0, 1000))
def test_no_hit_is_lost_among_fast_bodies(bench, seed):
    random = np.random.default_rng(seed)
    starts, speeds = random.uniform(-4, 4, (6, 3)), random.uniform(-30, 30, (6, 3))
    entities = {
        f"b{i}": box((1, 1, 1), start.tolist(), motion={"type": "constant", "velocity": v.tolist()})
        for i, (start, v) in enumerate(zip(starts, speeds, strict=True))
    }
    scenario, history = stepped(bench.write(entities | {"eye": {}}), 10)
    times = np.arange(100) * 10**6
    azimuth, elevation = np.linspace(0, 6.28, 100)[:, None], np.linspace(-1, 1, 16)
    level = np.cos(elevation)
    axes = np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation))
    rays, anchor = np.stack(axes, -1) + 1e-9, scenario.model.find("eye").anchor
    found = scenario.scene.cast(history, anchor, times, Beams(rays)).distance
    centres = (starts[:, None] + speeds[:, None] * times[:, None] / 1e9)[:, :, None]
    planes = np.stack(((centres - 0.5) / rays, (centres + 0.5) / rays))
    entry, leave = planes.min(0).max(-1), planes.max(0).min(-1)
    expected = np.where((entry < leave) & (leave > 0), np.where(entry > 0, entry, leave), np.inf)
    clear = (np.abs(leave - entry) > 1e-3).all(0)
    assert np.allclose(found[clear], expected.min(0)[clear], atol=1e-3)


def test_nothing_is_cast_again_while_sensor_and_scene_rest(bench, monkeypatch):
    casts, echo = [], Part.cast
    monkeypatch.setattr(Part, "cast", lambda *given: casts.append(1) or echo(*given))
    parked = {"motion": {"type": "constant"}}
    others = {"wall": wall(3), "van": box((1, 1, 1), (2, 0, 0), **parked)}
    assert np.allclose(bench.one(BEAM, parked, others).range, 1.5)
    assert len(casts) == 2
