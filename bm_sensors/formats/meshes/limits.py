"""The largest meshes and textures that are read. Each is checked before it costs memory."""

from __future__ import annotations

from pathlib import Path

from bm_sensors.core.errors import file_error
from bm_sensors.formats.text import read_bytes

MAX_MEGABYTES = 1000  # less than a binary STL with too many triangles
MAX_TRIANGLES = 20_000_000
MAX_PARTS = 50_000  # nodes and pieces of one file, counting each use
MAX_TEXTURE_SIDE = 16_384


def read_limited(path: Path) -> bytes:
    """A mesh, or a file that it names."""
    return read_bytes(path, MAX_MEGABYTES)


def check_size(path: Path, triangles: int, parts: int = 1) -> None:
    if triangles > MAX_TRIANGLES:
        cause = f"it has more than {MAX_TRIANGLES:,} triangles, the limit for one mesh"
        raise file_error(path, cause + "; simplify it, or split it into several files")
    if parts > MAX_PARTS:
        raise file_error(path, f"it places more than {MAX_PARTS:,} parts; join them")
