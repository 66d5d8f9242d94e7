"""Lets a sensor take several steps at once, as most of a small sensor's cost is per step.

The segments of Truth stay as they are, and so do the sensor's bytes.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from bm_sensors.messages.topics import SerializedMessage
from bm_sensors.truth.records import Truth


def joined(truths: Iterable[Truth]) -> Iterator[tuple[range, Truth]]:
    """Consecutive steps as few long ones, each with the numbers of those that it holds."""
    for _, group in groupby(truths, key=lambda truth: (truth.epoch, truth.faults)):
        first, *rest = steps = list(group)
        if rest:
            first = replace(first, segments=tuple(s for step in steps for s in step.segments))
        yield range(first.step, first.step + len(steps)), first


def dealt(
    emissions: Iterable[SerializedMessage], steps: Sequence[Truth]
) -> Iterator[tuple[int, SerializedMessage]]:
    """Each emission, with the index of the first of the steps that ends at or after it."""
    clocks = [truth.clock for truth in steps[:-1]]
    return ((bisect_left(clocks, emission.time), emission) for emission in emissions)
