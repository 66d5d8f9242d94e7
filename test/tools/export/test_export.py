import json
import math
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from ruamel.yaml import YAML
from scenarios import Bench, G, box, fan, wall
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from bm_sensors.cli.main import app
from bm_sensors.core.errors import InputError
from bm_sensors.recording.checksums import write_checksums
from bm_sensors.recording.manifest import read_manifest
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.export.coco import instance_masks
from bm_sensors.tools.sweep.folder import SweepFolder
from bm_sensors.tools.sweep.plan import plan_runs

pytestmark = [
    pytest.mark.requirement("SENSOR-038", "SENSOR-039"),
    pytest.mark.filterwarnings("ignore:.*copy keyword:DeprecationWarning"),
]

SPEED, TURN, START = 2.0, 0.5, 1_700_000_000
R_BC = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
CAMERA = {"type": "camera", "parent": "rig", "rate": 10, "width": 160, "height": 120}
LIDAR = {"type": "lidar", "parent": "rig", "rate": 10, "horizontal": fan(181, -45, 45)}
RIG = {"motion": {"type": "constant", "velocity": [SPEED, 0, 0], "angular_velocity": [0, 0, TURN]}}


def rig_at(t):
    """On its circle."""
    yaw = TURN * t
    position = SPEED / TURN * np.array((math.sin(yaw), 1 - math.cos(yaw), 0))
    return position, Rotation.from_euler("z", yaw).as_matrix()


def recorded(folder, entities, sensors, **top):
    path = Bench(folder).write(entities, sensors, **{"duration": 0.4, **top})
    record(compile_scenario(path), folder / "run", ideal=False, force=False, go_on=lambda _: True)
    return folder / "run"


def export(run, layout, out, *flags):
    arguments = ["export", str(run), "--format", layout, "-o", str(out), *flags]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its clock is wrong, its third image is lost, and its step fits no sensor's rate."""
    car = box((3, 1.5, 1.2), **{"class": "car"}) | {"pose": {"xyz": [7, 2, 0], "rpy": [0, 0, 0.6]}}
    entities = {
        "rig": RIG | {"clock": {"offset": 0.25}},
        "car": car,
        "walker": box((0.3, 0.3, 1.8), (4, 1, 0), **{"class": "person"}),
        "crate": box((1, 2, 1), (4, -3.6, 0), **{"class": "crate"}, material={"color": [1, 0, 0]}),
        "backdrop": wall(12),
    }
    camera = CAMERA | {"pose": {"xyz": [0.2, 0, 0.3]}, "stereo": {"baseline": 0.12}}
    camera |= {"outputs": ["color", "depth"], "ground_truth": ["instance", "boxes_3d"]}
    camera |= {"color_encoding": "bgr8", "dropout": {"every": 3}, "latency": {"mean": 0.05}}
    imu = {"type": "imu", "parent": "rig", "rate": 200, "calibration": {"bias": {"gyro": 0.01}}}
    imu["noise"] = {"accel": {"density": 2e-6, "random_walk": 3e-7}}
    lidar = LIDAR | {"vertical": fan(9, -8, 8), "pose": {"xyz": [0, 0, 0.5], "rpy": [0, 0, 0.1]}}
    sensors = {"cam": camera, "imu": imu, "top": lidar}
    return recorded(
        tmp_path_factory.mktemp("export"), entities, sensors, step=0.03, start_time=START
    )


def test_pycocotools_loads_the_export_and_its_masks_and_boxes_agree(run, tmp_path):
    assert "backdrop, which have no class" in export(run, "coco", tmp_path)
    coco = COCO(tmp_path / "annotations" / "instances.json")
    assert len(coco.imgs) == 3 and len(coco.anns) >= 7
    for annotation in coco.anns.values():
        mask, code = coco.annToMask(annotation), coco.annToRLE(annotation)
        assert rle.toBbox(code).tolist() == annotation["bbox"]
        assert mask.sum() == rle.area(code) == annotation["area"]
        image = Image.open(tmp_path / "images" / coco.imgs[annotation["image_id"]]["file_name"])
        red, _, blue = np.array(image)[mask > 0].T
        is_crate = coco.cats[annotation["category_id"]]["name"] == "crate"
        assert ((red > 0) & (blue == 0)).all() == is_crate
    car, crate, walker = sorted(coco.imgToAnns[1], key=lambda annotation: annotation["instance"])
    assert car["visible_fraction"] < 0.9 and walker["visible_fraction"] == 1
    assert crate["truncation"] > 0.2 and walker["whole_bbox"] == pytest.approx(
        walker["bbox"], abs=1
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    arrays(np.int32, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.integers(0, 2)),
    st.sampled_from((1, 40)),
)
def test_masks_are_encoded_as_pycocotools_encodes_them(small, scale):
    instances = small.repeat(scale, 0).repeat(scale, 1)
    found = dict(instance_masks(instances))
    assert set(found) == set(small.ravel()) - {0}
    for number, own in found.items():
        code = rle.encode(np.asfortranarray(instances == number, np.uint8))
        assert own["segmentation"]["counts"] == code["counts"].decode()
        assert own["bbox"] == rle.toBbox(code).tolist()


