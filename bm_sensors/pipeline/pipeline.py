"""Runs a sensor through the ten stages, a block of captures at a time."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.time import nanoseconds
from bm_sensors.pipeline.chain import Chain, within_reach
from bm_sensors.pipeline.dropout import Loss, loses_any
from bm_sensors.pipeline.faults import Faults
from bm_sensors.pipeline.latency import Latency
from bm_sensors.pipeline.measurement import Measurement, Quality
from bm_sensors.pipeline.request import MEASUREMENTS, Request
from bm_sensors.pipeline.sampling import Captures, Sampling
from bm_sensors.pipeline.sensor import Sensor, Sightline, Signals
from bm_sensors.pipeline.settings import ESSENTIAL, STAGES, LatencySettings, SensorSettings
from bm_sensors.pipeline.stages import bypassed_stages
from bm_sensors.truth.history import History
from bm_sensors.world.clocks import ERROR


@dataclass(eq=False, slots=True)
class Products:
    """Everything that a sensor made in one step. All but `measurements` is products."""

    measurements: list[Measurement] = field(default_factory=list)
    """Those that were delivered in the step, in order."""
    ideal: list[Measurement] = field(default_factory=list)
    """The error-free twin of each capture of the step, if requested."""
    sightlines: list[tuple[int, list[Sightline]]] = field(default_factory=list)
    """The time of each capture and its lines for rviz, if requested."""
    annotations: dict[str, list[Measurement]] = field(default_factory=dict)
    """Each requested ground-truth product, by name, for each capture of the step."""
    commands: list[Any] = field(default_factory=list)
    """What the world must apply from its next step, such as a clock correction."""


class Pipeline:
    """It starts afresh, with the same draws, whenever Truth shows a reset."""

    def __init__(self, sensor: Sensor[Any], frame: str, duration: int | None) -> None:
        self.name, self.sensor = sensor.context.name, sensor
        self.frame = sensor.data_frame[0] if sensor.data_frame else frame
        self.settings: SensorSettings = sensor.settings
        self.sampling = Sampling(self.settings, sensor.capture_share, duration)
        self.bypassed = bypassed_stages(sensor)
        self.active = tuple(stage for stage in STAGES if stage not in self.bypassed)
        imperfect = set(self.active) - set(ESSENTIAL)
        # The reach of a range sensor is part of what it is, not an error.
        imperfect -= set() if self.settings.saturation else {"saturation"}
        self.ideal = not (imperfect or sensor.own_randomness or sensor.context.clock)

        calibration = self.settings.calibration
        calibrated = "calibration" in self.active
        self.revision = calibration.revision if calibrated else "nominal"
        self.time_offset = nanoseconds(calibration.time_offset) if calibrated else 0
        self._nominal = self._mount = sensor.context.link.anchor.at(self.settings.pose.resolve())
        if calibrated and calibration.misalignment:
            self._mount = self._nominal.at(calibration.misalignment.resolve())
        sensor.mounted(self._mount)
        self.latest: list[Measurement] = []
        self.delivered = self.dropped = self._run = 0
        self._pulse = 0
        self._restart(0)

    @property
    def lookback(self) -> int:
        """How much history, in nanoseconds, its captures and their users may need."""
        return self.sampling.longest_gap + self._latency.longest

    @property
    def environment_dependencies(self) -> tuple[str, ...]:
        weather = self.sensor.weather_dependencies if "environment" in self.active else ()
        return self.sensor.environment_dependencies + weather

    @property
    def pending(self) -> bool:
        """Whether anything is still to be captured or delivered."""
        return bool(self._queue) or (self.sensor.periodic and self.sampling.exists(self._pulse))

    def advance(self, truth: History, request: Request = MEASUREMENTS) -> Products:
        """Capture and deliver all that is due by the end of `truth`."""
        if truth.run != self._run:
            self._run = truth.run
            self._restart(truth.epoch)
        sensor = self.sensor
        products = Products(annotations={name: [] for name in request.annotations})
        sensor.begin_step(truth, self._mount)
        while captures := self._next_captures(truth.end, request):
            signals = sensor.sense(truth, self._mount, captures)
            if request.ideal:
                products.ideal += self._ideal(signals, truth, captures)
            if "environment" in self.active:
                signals = sensor.apply_environment(signals, truth, captures)
            signals = sensor.detect(signals, captures)
            if request.sightlines:
                time = int(captures.start[0])
                lines = sensor.sightlines(signals, truth, self._mount, time)
                products.sightlines.append((self._epoch + time, lines))
            self._measure(signals, truth, captures, products)
        self.latest = products.measurements
        while self._queue and self._queue[0].delivery <= self._epoch + truth.end:
            self.latest.append(self._queue.popleft())
            products.commands += sensor.delivered(self.latest[-1])
        self.delivered += len(self.latest)
        return products

    def resume(self, truth: History, start: int) -> None:
        """Go on after missing the truth before `start`, and leave out the captures that need it."""
        if truth.epoch != self._epoch or not self._run:
            self._restart(truth.epoch)
        self._run = truth.run
        self._previous.clear()
        self.sensor.restart()
        self._queue.clear()
        first = bisect_left(range(2**62), start, key=self.sampling.start) + 1
        self._next = self._pulse = max(self._pulse, first)

    def _next_captures(self, now: int, request: Request) -> Captures | None:
        """The next scheduled block, unless an event comes first. A pulse also serves its event."""
        sensor, sampling, captures = self.sensor, self.sampling, None
        if sensor.periodic:
            captures = sampling.finished(self._pulse, now, sensor.largest_block, request)
        event = sensor.next_event()
        if (
            event is not None
            and event <= sampling.latest_start(now)
            and not (captures and captures.start[0] <= event)
        ):
            captures = Captures(0, np.array([event]), 0, event, sampling.period, request, False)
        if captures is None:
            return None
        if sensor.triggered:
            captures = replace(captures, first=self._next)
        self._next += len(captures.start)
        self._pulse += len(captures.start) * captures.scheduled
        return captures

    def _stamps(self, truth: History, times: Ints) -> list[int]:
        """What the sensor's own clock reads at these times."""
        if clock := self.sensor.context.clock:
            times = times + np.rint(truth.clock(clock.column, times)[:, ERROR]).astype(np.int64)
        stamps: list[int] = (times + (self._epoch + self.time_offset)).tolist()
        return stamps

    def _restart(self, epoch: int) -> None:
        settings, key, channels = self.settings, self.sensor.context.key, self.sensor.channels
        self._epoch, self._next, self._pulse = epoch, 0, 0  # of all captures, and of scheduled ones
        self.sensor.restart()
        self._queue: deque[Measurement] = deque()
        self._previous: dict[str, Floats] = {}
        self.chains = [Chain(channel, settings, self.active, key) for channel in channels]
        self._variance = {chain.channel.name: chain.variance for chain in self.chains}
        latency = settings.latency if "latency" in self.active else LatencySettings()
        self._latency = Latency(latency, key.child("latency"))
        self._faults = Faults(self.name, key.child("fault"))
        self._packet_loss = self._value_loss = None
        dropout, key = settings.dropout, key.child("dropout")
        if "dropout" in self.active and loses_any(dropout):
            self._packet_loss = Loss(dropout, 1, key.child("packet"))
        if "dropout" in self.active and dropout.measurement and loses_any(dropout.measurement):
            members = channels[0].members
            width = max(channel.rays for channel in channels) if members is None else len(members)
            self._value_loss = Loss(dropout.measurement, width, key.child("measurement"), members)

    def _measure(
        self, signals: Signals, truth: History, captures: Captures, products: Products
    ) -> None:
        if "calibration" in self.active:
            signals = self.sensor.calibrate(signals, truth, captures)
        if "noise" in self.active:
            signals = self.sensor.add_noise(signals, truth, captures)
        signals = dict(signals)
        flags = np.full(len(captures.start), int(Quality.IDEAL) if self.ideal else 0)
        for chain in self.chains:
            name, source = chain.channel.name, chain.channel.rate_of
            values = (
                signals[name] if source is None else self._rate(signals, name, source, captures)
            )
            if truth.faults:
                values = self._faults.disturb(name, values, truth, captures)
            signals[name], saturated = chain.run(values, captures.first)
            if "bias" in products.annotations:
                signals[f"{name}_bias"] = chain.bias(len(flags))
            if saturated is not None:
                flags[saturated] |= int(Quality.SATURATED)
        deliveries = self._latency.deliveries(captures)
        if self._value_loss:
            invalid = self._value_loss.lost(captures)
            if (first := self.sensor.channels[0]).members is not None:
                invalid = invalid & ~np.isnan(signals[first.name])  # the absent are not lost
            flags[invalid.any(1)] |= int(Quality.INVALID)
            for name in self._variance:
                signals[name] = signals[name].copy()
                np.copyto(signals[name], np.nan, where=invalid)
        for name, found in products.annotations.items():
            product = self.sensor.annotate(name, signals, truth, self._mount, captures)
            found += self._measurements(product, truth, captures, captures.end, flags, {}, "truth")
        outputs = self.sensor.values(signals, captures)
        batch = self._measurements(
            outputs, truth, captures, deliveries, flags, self._variance, self.revision
        )
        batch, lost = self._faults.deliver(batch, truth, captures)
        if self._packet_loss:
            lost = (self._packet_loss.lost(captures)[:, 0] | np.array(lost or False)).tolist()
        if lost:
            for measurement in compress(batch, lost):
                self.sensor.lost(measurement)
            batch = [measurement for measurement, gone in zip(batch, lost, strict=True) if not gone]
            self.dropped += sum(lost)
        self._queue += batch

    def _rate(self, signals: Signals, name: str, source: str, captures: Captures) -> Floats:
        """Difference the measured `source`. The very first capture keeps its ideal rate."""
        measured = signals[source]
        first = measured[:1] - signals[name][:1] * captures.period
        before = np.concatenate((self._previous.get(name, first), measured[:-1]))
        self._previous[name] = measured[-1:].copy()
        rates: Floats = (measured - before) / captures.period
        return rates

    def _ideal(self, signals: Signals, truth: History, captures: Captures) -> list[Measurement]:
        if self._mount is not self._nominal:
            signals = self.sensor.sense(truth, self._nominal, captures)
        channels = self.sensor.channels
        signals = signals | {
            c.name: within_reach(signals[c.name], c.reach) for c in channels if c.reach
        }
        flags = np.full(len(captures.start), int(Quality.IDEAL))
        exact: dict[str, Floats] = {c.name: np.zeros(c.axes) for c in channels}
        outputs = self.sensor.values(signals, captures)
        return self._measurements(outputs, truth, captures, captures.end, flags, exact, "ideal")

    def _measurements(
        self,
        outputs: Signals,
        truth: History,
        captures: Captures,
        deliveries: Ints,
        flags: Ints,
        variance: Mapping[str, Floats],
        revision: str,
    ) -> list[Measurement]:
        values = outputs.items()
        starts, ends = (self._stamps(truth, times) for times in (captures.start, captures.end))
        rows = zip(starts, ends, deliveries.tolist(), flags.tolist(), strict=True)
        return [
            Measurement(
                sensor=self.name,
                frame=self.frame,
                sequence=captures.first + row,
                stamp=start,
                capture_end=end,
                delivery=self._epoch + delivery,
                values={name: block[row] for name, block in values},
                variance=variance,
                calibration_revision=revision,
                flags=flag,
            )
            for row, (start, end, delivery, flag) in enumerate(rows)
        ]
