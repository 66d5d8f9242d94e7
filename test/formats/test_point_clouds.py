"""PCD and PLY clouds, and the worlds that are made of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import ROVER

from bm_sensors.core.errors import InputError
from bm_sensors.formats.point_clouds.reader import is_point_cloud, read_point_cloud
from bm_sensors.simulation import Simulation
from bm_sensors.tools.init.draft import InitRequest, draft_scenario

POINTS = np.array([(1.5, -2, 0.25), (np.nan, 0, 0), (0, 3, 1)])
COLORS = np.array([(255, 128, 0), (0, 0, 0), (1, 2, 3)])
PACKED = COLORS @ (1 << 16, 1 << 8, 1)
HALF_ROOM = np.array((2.0, 1.5, 1.0))
UTM = np.array((512_000.0, 5_403_000.0, 300.0))


def pcd(form, count=3, fields="x y z rgb", sizes="4 4 4 4", types="F F F U"):
    lines = f"FIELDS {fields}\nSIZE {sizes}\nTYPE {types}\nWIDTH {count}\nHEIGHT 1\nPOINTS {count}"
    return f"# .PCD v0.7\nVERSION 0.7\n{lines}\nDATA {form}\n".encode()


def text(*columns):
    rows = zip(*columns, strict=True)
    return "".join(" ".join(map(str, np.hstack(row, dtype=object))) + "\n" for row in rows).encode()


def ply(form, count=3):
    properties = [f"float {n}" for n in "xyz"] + [f"uchar {n}" for n in ("red", "green", "blue")]
    lines = "".join(f"property {each}\n" for each in properties)
    return f"ply\nformat {form} 1.0\nelement vertex {count}\n{lines}end_header\n".encode()


FILES = {
    "ascii.pcd": pcd("ascii") + text(POINTS, PACKED),
    "float.pcd": pcd("ascii", types="F F F F") + text(POINTS, PACKED.astype("<u4").view("<f4")),
    "binary.pcd": pcd("binary") + np.rec.fromarrays((*POINTS.T, PACKED), "f4,f4,f4,u4").tobytes(),
    "ascii.ply": ply("ascii") + text(POINTS, COLORS),
    "binary.ply": ply("binary_big_endian")
    + np.rec.fromarrays((*POINTS.T, *COLORS.T), ">f4,>f4,>f4,u1,u1,u1").tobytes(),
}


def read(folder, name, data):
    (folder / name).write_bytes(data)
    return read_point_cloud(folder / name)


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_finite_points_and_their_colours(tmp_path, name):
    cloud = read(tmp_path, name, FILES[name])
    assert (cloud.points.tolist(), cloud.colors.tolist()) == (
        POINTS[::2].tolist(),
        COLORS[::2].tolist(),
    )


@given(name=st.sampled_from(["binary.pcd", "binary.ply"]), lost=st.integers(1, 150))
def test_a_cut_file_is_refused(tmp_path_factory, name, lost):
    with pytest.raises(InputError, match=name):
        read(tmp_path_factory.getbasetemp(), name, FILES[name][:-lost])


@pytest.mark.slow
def test_compressed_doubles_keep_their_digits(tmp_path):
    import open3d

    points = UTM + np.random.default_rng(0).random((50, 3))
    path = tmp_path / "a.pcd"
    open3d.t.io.write_point_cloud(str(path), open3d.t.geometry.PointCloud(points), compressed=True)
    assert (read_point_cloud(path).points == points).all()
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, "b.pcd", path.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pcd("ascii") + b"1 2 3 0\n1,5 2 3 0\n1 2 3 0\n", "a.pcd:11: a point needs 4 numbers"),
        (pcd("ascii") + b"1 2 3 0\n", "cut short: its header declares 3 points, not 1"),
        (pcd("ascii", fields="a b c d"), "need x, y and z"),
        (pcd("ascii", sizes="4 4"), "do not describe"),
        (pcd("ascii", 1) + b"nan nan nan 0\n", "no point"),
        (FILES["ascii.pcd"], "too few of its points"),
    ],
)
def test_bad_input_is_named(tmp_path, data, cause):
    (tmp_path / "a.pcd").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        Simulation({"version": 1, "entities": {"map": {"point_cloud": str(tmp_path / "a.pcd")}}})


def room(path, offset):
    """A closed room about the origin, with noise, strays, a sparse end and a red wall at +x."""
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (9000, 3))
    points[np.arange(9000), np.arange(9000) % 3] = random.choice((-1, 1), 9000)
    points = points[(points[:, 0] > -0.5) | (random.random(9000) < 0.5)] * HALF_ROOM
    points += random.normal(0, 0.01, points.shape)
    points = np.vstack((points, random.uniform(-0.6, 0.6, (5, 3)) * HALF_ROOM, (900, 0, 0)))
    colors = np.where(points[:, 0] > 1.95, 0xFF0000, 0x808080)
    rows = np.rec.fromarrays((*(points + offset).T, colors), "f8,f8,f8,u4")
    path.write_bytes(pcd("binary", len(rows), sizes="8 8 8 4") + rows.tobytes())
    return str(path)


@pytest.mark.slow
def test_a_rooms_cloud_stops_every_ray_at_its_walls(tmp_path):
    cloud = {"file": room(tmp_path / "a.pcd", UTM), "origin": UTM.tolist(), "resolution": 0.1}
    camera = {"type": "camera", "parent": "eye", "rate": 10, "width": 60, "height": 60}
    sensors = {
        f"c{yaw}": camera
        | {"hfov_deg": 120, "outputs": ["color", "points"], "pose": {"rpy_deg": [0, 0, yaw]}}
        for yaw in (0, 180)
    }
    entities = {"map": {"point_cloud": cloud}, "eye": {}}
    scenario = {"version": 1, "entities": entities, "sensors": sensors}
    found = {each.sensor: each.values for each in Simulation(scenario, threads=1).advance(0.01)}
    points = np.vstack([each["points"].reshape(-1, 3) for each in found.values()])
    errors = np.abs((np.abs(points[:, (2, 0, 1)]) - HALF_ROOM).max(1))
    assert errors.max() < 0.3  # half of max_gap, which bevels the corners; and none is NaN
    assert np.median(errors) < 0.006
    red, green, _ = found["c0"]["color"][30, 30]
    assert red > 2 * int(green)


@pytest.mark.slow
def test_init_stands_a_robot_on_the_floor_of_a_far_map(tmp_path):
    (tmp_path / "r.urdf").write_text(ROVER)
    request = InitRequest(
        str(tmp_path / "r.urdf"), room(tmp_path / "a.pcd", UTM), tmp_path, ideal=True
    )
    (tmp_path / "s.yaml").write_text(draft_scenario(request).text)
    simulation = Simulation(tmp_path / "s.yaml", threads=1)
    simulation.command("robot", linear=0.5)
    simulation.advance(0.02)
    start = simulation.true_state("robot").position.copy()
    simulation.advance(0.4)
    moved = simulation.true_state("robot").position - start
    assert -1.02 < start[2] < -0.8
    assert np.hypot(*moved[:2]) == pytest.approx((0.42**2 - 0.02**2) / 2, abs=1e-3)  # at 1 m/s²
    assert abs(moved[2]) < 0.005


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("comment", ["", "had element face 12", "up to end_header"])
@pytest.mark.parametrize("faces", [None, 0, 2])
def test_only_its_faces_make_a_ply_file_a_mesh(tmp_path, faces, comment, newline):
    lines = ["ply", "format ascii 1.0", f"comment {comment}", "element vertex 4"]
    lines += [] if faces is None else [f"element face {faces}"]
    (tmp_path / "a.PLY").write_bytes(newline.join([*lines, "end_header", ""]).encode())
    assert is_point_cloud(tmp_path / "a.PLY") == (not faces)
