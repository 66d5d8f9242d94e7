"""The interface through which `bm-sensors test` takes part in a live run."""

from __future__ import annotations

from bm_sensors.engine.sinks import Sink
from bm_sensors.recording.recorder import Recorder
from bm_sensors.ros.world_node import WorldNode


class Director(Sink):
    """Has a say in when a live run starts and whether it has failed. This one leaves it alone.

    As the run's last sink, it gets each step once `/clock` shows it.
    """

    def missing(self, world: WorldNode) -> str | None:
        """What else time must wait for before it starts, in words."""
        return None

    def waiting(self, what: str) -> None:
        """Learn why time has yet to start."""

    def record_into(self, recorder: Recorder) -> None:
        """Learn of the run's recording, before the first step."""

    def conclude(self) -> str:
        """Be told that the run is over, perhaps again. Return why it has failed, if it has."""
        return ""