def calibration(path):
    lines = (line.split(":") for line in path.read_text().splitlines())
    return {name: np.array(values.split(), float).reshape(3, -1) for name, values in lines}


def test_kitti_boxes_clouds_and_poses_follow_the_devkits_conventions(run, tmp_path):
    assert "paired 3 of 3 images and 4 sweeps" in export(run, "kitti", tmp_path)
    training = tmp_path / "training"
    calib = calibration(training / "calib" / "000001.txt")
    assert calib["P3"][0] == pytest.approx((80, 0, 79.5, -80 * 0.12))
    cloud = np.fromfile(training / "velodyne" / "000001.bin", np.float32).reshape(-1, 4)
    points = cloud[:, :3] @ calib["Tr_velo_to_cam"][:, :3].T + calib["Tr_velo_to_cam"][:, 3]
    lines = (training / "label_2" / "000001.txt").read_text().splitlines()
    labels = {kind: np.array(rest, float) for kind, *rest in map(str.split, lines)}
    assert set(labels) == {"Car", "Pedestrian", "crate"}
    assert (labels["Car"][1], labels["Pedestrian"][1]) == (1, 0)

    _, _, alpha, *bbox, h, w, length, x, y, z, ry = labels["Car"]
    assert (h, w, length, ry) == pytest.approx((1.2, 1.5, 3, -math.pi / 2 - 0.55), abs=1e-3)
    assert alpha == pytest.approx(ry - math.atan2(x, z), abs=1e-3)
    turn = Rotation.from_euler("y", ry)
    corners = [
        (a * length, b * h, c * w) for a in (-0.5, 0.5) for b in (0, -1) for c in (-0.5, 0.5)
    ]
    seen = (turn.apply(corners) + np.array((x, y, z))) @ calib["P2"][:, :3].T
    seen = seen[:, :2] / seen[:, 2:]
    assert (*seen.min(0), *seen.max(0)) == pytest.approx(bbox, abs=1)
    # Returns from the car lie on its box, though the rig moved 0.2 m during the sweep.
    local = np.abs(turn.inv().apply(points - (x, y - h / 2, z))) - np.array((length, h, w)) / 2
    near = local.max(1)[local.max(1) < 0.5]
    assert len(near) > 50 and np.abs(near).max() < 2e-3

    poses = np.loadtxt(tmp_path / "poses" / "00.txt").reshape(-1, 3, 4)
    assert np.loadtxt(tmp_path / "sequences" / "00" / "times.txt") == pytest.approx((0, 0.1, 0.3))
    position, rotation = rig_at(0.3)
    assert poses[0] == pytest.approx(np.eye(3, 4))
    assert poses[2, :, :3] == pytest.approx(R_BC.T @ rotation @ R_BC)
    assert poses[2, :, 3] == pytest.approx((position + (rotation - np.eye(3)) @ (0.2, 0, 0)) @ R_BC)


@pytest.mark.parametrize(
    "layout", [None, "velodyne_fast_lio", "ouster", "livox_fast_lio", "livox_custom"]
)
def test_kitti_holds_a_lidar_alone_in_any_layout(tmp_path, layout):
    cloud = (
        {"vertical": fan(2, -5, 5), "cloud": {"layout": layout, "exact": True}} if layout else {}
    )
    lidar = LIDAR | cloud | {"intensity_scale": 255, "integration_time": 0.1}
    run = recorded(tmp_path, {"rig": RIG, "wall": wall(6)}, {"top": lidar}, duration=0.1)
    export(run, "kitti", tmp_path / "out")
    rows = np.fromfile(tmp_path / "out/sequences/00/velodyne/000000.bin", np.float32).reshape(-1, 4)
    position, rotation = rig_at(0.05)
    assert (rows[:, :3] @ rotation.T + position)[:, 0] == pytest.approx(6, abs=2e-3)
    assert rows[:, 3].max() == pytest.approx(0.5, abs=0.01)


