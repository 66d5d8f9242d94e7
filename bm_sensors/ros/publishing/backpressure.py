"""Holds a topic back while a subscriber on this machine is still working on it.

Even spacing is not enough on a busy machine, where a subscriber can wait many milliseconds for a
processor. DDS does not tell of that, but Linux does. After a few messages in quick succession, the
next waits until no thread of the subscriber's process can run, as its queue is then empty.

A process may also be busy with other things for ever. So it has a budget of processor time for each
message, and saves up a little of that for a hiccup. One that has spent its budget is not waited
for.
"""

from __future__ import annotations

import math
import os
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import psutil

_WINDOW = 4  # messages between two looks at the subscribers; the sensor-data QoS queues 5
_WIDE_WINDOW = 8  # for reliable subscribers, which queue 10 by default
_LONGEST_WAIT = 0.25  # seconds: time enough to take that many
_SAVING = 0.15  # of each budget; less than a paced run can catch up
_MAX_SAVED = 0.1  # seconds
_POLL = 0.0003  # seconds between looks, or this share of the wait so far if that is more:
_POLL_SHARE = 0.25
_FIRST_POLL_SHARE = 0.75  # of the last burst's wait, after which the next is first looked at again
_LONGEST_FIRST_POLL = 0.003
_REFRESH = 1.0  # seconds between searches for the subscribers' processes
_THREAD_COUNT = 17  # its place among the fields of `stat` that follow the name
_AT_WORK = (b"R", b"D")  # a thread that can run, or that waits for memory or a disk
_OPEN_FILES = 128  # at most, of the usual 1,024 that a process may have
_FAST_DDS = b"\x01\x0f"  # how its endpoints' ids begin


class Subscription(NamedTuple):
    """What discovery tells of a subscription. That does not include the depth of its queue."""

    gid: bytes
    reliable: bool


class Backpressure:
    """Decides whether one topic must wait for its subscribers. Times are wall seconds."""

    def __init__(self, subscriptions: Callable[[], list[Subscription]], now: float) -> None:
        self.allows_bursts = False  # whether every subscriber is reliable, and can be watched
        self._subscriptions = subscriptions
        self._processes: dict[int, _Process] = {}
        self._refresh_at = self._poll_at = now
        self._held_since: float | None = None
        self._last_wait = 0.0
        self._unconfirmed = deque([now], _WIDE_WINDOW)  # when those left that may still be queued

    def sent(self, now: float, budget: float) -> None:
        """Count a message, with the processor time that a subscriber may take for it."""
        self._unconfirmed.append(now)
        for process in self._processes.values():
            process.budget += budget

    def delay(self, now: float, burst: bool) -> float:
        """Zero if the next message may leave. Otherwise the seconds until it is worth asking."""
        sent = self._unconfirmed
        if len(sent) < (_WIDE_WINDOW if burst else _WINDOW):
            return 0.0
        if now < self._poll_at:
            return self._poll_at - now
        if now >= self._refresh_at:
            self._find_processes()
            self._refresh_at = now + _REFRESH
        if now - sent[0] >= _LONGEST_WAIT:
            # Only the old ones: a burst may have followed them, after a pause.
            while sent and now - sent[0] >= _LONGEST_WAIT:
                sent.popleft()
        elif any(process.behind(sent[-1]) for process in self._processes.values()):
            pause = self._pause(now, burst)
            self._poll_at = time.monotonic() + pause
            return pause
        else:
            sent.clear()
        for process in self._processes.values():
            process.close_window()
        self._last_wait = 0.0 if self._held_since is None else now - self._held_since
        self._held_since = None
        return 0.0

    def _pause(self, now: float, burst: bool) -> float:
        """The seconds until the next look. Each costs as much as several messages."""
        if self._held_since is not None:
            return max(_POLL, _POLL_SHARE * (now - self._held_since))
        self._held_since = now
        expected = _FIRST_POLL_SHARE * self._last_wait if burst else 0.0
        return max(_POLL, min(expected, _LONGEST_FIRST_POLL))

    def _find_processes(self) -> None:
        subscriptions = self._subscriptions()
        wanted = {_low_bits_of_pid(subscription.gid) for subscription in subscriptions}
        found = [pid for pid in psutil.pids() if pid & 0xFFFF in wanted and pid != os.getpid()]
        self._processes = {pid: self._processes.get(pid) or _Process(pid) for pid in found}
        all_watched = bool(found) and wanted == {pid & 0xFFFF for pid in found}
        self.allows_bursts = all_watched and all(each.reliable for each in subscriptions)


