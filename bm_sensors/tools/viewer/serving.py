"""Starts the viewer for a live run or for a recording, and tells the user where to find it."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bm_sensors.core.process import stop_on_signals
from bm_sensors.core.time import SECOND
from bm_sensors.ros.observer import Observer
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.tools.viewer.server import ViewerServer


@contextmanager
def live_viewer(scenario: Scenario, port: int | None) -> Iterator[Observer]:
    """Serve the viewer of a run until the block ends. The run must be given what this yields."""
    from bm_sensors.tools.viewer.live import LiveViewer

    viewer = LiveViewer(scenario)
    with ViewerServer(port or 0) as server, server.serving(viewer):
        _announce(server)
        if scenario.duration is not None:
            seconds = scenario.duration / SECOND
            print(
                f"The run ends after {seconds:g} s, unless you add --set duration=null.", flush=True
            )
        yield viewer


def play_recording(folder: Path, port: int | None, trust: bool) -> None:
    """Serve the viewer of a recording until a signal ends it."""
    from bm_sensors.recording.reader import Recording
    from bm_sensors.tools.viewer.playback import Playback

    recording = Recording(folder)
    with ViewerServer(port or 0) as server:
        print(f"Reading {folder}", file=sys.stderr)
        playback = Playback(recording, trust)
        if playback.note:
            print(f"note: {playback.note}", file=sys.stderr)
        with stop_on_signals() as stop, server.serving(playback):
            _announce(server)
            print("Ctrl-C ends it.", flush=True)
            while not stop.requested:
                time.sleep(0.1)


def _announce(server: ViewerServer) -> None:
    print(f"Open the viewer in a browser: {server.address}", flush=True)