def test_kitti_takes_a_cloud_without_times_only_if_it_has_no_skew(tmp_path):
    def run(seconds):
        (folder := tmp_path / f"{seconds}").mkdir()
        keys = {"vertical": fan(2, -5, 5), "cloud": {"layout": "gazebo", "exact": True}}
        lidar = LIDAR | keys | {"integration_time": seconds}
        return recorded(folder, {"rig": RIG, "wall": wall(6)}, {"top": lidar}, duration=0.1)

    with pytest.raises(InputError, match="have no times"):
        export(run(0.1), "kitti", tmp_path / "out")
    export(run(0), "kitti", tmp_path / "out")
    rows = np.fromfile(tmp_path / "out/sequences/00/velodyne/000000.bin", np.float32).reshape(-1, 4)
    position, rotation = rig_at(0)
    assert len(rows) and (rows[:, :3] @ rotation.T + position)[:, 0] == pytest.approx(6, abs=2e-3)


def test_euroc_has_its_layout_and_a_state_that_explains_the_imu(run, tmp_path):
    export(run, "euroc", tmp_path)
    mav = tmp_path / "mav0"
    stamps = np.loadtxt(mav / "cam1" / "data.csv", np.int64, delimiter=",", usecols=0)
    assert (stamps - START * 10**9).tolist() == [250_000_000, 350_000_000, 550_000_000]
    assert Image.open(mav / "cam1" / "data" / f"{stamps[0]}.png").mode == "L"
    text = (mav / "cam1" / "sensor.yaml").read_text()
    sensor = YAML(typ="safe").load(text)
    T_BS = np.reshape(sensor["T_BS"]["data"], (4, 4))
    assert T_BS[:3] == pytest.approx(np.column_stack((R_BC, (0.2, -0.12, 0.3))))
    assert sensor["intrinsics"] == pytest.approx((80, 80, 79.5, 59.5))
    storage = cv2.FileStorage("%YAML:1.0\n" + text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    assert storage.getNode("distortion_coefficients").size() == 4
    noise = YAML(typ="safe").load(mav / "imu0" / "sensor.yaml")
    assert (noise["accelerometer_noise_density"], noise["rate_hz"]) == (2e-6, 200)

    imu = np.loadtxt(mav / "imu0" / "data.csv", delimiter=",")
    state = np.loadtxt(mav / "state_groundtruth_estimate0" / "data.csv", delimiter=",")
    assert (imu.shape, state.shape) == ((80, 7), (80, 17))
    assert imu[50, 1:] - state[50, 11:] == pytest.approx((0, 0, TURN, 0, SPEED * TURN, G), abs=2e-4)
    position, rotation = rig_at(0.25)
    wxyz = (math.cos(TURN / 8), 0, 0, math.sin(TURN / 8))
    assert state[50, 1:11] == pytest.approx((*position, *wxyz, *(SPEED * rotation[:, 0])))


@pytest.mark.slow
def test_a_sweep_is_one_coco_dataset_or_a_sequence_for_each_run(run, tmp_path):
    sweep = tmp_path / "runs"
    sweep.mkdir()
    SweepFolder(sweep, run, [], False, plan_runs(range(3), [], [])).write_index()
    with pytest.raises(InputError, match="no run of this sweep has finished"):
        export(sweep, "coco", tmp_path / "all")
    for name in ("run_00000", "run_00002"):
        (sweep / name).symlink_to(run)
    assert "only 2 of the sweep's 3 runs" in export(sweep, "coco", tmp_path / "all")
    export(run, "coco", tmp_path / "one")
    both, one = (COCO(tmp_path / name / "annotations/instances.json") for name in ("all", "one"))
    assert (len(both.imgs), len(both.anns)) == (2 * len(one.imgs), 2 * len(one.anns))
    last = both.imgs[len(both.imgs)]
    assert last["run"] == "run_00002" and (tmp_path / "all/images" / last["file_name"]).is_file()
    masks = [[a["segmentation"] for a in c.imgToAnns[len(c.imgs)]] for c in (both, one)]
    assert masks[0] == masks[1] != []

    export(sweep, "tum", tmp_path / "tum")
    assert len(list(tmp_path.glob("tum/run_0000[02]/groundtruth.txt"))) == 2
    with pytest.raises(InputError, match=r"did you mean .*run_00000"):
        read_manifest(sweep)


def test_euroc_gives_a_random_walk_in_place_of_other_wandering_biases(tmp_path):
    drift = {"steady_stddev": 0.03, "correlation_time": 200}
    noise = {"gyro": {"bias_instability": 1e-5}, "accel": {"drift": drift, "random_walk": 0.004}}
    imu = {"type": "imu", "parent": "e", "rate": 10, "noise": noise}
    said = export(recorded(tmp_path, {"e": {}}, {"imu": imu}), "euroc", tmp_path / "out")
    assert "the gyroscope's bias wanders" in said
    lines = (tmp_path / "out/mav0/imu0/sensor.yaml").read_text().splitlines()
    gyro, accel = (float(line.split()[1]) for line in lines if "random_walk" in line)
    assert gyro * math.sqrt(100 / 3) == pytest.approx(0.664e-5)  # Allan deviations at 100 s
    assert accel == pytest.approx(0.005)  # with the drift's 0.03 √(2 / 200), by Pythagoras


def test_tum_depth_and_poses_rebuild_the_scene(run, tmp_path):
    export(run, "tum", tmp_path)
    truth = np.loadtxt(tmp_path / "groundtruth.txt")
    fx, fy, cx, cy = np.loadtxt(tmp_path / "calibration.txt")[:4]
    stamp, colour, _, depth = (tmp_path / "associations.txt").read_text().splitlines()[-1].split()
    assert stamp == f"{START}.550000" and truth[-1, 0] == float(stamp)
    assert (tmp_path / "rgb.txt").read_text().splitlines()[3 + 2] == f"{stamp} {colour}"
    z = cv2.imread(str(tmp_path / depth), cv2.IMREAD_UNCHANGED)[0] / 5000  # the top row
    rays = np.column_stack(((np.arange(160) - cx) / fx, np.full(160, -cy / fy), np.ones(160)))
    points = Rotation.from_quat(truth[-1, 4:]).apply(rays * z[:, None]) + truth[-1, 1:4]
    assert points[z > 0, 0] == pytest.approx(12, abs=1e-3) and 100 < (z > 0).sum() < 160


def test_truth_is_where_a_misaligned_camera_really_is_midway_through_its_exposure(tmp_path):
    camera = CAMERA | {"exposure": {"time": 0.02}, "distortion": {"model": "equidistant"}}
    camera["calibration"] = {"misalignment": {"xyz": [0, 0, 0.05]}}
    run = recorded(tmp_path, {"rig": RIG}, {"cam": camera}, duration=0.1)
    assert "equidistant" in export(run, "tum", tmp_path / "out")
    row = np.loadtxt(tmp_path / "out" / "groundtruth.txt")
    assert row[:4] == pytest.approx((0.01, *rig_at(0.01)[0][:2], 0.05), abs=1e-8)
    for layout, message in (("kitti", "distorting lens"), ("coco", "ground_truth")):
        with pytest.raises(InputError, match=message):
            export(run, layout, tmp_path / "new" / layout)
    assert not (tmp_path / "new").exists()


@pytest.mark.slow
def test_sensors_and_classes_are_chosen_by_name(run, tmp_path):
    export(run, "tum", tmp_path / "path", "--sensor", "imu")
    assert [len(np.loadtxt(path)) for path in (tmp_path / "path").iterdir()] == [80]
    export(run, "coco", tmp_path / "cars", "--class", "car")
    assert {
        a["instance"] for a in COCO(tmp_path / "cars/annotations/instances.json").anns.values()
    } == {"car"}
    for flags, message in (
        (["--sensor", "camm"], "did you mean 'cam'"),
        (["--sensor", "cam", "--sensor", "top"], "cannot export top"),
        (["--class", "cra"], "unknown class"),
    ):
        with pytest.raises(InputError, match=message):
            export(run, "coco", tmp_path / "out", *flags)


def test_nothing_of_the_users_is_replaced(run, tmp_path):
    (tmp_path / "rgb.txt").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path)
    for out in ("", "link", "absent/..", "rgb.txt", "rgb.txt/below"):
        with pytest.raises(InputError, match=r"not empty|cannot write"):
            export(run, "tum", tmp_path / out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "rgb.txt"]
    assert (tmp_path / "rgb.txt").read_text() == "mine"


