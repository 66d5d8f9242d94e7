"""An SDF world's own settings, and the robots that stand in it."""

import math

import numpy as np
import pymap3d
import pytest
from scenarios import G

from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import parse_override

BOX = "<geometry><box><size>{}</size></box></geometry>"
WALL = f"""<model name="wall"><static>true</static><pose>3 0 1 0 0 0</pose>
  <link name="l"><visual name="v">{BOX.format("0.2 20 2")}</visual></link></model>"""
SCAN = """<sensor name="scan" type="gpu_lidar"><update_rate>10</update_rate><lidar>
  <scan><horizontal><samples>3</samples><min_angle>-0.1</min_angle><max_angle>0.1</max_angle>
  </horizontal></scan><range><min>0.2</min><max>10</max></range></lidar></sensor>"""
COMPASS = '<sensor name="compass" type="magnetometer"><update_rate>10</update_rate></sensor>'
CLASSIC = '<physics type="ode"/><plugin name="state" filename="libgazebo_ros_state.so"/>'
IMU = {"type": "imu", "rate": 10}
GNSS = {"type": "gnss", "rate": 10}


def robot(name, x=0, y=0, sensor=SCAN):
    visual = f'<visual name="v">{BOX.format("0.2 0.2 0.2")}</visual>'
    link = f'<link name="base">{visual}{sensor}</link>'
    return f'<model name="{name}"><pose>{x} {y} 0.5 0 0 0</pose>{link}</model>'


def place(heading=0, elevation=0):
    return f"""<spherical_coordinates><latitude_deg>47</latitude_deg>
      <longitude_deg>8</longitude_deg><elevation>{elevation}</elevation>
      <heading_deg>{heading}</heading_deg></spherical_coordinates>"""


@pytest.fixture
def world(bench):
    def write(*inside, version="1.9", **keys):
        text = f'<sdf version="{version}"><world name="w">{WALL}{"".join(inside)}</world></sdf>'
        (bench.folder / "w.sdf").write_text(text)
        return {"sdf": "w.sdf", **keys}

    return write


def east_north(fixes):
    return pymap3d.geodetic2enu(fixes.latitude_deg[0], fixes.longitude_deg[0], 0, 47, 8, 0)[:2]


@pytest.mark.parametrize(
    ("inside", "own", "felt"),
    [
        ("<gravity>0 0 -1.62</gravity>", {}, 1.62),
        ("<physics><gravity>0 0 -3.71</gravity></physics>", {}, 3.71),
        ("<gravity>0 0 -1.62</gravity>", {"gravity": 5}, 5),
        ("", {}, G),
    ],
)
def test_gravity_is_the_worlds_unless_the_scenario_gives_its_own(bench, world, inside, own, felt):
    samples = bench.one(IMU, others={"w": world(inside)}, environment=own)
    assert samples.accel[:, 2] == pytest.approx(felt)


def test_slanted_gravity_is_named(bench, world):
    scenario = compile_scenario(bench.write({"w": world("<gravity>1 0 -9</gravity>")}))
    assert "only its downward part" in " ".join(map(str, scenario.warnings))


@pytest.mark.parametrize(
    ("inside", "version", "expected"),
    [(place(90), "1.9", (0, 100)), (place(180) + CLASSIC, "1.6", (100, 0))],
    ids=["new", "classic"],
)
def test_only_new_gazebo_applies_a_heading(bench, world, inside, version, expected):
    others = {"w": world(inside, version=version)}
    fixes = bench.one(GNSS, {"pose": {"xyz": [100, 0, 0]}}, others)
    assert east_north(fixes) == pytest.approx(expected, abs=1e-3)


def test_a_world_that_is_moved_takes_its_place_on_earth_along(bench, world):
    moved = world(place(30), pose={"xyz": [10, 20, 0], "rpy": [0, 0, math.pi / 2]})
    fixes = bench.one(GNSS, {"pose": {"xyz": [10, 120, 0]}}, {"w": moved})
    assert east_north(fixes) == pytest.approx((100 * math.sqrt(0.75), 50), abs=1e-2)


def test_a_heading_turns_the_earths_magnetic_field(bench):
    def field(heading):
        here = {"latitude_deg": 47, "longitude_deg": 8, "heading_deg": heading}
        return bench.one({"type": "magnetometer", "rate": 1}, georeference=here).field[0]

    east, north, up = field(0)
    assert field(90) == pytest.approx((north, -east, up))


def test_an_imported_magnetometer_feels_the_worlds_field(bench, world):
    inside = ("<magnetic_field>1e-5 2e-5 -3e-5</magnetic_field>", robot("bot", sensor=COMPASS))
    samples = bench.run({"w": world(*inside, import_sensors=True)})["compass"]
    assert samples.field[0] == pytest.approx((1e-5, 2e-5, -3e-5))


