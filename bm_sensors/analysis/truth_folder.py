"""Reads what the report uses of a recording's privileged `truth/` folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from bm_sensors.analysis.bag import Bag, Listener, Topic
from bm_sensors.analysis.signals import SignalLog
from bm_sensors.analysis.tracks import Track, TrackLog
from bm_sensors.core.errors import file_error
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import PoseSettings
from bm_sensors.recording.scenery import SCENERY, Scenery, read_scenery
from bm_sensors.wire.outlet import ODOMETRY

Geodetic = tuple[float, float, float]  # degrees, degrees, metres


@dataclass
class TruthFolder:
    scenery: Scenery | None = None
    origin: Geodetic | None = None
    starts: dict[str, Pose] = field(default_factory=dict)  # by entity
    tracks: list[Track] = field(default_factory=list)
    ideal: dict[str, SignalLog] = field(default_factory=dict)  # by sensor


def read_truth_folder(folder: Path, finished: bool) -> TruthFolder:
    """Raises `InputError` if any part is missing, forbidden or damaged."""
    truth = TruthFolder()
    with _reading(folder / "scenario.yaml") as path:
        _read_scenario(path, truth)
    with _reading(folder / SCENERY) as path:
        truth.scenery = read_scenery(path)

    logs: list[TrackLog] = []

    def subscribe(topic: Topic) -> Listener | None:
        name, _, kind = topic.name.removeprefix("/truth/").rpartition("/")
        if kind == "ideal":
            return truth.ideal.setdefault(name, SignalLog()).add
        if kind == "odom" and topic.type == ODOMETRY:
            logs.append(TrackLog(name))
            return logs[-1].add
        return None

    Bag(folder, finished).play(subscribe)
    truth.tracks = [track for log in logs if (track := log.track())]
    return truth


def _read_scenario(path: Path, truth: TruthFolder) -> None:
    """Only a few keys, so that neither its files nor its plug-ins need be on this machine."""
    scenario = YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8"))
    if place := scenario.get("georeference"):
        latitude, longitude = float(place["latitude_deg"]), float(place["longitude_deg"])
        truth.origin = (latitude, longitude, float(place.get("altitude") or 0))
    for name, entity in (scenario.get("entities") or {}).items():
        if entity and not entity.get("parent"):
            truth.starts[name] = PoseSettings.model_validate(entity.get("pose") or {}).resolve()


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as error:
        raise file_error(path, error.strerror or str(error)) from None
    except Exception as error:  # YAML, zip and NumPy each have errors of their own
        raise file_error(path, f"damaged: {str(error)[:200]}") from None
