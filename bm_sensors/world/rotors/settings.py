"""The settings of rotors and of the `multirotor` motion."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, model_validator

from bm_sensors.core.settings import NonNegative, Number, Positive, Seconds, Settings, Topic, Vector
from bm_sensors.world.drive.controller_settings import CmdVelSettings, Speed

RotorSpeeds = list[Annotated[float, Field(ge=-1e6, le=1e6)]]


class RotorSettings(Settings):
    """A propeller and its motor. With `ω` its speed, it lifts with `motor_constant · ω²`."""

    joint: str | None = None
    """The joint that it spins on. It pushes along the z axis of that joint's child link."""
    xyz: Vector | None = None
    """In place of a joint, its place on the root link, along whose z axis it then pushes, m."""
    direction: Literal["ccw", "cw"]
    """The way that it turns. The drag on its blades turns the body the other way."""
    motor_constant: Annotated[float, Field(ge=1e-15, le=1e3)]
    """Thrust over the square of its speed, N·s²/rad²."""
    moment_constant: Number = 0.016
    """Drag torque over thrust, m."""
    max_speed: Annotated[float, Field(ge=1e-3, le=1e6)] = 838.0
    """Faster commands are clipped, rad/s."""
    time_constant_up: Seconds = 0.0125
    """Of its first-order lag while it speeds up, s."""
    time_constant_down: Seconds = 0.025
    """Likewise, while it slows down."""
    drag_coefficient: NonNegative = 1e-4
    """Its drag is this times its speed times the airspeed across its disc, N·s²/(m·rad)."""
    rolling_moment_coefficient: Number = 1e-6
    """Likewise, for a moment about the direction of that airflow, N·s²/rad."""
    zero_thrust_airspeed: Positive | None = None
    """With it, thrust falls linearly to 0 at this airspeed along its axis, m/s."""
    reversible: bool = False
    """Whether a negative speed gives a negative thrust. Otherwise it stops the rotor."""

    @model_validator(mode="after")
    def _has_one_place(self) -> RotorSettings:
        if len(self.given("joint", "xyz")) != 1:
            raise ValueError("give either joint or xyz")
        return self


Rotors = Annotated[list[RotorSettings], Field(min_length=1, max_length=64)]


class FlightCommand(Settings):
    """A velocity to aim for, held until the next command. Its axes turn but do not tilt."""

    t: Seconds
    """Time, s."""
    linear: Speed = 0.0
    """Forward speed, m/s."""
    lateral: Speed = 0.0
    """Speed to the left, m/s."""
    vertical: Speed = 0.0
    """Rate of climb, m/s. It takes off when this is positive, and lands when it is negative."""
    angular: Speed = 0.0
    """Turn rate to the left, rad/s."""


class MultirotorSettings(Settings):
    """A free body on rotors, with a flight controller that follows velocity commands."""

    type: Literal["multirotor"]
    rotors: Rotors | None = None
    """By default four in an X, which are sized to lift 2.5 times its weight."""
    drag: Annotated[float, Field(ge=0, le=10)] = 0.1
    """Of those default rotors: the deceleration in a hover for each m/s of airspeed, 1/s."""
    max_speed: Positive | None = None
    """Faster commands are clipped, forwards and sideways each, m/s."""
    max_vertical_speed: Positive | None = None
    """Likewise, up and down."""
    max_angular_speed: Positive | None = None
    """Likewise, in turns, rad/s."""
    max_acceleration: Positive = 3.0
    """Of a change of command, forwards and sideways each, m/s²."""
    max_vertical_acceleration: Positive = 3.0
    """Likewise, up and down."""
    max_angular_acceleration: Positive = 3.0
    """Likewise, in turns, rad/s². It is less if the rotors have no torque to spare."""
    max_tilt_deg: float = Field(default=35.0, ge=1, le=60)
    """The most that its controller leans it."""
    commands: list[FlightCommand] | None = None
    """A script, in rising time. Without it the multirotor obeys `cmd_vel`."""
    cmd_vel: CmdVelSettings = CmdVelSettings()
    """Its command topic. `linear.z` is the rate of climb. After the time-out it hovers."""
    joint_topic: Topic | None = None
    """Takes commands to its other joints, such as a gimbal's, as `JointState`. By default
    `ENTITY/joint_commands`."""

    @model_validator(mode="after")
    def _consistent(self) -> MultirotorSettings:
        if self.commands is not None and self.given("cmd_vel"):
            raise ValueError("a multirotor with commands does not listen to cmd_vel; give only one")
        if self.rotors and self.given("drag"):
            raise ValueError("drag is for the default rotors; give each rotor a drag_coefficient")
        for before, after in pairwise(self.commands or ()):
            if after.t <= before.t:
                raise ValueError(f"command times must rise, but {after.t:g} follows {before.t:g}")
        return self
