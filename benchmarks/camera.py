"""Times a moving 640 × 480 camera, from truth to encoded messages, against a bare Open3D cast.

    python benchmarks/camera.py

A frame's time covers its world steps, Truth, all ten stages and the CDR bytes of every message. The
bare cast of the same rays follows at once, on one thread like the camera's, and the ratio is the
median over frames. Times are CPU times.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import open3d
from PIL import Image
from warehouse import bare_scene, write_warehouse

from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.history import History

SPEED, HEIGHT, START, RATE, FOCAL = 2.0, 1.5, -20.0, 30, 320
HEADLINE = "colour and depth"
LABELS = ["depth", "semantic", "instance", "boxes_2d", "boxes_3d", "poses"]
NOISE = {"photon_noise": {"read_noise": 5}, "depth_noise": {"proportional": 0.01}}
# By name, the camera's further keys and the hall's material.
CASES = {
    HEADLINE: ({}, {}),
    "depth alone": ({"outputs": ["depth"]}, {}),
    "with all labels": ({"ground_truth": LABELS}, {}),
    "with photon and depth noise": (NOISE, {}),
    "with every pixel textured": ({}, {"texture": "grain.png", "texture_size": 4}),
    "with shadows": ({"shadows": True}, {}),
}


class Result(NamedTuple):
    ours: float  # seconds a frame
    bare: float
    ratio: float


def rays_of_frame(frame: int) -> np.ndarray:
    """From the closed form of the cart's line, independently of the simulator."""
    left, up = (319.5 - np.arange(640)) / FOCAL, (239.5 - np.arange(480))[:, None] / FOCAL
    fields = (START + SPEED * frame / RATE, 0, HEIGHT, 1, left, up)
    return np.stack(np.broadcast_arrays(*fields), -1).astype(np.float32)


def measure(path: Path, bare: open3d.t.geometry.RaycastingScene, frames: int) -> Result:
    scenario, codec = compile_scenario(path, threads=1), codec_in_use()
    engine, history = Engine(scenario, codec=codec), History(scenario.lookback)
    camera, seconds = engine.sensors["cam"], []
    for frame in range(frames + 1):
        rays = open3d.core.Tensor(rays_of_frame(frame))
        began, output = time.process_time(), None
        while not output:
            history.append(truth := engine.world.step())
            steps = range(truth.step, truth.step + 1)
            output = camera.advance(history, steps, lambda spec: not spec.on_request)
        middle = time.process_time()
        result = bare.cast_rays(rays, nthreads=1)
        seconds.append((middle - began, time.process_time() - middle))

        # The comparison is fair only if both cast the same rays.
        [depth] = (e for e in output.messages if e.spec.topic == "cam/depth")
        ours = codec.deserialize(depth.data, depth.spec.type).data.view(np.float32).mean()
        if not abs(ours - (theirs := result["t_hit"].numpy().mean())) < 0.02:
            raise SystemExit(f"frame {frame}: mean depth {ours:.3f} m, but {theirs:.3f} m bare")
    ours, theirs = np.array(seconds[1:]).T  # the first frame builds both scenes
    return Result(*(float(np.median(values)) for values in (ours, theirs, ours / theirs)))


def run(frames: int = 30, cases: Iterable[str] = CASES) -> dict[str, Result]:
    results = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bare = bare_scene(write_warehouse(folder / "warehouse.ply"))
        grain = np.random.default_rng(0).integers(0, 256, (1024, 1024, 3), np.uint8)
        Image.fromarray(grain).save(folder / "grain.png")
        motion = {"type": "constant", "velocity": [SPEED, 0, 0]}
        cart = {"pose": {"xyz": [START, 0, HEIGHT]}, "motion": motion}
        camera = {"type": "camera", "parent": "cart", "rate": RATE, "outputs": ["color", "depth"]}
        for case in cases:
            keys, material = CASES[case]
            hall = {"shape": {"mesh": "warehouse.ply"}, "material": material}
            scenario = {"entities": {"hall": hall, "cart": cart}, "sensors": {"cam": camera | keys}}
            (folder / "scenario.yaml").write_text(json.dumps({"version": 1, **scenario}))
            results[case] = measure(folder / "scenario.yaml", bare, frames)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=30, choices=range(1, 301), metavar="1..300")
    results = run(parser.parse_args().frames)
    print(f"{'640 x 480':30}{'ours, ms':>10}{'bare, ms':>10}{'ratio':>8}")
    for case, (ours, bare, ratio) in results.items():
        print(f"{case:30}{ours * 1000:10.1f}{bare * 1000:10.1f}{ratio:8.2f}")


if __name__ == "__main__":
    main()
