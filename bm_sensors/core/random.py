"""Keyed random streams.

A stream belongs to a key such as (seed, sensor, stage, channel) and is made in fixed chunks of
samples. What sample k draws therefore depends on nothing but the key and k.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import NormalDist
from typing import cast

import numpy as np

from bm_sensors.core.arrays import Array, Bools, Floats, Ints

# Part of what a seed means: changing it changes every recording.
_CHUNK_VALUES = 1024
_SEEDED_AT_ONCE = 8
_ROWS_AT_ONCE = 16  # that a stream of small scans draws while its code is in the cache
_ALL = slice(None)


@dataclass(frozen=True)
class RandomKey:
    """The name of a random stream, such as (seed, sensor, stage, channel)."""

    parts: tuple[int | str, ...]

    def child(self, *parts: int | str) -> RandomKey:
        """Return the key of an independent stream, named by further parts."""
        return RandomKey(self.parts + parts)

    def digest(self) -> int:
        """Hash the key to an integer that is the same in every process."""
        return int.from_bytes(hashlib.sha256(json.dumps(self.parts).encode()).digest(), "little")

    def generator(self) -> np.random.Generator:
        """Make a generator that starts at the beginning of this key's stream."""
        # NumPy would split the integer into the same words, but slowly.
        seed = self.digest()
        words = np.frombuffer(seed.to_bytes((seed.bit_length() + 31) // 32 * 4, "little"), "<u4")
        return np.random.Generator(np.random.SFC64(words))


class ChunkGenerators:
    """The generators of a key's numbered chunks, which are asked for in rising order."""

    def __init__(self, key: RandomKey) -> None:
        self._key = key
        self._seeded: dict[int, np.random.Generator] = {}

    def pop(self, index: int) -> np.random.Generator:
        """Return a generator at the beginning of this chunk's stream."""
        if index not in self._seeded:
            # After a scan has emptied the caches, the first seeding costs as much as ten more.
            ahead = range(index, index + min(index + 1, _SEEDED_AT_ONCE))
            self._seeded = {number: self._key.child(number).generator() for number in ahead}
        return self._seeded.pop(index)


class Lanes:
    """A stream for each of many named members, such as targets, all drawn at once.

    Each is SplitMix64, seeded by the key and the member's name, so no member affects another. One
    NumPy generator apiece would cost more than the rays to a thousand targets.
    """

    def __init__(self, key: RandomKey, members: tuple[str, ...]) -> None:
        self._seeds = _scramble(_name_hashes(members) ^ np.uint64(key.digest() % 2**64))

    def uniform(self, first: int | Ints, count: int, which: Ints | slice = _ALL) -> Floats:
        """Draw `count` values in [0, 1) for the members `which`, as (count, members).

        `first` is the index of the first draw in a member's stream, and may differ by member.
        """
        numbers = (np.arange(1, count + 1)[:, None] + first).astype(np.uint64)
        bits = _scramble(self._seeds[which] + numbers * np.uint64(0x9E3779B97F4A7C15))
        draws: Floats = (bits >> np.uint64(11)) * 2.0**-53
        return draws


@lru_cache(maxsize=16)
def _name_hashes(names: tuple[str, ...]) -> Array:
    return np.array([RandomKey((name,)).digest() % 2**64 for name in names], np.uint64)


def _scramble(x: Array) -> Array:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    scrambled: Array = x ^ (x >> np.uint64(31))
    return scrambled


@dataclass(frozen=True)
class _LaneRows:
    """The two methods of a generator that the stages use, with a lane for each column."""

    lanes: Lanes
    first: int

    def random(self, shape: tuple[int, int], dtype: object = None) -> Floats:
        return self.lanes.uniform(self.first, shape[0])

    def standard_normal(self, shape: tuple[int, int], dtype: object = None) -> Floats:
        u = self.lanes.uniform(2 * self.first, 2 * shape[0])
        normal: Floats = np.sqrt(-2 * np.log1p(-u[::2])) * np.cos(2 * np.pi * u[1::2])  # Box-Muller
        return normal


Draw = Callable[[np.random.Generator, tuple[int, int]], Array]


class Stream:
    """Rows of `width` random values, one row a sample, read in rising order.

    `draw` makes each chunk exactly once and in order, so it may carry state between chunks. With
    `members`, each column belongs to one of them and does not depend on the others. `rows`
    fixes a chunk's length, which otherwise follows from the width.
    """

    def __init__(
        self,
        key: RandomKey,
        width: int,
        draw: Draw,
        members: tuple[str, ...] | None = None,
        rows: int | None = None,
    ) -> None:
        self._lanes = None if members is None else Lanes(key, members)
        self._generators = ChunkGenerators(key)
        self._draw = draw
        self._shape = (rows or max(1, _CHUNK_VALUES // max(width, 1)), width)
        # A batch is the chunks that are drawn in one go.
        self._chunks = 1 if width > _CHUNK_VALUES else max(1, _ROWS_AT_ONCE // self._shape[0])
        self._rows = self._chunks * self._shape[0]
        self._index = -1
        self._batch: Array = np.empty(0)

    def take(self, first: int, count: int) -> Array:
        """Return the rows of `count` samples, from sample number `first` on."""
        return self.take_at_least(first, count)[:count]

    def take_at_least(self, first: int, count: int) -> Array:
        """Return those rows, and the further ones that were drawn along with them."""
        rows = self._rows
        begin = first - self._index * rows
        if begin >= 0 and begin + count <= rows:
            return self._batch[begin:]
        pieces = []
        for index in range(first // rows, (first + count - 1) // rows + 1):
            if index < self._index:
                raise ValueError("a stream is read in rising order")
            while self._index < index:
                self._index += 1
                self._batch = self._draw_batch()
            pieces.append(self._batch[max(first - index * rows, 0) :])
        if len(pieces) == 1:
            return pieces[0]
        return np.concatenate(pieces)

    def _draw_batch(self) -> Array:
        numbers = range(self._index * self._chunks, (self._index + 1) * self._chunks)
        chunks = [self._draw(self._generator(number), self._shape) for number in numbers]
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def _generator(self, chunk: int) -> np.random.Generator:
        if self._lanes is not None:
            return cast(np.random.Generator, _LaneRows(self._lanes, chunk * self._shape[0]))
        return self._generators.pop(chunk)


_LEVELS = 2**16


@cache
def _quantiles() -> Floats:
    inverse = NormalDist().inv_cdf
    lower = np.array([inverse((level + 0.5) / _LEVELS) for level in range(_LEVELS // 2)])
    levels: Floats = np.concatenate((lower, -lower)) / np.sqrt(np.mean(lower**2))
    return levels.astype(np.float32)


def many_normals(generator: np.random.Generator, shape: tuple[int, int]) -> Floats:
    """Draw float32 standard normals for every ray, at a quarter of NumPy's cost.

    They come from 65,536 equally likely values, of which the largest is 4.3.
    """
    count = math.prod(shape)
    levels = generator.bit_generator.random_raw((count + 3) // 4).view(np.uint16)[:count]
    return _quantiles().take(levels, mode="wrap").reshape(shape)


def many_events(generator: np.random.Generator, shape: tuple[int, int], chance: float) -> Bools:
    """Draw independent events that each have the probability `chance`.

    Rare ones are placed by drawing the gaps between them, which is faster.
    """
    if not 0 < chance < 0.1:
        return generator.random(shape, dtype=np.float32) < chance
    events = np.zeros(math.prod(shape), bool)
    last = -1.0
    while last < len(events):
        gaps = generator.standard_exponential(int(len(events) * chance * 1.1) + 16)
        gaps = np.minimum(gaps / max(-math.log1p(-chance), 1e-30), len(events))
        places = last + (np.floor(gaps) + 1).cumsum()
        events[places[: places.searchsorted(len(events))].astype(np.intp)] = True
        last = places[-1]
    return events.reshape(shape)
