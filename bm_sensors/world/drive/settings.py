"""The settings of the `drive` motion."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from bm_sensors.core.settings import (
    NonNegative,
    Positive,
    Settings,
    listed,
)
from bm_sensors.world.drive.controller_settings import (
    CmdVelSettings,
    ControllerSettings,
    DriveCommand,
    JointName,
    OdometrySettings,
    ReverseSettings,
    SideFactors,
)

JointNames = Annotated[
    list[JointName],
    Field(min_length=1),
    BeforeValidator(listed, json_schema_input_type=str | list[str]),
]


_TURNING_BY_WHEELS = ("differential", "skid_steer", "omni")
# The keys that only some kinds of drive have a use for.
KINDS_BY_KEY = {
    "steering": ("ackermann",),
    "max_lateral_speed": ("omni",),
    "max_angular_acceleration": _TURNING_BY_WHEELS,
    "max_angular_deceleration": _TURNING_BY_WHEELS,
    "max_angular_jerk": _TURNING_BY_WHEELS,
    "wheels.middle": ("ackermann",),
    "wheels.steered_radius": ("ackermann",),
    "wheels.radius_multipliers": _TURNING_BY_WHEELS,
    "wheels.scrub": ("skid_steer",),
    "controller.steers_by": ("ackermann",),
    "controller.radius_multipliers": _TURNING_BY_WHEELS,
    "reverse.max_angular_acceleration": _TURNING_BY_WHEELS,
    "reverse.max_angular_deceleration": _TURNING_BY_WHEELS,
}


class WheelSettings(Settings):
    """The wheels that the drive turns, as they really are."""

    left: JointNames | None = None
    """The robot's joint, or its joints from front to rear. By default `left_wheel_joint`, or for
    `skid_steer` and `omni`, `front_left_wheel_joint` and `rear_left_wheel_joint`. Without a robot
    description, joints of these names are made for encoders to read."""
    right: JointNames | None = None
    """Likewise."""
    middle: JointNames | None = None
    """For `ackermann` with `steering.middle`: a tricycle's steered wheel, or with no `left` and
    `right`, a bicycle's fixed wheel and any steered one."""
    radius: Positive
    """m."""
    radius_multipliers: SideFactors | None = None
    """Factors on `radius`, where the sides differ: `[LEFT, RIGHT]`."""
    steered_radius: Positive | None = None
    """Of the steered wheels of an `ackermann` drive, m. By default `radius`."""
    separation: Positive
    """From left to right, m."""
    wheelbase: Positive | None = None
    """From the front axle to the rear one, m. By default the robot description's. Without one,
    `ackermann` needs it, and the others take `separation`."""
    max_rate: Positive | None = None
    """The fastest that a wheel can turn, rad/s. Each is clipped by itself, which bends the path."""
    scrub: float | None = Field(default=None, ge=1, le=100)
    """For `skid_steer`: the turn rate that the wheels roll for, over the true one. By default 1,
    or with `slip`, what the wheels' layout gives."""


class SteeringSettings(Settings):
    """The steered wheels of an `ackermann` drive."""

    left: JointName = "left_steering_joint"
    """The joint that turns the left wheel about the vertical."""
    right: JointName = "right_steering_joint"
    """Likewise."""
    middle: JointName | None = None
    """The only steering joint of a tricycle or a bicycle, in place of `left` and `right`."""
    max_angle: float = Field(default=0.6, gt=0, le=1.5)
    """Of a wheel midway between the two, rad. The default yields to the joints' limits."""
    max_rate: Positive = 2.0
    """How fast that angle changes, rad/s."""
    time_constant: Positive | None = None
    """With it, the angle closes on its target exponentially, as under a proportional servo, s."""

    @model_validator(mode="after")
    def _one_layout(self) -> SteeringSettings:
        if self.middle and self.given("left", "right"):
            raise ValueError("give either middle, or left and right")
        return self


class SlipSettings(Settings):
    """Linear tyre slip: the slip ratio is a compliance times traction over weight."""

    dry: float = Field(default=0.2, ge=0, le=100)
    """The compliance on dry ground."""
    wet: float = Field(default=1.0, ge=0, le=100)
    """The compliance on soaked ground."""
    lateral: float | None = Field(default=None, ge=0, le=100)
    """The sideways compliance on dry ground. By default `dry`."""
    rolling_resistance: float = Field(default=0.03, ge=0, le=1)
    """The traction that steady, level driving takes, as a share of the weight."""
    variation: float = Field(default=0.3, ge=0, le=1)
    """The relative standard deviation of the compliance, between half-metre patches of ground."""


