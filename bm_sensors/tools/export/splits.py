"""Divides a dataset into training and validation, so that no view is in both."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from bm_sensors.core.time import SECOND

Split = Literal["train", "val", "gap"]

DEFAULT_SHARE = 0.2
_GAP = SECOND  # before the validation frames, but at most a tenth of the recording


def split_runs(seeds: Sequence[int | None], share: float) -> list[Split]:
    """Return the split of each of several runs, which have these seeds.

    Runs of one seed have the same scenery and motion, so they stay together, unless all have one
    seed. Validation takes evenly spaced ones, which cover a grid better than the last would.
    """
    groups: Sequence[int | None] = seeds if len(set(seeds)) > 1 else range(len(seeds))
    distinct = list(dict.fromkeys(groups))
    count = _count(len(distinct), share)
    chosen = {distinct[(2 * n + 1) * len(distinct) // (2 * count)] for n in range(count)}
    return ["val" if group in chosen else "train" for group in groups]


def split_times(times: Collection[int], share: float) -> Callable[[int], Split]:
    """Return the split of a frame of one recording, by its time among those of all frames.

    Validation takes the end. The frames just before that look like it, and so are in neither.
    """
    rising = sorted(set(times))
    count = _count(len(rising), share)
    if not count:
        return lambda time: "train"
    first = rising[-count]
    gap = min(_GAP, (rising[-1] - rising[0]) // 10)
    last = max(first - gap, rising[0])

    def split(time: int) -> Split:
        if time >= first:
            return "val"
        return "train" if time <= last else "gap"

    return split


def _count(total: int, share: float) -> int:
    """How many go to validation: at least one, unless none is wanted, and never all."""
    if not share:
        return 0
    return min(max(round(total * share), 1), total - 1)
