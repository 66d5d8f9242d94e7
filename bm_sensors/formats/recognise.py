"""Names the formats of other simulators and tools, which are not read as robots or worlds."""

from __future__ import annotations

import re
from pathlib import Path

from bm_sensors.core.errors import file_error

_READ = (
    "robots and worlds are read from URDF, xacro, SDF and MJCF files, "
    "meshes (STL, OBJ, PLY, COLLADA, glTF), point clouds (PCD, PLY) and occupancy maps (YAML)"
)
_TO_MESH = "export it as a mesh"
_TO_SURFACE = "convert it to PCD or PLY"
_TO_URDF = "convert it to URDF or SDF"
# Each format's name, suffixes, a pattern for the start of its files, and what to do about it.
_FORMATS = (
    ("USD", ".usd .usda .usdc .usdz", rb"#usda |PXR-USDC", _TO_MESH),
    ("point cloud", ".las .laz .e57 .xyz .pts", rb"LASF|ASTM-E57", _TO_SURFACE),
    ("OctoMap", ".bt .ot", rb"# Octomap", _TO_SURFACE),
    ("compiled MuJoCo", ".mjb", None, "give its MJCF file"),
    ("Webots", ".wbt .proto .wbo", rb"#VRML_SIM", _TO_URDF),
    ("VRML or X3D", ".wrl .vrml .x3d", rb"#VRML V|<X3D[\s>]", _TO_MESH),
    ("CoppeliaSim", ".ttt .ttm", None, _TO_URDF),
    ("OpenDRIVE", ".xodr", rb"<OpenDRIVE[\s>]", _TO_MESH),
    ("OpenStreetMap", ".osm", rb"<osm[\s>]", _TO_MESH),
    ("MVSim", "", rb"<mvsim_world[\s>]", _TO_URDF),
    ("Blender", ".blend", rb"BLENDER", _TO_MESH),
    ("FBX", ".fbx", rb"Kaydara FBX", _TO_MESH),
    ("3D Studio", ".3ds .max", None, _TO_MESH),
    ("CAD", ".step .stp .iges .igs .ifc .dxf .dwg .skp .sldprt .sldasm", rb"ISO-10303", _TO_MESH),
    ("Unity or Unreal", ".unity .prefab .umap .uasset", None, _TO_MESH),
    ("ROS launch", "", rb"<launch[\s>]", "give the robot or world that it loads"),
)
_PROLOGUE = re.compile(rb"(\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*", re.DOTALL)
_HEAD_BYTES = 8192


def refuse_unsupported(path: Path) -> None:
    """Raise an InputError that names the file's format, if it is a known one that is not read."""
    head = _head(path)
    if re.match(rb"<(robot|sdf)[\s>]", head) or not head:
        return
    if is_mjcf(path):
        raise file_error(path, "this is MuJoCo's MJCF, so give it as an entity's `mjcf`")
    if re.match(rb"# \.PCD|VERSION \S+\s+FIELDS ", head):
        raise file_error(path, "this is a PCD file, so give it as an entity's `point_cloud`")
    for name, suffixes, signature, remedy in _FORMATS:
        if path.suffix.lower() in suffixes.split() or (signature and re.match(signature, head)):
            raise file_error(path, f"the {name} format is not supported, so {remedy}; {_READ}")


def is_mjcf(path: Path) -> bool:
    """Tell whether a file starts as MuJoCo's MJCF does."""
    return bool(re.match(rb"<mujoco(include)?[\s>/]", _head(path)))


def _head(path: Path) -> bytes:
    """How the file starts, past any XML declaration and comments. Empty if it cannot be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return b""  # its reader gives the cause
    # Without marks and zero bytes, ASCII reads the same in every encoding.
    head = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    return _PROLOGUE.sub(b"", head, count=1)
