"""All entities with rotors in one run, as the stepper of MuJoCo sees them."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.truth.commands import Actuate, SetTwist
from bm_sensors.world.model import WorldModel
from bm_sensors.world.physics.model import DynamicsModel
from bm_sensors.world.rotors.flight import Flight, Targets

_MAX_COMMAND = 1000.0  # m/s or rad/s
_NO_SPINS = np.empty((0, 3))


def check_twist(command: SetTwist, model: DynamicsModel) -> None:
    """Refuse a twist for a scripted multirotor, or at an implausible speed."""
    assert model.multirotor is not None
    if model.multirotor.commands is not None and not command.takes_over:
        raise ValueError(f"'{command.entity}' follows its scripted commands")
    speeds = (command.linear, command.lateral, command.vertical, command.angular)
    if not math.hypot(*speeds) <= _MAX_COMMAND:
        raise ValueError(f"the command {speeds} is not a plausible speed")


class Flights:
    """The `Flight` of each entity with rotors. Without any, every call does nothing."""

    def __init__(self, world: WorldModel) -> None:
        self._flights = {
            name: Flight(entity)
            for name, entity in world.entities.items()
            if entity.dynamics and entity.dynamics.flies
        }
        self._columns = [column for flight in self._flights.values() for column in flight.columns]

    def take_over(self, previous: Flights, kept: Collection[str]) -> None:
        """Go on with the flights of the `kept` entities."""
        self._flights |= {name: each for name, each in previous._flights.items() if name in kept}

    def restart(self, entity: str) -> None:
        """Tell an entity's controller, if it has one, that it has been put somewhere else."""
        if entity in self._flights:
            self._flights[entity].restart()

    def set_twist(self, command: SetTwist) -> None:
        """Give a multirotor a velocity to fly at."""
        self._flights[command.entity].set_twist(command)

    def actuate(self, command: Actuate) -> Targets:
        """Obey what a command says of rotors, and return its targets for other joints."""
        if command.entity not in self._flights:
            return command.targets
        return self._flights[command.entity].actuate(command)

    def set_conditions(self, environment: Floats, flat: Collection[str]) -> None:
        """Take the wind and gravity, and the names of the entities whose battery is empty."""
        for name, flight in self._flights.items():
            flight.set_conditions(environment, powered=name not in flat)

    def prepare(self, model: Any, data: Any) -> None:
        """Get ready for a substep, before `mj_step1`."""
        for flight in self._flights.values():
            flight.prepare(model, data)

    def push(self, data: Any, time: int) -> Floats:
        """Apply the rotors' forces, before `mj_step2`, and return their joints' states."""
        spins = [flight.push(data, time) for flight in self._flights.values()]
        return np.concatenate(spins) if self._columns else _NO_SPINS

    def add_efforts(self, thrusts: dict[str, Floats], efforts: dict[int, float]) -> None:
        """Add the rotors' thrusts by entity, and their joints' torques by column."""
        for name, flight in self._flights.items():
            thrusts[name] = thrusts.get(name, 0.0) + flight.thrust()
            efforts |= flight.joint_efforts()

    def write_joints(self, spins: Sequence[Floats], t: Floats, joints: Floats) -> None:
        """Write the rotors' joints at the times `t` (pieces, 2, 1) after each of `spins`."""
        if not self._columns:
            return
        angle, rate, acceleration = np.array(spins).transpose(2, 0, 1)[:, :, None]
        joints[:, :, self._columns, 0] = angle + t * (rate + t / 2 * acceleration)
        joints[:, :, self._columns, 1] = rate + t * acceleration
        joints[:, :, self._columns, 2] = acceleration
