"""The images behind maps and terrain."""

from __future__ import annotations

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.core.errors import file_error
from bm_sensors.formats.text import read_bytes

_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "TIFF", "GIF")
_LONGEST_SIDE = 10_000  # of the largest square image


@dataclass(frozen=True, eq=False)
class Pixels:
    """A decoded image, with its rows from the top.

    `color` is (rows, columns, 1 or 3). `full` is the value that stands for white and for opaque.
    """

    color: Array
    alpha: Array | None
    full: int


def read_image(path: Path, side: int = _LONGEST_SIDE) -> Pixels:
    """Read an image. One with over `side` × `side` pixels is refused before it is decoded."""
    from PIL import Image, UnidentifiedImageError

    too_large = file_error(path, f"the image has more pixels than {side} × {side}; scale it down")
    data = read_bytes(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height > side * side:
                raise too_large
            image.load()
    except UnidentifiedImageError:
        raise file_error(path, "not a PNG, PGM, BMP, JPEG, GIF or TIFF image") from None
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise file_error(path, f"the image is damaged or cut short: {error}") from None
    if image.mode == "F":
        return Pixels(np.asarray(image)[..., None], None, 1)
    if image.mode.startswith("I"):
        return Pixels(np.asarray(image)[..., None], None, 65535)
    if image.mode in ("LA", "PA", "RGBA") or "transparency" in image.info:
        channels = np.asarray(image.convert("RGBA"))
        return Pixels(channels[..., :3], channels[..., 3], 255)
    plain = image.convert("L" if image.mode in ("1", "L") else "RGB")
    return Pixels(np.atleast_3d(np.asarray(plain)), None, 255)
