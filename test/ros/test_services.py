"""The standard services of `simulation_interfaces`, called by a plain rclpy node."""

import math
import re

import pytest
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Twist, Vector3
from ros_clients import decoded_by_rclpy
from rosgraph_msgs.msg import Clock
from scenarios import G, box, drive, fan, wall
from sensor_msgs.msg import LaserScan
from simulation_interfaces import srv
from simulation_interfaces.msg import (
    Bounds,
    EntityCategory,
    EntityFilters,
    EntityState,
    Result,
    SimulationState,
    SimulatorFeatures,
    TagsFilter,
)
from std_msgs.msg import Header

from bm_sensors.messages.codec import distribution

pytestmark = pytest.mark.live
OK = Result.RESULT_OK
UNSUPPORTED = Result.RESULT_FEATURE_UNSUPPORTED
FAILED = Result.RESULT_OPERATION_FAILED
SPAWN = srv.SpawnEntity.Response

WHEEL = """
  <link name="SIDE"><collision><geometry><sphere radius="0.05"/></geometry></collision></link>
  <joint name="SIDE_joint" type="continuous">
    <parent link="base"/><child link="SIDE"/><origin xyz="0 Y 0.05"/><axis xyz="0 1 0"/>
  </joint>"""
ROBOT = f"""<robot name="scout">
  <link name="base">
    <collision><origin xyz="0 0 0.1"/><geometry><box size="0.3 0.3 0.1"/></geometry></collision>
  </link>
  {WHEEL.replace("SIDE", "left").replace("Y", "0.2")}
  {WHEEL.replace("SIDE", "right").replace("Y", "-0.2")}
  <gazebo reference="base">
    <sensor name="lidar" type="gpu_lidar">
      <pose>0 0 0.3 0 0 0</pose><topic>scan</topic><update_rate>20</update_rate>
      <lidar>
        <scan><horizontal>
          <samples>3</samples><min_angle>-0.5</min_angle><max_angle>0.5</max_angle>
        </horizontal></scan>
        <range><min>0.1</min><max>20</max></range>
      </lidar>
    </sensor>
  </gazebo>
  <gazebo>
    <plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
      <left_joint>left_joint</left_joint><right_joint>right_joint</right_joint>
      <wheel_separation>0.4</wheel_separation><wheel_radius>0.05</wheel_radius>
    </plugin>
  </gazebo>
</robot>"""
CUBE = "<box><size>1 1 1</size></box>"
STILL = {"still": {"type": "imu", "parent": "wall", "rate": 10}}


def prop(geometry=CUBE, name="Big Crate"):
    link = f'<link name="l"><collision name="c"><geometry>{geometry}</geometry></collision></link>'
    return f'<sdf version="1.9"><model name="{name}"><static>true</static>{link}</model></sdf>'


def pose(x=0.0, y=0.0, yaw=0.0):
    turn = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return Pose(position=Point(x=float(x), y=float(y)), orientation=turn)


def sphere(x, y, radius):
    points = [Vector3(x=float(x), y=float(y)), Vector3(x=float(radius))]
    return Bounds(type=Bounds.TYPE_SPHERE, points=points)


class Services:
    """Calls each service by its type, and keeps every response."""

    def __init__(self, client):
        self._client = client
        self._stubs = {}
        self.responses = []

    def call(self, kind, **fields):
        if kind not in self._stubs:
            name = re.sub("(?<=.)([A-Z])", r"_\1", kind.__name__).lower()
            self._stubs[kind] = self._client.node.create_client(kind, name)
            self._client.until(self._stubs[kind].service_is_ready)
        future = self._stubs[kind].call_async(kind.Request(**fields))
        self._client.until(future.done)
        self.responses.append(future.result())
        return future.result()

    def code(self, kind, **fields):
        return self.call(kind, **fields).result.result

    def do(self, kind, **fields):
        response = self.call(kind, **fields)
        assert response.result.result == OK, response.result.error_message
        return response

    def names(self, **filters):
        return self.do(srv.GetEntities, filters=EntityFilters(**filters)).entities

    def state(self):
        return self.do(srv.GetSimulationState).state.state

    def set_state(self, state):
        return self.code(srv.SetSimulationState, state=SimulationState(state=state))

    def true_state(self, entity):
        return self.do(srv.GetEntityState, entity=entity).state


