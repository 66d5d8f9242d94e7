"""`min_clearance`: the least distance between surfaces, by entity and by class."""

import re

import pytest
from scenarios import box, drive

from bm_sensors.core.errors import InputError
from bm_sensors.recording.offline import record
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.evaluate.checks import evaluate_folder

# A cube of 0.4 m that drives along x at 1 m/s.
CART = box((0.4, 0.4, 0.4), (0, 0, 0.2), motion=drive((0, 1, 0), max_acceleration=100))
POST = {"class": "pole"}


def recorded(bench, entities, limits, **top):
    evaluate = {"cart": {"min_clearance": limits}}
    path = bench.write({"cart": CART} | entities, evaluate=evaluate, duration=1, step=0.25, **top)
    record(compile_scenario(path, threads=1), bench.folder / "out")
    return bench.folder / "out"


def outcomes(folder, *sets):
    """By target, whether it passed, the distance, and the other link."""
    found = {}
    for check in evaluate_folder(folder, None, list(sets)).checks[1:]:
        distance, other = re.match(r"(\S+) m between \S+ and (\S+)", check.finding).groups()
        found[check.name.removeprefix("clearance from ")] = check.passed, float(distance), other
    return found


@pytest.mark.slow
def test_the_least_distance_is_between_surfaces_and_may_fall_within_a_step(bench):
    entities = {
        "near": box((0.1, 0.1, 1), (0.6, 0.55, 0.5), **POST),
        "far": box((0.1, 0.1, 1), (0.6, -1, 0.5), **POST),
        # It crosses the cart's path, and is 0.5 m above its top at 0.6 s.
        "ball": {"shape": {"sphere": 0.1}, "pose": {"xyz": [0.6, -3, 1]}}
        | {"motion": {"type": "constant", "velocity": [0, 5, 0]}},
    }
    out = recorded(bench, entities, {"pole": 0.4, "far": 0.4, "ball": 0.4})
    assert outcomes(out) == {
        "pole": (False, 0.3, "near/near"),
        "far": (True, 0.75, "far/far"),
        "ball": (True, pytest.approx(0.5, abs=0.002), "ball/ball"),
    }
    assert outcomes(out, "evaluate.cart.min_clearance.pole=0.29")["pole"][0]
    with pytest.raises(InputError, match="did not measure this clearance"):
        outcomes(out, "evaluate.cart.min_clearance.near=0.1")


def test_what_it_carries_counts_as_its_own_and_its_floor_is_no_obstacle(bench):
    entities = {
        "boom": box((0.1, 1, 0.1), (0, 0.5, 0.3), parent="cart"),
        "hall": box((9, 9, 0.1), (0, 0, -0.05)),
        "wall": box((9, 0.2, 2), (0, 1.35, 1), parent="hall"),
    }
    assert outcomes(recorded(bench, entities, {"hall": 0.2})) == {"hall": (True, 0.25, "wall/wall")}


def test_an_entity_counts_only_while_it_is_there_and_a_touch_is_no_clearance(bench):
    timeline = [
        {"t": 0.25, "delete": "gone"},
        {"t": 0.5, "spawn": "late", "entity": box((0.1, 0.1, 1), (1.5, 0, 0.5), **POST)},
    ]
    entities = {
        "gone": box((0.1, 0.1, 1), (0.9, 0, 0.5), **POST),
        "man": {"person": True, "pose": {"xyz": [0.2, 1, 0]}}
        | {"motion": {"type": "constant", "velocity": [0, -2, 0]}},
    }
    entities["cart"] = CART | {"motion": {"type": "constant", "velocity": [1, 0, 0]}}
    out = recorded(bench, entities, {"gone": 0.1, "pole": 0.1, "person": 0.1}, timeline=timeline)
    assert outcomes(out) == {
        "gone": (True, 0.4, "gone/gone"),
        "pole": (True, 0.25, "late/late"),
        "person": (False, 0, "man/man"),
    }


def test_a_limit_that_found_nothing_to_measure_fails(bench):
    out = recorded(bench, {"floor": box((9, 9, 0.1), (0, 0, -0.05))}, {"floor": 0.1})
    assert evaluate_folder(out, None, []).failures == 1


@pytest.mark.parametrize(
    ("subject", "target", "cause"),
    [("cart", "persn", "person"), ("cart", "cart", "others"), ("point", "p", "no shape")],
)
def test_a_limit_that_could_not_fail_is_refused(bench, subject, target, cause):
    entities = {"cart": CART, "p": {"person": True}, "point": {}}
    assert cause in bench.error(entities, evaluate={subject: {"min_clearance": {target: 1}}})
