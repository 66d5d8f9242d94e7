import numpy as np
import pytest
from scenarios import box, drive, read_bag
from scipy.spatial.transform import Rotation

from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-006")
ROVER = {
    "urdf": "rover.urdf",
    "pose": {"xyz": [3, 4, 0], "rpy": [0, 0, 1]},
    "motion": drive((0, 1, 0)),
}


def imu(parent, **keys):
    return {"type": "imu", "parent": parent, "rate": 10, **keys}


def edges(bench, entities, sensors, bag="measurements", **top):
    """By topic and child, the parent and the last 4 x 4 transform."""
    path = bench.write(entities, sensors, duration=1.001, **top)
    record(compile_scenario(path), bench.folder / "out", force=True)
    found = {"/tf": {}, "/tf_static": {}}
    for topic, messages in read_bag(bench.folder / "out" / bag).items():
        for _, data in messages if topic in found else ():
            for edge in codec_in_use().deserialize(data, "tf2_msgs/msg/TFMessage").transforms:
                t, q, matrix = edge.transform.translation, edge.transform.rotation, np.eye(4)
                matrix[:3, :3] = Rotation.from_quat((q.x, q.y, q.z, q.w)).as_matrix()
                matrix[:3, 3] = t.x, t.y, t.z
                found[topic][edge.child_frame_id] = (edge.header.frame_id, matrix)
    return found


def parents(found):
    return {child: parent for child, (parent, _) in found.items()}


def test_a_robot_hangs_from_odom_a_post_from_world_and_scenery_from_nothing(bench):
    entities = {
        "r": ROVER,
        "post": {"pose": {"xyz": [1, 2, 3]}},
        "rock": box((1, 1, 1), (-9, 0, 0)),
    }
    entities["drone"] = {"motion": {"type": "constant"}}
    askew = {"pose": {"xyz": [0, 0, 1]}, "calibration": {"misalignment": {"xyz": [5, 0, 0]}}}
    sensors = {"a": imu("r/eye", frame="eye"), "b": imu("post", **askew), "c": imu("drone")}
    found = edges(bench, entities, sensors)
    assert parents(found["/tf"]) == {
        "base_footprint": "odom",
        "left": "base_link",
        "right": "base_link",
    }
    assert parents(found["/tf_static"]) == {
        "base_link": "base_footprint",
        "mast": "base_link",
        "turret": "base_link",
        "eye": "turret",
        "post": "world",
        "b_link": "post",
        "c_link": "drone",
    }
    assert found["/tf_static"]["b_link"][1][:3, 3].tolist() == [0, 0, 1]
    assert np.allclose(found["/tf"]["base_footprint"][1][:3, 3], (0.5, 0, 0))
    assert np.allclose(
        found["/tf"]["left"][1][:3, :3], Rotation.from_rotvec((0, 10, 0)).as_matrix()
    )


@pytest.mark.parametrize(
    ("switches", "moving", "fixed"),
    [
        ({"links": False}, {"base_footprint"}, {"a_link"}),
        ({"odometry": False}, {"left", "right"}, {"a_link", "base_link", "mast", "turret", "eye"}),
    ],
)
def test_switches_leave_edges_to_the_users_stack(bench, switches, moving, fixed):
    found = edges(bench, {"r": ROVER | {"tf": switches}}, {"a": imu("r/eye")})
    assert (set(found["/tf"]), set(found["/tf_static"])) == (moving, fixed)


def test_several_robots_take_prefixes(bench):
    entities = {"a": ROVER, "b": ROVER | {"pose": {}}}
    found = edges(bench, entities, {"s": imu("a/eye", frame="eye")})
    assert parents(found["/tf"])["b/base_footprint"] == "b/odom"
    assert {"/a/odom", "/b/odom"} <= set(read_bag(bench.folder / "out" / "measurements"))
    assert bench.simulation(entities, {"s": imu("a/eye", frame="eye")}).step()[0].frame == "a/eye"


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-002")
def test_only_open_truth_joins_a_drifting_robot_to_the_world_at_its_true_pose(bench):
    entities = {"r": ROVER | {"motion": drive((0, 1, 0), odometry={"radius": 0.06})}}
    sensors = {"e": {"type": "encoder", "parent": "r", "rate": 10, "latency": {"mean": 0.25}}}
    assert not edges(bench, entities, sensors, "truth")["/tf"]
    X_OB = edges(bench, entities, sensors)["/tf"]["base_footprint"][1]
    true = edges(bench, entities, sensors, "truth", truth={"access": "open"})["/tf"]
    assert (parents(true), X_OB[0, 3]) == ({"world": "odom"}, pytest.approx(0.6))
    X_WB = np.linalg.inv(true["world"][1]) @ X_OB
    assert np.allclose(X_WB[:2, 3], (3 + 0.5 * np.cos(1), 4 + 0.5 * np.sin(1)))


