"""`/truth/clearances`: how near each entity came to what its `min_clearance` names.

The recorder measures this, as only the run has the shapes of all that is spawned. Each message is
JSON, and tells of a distance that is the least since the entity's start, the last reset or the
mission's start, and any settling time after that.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from bm_sensors.core.time import nanoseconds
from bm_sensors.engine.engine import Engine
from bm_sensors.messages.topics import SerializedMessage, TopicSpec
from bm_sensors.recording.changes import STRING
from bm_sensors.recording.settings import Stored
from bm_sensors.scenario.clearances import links_of, named_links
from bm_sensors.truth.records import Truth
from bm_sensors.world.contacts.clearance import ClearanceGauge
from bm_sensors.world.model import WorldModel

CLEARANCES = TopicSpec("/truth/clearances", STRING, privileged=True)


class Clearance(Stored):
    """A message of `/truth/clearances`. Times are stamps, in nanoseconds."""

    entity: str
    target: str  # as the limit names it
    step: int  # when the step began
    time: int
    distance: float  # m
    link: str
    other: str


@dataclass
class _Watch:
    gauge: ClearanceGauge
    least: float
    since: int  # the stamp from which its entity's settling time counts


class ClearanceLog:
    """Measures the clearances of a scenario's limits at every knot of each completed step."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        limits = engine.scenario.settings.evaluate.items()
        self._targets = {
            name: list(limit.min_clearance) for name, limit in limits if limit.min_clearance
        }
        self._settle = {name: nanoseconds(limit.settle) for name, limit in limits}
        self._mission_start = -1
        self._model: WorldModel | None = None
        self._epoch = engine.world.epoch
        self._watches: dict[tuple[str, int, str], _Watch] = {}  # by entity, its id and target

    def count_from(self, start: int) -> None:
        """Forget the distances from before a mission's start, which is the last step's end."""
        if start != self._mission_start:
            self._mission_start, self._model, self._watches = start, None, {}

    def messages(self, truth: Truth) -> list[SerializedMessage]:
        """A message for each clearance that has become less in this step."""
        if not self._targets:
            return []
        first = truth.segments[0]
        knots = [(segment.end, segment.bodies[1]) for segment in truth.segments]
        if truth.epoch != self._epoch:
            self._epoch, self._model, self._watches = truth.epoch, None, {}
        if self._model is not self._engine.scenario.model or truth.changes:
            knots.insert(0, (first.start, first.bodies[0]))
        if self._model is not self._engine.scenario.model:
            self._follow(truth)

        messages = []
        for (entity, _, target), watch in self._watches.items():
            found = None
            for time, bodies in knots:
                if truth.epoch + time < watch.since + self._settle[entity]:
                    continue
                if nearest := watch.gauge.nearer_than(watch.least, bodies):
                    watch.least = nearest.distance
                    found = Clearance(
                        entity=entity,
                        target=target,
                        step=truth.epoch + first.start,
                        time=truth.epoch + time,
                        **nearest._asdict(),
                    )
            if found:
                messages.append(self._message(found))
        return messages

    def _follow(self, truth: Truth) -> None:
        """Take up the engine's present entities. Those that stay keep their least distances."""
        scenario = self._engine.scenario
        self._model = model = scenario.model
        before, self._watches = self._watches, {}
        for name in sorted(self._targets.keys() & model.entities.keys()):
            entity, own = model.entities[name], links_of(name, model)
            ground = None
            if chassis := model.chassis_of(entity.root):
                base = model.entities[chassis.entity].root.anchor.state(truth.segments[0].bodies[0])
                ground = float(base.position[2]) + chassis.ground_level + chassis.step_height
            named = named_links(own, model, scenario.labels)
            for target in self._targets[name]:
                key = (name, entity.id, target)
                gauge = ClearanceGauge(own, named.get(target, ()), ground)
                new = _Watch(gauge, math.inf, truth.epoch + truth.segments[0].start)
                self._watches[key] = replace(before[key], gauge=gauge) if key in before else new

    def _message(self, clearance: Clearance) -> SerializedMessage:
        codec = self._engine.codec
        assert codec is not None
        text = codec.types[STRING](clearance.model_dump_json())
        return SerializedMessage(CLEARANCES, clearance.step, codec.serialize(text))
