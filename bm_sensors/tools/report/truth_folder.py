"""Reads what the report uses of a recording's privileged `truth/` folder."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from bm_sensors.core.errors import file_error
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import PoseSettings
from bm_sensors.core.time import nanoseconds
from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import ODOMETRY
from bm_sensors.recording.bag import Bag, Listener, Topic
from bm_sensors.recording.checksums import verify_file
from bm_sensors.recording.clocks import TRUE_CLOCK, ClockLog, TrueClock
from bm_sensors.recording.layout import SCENARIO, SCENERY
from bm_sensors.recording.scenery import Scenery, read_scenery
from bm_sensors.tools.report.signals import SignalLog
from bm_sensors.tools.report.tracks import Track, TrackLog

Geodetic = tuple[float, float, float]  # degrees, degrees, metres
_PERCEIVED = ("signatures", "los_targets", "light_emitters", "clock")


@dataclass(frozen=True)
class EntityFacts:
    start: Pose | None  # None on a link, whose place only its entity's files give
    has_shape: bool
    perceived: bool
    drift: float  # of its own clock, as a fraction


@dataclass(frozen=True)
class SensorFacts:
    clock: str | None  # the entity whose clock stamps it
    latency: int  # the mean


@dataclass
class IdealLog:
    signals: SignalLog = field(default_factory=SignalLog)
    ends: array[int] = field(default_factory=lambda: array("q"))  # of each capture, virtual time


@dataclass
class TruthFolder:
    scenery: Scenery | None = None
    origin: Geodetic | None = None
    heading: float = 0.0  # from east to the world's +x, anticlockwise, rad
    entities: dict[str, EntityFacts] = field(default_factory=dict)
    sensors: dict[str, SensorFacts] = field(default_factory=dict)
    starts: dict[str, Pose] = field(default_factory=dict)  # of the entities that have no parent
    tracks: list[Track] = field(default_factory=list)
    clocks: dict[str, TrueClock] = field(default_factory=dict)  # by entity
    ideal: dict[str, IdealLog] = field(default_factory=dict)  # by sensor


def read_truth_folder(folder: Path, closed: bool) -> TruthFolder:
    """Raises `InputError` if any part is missing, forbidden or damaged."""
    truth = _as_written(folder)
    truth.scenery = read_scenery(folder / SCENERY)

    bag = Bag(folder, closed)
    logs: list[TrackLog] = []
    clocks: dict[str, ClockLog] = {}

    def subscribe(topic: Topic) -> Listener | None:
        name, _, kind = topic.name.removeprefix("/truth/").rpartition("/")
        if kind == "ideal":
            log = truth.ideal.setdefault(name, IdealLog())

            def add(message: Message) -> None:
                log.signals.add(message)
                log.ends.append(bag.time)

            return add
        if kind == "clock" and topic.type == TRUE_CLOCK and name in truth.entities:
            return clocks.setdefault(name, ClockLog()).add
        if kind == "odom" and topic.type == ODOMETRY:
            logs.append(TrackLog(name))
            return logs[-1].add
        return None

    bag.play(subscribe)
    for name, clock_log in sorted(clocks.items()):
        if len((clock := clock_log.clock(name, truth.entities[name].drift)).stamps):
            truth.clocks[name] = clock
    truth.tracks = [track for log in logs if (track := log.track())]
    return truth


def sensor_clocks(folder: Path) -> dict[str, str | None]:
    """By sensor, the entity whose clock stamps it."""
    return {name: facts.clock for name, facts in _as_written(folder).sensors.items()}


def _as_written(folder: Path) -> TruthFolder:
    truth = TruthFolder()
    verify_file(folder / SCENARIO)
    with _reading(folder / SCENARIO) as path:
        _read_scenario(path, truth)
    return truth


def _read_scenario(path: Path, truth: TruthFolder) -> None:
    """Only a few keys, so that neither its files nor its plug-ins need be on this machine."""
    scenario = YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8"))
    if place := scenario.get("georeference"):
        latitude, longitude = float(place["latitude_deg"]), float(place["longitude_deg"])
        truth.origin = (latitude, longitude, float(place.get("altitude") or 0))
        truth.heading = math.radians(place.get("heading_deg") or 0)
    entities = {name: entity or {} for name, entity in (scenario.get("entities") or {}).items()}
    for name, entity in entities.items():
        start = _start(entities, name)
        drift = float((entity.get("clock") or {}).get("drift_ppm") or 0) / 1e6
        perceived = any(entity.get(key) for key in _PERCEIVED)
        truth.entities[name] = EntityFacts(start, bool(entity.get("shape")), perceived, drift)
        if start and not entity.get("parent"):
            truth.starts[name] = start
    for name, sensor in (scenario.get("sensors") or {}).items():
        latency = nanoseconds(float((sensor.get("latency") or {}).get("mean") or 0))
        truth.sensors[name] = SensorFacts(_clock_of(entities, sensor.get("parent")), latency)


def _start(entities: dict[str, Any], name: str) -> Pose | None:
    if name not in entities:
        return None
    pose = PoseSettings.model_validate(entities[name].get("pose") or {}).resolve()
    if not (parent := entities[name].get("parent")):
        return pose
    return (base := _start(entities, parent)) and base @ pose


def _clock_of(entities: dict[str, Any], link: str | None) -> str | None:
    if (name := (link or "").partition("/")[0]) not in entities:
        return None
    if entities[name].get("clock") is not None:
        return name
    return _clock_of(entities, entities[name].get("parent"))


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as error:
        raise file_error(path, error.strerror or str(error)) from None
    except Exception as error:  # whatever a damaged file leads YAML or the lookups to
        raise file_error(path, f"damaged: {str(error)[:200]}") from None
