"""Plots over simulated time: their rows, their axis, and lines that break at missing values."""

from __future__ import annotations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.time import SECOND
from bm_sensors.tools.plotting import extremes, new_figure

_ROW, _GAP = 1.05, 0.55  # inches
_SLOTS = 1500  # marks along the time axis that can be told apart
_LARGEST = 1e100  # matplotlib's own arithmetic overflows near the end of the floats

Legend = dict[str, Artist]


class Rows:
    """A figure of plots, one above the other."""

    def __init__(self, count: int) -> None:
        self._height = count * (_ROW + _GAP) + 0.25
        self.figure = new_figure(self._height)

    def cell(self, row: int, left: float, right: float, title: str) -> Axes:
        """Add a plot to a row, between two fractions of the figure's width."""
        bottom = self._height - (row + 1) * (_ROW + _GAP) + 0.22
        axes = self.figure.add_axes(
            (left, bottom / self._height, right - left, _ROW / self._height)
        )
        axes.set_title(title, loc="left", y=1.0)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=(1, 2, 2.5, 5, 10)))
        axes.ticklabel_format(axis="y", scilimits=(-5, 6))
        return axes


class TimeAxis:
    """An axis of seconds since the recording's start. `period` is the usual sample spacing."""

    def __init__(self, start: int, end: int, period: float) -> None:
        self._start, self.period = start, period
        self.length = max((end - start) / SECOND, 1e-6)

    def seconds(self, stamps: Ints) -> Floats:
        """Return where stamps lie on the axis."""
        return (stamps - self._start) / SECOND

    def series(self, stamps: Ints, values: Floats) -> tuple[Floats, Floats]:
        """Return the points to plot, with a break wherever messages are missing for long enough."""
        times = self.seconds(stamps)
        breaks = np.flatnonzero(np.diff(times) > max(1.5 * self.period, self.length / _SLOTS)) + 1
        times = np.insert(times, breaks, times[breaks])
        values = np.insert(finite(values), breaks, np.nan)
        rows = extremes(values)
        return times[rows], values[rows]

    def marks(self, stamps: Ints, chosen: Bools) -> Floats:
        """Return the times of the chosen stamps, thinned to those that can be told apart."""
        times = self.seconds(stamps[chosen])
        return times[np.unique(np.floor(times / self.length * _SLOTS), return_index=True)[1]]

    def bars(self, spans: Floats) -> list[tuple[float, float]]:
        """Return the start and width of (n, 2) spans in seconds, joined where they would touch."""
        slots = (spans / self.length * _SLOTS).clip(0, _SLOTS - 1).astype(int)
        depth = np.zeros(_SLOTS + 1, int)
        np.add.at(depth, slots[:, 0], 1)
        np.add.at(depth, np.maximum(slots[:, 1], slots[:, 0]) + 1, -1)
        edges = np.flatnonzero(np.diff(depth.cumsum() > 0, prepend=False)) * self.length / _SLOTS
        return [(begin, stop - begin) for begin, stop in edges.reshape(-1, 2).tolist()]

    def finish(self, axes: Axes, legend: Legend) -> None:
        """Set a plot's limits and add its legend, once everything has been drawn."""
        axes.set_xlim(0, self.length)
        low, high = axes.get_ylim()
        # Rounding errors in a constant signal are not worth the whole axis.
        least = max(1e-4 * max(abs(low), abs(high)), 1e-9)
        if abs(high - low) < least:
            axes.set_ylim((low + high - least) / 2, (low + high + least) / 2)
        if legend:
            # Older matplotlib leaves out a label that begins with an underscore.
            axes.legend(
                list(legend.values()),
                [" " + label for label in legend],
                loc="lower right",
                bbox_to_anchor=(1, 1),
                ncol=len(legend),
                borderaxespad=0,
                handlelength=1.2,
                handletextpad=0.2,
                columnspacing=1.2,
            )


def finite(values: Floats) -> Floats:
    """Return the values, with NaN in place of those that cannot be plotted."""
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def line(axes: Axes, times: Floats, values: Floats, shade: str, width: float = 1.2) -> Artist:
    """Draw a line. A value between two gaps would have none, so it gets a dot."""
    missing = np.pad(np.isnan(values), 1, constant_values=True)
    alone = ~missing[1:-1] & missing[:-2] & missing[2:]
    if alone.any():
        axes.plot(times[alone], values[alone], ".", color=shade, ms=2.5)
    return axes.plot(times, values, color=shade, lw=width, alpha=0.85)[0]
