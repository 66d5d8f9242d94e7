"""Finds the material and texture files that a mesh names."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import unquote

from bm_sensors.formats.locate import in_any_case


def beside(mesh: Path, name: str) -> Path:
    """The file that a mesh names. Exporters write their own machine's paths, so it is also
    sought by its bare name, beside the mesh and where Gazebo's models keep textures."""
    name = name.strip().removeprefix("file://").replace("\\", "/")
    places = [mesh.parent / name, mesh.parent / unquote(name)]
    folders = (mesh.parent, mesh.parent / "textures", mesh.parent.parent / "materials" / "textures")
    for place in (*places, *(folder / places[1].name for folder in folders)):
        found = in_any_case(place)
        if found and found.is_file():
            return found
    return places[1]
