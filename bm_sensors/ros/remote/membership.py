"""Who takes part in a run, among sensors in other processes.

A sensor asks to join with a random challenge and the fingerprint of its scenario. The world
repeats the challenge in its answer, which proves that the key is this run's, and names the step to
begin with. A challenge that was refused, or whose sensor died, is never admitted again.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bm_sensors.messages.codec import Message
from bm_sensors.messages.topics import TopicSpec
from bm_sensors.ros.health import SensorHealth
from bm_sensors.ros.remote.replica import changes_text
from bm_sensors.scenario.compiled import TimedChange

# The statuses need no padding. The truth that a sensor's status carries is padded by itself.
SENSOR_STATUS = TopicSpec(
    "truth/sensor_status", "bm_sensors/msg/SensorStatus", 1000, privileged=True, sealed_length=None
)
WORLD_STATUS = TopicSpec(
    "truth/world_status", "bm_sensors/msg/WorldStatus", privileged=True, sealed_length=None
)
HEARTBEAT = 0.5  # s between the statuses of a node that has nothing new to say
DEAD = "the world declared it dead"  # the start of the only refusal that lets a sensor ask again

_PROOF_OF_LIFE = 1.0  # s after a rival's request; a member that is still heard then keeps its place
_GONE = 2.0  # s of silence after which a rival takes it


@dataclass
class Member:
    """One sensor's place in the run. Times are wall-clock seconds."""

    health: SensorHealth
    specs: dict[tuple[str, bool], TopicSpec]  # by topic, and whether it is privileged
    challenge: str = ""  # of the process that holds the place
    first_step: int = 0
    changes: str = ""  # those before its first step, as `Replica.join` takes them
    steps_done: int = 0
    has_undelivered: bool = True
    last_heard: float = 0.0
    busy_since: float = 0.0  # when it last finished a step, or was given one after having none
    resent_at: float = 0.0
    delivered_before: int = 0  # before it was last admitted
    dropped_before: int = 0
    subscriber_counts: list[tuple[str, int]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Membership:
    """Admits and refuses the processes that ask to run a sensor. `specs` has each one's topics."""

    def __init__(
        self, specs: Mapping[str, Iterable[TopicSpec]], fingerprint: str, logger: Any
    ) -> None:
        self.members = {
            name: Member(SensorHealth(name), {(spec.topic, spec.privileged): spec for spec in own})
            for name, own in specs.items()
        }
        self.refused: dict[str, str] = {}  # the reasons, by challenge
        self.changed = False  # whether the sensors have yet to be told of something
        self.changes: tuple[TimedChange, ...] = ()  # of the scenario in the world's latest step
        self._fingerprint = fingerprint
        self._logger = logger
        self._rivals: dict[str, float] = {}  # by challenge, when it first asked for a taken place

    def identify(self, status: Message, next_step: int) -> Member | None:
        """The living member that sent `status`. Anyone else is asking to join, and gets None."""
        member = self.members.get(status.sensor)
        if status.challenge in self.refused:
            self.changed = True
        elif member is None or status.fingerprint != self._fingerprint:
            self._refuse(status, "its scenario, files or settings differ from the world's")
        elif status.challenge == member.challenge:
            member.last_heard = time.monotonic()
            member.warnings = status.warnings
            self.changed |= not status.joined
            return member
        elif not member.challenge or member.health.death:
            self._admit(member, status.challenge, next_step)
        else:
            self._consider_rival(member, status, next_step)
        return None

    def mark_dead(self, member: Member, death: str) -> None:
        """Go on without a sensor. `death` says what happened, in words that follow "it"."""
        member.health.death = death
        member.has_undelivered = False
        self._logger.error(f"the sensor '{member.health.name}' is dead: it {death}. The rest go on")
        self.refused[member.challenge] = f"{DEAD}: it {death}"
        self.changed = True

    def _consider_rival(self, member: Member, status: Message, next_step: int) -> None:
        """Another process asks for a place that is taken. It waits until the holder is known."""
        now = time.monotonic()
        asked_at = self._rivals.setdefault(status.challenge, now)
        if member.last_heard > asked_at + _PROOF_OF_LIFE:
            self._refuse(status, "another node is running that sensor")
        elif now - max(asked_at, member.last_heard) > _GONE:
            if next_step:
                self.mark_dead(member, "fell silent, and another node asked for its place")
            self._admit(member, status.challenge, next_step)

    def _admit(self, member: Member, challenge: str, next_step: int) -> None:
        health = member.health
        self._rivals.pop(challenge, None)
        member.challenge = challenge
        member.delivered_before = health.delivered
        member.dropped_before = health.dropped
        member.last_heard = member.busy_since = time.monotonic()
        if next_step:
            missed = next_step - member.steps_done
            self._logger.warning(
                f"the sensor '{health.name}' rejoins, having missed {missed} steps"
            )
            health.death = None
            health.rejoins += 1
            member.has_undelivered = True
        else:
            health.joined = False
        member.first_step = member.steps_done = next_step
        member.changes = changes_text(self.changes)
        self.changed = True

    def _refuse(self, status: Message, reason: str) -> None:
        self._rivals.pop(status.challenge, None)
        self._logger.error(f"refused the sensor '{status.sensor}': {reason}")
        self.refused[status.challenge] = reason
        self.changed = True
