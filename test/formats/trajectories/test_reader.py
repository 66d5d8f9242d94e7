import numpy as np
import pytest

from bm_sensors.core.errors import InputError
from bm_sensors.formats.trajectories.reader import read_trajectory

TUM = "1305031098.6659 1 2 3 0 0 0.6 0.8\n1305031098.7659 4 5 6 0 0 0.6 0.8\n"
EUROC = "1403636580838555648,1,2,3,0.8,0,0,0.6\n1403636580938555648,4,5,6,0.8,0,0,0.6\n"
KITTI = "0.28 -0.96 0 1 0.96 0.28 0 2 0 0 1 3\n0.28 -0.96 0 4 0.96 0.28 0 5 0 0 1 6\n"
EUROC_HEADER = "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], "
POSE = ",".join(f"field.pose.{n}" for n in ("position.x", "position.y", "position.z"))
POSE += "".join(f",field.pose.orientation.{axis}" for axis in "xyzw")


def read(folder, text, **keys):
    (folder / "é path.txt").write_text(text)
    return read_trajectory(folder / "é path.txt", **keys)


@pytest.mark.parametrize(
    "text",
    [
        TUM,
        "# ground truth trajectory\n# timestamp tx ty tz qx qy qz qw\n" + TUM,
        TUM.replace(" ", ";").replace(".", ","),
        EUROC_HEADER + "q_RS_y [], q_RS_z []\n" + EUROC.replace("\n", ",\n"),
        EUROC.replace("\n", ",0" * 9 + "\n"),
        "# timestamp[ns] tx ty tz qw qx qy qz\n" + EUROC.replace(",", " "),
        "# time, position, quaternion (w x y z)\n" + EUROC.replace(",", " "),
        "qw,qx,qy,qz,Time (ms),x [mm],y [mm],z [mm]\n"
        ".8,0,0,.6,0,1000,2000,3000\n.8,0,0,.6,100,4000,5000,6000",
        f"%time,field.header.stamp,field.header.frame_id,{POSE}\n"
        "7,1000000000,map,1,2,3,0,0,0.6,0.8\n9,1100000000,map,4,5,6,0,0,-0.6,-0.8",
        KITTI,
        "5 " + KITTI.replace("\n", "\n5.1 ", 1),
    ],
)
def test_every_layout_gives_the_same_poses(tmp_path, text):
    poses = read(tmp_path, text)
    assert poses.times.tolist() == [0, 0.1]
    assert poses.positions.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert poses.quaternions == pytest.approx(np.array([[0, 0, 0.6, 0.8]] * 2))
    assert not poses.warnings


@pytest.mark.parametrize("text", [EUROC, EUROC.replace(",", " ")])
def test_an_order_that_nothing_shows_is_refused_until_it_is_set(tmp_path, text):
    with pytest.raises(InputError, match="w first or last; give format"):
        read(tmp_path, text)
    poses = read(tmp_path, text, layout="euroc")
    assert (poses.quaternions[0].tolist(), poses.warnings) == ([0, 0, 0.6, 0.8], ())


def test_kitti_takes_a_rate_or_a_file_of_times(tmp_path):
    (tmp_path / "times.txt").write_text("0.000000e+00\n1.037359e-01\n")
    assert read(tmp_path, KITTI, rate=4).times.tolist() == [0, 0.25]
    assert read(tmp_path, KITTI, times=tmp_path / "times.txt").times.tolist() == [0, 0.1037359]


def test_repeated_and_swapped_rows_are_mended_with_a_warning(tmp_path):
    rows = [f"{t} {x} 0 0 0 0 0 1" for x, t in enumerate((0, 0.1, 0.1, 0.3, 0.2))]
    poses = read(tmp_path, "\n".join(rows))
    assert poses.positions[:, 0].tolist() == [0, 1, 4, 3]
    assert [warning.split(":")[1] for warning in poses.warnings] == ["5", "3"]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (TUM.splitlines()[0], {}, "two poses"),
        ("0 1 2\n1 2 3", {}, ":1: has 3 values a row"),
        (TUM + "1305031099 0 0 0 0 0 0 0", {}, ":3: columns 5, 6, 7, 8 .* length is 0"),
        (TUM + "1305031099 nan 0 0 0 0 0 1", {}, ":3: column 2"),
        (TUM + "1305031090 0 0 0 0 0 0 1", {}, ":3: time goes back"),
        ("0 0 0 0 0 0 0 1\n100 0 0 0 0 0 0 1", {}, "give time_unit"),
        (EUROC, {"unit": "s", "layout": "euroc"}, ":2: time jumps"),
        (KITTI.replace("0.96", "3"), {}, "no KITTI pose"),
        (TUM, {"rate": 10}, "rate: .* has its own times"),
    ],
)
def test_faults_are_named(tmp_path, text, keys, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **keys)


def test_times_since_boot_that_are_millions_apart_are_nanoseconds(tmp_path):
    poses = read(tmp_path, "time,x,y,z\n5000000000,0,0,0\n5010000000,1,0,0\n5020000000,2,0,0\n")
    assert poses.times == pytest.approx([0, 0.01, 0.02])
