import math

import numpy as np
import pytest
from cameras import FLAT, camera, colored, shoot, srgb
from PIL import Image
from scenarios import box, wall

from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-025")

WHITE_WALL = {"w": wall(2, **colored(1))}
NIGHT = {"sun": {"intensity": 0}, "ambient": {"intensity": 0}}
QUARTERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (128, 128, 128)]], np.uint8)


def light(bench, things, lighting, rig=None, **keys):
    found = shoot(bench, things, rig, {"lighting": lighting}, gamma="linear", **keys)
    return found["image_raw"][..., 0] / 255


def sun(azimuth, elevation):
    keys = {"intensity": 1, "azimuth_deg": azimuth, "elevation_deg": elevation}
    return NIGHT | {"sun": keys}


def textured(bench, picture, **material):
    Image.fromarray(picture).save(bench.folder / "the texture.png")
    return {"material": {"texture": "the texture.png", **material}}


@pytest.mark.parametrize(
    ("encoding", "pixel"),
    [("rgb8", [204, 102, 51]), ("bgr8", [51, 102, 204]), ("mono8", 131)],
)
def test_a_colour_comes_out_as_it_was_given(bench, encoding, pixel):
    found = shoot(bench, {"w": wall(2, **colored(0.8, 0.4, 0.2))}, color_encoding=encoding)
    assert (found["image_raw"] == pixel).all()


def test_sunlight_follows_the_cosine_however_the_camera_is_turned(bench):
    rig = {"pose": {"rpy_deg": [40, 10, -15]}}
    expected = math.cos(math.radians(30)) * math.cos(math.radians(40))
    assert np.allclose(light(bench, WHITE_WALL, sun(150, 40), rig), expected, atol=0.003)
    assert not light(bench, WHITE_WALL, sun(30, 40), rig).any()


@pytest.mark.parametrize("motion", [None, {"type": "constant", "angular_velocity": [0, 0, 1]}])
def test_a_sphere_is_shaded_without_facets(bench, motion):
    pose = {"xyz": [0.4, 0, 0], "rpy_deg": [50, 20, 70]}
    ball = {"shape": {"sphere": 0.02}, "pose": pose, "motion": motion, **colored(1)}
    row = light(bench, {"ball": ball}, sun(90, 0), hfov_deg=6)[60, 20:80]
    slope = (79.5 - np.arange(20, 80)) / 80 * math.tan(math.radians(3))
    along = 0.4 / np.hypot(1, slope)
    y = (along - np.sqrt(along**2 - 0.4**2 + 0.02**2)) * slope / np.hypot(1, slope)
    assert np.allclose(row, y / 0.02, atol=0.015)


def test_a_lamp_falls_with_the_square_of_distance_and_shines_out_of_its_own_link(bench):
    lighting = NIGHT | {"lamps": {"torch": {"parent": "rig", "intensity": 3}}}
    image = light(bench, WHITE_WALL, lighting, {"shape": {"sphere": 0.1}}, shadows=True)
    down, right = (np.indices((120, 160)) - np.array([59.5, 79.5])[:, None, None]) / 80
    assert np.allclose(image, 3 / 4 * (1 + down**2 + right**2) ** -1.5, atol=0.003)


@pytest.mark.parametrize(
    ("lighting", "plate", "columns"),
    [
        (sun(135, 0), (-1, 3, 0), (70, 89)),
        (NIGHT | {"lamps": {"a": {"xyz": [-4, 0, 0], "intensity": 30}}}, (-1, 0, 0), (60, 99)),
    ],
)
def test_shadows_fall_where_geometry_says(bench, lighting, plate, columns):
    things = WHITE_WALL | {"plate": box((1e-4, 0.5, 0.5), plate)}
    dark = np.flatnonzero(light(bench, things, lighting, shadows=True)[60] == 0)
    assert (dark[0], dark[-1], len(dark)) == (*columns, columns[1] - columns[0] + 1)
    assert light(bench, things, lighting).all()