class _Process:
    """A subscriber's process, and the processor time that it may still take."""

    def __init__(self, pid: int) -> None:
        self._threads = _threads_of(pid)
        self._clock = (~pid << 3) | 2  # what clock_getcpuclockid gives, which Python lacks
        self.budget = 0.0  # for the messages of this window
        self._saved = _MAX_SAVED
        self._before: float | None = None  # its processor time when the window began
        self._used: float | None = None  # and at the last look in this window
        self._idle = False

    def behind(self, since: float) -> bool:
        """Whether it has been at work since the topic's last message left, and has time left."""
        with suppress(OSError):  # it has ended, or is not ours to look at
            self._used = time.clock_gettime(self._clock)
            self._before = self._before or self._used
            self._idle = self._threads.were_idle(since)
            return not self._idle and self._used - self._before < self.budget + self._saved
        return False

    def close_window(self) -> None:
        """Charge the window's time. A process that fell idle did keep up, and gets it double."""
        if self._used and self._before:
            free = self.budget * (2 if self._idle else 1)
            self._saved = max(self._saved - max(self._used - self._before - free, 0), 0)
        self._saved = min(self._saved + _SAVING * self.budget, _MAX_SAVED)
        self.budget = 0.0
        self._before = self._used
        self._used = None


class _Threads:
    """A process's threads. All topics share them, as one look serves all that was sent before."""

    def __init__(self, pid: int) -> None:
        self._folder = f"/proc/{pid}/task"
        self._main = f"{self._folder}/{pid}/stat"
        self._others: list[str] = []  # their `stat` files, newest first
        self._count = 0  # of all its threads, when those were listed
        self._idle_at = -math.inf

    def were_idle(self, since: float) -> bool:
        """Whether none could run at some time after `since`. Unless that is known, it looks now."""
        if self._idle_at > since:
            return True
        now = time.monotonic()
        if self._at_work():
            return False
        self._idle_at = now
        return True

    def _at_work(self) -> bool:
        try:
            fields = _stat_file(self._main).fields().split(None, _THREAD_COUNT + 1)
            if fields[0] in _AT_WORK:  # the usual answer, at a tenth of the cost
                return True
            if int(fields[_THREAD_COUNT]) != self._count:
                self._list_threads()
            # A thread of DDS wakes the main one before it sleeps, so the main one also comes last.
            for path in (*self._others, self._main):
                if _stat_file(path).fields().startswith(_AT_WORK):
                    return True
        except OSError:  # a thread has ended, and another may come to have its number
            _stat_file.cache_clear()
            self._count = 0
            raise
        return False

    def _list_threads(self) -> None:
        threads = os.listdir(self._folder)  # noqa: PTH208 (which is slower)
        paths = (f"{self._folder}/{thread}/stat" for thread in reversed(threads))
        self._others = [path for path in paths if path != self._main]
        self._count = len(threads)


class _StatFile:
    """A thread's `stat` file. It stays open, as opening it costs more than reading it."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def fields(self) -> bytes:
        """What follows the thread's name. The first field is its state."""
        return os.pread(self._descriptor, 512, 0).rpartition(b") ")[2]


_threads_of = lru_cache(1024)(_Threads)
_stat_file = lru_cache(_OPEN_FILES)(_StatFile)


def _low_bits_of_pid(gid: bytes) -> int | None:
    """Fast DDS puts the low 16 bits of the process id into each endpoint's id."""
    if not gid.startswith(_FAST_DDS):
        return None
    return int.from_bytes(gid[4:6], "little")
