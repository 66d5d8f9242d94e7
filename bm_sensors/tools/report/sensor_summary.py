"""One sensor's timing, signals and samples, all in simulated time."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pymap3d

from bm_sensors.core.time import nanoseconds
from bm_sensors.messages.codec import Message
from bm_sensors.recording.clocks import TrueClock
from bm_sensors.recording.sensor_topics import Deliveries, PublishedCapability
from bm_sensors.recording.settings import StoredGeoreference, StoredScenario
from bm_sensors.tools.plotting import COLORS
from bm_sensors.tools.report.pictures import Picture
from bm_sensors.tools.report.scans import Scan
from bm_sensors.tools.report.signals import (
    GEODETIC,
    PIXELS,
    POINTS,
    RAYS,
    Quantity,
    Signal,
    SignalLog,
    TargetSummary,
)
from bm_sensors.tools.report.timing import EpisodeSpan, Timing, has_clock, measure_timing

FIXES = Quantity("position", ("east", "north", "up"), "m")


class IdealLog:
    """Collects a sensor's error-free signals, and the simulated time of each capture's end."""

    def __init__(self) -> None:
        self.signals = SignalLog()
        self.ends = array("q")

    def add(self, message: Message, bag_time: int) -> None:
        """Take the next message of `/truth/NAME/ideal`."""
        self.signals.add(message)
        self.ends.append(bag_time)


@dataclass(frozen=True)
class SensorLogs:
    """All that the passes over the bags collected of one sensor."""

    label: str
    capability: PublishedCapability
    deliveries: Deliveries
    measured: SignalLog
    ideal: IdealLog
    emitter: Message | None
    pictures: list[Picture]
    clock: TrueClock | None  # that stamps it, if truth tells
    mean_latency: int  # as its settings give it, if truth tells


@dataclass(frozen=True)
class SensorSummary:
    """What the report shows of one sensor. `label` is its name, numbered if another had that."""

    label: str
    capability: PublishedCapability
    timing: Timing
    signals: list[Signal]
    ideal: dict[Quantity, Signal]
    scan: Scan | None  # one from near the middle of the run
    targets: list[TargetSummary]
    emitter: Message | None  # a radar's EmitterSystem
    pictures: list[Picture]

    def signal(self, quantity: Quantity) -> Signal | None:
        """Return the measured signal of a quantity, if the sensor has it."""
        return next((signal for signal in self.signals if signal.quantity == quantity), None)

    def ray_shares(self) -> dict[str, float]:
        """Return the share of all delivered rays by outcome, such as "returned" or "invalid".

        A cloud does not say why it lacks a point, so it has only two outcomes.
        """
        rays = self.signal(RAYS)
        if rays and rays.values.any():
            shares = rays.values.sum(0) / rays.values.sum()
            return dict(zip(RAYS.labels, shares.tolist(), strict=True))
        shapes = [output.shape for output in self.capability.outputs if output.name == "range"]
        points = self.signal(POINTS)
        if points and shapes:
            returned = float(points.values.mean()) / math.prod(shapes[0])
            return {"returned": returned, "no return, too near or invalid": 1 - returned}
        return {}


def summarise_sensor(
    logs: SensorLogs, spans: list[EpisodeSpan], settings: StoredScenario
) -> SensorSummary:
    """Work out a sensor's timing, and put its signals on simulated time."""
    capability, deliveries = logs.capability, logs.deliveries
    clock = logs.clock
    true_times = None
    # The truth of a run that was killed may end before its measurements do.
    if clock and clock.stamps[-1] >= deliveries.delivery.max(initial=0):
        true_times = partial(clock.times_of, start=spans[0].start, latency=logs.mean_latency)
    timing = measure_timing(capability, deliveries, spans, true_times)

    measured, ideal = logs.measured, logs.ideal.signals
    times, ideal_times = measured.stamps, ideal.stamps
    scan = measured.scans.middle()
    if has_clock(capability) or not len(times):
        times = timing.stamps
    if has_clock(capability):
        ideal_times = np.array(logs.ideal.ends, np.int64) - nanoseconds(capability.integration_time)
        # The two must agree to the nanosecond to be compared, and a time worked back may not.
        _, rows, ideal_rows = np.intersect1d(deliveries.stamp, ideal.stamps, return_indices=True)
        ideal_times[ideal_rows] = times[rows]
        if scan and len(times):
            scan = replace(scan, stamp=int(times[np.abs(deliveries.stamp - scan.stamp).argmin()]))

    most_seen = list(dict.fromkeys(measured.targets.names() + ideal.targets.names()))
    plotted = tuple(sorted(most_seen[: len(COLORS)]))
    convert = partial(_for_plotting, capability=capability, origin=settings.georeference)
    ideal_signals = map(convert, ideal.signals(ideal_times, plotted))
    return SensorSummary(
        label=logs.label,
        capability=capability,
        timing=timing,
        signals=list(map(convert, measured.signals(times, plotted))),
        ideal={signal.quantity: signal for signal in ideal_signals if len(signal.stamps)},
        scan=scan,
        targets=measured.targets.summary(times),
        emitter=logs.emitter,
        pictures=logs.pictures,
    )


def _for_plotting(
    signal: Signal, capability: PublishedCapability, origin: StoredGeoreference | None
) -> Signal:
    """Give a signal its channel's unit, and turn geodetic fixes into metres."""
    if signal.quantity == GEODETIC:
        return _local_fixes(signal, origin)
    units = {channel.name: channel.unit for channel in capability.channels}
    units[PIXELS.name] = capability.pixel_unit
    unit = signal.quantity.unit or units.get(signal.quantity.name, "")
    return replace(signal, quantity=signal.quantity._replace(unit=unit))


def _local_fixes(signal: Signal, origin: StoredGeoreference | None) -> Signal:
    """East, north and up from the world's origin or, without one, from the first fix."""
    local = np.full(signal.values.shape, np.nan)
    valid = np.isfinite(signal.values).all(1) & (np.abs(signal.values[:, 0]) <= 90)
    if valid.any():
        fixes = signal.values[valid]
        zero = fixes[0]
        if origin:
            zero = np.array((origin.latitude_deg, origin.longitude_deg, origin.altitude))
        local[valid] = np.column_stack(pymap3d.geodetic2enu(*fixes.T, *zero))
    return Signal(FIXES, signal.stamps, local)
