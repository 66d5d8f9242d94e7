"""What `init` makes of other people's bases and worlds, and what it refuses to replace."""

import math

import pytest
from bases import BICYCLE, FOUR, SIDEWAYS, TRICYCLE, car, controllers, knuckle, pair, robot, wheel
from scenarios import by_sensor
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.simulation import Simulation

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCAN = """<sensor name="scan" type="gpu_lidar"><pose>0 0 0.5 0 0 0</pose>
  <update_rate>10</update_rate>
  <lidar><scan><horizontal><samples>3</samples><min_angle>-0.1</min_angle><max_angle>0.1</max_angle>
  </horizontal></scan><range><min>0.1</min><max>10</max></range></lidar></sensor>"""
CASTER = wheel("fork", 0.3, 0.1, "0 0 1", shape="") + wheel("roller", -0.03, 0, parent="fork")
DIAGONAL = '<gazebo reference="fl"><fdir1>1 -1 0</fdir1></gazebo>'


def model(name, geometry, xyz="0 0 0", more=""):
    shapes = "".join(
        f'<{tag} name="s"><geometry>{geometry}</geometry></{tag}>'
        for tag in ("visual", "collision")
    )
    return (
        f'<model name="{name}"><pose>{xyz} 0 0 0</pose><link name="l">{shapes}{more}</link></model>'
    )


def block(name, size, xyz, more=""):
    return model(name, f"<box><size>{size}</size></box>", xyz, more)


def world(*models):
    return f'<sdf version="1.9"><world name="w">{"".join(models)}</world></sdf>'


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Writes `files` into the working folder, runs the command, and returns the scenario's path."""
    monkeypatch.chdir(tmp_path)

    def init(*arguments, files=None, ideal=True):
        for name, text in (files or {}).items():
            (tmp_path / name).write_text(text)
        line = ["init", *arguments, *(["--ideal"] if ideal else [])]
        assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
        return tmp_path / "scenario.yaml"

    return init


def entity(path, name="robot"):
    return compile_scenario(path, threads=1).settings.entities[name]


@pytest.mark.parametrize(
    ("body", "kind", "forward"),
    [
        (pair() + CASTER, "differential", (1, 0)),
        (SIDEWAYS, "differential", (0, 1)),
        (FOUR, "skid_steer", (1, 0)),
        (FOUR + DIAGONAL, "omni", (1, 0)),
        (FOUR.replace('"fl"', '"mecanum_fl"'), "omni", (1, 0)),
        (car(), "ackermann", (1, 0)),
        (car(-0.6), "ackermann", (1, 0)),
        (TRICYCLE, "ackermann", (1, 0)),
        (BICYCLE, "ackermann", (1, 0)),
    ],
    ids=["caster", "y", "four", "friction", "name", "car", "forklift", "tricycle", "bicycle"],
)
def test_a_base_is_recognised_by_its_geometry(init, body, kind, forward):
    path = init("r.urdf", files={"r.urdf": robot(body)})
    assert entity(path).motion.kind == kind
    script = {"entities.robot.motion.commands": [{"t": 0, "linear": 0.2, "angular": 0.1}]}
    simulation = Simulation(path, overrides=script | {"duration": 0.4}, threads=1)
    reported = by_sensor(simulation.run())["robot/odom"].twist[-1]
    state = simulation.true_state("robot")
    true = (*(state.rotation.T @ state.velocity)[:2], state.angular_velocity[2])
    assert true == pytest.approx((0.2 * forward[0], 0.2 * forward[1], 0.1), abs=1e-6)
    assert reported == pytest.approx(true, abs=1e-4)


def test_a_base_that_steers_every_wheel_gets_no_drive(init):
    places = enumerate([(0.3, 0.2), (0.3, -0.2), (-0.3, 0.2), (-0.3, -0.2)])
    body = "".join(knuckle(f"s{n}", *xy) + wheel(f"w{n}", 0, 0, parent=f"s{n}") for n, xy in places)
    path = init("r.urdf", files={"r.urdf": robot(body)})
    assert entity(path).motion is None and "all of its wheels are steered" in path.read_text()


def test_a_controller_file_that_only_a_launch_file_names(init):
    joints = {
        f"{axle}_{side}_wheel_command_joint_name": axle[0] + side[0]
        for axle in ("front", "rear")
        for side in ("left", "right")
    }
    text = controllers("mecanum_drive_controller/MecanumDriveController", **joints)
    path = init("r.urdf", "--controllers", "c.yaml", files={"r.urdf": robot(FOUR), "c.yaml": text})
    assert entity(path).motion.kind == "omni"


