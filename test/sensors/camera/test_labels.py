import hashlib
import json

import cv2
import numpy as np
import pytest
from cameras import by_name, camera, colored, pixels, published, shoot
from casting import counting_casts
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import ROOT, box, fan, wall
from scipy.spatial.transform import Rotation

from bm_sensors.engine.engine import Engine
from bm_sensors.engine.world_outputs import WorldOutputs
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.pipeline.request import Request
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.scenario.source import Override
from bm_sensors.truth.history import History

pytestmark = pytest.mark.requirement("SENSOR-039")
identity = pytest.mark.requirement("SENSOR-038")

ALL = {"ground_truth": ["depth", "semantic", "instance", "boxes_2d", "boxes_3d", "poses"]}
CRATE = box((0.001, 0.5, 0.5), (2.0005, 0.75, 0), **{"class": "crate"})
LENS = {"model": "plumb_bob", "coefficients": [-0.25, 0.08, 0.002, -0.001, 0]}


def id_of(name):
    return int(hashlib.sha256(name.encode()).hexdigest()[:16], 16) % (2**31 - 1) + 1


def xyz(point):
    return np.array((point.x, point.y, point.z))


def turn(q):
    return Rotation.from_quat((q.x, q.y, q.z, q.w))


def latched(path):
    codec = codec_in_use()
    emissions = WorldOutputs(compile_scenario(path), codec).latched(0)
    return {e.spec.topic: codec.deserialize(e.data, e.spec.type) for e in emissions}


@identity
def test_ids_survive_adding_removing_reordering_and_recolouring(bench):
    scenes = (
        {"crate": CRATE},
        {"wall": wall(4), "crate": CRATE | colored(1, 0, 0)},
        {"crate": CRATE | {"motion": {"type": "constant"}}, "a": wall(5), "zebra": wall(4)},
    )
    for scene in scenes:
        found = shoot(bench, scene, **ALL)
        assert (found["truth/instance"][50:70, 40:60] == id_of("crate")).all()
        assert (found["truth/semantic"] == 63).sum() == 400


@identity
def test_the_models_of_a_world_are_instances_with_classes_of_their_own(bench):
    def model(name, y):
        shape = "<geometry><box><size>1 1 1</size></box></geometry>"
        link = f'<link name="l"><visual name="v">{shape}</visual></link>'
        return f'<model name="{name}"><pose>4 {y} 0 0 0 0</pose>{link}</model>'

    labels = {"labels": {"classes": {"hall/Shelf*": "shelf"}}}
    for models, classes in ((model("bin", -2), ["shelf", "object"]), ("", ["shelf"])):
        text = f'<sdf version="1.7"><world name="w">{model("Shelf_1", 2)}{models}</world></sdf>'
        (bench.folder / "hall.sdf").write_text(text)
        found = shoot(bench, {"hall": {"sdf": "hall.sdf", "class": "object"}}, top=labels, **ALL)
        assert found["truth/instance"][60, 40] == id_of("hall/Shelf_1")
        assert [label.class_name for label in found["truth/poses"].objects] == classes


@identity
def test_the_legend_names_a_taxonomy_of_ones_own(bench):
    (bench.folder / "own.yaml").write_text("name: depot\nversion: 2.1b\nclasses: {crate: 900}")
    labels = {"labels": {"taxonomy": "own.yaml", "instance_ids": {"crate": 7}}}
    found = shoot(bench, {"crate": CRATE}, top=labels, **ALL)
    assert (found["truth/instance"][60, 50], found["truth/semantic"][60, 50]) == (7, 900)
    assert found["truth/poses"].taxonomy == "depot 2.1b"
    legend = json.loads(latched(bench.folder / "scenario.yaml")["truth/labels"].data)
    assert legend["instances"] == [{"id": 7, "name": "crate", "class": "crate", "class_id": 900}]
    depth = legend["sensors"]["cam"]["depth"]
    assert (depth["frame"], depth["capability"]) == ("cam_optical", "/cam/capability")


