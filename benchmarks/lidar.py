"""Times a moving LiDAR, from truth to encoded message, against a bare Open3D cast of its rays.

    python benchmarks/lidar.py

Each scan's time covers every world step of its sweep, Truth, all ten stages and the CDR bytes of
the cloud and its info. The bare cast of the same rays follows at once, so that both see the same
machine, and the ratio is the median over scans.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import open3d
from warehouse import bare_scene, write_warehouse

from bm_sensors.scenario.compiler import Scenario, compile_scenario
from bm_sensors.wire.codec import codec_in_use
from bm_sensors.wire.sensor_station import SensorStation

SPEED, TURN_RATE, HEIGHT, START, PERIOD = 2.0, 0.02, 1.5, -10.0, 0.1
SCENARIO = f"""
version: 1
entities:
  hall: {{shape: {{mesh: warehouse.ply}}}}
  cart:
    pose: {{xyz: [{START}, 0, {HEIGHT}]}}
    motion: {{type: constant, velocity: [{SPEED}, 0, 0], angular_velocity: [0, 0, {TURN_RATE}]}}
sensors:
  lidar:
    type: lidar
    parent: cart
    rate: {1 / PERIOD}
    horizontal: {{samples: COLUMNS, min_deg: -180, max_deg: 180}}
    vertical: {{samples: BEAMS, min_deg: -22.5, max_deg: 22.5}}
    min_range: 0.3
    max_range: 100
    calibration: {{bias: {{range: 0.005}}}}
    noise: {{range: {{stddev: 0.02}}}}
    quantization: {{range: 0.002}}
    latency: {{mean: 0.005}}
    dropout: {{measurement: {{probability: 0.01}}}}
"""


def rays_of_scan(scan: int, columns: int, beams: int) -> np.ndarray:
    """From the closed form of the cart's circle, independently of the simulator."""
    share = np.arange(columns)[:, None] / columns
    heading = TURN_RATE * PERIOD * (scan + share)
    azimuth, elevation = (
        heading + (share - 0.5) * 2 * np.pi,
        np.radians(np.linspace(-22.5, 22.5, beams)),
    )
    radius = SPEED / TURN_RATE
    origin = (START + radius * np.sin(heading), radius * (1 - np.cos(heading)), HEIGHT)
    direction = (
        np.cos(elevation) * np.cos(azimuth),
        np.cos(elevation) * np.sin(azimuth),
        np.sin(elevation),
    )
    return np.stack(np.broadcast_arrays(*origin, *direction), -1).astype(np.float32).reshape(-1, 6)


def measure(scenario: Scenario, bare: open3d.t.geometry.RaycastingScene, scans: int) -> np.ndarray:
    """Seconds (scans, 2) of the simulator and of the bare cast."""
    codec, world, history = codec_in_use(), scenario.new_world(), scenario.new_history()
    station = SensorStation(scenario, scenario.sensors["lidar"], codec)
    columns, beams = station.device.pipeline.sensor.shape
    seconds = []
    for scan in range(scans + 1):
        rays = open3d.core.Tensor(rays_of_scan(scan, columns, beams))
        began, emissions = time.perf_counter(), []
        while not emissions:
            history.append(world.step())
            emissions = station.advance(history, lambda outlet: False)
        middle = time.perf_counter()
        result = bare.cast_rays(rays, nthreads=scenario.scene.threads)
        seconds.append((middle - began, time.perf_counter() - middle))

        # The comparison is fair only if both cast the same rays.
        cloud = codec.deserialize(emissions[0].data, emissions[0].outlet.type)
        points = cloud.data.reshape(cloud.width, -1)[:, :12].copy().view(np.float32)
        ours, theirs = np.linalg.norm(points, axis=1).mean(), result["t_hit"].numpy().mean()
        if abs(ours - theirs) > 0.05 or cloud.width < 0.98 * len(rays):
            raise SystemExit(f"scan {scan}: mean range {ours:.3f} m, but {theirs:.3f} m bare")
    return np.array(seconds[1:])  # the first scan builds both scenes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scans", type=int, default=60, choices=range(1, 101), metavar="1..100")
    scans = parser.parse_args().scans
    with tempfile.TemporaryDirectory() as folder:
        mesh = write_warehouse(Path(folder, "warehouse.ply"))
        bare = bare_scene(mesh)
        print(f"{len(mesh.faces):,} triangles, medians of {scans} scans")
        print(f"{'LiDAR':>12}{'threads':>9}{'ours, ms':>10}{'bare, ms':>10}{'ratio':>8}")
        for beams, columns, threads in ((64, 1024, 1), (64, 1024, 2), (128, 2048, 1)):
            path = Path(folder, "scenario.yaml")
            path.write_text(SCENARIO.replace("BEAMS", str(beams)).replace("COLUMNS", str(columns)))
            seconds = measure(compile_scenario(path, threads=threads), bare, scans)
            ours, theirs = np.median(seconds, axis=0) * 1000
            ratio = statistics.median(seconds[:, 0] / seconds[:, 1])
            print(f"{f'{beams} x {columns}':>12}{threads:9}{ours:10.1f}{theirs:10.1f}{ratio:8.2f}")


if __name__ == "__main__":
    main()
