"""The dropout stage.

Bursts follow Gilbert's two-state chain. For a share p lost in runs of mean length L, a loss is
followed by another with probability 1 − 1/L, and a success by a loss with p / (L·(1 − p)).
"""

from __future__ import annotations

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.random import RandomKey, Stream, many_events
from bm_sensors.core.time import nanoseconds
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel
from bm_sensors.pipeline.settings import DropoutSettings, LossSettings


def loses_any(settings: LossSettings | None) -> bool:
    """Return whether these settings can lose anything."""
    return settings is not None and bool(
        settings.probability or settings.every or settings.schedule
    )


class Dropout:
    """Decides which of `width` items a capture are lost: its packet, or each of its values.

    Rays follow one another in one sequence. Each of a channel's `members` has its own, with an
    item at every capture.
    """

    def __init__(
        self,
        settings: LossSettings,
        width: int,
        key: RandomKey,
        members: tuple[str, ...] | None = None,
    ) -> None:
        self._settings = settings
        self._width = width
        self._by_member = members is not None
        self._windows = [(nanoseconds(begin), nanoseconds(end)) for begin, end in settings.schedule]
        self._stream = Stream(key, width, self._draw, members)
        self._in_burst: Bools | None = None

    @staticmethod
    def of_packets(settings: DropoutSettings, key: RandomKey) -> Dropout | None:
        """Return the dropout of whole measurements, if there is any."""
        if loses_any(settings):
            return Dropout(settings, 1, key.child("packet"))
        return None

    @staticmethod
    def of_values(
        settings: DropoutSettings, channels: tuple[Channel, ...], key: RandomKey
    ) -> Dropout | None:
        """Return the dropout of single rays, members or readings, if there is any."""
        if settings.measurement is None or not loses_any(settings.measurement):
            return None
        members = channels[0].members
        width = max(channel.rays for channel in channels) if members is None else len(members)
        return Dropout(settings.measurement, width, key.child("measurement"), members)

    def lost(self, captures: Captures) -> Bools:
        """Return which items are lost, as (captures, width)."""
        count, every = len(captures.start), self._settings.every
        if self._settings.probability:
            lost = self._stream.take(captures.first, count)
        else:
            lost = np.zeros((count, self._width), bool)
        if every:
            run = 1 if self._by_member else self._width
            numbers = captures.first * run + np.arange(count * run).reshape(count, run)
            lost = lost | (numbers % every == every - 1)
        for begin, end in self._windows:
            lost = lost | ((begin <= captures.start) & (captures.start < end))[:, None]
        return lost

    @staticmethod
    def erase(values: Floats, lost: Bools) -> Floats:
        """Return a copy of a channel's rows with NaN for what is `lost`."""
        erased = values.copy()
        if lost.shape == values.shape:
            erased.put(lost.ravel().nonzero()[0], np.nan)
        else:
            np.copyto(erased, np.nan, where=lost)
        return erased

    def _draw(self, generator: np.random.Generator, shape: tuple[int, int]) -> Bools:
        share, length = self._settings.probability, self._settings.burst_length
        if length is None and self._width > 1 and not self._by_member:
            return many_events(generator, shape, share)
        chance = generator.random(shape, dtype=np.float32)
        if length is None:
            return chance < share
        if not self._by_member:
            chance = chance.reshape(-1, 1)
        # Most draws keep the state as it was. The rest decide it, whatever it was.
        starts = chance < share / (length * (1 - share))
        stays = chance < 1 - 1 / length
        if self._in_burst is None:
            starts[0] = chance[0] < share
        else:
            starts[0] = np.where(self._in_burst, stays[0], starts[0])
        deciding = np.where(starts | ~stays, np.arange(len(chance))[:, None], 0)
        lost: Bools = np.take_along_axis(starts, np.maximum.accumulate(deciding), 0)
        self._in_burst = lost[-1]
        return lost.reshape(shape)
