"""The settings of an entity."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from bm_sensors.core.settings import (
    Name,
    PoseSettings,
    Positive,
    Settings,
    listed,
)
from bm_sensors.world.control.settings import AnyController
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.floor.settings import RandomPose
from bm_sensors.world.joints import JointSettings
from bm_sensors.world.material import MaterialSettings
from bm_sensors.world.motion.external_settings import ExternalSettings
from bm_sensors.world.motion.scripted import ConstantSettings
from bm_sensors.world.motion.trajectory import TrajectorySettings
from bm_sensors.world.motion.waypoints import WaypointsSettings
from bm_sensors.world.people.person import Person
from bm_sensors.world.people.settings import WanderSettings
from bm_sensors.world.perception_settings import (
    ClockSettings,
    LightEmitterSettings,
    SignatureSettings,
    SwitchTimeline,
    Target,
)
from bm_sensors.world.physics.settings import DynamicsSettings
from bm_sensors.world.point_cloud import PointCloud
from bm_sensors.world.power.settings import BatterySettings, ComponentSettings, MagnetSettings
from bm_sensors.world.rotors.settings import MultirotorSettings
from bm_sensors.world.shape_settings import ShapeSettings
from bm_sensors.world.walls import Map

SOURCES = ("shape", "urdf", "sdf", "mjcf", "map", "point_cloud", "person")  # of its geometry
_PLACEABLE_MOTIONS = ("drive", "dynamics", "multirotor", "wander")


class TfSettings(Settings):
    """Which of an entity's transforms are published. Switch off those that your stack sends."""

    links: bool = True
    """The robot's own joints, which `robot_state_publisher` also sends."""
    odometry: bool = True
    """`odom` to the root frame of a drive, which a state estimator may send."""
    true_pose: bool = True
    """With open truth, tf joins a moving entity to `world` at its true pose. A robot's frames get
    no parent by that, unless this is given as true."""


