"""Clipping, collision shapes, visibility flags, transparency and `laser_retro`."""

import json

import numpy as np
import pytest
from cameras import colored, published, shoot, srgb
from scenarios import box, fan, wall

from bm_sensors.scene.labels import hashed_id

BEAM = {"type": "lidar", "rate": 10, "horizontal": fan(1, 0, 0), "integration_time": 0}
RANGERS = [BEAM, {"type": "range", "rate": 10}, {"type": "sonar", "rate": 10, "max_range": 6}]
SMALL = {"width": 9, "height": 7, "hfov_deg": 40, "outputs": ["color", "depth"]}
RED = "<material><diffuse>1 0 0 1</diffuse></material>"
GREEN_WALL = {"wall": wall(5, **colored(0, 1, 0))}


def model(bench, contents, **keys):
    text = f'<sdf version="1.9"><model name="m"><link name="l">{contents}</link></model></sdf>'
    (bench.folder / "m.sdf").write_text(text)
    return {"m": {"sdf": "m.sdf", **keys}}


def panel(tag, x, more=""):
    """Its near face is at `x`."""
    geometry = "<geometry><box><size>0.2 9 9</size></box></geometry>"
    return f'<{tag} name="at{x}"><pose>{x + 0.1} 0 0 0 0 0</pose>{geometry}{more}</{tag}>'


def ranged(bench, sensor, others, carrier=None):
    return bench.one(sensor, carrier, others, duration=0.1).range[0].ravel()


@pytest.mark.parametrize("sensor", RANGERS[:2])
@pytest.mark.parametrize("motion", [{}, {"motion": {"type": "constant"}}])
def test_rays_start_at_the_near_clip(bench, sensor, motion):
    things = {"cover": box((0.01, 0.1, 0.1), (0.1, 0, 0), **motion), "wall": wall(3)}
    assert ranged(bench, sensor | {"min_range": 0.3}, things) == [-np.inf]
    assert ranged(bench, sensor | {"min_range": 0.3, "near_clip": 0.3}, things) == pytest.approx(3)


def test_a_clipped_ray_goes_on_through_glass(bench):
    things = {"cover": wall(0.05), "pane": wall(1, material={"transmittance": 0.9}), "w": wall(3)}
    sensor = BEAM | {"near_clip": 0.5, "returns": "last"}
    assert ranged(bench, sensor, things) == pytest.approx(3, abs=1e-5)


def test_a_cameras_clips_are_planes(bench):
    wide = SMALL | {"hfov_deg": 120, "ground_truth": ["instance"]}
    things = {"cover": box((0.01, 9, 9), (0.39, 0, 0)), "w": wall(2)}
    assert shoot(bench, things, near_clip=0.4, far_clip=2.1, **wide)["depth"] == pytest.approx(2)
    beyond = shoot(bench, things, near_clip=0.4, far_clip=1.9, **wide)
    assert not beyond["truth/instance"].any()
    assert np.array_equal(beyond["image_raw"], shoot(bench, {}, **wide)["image_raw"])


@pytest.mark.parametrize("sensor", RANGERS)
def test_it_sees_visuals_or_collisions(bench, sensor):
    things = model(bench, panel("visual", 1) + panel("collision", 3))
    assert ranged(bench, sensor, things) == pytest.approx(1, rel=1e-3)
    assert ranged(bench, sensor | {"sees": "collisions"}, things) == pytest.approx(3, rel=1e-3)


def test_a_collision_plane_has_no_edge(bench):
    plane = "<geometry><plane><size>1 1</size></plane></geometry>"
    floor = model(
        bench, f'<collision name="c">{plane}</collision><visual name="v">{plane}</visual>'
    )
    sensor, mast = BEAM | {"vertical": fan(3, -30, 30)}, {"pose": {"xyz": [4000, 0, 2]}}
    assert np.isinf(ranged(bench, sensor, floor, mast)).all()
    found = ranged(bench, sensor | {"sees": "collisions"}, floor, mast)
    assert found == pytest.approx([4, np.inf, np.inf])


def test_a_thing_that_has_only_a_collision_shape_is_labelled(bench):
    sensor = BEAM | {"parent": "rig", "sees": "collisions", "ground_truth": ["labels"]}
    entities = {"rig": {}, "far": wall(9), **model(bench, panel("collision", 3))}
    cloud = published(bench.write(entities, {"s": sensor}, duration=0.1))["truth/s/labels"][0]
    assert cloud.data[12:16].view("<i4").tolist() == [hashed_id("m")]


