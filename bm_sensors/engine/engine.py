"""The engine: the state of one run, and the only step loop.

    commands ─▶ world ─ Truth ─▶ sensor executors ─▶ pending steps ─▶ sinks

The Python API, `record` and the live nodes differ only in their executors, sinks and pacing.
"""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping

from bm_sensors.core.errors import InputError, Problem, under
from bm_sensors.core.time import SECOND
from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.command_queue import CommandQueue
from bm_sensors.engine.executors import LocalExecutor, SensorExecutor
from bm_sensors.engine.pacing import Pacing
from bm_sensors.engine.sensor_runner import SensorRunner, new_sensor_runners, runners_of
from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import WORLD_SOURCE, PendingSteps, StepOutput
from bm_sensors.engine.world_outputs import WorldOutputs
from bm_sensors.messages.codec import Codec
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.pipeline.pipeline import Pipeline
from bm_sensors.scenario.changes.editing import changed
from bm_sensors.scenario.compiled import Scenario, refuse_followed_topics
from bm_sensors.truth.commands import Change, Command, SetPose, Spawn
from bm_sensors.truth.records import Truth
from bm_sensors.world.world import World

_SETTLE_POLL = 0.05  # s: the longest sleep while settling, so that a request to stop is noticed
_SETTLE_AFTER_STOP = 2.0  # s that sensors get for the pending steps, once the run has to stop

# Is told of a changeover, and given the latched messages that are new or different since.
Follower = Callable[[Changeover, list[SerializedMessage]], None]


