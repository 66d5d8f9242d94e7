import json

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import Bench, fan
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.formats.meshes.reader import read_mesh
from bm_sensors.geometry.mesh_parts import cut, part_names
from bm_sensors.geometry.shapes import Mesh
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.sensor_data import pixels, point_instances
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scene.labelling.names import matches
from bm_sensors.scene.labels import hashed_id

pytestmark = pytest.mark.requirement("SENSOR-038", "SENSOR-039")

CAMERA = {"type": "camera", "parent": "rig", "rate": 10, "width": 80, "height": 40}
LABELLING = {"cam": CAMERA | {"ground_truth": ["semantic"]}}
CUBE = "<geometry><box><size>1 1 1</size></box></geometry>"


def cube(x, y, size=1.0):
    return trimesh.creation.box([size] * 3).apply_translation((x, y, 0))


def plugin(number):
    return f'<plugin filename="gz-sim-label-system" name="gz::sim::systems::Label"><label>{number}</label></plugin>'  # noqa: E501


def visual(name, inside=""):
    return f'<visual name="{name}">{CUBE}{inside}</visual>'


def model(name, visuals=None, inside=""):
    link = f'<link name="link">{visuals or visual("visual")}</link>'
    return f'<model name="{name}"><static>true</static>{link}{inside}</model>'


def compiled(folder, members, labels, sensors=LABELLING, entities=(), **top):
    (folder / "w.sdf").write_text(f'<sdf version="1.9"><world name="w">{members}</world></sdf>')
    entities = {"w": {"sdf": "w.sdf"}, "rig": {}} | dict(entities)
    return compile_scenario(Bench(folder).write(entities, sensors, labels=labels, **top))


def classes(scenario):
    return {instance.name: instance.category for instance in scenario.labels.instances}


def rack(folder):
    """One mesh of three unit cubes, whose faces are at x = 4: steel, and cardboard either side."""
    lines, count = ["o rack"], 0
    for material, y in (("card", 2), ("steel", 0), ("card", -2)):
        part = cube(4.5, y)
        lines += [f"usemtl {material}", *("v {} {} {}".format(*v) for v in part.vertices)]
        lines += ["f {} {} {}".format(*face) for face in part.faces + count + 1]
        count += len(part.vertices)
    (folder / "rack.obj").write_text("\n".join(lines))
    mesh = "<geometry><mesh><uri>rack.obj</uri></mesh></geometry>"
    return model("unit", f'<visual name="v">{mesh}</visual>')


@pytest.mark.parametrize("caster", ["tiles", pytest.param("open3d", marks=pytest.mark.slow)])
def test_the_solids_of_a_material_are_instances_in_images_boxes_and_scans(tmp_path, caster):
    sensors = {
        "cam": CAMERA | {"ground_truth": ["semantic", "instance", "boxes_3d"]},
        "top": {"type": "lidar", "parent": "rig", "rate": 10, "ground_truth": ["labels"]},
    }
    sensors["top"]["horizontal"] = fan(3, -26, 26)
    labels = {"classes": {"w/unit": "shelf", "w/**/card": "box"}, "separate": ["box"]}
    scenario = compiled(tmp_path, rack(tmp_path), labels, sensors, caster=caster, duration=0.1)
    record(scenario, tmp_path / "run", ideal=False, force=False, go_on=lambda _: True)
    seen = {}
    truth = Recording(tmp_path / "run").truth_bag()
    truth.play(lambda topic: lambda message: seen.setdefault(topic.name, message))

    names = ["w/unit/link/v/box_2", "w/unit", "w/unit/link/v/box_1"]  # from left to right
    ids = list(map(hashed_id, names))
    assert pixels(seen["/truth/cam/semantic"])[20, [20, 40, 60]].tolist() == [62, 67, 62]
    assert pixels(seen["/truth/cam/instance"])[20, [20, 40, 60]].tolist() == ids
    assert point_instances(seen["/truth/top/labels"]).tolist() == ids[::-1]
    objects = {each.name: each for each in seen["/truth/cam/boxes_3d"].objects}
    for name, right in zip(names, (-2, 0, 2), strict=True):
        centre, size = objects[name].box_center, objects[name].box_size
        assert (centre.x, centre.z, size.x, size.y, size.z) == pytest.approx((right, 4.5, 1, 1, 1))
    assert "synonyms" not in json.loads(seen["/truth/labels"].data)["taxonomy"]


def test_cutting_a_mesh_changes_no_pixel_and_only_labels_that_need_it_cut(tmp_path):
    images, surfaces = [], []
    for labels in ({"classes": {"w/unit": "shelf"}}, {"classes": {"**/card": "box"}}):
        scenario = compiled(tmp_path, rack(tmp_path), labels, {"cam": CAMERA}, duration=0.1)
        engine, sink = Engine(scenario), ListSink()
        engine.add_sink(sink)
        engine.run()
        (image,) = (each for step in sink.take() for each in step.measurements)
        images.append(image.values["color"])
        surfaces.append(len(scenario.surroundings.scene.surfaces))
    assert surfaces == [1, 2] and np.array_equal(*images) and np.ptp(images[0]) > 0


