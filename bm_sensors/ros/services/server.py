"""Offers the services, and says which parts of the standard a run supports."""

from __future__ import annotations

from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from simulation_interfaces import srv
from simulation_interfaces.msg import SimulatorFeatures

from bm_sensors.core.process import Stop
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.live_pacing import LivePacing
from bm_sensors.ros.services.control import ControlServices
from bm_sensors.ros.services.entities import EntityServices
from bm_sensors.ros.services.results import with_result
from bm_sensors.ros.services.spawning import SpawnService
from bm_sensors.ros.world_node import WorldNode
from bm_sensors.scenario.compiled import Scenario

_FEATURES = (
    SimulatorFeatures.SPAWNING,
    SimulatorFeatures.DELETING,
    SimulatorFeatures.ENTITY_CATEGORIES,
    SimulatorFeatures.SPAWNING_RESOURCE_STRING,
    SimulatorFeatures.ENTITY_STATE_SETTING,
    SimulatorFeatures.SIMULATION_RESET,
    SimulatorFeatures.SIMULATION_RESET_SPAWNED,
    SimulatorFeatures.SIMULATION_STATE_GETTING,
    SimulatorFeatures.SIMULATION_STATE_SETTING,
    SimulatorFeatures.SIMULATION_STATE_PAUSE,
    SimulatorFeatures.STEP_SIMULATION_SINGLE,
    SimulatorFeatures.STEP_SIMULATION_MULTIPLE,
)
_ABOUT = "bm_sensors. /clock keeps counting through a reset. set_entity_state takes no twist."
_ABOUT_SEALED = " Truth is sealed: no true states, no bounds, and no frame but the world's."


def offer_services(engine: Engine, world: WorldNode, pacing: LivePacing, stop: Stop) -> None:
    """Add the services to the world node."""
    node = world.node
    control = ControlServices(engine, world, pacing, stop)
    entities = EntityServices(engine)
    spawning = SpawnService(engine, node.get_logger().warning)
    for kind, name, handler in (
        (srv.GetSimulationState, "get_simulation_state", control.get_state),
        (srv.SetSimulationState, "set_simulation_state", control.set_state),
        (srv.ResetSimulation, "reset_simulation", control.reset),
        (srv.GetEntities, "get_entities", entities.get_entities),
        (srv.GetEntityState, "get_entity_state", entities.get_state),
        (srv.SetEntityState, "set_entity_state", entities.set_state),
        (srv.DeleteEntity, "delete_entity", entities.delete),
        (srv.SpawnEntity, "spawn_entity", spawning.spawn),
    ):
        node.create_service(kind, name, with_result(handler))
    step, group = with_result(control.step), _OnceStarted(world)
    node.create_service(srv.StepSimulation, "step_simulation", step, callback_group=group)

    def get_features(request: Any, response: Any) -> Any:
        response.features = _features(engine.scenario)
        return response

    node.create_service(srv.GetSimulatorFeatures, "get_simulator_features", get_features)


def _features(scenario: Scenario) -> Any:
    features, formats, about = list(_FEATURES), ["urdf", "sdf"], _ABOUT
    if scenario.sealed:
        about += _ABOUT_SEALED
    else:
        features.append(SimulatorFeatures.ENTITY_STATE_GETTING)
    if scenario.settings.spawn_xacro:
        formats.append("xacro")
    return SimulatorFeatures(features=sorted(features), spawn_formats=formats, custom_info=about)


class _OnceStarted(MutuallyExclusiveCallbackGroup):
    """Leaves requests waiting until the run has begun, as a client cannot know when it does."""

    def __init__(self, world: WorldNode) -> None:
        super().__init__()
        self._world = world

    def can_execute(self, entity: Any) -> bool:
        return self._world.started and super().can_execute(entity)