def test_names_stay_text_and_never_leave_the_folder(tmp_path, rewrite):
    odd = '../my "box"'
    (tmp_path / "own.yaml").write_text(json.dumps({"name": "n", "version": 1, "classes": {odd: 1}}))
    entities = {"rig": {}, "thing": box((1, 1, 1), (3, 0, 0), **{"class": odd})}
    sensors = {"abcdefg": CAMERA | {"ground_truth": ["boxes_2d"]}}
    run = recorded(tmp_path, entities, sensors, duration=0.1, labels={"taxonomy": "own.yaml"})
    export(run, "kitti", tmp_path / "kitti")
    kind, *figures = (tmp_path / "kitti/training/label_2/000000.txt").read_text().split()
    assert (kind, len(figures)) == ('../my_"box"', 14)
    export(run, "coco", tmp_path / "coco")
    coco = COCO(tmp_path / "coco/annotations/instances.json")
    assert (coco.cats[1]["name"], coco.anns[1]["bbox"]) == (odd, [64, 44, 32, 32])

    edited = shutil.copytree(run, tmp_path / "edited")
    for bag in ("measurements", "truth"):
        rewrite(edited / bag, lambda data: data.replace(b"abcdefg", b"../../x"))
    mounts = edited / "truth" / "sensors.json"
    mounts.write_bytes(mounts.read_bytes().replace(b"abcdefg", b"../../x"))
    write_checksums(edited / "truth")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="cannot name a file"):
        export(edited, "coco", tmp_path / "out")
    assert set(tmp_path.rglob("*")) == before


