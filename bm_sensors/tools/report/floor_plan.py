"""The scene from above, cut at about chest height as an architect's plan is.

The cut takes roofs, ceilings and lintels away, and shows what it passes through in a dark shade.
Faces are painted from the lowest up, which is exact for level ones and close for the rest.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.recording.scenery import Scenery

_CUT = 1.5  # m above the lowest path
_LOWEST_CEILING = 0.3
_PIXELS = 1800  # along the longer side
_BACKGROUND = (246, 247, 249)
_LIGHT = np.array((-0.4, 0.5, 0.77))


@dataclass(frozen=True)
class View:
    """The rectangle of the world's xy plane that a map shows, in metres."""

    left: float
    right: float
    bottom: float
    top: float

    @property
    def width(self) -> float:
        """The extent along x."""
        return self.right - self.left

    @property
    def height(self) -> float:
        """The extent along y."""
        return self.top - self.bottom


@dataclass(frozen=True)
class CutHeights:
    """The heights of the floor that the paths are on and of the plan's cut, in metres."""

    floor: float
    cut: float


def choose_view(scenery: Scenery | None, visited: Floats) -> View:
    """Choose a view that holds all of `visited` (n, 3) and the scenery near it.

    The extent of the ground itself is ignored.
    """
    points = visited[:, :2]
    if scenery is not None and len(scenery.triangles):
        corners = scenery.vertices[scenery.triangles]
        low, high = np.full((2, len(scenery.entity), 3), [[[np.inf]], [[-np.inf]]])
        np.minimum.at(low, scenery.shape, corners.min(1))
        np.maximum.at(high, scenery.shape, corners.max(1))
        size = high - low
        upright = size[:, 2] > 0.02 * size[:, :2].min(1)
        shown = upright if upright.any() or len(points) else np.isfinite(size[:, 0])
        low, high = low[shown, :2], high[shown, :2]
        if len(points):
            reach = max(15.0, float(np.ptp(points, axis=0).max()))
            limits = points.min(0) - reach, points.max(0) + reach
            near = ((high >= limits[0]) & (low <= limits[1])).all(1)
            low, high = low[near].clip(*limits), high[near].clip(*limits)
        points = np.vstack((points, low, high))
    if not len(points):
        points = np.zeros((1, 2))
    centre, span = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0)
    span = span + max(0.06 * span.max(), 0.5)
    half = np.maximum(span, (1.25 * span[1], 0.4 * span[0])) / 2  # a shape that suits a page
    (left, bottom), (right, top) = (centre - half).tolist(), (centre + half).tolist()
    return View(left, right, bottom, top)


