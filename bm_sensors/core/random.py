"""Keyed random streams.

A stream belongs to a key such as (seed, sensor, stage, channel) and is made in fixed chunks of
samples. What sample k draws therefore depends on nothing but the key and k.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Array

# Part of what a seed means: changing it changes every recording.
_CHUNK_VALUES = 1024


@dataclass(frozen=True)
class RandomKey:
    parts: tuple[int | str, ...]

    def child(self, *parts: int | str) -> RandomKey:
        return RandomKey(self.parts + parts)

    def generator(self) -> np.random.Generator:
        digest = hashlib.sha256(json.dumps(self.parts).encode()).digest()
        return np.random.Generator(np.random.SFC64(int.from_bytes(digest, "little")))


Draw = Callable[[np.random.Generator, tuple[int, int]], Array]


class Stream:
    """Rows of `width` random values, one row a sample, read in rising order.

    `draw` makes each chunk exactly once and in order, so it may carry state between chunks.
    """

    def __init__(self, key: RandomKey, width: int, draw: Draw) -> None:
        self._key = key
        self._draw = draw
        self._shape = (max(1, _CHUNK_VALUES // width), width)
        self._index = -1
        self._chunk: Array = np.empty(0)

    def take(self, first: int, count: int) -> Array:
        rows = self._shape[0]
        pieces = []
        for index in range(first // rows, (first + count - 1) // rows + 1):
            if index < self._index:
                raise ValueError("a stream is read in rising order")
            while self._index < index:
                self._index += 1
                self._chunk = self._draw(self._key.child(self._index).generator(), self._shape)
            begin = first - index * rows
            pieces.append(self._chunk[max(begin, 0) : begin + count])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