class Engine:
    """Runs a compiled scenario, which it leaves unchanged. Times are integer nanoseconds.

    `seed` replaces the scenario's. With a `codec`, its steps hold serialised messages, and without
    one they hold `Measurement`s. Until it is told otherwise, it runs every sensor in the calling
    thread as part of `step`, never waits, and has no sinks. `pipelines` are the compiler's, which
    spare it building its own.

    `scenario` is the present one, with what has been spawned. A reset goes back to `initial`.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        seed: int | None = None,
        codec: Codec | None = None,
        pipelines: Mapping[str, Pipeline] | None = None,
    ) -> None:
        if seed is not None:
            assert pipelines is None, "they have the scenario's seed"
            scenario = scenario.with_seed(seed)
        self.scenario = self.initial = scenario
        self.codec = codec
        self.world = _new_world(scenario)
        self.world_outputs = WorldOutputs(scenario, codec) if codec else None
        self.sensors = runners_of(scenario, pipelines or scenario.new_pipelines(), codec)
        self.pacing = Pacing()
        self.pending = PendingSteps(scenario)
        self.clock = self.world.epoch  # the stamp at the end of the last completed step
        self._commands = CommandQueue(scenario, self.world)
        self._timeline = list(reversed(scenario.timeline))  # what is still to come, last first
        self.has_changed = False  # whether `apply` has done anything since the start or a reset
        self.steps_taken = 0  # by the world, across resets
        self._checks: list[Callable[[Changeover], None]] = []
        self._followers: list[Follower] = []
        self._sinks: list[Sink] = []
        self._watching_sinks: list[Sink] = []  # those that learn of each step of the world
        self._holding_sinks: list[Sink] = []  # those that may hold a step back
        self._early_sinks: list[Sink] = []  # those that take messages as soon as they are made
        local = LocalExecutor(self.sensors.values(), scenario.lookback, self.wants)
        self._executors: list[SensorExecutor] = [local]
        self._beside_world: LocalExecutor | None = local  # which takes each step as it comes

    # Stepping

    def submit(self, *commands: Command) -> None:
        """Check commands now, and apply them from the next step. One refusal drops them all."""
        self._commands.add(commands)

    def apply(self, change: Change) -> tuple[Problem, ...]:
        """Spawn, delete or move an entity before the next step, and return any warnings.

        If it raises `InputError`, nothing has changed.
        """
        if self.codec and isinstance(change, Spawn):
            with under("entities", change.name):
                refuse_followed_topics(change.entity)
        scenario, change, remarks = changed(self.scenario, change, self.time)
        if scenario is self.scenario:
            assert isinstance(change, SetPose)
            self.world.set_pose(change)
            self._commands.drop_twist(change.entity)
        else:
            changeover = Changeover(scenario, self.sensors, self.codec)
            for check in self._checks:
                check(changeover)
            self.settle()
            self.world.change(change, scenario.model, scenario.contact_entities, scenario.faults)
            self._change_over(changeover)
        self.has_changed = True
        return remarks

    def step(self, commands: Iterable[Command] = ()) -> Truth:
        """Advance the world by one step, hand it to the sensors, and deliver what is ready."""
        while self._timeline and self._timeline[-1].time <= self.world.time:
            self._apply_scripted(self._timeline.pop().command)
        if commands:
            self.submit(*commands)
        truth = self.world.step(self._commands.take())
        self.steps_taken += 1

        self.pending.append(truth)
        if self.world_outputs and self._early_sinks:
            messages = self.world_outputs.messages(truth, self.wants)
            self._schedule(StepOutput(WORLD_SOURCE, range(truth.step, truth.step + 1), messages))
        for sink in self._watching_sinks:
            sink.world_stepped(truth)

        for executor in self._executors:
            executor.submit(truth)
        self.deliver()
        return truth

    def run(self) -> None:
        """Step whenever the pacing allows, until the run has finished or is stopped."""
        while not (self.finished or self.pacing.stop_requested()):
            if self.pacing.wait_for_step():
                self.step()
        self.settle()

    def deliver(self, flush: bool = False) -> None:
        """Take what the sensors have made, and complete the steps that are due. It never waits.

        With `flush`, executors that gather steps into batches work on what they have.
        """
        self._collect(flush)
        if steps := self.pending.steps:
            self._complete(self.pacing.deliver_until(steps[0].truth))

    def settle(self) -> None:
        """Complete every pending step as soon as the sensors and sinks allow, due or not."""
        began = time.monotonic()
        while True:
            self._collect(flush=True)
            self._complete(math.inf)
            if not self.pending:
                return
            if self.pacing.stop_requested() and time.monotonic() - began > _SETTLE_AFTER_STOP:
                return
            retries = [sink.retry_in() for sink in self._sinks]
            self.wait_for_sensors(min([_SETTLE_POLL, *retries]))

    def wait_for_sensors(self, seconds: float, urgent: bool = True) -> None:
        """Sleep while the sensors work. If `urgent`, wake as soon as they have made something."""
        if seconds <= 0:
            return
        for executor in self._executors:
            if self.pending and executor.steps_done <= self.pending.newest.step:
                executor.wait(seconds, urgent)
                return
        time.sleep(seconds)

    def reset(self, epoch: int | None = None) -> None:
        """Start the world and the sensors again, and drop the commands that have yet to apply.

        The entities are the scenario's own again. `epoch` is the stamp of the new start.
        By default, stamps keep rising.
        """
        if self.scenario is not self.initial:
            self.settle()
        self._commands.clear()
        self.has_changed = False
        self._timeline = list(reversed(self.initial.timeline))
        self.world.reset(epoch)
        if not self.steps_taken:
            self.clock = self.world.epoch  # the run now begins there
        if self.scenario is not self.initial:
            self._change_over(Changeover(self.initial, self.sensors, self.codec))

    # Where the run stands

    @property
    def time(self) -> int:
        """The world's time since the start, or since the last reset."""
        return self.world.time

    @property
    def next_stamp(self) -> int:
        """The stamp at which the next step begins. `clock` trails it while steps are pending."""
        return self.world.epoch + self.world.time

    @property
    def past_duration(self) -> bool:
        """Whether captures have ended. Steps go on until the last of them is delivered."""
        duration = self.scenario.duration
        return duration is not None and self.world.time >= duration

    @property
    def finished(self) -> bool:
        """Whether the duration has passed and every measurement has been delivered."""
        if not self.past_duration or self.pending:
            return False
        return not any(executor.has_undelivered() for executor in self._executors)

    def sensors_finished(self, truth: Truth) -> bool:
        """Whether every living sensor is known to have finished this step."""
        for executor in self._executors:  # noqa: SIM110 (`all` costs three times as much)
            if executor.steps_done <= truth.step:
                return False
        return True

    # Setting up

    def add_sink(self, sink: Sink) -> None:
        """Send the coming steps to `sink` too."""
        self._sinks.append(sink)
        if type(sink).world_stepped is not Sink.world_stepped:
            self._watching_sinks.append(sink)
        if type(sink).release is not Sink.release:
            self._holding_sinks.append(sink)
        if type(sink).schedule is not Sink.schedule:
            self._early_sinks.append(sink)

    def add_check(self, check: Callable[[Changeover], None]) -> None:
        """Call `check` before the entities change. It may refuse that, by raising `InputError`."""
        self._checks.append(check)

    def add_follower(self, follower: Follower) -> None:
        """Call `follower` whenever the entities have changed. No step is pending then."""
        self._followers.append(follower)

    def standalone_sensors(self) -> list[SensorRunner]:
        """The sensors that only read Truth, and so may run late, in batches or elsewhere."""
        return [sensor for sensor in self.sensors.values() if not sensor.description.in_world]

    def in_world_sensors(self) -> list[SensorRunner]:
        """The sensors that must keep step with the world, for example as they send it commands."""
        return [sensor for sensor in self.sensors.values() if sensor.description.in_world]

    def use_executors(self, *executors: SensorExecutor) -> None:
        """Leave the standalone sensors to these executors. Call it before the first step."""
        self._executors = list(executors)
        in_world = self.in_world_sensors()
        self._beside_world = None
        if in_world:
            self._beside_world = LocalExecutor(in_world, self.scenario.lookback, self.wants)
            self._executors.append(self._beside_world)

    def rebuild_sensors(
        self, names: Collection[str], pause: Callable[[], None]
    ) -> list[SensorRunner]:
        """Replace sensors by ones for another thread, whose ray casts call `pause` between slices.

        They have new topic specifications, so call it before anything holds the old ones.
        """
        rebuilt = new_sensor_runners(self.scenario, self.codec, names, pause)
        self.sensors.update(rebuilt)
        return list(rebuilt.values())

    def topic_specs(self) -> list[TopicSpec]:
        """The topics of the world and of every sensor. Without a codec there are none."""
        if self.world_outputs is None:
            return []
        specs = list(self.world_outputs.specs)
        for sensor in self.sensors.values():
            specs += sensor.specs
        return specs

    def latched_messages(self) -> list[SerializedMessage]:
        """The messages that are sent once, before the first step, such as `/tf_static`."""
        if self.world_outputs is None:
            return []
        messages = self.world_outputs.latched(self.clock)
        for sensor in self.sensors.values():
            messages += sensor.latched(self.clock)
        return messages

    def wants(self, spec: TopicSpec) -> bool:
        """Whether any sink takes a topic, so that its messages are worth making."""
        for sink in self._sinks:  # noqa: SIM110 (`any` costs twice as much, several times a sensor)
            if sink.wants(spec):
                return True
        return False

    def _apply_scripted(self, change: Change) -> None:
        """The timeline was checked, but a caller may since have taken or removed a name."""
        try:
            self.apply(change)
        except InputError as error:
            text = f"the timeline's entry at {self.time / SECOND:g} s is left out: {error}"
            warnings.warn(text, stacklevel=1)

    def _change_over(self, changeover: Changeover) -> None:
        """Bring all but the world to a new scenario."""
        changeover.commit()
        self.scenario = scenario = changeover.scenario
        self.sensors = changeover.sensors
        self.pending.follow(scenario)
        self._commands.follow(scenario)
        self._share_out(changeover)
        latched = []
        if self.world_outputs:
            before = self.world_outputs.latched(self.clock)
            self.world_outputs.follow(scenario)
            latched = [m for m in self.world_outputs.latched(self.clock) if m not in before]
        for sensor in changeover.added:
            latched += sensor.latched(self.clock)
        for follower in self._followers:
            follower(changeover, latched)

    def _share_out(self, changeover: Changeover) -> None:
        """Offer the new sensors to each executor. What none takes runs beside the world."""
        beside = [sensor for sensor in changeover.added if sensor.description.in_world]
        offered = [sensor for sensor in changeover.added if sensor not in beside]
        for executor in self._executors:
            if executor is not self._beside_world:
                offered = executor.follow(changeover, offered)
        if self._beside_world is None and (beside or offered):
            self._beside_world = LocalExecutor((), 0, self.wants)
            self._beside_world.steps_done = self.steps_taken
            self._executors.append(self._beside_world)
        if self._beside_world:
            self._beside_world.follow(changeover, beside + offered)

    def _collect(self, flush: bool) -> None:
        for executor in self._executors:
            for output in executor.collect(flush):
                if output.commands:
                    self.submit(*output.commands)
                if self._early_sinks:
                    self._schedule(output)
                else:
                    self.pending.add(output)

    def _schedule(self, output: StepOutput) -> None:
        self.pending.add(output)
        messages = self.pending.numbered(output)
        for sink in self._early_sinks:
            sink.schedule(messages, output.skipped)

    def _complete(self, until: float) -> None:
        """Complete the steps that end by the stamp `until`, as far as sensors and sinks allow."""
        steps = self.pending.steps
        while steps:
            truth = steps[0].truth
            if not self.sensors_finished(truth):
                return
            clock = truth.clock
            if clock > until:
                return
            for sink in self._holding_sinks:
                if not sink.release(clock):
                    return
            step = self.pending.pop()
            if self.world_outputs and not self._early_sinks:  # cheaper now, for a batch in a row
                step.messages[:0] = self.world_outputs.messages(truth, self.wants)
            for sink in self._sinks:
                sink.write(step)
            self.clock = clock


def _new_world(scenario: Scenario) -> World:
    with scenario.locating():
        return World(
            scenario.model,
            scenario.step,
            scenario.epoch,
            scenario.settings.seed,
            scenario.contact_entities,
            faults=scenario.faults,
        )
