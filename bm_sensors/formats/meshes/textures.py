"""Decodes a texture's image."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.core.errors import InputError, Problem, file_error
from bm_sensors.formats.meshes.files import MAX_TEXTURE_SIDE, read_limited
from bm_sensors.geometry.appearance import Texture

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "GIF", "PPM", "WEBP", "DDS", "TGA")


class OversizedTextureError(InputError):
    """A texture that is past the limit on size."""


def texture_size(texture: Texture) -> tuple[int, int]:
    """Read a texture's width and height, from its header alone."""
    with _opened(texture) as image:
        return image.size


def texture_levels(texture: Texture, longest_side: int) -> list[Array]:
    """Decode a texture into its mipmap, from at most `longest_side` down to 1 × 1.

    Each level is (rows, columns, 4) of uint8 sRGB, with its rows from the top.
    """
    from PIL.Image import Resampling

    with _opened(texture) as image:
        if image.mode.startswith("I"):
            image = image.convert("I").point(lambda level: level / 257)
        image.draft("RGB", (longest_side, longest_side))  # a large JPEG then decodes smaller
        image.load()
        if image.mode != "RGB":
            image = image.convert("RGB")
    levels = []
    while True:
        if max(image.size) <= longest_side:
            levels.append(np.asarray(image.convert("RGBX")))
        if image.size == (1, 1):
            return levels
        image = image.resize(((image.width + 1) // 2, (image.height + 1) // 2), Resampling.BOX)


@contextmanager
def _opened(texture: Texture) -> Iterator[Image]:
    from PIL import Image, UnidentifiedImageError

    path = texture.file
    data = read_limited(path) if texture.data is None else texture.data
    limit = f"a texture may be at most {MAX_TEXTURE_SIDE} pixels wide and high; scale it down"
    # Pillow's own limit, which only a global sets, is below ours.
    usual_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_TEXTURE_SIDE**2
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if max(image.size) > MAX_TEXTURE_SIDE:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise OversizedTextureError(Problem(limit, path)) from None
    except UnidentifiedImageError:
        raise file_error(path, "a texture must be one of " + ", ".join(_FORMATS)) from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow meets bad data with exceptions of any type.
        raise file_error(path, f"the texture is damaged or cut short: {error}") from None
    finally:
        Image.MAX_IMAGE_PIXELS = usual_limit
