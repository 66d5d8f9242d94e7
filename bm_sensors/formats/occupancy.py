"""Occupancy maps, as Nav2's map server loads them: a YAML file and an image.

A pixel's darkness, from 0 to 1, is occupied from `occupied_thresh` up and free from `free_thresh`
down. In between it is unknown, or in `scale` mode a cost, which is no obstacle. In `raw` mode its
value is a percentage, and unknown above 100. A pixel that is not opaque is unknown.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.core.errors import file_error, setting_error, unknown
from bm_sensors.core.resources import expand_home
from bm_sensors.formats.images import Pixels, read_image
from bm_sensors.formats.yaml_file import bounded, read_yaml

OCCUPIED, UNKNOWN, FREE = 0, 205, 254  # the greys that Nav2 saves
_MODES = ("trinary", "scale", "raw")
_IMAGES = (".pgm", ".png", ".bmp", ".jpg", ".jpeg")


@dataclass(frozen=True, eq=False)
class Occupancy:
    """An occupancy grid, whose cells are `OCCUPIED`, `UNKNOWN` or `FREE`."""

    cells: Array  # uint8 (rows, columns), rows rising along y
    resolution: float  # a cell's side, m
    origin: tuple[float, float, float]  # x, y and yaw of the first cell's outer corner
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()


def read_occupancy(path: Path) -> Occupancy:
    """Read a map from its YAML file and the image that the file names."""
    if path.suffix.lower() in _IMAGES:
        raise file_error(path, "this is a map's image; give its YAML file, which holds the scale")
    document = read_yaml(path)
    data = document.data
    with document.locating():
        if not isinstance(data, dict):
            raise setting_error("a map is a mapping with image, resolution and origin")
        for key in ("image", "resolution", "origin"):
            if data.get(key) in (None, ""):
                raise setting_error(f"a map needs the key '{key}'")
        resolution = bounded(data["resolution"], 1e-4, 1e4, "resolution")
        origin = _origin(data["origin"])
        occupied = bounded(data.get("occupied_thresh", 0.65), 0, 1, "occupied_thresh")
        free = bounded(data.get("free_thresh", 0.196), 0, 1, "free_thresh")
        if free > occupied:
            raise setting_error("should not be above occupied_thresh", "free_thresh")
        mode = str(data.get("mode") or "trinary").lower()
        if mode not in _MODES:
            raise setting_error(unknown("mode", mode, _MODES), "mode")
        negate = str(data.get("negate", 0)).lower()
        if negate not in ("0", "1", "false", "true"):
            raise setting_error(f"should be 0 or 1, not '{negate:.40}'", "negate")
        image, warnings = _find_image(str(data["image"]), path)
    cells = _classify(read_image(image), mode, negate in ("1", "true"), free, occupied)
    return Occupancy(cells[::-1], resolution, origin, (path, image), warnings)


def write_occupancy(path: Path, grid: Occupancy) -> Path:
    """Write the YAML file and, beside it, the image, whose path is returned."""
    image = path.with_suffix(".pgm")
    rows, columns = grid.cells.shape
    origin = ", ".join(f"{value:.6f}" for value in grid.origin)
    text = (
        f"image: {json.dumps(image.name, ensure_ascii=False)}\nmode: trinary\n"
        f"resolution: {np.format_float_positional(grid.resolution, trim='0')}\n"
        f"origin: [{origin}]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        image.write_bytes(b"P5\n%d %d\n255\n" % (columns, rows) + grid.cells[::-1].tobytes())
        path.write_text(text, encoding="utf-8", errors="surrogateescape")
    except OSError as error:
        raise file_error(path, f"cannot be written: {error.strerror}") from None
    return image


def _origin(value: Any) -> tuple[float, float, float]:
    if not isinstance(value, list) or len(value) != 3:
        raise setting_error("should be [x, y, yaw], with decimal points", "origin")
    # Map savers write this yaw when they are given an all-zero quaternion.
    if str(value[2]).lower().lstrip("-.") == "nan":
        value = [*value[:2], 0]
    x, y, yaw = (bounded(item, -1e9, 1e9, "origin", index) for index, item in enumerate(value))
    return x, y, yaw


def _find_image(written: str, path: Path) -> tuple[Path, tuple[str, ...]]:
    """Find a map's image, and warn if it is not where the file says.

    Maps are often copied with the absolute path that they were saved under.
    """
    named = path.parent / expand_home(written)
    beside = path.parent / PureWindowsPath(written).name
    try:
        if named.exists():
            return named, ()
        if beside.is_file():
            return beside, (f"{path}: there is no {written}, so {beside.name} beside it is used",)
    except OSError as error:
        raise setting_error(f"cannot be read: {error.strerror}", "image") from None
    raise setting_error(f"there is no file {named}", "image")


def _classify(pixels: Pixels, mode: str, negate: bool, free: float, occupied: float) -> Array:
    """Every possible sum of the channels is classified once, and the pixels look theirs up."""
    color, full = pixels.color, pixels.full
    if color.dtype.kind == "f":
        color, full = np.rint(np.nan_to_num(color).clip(0, 1) * 65535).astype(np.uint16), 65535
    white = full * color.shape[2]
    shade = np.arange(white + 1) / white
    if mode == "raw":
        percent = np.rint(shade * 255)
        table = np.select((percent > 100, percent >= 100 * occupied), (UNKNOWN, OCCUPIED), FREE)
    else:
        darkness = shade if negate else shade[::-1]
        between = FREE if mode == "scale" else UNKNOWN
        table = np.select((darkness >= occupied, darkness <= free), (OCCUPIED, FREE), between)
    cells: Array = table.astype(np.uint8)[color.clip(0, full).sum(2, dtype=np.uint16)]
    if pixels.alpha is not None:
        cells[pixels.alpha < pixels.full] = UNKNOWN
    return cells
