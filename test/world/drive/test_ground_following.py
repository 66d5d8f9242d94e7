import math

import numpy as np
import pytest
from PIL import Image
from scenarios import ACCEPTANCE, ROOT, G, box, by_sensor, drive, needs_acceptance
from scipy.spatial.transform import Rotation

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario

FLOOR = box((60, 60, 1), (0, 0, -0.5))
WHEELS = {"radius": 0.05, "separation": 0.4, "wheelbase": 0.3}
BUMPER = {"bumper": {"type": "contact", "parent": "r", "rate": 100}}


def cart(*commands, xyz=(0, 0, 0.1), kind="differential", **keys):
    """A box with no ground clearance of its own."""
    keys |= {} if kind == "differential" else {"wheels": WHEELS}
    return box((0.5, 0.4, 0.2), xyz, motion=drive(*commands, kind=kind, max_acceleration=4, **keys))


def ramp(degrees, length=1.0, foot=0.5):
    """A plank that rises along x from `foot` to a wider platform."""
    s, c = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
    plank = box((length, 2, 0.1), (foot + length / 2 * c + 0.05 * s, 0, length / 2 * s - 0.05 * c))
    plank["pose"]["rpy_deg"] = [0, -degrees, 0]
    platform = box((9, 9, length * s), (foot + length * c + 4.5, 0, length * s / 2))
    return {"floor": FLOOR, "plank": plank, "platform": platform}


def hill(x, y):
    return 0.3 + 0.15 * np.sin(1.2 * x) + 0.15 * np.cos(y + 0.3)


@pytest.fixture
def hills(bench):
    x, y = np.meshgrid(np.linspace(-6, 6, 129), np.linspace(6, -6, 129))
    heights = hill(x, y)
    pixels = np.rint(heights / heights.max() * 65535).astype(np.uint16)
    Image.fromarray(pixels).save(bench.folder / "hills.png")
    shape = {"heightmap": "hills.png", "size": [12, 12, float(heights.max())]}
    return {"hills": {"shape": shape}}


def follow(bench, entities, seconds, sensors=BUMPER, **top):
    """The robot's state after each step, and what was delivered."""
    simulation = bench.simulation(entities, sensors, **top)
    states, delivered = [simulation.true_state("r")], []
    while simulation.time < seconds - 1e-9:
        delivered += simulation.step()
        states.append(simulation.true_state("r"))
    return states, by_sensor(delivered)


@pytest.mark.parametrize("z", [0, 0.134, 0.9])
def test_it_settles_on_the_floor_that_it_is_sunk_in_or_put_above(bench, z):
    entities = {"r": cart((0, 1, 0), xyz=(0, 0, z)), "floor": box((9, 9, 0.1), (0, 0, -0.016))}
    states, found = follow(bench, entities, 0.5)
    assert [state.position[2] for state in states] == pytest.approx([0.134] * 51)
    assert states[-1].position[0] == pytest.approx(0.375)
    assert not found["bumper"].in_contact.any()


@pytest.mark.parametrize(
    "scenery",
    [{"shape": {"mesh": str(ROOT / "test" / "room.obj")}}, box((3, 3, 0.1), (0, 0, 0.5))],
)
def test_it_does_not_start_on_the_roof(bench, scenery):
    states, _ = follow(bench, {"r": cart(), "scenery": scenery}, 0.1)
    assert states[-1].position[2] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("scenery", "falls"),
    [
        (box((4, 4, 0.2), (5, 0, -0.1)), True),
        (box((4, 4, 0.2), (5, 0, -3)), True),
        (box((4, 4, 0.01), (5, 0, 0.005)), False),
        (box((4, 4, 3), (5, 0, 1)), False),
    ],
    ids=["a floor", "a lower floor", "a mat", "a sunken building"],
)
def test_beside_a_floor_it_falls_and_beside_other_things_it_stands(bench, scenery, falls):
    entities = {"r": cart(), "scenery": scenery}
    states, _ = follow(bench, entities, 0.1)
    assert states[-1].position[2] == pytest.approx(0.1 - falls * G * 0.1**2 / 2, abs=1e-3)
    warned = [w for w in compile_scenario(bench.write(entities)).warnings if "falls" in w.cause]
    assert len(warned) == falls


