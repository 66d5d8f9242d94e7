"""SDF elements mean what the specification and Gazebo make of them."""

import math

import numpy as np
import pytest
import rasterio
import trimesh
from PIL import Image

from bm_sensors.core.errors import InputError
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.geometry.heightmap import Heightmap
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.geometry.shapes import Box, Plane, Sphere

CUBE = "<box><size>1 1 1</size></box>"
IMU = '<sensor name="imu" type="imu"/>'
STATIC = "<static>true</static>"
TWO_PARTS = "o near\nv 2 0 0\nv 2 2 0\nv 2 0 4\nf 1 2 3\no far\nv 9 0 0\nv 9 1 0\nv 9 0 1\nf 4 5 6"


def at(x=0, y=0, z=0, yaw=0, frame=""):
    return f'<pose relative_to="{frame}">{x} {y} {z} 0 0 {yaw}</pose>'


def shape(tag="visual", geometry=CUBE, inside="", name="s"):
    return f'<{tag} name="{name}"><geometry>{geometry}</geometry>{inside}</{tag}>'


def link(name, *inside):
    return f'<link name="{name}">{"".join(inside)}</link>'


def model(name, *inside):
    return f'<model name="{name}">{"".join(inside)}</model>'


def joint(parent, child, kind="revolute", name="j"):
    ends = f"<parent>{parent}</parent><child>{child}</child>"
    return f'<joint name="{name}" type="{kind}">{ends}</joint>'


def include(name, *inside):
    return f"<include><uri>model://{name}</uri>{''.join(inside)}</include>"


def world(*lines):
    """The first of `lines` is line 2."""
    return "\n".join(['<world name="w">', *lines, "</world>"])


def places(description):
    return {n: tuple(X.position.round(9)) for n, X in description.rest_poses().items() if n}


def bounds(placed):
    vertices = placed.pose.apply(triangulate(placed.geometry).vertices)
    return [vertices.min(0).tolist(), vertices.max(0).tolist()]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def read(text, version="1.11", models=None, skip_missing=False, **options):
        for name, inside in (models or {}).items():
            (tmp_path / "models" / name).mkdir(parents=True, exist_ok=True)
            sdf = f'<sdf version="{version}">{model(name, inside)}</sdf>'
            (tmp_path / "models" / name / "model.sdf").write_text(sdf)
        path = tmp_path / "w.world"
        path.write_text(f'<sdf version="{version}">{text}</sdf>')
        return read_sdf(path, Locator([], skip_missing), **options)

    return read


@pytest.fixture
def read_link(read):
    return lambda *inside: read(model("m", link("l", *inside))).links[1]


@pytest.mark.parametrize(
    ("parent", "child", "joined"),
    [
        ("mount", "hand", ("arm", "hand::palm")),
        ("__model__", "hand::grasp", ("base", "hand::thumb")),
        ("shoulder", "hand::__model__", ("arm", "hand::palm")),
        ("m::arm", "hand::palm", ("arm", "hand::palm")),
    ],
)
def test_a_joint_joins_the_links_that_its_frames_are_attached_to(read, parent, child, joined):
    hand = model("hand", at(z=2), link("thumb", at(y=1)), link("palm"))
    hand = hand.replace('"hand">', '"hand" canonical_link="palm">')
    hand = hand.replace("</model>", '<frame name="grasp" attached_to="thumb"/></model>')
    links = link("base") + link("arm", at(z=1)) + joint("base", "arm", name="shoulder")
    mount = f'<frame name="mount" attached_to="arm">{at(x=5)}</frame>'
    robot = read(model("m", hand, links, mount, joint(parent, child)))
    assert [(j.parent, j.child) for j in robot.joints if j.name == "j"] == [joined]
    assert (places(robot)["hand::palm"], places(robot)["hand::thumb"]) == ((0, 0, 2), (0, 1, 2))


def test_a_joint_to_a_frame_turns_about_that_frame(read):
    pivot = f'<frame name="pivot" attached_to="door">{at(y=-0.5)}</frame>'
    door = link("door", at(x=1), shape())
    robot = read(model("m", link("wall"), door, pivot, joint("wall", "pivot")))
    assert places(robot)["door"] == (1, -0.5, 0)
    assert robot.links[1].visuals[0].pose.position.tolist() == [0, 0.5, 0]


def test_only_the_joints_of_a_static_nested_model_are_fixed(read):
    parts = link("a") + link("b") + joint("a", "b")
    text = model("m", link("base"), include("lamp", STATIC), joint("base", "lamp"))
    kinds = {j.name: j.kind for j in read(text, models={"lamp": parts}).joints}
    assert kinds == {"j": "continuous", "lamp::j": "fixed"}