@pytest.mark.parametrize("layout", [[], ["--isolated"]], ids=["composed", "isolated"])
def test_a_plain_node_spawns_a_robot_gets_its_scan_moves_it_and_deletes_it(bench, client, layout):
    services = Services(client)
    scans = client.listen("/scan", LaserScan)
    path, out = bench.write({"wall": wall(5)}, STILL), bench.folder / "out"
    process = client.start("run", path, *layout, "--record", out)

    placed = PoseStamped(pose=pose(1))
    spawned = services.do(srv.SpawnEntity, resource_string=ROBOT, initial_pose=placed)
    assert spawned.entity_name == "scout"
    client.until(lambda: scans)
    slant = 1 / math.cos(0.5)
    assert list(scans[0].ranges) == pytest.approx([4 * slant, 4, 4 * slant], abs=1e-3)

    services.do(srv.SetEntityState, entity="scout", state=EntityState(pose=pose(3, 1, yaw=0.5)))
    client.until(lambda: scans[-1].ranges[0] == pytest.approx(2, abs=1e-3))
    assert scans[-1].ranges[1] == pytest.approx(2 * slant, abs=1e-3)

    services.do(srv.DeleteEntity, entity="scout")
    client.until(lambda: not client.node.count_publishers("/scan"))
    assert services.names() == ["wall"]
    assert services.set_state(SimulationState.STATE_QUITTING) == OK
    client.finish(process)
    recorded = decoded_by_rclpy(out / "measurements")["/scan"]
    assert all(scan in recorded for scan in scans)


def test_under_sealed_truth_bad_requests_change_nothing_and_none_tells_a_state(bench, client):
    folder = bench.folder
    (folder / "inner.urdf").write_text(
        '<robot name="r"><link name="${python.print(1) or 1 / 0}"/></robot>'
    )
    (folder / "damaged.stl").write_text("solid\nfacet")
    including = '<sdf version="1.9"><model name="m"><include><uri>URI</uri></include></model></sdf>'
    (folder / "outer.sdf").write_text(including.replace("URI", "inner.urdf"))
    hidden = box((1, 1, 1), (73.25, 0, 0), motion=drive())
    path = bench.write({"wall": wall(5), "hidden": hidden}, STILL)
    process = client.start("run", path, "--paused")
    services = Services(client)

    def mesh(name):
        return prop(f"<mesh><uri>{folder / name}</uri></mesh>", "m")

    good = {"name": "crate", "resource_string": prop()}
    huge = "<sphere><radius>1e300</radius></sphere>"
    beside = Header(frame_id="hidden")
    zero = Pose(orientation=Quaternion(w=0.0))
    for code, request in [
        (SPAWN.NAME_NOT_UNIQUE, good | {"name": "wall"}),
        (SPAWN.NAME_INVALID, good | {"name": "a b"}),
        (SPAWN.NAME_INVALID, good | {"name": ""}),
        (SPAWN.NO_RESOURCE, {"name": "crate"}),
        (SPAWN.NAMESPACE_INVALID, good | {"entity_namespace": "a//b"}),
        (SPAWN.INVALID_POSE, good | {"initial_pose": PoseStamped(pose=zero)}),
        (SPAWN.INVALID_POSE, good | {"initial_pose": PoseStamped(pose=pose(math.nan))}),
        (SPAWN.RESOURCE_PARSE_ERROR, good | {"resource_string": ROBOT[:200]}),
        (SPAWN.RESOURCE_PARSE_ERROR, good | {"resource_string": "<robot name='r'/>"}),
        (SPAWN.RESOURCE_PARSE_ERROR, {"resource_string": prop(huge, "m")}),
        (SPAWN.UNSUPPORTED_FORMAT, {"resource_string": "<mujoco/>"}),
        (SPAWN.UNSUPPORTED_FORMAT, {"uri": str(path)}),
        (SPAWN.UNSUPPORTED_FORMAT, {"uri": "inner.urdf"}),
        (SPAWN.UNSUPPORTED_FORMAT, {"uri": f"file://{folder}/outer.sdf"}),
        (SPAWN.UNSUPPORTED_FORMAT, {"resource_string": (folder / "inner.urdf").read_text()}),
        (SPAWN.MISSING_ASSETS, {"resource_string": mesh("absent.stl")}),
        (SPAWN.UNSUPPORTED_ASSETS, {"resource_string": mesh("damaged.stl")}),
        (Result.RESULT_NOT_FOUND, good | {"uri": "absent.sdf"}),
        (UNSUPPORTED, good | {"initial_pose": PoseStamped(header=beside)}),
    ]:
        result = services.call(srv.SpawnEntity, **request).result
        assert result.result == code, (request, result.error_message)
        assert result.error_message and "/spawned/" not in result.error_message

    moving = EntityState(twist=Twist(linear=Vector3(x=1.0)))
    for code, kind, request in [
        (Result.RESULT_NOT_FOUND, srv.DeleteEntity, {"entity": "nobody"}),
        (Result.RESULT_NOT_FOUND, srv.SetEntityState, {"entity": "nobody"}),
        (101, srv.SetEntityState, {"entity": "wall", "state": EntityState(pose=zero)}),
        (FAILED, srv.SetEntityState, {"entity": "wall", "state": moving}),
        (UNSUPPORTED, srv.SetEntityState, {"entity": "hidden", "state": moving}),
        (UNSUPPORTED, srv.SetEntityState, {"entity": "wall", "state": EntityState(header=beside)}),
        (UNSUPPORTED, srv.GetEntityState, {"entity": "hidden"}),
        (UNSUPPORTED, srv.GetEntities, {"filters": EntityFilters(bounds=sphere(73, 0, 9))}),
        (UNSUPPORTED, srv.GetEntities, {"filters": EntityFilters(tags=TagsFilter(tags=["a"]))}),
        (FAILED, srv.GetEntities, {"filters": EntityFilters(filter="(")}),
        (UNSUPPORTED, srv.ResetSimulation, {"scope": srv.ResetSimulation.Request.SCOPE_TIME}),
    ]:
        assert services.code(kind, **request) == code, (kind, request)
    assert services.names() == ["hidden", "wall"]
    assert not list(folder.glob("ros/bm_sensors/spawned/*"))
    features = services.call(srv.GetSimulatorFeatures).features
    assert SimulatorFeatures.ENTITY_STATE_GETTING not in features.features
    assert features.spawn_formats == ["urdf", "sdf"]

    # Whether a spawn succeeds does not tell that something stands there.
    services.do(srv.SpawnEntity, resource_string=ROBOT, initial_pose=PoseStamped(pose=pose(73)))
    services.do(srv.StepSimulation)
    assert "73.2" not in repr(services.responses) + client.interrupt(process)


