"""PCL's PCD format: ascii, binary and binary_compressed.

Open3D takes a cut file or a mistyped number for zeros, and says nothing. So the header is checked
here, NumPy reads the plain forms, and Open3D only unpacks the compressed one.
"""

from __future__ import annotations

import io
import re
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.core.errors import file_error
from bm_sensors.formats.text import decode

_DATA = re.compile(rb"^[ \t]*DATA[ \t]+(\w+)[ \t]*(\r\n?|\n|\Z)", re.MULTILINE | re.IGNORECASE)
_HEAD_BYTES = 65_536
_COLORS = ("rgb", "rgba")


def read_pcd(data: bytes, path: Path) -> tuple[Array, Array | None]:
    """Return the points (n, 3) of a PCD file, and their 8-bit colours (n, 3) if it has any."""
    end = _DATA.search(data[:_HEAD_BYTES])
    if end is None or end[1].lower() == b"ascii":
        data = decode(data, path).replace("\r\n", "\n").replace("\r", "\n").encode()
        end = _DATA.search(data[:_HEAD_BYTES])
    if end is None:
        raise file_error(path, "not a PCD file, or cut short: its header has no DATA line")
    layout, count = _layout(data[: end.start()].decode(errors="replace"), path)
    form, body = end[1].lower().decode(), memoryview(data)[end.end() :]
    color = next((name for name in _COLORS if name in (layout.names or ())), None)
    if not count:
        return np.empty((0, 3)), None
    if form == "binary_compressed":
        _check_compressed(body, count * layout.itemsize, path)
        return _unpacked(path, count)
    if form == "ascii":
        rows = _text_rows(body, layout, count, data.count(b"\n", 0, end.end()), path)
    elif form == "binary":
        _check_length(len(body), count * layout.itemsize, path)
        rows = np.frombuffer(body, layout, count)
    else:
        raise file_error(path, f"DATA must be ascii, binary or binary_compressed, not '{form}'")
    points = np.column_stack([rows[axis][:, 0] for axis in "xyz"])
    if color is None or layout[color].itemsize != 4:
        return points, None
    return points, np.ascontiguousarray(rows[color]).view(np.uint8)[:, 2::-1]


def _layout(header: str, path: Path) -> tuple[np.dtype[np.void], int]:
    """The type of one point, and the number of points."""
    lines = [line.partition("#")[0].split() for line in header.splitlines()]
    entries = {words[0].upper(): words[1:] for words in lines if words}
    names = entries.get("FIELDS") or entries.get("COLUMNS") or []
    if not {"x", "y", "z"} <= set(names):
        raise file_error(path, f"its FIELDS need x, y and z, but are '{' '.join(names):.200}'")
    columns = [
        entries.get(key, [usual] * len(names))
        for key, usual in (("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1"))
    ]
    try:
        fields = [
            # PCL calls all padding `_`.
            (f"_{place}" if name == "_" else name, f"<{kind.lower()}{size}", (int(count),))
            for place, (name, kind, size, count) in enumerate(zip(names, *columns, strict=True))
        ]
        layout = np.dtype(fields)
    except (TypeError, ValueError):
        raise file_error(path, "its TYPE, SIZE and COUNT do not describe its FIELDS") from None
    sizes = entries.get("POINTS") or [*entries.get("WIDTH", ["?"]), *entries.get("HEIGHT", [])]
    if not all(size.isdecimal() for size in sizes):
        raise file_error(path, "its header does not give the number of POINTS")
    return layout, int(np.prod([int(size) for size in sizes], dtype=object))


def _check_length(present: int, needed: int, path: Path) -> None:
    if present < needed:
        raise file_error(path, f"cut short: its points need {needed:,} bytes, and have {present:,}")


def _check_compressed(body: memoryview, size: int, path: Path) -> None:
    _check_length(len(body), 8, path)
    packed, unpacked = struct.unpack_from("<II", body)
    _check_length(len(body) - 8, packed, path)
    if unpacked != size:
        cause = f"its header declares {size:,} bytes of points, but they unpack to {unpacked:,}"
        raise file_error(path, cause)


def _unpacked(path: Path, count: int) -> tuple[Array, Array | None]:
    import open3d

    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        name: Any = str(path)  # as Open3D 0.19 needs it
        cloud = open3d.t.io.read_point_cloud(name, format="pcd").point
    if "positions" not in cloud or len(cloud.positions) != count:
        raise file_error(path, "its compressed points are damaged")
    return cloud.positions.numpy(), cloud.colors.numpy() if "colors" in cloud else None


def _text_rows(
    body: memoryview, layout: np.dtype[np.void], count: int, lines_before: int, path: Path
) -> Array:
    """Every number is read as a double, as a survey's text may hold more digits than its SIZE."""
    names = layout.names or ()
    doubles = np.dtype([(name, "<f8", layout[name].shape) for name in names])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an empty body
            rows = np.loadtxt(io.BytesIO(body), doubles, ndmin=1)
    except ValueError:
        line, text = _first_bad_line(body, doubles.itemsize // 8)
        cause = f"a point needs {doubles.itemsize // 8} numbers, but this line is '{text:.80}'"
        raise file_error(path, cause, lines_before + line) from None
    if len(rows) != count:
        what = "cut short: " if len(rows) < count else ""
        raise file_error(path, f"{what}its header declares {count:,} points, not {len(rows):,}")
    result = rows.astype([(n, "<u4" if n in _COLORS else "<f8", layout[n].shape) for n in names])
    for name in set(names) & set(_COLORS):
        # PCL writes the four bytes as a whole number, or did as the float that they spell.
        value = rows[name]
        is_whole = (value >= 0) & (value < 2**32) & (value == np.floor(value))
        result[name] = np.where(is_whole, result[name], value.astype("<f4").view("<u4"))
    return result


def _first_bad_line(body: memoryview, columns: int) -> tuple[int, str]:
    for number, line in enumerate(io.BytesIO(body), 1):
        try:
            if len(list(map(float, line.partition(b"#")[0].split()))) in (0, columns):
                continue
        except ValueError:
            pass
        return number, line.decode().strip()
    return 1, ""
