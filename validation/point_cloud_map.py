"""Measures how well a point-cloud map gives back the world that it was scanned in.

    python validation/point_cloud_map.py [POINTS]

A hall with a ceiling, a partition with a door, crates and posts is made into maps: by LiDAR scans
along a path, and by random samples. The LiDAR then scans the hall and each map from new places.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

from bm_sensors.simulation import Simulation

BOXES = [  # size and centre
    ((20, 12, 0.2), (0, 0, -0.1)),
    ((20, 12, 0.2), (0, 0, 3.1)),
    *(((20, 0.2, 3), (0, y, 1.5)) for y in (-6.1, 6.1)),
    *(((0.2, 12, 3), (x, 0, 1.5)) for x in (-10.1, 10.1)),
    *(((0.15, 5.5, 3), (3, y, 1.5)) for y in (-3.25, 3.25)),
    *(((1.2, 0.8, 1), (x, 3.5, 0.5)) for x in (-7, -4, 7)),
    *(((0.1, 0.1, 3), (x, -3, 1.5)) for x in (-6, -2, 6)),
]
YAW = 0.4  # so that no wall lies along the grid
NOISE = 0.02  # m
FAN = {"samples": 32, "min_deg": -45, "max_deg": 45}
TURN = np.array([[np.cos(YAW), -np.sin(YAW), 0], [np.sin(YAW), np.cos(YAW), 0], [0, 0, 1]])
HALL = {
    f"box{n}": {"shape": {"box": list(size)}, "pose": {"xyz": list(TURN @ at), "rpy": [0, 0, YAW]}}
    for n, (size, at) in enumerate(BOXES)
}


def scan(world: dict, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ranges (places, rays) of a level LiDAR, and its rays' directions."""
    entities = world | {f"at{n}": {"pose": {"xyz": list(at)}} for n, at in enumerate(places)}
    lidar = {"type": "lidar", "rate": 10, "integration_time": 0, "max_range": 60, "vertical": FAN}
    lidar["horizontal"] = {"samples": 720, "min_deg": -180, "max_deg": 179.5}
    sensors = {f"s{n:03}": lidar | {"parent": f"at{n}"} for n in range(len(places))}
    scans = Simulation({"version": 1, "entities": entities, "sensors": sensors}).advance(0.05)
    azimuth, elevation = np.meshgrid(
        np.radians(np.arange(-180, 180, 0.5)), np.radians(np.linspace(-45, 45, 32)), indexing="ij"
    )
    level = np.cos(elevation)
    rays = np.stack((level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)), -1)
    ranges = [each.values["range"].ravel() for each in sorted(scans, key=lambda s: s.sensor)]
    return np.array(ranges, float), rays.reshape(-1, 3)


def maps(count: int) -> dict[str, np.ndarray]:
    """Return each map's points, by how it was made."""
    random = np.random.default_rng(0)
    path = [(x, y, 0.6) for x in np.arange(-8.5, 9, 1.6) for y in (-4.5, 0.2, 5)] @ TURN.T
    ranges, rays = scan(HALL, path)
    noisy = ranges + random.normal(0, NOISE, ranges.shape)
    scanned = (path[:, None] + noisy[..., None] * rays).reshape(-1, 3)
    strays = random.uniform((-12, -10, -1), (12, 10, 4), (500, 3))
    boxes = [trimesh.creation.box(size).apply_translation(at) for size, at in BOXES]
    samples = trimesh.sample.sample_surface(trimesh.util.concatenate(boxes), count, seed=0)[0]
    samples = samples[(np.abs(samples - (0, 0, 1.5)) < (10.001, 6.001, 1.501)).all(1)] @ TURN.T
    cubes = np.unique(np.floor(scanned / 0.2), axis=0, return_index=True)[1]
    return {
        "scans with 2 cm of noise, and strays": np.vstack((scanned, strays)),
        "those scans, one point in each 0.2 m cube": scanned[cubes],
        "exact random samples": samples,
    }


def main(count: int) -> None:
    """Print each map's range errors, and the share of rays that leave the closed hall."""
    places = np.array([(-7.7, 1, 0.4), (-3, -1.5, 1), (1, 2, 0.25), (6, 0.7, 0.5)]) @ TURN.T
    true, _ = scan(HALL, places)
    for name, points in maps(count).items():
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "map.pcd")
            header = f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {len(points)}\nDATA binary\n"
            file.write_bytes(header.encode() + points.astype("<f4").tobytes())
            start = time.process_time()
            ranges, _ = scan({"map": {"point_cloud": str(file)}}, places)
            seconds = time.process_time() - start
        errors = np.abs(ranges - true)
        median, most = np.percentile(np.minimum(errors, 99), (50, 90))
        print(
            f"{name}: {len(points):,} points, {seconds:.1f} s; "
            f"median error {median * 1000:.1f} mm, "
            f"90 % within {most * 1000:.0f} mm, bias {np.median(ranges - true) * 1000:.1f} mm, "
            f"{np.mean(ranges < true - 0.3):.2%} end over 0.3 m early, "
            f"{np.mean(ranges > true + 0.3):.2%} late, "
            f"{np.isinf(ranges).sum()} of {ranges.size} leak"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
