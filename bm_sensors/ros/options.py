"""How to run live: the flags of `bm-sensors run`, and the parameters of the nodes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from pydantic import Field, model_validator

from bm_sensors.core.errors import InputError, RunError
from bm_sensors.core.settings import NonNegative, Positive, Settings, Topic, validate


class RunOptions(Settings):
    layout: Literal["composed", "isolated", "external"] = "external"
    """Sensors in this process, in processes that it starts, or in `sensor_node`s that you start."""
    real_time_factor: NonNegative = 1.0
    """0 runs unpaced."""
    key_file: str | None = None
    """Where the run's key is written. By default in `~/.ros/bm_sensors`."""
    paused: bool = False
    """Wait for `world/resume` or `world/step`."""
    wait_for: list[Topic] = Field(default=[])
    """Start once each of these topics has a subscriber."""
    record: str | None = None
    """A folder to record into."""
    ideal: bool = False
    """Also record each sensor's ideal values."""
    force: bool = False
    """Replace an earlier recording in that folder."""
    sensor_timeout: Positive = 10.0
    """Wall-clock seconds of silence after which a sensor in another process is dead."""

    @model_validator(mode="after")
    def _recording(self) -> RunOptions:
        if (self.ideal or self.force) and not self.record:
            raise ValueError("ideal and force apply only with record")
        return self


class ScenarioParameters(Settings):
    """Give every node of a run the same values. Any node can read them, so put no secret here."""

    scenario: str | None = None
    """A scenario file. By default the demo."""
    truth: Literal["sealed", "open"] | None = None
    """Replaces the scenario's access."""
    duration: Positive | None = None
    """Replaces its duration, s."""
    set: list[str] = Field(default=[])
    """`dotted.key=value` changes, as for `--set`."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """For ray casting. By default one a core."""


class WorldParameters(RunOptions, ScenarioParameters):
    """The parameters of `world_node`."""


class SensorParameters(ScenarioParameters):
    """The parameters of `sensor_node`."""

    sensor: str
    """The name of a sensor in the scenario."""
    key_file: str | None = None
    """The world node's key file."""


def options_from_flags(**flags: object) -> RunOptions:
    try:
        return validate(RunOptions, flags)
    except InputError as error:
        named = (
            replace(p, key=(), file="--" + str(p.key[0]).replace("_", "-")) if p.key else p
            for p in error.problems
        )
        raise InputError(*named) from None


@contextmanager
def rclpy_required() -> Iterator[None]:
    """Around the import of a module that needs ROS."""
    try:
        yield
    except ImportError as error:
        cause = f"live nodes need ROS 2, which does not load: {error}"
        raise RunError(cause + ". record and check work without it; see docs/install.md") from error