def test_with_open_truth_the_services_step_locate_and_reset_the_world(bench, client):
    turning = {"type": "constant", "velocity": [0, 1, 0], "angular_velocity": [0, 2, 0]}
    entities = {
        "wall": wall(5),
        "roller": {"pose": {"rpy_deg": [0, 0, 90]}, "motion": turning},
        "ann": box((0.4, 0.4, 1.7), (0, 9, 0), **{"class": "person"}),
    }
    path = bench.write(entities, STILL, spawn_xacro=True)
    clock = client.listen("/clock", Clock)
    process = client.start("run", path, "--paused", "--truth", "open")
    services = Services(client)
    features = services.call(srv.GetSimulatorFeatures).features
    assert SimulatorFeatures.ENTITY_STATE_GETTING in features.features
    assert "xacro" in features.spawn_formats

    # The roller's own y is the world's -x.
    services.do(srv.StepSimulation, steps=25)
    state = services.true_state("roller")
    assert (state.header.frame_id, state.header.stamp.nanosec) == ("world", 250_000_000)
    found = (state.pose.position.x, state.twist.linear.x, state.twist.angular.x)
    assert found == pytest.approx((-0.25, -1, -2))
    client.until(lambda: clock and clock[-1].clock == state.header.stamp)

    ahead = PoseStamped(header=Header(frame_id="ann"), pose=pose(2))
    crate = {"resource_string": prop(), "allow_renaming": True, "initial_pose": ahead}
    names = [services.do(srv.SpawnEntity, **crate).entity_name for _ in range(2)]
    assert names == ["Big_Crate", "Big_Crate_1"]
    assert services.true_state("Big_Crate").pose == pose(2, 9)
    macro = ROBOT.replace("<update_rate>20", "<update_rate>${4 * 5}")
    macro = macro.replace('<link name="base">', "<link name=\"${'base'}\">")
    services.do(srv.SpawnEntity, name="r", resource_string=macro, entity_namespace="/fleet/one")
    client.until(lambda: client.node.count_publishers("/fleet/one/scan"))
    client.until(lambda: client.node.count_subscribers("/fleet/one/cmd_vel"))

    assert services.names(filter="Crate_[[:digit:]]$") == ["Big_Crate_1"]
    kinds = (EntityCategory.CATEGORY_HUMAN, EntityCategory.CATEGORY_ROBOT)
    assert services.names(categories=[EntityCategory(category=k) for k in kinds]) == ["ann", "r"]
    assert services.names(bounds=sphere(4, -15, 1.01)) == ["wall"]
    assert services.names(bounds=sphere(4, -15, 0.99)) == []

    services.do(srv.ResetSimulation, scope=srv.ResetSimulation.Request.SCOPE_SPAWNED)
    assert services.names() == ["ann", "roller", "wall"]
    assert services.true_state("roller").pose == state.pose
    services.do(srv.DeleteEntity, entity="ann")
    services.do(srv.SpawnEntity, **crate | {"initial_pose": PoseStamped()})
    services.do(srv.ResetSimulation)
    assert services.names() == ["ann", "roller", "wall"]
    assert services.true_state("roller").pose.position == Point()
    services.do(srv.SetEntityState, entity="roller", state=EntityState(pose=pose(3)))
    services.do(srv.ResetSimulation)  # although no step has been taken since the last
    assert services.true_state("roller").pose.position == Point()

    # A model that is not static falls, once there is ground.
    loose = prop(name="loose").replace("<static>true</static>", "")
    loose = loose.replace("<collision", "<inertial><mass>2</mass></inertial><collision")
    high = PoseStamped(pose=Pose(position=Point(y=3.0, z=2.0)))
    services.do(srv.SpawnEntity, name="held", resource_string=loose, initial_pose=high)
    services.do(srv.SpawnEntity, name="ground", resource_string=prop("<plane/>"))
    high.pose.position.y = 5.0
    services.do(srv.SpawnEntity, resource_string=loose, initial_pose=high)
    services.do(srv.StepSimulation, steps=10)
    assert services.true_state("held").pose.position.z == 2
    assert services.true_state("loose").twist.linear.z == pytest.approx(-G / 10, rel=0.01)

    codes = srv.SetSimulationState.Response
    assert services.state() == SimulationState.STATE_PAUSED
    assert services.set_state(SimulationState.STATE_PAUSED) == codes.ALREADY_IN_TARGET_STATE
    assert services.set_state(SimulationState.STATE_NO_WORLD) == codes.INCORRECT_TRANSITION
    assert services.set_state(SimulationState.STATE_PLAYING) == OK
    assert services.code(srv.StepSimulation) == FAILED
    client.until(lambda: clock[-1].clock.sec or clock[-1].clock.nanosec > 500_000_000)
    assert services.set_state(SimulationState.STATE_STOPPED) == OK
    assert services.state() == SimulationState.STATE_STOPPED
    assert services.true_state("roller").pose.position == Point()
    assert client.call("/world/resume")
    assert services.state() == SimulationState.STATE_PLAYING
    client.interrupt(process)