@pytest.mark.parametrize(
    ("centre", "expected"),
    [("false", [[4, 0, 0], [4, 2, 4]]), ("true", [[0, -1, -2], [0, 1, 2]])],
)
def test_a_submesh_is_centred_before_it_is_scaled(read_link, tmp_path, centre, expected):
    (tmp_path / "two.obj").write_text(TWO_PARTS)
    part = f"<submesh><name>near</name><center>{centre}</center></submesh>"
    geometry = f"<mesh><uri>two.obj</uri>{part}<scale>2 1 1</scale></mesh>"
    assert bounds(read_link(shape(geometry=geometry)).visuals[0]) == expected


def test_what_sensors_see_of_a_visual_and_a_collision(read_link):
    looks = (
        "<transparency>0.5</transparency><material><diffuse>1 0 0 0.5</diffuse></material>"
        "<laser_retro>2000</laser_retro><visibility_flags>0x0C</visibility_flags>"
        "<cast_shadows>0</cast_shadows>"
    )
    read = read_link(shape(inside=looks), shape("collision", inside="<laser_retro>7</laser_retro>"))
    (visual,), (collision,) = read.visuals, read.collisions
    assert (visual.transparency, visual.laser_retro, visual.visibility_flags) == (0.75, 2000, 12)
    assert (visual.cast_shadows, collision.laser_retro) == (False, 7)


@pytest.mark.parametrize(
    ("contact", "count"),
    [
        ("<collide_bitmask>0x00</collide_bitmask>", 0),
        ("<collide_without_contact>true</collide_without_contact>", 0),
        ("<collide_bitmask>0x10</collide_bitmask>", 1),
    ],
)
def test_a_collision_that_lets_everything_pass_is_none(read_link, contact, count):
    surface = f"<surface><contact>{contact}</contact></surface>"
    assert len(read_link(shape("collision", inside=surface)).collisions) == count


def test_an_automatic_mass_comes_from_the_densities(read_link):
    inertial = '<inertial auto="true"><density>500</density></inertial>'
    ball = shape("collision", "<sphere><radius>0.1</radius></sphere>", "<density>3000</density>")
    assert read_link(inertial, shape("collision"), ball).mass == pytest.approx(500 + 4 * math.pi)


def test_a_collision_plane_needs_no_size(read_link):
    (floor,) = read_link(shape("collision", "<plane><size>0 0</size></plane>")).collisions
    assert isinstance(floor.geometry, Plane)


@pytest.mark.parametrize(("model_z", "lowest"), [(0, -3), (10, 7), (-3, -3)])
def test_a_heightmap_is_shifted_once_by_its_pos(read, tmp_path, model_z, lowest):
    Image.fromarray(np.uint8([[0, 0, 0], [0, 255, 0], [0, 0, 0]])).save(tmp_path / "h.png")
    terrain = "<heightmap><uri>h.png</uri><size>8 8 2</size><pos>0 0 -3</pos></heightmap>"
    ground = read(world(model("m", at(z=model_z), link("l", shape(geometry=terrain))))).links[1]
    assert isinstance(ground.visuals[0].geometry, Heightmap)
    low, high = np.array(bounds(ground.visuals[0]))[:, 2] + model_z
    assert (low, high) == (lowest, lowest + 2)


@pytest.mark.parametrize(
    ("crs", "cell", "extent"),
    [("EPSG:32632", 30, (90, 90)), ("EPSG:4326", 1 / 60, (3 * 1853.25 / 2, 3 * 1853.25))],
)
def test_an_elevation_model_without_a_size_has_its_true_size(
    read_link, tmp_path, crs, cell, extent
):
    """A minute of latitude is 1,853.25 m on the mean sphere, and one of longitude half at 60°."""
    place = {"crs": crs, "transform": rasterio.Affine(cell, 0, 8, 0, -cell, 60)}
    with rasterio.open(tmp_path / "d.tif", "w", "GTiff", 3, 3, 1, dtype="int16", **place) as file:
        file.write(np.arange(500, 509, dtype="int16").reshape(1, 3, 3))
    (terrain,) = read_link(shape(geometry="<heightmap><uri>d.tif</uri></heightmap>")).visuals
    low, high = np.array(bounds(terrain))
    np.testing.assert_allclose([*(high - low), low[2]], [*extent, 8, 500], rtol=1e-5)


def test_the_dark_pixels_of_an_image_become_walls(read_link, tmp_path):
    Image.fromarray(np.uint8([[255, 0, 200], [255, 255, 201]])).save(tmp_path / "i.png")
    image = "<image><uri>i.png</uri><scale>0.5</scale><height>3</height></image>"
    assert bounds(read_link(shape(geometry=image)).visuals[0]) == [[0.5, 0, 0], [1.5, 0.5, 3]]


