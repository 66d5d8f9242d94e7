"""The interface that decides when the engine steps and delivers."""

from __future__ import annotations

import math

from bm_sensors.truth.records import Truth


class Pacing:
    """Decides when the engine steps and delivers. This one runs as fast as it can, to the end."""

    def wait_for_step(self) -> bool:
        """Return True if the next step may be taken now.

        Otherwise it waits a little or does other work, and returns False to be asked again.
        """
        return True

    def deliver_until(self, oldest: Truth) -> float:
        """The stamp up to which steps may be completed now, given the oldest pending one."""
        return math.inf

    def stop_requested(self) -> bool:
        """Whether the run is to end early."""
        return False
