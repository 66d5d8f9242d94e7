"""The services that list, locate, move and delete entities."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Quaternion, Vector3
from simulation_interfaces.msg import Result

from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import WORLD, quaternion
from bm_sensors.core.time import SECOND
from bm_sensors.engine.engine import Engine
from bm_sensors.ros.services.filters import filtered_names
from bm_sensors.ros.services.poses import world_pose
from bm_sensors.ros.services.results import RequestError, apply, failed, unsupported
from bm_sensors.truth.commands import Delete, SetPose
from bm_sensors.world.model import Entity

_INVALID_POSE = 101  # which the package's earlier releases do not name
_AT_REST = 1e-6  # m/s or rad/s, so that the state of a resting body may be sent back


class EntityServices:
    """Answers the requests about the entities that are there."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get_entities(self, request: Any, response: Any) -> None:
        """`get_entities`."""
        response.entities = filtered_names(self._engine, request.filters)

    def get_state(self, request: Any, response: Any) -> None:
        """`get_entity_state`: that of the root link after the latest step, in the world's frame."""
        engine = self._engine
        if engine.scenario.sealed:
            raise unsupported("truth is sealed; run with `--truth open` to read true states")
        true = self._entity(request.entity).root.anchor.state(engine.world.bodies)
        state = response.state
        seconds, nanoseconds = divmod(engine.next_stamp, SECOND)
        state.header.stamp = Time(sec=seconds, nanosec=nanoseconds)
        state.header.frame_id = WORLD
        state.pose.position = _message(Point, true.position)
        state.pose.orientation = _message(Quaternion, quaternion(true.rotation))
        state.twist.linear = _message(Vector3, true.velocity)
        state.twist.angular = _message(Vector3, true.rotation @ true.angular_velocity)
        state.acceleration.linear = _message(Vector3, true.acceleration)
        state.acceleration.angular = _message(Vector3, true.rotation @ true.angular_acceleration)

    def set_state(self, request: Any, response: Any) -> None:
        """`set_entity_state`, which leaves the entity at rest."""
        entity = self._entity(request.entity)
        state = request.state
        pose = world_pose(self._engine, state.header.frame_id, state.pose, _INVALID_POSE)
        if not entity.root.moves and not (_is_zero(state.twist) and _is_zero(state.acceleration)):
            raise failed(f"'{entity.name}' is static, so it takes no twist or acceleration")
        if not _is_zero(state.twist):
            raise unsupported("an entity can only be put at rest, so the twist must be zero")
        apply(self._engine, SetPose(entity.name, tuple(pose["xyz"]), tuple(pose["rpy"])))

    def delete(self, request: Any, response: Any) -> None:
        """`delete_entity`."""
        apply(self._engine, Delete(self._entity(request.entity).name))

    def _entity(self, name: str) -> Entity:
        entities = self._engine.scenario.model.entities
        if name not in entities:
            raise RequestError(Result.RESULT_NOT_FOUND, unknown("entity", name[:200], entities))
        return entities[name]


def _message(kind: Any, numbers: Iterable[float]) -> Any:
    return kind(**dict(zip("xyzw", map(float, numbers), strict=False)))


def _is_zero(motion: Any) -> bool:
    """Of a `Twist` or an `Accel`."""
    parts = (motion.linear, motion.angular)
    return all(abs(number) < _AT_REST for part in parts for number in (part.x, part.y, part.z))
