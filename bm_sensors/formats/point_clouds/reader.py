"""A point-cloud file as its finite points and their colours."""

from __future__ import annotations

import re
from itertools import takewhile
from pathlib import Path

import numpy as np

from bm_sensors.core.errors import file_error
from bm_sensors.formats.meshes.files import read_limited
from bm_sensors.formats.meshes.ply import read_ply_points
from bm_sensors.formats.point_clouds.pcd import read_pcd
from bm_sensors.formats.recognise import refuse_unsupported
from bm_sensors.geometry.reconstruction.cloud import Cloud

_HEAD_BYTES = 65_536
_FACES = re.compile(rb"\s*element\s+face\s+0*[1-9]")


def is_point_cloud(path: Path) -> bool:
    """Tell whether a file is a PCD, or a PLY that has no faces."""
    if path.suffix.lower() != ".ply" or not path.is_file():
        return path.suffix.lower() == ".pcd"
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"")  # which UTF-16 has
    lines = takewhile(lambda line: line.strip() != b"end_header", head.splitlines())
    return not any(map(_FACES.match, lines))


def read_point_cloud(path: Path) -> Cloud:
    """Read a PCD or PLY file. Points that are NaN or infinite are left out."""
    data = read_limited(path)
    if not data or data.isspace():
        raise file_error(path, "the file is empty")
    if data.startswith(b"version https://git-lfs"):
        raise file_error(path, "this is a Git LFS pointer, not the cloud; run `git lfs pull`")
    if path.suffix.lower() not in (".pcd", ".ply"):
        refuse_unsupported(path)
        raise file_error(path, "a point cloud must be a .pcd or a .ply file")
    if not is_point_cloud(path):
        raise file_error(path, "it has faces, so give it as `shape: {mesh: ...}`")
    with np.errstate(all="ignore"):
        if path.suffix.lower() == ".pcd":
            points, colors = read_pcd(data, path)
        else:
            try:
                points, colors = read_ply_points(data, path)
            except ValueError as error:
                raise file_error(path, f"not a valid .ply file: {error}") from None
    is_finite = np.isfinite(points).all(1)
    if not is_finite.any():
        raise file_error(path, "it has no point with a finite x, y and z")
    # Some mappers write a colour field, and leave it black.
    if colors is not None and colors.any():
        return Cloud(points[is_finite], colors[is_finite])
    return Cloud(points[is_finite], None)
