"""Keeps a few scans or clouds from a stream of any length, and draws one in its sensor's frame."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from bm_sensors.core.arrays import Floats
from bm_sensors.tools.plotting import new_figure

_MAX_KEPT = 8
NIGHT = "#11161f"
_RULE, _TEXT = "#2f3947", "#aab3c0"
_NO_INTENSITY = ListedColormap(["#fcce25"])  # for a sensor that measures none
_MAX_POINTS = 60_000
_FEW_POINTS = 256  # as a radar gives: each of them counts


@dataclass(frozen=True, eq=False)
class Scan:
    """The returns of one scan or cloud, in the sensor's frame."""

    stamp: int
    points: Floats  # (n, 3)
    intensity: Floats  # (n,)
    flat: bool


class ScanSamples:
    """Keeps evenly spaced scans, by dropping every other one whenever it has too many."""

    def __init__(self) -> None:
        self._kept: list[Scan] = []
        self._seen = 0
        self._stride = 1

    def offer(self, stamp: int, axes: Floats, intensity: Floats, flat: bool) -> None:
        """Take the next scan's points, (3, n). One without points is passed over."""
        if not len(intensity):
            return
        if self._seen % self._stride == 0:
            self._kept.append(Scan(stamp, axes.T, intensity.astype(np.float32), flat))
            if len(self._kept) > _MAX_KEPT:
                self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._seen += 1

    def middle(self) -> Scan | None:
        """Return a scan from near the middle of the stream, if any had points."""
        return self._kept[len(self._kept) // 2] if self._kept else None


def scan_figure(scan: Scan) -> Figure:
    """Draw a flat scan from above, or a cloud from above and at a slant."""
    figure = new_figure(4.6)
    figure.set_facecolor(NIGHT)
    # The slanted view is turned too, or walls square to the sensor would be seen edge on.
    views = [("intensity", 90, 0)]
    edges = [0.0, 1.0]
    if not scan.flat:
        views.append(("height (m)", 30, 35))
        edges.insert(1, 0.42)
    for index, (shade, elevation, azimuth) in enumerate(views):
        left, width = edges[index], edges[index + 1] - edges[index]
        axes = figure.add_axes((left + 0.005, 0.12, width - 0.01, 0.87))
        dots = draw_scan(axes, scan, elevation, azimuth, by_height=shade != "intensity")
        if shade == "intensity" and not scan.intensity.any():
            continue
        bar = figure.add_axes((left + width / 2 - 0.08, 0.065, 0.18, 0.02))
        figure.colorbar(dots, bar, orientation="horizontal")
        bar.tick_params(colors=_TEXT)
        figure.text(left + width / 2 - 0.09, 0.075, shade, color=_TEXT, ha="right", va="center")
    return figure


def draw_scan(
    axes: Axes, scan: Scan, elevation_deg: float, azimuth_deg: float, by_height: bool
) -> PathCollection:
    """Draw a parallel projection with range rings, in which +x is to the right at azimuth 0."""
    tilt = math.radians(elevation_deg)
    turn = np.exp(1j * math.radians(azimuth_deg))

    def project(plane: Floats, z: Floats | float = 0.0) -> tuple[Floats, Floats]:
        turned = plane * turn
        return turned.real, turned.imag * math.sin(tilt) + z * math.cos(tilt)

    # A regular stride would keep some rings of a cloud and drop the others.
    rows = np.random.default_rng(0).permutation(len(scan.points))[:_MAX_POINTS]
    x, y, z = scan.points[rows].astype(float).T
    across, up = project(x + 1j * y, z)
    order = np.argsort(z)
    shade = (z if by_height else scan.intensity[rows])[order]
    low, high = np.percentile(np.nan_to_num(shade), (0.5, 99.5))
    high = max(high, low + 0.01)
    palette = _without_darkest("turbo")
    if not by_height:
        low = min(low, 0)
        palette = _without_darkest("plasma") if scan.intensity.any() else _NO_INTENSITY
    if len(rows) <= _FEW_POINTS:
        size, trim = 16.0, 0
    elif scan.flat:
        size, trim = 5.0, 0
    else:
        size, trim = 1.6, 2  # percent: a few far returns from the ground would shrink all else
    dots = axes.scatter(across[order], up[order], size, shade, cmap=palette, lw=0, zorder=2)
    dots.set_clim(low, high)

    bounds = np.array([np.percentile(values, (trim, 100 - trim)) for values in (across, up)])
    low, high = np.minimum(bounds[:, 0], 0), np.maximum(bounds[:, 1], 0)
    box = axes.get_window_extent()
    metres = max(float(((high - low) / (box.width, box.height)).max()) * 1.12, 1e-4)  # a pixel
    centre, half = (low + high) / 2, metres / 2 * np.array((box.width, box.height))
    reach = float(np.hypot(*(np.abs(centre) + half)))
    decade = 10.0 ** math.floor(math.log10(reach / 10))
    spacing = next(s * decade for s in (1, 2, 5, 10, 20) if 10 * s * decade >= reach)
    circle = np.exp(1j * np.linspace(0, math.tau, 181))
    for ring in spacing * np.arange(1, 11):
        axes.plot(*project(ring * circle), color=_RULE, lw=0.6, zorder=1)
        if ring < centre[0] + half[0] - 50 * metres:
            axes.text(ring, 0, f" {ring:g} m", color=_TEXT, size=7, va="top")
    tip = [float(value[0]) for value in project(np.array([45 * metres]))]
    arrow = {"arrowstyle": "-|>", "color": "white", "shrinkA": 0}
    axes.annotate("", (tip[0], tip[1]), (0, 0), arrowprops=arrow)
    axes.plot(0, 0, "o", color="white", ms=4)
    axes.set_xlim(centre[0] - half[0], centre[0] + half[0])
    axes.set_ylim(centre[1] - half[1], centre[1] + half[1])
    axes.set_axis_off()
    return dots


def _without_darkest(name: str) -> ListedColormap:
    """The darkest colours would vanish against the background."""
    return ListedColormap(colormaps[name](np.linspace(0.15, 0.92, 128)))
