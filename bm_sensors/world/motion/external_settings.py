"""The settings of the `external` motion."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, model_validator

from bm_sensors.core.settings import NonNegative, Positive, Settings, Topic


class TfSourceSettings(Settings):
    """A pose from tf, through any edges between the two frames."""

    parent: str
    """The fixed frame, such as `world`."""
    child: str
    """The frame of the entity's root link."""
    topic: Topic = "/tf"
    """Static edges are read from this name with `_static` added."""


class ExternalSettings(Settings):
    """Follows another simulator, a bag, or with no source the Python API.

    Poses are of the root link, relative to the entity's `pose`.
    """

    type: Literal["external"]
    odometry: Topic | None = None
    """A topic of `nav_msgs/Odometry`. Its twist is not used."""
    pose: Topic | None = None
    """A topic of `geometry_msgs/PoseStamped`."""
    tf: TfSourceSettings | None = None
    """Two frames."""
    joint_states: Topic | None = None
    """A topic of `sensor_msgs/JointState`. Only positions are used."""
    bag: str | None = None
    """Read those topics from this bag, and not live."""
    origin: NonNegative | None = None
    """The bag's stamp at which the scenario starts, s. By default its first, or 0 if below 1 s."""
    clock: Literal["topic", "stamps"] = "topic"
    """Live, time follows `/clock`, or the stamps of these messages where there is no `/clock`."""
    delay: float = Field(default=0.06, ge=0, le=10)
    """Live, how far the world stays behind that time, for late messages to arrive, s."""
    smoothing: float = Field(default=0.02, ge=1e-3, le=10)
    """The width of the window over which rates are fitted, as a standard deviation, s. Unless it
    is given, it widens for noisy poses and jittery stamps."""
    jump: Positive = 0.3
    """A step beyond this between two messages is a teleport, which no IMU feels, m or rad."""

    @model_validator(mode="after")
    def _consistent(self) -> ExternalSettings:
        if len(self.given("odometry", "pose", "tf")) > 1:
            raise ValueError("give at most one of odometry, pose and tf")
        if self.bag and not self.has_source:
            raise ValueError("say what to read from the bag: odometry, pose, tf or joint_states")
        if self.given("origin") and not self.bag:
            raise ValueError("origin applies only to a bag")
        if self.given("clock", "delay") and not self.live:
            raise ValueError("clock and delay apply only to live topics")
        return self

    @property
    def has_source(self) -> bool:
        """Whether topics are named. Otherwise the Python API gives the states."""
        return bool(self.given("odometry", "pose", "tf", "joint_states"))

    @property
    def live(self) -> bool:
        """Whether it follows running topics."""
        return self.has_source and not self.bag

    @property
    def moves_root(self) -> bool:
        """Whether it is given poses of the root link."""
        return bool(self.given("odometry", "pose", "tf")) or not self.has_source

    @property
    def moves_joints(self) -> bool:
        """Whether it is given joint positions."""
        return self.joint_states is not None or not self.has_source

    def topics(self) -> dict[str, str]:
        """Return the message type of each topic that it reads."""
        named = {
            self.odometry: "nav_msgs/msg/Odometry",
            self.pose: "geometry_msgs/msg/PoseStamped",
            self.joint_states: "sensor_msgs/msg/JointState",
        }
        if self.tf:
            topics = (self.tf.topic, f"{self.tf.topic}_static")
            named |= dict.fromkeys(topics, "tf2_msgs/msg/TFMessage")
        return {topic: kind for topic, kind in named.items() if topic}
