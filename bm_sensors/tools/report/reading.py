"""Reads a recording, in one pass over each bag, into what the report shows."""

from __future__ import annotations

import json
import math
import os
from array import array
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pymap3d
from pydantic import TypeAdapter

from bm_sensors.core.arrays import Ints
from bm_sensors.core.errors import file_error
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY
from bm_sensors.pipeline.capability import Capability
from bm_sensors.recording.bag import Bag, Listener, Topic
from bm_sensors.recording.clocks import TrueClock
from bm_sensors.recording.layout import MEASUREMENTS, TRUTH
from bm_sensors.recording.manifest import Ending, Manifest, read_manifest
from bm_sensors.recording.scenery import Scenery
from bm_sensors.tools.report.drawing import COLORS
from bm_sensors.tools.report.pictures import IMAGE, ImageSamples, Picture
from bm_sensors.tools.report.scans import Scan
from bm_sensors.tools.report.sightings import Sighted
from bm_sensors.tools.report.signals import (
    GEODETIC,
    PIXELS,
    POINTS,
    RAYS,
    Quantity,
    Signal,
    SignalLog,
)
from bm_sensors.tools.report.timing import (
    Deliveries,
    InfoLog,
    Run,
    Timing,
    derived_times,
    has_clock,
    measure_timing,
    run_starts,
    runs,
)
from bm_sensors.tools.report.tracks import Journey, TrackLog, pair_tracks
from bm_sensors.tools.report.truth_folder import (
    EntityFacts,
    Geodetic,
    IdealLog,
    TruthFolder,
    read_truth_folder,
)

FIXES = Quantity("position", ("east", "north", "up"), "m")
_ENDINGS: dict[Ending | None, str] = {
    Ending.STOPPED: "was stopped, and did not finish",
    Ending.FAILED: "failed",
    Ending.RECOVERED: "was cut off, and recovered",
}


@dataclass(frozen=True)
class PublishedCapability(Capability):
    topic: str
    message_type: str
    other_topics: tuple[str, ...] = ()

    @property
    def pixel_unit(self) -> str:
        """Of its images that are not colour."""
        return self.channels[-1].unit if self.channels else ""


@dataclass(frozen=True)
class SensorRecord:
    capability: PublishedCapability
    timing: Timing
    signals: list[Signal]
    ideal: dict[Quantity, Signal]
    sweep: Scan | None
    sighted: list[Sighted]
    emitter: Message | None  # a radar's EmitterSystem
    pictures: list[Picture]

    def signal(self, quantity: Quantity) -> Signal | None:
        return next((signal for signal in self.signals if signal.quantity == quantity), None)

    def ray_shares(self) -> dict[str, float]:
        """What became of delivered sweeps' rays. A cloud does not say why it lacks a point."""
        if (rays := self.signal(RAYS)) and rays.values.any():
            shares = rays.values.sum(0) / rays.values.sum()
            return dict(zip(RAYS.labels, shares.tolist(), strict=True))
        shapes = [output.shape for output in self.capability.outputs if output.name == "range"]
        if (points := self.signal(POINTS)) and shapes:
            returned = float(points.values.mean()) / math.prod(shapes[0])
            return {"returned": returned, "no return, too near or invalid": 1 - returned}
        return {}


@dataclass(frozen=True)
class Recording:
    manifest: Manifest
    run_starts: list[int]
    end: int
    sensors: list[SensorRecord]
    journeys: list[Journey]
    entities: dict[str, EntityFacts]
    clocks: list[TrueClock]
    scenery: Scenery | None  # None without truth
    georeferenced: bool  # whether fixes are about the world's origin, or the first of them
    heading: float  # from east to the world's +x, anticlockwise, rad
    notes: list[str]

    @property
    def start(self) -> int:
        return self.run_starts[0]


