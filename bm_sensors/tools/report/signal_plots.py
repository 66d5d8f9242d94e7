"""A sensor's figure: a row for each quantity, and a last row for latency and loss."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator

from bm_sensors.core.arrays import Floats
from bm_sensors.tools.plotting import COLORS, GREY, INK, RED, color, extremes, literal
from bm_sensors.tools.report.sensor_summary import SensorSummary
from bm_sensors.tools.report.signals import LIGHT, ORIENTATION, STRENGTH, Signal
from bm_sensors.tools.report.time_axis import Legend, Rows, TimeAxis, finite, line
from bm_sensors.tools.report.timing import Timing

_MAX_ROWS = 8
_MAX_LABELS = 5
_MAX_DOTS = 4000


def error_of(measured: Signal, ideal: Signal) -> Signal:
    """Return measured minus ideal at the stamps that both have, or NaN where one is not finite."""
    stamps, own, exact = np.intersect1d(measured.stamps, ideal.stamps, return_indices=True)
    error = finite(measured.values[own]) - finite(ideal.values[exact])
    if measured.quantity == ORIENTATION:
        error = (error + math.pi) % math.tau - math.pi
    return Signal(measured.quantity, stamps, error)


def sensor_figure(sensor: SensorSummary, start: int, end: int, names: Sequence[str]) -> Figure:
    """Plot a sensor's signals and latency, with errors and a histogram in a right-hand column.

    `names` are the targets of all sensors. If there are few, each has one colour throughout.
    """
    signals = (sensor.signals or list(sensor.ideal.values()))[:_MAX_ROWS]
    lanes = [s for s in sensor.signals if s.quantity.sparse and s.quantity.name == STRENGTH]
    timing, rate = sensor.timing, sensor.capability.rate
    # Where every message arrives at once, a plot of that would only take room.
    is_prompt = timing.latency is not None and not (timing.lost or timing.latency.any())
    plots_latency = not (signals and is_prompt)
    latency_row = len(lanes) + len(signals)
    rows = Rows(latency_row + plots_latency)
    time = TimeAxis(start, end, 1 / rate if rate else 0)
    right = 0.64 if sensor.ideal else 0.99

    for signal in lanes:
        _lanes(rows.cell(0, 0.06, right, "detected"), signal, time, _line_colors(signal, names))
    lowest: list[Axes] = []
    for row, signal in enumerate(signals, len(lanes)):
        ideal = sensor.ideal.get(signal.quantity)
        colors = _line_colors(signal, names)
        lowest = [rows.cell(row, 0.06, right, _title(signal))]
        _signal(lowest[0], signal, ideal, time, colors)
        if ideal and signal is not ideal:
            lowest.append(rows.cell(row, 0.71, 0.99, "measured − ideal"))
            _errors(lowest[1], error_of(signal, ideal), time, colors)
    if not plots_latency:
        for axes in lowest:
            axes.set_xlabel("capture time (s)")
        return rows.figure
    axes = rows.cell(latency_row, 0.06, 0.64, "latency (ms)")
    _latency(axes, timing, time)
    axes.set_xlabel("delivery time (s)" if timing.latency is None else "capture time (s)")
    if timing.delivered and timing.latency is not None:
        _histogram(rows.cell(latency_row, 0.71, 0.99, "messages"), timing.latency * 1000)
    return rows.figure


def _title(signal: Signal) -> str:
    name, unit = signal.quantity.name, signal.quantity.unit
    if unit in ("", "1"):
        return literal(name)
    return f"{literal(name)} ({literal(unit)})"


def _signal(
    axes: Axes, signal: Signal, ideal: Signal | None, time: TimeAxis, colors: list[str]
) -> None:
    """`signal` is `ideal` itself where the sensor delivered nothing."""
    legend = Legend()
    if signal is not ideal:
        legend = _lines(axes, signal, time, colors)
    if ideal:
        _ideal(axes, ideal, time, colors, legend)
    if signal.quantity.name in (STRENGTH, LIGHT):
        _from_zero(axes, signal.values)
    time.finish(axes, legend)


def _line_colors(signal: Signal, names: Sequence[str]) -> list[str]:
    labels = signal.quantity.labels
    if signal.quantity.sparse and len(names) <= len(COLORS) and set(labels) <= set(names):
        return [color(names.index(label)) for label in labels]
    return [color(index) for index in range(len(labels))]


def _lines(axes: Axes, signal: Signal, time: TimeAxis, colors: list[str]) -> Legend:
    quantity = signal.quantity
    legend = Legend()
    is_named = len(quantity.labels) > 1 or quantity.sparse or quantity.name == LIGHT
    max_labels = len(COLORS) if quantity.sparse else _MAX_LABELS
    for index, (label, values) in enumerate(zip(quantity.labels, signal.values.T, strict=True)):
        if time.period:
            drawn = line(axes, *time.series(signal.stamps, values), colors[index])
        else:
            (drawn,) = axes.plot(
                *_dots(signal, values, time), ".", color=colors[index], ms=6, mew=0
            )
            drawn.set_clip_on(False)  # beacons begin at 0, on the very edge
        if is_named and index < max_labels:
            legend[literal(label)] = drawn
    if not quantity.sparse:
        legend |= _non_finite_marks(axes, signal, time)
    return legend


def _non_finite_marks(axes: Axes, signal: Signal, time: TimeAxis) -> Legend:
    """Ticks along the plot's top and bottom edges, where values are infinite or NaN."""
    legend = Legend()
    kinds = (
        ("+inf", np.isposinf, 0.98, GREY),
        ("−inf", np.isneginf, 0.02, INK),
        ("NaN", np.isnan, 0.07, RED),
    )
    for label, is_kind, level, shade in kinds:
        times = time.marks(signal.stamps, is_kind(signal.values).sum(1) > 0)
        if len(times):
            edge = axes.get_xaxis_transform()
            (legend[label],) = axes.plot(
                times, 0 * times + level, "|", color=shade, ms=4, transform=edge
            )
    return legend


