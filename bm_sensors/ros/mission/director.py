"""A live run under `bm-sensors test`: it waits for the stack, and plays the mission."""

from __future__ import annotations

import time
from typing import Protocol

from rclpy.executors import SingleThreadedExecutor

from bm_sensors.core.errors import InputError, RunError
from bm_sensors.core.frames import Pose
from bm_sensors.core.process import Stop
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.steps import Step
from bm_sensors.recording.recorder import Recorder
from bm_sensors.recording.testing.mission_log import MissionLog
from bm_sensors.ros.dds.transport import needs_large_segment
from bm_sensors.ros.mission.graph import StackGraph
from bm_sensors.ros.mission.interface import Director
from bm_sensors.ros.mission.link import StackLink
from bm_sensors.ros.mission.route import Route
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.polling import deliver_waiting
from bm_sensors.ros.run import LiveRun, live_engine
from bm_sensors.ros.session import named_node, new_node, session
from bm_sensors.ros.world_node import WorldNode
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.truth.records import Truth

_WORLD = "world"
# Wall-clock seconds.
_LOOK_EVERY = 0.1  # between looks at the stack
_STEADY = 0.5  # for which a stack must stay ready, so that its side of each match catches up


class Supervisor(Protocol):
    """The process that watches the stack, and stops the run if that fails or takes too long."""

    def waiting(self, what: str) -> None:
        """Tell it what the stack has yet to show."""

    def running(self) -> None:
        """Tell it that the stack is ready and time passes."""

    def note(self, text: str) -> None:
        """Have it show a line of progress."""

    def failure(self) -> str:
        """Ask whether anything has gone wrong up to now, and return the cause."""

    def failed(self, error: InputError | RunError) -> None:
        """Tell it why the run could not go on."""


def run_mission(scenario: Scenario, options: RunOptions, supervisor: Supervisor) -> None:
    """Run a scenario live, until its mission or its duration is over or a signal stops it."""
    engine = live_engine(scenario, options)
    with session([], needs_large_segment(engine.topic_specs())) as ros:
        try:
            director = MissionDirector(engine, options, ros.stop, supervisor)
            LiveRun(new_node(_WORLD), engine, options, ros, [], director=director).run()
        except (InputError, RunError) as error:
            supervisor.failed(error)
            raise


