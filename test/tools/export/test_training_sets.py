import csv
import math
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from ruamel.yaml import YAML
from scenarios import Bench, box, fan, wall
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.export.splits import split_runs, split_times
from bm_sensors.tools.sweep.folder import SweepFolder
from bm_sensors.tools.sweep.plan import plan_runs

pytestmark = pytest.mark.requirement("SENSOR-038", "SENSOR-039")

SPEED = 2.0
CAMERA = {"type": "camera", "parent": "rig", "rate": 10, "width": 80, "height": 60}
LIDAR = {"type": "lidar", "parent": "rig", "rate": 10, "horizontal": fan(121, -30, 30)}
ENTITIES = {
    "rig": {"motion": {"type": "constant", "velocity": [SPEED, 0, 0]}},
    "car": box((1, 2, 1), (4.5, 0, 0), **{"class": "car"}),
    "crate": box((1, 1, 1), (6.5, 2.5, 0), **{"class": "crate"}),
    "back": wall(9) | {"class": "wall"},
}


def recorded(folder, sensors, **top):
    path = Bench(folder).write(ENTITIES, sensors, **{"duration": 0.5, **top})
    record(compile_scenario(path), folder / "run", ideal=False, force=False, go_on=lambda _: True)
    return folder / "run"


def export(run, layout, out, *flags):
    arguments = ["export", str(run), "--format", layout, "-o", str(out), *flags]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def scans(sequence):
    """Each scan's points in the first one's frame, as SemanticKITTI's tools place them."""
    Tr = np.eye(4)
    Tr[:3].flat = (sequence / "calib.txt").read_text().split("Tr:")[1].split()
    for number, row in enumerate(np.loadtxt(sequence / "poses.txt", ndmin=2)):
        pose = np.linalg.inv(Tr) @ np.vstack((row.reshape(3, 4), (0, 0, 0, 1))) @ Tr
        points = np.fromfile(sequence / f"velodyne/{number:06}.bin", "<f4").reshape(-1, 4)
        labels = np.fromfile(sequence / f"labels/{number:06}.label", "<u4")
        assert len(labels) == len(points)
        yield points[:, :3] @ pose[:3, :3].T + pose[:3, 3], labels & 0xFFFF, labels >> 16


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    sensors = {
        "cam": CAMERA | {"ground_truth": ["instance", "boxes_3d"]},
        "top": LIDAR | {"vertical": fan(3, -2, 2), "ground_truth": ["labels"]},
    }
    return recorded(tmp_path_factory.mktemp("training"), sensors)


@pytest.mark.parametrize("layout", [None, "velodyne", "ouster", "livox_custom"])
def test_each_point_has_its_own_label_through_rain_losses_and_a_stuck_scanner(tmp_path, layout):
    lidar = LIDAR | {"ground_truth": ["labels"], "integration_time": 0.1, "min_range": 0.1}
    lidar["dropout"] = {"every": 2, "measurement": {"probability": 0.2}}
    lidar["environment"] = {"rain": "linnhoff", "drop_probability": 0.01}
    if layout:
        lidar |= {"vertical": fan(3, -2, 2), "returns": "dual", "cloud": {"layout": layout}}
    stuck = {"sensor": "top", "mode": "stuck", "t": 0.25, "duration": 0.1}
    run = recorded(tmp_path, {"top": lidar}, environment={"rain_mm_h": 10}, faults=[stuck])
    assert "left out 1 frames while stuck" in export(run, "semantic_kitti", tmp_path / "out")
    sequence = tmp_path / "out/sequences/00"
    assert np.loadtxt(sequence / "times.txt") == pytest.approx((0, 0.4))
    for points, classes, instances in scans(sequence):
        x, y = points[:, 0] + SPEED * 0.05, points[:, 1]  # the first scan's middle is at 0.05 s
        assert set(classes) == {1, 10, 107, 163}  # outlier, car, and 100 + wall and crate
        assert x[classes == 10] == pytest.approx(4, abs=0.1)
        assert x[classes == 107] == pytest.approx(9, abs=0.2)
        assert np.abs([x - 6.5, y - 2.5])[:, classes == 163].max() < 0.65
        assert np.median(x[classes == 1]) < 3.5
        assert set(zip(classes, instances, strict=True)) in (
            {(1, 0), (107, 0), (10, car), (163, 3 - car)} for car in (1, 2)
        )


def test_yolo_boxes_are_the_projections_and_its_classes_count_from_zero(run, tmp_path):
    export(run, "yolo", tmp_path, "--class", "crate", "--class", "car")
    data = YAML(typ="safe").load(tmp_path / "data.yaml")
    assert data == {"train": "images/train", "val": "images/val", "names": {0: "crate", 1: "car"}}
    assert [path.name for path in (tmp_path / "images/val").iterdir()] == ["cam_000004.png"]
    assert Image.open(tmp_path / "images/train/cam_000000.png").size == (80, 60)
    rows = np.loadtxt(tmp_path / "labels/train/cam_000000.txt")
    crate, car = rows[rows[:, 0].argsort()]
    # The focal length is 40 pixels, and the car's face is 2 m by 1 m at 4 m.
    assert car == pytest.approx((1, 0.5, 0.5, 20 / 80, 10 / 60), abs=1e-6)
    assert crate[1] - crate[3] / 2 == pytest.approx((40 - 40 * 3 / 6) / 80, abs=1 / 80)