def test_a_frame_has_one_owner(bench):
    assert "already belongs to the link r/mast" in bench.error(
        {"r": ROVER}, {"s": imu("r", frame="mast")}
    )
    moved = imu("r/eye", frame="eye", pose={"xyz": [1, 0, 0]})
    assert "cannot have a pose" in bench.error({"r": ROVER}, {"s": moved})
    assert "belong to both" in bench.error({"r": ROVER, "odom": {}}, {"s": imu("odom")})


@pytest.mark.requirement("SENSOR-002", "SENSOR-020")
def test_a_resting_joint_that_a_sensor_reads_is_on_tf_as_delivered(bench):
    arm = {"urdf": "rover.urdf", "joints": {"turret_joint": {"position": 0.7}}}
    sensor = {
        "type": "joint_state",
        "parent": "r",
        "rate": 10,
        "calibration": {"bias": {"position": 0.2}},
    }
    found = edges(bench, {"r": arm}, {"s": sensor})
    assert "turret" not in found["/tf_static"]
    assert found["/tf"]["turret"][1][0, 0] == pytest.approx(np.cos(0.9))


def test_furniture_from_a_urdf_does_not_rename_the_robots_frames(bench):
    (bench.folder / "table.urdf").write_text('<robot name="t"><link name="base_link"/></robot>')
    found = edges(bench, {"r": ROVER, "table": {"urdf": "table.urdf"}}, {"s": imu("table")})
    assert parents(found["/tf"])["base_footprint"] == "odom"
    assert parents(found["/tf_static"])["s_link"] == "table/base_link"


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ({"odometry": False}, {"world": "base_footprint"}),
        ({"odometry": False, "true_pose": True}, {"base_footprint": "world"}),
        ({"true_pose": True}, {"odom": "world"}),
        ({"true_pose": False}, {}),
    ],
)
def test_world_is_the_parent_of_a_robots_frame_only_if_asked(bench, switches, expected):
    found = edges(bench, {"r": ROVER | {"tf": switches}}, {}, "truth", truth={"access": "open"})
    assert parents(found["/tf"]) == expected


def test_open_truth_leaves_every_robots_top_frame_to_its_localiser(bench):
    flying = {"motion": {"type": "constant", "velocity": [0, 0, 1]}}
    entities = {"drone": flying, "ball": flying, "a": ROVER, "b": ROVER | {"pose": {}}}
    found = edges(bench, entities, {"s": imu("drone")}, "truth", truth={"access": "open"})["/tf"]
    shadows = {frame for frame in found if frame.startswith("truth/")}
    assert {frame: found[frame][0] for frame in found.keys() - shadows} == {
        "world": "a/odom",
        "ball": "world",
    }
    assert {found[frame][0] for frame in shadows} == {"world"}
    assert found["truth/drone/drone"][1][2, 3] == pytest.approx(1.01)
    scenario = compile_scenario(bench.write(entities, {"s": imu("drone")}))
    frames, model = scenario.frames, scenario.model
    assert frames.true_frame(model.entities["b"].links["left"])[0] in shadows
    assert frames.true_frame(model.entities["a"].links["left"])[0] == "a/left"


def test_a_lone_robot_without_a_drive_leaves_its_root_to_its_odometry(bench):
    drone = {"pose": {"xyz": [5, 0, 0]}, "motion": {"type": "constant", "velocity": [0, 0, 1]}}
    found = edges(bench, {"drone": drone}, {"s": imu("drone")}, "truth", truth={"access": "open"})
    assert parents(found["/tf"]) == {"world": "drone"}
    assert np.allclose(found["/tf"]["world"][1][:3, 3], (-5, 0, -1.01))
