"""The limits that `bm-sensors evaluate` holds a recorded run to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from bm_sensors.core.errors import Problems, setting_error, unknown
from bm_sensors.core.settings import Number, Positive, Seconds, Settings, Topic, listed
from bm_sensors.world.model import WorldModel


class GoalSettings(Settings):
    """A place that the entity's root must reach."""

    position: list[Number] = Field(min_length=2, max_length=3)
    """In the world, m. Without a third value, height is ignored."""
    radius: Positive = 0.25
    """How near it must come, m."""
    yaw_deg: Number | None = None
    """The heading that it must have there."""
    yaw_tolerance_deg: float = Field(default=15.0, gt=0, le=180)
    """To either side of `yaw_deg`."""
    by: Positive | None = None
    """The latest time of arrival, from the start of the run or of its mission, s."""
    stay: bool = False
    """Whether it must then remain there to the end."""

    @model_validator(mode="after")
    def _has_heading(self) -> GoalSettings:
        if self.given("yaw_tolerance_deg") and self.yaw_deg is None:
            raise ValueError("yaw_tolerance_deg needs yaw_deg")
        return self


class EstimateSettings(Settings):
    """A pose that the software under test estimates, and how far from truth it may be."""

    topic: Topic | None = None
    """Of `Odometry`, `PoseStamped`, `PoseWithCovarianceStamped` or `TransformStamped`."""
    frame: str | None = None
    """In place of `topic`: the tf frame, such as `map`, in which the entity is looked up."""
    child_frame: str | None = None
    """The fixed frame of the entity that a pose message describes. By default its root."""
    align: Literal["start", "world", "fit"] | None = None
    """Where the estimate's frame lies: at the entity's start, on the world's, or where it fits
    best. By default `world` for a frame of that name, and otherwise `start`."""
    planar: bool = False
    """Ignore height, roll and pitch."""
    max_rmse: Positive | None = None
    """Of position, m."""
    max_error: Positive | None = None
    """Of position, at any time, m."""
    max_angle_deg: Positive | None = None
    """Of orientation, at any time."""
    max_gap: Positive = 2.0
    """The longest time without an estimate, the run's start and end included, s."""
    settle: Seconds | None = None
    """Replaces the entity's `settle` for this estimate, s."""

    @model_validator(mode="after")
    def _complete(self) -> EstimateSettings:
        if len(self.given("topic", "frame")) != 1:
            raise ValueError("give either topic or frame")
        if self.frame and self.child_frame:
            raise ValueError("child_frame applies only with topic")
        if not self.given("max_rmse", "max_error", "max_angle_deg"):
            raise ValueError("give a limit: max_rmse, max_error or max_angle_deg")
        return self

    def topics(self, tree: str) -> list[str]:
        """The topics that have to be recorded for an entity whose frames are in this tf tree."""
        return [self.topic] if self.topic else [f"{tree}/tf", f"{tree}/tf_static"]


class LimitsSettings(Settings):
    """What one entity must do for `bm-sensors evaluate` to pass the run."""

    no_contact: bool = False
    """It touches nothing. The ground that a drive rides on does not count."""
    may_touch: list[str] = Field(default=[])
    """Exceptions to `no_contact`, as `ENTITY` or `ENTITY/LINK`."""
    min_clearance: dict[str, Positive] = Field(default={})
    """By entity, `ENTITY/LINK` or class, the least distance to keep from its surface, m."""
    goal: GoalSettings | None = None
    """Where it must get to."""
    estimates: Annotated[
        list[EstimateSettings],
        BeforeValidator(listed, json_schema_input_type=EstimateSettings | list[EstimateSettings]),
    ] = Field(default=[])
    """Estimates of its pose. `run --record` records their topics."""
    settle: Seconds = 0.0
    """For so long after the start of the run or its mission, a reset or its spawn, only `goal` is
    judged, s. Estimates also get this time after each teleport."""

    @model_validator(mode="after")
    def _checks_something(self) -> LimitsSettings:
        if self.may_touch and not self.no_contact:
            raise ValueError("may_touch applies only with no_contact: true")
        if not (self.no_contact or self.min_clearance or self.goal or self.estimates):
            raise ValueError("give a limit: no_contact, min_clearance, goal or estimates")
        return self


def no_contact_entities(limits: Mapping[str, LimitsSettings], model: WorldModel) -> set[str]:
    """Return the entities that have `no_contact`, and those that they carry."""
    named = {name for name, limit in limits.items() if limit.no_contact}
    return {
        link.entity for link in model.links() if any(up.entity in named for up in link.ancestry())
    }


def check_limits(limits: Mapping[str, LimitsSettings], model: WorldModel) -> None:
    """Refuse, before the run, limits that name something unknown or that could never fail."""
    problems = Problems()
    for name, limit in limits.items():
        with problems.under("evaluate", name):
            if name not in model.entities:
                raise setting_error(unknown("entity", name, model.entities))
            carried = no_contact_entities({name: limit}, model)
            if carried and not any(k.link.collisions for k in model.links() if k.entity in carried):
                cause = f"'{name}' has no collision shape, so it could touch nothing"
                raise setting_error(cause, "no_contact")
        for index, path in enumerate(limit.may_touch):
            with problems.under("evaluate", name, "may_touch", index):
                model.find(path)
    problems.raise_any()