class MissionDirector(Director):
    """Holds time until the stack shows itself, and starts the mission once it is ready.

    Time passes between the two, because Nav2 needs measurements to come up.
    """

    def __init__(
        self, engine: Engine, options: RunOptions, stop: Stop, supervisor: Supervisor
    ) -> None:
        self._engine = engine
        self._stop = stop
        self._supervisor = supervisor
        self._in_lockstep = bool(options.lockstep) and options.lockstep_idle is None
        node = named_node("_mission", start_parameter_services=False, enable_rosout=False)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._node = node
        self._graph = StackGraph(node, own={f"/{name}" for name in (_WORLD, *engine.sensors)})
        missions, namespaces = engine.scenario.settings.mission, engine.scenario.frames.namespaces
        self._routes: list[Route] = []
        for name, each in missions.items():
            link = StackLink(node, self._graph, each, namespaces.get(name, ""), self._in_lockstep)
            self._routes.append(Route(name, each, link))
        self._delay = max((nanoseconds(each.ready.delay) for each in missions.values()), default=0)
        self._recorder: Recorder | None = None
        self._placed = False
        self._looked_at = 0.0
        self._missing: str | None = None  # before time starts
        self._waiting_for = "the stack"  # before the mission does
        self._steady_since: float | None = None  # by the wall clock
        self._ready: int | None = None  # these two are stamps
        self._start: int | None = None
        self._failure: str | None = None

    def missing(self, world: WorldNode) -> str | None:
        if time.monotonic() - self._looked_at > _LOOK_EVERY:
            self._serve()
            self._missing = self._absence(world)
            if self._routes and not self._missing:
                lacking = self._check_readiness()
                if self._in_lockstep:  # where the mission must start in the same step every time
                    self._missing = lacking
            self._looked_at = time.monotonic()
        return self._missing

    def waiting(self, what: str) -> None:
        self._supervisor.waiting(what)

    def record_into(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._log()

    def write(self, step: Step) -> None:
        """Bring the mission up to the end of a step."""
        if self._stop.requested:
            return
        truth = step.truth
        if not self._placed:
            self._placed = True
            for route in self._routes:
                if pose := self._pose(route, truth):
                    route.place(pose)
            self._looked_at = 0.0
        if time.monotonic() - self._looked_at > _LOOK_EVERY:
            self._look(truth.clock)
        if self._ready is not None and truth.clock >= self._ready + self._delay:
            self._play(truth)

    def conclude(self) -> str:
        if self._failure is None:
            self._failure = self._supervisor.failure()
            self._executor.shutdown()
            self._log()
        return self._failure

    def _absence(self, world: WorldNode) -> str | None:
        """What is missing, in words, until the stack listens to the simulator or can command it."""
        nodes = sorted(self._graph.nodes())
        if not nodes:
            return "any node of the stack to appear"
        topics = {topic for topic, _ in world.subscriber_counts(0)}  # which has /clock
        topics.update(self._node.resolve_topic_name(s.topic) for s in self._engine.topic_specs())
        topics.update(topic for route in self._routes for topic in route.link.topics)
        inputs = (subscription.topic_name for subscription in world.subscriptions)
        if any(map(self._graph.subscribers, topics)) or any(map(self._graph.publishers, inputs)):
            return None
        return f"{', '.join(nodes[:8])} to use any of the simulator's topics"

    def _check_readiness(self) -> str | None:
        """Return what the stack lacks, in words, or None once it has lacked nothing for a while."""
        inactive = self._graph.inactive()
        missing = next(filter(None, (route.link.missing(inactive) for route in self._routes)), None)
        if missing:
            states = ", ".join(f"{name} is {state}" for name, state in inactive.items())
            self._steady_since = None
            self._waiting_for = f"{missing} ({states})" if states else missing
            return self._waiting_for
        self._steady_since = self._steady_since or time.monotonic()
        if time.monotonic() - self._steady_since < _STEADY:
            self._waiting_for = "discovery"
            return self._waiting_for
        return None

    def _look(self, stamp: int) -> None:
        """Take what the stack has sent, see whether it is ready, and tell the supervisor."""
        self._serve()
        if self._routes and self._ready is None:
            missing = self._check_readiness()
            repeat = self._steady_since is None
            told = [route.link.offer_initial_pose(stamp, repeat) for route in self._routes]
            if any(told) and not (self._in_lockstep or repeat):
                self._steady_since = time.monotonic()  # let the localiser take it in
            elif not missing:
                self._ready = stamp
        if self._routes and self._ready is None:
            self._supervisor.waiting(self._waiting_for)
        else:
            self._supervisor.running()
        self._looked_at = time.monotonic()

    def _serve(self) -> None:
        """Take the answers and messages that have come. A round of the executor takes one."""
        deliver_waiting(self._node.subscriptions)
        if self._ready is None:
            for _ in range(self._graph.unanswered):
                self._executor.spin_once(timeout_sec=0)

    def _play(self, truth: Truth) -> None:
        stamp = truth.clock
        starts = self._start is None
        if starts:
            self._start = stamp
            seconds = (stamp - truth.epoch) / SECOND
            self._supervisor.note(f"The stack is ready, and the mission starts at {seconds:.2f} s.")
        active = [route for route in self._routes if not route.done]
        changed = [route for route in active if route.advance(stamp, self._pose(route, truth))]
        if starts or changed:
            self._log(stamp)
        for route in changed:
            reached = sum(record.reached for record in route.records)
            if reached and all(record.reached for record in route.records if record.ending):
                self._supervisor.note(
                    f"{route.entity}: goal {reached} of {len(route.records)} reached"
                )
        if active and all(route.done for route in active):
            assert self._recorder is not None
            self._recorder.waive_duration()
            self._stop.requested = True

    def _pose(self, route: Route, truth: Truth) -> Pose | None:
        entity = self._engine.scenario.model.entities.get(route.entity)
        if entity is None:
            return None
        return entity.root.anchor.state(truth.segments[-1].bodies[1]).pose

    def _log(self, stamp: int | None = None) -> None:
        if self._routes and self._recorder:
            log = MissionLog(
                start=self._start,
                waiting_for=self._waiting_for if self._ready is None else "",
                goals=[record for route in self._routes for record in route.records],
            )
            self._recorder.write_mission(log, self._engine.clock if stamp is None else stamp)
