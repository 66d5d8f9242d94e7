"""One sensor in one run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from bm_sensors.engine.robot_outputs import RobotOutputs
from bm_sensors.engine.sensor_outputs import SensorOutputs
from bm_sensors.engine.steps import StepOutput, new_output
from bm_sensors.engine.wheel_odometry import WheelOdometry
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import SerializedMessage, TopicSpec, Wanted
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.pipeline.request import MEASUREMENTS
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.scenario.pipelines import PipelineBuilder
from bm_sensors.scenario.sensor_description import SensorDescription
from bm_sensors.truth.history import History


class SensorRunner:
    """Advances one sensor's pipeline and the wheel odometry that it feeds.

    With a `codec` it returns serialised messages, and without one it returns measurements.
    `pause` is what its pipeline was built with. `due` is the scenario time before which it has
    nothing to do in the present run.
    """

    def __init__(
        self,
        scenario: Scenario,
        description: SensorDescription,
        pipeline: Pipeline,
        codec: Codec | None,
        pause: Callable[[], None] | None = None,
    ) -> None:
        self.pause = pause
        self.due = 0
        self.name = description.name
        self.description = description
        self.pipeline = pipeline
        self.specs: list[TopicSpec] = []
        self.main_topics: list[str] = []  # its own and odometry: a message for each measurement
        self._odometry = None
        if description.odometry:
            self._odometry = WheelOdometry(scenario, description, pipeline)
        self._outputs: SensorOutputs | None = None
        self._robot_outputs: RobotOutputs | None = None
        if codec:
            self._add_outputs(scenario, codec)

    def prepare(self) -> None:
        """Do now what would otherwise hold up its first capture. It may refuse bad input."""
        self.pipeline.prepare()

    def follow(
        self, scenario: Scenario, description: SensorDescription, builder: PipelineBuilder
    ) -> None:
        """Go on, with the same topics, in the scenario that a change has led to."""
        self.description = description
        builder.adopt(self.pipeline)
        if self._odometry:
            self._odometry.follow(scenario)
        if self._outputs:
            self._outputs.follow(scenario)

    def sealed_lengths(self) -> dict[TopicSpec, int]:
        """What its privileged topics are padded to among the present entities."""
        return self._outputs.sealed_lengths() if self._outputs else {}

    def latched(self, stamp: int) -> list[SerializedMessage]:
        """The messages that it sends once, before the first step."""
        return self._outputs.latched(stamp) if self._outputs else []

    def capability_report(self) -> dict[str, Any]:
        """Its capability with its topics, as `NAME/capability` has it. It needs a codec."""
        assert self._outputs is not None
        return self._outputs.capability_report()

    def advance(self, history: History, steps: range, wanted: Wanted) -> StepOutput | None:
        """Run through `steps`, which `history` ends with. None if nothing came of them."""
        pipeline, odometry, outputs = self.pipeline, self._odometry, self._outputs
        request = outputs.request(wanted) if outputs else MEASUREMENTS
        products = pipeline.advance(history, request)
        delivered, commands = products.measurements, products.commands
        self.due = pipeline.due
        estimates = None
        if odometry:
            estimates = odometry.advance(history, delivered)
            if odometry.reads_other_sensors:
                self.due = 0

        if outputs is None:
            measurements = delivered if self.description.topic else []
            if estimates:
                measurements = [*measurements, *filter(None, estimates)]
            if not (measurements or commands):
                return None
            return new_output(self.name, steps, (), measurements, commands, ())
        messages, skipped = outputs.messages(products, request, wanted)
        if self._robot_outputs and delivered:
            derived, unmade = self._robot_outputs.messages(delivered, estimates, history, wanted)
            messages += derived
            skipped += unmade
        if not (messages or skipped or commands):
            return None
        return new_output(self.name, steps, messages, (), commands, skipped)

    def _add_outputs(self, scenario: Scenario, codec: Codec) -> None:
        sensor = self.description
        self._outputs = SensorOutputs(scenario, sensor, self.pipeline, codec)
        self.specs += self._outputs.specs
        if sensor.topic:
            self.main_topics.append(sensor.topic)
        if sensor.odometry or sensor.joint_edges or sensor.joint_states:
            robot = RobotOutputs(
                scenario, sensor, self.pipeline, self._odometry, codec, self._outputs.queue_depth
            )
            self._robot_outputs = robot
            self.specs += robot.specs
            if robot.odom_spec:
                self.main_topics.append(robot.odom_spec.topic)


def new_sensor_runners(
    scenario: Scenario,
    codec: Codec | None,
    names: Collection[str] | None = None,
    pause: Callable[[], None] | None = None,
) -> dict[str, SensorRunner]:
    """Make fresh runners by name, for all of a scenario's sensors or for the named ones.

    With `pause`, their ray casts are made in slices, and it is called before each.
    """
    return runners_of(scenario, scenario.new_pipelines(names, pause), codec, pause)


def runners_of(
    scenario: Scenario,
    pipelines: Mapping[str, Pipeline],
    codec: Codec | None,
    pause: Callable[[], None] | None = None,
) -> dict[str, SensorRunner]:
    """Make runners by name, for pipelines of a scenario that have not yet run."""
    return {
        sensor.name: SensorRunner(scenario, sensor, pipelines[sensor.name], codec, pause)
        for sensor in scenario.all_sensors
        if sensor.name in pipelines
    }
