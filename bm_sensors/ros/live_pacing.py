"""Decides when a live run steps, and serves ROS in between."""

from __future__ import annotations

import math
import time

from rclpy.executors import SingleThreadedExecutor

from bm_sensors.core.errors import setting_error
from bm_sensors.core.process import Stop
from bm_sensors.core.settings import validate
from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.pacing import Pacing
from bm_sensors.ros.live_sensors import LiveSensors
from bm_sensors.ros.lockstep_lead import LockstepLead
from bm_sensors.ros.observer import Observer
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.polling import deliver_waiting, wait_for_input
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.user_topics import UserTopics
from bm_sensors.ros.world_node import WorldNode
from bm_sensors.truth.records import Truth

_REPORT_EVERY = 1.0  # wall-clock seconds between diagnostics
_SERVE_EVERY = 0.05  # and between looks for service calls
_SPIN_EVERY = 0.25  # and between rounds of the executor without a call, for its events
_TAKE_EVERY = 0.001  # and between looks for stray commands, while a lockstep run leads
_MAX_SLEEP = 0.05  # s, so that a signal is noticed
_MAX_PENDING = 50  # steps: half of Truth's queue
_ANSWER_TIME = 5.0  # s for a controller in lockstep, while a service call steps a paused run
_AWAITING_CLOCK = "waiting for the other simulator's /clock"


