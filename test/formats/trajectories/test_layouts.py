"""One motion, as many programs write it: 1 m/s along x at a height of 1 m, with a yaw of 0.5."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bm_sensors.core.errors import InputError
from bm_sensors.formats.trajectories.reader import read_trajectory

Z, W = math.sin(0.25), math.cos(0.25)
XYZ, XYZW, WXYZ = "{t},0,1", f"0,0,{Z},{W}", f"{W},0,0,{Z}"
POSE, NAMES = f"{XYZ},{XYZW}", "x,y,z,qx,qy,qz,qw"
MOTIVE = (
    "Format Version,1.23,Take Name,a,Rotation Type,Quaternion,Length Units,Millimeters\n\n"
    f",Type{',Rigid Body' * 7}{',Rigid Body Marker' * 3}\n,Name{',car' * 7}{',car:M1' * 3}\n"
    f",ID{',1' * 10}\n,{',Rotation' * 4}{',Position' * 6}\nFrame,Time (Seconds),X,Y,Z,W,X,Y,Z,X,Y,Z"
)
VICON = "Objects\n100\n,,Global Angle car:car,,,,,\nFrame,Sub Frame,"


def fields(prefix, separator="."):
    parts = [f"position.{a}" for a in "xyz"] + [f"orientation.{a}" for a in "xyzw"]
    return ",".join((prefix + part).replace(".", separator) for part in parts)


def read(folder, header, row, **keys):
    rows = [
        row.format(k=k, t=k / 100, ms=10 * k, us=10**4 * k, ns=10**7 * k, ft=k / 30.48)
        for k in range(50)
    ]
    (folder / "path.csv").write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    return read_trajectory(folder / "path.csv", **keys)


def check(poses):
    times = np.arange(50) / 100
    assert poses.times == pytest.approx(times, abs=1e-9)
    assert poses.positions == pytest.approx(np.column_stack((times, 0 * times, 1 + 0 * times)))
    assert poses.quaternions == pytest.approx(np.tile((0, 0, Z, W), (50, 1)), abs=1e-6)
    assert not poses.warnings


LAYOUTS = {
    "scalar first": ("time,x,y,z,q0,q1,q2,q3", f"{{t}},{XYZ},{WXYZ}"),
    "millis": (f"millis,{NAMES}", f"{{ms}},{POSE}"),
    "unit in the name": (f"time_us,{NAMES}", f"{{us}},{POSE}"),
    "unix milliseconds": (f"timestamp,{NAMES}", f"1700000000{{ms:03}},{POSE}"),
    "unix microseconds": (f"timestamp,{NAMES}", f"1700000000{{us:06}},{POSE}"),
    "dates": (f"datetime,{NAMES}", f"2024-05-01 12:00:00.{{ms:03}},{POSE}"),
    "pandas": (f",seconds,{NAMES}", f"{{k}},{{t}},{POSE}"),
    "pandas twice": (f"Unnamed: 0,index,t,{NAMES}", f"{{k}},{{k}},{{t}},{POSE}"),
    "time step too": (f"dt,time,{NAMES}", f"0.01,{{t}},{POSE}"),
    "bagpy": (
        f"Time,header.stamp.secs,header.stamp.nsecs,header.frame_id,{fields('pose.')}",
        f"{{k}},100,{{ns}},map,{POSE}",
    ),
    "ros2 PoseStamped": ("", f"100,{{ns}},,{POSE}"),
    "ros2 Odometry": ("", f"100,{{ns}},odom,base_link,{POSE}" + ",0.0" * 78),
    "PlotJuggler": (
        f"__time,/imu/header/stamp,/odom/header/stamp,{fields('/odom/pose/pose/', '/')}",
        f"{{k}},,{{t}},{POSE}",
    ),
    "PX4": (
        "timestamp,timestamp_sample,position[0],position[1],position[2],q[0],q[1],q[2],q[3],"
        "velocity[0],velocity[1],velocity[2],position_variance[0],position_variance[1],"
        "position_variance[2]",
        f"{{k}},{{us}},{XYZ},{WXYZ},1,0,0,9,9,9",
    ),
    "PX4 with heading": (
        "timestamp,ref_timestamp,ref_lat,x,y,z,heading,delta_heading,xy_valid",
        f"{{us}},0,47,{XYZ},0.5,0,1",
    ),
    "PX4 with yaw": ("timestamp,x,y,z,yaw,xy_valid", f"{{us}},{XYZ},0.5,1"),
    "units after in": (
        "Time in ms,X in mm,Y in mm,Z in mm,qx,qy,qz,qw",
        f"{{ms}},{{ms}},0,1000,{XYZW}",
    ),
    "time in another language": (f"Zeit,{NAMES}", f"{{t}},{POSE}"),
    "many words": (f"t,{'note,' * 9}{NAMES}", f"{{t}},{'ok,' * 9}{POSE}"),
    "units in passing": ("# good to 1 mm, from 12:00 (hh:mm)", f"{{t}},{POSE}"),
    "order in words": ("# scalar first", f"{{t}},{XYZ},{WXYZ}"),
    "Motive": (MOTIVE, f"{{k}},{{t}},{XYZW},{{ms}},0,1000,,,"),
    "Motive 1.21": (
        MOTIVE.replace(",Type,", ",,").replace(",Name,", ",,").replace(",ID,", ",,"),
        f"{{k}},{{t}},{XYZW},{{ms}},0,1000,,,",
    ),
    "Vicon": (
        VICON + "RX,RY,RZ,RW,TX,TY,TZ\n,,,,,,mm,mm,mm",
        f"{{k}},0,{XYZW},{{ms}},0,1000",
    ),
    "twist and target first": (
        f"time,twist.linear.x,twist.linear.y,twist.linear.z,target_x,target_y,target_z,{NAMES}",
        f"{{t}},1,0,0,9,9,9,{POSE}",
    ),
    "row of units": (f"time,{NAMES}\nms,mm,mm,m,,,,", f"{{ms}},{{ms}},0,1,{XYZW}"),
    "commented units": (f"time,{NAMES}\n# s,cm,cm,cm,-,-,-,-", f"{{t}},{{k}},0,100,{XYZW}"),
    "units in words": (
        "Time (milliseconds),X (feet),Y (inches),Z (millimetres),Qx,Qy,Qz,Qw",
        f"{{ms}},{{ft}},0,1000,{XYZW}",
    ),
    "units as suffixes": (
        "t_s,pos_x_mm,pos_y_mm,pos_z_cm,quatW,quatX,quatY,quatZ",
        f"{{t}},{{ms}},0,100,{WXYZ}",
    ),
    "bare quaternion": ("t,px,py,pz,w,x,y,z", f"{{t}},{XYZ},{WXYZ}"),
    "named body": (
        "t,robot_x,robot_y,robot_z,robot_qx,robot_qy,robot_qz,robot_qw",
        f"{{t}},{POSE}",
    ),
    "Euler angles": (
        "t,x,y,z,yaw_deg,pitch_deg,roll_deg",
        f"{{t}},{XYZ},{math.degrees(0.5)},0,0",
    ),
    "yaw alone": ("t,x,y,z,theta [rad]", f"{{t}},{XYZ},0.5"),
    "prose above": ("# the path of our robot in the lab", f"{{t}},{POSE}"),
    "title above": ("Run 7 of the second day", f"{{t}},{POSE}"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_known_layouts_are_read_exactly(tmp_path, name):
    check(read(tmp_path, *LAYOUTS[name]))


QUATERNION = {"qx": 5, "qy": 6, "qz": 7, "qw": 8}
AMBIGUOUS = [
    (f"timestamp,{NAMES}", f"123{{ms:03}},{POSE}", "give time_unit", {"unit": "ms"}),
    ("", f"{{ms}},{POSE}", "give time_unit", {"unit": "ms"}),
    (f"t,{NAMES}", f"{{t}},{{ms}},0,1000,{XYZW}", "1e.03 m/s; give length_", {"length_unit": "mm"}),
    ("# in cm", f"{{t}},{{k}},0,100,{XYZW}", "'cm'; give length_unit", {"length_unit": "cm"}),
    (f"timestamp,{NAMES}", f"{{us}},{POSE}", "give time_unit", {"unit": "us"}),
    (f"t [ticks],{NAMES}", f"{{ms}},{POSE}", "'ticks' .* give time_unit", {"unit": "ms"}),
    (f"frame,{NAMES}", f"{{k}},{POSE}", "no column is named as the time", {"rate": 100}),
    (
        f"sim_time,wall_time,{NAMES}",
        f"{{t}},{{k}},{POSE}",
        "may be the time: sim_time, wall_time",
        {"columns": {"time": "sim_time"}},
    ),
    (
        "t,x [px],y [px],z [px],qx,qy,qz,qw",
        f"{{t}},{{ms}},0,1000,{XYZW}",
        "'px' .* give length_unit",
        {"length_unit": "mm"},
    ),
    ("t,x,y,z,q1,q2,q3,q4", f"{{t}},{POSE}", "w first or last", {"columns": QUATERNION}),
    ("t,x,y,z,quat_0,quat_1,quat_2,quat_3", f"{{t}},{POSE}", "w first or last", {"layout": "tum"}),
    ("0,1,2,3,4,5,6,7", f"{{t}},{POSE}", "give columns", {"layout": "tum"}),
    (
        f"t,est_pos_x,est_pos_y,est_pos_z,{NAMES}",
        f"{{t}},9,9,9,{POSE}",
        "may be the position: est_pos_x, x",
        {"columns": {"x": "x", "y": "y", "z": 7}},
    ),
    ("t,x,y,z,roll,pitch,yaw", f"{{t}},{XYZ},0,0,0.5", "give angle_unit", {"angle_unit": "rad"}),
    (
        VICON + "RX,RY,RZ,TX,TY,TZ\n,,rad,rad,rad,mm,mm,mm",
        "{k},0,0,0,0.5,{ms},0,1000",
        "Euler angles or a rotation vector",
        {"columns": {"rx": "RX", "ry": "RY", "rz": "RZ"}},
    ),
]


@pytest.mark.parametrize(("header", "row", "cause", "keys"), AMBIGUOUS)
def test_what_is_ambiguous_is_refused_until_a_key_settles_it(tmp_path, header, row, cause, keys):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, header, row)
    check(read(tmp_path, header, row, **keys))


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("time,lat,lon,alt,qx,qy,qz,qw", f"{{t}},47.4,8.5,450,{XYZW}", "latitudes and longitudes"),
        ("# time lat lon alt a b c d", f"{{t}},47.4,8.5,450,{XYZW}", "latitudes and longitudes"),
        ("t,vx,vy,vz,qx,qy,qz,qw", f"{{t}},{POSE}", "no columns are named as the position"),
        ("t,x,y,qw,qx,qy,qz", f"{{t}},{XYZ},{WXYZ}", "names 7 columns, but the rows have 8"),
        (f"t,{NAMES}", f"{{t:.1f}},{POSE}", "too few digits"),
        (f"t,child_frame_id,{NAMES}", f"{{t}},b{{k}},{POSE}", "keep the rows of one frame"),
    ],
)
def test_what_is_no_path_is_refused(tmp_path, header, row, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, header, row)


def test_a_path_written_by_hand_is_in_seconds(tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y,yaw [deg]\n0,0,0,0\n5,1,0,90\n30,1,1,180")
    poses = read_trajectory(tmp_path / "a.csv")
    assert poses.times.tolist() == [0, 5, 30]
    assert poses.positions[-1].tolist() == [1, 1, 0]
    assert poses.quaternions[-1] == pytest.approx((0, 0, 1, 0))


@pytest.mark.parametrize(
    ("header", "row"), [("t,x,y,z", "{t},{t},0,1"), (",t,x,y,z,vx,vy", "{k},{t},{t},0,1,1,0")]
)
def test_positions_alone_are_a_path_that_does_not_turn(tmp_path, header, row):
    poses = read(tmp_path, header, row)
    assert poses.positions[-1].tolist() == [0.49, 0, 1]
    assert (poses.quaternions == (0, 0, 0, 1)).all()


def test_a_column_that_may_be_an_orientation_is_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="orientation among kurs; give columns"):
        read(tmp_path, "t,x,y,z,kurs", "{t},{t},0,1,0.5")
    with pytest.raises(InputError, match="orientation among goal_yaw"):
        read(tmp_path, "t,goal_x,goal_y,goal_yaw", "{t},{t},0,0.5", columns={"x": 2, "y": 3})


@pytest.mark.parametrize(("count", "form"), [(4, "{}"), (30, "{}.0")])
def test_a_slow_sparse_path_from_zero_is_in_seconds(tmp_path, count, form):
    rows = [f"{form.format(2 * k)} {k / 20} 0 0 0 0 0 1\n" for k in range(count)]
    (tmp_path / "a.txt").write_text("".join(rows))
    assert read_trajectory(tmp_path / "a.txt").times[-1] == 2 * (count - 1)


@pytest.mark.parametrize(("count", "step"), [(15, 20), (300, 1)])
def test_a_devices_milliseconds_are_not_taken_for_seconds(tmp_path, count, step):
    rows = [f"{123456 + step * k} {step * k / 200} 0 0 0 0 0 1\n" for k in range(count)]
    (tmp_path / "a.txt").write_text("".join(rows))
    with pytest.raises(InputError, match="give time_unit"):
        read_trajectory(tmp_path / "a.txt")


def test_a_broken_first_row_is_reported(tmp_path):
    poses = read(tmp_path, f"t,{NAMES}\n0.0,ERR,ERR,ERR", f"{{t}},{POSE}")
    assert "path.csv:2: this line starts with a number" in poses.warnings[0]


def test_frames_in_which_a_body_is_hidden_are_left_out_with_a_warning(tmp_path):
    rows = [f"1,0,{XYZW},0,0,0", "2,0", "3,0,,,,,,,", f"4,0,{XYZW},30,0,0"]
    (tmp_path / "a.csv").write_text("\n".join([LAYOUTS["Vicon"][0], *rows]))
    poses = read_trajectory(tmp_path / "a.csv")
    assert poses.times.tolist() == [0, 0.03]
    assert poses.warnings[0].endswith("having no values, from this one on: 2")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.permutations(range(8)))
def test_named_columns_may_come_in_any_order(tmp_path_factory, order):
    lines = [line.split(",") for line in (f"t,{NAMES}", f"{{t}},{POSE}")]
    header, row = (",".join(cells[index] for index in order) for cells in lines)
    check(read(tmp_path_factory.mktemp("order"), header, row))
