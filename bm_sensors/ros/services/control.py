"""The services that play, pause, stop, step and reset a run."""

from __future__ import annotations

from typing import Any

from simulation_interfaces.msg import SimulationState
from simulation_interfaces.srv import ResetSimulation, SetSimulationState

from bm_sensors.core.process import Stop
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.live_pacing import LivePacing
from bm_sensors.ros.services.results import RequestError, apply, failed, unsupported
from bm_sensors.ros.world_node import WorldNode
from bm_sensors.truth.commands import Delete

_SCOPES = ResetSimulation.Request
_WORLD = _SCOPES.SCOPE_STATE | _SCOPES.SCOPE_SPAWNED


class ControlServices:
    """Answers the requests about the run as a whole."""

    def __init__(self, engine: Engine, world: WorldNode, pacing: LivePacing, stop: Stop) -> None:
        self._engine = engine
        self._world = world
        self._pacing = pacing
        self._stop = stop

    def get_state(self, request: Any, response: Any) -> None:
        """`get_simulation_state`."""
        response.state.state = self._state()

    def set_state(self, request: Any, response: Any) -> None:
        """`set_simulation_state`. To stop is to pause and reset, and to quit is as Ctrl-C."""
        target = request.state.state
        codes = SetSimulationState.Response
        if target == self._state():
            raise RequestError(codes.ALREADY_IN_TARGET_STATE, "the run is in that state already")
        if target == SimulationState.STATE_PLAYING:
            self._world.resume()
        elif target == SimulationState.STATE_PAUSED:
            self._world.pause()
        elif target == SimulationState.STATE_STOPPED:
            self._world.stop()
        elif target == SimulationState.STATE_QUITTING:
            self._world.pause()
            self._stop.requested = True
        else:
            reason = f"the states are stopped, playing, paused and quitting (0 to 3), not {target}"
            raise RequestError(codes.INCORRECT_TRANSITION, reason)

    def step(self, request: Any, response: Any) -> None:
        """`step_simulation`. It answers once the last step's messages have left."""
        if not self._world.paused:
            raise failed("the world is running; pause it first")
        for done in range(request.steps):
            if self._engine.finished or self._stop.requested:
                raise failed(f"the run has ended, after {done} of the steps")
            self._pacing.prepare_paused_step()
            refusal = self._world.step()
            if refusal:
                raise failed(f"{refusal}, after {done} of the steps")

    def reset(self, request: Any, response: Any) -> None:
        """`reset_simulation`. The scenario's time starts again, but `/clock` never goes back."""
        if request.scope == _SCOPES.SCOPE_DEFAULT or request.scope & _WORLD == _WORLD:
            self._world.reset()
        elif request.scope == _SCOPES.SCOPE_SPAWNED:
            # Children come last, and would otherwise have gone with their parents.
            model = self._engine.scenario.model
            for name in reversed([name for name in model.entities if name in model.namespaces]):
                apply(self._engine, Delete(name))
        else:
            raise unsupported("a reset is of everything, or of the spawned entities alone")

    def _state(self) -> Any:
        if self._stop.requested:
            return SimulationState.STATE_QUITTING
        if self._world.stopped:
            return SimulationState.STATE_STOPPED
        if self._world.paused:
            return SimulationState.STATE_PAUSED
        return SimulationState.STATE_PLAYING
