"""The settings of an entity's `random_pose`, and of the area that it is drawn from."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from bm_sensors.core.settings import Number, Settings

Point = Annotated[list[Number], Field(min_length=2, max_length=2)]


def _rising(corners: list[list[float]]) -> list[list[float]]:
    if any(low >= high for low, high in zip(*corners, strict=True)):
        raise ValueError("should be [[least x, least y], [greatest x, greatest y]]")
    return corners


Area = Annotated[list[Point], Field(min_length=2, max_length=2), AfterValidator(_rising)]


class RandomPoseSettings(Settings):
    """A place on the free floor and a heading, which each seed draws anew."""

    area: Area | None = None
    """`[[least x, least y], [greatest x, greatest y]]` in the world, m. By default the floor
    among the fixed shapes."""
    clearance: float | None = Field(default=None, ge=0, le=1000)
    """The least gap to walls and to other entities, m. By default 0.3, but where that leaves no
    room, a wanderer starts closer to walls and to other wanderers."""


def true_as_defaults(value: object) -> object:
    """Let `true` stand for a block of settings with all its defaults, and `false` for none."""
    if isinstance(value, bool):
        return {} if value else None
    return value


RandomPose = Annotated[
    RandomPoseSettings | None,
    BeforeValidator(true_as_defaults, json_schema_input_type=RandomPoseSettings | bool | None),
]
