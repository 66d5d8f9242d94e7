"""The settings of a drive's controller: its beliefs, its commands and its odometry."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from bm_sensors.core.settings import NonNegative, Positive, Seconds, Settings, Topic, Vector

Speed = Annotated[float, Field(ge=-1000, le=1000)]
JointName = Annotated[str, Field(min_length=1)]
SideFactors = Annotated[list[Positive], Field(min_length=2, max_length=2)]
Variances = Annotated[list[NonNegative | None], Field(min_length=6, max_length=6)]


class ControllerSettings(Settings):
    """What the controller believes when it turns a command into wheel speeds.

    Where it is wrong, the robot moves as its real wheels make it, and odometry reports the command.
    """

    radius: Positive | None = None
    """The wheel radius, m. By default the true one."""
    separation: Positive | None = None
    """The wheel separation, m. By default the true one."""
    wheelbase: Positive | None = None
    """The wheelbase, m. By default the true one."""
    radius_multipliers: SideFactors | None = None
    """Factors on the radius that it believes in: `[LEFT, RIGHT]`. By default the true ones."""
    reversed: list[JointName] = Field(default=[])
    """The joints that it turns the wrong way, as their axes oppose what it assumes."""
    root_pose: Vector | None = None
    """Where it believes the root link to be, from the point that the drive turns about:
    `[FORWARD, LEFT, YAW]` in m and rad. An `omni` drive's commands are then that frame's. By
    default, where the link is."""
    steers_by: Literal["turn_rate", "angle", "steered_wheel"] = "turn_rate"
    """For `ackermann`, what a command's `angular` is. `angle` is the steering angle, negated in
    reverse. With `steered_wheel` it is that wheel's angle, and `linear` is that wheel's speed."""


class ReverseSettings(Settings):
    """Limits backwards and clockwise, where they differ from those forwards and anticlockwise."""

    max_speed: NonNegative | None = None
    """m/s."""
    max_acceleration: Positive | None = None
    """m/s²."""
    max_deceleration: Positive | None = None
    """m/s²."""
    max_angular_speed: NonNegative | None = None
    """rad/s."""
    max_angular_acceleration: Positive | None = None
    """rad/s²."""
    max_angular_deceleration: Positive | None = None
    """rad/s²."""


class DriveCommand(Settings):
    """A speed to aim for, held until the next command."""

    t: Seconds
    """Time, s."""
    linear: Speed = 0.0
    """Forward speed, m/s."""
    angular: Speed = 0.0
    """Turn rate to the left, rad/s."""
    lateral: Speed = 0.0
    """Speed to the left, for an `omni` drive, m/s."""


class CmdVelSettings(Settings):
    """Commands from the software under test."""

    topic: Topic | None = None
    """By default `cmd_vel`, or `ENTITY/cmd_vel` with several drives."""
    type: Literal["auto", "twist", "twist_stamped"] = "auto"
    """`auto` is `twist` up to Jazzy and `twist_stamped` from Kilted on, as Nav2 sends."""
    timeout: Seconds = 0.5
    """It brakes after this much simulated time without a command, s. With 0 it never does."""
    initial: Annotated[list[Speed], Field(min_length=3, max_length=3)] | None = None
    """What it obeys until the first command: `[LINEAR, LATERAL, ANGULAR]`, in m/s and rad/s."""


class OdometrySettings(Settings):
    """Dead reckoning from delivered encoder values."""

    encoder: str | None = None
    """The sensor to use. By default the first by name that reads the wheels, encoders first."""
    publish: bool = True
    """Whether it is sent on its topic. The entity's `tf.odometry` switches its transform."""
    topic: Topic | None = None
    """By default `odom`, or `ENTITY/odom` with several drives."""
    frame: Annotated[str, Field(pattern=r"^[^/\s]\S*$")] | None = None
    """The frame of its pose, by default `odom`. With several robots, a name without a slash takes
    the prefix `ENTITY/`."""
    child_frame: str | None = None
    """The link that its messages name, which must be fixed straight above or below the root link.
    By default the root link, at which its transform always ends."""
    calibrated: bool = False
    """Whether it knows the true wheels, whatever the `controller` believes."""
    radius: Positive | None = None
    """The wheel radius that odometry believes in, m. By default the controller's."""
    separation: Positive | None = None
    """The wheel separation that odometry believes in, m. By default the controller's."""
    pose_variance: Variances | None = None
    """Fixed variances to publish for x, y, z, roll, pitch and yaw. A null keeps the model's."""
    twist_variance: Variances | None = None
    """Likewise, for their rates."""
    variance_per_metre: NonNegative = 1e-4
    """For the published covariance only: each wheel's variance per metre rolled, m²/m."""