@identity
def test_unknown_classes_and_colliding_ids_do_not_compile(bench):
    def error(entities, **labels):
        return bench.error({"rig": {}, **entities}, {"cam": camera(**ALL)}, labels=labels)

    typo = {"c": CRATE | {"class": "crat"}}
    assert "entities.c.class" in error(typo)
    assert "did you mean 'crate'" in error(typo)
    bench.simulation(typo)  # without labels a class is free text
    assert "same instance id" in error({"a": CRATE, "b": CRATE}, instance_ids={"a": id_of("b")})
    assert id_of("box16350") == id_of("box80455")
    assert "same instance id" in error({"box16350": CRATE, "box80455": CRATE})
    assert "unknown instance 'x*'" in error({"c": CRATE}, classes={"x*": "wall"})
    (bench.folder / "own.yaml").write_text("name: n\nversion: 1\nclasses:\n  crate: 4\n  box: 4")
    assert "own.yaml:5: classes.box: the id 4 already" in error({"c": CRATE}, taxonomy="own.yaml")


def test_boxes_of_a_hidden_and_a_truncated_object(bench):
    things = {
        "crate": CRATE,
        "screen": box((1e-4, 0.125, 1), (1, 0.5, 0)),  # hides the crate's left quarter
        "edge": box((1e-4, 1, 0.5), (2, -2.25, 0)),  # three quarters lie right of the image
        "behind": box((1, 1, 1), (-3, 0, 0)),
    }
    found = by_name(shoot(bench, things, **ALL)["truth/boxes_2d"])
    assert list(found) == ["crate", "edge", "screen"]
    crate, edge = found["crate"], found["edge"]
    assert (crate.visible_box.tolist(), crate.visible_pixels) == ([45, 50, 60, 70], 300)
    assert np.allclose(crate.whole_box, (40, 50, 60, 70), atol=0.05)
    assert (crate.visible_fraction, crate.truncation) == (0.75, 0)
    assert np.allclose(edge.whole_box, (150, 50, 190, 70), atol=0.05)
    assert (edge.visible_fraction, edge.truncation) == pytest.approx((1, 0.75), abs=0.002)


@pytest.mark.slow
def test_a_large_hidden_area_is_estimated_without_casting_the_scene_again(bench):
    keys = ALL | {"width": 320, "height": 240}

    def label_and_extra_casts(entities):
        label = by_name(shoot(bench, entities, **keys)["truth/poses"])["ball"]
        path = bench.write({"rig": {}, **entities}, {"cam": camera(**keys)}, duration=0.1)
        labelled = counting_casts(path, Request(annotations=("poses",)))[1]
        return label, labelled - counting_casts(path)[1]

    ball = {"ball": {"shape": {"sphere": 2}, "pose": {"xyz": [5, 0, 0]}}}
    whole, casts = label_and_extra_casts(ball)
    assert casts == 0
    label, casts = label_and_extra_casts(ball | {"screen": box((0.01, 2, 2), (2, 0.8, 0))})
    expected = label.visible_pixels / whole.visible_pixels
    assert label.visible_fraction == pytest.approx(expected, abs=0.005)
    assert 0 < casts <= 2


@pytest.mark.slow
@settings(max_examples=6)
@given(st.integers(0, 10**6))
def test_a_whole_box_is_the_visible_box_without_the_occluder(bench, seed):
    random = np.random.default_rng(seed)
    pose = {"xyz": [4, *random.uniform(-1, 1, 2).tolist()], "rpy": random.uniform(0, 3, 3).tolist()}
    motion = {"type": "constant", "velocity": random.uniform(-8, 8, 3).tolist()}
    thing = {"thing": {"shape": {"box": [1, 1.5, 1]}, "pose": pose, "motion": motion}}
    keys = ALL | {"distortion": LENS, "rolling_shutter": {"readout_time": 0.05}}
    alone = by_name(shoot(bench, thing, **keys)["truth/poses"])["thing"]
    bars = {f"bar{i}": box((0.01, 0.08, 4), (2, i / 4 - 1, 0)) for i in range(9)}
    label = by_name(shoot(bench, thing | bars, **keys)["truth/poses"])["thing"]
    assert np.allclose(label.whole_box, alone.visible_box, atol=2)
    assert label.visible_fraction == pytest.approx(label.visible_pixels / alone.visible_pixels)


