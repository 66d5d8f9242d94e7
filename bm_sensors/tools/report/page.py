"""The report's page: the map, the clocks, a table of all sensors, then a section for each."""

from __future__ import annotations

import math
from decimal import Decimal

from jinja2 import Environment, PackageLoader, StrictUndefined

from bm_sensors.core.time import SECOND
from bm_sensors.tools.report.clock_section import clock_section
from bm_sensors.tools.report.drawing import plot_style, png
from bm_sensors.tools.report.map_plot import Map
from bm_sensors.tools.report.page_parts import NONE, Illustration, Section, Table
from bm_sensors.tools.report.reading import Recording
from bm_sensors.tools.report.sensor_section import overview_table, sensor_section
from bm_sensors.tools.report.tracks import Journey


def page(recording: Recording) -> str:
    """The report as HTML. Whatever comes from the recording is escaped."""
    templates = Environment(
        loader=PackageLoader("bm_sensors.tools.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    sparse = [s.quantity for r in recording.sensors for s in r.signals if s.quantity.sparse]
    names = sorted({label for quantity in sparse for label in quantity.labels})
    first_stamp = Decimal(recording.start) / SECOND
    with plot_style():
        return templates.get_template("report.html.j2").render(
            manifest=recording.manifest,
            first_stamp=f"{first_stamp:f}" if first_stamp else "",
            holds_truth=recording.scenery is not None,
            totals=_totals(recording),
            notes=recording.notes,
            map=_map(recording),
            clocks=clock_section(recording),
            overview=overview_table(recording.sensors),
            sensors=[sensor_section(sensor, recording, names) for sensor in recording.sensors],
        )


def _totals(recording: Recording) -> dict[str, str]:
    timings = [sensor.timing for sensor in recording.sensors]
    return {
        "Recorded": f"{(recording.end - recording.start) / SECOND:,.2f} s",
        "Sensors": str(len(timings)),
        "Measurements": f"{sum(timing.delivered for timing in timings):,}",
        "Lost": f"{sum(timing.lost for timing in timings):,}",
    }


def _map(recording: Recording) -> Section | None:
    plan = Map(recording)
    if plan.is_empty:
        return None
    caption = []
    if plan.storey is not None:
        caption.append(f"The scene at the start, cut at z = {plan.storey.cut:.2f} m.")
    if plan.has_paths:
        caption.append("A ring marks a path's start, and an arrowhead its last pose.")
    if any(journey.odometry for journey in recording.journeys):
        origin = "its own origin" if recording.scenery is None else "the true start pose"
        caption.append(f"Odometry starts from {origin}.")
    maps = [Illustration(png(plan.figure()), "The scene and paths from above", " ".join(caption))]
    if plan.remote:
        wide = png(Map(recording, wide=True).figure())
        remark = "With what is too remote for the map above."
        maps.append(Illustration(wide, "Every entity from above", remark))
    journeys = [journey for journey in recording.journeys if not journey.stays]
    if not journeys:
        return Section(maps)
    headings = ("Entity", "True path", "Odometry path", "Final drift", "Heading error")
    width = len(headings) if any(journey.odometry for journey in journeys) else 2
    rows = [_journey(journey, recording)[:width] for journey in journeys]
    return Section(maps, [Table(headings[:width], rows)])


def _journey(journey: Journey, recording: Recording) -> list[str]:
    lengths = [t and t.length(recording.run_starts) for t in (journey.truth, journey.odometry)]
    cells = [journey.name]
    cells += [NONE if length is None else f"{length:,.2f} m" for length in lengths]
    if (drift := journey.drift()) is None:
        return [*cells, NONE, NONE]
    return [
        *cells,
        f"{drift.distance:,.3f} m",
        f"{round(math.degrees(drift.heading), 2) + 0:+.2f}°",
    ]
