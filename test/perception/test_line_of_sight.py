import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import box, detections

NEAR = {"type": "proximity", "parent": "guard", "rate": 1, "max_range": 50, "layers": ["people"]}
SIGHT = {"type": "line_of_sight", "parent": "guard", "rate": 1, "input": "near", "threshold": 0}


def person(xyz, **keys):
    return {"pose": {"xyz": list(xyz)}, "layer": "people", **keys}


def moving(*velocity):
    return {"type": "constant", "velocity": list(velocity)}


def sight(bench, entities, near=None, duration=1, **keys):
    sensors = {"near": NEAR | (near or {}), "sight": SIGHT | keys}
    return bench.run({"guard": {}, **entities}, sensors, duration=duration, step=0.1)["sight"]


def screen(edge, **keys):
    """At x = 5, hiding everything to the left of y = `edge`."""
    return box((0.001, 40, 40), (5, edge + 20, 0), **keys)


def test_proximity_measures_to_the_nearest_point_and_sees_through_walls(bench):
    others = {"long": box((8, 1, 1), (13.9, 0, 0)), "far": box((8, 1, 1), (14.1, 0, 0))}
    others |= {"here": {}, "wall": box((1, 9, 9), (3, 0, 0))}
    [found] = bench.one({"type": "proximity", "rate": 1, "max_range": 10}, others=others)
    assert detections([found]) == [{"here": 1, "long": 1, "wall": 1}]
    assert found.values["size"].tolist() == [[0, 0, 0], [8, 1, 1], [1, 9, 9]]


@pytest.mark.parametrize("volume", [{"box": [2, 2, 2]}, {"sphere": 1}, {"cylinder": [1, 2]}])
def test_a_trigger_detects_what_reaches_into_its_volume_as_it_comes_and_goes(bench, volume):
    others = {
        "ball": person((-2.2, 0, 0), shape={"sphere": 0.5}, motion=moving(1, 0, 0)),
        "dot": person((0, 2.2, 0), motion=moving(0, -1, 0)),
        "corner": person((0.9, 0.9, 0.9)),
        "rim": person((0.9, 0, 0.9)),
        "fog": box((1, 1, 1)),
    }
    sensor = {"type": "trigger", "rate": 1, "volume": volume, "layers": ["people"]}
    found = detections(bench.one(sensor, others=others, duration=5, step=1))
    assert ["ball" in seen for seen in found] == [False, True, True, True, False]
    assert ["dot" in seen for seen in found] == [False, False, True, True, False]
    assert (
        set(found[0])
        == {"box": {"corner", "rim"}, "sphere": set(), "cylinder": {"rim"}}[next(iter(volume))]
    )


def test_output_keeps_object_and_shape_and_multiplies_the_strength_down_a_chain(bench):
    targets = [[0, y, 0] for y in (-0.3, -0.2, -0.1, 0.3)]
    crate = person(
        (10, 0, 0),
        shape={"box": [1, 2, 3]},
        los_targets=targets,
        signatures={"sonar": {"base": 0.08}},
    )
    sensors = {
        "a_second": SIGHT | {"input": "first"},
        "first": SIGHT,
        "near": {"type": "signature", "parent": "guard", "rate": 1, "domain": "sonar"},
    }
    entities = {"guard": {}, "crate": crate, "screen": screen(0.05), "unsensed": person((3, -3, 0))}
    found = bench.run(entities, sensors)
    assert detections(found["first"]) == [{"crate": 8 * 0.75}]
    assert detections(found["a_second"]) == [{"crate": 8 * 0.75**2}]
    assert found["a_second"].size.tolist() == [[[1, 2, 3]]]


@pytest.mark.parametrize(
    ("shape", "visible"),
    [
        ({"box": [1, 1, 1]}, 0.75),
        ({"sphere": 0.5}, 27 / 32),
        ({"cylinder": [0.5, 1]}, 2 / 3 + math.sqrt(3) / (4 * math.pi)),
    ],
)
def test_random_points_fill_the_shape(bench, shape, visible):
    # Seen from far away, the screen hides the part beyond half of the radius.
    entities = {
        "guard": {"pose": {"xyz": [-5000, 0, 0]}},
        "p": person((6, 0, 0), shape=shape),
        "s": screen(0.25),
    }
    found = detections(sight(bench, entities, {"max_range": 9000}, duration=3, rays=4000))
    strengths = [seen["p"] for seen in found]
    assert len(set(strengths)) == 3
    assert np.mean(strengths) == pytest.approx(
        visible, abs=5 * math.sqrt(visible * (1 - visible) / 12_000)
    )