def test_a_road_keeps_its_width_round_a_bend(read):
    points = "".join(f"<point>{p} 0</point>" for p in ("0 0", "10 0", "10 10"))
    road = read(world(f'<road name="r"><width>2</width>{points}</road>')).links[1].visuals[0]
    strip = trimesh.Trimesh(road.geometry.vertices, road.geometry.triangles)
    assert strip.area == pytest.approx(40)
    assert (strip.face_normals[:, 2] == 1).all()


def population(distribution, region=""):
    spread = f"<distribution>{distribution}</distribution>{region}"
    return f'<population name="p">{model("can", link("l"))}{at(10)}{spread}</population>'


def test_a_population_on_a_grid_or_a_line(read):
    grid = "<type>grid</type><rows>1</rows><cols>3</cols><step>2 2 0</step>"
    assert places(read(world(population(grid)))) == {
        f"can_clone_{n}::l": (x, 0, 0) for n, x in enumerate((8, 10, 12))
    }
    box = "<box><size>2 4 1</size></box><model_count>2</model_count>"
    line = read(world(population("<type>linear-y</type>", box)))
    assert list(places(line).values()) == [(10, -2, 0), (10, 0, 0)]


@pytest.mark.parametrize("kind", ["random", "uniform"])
def test_a_scattered_population_stays_in_its_region_and_repeats(read, kind):
    region = "<cylinder><radius>2</radius><length>1</length></cylinder>"
    text = world(population(f"<type>{kind}</type>", f"{region}<model_count>9</model_count>"))
    found = places(read(text))
    offsets = np.array(list(set(found.values()))) - (10, 0, 0.5)
    assert len(offsets) == 9
    assert np.hypot(*offsets[:, :2].T).max() <= 2 and np.abs(offsets[:, 2]).max() <= 0.5
    assert places(read(text)) == found


def test_a_state_inserts_deletes_and_moves_unless_the_new_gazebo_runs_the_world(read):
    changes = (
        f"<insertions>{model('new', at(1), link('l'))}</insertions>"
        "<deletions><name>old</name></deletions>"
        f'<model_state name="kept">{at(7)}</model_state><light name="lamp">{at(z=4)}</light>'
    )
    declared = (model("old", link("l")), model("kept", link("l")), '<light name="lamp"/>')
    saved = read(world(*declared, f"<state>{changes}</state>"), "1.6")
    assert places(saved) == {"kept::l": (7, 0, 0), "new::l": (1, 0, 0)}
    assert saved.lights[0].pose.position.tolist() == [0, 0, 4]
    plugin = '<plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>'
    ported = read(world(*declared, f"<state>{changes}</state>", plugin), "1.6")
    assert places(ported) == {"old::l": (0, 0, 0), "kept::l": (0, 0, 0)}
    assert "world/state (line 5)" in ported.unread[0]


def test_an_includes_parameters_change_only_that_copy(read):
    cart = link("body", shape(name="a"), shape(name="b"), shape(name="c")) + include("wheel")
    ball = "<geometry><sphere><radius>2</radius></sphere></geometry>"
    changes = f"""<experimental:params>
      <visual element_id="body::a" action="remove"/>
      <visual element_id="body::b" name="round" action="replace">{ball}</visual>
      <visual element_id="body::c">
        <geometry action="modify"><box><size>1 2 3</size></box></geometry>
        <transparency action="add">1</transparency>
      </visual>
      <link element_id="" name="mast" action="add">{at(z=2)}</link>
      <link element_id="wheel::hub" action="modify">{at(y=3)}</link>
    </experimental:params>"""
    text = world(include("cart", changes), include("cart", "<name>plain</name>"))
    scene = read(text, models={"cart": cart + STATIC, "wheel": link("hub", at(y=1))})
    links = {k.name: k for k in scene.links}
    changed = [(s.name, s.geometry, s.transparency) for s in links["cart::body"].visuals]
    assert changed == [("round", Sphere(2), 0), ("c", Box((1, 2, 3)), 1)]
    assert len(links["plain::body"].visuals) == 3
    moved = [places(scene)[n] for n in ("cart::mast", "cart::wheel::hub", "plain::wheel::hub")]
    assert moved == [(0, 0, 2), (0, 3, 0), (0, 1, 0)]
    assert scene.unread == ()
    with pytest.raises(InputError, match="has no element 'body::z'"):
        read(text.replace("body::a", "body::z"))


def test_a_worlds_properties_wherever_its_version_keeps_them(read):
    physics = "<physics><gravity>0 0 -1.62</gravity></physics>"
    earth = "<spherical_coordinates><heading_deg>180</heading_deg></spherical_coordinates>"
    fog = "<scene><fog><type>linear</type><end>30</end></fog></scene>"
    old = read(world(physics, earth, fog), "1.5").world
    assert (old.classic, old.gravity, old.magnetic_field) == (True, (0, 0, -1.62), None)
    assert (old.spherical_coordinates.heading_deg, old.fog.start, old.fog.end) == (180, 1, 30)
    air = "<atmosphere><pressure>600</pressure></atmosphere>"
    new = read(world(air, "<wind><linear_velocity>1 2 0</linear_velocity></wind>")).world
    assert (new.classic, new.gravity, new.wind) == (False, None, (1, 2, 0))
    assert (new.atmosphere.pressure, new.atmosphere.temperature) == (600, None)


