"""Reduces a recording to what the report shows, in a pass over each bag and one for its images."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from bm_sensors.core.errors import file_error
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY
from bm_sensors.recording.bag import Bag, Listener, Topic
from bm_sensors.recording.clocks import TRUE_CLOCK, ClockLog, TrueClock
from bm_sensors.recording.layout import TRUTH
from bm_sensors.recording.lifetimes import Lifetime
from bm_sensors.recording.manifest import Ending, Manifest
from bm_sensors.recording.poses import PoseLog
from bm_sensors.recording.pushes import Pushed, PushLog
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.scenery import Scenery
from bm_sensors.recording.sensor_data import IMAGE
from bm_sensors.recording.sensor_topics import (
    Deliveries,
    PublishedCapability,
)
from bm_sensors.recording.settings import StoredScenario
from bm_sensors.tools.report.measurement_logs import MeasurementLogs, SensorLog
from bm_sensors.tools.report.paths import EntityPaths, Track, pair_tracks
from bm_sensors.tools.report.pictures import ImageSamples
from bm_sensors.tools.report.sensor_summary import (
    IdealLog,
    SensorLogs,
    SensorSummary,
    summarise_sensor,
)
from bm_sensors.tools.report.timing import (
    derived_times,
    episode_spans,
    episode_starts,
    has_clock,
    spans_within,
)

_ENDINGS: dict[Ending | None, str] = {
    Ending.STOPPED: "was stopped, and did not finish",
    Ending.FAILED: "failed",
    Ending.RECOVERED: "was cut off, and recovered",
}


@dataclass(frozen=True)
class Summary:
    """Everything that the report shows of a recording. Times are stamps, in nanoseconds."""

    manifest: Manifest
    episode_starts: list[int]
    end: int
    sensors: list[SensorSummary]
    paths: list[EntityPaths]
    settings: StoredScenario  # empty without truth
    clocks: list[TrueClock]
    scenery: Scenery | None  # None without truth
    lifetimes: list[Lifetime]  # empty without truth
    pushed: list[Pushed]  # likewise
    notes: list[str]

    @property
    def start(self) -> int:
        """The stamp at which the recording begins."""
        return self.episode_starts[0]

    @property
    def georeferenced(self) -> bool:
        """Whether fixes are measured from the world's origin, and not from the first fix."""
        return self.settings.georeference is not None

    @property
    def heading(self) -> float:
        """The angle from east to the world's +x, anticlockwise, in radians."""
        place = self.settings.georeference
        return math.radians(place.heading_deg) if place else 0.0


class _TruthLogs:
    """Collects true paths, clocks and ideal signals. All are empty if truth cannot be read."""

    def __init__(self, recording: Recording, measured: MeasurementLogs) -> None:
        self.settings = StoredScenario()
        self.scenery: Scenery | None = None
        self.lifetimes: list[Lifetime] = []
        self.ideal: dict[SensorLog, IdealLog] = defaultdict(IdealLog)
        self.clocks: dict[str, TrueClock] = {}  # by entity
        self.pushes = PushLog()
        self._recording = recording
        self._sensors = measured.named
        self._poses: dict[str, PoseLog] = defaultdict(PoseLog)  # by entity
        self._clock_logs: dict[str, ClockLog] = defaultdict(ClockLog)
        if recording.has_truth:
            self.settings = recording.settings
            self.scenery = recording.scenery
            self.lifetimes = recording.lifetimes
            self._bag = recording.truth_bag()
            self._bag.play(self._subscribe)
            self.clocks = self._finish_clocks()

    def clock_and_latency(self, sensor: SensorLog) -> tuple[TrueClock | None, int]:
        """The clock that stamps a sensor, and the mean of the sensor's latency."""
        if not self.clocks:
            return None, 0
        time = max(sensor.presences[0].after + 1, self._recording.manifest.start_ns)
        for mount in self._recording.sensors.values():
            if mount.name == sensor.capability.name and mount.placement_at(time):
                clock = self.clocks.get(self._recording.clock_of(mount) or "")
                return clock, nanoseconds(mount.settings.latency.mean)
        return None, 0

    def paths(self, odometry: list[Track]) -> list[EntityPaths]:
        series = {name: log.as_received() for name, log in self._poses.items()}
        tracks, starts = [], {}
        for lifetime in self.lifetimes:
            if lifetime.name not in series:
                continue
            own = series[lifetime.name].within(lifetime.start + 1, lifetime.end)
            if len(own.stamps):
                _, frame = self._poses[lifetime.name].frames_at(lifetime.end)
                tracks.append(Track(lifetime.label, frame, own, tuple(lifetime.jumps)))
            entity = self.settings.entities.get(lifetime.name)
            if lifetime.start in lifetime.poses:
                starts[lifetime.label] = lifetime.poses[lifetime.start]
            elif entity and not entity.parent:
                starts[lifetime.label] = entity.pose.resolve()
        return pair_tracks(tracks, odometry, starts)

    def _finish_clocks(self) -> dict[str, TrueClock]:
        drifts = {each.name: each.added.drift_ppm for each in self.lifetimes if each.added}
        for name, entity in self.settings.entities.items():
            if entity.clock:
                drifts[name] = entity.clock.drift_ppm
        logs = sorted(self._clock_logs.items())
        return {name: log.clock(name, drifts.get(name, 0.0) / 1e6) for name, log in logs}

    def _subscribe(self, topic: Topic) -> Listener | None:
        name, _, kind = topic.name.removeprefix("/truth/").rpartition("/")
        if kind == "ideal":
            return partial(self._add_ideal, name)
        if kind == "clock" and topic.type == TRUE_CLOCK:
            return self._clock_logs[name].add
        if kind == "odom" and topic.type == ODOMETRY:
            return self._poses[name].add
        if topic.name == "/truth/state" and self.scenery and any(self.scenery.loose):
            return self.pushes.add
        return None

    def _add_ideal(self, name: str, message: Message) -> None:
        for sensor in self._sensors.get(name, ()):
            if sensor.is_present(self._bag.time):
                self.ideal[sensor].add(message, self._bag.time)


