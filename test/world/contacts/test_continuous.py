"""Touches between knots, and passing through what is only visible."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import box, by_sensor, drive

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.records import UNFELT

pytestmark = pytest.mark.requirement("SENSOR-021")

SHEET = box((0.002, 8, 4), (5.101, 0, 1))
FACE = 5.1 - 0.02  # where the centre of the dart is when it meets the sheet
BUMPER = {"bump": {"type": "contact", "parent": "a", "rate": 1000}}
GUARD = {"a": {"no_contact": True}}
PUCK = {"shape": {"cylinder": [0.2, 0.1]}, "pose": {"xyz": [0, 0, 0.05]}}
BLADE = """<robot name="fan"><link name="hub"/>
  <link name="blade">
    <collision><origin xyz="0.5 0 0"/><geometry><box size="1 0.01 0.01"/></geometry></collision>
  </link>
  <joint name="spin" type="continuous">
    <parent link="hub"/><child link="blade"/><axis xyz="0 0 1"/>
  </joint></robot>"""
MOTIONS = {
    "drive": drive((0, 2, 0), max_acceleration=10),
    "constant": {"type": "constant", "velocity": [2, 0, 0]},
    "dynamics": {"type": "dynamics", "velocity": [5, 0, 0]},
}


def dart(motion, xyz=(0, 0, 1)):
    return box((0.04, 0.04, 0.04), xyz, motion=motion)


def constant(*velocity):
    return {"type": "constant", "velocity": list(velocity)}


def touches(bench, entities, seconds, **top):
    """When the guarded entity `a` first met each other one, and whether that was only visible."""
    world = Engine(compile_scenario(bench.write(entities, evaluate=GUARD, **top))).world
    found = {}
    while world.time < seconds * 1e9:
        for segment in world.step().segments:
            for contact in segment.contacts:
                entity = contact.other.partition("/")[0]
                found.setdefault(entity, (segment.start / 1e9, contact.collision == UNFELT))
    return found


def first_bump(measurements):
    bump = by_sensor(measurements)["bump"]
    assert bump.in_contact.any()
    return bump.in_contact.argmax() / 1000


def model(bench, name, *parts):
    """A fixed model of (tags, geometry, pose) parts on one link."""
    shapes = "".join(
        f"<{tag} name='{tag}{i}'><pose>{pose}</pose><geometry>{geometry}</geometry></{tag}>"
        for i, (tags, geometry, pose) in enumerate(parts)
        for tag in tags.split()
    )
    text = f"<model name='{name}'><static>true</static><link name='l'>{shapes}</link></model>"
    (bench.folder / f"{name}.sdf").write_text(f"<sdf version='1.9'>{text}</sdf>")
    return {"sdf": f"{name}.sdf"}


def block(tags, size, xyz):
    return tags, f"<box><size>{size}</size></box>", f"{xyz} 0 0 0"


FLOOR = block("collision", "40 40 1", "0 0 -0.5")
WALL = block("visual", "0.1 8 2", "1.25 0 1")


@settings(max_examples=12)
@given(speed=st.floats(8, 900), step=st.sampled_from([0.001, 0.003, 0.01, 0.25]))
def test_a_dart_meets_a_sheet_when_it_gets_there_at_any_speed_and_step(bench, speed, step):
    entities = {"a": dart(constant(speed, 0, 0), (4, 0, 1)), "sheet": SHEET}
    time, unfelt = touches(bench, entities, 1.5 / speed, step=step)["sheet"]
    assert not unfelt
    assert -1e-6 <= 4 + time * speed - FACE <= 0.0101


def test_a_near_miss_is_no_touch_and_a_clipped_corner_is_one(bench):
    def passing(y):
        return touches(bench, {"a": dart(constant(50, 0, 0), (0, y, 1)), "sheet": SHEET}, 0.2)

    assert passing(4.021) == {}
    assert list(passing(4.019)) == ["sheet"]


def test_waypoints_and_a_trajectory_are_swept(bench):
    points = [{"t": 0, "xyz": [0, 0, 0]}, {"t": 0.21, "xyz": [2 * FACE, 0, 0]}]
    found = touches(bench, {"a": dart({"type": "waypoints", "points": points}), "s": SHEET}, 0.2)
    assert found["s"][0] == pytest.approx(0.105, abs=2e-4)

    rows = "".join(f"{t:.2f} {33 * t:.6f} 0 0 0 0 0 1\n" for t in np.arange(0, 1, 0.02))
    (bench.folder / "path.txt").write_text("# timestamp tx ty tz qx qy qz qw\n" + rows)
    flight = {"type": "trajectory", "file": "path.txt"}
    found = touches(bench, {"a": dart(flight), "s": SHEET}, 0.3)
    assert found["s"][0] == pytest.approx(FACE / 33, abs=5e-4)


def test_external_poses_are_swept_and_the_sensor_closes_on_time(bench):
    entities = {"a": dart({"type": "external"}), "sheet": SHEET}
    simulation = bench.simulation(entities, BUMPER, duration=0.3)
    for t in np.arange(-0.2, 0.5, 0.005):
        simulation.set_state("a", t, (33 * t, 0, 0), (0, 0, 0, 1))
    assert first_bump(simulation.run()) == pytest.approx(FACE / 33 + 0.0005, abs=0.001)


def test_two_movers_that_cross_within_a_step_meet(bench):
    entities = {
        "a": dart(constant(40, 0, 0), (-1, 0, 1)),
        "b": dart(constant(0, 40, 0), (0, -1, 1)),
    }
    assert touches(bench, entities, 0.05)["b"][0] == pytest.approx(0.024, abs=2e-4)
    entities["b"]["pose"]["xyz"][1] = -1.09
    assert touches(bench, entities, 0.05) == {}


@pytest.mark.parametrize("motion", [None, drive()])
def test_a_blade_that_turns_once_a_step_meets_a_pole(bench, motion):
    (bench.folder / "fan.urdf").write_text(BLADE)
    fan = {"urdf": "fan.urdf", "parent": "a", "pose": {"xyz": [0, 0, 0.5]}}
    fan["joints"] = {"spin": {"velocity": math.tau / 0.01}}
    base = PUCK | ({"motion": motion} if motion else {})
    entities = {"a": base, "fan": fan, "pole": box((0.01, 0.01, 2), (0, 0.8, 1))}
    assert touches(bench, entities, 0.02)["pole"][0] == pytest.approx(0.0025, abs=1e-4)


def test_a_bullet_meets_a_resting_drive_and_a_fixed_sensor(bench):
    bullet = dart(constant(-300, 0, 0), (4, 0, 0.05))
    for target in (PUCK | {"motion": drive()}, PUCK):
        run = bench.simulation({"a": target, "b": bullet}, BUMPER, duration=0.03).run()
        assert first_bump(run) == pytest.approx(3.78 / 300 + 0.0005, abs=0.001)


def test_a_free_body_too_fast_for_the_substeps_is_seen_to_touch(bench):
    entities = {"a": dart({"type": "dynamics", "velocity": [400, 0, 0]}), "sheet": SHEET}
    assert touches(bench, entities, 0.03)["sheet"][0] == pytest.approx(FACE / 400, abs=0.001)


@pytest.mark.parametrize("motion", MOTIONS)
def test_a_visible_wall_is_reported_but_neither_stops_a_robot_nor_closes_its_bumper(bench, motion):
    robot = PUCK | {"motion": MOTIONS[motion], "material": {"friction": 0}}
    entities = {"a": robot, "wall": model(bench, "wall", WALL)}
    if motion == "dynamics":
        entities["floor"] = model(bench, "floor", FLOOR)
    time, unfelt = touches(bench, entities, 0.7)["wall"]
    assert unfelt
    assert time == pytest.approx(
        {"drive": 0.6, "constant": 0.5, "dynamics": 0.2}[motion], abs=0.011
    )

    simulation = bench.simulation(entities, BUMPER, duration=1)
    bump = by_sensor(simulation.run())["bump"]
    assert simulation.true_state("a").position[0] > 1.7
    assert motion == "dynamics" or not bump.in_contact.any()


@pytest.mark.parametrize("motion", MOTIONS)
def test_decals_mats_and_visual_ground_are_no_obstacles(bench, motion):
    plane = "<plane><normal>0 0 {}</normal><size>20 20</size></plane>"
    scenery = model(
        bench,
        "paint",
        block("visual", "30 30 1", "0 0 -0.5"),
        block("visual", "0.1 8 0.002", "0.5 0 0.001"),
        block("visual", "0.4 1 0.015", "1 0 0.0075"),
        block("visual", "50 50 50", "0 0 0"),  # a sky
        ("visual", plane.format(1), "0 0 0.003 0 0 0"),
        ("visual", plane.format(-1), "0 0 0.004 0 0 0"),
    )
    entities = {"a": PUCK | {"motion": MOTIONS[motion]}, "paint": scenery}
    if motion == "dynamics":
        entities["floor"] = model(bench, "floor", FLOOR)
    assert "paint" not in touches(bench, entities, 0.8)


def test_a_drive_may_be_sunk_in_visual_grass(bench):
    lawn = model(bench, "lawn", FLOOR, block("visual", "30 30 0.14", "0 0 0"))
    assert touches(bench, {"a": PUCK | {"motion": MOTIONS["drive"]}, "lawn": lawn}, 0.5) == {}


def test_the_part_of_a_link_that_its_collisions_leave_bare_counts(bench):
    hall = model(bench, "hall", FLOOR, block("visual collision", "0.1 8 2", "-1 0 1"), WALL)
    found = touches(bench, {"a": PUCK | {"motion": MOTIONS["drive"]}, "hall": hall}, 0.7)
    assert found == {"hall": (pytest.approx(0.6, abs=0.011), True)}


def test_a_panel_between_solid_posts_counts_when_it_moves_too(bench):
    posts = [block("collision", "0.1 0.1 2", f"1 {y} 1") for y in (-2, 2)]
    gate = model(bench, "gate", block("visual", "0.1 4 2", "1 0 1"), *posts)
    entities = {"a": PUCK | {"motion": MOTIONS["drive"]}}
    entities["gate"] = gate | {"motion": constant(0, 0.1, 0)}
    assert list(touches(bench, entities, 0.7)) == ["gate"]


def test_a_mast_without_a_collision_shape_meets_a_beam(bench):
    rover = {"urdf": "rover.urdf", "motion": MOTIONS["drive"]}
    for height, met in ((1.0, ["beam"]), (1.2, [])):
        beam = box((0.1, 4, 0.1), (0.6, 0, height))
        assert list(touches(bench, {"a": rover, "beam": beam}, 0.8)) == met


def test_falling_through_a_visual_roof_counts_and_an_invisible_wall_does_not(bench):
    roof = model(bench, "roof", ("visual", "<plane><size>4 4</size></plane>", "0 0 0 0 0 0"))
    found = touches(bench, {"a": dart(constant(0, 0, -30)), "roof": roof}, 0.1)
    assert found == {"roof": (pytest.approx(1 / 30, abs=0.01), True)}

    wall, path = model(bench, "wall", WALL), bench.folder / "wall.sdf"
    path.write_text(
        path.read_text().replace("</visual>", "<transparency>1</transparency></visual>")
    )
    assert touches(bench, {"a": dart(constant(30, 0, 0)), "wall": wall}, 0.1) == {}