def test_in_lockstep_steps_wait_for_each_answer_but_not_for_a_deleted_sensors(bench, client):
    cart = box((0.3, 0.3, 0.2), motion=drive(cmd_vel={"type": "twist"}, max_acceleration=1))
    scan = {"type": "lidar", "parent": "cart", "rate": 20, "horizontal": fan(2, 0, 1)}
    commands = client.node.create_publisher(Twist, "/cmd_vel", 10)
    forward = Twist(linear=Vector3(x=1.0))
    scans = []

    def answer(message):
        scans.append(message)
        if len(scans) <= 10:
            commands.publish(forward)

    client.node.create_subscription(LaserScan, "/scan", answer, 10)
    path = bench.write({"cart": cart}, {"scan": scan}, duration=1)
    process = client.start("run", path, "--paused", "--truth", "open", "--lockstep", "/scan")
    services = Services(client)
    services.do(srv.StepSimulation, steps=50)
    assert 0.4 < services.true_state("cart").twist.linear.x < 0.5

    assert services.set_state(SimulationState.STATE_PLAYING) == OK
    client.until(lambda: len(scans) > 10)
    assert services.set_state(SimulationState.STATE_PAUSED) == OK
    services.do(srv.DeleteEntity, entity="cart")
    result = services.call(srv.StepSimulation, steps=2**63).result
    assert result.result == FAILED and "the run has ended" in result.error_message
    assert "answered nothing" not in client.finish(process)


def test_a_topic_may_change_its_type_but_never_has_two(bench, client):
    other = "twist_stamped" if distribution() in ("humble", "iron", "jazzy") else "twist"
    odometry = {"topic": "own", "frame": "own"}
    cart = box((0.3, 0.3, 0.2), motion=drive(cmd_vel={"type": other}, odometry=odometry))
    sensors = {"turns": {"type": "encoder", "parent": "cart", "rate": 10}}
    sensors["scan"] = {"type": "imu", "parent": "cart", "rate": 10}
    mine = client.node.create_publisher(Twist, "/mine/scan", 10)
    recording = ("--record", bench.folder / "out", "--record-topic", "/mine/scan")
    process = client.start("run", bench.write({"cart": cart}, sensors), "--paused", *recording)
    services = Services(client)
    client.until(mine.get_subscription_count)
    for namespace, robot, cause in [
        ("/", ROBOT.replace(">scan<", ">ranges<"), "both Twist and TwistStamped"),
        ("mine", ROBOT, "/mine/scan is being recorded as a geometry_msgs/msg/Twist"),
    ]:
        response = services.call(srv.SpawnEntity, resource_string=robot, entity_namespace=namespace)
        assert cause in response.result.error_message

    services.do(srv.DeleteEntity, entity="cart")
    services.do(srv.SpawnEntity, resource_string=ROBOT)
    services.do(srv.StepSimulation)
    services.do(srv.ResetSimulation)
    services.do(srv.StepSimulation)
    assert services.names() == ["cart"]
    client.interrupt(process)
