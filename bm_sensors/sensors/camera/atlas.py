"""All of a scene's textures in one array, sampled bilinearly at the size that fits a pixel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.geometry.appearance import srgb_to_linear

_LINEAR = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
_ALTERNATE = np.uint32(0x00FF00FF)
_HALF = np.uint32(0x00800080)
_MAX_LEVELS = 16


class Atlas:
    """`textures` holds each one's levels, as `texture_levels` gives them."""

    def __init__(self, textures: Sequence[Sequence[Array]]) -> None:
        blocks, rows, start = [], [], 0
        for levels in textures:
            for level in levels:
                # A border of the opposite edge lets the four neighbours be read without wrapping.
                texels = np.ascontiguousarray(level[::-1]).view("<u4")[..., 0]
                blocks.append(np.pad(texels, 1, "wrap").ravel())
                rows.append((start, level.shape[1], level.shape[0]))
                start += len(blocks[-1])
            rows += rows[-1:] * (_MAX_LEVELS - len(levels))
        self._texels = np.concatenate(blocks)
        self._start, self._width, self._height = np.array(rows, np.int32).T.copy()

    def sample(self, texture: Ints, u: Floats, v: Floats, footprint: Floats) -> Floats:
        """Linear colours (3, n). `footprint` is a pixel's width in texels of the largest level."""
        # A float32's exponent is its logarithm, rounded down.
        level = (footprint * np.float32(1.2)).view(np.int32) >> 23
        level -= 127
        row = (level.clip(0, _MAX_LEVELS - 1) + texture * _MAX_LEVELS).astype(np.intp)
        width = self._width.take(row)
        x, y = _fixed_point(u, width), _fixed_point(v, self._height.take(row))
        width += 2
        first = (self._start.take(row) + (y >> 8) * width + (x >> 8)).astype(np.intp)
        right, up = (x & 255).view(np.uint32), (y & 255).view(np.uint32)
        left, down = 256 - right, 256 - up
        corners = [
            texels.take(places, mode="clip")
            for places in (first, first + width)
            for texels in (self._texels, self._texels[1:])
        ]
        mixed = []
        for shift in (0, 8):  # red with blue, then green: two channels share each product
            a, b, c, d = ((corner >> shift if shift else corner) & _ALTERNATE for corner in corners)
            mixed.append(_mix(_mix(a, left, b, right), down, _mix(c, left, d, right), up))
        codes = np.empty((3, len(first)), np.intp)
        codes[0], codes[1], codes[2] = mixed[0] & 255, mixed[1] & 255, mixed[0] >> 16
        return _LINEAR.take(codes, mode="clip")


def _fixed_point(coordinate: Floats, size: Ints) -> Ints:
    """In 256ths of a texel, from the middle of the border's."""
    place = coordinate - np.floor(coordinate)
    place *= (size << 8).astype(np.float32)
    place += np.float32(128.5)
    return place.astype(np.int32)


def _mix(first: Ints, its_weight: Ints, second: Ints, other_weight: Ints) -> Ints:
    total = first * its_weight
    total += second * other_weight
    total += _HALF
    total >>= 8
    total &= _ALTERNATE
    return total