@pytest.fixture(scope="module")
def set_back(tmp_path_factory):
    """The rig's clock is 0.3 s ahead until a beacon sets it right, at 0.45 s, during a sweep."""
    radio = {"type": "radio", "band_hz": [2.3e9, 2.5e9]}
    entities = {
        "rig": RIG | {"clock": {"offset": 0.3, "sync": {"radio": "rx"}}},
        "mast": {"pose": {"xyz": [0, -5, 0]}, "clock": {"stratum": 1}},
        "crate": box((1, 1, 1), (6, 1, 0), **{"class": "crate"}),
    }
    sensors = {
        "tx": radio | {"parent": "mast", "beacon_rate": 1, "phase": 0.45},
        "rx": radio | {"parent": "rig"},
        "cam": CAMERA | {"ground_truth": ["instance", "boxes_3d"], "dropout": {"every": 4}},
        "imu": {"type": "imu", "parent": "rig", "rate": 100},
        "top": LIDAR | {"vertical": fan(3, -2, 2), "integration_time": 0.1},
    }
    return recorded(tmp_path_factory.mktemp("set_back"), entities, sensors, duration=1)


TAKEN = np.array((0, 0.1, 0.2, 0.4, 0.5, 0.6, 0.8, 0.9))  # the true times of its delivered images


@pytest.mark.slow
def test_times_run_on_where_a_clock_is_set_back(set_back, tmp_path):
    assert "set back by 0.3 s" in export(set_back, "euroc", tmp_path / "euroc")
    for folder, taken in (("cam0", TAKEN), ("imu0", np.arange(100) / 100)):
        times = np.loadtxt(tmp_path / "euroc/mav0" / folder / "data.csv", delimiter=",", usecols=0)
        assert times / 1e9 == pytest.approx(taken + 0.3, abs=1e-6)
    export(set_back, "tum", tmp_path / "tum")
    rows = np.loadtxt(tmp_path / "tum/groundtruth.txt")
    assert rows[:, :4] == pytest.approx(np.array([(t + 0.3, *rig_at(t)[0]) for t in TAKEN]))
    export(set_back, "kitti", tmp_path / "kitti", "--sensor", "top")
    times = np.loadtxt(tmp_path / "kitti/sequences/00/times.txt")
    assert times == pytest.approx(np.arange(10) / 10, abs=1e-6)


def test_images_that_share_a_stamp_keep_their_own_labels(set_back, tmp_path):
    export(set_back, "coco", tmp_path)
    coco = COCO(tmp_path / "annotations/instances.json")
    stamps = [image["stamp_ns"] / 1e9 for image in coco.imgs.values()]
    assert stamps == pytest.approx(TAKEN + 0.3 * (TAKEN < 0.45), abs=1e-6)
    corners = np.array([(x, y, 0) for x in (5.5, 6.5) for y in (0.5, 1.5)])
    for number, t in enumerate(TAKEN, 1):
        position, rotation = rig_at(t)
        ahead, left, _ = ((corners - position) @ rotation).T
        (crate,) = coco.imgToAnns[number]
        assert crate["whole_bbox"][0] == pytest.approx(80 - 80 * (left / ahead).max(), abs=0.6)
