"""The settings of the `wander` motion."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from bm_sensors.core.settings import Settings
from bm_sensors.world.floor.settings import Area, Point

_MAX_GOALS = 200  # as each has a route from every cell of the floor


def _as_range(value: object) -> object:
    return value if isinstance(value, list) else [value, value]


def _ordered(ends: list[float]) -> list[float]:
    if ends[0] > ends[1]:
        raise ValueError("should be one number, or [least, greatest]")
    return ends


def _few(goals: list[list[float]]) -> list[list[float]]:
    if len(goals) > _MAX_GOALS:
        raise ValueError(f"there can be at most {_MAX_GOALS}")
    return goals


_IS_RANGE = BeforeValidator(_as_range, json_schema_input_type=float | list[float])
_PAIR = Field(min_length=2, max_length=2)
Speeds = Annotated[
    list[Annotated[float, Field(ge=0.1, le=2.5)]], _PAIR, _IS_RANGE, AfterValidator(_ordered)
]
Pauses = Annotated[
    list[Annotated[float, Field(ge=0, le=1e6)]], _PAIR, _IS_RANGE, AfterValidator(_ordered)
]


class WalkSettings(Settings):
    """How people walk. A range `[least, greatest]` is drawn from by the seed."""

    speed: Speeds = Field(default=[0.9, 1.4])
    """Each one's preferred speed, from 0.1 to 2.5 m/s."""
    pause: Pauses = Field(default=[0.0, 2.0])
    """The wait at each goal, s."""
    goals: Annotated[list[Point], Field(min_length=1), AfterValidator(_few)] | None = None
    """Points `[x, y]` that are visited in random order, m. By default, spots all over the floor."""
    area: Area | None = None
    """`[[least x, least y], [greatest x, greatest y]]` to stay within, m. By default the floor
    among the fixed shapes."""
    avoid_robots: bool = True
    """If false they give way only to other people and to props, so a robot must do the avoiding."""


class WanderSettings(WalkSettings):
    """Walks from goal to goal over the free floor, and gives way to others."""

    type: Literal["wander"]
