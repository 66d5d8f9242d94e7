"""Where surfaces lie in one plane, one of them is seen everywhere, at its true distance."""

import numpy as np
import pytest
from cameras import colored, shoot
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import box, fan
from scipy.spatial.transform import Rotation

from bm_sensors.scene.labels import hashed_id

DOWN = {"pose": {"xyz": [0, 0, 1], "rpy_deg": [0, 45, 0]}}
SMALL = {"width": 40, "height": 30, "hfov_deg": 60, "outputs": ["color", "depth"]}


def slab(side, thickness, yaw, tilt, **keys):
    """Its top lies in a plane through the origin, which is rolled by `tilt`."""
    turn = Rotation.from_euler("ZXZ", [0, tilt, yaw], degrees=True)
    pose = {"xyz": turn.apply([1.3, 0.7, -thickness / 2]).tolist()}
    pose["rpy"] = turn.as_euler("xyz").tolist()
    return {"shape": {"box": [side, side, thickness]}, "pose": pose, **keys}


@pytest.mark.slow
@settings(max_examples=12)
@given(st.floats(0, 90), st.floats(-15, 15), st.sampled_from([40, 100, 400]), st.booleans())
def test_the_smallest_floor_wins_in_colour_and_labels(bench, yaw, tilt, side, moving):
    motion = {"motion": {"type": "constant"}} if moving else {}
    rug = {"rug": slab(17, 0.01, yaw, tilt, **colored(0, 0, 1), **motion)}
    floors = {"ground": slab(side, 0.2, 0, tilt), "hall": slab(23, 0.3, 20, tilt)}
    found = shoot(bench, rug | floors, DOWN, ground_truth=["instance"], **SMALL)
    assert np.unique(found["truth/instance"]).tolist() == [hashed_id("rug")]
    assert not found["image_raw"][..., :2].any()
    assert found["depth"] == pytest.approx(shoot(bench, rug, DOWN, **SMALL)["depth"], abs=5e-5)


def test_one_of_two_equal_spheres_wins(bench):
    ball = {"shape": {"sphere": 1}, "pose": {"xyz": [1.5, 0, 0]}}
    turned = {"shape": {"sphere": 1}, "pose": {"xyz": [1.5, 0, 0], "rpy_deg": [0, 0, 90]}}
    found = shoot(bench, {"a": ball, "b": turned}, ground_truth=["instance"], **SMALL)
    assert len(np.unique(found["truth/instance"])) == 1


@pytest.mark.parametrize("marking", ["5 6 7 8", "8 7 6 5"])
def test_a_marking_wins_over_the_road_of_the_same_mesh(bench, marking):
    (bench.folder / "m.mtl").write_text("newmtl road\nKd 1 0 0\nnewmtl paint\nKd 0 0 1\n")
    (bench.folder / "m.obj").write_text(
        "mtllib m.mtl\nv -50 -47 0\nv 51 -50 0\nv 50 53 0\nv -50 50 0\n"
        "v -7 -9 0\nv 9 -8 0\nv 8 9 0\nv -9 7 0\n"
        f"usemtl road\nf 1 2 3 4\nusemtl paint\nf {marking}\n"
    )
    image = shoot(bench, {"street": {"shape": {"mesh": "m.obj"}}}, DOWN, **SMALL)["image_raw"]
    assert len(np.unique(image.reshape(-1, 3), axis=0)) == 1


def test_a_lidar_reads_one_reflectivity_and_the_true_range(bench):
    floors = {
        "ground": box((100, 100, 0.2), (0, 0, -0.1), material={"reflectivity": 0.1}),
        "hall": slab(60, 0.3, 20, 0, material={"reflectivity": 0.9}),
    }
    sensor = {"type": "lidar", "rate": 10, "vertical": fan(8, -40, -5)}
    found = bench.one(sensor, {"pose": {"xyz": [0, 0, 1]}}, floors, duration=0.1)
    sines = np.sin(np.radians(np.linspace(40, 5, 8)))
    assert np.allclose(found.range[0], 1 / sines, rtol=0, atol=2e-5)
    assert np.allclose(found.intensity[0], 0.9 * sines, atol=1e-5)
