"""A sensor's figure: a row for each quantity, and a last row for latency and loss."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bm_sensors.analysis.drawing import GREY, INK, RED, color, extremes, literal, new_figure
from bm_sensors.analysis.reading import SensorRecord
from bm_sensors.analysis.signals import ORIENTATION, Signal
from bm_sensors.analysis.timing import Timing
from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.time import SECOND

_ROW, _GAP = 1.05, 0.55  # inches
_MOST_ROWS = 8
_MOST_LABELS = 5
_MOST_DOTS = 4000
_SLOTS = 1500  # marks along the time axis that can be told apart
_LARGEST = 1e100  # matplotlib's own arithmetic overflows near the end of the floats

Legend = dict[str, Artist]


def error_of(measured: Signal, ideal: Signal) -> Signal:
    """Measured minus ideal, at the stamps that both have. NaN where either is not finite."""
    stamps, own, exact = np.intersect1d(measured.stamps, ideal.stamps, return_indices=True)
    error = _finite(measured.values[own]) - _finite(ideal.values[exact])
    if measured.quantity == ORIENTATION:
        error = (error + math.pi) % math.tau - math.pi
    return Signal(measured.quantity, stamps, error)


def sensor_figure(sensor: SensorRecord, start: int, end: int) -> Figure:
    """The right column has the errors, where the ideal signal was recorded, and a histogram."""
    signals = (sensor.signals or list(sensor.ideal.values()))[:_MOST_ROWS]
    height = (len(signals) + 1) * (_ROW + _GAP) + 0.25
    figure = new_figure(height)
    clock = _Clock(start, end, 1 / sensor.capability.rate)

    def cell(row: int, left: float, right: float, title: str) -> Axes:
        bottom = height - (row + 1) * (_ROW + _GAP) + 0.22
        axes = figure.add_axes((left, bottom / height, right - left, _ROW / height))
        axes.set_title(title, loc="left", y=1.0)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=(1, 2, 2.5, 5, 10)))
        axes.ticklabel_format(axis="y", scilimits=(-5, 6))
        return axes

    for row, signal in enumerate(signals):
        quantity, ideal = signal.quantity, sensor.ideal.get(signal.quantity)
        title = literal(quantity.name) + (f" ({literal(quantity.unit)})" if quantity.unit else "")
        axes = cell(row, 0.06, 0.64 if sensor.ideal else 0.99, title)
        legend = _lines(axes, signal, clock) if signal is not ideal else {}
        if ideal:
            for column in ideal.values.T:
                times, values = clock.series(ideal.stamps, column)
                (legend["ideal"],) = axes.plot(times, values, color=INK, lw=0.6, dashes=(4, 4))
        _finish(axes, clock, legend)
        if ideal and signal is not ideal:
            axes = cell(row, 0.71, 0.99, "measured − ideal")
            _errors(axes, error_of(signal, ideal), clock)
    axes = cell(len(signals), 0.06, 0.64, "latency (ms)")
    _latency(axes, sensor.timing, clock)
    axes.set_xlabel("capture time (s)")
    if sensor.timing.delivered:
        _histogram(cell(len(signals), 0.71, 0.99, "messages"), sensor.timing.latency * 1000)
    return figure


class _Clock:
    """The time axis: seconds since the start, whatever the stamps' own origin."""

    def __init__(self, start: int, end: int, period: float) -> None:
        self._start, self._period = start, period
        self.length = max((end - start) / SECOND, 1e-6)

    def seconds(self, stamps: Ints) -> Floats:
        return (stamps - self._start) / SECOND

    def series(self, stamps: Ints, values: Floats) -> tuple[Floats, Floats]:
        """Points to plot. The line breaks where messages are missing for long enough to see."""
        times = self.seconds(stamps)
        breaks = np.flatnonzero(np.diff(times) > max(1.5 * self._period, self.length / _SLOTS)) + 1
        times = np.insert(times, breaks, times[breaks])
        values = np.insert(_finite(values), breaks, np.nan)
        rows = extremes(values)
        return times[rows], values[rows]

    def marks(self, stamps: Ints, chosen: Bools) -> Floats:
        times = self.seconds(stamps[chosen])
        return times[np.unique(np.floor(times / self.length * _SLOTS), return_index=True)[1]]


