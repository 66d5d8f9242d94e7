"""What a user is told of a world or robot file, and what is skipped."""

import pytest

from bm_sensors.core.errors import InputError
from bm_sensors.formats.locate import Locator
from bm_sensors.formats.sdf.reader import read_sdf
from bm_sensors.scenario.compiler import compile_scenario

BOX = "<geometry><box><size>0.2 20 2</size></box></geometry>"
BEAM = {"type": "range", "rate": 10, "max_range": 20}
SENSORS = '<plugin name="s" filename="gz-sim-sensors-system">{}</plugin>'
HINGE = (
    '<link name="b"/><joint name="j" type="revolute"><parent>l</parent><child>b</child>{}</joint>'
)


def model(name="m", link="", inside="", x=3):
    pose = f"<static>true</static><pose>{x} 0 0 0 0 0</pose>"
    return f'<model name="{name}">{pose}<link name="l">{link}</link>{inside}</model>'


def mesh(uri):
    return f'<visual name="v"><geometry><mesh><uri>{uri}</uri></mesh></geometry></visual>'


def world(bench, *inside):
    text = '<sdf version="1.9"><world name="w">' + "\n".join(inside) + "</world></sdf>"
    (bench.folder / "w.sdf").write_text(text)
    return {"w": {"sdf": "w.sdf"}}


def warnings(bench, entities, **keys):
    return [str(warning) for warning in compile_scenario(bench.write(entities, **keys)).warnings]


@pytest.mark.parametrize("invented", ["<novelty/>", "<novelty>0</novelty>", '<novelty on="1"/>'])
@pytest.mark.parametrize(
    "place",
    [
        *("{}", model(inside="{}"), model(link="{}"), model(inside=HINGE), SENSORS),
        *("<physics>{}</physics>", "<physics><ode><solver>{}</solver></ode></physics>"),
        *("<gui>{}</gui>", "<gui><camera>{}</camera></gui>"),
        model(inside=HINGE.format("<axis>{}</axis>")),
        model(inside=HINGE.format("<axis><limit>{}</limit></axis>")),
        model(inside=HINGE.format("<physics><ode>{}</ode></physics>")),
    ],
)
def test_an_invented_element_is_named_wherever_it_is(bench, place, invented):
    (warning,) = warnings(bench, world(bench, model("other"), place.format(invented)))
    assert "/novelty (line 2)" in warning


def test_a_world_of_harmless_elements_gives_no_warning(bench):
    surface = "<surface><contact><ode/></contact><bounce/><friction><ode/></friction></surface>"
    link = f'<collision name="c">{BOX}{surface}</collision><velocity_decay/>'
    renderer = SENSORS.format("<render_engine>ogre2</render_engine>")
    axis = "<axis><xyz>0 0 1</xyz></axis>"
    assert warnings(bench, world(bench, renderer, model("m", link, HINGE.format(axis)))) == []


def test_solver_tuning_window_layout_and_a_held_joints_travel_give_no_warning(bench):
    physics = """<physics name="p" type="ode" default="0"><max_step_size>0.01</max_step_size>
      <ode><solver><type>quick</type><iters>9</iters></solver><constraints><cfm>1</cfm>
      </constraints></ode><dart><collision_detector>fcl</collision_detector></dart></physics>"""
    gui = """<gui fullscreen="0"><camera name="c"><pose frame="">1 2 3 0 0 0</pose></camera>
      <plugin name="v" filename="MinimalScene"><anything>1</anything></plugin></gui>"""
    joint = """<axis><xyz expressed_in="__model__">0 1 0</xyz><limit><upper>1</upper></limit>
      <initial_position>0</initial_position><dynamics><damping>2</damping></dynamics></axis>
      <physics><ode><limit><erp>0.2</erp></limit><max_force>0</max_force></ode></physics>"""
    assert warnings(bench, world(bench, physics, gui, model(inside=HINGE.format(joint)))) == []


@pytest.mark.parametrize(
    ("inside", "named"),
    [
        (HINGE.format("<axis><initial_position>1</initial_position></axis>"), "initial_position"),
        (HINGE.format("<physics><ode><max_force>5</max_force></ode></physics>"), "ode/max_force"),
        ('<ros2_control name="h" type="system"/>', "model/ros2_control"),
    ],
)
def test_what_would_move_a_joint_of_the_scenery_is_named(bench, inside, named):
    (warning,) = warnings(bench, world(bench, model(inside=inside)))
    assert named in warning