@pytest.mark.requirement("SENSOR-029")
def test_fog_follows_koschmieder_only_where_it_is_enabled(bench):
    top = {"environment": {"visibility": 20}, "lighting": FLAT | {"sky": {"horizon": [1, 1, 1]}}}
    black, fog = {"w": wall(5, **colored(0))}, {"environment": {"fog": "koschmieder"}}
    found = shoot(bench, black, top=top, outputs=["color", "depth"], **fog)
    path = 5 * np.hypot(1, (np.arange(160) - 79.5) / 80)
    assert np.allclose(found["image_raw"][60, :, 1], srgb(1 - np.exp(-3.912 / 20 * path)), atol=0.6)
    assert np.allclose(found["depth"], 5)
    assert not shoot(bench, black, top=top)["image_raw"].any()
    assert not shoot(bench, black, top=top, bypass=["environment"], **fog)["image_raw"].any()


def test_an_empty_world_shows_the_sky(bench):
    sky = {"lighting": {"sky": {"zenith": [0, 0, 1], "horizon": [0.2, 0.2, 0.2]}}}
    found = shoot(bench, {}, top=sky, ground_truth=["semantic", "boxes_2d"])
    assert (found["image_raw"][60:] == 51).all()
    assert (np.diff(found["image_raw"][:60, 80, 2].astype(int)) <= 0).all()
    assert not found["truth/semantic"].any()
    assert not found["truth/boxes_2d"].objects


@pytest.mark.parametrize("yaw", [0, 90, 180, 270])
def test_a_texture_is_upright_and_unmirrored_on_every_side(bench, yaw):
    cube = box((2, 2, 2), (2.5, 0, 0), **textured(bench, QUARTERS.repeat(32, 0).repeat(32, 1)))
    cube["pose"]["rpy_deg"] = [0, 0, yaw]
    assert np.array_equal(shoot(bench, {"c": cube})["image_raw"][40::40, 60:101:40], QUARTERS)


def test_a_texture_repeats_and_averages_out_in_the_distance(bench):
    stripes = np.tile(np.array([0, 255], np.uint8).repeat(32), (8, 1))
    near = shoot(bench, {"w": wall(2, **textured(bench, stripes, texture_size=1))})["image_raw"]
    assert near[60, 10::20, 0].tolist() == [0, 255] * 4
    far = shoot(bench, {"w": wall(2, **textured(bench, stripes, texture_size=0.003))})["image_raw"]
    assert np.ptp(far) <= 1


QUAD = "v 2 1 -1\nv 2 -1 -1\nv 2 -1 1\nv 2 1 1\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"


def test_a_mesh_shows_its_materials_and_an_entity_overrides_them(bench):
    textured(bench, QUARTERS.repeat(32, 0).repeat(32, 1))
    faces = "usemtl map\nf 1/1 2/2 3/3\nusemtl plain\nf 1/1 3/3 4/4\n"
    (bench.folder / "q.obj").write_text("mtllib q.mtl\n" + QUAD + faces)
    materials = "newmtl plain\nKd 0.2 0.4 0.6\nnewmtl map\nKd 1 1 0\nmap_Kd the texture.png\n"
    (bench.folder / "q.mtl").write_text(materials)
    quad = {"shape": {"mesh": "q.obj"}}

    def seen(**keys):
        return shoot(bench, {"q": quad | keys})["image_raw"][[30, 90], [55, 75]].tolist()

    assert seen() == [[51, 102, 153], [0, 0, 255]]
    listed = {path.name for path in compile_scenario(bench.folder / "scenario.yaml").input_hashes()}
    assert {"q.mtl", "the texture.png"} <= listed
    assert seen(**colored(0.2)) == [[51] * 3] * 2
    (bench.folder / "the texture.png").unlink()
    assert seen()[1] == [255, 255, 0]
    assert "no such file" in str(compile_scenario(bench.folder / "scenario.yaml").warnings)


