"""Loads a scene's textures into one array, and samples them at the size that fits a pixel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.core.errors import InputError, setting_error
from bm_sensors.formats.locate import Files
from bm_sensors.formats.meshes.textures import OversizedTextureError, texture_levels, texture_size
from bm_sensors.geometry.appearance import Texture, srgb_to_linear

_LINEAR = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
_ALTERNATE = np.uint32(0x00FF00FF)
_HALF = np.uint32(0x00800080)
_MAX_LEVELS = 16
_MAX_TEXELS = 2**26  # 256 MiB


class TextureSet:
    """Collects the textures that a scene uses, and then loads them within a memory budget.

    One that the scenario names must be readable. One that a mesh names only gets a warning.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self.warnings: list[str] = []
        self.sides: list[float] = []  # by number: the geometric mean of a texture's two, in texels
        self._sizes: dict[Texture, tuple[int, int] | None] = {}
        self._required: dict[str, Texture] = {}
        self._unreadable: list[str] = []  # the reason for each
        self._numbers: dict[Texture | None, int] = {}

    def add(self, texture: Texture) -> None:
        """Add a texture that a mesh or a robot description names."""
        if texture in self._sizes:
            return
        try:
            self._sizes[texture] = texture_size(texture)
            if texture.file not in self._files.read:
                self._files.read.append(texture.file)
        except OversizedTextureError:
            raise
        except InputError as error:
            self._sizes[texture] = None
            self._unreadable.append(str(error))

    def require(self, uri: str, entity: str) -> Texture:
        """Add and return the texture that an entity's `material` names."""
        if uri not in self._required:
            try:
                texture = Texture(self._files.find(uri))
                self._sizes[texture] = texture_size(texture)
            except InputError as error:
                raise setting_error(f"entities.{entity}.material.texture: {error}") from None
            self._required[uri] = texture
        return self._required[uri]

    def size(self, texture: Texture) -> tuple[int, int]:
        """Return the width and height that a texture has in its file."""
        return self._sizes[texture] or (1, 1)

    def number(self, texture: Texture | None) -> int:
        """Return a texture's number in the atlas, or 0, which is white, if it was not loaded."""
        return self._numbers.get(texture, 0)

    def load(self) -> Atlas | None:
        """Decode all that were added. Return None if there are none."""
        if self._unreadable:
            first, *others = dict.fromkeys(self._unreadable)
            more = f", as are those of {len(others)} more textures" if others else ""
            self.warnings.append(f"{first}; its surfaces are shown plain{more}")
        sizes = {texture: size for texture, size in self._sizes.items() if size}
        side = longest = max(map(max, sizes.values()), default=1)
        while sum(w * h * min(side / max(w, h), 1) ** 2 for w, h in sizes.values()) > _MAX_TEXELS:
            side //= 2
        if side < longest:
            self.warnings.append(f"to fit in memory, textures are reduced to {side} pixels a side")
        textures = [[np.full((1, 1, 4), 255, np.uint8)]]
        for texture in sizes:
            try:
                textures.append(texture_levels(texture, side))
                self._numbers[texture] = len(textures) - 1
            except InputError as error:
                if texture in self._required.values():
                    raise
                self.warnings.append(f"{error}; its surfaces are shown plain")
        self.sides = [(levels[0].size / 4) ** 0.5 for levels in textures]
        return Atlas(textures) if len(textures) > 1 else None


class Atlas:
    """Mipmapped textures in one array. `textures` holds what `texture_levels` gives for each."""

    def __init__(self, textures: Sequence[Sequence[Array]]) -> None:
        blocks, rows = [], []
        start = 0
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
        """Return linear colours (3, n), interpolated bilinearly within one mipmap level.

        `footprint` is a pixel's width in texels of the largest level.
        """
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
    """Convert a texture coordinate to 256ths of a texel, from the middle of the border's."""
    place = coordinate - np.floor(coordinate)
    place *= (size << 8).astype(np.float32)
    place += np.float32(128.5)
    return place.astype(np.int32)


def _mix(first: Ints, first_weight: Ints, second: Ints, second_weight: Ints) -> Ints:
    total = first * first_weight
    total += second * second_weight
    total += _HALF
    total >>= 8
    total &= _ALTERNATE
    return total
