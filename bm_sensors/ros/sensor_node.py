"""A sensor's node, whichever process it is in."""

from __future__ import annotations

from rclpy.node import Node

from bm_sensors.engine.sensor_outputs import SensorOutputs
from bm_sensors.messages.topics import SerializedMessage, Wanted
from bm_sensors.ros.publishing.publishers import Publishers
from bm_sensors.ros.truth_transport import TruthTransport
from bm_sensors.truth.history import History


class SensorNode:
    """It takes its time from Truth, because a subscription to `/clock` would slow every step."""

    def __init__(
        self, node: Node, station: SensorOutputs, vault: TruthTransport, paced: bool, epoch: int
    ):
        self.node, self.station = node, station
        self.pipeline = station.device.pipeline
        self.publishers = Publishers(node, station.specs, vault, paced)
        self.publishers.publish(station.latched(epoch))

    def advance(self, truth: History, recorded: Wanted) -> list[SerializedMessage]:
        """What it has to publish by the end of `truth`."""
        before, data = self.pipeline.delivered, self.station.data_spec
        emissions = self.station.advance(
            truth, lambda spec: recorded(spec) or self.publishers.subscribers(spec) > 0
        )
        if self.station.on_demand:
            made = sum(emission.spec is data for emission in emissions)
            self.publishers.skip(data, self.pipeline.delivered - before - made)
        return emissions
