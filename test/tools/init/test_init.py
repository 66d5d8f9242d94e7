import re

import numpy as np
import pytest
from scenarios import ROOT, by_sensor
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

DATA = ROOT.parent / "shared" / "data"
SHIPPED = ROOT / "config/nav2/rover.urdf.xacro"
FORWARD = {"entities.robot.motion.commands": [{"t": 0, "linear": 0.2}], "duration": 0.6}


def init(folder, *arguments, flags=("--ideal",)):
    path = folder / "new folder" / "scenario.yaml"
    line = ["init", *map(str, arguments), *flags, "-o", str(path)]
    assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    return path


def solid(name, size, xyz):
    geometry = f"<geometry><box><size>{size}</size></box></geometry>"
    link = f'<link name="l"><collision name="c">{geometry}</collision></link>'
    return f'<model name="{name}"><pose>{xyz} 0 0 0</pose>{link}</model>'


def drive_forward(path):
    """What the sensors deliver. The bumper must stay open."""
    bumper = {"sensors.touch": {"type": "contact", "parent": "robot", "rate": 50}}
    cameras = re.findall(r"#   (\w+): camera at", path.read_text())
    no_cameras = {f"sensors.{name}": None for name in cameras}
    simulation = Simulation(path, overrides=FORWARD | bumper | no_cameras, threads=1)
    measured = by_sensor(simulation.run())
    assert not measured["touch"].in_contact.any()
    return measured


def test_the_robot_stands_on_a_raised_floor_beside_a_solid_and_under_a_roof(tmp_path):
    models = solid("floor", "12 12 1", "0 0 -0.2") + solid("block", "3 3 2", "0 0 1.3")
    world = tmp_path / "wörld: #1.world"
    world.write_text(f"<sdf><world>{models}{solid('roof', '12 12 0.1', '0 0 4')}</world></sdf>")
    x, y, z = compile_scenario(init(tmp_path, SHIPPED, world)).settings.entities["robot"].pose.xyz
    assert z == pytest.approx(0.3)
    assert 1.5 + 0.25 < max(abs(x), abs(y)) < 3


@pytest.mark.slow
def test_shelves_above_one_another_are_not_taken_for_a_floor(tmp_path):
    hall = ROOT / "config/warehouse/hall.sdf.xacro"
    scenario = compile_scenario(init(tmp_path, SHIPPED, hall))
    assert scenario.settings.entities["robot"].pose.xyz[2] == pytest.approx(0)
    assert not scenario.warnings


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("world", [[], [ROOT / "test/room.obj"]], ids=["none", "mesh"])
def test_a_robot_without_gazebo_elements_gets_a_drive_from_its_wheels(bench, world):
    path = init(bench.folder, bench.folder / "rover.urdf", *world)
    wheels = compile_scenario(path).settings.entities["robot"].motion.wheels
    assert (wheels.radius, wheels.separation) == (0.05, 0.4)
    assert drive_forward(path)["wheels"].velocity[-1] == pytest.approx([4, -4])


def test_an_occupancy_map_as_the_world(tmp_path):
    cells = np.zeros((60, 60), np.uint8)
    cells[1:-1, 1:-1] = 254
    cells[25:35, 25:35] = 0
    (tmp_path / "m.pgm").write_bytes(b"P5 60 60 255\n" + cells.tobytes())
    keys = "resolution: 0.1, origin: [20, 20, 0], occupied_thresh: 0.65, free_thresh: 0.2"
    (tmp_path / "m.yaml").write_text(f"{{image: m.pgm, negate: 0, {keys}}}")
    ranges = drive_forward(init(tmp_path, SHIPPED, tmp_path / "m.yaml"))["scan"].range
    assert ranges.min() > 0.3 and ranges.max() < 6 * 2**0.5


