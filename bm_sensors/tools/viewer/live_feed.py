"""The sink that keeps what the viewer needs of a live run.

It runs in the engine's thread, so it only stores references. The server's threads decode them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import Sink
from bm_sensors.engine.steps import Step
from bm_sensors.messages.topics import ODOMETRY, SerializedMessage, TopicSpec
from bm_sensors.recording.bag import Delivered
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.tools.viewer.frames import MAX_SIGHTINGS, Moment, Past
from bm_sensors.tools.viewer.scenario_stage import travellers_of
from bm_sensors.tools.viewer.stage import absolute
from bm_sensors.tools.viewer.trails import SAMPLE_EVERY, Traveller
from bm_sensors.truth.commands import SetTwist
from bm_sensors.truth.records import Truth

_HISTORY = 2 * SECOND  # of Truth, for the poses of late scans
_THIN_SAMPLE_EVERY = SECOND * 2 // 5  # while no browser is there
_MAX_SAMPLES = 600  # that wait for the server


class Sample(NamedTuple):
    """The states and the latest estimates at one stamp, for the trails."""

    stamp: int
    bodies: Floats
    travellers: Collection[Traveller]
    estimates: Mapping[str, tuple[str, bytes]]  # by topic, the type and the bytes


class Showing(NamedTuple):
    """The present state of a run, which is replaced as a whole."""

    scenario: Scenario
    moment: Moment


class LiveFeed(Sink, Past):
    """Keeps the recent past while `watch` names what to keep, and else only thin trails."""

    def __init__(self, engine: Engine) -> None:
        assert engine.codec is not None
        self._engine = engine
        self._codec = engine.codec
        self.is_watched = False
        self.twists: Collection[SetTwist] = ()  # that are repeated in each step
        self.travellers: Collection[Traveller] = ()
        self.estimates: dict[str, tuple[str, bytes]] = {}
        self.samples: deque[Sample] = deque(maxlen=_MAX_SAMPLES)
        self.showing = self._between_steps()
        self._by_entity: dict[object, Traveller] = {}
        self._epoch: int | None = None
        self._next_sample = 0
        self._truths: deque[Truth] = deque()
        self._messages: dict[str, deque[SerializedMessage]] = {}  # by topic
        self._shown: frozenset[str] = frozenset()
        self._odometry: frozenset[str | None] = frozenset()

    def watch(self, topics: Collection[str] | None) -> None:
        """Keep the messages of these topics from now on, or with None, of no topic."""
        self.is_watched = topics is not None
        # What is recent stays, for a browser that comes back to a paused run.
        since = self._engine.clock - _HISTORY
        messages = {t: kept for t, kept in self._messages.items() if kept and kept[-1].time > since}
        for topic in topics or ():
            length = MAX_SIGHTINGS if topic.endswith("/markers") else 1
            messages[topic] = self._messages.get(topic) or deque(maxlen=length)
        self._messages, self._shown = messages, frozenset(topics or ())

    def refresh(self) -> None:
        """Show the world as it stands, after it has been changed between two steps."""
        if not self._engine.pending:
            self.showing = self._between_steps()

    def wants(self, spec: TopicSpec) -> bool:
        if not self.is_watched:
            return False
        topic = absolute(spec.topic)
        return topic in self._shown or topic in self._odometry

    def write(self, step: Step) -> None:
        truth = step.truth
        if truth.epoch != self._epoch or truth.changes:
            self._note_travellers(truth)
        if not self.is_watched:
            if truth.end >= self._next_sample:
                self._sample_thinly(step)
            return
        if self.twists:
            self._engine.submit(*self.twists)  # however fast the run, they never time out
        for message in step.messages:
            topic = absolute(message.spec.topic)
            if topic in self._shown:
                self._messages[topic].append(message)
            elif topic in self._odometry:
                self.estimates[topic] = (message.spec.type, message.data)
        self._truths.append(truth)
        while truth.clock - self._truths[0].clock > _HISTORY:
            self._truths.popleft()
        moment = Moment.after(truth)
        self.showing = Showing(self._engine.scenario, moment)
        if truth.end >= self._next_sample:
            self._sample(truth, SAMPLE_EVERY)

    def delivered(self, topic: str, stamp: int, count: int) -> list[Delivered]:
        decode = self._codec.deserialize
        return [
            Delivered(message.time, partial(decode, message.data, message.spec.type))
            for message in list(self._messages.get(topic, ()))[: -count - 1 : -1]
        ]

    def truth_at(self, stamp: int) -> Truth | None:
        truths = list(self._truths)
        return next((truth for truth in truths if truth.clock >= stamp), None)

    def _sample_thinly(self, step: Step) -> None:
        """Sample at the first odometry that is due, so that a browser finds the recent trails."""
        for spec, _, data in step.messages:
            if spec.type == ODOMETRY and not spec.privileged:
                self.estimates[absolute(spec.topic)] = (spec.type, data)
        if self.estimates or step.truth.end >= self._next_sample + SAMPLE_EVERY:
            self._sample(step.truth, _THIN_SAMPLE_EVERY)
            self.estimates.clear()

    def _sample(self, truth: Truth, wait: int) -> None:
        self._next_sample = truth.end + wait
        bodies = truth.segments[-1].bodies[1]
        self.samples.append(Sample(truth.clock, bodies, self.travellers, dict(self.estimates)))

    def _between_steps(self) -> Showing:
        engine = self._engine
        world = engine.world
        joints, environment, faults = world.present()
        moment = Moment(world.time, engine.next_stamp, world.bodies.copy(), joints, environment)
        return Showing(engine.scenario, moment._replace(faults=faults))

    def _note_travellers(self, truth: Truth) -> None:
        """Note where each new robot starts. A browser that comes later needs that too."""
        if truth.epoch != self._epoch:
            self._epoch, self._by_entity, self._next_sample = truth.epoch, {}, 0
        known = self._by_entity
        self._by_entity = travellers_of(self._engine.scenario, truth, known)
        self.travellers = tuple(self._by_entity.values())
        self._odometry = frozenset(each.odometry for each in self.travellers)
        for new in set(self.travellers).difference(known.values()):
            for topic in (new.odometry or "", *new.estimates):
                self.estimates.pop(topic, None)
