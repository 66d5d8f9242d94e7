"""The base of every block of settings, and the value types that they share.

A setting is declared once, as a field with its default, its range and a docstring that gives its
unit. Validation, the JSON Schema and the reference page all come from that declaration.
"""

from __future__ import annotations

import math
import re
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError

from bm_sensors.core.docstrings import attribute_docstring
from bm_sensors.core.errors import InputError, Key, Problem, unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import LAST_SECOND

_TOKEN = "[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*_?"


class Settings(BaseModel):
    """Strict: no unknown keys, no text or booleans for numbers, no NaN."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )
    # Pairs of keys, either of which displaces the other from a device or a calibration file.
    rivals: ClassVar[tuple[tuple[str, str], ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        # Ahead of the other checks, so that a typo is not also reported as a missing key.
        if not isinstance(data, dict):
            return data
        valid = _keys_of(cls)
        causes = {key: unknown("key", key, valid) for key in data if key not in valid}
        if causes:
            raise PydanticCustomError("unknown_keys", "unknown keys", {"causes": causes})
        return data

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler, /
    ) -> dict[str, Any]:
        # pydantic's `use_attribute_docstrings` would parse the sources in every run, on import.
        schema = handler(core_schema)
        keys = handler.resolve_ref_schema(schema)["properties"]
        for name, field in cls.model_fields.items():
            docstring = attribute_docstring(cls, name)
            if docstring and not field.description and (field.alias or name) in keys:
                keys[field.alias or name]["description"] = docstring
        return schema

    def __deepcopy__(self: S, memo: dict[int, Any] | None = None) -> S:
        # pydantic copies a default block for each use. Nothing changes the values inside one.
        return self.__copy__()

    def given(self, *names: str) -> list[str]:
        """List those of `names` that the user wrote, with a value other than null."""
        written = self.model_fields_set
        return [n for n in names if n in written and getattr(self, n) is not None]


S = TypeVar("S", bound=Settings)


@cache
def _keys_of(model: type[Settings]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in model.model_fields.items())


def validate(model: type[S], data: object) -> S:
    """Check plain data against a block of settings. Raises `InputError` with every problem."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = [problem for detail in error.errors() for problem in _problems(detail, data)]
        raise InputError(*found) from None


def _problems(detail: ErrorDetails, data: object) -> list[Problem]:
    key = _written_key(detail["loc"], data)
    context = detail.get("ctx", {})
    match detail["type"]:
        case "unknown_keys":
            return [Problem(cause, key=(*key, name)) for name, cause in context["causes"].items()]
        case "missing":
            return [Problem(f"the key '{detail['loc'][-1]}' is required", key=key)]
        case "union_tag_not_found":
            return [Problem("the key 'type' is required", key=key)]
        case "union_tag_invalid":
            valid = re.findall(r"\w+", context["expected_tags"])
            return [Problem(unknown("type", context["tag"], valid), key=(*key, "type"))]
        case "literal_error" if context["expected"].startswith("'"):  # a choice of words
            valid = [choice.strip("'") for choice in re.split(", | or ", context["expected"])]
            return [Problem(unknown("value", detail["input"], valid), key=key)]
        case "value_error":
            return [Problem(str(context["error"]), key=key)]
        case "model_type" | "dict_type" | "model_attributes_type":
            cause = "should be a mapping of keys to values"
        case _:
            cause = detail["msg"].removeprefix("Input ").replace(" after validation", "")
    if detail["type"] not in ("too_short", "too_long"):
        written = "empty" if detail["input"] is None else f"{detail['input']!r:.60}"
        cause += f", not {written}"
    return [Problem(cause[0].lower() + cause[1:], key=key)]


def _written_key(location: Key, data: Any) -> Key:
    """Drop the parts that pydantic adds to a location, such as a union's tag."""
    key = []
    for part in location:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            key.append(part)
            data = data[part]
    return tuple(key)


def _name(text: str) -> str:
    if not re.fullmatch(_TOKEN, text) or len(text) > 100:
        raise ValueError(
            f"'{text}' cannot be part of a ROS topic: start with a letter, and use at most 100 "
            "letters, digits and single underscores"
        )
    return text


def _topic(text: str) -> str:
    if not re.fullmatch(f"/?{_TOKEN}(/{_TOKEN})*", text) or len(text) > 200:
        raise ValueError(f"'{text}' is not a ROS topic name, such as scan or /front/scan")
    return text


def _ordered(pair: list[float]) -> list[float]:
    if pair[0] >= pair[1]:
        raise ValueError(f"the first value must be below the second, not {pair}")
    return pair


def _not_tiny(value: float) -> float:
    if value < 1e-9:
        raise ValueError(f"{value:g} is too small to compute with; the least is 1e-9")
    return value


def listed(value: object) -> list[Any]:
    """Wrap a single value in a list, for a key that takes either."""
    if isinstance(value, list):
        return value
    return [value]


Name = Annotated[str, AfterValidator(_name)]
Topic = Annotated[str, AfterValidator(_topic)]
Positive = Annotated[float, Field(gt=0, le=1e12), AfterValidator(_not_tiny)]
NonNegative = Annotated[float, Field(ge=0, le=1e12)]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]
Proportion = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0, le=LAST_SECOND)]
Layers = Annotated[list[str], Field(min_length=1)]
Vector = Annotated[list[Number], Field(min_length=3, max_length=3)]
Interval = Annotated[list[Number], Field(min_length=2, max_length=2), AfterValidator(_ordered)]
PerAxis = Annotated[
    list[Number], BeforeValidator(listed, json_schema_input_type=float | list[float])
]
NonNegativePerAxis = Annotated[
    list[NonNegative], BeforeValidator(listed, json_schema_input_type=float | list[float])
]


class PoseSettings(Settings):
    """A position and an orientation."""

    xyz: Vector = Field(default=[0.0, 0.0, 0.0])
    """Position, m."""
    rpy: Vector | None = None
    """Roll, pitch and yaw about fixed axes, rad."""
    rpy_deg: Vector | None = None
    """The same in degrees."""

    @model_validator(mode="after")
    def _one_rotation(self) -> PoseSettings:
        if self.rpy and self.rpy_deg:
            raise ValueError("give rpy or rpy_deg, not both")
        return self

    def angles(self) -> list[float]:
        """Return roll, pitch and yaw in radians, however they were given."""
        return self.rpy or [math.radians(angle) for angle in self.rpy_deg or (0, 0, 0)]

    def resolve(self) -> Pose:
        """Convert the settings to a `Pose`."""
        return Pose.from_rpy(self.xyz, self.angles())
