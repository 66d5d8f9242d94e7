"""The scenario file's top level, its validation, and the JSON Schema of the whole file."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from bm_sensors.core.errors import Problems, setting_error, under
from bm_sensors.core.settings import Name, Seconds, Settings, validate
from bm_sensors.core.time import LAST_SECOND
from bm_sensors.perception.light import LightHandlerSettings
from bm_sensors.pipeline.design import FleetValidation
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.changes.settings import TimelineEntry
from bm_sensors.scenario.evaluation_settings import LimitsSettings
from bm_sensors.scenario.mission.settings import MissionSettings
from bm_sensors.scene.labelling.labeller import LabelSettings
from bm_sensors.scene.lighting import LightingSettings
from bm_sensors.scene.scene import CasterName
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.world.entity import SOURCES, EntitySettings
from bm_sensors.world.environment.gases import GasSettings
from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.environment.timeline import EnvironmentSettings
from bm_sensors.world.faults import FaultSettings
from bm_sensors.world.floor.population import CrowdSettings, ScatterSettings

# Seconds. ROS stamps end in 2038, and an hour is kept free for latencies and clock errors.
LATEST_STAMP = LAST_SECOND - 3600

_SEARCH_KEYS = ("version", "search_paths", "skip_missing", "entities")
_SOURCE_KEYS = (
    *SOURCES,
    *("xacro_args", "keyframe", "model", "actor", "without", "pose"),
    *("import_sensors", "controllers"),
)


class TruthSettings(Settings):
    """Who may read the topics under `/truth`."""

    access: Literal["sealed", "open"] = "sealed"
    """`sealed` needs the run's key. `open` is for rviz and evaluation."""


class ScenarioSettings(Settings):
    """The top level of a scenario file."""

    version: Literal[1]
    """Of this format."""
    seed: int = Field(default=0, ge=0)
    """Decides every random draw."""
    duration: Annotated[Seconds, Field(ge=1e-6)] | None = None
    """How long sensors capture, s. Without it a live run goes on until it is stopped."""
    step: float = Field(default=0.01, ge=1e-5, le=60)
    """How often the world publishes and takes commands, s. Sensor rates do not depend on it."""
    start_time: Seconds = 0.0
    """Added to every stamp, s. Times in the scenario count from the start."""
    fidelity: str = "basic"
    """`basic`, `realistic`, `adverse_weather`, or the path of a profile."""
    truth: TruthSettings = TruthSettings()
    """Access to truth."""
    tf_trees: Literal["shared", "per_robot"] = "shared"
    """With several robots: all on `/tf`, with prefixed frames, or as Nav2 expects, each on
    `NAMESPACE/tf` with plain ones."""
    georeference: Georeference | None = None
    """Needed by `gnss` and `magnetometer`. By default an SDF world's."""
    environment: EnvironmentSettings = EnvironmentSettings()
    """The world's state over time. An SDF world's gravity, air and wind are its defaults."""
    gases: dict[Name, GasSettings] = Field(default={})
    """By name, what `gas` sensors can measure."""
    lighting: LightingSettings = LightingSettings()
    """What cameras see by."""
    labels: LabelSettings = LabelSettings()
    """The classes and ids of ground truth."""
    search_paths: list[str] = Field(default=[])
    """Folders searched, recursively, for `package://`, `model://` and `$(find ...)`."""
    skip_missing: bool = False
    """Leave out, and list, the models and meshes that cannot be found."""
    caster: CasterName = "tiles"
    """What casts the rays of LiDARs, cameras, range sensors, radars, sonars and GNSS. `open3d` is
    slower, and serves as a check. Lines of sight and light always go through Open3D."""
    signature_domains: dict[Name, dict[str, Any]] = Field(default={})
    """By name, each domain's propagator, beside or in place of the four shipped."""
    light_handlers: dict[Name, LightHandlerSettings] = Field(default={})
    """By name."""
    entities: dict[Name, EntitySettings] = Field(default={})
    """By name."""
    crowd: CrowdSettings | None = None
    """People who walk about."""
    scatter: dict[Name, ScatterSettings] = Field(default={})
    """By name, props that each seed places anew."""
    sensors: dict[Name, dict[str, Any]] = Field(default={})
    """By name."""
    mission: dict[Name, MissionSettings] = Field(default={})
    """By robot, the initial pose and the goals that `bm-sensors test` sends to its stack."""
    evaluate: dict[Name, LimitsSettings] = Field(default={})
    """By entity, the limits for `bm-sensors evaluate`."""
    faults: list[FaultSettings] = Field(default=[])
    """What goes wrong, and when."""
    timeline: list[TimelineEntry] = Field(default=[])
    """What is spawned, deleted and moved, and when."""
    spawn_xacro: bool = False
    """Expand xacro in what the ROS service spawns. Anyone who can call that can then run code."""


