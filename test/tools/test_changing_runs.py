"""Recordings in which entities come, go and jump, as `evaluate`, reports and exports see them."""

import json
import shutil

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.rosbag2 import Reader
from scenarios import Bench, box, drive, fan, read_bag, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.recorder import Recorder
from bm_sensors.recording.recovery import recover
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.evaluate.checks import evaluate_recording
from bm_sensors.tools.export.dataset import export
from bm_sensors.tools.export.output import new_output
from bm_sensors.tools.report.summary import summarise
from bm_sensors.truth.commands import Delete, Spawn

IMU = {"type": "imu", "rate": 20, "latency": {"mean": 0.06}}
CAMERA = {"type": "camera", "rate": 10, "width": 16, "height": 12}
CAMERA |= {"ground_truth": ["instance", "boxes_3d"]}
SCAN = {"type": "lidar", "rate": 10, "horizontal": fan(16, -20, 20), "integration_time": 0}
ROVER = {"urdf": "rover.urdf", "motion": drive((0, 0.2, 0))}
STEP = 0.05


def at(*xyz):
    return {"pose": {"xyz": list(xyz)}}


def cart(*xyz):
    return {"motion": {"type": "constant", "velocity": [1, 0, 0]}} | at(*xyz)


def recording_of(folder, timeline, entities=None, sensors=None, **top):
    top = {"duration": 1, "step": STEP, "timeline": timeline} | top
    scenario = compile_scenario(Bench(folder).write(entities, sensors, **top), threads=1)
    record(scenario, folder / "out", ideal=True, force=True)
    return folder / "out"


def findings(folder, *sets):
    checks = evaluate_recording(folder, None, list(sets)).checks
    return {check.name: (check.passed, check.finding) for check in checks[1:]}


def exported(folder, layout, *sensors):
    target = folder.with_name("-".join((layout, *sensors)))
    with new_output(target) as output:
        export(folder, layout, output, sensors, ())
    return target, output.notes


@pytest.fixture(scope="module")
def carts(tmp_path_factory):
    """A cart is there from 0.1 to 0.4 s and from 0.5 s on, and another kind from 0.8 s on."""
    sensors = {"imu": IMU, "cam": CAMERA, "scan": SCAN}
    others = {"imu": IMU | {"rate": 50}, "cam": CAMERA | {"width": 8, "ground_truth": ["boxes_2d"]}}
    timeline = [
        {"t": 0.1, "spawn": "cart", "entity": cart(1, 0, 0), "sensors": sensors},
        {"t": 0.1, "spawn": "thing", "entity": wall(5) | {"class": "wall"}},
        {"t": 0.3, "delete": "thing"},
        {"t": 0.3, "spawn": "thing", "entity": wall(6) | {"class": "person"}},
        {"t": 0.4, "delete": "cart"},
        {"t": 0.4, "spawn": "filler", "entity": cart(0, 50, 0)},  # which takes the cart's row
        {"t": 0.5, "spawn": "cart", "entity": cart(2, 0, 0), "sensors": sensors},
        {"t": 0.8, "delete": "cart"},
        {"t": 0.8, "spawn": "cart", "entity": cart(3, 0, 0), "sensors": others},
    ]
    return recording_of(tmp_path_factory.mktemp("carts"), timeline, start_time=7)


def test_a_recording_tells_each_lifetime_and_other_readers_open_it(carts):
    spans = {each.label: (each.start / 1e9, each.end / 1e9) for each in Recording(carts).lifetimes}
    assert [spans["cart"], spans["cart.2"], spans["thing"]] == [(7.1, 7.4), (7.5, 7.8), (7.1, 7.3)]
    assert list(Recording(carts).sensors) == ["cam", "cam.2", "imu", "imu.2", "scan"]
    with Reader(carts / "measurements") as bag:
        assert bag.topics["/scan"].msgcount == 6


