"""What shows a live run to its user, such as the viewer. This module needs no rclpy."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Protocol

from bm_sensors.engine.engine import Engine
from bm_sensors.truth.commands import Change

if TYPE_CHECKING:
    from bm_sensors.ros.health import SensorHealth


class RunControls(Protocol):
    """What an observer may ask of a live run, in the run's own thread and between its steps."""

    @property
    def paused(self) -> bool:
        """Whether time is held until `resume`."""

    def pause(self) -> None:
        """Hold time."""

    def resume(self) -> None:
        """Let time run."""

    def step(self) -> str | None:
        """Take one step of a paused run, or return why that cannot be done."""

    def reset(self) -> None:
        """Start the scenario again."""

    def apply(self, change: Change) -> None:
        """Spawn, delete or move an entity, or raise `InputError`."""

    def health(self) -> list[SensorHealth]:
        """Return how each sensor is doing."""

    def watch(self, is_on: bool) -> None:
        """Say whether sensors in other processes are to send their messages to the sinks."""

    def overhear(self, topics: Collection[str]) -> list[tuple[str, str, bytes]]:
        """Listen to these topics alone, and return what other software has sent on them.

        Each message is its topic, its type and its bytes.
        """


class Observer:
    """Is told how a live run is going. All calls come from the run's thread."""

    def attach(self, engine: Engine, controls: RunControls) -> None:
        """Learn of the run, before its first step."""

    def serve(self, state: str) -> None:
        """Act on the run, between two steps. It is called about 20 times a second."""

    def report(self, state: str, speed: float) -> None:
        """Learn once a second what the run is doing, and its recent real-time factor."""

    def end(self) -> None:
        """Learn that the run is over, before its summary is printed."""
