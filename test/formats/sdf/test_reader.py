import math

import numpy as np
import pytest
import trimesh

from bm_sensors.core.errors import InputError
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.formats.urdf.reader import read_urdf
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box

QUARTER = math.pi / 2
CUBE = "<box><size>1 1 1</size></box>"


def pose(text, **attributes):
    written = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f"<pose{written}>{text}</pose>"


def link(name="l", inside="", geometry=CUBE, in_visual=""):
    visual = f'<visual name="v">{in_visual}<geometry>{geometry}</geometry></visual>'
    return f'<link name="{name}">{inside}{visual}</link>'


def model(name, *inside):
    return f'<model name="{name}">{"".join(inside)}</model>'


def include(name, inside=""):
    return f"<include><uri>model://{name}</uri>{inside}</include>"


def positions(description):
    return {j.child: tuple(j.origin.position.round(9)) for j in description.joints}


@pytest.fixture(autouse=True)
def _no_gazebo(monkeypatch, tmp_path):
    for name in ("GZ_SIM_RESOURCE_PATH", "IGN_GAZEBO_RESOURCE_PATH", "GAZEBO_MODEL_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def save(tmp_path):
    def save(name, text, file="model.sdf"):
        path = tmp_path / "models" / name / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'<sdf version="1.9">{text}</sdf>' if file.endswith(".sdf") else text)
        return path

    return save


@pytest.fixture
def read(tmp_path):
    def read(*lines, **arguments):
        """The first of `lines` is line 2."""
        path = tmp_path / "w.world"
        path.write_text(
            "\n".join(['<sdf version="1.9"><world name="w">', *lines, "</world></sdf>"])
        )
        return read_sdf(path, Locator([]), arguments)

    return read


def test_nested_poses_compose_under_an_empty_root(read):
    inner = model("b", pose("1 0 0 0 0 0", frame=""), link("l", pose("0 2 0 0 0 0")))
    description = read(model("a", pose(f"10 0 1 0 0 {QUARTER}"), inner))
    assert [k.name for k in description.links] == ["", "a::b::l"]
    assert [(j.kind, j.parent) for j in description.joints] == [("fixed", "")]
    assert positions(description) == {"a::b::l": (8, 1, 1)}


@pytest.mark.parametrize(
    "turn",
    [pose("0 0 0 0 0 90", degrees="true"), pose("0 0 0 0 0 2 2", rotation_format="quat_xyzw")],
)
def test_rotation_formats(read, turn):
    assert positions(read(model("a", turn, link("l", pose("1 0 0 0 0 0"))))) == {"a::l": (0, 1, 0)}


def test_frames_joints_and_forward_references(read):
    up = "0 0 1 0 0 0"
    description = read(
        model(
            "a",
            pose(up, relative_to="shelf"),
            link("tip", pose(up, relative_to="j"), in_visual=pose(up, relative_to="__model__")),
            f'<joint name="j" type="fixed"><child>base</child>{pose(up)}</joint>',
            link("base", pose(up, relative_to="f")),
            f'<frame name="f" attached_to="b::l">{pose(up)}</frame>',
            model("b", link("l", pose(up))),
        ),
        f'<frame name="shelf">{pose("5 0 0 0 0 0", relative_to="world")}</frame>',
    )
    assert positions(description) == {
        "a::tip": (5, 0, 6),
        "a::base": (5, 0, 4),
        "a::b::l": (5, 0, 2),
    }
    assert description.links[1].visuals[0].pose.position.tolist() == [0, 0, -4]


def test_includes_override_name_and_pose(read, save):
    save("table", model("Table", pose("0 0 7 0 0 0"), link("l", pose("1 0 0 0 0 0"))))
    moved = pose(f"0 5 0 0 0 {QUARTER}")
    description = read(
        include("table"),
        include("table", f"<name>moved</name>{moved}"),
        include("table", f"<name>placed</name>{moved}<placement_frame>l</placement_frame>"),
        model("room", pose("0 0 1 0 0 0"), include("table")),
        model("merged", '<include merge="true"><uri>model://table</uri></include>'),
    )
    assert positions(description) == {
        "Table::l": (1, 0, 7),
        "moved::l": (0, 6, 0),
        "placed::l": (0, 5, 0),
        "room::Table::l": (1, 0, 8),
        "merged::l": (1, 0, 7),
    }