@pytest.mark.parametrize("yaw", [0, 35])
@pytest.mark.parametrize("ahead", ["step", "gap"])
def test_after_a_long_level_floor_it_still_finds_what_lies_ahead(bench, ahead, yaw):
    turn = Rotation.from_euler("z", yaw, degrees=True)
    entities = {"r": cart((0, 1, 0)), "floor": box((5.2, 6, 1), (0, 0, -0.5))}
    if ahead == "step":
        entities["mat"] = box((1, 2, 0.015), turn.apply((2, 0, 0.0075)).tolist())
    for entity in entities.values():
        entity["pose"]["rpy_deg"] = [0, 0, yaw]
    world = Engine(compile_scenario(bench.write(entities))).world
    while not world.falling and world.time < (2.1e9 if ahead == "step" else 4e9):
        world.step()
    x, _, z = turn.inv().apply(world.bodies[0, :3].copy())
    if ahead == "step":
        assert z == pytest.approx(0.115)
    else:  # as its centre of mass passes the edge, within a tick
        assert x == pytest.approx(2.6 + 0.02, abs=0.035)


@pytest.mark.parametrize("degrees", [10, 90, 180])
def test_without_any_floor_it_keeps_to_the_plane_of_its_pose(bench, degrees):
    robot = cart((0, 1, 0))
    robot["pose"]["rpy_deg"] = [degrees, 5, 40]
    states, _ = follow(bench, {"r": robot}, 0.5)
    rotation = Rotation.from_euler("xyz", [degrees, 5, 40], degrees=True).as_matrix()
    assert states[-1].position == pytest.approx(rotation[:, 0] * 0.375 + (0, 0, 0.1))
    assert states[-1].rotation == pytest.approx(rotation)


@pytest.mark.parametrize(
    ("kind", "degrees", "speed"),
    [("differential", 29, 2), ("skid_steer", 29, 1.5), ("ackermann", 20, 4)],
)
def test_it_climbs_a_ramp_and_comes_back_down_untouched(bench, kind, degrees, speed):
    turn = 2.8 / speed
    robot = cart((0, speed, 0), (turn, -speed, 0), kind=kind)
    states, found = follow(bench, ramp(degrees) | {"r": robot}, 2 * turn + speed / 2)
    highest = max(states, key=lambda state: state.position[0])
    assert highest.position[2] == pytest.approx(0.1 + math.sin(math.radians(degrees)))
    assert highest.rotation == pytest.approx(np.eye(3))
    assert states[-1].position[2] == pytest.approx(0.1)
    assert not found["bumper"].in_contact.any()


@pytest.mark.requirement("SENSOR-018")
def test_on_a_slope_the_wheels_roll_along_it_and_an_imu_reads_its_tilt(bench):
    sensors = {"imu": {"type": "imu", "parent": "r", "rate": 100}}
    entities = ramp(15, length=8, foot=-4) | {"r": cart((0.1, 1, 0), xyz=(0, 0, 2))}
    states, found = follow(bench, entities, 1, sensors)
    s, c = math.sin(math.radians(15)), math.cos(math.radians(15))
    rolled = found["r/odom"].pose[-1, 0]
    assert states[-1].position - states[0].position == pytest.approx((rolled * c, 0, rolled * s))
    assert found["imu"].accel[[0, 20, 90]] == pytest.approx(
        np.array([(G * s + a, 0, G * c) for a in (0, 4, 0)]), abs=1e-6
    )


def test_wheels_slip_more_uphill(bench):
    robot = cart((0, 1, 0), xyz=(0, 0, 2), slip={"variation": 0})
    states, _ = follow(bench, ramp(15, length=8, foot=-4) | {"r": robot}, 0.6)
    slip = 0.2 * (math.sin(math.radians(15)) + 0.03)
    assert np.linalg.norm(states[-1].velocity) == pytest.approx(1 - slip)