@pytest.mark.slow
def test_a_sweep_is_one_dataset_that_is_split_by_run_and_names_the_failed(run, tmp_path):
    sweep = tmp_path / "runs"
    sweep.mkdir()
    folder = SweepFolder(sweep, run, [], False, plan_runs(range(4), [], []))
    folder.failures["run_00001"] = "a value is out of range"
    folder.write_index()
    for name in ("run_00000", "run_00002"):
        (sweep / name).symlink_to(run)
    for layout in ("kitti", "semantic_kitti", "yolo", "coco"):
        said = export(sweep, layout, tmp_path / layout)
        assert "run_00001, which failed: a value is out" in said and "run_00003: not" in said
        frames = table(tmp_path / layout / "frames.csv")
        assert len({row["frame"] for row in frames}) == 10
        expected = [("run_00000", "train")] * 5 + [("run_00002", "val")] * 5
        assert [(row["run"], row["split"]) for row in frames] == expected
        runs = [(row["status"], row["frames"]) for row in table(tmp_path / layout / "runs.csv")]
        assert runs == [("finished", "5"), ("failed", "0"), ("finished", "5"), ("pending", "0")]

    kitti = tmp_path / "kitti"
    assert (kitti / "ImageSets/val.txt").read_text().split() == [f"{n:06}" for n in range(5, 10)]
    assert {len(list(each.iterdir())) for each in (kitti / "training").iterdir()} == {10}
    for seventh in ("image_2/00000{}.png", "velodyne/00000{}.bin", "labels/00000{}.label"):
        assert (kitti / "training" / seventh.format(7)).samefile(
            kitti / "sequences/02" / seventh.format(2)
        )
    lines = (kitti / "training/label_2/000007.txt").read_text().splitlines()
    (car,) = (line.split() for line in lines if line.startswith("Car"))
    assert float(car[13]) == pytest.approx(4.5 - SPEED * 0.2)
    assert len(list(tmp_path.glob("yolo/labels/val/run_00002_cam_*.txt"))) == 5

    config = YAML(typ="safe").load(tmp_path / "semantic_kitti/semantic-kitti.yaml")
    assert config["split"] == {"train": [0], "valid": [2], "test": []}
    learnt = [config["labels"][number] for number in config["learning_map_inv"].values()]
    assert learnt == ["unlabeled", "car", "wall", "crate"]
    assert math.fsum(config["content"].values()) == pytest.approx(1)


@pytest.mark.slow
def test_a_taxonomy_of_ones_own_keeps_its_ids_and_cannot_join_another(run, tmp_path):
    (tmp_path / "own.yaml").write_text(
        "{name: n, version: 1, classes: {car: 1, crate: 2, wall: 9}}"
    )
    sensors = {"top": LIDAR | {"ground_truth": ["labels"]}}
    own = recorded(tmp_path, sensors, labels={"taxonomy": "own.yaml"})
    export(own, "semantic_kitti", tmp_path / "out", "--val", "0.4")
    assert [set(c) for _, c, _ in scans(tmp_path / "out/sequences/01")] == [{1, 2, 9}] * 2
    config = YAML(typ="safe").load(tmp_path / "out/semantic-kitti.yaml")
    assert (config["labels"][3], config["split"]["valid"]) == ("outlier", [1])
    with pytest.raises(InputError, match="yolo needs a colour camera"):
        export(own, "yolo", tmp_path / "yolo")
    with pytest.raises(InputError, match="from 0 to under 1"):
        export(own, "kitti", tmp_path / "kitti", "--val", "20")

    (sweep := tmp_path / "runs").mkdir()
    SweepFolder(sweep, run, [], False, plan_runs(range(2), [], [])).write_index()
    (sweep / "run_00000").symlink_to(run)
    shutil.move(own, sweep / "run_00001")
    with pytest.raises(InputError, match="run_00001: its taxonomy is not that of the runs before"):
        export(sweep, "semantic_kitti", tmp_path / "both")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=2, max_size=30), st.floats(0.01, 0.99))
def test_no_seed_is_in_both_splits_and_neither_is_empty(seeds, share):
    splits = split_runs(seeds, share)
    assert set(splits) == {"train", "val"}
    if len(set(seeds)) > 1:
        assert len(set(zip(seeds, splits, strict=True))) == len(set(seeds))


def test_a_second_lies_between_the_training_and_the_validation_of_one_recording():
    times = [n * 10**8 for n in range(200)]
    splits = list(map(split_times(times, 0.2), times))
    assert splits == ["train"] * 151 + ["gap"] * 9 + ["val"] * 40
    assert set(map(split_times(times, 0), times)) == {"train"}


def test_kitti_says_what_val_does_not_divide(run, tmp_path):
    assert "not the one sequence" in export(run, "kitti", tmp_path / "out", "--val", "0.4")
