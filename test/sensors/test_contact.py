import pytest
from scenarios import ROOT, box, by_sensor, drive, wall

pytestmark = pytest.mark.requirement("SENSOR-021")
CONTACT = {"type": "contact", "rate": 10}


@pytest.mark.parametrize(
    "obstacle", [wall(6), {"shape": {"mesh": str(ROOT / "test" / "room.obj")}}]
)
@pytest.mark.parametrize(("gap", "depths"), [(0.09, [0.01]), (0.11, [])])
def test_a_sphere_touches_a_wall_only_when_it_reaches_it(bench, obstacle, gap, depths):
    ball = {
        "shape": {"sphere": 0.1},
        "pose": {"xyz": [6 - gap, 1, 0.5]},
        "material": {"stiffness": 500},
    }
    simulation = bench.simulation(
        {"ball": ball, "w": obstacle}, {"s": CONTACT | {"parent": "ball"}}, duration=1
    )
    found = by_sensor(simulation.run())["s"]
    assert [contact.depth for contact in simulation.true_contacts()] == pytest.approx(depths)
    assert all(
        contact.normal == pytest.approx((-1, 0, 0)) for contact in simulation.true_contacts()
    )
    assert found.in_contact.tolist() == [bool(depths)] * 10
    assert found.force == pytest.approx([500 * sum(depths)] * 10)


def test_only_a_drive_leaves_out_the_ground(bench):
    floor = {"floor": box((9, 9, 1), (0, 0, -0.5))}
    crate = box((1, 1, 1), (0, 0, 0.5))
    assert bench.one(CONTACT, crate, floor).in_contact.all()
    assert not bench.one(CONTACT, crate | {"motion": drive((0, 1, 0))}, floor).in_contact.any()


def test_links_collisions_and_a_threshold_narrow_what_is_felt(bench):
    def sensor(parent="r", **keys):
        return CONTACT | {"parent": parent, **keys}

    sensors = {
        "any": sensor(),
        "hull": sensor(collisions=["hull"]),
        "link": sensor("r/base_link"),
        # Each wheel carries half of the 4 kg, 19.6 N, and none of the 31.4 N push against the wall.
        "wheel": sensor("r/left", threshold=19.7),
        "wheels": sensor(collisions=["left", "right"], threshold=39.3),
        "weight": sensor(collisions=["left", "right"], threshold=39.2),
        "light": sensor(threshold=31),
        "heavy": sensor(threshold=32),
    }
    entities = {"r": {"urdf": "rover.urdf", "motion": drive((0, 0.5, 0))}, "w": wall(0.3)}
    closed = {
        name
        for name, found in bench.run(entities, sensors).items()
        if found[-1].values.get("in_contact")
    }
    assert closed == {"any", "hull", "link", "light", "weight"}


def test_a_touch_between_two_samples_is_not_missed(bench):
    passing = box(
        (0.1, 0.1, 0.1), (-1.5, 0.09, 0), motion={"type": "constant", "velocity": [10, 0, 0]}
    )
    found = bench.one(CONTACT, box((0.1, 0.1, 0.1)), {"p": passing}, duration=0.4)
    assert found.in_contact.tolist() == [False, False, True, False]


def test_a_name_that_could_never_touch_is_an_error(bench):
    rover = {"r": {"urdf": "rover.urdf"}}
    misspelt = CONTACT | {"parent": "r", "collisions": ["hul"]}
    assert "collisions[0]: unknown collision 'hul'; did you mean 'hull'" in bench.error(
        rover, {"s": misspelt}
    )
    assert "no collision geometry" in bench.error(rover, {"s": CONTACT | {"parent": "r/mast"}})
