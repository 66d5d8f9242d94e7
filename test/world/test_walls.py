import math
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from ruamel.yaml import YAML
from scenarios import G, box, drive, fan
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.formats.occupancy import FREE, OCCUPIED, UNKNOWN, read_occupancy
from bm_sensors.simulation import Simulation

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="no third-party files")
LIDAR = {"type": "lidar", "rate": 10, "pose": {"xyz": [0, 0, 0.2]}, "horizontal": fan(3, -90, 90)}


def save(folder, pixels, image="map.pgm", **keys):
    Image.fromarray(np.array(pixels, np.uint8)).save(folder / Path(image).name)
    keys = {"image": image, "resolution": 0.5, "origin": [0, 0, 0], "negate": 0} | keys
    (folder / "map.yaml").write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return folder / "map.yaml"


def export(world, folder, *flags):
    """The grey at a point, as a map server would look it up, and the image."""
    line = ["map", world, "-o", folder / "out é.yaml", "--force", *flags]
    CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False)
    keys = YAML(typ="safe").load(folder / "out é.yaml")
    image = np.asarray(Image.open(folder / keys["image"]))

    def grey(x, y):
        column, row = np.floor((np.array((x, y)) - keys["origin"][:2]) / keys["resolution"])
        return image[-1 - int(row), int(column)]

    return grey, image


def cropped(mask):
    rows, columns = np.nonzero(mask)
    return mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


@pytest.mark.parametrize(
    ("keys", "pixels", "cells"),
    [
        ({"free_thresh": 0.196}, [0, 89, 90, 205, 254], "##??."),
        ({"free_thresh": 0.25, "mode": "Trinary"}, [0, 205], "#."),
        ({"negate": "true", "resolution": "'0.5'", "origin": "[0, 0, -nan]"}, [0, 255], ".#"),
        ({"mode": "scale", "occupied_thresh": 1, "free_thresh": 0}, [0, 1, 255], "#.."),
        ({"mode": "raw"}, [0, 50, 100, 255], "..#?"),
        ({"image": "map.png"}, [[0, 0, 0, 255], [0, 0, 0, 0], [255, 255, 200, 255]], "#?."),
        ({"image": "/home/somebody/map.png"}, [0, 255], "#."),
    ],
)
def test_pixels_mean_what_they_do_to_nav2(tmp_path, keys, pixels, cells):
    found = read_occupancy(save(tmp_path, [pixels], **keys)).cells[0]
    assert "".join({OCCUPIED: "#", UNKNOWN: "?", FREE: "."}[cell] for cell in found) == cells


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resolution": "0,05"}, "map.yaml:2: resolution: should be a number"),
        ({"origin": [0, 0]}, "map.yaml:3: origin"),
        ({"mode": "trinery"}, "did you mean 'trinary'"),
        ({"free_thresh": 0.9}, "above occupied_thresh"),
    ],
)
def test_a_maps_faults_are_named(bench, keys, message):
    save(bench.folder, [[0]], **keys)
    assert message in bench.error({"floor": {"map": "map.yaml"}})


def test_walls_stand_where_the_map_says_and_stop_a_drive(bench):
    pixels = np.full((8, 10), 254)
    pixels[0], pixels[:, -2:], pixels[-1] = 0, 0, 205
    save(bench.folder, pixels, origin=[-1, -1.5, 0])
    ranges = bench.one(LIDAR, others={"m": {"map": "map.yaml"}}, duration=0.1).range[0]
    assert ranges.ravel() == pytest.approx([np.inf, 3, 2], abs=1e-4)
    closed = {"map": {"file": "map.yaml", "unknown": "wall", "floor": True}}
    ranges = bench.one(LIDAR, others={"m": closed}, duration=0.1).range[0]
    assert ranges.ravel() == pytest.approx([1, 3, 2], abs=1e-4)

    robot = box((0.4, 0.4, 0.2), (2, 0, 0.1), motion=drive((0, 1, 0)))
    simulation = bench.simulation({"m": closed, "robot": robot}, duration=2)
    list(simulation.run())
    assert simulation.true_state("robot").position[0] == pytest.approx(2.8, abs=0.003)


def test_the_yaw_of_the_origin_is_left_out_as_amcl_leaves_it_out(bench):
    save(bench.folder, [[254, 0]], resolution=1, origin=[0, -0.5, math.pi / 2])
    sensor = {"type": "range", "parent": "eye", "rate": 10, "fov_deg": 0, "max_range": 5}
    entities = {"m": {"map": "map.yaml"}, "eye": {"pose": {"xyz": [0, 0, 1]}}}
    with pytest.warns(UserWarning, match="yaw in its origin, 1.5708 rad, is not applied.*AMCL"):
        simulation = Simulation(bench.write(entities, {"s": sensor}, duration=0.1))
    assert next(iter(simulation.run())).values["range"] == pytest.approx(1, abs=1e-4)


