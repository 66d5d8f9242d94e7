"""A housing is the sensor's own shape, and never the whole chassis."""

import numpy as np
import pytest
import trimesh
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scenarios import PLACE, box, detections, fan, wall

from bm_sensors.simulation import Simulation

# Ahead stands a mast, whose near face is at 0.2 m. Behind is a wall at 3 m.
SCAN = {"type": "lidar", "rate": 10, "horizontal": fan(2, 0, 180), "integration_time": 0}
ROOM = {"wall": wall(5), "behind": wall(-3.2)}
CHASSIS, MAST = ((0.5, 0.3, 0.1), (0, 0, 0)), ((0.04, 0.04, 0.4), (0.22, 0, 0.2))
TALL_CHASSIS, PUCK = ((0.2, 0.3, 0.5), (0, 0, 0)), ((0.08, 0.08, 0.3), (0, 0, 0.1))


def visual(size, xyz):
    origin, size = " ".join(map(str, xyz)), " ".join(map(str, size))
    return f'<visual><origin xyz="{origin}"/><geometry><box size="{size}"/></geometry></visual>'


def solid(size, xyz, inverted=False):
    mesh = trimesh.creation.box(size).apply_translation(xyz)
    return trimesh.Trimesh(mesh.vertices, mesh.faces[:, :: -1 if inverted else 1])


def one_mesh(bench, *solids):
    trimesh.util.concatenate(solids).export(bench.folder / "body.stl")
    return '<visual><geometry><mesh filename="body.stl"/></geometry></visual>'


def robot(bench, base, head=""):
    """With a link `head` 0.2 m above its base."""
    (bench.folder / "r.urdf").write_text(f"""<robot name="r">
      <link name="base_link">{base}</link><link name="head">{head}</link>
      <joint name="j" type="fixed">
        <parent link="base_link"/><child link="head"/><origin xyz="0 0 0.2"/>
      </joint></robot>""")
    return {"urdf": "r.urdf"}


def scan(bench, carrier, **keys):
    sensor = SCAN | {"parent": "carrier/head"} | keys
    return bench.one(sensor, carrier, ROOM, duration=0.1).range[0].ravel()


@pytest.mark.parametrize("moving", [{}, {"motion": {"type": "constant"}}])
@pytest.mark.parametrize("mount", [{}, {"parent": "carrier", "pose": {"xyz": [0, 0, 0.2]}}])
@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("body", [[CHASSIS], [CHASSIS, PUCK], [TALL_CHASSIS]])
def test_it_sees_out_of_its_body_and_sees_a_mast_of_the_same_link(
    bench, body, joined, mount, moving
):
    parts = [*body, MAST]
    base = "".join(visual(*part) for part in parts)
    if joined:
        base = one_mesh(bench, *(solid(*part) for part in parts))
    assert scan(bench, robot(bench, base) | moving, **mount) == pytest.approx([0.2, 3], abs=1e-4)


def test_the_housing_is_around_where_a_misaligned_sensor_really_is(bench):
    puck = visual((0.2, 0.2, 0.1), (0, 0, 0.2))
    carrier = robot(bench, visual(*CHASSIS) + visual(*MAST) + puck)
    raised = {"misalignment": {"xyz": [0, 0, 0.2]}}
    ranges = scan(bench, carrier, parent="carrier", calibration=raised)
    assert ranges == pytest.approx([0.2, 3], abs=1e-4)


def test_a_mesh_that_is_wound_inward_does_no_harm(bench):
    base = one_mesh(bench, solid(*TALL_CHASSIS, inverted=True), solid(*MAST, inverted=True))
    assert scan(bench, robot(bench, base)) == pytest.approx([0.2, 3], abs=1e-4)


def test_a_hollow_puck_in_the_chassis_mesh_is_passed(bench):
    cavity = solid((0.07, 0.07, 0.05), (0, 0, 0.2), inverted=True)
    base = one_mesh(bench, solid(*CHASSIS), solid(*MAST), solid(*PUCK), cavity)
    assert scan(bench, robot(bench, base)) == pytest.approx([0.2, 3], abs=1e-4)


def test_a_closed_shell_does_not_blind_it(bench):
    cavity = solid((0.5, 0.5, 0.5), (0, 0, 0.2), inverted=True)
    base = one_mesh(bench, solid((0.6, 0.6, 0.6), (0, 0, 0.2)), cavity)
    assert scan(bench, robot(bench, base)) == pytest.approx([5, 3], abs=1e-4)