def test_the_ray_count_sets_the_steps_of_visibility_and_a_window_smooths_even_one_ray(bench):
    entities = {"p": person((10, 0, 0), shape={"sphere": 1}), "s": screen(0)}

    def scores(**keys):
        return np.array(
            [seen.get("p", 0) for seen in detections(sight(bench, entities, rate=100, **keys))]
        )

    single = scores(rays=1)
    assert set(single) == {0, 1}
    assert set(scores(rays=3) * 3) == {0, 1, 2, 3}
    expected = [single[max(0, n - 9) : n + 1].mean() for n in range(100)]
    assert np.allclose(scores(rays=1, window=10), expected)


def test_targets_ride_on_links_and_targets_only_ignores_the_rest(bench):
    rover = person((10, 0, 0), urdf="rover.urdf", joints={"turret_joint": {"velocity": math.pi}})
    rover["los_targets"] = [{"link": "eye", "xyz": [0, 2, 0]}, [0, -1, 0.1]]
    entities = {"rover": rover, "plain": person((3, -3, 0)), "s": screen(0.5)}
    assert detections(sight(bench, entities, duration=2, targets_only=True)) == [
        {"rover": 0.5},
        {"rover": 1},
    ]
    assert set(detections(sight(bench, entities))[0]) == {"rover", "plain"}


def test_only_blocking_layers_block_and_the_threshold_decides(bench):
    entities = {
        "p": person((10, 0, 0), los_targets=[[0, 1, 0], [0, -1, 0]]),
        "glass": screen(0, layer="glass"),
    }
    assert detections(sight(bench, entities, layers=["people"])) == [{"p": 1}]
    assert detections(sight(bench, entities, threshold=0.5)) == [{"p": 0.5}]
    assert detections(sight(bench, entities, threshold=0.51)) == [{}]


@pytest.mark.parametrize("motion", [None, moving(0, 0, 0)])
def test_neither_housing_nor_object_blocks_but_what_is_inside_the_object_does(bench, motion):
    keys = {"motion": motion} if motion else {}
    entities = {
        "guard": box((1, 1, 1), **keys),
        "cage": person(
            (10, 0, 0), shape={"box": [4, 4, 4]}, los_targets=[[1, 1, 0], [1, -1, 0]], **keys
        ),
        "inside": box((0.1, 1, 1), (10, 1, 0), **keys),
        "here": person((0, 0, 0)),
        "on_floor": person((0, -5, -1)),
        "floor": box((40, 40, 1), (0, 0, -1.5)),
    }
    assert detections(sight(bench, entities)) == [{"cage": 0.5, "here": 1, "on_floor": 1}]


@pytest.mark.parametrize(
    ("limit", "xyz"),
    [
        ({"distance": {"max": 20}}, lambda share: (20 * share, 0, 0)),
        (
            {"horizontal": {"max_deg": 60}},
            lambda share: (math.cos(share * math.pi / 3), -math.sin(share * math.pi / 3), 5),
        ),
        (
            {"vertical": {"max_deg": 30}},
            lambda share: (0, math.cos(share * math.pi / 6), -math.sin(share * math.pi / 6)),
        ),
    ],
    ids=["distance", "horizontal", "vertical"],
)
@pytest.mark.parametrize(
    ("falloff", "scales"),
    [
        ({}, (1, 1)),
        ({"falloff": "linear"}, (0.75, 0.25)),
        ({"falloff": [[0, 1], [0.5, 1], [1, 0.2]]}, (1, 0.6)),
    ],
    ids=["step", "linear", "curve"],
)
def test_limits_scale_visibility_and_end_it(bench, limit, xyz, falloff, scales):
    entities = {name: person(xyz(share)) for name, share in (("a", 0.25), ("b", 0.75), ("c", 1.01))}
    [found] = detections(
        sight(bench, entities, **{key: value | falloff for key, value in limit.items()})
    )
    assert found == pytest.approx(dict(zip("ab", scales, strict=True)))