def test_a_heightmap_is_terrain_under_a_downward_ray(bench):
    Image.fromarray(np.array([[0, 200], [0, 200]], np.uint8)).save(bench.folder / "hill.png")
    hill = {"shape": {"heightmap": "hill.png", "size": [10, 10, 2]}}
    carrier = {"pose": {"xyz": [2.5, 1, 5], "rpy_deg": [0, 90, 0]}}
    down = bench.one(LIDAR | {"pose": {}}, carrier, {"hill": hill}, duration=0.1)
    assert down.range.ravel()[1] == pytest.approx(3.5, abs=1e-4)
    assert "needs size" in bench.error({"hill": {"shape": {"heightmap": "hill.png"}}})


@pytest.mark.slow
@given(arrays(bool, (5, 6)), st.sampled_from([1, 4]))
def test_a_map_raised_into_walls_exports_as_itself(bench, solid, scale):
    solid[0, 0] = solid[-1, -1] = True
    solid = np.kron(solid, np.ones((scale, scale), bool))
    save(bench.folder, np.where(solid, 0, 254), resolution=0.05, origin=[-10.35, 7.1, 0])
    _, image = export(bench.write({"m": {"map": "map.yaml"}}), bench.folder, "--margin", 0)
    assert (image == np.where(solid, OCCUPIED, FREE)).all()


def test_the_export_holds_what_a_robot_could_hit_and_reach(bench):
    entities = {
        "ground": box((100, 100, 1), (0, 0, -0.5)),
        "shelf": box((1, 1, 0.1), (0, 2, 1)),
        "pillar": {"shape": {"cylinder": [1, 4]}, "pose": {"xyz": [3, 0, 0]}},
        "robot": box((0.4, 0.4, 0.4), (0, 0, 0.2), motion=drive()),
    }
    for index, (x, y) in enumerate(((0, 1), (1, 0), (0, -1), (-1, 0))):
        entities[f"pen{index}"] = box((0.01 + 2 * abs(y), 0.01 + 2 * abs(x), 1), (x - 3, y + 2, 0))
    world = bench.write(entities)
    grey, image = export(world, bench.folder)
    places = ((0, 0), (0, 2), (3, 0), (3.75, 0.75), (-2.01, 2), (-3, 2))
    assert [grey(*place) for place in places] == [FREE, FREE, OCCUPIED, FREE, OCCUPIED, UNKNOWN]
    assert image.shape[1] == 201
    area = (image[:, 130:] == OCCUPIED).sum() * 0.05**2
    assert math.pi <= area <= math.pi * (1 + 0.05 * math.sqrt(2)) ** 2
    grey, _ = export(world, bench.folder, "--max-height", 1.5, "--start", "-3,2")
    assert [grey(0, 2), grey(0, 0), grey(-3, 2)] == [OCCUPIED, UNKNOWN, FREE]


@pytest.mark.parametrize("level", [0.3, 3, -2])
@pytest.mark.parametrize("driven", [True, False])
def test_heights_count_from_a_floor_that_is_not_at_zero(bench, level, driven):
    entities = {"slab": box((6, 6, 0.2), (0, 0, level - 0.1))}
    entities["crate"] = box((0.9, 0.9, 1), (1.5, 1.5, level + 0.5))
    if driven:
        entities["street"] = box((50, 50, 0.2), (0, 0, level - 5))
        entities["robot"] = {"pose": {"xyz": [-1, -1, level]}, "motion": drive()}
    _, image = export(bench.write(entities), bench.folder, "--resolution", 0.5)
    assert (image == OCCUPIED).sum() == 4


def test_on_terrain_heights_count_from_the_ground(bench):
    # Along y: 11° up to y = 0, then 39°.
    Image.fromarray(np.array([[0, 50, 250]] * 2, np.uint8)).save(bench.folder / "hill.png")
    shape = {"heightmap": "hill.png", "size": [10, 4, 5]}
    hill = {"shape": shape, "pose": {"xyz": [0, 0, 7], "rpy_deg": [0, 0, 90]}}
    rocks = {"rock": box((0.3,) * 3, (1, -2, 7.8)), "bough": box((0.3,) * 3, (0, -4, 8))}
    grey, _ = export(bench.write({"hill": hill, **rocks}), bench.folder)
    places = ((0, -1), (0, 1), (1, -2), (0, -4), (2.5, -1))
    assert [grey(*place) for place in places] == [FREE, OCCUPIED, OCCUPIED, FREE, UNKNOWN]


