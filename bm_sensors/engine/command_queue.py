"""The commands that wait for the next step."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bm_sensors.core.errors import InputError
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.truth.commands import Command, CorrectClock, SetTwist, Transmit
from bm_sensors.world.world import World

_MAX_PACKETS = 4000  # in one step, so that a flood of radio packets cannot stop time


class CommandQueue:
    """Checks each command as it comes, and keeps the accepted ones in order."""

    def __init__(self, scenario: Scenario, world: World) -> None:
        self._scenario = scenario
        self._world = world
        self._commands: list[Command] = []
        self._twist_index: dict[str, int] = {}  # by entity, where its twist is in `_commands`
        self._packets = 0

    def add(self, commands: Sequence[Command]) -> None:
        """Queue all of the commands, or raise the reason why one is refused and queue none."""
        packets = self._packets
        for command in commands:
            self._world.check(command)
            if isinstance(command, Transmit):
                channel = self._scenario.perception.radio_channel
                channel.check(command.radio, command.payload, command.frequency_hz)
                packets += 1
        if packets > _MAX_PACKETS:
            raise ValueError(f"{_MAX_PACKETS:,} packets are already waiting for the next step")
        self._packets = packets
        for command in commands:
            self._append(command)

    def follow(self, scenario: Scenario) -> None:
        """Take the scenario that a change has led to, and drop the commands for what is gone."""
        clocks = list(self._scenario.model.clocks)
        self._scenario = scenario
        for command in self.take():
            if isinstance(command, CorrectClock):
                clock = scenario.model.clocks.get(clocks[command.clock])
                if clock is None:
                    continue
                command = replace(command, clock=clock.column)
            with suppress(InputError, ValueError):
                self.add([command])

    def drop_twist(self, entity: str) -> None:
        """Forget a twist that waits for an entity."""
        for command in self.take():
            if not (isinstance(command, SetTwist) and command.entity == entity):
                self.add([command])

    def take(self) -> list[Command]:
        """Remove and return the waiting commands."""
        commands = self._commands
        if not commands:
            return []
        self.clear()
        return commands

    def clear(self) -> None:
        """Drop the waiting commands."""
        self._commands = []
        self._twist_index.clear()
        self._packets = 0

    def _append(self, command: Command) -> None:
        if isinstance(command, SetTwist):
            # Only the last twist has an effect, and `cmd_vel` goes on while a run is paused.
            if command.entity in self._twist_index:
                self._commands[self._twist_index[command.entity]] = command
                return
            self._twist_index[command.entity] = len(self._commands)
        self._commands.append(command)
