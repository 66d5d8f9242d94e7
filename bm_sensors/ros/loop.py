"""Decides when the world steps, and serves requests in between."""

from __future__ import annotations

import time

from rclpy.executors import SingleThreadedExecutor

from bm_sensors.core.process import Stop
from bm_sensors.core.time import SECOND
from bm_sensors.ros.options import RunOptions
from bm_sensors.ros.session import deliver_waiting
from bm_sensors.ros.user_topics import UserTopics
from bm_sensors.ros.world_node import WorldNode

_REPORT_EVERY = 1.0  # wall-clock seconds between diagnostics
_SERVE_EVERY = 0.05  # and between looks for service calls, each of which costs as much as a step
_IDLE = 0.05  # the longest that the loop sleeps, so that it notices a signal
_MAX_OPEN = 50  # steps: half of Truth's queue


class Loop:
    def __init__(
        self,
        world: WorldNode,
        options: RunOptions,
        step: float,
        users: UserTopics | None,
        stop: Stop,
    ) -> None:
        self._world, self._options, self._users, self._stop = world, options, users, stop
        self._lead = min(max(int(options.max_lead / step + 1e-9), 1), _MAX_OPEN)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(world.node)
        self._served = 0.0
        self._reported = (0.0, world.clock)
        self._commanded = True  # whether anything publishes to the world

    def run(self) -> None:
        world, lockstep, pacer = self._world, self._world.lockstep, self._world.pacer
        world.publish_clock()
        pacer.restart(world.front)
        while not (world.finished or self._stop.requested):
            if lockstep and (world.paused or not lockstep.holding):
                lockstep.be_patient()
            if world.paused:
                self.serve(_IDLE, "paused")
                world.publish_clock()  # for nodes that start during the pause
                pacer.restart(world.front)
            elif world.conveyor.open >= self._most_open():
                self._let_sensors_catch_up()
            elif lockstep and lockstep.holding:
                lockstep.waited(lockstep.awaited(), world.commands.mismatches)
                self.serve(_IDLE, "in lockstep")
            elif not world.inputs.ready():
                self.serve(_IDLE, "waiting for the other simulator's /clock")
            else:
                self._advance()
        world.settle()

    def close(self) -> None:
        """Let go of the world's node."""
        self._executor.shutdown()

    def serve(self, seconds: float, state: str) -> None:
        """Take commands and requests, waiting at most `seconds` for one."""
        self._executor.spin_once(timeout_sec=seconds)
        deliver_waiting(self._world.subscriptions)
        self._served = time.monotonic()
        self._commanded = any(
            self._world.node.count_publishers(s.topic_name) for s in self._world.subscriptions
        )
        self._world.conveyor.move(hurry=False)
        self._tend(state)

    def drain(self) -> None:
        """The software under test is still working on the last measurements."""
        began = heard = time.monotonic()
        while self._users and (now := time.monotonic()) - heard < 0.3 and now - began < 2:
            time.sleep(0.01)
            heard = now if self._record_users() else heard

    def _most_open(self) -> int:
        """Leading `/clock` delays commands, so it is only for a paced run or one that has none."""
        world = self._world
        if world.lockstep or world.inputs.follows_clock or world.draining:
            return 1
        if world.pacer.factor and world.conveyor.backlog:
            return min(self._lead, 2)  # running ahead of a backlog would only delay commands
        return self._lead if world.pacer.factor or not self._commanded else 1

    def _advance(self) -> None:
        world, pacer, lockstep = self._world, self._world.pacer, self._world.lockstep
        if lockstep and not world.inputs.follows_clock:
            factor = self._options.pace(lockstep.idle)
            if factor != pacer.factor:
                pacer.factor = factor
                pacer.restart(world.front)
        if time.monotonic() - self._served > _SERVE_EVERY and pacer.until(world.front) <= 0:
            idle = lockstep and lockstep.idle
            self.serve(0, "running on while the controller is idle" if idle else "running")
            if world.paused or world.conveyor.open >= self._most_open():
                return
        if (early := pacer.until(world.front)) > 0:
            world.conveyor.wait(min(early, _IDLE))
            if early > _IDLE:
                self.serve(0, "running")
        else:
            deliver_waiting(world.subscriptions)
            self._record_users()
            if world.inputs.ready():
                pacer.reached(world.front)
                world.open_step()
        world.conveyor.move(hurry=pacer.factor > 0)

    def _let_sensors_catch_up(self) -> None:
        """Unpaced, sensors in this process work only now, and so take many steps together."""
        world, conveyor = self._world, self._world.conveyor
        conveyor.move(hurry=self._sensors_are_due())
        while conveyor.open >= self._most_open() and not self._stop.requested:
            conveyor.wait(_IDLE)
            conveyor.move(hurry=self._sensors_are_due())
            if world.lockstep or world.inputs.follows_clock:
                self._tend("running")  # an answer must not overtake the news of its question
            elif time.monotonic() - self._served > _SERVE_EVERY:
                self.serve(0, "running")

    def _sensors_are_due(self) -> bool:
        """Unpaced, a wait for subscribers is no reason to break up the sensors' next batch."""
        return self._world.pacer.factor > 0 or not self._world.conveyor.held

    def _tend(self, state: str) -> None:
        self._record_users()
        (then, earlier), now, clock = self._reported, time.monotonic(), self._world.clock
        if now - then >= _REPORT_EVERY:
            self._world.report(state, (clock - earlier) / SECOND / (now - then))
            self._reported = (now, clock)

    def _record_users(self) -> bool:
        """Return whether a message had come."""
        world, taken = self._world, False
        if self._users:
            self._users.look()
        if self._users and world.recorder:
            for spec, data in self._users.take():
                world.recorder.write_user(spec, world.clock, data)
                taken = True
        return taken
