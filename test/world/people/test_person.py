"""The `person` key: the shipped figure, other skins, and how sensors see them walk."""

import numpy as np
import open3d
import pytest
import trimesh
from figures import leg_ahead, write_figure
from hypothesis import given
from hypothesis import strategies as st
from scenarios import ROOT, by_sensor, fan

from bm_sensors.formats.figure_files import FigureFiles
from bm_sensors.geometry.animation import CYCLE_STEP, animation_of
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation
from bm_sensors.world.people.person import PersonSettings

STRIDE = 1.3


@pytest.fixture(scope="module")
def animation():
    return animation_of(PersonSettings().describe("p", None, FigureFiles()).links[0])


def walking(speed, **keys):
    return {"person": True, "motion": {"type": "constant", "velocity": [speed, 0, 0]}, **keys}


def leads(points):
    """How far the left leg is ahead of the right, in points (n, 2) of a person's own frame."""
    left, right = points[points[:, 1] > 0.02], points[points[:, 1] < -0.02]
    return left[:, 0].mean() - right[:, 0].mean() if len(left) and len(right) else np.nan


def test_a_foot_is_always_on_the_floor_and_does_not_slide(animation):
    count = len(animation.cycles[1].poses)
    phases = np.arange(count + 1) / count
    frames = animation.frames(CYCLE_STEP + phases)
    posed = np.array([animation.vertices(frame) for frame in frames])
    posed[..., 0] += STRIDE * phases[:, None]
    assert posed[..., 2].min(1) == pytest.approx(0, abs=0.025)
    is_down = (np.abs(posed[:-1, :, 2]) < 1e-3) & (np.abs(posed[1:, :, 2]) < 1e-3)
    assert is_down.any(1).mean() > 0.5
    assert np.abs(np.diff(posed[..., 0], axis=0))[is_down].max() < 0.003
    assert np.ptp(animation.vertices(0)[:, 2]) == pytest.approx(1.75)


@given(st.integers(0, 36), st.floats(-7, 7))
def test_no_frame_reaches_farther_than_culling_assumes(animation, frame, bearing):
    offsets = animation.vertices(frame) - np.mean(animation.bounds, axis=0)
    farthest = (offsets[:, :2] @ (np.cos(bearing), np.sin(bearing))).max()
    [bound] = animation.level_reach(np.array([frame]), np.array([bearing]))
    assert farthest <= bound <= farthest + 0.1


def test_each_ray_of_a_scan_meets_the_frame_of_its_own_time(bench, animation):
    """Against Open3D alone. In the 0.1 s of the scan, the walker shows four frames."""
    lidar = {"type": "lidar", "parent": "post", "rate": 10, "max_range": 9}
    lidar |= {"horizontal": fan(60, -20, 20), "vertical": fan(12, -30, 30)}
    entities = {"p": walking(1.3), "post": {"pose": {"xyz": [0, -1.5, 0.9], "rpy_deg": [0, 0, 90]}}}
    lidar |= {"integration_time": 0.1}
    [ranges] = bench.run(entities, {"s": lidar}, duration=0.1)["s"].range.reshape(1, 60, 12)
    up = np.radians(np.linspace(-30, 30, 12))
    for column, bearing in enumerate(np.radians(np.linspace(70, 110, 60))):
        time = 0.1 * column / 60
        [frame] = animation.frames(np.array([CYCLE_STEP + time]))
        scene = open3d.t.geometry.RaycastingScene()
        vertices = animation.vertices(frame) + np.array((1.3 * time, 0, 0))
        scene.add_triangles(vertices.astype("f4"), animation.mesh.triangles.astype("u4"))
        directions = np.c_[np.cos(up) * np.cos(bearing), np.cos(up) * np.sin(bearing), np.sin(up)]
        rays = np.c_[np.tile((0, -1.5, 0.9), (12, 1)), directions].astype("f4")
        assert ranges[column] == pytest.approx(scene.cast_rays(rays)["t_hit"].numpy(), abs=1e-3)
    assert np.isfinite(ranges).sum() > 100


