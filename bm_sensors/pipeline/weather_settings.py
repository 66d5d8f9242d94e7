"""The settings of the environment stage."""

from __future__ import annotations

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from bm_sensors.core.settings import Proportion, Settings

RainModel = Literal["carbonneau", "linnhoff", "goodin"]


def usually(names: Any) -> BeforeValidator:
    """Return a validator for a `Literal` of models: `true` is the first, and `false` none."""

    def named(value: object) -> object:
        if value is True:
            return get_args(names)[0]
        if value is False:
            return None
        return value

    return BeforeValidator(named, json_schema_input_type=names | bool | None)


class WeatherSettings(Settings):
    """Which model turns which world state into lost light. For `lidar` and `range`."""

    rain: Annotated[RainModel | None, usually(RainModel)] = None
    """Consumes `rain_mm_h`. `true` is `carbonneau`."""
    fog: Annotated[Literal["kim"] | None, usually(Literal["kim"])] = None
    """Consumes `visibility`. `true` is `kim`."""
    extinction_factor: float = Field(default=1.0, ge=0, le=1000)
    """Multiplies both models' extinction, to fit them to a device."""
    drop_probability: Proportion | None = None
    """Of a false return, per beam and mm/h. By default 1.69e-4, or 0 with `goodin`."""

    @model_validator(mode="after")
    def _has_a_model(self) -> WeatherSettings:
        if self.given("drop_probability") and not self.rain:
            raise ValueError("drop_probability needs a rain model")
        if self.given("extinction_factor") and not (self.rain or self.fog):
            raise ValueError("extinction_factor needs a rain or a fog model")
        return self
