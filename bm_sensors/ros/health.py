"""How each sensor of a live run is doing, and `/diagnostics`, which reports it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.time import Time


@dataclass
class SensorHealth:
    """What the world node knows of one sensor, whichever process runs it."""

    name: str
    joined: bool = False
    delivered: int = 0
    dropped: int = 0
    warnings: list[str] = field(default_factory=list)
    death: str | None = None  # what happened to it, in words that follow "it"
    rejoins: int = 0
    misses: dict[str, int] = field(default_factory=dict)  # by topic, messages with no subscriber
    stalls: list[str] = field(default_factory=list)  # the topics of which a subscriber stalled


class Diagnostics:
    """Publishes the state of the world and of each sensor on `/diagnostics`."""

    def __init__(self, node: Node) -> None:
        self.publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._prefix = node.get_namespace().rstrip("/")

    def publish(
        self,
        clock: int,
        state: str,
        warnings: list[str],
        speed: float,
        sensors: Iterable[SensorHealth],
    ) -> None:
        """Send one report, stamped `clock`. `speed` is the recent real-time factor."""
        level = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        message = "; ".join((state, *warnings))
        array = DiagnosticArray(
            status=[self._status("world", level, message, real_time_factor=round(speed, 2))]
        )
        array.header.stamp = Time(nanoseconds=clock).to_msg()
        for sensor in sensors:
            level, message = _assess(sensor)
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


def _assess(sensor: SensorHealth) -> tuple[bytes, str]:
    """The diagnostic level and message of a sensor."""
    if sensor.death:
        return DiagnosticStatus.ERROR, f"dead: it {sensor.death}"
    if not sensor.joined:
        return DiagnosticStatus.WARN, "has not joined"
    warnings = list(sensor.warnings)
    if sensor.rejoins:
        warnings.insert(0, "rejoined, and missed measurements")
    if warnings:
        return DiagnosticStatus.WARN, "; ".join(warnings)
    return DiagnosticStatus.OK, "running"
