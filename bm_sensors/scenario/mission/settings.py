"""The settings of a robot's mission."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bm_sensors.core.errors import Problems, setting_error, unknown
from bm_sensors.core.settings import NonNegative, Number, Positive, Seconds, Settings, Topic
from bm_sensors.truth.records import STATIC
from bm_sensors.world.model import WorldModel

_TOKEN = "[A-Za-z](_?[A-Za-z0-9])*_?"


def _namespace(text: str) -> str:
    if not re.fullmatch(f"/?({_TOKEN}(/{_TOKEN})*)?", text) or len(text) > 100:
        raise ValueError(f"'{text}' is not a ROS namespace, such as robot1, or / for none")
    return text


def _switch(value: object) -> object:
    """`true` stands for the defaults, and `false` for none."""
    if isinstance(value, bool):
        return {} if value else None
    return value


class InitialPoseSettings(Settings):
    """What a localiser is told of where the robot starts."""

    position: list[Number] | None = Field(default=None, min_length=2, max_length=2)
    """In the world, m. By default where it does start."""
    yaw_deg: Number | None = None
    """In the world. By default the heading that it does start with."""
    stddev: NonNegative = 0.1
    """The uncertainty that is stated for x and for y, m."""
    yaw_stddev_deg: float = Field(default=5.0, ge=0, le=180)
    """And that for the heading."""


class MissionGoalSettings(Settings):
    """A goal that is sent to the stack, and judged by the robot's true pose."""

    position: list[Number] = Field(min_length=2, max_length=3)
    """In the world, m. Without a third value, height is ignored."""
    radius: Positive = 0.5
    """How near the robot's root must end up, m. Allow for the stack's own tolerance."""
    yaw_deg: Number | None = None
    """The heading that it must have. By default any, and the direction of travel is sent."""
    yaw_tolerance_deg: float = Field(default=30.0, gt=0, le=180)
    """To either side of `yaw_deg`."""
    timeout: Annotated[Seconds, Field(ge=1e-6)] = 120.0
    """From when the goal is sent, in simulated seconds."""
    stop: bool = True
    """Whether it must stop there. If not, the next goal is sent as soon as it is within reach."""

    @model_validator(mode="after")
    def _has_heading(self) -> MissionGoalSettings:
        if self.given("yaw_tolerance_deg") and self.yaw_deg is None:
            raise ValueError("yaw_tolerance_deg needs yaw_deg")
        return self


class ReadySettings(Settings):
    """What else must be there before the mission starts. Relative names are in its namespace."""

    nodes: list[Topic] = Field(default=[])
    """Nodes that must exist and, if they have a lifecycle, be active."""
    topics: list[Topic] = Field(default=[])
    """Topics on which a message must have come."""
    delay: Seconds = 0.0
    """A further wait once all is there, in simulated seconds."""


class MissionSettings(Settings):
    """What `bm-sensors test` tells one robot's stack."""

    goals: list[MissionGoalSettings] = Field(default=[])
    """Sent one after another, as `PoseStamped`."""
    initial_pose: Annotated[
        InitialPoseSettings | None,
        BeforeValidator(_switch, json_schema_input_type=bool | InitialPoseSettings),
    ] = InitialPoseSettings()
    """Sent as `PoseWithCovarianceStamped`, if anything subscribes. `false` sends none."""
    frame: str = Field(default="map", min_length=1)
    """The frame that those messages name."""
    align: Literal["world", "start"] = "world"
    """Where that frame lies: on the world's, as a known map does, or at the robot's start, as that
    of SLAM or odometry does. Positions in the scenario are always in the world."""
    namespace: Annotated[str, AfterValidator(_namespace)] | None = None
    """Of the stack. By default none for the only robot, and otherwise the robot's name."""
    goal_topic: Topic = "goal_pose"
    """Where the goals go."""
    initial_pose_topic: Topic = "initialpose"
    """Where the initial pose goes."""
    action: Topic = "navigate_to_pose"
    """The action, if the stack has it, whose status tells that a goal was taken and has ended."""
    ready: ReadySettings = ReadySettings()
    """Further conditions for the start."""

    def resolve(self, name: str, default_namespace: str) -> str:
        """Return the full name of one of the stack's topics or nodes."""
        if name.startswith("/"):
            return name
        namespace = default_namespace if self.namespace is None else self.namespace
        return "/" + "/".join(filter(None, (namespace.strip("/"), name)))


def check_missions(
    missions: Mapping[str, MissionSettings], model: WorldModel, namespaces: Mapping[str, str]
) -> None:
    """Refuse a mission for what is not there or cannot move, and two that share a topic."""
    problems = Problems()
    owners: dict[str, str] = {}
    for name, mission in missions.items():
        with problems.under("mission", name):
            if name not in model.entities:
                raise setting_error(unknown("entity", name, model.entities))
            if mission.goals and model.entities[name].root.anchor.body == STATIC:
                raise setting_error(f"'{name}' has no motion, so it could reach no goal", "goals")
            topics = [mission.goal_topic] if mission.goals else []
            if mission.initial_pose:
                topics.append(mission.initial_pose_topic)
            for topic in (mission.resolve(each, namespaces.get(name, "")) for each in topics):
                if topic in owners:
                    cause = f"the mission of '{owners[topic]}' already uses {topic}"
                    raise setting_error(f"{cause}; choose another namespace or topic")
                owners[topic] = name
    problems.raise_any()
