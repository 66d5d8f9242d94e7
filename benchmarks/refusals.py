"""How long `bm-sensors check` takes to refuse input that is past a limit, in 1 GB of address space.

python benchmarks/refusals.py
"""

from __future__ import annotations

import json
import resource
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

CAP = 10**9
ROBOT = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="a"/>{}</robot>'
FILES = {
    "aliases.yaml": "a0: &a0 [0]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
    "nested.yaml": "[" * 100_000,
    "nested.urdf": ROBOT.format("<a>" * 100_000 + "</a>" * 100_000),
    "elements.urdf": ROBOT.format("<a/>" * 4_000_000),
    "entities.urdf": '<!DOCTYPE r [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]>' + ROBOT.format("&b;"),
    "includes.urdf": ROBOT.format('<xacro:include filename="includes.urdf"/>'),
    "includes.sdf": '<sdf><model name="m"><include><uri>includes.sdf</uri></include></model></sdf>',
}
SPARSE = {"large.yaml": 2**30, "large.urdf": 2**30, "large.stl": 2**32, "large.csv": 2**32}
FAN = {"samples": 4096, "min_deg": -80, "max_deg": 80}
SENSORS = {
    "message rate": {"type": "imu", "rate": 1e7},
    "rays a scan": {"type": "lidar", "rate": 1, "horizontal": FAN, "vertical": FAN},
    "rays a second": {"type": "lidar", "rate": 100_000, "horizontal": FAN},
    "pixels": {"type": "camera", "rate": 1, "width": 16384, "height": 16384},
    "pixels a second": {"type": "camera", "rate": 100_000},
}


def scenarios(folder: Path) -> Iterator[tuple[str, Path]]:
    for name, text in FILES.items():
        (folder / name).write_text(text)
    triangles = 20_100_000
    (folder / "triangles.stl").write_bytes(bytes(80) + struct.pack("<I", triangles))
    sizes = SPARSE | {"triangles.stl": 84 + 50 * triangles}
    for name, size in sizes.items():
        with (folder / name).open("ab") as file:
            file.truncate(size)

    def written(entity: dict, **top: object) -> Path:
        path = folder / "scenario.json"
        path.write_text(json.dumps({"version": 1, "entities": {"e": entity}, **top}))
        return path

    for name in (*FILES, *sizes):
        kind = name.rpartition(".")[2]
        holders = {"stl": {"shape": {"mesh": name}}}
        holders["csv"] = {"motion": {"type": "trajectory", "file": name}}
        yield name, folder / name if kind == "yaml" else written(holders.get(kind, {kind: name}))
    for name, sensor in SENSORS.items():
        yield name, written({}, sensors={"s": {"parent": "e", **sensor}})


def measure() -> dict[str, tuple[float, str]]:
    """The wall-clock seconds of each refusal, start-up included, and what it said."""

    def capped() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, path in scenarios(Path(folder)):
            line, began = [sys.executable, "-m", "bm_sensors.cli", "check", path], time.monotonic()
            done = subprocess.run(line, capture_output=True, text=True, preexec_fn=capped)
            if done.returncode != 2:
                raise SystemExit(f"{name} was not refused: {done.stderr[-2000:]}")
            results[name] = time.monotonic() - began, done.stderr.strip().replace(f"{folder}/", "")
    return results


if __name__ == "__main__":
    for name, (seconds, said) in measure().items():
        print(f"{name:18}{seconds:5.2f} s  {said[:160]}")