def choose_cut(scenery: Scenery, paths: Floats) -> CutHeights:
    """Choose the cut. It is lower where a ceiling covers a quarter or more of `paths` (n, 3)."""
    corners = scenery.vertices[scenery.triangles]
    bottom, top = corners[..., 2].min(), corners[..., 2].max()
    if len(paths):
        base = paths[:, 2].min()
    elif bottom <= 0 <= top:
        base = 0.0
    else:
        base = bottom
    if bottom >= base + _CUT:
        return CutHeights(float(bottom), float(bottom + top) / 2 + 1e-3)
    heights = corners[..., 2].min(1)
    above = ~scenery.moves[scenery.shape] & (heights > base + _LOWEST_CEILING)
    above &= heights < base + _CUT
    flat, heights = corners[above, :, :2], heights[above]
    headroom = []
    low, high = flat.min(1), flat.max(1)
    for point in paths[:: len(paths) // 32 + 1, :2]:
        near = ((low <= point) & (point <= high)).all(1)
        a = flat[near] - point
        b = np.roll(a, 1, axis=1)
        sides = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
        inside = ((sides >= 0).all(1) | (sides <= 0).all(1)) & sides.any(1)
        headroom.append((heights[near][inside] - 0.01).min(initial=base + _CUT))
    cut = sorted(headroom)[len(headroom) // 4] if headroom else base + _CUT
    return CutHeights(float(base), float(cut))


def paint_plan(scenery: Scenery, view: View, level: CutHeights) -> Array:
    """Paint the floor plan of `view` as an RGB image, top row first."""
    scale = _PIXELS / max(view.width, view.height)
    cut = level.cut
    size = (round(view.width * scale), round(view.height * scale))
    corners = scenery.vertices[scenery.triangles]
    normal = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normal /= np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-300)
    corners[..., :2] = (corners[..., :2] - (view.left, view.top)) * (scale, -scale)
    low, high = corners.min(1), corners.max(1)
    seen = (low[:, 2] < cut) & (high[:, :2] >= 0).all(1) & (low[:, :2] <= size).all(1)
    crossing = seen & (high[:, 2] >= cut)

    # Looking into a solid that was cut open, one sees the back of its underside.
    interior = np.isin(scenery.shape, scenery.shape[crossing]) & (normal[:, 2] < -1e-6)
    height = np.minimum(corners[..., 2], cut).mean(1)
    # That of a wall sunk into the floor is lifted into view, unless the floor is part of it.
    floors = (normal[:, 2] > 0.5) & (height < level.floor + 0.05)
    sunk = interior & ~np.isin(scenery.shape, scenery.shape[floors])
    height = np.where(sunk, np.maximum(height, level.floor), height) + 1e-3 * interior
    own = 255 * scenery.color[scenery.shape].clip(0, 1)
    lit = own * (0.72 + 0.28 * np.abs(normal @ _LIGHT) / _LIGHT[2])[:, None]
    dark = own * (88 / np.maximum(own.max(1, keepdims=True), 88))
    colors = np.where(interior[:, None], dark, 0.72 * lit + 0.28 * 255).clip(0, 255)

    faces = Image.new("I", size, -1)
    draw = ImageDraw.Draw(faces)
    painted = np.flatnonzero(seen & (np.abs(normal[:, 2]) > 1e-6))
    for row in painted[np.argsort(height[painted], kind="stable")].tolist():
        outline = _below(corners[row], cut)[0] if crossing[row] else corners[row, :, :2]
        draw.polygon(_pixels(outline), fill=row)
    face = np.asarray(faces)  # -1, where there is none, picks the entries appended here
    image = np.vstack((colors, _BACKGROUND)).astype(np.float32)[face]
    standing = np.where(interior, cut, height)
    lowest = standing[painted].min(initial=cut)
    image *= _relief(np.append(standing - lowest, 0).astype(np.float32)[face])[..., None]

    picture = Image.fromarray(image.astype(np.uint8))
    draw = ImageDraw.Draw(picture)
    for row in np.flatnonzero(crossing).tolist():  # thin and open surfaces have only this outline
        draw.line(_pixels(_below(corners[row], cut)[1]), tuple(map(int, dark[row])), 3)
    return np.asarray(picture)


def _below(triangle: Floats, cut: float) -> tuple[Floats, Floats]:
    """The outline of the part below the cut, and the two points where its edges meet the cut."""
    outline, section, corners = [], [], triangle.tolist()
    for (x, y, z), (u, v, w) in zip(corners, corners[1:] + corners[:1], strict=True):
        if z < cut:
            outline.append((x, y))
        if (z < cut) != (w < cut):
            share = (cut - z) / (w - z)
            section.append((x + share * (u - x), y + share * (v - y)))
            outline.append(section[-1])
    return np.array(outline), np.array(section)


def _pixels(points: Floats) -> list[float]:
    """Pillow's coordinates are 32-bit integers."""
    return [min(max(value, -1e7), 1e7) for value in points.ravel().tolist()]


def _relief(height: Floats) -> Floats:
    """Soft shadows at the foot of whatever stands out, so that like colours stay apart."""
    ground = np.median(height[::8, ::8])
    levels = (255 * np.sqrt(((height - ground) / _CUT).clip(0, 1))).astype(np.uint8)
    around = np.asarray(Image.fromarray(levels).filter(ImageFilter.GaussianBlur(5)), np.float32)
    shade: Floats = 1 - 0.55 * ((around - levels) / 255).clip(0, 1)
    return shade