class _Measurements:
    """Sorts the measurement bag's topics. A sensor's capability precedes its data."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self.capabilities: dict[str, PublishedCapability] = {}  # by the topic of its data
        self.infos: dict[str, InfoLog] = defaultdict(InfoLog)
        self.signals: dict[str, SignalLog] = defaultdict(SignalLog)
        self.odometry: list[tuple[TrackLog, array[int]]] = []  # with the time of each delivery
        self.emitters: dict[str, Message] = {}
        self._adapter = TypeAdapter(PublishedCapability)

    def subscribe(self, topic: Topic) -> Listener | None:
        if topic.name in self.capabilities:
            return self.signals[topic.name].add
        if topic.type == "bm_sensors/msg/MeasurementInfo":
            return self.infos[topic.name].add
        if topic.type == "std_msgs/msg/String" and topic.name.endswith("/capability"):
            return self._capability
        if topic.type == "bm_sensors/msg/EmitterSystem":
            return lambda system: self.emitters.update({topic.name: system})
        if topic.type == ODOMETRY:
            log, deliveries = TrackLog(topic.name), array("q")
            self.odometry.append((log, deliveries))

            def add(message: Message) -> None:
                log.add(message)
                deliveries.append(self._bag.time)

            return add
        return None

    def _capability(self, message: Message) -> None:
        capability = self._adapter.validate_python(json.loads(message.data))
        if not (
            capability.triggered if capability.rate is None else 0 < capability.rate < math.inf
        ):
            raise ValueError(f"the rate is {capability.rate}")
        self.capabilities[capability.topic] = capability


def read_recording(folder: Path) -> Recording:
    manifest, notes = read_manifest(folder), []
    bag = Bag(folder / MEASUREMENTS, manifest.closed)
    found = _Measurements(bag)
    bag.play(found.subscribe)
    capabilities = sorted(found.capabilities.values(), key=lambda capability: capability.name)
    sensors = [(c, found.infos[f"/{c.name}/info"].table()) for c in capabilities]
    for capability, got in sensors:
        if capability.rate is None or capability.triggered:
            continue  # nothing bounds the number of events
        # In a bag without checksums, one wrong number here would invent any amount of loss.
        most = (bag.latest - manifest.start_ns) / SECOND * capability.rate + 1
        if (got.sequence > most).any():
            cause = f"damaged bag: a sequence on /{capability.name}/info is later than its end"
            raise file_error(bag.path, cause)
    starts = run_starts(manifest.start_ns, sensors)
    end = max(starts[-1], bag.latest, 0 if bag.cut_off else manifest.end_ns)

    if not manifest.finished:
        how = "was cut off" if bag.cut_off else _ENDINGS.get(manifest.ending, "did not finish")
        if manifest.ended_well:
            how = "was stopped"
        elif manifest.failure:
            how += f" ({manifest.failure})"
        notes.append(f"The run {how}. Messages still on their way then do not count as lost.")
    if len(starts) > 1:
        notes.append(f"The world was reset, so the figures cover {len(starts)} runs.")
    imaging = {c.name: got.stamp for c, got in sensors if c.message_type == IMAGE}
    album = ImageSamples(
        imaging, {t: c.name for c in capabilities for t in (c.topic, *c.other_topics)}
    )
    album.read(Bag(folder / MEASUREMENTS, manifest.closed))
    if os.access(folder / TRUTH, os.X_OK):
        truth = read_truth_folder(folder / TRUTH, manifest.closed)
        album.read(Bag(folder / TRUTH, manifest.closed))
    else:
        truth = TruthFolder()
        notes.append(
            f"Truth cannot be read ({TRUTH}/ is absent or forbidden), so this report covers the "
            "measurements alone."
        )

    spans = runs(starts, end, manifest.duration_ns, drained=manifest.finished)
    records = [_sensor(c, got, spans, found, truth, album.of(c.name)) for c, got in sensors]
    clocked = bool(truth.clocks) or any(map(has_clock, capabilities))
    sources = [(got, record.timing) for (_, got), record in zip(sensors, records, strict=True)]
    odometry = []
    for log, deliveries in found.odometry:
        captured = derived_times(log.stamps, np.array(deliveries), sources) if clocked else None
        odometry += [track] if (track := log.track(captured)) else []
    journeys = pair_tracks(truth.tracks, odometry, truth.starts)
    return Recording(
        manifest=manifest,
        run_starts=starts,
        end=end,
        sensors=records,
        journeys=journeys,
        entities=truth.entities,
        clocks=list(truth.clocks.values()),
        scenery=truth.scenery,
        georeferenced=truth.origin is not None,
        heading=truth.heading,
        notes=notes,
    )


def _sensor(
    capability: PublishedCapability,
    got: Deliveries,
    spans: list[Run],
    found: _Measurements,
    truth: TruthFolder,
    pictures: list[Picture],
) -> SensorRecord:
    facts = truth.sensors.get(capability.name)
    clock = truth.clocks.get(facts.clock or "") if facts else None

    if clock and clock.stamps[-1] < got.delivery.max(initial=0):
        clock = None  # the truth of a killed run may end first

    def unclock(got: Deliveries) -> Ints:
        assert clock and facts
        return clock.times_of(got.stamp, got.delivery, spans[0].start, facts.latency)

    timing = measure_timing(capability, got, spans, unclock if clock else None)
    log, ideal = found.signals[capability.topic], truth.ideal.get(capability.name, IdealLog())
    times, ideal_times, sweep = log.stamps, ideal.signals.stamps, log.sweeps.middle()
    if has_clock(capability) or not len(times):
        times = timing.stamps
    if has_clock(capability):
        ideal_times = np.array(ideal.ends, np.int64) - nanoseconds(capability.integration_time)
        # The two must agree to the nanosecond to be compared, and a time worked back may not.
        _, own, same = np.intersect1d(got.stamp, ideal.signals.stamps, return_indices=True)
        ideal_times[same] = times[own]
        if sweep and len(times):
            sweep = replace(sweep, stamp=int(times[np.abs(got.stamp - sweep.stamp).argmin()]))

    sighted = dict.fromkeys(log.sightings.names() + ideal.signals.sightings.names())
    names = tuple(sorted(list(sighted)[: len(COLORS)]))
    measured = [_plottable(s, capability, truth.origin) for s in log.signals(times, names)]
    exact = [
        _plottable(s, capability, truth.origin) for s in ideal.signals.signals(ideal_times, names)
    ]
    return SensorRecord(
        capability=capability,
        timing=timing,
        signals=measured,
        ideal={signal.quantity: signal for signal in exact if len(signal.stamps)},
        sweep=sweep,
        sighted=log.sightings.summary(times),
        emitter=found.emitters.get(f"/{capability.name}/emitter"),
        pictures=pictures,
    )


def _plottable(signal: Signal, capability: PublishedCapability, origin: Geodetic | None) -> Signal:
    """With its channel's unit, and a fix in metres from `origin` or else from the first fix."""
    if signal.quantity == GEODETIC:
        local = np.full(signal.values.shape, np.nan)
        valid = np.isfinite(signal.values).all(1) & (np.abs(signal.values[:, 0]) <= 90)
        if valid.any():
            fixes = signal.values[valid]
            local[valid] = np.column_stack(pymap3d.geodetic2enu(*fixes.T, *(origin or fixes[0])))
        return Signal(FIXES, signal.stamps, local)
    units = {channel.name: channel.unit for channel in capability.channels}
    units[PIXELS.name] = capability.pixel_unit
    unit = signal.quantity.unit or units.get(signal.quantity.name, "")
    return replace(signal, quantity=signal.quantity._replace(unit=unit))
