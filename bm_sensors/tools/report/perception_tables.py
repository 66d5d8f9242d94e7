"""Tables of what a sensor detected or heard, and of what a radar radiates."""

from __future__ import annotations

import math

from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.tools.report.page_parts import NONE, Table
from bm_sensors.tools.report.reading import SensorRecord
from bm_sensors.tools.report.sightings import PACKET

_MAX_LISTED = 30


def sightings_table(sensor: SensorRecord, start: int) -> list[Table]:
    """A table of what the sensor detected or heard, if there was anything."""
    if not sensor.sighted:
        return []
    radio, rows = sensor.capability.message_type == PACKET, []
    for seen in sensor.sighted[:_MAX_LISTED]:
        cells = [f"from {seen.name}" if radio else seen.name, f"{seen.messages:,}"]
        cells += [] if radio else [f"{seen.spells:,}"]
        cells += [f"{(time - start) / SECOND:,.2f} s" for time in (seen.first, seen.last)]
        for value in (seen.weakest, seen.strongest):
            text = f"{value:.1f} dBm" if radio else f"{value:.3g}"
            cells.append(NONE if math.isnan(value) else text)
        rows.append(cells)
    headings = ("Sender", "Packets") if radio else ("Detected", "Messages", "Spells")
    more = len(sensor.sighted) - _MAX_LISTED
    footnote = f"{more:,} more are not listed." if more > 0 else ""
    return [Table((*headings, "First", "Last", "Weakest", "Strongest"), rows, footnote=footnote)]


def emitter_table(system: Message | None) -> list[Table]:
    """A table of the beams in an `EmitterSystem` message, if there is one."""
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
    return [Table(headings, rows, title=f"Emitter system: {system.name}")]


def _frequency(hertz: float) -> str:
    prefixes = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
    scale, prefix = next((pair for pair in prefixes if hertz >= pair[0]), (1, ""))
    return f"{hertz / scale:g} {prefix}Hz"


def _sector(centre: float, width: float) -> str:
    return f"{math.degrees(centre):g}° ± {math.degrees(width / 2):g}°"
