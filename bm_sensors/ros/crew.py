"""The sensors of a run, as the world node sees them. Here: those in its own process."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Protocol

from rclpy.executors import SingleThreadedExecutor

from bm_sensors.ros.sensor_node import SensorNode
from bm_sensors.wire.outlet import Emission, Wanted
from bm_sensors.world.truth import History, Truth


@dataclass
class Health:
    name: str
    joined: bool = False
    pending: bool = True
    delivered: int = 0
    dropped: int = 0
    death: str | None = None


class Crew(Protocol):
    def health(self) -> list[Health]:
        """Of every sensor."""

    def audience(self) -> list[tuple[str, int]]:
        """Before the start: each topic, and whether its publisher has matched a subscriber."""

    def tend(self) -> None:
        """Do what is due between steps, without waiting."""

    def advance(self, truth: Truth, history: History, recorded: Wanted) -> list[Emission]:
        """Return once every living sensor has finished the step, with what it published."""

    def close(self) -> None:
        """End the sensors, once their subscribers have the last messages."""


class LocalCrew:
    """Truth is passed by reference."""

    def __init__(self, nodes: list[SensorNode], own_nodes: bool = True) -> None:
        self._nodes = nodes
        self._executor = SingleThreadedExecutor()
        self._tended = 0.0
        for sensor in nodes if own_nodes else ():
            self._executor.add_node(sensor.node)

    def health(self) -> list[Health]:
        pipelines = (node.pipeline for node in self._nodes)
        return [Health(p.name, True, p.pending, p.delivered, p.dropped) for p in pipelines]

    def audience(self) -> list[tuple[str, int]]:
        return [entry for node in self._nodes for entry in node.publishers.audience()]

    def tend(self) -> None:
        # These nodes answer only parameter requests, which need not cost time in every step.
        if time.monotonic() - self._tended > 0.1:
            self._executor.spin_once(timeout_sec=0)
            self._tended = time.monotonic()

    def advance(self, truth: Truth, history: History, recorded: Wanted) -> list[Emission]:
        return [emission for node in self._nodes for emission in node.advance(history, recorded)]

    def close(self) -> None:
        deadline = time.monotonic() + 2
        for node in self._nodes:
            node.publishers.flush(deadline)
        self._executor.shutdown()