def test_every_commented_key_is_valid(tmp_path):
    path = init(tmp_path, SHIPPED)
    text = path.read_text()
    for start in ("duration:", "truth:", "motion:", "sensors:", "  scan: {"):
        assert f"# {start}" in text
        text = text.replace(f"# {start}", start)
    path.write_text(text)
    assert compile_scenario(path).sensors["scan"].settings.latency.mean == 0.01


def test_it_keeps_an_existing_file_and_names_all_that_is_missing(tmp_path):
    init(tmp_path, SHIPPED)
    with pytest.raises(InputError, match="--force"):
        init(tmp_path, SHIPPED)
    includes = "".join(f'<xacro:include filename="$(find {name})/a"/>' for name in ("one", "two"))
    (tmp_path / "r.xacro").write_text(f"<robot>{includes}<xacro:wheel/></robot>")
    with pytest.raises(InputError) as caught:
        init(tmp_path / "b", tmp_path / "r.xacro", "--search-path", ROOT / "config")
    for name, problem in zip(("one", "two"), caught.value.problems, strict=True):
        assert f"$(find {name})" in problem.cause and str(ROOT / "config") in problem.cause


@pytest.mark.parametrize("name", ["hall.sdf", "map.yaml"])
def test_a_world_in_the_place_of_the_robot_is_named(tmp_path, name):
    (tmp_path / name).write_text(f"<sdf><world>{solid('floor', '9 9 1', '0 0 0')}</world></sdf>")
    with pytest.raises(InputError, match=f"{name}: this is not a robot"):
        init(tmp_path, tmp_path / name, SHIPPED)


def test_it_lists_the_topic_that_a_depth_camera_sends_on(tmp_path):
    sensor = '<gazebo reference="a"><sensor name="eye" type="depth"/></gazebo>'
    (tmp_path / "r.urdf").write_text(f'<robot name="r"><link name="a"/>{sensor}</robot>')
    assert "on /eye/depth\n" in init(tmp_path, tmp_path / "r.urdf").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not DATA.is_dir(), reason="the real files are absent")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("robot", "world", "radius"),
    [
        ("gz_waffle.sdf.xacro", "small_warehouse.world", 0.033),
        ("2wd.urdf.xacro", "small_warehouse.world", 0.045),
        ("4wd.urdf.xacro", "no_roof_small_warehouse.world", 0.07162),
        ("mecanum.urdf.xacro", "turtlebot3_world.world", 0.07162),
        ("gz_waffle_gps.sdf.xacro", "turtlebot3_house.world", 0.033),
        ("turtlebot3_waffle.urdf", "depot.yaml", 0.033),
    ],
)
def test_real_robots_drive_in_real_worlds(tmp_path, robot, world, radius):
    measured = drive_forward(init(tmp_path, *(next(DATA.rglob(name)) for name in (robot, world))))
    # 0.6 s at 0.2 m/s, less the 0.02 m that reaching that speed at 1 m/s² costs.
    assert np.abs(measured["wheels"].position[-1]) * radius == pytest.approx(0.1, abs=0.01)
    scan = next(samples for samples in measured.values() if "range" in samples[0].values).range
    assert np.isfinite(scan).mean() > 0.3 and scan.min() > 0.2


def test_sensors_are_guessed_from_the_names_of_links(tmp_path):
    parts = '<link name="base"><visual><geometry><box size="1 1 1"/></geometry></visual></link>'
    for name in ("laser_link", "imu_link", "maximum"):
        ends = f'<parent link="base"/><child link="{name}"/>'
        parts += f'<link name="{name}"/><joint name="to_{name}" type="fixed">{ends}</joint>'
    (tmp_path / "r.urdf").write_text(f'<robot name="r">{parts}</robot>')
    sensors = compile_scenario(init(tmp_path, tmp_path / "r.urdf")).sensors
    found = {name: (each.settings.type, each.settings.parent) for name, each in sensors.items()}
    assert found == {"scan": ("lidar", "robot/laser_link"), "imu": ("imu", "robot/imu_link")}
