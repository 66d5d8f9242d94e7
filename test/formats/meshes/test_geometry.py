import base64
import json
import math
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError
from bm_sensors.formats.meshes.gltf import buffer_files
from bm_sensors.formats.meshes.reader import read_mesh

# A tetrahedron of volume 1, with outward faces.
POINTS = [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)]
FACES = [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]
# An L of area 3, from a corner whose fan would spill outside it.
ELL = [(2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (2, 0, 0)]


def words(rows):
    return " ".join(str(value) for row in rows for value in row)


def binary_stl(points=POINTS, faces=FACES):
    facets = [struct.pack("<12x9f2x", *(v for i in face for v in points[i])) for face in faces]
    return b"solid as CAD tools write".ljust(80) + struct.pack("<I", len(faces)) + b"".join(facets)


def ascii_stl(points=POINTS, faces=FACES):
    loops = ["".join(f"vertex {words([points[i]])}\n" for i in face) for face in faces]
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{v}endloop\nendfacet\n" for v in loops)
    return f"solid part\n{facets}endsolid part\n".encode()


def obj(points=POINTS, faces=FACES):
    lines = ["mtllib absent.mtl", "usemtl absent", *(f"v {words([p])}" for p in points)]
    lines += ["f " + " ".join(f"{i + 1}/9/9" for i in face) for face in faces]
    return "\n".join(lines).encode()


def ply_header(form, points, faces):
    return (
        f"ply\nformat {form} 1.0\ncomment TextureFile absent.png\nelement vertex {len(points)}\n"
        "property float x\nproperty float y\nproperty float z\nproperty uchar red\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()


def ascii_ply(points=POINTS, faces=FACES):
    rows = [(*point, 255) for point in points] + [(len(face), *face) for face in faces]
    return ply_header("ascii", points, faces) + "\n".join(words([row]) for row in rows).encode()


def binary_ply(points=POINTS, faces=FACES):
    rows = [struct.pack(">3fB", *point, 255) for point in points]
    rows += [struct.pack(f">B{len(face)}i", len(face), *face) for face in faces]
    return ply_header("binary_big_endian", points, faces) + b"".join(rows)


INSTANCE = """<instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="m" target="#absent"/></technique_common></bind_material>
</instance_geometry>"""


def dae(points=POINTS, faces=FACES, asset="", node=INSTANCE, tag="polylist"):
    rows = [words((i, 99) for i in face) for face in faces]
    indices = f"<vcount>{words([map(len, faces)])}</vcount><p>{' '.join(rows)}</p>"
    if tag != "polylist":
        indices = "".join(
            f"<p>{row}</p>" for row in ([" ".join(rows)] if tag == "triangles" else rows)
        )
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset>{asset}</asset>
<library_images><image id="i"><init_from>absent.png</init_from></image></library_images>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="{3 * len(points)}">{words(points)}</float_array>
<technique_common><accessor source="#a" count="{len(points)}" stride="3">
<param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
</accessor></technique_common></source>
<source id="n"><float_array id="b" count="3">-1.#IND 0 0</float_array></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<lines count="1"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1</p></lines>
<{tag} count="{len(faces)}" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
<input semantic="NORMAL" source="#n" offset="1"/>{indices}</{tag}>
</mesh></geometry></library_geometries>
<library_nodes><node id="part"><translate>0 0 10</translate>{INSTANCE}</node></library_nodes>
<library_visual_scenes><visual_scene id="s"><node>{node}</node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>""".encode()


def gltf_parts(points=POINTS, faces=FACES):
    """Y-up, so that the mesh comes out as given."""
    positions = np.array([(x, z, -y) for x, y, z in points], "<f4").tobytes()
    data = positions + np.array(faces, "<u4").tobytes()
    indices = {"byteOffset": len(positions), "componentType": 5125, "count": 3 * len(faces)}
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "images": [{"uri": "absent.png"}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "material": 7}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": len(points), "type": "VEC3"},
            {"bufferView": 0, "type": "SCALAR", **indices},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "buffers": [{"byteLength": len(data)}],
    }
    return header, data


def gltf(points=POINTS, faces=FACES, **changes):
    header, data = gltf_parts(points, faces)
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    header["buffers"][0]["uri"] = uri
    return json.dumps(header | changes).encode()


def glb(points=POINTS, faces=FACES):
    header, data = gltf_parts(points, faces)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


SUFFIXES = {
    binary_stl: "STL",
    ascii_stl: "stl",
    obj: "Obj",
    ascii_ply: "ply",
    binary_ply: "PLY",
    dae: "DAE",
    gltf: "gltf",
    glb: "GLB",
}
every_format = pytest.mark.parametrize("write", SUFFIXES)


@pytest.fixture
def load(tmp_path):
    def load(write, data=None, *scale, **options):
        path = tmp_path / f"part.{SUFFIXES[write]}"
        path.write_bytes(write() if data is None else data)
        mesh = read_mesh(path, *scale, **options)
        assert (mesh.vertices.dtype, mesh.triangles.dtype) == (np.float64, np.int64)
        return trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)

    return load


@every_format
def test_every_format_gives_the_same_solid(load, write):
    assert load(write).volume == pytest.approx(1)
    mirrored = load(write, None, (-2, 3, 4))
    assert mirrored.volume == pytest.approx(24)
    np.testing.assert_allclose(mirrored.bounds, [(-2, 0, 0), (0, 6, 12)])


@pytest.mark.parametrize("write", [ascii_stl, obj, ascii_ply, dae, gltf])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_formats_as_windows_saves_them(load, write, encoding):
    text = write().decode().replace("\n", "\r\n").replace("absent", "façade")
    assert load(write, text.encode(encoding)).volume == pytest.approx(1)


@pytest.mark.parametrize("write", [obj, ascii_ply, binary_ply, dae])
@pytest.mark.parametrize("way", [1, -1])
def test_concave_and_mixed_faces(load, write, way):
    ell = [0, 1, 2, 3, 4, 5] if way == 1 else [0, 5, 4, 3, 2, 1]
    mesh = load(write, write(ELL, [ell, (4, 5, 0)[::way], (4, 5, 0, 1)[::way]]))
    assert mesh.area == pytest.approx(3 + 1 + 1.5)
    assert (mesh.face_normals[mesh.area_faces > 0, 2] == way).all()


@every_format
def test_damaged_files_are_named_errors(load, write):
    nan = [*POINTS[:3], (0, math.nan, 3)]
    cases = [(b"", "empty"), (write(nan), "NaN|finite"), (write(faces=[]), "no triangles")]
    cases += [(write()[:-9] if write not in (obj, ascii_stl) else write()[:-17], "")]
    cases += [(b"<html>Not found</html>", ""), (bytes(range(256)), "")]
    cases += [(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull")]
    if write not in (binary_stl, ascii_stl):
        cases += [(write(faces=[*FACES, (0, 1, 4)]), "")]
    if write in (obj, ascii_ply, binary_ply, dae):
        cases += [(write(faces=[*FACES, (0, 1, -1)]), "")]
    for data, cause in cases:
        with pytest.raises(InputError, match=rf"part\.{SUFFIXES[write]}.*({cause})"):
            load(write, data)


@pytest.mark.parametrize("write", [w for w in SUFFIXES if w is not obj])
def test_no_cut_gives_a_partial_mesh(load, write):
    data = write()
    for size in range(0, len(data), 3):
        try:
            assert len(load(write, data[:size]).faces) == 4
        except InputError:
            continue


@every_format
@settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(where=st.floats(0, 1), junk=st.binary(max_size=4) | st.sampled_from([b"-", b"9", b"e99"]))
def test_corruption_gives_a_valid_mesh_or_an_input_error(load, write, where, junk):
    data = write()
    at = int(where * len(data))
    try:
        mesh = load(write, data[:at] + junk + data[at + 1 :])
    except InputError:
        return
    assert np.isfinite(mesh.vertices).all()
    assert 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices)


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply", "dae", "glb"])
def test_files_written_by_another_library(tmp_path, suffix):
    sphere = trimesh.creation.icosphere(2)
    sphere.export(tmp_path / f"a.{suffix}")
    mesh = read_mesh(tmp_path / f"a.{suffix}", gltf_y_up=False)
    np.testing.assert_allclose(mesh.vertices[mesh.triangles], sphere.triangles, atol=1e-6)


@pytest.mark.parametrize("write", [ascii_stl, obj, ascii_ply, dae])
def test_utm_coordinates_keep_their_millimetres(load, write):
    far = np.array(POINTS) + np.array([431_244.321, 5_412_345.13, 0])
    np.testing.assert_allclose(load(write, write(far.tolist())).bounds[0], far[0], 0, 1e-6)


@pytest.mark.parametrize(
    "step",
    [
        "<translate>0 5412345.13 0</translate>",
        "<matrix>1 0 0 0 0 1 0 5412345.13 0 0 1 0 0 0 0 1</matrix>",
    ],
)
def test_collada_nodes_at_utm_coordinates_keep_their_millimetres(load, step):
    assert load(dae, dae(node=step + INSTANCE)).bounds[0, 1] == pytest.approx(5412345.13, abs=1e-6)


def test_a_cut_binary_stl_is_named_as_one(load):
    with pytest.raises(InputError, match=r"cut short.*needs 284 bytes, and has 200"):
        load(binary_stl, binary_stl()[:200])


def test_gltf_1_is_refused_by_its_version(load):
    data = json.dumps({"asset": {"version": "1.0"}, "meshes": {"box": {"primitives": []}}})
    with pytest.raises(InputError, match=r"only glTF 2 is read, not version 1\.0"):
        load(gltf, data.encode())


def test_a_padded_binary_stl(load):
    assert load(binary_stl, binary_stl() + bytes(200)).volume == pytest.approx(1)


def test_a_submesh_is_an_object_or_a_node(load):
    text = b"v 0 0 0\nv 2 0 0\nv 0 1 0\nv 0 3 0\no small\nf 1 2 3\ng big\nf 1 2 4\n"
    assert load(obj, text, submesh="big").area == 3
    with pytest.raises(InputError, match=r"submesh 'bog'.*big"):
        load(obj, text, submesh="bog")
    nodes = f'<node name="a">{INSTANCE}</node>'
    nodes += f'<node name="b"><node><scale>2 2 2</scale>{INSTANCE}</node></node>'
    assert load(dae, dae(node=nodes), submesh="b").volume == pytest.approx(8)
    nodes = [{"mesh": 0, "name": "a", "children": [1]}, {"mesh": 0, "name": "b", "scale": [2] * 3}]
    assert load(gltf, gltf(nodes=nodes), submesh="b").volume == pytest.approx(8)


def test_obj_relative_indices_continuations_and_foreign_names(load):
    data = "g 零件、\nv 0 0 0 1 1 1\nv 2 0 0\nv 0 \\\n 1 0 # tip\nf -3 -2 -1".encode("shift_jis")
    assert load(obj, data).area == 1


@pytest.mark.parametrize("up", ["X_UP", "Y_UP", "Z_UP"])
@pytest.mark.parametrize("tag", ["triangles", "polylist", "polygons", "trifans", "tristrips"])
def test_collada_applies_unit_and_ignores_up_axis(load, up, tag):
    mesh = load(dae, dae(asset=f'<unit meter="0.0254"/><up_axis>{up}</up_axis>', tag=tag))
    np.testing.assert_allclose(mesh.bounds, np.array([(0, 0, 0), (1, 2, 3)]) * 0.0254)
    assert mesh.volume == pytest.approx(0.0254**3)


def test_collada_with_decimal_commas(load):
    points = [[f"{value},5" for value in point] for point in POINTS]
    mesh = load(dae, dae(points, asset='<unit meter="0,1"/>'))
    np.testing.assert_allclose(mesh.bounds, [(0.05, 0.05, 0.05), (0.15, 0.25, 0.35)])


def test_collada_nodes_nest_and_may_mirror(load):
    node = '<matrix>-1 0 0 5 0 1 0 0 0 0 1 0 0 0 0 1</matrix><instance_node url="#part"/>'
    mesh = load(dae, dae(asset='<unit meter="2"/>', node=node))
    np.testing.assert_allclose(mesh.bounds, [(8, 0, 20), (10, 4, 26)])
    assert mesh.volume == pytest.approx(8)


@pytest.mark.parametrize("missing", ["instance_node", "instance_geometry"])
def test_collada_with_a_missing_part_is_an_error(load, missing):
    with pytest.raises(InputError, match="absent"):
        load(dae, dae(node=f'{INSTANCE}<node><{missing} url="#absent"/></node>'))


def test_gltf_nodes_apply_in_the_files_axes(load):
    nodes = [
        {"translation": [0, 10, 0], "camera": 0, "children": [1]},
        {"mesh": 0, "scale": [2] * 3},
    ]
    np.testing.assert_allclose(load(gltf, gltf(nodes=nodes)).bounds, [(0, 0, 10), (2, 4, 16)])
    np.testing.assert_allclose(load(gltf, gltf_y_up=False).bounds, [(0, 0, -2), (1, 3, 0)])


def test_gltf_with_its_buffer_in_another_file(load, tmp_path):
    _, data = gltf_parts()
    text = gltf(buffers=[{"uri": "my%20part.bin", "byteLength": len(data)}])
    with pytest.raises(InputError, match=r"my part\.bin: no such file"):
        load(gltf, text)
    (tmp_path / "my part.bin").write_bytes(data)
    assert load(gltf, text).volume == pytest.approx(1)
    assert buffer_files(tmp_path / "part.gltf") == [tmp_path / "my part.bin"]


def test_compressed_gltf_is_refused(load):
    with pytest.raises(InputError, match="KHR_draco_mesh_compression is not supported"):
        load(gltf, gltf(extensionsRequired=["KHR_draco_mesh_compression"]))


def test_unknown_format_and_zero_scale(load, tmp_path):
    (tmp_path / "a.step").write_text("ISO-10303-21;")
    with pytest.raises(InputError, match=r"format '\.step' is not supported"):
        read_mesh(tmp_path / "a.step")
    with pytest.raises(InputError, match="not zero"):
        load(obj, None, (1, 0, 1))