@pytest.mark.parametrize(("limit", "climbs"), [(30, False), (45, True)])
def test_a_slope_that_is_too_steep_is_an_obstacle(bench, limit, climbs):
    states, found = follow(bench, ramp(40) | {"r": cart((0, 1, 0), max_slope_deg=limit)}, 2.2)
    assert states[-1].position[2] == pytest.approx(0.1 + climbs * math.sin(math.radians(40)))
    assert found["bumper"].in_contact.any() != climbs


@pytest.mark.parametrize("speed", [0.5, 6])
@pytest.mark.parametrize(("height", "climbs"), [(0.02, True), (0.025, False)])
def test_it_climbs_a_step_up_to_step_height_at_any_speed(bench, height, climbs, speed):
    robot = cart((0, speed, 0))
    robot["motion"]["max_acceleration"] = 100
    step = box((20, 9, height), (10.5, 0, height / 2))
    states, _ = follow(bench, {"r": robot, "floor": FLOOR, "step": step}, 0.3 + 1 / speed)
    assert states[-1].position[2] == pytest.approx(0.1 + climbs * height)
    assert climbs or states[-1].position[0] == pytest.approx(0.25, abs=1e-4)


@pytest.mark.requirement("SENSOR-018")
@pytest.mark.parametrize("kind", ["differential", "ackermann"])
def test_it_hugs_a_heightmap_and_an_imu_integrates_to_its_path(bench, hills, kind):
    robot = cart((0.1, 1, 0.6), (1.5, 1, -0.5), kind=kind, slip={})
    sensors = BUMPER | {"imu": {"type": "imu", "parent": "r", "rate": 1000, "phase": 0.0005}}
    states, found = follow(bench, hills | {"r": robot}, 3, sensors)
    soles = np.array([state.position - 0.1 * state.rotation[:, 2] for state in states])
    assert soles[:, 2] == pytest.approx(hill(soles[:, 0], soles[:, 1]), abs=0.008)
    assert np.ptp(soles[:, 2]) > 0.1
    assert not found["bumper"].in_contact.any()

    position, velocity, rotation = states[0].position, np.zeros(3), states[0].rotation
    halves = Rotation.from_rotvec(found["imu"].gyro * 0.0005).as_matrix()
    for half, accel in zip(halves, found["imu"].accel, strict=True):
        change = (rotation @ half @ accel - (0, 0, G)) * 0.001
        position, velocity = position + (velocity + change / 2) * 0.001, velocity + change
        rotation = rotation @ half @ half
    assert position == pytest.approx(states[-1].position, abs=1e-4)
    assert rotation == pytest.approx(states[-1].rotation, abs=1e-5)


def test_the_step_does_not_change_the_path(bench, hills):
    entities = hills | {"r": cart((0.013, 1, 0.6), slip={})}
    fine, usual, coarse = (follow(bench, entities, 0.6, {}, step=s)[0] for s in (0.003, 0.01, 0.3))
    assert np.array_equal(coarse[-1].pack(), usual[-1].pack())
    assert fine[-1].position == pytest.approx(usual[-1].position, abs=1e-6)


@needs_acceptance
def test_a_turtlebot_at_zero_height_drives_on_the_floor_of_the_aws_warehouse(bench):
    data = ACCEPTANCE.parent / "data"
    aws, robots = data / "worlds" / "aws_small_warehouse", data / "robots" / "nav2_tb3"
    wheels = {"left": "wheel_left_joint", "right": "wheel_right_joint"}
    entities = {
        "house": {"sdf": str(aws / "worlds" / "small_warehouse" / "small_warehouse.world")},
        "r": {
            "urdf": str(robots / "nav2_minimal_tb3_sim" / "urdf" / "turtlebot3_waffle.urdf"),
            "motion": drive((0, 0.5, 0), wheels=wheels | {"radius": 0.033, "separation": 0.288}),
        },
    }
    states, found = follow(bench, entities, 2, search_paths=[str(aws), str(robots)])
    assert states[-1].position == pytest.approx((0.875, 0, 0.034), abs=1e-3)
    assert not found["bumper"].in_contact.any()
