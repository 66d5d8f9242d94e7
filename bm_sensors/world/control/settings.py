"""The settings of an entity's `joint_controllers`."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bm_sensors.core.errors import unknown
from bm_sensors.core.settings import NonNegative, Number, Positive, Seconds, Settings, Topic, listed
from bm_sensors.core.time import nanoseconds
from bm_sensors.truth.commands import ControlMode, TrajectoryPoint


def _distinct(names: list[str]) -> list[str]:
    for index, name in enumerate(names):
        if name in names[:index]:
            raise ValueError(f"'{name}' is listed twice")
    return names


JointList = Annotated[list[str], Field(min_length=1), AfterValidator(_distinct)]
Interfaces = Annotated[
    list[ControlMode],
    BeforeValidator(listed, json_schema_input_type=ControlMode | list[ControlMode]),
]
Bounds = Annotated[list[Number | None], Field(min_length=2, max_length=2)]


class JointControllerSettings(Settings):
    """What every joint controller has."""

    topic: Topic | None = None
    """Of its commands. By default `ENTITY/NAME/commands` for `forward`,
    `ENTITY/NAME/joint_trajectory` for `trajectory`, and `robot_joint_commands` for `hardware`."""
    max_acceleration: Positive = 10.0
    """Of the joints that neither dynamics nor a drive moves, rad/s² or m/s²."""

    def interfaces(self) -> dict[str, list[ControlMode]]:
        """Return the modes in which it may command each of its joints."""
        raise NotImplementedError


class LimitedControllerSettings(JointControllerSettings):
    """A controller whose commands no manager of the user's has limited."""

    limits: dict[str, Bounds] = Field(default={})
    """By joint, the lowest and the highest command, in its interface's unit. Null is no limit."""

    def clipped(self, joint: str, command: float) -> float:
        """Return a joint's command within its limits."""
        low, high = self.limits.get(joint, (None, None))
        if low is not None:
            command = max(command, low)
        if high is not None:
            command = min(command, high)
        return command

    @model_validator(mode="after")
    def _known_and_ordered(self) -> LimitedControllerSettings:
        for name, (low, high) in self.limits.items():
            if name not in self.interfaces():
                raise ValueError(unknown("joint of this controller", name, self.interfaces()))
            if low is not None and high is not None and low > high:
                raise ValueError(f"the lowest command of '{name}', {low:g}, is above its highest")
        return self


class ForwardSettings(LimitedControllerSettings):
    """Passes a `Float64MultiArray` on to its joints, which keep to it until the next one."""

    type: Literal["forward"]
    joints: JointList
    """In the order of a command's values."""
    interface: ControlMode
    """What the values are."""

    def interfaces(self) -> dict[str, list[ControlMode]]:
        """Return its one mode, for each of its joints."""
        return {joint: [self.interface] for joint in self.joints}


class PidSettings(Settings):
    """Gives a joint's velocity or effort from the errors of its position and its velocity."""

    p: Number = 0.0
    """On the position's error."""
    i: Number = 0.0
    """On that error's integral."""
    d: Number = 0.0
    """On the velocity's error."""
    feedforward: Number = 0.0
    """On the trajectory's velocity."""
    integral_limits: Bounds = Field(default=[None, None])
    """The lowest and the highest integral term. Null is no limit."""
    output_limits: Bounds = Field(default=[None, None])
    """The lowest and the highest sum of the three terms. Null is no limit."""

    @model_validator(mode="after")
    def _ordered(self) -> PidSettings:
        for key in ("integral_limits", "output_limits"):
            low, high = getattr(self, key)
            if None not in (low, high) and low > high:
                raise ValueError(f"{key} has its lowest value, {low:g}, above its highest")
        return self


class ToleranceSettings(Settings):
    """When a trajectory is given up. Its joints then hold where they are."""

    path: dict[str, Positive] = Field(default={})
    """By joint, the largest error on the way, rad or m."""
    goal: dict[str, Positive] = Field(default={})
    """By joint, the largest error from `goal_time` after the last point on, rad or m."""
    stopped_velocity: Positive | None = None
    """The largest error of velocity from then on, rad/s or m/s."""
    goal_time: Seconds = 0.0
    """s. With 0 the joints may take any time to arrive."""


class TrajectoryControllerSettings(LimitedControllerSettings):
    """Follows a `JointTrajectory`, as `joint_trajectory_controller` does."""

    type: Literal["trajectory"]
    joints: JointList
    """Those that it moves."""
    interface: ControlMode = "position"
    """What it commands. `velocity` and `effort` need `gains`."""
    rate: float = Field(default=100.0, ge=1, le=1000)
    """Of its updates, each of which falls on a whole millisecond, Hz."""
    gains: dict[str, PidSettings] = Field(default={})
    """By joint, for `velocity` and `effort`."""
    interpolation: Literal["splines", "none"] = "splines"
    """Splines are linear, cubic or quintic, by what the points hold. `none` jumps to the next."""
    start_from: Literal["state", "position", "command"] = "state"
    """What a new trajectory begins with: the joints' positions and velocities, their positions at
    rest, or what the last trajectory commanded."""
    wraparound: list[str] | None = None
    """The joints that take the shorter way round to the first point. By default the continuous."""
    allow_partial: bool = False
    """Whether a trajectory may leave joints out, which then hold."""
    allow_integration: bool = False
    """Whether points may lack positions, which then follow from velocities or accelerations."""
    allow_moving_end: bool = False
    """Whether the last point may have a velocity."""
    timeout: NonNegative = 0.0
    """This long after the last point, the joints hold where they are, s. With 0 they never do."""
    tolerances: ToleranceSettings = ToleranceSettings()
    """When it gives up."""

    def interfaces(self) -> dict[str, list[ControlMode]]:
        """Return its one mode, for each of its joints."""
        return {joint: [self.interface] for joint in self.joints}

    @model_validator(mode="after")
    def _consistent(self) -> TrajectoryControllerSettings:
        tolerances = self.tolerances
        for name in (*self.gains, *(self.wraparound or ()), *tolerances.path, *tolerances.goal):
            if name not in self.joints:
                raise ValueError(unknown("joint of this controller", name, self.joints))
        if self.interface == "position" and self.gains:
            raise ValueError("gains need interface: velocity or effort")
        lacking = [name for name in self.joints if name not in self.gains]
        if self.interface != "position" and lacking:
            raise ValueError(f"interface: {self.interface} needs gains for '{lacking[0]}'")
        return self


class HardwareSettings(JointControllerSettings):
    """Obeys the `JointState` that a `controller_manager`'s topic-based hardware interface sends."""

    type: Literal["hardware"]
    joints: Annotated[dict[str, Interfaces], Field(min_length=1)]
    """By joint, its command interfaces in `<ros2_control>`. One that is only read has `[]`."""

    def interfaces(self) -> dict[str, list[ControlMode]]:
        """Return the command interfaces of each joint."""
        return self.joints


class PointSettings(Settings):
    """A point of a trajectory, as the Python API takes it. Each list has a value for each joint."""

    t: Seconds
    positions: list[Number] = Field(default=[])
    velocities: list[Number] = Field(default=[])
    accelerations: list[Number] = Field(default=[])
    efforts: list[Number] = Field(default=[])

    def resolve(self) -> TrajectoryPoint:
        """Convert the settings to a point of a command."""
        values = (self.positions, self.velocities, self.accelerations, self.efforts)
        return TrajectoryPoint(nanoseconds(self.t), *map(tuple, values))


AnyController = Annotated[
    ForwardSettings | TrajectoryControllerSettings | HardwareSettings, Field(discriminator="type")
]