def test_the_export_never_replaces_a_scenario(bench):
    world = bench.write(name="out é.yaml")
    with pytest.raises(InputError, match="will not be replaced"):
        export(world, bench.folder)


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("maps/*/*.yaml")), ids=lambda path: path.stem)
def test_real_maps_run_and_export_as_themselves(bench, path):
    scans = bench.one(LIDAR, others={"m": {"map": str(path)}}, duration=0.1)
    assert len(scans) == 1
    keys = YAML(typ="safe").load(path)
    darkness = 1 - np.asarray(Image.open(path.parent / keys["image"])) / 255
    _, image = export(bench.folder / "scenario.yaml", bench.folder)
    assert (cropped(image == OCCUPIED) == cropped(darkness >= keys["occupied_thresh"])).all()


@needs_data
def test_the_turtlebot_worlds_export_matches_its_slam_map(tmp_path):
    folder = DATA / "worlds" / "turtlebot3"
    world = folder / "worlds" / "turtlebot3_world.world"
    grey, _ = export(world, tmp_path, "--search-path", folder, "--start", "-2,-0.5")
    slam = np.asarray(Image.open(DATA / "maps" / "nav2" / "tb3_sandbox.pgm"))[::-1]
    free = np.argwhere(slam == FREE)[::7, ::-1] * 0.05 - 9.975
    assert np.mean([grey(*place) == FREE for place in free]) > 0.93


@needs_data
def test_the_real_trajectory_runs_from_rest(bench):
    path = DATA / "trajectories" / "euroc_format_sim" / "data.csv"
    body = {"motion": {"type": "trajectory", "file": str(path)}}
    imu = bench.one({"type": "imu", "rate": 100}, body, duration=0.2)
    assert np.abs(imu.accel - (0, 0, G)).max() < 0.05


@pytest.mark.parametrize("offset", [-1e-4, 0, 4e-5, 1e-4, 1.4e-4, 3e-4])
def test_a_face_just_past_a_cells_border_is_not_lost(bench, offset):
    grey, _ = export(bench.write({"wall": box((2, 0.3, 1), (0, offset, 0.5))}), bench.folder)
    assert [grey(0, y) for y in (-0.225, -0.125, 0.01, 0.125, 0.225)] == [254, 0, 0, 0, 254]


def test_an_sdf_world_is_mapped_with_the_models_of_a_search_path(tmp_path):
    crate = tmp_path / "elsewhere" / "crate" / "model.sdf"
    crate.parent.mkdir(parents=True)
    visual = "<visual name='v'><geometry><box><size>2 1 1</size></box></geometry></visual>"
    model = f"<model name='crate'><static>true</static><link name='l'>{visual}</link></model>"
    crate.write_text(f"<sdf version='1.9'>{model}</sdf>")
    include = "<include><uri>model://crate</uri><pose>4 2.5 0.5 0 0 0</pose></include>"
    world = tmp_path / "yard.sdf"
    inside = include + "<rain>1</rain>"
    world.write_text(f"<sdf version='1.9'><world name='w'>{inside}</world></sdf>")
    flags = ("--search-path", tmp_path / "elsewhere", "--resolution", 0.25)
    grey, image = export(world, tmp_path, *flags)
    assert cropped(image == OCCUPIED).shape == (4, 8)
    assert [grey(x, 2.6) for x in (2.9, 3.1, 4.9, 5.1)] == [FREE, OCCUPIED, OCCUPIED, FREE]

    line = ["map", str(world), "-o", str(tmp_path / "again.yaml")]
    with pytest.raises(InputError, match="cannot find 'model://crate'"):
        CliRunner().invoke(app, line, catch_exceptions=False)
    with pytest.raises(InputError, match="--set: applies only to a scenario"):
        CliRunner().invoke(app, [*line, "--set", "seed=1"], catch_exceptions=False)


def test_a_mesh_of_many_triangles_is_mapped_whole(tmp_path):
    block = trimesh.creation.box(bounds=[(3, 2, 0), (5, 3, 1)])
    for _ in range(5):  # to 12,288 triangles
        block = block.subdivide()
    block.export(tmp_path / "block.stl")
    grey, image = export(tmp_path / "block.stl", tmp_path, "--resolution", 0.25)
    outline = cropped(image == OCCUPIED)
    assert outline.shape == (4, 8)
    assert outline[[0, -1]].all() and outline[:, [0, -1]].all()
    assert [grey(x, 2.6) for x in (2.9, 3.1, 4.9, 5.1)] == [FREE, OCCUPIED, OCCUPIED, FREE]


def test_a_missing_world_is_named_without_a_scenarios_keys(tmp_path):
    with pytest.raises(InputError, match=r"cannot find .*absent\.sdf") as caught:
        export(tmp_path / "absent.sdf", tmp_path)
    assert "scenery" not in str(caught.value)
