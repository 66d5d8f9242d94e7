"""Reduces a recording to what the report shows, in a pass over each bag and one for its images."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.errors import file_error
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY
from bm_sensors.recording.bag import Bag, Listener, Topic
from bm_sensors.recording.clocks import TRUE_CLOCK, ClockLog, TrueClock
from bm_sensors.recording.layout import TRUTH
from bm_sensors.recording.manifest import Ending, Manifest
from bm_sensors.recording.poses import PoseLog
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.scenery import Scenery
from bm_sensors.recording.sensor_data import IMAGE
from bm_sensors.recording.sensor_topics import (
    MEASUREMENT_INFO,
    Deliveries,
    InfoLog,
    PublishedCapability,
    parse_capability,
)
from bm_sensors.recording.settings import StoredScenario
from bm_sensors.tools.report.paths import EntityPaths, Track, pair_tracks
from bm_sensors.tools.report.pictures import ImageSamples
from bm_sensors.tools.report.sensor_summary import (
    IdealLog,
    SensorLogs,
    SensorSummary,
    summarise_sensor,
)
from bm_sensors.tools.report.signals import SignalLog
from bm_sensors.tools.report.timing import derived_times, episode_spans, episode_starts, has_clock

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


class _MeasurementLogs:
    """Collects the measurement bag's topics. A sensor's capability report precedes its data."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self.capabilities: dict[str, PublishedCapability] = {}  # by the topic of its data
        self.infos: dict[str, InfoLog] = defaultdict(InfoLog)
        self.signals: dict[str, SignalLog] = defaultdict(SignalLog)
        self.odometry: list[tuple[str, PoseLog, array[int]]] = []  # topic, poses, delivery times
        self.emitters: dict[str, Message] = {}
        bag.play(self._subscribe)

    def _subscribe(self, topic: Topic) -> Listener | None:
        if topic.name in self.capabilities:
            return self.signals[topic.name].add
        if topic.type == MEASUREMENT_INFO:
            return self.infos[topic.name].add
        if topic.type == "std_msgs/msg/String" and topic.name.endswith("/capability"):
            return self._add_capability
        if topic.type == "bm_sensors/msg/EmitterSystem":
            return lambda system: self.emitters.update({topic.name: system})
        if topic.type == ODOMETRY:
            return self._odometry_listener(topic.name)
        return None

    def _add_capability(self, message: Message) -> None:
        capability = parse_capability(message)
        self.capabilities[capability.topic] = capability

    def _odometry_listener(self, topic: str) -> Listener:
        log, deliveries = PoseLog(), array("q")
        self.odometry.append((topic, log, deliveries))

        def add(message: Message) -> None:
            log.add(message)
            deliveries.append(self._bag.time)

        return add


class _TruthLogs:
    """Collects true paths, clocks and ideal signals. All are empty if truth cannot be read."""

    def __init__(self, recording: Recording) -> None:
        self.settings = StoredScenario()
        self.scenery: Scenery | None = None
        self.ideal: dict[str, IdealLog] = defaultdict(IdealLog)  # by sensor
        self._poses: dict[str, PoseLog] = defaultdict(PoseLog)  # by entity
        self._clocks: dict[str, ClockLog] = defaultdict(ClockLog)
        if recording.has_truth:
            self.settings = recording.settings
            self.scenery = recording.scenery
            self._bag = recording.truth_bag()
            self._bag.play(self._subscribe)

    def clocks(self) -> dict[str, TrueClock]:
        clocks = {}
        for name, log in sorted(self._clocks.items()):
            settings = self.settings.entities[name].clock
            clocks[name] = log.clock(name, settings.drift_ppm / 1e6 if settings else 0.0)
        return clocks

    def paths(self, odometry: list[Track]) -> list[EntityPaths]:
        tracks = [Track.from_log(name, log) for name, log in self._poses.items()]
        entities = self.settings.entities
        starts = {name: each.pose.resolve() for name, each in entities.items() if not each.parent}
        return pair_tracks([track for track in tracks if track], odometry, starts)

    def _subscribe(self, topic: Topic) -> Listener | None:
        name, _, kind = topic.name.removeprefix("/truth/").rpartition("/")
        if kind == "ideal":
            log = self.ideal[name]
            return lambda message: log.add(message, self._bag.time)
        if kind == "clock" and topic.type == TRUE_CLOCK and name in self.settings.entities:
            return self._clocks[name].add
        if kind == "odom" and topic.type == ODOMETRY:
            return self._poses[name].add
        return None


def summarise(recording: Recording) -> Summary:
    """Read a recording into the figures, signals and paths of its report."""
    manifest = recording.manifest
    bag = recording.measurement_bag()
    measured = _MeasurementLogs(bag)
    capabilities = sorted(measured.capabilities.values(), key=lambda capability: capability.name)
    sensors = [(each, measured.infos[f"/{each.name}/info"].table()) for each in capabilities]
    _check_sequences(sensors, bag, manifest)
    starts = episode_starts(manifest.start_ns, sensors)
    end = max(starts[-1], bag.latest)
    if not bag.cut_off:
        end = max(end, manifest.end_ns)

    truth = _TruthLogs(recording)
    clocks = truth.clocks()
    images = _sample_images(recording, sensors)
    spans = episode_spans(starts, end, manifest.duration_ns, drained=manifest.finished)
    summaries = []
    for capability, deliveries in sensors:
        logs = SensorLogs(
            capability=capability,
            deliveries=deliveries,
            measured=measured.signals[capability.topic],
            ideal=truth.ideal[capability.name],
            emitter=measured.emitters.get(f"/{capability.name}/emitter"),
            pictures=images.of(capability.name),
        )
        summaries.append(summarise_sensor(logs, spans, truth.settings, clocks))

    timings = [(table, each.timing) for (_, table), each in zip(sensors, summaries, strict=True)]
    odometry = []
    for topic, log, delivery_times in measured.odometry:
        times = None
        if clocks or any(map(has_clock, capabilities)):
            times = derived_times(log.stamps, np.array(delivery_times), timings)
        odometry.append(Track.from_log(topic, log, times))
    return Summary(
        manifest=manifest,
        episode_starts=starts,
        end=end,
        sensors=summaries,
        paths=truth.paths([track for track in odometry if track]),
        settings=truth.settings,
        clocks=list(clocks.values()),
        scenery=truth.scenery,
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


def _sample_images(
    recording: Recording, sensors: list[tuple[PublishedCapability, Deliveries]]
) -> ImageSamples:
    """This takes passes of its own, since the first pass tells which images are in the middle."""
    stamps = {each.name: table.stamp for each, table in sensors if each.message_type == IMAGE}
    owners = {topic: each.name for each, _ in sensors for topic in (each.topic, *each.other_topics)}
    images = ImageSamples(stamps, owners)
    if stamps:
        recording.measurement_bag().play(images.subscribe)
        if recording.has_truth:
            recording.truth_bag().play(images.subscribe)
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