class DriveSettings(Settings):
    """A wheeled base that follows the ground, slides along walls and pushes what is light."""

    type: Literal["drive"]
    kind: Literal["differential", "skid_steer", "omni", "ackermann"] = "differential"
    """How it steers. `omni` has four mecanum wheels."""
    wheels: WheelSettings
    """Its wheels."""
    forward_deg: float = Field(default=0.0, ge=-360, le=360)
    """The direction in which it drives forward, anticlockwise from its root link's x axis."""
    controller: ControllerSettings = ControllerSettings()
    """What its controller believes."""
    steering: SteeringSettings = SteeringSettings()
    """For `ackermann`."""
    slip: SlipSettings | None = None
    """Without it the wheels grip perfectly. `{}` takes the defaults."""
    max_acceleration: Positive = 1.0
    """m/s²."""
    max_deceleration: Positive | None = None
    """m/s². By default `max_acceleration`."""
    max_jerk: Positive | None = None
    """How fast the acceleration builds up, m/s³."""
    max_angular_acceleration: Positive | None = None
    """rad/s². By default what `max_acceleration` at the wheels gives."""
    max_angular_deceleration: Positive | None = None
    """rad/s². By default `max_angular_acceleration`."""
    max_angular_jerk: Positive | None = None
    """How fast the angular acceleration builds up, rad/s³."""
    max_speed: Positive | None = None
    """Faster commands are clipped, m/s."""
    max_lateral_speed: NonNegative | None = None
    """For `omni`, m/s. With it, `max_speed` limits only the forward part of a command."""
    max_angular_speed: Positive | None = None
    """Faster commands are clipped, rad/s."""
    reverse: ReverseSettings = ReverseSettings()
    """Limits that differ backwards or clockwise."""
    step_height: NonNegative = 0.02
    """The highest step that it drives up, m."""
    max_slope_deg: float = Field(default=30.0, ge=0, le=80)
    """Steeper ground is an obstacle."""
    traction: float = Field(default=0.8, gt=0, le=100)
    """The tyres' coefficient of friction. Times the weight, it is the hardest that it can push."""
    kinematic: bool = False
    """Let nothing deflect it. It passes through obstacles and over edges, and pushes free bodies
    aside whatever their mass. Its contacts are still reported."""
    commands: list[DriveCommand] | None = None
    """A script, in rising time. Without it the drive obeys `cmd_vel`."""
    cmd_vel: CmdVelSettings = CmdVelSettings()
    """Its command topic."""
    odometry: OdometrySettings = OdometrySettings()
    """Its odometry."""

    def wheel_joints(self) -> tuple[list[str], list[str]]:
        """Return the left and the right wheels' joints, each from front to rear."""
        if self.wheels.middle and not (self.wheels.left or self.wheels.right):
            return [], []
        axles = ("front_", "rear_") if self.kind in ("skid_steer", "omni") else ("",)
        return (
            self.wheels.left or [f"{axle}left_wheel_joint" for axle in axles],
            self.wheels.right or [f"{axle}right_wheel_joint" for axle in axles],
        )

    def steering_joints(self) -> list[str]:
        """Return the steering joints: none, the middle one, or the left and the right."""
        if self.kind != "ackermann":
            return []
        if self.steering.middle:
            return [self.steering.middle]
        return [self.steering.left, self.steering.right]

    def joints(self) -> list[str]:
        """Return all joints that it turns: left, right and middle wheels, then steering."""
        left, right = self.wheel_joints()
        return left + right + (self.wheels.middle or []) + self.steering_joints()

    @model_validator(mode="after")
    def _suits_its_kind(self) -> DriveSettings:
        for key, kinds in KINDS_BY_KEY.items():
            block, _, name = key.rpartition(".")
            holder = getattr(self, block) if block else self
            if holder.given(name) and self.kind not in kinds:
                raise ValueError(f"{key} has no meaning for the kind '{self.kind}'")
        if self.kind != "omni" and any(command.lateral for command in self.commands or ()):
            raise ValueError("only the kind 'omni' can follow a lateral command")
        left, right = map(len, self.wheel_joints())
        if left != right:
            raise ValueError(f"there are {left} left wheels but {right} right wheels")
        if self.kind == "differential" and (left > 1 or self.wheels.wheelbase):
            raise ValueError("a differential drive has one axle; for more, use kind: skid_steer")
        if self.kind == "omni" and left != 2:
            raise ValueError("an omni drive has two wheels a side: [FRONT, REAR]")
        if self.kind == "ackermann" and left > 2:
            raise ValueError("an ackermann drive's wheels are REAR or [FRONT, REAR] on each side")
        if self.wheels.middle and not self.steering.middle:
            raise ValueError("wheels.middle needs steering.middle")
        if self.steering.middle and left > 1:
            raise ValueError("with steering.middle, there is at most one wheel on each side")
        if self.wheels.middle and len(self.wheels.middle) > 2 - left:
            raise ValueError("a tricycle has one middle wheel, and a bicycle at most two")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> DriveSettings:
        if self.commands is not None and self.given("cmd_vel"):
            raise ValueError("a drive with commands does not listen to cmd_vel; give only one")
        if self.kinematic and self.given("traction"):
            raise ValueError("nothing resists a kinematic drive, so traction has no effect")
        joints = self.joints()
        if twice := [name for name in joints if joints.count(name) > 1]:
            raise ValueError(f"the wheels must be different joints, but '{twice[0]}' comes twice")
        for name in self.controller.reversed:
            if name not in joints:
                raise ValueError(f"controller.reversed names '{name}', which it does not turn")
        for before, after in pairwise(self.commands or ()):
            if after.t <= before.t:
                raise ValueError(f"command times must rise, but {after.t:g} follows {before.t:g}")
        return self
