"""Cuts a thread's large casts into slices, as Open3D keeps every other thread waiting."""

from __future__ import annotations

import threading
from collections.abc import Callable

import numpy as np

from bm_sensors.core.arrays import Array, Floats

_SLICE = 4097  # rays: under a millisecond, and just enough to be shared among cores
_thread = threading.local()


def give_way_with(pause: Callable[[], None]) -> None:
    """From now on, the calling thread calls `pause` before each slice."""
    _thread.pause = pause


def in_slices(cast: Callable[[Floats], list[Array]], rays: Floats) -> list[Array]:
    """`cast(rays)`, whose results have a row for each ray."""
    if (pause := getattr(_thread, "pause", None)) is None or not len(rays):
        return cast(rays)
    results: list[Array] = []
    for first in range(0, len(rays), _SLICE):
        pause()
        parts = cast(rays[first : first + _SLICE])
        results = results or [np.empty((len(rays), *p.shape[1:]), p.dtype) for p in parts]
        for result, part in zip(results, parts, strict=True):
            result[first : first + _SLICE] = part
    return results
