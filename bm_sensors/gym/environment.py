"""The environment: one entity of a scenario, which an agent commands by what its sensors say."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

import gymnasium
import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.core.errors import setting_error, unknown
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import Sink
from bm_sensors.gym.spaces import Actions, Observations, Range
from bm_sensors.scenario.compiled import Scenario
from bm_sensors.simulation import Simulation
from bm_sensors.truth.records import GROUND, Truth

Info = dict[str, Any]
Observation = dict[str, Array]

_MAX_WAIT = 10.0  # simulated seconds for an episode's first measurements
_SEEDS = 2**32


def forward_progress(simulation: Simulation, info: Info) -> float:
    """The default reward: the metres moved forward in the last period, or -1 for a collision."""
    return -1.0 if info["collided"] else float(info["moved"][0])


def collided(simulation: Simulation, info: Info) -> bool:
    """The default end of an episode."""
    return bool(info["collided"])


class RobotEnv(gymnasium.Env[Observation, Array]):
    """A scenario as a Gymnasium environment, in which the agent commands `entity`.

    `observations` maps `SENSOR.VALUE` to its range, and `actions` a command to its range. An action
    holds for `period` seconds. Truth reaches only `info` and the three functions: `start` prepares
    an episode, `reward` scores a period, and `terminated` ends the episode, as `duration` does.
    """

    def __init__(
        self,
        scenario: str | PathLike[str] | Mapping[str, Any] | None,
        entity: str,
        observations: Mapping[str, Range | None],
        actions: Mapping[str, Range],
        *,
        period: float = 0.1,
        start: Callable[[Simulation, np.random.Generator], None] | None = None,
        reward: Callable[[Simulation, Info], float] = forward_progress,
        terminated: Callable[[Simulation, Info], bool] = collided,
        overrides: Mapping[str, Any] | None = None,
        threads: int = 1,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            # Libraries that ask for pictures try again without them after this type of error.
            raise TypeError(f"render_mode must be None, not {render_mode!r}; observe a camera")
        for key, ranges in (("observations", observations), ("actions", actions)):
            if not isinstance(ranges, Mapping):
                raise setting_error("should be a mapping of names to (low, high)", key)
        self.simulation = _WatchedSimulation(scenario, threads=threads, overrides=overrides)
        compiled = self.simulation.scenario
        if entity not in compiled.model.entities:
            raise setting_error(unknown("entity", entity, compiled.model.entities), "entity")
        self._entity = entity
        self._steps = _steps_in(period, self.simulation.step_length)
        self._observations = Observations(compiled, observations)
        self._actions = Actions(compiled, entity, actions)
        self.observation_space = self._observations.space
        self.action_space = self._actions.space
        self._start = start
        self._reward = reward
        self._terminated = terminated
        self._has_begun = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Begin an episode, and run it without commands until each observed sensor has delivered.

        The episode follows from `seed` alone. Without one a seed is drawn, which `info` gives.
        """
        if options:
            raise ValueError("this environment has no options; prepare an episode with `start`")
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(_SEEDS))
        simulation = self.simulation
        simulation.reset(seed)
        if self._start:
            # Not the stream of `np_random`, which draws the coming episodes' seeds.
            self._start(simulation, np.random.default_rng([seed, 1]))

        self._observations.clear()
        while self._observations.awaited():
            if simulation.time > _MAX_WAIT or simulation.finished:
                names = ", ".join(self._observations.awaited())
                cause = f"{names} delivered nothing in an episode's first {simulation.time:g} s"
                raise setting_error(cause, "observations")
            self._observations.take(simulation.step())
        self._has_begun = True
        return self._observations.current(), self._info(self._position()) | {"seed": seed}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, Info]:
        """Hold an action for one period. Returns the usual five values."""
        if not self._has_begun:
            raise gymnasium.error.ResetNeeded("call reset before step")
        simulation = self.simulation
        commands = self._actions.commands(action)
        before = self._position()
        for _ in range(self._steps):
            self._actions.send(simulation, commands)  # each step, or a drive would time out
            self._observations.take(simulation.step())
        info = self._info(before)
        reward = float(self._reward(simulation, info))
        terminated = bool(self._terminated(simulation, info))
        truncated = simulation.time >= (simulation.duration or math.inf) - 1e-9
        return self._observations.current(), reward, terminated, truncated, info

    def _position(self) -> Array:
        return self.simulation.true_state(self._entity).position.copy()

    def _info(self, before: Array) -> Info:
        """The truth about the entity, and about what it has done since it was at `before`."""
        state = self.simulation.true_state(self._entity)
        return {
            "time": self.simulation.time,
            "position": state.position.copy(),
            "rotation": state.rotation.copy(),
            "velocity": state.velocity.copy(),
            "moved": (state.position - before) @ state.rotation,
            "collided": self.simulation.has_collided(self._entity),
        }


class _Touches(Sink):
    """Gathers the pairs of links that touch, however briefly."""

    def __init__(self) -> None:
        self.pairs: set[tuple[str, str]] = set()

    def world_stepped(self, truth: Truth) -> None:
        for segment in truth.segments:
            for contact in segment.contacts:
                if contact.other != GROUND:
                    self.pairs |= {(contact.link, contact.other), (contact.other, contact.link)}


class _WatchedSimulation(Simulation):
    """A `Simulation` that also tells what `true_contacts` would miss between two calls."""

    @property
    def scenario(self) -> Scenario:
        return self._engine.scenario

    def has_collided(self, entity: str) -> bool:
        """Whether the entity, or what it carries, has broken `no_contact` since the last call."""
        pairs, self._touches.pairs = self._touches.pairs, set()
        if not pairs:
            return False
        own = set()
        for name, each in self.scenario.model.entities.items():
            if any(link.entity == entity for link in each.root.ancestry()):
                own.add(name)
        limits = self.scenario.settings.evaluate.get(entity)
        allowed = set(limits.may_touch if limits else ())
        return any(
            link.partition("/")[0] in own and allowed.isdisjoint((other, other.partition("/")[0]))
            for link, other in pairs
        )

    def _use(self, engine: Engine) -> None:
        super()._use(engine)
        self._touches = _Touches()
        engine.add_sink(self._touches)


def _steps_in(period: float, step: float) -> int:
    count = period / step
    if not (0.5 < count < 1e9 and math.isclose(count, round(count), rel_tol=1e-4)):
        cause = f"should be a whole number of the scenario's steps of {step:g} s, not {period}"
        raise setting_error(cause, "period")
    return round(count)