def test_a_world_that_holds_its_robot(init):
    yard = world(block("slab", "0.2 2 2", "3 0 1"), block("bot", "0.2 0.2 0.2", "0 0 0.1", SCAN))
    path = init("yard.sdf", files={"yard.sdf": yard})
    scan = by_sensor(Simulation(path, overrides={"duration": 0.2}, threads=1).run())["scan"]
    assert scan.range[0].ravel()[1] == pytest.approx(2.9, abs=1e-3)


def test_one_of_a_worlds_robots_goes_into_another_world(init):
    bots = (block(name, "0.2 0.2 0.2", f"0 {y} 5", SCAN) for y, name in enumerate(("a", "b")))
    files = {"two.sdf": world(*bots), "hall.sdf": world(block("floor", "9 9 1", "0 0 0"))}
    with pytest.raises(InputError, match="a, b; choose one with --model"):
        init("two.sdf", "hall.sdf", files=files)
    placed = entity(init("two.sdf", "hall.sdf", "--model", "b"))
    assert (placed.model, placed.pose.xyz[2]) == ("b", pytest.approx(0.6))


def test_a_small_collision_plane_is_an_endless_floor(init):
    plane = model("ground", "<plane><normal>0 0 1</normal><size>1 1</size></plane>", "0 0 -2")
    files = {"r.urdf": robot(pair()), "w.sdf": world(plane, block("rock", "5 5 4", "0 0 0"))}
    path = init("r.urdf", "w.sdf", files=files)
    x, y, z = entity(path).pose.xyz
    assert z == pytest.approx(-1.9) and 2.8 < math.hypot(x, y) < 4
    assert "  floor:" not in path.read_text()


@pytest.mark.parametrize("floor", [block("floor", "9 9 1", "0 0 -0.5"), ""], ids=["floor", "none"])
def test_the_robot_stands_beside_a_low_box_and_not_on_it(init, floor):
    files = {"r.urdf": robot(pair()), "w.sdf": world(floor, block("b", "0.1 0.1 0.1", "0 0 0.05"))}
    x, y, z = entity(init("r.urdf", "w.sdf", files=files)).pose.xyz
    assert z == pytest.approx(0.1) and math.hypot(x, y) > 0.35


def test_a_missing_model_names_the_flag_that_leaves_it_out(init):
    hall = world(block("floor", "9 9 1", "0 0 0"), "<include><uri>model://absent</uri></include>")
    with pytest.raises(InputError, match="--skip-missing"):
        init("r.urdf", "w.sdf", files={"r.urdf": robot(pair()), "w.sdf": hall})
    assert entity(init("r.urdf", "w.sdf", "--skip-missing")).pose.xyz[2] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("arguments", "text", "name"),
    [
        (["r.urdf", "w.usda"], "#usda 1.0\n", "USD"),
        (["r.urdf", "w.las"], "LASF", "point cloud"),
        (["w.xml"], "<mvsim_world ></mvsim_world>", "MVSim"),
    ],
)
def test_an_unsupported_format_is_named(init, arguments, text, name):
    with pytest.raises(InputError, match=f"{name}.* is not supported.*URDF"):
        init(*arguments, files={"r.urdf": robot(pair()), arguments[-1]: text})


def test_force_replaces_only_a_scenario_that_was_not_read(init, tmp_path):
    looks_like_one = "version: 1\nentities: {}\n"
    files = {"r.urdf": robot(pair()), "notes.yaml": "version: 3\n", "c.yaml": looks_like_one}
    control = '<gazebo><plugin name="c" filename="gz_ros2_control-system">'
    files["c.urdf"] = robot(pair(), control + "<parameters>c.yaml</parameters></plugin></gazebo>")
    path = init("r.urdf", files=files)
    (tmp_path / "link.yaml").symlink_to("r.urdf")
    for source, output, cause in (
        ("r.urdf", "r.urdf", "is an input"),
        ("r.urdf", "link.yaml", "is an input"),
        ("c.urdf", "c.yaml", "is an input"),
        ("r.urdf", "notes.yaml", "is not a scenario"),
    ):
        with pytest.raises(InputError, match=cause):
            init(source, "-o", output, "--force")
    assert {name: (tmp_path / name).read_text() for name in files} == files

    path.write_text(looks_like_one)
    assert entity(init("r.urdf", "--force")).motion.kind == "differential"