@pytest.mark.parametrize("speed", [0.65, 1.3])
def test_a_2d_lidar_sees_legs_take_turns_once_in_each_stride(bench, speed):
    follower = walking(speed, person=None, pose={"xyz": [-1.5, 0, 0.25]})
    lidar = {"type": "lidar", "parent": "follower", "rate": 20, "horizontal": fan(81, -10, 10)}
    entities = {"p": walking(speed), "follower": follower}
    scans = bench.run(entities, {"s": lidar}, duration=1.3 / speed, step=0.25)["s"]
    angles = np.radians(np.linspace(-10, 10, 81))
    points = scans.range.reshape(-1, 81, 1) * np.c_[np.cos(angles), np.sin(angles) + 1e-9]
    lead = np.array([leads(each[np.isfinite(each[:, 0])]) for each in points])
    assert lead.max() > 0.4
    assert lead == pytest.approx(-np.roll(lead, len(lead) // 2), abs=0.08)
    assert np.count_nonzero(np.sign(lead) != np.sign(np.roll(lead, 1))) == 2


@pytest.mark.slow
def test_the_shipped_robots_lidar_sees_the_legs_of_the_crowd_alternate():
    simulation = Simulation(
        ROOT / "config" / "crowd.yaml", overrides={"sensors.camera": None}, threads=1
    )
    angles = np.radians(np.linspace(-135, 135, 1081))
    directions = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
    lead = {f"person_{number}": [] for number in range(1, 21)}
    for _ in range(30):
        [scan] = by_sensor(simulation.advance(0.1))["scan"]
        ranges = scan.values["range"].ravel()
        seen = np.isfinite(ranges)
        points = simulation.true_state("robot/scan_link").pose.apply(
            ranges[seen, None] * directions[seen]
        )
        for name, own in lead.items():
            near = simulation.true_state(name).pose.inverse().apply(points)[:, :2]
            own.append(leads(near[(np.abs(near) < (0.55, 0.2)).all(1)]))
    clear = [np.sign([each for each in own if abs(each) > 0.15]) for own in lead.values()]
    changes = [np.count_nonzero(np.diff(signs)) for signs in clear]
    # A step is about 0.65 m, so nobody takes more than 8 in 3 s.
    assert sum(count >= 3 for count in changes) >= 2
    assert max(changes) <= 8


@pytest.mark.parametrize(("suffix", "keys"), [("dae", {}), ("gltf", {"rpy_deg": [0, 0, 0]})])
def test_another_skin_is_scaled_and_walks_by_its_own_stride(bench, suffix, keys):
    """At half its height, the figure covers 0.5 m in a round."""
    person = {"skin": write_figure(bench.folder, suffix), "height": 1, **keys}
    beam = {"type": "range", "parent": "post", "rate": 10, "max_range": 9}
    beams = {name: beam | {"pose": {"xyz": [-2, 0, z]}} for name, z in (("leg", 0.1), ("top", 0.9))}
    found = bench.run({"p": walking(1, person=person), "post": {}}, beams, step=0.5)
    covered = np.arange(10) / 10
    assert found["top"].range.ravel() == pytest.approx(1.95 + covered, abs=1e-4)
    ahead = (found["leg"].range - found["top"].range).ravel()
    assert ahead == pytest.approx(leg_ahead(covered / 0.5) / 2, abs=0.004)


def test_people_of_one_height_share_their_frames(bench):
    entities = {"a": {"person": True}, "b": {"person": {"shirt": [1, 0, 0]}}}
    a, b = compile_scenario(bench.write(entities)).model.entities.values()
    assert animation_of(a.root.link) is animation_of(b.root.link)


@pytest.mark.parametrize(
    ("person", "cause"),
    [
        ({"skin": "cube.glb"}, "a skin needs triangles and an animation"),
        ({"skin": "figure.gltf", "walk": "wakl"}, "walk"),
        ({"skin": "figure.gltf", "shirt": [1, 0, 0]}, "shirt applies only to the shipped person"),
        ({"skin": "rover.urdf"}, "rover.urdf"),
    ],
)
def test_a_bad_figure_is_refused(bench, person, cause):
    trimesh.creation.box().export(bench.folder / "cube.glb")
    write_figure(bench.folder, "gltf")
    assert cause in bench.error({"p": {"person": person}})
