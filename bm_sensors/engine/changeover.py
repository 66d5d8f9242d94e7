"""Takes a run's sensors from one scenario to the next, as entities are spawned and deleted."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping
from itertools import count

from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.messages.codec import Codec
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.pipelines import PipelineBuilder
from bm_sensors.scenario.sensor_description import SensorDescription

# A scenario that has been left holds reference cycles, and ray-casting structures that Python does
# not know to be large. Its own collections would come hundreds of megabytes too late.
_COLLECT_EVERY = 32
_commits = count(1)


class Changeover:
    """The sensors that a new scenario has `added` and `removed`, and all of its `sensors`.

    Making one builds the new sensors, which may raise, and changes nothing. `commit` does.
    With `only`, it leaves out all sensors but that one.
    """

    def __init__(
        self,
        scenario: Scenario,
        before: Mapping[str, SensorRunner],
        codec: Codec | None,
        only: SensorDescription | None = None,
    ) -> None:
        self.scenario = scenario
        self.sensors: dict[str, SensorRunner] = {}
        self.added: list[SensorRunner] = []
        self._builders: dict[Callable[[], None] | None, PipelineBuilder] = {}
        self._described = [
            sensor
            for sensor in scenario.all_sensors
            if not only or sensor.settings is only.settings
        ]
        builder = self._builder(None)
        for sensor in self._described:
            runner = before.get(sensor.name)
            # A deleted sensor's name may have gone to another.
            if runner is None or runner.description.settings is not sensor.settings:
                pipeline = builder.build(
                    sensor.name, sensor.settings, sensor.mount_frame, sensor.since
                )
                runner = SensorRunner(scenario, sensor, pipeline, codec)
                runner.prepare()
                self.added.append(runner)
            builder.pipelines[sensor.name] = runner.pipeline
            self.sensors[sensor.name] = runner
        self.removed = [old for name, old in before.items() if self.sensors.get(name) is not old]

    def commit(self) -> None:
        """Have the sensors that remain go on in the new scenario. None may be at work."""
        for sensor in self._described:
            runner = self.sensors[sensor.name]
            if runner not in self.added:
                runner.follow(self.scenario, sensor, self._builder(runner.pause))
        if next(_commits) % _COLLECT_EVERY == 0:
            gc.collect()

    def slice_casts(self, added: SensorRunner, pause: Callable[[], None]) -> None:
        """Have a new sensor cast in slices, and call `pause` before each, for another thread."""
        added.pause = pause
        self._builder(pause).adopt(added.pipeline)

    def _builder(self, pause: Callable[[], None] | None) -> PipelineBuilder:
        if pause not in self._builders:
            scenario = self.scenario
            builder = PipelineBuilder(scenario.surroundings, scenario.settings.seed, pause)
            builder.pipelines |= {name: each.pipeline for name, each in self.sensors.items()}
            self._builders[pause] = builder
        return self._builders[pause]
