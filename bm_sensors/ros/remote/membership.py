"""Who takes part in a run, among sensors in other processes.

A sensor asks to join with a random challenge and the fingerprint of its scenario. The world
repeats the challenge in its answer, which proves that the key is this run's, and names the step to
begin with. A challenge that was refused, or whose sensor died, is never admitted again.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from bm_sensors.engine.sensor_outputs import SensorOutputs
from bm_sensors.messages.codec import Message
from bm_sensors.ros.executor import Health

DEAD = "the world declared it dead"  # how the reason begins that lets a sensor ask again
_GONE = 2.0  # seconds of silence after which another node may take a sensor's place


@dataclass
class Member:
    health: Health
    station: SensorOutputs
    challenge: str = ""
    first_step: int = 0
    steps_done: int = 0
    last_heard: float = 0.0
    owing_since: float = 0.0  # when it last finished a step, or was given one after having none
    last_reminded: float = 0.0
    earlier: tuple[int, int] = (0, 0)  # delivered and dropped before it was last admitted
    audience: list[tuple[str, int]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Membership:
    """`news` says that the sensors have yet to be told of a change."""

    def __init__(self, stations: list[SensorOutputs], fingerprint: str, logger: Any) -> None:
        self.members = {s.device.name: Member(Health(s.device.name), s) for s in stations}
        self.refused: dict[str, str] = {}  # the reasons, by challenge
        self.news = False
        self._fingerprint, self._logger = fingerprint, logger
        self._contenders: dict[str, float] = {}  # when each challenge was first heard

    def identify(self, status: Message, next_step: int) -> Member | None:
        """The living member that sent `status`. Anyone else is asking to join."""
        member, now = self.members.get(status.sensor), time.monotonic()
        if status.challenge in self.refused:
            self.news = True
        elif member is None or status.fingerprint != self._fingerprint:
            self._refuse(status, "its scenario, files or settings differ from the world's")
        elif status.challenge == member.challenge:
            member.last_heard, member.warnings = now, status.warnings
            self.news |= not status.joined
            return member
        elif not member.challenge or member.health.death:
            self._admit(member, status.challenge, next_step)
        elif member.last_heard > (since := self._contenders.setdefault(status.challenge, now)) + 1:
            self._refuse(status, "another node is running that sensor")
        elif now - max(since, member.last_heard) > _GONE:
            if next_step:
                self.mark_dead(member, "fell silent, and another node asked for its place")
            self._admit(member, status.challenge, next_step)
        return None

    def mark_dead(self, member: Member, death: str) -> None:
        member.health.death, member.health.pending = death, False
        self._logger.error(f"the sensor '{member.health.name}' is dead: it {death}. The rest go on")
        self.refused[member.challenge], self.news = f"{DEAD}: it {death}", True

    def _admit(self, member: Member, challenge: str, next_step: int) -> None:
        health = member.health
        self._contenders.pop(challenge, None)
        member.challenge, member.earlier = challenge, (health.delivered, health.dropped)
        member.last_heard = member.owing_since = time.monotonic()
        if next_step:
            missed = next_step - member.steps_done
            self._logger.warning(
                f"the sensor '{health.name}' rejoins, having missed {missed} steps"
            )
            health.death, health.pending, health.rejoins = None, True, health.rejoins + 1
        else:
            health.joined = False
        member.first_step = member.steps_done = next_step
        self.news = True

    def _refuse(self, status: Message, reason: str) -> None:
        self._contenders.pop(status.challenge, None)
        self._logger.error(f"refused the sensor '{status.sensor}': {reason}")
        self.refused[status.challenge], self.news = reason, True