def test_air_wind_and_classic_fog_become_the_environment(bench, world):
    air = "<atmosphere type='adiabatic'><temperature>300</temperature><pressure>9e4</pressure>"
    wind = "</atmosphere><wind><linear_velocity>1 2 0</linear_velocity></wind>"
    fog = "<scene><fog><type>constant</type><density>0.1</density></fog></scene>"
    path = bench.write({"w": world(air, wind, fog, CLASSIC, version="1.6")})
    expected = {"temperature_c": 26.85, "pressure": 9e4, "wind_east": 1, "wind_north": 2}
    expected["visibility"] = 39.12  # Koschmieder's 3.912 over the extinction
    assert compile_scenario(path).resolved()["environment"] == pytest.approx(expected, abs=1e-3)


def test_a_model_with_a_sensor_is_a_robot_where_the_world_puts_it(bench, world):
    yard = world(robot("bot", x=1), import_sensors=True, pose={"xyz": [50, 0, 0]})
    assert bench.run({"yard": yard})["scan"].range[0].ravel()[1] == pytest.approx(1.9, abs=1e-4)


def test_a_robot_that_moves_leaves_no_copy_in_its_world(bench, world):
    entities = {"yard": world(robot("bot", x=1))}
    entities["bot"] = {"sdf": "w.sdf", "model": "bot", "pose": {"xyz": [0, 0, 0.5]}}
    entities["bot"]["import_sensors"] = True
    assert bench.run(entities)["scan"].range[0].ravel()[1] == pytest.approx(2.9, abs=1e-4)


def test_a_worlds_robots_take_keys_by_name_and_run_again_as_resolved(bench, world):
    yard = world(robot("a"), robot("b", y=5), robot("c", y=-5), import_sensors=True)
    path = bench.write({"yard": yard, "a": {"mass": 3}, "c": None})
    scenario = compile_scenario(path, [parse_override("entities.b.mass=7")])
    assert sorted(scenario.sensors) == ["a_scan", "b_scan"]
    assert [scenario.settings.entities[name].mass for name in "ab"] == [3, 7]

    resolved = scenario.resolved()
    again = compile_scenario(bench.write(name="again.yaml", **resolved))
    assert again.settings.entities.keys() == {"yard", "a", "b"}
    assert [link.path for link in again.model.links()] == [k.path for k in scenario.model.links()]
    np.testing.assert_allclose(again.settings.entities["b"].pose.xyz, (0, 5, 0.5))


def test_robots_that_are_not_imported_are_named(bench, world):
    scenario = compile_scenario(bench.write({"yard": world(robot("bot"))}))
    assert "'bot' are idle" in " ".join(map(str, scenario.warnings))


def test_a_worlds_robots_stand_on_the_worlds_parent(bench, world):
    yard = world(robot("bot", x=1), import_sensors=True, parent="deck")
    samples = bench.run({"deck": {"pose": {"xyz": [50, 0, 0]}}, "yard": yard})
    assert samples["scan"].range[0].ravel()[1] == pytest.approx(1.9, abs=1e-4)


def test_a_robot_leaves_its_world_however_the_file_is_spelt(bench, world):
    bot = {"sdf": str(bench.folder / "w.sdf"), "model": "bot", "pose": {"xyz": [0, 0, 0.5]}}
    entities = {"yard": world(robot("bot", x=1)), "bot": bot | {"import_sensors": True}}
    assert bench.run(entities)["scan"].range[0].ravel()[1] == pytest.approx(2.9, abs=1e-4)


def test_robots_whose_names_would_clash_are_numbered(bench, world):
    yard = world(robot("bot-1"), robot("bot_1", y=1), robot("yard", y=2), import_sensors=True)
    entities = compile_scenario(bench.write({"yard": yard})).settings.entities
    models = {name: entity.model for name, entity in entities.items()}
    assert models == {"yard": None, "bot_1": "bot-1", "bot_1_2": "bot_1", "yard_2": "yard"}


def test_turning_a_worlds_robot_leaves_it_where_it_stands(bench, world):
    path = bench.write({"yard": world(robot("bot", x=1), import_sensors=True)})
    scenario = compile_scenario(path, [parse_override("entities.bot.pose.rpy_deg=[0, 0, 60]")])
    pose = scenario.settings.entities["bot"].pose
    assert (pose.xyz, pose.rpy_deg) == ([1, 0, 0.5], [0, 0, 60])


def test_an_override_masks_a_worlds_robot_and_a_misspelt_one_is_refused(bench, world):
    path = bench.write({"yard": world(robot("rover"), robot("tug", y=1), import_sensors=True)})
    masked = compile_scenario(path, [parse_override("entities.tug=null")])
    assert masked.settings.entities.keys() == {"yard", "rover"}
    for change in ("entities.rovr=null", "entities.rovr.mass=2"):
        with pytest.raises(InputError, match="did you mean 'rover'"):
            compile_scenario(path, [parse_override(change)])


def test_a_robot_that_gazebo_would_let_fall_is_named(bench, world):
    fixed = robot("mast", y=1).replace("<link", "<static>true</static><link")
    path = bench.write({"yard": world(robot("drone"), fixed, import_sensors=True)})
    held = [w.key[1] for w in compile_scenario(path).warnings if "held in place" in w.cause]
    assert held == ["drone"]