def validate_scenario(data: dict[str, Any]) -> tuple[ScenarioSettings, dict[str, SensorSettings]]:
    """Validate a scenario's keys, and return its top level and its sensors, sorted by name.

    No file is read, so imports and devices must be written out, as they are in a recording.
    """
    problems = Problems()
    with problems.under():
        settings = _top_level(data)
    sensors = {}
    fleet = FleetValidation(sensor_settings)
    written = data.get("sensors")
    if isinstance(written, dict):
        for name, keys in sorted(written.items()):
            with problems.under("sensors", name):
                if isinstance(keys, dict):
                    sensors[name] = fleet.sensor(keys)
    problems.raise_any()
    return settings, sensors


def validate_sources(data: dict[str, Any]) -> ScenarioSettings:
    """Validate only the keys that say which files a scenario's entities come from.

    These are needed before an import, when the other keys may still be incomplete. Unknown keys
    are refused too, as one may be a misspelt source.
    """
    kept = _without_other_keys(data, ScenarioSettings, _SEARCH_KEYS)
    if isinstance(kept.get("entities"), dict):
        entities = kept["entities"].items()
        kept["entities"] = {name: _source_keys(keys) for name, keys in entities if keys is not None}
    return _top_level(kept)


def _source_keys(entity: object) -> object:
    if not isinstance(entity, dict):
        return entity
    kept = _without_other_keys(entity, EntitySettings, _SOURCE_KEYS)
    if "import_sensors" not in entity:
        kept.pop("controllers", None)  # they may be for a world's robot, which is yet to be added
    return kept


def _without_other_keys(
    data: dict[str, Any], model: type[Settings], wanted: Collection[str]
) -> dict[str, Any]:
    """`data` without the keys that `model` knows, apart from the `wanted`."""
    known = {field.alias or name for name, field in model.model_fields.items()}
    return {key: value for key, value in data.items() if key in wanted or key not in known}


def _top_level(data: dict[str, Any]) -> ScenarioSettings:
    version = data.get("version")
    if isinstance(version, int) and version > 1:
        raise setting_error(f"format {version} needs a newer bm_sensors", "version")
    settings = validate(ScenarioSettings, data)
    if settings.start_time + (settings.duration or 0) > LATEST_STAMP:
        raise setting_error("the run would pass the last ROS stamp, in 2038", "start_time")
    return settings


def sensor_settings(data: dict[str, Any]) -> SensorSettings:
    """Validate one sensor with the settings of its type."""
    if data.get("type") is None:
        raise setting_error("the key 'type' is required: " + ", ".join(SENSOR_TYPES.names()))
    with under("type"):
        sensor_type = SENSOR_TYPES.load(str(data["type"]))
    settings: SensorSettings = validate(sensor_type.settings, data)
    return settings


def json_schema(types: list[str]) -> dict[str, Any]:
    """Return the JSON Schema of a scenario with these sensor types, for editors."""
    models = []
    for name in types:
        base = SENSOR_TYPES.load(name).settings
        tag: Any = (Literal.__getitem__(name), Field(description="The sensor type."))
        models.append(create_model(base.__name__, __base__=base, __doc__=base.__doc__, type=tag))
    sensors: Any = dict.__class_getitem__((Name, reduce(or_, models)))
    whole = create_model(
        "Scenario",
        __base__=ScenarioSettings,
        __doc__=ScenarioSettings.__doc__,
        sensors=(sensors, Field(default={}, description="By name.")),
    )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole.model_json_schema()}
