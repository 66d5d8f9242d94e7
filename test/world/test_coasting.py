"""Drives that cross open space, where their gaps are watched as one sum."""

import numpy as np
import pytest
import trimesh
from scenarios import box, drive, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.commands import SetPose
from bm_sensors.truth.records import UNFELT

SPEED, RAMP = 2.0, 0.5  # m/s, and the metres that it takes to reach that
STEP = 0.01
GHOST = """<sdf version="1.7"><model name="m"><static>true</static><link name="l">
  <visual name="v"><geometry><box><size>0.002 4 2</size></box></geometry></visual>
</link></model></sdf>"""


def cart(x=0.0, speed=SPEED, **keys):
    """Its front is 0.2 m ahead of `x`."""
    motion = drive((0, speed, 0), max_acceleration=4, **keys)
    return box((0.4, 0.4, 0.1), (x, 0, 0.05), motion=motion)


def world_of(bench, entities):
    return Engine(compile_scenario(bench.write(entities))).world


def first_contact(world, steps=300):
    """The first contact, and the segment that has it."""
    for _ in range(steps):
        for segment in world.step().segments:
            if segment.contacts:
                return segment.contacts[0], segment
    raise AssertionError("it touched nothing")


def arrival(distance):
    return (distance + RAMP) / SPEED


@pytest.mark.parametrize("kinematic", [False, True])
def test_it_meets_a_distant_wall_on_time(bench, kinematic):
    world = world_of(bench, {"r": cart(kinematic=kinematic), "wall": wall(4.013)})
    contact, segment = first_contact(world)
    assert contact.other.startswith("wall/")
    tolerance = STEP if kinematic else 2e-3
    assert segment.start / 1e9 == pytest.approx(arrival(4.013 - 0.2), abs=tolerance)


def test_two_meet_half_way(bench):
    world = world_of(bench, {"a": cart(), "b": cart(8.013, -SPEED)})
    _, segment = first_contact(world)
    assert segment.start / 1e9 == pytest.approx(arrival(8.013 / 2 - 0.2), abs=2e-3)


def test_passing_through_a_distant_thin_visual_is_noticed(bench):
    (bench.folder / "ghost.sdf").write_text(GHOST)
    ghost = {"sdf": "ghost.sdf", "pose": {"xyz": [4.013, 0, 0]}}
    contact, segment = first_contact(world_of(bench, {"r": cart(), "ghost": ghost}))
    assert contact.collision == UNFELT
    assert segment.start / 1e9 == pytest.approx(arrival(4.012 - 0.2), abs=STEP)


def test_one_that_is_put_against_a_wall_touches_it_at_once(bench):
    world = world_of(bench, {"r": cart(), "wall": wall(4)})
    for _ in range(20):
        world.step()
    world.set_pose(SetPose("r", (3.8, 0, 0.05), (0, 0, 0)))
    assert first_contact(world, 1)[0].other.startswith("wall/")


def test_the_floor_of_a_room_that_is_one_mesh_is_no_obstacle_but_its_wall_is(bench):
    room = trimesh.creation.box((8, 8, 3)).apply_translation((0, 0, 1.5))  # its floor faces down
    room.export(bench.folder / "room.stl")
    world = world_of(bench, {"r": cart(), "room": {"shape": {"mesh": "room.stl"}}})
    assert {len(world.step().segments) for _ in range(200)} == {1}  # so MuJoCo has had no part
    contact, segment = first_contact(world)
    assert np.abs(contact.normal) == pytest.approx((1, 0, 0), abs=1e-3)
    assert segment.start / 1e9 == pytest.approx(arrival(4 - 0.2), abs=2e-3)
