"""The settings of the `drive` motion and of its odometry."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, model_validator

from bm_sensors.core.settings import NonNegative, Positive, Seconds, Settings, Topic

Speed = Annotated[float, Field(ge=-1000, le=1000)]


class WheelSettings(Settings):
    """The driven wheels."""

    left: str = "left_wheel_joint"
    """The URDF's joint. Without a URDF, a joint of this name is made for encoders to read."""
    right: str = "right_wheel_joint"
    """Likewise."""
    radius: Positive
    """m."""
    separation: Positive
    """m."""


class DriveCommand(Settings):
    """A speed to aim for, held until the next command."""

    t: Seconds
    """Time, s."""
    linear: Speed = 0.0
    """Forward speed, m/s."""
    angular: Speed = 0.0
    """Turn rate to the left, rad/s."""


class CmdVelSettings(Settings):
    """Commands from the software under test."""

    topic: Topic | None = None
    """By default `cmd_vel`, or `ENTITY/cmd_vel` with several drives."""
    type: Literal["auto", "twist", "twist_stamped"] = "auto"
    """`auto` is `twist` up to Jazzy and `twist_stamped` from Kilted on, as Nav2 sends."""
    timeout: Annotated[Seconds, Field(gt=0)] = 0.5
    """The drive brakes after this much virtual time without a command, s."""


class OdometrySettings(Settings):
    """Dead reckoning from delivered encoder values."""

    encoder: str | None = None
    """The sensor to use. By default the first by name that reads both wheels, encoders first."""
    topic: Topic | None = None
    """By default `odom`, or `ENTITY/odom` with several drives."""
    radius: Positive | None = None
    """The wheel radius that odometry believes in, m. By default the true one."""
    separation: Positive | None = None
    """The wheel separation that odometry believes in, m. By default the true one."""
    variance_per_metre: NonNegative = 1e-4
    """For the published covariance only: each wheel's variance per metre rolled, m²/m."""


class DriveSettings(Settings):
    """A wheeled base that moves in the plane of its `pose`, and that obstacles stop."""

    type: Literal["drive"]
    kind: Literal["differential"] = "differential"
    """How it steers."""
    wheels: WheelSettings
    """Its wheels."""
    max_acceleration: Positive = 1.0
    """m/s². Times the mass, it is also the force with which a stalled drive pushes."""
    max_angular_acceleration: Positive | None = None
    """rad/s². By default what `max_acceleration` at the wheels gives."""
    max_speed: Positive | None = None
    """Faster commands are clipped, m/s."""
    max_angular_speed: Positive | None = None
    """Faster commands are clipped, rad/s."""
    step_height: NonNegative = 0.02
    """Fixed surfaces up to this high above the entity's lowest point are ground, m."""
    commands: list[DriveCommand] | None = None
    """A script, in rising time. Without it the drive obeys `cmd_vel`."""
    cmd_vel: CmdVelSettings = CmdVelSettings()
    """Its command topic."""
    odometry: OdometrySettings = OdometrySettings()
    """Its odometry."""

    @model_validator(mode="after")
    def _consistent(self) -> DriveSettings:
        if self.commands is not None and self.given("cmd_vel"):
            raise ValueError("a drive with commands does not listen to cmd_vel; give only one")
        if self.wheels.left == self.wheels.right:
            raise ValueError("the left and right wheels must be different joints")
        for before, after in pairwise(self.commands or ()):
            if after.t <= before.t:
                raise ValueError(f"command times must rise, but {after.t:g} follows {before.t:g}")
        return self
