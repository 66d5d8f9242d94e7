"""`/diagnostics`: the state of the world and of each sensor."""

from __future__ import annotations

from collections.abc import Iterable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.time import Time

from bm_sensors.ros.executor import Health


class Diagnostics:
    def __init__(self, node: Node) -> None:
        self.publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._prefix = node.get_namespace().rstrip("/")

    def publish(
        self, clock: int, state: str, warnings: list[str], speed: float, sensors: Iterable[Health]
    ) -> None:
        level = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        message = "; ".join((state, *warnings))
        array = DiagnosticArray(
            status=[self._status("world", level, message, real_time_factor=round(speed, 2))]
        )
        array.header.stamp = Time(nanoseconds=clock).to_msg()
        for sensor in sensors:
            level, message = DiagnosticStatus.OK, "running"
            if sensor.death:
                level, message = DiagnosticStatus.ERROR, f"dead: it {sensor.death}"
            elif not sensor.joined:
                level, message = DiagnosticStatus.WARN, "has not joined"
            elif sensor.warnings or sensor.rejoins:
                rejoined = ["rejoined, and missed measurements"] if sensor.rejoins else []
                level, message = DiagnosticStatus.WARN, "; ".join(rejoined + sensor.warnings)
            counts = {"delivered": sensor.delivered, "dropped": sensor.dropped}
            array.status.append(self._status(sensor.name, level, message, **counts))
        self.publisher.publish(array)

    def _status(self, node: str, level: bytes, message: str, **values: float) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=level,
            name=f"bm_sensors: {node}",
            message=message,
            hardware_id=f"{self._prefix}/{node}",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