def _finite(values: Floats) -> Floats:
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _line(axes: Axes, times: Floats, values: Floats, tint: str, width: float = 1.2) -> Artist:
    """A value between two gaps has no line to either side, so it gets a dot."""
    missing = np.pad(np.isnan(values), 1, constant_values=True)
    alone = ~missing[1:-1] & missing[:-2] & missing[2:]
    if alone.any():
        axes.plot(times[alone], values[alone], ".", color=tint, ms=2.5)
    return axes.plot(times, values, color=tint, lw=width, alpha=0.85)[0]


def _lines(axes: Axes, signal: Signal, clock: _Clock) -> Legend:
    legend: Legend = {}
    for index, label in enumerate(signal.quantity.labels):
        line = _line(axes, *clock.series(signal.stamps, signal.values[:, index]), color(index))
        if len(signal.quantity.labels) > 1 and index < _MOST_LABELS:
            legend[literal(label)] = line
    kinds = (("+inf", np.isposinf, 0.98, GREY), ("−inf", np.isneginf, 0.02, INK))
    for label, kind, level, tint in (*kinds, ("NaN", np.isnan, 0.07, RED)):
        if len(times := clock.marks(signal.stamps, kind(signal.values).sum(1) > 0)):
            (legend[label],) = axes.plot(
                times,
                0 * times + level,
                "|",
                color=tint,
                ms=4,
                transform=axes.get_xaxis_transform(),
            )
    return legend


def _errors(axes: Axes, error: Signal, clock: _Clock) -> None:
    for index, column in enumerate(error.values.T):
        _line(axes, *clock.series(error.stamps, column), color(index), 0.5)
    if len(valid := error.values[np.isfinite(error.values)]):
        text = f"rms {np.sqrt(np.mean(valid**2)):.3g}"
        axes.text(1, 1.07, text, color=GREY, ha="right", transform=axes.transAxes)
    _finish(axes, clock, {})


def _latency(axes: Axes, timing: Timing, clock: _Clock) -> None:
    # Extremes alone would draw two bands, with nothing between them.
    regular = np.arange(0, timing.delivered, timing.delivered // _MOST_DOTS + 1)
    rows, legend = np.union1d(regular, extremes(timing.latency, 200)), Legend()
    times, values = clock.seconds(timing.stamps[rows]), timing.latency[rows] * 1000
    axes.plot(times, values, ".", color=GREY, ms=2.5, mew=0)
    top = max(1.15 * values.max(initial=0), 1)
    axes.set_ylim(-0.05 * top, top)
    if len(timing.gaps):
        slots = (clock.seconds(timing.gaps) / clock.length * _SLOTS).clip(0, _SLOTS - 1).astype(int)
        spans = np.unique(slots, axis=0) * clock.length / _SLOTS
        legend["lost"] = axes.broken_barh(
            [(begin, max(stop - begin, clock.length / _SLOTS)) for begin, stop in spans],
            (0, 1),
            transform=axes.get_xaxis_transform(),
            color=RED,
            alpha=0.3,
            lw=0.3,
        )
    _finish(axes, clock, legend)


def _histogram(axes: Axes, latency_ms: Floats) -> None:
    low, high = latency_ms.min(), latency_ms.max()
    margin = 0.5 if high - low < 1e-3 else 0
    counts, edges = np.histogram(latency_ms, 41, (low - margin, high + margin))
    axes.stairs(counts, edges, fill=True, color=GREY, alpha=0.7)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)))
    axes.set_xlabel("latency (ms)")


def _finish(axes: Axes, clock: _Clock, legend: Legend) -> None:
    axes.set_xlim(0, clock.length)
    low, high = axes.get_ylim()
    # Rounding errors in a constant signal are not worth the whole axis.
    if high - low < (least := max(1e-4 * max(abs(low), abs(high)), 1e-9)):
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