def summarise(recording: Recording) -> Summary:
    """Read a recording into the figures, signals and paths of its report."""
    manifest = recording.manifest
    bag = recording.measurement_bag()
    measured = MeasurementLogs(bag)
    tables = {sensor: sensor.info.table() for sensor in measured.sensors}
    sensors = [(sensor.capability, table) for sensor, table in tables.items()]
    _check_sequences(sensors, bag, manifest)
    if measured.resets is None:
        starts = episode_starts(manifest.start_ns, sensors)
        stops = starts[1:]
    else:
        starts = [manifest.start_ns, *(start for _, start in measured.resets)]
        stops = [stop for stop, _ in measured.resets]
    end = max(starts[-1], bag.latest)
    if not bag.cut_off:
        end = max(end, manifest.end_ns)

    truth = _TruthLogs(recording, measured)
    images = _sample_images(recording, tables)
    spans = episode_spans(starts, [*stops, end], manifest.duration_ns, drained=manifest.finished)
    summaries, timings = [], []
    for sensor, deliveries in tables.items():
        own_spans = spans_within(spans, sensor.presences)
        if not own_spans:
            continue  # it was deleted before the first step
        clock, latency = truth.clock_and_latency(sensor)
        logs = SensorLogs(
            label=sensor.label,
            capability=sensor.capability,
            deliveries=deliveries,
            measured=sensor.signals,
            ideal=truth.ideal[sensor],
            emitter=sensor.emitter,
            pictures=images.of(sensor),
            clock=clock,
            mean_latency=latency,
        )
        summaries.append(summarise_sensor(logs, own_spans, truth.settings))
        timings.append((deliveries, summaries[-1].timing))

    odometry = []
    for log in measured.odometry:
        times = None
        if truth.clocks or any(has_clock(capability) for capability, _ in sensors):
            times = derived_times(log.poses.stamps, np.array(log.deliveries), timings)
        odometry.append(Track.from_log(log.topic, log.poses, times))
    return Summary(
        manifest=manifest,
        episode_starts=starts,
        end=end,
        sensors=summaries,
        paths=truth.paths([track for track in odometry if track]),
        settings=truth.settings,
        clocks=list(truth.clocks.values()),
        scenery=truth.scenery,
        lifetimes=truth.lifetimes,
        pushed=truth.pushes.pushed(truth.scenery) if truth.scenery else [],
        notes=_notes(recording, bag.cut_off, len(starts)),
    )


def _check_sequences(
    sensors: list[tuple[PublishedCapability, Deliveries]], bag: Bag, manifest: Manifest
) -> None:
    """In a bag without checksums, one wrong sequence number would invent any amount of loss."""
    for capability, deliveries in sensors:
        if capability.rate is None or capability.triggered:
            continue  # nothing bounds the number of events
        highest = (bag.latest - manifest.start_ns) / SECOND * capability.rate + 1
        if (deliveries.sequence > highest).any():
            cause = f"damaged bag: a sequence on /{capability.name}/info is later than its end"
            raise file_error(bag.path, cause)


def _sample_images(recording: Recording, tables: Mapping[SensorLog, Deliveries]) -> ImageSamples:
    """This takes passes of its own, since the first pass tells which images are in the middle."""
    stamps = {
        sensor: table.stamp
        for sensor, table in tables.items()
        if sensor.capability.message_type == IMAGE
    }
    images = ImageSamples(stamps)
    if stamps:
        images.read(recording.measurement_bag())
        if recording.has_truth:
            images.read(recording.truth_bag())
    return images


def _notes(recording: Recording, cut_off: bool, episodes: int) -> list[str]:
    notes = []
    if not recording.manifest.finished:
        how = _describe_ending(recording.manifest, cut_off)
        notes.append(f"The run {how}. Messages still on their way then do not count as lost.")
    if episodes > 1:
        notes.append(f"The world was reset, so the figures cover {episodes} runs.")
    if not recording.has_truth:
        notes.append(
            f"Truth cannot be read ({TRUTH}/ is absent or forbidden), so this report covers the "
            "measurements alone."
        )
    return notes


def _describe_ending(manifest: Manifest, cut_off: bool) -> str:
    if manifest.ended_well:
        return "was stopped"
    how = "was cut off" if cut_off else _ENDINGS.get(manifest.ending, "did not finish")
    if manifest.failure:
        how += f" ({manifest.failure})"
    return how
