"""A movable joint, as compiled."""

from __future__ import annotations

from dataclasses import dataclass

from bm_sensors.geometry.links import Joint


@dataclass(frozen=True)
class JointModel:
    """A movable joint: position + velocity · t + gain · (the angle of a drive's wheel)."""

    entity: str
    joint: Joint
    column: int  # in Truth's joint states
    position: float = 0.0
    velocity: float = 0.0
    wheel: int | None = None  # among the coordinates that `Drive.advance` gives
    gain: float = 0.0
    driven: bool = False  # by dynamics or external states, in place of that sum

    @property
    def moves(self) -> bool:
        return self.velocity != 0 or self.wheel is not None or self.driven
