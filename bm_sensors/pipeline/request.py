"""What a caller wants of a sensor in one step."""

from __future__ import annotations

from dataclasses import dataclass

MAIN_TOPIC = "data"  # stands for the sensor's own topic in `Request.topics`


@dataclass(frozen=True)
class Request:
    """The products that somebody takes, so that the others need not be made.

    A request never changes a value that is delivered, only whether it is computed.
    """

    ideal: bool = False
    """Make each capture's error-free measurement too."""
    sightlines: bool = False
    """Make the lines that show in rviz what the sensor perceives."""
    annotations: tuple[str, ...] = ()
    """The names of the ground-truth products to make."""
    topics: frozenset[str] | None = None
    """The public topics that are taken: `MAIN_TOPIC`, and the others by suffix. None is all.

    Only a sensor whose outputs are costly, such as a camera, leaves out the rest.
    """

    def takes(self, topic: str) -> bool:
        """Return whether somebody takes this public topic."""
        return self.topics is None or topic in self.topics


MEASUREMENTS = Request()  # every public value, and nothing privileged