class LivePacing(Pacing):
    """Paces an engine by the wall clock, a controller in lockstep, or another simulator.

    It also holds time while the run is paused, and while sensors or subscribers are behind.
    """

    def __init__(
        self,
        engine: Engine,
        world: WorldNode,
        sensors: LiveSensors,
        user_topics: UserTopics,
        options: RunOptions,
        stop: Stop,
    ) -> None:
        self.observer = Observer()
        self._engine = engine
        self._world = world
        self._wall_clock = world.wall_clock
        self._lockstep = world.lockstep
        self._sensors = sensors
        self._user_topics = user_topics
        self._options = options
        self._stop = stop
        lead = int(options.max_lead / engine.scenario.settings.step + 1e-9)
        self._lead = min(max(lead, 1), _MAX_PENDING)  # steps
        self._lockstep_lead = None
        batched = options.layout == "composed" and not (options.pace() or world.external.owns_time)
        if self._lockstep and batched:
            self._lockstep_lead = LockstepLead(engine, self._lockstep)
            engine.add_sink(self._lockstep_lead)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(world.node)
        self._served_at = self._spun_at = self._take_again_at = 0.0
        self._reported_at = 0.0
        self._reported_run_time = 0
        self._has_commands = True  # whether anything publishes to the world

    def wait_for_start_time(self) -> None:
        """Serve ROS until another simulator, if the run follows one, has told its time."""
        while self._world.external.awaited and not self._stop.requested:
            self.serve(_MAX_SLEEP, _AWAITING_CLOCK)

    def start(self) -> None:
        """Let time begin to run, from now."""
        self._world.publish_clock(self._engine.clock)
        self._wall_clock.restart(self._engine.next_stamp)

    def set_real_time_factor(self, factor: object) -> None:
        """Go on at another speed, where 0 is unpaced, or raise `InputError`."""
        if self._world.external.owns_time:
            raise setting_error("another simulator's /clock sets the speed")
        if factor is None:
            raise setting_error("should be a number", "real_time_factor")
        checked = validate(RunOptions, {"real_time_factor": factor}).pace()
        self._engine.settle()
        self._options = self._options.model_copy(update={"real_time_factor": checked})
        self._wall_clock.factor = checked
        self._wall_clock.restart(self._engine.next_stamp)
        self._world.publishers.paced = checked > 0
        self._sensors.set_paced(checked > 0)

    def close(self) -> None:
        """Let go of the world's node."""
        self._executor.shutdown()

    def stop_requested(self) -> bool:
        return self._stop.requested

    def deliver_until(self, oldest: Truth) -> float:
        """The wall clock's stamp or, in an unpaced run, the end of the oldest step."""
        if self._wall_clock.factor:
            return self._wall_clock.now()
        if self._lockstep:
            return math.inf  # it leads to one delivery, and each topic waits for its subscribers
        return oldest.clock  # many steps at once would overflow the subscribers' queues

    def wait_for_step(self) -> bool:
        """Return True if the next step is due and nothing holds time, or else serve or sleep."""
        world = self._world
        lockstep = self._lockstep
        if lockstep and (world.paused or not lockstep.holding):
            lockstep.restart_timeout()
        if world.paused:
            self.serve(_MAX_SLEEP, "paused")
            self.start()  # which also repeats `/clock`, for nodes that start during the pause
        elif self._too_far_ahead():
            self._let_sensors_catch_up()
        elif lockstep and lockstep.holding:
            lockstep.check_timeout(lockstep.awaited(), world.cmd_vel.mismatches)
            self.serve(_MAX_SLEEP, "in lockstep")
        elif not world.external.ready():
            self.serve(_MAX_SLEEP, _AWAITING_CLOCK)
        else:
            return self._wait_until_due()
        return False

    def serve(self, seconds: float, state: str) -> None:
        """Take commands and service calls, waiting at most `seconds` for one.

        `state` says in words what the run is doing, for diagnostics.
        """
        world = self._world
        if world.started:
            called = wait_for_input(world.node, world.subscriptions, seconds)
            Publishers.count_again()  # whoever calls or commands may have subscribed just before
            self._take_commands()
            if called or time.monotonic() - self._spun_at > _SPIN_EVERY:
                self._spin(0)
        else:
            self._spin(seconds)  # which leaves alone the calls that must wait for the start
            self._take_commands()
        self.observer.serve(state)
        self._served_at = time.monotonic()
        if not (self._lockstep or self._wall_clock.factor):
            self._has_commands = any(
                world.node.count_publishers(each.topic_name) for each in world.subscriptions
            )
        self._deliver()
        self._record_and_report(state)

    def prepare_paused_step(self) -> None:
        """Within a service call, take the latest commands and await any answer in lockstep."""
        deadline = time.monotonic() + _ANSWER_TIME
        while True:
            deliver_waiting(self._world.subscriptions)
            self._record_and_report("stepping")
            holding = self._lockstep and self._lockstep.holding
            if not holding or self._stop.requested or time.monotonic() > deadline:
                return
            time.sleep(0.001)

    def _take_commands(self) -> None:
        held = self._lockstep and self._lockstep.holding
        most = deliver_waiting(self._world.subscriptions)
        self._take_again_at = time.monotonic() + _TAKE_EVERY
        # With an answer, one command may come on each topic, as for a fleet.
        if self._lockstep_lead and most > (1 if held else 0):
            self._lockstep_lead.hold_back()

    def _spin(self, seconds: float) -> None:
        self._executor.spin_once(timeout_sec=seconds)
        self._spun_at = time.monotonic()

    def _wait_until_due(self) -> bool:
        """Return True if the next step is due, having taken the latest commands for it."""
        engine = self._engine
        self._follow_lockstep_idling()
        if self._serving_is_due() and self._wall_clock.until(engine.next_stamp) <= 0:
            if self._lockstep and self._lockstep.idle:
                self.serve(0, "running on while the controller is idle")
            else:
                self.serve(0, "running")
            if self._world.paused or self._too_far_ahead():
                return False

        early = self._wall_clock.until(engine.next_stamp)
        if early > 0:
            self._sleep(min(early, _MAX_SLEEP))
            if early > _MAX_SLEEP:
                self.serve(0, "running")
            self._deliver()
            return False

        # While a lockstep run leads, no answer can come.
        if not (self._lockstep and engine.pending and time.monotonic() < self._take_again_at):
            self._take_commands()
        self._user_topics.record(engine.clock)
        if not self._world.external.ready():  # its clock has just gone back
            return False
        self._wall_clock.limit_lag(engine.next_stamp)
        return True

    def _follow_lockstep_idling(self) -> None:
        """A lockstep run goes on at real time while its controller is idle."""
        if self._lockstep and not self._world.external.owns_time:
            factor = self._options.pace(self._lockstep.idle)
            if factor != self._wall_clock.factor:
                self._wall_clock.factor = factor
                self._wall_clock.restart(self._engine.next_stamp)

    def _too_far_ahead(self) -> bool:
        pending = len(self._engine.pending)
        return pending > 0 and pending >= self._max_pending()

    def _max_pending(self) -> int:
        """Leading `/clock` delays commands, so an unpaced run leads only while it expects none."""
        if self._world.external.owns_time or self._engine.past_duration:
            return 1
        if self._lockstep:
            lead = self._lockstep_lead
            return self._lead if lead and not self._wall_clock.factor and lead.allows_step() else 1
        if not self._wall_clock.factor:
            return 1 if self._has_commands else self._lead
        if self._world.topics.queue.backlog:
            return min(self._lead, 2)  # running ahead of a backlog would only delay commands
        return self._lead

    def _let_sensors_catch_up(self) -> None:
        """Unpaced, sensors in this process work only now, and so take many steps together."""
        self._deliver(flush=self._sensors_are_due())
        while self._too_far_ahead() and not self._stop.requested:
            self._sleep(_MAX_SLEEP)
            self._deliver(flush=self._sensors_are_due())
            if self._lockstep or self._world.external.owns_time:
                # No serving: an answer must not overtake the news of the message that it answers.
                self._record_and_report("running")
            elif self._serving_is_due():
                self.serve(0, "running")

    def _sensors_are_due(self) -> bool:
        """Unpaced, a wait for subscribers is no reason to break up the sensors' next batch."""
        engine = self._engine
        if self._wall_clock.factor or not (engine.pending and self._world.topics.queue.backlog):
            return True
        return not engine.sensors_finished(engine.pending.oldest)

    def _serving_is_due(self) -> bool:
        return time.monotonic() - self._served_at > _SERVE_EVERY

    def _deliver(self, flush: bool = False) -> None:
        self._engine.deliver(flush)
        self._world.topics.publish_due()

    def _sleep(self, seconds: float) -> None:
        """Sleep for `seconds`, or until there is something to deliver."""
        engine = self._engine
        if not engine.pending:
            time.sleep(seconds)
            return
        queue = self._world.topics.queue
        oldest = engine.pending.oldest
        until_due = self._wall_clock.until(oldest.clock)
        held_up = not engine.sensors_finished(oldest) or queue.holds(oldest.clock)
        if until_due > 0 or not held_up:
            seconds = min(seconds, until_due)
        seconds = min(seconds, queue.idle_for(on_time=self._wall_clock.factor > 0))
        engine.wait_for_sensors(seconds, urgent=until_due <= 0)

    def _record_and_report(self, state: str) -> None:
        self._user_topics.record(self._engine.clock)
        now = time.monotonic()
        if now - self._reported_at >= _REPORT_EVERY:
            run_time = self._world.run_time
            speed = (run_time - self._reported_run_time) / SECOND / (now - self._reported_at)
            self._world.report(state, speed, self._sensors.health())
            self.observer.report(state, speed)
            self._reported_at = now
            self._reported_run_time = run_time