def test_its_body_and_lens_are_passed_but_not_a_mast_on_their_link(bench):
    head = visual((0.03, 0.09, 0.03), (0, 0, 0)) + visual((0.02, 0.02, 0.02), (0.025, 0, 0))
    head += visual((0.04, 0.04, 0.1), (0.22, 0, 0))
    assert scan(bench, robot(bench, visual(*CHASSIS), head)) == pytest.approx([0.2, 3], abs=1e-4)


def test_it_sees_out_of_a_chassis_that_its_own_link_is_sunk_in(bench):
    carrier = robot(bench, visual(*TALL_CHASSIS), visual((0.02, 0.02, 0.02), (0, 0, 0)))
    assert scan(bench, carrier) == pytest.approx([5, 3], abs=1e-4)


def test_it_sees_the_deck_below_it(bench):
    down = {"pose": {"rpy_deg": [0, 90, 0]}}
    assert scan(bench, robot(bench, visual(*CHASSIS)), **down)[0] == pytest.approx(0.15, abs=1e-4)


@settings(max_examples=10)
@example([0, 0.5, 0], False)
@example([0, 0.5, 0], True)
@example([0.5, 0.5, 0.5], True)
@given(st.lists(st.floats(-0.5, 0.5), min_size=3, max_size=3), st.booleans())
def test_it_sees_out_from_anywhere_in_or_on_a_simple_shape(bench, xyz, as_mesh):
    solid((1, 1, 1), (0, 0, 0)).export(bench.folder / "cube.stl")
    cube = {"shape": {"mesh": "cube.stl"}} if as_mesh else box((1, 1, 1))
    found = scan(bench, cube, parent="carrier", pose={"xyz": xyz})
    assert found == pytest.approx([5 - xyz[0], 3 + xyz[0]], abs=1e-4)


def test_the_floor_under_a_fixed_housing_is_not_passed_with_it(bench):
    floor = {"floor": box((30, 30, 1), (0, 0, -0.5))}
    down = SCAN | {"horizontal": fan(50, -20, 20), "pose": {"rpy_deg": [0, 90, 0]}}
    found = bench.one(down, box((1, 1, 1), (0, 0, 0.5)), floor, duration=0.1).range[0].ravel()
    assert found == pytest.approx(0.5 / np.cos(np.radians(np.linspace(-20, 20, 50))), abs=1e-4)


def test_every_type_of_sensor_has_the_same_rule(bench):
    screen = ((0.04, 0.6, 0.6), (0.22, 0, 0.2))
    entities = {
        "r": robot(bench, one_mesh(bench, solid(*TALL_CHASSIS), solid(*screen))),
        "ahead": {"pose": {"xyz": [9, 0, 0.2]}, "signatures": {"visual": {"base": 9}}},
        "astern": {"pose": {"xyz": [-9, 0, 0.2]}, "signatures": {"visual": {"base": 9}}},
    }
    sensors = {
        "camera": {"type": "camera", "width": 3, "height": 3, "outputs": ["depth"]},
        "range": {"type": "range"},
        "sonar": {"type": "sonar"},
        "eye": {"type": "signature", "domain": "visual"},
    }
    sensors = {name: keys | {"parent": "r/head", "rate": 10} for name, keys in sensors.items()}
    found = bench.run(entities, sensors, duration=0.1)
    assert found["camera"].depth[0] == pytest.approx(0.2, abs=1e-4)
    assert [found[name].range[0] for name in ("range", "sonar")] == pytest.approx([0.2] * 2, 0.01)
    assert list(detections(found["eye"])[0]) == ["astern"]


def test_a_roof_of_its_own_link_hides_the_satellites(bench):
    sensor = {"type": "gnss", "parent": "carrier/head", "rate": 10, "constellation": "gps"}
    for roof, status in (("", 0), (visual((5, 5, 0.02), (0, 0, 0.3)), -1)):
        carrier = robot(bench, visual(*TALL_CHASSIS) + roof)
        assert bench.one(sensor, carrier, duration=0.1, georeference=PLACE).status == [status]


def test_a_sensor_that_is_mounted_on_a_room_sees_its_walls(bench):
    solid((8, 8, 8), (0, 0, 0), inverted=True).export(bench.folder / "room.stl")
    path = bench.write({"room": {"shape": {"mesh": "room.stl"}}}, {"s": SCAN | {"parent": "room"}})
    assert Simulation(path).step()[0].values["range"].ravel() == pytest.approx([4, 4])