def test_a_models_folder_gives_its_newest_version(save):
    entries = '<sdf version="1.10">new.sdf</sdf><sdf version="1.9">model.sdf</sdf>'
    config = save("m", f"<model>{entries}</model>", "model.config")
    save("m", model("old", link()))
    mesh = save("m", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3", "a.obj")
    geometry = "<mesh><uri>model://m/a.obj</uri><scale>2 3 4</scale></mesh>"
    new = save("m", model("new", link("a", "", geometry), link("b", "", geometry)), "new.sdf")
    description = read_sdf(config.parent, Locator([]))
    a, b = (k.visuals[0].geometry for k in description.links[1:])
    assert a is b
    assert a.vertices.max(0).tolist() == [2, 3, 0]
    assert description.files == (config, new, mesh)


def test_old_files_with_bare_uris_and_shared_names(read, save):
    joint = f'<joint name="l" type="fixed">{pose("9 0 0 0 0 0")}<child>l</child></joint>'
    save("table", model("table", joint, link()))
    description = read("<include><uri>models/table</uri></include>")
    assert positions(description) == {"table::l": (0, 0, 0)}


def test_gltf_keeps_its_axes_in_sdf_and_is_turned_in_urdf(read, save, tmp_path):
    trimesh.creation.box((1, 2, 3)).export(tmp_path / "a.glb")
    world = read(model("a", link(geometry="<mesh><uri>a.glb</uri></mesh>")))
    visual = f'<visual><geometry><mesh filename="{tmp_path}/a.glb"/></geometry></visual>'
    path = save("bot", f'<robot name="r"><link name="l">{visual}</link></robot>', "r.urdf")
    for description, size in [(world, [1, 2, 3]), (read_urdf(path, Locator([])), [1, 3, 2])]:
        assert np.ptp(description.links[-1].visuals[0].geometry.vertices, axis=0).tolist() == size


def test_an_included_urdf(read, save):
    ends = '<parent link="a"/><child link="b"/><origin xyz="0 0 2"/>'
    text = f'<link name="a"/><link name="b"/><joint name="j" type="fixed">{ends}</joint>'
    save("bot", f'<robot name="bot">{text}</robot>', "bot.urdf")
    description = read(include("bot/bot.urdf", pose("1 0 0 0 0 0")))
    assert positions(description) == {"bot::a": (1, 0, 0), "bot::b": (1, 0, 2)}


def test_a_saved_state_wins(read):
    saved = model(
        "a",
        pose("5 0 0 0 0 0"),
        "<scale>2 3 4</scale>",
        f'<link name="m">{pose("9 0 0 0 0 0")}</link>',
    )
    description = read(
        f'<state world_name="w">{saved}{model("deleted")}</state>',
        model("a", pose("1 1 1 0 0 0"), link("l", pose("0 0 1 0 0 0")), link("m")),
    )
    assert positions(description) == {"a::l": (5, 0, 1), "a::m": (9, 0, 0)}
    assert description.links[1].visuals[0].geometry == Box((2, 3, 4))


def outline(*points):
    return (
        f"<polyline><height>2</height>{''.join(f'<point>{p}</point>' for p in points)}</polyline>"
    )


@pytest.mark.parametrize(
    ("geometry", "volume", "top"),
    [
        ("<box><size>1 2 3</size></box>", 6, (0.5, 1, 1.5)),
        ("<sphere><radius>1</radius></sphere>", 4 / 3 * math.pi, (1, 1, 1)),
        ("<cylinder><radius>1</radius><length>4</length></cylinder>", 4 * math.pi, (1, 1, 2)),
        ("<capsule><radius>1</radius><length>4</length></capsule>", 16 / 3 * math.pi, (1, 1, 3)),
        ("<cone><radius>1</radius><length>3</length></cone>", math.pi, (1, 1, 1.5)),
        ("<ellipsoid><radii>1 2 3</radii></ellipsoid>", 8 * math.pi, (1, 2, 3)),
        (outline("0 0", "0 4", "4 4", "4 0", "0 0") + outline("1 1", "2 1", "1 2"), 31, (4, 4, 2)),
    ],
)
def test_solids(read, geometry, volume, top):
    mesh = triangulate(read(model("a", link(geometry=geometry))).links[1].visuals[0].geometry)
    body = trimesh.Trimesh(mesh.vertices, mesh.triangles)
    assert body.is_watertight and body.is_winding_consistent
    assert body.volume == pytest.approx(volume, rel=2e-3)
    np.testing.assert_allclose(body.bounds[1], top)


@pytest.mark.parametrize("normal", [(0, 0, 1), (0, 0, -1), (0.6, 0, 0.8), (0, -1, 0)])
def test_a_plane_faces_along_its_normal(read, normal):
    geometry = f"<plane><normal>{' '.join(map(str, normal))}</normal><size>2 3</size></plane>"
    mesh = read(model("a", link(geometry=geometry))).links[1].visuals[0].geometry
    sheet = trimesh.Trimesh(mesh.vertices, mesh.triangles)
    assert sheet.area == pytest.approx(6)
    np.testing.assert_allclose(sheet.face_normals, [normal] * 2, atol=1e-12)


def test_ground_and_sun_are_built_in_unless_there_is_a_copy(read, save):
    fuel = "<include><uri>https://fuel.example/1.0/Owner/models/Ground%20Plane</uri></include>"
    for ground in (fuel, include("ground_plane")):
        _, floor = read(ground, include("sun")).links
        assert floor.name == "ground_plane::link"
        assert floor.collisions[0].geometry.vertices.max(0).tolist() == [50, 50, 0]
    save("ground_plane", model("mine", link()))
    save("sun", '<light name="sun"/>')
    assert list(positions(read(include("ground_plane"), include("sun")))) == ["mine::l"]


def test_every_missing_model_is_named_once(read):
    with pytest.raises(InputError) as caught:
        read(include("gone1"), model("a", include("gone2")), include("gone1"))
    assert [(p.line, p.cause.split("'")[1]) for p in caught.value.problems] == [
        (2, "model://gone1"),
        (3, "model://gone2"),
    ]


def test_an_include_cycle_is_refused(read, save):
    save("a", model("a", include("b")))
    save("b", model("b", include("a")))
    with pytest.raises(InputError, match=r"b/model\.sdf:1: models include each other"):
        read(include("a"))


def test_xacro_and_colour(read):
    material = "<material><diffuse>$(arg red) 0 ${1 / 2} 1</diffuse></material>"
    description = read(model("a", link(in_visual=material)), red="1")
    assert description.links[1].visuals[0].color == (1, 0, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (model("a", pose("0 0 nan 0 0 0"), link()), "<pose> must be 6 finite numbers"),
        (model("a", pose("0 0 0 0 0 0", degrees="yes"), link()), "true or false"),
        (model("a", pose("0 0 0 0 0 0 0", rotation_format="quat_xyzw")), "quaternion is zero"),
        (model("a", link("l", pose("", relative_to="x"))), "unknown frame 'a::x'"),
        (model("a", link("l", pose("", relative_to="l"))), "cycle: a::l -> a::l"),
        (model("a", link(), link()), "'a::l' is already used"),
        (model("a", link()) * 2, "'a' is already used"),
        (model("a", link(geometry='<box size="1 2 3"/>')), "elements, not attributes"),
        (model("a", link(geometry="<box><sise>1 2 3</sise></box>")), "did you mean 'size'"),
        (model("a", link(geometry="<mesh><uri>gone.dae</uri></mesh>")), "cannot find 'gone.dae'"),
    ],
)
def test_errors_give_file_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=rf"w\.world:2: .*{message}"):
        read(text)


