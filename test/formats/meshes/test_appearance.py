"""Each format's colours, normals and textures, and the limits on meshes."""

import base64
import io
import json
import re

import numpy as np
import pytest
import trimesh
from PIL import Image

from bm_sensors.core.errors import InputError
from bm_sensors.formats.locate import Files, Locator
from bm_sensors.formats.meshes.reader import read_mesh
from bm_sensors.formats.meshes.textures import texture_levels
from bm_sensors.geometry.appearance import MaterialMesh, Texture, with_appearance
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.sensors.camera.textures import TextureSet

PICTURE = np.arange(0, 240, 5, dtype=np.uint8).reshape(4, 4, 3)
HALF = 0.2158605  # the sRGB level 128, as light
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
DAE = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<library_images><image id="i">
<init_from>C:\\Users\\me\\old%20oak.png</init_from></image></library_images>
<library_effects><effect id="e1"><profile_COMMON>
<newparam sid="surface"><surface type="2D"><init_from>i</init_from></surface></newparam>
<newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
<technique><phong><diffuse><texture texture="sampler"/></diffuse></phong></technique>
</profile_COMMON></effect><effect id="e2"><profile_COMMON><technique><lambert>
<diffuse><color>1 0,50196078 0 1</color></diffuse></lambert></technique></profile_COMMON></effect>
</library_effects><library_materials>
<material id="oak"><instance_effect url="#e1"/></material>
<material id="orange"><instance_effect url="#e2"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="12">0 0 0 1 0 0 1 1 0 0 1 0</float_array>
<technique_common><accessor source="#a" count="4" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<source id="t"><float_array id="b" count="8">0 1 1 1 1 0 0 0</float_array>
<technique_common><accessor source="#b" count="4" stride="2"/></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<polylist count="1" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
<input semantic="TEXCOORD" source="#t" offset="1"/><vcount>4</vcount><p>0 3 1 2 2 1 3 0</p>
</polylist></mesh></geometry></library_geometries><library_nodes>{library}</library_nodes>
<library_visual_scenes><visual_scene id="s">{nodes}</visual_scene></library_visual_scenes>
</COLLADA>"""


def dae_node(material, scale="1 1 1"):
    binding = f'<instance_material symbol="m" target="#{material}"/>'
    bound = f"<bind_material><technique_common>{binding}</technique_common></bind_material>"
    instance = f'<instance_geometry url="#g">{bound}</instance_geometry>'
    return f'<node id="{material}_node"><scale>{scale}</scale>{instance}</node>'


def read(folder, name, data, *scale):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_mesh(folder / name, *scale, gltf_y_up=False)


def corners(mesh):
    return mesh.vertices[mesh.triangles]


@pytest.mark.parametrize("suffix", ["obj", "glb", "gltf"])
def test_textures_that_another_library_wrote(tmp_path, suffix):
    ball = trimesh.creation.icosphere(1)
    uv = ball.vertices[:, :2] / 2 + 0.5
    ball.visual = trimesh.visual.TextureVisuals(uv, image=Image.fromarray(PICTURE))
    ball.export(tmp_path / f"ball.{suffix}", include_normals=True)
    mesh = read_mesh(tmp_path / f"ball.{suffix}", gltf_y_up=False)
    assert np.allclose(mesh.uv, corners(mesh)[..., :2] / 2 + 0.5, atol=1e-5)
    assert np.allclose(mesh.normals, corners(mesh), atol=0.02)
    levels = texture_levels(mesh.materials[-1].texture, 4)
    assert np.array_equal(levels[0][..., :3], PICTURE)
    assert np.allclose(levels[-1][0, 0, :3], PICTURE.mean((0, 1)), atol=1)


@pytest.mark.parametrize(
    ("suffix", "options", "level"),
    [
        ("ply", {}, HALF),
        ("ply", {"encoding": "ascii"}, HALF),
        ("obj", {}, HALF),
        ("glb", {}, 0.502),
    ],
)
def test_vertex_colours_are_srgb_except_in_gltf(tmp_path, suffix, options, level):
    cube = trimesh.creation.box()
    cube.visual.vertex_colors = (128 * (cube.vertices > 0)).astype(np.uint8)
    cube.export(tmp_path / f"cube.{suffix}", **options)
    mesh = read_mesh(tmp_path / f"cube.{suffix}", gltf_y_up=False)
    assert np.allclose(mesh.colors, level * (corners(mesh) > 0), atol=1e-3)


def test_ply_face_colours(tmp_path):
    cube = trimesh.creation.box()
    cube.visual.face_colors = (255 * (cube.face_normals > 0.5)).astype(np.uint8)
    mesh = read(tmp_path, "cube.ply", cube.export(file_type="ply"))
    assert np.array_equal(mesh.colors[:, 0], cube.face_normals > 0.5)


def test_collada_binds_materials_for_each_instance_and_finds_gazebos_textures(tmp_path):
    for folder in ("meshes", "materials/textures"):
        (tmp_path / folder).mkdir(parents=True)
    (image := tmp_path / "materials/textures/old oak.png").touch()
    nodes = dae_node("oak") + dae_node("orange", "-1 1 1")
    mesh = read(tmp_path / "meshes", "m.dae", DAE.format(nodes=nodes, library=""))
    oak, orange = (mesh.materials[index] for index in mesh.material_indices[[0, 2]])
    assert (oak.texture, orange.texture) == (Texture(image), None)
    assert orange.color == pytest.approx((1, HALF, 0))
    assert np.array_equal(mesh.uv, np.abs(corners(mesh)[..., :2]))


def test_normals_stay_square_to_a_surface_that_is_stretched_and_mirrored(tmp_path):
    text = "v 1 0 0\nv 0 1 0\nv 0 0 1\nvn 1 1 1\nf 1//-1 2//-1 3//-1\n"
    mesh = read(tmp_path, "m.obj", text, (-2, 1, 5))
    [(a, b, c)] = corners(mesh)
    assert np.allclose(
        *(n / np.linalg.norm(n) for n in (mesh.normals[0, 0], np.cross(b - a, c - a)))
    )


def test_mtl_files_as_exporters_write_them(tmp_path):
    (tmp_path / "my wood.jpg").touch()
    text = (
        "\ufeffnewmtl a b\r\n\tKd 0,50196078\r\nmap_Kd -bm 1.0 -clamp on D:\\art\\my wood.jpg\r\n"
    )
    (tmp_path / "my parts.mtl").write_text(text)
    obj = f"mtllib my parts.mtl\n{TRIANGLE}usemtl a b\nf 1 2 3\n"
    mesh = read(tmp_path, "m.obj", obj)
    paint = mesh.materials[mesh.material_indices[0]]
    assert paint.color == pytest.approx((HALF,) * 3)
    assert paint.texture == Texture(tmp_path / "my wood.jpg")
    (tmp_path / "my parts.mtl").write_text("newmtl a b\nKd red")
    assert "my parts.mtl:2: Kd needs three numbers" in read(tmp_path, "m.obj", obj).problems[0]


@pytest.mark.parametrize(("mode", "opacity"), [("A_ONE", 0.2), ("A_ZERO", 0.8), ("RGB_ZERO", 0.5)])
def test_collada_opacity_follows_the_specification(tmp_path, mode, opacity):
    glass = f'<transparent opaque="{mode}"><color>1 1 1 0.4</color></transparent>'
    glass += "<transparency><float>0.5</float></transparency></lambert>"
    text = DAE.format(nodes=dae_node("orange"), library="").replace("</lambert>", glass)
    assert read(tmp_path, "m.dae", text).materials[0].opacity == pytest.approx(opacity)


def test_mtl_opacity(tmp_path):
    (tmp_path / "m.mtl").write_text("newmtl glass\nKd 1 1 1\nd 0.25\n")
    mesh = read(tmp_path, "m.obj", f"mtllib m.mtl\n{TRIANGLE}usemtl glass\nf 1 2 3\n")
    assert mesh.materials[mesh.material_indices[0]].opacity == 0.25


def test_a_sixteen_bit_texture_keeps_its_levels(tmp_path):
    Image.fromarray(np.full((2, 2), 128 * 257, np.uint16)).save(data := io.BytesIO(), "PNG")
    assert (texture_levels(Texture(tmp_path, data.getvalue()), 2)[0][..., :3] == 128).all()


def gltf(nodes, count=4, mode=5):
    data = base64.b64encode(np.array([0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 1, 0], "<f4")).decode()
    return json.dumps(
        {
            "scenes": [{"nodes": [0]}],
            "nodes": nodes,
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": mode}]}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": count, "type": "VEC3"}],
            "bufferViews": [{"buffer": 0, "byteLength": 48}],
            "buffers": [{"byteLength": 48, "uri": f"data:;base64,{data}"}],
        }
    )


def test_a_gltf_strip_faces_one_way(tmp_path):
    a, b, c = corners(read(tmp_path, "m.gltf", gltf([{"mesh": 0}]))).swapaxes(0, 1)
    assert np.cross(b - a, c - a).tolist() == [[0, 0, 1]] * 2


def test_a_gltf_fan_turns_about_its_first_corner(tmp_path):
    mesh = read(tmp_path, "m.gltf", gltf([{"mesh": 0}], mode=6))
    assert mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]


def doubling_dae():
    twice = '<node id="n{}"><instance_node url="#{name}"/><instance_node url="#{name}"/></node>'
    names = ["oak_node", *(f"n{level}" for level in range(40))]
    library = "".join(twice.format(level, name=names[level]) for level in range(40))
    return DAE.format(
        library=dae_node("oak") + library, nodes='<node><instance_node url="#n39"/></node>'
    )


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("m.ply", lambda: "ply\nformat ascii 1.0\nelement face 20000001\n", "20,000,000 triangles"),
        ("m.dae", lambda: '<COLLADA><triangles count="20000001">', "20,000,000 triangles"),
        ("m.dae", doubling_dae, "20,000,000 triangles"),
        ("m.gltf", lambda: gltf([{"mesh": 0}], count=10**12), "not a valid .gltf mesh"),
        ("m.gltf", lambda: gltf([{"children": [0]}]), "no triangles"),
    ],
)
def test_meshes_past_the_limits_are_refused(tmp_path, name, data, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, data())


def test_large_files_are_refused(tmp_path):
    with (tmp_path / "m.stl").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="the limit is 1000 MB"):
        read_mesh(tmp_path / "m.stl")
    (tmp_path / "m.obj").write_bytes(b"\nf " * 20_000_001)  # counted before they are parsed
    with pytest.raises(InputError, match="more than 20,000,000 triangles"):
        read_mesh(tmp_path / "m.obj")


@pytest.mark.parametrize("space", ["\t", "\r\n", "&#13;\n", "&#xD;"])
def test_collada_texture_coordinates_with_any_line_break_between_them(tmp_path, space):
    text = DAE.format(library="", nodes=dae_node("oak"))
    mesh = read(tmp_path, "a.dae", text.replace("0 1 1 1 1 0 0 0", f"0 1 1 1{space}1 0 0 0"))
    assert np.array_equal(mesh.uv, corners(mesh)[..., :2])


def test_collada_colours_of_the_vertices_that_a_piece_uses(tmp_path):
    colours = (
        '<source id="c"><float_array id="d" count="12">1 0 0 1 1 1 0 0.50196078 0 0 0 1'
        '</float_array><technique_common><accessor source="#d" count="4" stride="3"/>'
        "</technique_common></source><vertices"
    )
    text = DAE.format(library="", nodes=dae_node("orange")).replace("<vertices", colours)
    text = text.replace("</vertices>", '<input semantic="COLOR" source="#c"/></vertices>')
    text = text.replace("4</vcount><p>0 3 1 2 2 1 3 0", "3</vcount><p>0 3 2 1 3 0")
    mesh = read(tmp_path, "a.dae", text)
    assert len(mesh.vertices) == 3
    assert corners(mesh).tolist() == [[[0, 0, 0], [1, 1, 0], [0, 1, 0]]]
    assert np.allclose(mesh.colors, [[[1, 0, 0], [0, HALF, 0], [0, 0, 1]]])


@pytest.mark.parametrize(
    ("inside", "color"), [("<emission><color>0 1 0 1</color></emission>", (0, 1, 0)), ("", None)]
)
def test_a_constant_collada_effect_shows_its_emission(tmp_path, inside, color):
    text = DAE.format(library="", nodes=dae_node("orange"))
    text = re.sub("(?s)<lambert>.*</lambert>", f"<constant>{inside}</constant>", text)
    assert [material.color for material in read(tmp_path, "a.dae", text).materials] == [color]


def test_a_part_without_vertex_colours_is_white_beside_one_with_them():
    vertices, triangles = np.eye(3), np.array([[0, 1, 2]])
    grey = MaterialMesh(vertices, triangles, colors=np.full((1, 3, 3), 0.5, np.float32))
    whole = Mesh(vertices, np.vstack((triangles, triangles)))
    joined = with_appearance(whole, [grey, Mesh(vertices, triangles)])
    assert joined.colors.reshape(2, 9).tolist() == [[0.5] * 9, [1] * 9]


def test_a_texture_that_two_meshes_name_is_read_once(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "oak.png")
    files = Files(Locator([]), tmp_path)
    textures = TextureSet(files)
    for _ in range(2):
        textures.add(Texture(tmp_path / "oak.png"))
    assert files.read == [tmp_path / "oak.png"]
    assert textures.size(Texture(tmp_path / "oak.png")) == (4, 4)
