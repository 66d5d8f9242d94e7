"""`manifest.json`: what a recording was made from, and whether its run finished."""

from __future__ import annotations

import json
import os
import platform
from dataclasses import asdict, dataclass
from enum import Enum
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING

from bm_sensors.core.errors import file_error
from bm_sensors.core.resources import package_version

if TYPE_CHECKING:
    from bm_sensors.scenario.compiled import Scenario

MANIFEST = "manifest.json"
FORMAT_VERSION = 1
_PRODUCER = "bm_sensors"
# Those that the bytes of a recording depend on.
_PACKAGES = (
    *("numpy", "scipy", "open3d", "open3d-cpu", "python-fcl", "mujoco"),
    *("rosbags", "trimesh", "transforms3d", "pymap3d", "mcap", "zstandard"),
)


class Ending(str, Enum):
    """How a recorded run ended."""

    OPEN = "open"  # it is still running, or was killed
    COMPLETED = "completed"  # it reached its duration
    STOPPED = "stopped"  # by Ctrl-C or SIGTERM, with nothing wrong
    FAILED = "failed"
    RECOVERED = "recovered"


@dataclass(frozen=True)
class Manifest:
    """A recording's description. It lies beside the measurements, so it holds no truth."""

    format_version: int
    producer: str
    finished: bool
    scenario: str
    start_ns: int
    end_ns: int
    duration_ns: int | None  # how long sensors were to capture
    ros_distribution: str
    inputs: dict[str, str]  # SHA-256, by path from the scenario's folder
    packages: dict[str, str]
    ending: Ending | None = None  # None in recordings from before the key existed
    failure: str = ""  # the cause, where the ending is FAILED
    caster: str = "open3d"  # as the scenario's key. Recordings without it are from Open3D

    @property
    def is_legacy(self) -> bool:
        """Whether the recording is from before manifests had an `ending`.

        Such a recording has no checksums, no `entities.json` and no contacts between steps.
        """
        return self.ending is None

    @property
    def closed(self) -> bool:
        """Whether the bags were written to their end, so that a cut one is damaged."""
        return self.finished or self.end_ns > self.start_ns

    @property
    def ended_well(self) -> bool:
        """Whether the run reached its duration or, having none, was stopped with nothing wrong."""
        if self.duration_ns is None:
            return self.ending is Ending.STOPPED
        return self.finished and self.ending in (Ending.COMPLETED, None)

    def write(self, folder: Path) -> None:
        """Replace the manifest in `folder`, in one step."""
        temporary = folder / f"{MANIFEST}.tmp"
        temporary.unlink(missing_ok=True)  # a link there must not be written through
        temporary.write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")
        temporary.replace(folder / MANIFEST)


def new_manifest(scenario: Scenario, distribution: str, start: int) -> Manifest:
    """Describe a run that begins at the stamp `start`, with the messages of a ROS distribution."""
    profile = scenario.profile
    inputs = {
        os.path.relpath(file, scenario.path.parent): digest
        for file, digest in scenario.input_hashes().items()
        if not (profile.shipped and file == profile.file)
    }
    return Manifest(
        format_version=FORMAT_VERSION,
        producer=_PRODUCER,
        finished=False,
        scenario=scenario.path.name,
        start_ns=start,
        end_ns=start,
        duration_ns=scenario.duration,
        ros_distribution=distribution,
        inputs=inputs,
        packages=dict(_versions()),
        ending=Ending.OPEN,
        caster=scenario.settings.caster,
    )


@cache
def _versions() -> dict[str, str]:
    versions = {_PRODUCER: package_version(), "python": platform.python_version()}
    for name in _PACKAGES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    return versions


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest of the recording in `folder`. Raises `InputError` if it has none."""
    from pydantic import TypeAdapter, ValidationError  # slow, and `--help` imports this module

    path = folder / MANIFEST
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        cause = f"not a recording: {MANIFEST}: {error.strerror}"
        if isinstance(error, NotADirectoryError):
            cause = "not a recording: give the folder that a run was recorded in, and not a file"
        for near in (folder / "run_00000", folder.parent):  # a sweep, or one of the bags
            if os.path.isfile(near / MANIFEST):  # noqa: PTH113 (which raises nothing)
                cause += f"; did you mean {near}?"
        raise file_error(folder, cause) from error
    except (ValueError, RecursionError) as error:
        raise file_error(
            path, f"not valid JSON: {error}", getattr(error, "lineno", None)
        ) from error
    if not isinstance(data, dict) or data.get("producer") != _PRODUCER:
        raise file_error(path, "not the manifest of a bm_sensors recording")
    if data.get("format_version") != FORMAT_VERSION:
        raise file_error(path, f"format {data.get('format_version')} needs a newer bm_sensors")
    if "failure" in data and "ending" not in data:  # which would switch the checksums off
        raise file_error(path, "the key 'ending' is missing")
    try:
        manifest = TypeAdapter(Manifest).validate_python(data)
    except ValidationError as error:
        problem = error.errors()[0]
        key = problem["loc"][0] if problem["loc"] else ""
        if problem["type"] == "missing":
            raise file_error(path, f"the key '{key}' is missing") from None
        raise file_error(path, f"'{key}': {problem['msg']}") from None
    for name in ("start_ns", "end_ns", "duration_ns"):
        if not 0 <= (getattr(manifest, name) or 0) < 2**63:
            raise file_error(path, f"'{name}' should be a time in nanoseconds")
    return manifest
