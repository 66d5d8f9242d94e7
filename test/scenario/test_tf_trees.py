"""`tf_trees: per_robot`: each robot's tf under its namespace, with plain frames."""

from collections import defaultdict

import pytest
from bag_messages import decoded
from scenarios import ROOT, drive

from bm_sensors.core.errors import InputError
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-006")


def rover(x):
    urdf = str(ROOT / "config/nav2/rover.urdf.xacro")
    return {"urdf": urdf, "import_sensors": True, "pose": {"xyz": [x, 0, 0]}}


def recorded(bench, entities, sensors=None, bag="measurements", **top):
    """The messages by topic, and by tree each frame's transform from its parent."""
    path = bench.write(entities, sensors or {}, duration=0.2, tf_trees="per_robot", **top)
    record(compile_scenario(path), bench.folder / "out")
    messages = decoded(bench.folder / "out" / bag)
    trees = defaultdict(dict)
    for topic, own in messages.items():
        tree, _, name = topic.rpartition("/")
        for message in own if name in ("tf", "tf_static") else ():
            trees[tree] |= {edge.child_frame_id: edge for edge in message.transforms}
    return messages, trees


def chain(tree, frame):
    return [frame, *chain(tree, tree[frame].header.frame_id)] if frame in tree else [frame]


def test_each_robot_has_plain_frames_on_its_own_topics_also_if_spawned(bench):
    entities = {"a": rover(0), "b": rover(3), "post": {"pose": {"xyz": [9, 0, 0]}}}
    entities["pack"] = {"parent": "b/base_link"}
    camera = {"type": "camera", "parent": "a/base_link", "rate": 10, "width": 8, "height": 6}
    sensors = {
        "eye": camera | {"hfov_deg": 60, "frame": "a/eye", "optical_frame": "a/eye_optical"},
        "riding": {"type": "imu", "parent": "pack", "rate": 10},
        "fixed": {"type": "imu", "parent": "post", "rate": 10},
    }
    timeline = [{"t": 0.02, "spawn": "c", "entity": rover(6), "namespace": "fleet/c"}]
    messages, trees = recorded(bench, entities, sensors, timeline=timeline)

    base = ["base_link", "base_footprint", "odom"]
    for robot in ("/a", "/b", "/fleet/c"):
        scan, odometry = messages[f"{robot}/scan"][0], messages[f"{robot}/odom"][0]
        assert chain(trees[robot], scan.header.frame_id) == ["base_scan", *base]
        assert chain(trees[robot], "left_wheel") == ["left_wheel", *base]
        assert (odometry.header.frame_id, odometry.child_frame_id) == ("odom", "base_footprint")
    image_frame = messages["/eye/camera_info"][0].header.frame_id
    assert chain(trees["/a"], image_frame) == ["eye_optical", "eye", *base]
    assert chain(trees["/b"], "riding_link") == ["riding_link", "pack", *base]
    assert trees[""].keys() == {"post", "fixed_link"}


def test_open_truth_hangs_world_below_each_odom_and_shows_all_on_the_shared_tree(bench):
    entities = {"a": rover(1), "b": rover(3)}
    _, trees = recorded(bench, entities, bag="truth", truth={"access": "open"})
    for name, x in (("a", 1), ("b", 3)):
        assert chain(trees[f"/{name}"], "world") == ["world", "odom"]
        assert trees[f"/{name}"]["world"].transform.translation.x == pytest.approx(-x)
        shown = trees[""][f"truth/{name}/base_footprint"]
        assert (shown.header.frame_id, shown.transform.translation.x) == ("world", pytest.approx(x))


def test_a_frame_must_be_unique_only_within_its_tree(bench):
    entities = {name: {"urdf": "rover.urdf", "motion": drive()} for name in "ab"}
    entities["b"]["pose"] = {"xyz": [3, 0, 0]}
    sensors = {name: {"type": "imu", "parent": name, "rate": 10, "frame": "imu"} for name in "ab"}
    compile_scenario(bench.write(entities, sensors, tf_trees="per_robot"))
    with pytest.raises(InputError, match="the frame 'imu' already belongs to the sensor 'a'"):
        compile_scenario(bench.write(entities, sensors))
