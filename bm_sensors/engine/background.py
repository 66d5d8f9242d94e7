"""Runs the sensors with large captures in a thread of their own, for a run that is paced.

A scan can take many steps of wall time. Meanwhile the main thread has to step the world and deliver
the small sensors' messages on time. Only one thread runs Python at a time, and small casts and all
of Open3D's keep the interpreter's lock. So these sensors cast in short slices, and begin a slice
only while the main thread sleeps.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence

from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.executors import LocalExecutor, SensorExecutor
from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.engine.steps import StepOutput
from bm_sensors.truth.records import Truth


class BackgroundExecutor(SensorExecutor):
    """A sensor executor whose thread works while the caller is in `wait`. Close it after the run.

    It takes over the standalone sensors of `engine` that `is_large` chooses, by
    `Engine.rebuild_sensors`.
    """

    def __init__(self, engine: Engine, is_large: Callable[[SensorRunner], bool]) -> None:
        self.names = frozenset(s.name for s in engine.standalone_sensors() if is_large(s))
        self._is_large = is_large
        self.steps_done = 0
        sensors = engine.rebuild_sensors(self.names, self._wait_for_turn)
        self._worker = LocalExecutor(sensors, engine.scenario.lookback, engine.wants)
        self._thread = threading.Thread(target=self._work, daemon=True)
        # The condition guards everything below it.
        self._changed = threading.Condition()
        self._waiting: list[Truth] = []
        self._outputs: list[StepOutput] = []
        self._steps_finished = 0
        self._turn_ends = 0.0  # when the main thread will wake
        self._closed = False
        self._failure: BaseException | None = None

    def submit(self, truth: Truth) -> None:
        with self._changed:
            self._waiting.append(truth)
        if self._thread.ident is None:
            self._thread.start()

    def collect(self, flush: bool) -> list[StepOutput]:
        """Return what the thread has finished, or raise the error that ended it."""
        with self._changed:
            if self._failure:
                raise self._failure
            outputs = self._outputs
            self._outputs = []
            self.steps_done = self._steps_finished
        return outputs

    def wait(self, seconds: float, urgent: bool) -> None:
        """Let the thread work for `seconds`, or until it has finished some steps."""
        with self._changed:
            self._turn_ends = time.monotonic() + seconds
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._failure or self._steps_finished > self.steps_done, seconds
            )
            self._turn_ends = 0.0

    def has_undelivered(self) -> bool:
        return self._worker.has_undelivered()

    def follow(self, changeover: Changeover, offered: Sequence[SensorRunner]) -> list[SensorRunner]:
        """Drop the removed sensors, and take the offered ones that `is_large` chooses."""
        large = [sensor for sensor in offered if self._is_large(sensor)]
        for sensor in large:
            changeover.slice_casts(sensor, self._wait_for_turn)
        self._worker.follow(changeover, large)
        return [sensor for sensor in offered if sensor not in large]

    def close(self) -> None:
        """End the thread, and abandon the capture that it is working on."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._thread.ident is not None:
            self._thread.join()

    def _work(self) -> None:
        try:
            while True:
                self._work_on_waiting_steps()
        except _ClosedError:
            return
        except BaseException as error:  # for the main thread to raise
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _work_on_waiting_steps(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            truths = self._waiting
            self._waiting = []
        self._wait_for_turn()
        for truth in truths:
            self._worker.submit(truth)
        outputs = list(self._worker.collect(flush=True))
        with self._changed:
            self._outputs += outputs
            self._steps_finished = self._worker.steps_done
            self._changed.notify_all()

    def _wait_for_turn(self) -> None:
        if self._thread.ident is None:
            return  # the main thread is still preparing the sensors
        with self._changed:
            self._changed.wait_for(lambda: time.monotonic() < self._turn_ends or self._closed)
            if self._closed:
                raise _ClosedError


class _ClosedError(Exception):
    """Abandons a capture, once the run is over."""
