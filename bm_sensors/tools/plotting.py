"""The style that the tools' plots share, and safe ways to put text and long signals in them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from bm_sensors.core.arrays import Floats, Ints

WIDTH = 11.0  # inches
INK, GREY, RED = "#1d2733", "#66707d", "#d6336c"
COLORS = ("#1c6fd1", "#e8740c", "#1a9a6c", "#8a4fd0", "#c2a100", "#12a4bd", "#8c5a3c", "#d45fa8")
_BUCKETS = 1500  # about one a pixel
_STYLE = {
    "axes.edgecolor": "#c3c9d1",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": GREY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9.5,
    "font.size": 8.5,
    "grid.color": "#eceef2",
    "legend.frameon": False,
    "lines.linewidth": 0.9,
    "text.color": INK,
    "xtick.color": GREY,
    "ytick.color": GREY,
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Apply the shared style, and set a user's matplotlibrc aside. Draw and save inside this."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name may be in any script
        yield


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """Return an empty figure that needs no display. Sizes are in inches."""
    figure = Figure((width, height), dpi=140)
    FigureCanvasAgg(figure)
    return figure


def png(figure: Figure) -> bytes:
    """Return a figure as a PNG file, whose bytes do not name matplotlib's version."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def color(index: int) -> str:
    """Return the colour of the series with this index. The colours repeat."""
    return COLORS[index % len(COLORS)]


def literal(text: str) -> str:
    """Make a user's text fit for a label: short, on one line, and never typeset as TeX."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) > 40:
        text = text[:39] + "…"
    return text.replace("$", r"\$")


def extremes(values: Floats, buckets: int = _BUCKETS) -> Ints:
    """Choose which rows of a long signal to plot, so that its spikes and gaps remain.

    They are the first and last, and each bucket's lowest, highest and first NaN.
    """
    if len(values) <= 3 * buckets:
        return np.arange(len(values))
    size = -(-len(values) // buckets)
    table = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    missing = np.isnan(table)
    lowest = np.where(missing, np.inf, table).argmin(1)
    highest = np.where(missing, -np.inf, table).argmax(1)
    rows = np.array((lowest, highest, missing.argmax(1))) + size * np.arange(len(table))
    return np.unique(np.append(rows, (0, len(values) - 1)).clip(max=len(values) - 1))