def test_the_innermost_pattern_wins_and_one_that_matches_nothing_is_refused(tmp_path):
    members = model("hall", visual("north") + visual("pane"), model("desk") + model("desk_2"))
    patterns = {"*": "building", "w/hall/link/*": "wall", "**/pane": "window", "w/*/desk*": "table"}
    assert classes(compiled(tmp_path, members, {"classes": patterns})) == {
        "w/hall/desk": "table",
        "w/hall/desk_2": "table",
        "w/hall/link/north": "wall",
        "w/hall/link/pane": "wall",
    }
    listing = CliRunner().invoke(app, ["labels", str(next(tmp_path.glob("*.yaml"))), "--all"])
    assert "table  labels.classes  w/hall/desk_2/link/visual\n" in listing.output
    for labels, message in (
        ({"classes": {"w/hall/link/nroth": "wall"}}, "did you mean 'w/hall/link/north'"),
        ({"classes": {"w/*/north": "wall"}}, "labels --all"),
        ({"separate": ["box"]}, "nothing has the class 'box'"),
        ({"gazebo": {7: "box"}}, "no label plug-in gives the number 7"),
    ):
        with pytest.raises(InputError, match=message):
            compiled(tmp_path, members, labels)


def test_classes_follow_from_the_last_known_word_of_the_outermost_name(tmp_path):
    members = model("acme_warehouse_ShelfD_01", visual("box")) + model("PalletJackB")
    members += model("my_house", visual("Walls") + visual("x"), model("CoffeeTable"))
    members += model("vegetable")
    assert set(classes(compiled(tmp_path, members, {})).values()) == {"unlabelled"}
    assert classes(compiled(tmp_path, members, {"from_names": True})) == {
        "w/acme_warehouse_ShelfD_01": "shelf",
        "w/PalletJackB": "cart",
        "w/my_house": "building",
        "w/my_house/link/Walls": "wall",
        "w/my_house/CoffeeTable": "table",
        "w/vegetable": "unlabelled",
    }


def test_gazebos_label_plugin_gives_its_numbers_as_class_ids(tmp_path):
    (tmp_path / "car.sdf").write_text(f'<sdf version="1.9">{model("car")}</sdf>')
    (tmp_path / "bot.urdf").write_text(
        '<robot name="r"><link name="base"><visual><geometry><sphere radius="1"/></geometry>'
        f"</visual></link><gazebo>{plugin(5)}</gazebo></robot>"
    )
    members = f"<include><uri>car.sdf</uri>{plugin(40)}</include>"
    members += model("pair", visual("a", plugin(30)) + visual("b") + visual("c"), plugin(200))
    others = {
        "bot": {"urdf": "bot.urdf", "import_sensors": True},
        "man": {"shape": {"sphere": 1}, "class": "person"},
    }

    def ids(labels, entities=others):
        scenario = compiled(tmp_path, members, labels, entities=entities)
        assert "Label" not in str(scenario.warnings)
        return {each.name: (each.category, each.class_id) for each in scenario.labels.instances}

    assert ids({}) == {
        "bot": ("label_5", 5),
        "man": ("person", 1030),
        "w/car": ("label_40", 40),
        "w/pair/label_30": ("label_30", 30),
        "w/pair/label_200": ("label_200", 200),
    }
    named = ids({"gazebo": {40: "car", 30: "tree"}, "classes": {"bot": "robot"}})
    assert [named[name][1] for name in ("w/car", "w/pair/label_30", "man", "bot")] == [
        35,
        17,
        30,
        32,
    ]
    (tmp_path / "own.yaml").write_text("{name: n, version: 1, classes: {auto: 40}}")
    assert ids({"taxonomy": "own.yaml"}, {})["w/car"] == ("auto", 40)
    assert "Label" in str(compiled(tmp_path, model("m", inside=plugin(256)), {}).warnings)


def test_a_gltf_file_names_its_nodes_and_materials(tmp_path):
    scene = trimesh.Scene()
    for node, material in (("Frame", "Steel"), ("Load", "Card")):
        part = cube(0, 0)
        part.visual = trimesh.visual.TextureVisuals(
            material=trimesh.visual.material.PBRMaterial(name=material)
        )
        scene.add_geometry(part, node_name=node)
    scene.export(tmp_path / "rack.glb")
    found = part_names(read_mesh(tmp_path / "rack.glb", (2, 2, 2)))
    assert sorted(found) == [("Frame", "Steel"), ("Load", "Card")]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_a_solid_takes_its_sticker_along_though_every_triangle_has_its_own_vertices(places):
    parts = [cube(2 * x, 2 * y) for x, y in places]
    parts += [cube(2 * x + 0.5, 2 * y, 0.02) for x, y in places]
    corners = np.vstack([part.triangles for part in parts]).reshape(-1, 3)
    solids = cut(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)), frozenset(), True)
    assert [len(solid.triangles) for solid in solids] == [24] * len(places)
    assert {tuple(np.rint(s.vertices.mean(0)[:2] / 2)) for s in solids} == places


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("a/*/c", True), ("a/*", False), ("**/c", True), ("a/**/b/c", True), ("*c", False)],
)
def test_a_star_stays_within_its_level(pattern, expected):
    assert matches("a/b/c", pattern, is_outermost=False) == expected
