"""The viewer of a live run, between the run's thread and the server's threads.

The server's threads read what `LiveFeed` keeps. What they want done waits in a queue until the run
calls `serve`, so the engine is only ever touched by its own thread.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, TimeoutError
from contextlib import suppress
from typing import Any, NamedTuple

from transforms3d.euler import mat2euler

from bm_sensors.core.errors import InputError
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import validate
from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.messages.codec import Message, codec_in_use
from bm_sensors.messages.topics import TF_MESSAGE
from bm_sensors.ros.observer import Observer, RunControls
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.tools.viewer.assets import Assets
from bm_sensors.tools.viewer.frames import Flow, frame_content, measured_rate, rate_span
from bm_sensors.tools.viewer.live_feed import LiveFeed
from bm_sensors.tools.viewer.packet import pack
from bm_sensors.tools.viewer.requests import (
    Action,
    Control,
    Drive,
    FrameRequest,
    Move,
    RefusedError,
    SetFault,
    SetWeather,
)
from bm_sensors.tools.viewer.scenario_stage import scenario_stage, stage_sensor
from bm_sensors.tools.viewer.server import Source
from bm_sensors.tools.viewer.stage import Stage, StageSensor
from bm_sensors.tools.viewer.trails import Trails
from bm_sensors.truth.commands import SetPose, SetTwist
from bm_sensors.world.faults import FaultSettings

# Wall-clock seconds.
_DEAD_MAN = 1.0  # without a word from the driver, after which the robot is stopped
_WATCHED_FOR = 15.0  # after a browser's last request; one without a GPU can take seconds a frame
_ANSWER_TIME = 30.0  # for the run to take an action
_COUNT_EVERY = 0.25

_MAX_COUNTS = 400


class _Count(NamedTuple):
    stamp: int
    delivered: dict[str, int]  # by sensor


class LiveViewer(Observer, Source):
    """Shows a live run, and passes the user's actions on to it."""

    def __init__(self, scenario: Scenario) -> None:
        self._title = scenario.path.name
        self._assets = Assets()
        self._trails = Trails(open_truth=not scenario.sealed)
        self._drawing = threading.Lock()  # for all that the server's threads change
        self._stage: tuple[Scenario, Stage] | None = None
        self._asked_at: dict[str | None, float] = {}  # for each layer, and None for any frame
        self._actions: deque[tuple[Action, Future[None]]] = deque()
        self._transforms: deque[tuple[str, bytes]] = deque(maxlen=1000)

        self._feed: LiveFeed | None = None
        self._sensors: tuple[Scenario | None, Sequence[StageSensor]] = (None, ())
        self._driven: dict[str, tuple[SetTwist, float]] = {}  # by entity, with when it expires
        self._counts: deque[_Count] = deque()
        self._counted_at = 0.0
        self._flows: dict[str, Flow] = {}
        self._status: dict[str, Any] = {"state": "starting", "paused": False, "speed": 0.0}
        self._has_ended = False

    # In the run's thread

    def attach(self, engine: Engine, controls: RunControls) -> None:
        self._engine = engine
        self._controls = controls
        self._feed = LiveFeed(engine)
        engine.add_sink(self._feed)
        engine.add_follower(lambda changeover, latched: self._repeat_twists())

    def serve(self, state: str) -> None:
        feed = self._feed
        assert feed is not None
        now = time.monotonic()
        is_watched = now - self._asked_at.get(None, -_WATCHED_FOR) < _WATCHED_FOR
        if not (is_watched or feed.is_watched or self._actions):
            return
        asked = self._asked_at.copy()
        topics = [topic for topic, when in asked.items() if topic and now - when < _WATCHED_FOR]
        # No step may come to renew it, as while lockstep waits for its controller.
        is_stale = not feed.is_watched or feed.showing.scenario is not self._engine.scenario
        feed.watch(topics if is_watched else None)
        self._controls.watch(is_watched)
        done = [(future, self._refusal_of(action)) for action, future in _taken(self._actions)]
        if self._driven:
            self._repeat_twists()
        if done or is_stale or self._controls.paused:
            feed.refresh()
        self._describe_sensors()
        self._overhear(feed)
        self._count(now)
        self._status = self._status | {"state": state, "paused": self._controls.paused}
        for future, refusal in done:  # only now, so that the next frame shows the result
            if refusal:
                future.set_exception(RefusedError(refusal))
            else:
                future.set_result(None)

    def report(self, state: str, speed: float) -> None:
        self._status = self._status | {"speed": speed}

    def end(self) -> None:
        self._has_ended = True
        for _, future in _taken(self._actions):
            future.set_exception(RefusedError("the run has ended"))

    def _refusal_of(self, action: Action) -> str | None:
        """Take an action, or return why not."""
        try:
            match action:
                case Control(do="step"):
                    return self._controls.step()
                case Control(do="pause"):
                    self._controls.pause()
                case Control(do="resume"):
                    self._controls.resume()
                case Control(do="reset"):
                    self._controls.reset()
                case Drive():
                    self._drive(action)
                case Move():
                    self._move(action)
                case SetWeather():
                    self._inject(environment={action.quantity: action.value})
                case SetFault():
                    self._inject(**action.model_dump(exclude={"do"}, exclude_none=True))
        except (InputError, ValueError) as error:
            return str(error)
        return None

    def _drive(self, drive: Drive) -> None:
        speeds = (drive.linear, drive.angular, drive.lateral, drive.vertical)
        twist = SetTwist(drive.entity, *speeds, takes_over=True)
        self._engine.submit(twist)
        # A stop is sent once, which leaves the robot to `cmd_vel` again.
        self._driven[drive.entity] = (twist, time.monotonic() + _DEAD_MAN * any(speeds))

    def _repeat_twists(self) -> None:
        """Stop each robot whose driver has let go or fallen silent, and drive the others on."""
        assert self._feed is not None
        now = time.monotonic()
        for name, (twist, expires) in list(self._driven.items()):
            try:
                self._engine.submit(twist if now < expires else SetTwist(name, takes_over=True))
            except (InputError, ValueError):  # it has been deleted
                expires = now
            if now >= expires:
                del self._driven[name]
        self._feed.twists = [twist for twist, _ in self._driven.values()]

    def _move(self, move: Move) -> None:
        engine = self._engine
        root = engine.scenario.model.entity(move.entity).root.anchor
        turned = Pose.from_rpy(rpy=(0, 0, move.turn)) @ root.state(engine.world.bodies).pose
        self._controls.apply(SetPose(move.entity, move.xyz, mat2euler(turned.rotation)))

    def _inject(self, **keys: object) -> None:
        self._engine.submit(validate(FaultSettings, {"t": 0, **keys}).command())

    def _describe_sensors(self) -> None:
        scenario = self._engine.scenario
        if self._sensors[0] is not scenario:
            runners = self._engine.sensors
            self._sensors = (scenario, [stage_sensor(runners[name]) for name in scenario.sensors])

    def _overhear(self, feed: LiveFeed) -> None:
        topics = {topic for each in feed.travellers for topic in (each.tf, *each.estimates)}
        for topic, kind, data in self._controls.overhear(topics if feed.is_watched else ()):
            if kind == TF_MESSAGE:
                self._transforms.append((topic, data))
            else:
                feed.estimates[topic] = (kind, data)

    def _count(self, now: float) -> None:
        """Measure each sensor's rate in simulated time, from the counts of its measurements."""
        engine = self._engine
        is_level = not engine.pending or engine.sensors_finished(engine.pending.newest)
        if now - self._counted_at < _COUNT_EVERY * (1 if is_level else 4):  # level counts are exact
            return
        self._counted_at = now
        health = self._controls.health()
        counts = self._counts
        latest = _Count(engine.next_stamp, {each.name: each.delivered for each in health})
        if counts and counts[-1].stamp == latest.stamp:
            counts.pop()
        counts.append(latest)
        rates = {sensor.name: sensor.rate for sensor in self._sensors[1]}
        oldest = latest.stamp - max(map(rate_span, rates.values()), default=0)
        while len(counts) > _MAX_COUNTS or (len(counts) > 1 and counts[1].stamp <= oldest):
            counts.popleft()
        flows = {}
        for sensor in health:
            nominal = rates.get(sensor.name)
            since = latest.stamp - rate_span(nominal)
            known = [count for count in counts if sensor.name in count.delivered]
            first = next((count for count in reversed(known) if count.stamp <= since), known[0])
            made = sensor.delivered - first.delivered[sensor.name]
            rate = measured_rate(made, latest.stamp - first.stamp, nominal)
            trouble = f"its process {sensor.death}" if sensor.death else "; ".join(sensor.warnings)
            flows[sensor.name] = Flow(rate, sensor.dropped, trouble)
        self._flows = flows

    # In the server's threads

    def frame(self, request: FrameRequest) -> bytes:
        now = time.monotonic()
        self._asked_at[None] = now
        feed, status = self._feed, self._status
        if self._has_ended:
            return pack({"status": status | {"state": "ended"}})
        if feed is None:
            return pack({"status": status})
        with self._drawing:
            (scenario, moment), (described, sensors) = feed.showing, self._sensors
            if scenario is not described or not feed.is_watched:  # `serve` has yet to catch up
                return pack({"status": status})
            stage = self._stage_of(scenario, sensors)
            self._asked_at.update(dict.fromkeys(request.layers.keys() & stage.layers.keys(), now))
            self._extend_trails(feed)
            content = frame_content(request, stage, moment, feed, self._flows)
            travellers = feed.travellers if moment.time else ()
            content["trails"] = self._trails.content(travellers, moment.stamp, request.trails)
            duration = scenario.duration and scenario.duration / SECOND
            return pack(content | {"status": status | {"duration": duration}})

    def asset(self, number: int, frame: int | None) -> bytes | None:
        return self._assets.data(number, frame)

    def act(self, action: Action) -> None:
        if self._has_ended:
            raise RefusedError("the run has ended")
        future: Future[None] = Future()
        self._actions.append((action, future))
        try:
            future.result(_ANSWER_TIME)
        except TimeoutError:
            with suppress(ValueError):
                self._actions.remove((action, future))
            raise RefusedError("the run is held up, and does not answer") from None

    def _stage_of(self, scenario: Scenario, sensors: Sequence[StageSensor]) -> Stage:
        if self._stage is None or self._stage[0] is not scenario:
            stage = scenario_stage(scenario, self._title, sensors, self._assets)
            self._assets.keep_only(prop.look for prop in stage.props)
            self._stage = (scenario, stage)
        return self._stage[1]

    def _extend_trails(self, feed: LiveFeed) -> None:
        for topic, data in _taken(self._transforms):
            if message := _decoded(TF_MESSAGE, data):
                self._trails.add_transforms(topic, message)
        for stamp, bodies, travellers, estimates in _taken(feed.samples):
            decoded = {topic: _decoded(*each) for topic, each in estimates.items()}
            latest = {topic: message for topic, message in decoded.items() if message}
            for traveller in travellers:
                self._trails.sample(traveller, stamp, traveller.root.state(bodies), latest)
        self._trails.keep_only(feed.travellers)


def _taken(queue: deque[Any]) -> list[Any]:
    """Remove and return what is in a queue, which other threads may be using."""
    items = []
    with suppress(IndexError):
        for _ in range(len(queue)):
            items.append(queue.popleft())
    return items


def _decoded(kind: str, data: bytes) -> Message | None:
    try:
        return codec_in_use().deserialize(data, kind)
    except Exception:  # other software sent it, and the decoder raises whatever bad bytes lead to
        return None