def _dots(signal: Signal, values: Floats, time: TimeAxis) -> tuple[Floats, Floats]:
    """For events, between which there is nothing to draw."""
    present = np.flatnonzero(~np.isnan(finite(values)))
    rows = present[extremes(values[present])]
    return time.seconds(signal.stamps[rows]), values[rows]


def _ideal(axes: Axes, ideal: Signal, time: TimeAxis, colors: list[str], legend: Legend) -> None:
    for values, shade in zip(ideal.values.T, colors, strict=True):
        if time.period:
            if not ideal.quantity.sparse:
                shade = INK
            axes.plot(*time.series(ideal.stamps, values), color=shade, lw=0.6, dashes=(4, 4))
        else:
            axes.plot(*_dots(ideal, values, time), "_", color=INK, ms=4, mew=0.6)
    (legend["ideal"],) = axes.plot([], [], color=INK, lw=0.6, dashes=(4, 4))


def _lanes(axes: Axes, signal: Signal, time: TimeAxis, colors: list[str]) -> None:
    """A bar for each entity while it is detected, since equal strengths hide one another."""
    times, labels = time.seconds(signal.stamps), signal.quantity.labels
    spans = np.column_stack((times, np.minimum(np.append(times[1:], np.inf), times + time.period)))
    for lane, (label, values) in enumerate(zip(labels, signal.values.T, strict=True)):
        bars = time.bars(spans[~np.isnan(values)])
        axes.broken_barh(bars, (lane - 0.4, 0.8), color=colors[lane], alpha=0.4, lw=0)
        place = axes.get_yaxis_transform()
        axes.text(0.005, lane, literal(label), size=8, va="center", transform=place)
    axes.set(ylim=(max(len(labels), 3) - 0.5, -0.5), yticks=[])
    time.finish(axes, {})


def _from_zero(axes: Axes, values: Floats) -> None:
    """These fall off with range. Where a near peak would flatten the rest, decades are shown."""
    positive = values[finite(values) > 0]
    if len(positive):
        peak = positive.max()
        if peak > 20 * np.median(positive) > 1e-90:
            floor = 10.0 ** math.ceil(math.log10(peak) - 3)
            axes.set_yscale("symlog", linthresh=floor, linscale=0.5)
            axes.set_yticks([0, *(floor * 10**decade for decade in range(4))])
            axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
            axes.set_ylim(-0.2 * floor, 1.5 * peak)
        else:
            low, high = axes.get_ylim()
            axes.set_ylim(min(low, -0.03 * high), 1.05 * high)


def _errors(axes: Axes, error: Signal, time: TimeAxis, colors: list[str]) -> None:
    for column, shade in zip(error.values.T, colors, strict=True):
        line(axes, *time.series(error.stamps, column), shade, 0.5)
    valid = error.values[np.isfinite(error.values)]
    if len(valid):
        text = f"rms {np.sqrt(np.mean(valid**2)):.3g}"
        axes.text(1, 1.07, text, color=GREY, ha="right", transform=axes.transAxes)
    time.finish(axes, {})


def _latency(axes: Axes, timing: Timing, time: TimeAxis) -> None:
    legend = Legend()
    if timing.latency is None:
        axes.text(0.5, 0.5, "unknown", color=GREY, ha="center", transform=axes.transAxes)
        axes.set_yticks([])
    else:
        # Extremes alone would draw two bands, with nothing between them.
        regular = np.arange(0, timing.delivered, timing.delivered // _MAX_DOTS + 1)
        rows = np.union1d(regular, extremes(timing.latency, 200))
        times, values = time.seconds(timing.stamps[rows]), timing.latency[rows] * 1000
        axes.plot(times, values, ".", color=GREY, ms=2.5 if len(rows) > 200 else 4.5, mew=0)
        top = max(1.15 * values.max(initial=0), 1)
        axes.set_ylim(-0.05 * top, top)
    if len(timing.gaps):
        legend["lost"] = axes.broken_barh(
            time.bars(time.seconds(timing.gaps)),
            (0, 1),
            transform=axes.get_xaxis_transform(),
            color=RED,
            alpha=0.3,
            lw=0.3,
        )
    time.finish(axes, legend)


def _histogram(axes: Axes, latency_ms: Floats) -> None:
    low, high = latency_ms.min(), latency_ms.max()
    margin = 0.5 if high - low < 1e-3 else 0
    counts, edges = np.histogram(latency_ms, 41, (low - margin, high + margin))
    axes.stairs(counts, edges, fill=True, color=GREY, alpha=0.7)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)))
    axes.set_xlabel("latency (ms)")