def test_of_two_namesakes_gazebo_classic_keeps_the_first(read):
    scene = read(world(model("a", at(1), link("l")), model("a", at(2), link("l"))), "1.5")
    assert places(scene) == {"a::l": (1, 0, 0)}
    assert "w.world:3: a second model 'a'" in scene.warnings[0]


def test_the_robots_of_a_world(read):
    drive = '<plugin name="d" filename="gz-sim-diff-drive-system"/>'
    text = world(
        model("wall", STATIC, at(5), link("l", shape())),
        model("scout", at(1, yaw=math.pi / 2, frame="wall"), link("base", IMU)),
        include("cart", "<name>carrier</name>", drive),
    )
    scene = read(text, models={"cart": link("body")})
    assert [robot.name for robot in scene.robots] == ["scout", "carrier"]
    assert list(places(read(text, without=["scout", "carrier"]))) == ["wall::l"]
    # What is wrong with the rest of the world does not concern one of its robots.
    scout = read(text.replace("model://cart", "model://gone"), model="scout")
    assert [(f.element.tag, f.link) for f in scout.gazebo_elements] == [("sensor", "base")]
    np.testing.assert_allclose(scout.robots[0].pose.apply(np.array([1.0, 0, 0])), (6, 1, 0))
    with pytest.raises(InputError, match="unknown model 'scot'; did you mean 'scout'"):
        read(text, model="scot")


def test_what_is_missing_is_an_error_with_remedies_or_is_skipped_and_listed(read):
    lost = "<mesh><uri>lost.dae</uri></mesh>"
    robot = model("bot", link("base", IMU), include("camera"), joint("base", "camera::link"))
    text = world(include("fern"), model("a", link("l", shape(geometry=lost))), robot)
    with pytest.raises(InputError, match=r"skip_missing: true.*bm-sensors fetch \S*w\.world"):
        read(text)
    scene = read(text, skip_missing=True)
    (warning,) = scene.warnings
    assert "'model://fern', 'lost.dae', 'model://camera'" in warning
    bot = scene.robots[0].robot
    assert [k.name for k in bot.links] == ["base"]
    assert "w.world:4: unknown frame 'bot::camera::link'" in bot.warnings[-1]


def test_a_model_that_is_missing_elsewhere_hides_no_fault_of_a_robot(read):
    text = world(include("fern"), model("bot", link("base", IMU), joint("base", "typo")))
    with pytest.raises(InputError, match="unknown frame 'bot::typo'"):
        read(text, model="bot")


def test_a_stand_in_has_the_looks_of_the_missing_visual_and_doubles_no_other(read_link):
    lost = shape(
        geometry="<mesh><uri>lost.dae</uri></mesh>", inside="<transparency>1</transparency>"
    )
    ball = shape("collision", "<sphere><radius>2</radius></sphere>")
    visuals = read_link(shape(), lost, shape("collision"), ball).visuals
    assert [(v.geometry, v.transparency) for v in visuals] == [(Box((1, 1, 1)), 0), (Sphere(2), 1)]


def test_what_no_reader_consumed_is_named_in_one_line_for_each_file(read):
    defaults = "<self_collide>0</self_collide><gravity>1</gravity><kinematic>false</kinematic>"
    scene = read(
        world(
            "<gui><camera name='c'/></gui><physics><max_step_size>0.1</max_step_size></physics>",
            model("a", STATIC, link("l", defaults, '<particle_emitter name="smoke"/>')),
            model("b", STATIC, link("l", '<particle_emitter name="smoke"/><psoe>1</psoe>')),
            '<actor name="walker"/><plugin name="gusts" filename="gz-sim-wind-effects-system"/>',
            include("c"),
        ),
        models={"c": link("l", '<pose relativeto="x"/>')},
    )
    own, included, loose = scene.unread
    assert own.endswith(
        "w.world: not read: plugin 'gusts' (line 5), "
        "link/particle_emitter (lines 3, 4), link/psoe (line 4)"
    )
    assert included.endswith("model.sdf: not read: pose/@relativeto (line 1)")
    assert loose.endswith("held in place, though not <static>: c")


def test_a_quaternion_without_its_format_is_not_taken_for_angles(read):
    with pytest.raises(InputError, match="needs rotation_format"):
        read(model("m", link("l", "<pose>0 0 0 0 0 0.7071 0.7071</pose>")))
