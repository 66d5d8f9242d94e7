"""Tables of what a sensor detected or heard, and of what a radar radiates."""

from __future__ import annotations

import math

from bm_sensors.analysis.markup import NONE, Content, Html, table, tag
from bm_sensors.analysis.reading import SensorRecord
from bm_sensors.analysis.sightings import PACKET
from bm_sensors.core.time import SECOND
from bm_sensors.wire.codec import Message

_MOST_LISTED = 30


def sightings_table(sensor: SensorRecord, start: int) -> list[Html]:
    if not sensor.sighted:
        return []
    radio, rows = sensor.capability.message_type == PACKET, []
    for seen in sensor.sighted[:_MOST_LISTED]:
        cells: list[Content] = [f"from {seen.name}" if radio else seen.name, f"{seen.messages:,}"]
        cells += [] if radio else [f"{seen.spells:,}"]
        cells += [f"{(time - start) / SECOND:,.2f} s" for time in (seen.first, seen.last)]
        for value in (seen.weakest, seen.strongest):
            text = f"{value:.1f} dBm" if radio else f"{value:.3g}"
            cells.append(NONE if math.isnan(value) else text)
        rows.append(cells)
    headings = ("Sender", "Packets") if radio else ("Detected", "Messages", "Spells")
    parts = [table((*headings, "First", "Last", "Weakest", "Strongest"), rows, 1)]
    if (more := len(sensor.sighted) - _MOST_LISTED) > 0:
        parts.append(tag("p", f"{more:,} more are not listed.", class_="quiet"))
    return parts


def emitter_table(system: Message | None) -> list[Html]:
    if system is None:
        return []
    rows = [
        (
            beam.name,
            _frequency(beam.frequency_hz),
            f"{beam.power_dbm:g} dBm",
            _sector(beam.azimuth, beam.azimuth_width),
            _sector(beam.elevation, beam.elevation_width),
            _frequency(beam.pulse_rate_hz) if beam.pulse_rate_hz else "continuous",
            f"{beam.pulse_width * 1e6:g} µs" if beam.pulse_width else NONE,
        )
        for beam in system.beams
    ]
    headings = ("Beam", "Frequency", "Power", "Azimuth", "Elevation", "Pulse rate", "Pulse width")
    return [tag("h3", f"Emitter system: {system.name}"), table(headings, rows, 1)]


def _frequency(hertz: float) -> str:
    prefixes = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
    scale, prefix = next((pair for pair in prefixes if hertz >= pair[0]), (1, ""))
    return f"{hertz / scale:g} {prefix}Hz"


def _sector(centre: float, width: float) -> str:
    return f"{math.degrees(centre):g}° ± {math.degrees(width / 2):g}°"