def test_a_new_signal_is_tested_at_once_and_all_at_each_pulse(bench):
    entities = {
        "leaving": person((10, -0.3, 0), motion=moving(0, 2, 0)),  # behind the screen from 0.15 s
        "coming": person((0, -53.5, 0), motion=moving(0, 10, 0)),  # in range from 0.35 s
        "s": screen(0),
    }
    found = sight(bench, entities, {"rate": 10, "latency": {"mean": 0.013}}, duration=1.5)
    assert (found.stamp / 1e6).tolist() == [0, 13, 413, 1000]
    assert found.sequence.tolist() == [0, 1, 2, 3]
    assert [set(seen) for seen in detections(found)] == [
        set(),
        {"leaving"},
        {"leaving", "coming"},
        {"coming"},
    ]


def test_an_object_that_returns_starts_a_fresh_average(bench):
    points = [
        {"t": t, "xyz": [x, y, 0]} for t, (x, y) in enumerate(((9, 1), (9, 1), (99, 0), (9, -1)))
    ]
    entities = {
        "p": person((0, 0, 0), motion={"type": "waypoints", "points": points}),
        "s": screen(0),
    }
    assert detections(sight(bench, entities, duration=4, window=5)) == [{}, {}, {}, {"p": 1}]


@pytest.mark.slow
@settings(max_examples=20)
@given(st.floats(0, math.tau), st.floats(-2, 2), st.floats(8, 1e6))
def test_a_turned_moving_box_blocks_exactly_the_lines_through_it(bench, yaw, y, distance):
    wall = {
        "shape": {"box": [1, 2, 2]},
        "pose": {"xyz": [5, y, 0], "rpy": [0, 0, yaw]},
        "motion": moving(0, 0, 0),
    }
    margin = 0.5 * abs(math.sin(yaw)) + abs(math.cos(yaw)) - abs(y)
    [found] = detections(
        sight(bench, {"p": person((distance, 0, 0)), "w": wall}, {"max_range": 2e6})
    )
    assert abs(margin) < 1e-4 or bool(found) == (margin < 0)


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        (
            {"a": SIGHT | {"input": "b"}, "b": SIGHT | {"input": "a"}},
            "sensors.a.input: the inputs form a cycle: a -> b -> a",
        ),
        ({"a": SIGHT | {"input": "a"}}, "cycle: a -> a"),
        (
            {"a": SIGHT | {"input": "neer"}},
            "sensors.a.input: unknown sensor 'neer'; did you mean 'near'?",
        ),
        (
            {"a": SIGHT | {"input": "i"}, "i": {"type": "imu", "parent": "guard", "rate": 1}},
            "'i' does not detect",
        ),
        ({"a": SIGHT | {"threshold": 2}}, "sensors.a.threshold: should be less than or equal to 1"),
        (
            {"a": SIGHT | {"distance": {"max": 1, "falloff": [[1, 0], [0, 1]]}}},
            "distance.falloff: each share",
        ),
        (
            {"a": SIGHT | {"distance": {"max": 1, "falloff": "cubic"}}},
            "is not step, linear or a list",
        ),
    ],
)
def test_errors_name_their_key(bench, sensors, message):
    assert message in bench.error({"guard": {}, "p": person((1, 0, 0))}, {"near": NEAR, **sensors})


def test_an_average_does_not_carry_an_object_past_a_limit(bench):
    entities = {"p": person((1, 0, 0), motion=moving(5, 0, 0))}
    found = sight(bench, entities, duration=4, window=4, distance={"max": 10})
    assert detections(found) == [{"p": 1}, {"p": 1}, {}, {}]


def test_an_object_must_be_in_a_trigger_and_also_in_sight(bench):
    zone = {
        "type": "trigger",
        "parent": "guard",
        "rate": 1,
        "volume": {"sphere": 8},
        "layers": ["people"],
    }
    people = {
        "seen": person((7, -1, 0)),
        "hidden": person((7, 1, 0)),
        "outside": person((9, -1, 0)),
    }
    found = bench.run({"guard": {}, "s": screen(0), **people}, {"near": zone, "sight": SIGHT})
    assert detections(found["near"]) == [{"seen": 1, "hidden": 1}]
    assert detections(found["sight"]) == [{"seen": 1}]
