"""Runs conda-forge's Gazebo for the benchmarks, without a window and with software rendering.

Gazebo finds peers by multicast, so it runs in a network namespace that has only loopback, which
takes root or user namespaces.
"""

from __future__ import annotations

import subprocess
from collections.abc import Iterable
from pathlib import Path

import trimesh

SERVER = ("gz", "sim", "-s", "-r", "--headless-rendering")
_SCRIPT = """ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo || exit
    for hook in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$hook"; done
"""


def visuals(folder: Path, parts: Iterable[trimesh.Trimesh]) -> str:
    """Write meshes into `folder`, and return their `<visual>` elements."""
    text = ""
    for index, part in enumerate(parts):
        part.export(folder / f"tile{index}.stl")
        geometry = f"<geometry><mesh><uri>tile{index}.stl</uri></mesh></geometry>"
        text += f'<visual name="tile{index}">{geometry}</visual>'
    return text


def output_of(prefix: Path, folder: Path, script: str, *arguments: object) -> str:
    """Run a shell script in `folder`, with the programs of `prefix`. All it starts ends with it."""
    environment = {"CONDA_PREFIX": str(prefix), "HOME": str(folder), "GZ_IP": "127.0.0.1"}
    environment |= {"PATH": f"{prefix}/bin:/usr/sbin:/usr/bin:/bin", "LIBGL_ALWAYS_SOFTWARE": "1"}
    alone = [
        "unshare",
        "--map-root-user",
        "--net",
        "--pid",
        "--mount-proc",
        "--fork",
        "--kill-child",
    ]
    line = [*alone, "bash", "-c", _SCRIPT + script, "bash", *map(str, arguments)]
    return subprocess.check_output(line, cwd=folder, env=environment, text=True, timeout=1000)
