"""Nothing that happens in a run shows in the length of what is sealed."""

import math
import os
from collections import defaultdict

import pytest
from engines import serialized
from hypothesis import given
from hypothesis import strategies as st
from scenarios import PLACE, ROOT, box, busy_world, drive, every_sensor, wall

from bm_sensors.messages.codec import CDR
from bm_sensors.messages.padding import Padding, unpad
from bm_sensors.scenario.compiler import compile_scenario

pytestmark = pytest.mark.requirement("SENSOR-002")
MESSAGES = st.lists(st.binary(max_size=60).map(CDR.__add__), max_size=20)


@given(MESSAGES)
def test_events_come_out_whole_and_in_order_in_batches_of_one_length(events):
    padding, received = Padding(100), []
    for time, event in enumerate(events):
        padding.keep(time, event)
    assert padding.batch(-1) == []
    for _ in range(len(events) + 1):
        padded = padding.fill(padding.batch(math.inf))
        assert len(padded) == 100
        received += unpad(padded)
    assert received == events


def test_a_message_that_is_too_long_is_compressed_before_the_length_grows():
    padding, regular, random = Padding(200), CDR + b"contact" * 100, CDR + os.urandom(700)
    assert padding.fill([CDR]).startswith(CDR + bytes(100))
    padded = padding.fill([regular])
    assert (len(padded), unpad(padded), padding.outgrown) == (200, [regular], False)
    padded = padding.fill([random])
    assert (unpad(padded), padding.outgrown) == ([random], True)
    assert len(padding.fill([CDR])) == len(padded)


def privileged_lengths(path, steps):
    """By outlet, the lengths of its messages."""
    lengths = defaultdict(set)
    for spec, _, data in serialized(compile_scenario(path), steps):
        if spec.privileged:
            lengths[spec].add(len(data))
    return lengths


def assert_all_fit(lengths, varying):
    assert {spec.topic for spec, seen in lengths.items() if len(seen) > 1} >= varying
    for spec, seen in lengths.items():
        assert max(seen) + 8 <= spec.sealed_length, spec.topic


def test_a_crash_fits_the_length_of_truth(bench):
    robot = box((0.4, 0.4, 0.1)) | {"motion": drive((0, 2, 0))}
    path = bench.write({"r": robot, "partition": wall(0.5)}, step=0.05)
    assert_all_fit(privileged_lengths(path, 30), {"truth/state"})


def test_a_pile_of_boxes_fits_the_length_of_truth(bench):
    entities = {"floor": box((9, 9, 1), (0, 0, -0.5))}
    for i in range(5):
        falling = {"mass": 1, "motion": {"type": "dynamics"}}
        entities[f"b{i}"] = box((0.3, 0.3, 0.3), (0.02 * i, 0, 0.16 + 0.31 * i)) | falling
    sensors = {f"s{name}": {"type": "contact", "parent": name, "rate": 10} for name in entities}
    assert_all_fit(privileged_lengths(bench.write(entities, sensors), 40), {"truth/state"})


def test_every_sensor_fits_its_length(bench):
    path = bench.write(busy_world(), every_sensor(), georeference=PLACE, step=0.1)
    assert_all_fit(privileged_lengths(path, 12), {"truth/state"})


@pytest.mark.parametrize("name", ["patrol", "docking"])
def test_the_perception_examples_fit_their_lengths(name):
    lengths = privileged_lengths(ROOT / "config" / f"{name}.yaml", 40)
    assert any(spec.topic.endswith("/markers") for spec in lengths)
    assert_all_fit(lengths, set())