def test_the_report_counts_no_loss_while_a_sensor_is_absent_even_without_truth(carts, tmp_path):
    public = shutil.copytree(carts, tmp_path / "out", ignore=shutil.ignore_patterns("truth"))
    for folder in (carts, public):
        summary = summarise(Recording(folder))
        counts = {s.label: (s.timing.delivered, s.timing.lost) for s in summary.sensors}
        # An IMU's captures at 0.15 to 0.3 s are delivered by 0.4 s.
        expected = {"cam": 6, "cam.2": 1, "imu": 8, "imu.2": 9, "scan": 6}
        assert counts == {label: (count, 0) for label, count in expected.items()}
        assert summary.episode_starts == [7e9]
    widths = [[p.images["/cam/image_raw"].width for p in s.pictures] for s in summary.sensors[:2]]
    assert widths == [[16, 16, 16], [8]]


def test_a_sequence_has_the_true_poses_of_each_lifetime(carts):
    folder, notes = exported(carts, "tum", "cam")
    rows = np.loadtxt(folder / "groundtruth.txt")
    assert rows[:, 0] == pytest.approx([7.2, 7.3, 7.4, 7.6, 7.7, 7.8])
    assert rows[:, 1] == pytest.approx([1.1, 1.2, 1.3, 2.1, 2.2, 2.3])
    assert "cam was moved or spawned again, so its true poses jump" in notes

    folder, _ = exported(carts, "euroc", "imu.2", "cam.2")
    rows = np.loadtxt(folder / "mav0/state_groundtruth_estimate0/data.csv", delimiter=",")
    assert rows[:, 1] == pytest.approx(3 + 0.02 * np.arange(1, 10))
    assert "resolution: [8, 12]" in (folder / "mav0/cam0/sensor.yaml").read_text()

    folder, _ = exported(carts, "kitti")
    clouds = sorted(folder.glob("sequences/00/velodyne/*.bin"))
    ahead = [np.fromfile(path, "<f4")[0] for path in clouds]
    assert ahead == pytest.approx([3.9, 3.8, 4.7, 3.9, 3.8, 3.7], abs=1e-4)


def test_a_label_has_the_class_that_its_name_had_then(carts):
    folder, _ = exported(carts, "coco")
    data = json.loads((folder / "annotations/instances.json").read_text())
    classes = {each["id"]: each["name"] for each in data["categories"]}
    found = [classes[each["category_id"]] for each in data["annotations"]]
    assert found == ["wall"] * 2 + ["person"] * 5
    assert [image["width"] for image in data["images"]] == [16] * 6 + [8]


def test_a_fixed_camera_is_exported_from_where_it_was_at_the_capture(tmp_path):
    sensors = {"cam": CAMERA | {"parent": "post", "latency": {"mean": 0.15}}}
    sensors["scan"] = SCAN | {"parent": "mast"}
    timeline = [{"t": 0.2, "set_pose": "post", **at(0, 2, 0)}]
    entities = {"post": {}, "mast": {}, "wall": wall(5)}
    out = recording_of(tmp_path, timeline, entities, sensors, duration=0.45)
    folder, _ = exported(out, "tum")
    assert np.loadtxt(folder / "groundtruth.txt")[:, 2].tolist() == [0, 0, 0, 2, 2]
    _, notes = exported(out, "kitti")  # whose one calibration would not hold
    assert any(note.startswith("left out scan") for note in notes)


def test_a_recovered_recording_keeps_the_changes_up_to_its_cut(carts, tmp_path):
    out = shutil.copytree(carts, tmp_path / "out")
    for bag in ("truth", "measurements"):
        path = out / bag / f"{bag}.mcap"
        whole = path.read_bytes()
        path.write_bytes(whole[:-50])
        recover(out)
        assert path.read_bytes() == whole
    path = out / "truth/truth.mcap"
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    cut = next(chunk for chunk in chunks if chunk.message_end_time > 7.7e9).chunk_start_offset
    path.write_bytes(path.read_bytes()[: cut + 99])
    recover(out)
    labels = [each.label for each in Recording(out).lifetimes]
    assert "cart" in labels
    assert "cart.3" not in labels
    folder, _ = exported(out, "tum", "cam")
    assert np.loadtxt(folder / "groundtruth.txt")[:3, 1] == pytest.approx([1.1, 1.2, 1.3])


