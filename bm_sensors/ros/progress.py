"""The line on a terminal that says how far a live run has come."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TextIO

from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.observer import Observer, RunControls

_ERASE = "\r\x1b[K"


class ProgressLine(Observer):
    """Rewrites one line of a terminal each second. A pipe, a log or a background job gets none."""

    def __init__(self, stream: TextIO | None) -> None:
        is_terminal = stream and stream.isatty() and os.environ.get("TERM") != "dumb"
        self._terminal = stream if is_terminal else None
        self._is_shown = False

    def attach(self, engine: Engine, controls: RunControls) -> None:
        self._engine = engine
        self._controls = controls

    def report(self, state: str, speed: float) -> None:
        if self._terminal is None or _in_background(self._terminal):
            return
        duration = self._engine.scenario.duration
        time = f"{self._engine.time / SECOND:.1f} s"
        if duration is not None:
            time += f" of {duration / SECOND:g}"
        sensors = self._controls.health()
        delivered = sum(sensor.delivered for sensor in sensors)
        lost = sum(sensor.dropped for sensor in sensors)
        text = f"{time}, {speed:.2f}x, {delivered:,} messages, {lost:,} lost: {state}"
        with suppress(OSError):  # the terminal is gone
            width = os.get_terminal_size(self._terminal.fileno()).columns or 80
            # The cursor goes back to the start, so that a log line takes this one's place.
            print(_ERASE + text[: width - 1], end="\r", file=self._terminal, flush=True)
            self._is_shown = True

    def end(self) -> None:
        if self._is_shown:
            with suppress(OSError):
                print(_ERASE, end="", file=self._terminal, flush=True)


def _in_background(terminal: TextIO) -> bool:
    try:
        return os.tcgetpgrp(terminal.fileno()) != os.getpgrp()
    except OSError:  # it is not this process's controlling terminal
        return False