def test_a_colour_without_alpha_is_opaque_and_a_missing_texture_keeps_its_name(read):
    pbr = "<pbr><metal><albedo_map> absent.png </albedo_map></metal></pbr>"
    material = f"<material><diffuse>1 0 0</diffuse>{pbr}</material>"
    [shape] = read(model("a", link(in_visual=material))).links[1].visuals
    assert (shape.color, shape.transparency, str(shape.texture)) == ((1, 0, 0), 0, "absent.png")


@pytest.mark.parametrize(("mask", "reported"), [("0x03", False), ("0x02", True)])
def test_a_collide_bitmask_is_reported_unless_it_has_the_lowest_bit(read, mask, reported):
    surface = f"<surface><contact><collide_bitmask>{mask}</collide_bitmask></contact></surface>"
    collision = f'<collision name="c"><geometry>{CUBE}</geometry>{surface}</collision>'
    description = read(model("a", "<static>true</static>", link(inside=collision)))
    assert len(description.links[1].collisions) == 1
    assert bool(description.unread) == reported


@pytest.mark.parametrize("shadows", [False, True])
def test_a_scene_turns_shadows_on_or_off(read, shadows):
    scene = f"<scene><shadows>{str(shadows).lower()}</shadows></scene>"
    assert read(scene, model("a", link())).world.shadows is shadows


@pytest.mark.parametrize(("restitution", "reported"), [(0, False), (0.5, True)])
def test_a_threshold_for_bouncing_matters_only_with_a_bounce(read, restitution, reported):
    coefficient = f"<restitution_coefficient>{restitution}</restitution_coefficient>"
    surface = f"<surface><bounce><threshold>5</threshold>{coefficient}</bounce></surface>"
    collision = f'<collision name="c"><geometry>{CUBE}</geometry>{surface}</collision>'
    assert (
        bool(read(model("a", "<static>true</static>", link(inside=collision))).unread) == reported
    )
