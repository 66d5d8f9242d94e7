"""What the page may ask for, as the JSON bodies of its requests."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, TypeAdapter


class RefusedError(Exception):
    """A request that cannot be met. The page shows the message."""


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class FrameRequest(_Request):
    """Asks for the next picture, less what the page already has."""

    time: float = 0.0  # in a recording: seconds after its start
    stage: int = 0  # the id of the stage that it has
    layers: dict[str, str] = Field(default={})  # the topics to show, each with the version it has
    trails: dict[int, NonNegativeInt] = Field(default={})  # by id, how many points it has


class Control(_Request):
    """Acts on the run as a whole."""

    do: Literal["pause", "resume", "step", "reset"]


class Drive(_Request):
    """Drives an entity, in m/s and rad/s, for as long as the page repeats it."""

    do: Literal["drive"]
    entity: str
    linear: float = 0.0
    angular: float = 0.0
    lateral: float = 0.0
    vertical: float = 0.0


class Move(_Request):
    """Puts an entity's root at a place in the world, and turns it about the vertical, in rad."""

    do: Literal["move"]
    entity: str
    xyz: tuple[float, float, float]
    turn: float = 0.0


class SetWeather(_Request):
    """Changes the rain, in mm/h, or the visibility, in m."""

    do: Literal["weather"]
    quantity: Literal["rain_mm_h", "visibility"]
    value: float


class SetFault(_Request):
    """Breaks a sensor, or mends it with the mode `none`."""

    do: Literal["fault"]
    sensor: str
    mode: str
    channel: str | None = None
    amount: float | None = None


Action = Control | Drive | Move | SetWeather | SetFault
ACTIONS: TypeAdapter[Action] = TypeAdapter(Annotated[Action, Field(discriminator="do")])
