"""What the ROS graph and the lifecycle services tell of the software under test."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable
from typing import Any

from lifecycle_msgs.srv import GetState
from rclpy.node import Node

_GET_STATE = "/get_state"
_ASK_EVERY = 1.0  # s, after an answer
_ASK_AGAIN = 3.0  # s without one: a node in a transition is silent, and a reply can be lost
_BYSTANDERS = ("_", "rosbag2_recorder", "foxglove_bridge")  # how their nodes' names begin


class StackGraph:
    """The nodes of a ROS domain other than those named in `own`, and tools that only listen.

    All names are full ones. Somebody must spin `node`, for the answers of lifecycle nodes.
    """

    def __init__(self, node: Node, own: Collection[str]) -> None:
        self._node = node
        self._own = own
        self._lifecycles: dict[str, _Lifecycle] = {}

    def nodes(self) -> set[str]:
        """The stack's nodes."""
        return self._of_stack(self._node.get_node_names_and_namespaces())

    def subscribers(self, topic: str, type_name: str | None = None) -> set[str]:
        """The stack's nodes that subscribe to a topic, with any type or with this one."""
        return self._owners(self._node.get_subscriptions_info_by_topic(topic), type_name)

    def publishers(self, topic: str) -> set[str]:
        """The stack's nodes that publish on a topic."""
        return self._owners(self._node.get_publishers_info_by_topic(topic), None)

    def inactive(self) -> dict[str, str]:
        """By name, the state of each lifecycle node that is not known to be active."""
        names = [
            service.removesuffix(_GET_STATE)
            for service, types in self._node.get_service_names_and_types()
            if service.endswith(_GET_STATE) and "lifecycle_msgs/srv/GetState" in types
        ]
        for name in names:
            if name not in self._lifecycles:
                self._lifecycles[name] = _Lifecycle(self._node, name)
        states = {name: self._lifecycles[name].state() for name in sorted(names)}
        return {name: state for name, state in states.items() if state != "active"}

    @property
    def unanswered(self) -> int:
        """How many lifecycle nodes have yet to answer."""
        return sum(lifecycle.is_asked for lifecycle in self._lifecycles.values())

    def _owners(self, endpoints: Iterable[Any], type_name: str | None) -> set[str]:
        fitting = (each for each in endpoints if type_name in (None, each.topic_type))
        return self._of_stack((each.node_name, each.node_namespace) for each in fitting)

    def _of_stack(self, nodes: Iterable[tuple[str, str]]) -> set[str]:
        """A node whose name has yet to be discovered has one that begins with an underscore."""
        names = {
            f"{namespace.rstrip('/')}/{name}"
            for name, namespace in nodes
            if not name.startswith(_BYSTANDERS)
        }
        return names.difference(self._own)


class _Lifecycle:
    """Keeps asking one lifecycle node for its state."""

    def __init__(self, node: Node, name: str) -> None:
        self._client = node.create_client(GetState, name + _GET_STATE)
        self._state = "not answering"
        self._request: Any = None
        self._next_at = 0.0

    @property
    def is_asked(self) -> bool:
        """Whether a request is open."""
        return self._request is not None and not self._request.done()

    def state(self) -> str:
        """The last answer, such as `inactive`."""
        now = time.monotonic()
        if self._request is not None and self._request.done():
            self._state = self._request.result().current_state.label
            self._request = None
            self._next_at = now + _ASK_EVERY
        if now >= self._next_at and self._client.service_is_ready():
            self._request = self._client.call_async(GetState.Request())
            self._next_at = now + _ASK_AGAIN
        return self._state
