"""Builds the pipelines of one run from what a scenario's sensors share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from bm_sensors.core.random import RandomKey
from bm_sensors.formats.locate import Files
from bm_sensors.perception.models import PerceptionModels
from bm_sensors.pipeline.design import Design, design_key
from bm_sensors.pipeline.interfaces import Imaging
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.sensor import SensorContext
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scenario.frames import FrameNames
from bm_sensors.scene.labels import Labels
from bm_sensors.scene.lighting import LightingSettings
from bm_sensors.scene.scene import Scene
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.world.environment.georeference import Georeference
from bm_sensors.world.model import WorldModel


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The static models that every sensor of a scenario may read, in every run."""

    model: WorldModel
    frame_names: FrameNames
    scene: Scene
    labels: Labels
    perception: PerceptionModels
    lighting: LightingSettings
    georeference: Georeference | None
    files: Files
    duration: int | None  # ns
    sensor_data: Mapping[str, dict[Hashable, Any]]  # by sensor, what `SensorContext.once` keeps
    designs: WeakValueDictionary[Hashable, Design]  # by `design_key`, while a sensor has each


class PipelineBuilder:
    """Builds the pipelines of one run, which share its seed and its perception state.

    With `pause`, ray casts are made in slices, and it is called before each. By default, a sensor
    begins to capture at the scenario time `since`.
    """

    def __init__(
        self,
        surroundings: Surroundings,
        seed: int,
        pause: Callable[[], None] | None = None,
        since: int = 0,
    ) -> None:
        self._surroundings = surroundings
        self._seed = seed
        self._since = since
        self._scene = surroundings.scene.for_run(pause)
        self._perception = surroundings.perception.for_run(self._scene)
        self.pipelines: dict[str, Pipeline] = {}

    def build(
        self, name: str, settings: SensorSettings, mount_frame: str, since: int | None = None
    ) -> Pipeline:
        """Build one sensor's pipeline. The sensors that it reads must have been built before."""
        sensor = SENSOR_TYPES.load(settings.type).model(settings, self._context(name, settings))
        if isinstance(sensor, Imaging) and sensor.data_frame:
            frame, X_SD = sensor.data_frame
            frame = self._surroundings.frame_names.plain(sensor.context.entity, frame)
            sensor.data_frame = (frame, X_SD)
        since = self._since if since is None else since
        self.pipelines[name] = Pipeline(sensor, mount_frame, self._surroundings.duration, since)
        return self.pipelines[name]

    def adopt(self, pipeline: Pipeline) -> None:
        """Have a pipeline from before a change go on in these surroundings."""
        pipeline.follow(self._context(pipeline.name, pipeline.settings))
        self.pipelines[pipeline.name] = pipeline

    def _context(self, name: str, settings: SensorSettings) -> SensorContext:
        shared = self._surroundings
        link = shared.model.find(settings.parent)
        kept = shared.sensor_data.get(name, {})
        if Design not in kept:
            kept[Design] = shared.designs.setdefault(design_key(settings), Design())
        return SensorContext(
            name=name,
            entity=shared.model.entities[link.entity],
            link=link,
            scene=self._scene,
            perception=self._perception,
            clock=shared.model.clock_of(link),
            inputs={source: self.pipelines[source] for source in settings.inputs().values()},
            key=RandomKey((self._seed, name)),
            georeference=shared.georeference,
            model=shared.model,
            files=shared.files,
            labels=shared.labels,
            lighting=shared.lighting,
            kept=kept,
            design=kept[Design],
        )