class EntitySettings(Settings):
    """A thing in the world: a `shape`, a robot or world file, a map, a `person`, or a point."""

    shape: ShapeSettings | None = None
    """A primitive, a mesh or a heightmap."""
    urdf: str | None = None
    """A URDF or xacro robot, as a path or URI."""
    sdf: str | None = None
    """An SDF world or model, as a path or URI."""
    mjcf: str | None = None
    """A MuJoCo robot or scene, as a path or URI."""
    keyframe: str | Annotated[int, Field(ge=0)] | None = None
    """The `mjcf` keyframe to start in, by name or number. By default `home` if there is one, and
    else `qpos0`, the pose that the file is written in."""
    model: str | None = None
    """Take only this robot from the `sdf` or `mjcf` world. By default it stands where it does
    there, and an entity with the whole of that world leaves it out."""
    actor: str | None = None
    """Take only this actor from the `sdf` world, which an entity with the whole of it leaves out.
    It follows its script, in the frame of `pose`, unless it is given a `motion`."""
    without: list[str] = Field(default=[])
    """Top-level models and actors of the `sdf` world, or bodies of the `mjcf`, to leave out."""
    static: bool = False
    """Hold all models of the world in place, also those that are not `<static>`."""
    map: Map | None = None
    """An occupancy map's YAML file, as a path or URI, to raise into walls."""
    point_cloud: PointCloud | None = None
    """A PCD or PLY map, as a path or URI, to make into a floor and surfaces."""
    person: Person = None
    """A figure that walks as far as its `motion` moves it. `true` gives the shipped one."""
    xacro_args: dict[str, str | bool | int | float] = Field(default={})
    """Arguments for a xacro file."""
    import_sensors: bool = False
    """Take sensors, a drive and joint controllers from the robot's file. The scenario's keys win.
    On a world, it makes an entity of each model that has them."""
    controllers: Annotated[
        list[str], BeforeValidator(listed, json_schema_input_type=str | list[str])
    ] = Field(default=[])
    """ros2_control's parameter files for `import_sensors`, in place of those the robot names."""
    robot_description: bool = True
    """Publish a robot's URDF, latched, on `robot_description`."""
    joint_states: bool | None = None
    """Repeat a robot's measured joints on `joint_states`. By default, unless its motion is
    `external` or a sensor has that topic."""
    parent: str | None = None
    """`ENTITY` or `ENTITY/LINK` that carries this one."""
    pose: PoseSettings = PoseSettings()
    """In the parent's frame, or the world's."""
    random_pose: RandomPose = None
    """Start at a place on the free floor that the seed draws, or `true` for its defaults.
    Of `pose`, only the height above the floor and the tilt then count."""
    motion: (
        Annotated[
            ConstantSettings
            | WaypointsSettings
            | TrajectorySettings
            | DriveSettings
            | DynamicsSettings
            | MultirotorSettings
            | WanderSettings
            | ExternalSettings,
            Field(discriminator="type"),
        ]
        | None
    ) = None
    """Without it the entity stays put."""
    joints: dict[str, JointSettings] = Field(default={})
    """By name. Others rest at 0 or in the `keyframe`, or at the limit nearest to that."""
    joint_controllers: dict[Name, AnyController] = Field(default={})
    """By name, what takes commands for its joints, as ros2_control's controllers do."""
    mass: Positive | None = None
    """kg. By default the sum of its links' masses, or else 1 for a drive or a free body."""
    material: MaterialSettings = MaterialSettings()
    """Its surface."""
    category: str | None = Field(default=None, alias="class")
    """What kind of thing it is. Scene markers are grouped by it."""
    layer: Name = "default"
    """A sensor with `layers` sees only the entities on them."""
    tf: TfSettings = TfSettings()
    """Switches for its transforms."""
    signatures: dict[Name, SignatureSettings] = Field(default={})
    """By domain. It is undetectable in any other."""
    states: dict[Name, SwitchTimeline] = Field(default={})
    """For signatures' rules, loads and gas sources: true, false, or changes `[[t, on], ...]`."""
    terrain: bool | None = None
    """Whether it blocks signatures as terrain or as an object. By default, terrain is fixed."""
    los_targets: list[Target] = Field(default=[])
    """The points at which line of sight to it is tested, each `[x, y, z]` or a mapping."""
    light_emitters: dict[Name, LightEmitterSettings] = Field(default={})
    """By name."""
    clock: ClockSettings | None = None
    """Without one, its sensors are stamped by its parent's clock, or by simulated time."""
    battery: BatterySettings | None = None
    """With its loads, for `battery` and `power` sensors."""
    components: dict[Name, ComponentSettings] = Field(default={})
    """By name, the parts whose temperature a sensor can measure."""
    magnets: dict[Name, MagnetSettings] = Field(default={})
    """By name. Every magnetometer feels them."""

    @model_validator(mode="after")
    def _one_source(self) -> EntitySettings:
        if len(self.given(*SOURCES)) > 1:
            raise ValueError(f"give at most one of {', '.join(SOURCES[:-1])} and {SOURCES[-1]}")
        if self.keyframe is not None and self.mjcf is None:
            raise ValueError("keyframe needs an mjcf")
        if self.xacro_args and not self.given("urdf", "sdf"):
            raise ValueError("xacro_args needs a urdf or an sdf")
        if (self.model is not None or self.without) and self.world_file is None:
            raise ValueError("model and without need an sdf world, or an mjcf")
        if self.static and (self.world_file is None or self.motion):
            raise ValueError("static needs an sdf world, or an mjcf, without a motion")
        if self.controllers and not self.import_sensors:
            raise ValueError("controllers needs import_sensors: true")
        if self.model is not None and self.without:
            raise ValueError("give model or without, not both")
        if self.actor is not None and (self.sdf is None or self.model or self.without):
            raise ValueError("actor needs an sdf world, and cannot stand beside model or without")
        return self

    @model_validator(mode="after")
    def _can_be_placed(self) -> EntitySettings:
        if self.random_pose is None:
            return self
        if self.motion and self.motion.type not in _PLACEABLE_MOTIONS:
            raise ValueError(f"random_pose cannot move the path of a {self.motion.type} motion")
        if self.motion and (
            moving := self.motion.given("commands", "velocity", "angular_velocity")
        ):
            raise ValueError(f"random_pose puts it at rest, so its motion can have no {moving[0]}")
        if self.parent is not None or any(self.pose.xyz[:2]):
            raise ValueError("random_pose draws x and y in the world; give neither, and no parent")
        return self

    @property
    def world_file(self) -> str | None:
        """Its file, if that is of a kind which can hold a world with robots."""
        return self.mjcf if self.sdf is None else self.sdf

    @property
    def arguments(self) -> dict[str, str]:
        """`xacro_args` as xacro's command line would give them."""
        return {
            key: str(value).lower() if isinstance(value, bool) else str(value)
            for key, value in self.xacro_args.items()
        }
