"""Takes what has come for a node, without the cost of an executor's round.

That round gathers every entity of the node, and costs several steps even when nothing has come.
So this module uses rclpy's undocumented `take_message` and `WaitSet`, and `setup.py` pins rclpy.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rclpy.exceptions import InvalidHandle
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

from bm_sensors.core.time import SECOND

_MAX_AT_ONCE = 200


def take_all(subscription: Any, limit: int) -> Iterator[Any]:
    """Take the messages that wait in a subscription, up to `limit` of them."""
    for _ in range(limit):
        try:
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        except InvalidHandle:  # a message has just led to the end of this subscription
            return
        if taken is None:
            return
        yield taken[0]


def deliver_waiting(subscriptions: Iterable[Any]) -> int:
    """Call back for the waiting messages, up to a limit, so that a flood cannot stop time.

    It returns the most messages that one subscription had.
    """
    most = 0
    for subscription in subscriptions:
        for count, message in enumerate(take_all(subscription, _MAX_AT_ONCE), 1):
            subscription.callback(message)
            most = max(most, count)
    return most


def wait_for_input(node: Node, subscriptions: Sequence[Any], seconds: float) -> bool:
    """Wait until one of `subscriptions` has a message, or a service of `node` has a request.

    It takes neither, and returns whether there is a request. Only the calling thread may destroy
    those entities.
    """
    services = list(node.services)
    context = node.context.handle
    wait_set = rclpy_implementation.WaitSet(len(subscriptions), 0, 0, 0, len(services), 0, context)
    for subscription in subscriptions:
        wait_set.add_subscription(subscription.handle)
    for service in services:
        wait_set.add_service(service.handle)
    wait_set.wait(round(seconds * SECOND))
    return bool(wait_set.get_ready_entities("service"))