def test_poses_and_3d_boxes_are_in_the_optical_frame_midway_through_the_capture(bench):
    (bench.folder / "t.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\nf 1 2 4\nf 2 3 4\n")
    thing = {"shape": {"mesh": "t.obj"}, "pose": {"xyz": [6, 0, 0], "rpy_deg": [0, 0, 90]}}
    thing["motion"] = {"type": "constant", "velocity": [10, 0, 0]}
    keys = ALL | {"exposure": {"time": 0.02}, "pose": {"xyz": [0, 0, 1]}}
    labels = shoot(bench, {"t": thing}, **keys)["truth/boxes_3d"]
    [label] = labels.objects
    assert (labels.header.frame_id, labels.capture_end.nanosec) == ("cam_optical", 20_000_000)
    assert np.allclose(xyz(label.pose.position), (-0.1, 1, 6))
    assert np.allclose(turn(label.pose.orientation).apply((1, 0, 0)), (-1, 0, 0))
    assert np.allclose(xyz(label.box_size), (1, 2, 3))
    assert np.allclose(xyz(label.box_center), (-0.6, -0.5, 5))
    assert np.allclose(xyz(labels.camera_pose.position), (0, 0, 1))


def test_lidar_points_land_on_pixels_of_their_own_instance(bench):
    centres = {"a": (3, 1, 0.3), "b": (4, -1.5, -0.5), "c": (6, 0, 1)}
    things = {name: box((1, 1, 1), centre) for name, centre in centres.items()}
    mount = {"xyz": [0.02, 0.01, -0.01], "rpy_deg": [10, -5, 8]}
    lidar = {"type": "lidar", "parent": "rig", "rate": 10, "pose": {"rpy_deg": [0, 3, 120]}}
    lidar |= {"horizontal": fan(720, -180, 180), "vertical": fan(32, -20, 20)}
    sensors = {"cam": camera(pose=mount, distortion=LENS, **ALL), "top": lidar}
    path = bench.write({"rig": {}, **things}, sensors, duration=0.1)
    found = {topic: messages[0] for topic, messages in published(path).items()}
    edges = {edge.child_frame_id: edge for edge in latched(path)["/tf_static"].transforms}

    def in_world(frame):
        if frame == "world":
            return Rotation.identity(), np.zeros(3)
        (rotation, origin), own = in_world(edges[frame].header.frame_id), edges[frame].transform
        return rotation * turn(own.rotation), origin + rotation.apply(xyz(own.translation))

    cloud, info = found["top"], found["cam/camera_info"]
    points = cloud.data.reshape(cloud.width, -1)[:, :12].copy().view("<f4").astype(float)
    (R_WL, p_WL), (R_WC, p_WC) = (in_world(m.header.frame_id) for m in (cloud, info))
    points = R_WL.apply(points) + p_WL
    owners = np.abs(points[:, None] - np.array([*centres.values()])).max(2).argmin(1)
    seen = R_WC.inv().apply(points - p_WC)
    places = cv2.projectPoints(seen, np.zeros(3), np.zeros(3), info.k.reshape(3, 3), info.d)[0]
    columns, rows = np.rint(places.reshape(-1, 2)).astype(int).T
    image, ids = pixels(found["truth/cam/instance"]), np.array([*map(id_of, centres)])[owners]
    assert len(points) > 1000
    assert (image[rows, columns] == ids).mean() > 0.96
    # Those that miss lie on an outline, within a pixel of their own.
    around = [image[rows + i, columns + j] == ids for i in (-1, 0, 1) for j in (-1, 0, 1)]
    assert np.any(around, 0).all()


@pytest.mark.slow
def test_the_yard_example_labels_what_it_shows():
    small = [Override(f"sensors.cam.{side}", 120, "test") for side in ("width", "height")]
    scenario = compile_scenario(ROOT / "config" / "yard.yaml", small, threads=1)
    assert not scenario.warnings
    history, world = History(scenario.lookback), Engine(scenario).world
    for _ in range(2):
        history.append(world.step())
    camera = scenario.new_pipelines()["cam"]
    wanted = camera.advance(history, Request(annotations=("poses",))).annotations
    seen = {scenario.labels.instances[n].category for n in wanted["poses"][0].values["instance"]}
    assert {"forklift", "person", "crate", "pallet", "barrel", "cone"} <= seen
