"""The sensors of a paced, composed run whose captures are large, in a thread of their own.

A scan can take many steps of wall time. Meanwhile the main thread has to step the world and deliver
the small sensors' messages. Only one thread runs Python at a time, so this one gives way.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator

from bm_sensors.messages.topics import Wanted
from bm_sensors.ros.executor import LocalExecutor, Work
from bm_sensors.ros.sensor_node import SensorNode
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Truth

_SWITCH = 0.0005  # seconds that a thread waits for the interpreter; Python's default is 0.005


class BackgroundExecutor(LocalExecutor):
    def __init__(self, nodes: list[SensorNode], history: History, recorded: Wanted) -> None:
        super().__init__(nodes, history, recorded)
        self._changed = threading.Condition()
        self._finished: list[Work] = []
        self._steps_finished = 0
        self._free_until = 0.0  # while the main thread sleeps
        self._closed = False
        self._failure: BaseException | None = None
        self._switch_before = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, truth: Truth) -> None:
        with self._changed:
            self._waiting.append(truth)

    def collect(self, hurry: bool) -> Iterator[Work]:
        with self._changed:
            if self._failure:
                raise self._failure
            finished, self._finished = self._finished, []
            self.steps_done = self._steps_finished
        return iter(finished)

    def wait(self, seconds: float, urgent: bool) -> None:
        with self._changed:
            self._free_until = time.monotonic() + seconds
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._failure or self._steps_finished > self.steps_done, seconds
            )
            self._free_until = 0.0

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()
        sys.setswitchinterval(self._switch_before)
        super().close()

    def _run(self) -> None:
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._closed)
                    truths, self._waiting = self._waiting, []
                self._give_way()
                finished = list(self._work(truths))
                with self._changed:
                    self._finished += finished
                    self._steps_finished = truths[-1].step + 1
                    self._changed.notify_all()
        except _ClosedError:
            return
        except BaseException as error:  # for the main thread to raise
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _give_way(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: time.monotonic() < self._free_until or self._closed)
            if self._closed:
                raise _ClosedError


class _ClosedError(Exception):
    """Abandons a capture, once the run is over."""