@pytest.mark.parametrize(("default", "gravity"), [("false", -1), ("true", -2)])
def test_gravity_is_that_of_the_default_physics_profile(bench, default, gravity):
    profile = '<physics default="{}"><gravity>0 0 {}</gravity></physics>'
    world(bench, profile.format("false", -1), profile.format(default, -2), model())
    read = read_sdf(bench.folder / "w.sdf", Locator([]))
    assert (read.world.gravity, read.unread) == ((0, 0, gravity), ())


def test_ros2_control_is_imported_from_sdf_too_and_else_named(bench):
    start = '<state_interface name="position"><param name="initial_value">0.7</param>'
    hardware = f'<ros2_control><joint name="j">{start}</state_interface></joint></ros2_control>'
    arm = f'<model name="arm"><link name="l"/>{HINGE.format("")}{hardware}</model>'
    (bench.folder / "arm.sdf").write_text(f'<sdf version="1.9">{arm}</sdf>')
    (warning,) = warnings(bench, {"arm": {"sdf": "arm.sdf"}})
    assert "<ros2_control> is not read" in warning
    scenario = compile_scenario(bench.write({"arm": {"sdf": "arm.sdf", "import_sensors": True}}))
    assert scenario.settings.entities["arm"].joints["j"].position == 0.7
    assert "<ros2_control>" not in "".join(map(str, scenario.warnings))


def test_an_entity_has_one_warning_in_which_no_remark_is_repeated(bench):
    bare = [model(name, '<visual name="v"/>') for name in "abc"]
    others = ("<gravity>1 0 -9</gravity><novelty/>", model("lost", mesh("absent.stl")))
    (warning,) = warnings(bench, world(bench, *bare, *others), skip_missing=True)
    assert warning.count("has no <geometry>") == 1
    for part in ("likewise at lines 2, 3", "downward part", "world/novelty", "absent.stl"):
        assert part in warning


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.stl", "version https://git-lfs.github.com/spec/v1"), ("a.dae", "<COL"), ("a.fbx", "x")],
)
def test_skip_missing_also_skips_a_mesh_that_cannot_be_read(bench, name, content):
    (bench.folder / name).write_text(content)
    wall = model("wall", mesh(name) + f'<collision name="c">{BOX}</collision>')
    entities = world(bench, wall, model("prop", mesh(name), x=1))
    with pytest.raises(InputError, match="skip_missing"):
        warnings(bench, entities)
    (warning,) = warnings(bench, entities, skip_missing=True)
    assert f"{name}:" in warning
    assert "cannot be found" not in warning
    beam = bench.one(BEAM, others=entities, skip_missing=True)
    assert beam.range[0] == pytest.approx(2.9, abs=1e-4)


def test_the_sensors_system_has_its_own_background_and_ambient_light(bench):
    scene = "<scene><background>0 0 1</background><ambient>0 0 1</ambient></scene>"
    colors = "<background_color>1 0 0</background_color><ambient_light>0 1 0</ambient_light>"
    world(bench, scene, SENSORS.format(colors), model())
    read = read_sdf(bench.folder / "w.sdf", Locator([]))
    assert (read.world.background, read.lights[0].color, read.unread) == ((1, 0, 0), (0, 1, 0), ())


def test_fog_that_new_gazebo_does_not_draw_is_named(bench):
    fog = "<scene><fog><type>constant</type><density>0.1</density></fog></scene>"
    (warning,) = warnings(bench, world(bench, fog, model()))
    assert "<fog> is not drawn" in warning


@pytest.mark.parametrize("size", [80, 84])
def test_the_blank_stl_of_a_link_without_a_body_is_left_out(bench, size):
    (bench.folder / "a.STL").write_bytes(b"solid frame".ljust(80).ljust(size, b"\0"))
    (warning,) = warnings(bench, world(bench, model(link=mesh("a.STL"))))
    assert "a.STL has no triangles" in warning


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("<gravity>0 0 -9800</gravity>", "gravity: 9800"),
        (
            "<spherical_coordinates><latitude_deg>-122</latitude_deg></spherical_coordinates>",
            "-122",
        ),
    ],
)
def test_a_worlds_setting_that_is_out_of_range_does_not_stop_it(bench, setting, named):
    (warning,) = warnings(bench, world(bench, setting, model()))
    assert "not used" in warning
    assert named in warning