def test_each_entity_of_a_name_is_judged_by_itself(tmp_path):
    timeline = [
        {"t": 0.2, "spawn": "rover", "entity": ROVER | at(5, 0, 0)},
        {"t": 0.5, "delete": "rover"},
        {"t": 0.5, "spawn": "rover", "entity": ROVER | at(0, 3, 0)},
        {"t": 0.8, "spawn": "crate", "entity": box((0.2, 1, 1), (0.33, 3, 0.5))},
        {"t": 9, "spawn": "late", "entity": ROVER},
    ]
    estimate = {"topic": "odom", "max_error": 0.05, "max_gap": 0.1}
    limits = {"no_contact": True, "goal": {"position": [5, 0]}, "estimates": estimate}
    out = recording_of(tmp_path, timeline, evaluate={"rover": limits | {"may_touch": ["late"]}})
    found = findings(out, "evaluate.late.no_contact=true")
    failed = {name for name, (passed, _) in found.items() if not passed}
    assert failed == {"goal (from 0.5 s)", "no_contact (from 0.5 s)", "present"}
    assert "touched crate/" in found["no_contact (from 0.5 s)"][1]
    assert found["goal (from 0.2 s)"][1] == "reached at 0.20 s"
    assert len(found) == 9


@pytest.mark.slow
def test_a_jump_is_no_contact_and_no_distance_but_odometry_misses_it(tmp_path, reported):
    timeline = [{"t": 0.5, "set_pose": "rover", **at(6, 0, 0)}]
    timeline.append({"t": 0.6, "set_pose": "wall", **at(4, 0, 0)})
    limits = {"no_contact": True, "estimates": {"topic": "odom", "max_error": 1}}
    entities = {"rover": ROVER, "wall": wall(3)}
    out = recording_of(tmp_path, timeline, entities, evaluate={"rover": limits})
    [rover] = summarise(Recording(out)).paths
    travelled = rover.truth.position[9, 0]
    found = findings(out)
    assert found["no_contact"][0]
    assert float(found["odom max_error"][1].split()[0]) == pytest.approx(6 - travelled, abs=5e-3)
    assert rover.truth.length([0]) < 0.2
    assert reported(out).rows["wall"] == ["–", "–", "1", "4.00, 0.00, 0.00"]


def test_a_reset_ends_what_was_spawned_and_brings_back_what_was_deleted(tmp_path):
    path = Bench(tmp_path).write({"post": {}}, {"own": IMU | {"parent": "post"}}, step=STEP)
    engine = Engine(compile_scenario(path), codec=codec_in_use())
    recorder = Recorder(tmp_path / "out", engine)
    engine.add_sink(recorder)
    for place in (1, 2):
        engine.apply(Spawn("cart", cart(place, 0, 0), {"imu": IMU}))
        engine.apply(Spawn("fleeting", {}, {"unseen": IMU}))
        engine.apply(Delete("fleeting"))
        for step in range(6):
            engine.step()
            if step == 3:
                engine.apply(Delete("post"))
        engine.reset()
    recorder.close(engine.clock, finished=False, stopped=True)

    summary = summarise(Recording(tmp_path / "out"))
    assert summary.episode_starts == [0, 350_000_000]
    counts = {s.label: (s.timing.delivered, s.timing.lost) for s in summary.sensors}
    assert counts == {"imu": (10, 0), "own": (6, 0)}
    assert [each.label for each in summary.lifetimes] == ["post", "cart", "post.2", "cart.2"]
    folder, _ = exported(tmp_path / "out", "tum", "imu")
    along = [place + 0.05 * k for place in (1, 2) for k in range(5)]
    assert np.loadtxt(folder / "groundtruth.txt")[:, 1] == pytest.approx(along)


def test_the_measurements_do_not_tell_of_changes_that_no_sensor_sees(tmp_path):
    timeline = [
        {"t": 0.15, "spawn": "cart", "entity": cart(1, 0, 0) | {"clock": {}}},
        {"t": 0.25, "set_pose": "cart", **at(3, 0, 0)},
        {"t": 0.35, "delete": "wall"},
    ]
    sensors = {"imu": IMU | {"parent": "post"}}
    bags = []
    for changes in ([], timeline):
        out = recording_of(tmp_path, changes, {"post": {}, "wall": wall(3)}, sensors)
        bags.append((out / "measurements/measurements.mcap").read_bytes())
    assert bags[0] == bags[1]
    assert len(read_bag(out / "truth")["/truth/changes"]) == 3
