"""What all mesh readers share: the limits on size, and finding the files that a mesh names.

Each limit is checked before it costs memory.
"""

from __future__ import annotations

from pathlib import Path
from urllib.parse import unquote

from bm_sensors.core.errors import file_error
from bm_sensors.formats.locate import in_any_case
from bm_sensors.formats.text import read_bytes

MAX_MEGABYTES = 1000  # less than a binary STL with too many triangles
MAX_TRIANGLES = 20_000_000
MAX_PARTS = 50_000  # nodes and pieces of one file, counting each use
MAX_TEXTURE_SIDE = 16_384


def read_limited(path: Path) -> bytes:
    """Read a mesh, or a file that it names, if it is within the limit on size."""
    return read_bytes(path, MAX_MEGABYTES)


def check_size(path: Path, triangles: int, parts: int = 1) -> None:
    """Refuse a mesh that has too many triangles or parts."""
    if triangles > MAX_TRIANGLES:
        cause = f"it has more than {MAX_TRIANGLES:,} triangles, the limit for one mesh"
        raise file_error(path, cause + "; simplify it, or split it into several files")
    if parts > MAX_PARTS:
        raise file_error(path, f"it places more than {MAX_PARTS:,} parts; join them")


def referenced_file(mesh: Path, name: str) -> Path:
    """Find a material, texture or buffer file that a mesh names.

    Exporters write their own machine's paths, so the file is also sought by its bare name, beside
    the mesh and where Gazebo's models keep textures. The result need not exist.
    """
    name = name.strip().removeprefix("file://").replace("\\", "/")
    places = [mesh.parent / name, mesh.parent / unquote(name)]
    folders = (mesh.parent, mesh.parent / "textures", mesh.parent.parent / "materials" / "textures")
    for place in dict.fromkeys((*places, *(folder / places[1].name for folder in folders))):
        found = in_any_case(place)
        if found and found.is_file():
            return found
    return places[1]