@pytest.mark.parametrize(("mask", "expected"), [(0xFFFFFFFF, 1), (0b110, 2), (0b1000, 5)])
def test_a_visual_is_seen_if_it_shares_a_flag_with_the_mask(bench, mask, expected):
    flags = "<visibility_flags>{}</visibility_flags>".format
    things = model(bench, panel("visual", 1, flags(1)) + panel("visual", 2, flags(3))) | GREEN_WALL
    assert ranged(bench, BEAM | {"visibility_mask": mask}, things) == pytest.approx(expected)
    assert shoot(bench, things, visibility_mask=mask, **SMALL)["depth"] == pytest.approx(expected)


@pytest.mark.parametrize(("transparency", "seen", "depth"), [(1, "wall", 5), (0.25, "m", 2)])
def test_transparency_blends_colour_and_hides_nothing_when_whole(bench, transparency, seen, depth):
    ghost = panel("visual", 2, f"<transparency>{transparency}</transparency>{RED}")
    things = model(bench, ghost) | GREEN_WALL
    found = shoot(bench, things, ground_truth=["instance"], **SMALL)
    blend = srgb(np.array([1 - transparency, transparency, 0]))
    assert np.abs(found["image_raw"] - blend).max() <= 1
    assert (found["truth/instance"] == hashed_id(seen)).all()
    assert found["depth"] == pytest.approx(depth)
    assert ranged(bench, BEAM, things) == pytest.approx(depth)


def test_panes_that_cover_part_of_the_image_multiply(bench):
    glass = {"material": {"transmittance": 0.5, "color": [0, 0, 0]}}
    panes = {"right": box((0.01, 9, 9), (1, -4.5, 0), **glass)}
    panes["low"] = box((0.01, 9, 9), (2, 0, -4.5), **glass)
    green = shoot(bench, panes | GREEN_WALL, width=4, height=4)["image_raw"][..., 1]
    expected = np.kron([[1, 0.5], [0.5, 0.25]], np.ones((2, 2)))
    assert np.abs(green - srgb(expected)).max() <= 1


def test_a_meshs_own_material_may_be_transparent(bench):
    (bench.folder / "m.mtl").write_text("newmtl pane\nKd 1 0 0\nd 0.75\nnewmtl wall\nKd 0 1 0\n")
    corners = "".join(f"v {x} -9 -9\nv {x} 9 -9\nv {x} 0 9\n" for x in (1, 2))
    faces = "usemtl pane\nf 1 2 3\nusemtl wall\nf 4 5 6\n"
    (bench.folder / "m.obj").write_text(f"mtllib m.mtl\n{corners}{faces}")
    image = shoot(bench, {"house": {"shape": {"mesh": "m.obj"}}}, **SMALL)["image_raw"]
    assert np.abs(image - srgb(np.array([0.75, 0.25, 0]))).max() <= 1


@pytest.mark.parametrize("motion", [{}, {"motion": {"type": "constant"}}])
def test_the_floor_shows_under_a_transparent_box_that_stands_on_it(bench, motion):
    sheet = "<geometry><plane><size>50 50</size></plane></geometry>"
    floor = model(bench, f'<visual name="v">{sheet}{RED}</visual>')
    glass = {"material": {"transmittance": 0.5, "color": [0, 0, 0]}}
    rig = {"pose": {"xyz": [0, 0, 2], "rpy_deg": [0, 90, 0]}}
    things = floor | {"case": box((3, 3, 1), (0, 0, 0.5), **glass, **motion)}
    image = shoot(bench, things, rig, **SMALL)["image_raw"]
    assert np.abs(image - srgb(np.array([0.5 * 4 / 3, 0, 0]))).max() <= 1


def test_laser_retro_is_the_intensity_at_every_angle_unless_the_scenario_gives_one(bench):
    sign = panel("visual", 2, "<laser_retro>1500</laser_retro>")
    sensor = BEAM | {"horizontal": fan(2, 0, 60), "intensity_scale": 100}
    found = bench.one(sensor, None, model(bench, sign), duration=0.1)
    assert found.intensity[0].ravel() == pytest.approx([1500, 1500])
    found = bench.one(
        sensor, None, model(bench, sign, material={"reflectivity": 0.2}), duration=0.1
    )
    assert found.intensity[0].ravel() == pytest.approx([20, 10])


@pytest.mark.parametrize("casts", [True, False])
def test_a_visual_may_cast_no_shadow(bench, casts):
    behind = panel("visual", -2, f"<cast_shadows>{json.dumps(casts)}</cast_shadows>")
    sun = {"intensity": 1, "azimuth_deg": 180, "elevation_deg": 0}
    top = {"lighting": {"sun": sun, "ambient": {"intensity": 0}}}
    image = shoot(bench, model(bench, behind) | GREEN_WALL, top=top, shadows=True, **SMALL)
    assert (image["image_raw"][..., 1] == (0 if casts else 255)).all()
