"""The point layouts of drivers, and the labels that go with a cloud."""

import json

import numpy as np
import pytest
from bag_messages import decoded
from cameras import published
from rosbags.highlevel import AnyReader
from scenarios import box, fan, read_bag, wall

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-026")
LIDAR = {"type": "lidar", "parent": "e", "rate": 10, "horizontal": fan(8, 0, 360)}
LIDAR |= {"lasers": {"elevation_deg": [10, -10], "delay": [0, 1e-3]}}
# Of the six points on a wall ahead.
SECONDS = np.array([0, 0.001, 0.0125, 0.0135, 0.0875, 0.0885])
TYPES = {2: "u1", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
OUSTER = "intensity f4 16, t u4 20, reflectivity u2 24, ring {} 26, {} u2 28, range u4 32"
LIVOX = "{} f4 12, tag u1 16, line u1 17, timestamp f8 18"


def points(cloud):
    layout = {
        "names": [field.name for field in cloud.fields],
        "formats": [TYPES[field.datatype] for field in cloud.fields],
        "offsets": [field.offset for field in cloud.fields],
        "itemsize": cloud.point_step,
    }
    return np.frombuffer(bytes(cloud.data), np.dtype(layout)).reshape(cloud.height, cloud.width)


def recorded(bench, sensor, scene=None, **top):
    entities = {"e": {}, **({"w": wall(2)} if scene is None else scene)}
    path = bench.write(entities, {"s": sensor}, duration=0.2, **top)
    record(compile_scenario(path, threads=1), bench.folder / "out", force=True)
    return bench.folder / "out"


def second_cloud(bench, **keys):
    return decoded(recorded(bench, LIDAR | {"cloud": keys}) / "measurements")["/s"][1]


@pytest.mark.parametrize(
    ("layout", "fields", "step", "time", "expected"),
    [
        ("velodyne", "intensity f4 12, ring u2 16, time f4 18", 22, "time", SECONDS),
        ("velodyne_fast_lio", "intensity f4 12, ring u2 16, time f4 18", 22, "time", SECONDS * 1e6),
        ("ouster", OUSTER.format("u2", "ambient"), 48, "t", SECONDS * 1e9),
        ("ouster_fast_lio", OUSTER.format("u1", "ambient"), 48, "t", SECONDS * 1e9),
        ("ouster_lio_sam", OUSTER.format("u1", "noise"), 48, "t", SECONDS * 1e9),
        ("livox", LIVOX.format("intensity"), 26, "timestamp", SECONDS * 1e9 + 1e8),
        ("livox_fast_lio", LIVOX.format("reflectivity"), 26, "timestamp", SECONDS * 1e9 + 1e8),
    ],
)
def test_a_layout_has_its_drivers_fields_and_unit_of_time(
    bench, layout, fields, step, time, expected
):
    cloud = second_cloud(bench, layout=layout, exact=True, organized=False)
    found = ", ".join(f"{f.name} {TYPES[f.datatype]} {f.offset}" for f in cloud.fields)
    assert (found, cloud.point_step) == ("x f4 0, y f4 4, z f4 8, " + fields, step)
    assert cloud.is_dense
    assert points(cloud)[0]["x"] == pytest.approx(2)
    assert points(cloud)[0][time] == pytest.approx(expected)

    fuller = second_cloud(bench, layout=layout, organized=False)
    assert list(map(vars, fuller.fields[: len(cloud.fields)])) == list(map(vars, cloud.fields))
    assert {"intensity", "ring", "time"} <= set(points(fuller).dtype.names)


def test_an_organized_velodyne_cloud_has_a_row_a_firing(bench):
    cloud = second_cloud(bench, organized=True)
    grid = points(cloud)
    assert (grid.shape, cloud.row_step, cloud.is_dense) == ((8, 2), 44, False)
    assert (grid["ring"] == (0, 1)).all()
    assert np.sign(grid["z"][0]).tolist() == [-1, 1]
    assert np.isnan(grid["x"][2:7]).all()


def test_an_ouster_cloud_is_a_destaggered_image_from_the_top_down(bench):
    sensor = {"device": "os1_64", "parent": "e", "imu": False, "bypass": ["noise"]}
    path = bench.write({"e": {}, "w": wall(10)}, {"s": sensor}, duration=0.1)
    grid = points(published(path)["s"][0])
    assert grid.shape == (64, 1024)
    ahead = grid[:, 512]
    assert ahead["ring"].tolist() == list(range(64))
    assert (np.diff(ahead["z"]) < 0).all()
    assert np.abs(np.degrees(np.arctan2(ahead["y"], ahead["x"]))).max() < 180 / 1024
    norms = np.sqrt(ahead["x"] ** 2 + ahead["y"] ** 2 + ahead["z"] ** 2)
    assert ahead["range"] == pytest.approx(norms * 1000, abs=2)
    assert ahead["reflectivity"][32] == 50
    assert not grid["range"][:, 0].any()


@pytest.mark.parametrize(("scene", "count"), [(None, 6), ({}, 0)])
def test_a_bag_of_livox_custom_messages_reads_by_its_own_definition(bench, scene, count):
    folder = recorded(bench, LIDAR | {"cloud": {"layout": "livox_custom"}}, scene)
    with AnyReader([folder / "measurements"]) as reader:
        rows = reader.messages([c for c in reader.connections if c.topic == "/s"])
        _, message = (reader.deserialize(data, c.msgtype) for c, _, data in rows)
    assert (message.timebase, message.point_num) == (10**8, count)
    assert [p.offset_time for p in message.points] == pytest.approx(SECONDS[:count] * 1e9)
    assert [p.x for p in message.points] == pytest.approx([2] * count)
    assert [(p.line, p.tag) for p in message.points] == [(1, 0), (0, 0)] * (count // 2)
    percent = 50 * np.cos(np.radians(10)) * np.cos(np.radians(3600 * SECONDS[:count]))
    assert [p.reflectivity for p in message.points] == pytest.approx(percent, abs=0.5)


@pytest.mark.requirement("SENSOR-038", "SENSOR-039")
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"cloud": {"layout": "ouster"}},
        {"returns": "dual", "beam": {"divergence_deg": 0.5}},
        {"environment": {"rain": "carbonneau"}, "min_range": 0.5},
    ],
    ids=["dense", "organized", "dual", "rain"],
)
def test_each_published_point_has_the_label_of_what_it_hit(bench, keys):
    moving = {"motion": {"type": "constant", "velocity": [0, 3, 0]}}
    crate = box((0.01, 2, 2), (8.005, 0, 0), **moving, **{"class": "crate"})
    sensor = {"type": "lidar", "parent": "e", "rate": 10, "ground_truth": ["labels"]}
    sensor |= {"horizontal": fan(400, -90, 90), "vertical": fan(16, -10, 10)}
    sensor |= {
        "noise": {"range": {"stddev": 0.01}},
        "dropout": {"measurement": {"probability": 0.1}},
    }
    top = {"labels": {"instance_ids": {"crate": 7, "w": 9}}, "environment": {"rain_mm_h": 50}}
    path = bench.write(
        {"e": {}, "crate": crate, "w": wall(12)}, {"s": sensor | keys}, duration=0.1, **top
    )
    found = published(path)
    [cloud], [labels] = found["s"], found["truth/s/labels"]
    assert labels.header == cloud.header
    cloud, labels = points(cloud), points(labels)
    for axis in "xyz":
        assert np.array_equal(cloud[axis], labels[axis], equal_nan=True)
    drops = cloud["intensity"] == np.float32(0.007)
    expected = np.select((drops, np.isnan(cloud["x"]), cloud["x"] < 10), (0, 0, 7), 9)
    assert np.array_equal(labels["instance"], expected)
    assert drops.any() == ("environment" in keys)
    assert (expected == 7).sum() > 200
    assert np.array_equal(labels["semantic"] > 0, expected == 7)


@pytest.mark.requirement("SENSOR-002", "SENSOR-039")
def test_labels_go_only_to_the_truth_bag_and_change_no_measurement(bench):
    scene = {"w": wall(2, **{"class": "crate"})}
    sensor = {"type": "lidar", "parent": "e", "rate": 10, "noise": {"range": {"stddev": 0.01}}}
    plain = read_bag(recorded(bench, sensor, scene) / "measurements")
    folder = recorded(bench, sensor | {"ground_truth": ["labels"]}, scene)
    measured, truth = read_bag(folder / "measurements"), read_bag(folder / "truth")
    assert (measured.keys(), measured["/s"]) == (plain.keys(), plain["/s"])
    legend = json.loads(truth["/truth/labels"][0][1][8:].rstrip(b"\0"))
    assert legend["sensors"]["s"]["labels"]["frame"] == "s_link"
    [entry] = (each for each in legend["instances"] if each["name"] == "w")
    [slots] = points(
        codec_in_use().deserialize(truth["/truth/s/labels"][0][1], "sensor_msgs/msg/PointCloud2")
    )
    assert len(slots) == 360
    assert slots[["instance", "semantic"]][[0, 180]].tolist() == [
        (0, 0),
        (entry["id"], entry["class_id"]),
    ]
