"""What the viewer costs a run: with no browser, with one, and while a large mesh is fetched.

    python benchmarks/viewer.py

Two engines run the demo in turns of 0.4 s, one of them with a viewer and its server. The ratio is
the median of their CPU times, turn by turn. They serialise their messages but publish none, so a
live run, which also pays for ROS, has a lower ratio. The browser's own time is not counted.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

import numpy as np
from lidar import Row, at_most

from bm_sensors.engine.engine import Engine
from bm_sensors.geometry.appearance import MaterialMesh
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.viewer.assets import Assets, Look
from bm_sensors.tools.viewer.live import LiveViewer
from bm_sensors.tools.viewer.requests import FrameRequest
from bm_sensors.tools.viewer.server import ViewerServer

TURNS, STEPS = 100, 40
IMPORTS = """import time, bm_sensors.cli.main, bm_sensors.scenario.compiler
import bm_sensors.engine.engine, bm_sensors.recording.recorder
began = time.process_time()
import bm_sensors.tools.viewer.live, bm_sensors.tools.viewer.serving
print(time.process_time() - began)"""


class NoControls:
    """The controls of a run that nobody acts on."""

    paused = False

    def health(self) -> list[object]:
        return []

    def watch(self, is_on: bool) -> None:
        pass

    def overhear(self, topics: object) -> list[object]:
        return []


def ratio(is_watched: bool) -> float:
    """Against a run without a viewer. A browser asks for every layer, 20 times a second."""
    scenario = compile_scenario(None, threads=1)
    plain, viewed = (Engine(scenario, codec=codec_in_use()) for _ in range(2))
    viewer = LiveViewer(scenario)
    viewer.attach(viewed, NoControls())
    request = FrameRequest(stage=1, layers=dict.fromkeys(("/scan", "/points", "/sonar"), ""))

    def turn(engine: Engine) -> float:
        began = time.process_time()
        for step in range(STEPS):
            engine.step()
            if engine is viewed and step % 5 == 0:
                viewer.serve("running")
                if is_watched:
                    viewer.frame(request)
        return time.process_time() - began

    ratios = []
    with ViewerServer(0) as server, server.serving(viewer):
        for number in range(TURNS // 4 if is_watched else TURNS):
            order = (plain, viewed) if number % 2 else (viewed, plain)
            seconds = {engine: turn(engine) for engine in order}
            ratios.append(seconds[viewed] / seconds[plain])
    return statistics.median(ratios)


def longest_hold(triangles: int = 2_000_000) -> float:
    """The most CPU time, in ms, for which converting a coloured mesh keeps another thread out."""
    corners = np.arange(3 * triangles).reshape(-1, 3) // 6
    vertices = np.random.default_rng(0).random((triangles // 2, 3))
    assets = Assets()
    colors = np.ones((triangles, 3, 3), np.float32)
    number = assets.number(Look(MaterialMesh(vertices, corners, colors=colors)))
    thread = threading.Thread(target=assets.data, args=(number, None))
    longest, before = 0.0, time.process_time()
    thread.start()
    while thread.is_alive():
        time.sleep(0.001)
        now = time.process_time()
        longest, before = max(longest, now - before), now
    return 1000 * longest


def rows() -> Iterator[Row]:
    line = [sys.executable, "-c", IMPORTS]
    start = min(float(subprocess.check_output(line)) for _ in range(2))
    idle = 100 * (ratio(is_watched=False) - 1)
    yield at_most("Viewer with no browser: cost, %", idle, 2, f"and {1000 * start:.0f} ms once")
    yield Row("Viewer with a browser: cost, %", 100 * (ratio(is_watched=True) - 1), "", True, "")
    yield Row("Viewer: longest hold by 2M triangles, ms", longest_hold(), "", True, "")


if __name__ == "__main__":
    for row in rows():
        print(f"{row.work:44}{row.value:7.2f}  {row.detail}", flush=True)