def test_vertex_colours_blend_across_a_face(bench):
    corners = "v 2 2 -2 0 0 0\nv 2 -2 -2 1 1 1\nv 2 -2 2 1 1 1\nv 2 2 2 0 0 0\nf 1 2 3 4\n"
    (bench.folder / "q.obj").write_text(corners)
    row = light(bench, {"q": {"shape": {"mesh": "q.obj"}}}, FLAT)[30]
    assert np.allclose(row, (np.arange(160) + 0.5) / 160, atol=0.003)


def test_faulty_textures_and_lamps_are_named(bench):
    def error(material, **top):
        return bench.error({"rig": {}, "w": wall(2, **material)}, {"cam": camera()}, **top)

    assert "at most 16384 pixels" in error(textured(bench, np.zeros((1, 16385), np.uint8)))
    (bench.folder / "bad.png").write_text("no picture")
    assert ": entities.w.material.texture" in error({"material": {"texture": "bad.png"}})
    assert "did you mean 'rig'" in error({}, lighting={"lamps": {"a": {"parent": "rigg"}}})


def test_urdf_and_sdf_textures_are_shown(bench):
    textured(bench, QUARTERS.repeat(32, 0).repeat(32, 1))
    (bench.folder / "c.urdf").write_text("""<robot name="c">
        <material name="m"><texture filename="the texture.png"/></material>
        <link name="l"><visual><geometry><box size="2 2 2"/></geometry><material name="m"/></visual>
        </link></robot>""")
    (bench.folder / "c.sdf").write_text("""<sdf version="1.9"><model name="c"><link name="l">
        <visual name="v"><geometry><box><size>2 2 2</size></box></geometry><material><pbr><metal>
        <albedo_map>the texture.png</albedo_map></metal></pbr></material></visual>
        </link></model></sdf>""")
    for kind in ("urdf", "sdf"):
        image = shoot(bench, {"c": {kind: f"c.{kind}", "pose": {"xyz": [2.5, 0, 0]}}})["image_raw"]
        assert np.array_equal(image[40::40, 60:101:40], QUARTERS)


LIT_WORLD = """<sdf version="1.9"><world name="w">
  <scene><ambient>0 0 0 1</ambient></scene>
  <light name="l" type="{kind}"><pose>0 0 2 0 0 0</pose><diffuse>1 0 0 1</diffuse>
    <direction>0.866025 0 -0.5</direction>
    <attenuation><constant>0</constant><linear>0</linear><quadratic>0.5</quadratic></attenuation>
  </light>
  <model name="floor"><link name="f"><visual name="v">
    <geometry><plane><size>9 9</size></plane></geometry>
    <material><diffuse>1 1 1 1</diffuse></material>
  </visual></link></model>
</world></sdf>"""


@pytest.mark.parametrize(
    ("kind", "lighting", "red"),
    [
        ("directional", {}, 0.5),
        ("directional", {"sun": {"elevation_deg": 90}}, 1),
        ("point", {}, 0.5),
        ("point", {"imported": False}, 0.6 * 0.5**0.5),
    ],
)
def test_a_worlds_lights_shine_unless_the_scenario_says_otherwise(bench, kind, lighting, red):
    (bench.folder / "lit.sdf").write_text(LIT_WORLD.format(kind=kind))
    rig = {"pose": {"xyz": [0, 0, 1], "rpy_deg": [0, 90, 0]}}
    top = {"lighting": lighting | {"ambient": {"intensity": 0}}}
    image = shoot(bench, {"w": {"sdf": "lit.sdf"}}, rig, top)["image_raw"]
    assert image[60, 80, 0] == pytest.approx(srgb(red), abs=1)


def test_light_and_brightness_that_nothing_would_show_are_named(bench):
    path = bench.write({"rig": {}}, {"cam": camera(outputs=["depth"])}, lighting=FLAT)
    [warning] = compile_scenario(path).warnings
    assert "lighting: there is no colour camera" in str(warning)
    unexposed = {"cam": camera(exposure={"nominal_time": 0.001})}
    assert "nominal_time needs an exposure.time" in bench.error({"rig": {}}, unexposed)
