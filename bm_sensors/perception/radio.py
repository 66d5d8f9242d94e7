"""Radio links.

    P_r = P_t + 10·log₁₀(4π / Ω) + G_r − 20·log₁₀(4π·d / λ)        Ω = 2π·(1 − cos(FoV / 2))

The sender's power is spread evenly over its cone, whose full angle about +x is FoV. The receiver
has an isotropic aperture, λ² / 4π, so its own cone gates reception and adds no gain. Both radios
are taken where they are when the packet leaves. Packets take no air time, and do not interfere.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND, exact
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.scene import NEAREST
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.clocks import ERROR, STRATUM
from bm_sensors.world.perception_settings import UNSYNCHRONISED

LIGHT_SPEED = 299_792_458.0
_MAX_WAITING = 4000  # packets handed over between two steps
_LARGEST_PAYLOAD = 65_535


@dataclass(eq=False)
class Antenna:
    name: str
    mount: Anchor
    housing: Housing
    clock: int | None
    band: tuple[float, float]
    fov: float
    power_dbm: float
    blocking: bool
    layers: list[str] | None
    beacon_rate: float | None
    beacon_phase: int
    beacon_payload: bytes

    @property
    def centre(self) -> float:
        return sum(self.band) / 2

    def faces(self, pose: Pose, point: Floats) -> bool:
        towards = point - pose.position
        distance = float(np.linalg.norm(towards))
        return (
            distance < NEAREST
            or float(towards @ pose.rotation[:, 0]) / distance >= math.cos(self.fov / 2) - 1e-12
        )

    def beacons(self, after: int, until: int) -> Iterator[int]:
        if self.beacon_rate is not None:
            period = SECOND / exact(self.beacon_rate)
            k = max(0, int((after - self.beacon_phase) / period))
            while (time := self.beacon_phase + int((2 * k * period + 1) / 2)) <= until:
                if time > after:
                    yield time
                k += 1


@dataclass(frozen=True, eq=False)
class Transmission:
    sender: Antenna
    time: int
    pose: Pose
    frequency: float
    payload: bytes
    clock_error: float
    stratum: int

    def power_dbm(self, distance: float) -> float:
        """At an isotropic receiver. Very near, the law would gain power, so it is capped."""
        gain = 2 / (1 - math.cos(self.sender.fov / 2))
        loss = max(4 * math.pi * distance * self.frequency / LIGHT_SPEED, 1) ** 2
        return self.sender.power_dbm + 10 * math.log10(min(gain / loss, 1))


class RadioChannel:
    """Every radio's antenna, and what they send in each step."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.antennas: dict[str, Antenna] = {}
        self._waiting: list[tuple[Antenna, float, bytes]] = []
        self._step = (-1, -1)
        self._sent: list[Transmission] = []

    def send(self, radio: str, payload: bytes, frequency: float) -> None:
        """It leaves as the next step begins. A frequency of 0 is the centre of the band."""
        if radio not in self.antennas:
            raise ValueError(unknown("radio", radio, self.antennas))
        antenna = self.antennas[radio]
        if frequency and not antenna.band[0] <= frequency <= antenna.band[1]:
            raise ValueError(f"{frequency:g} Hz is outside the band of '{radio}'")
        if not isinstance(payload, bytes | bytearray):
            raise TypeError(f"a payload is bytes, not {type(payload).__name__}")
        if len(payload) > _LARGEST_PAYLOAD:
            raise ValueError(f"a payload holds at most {_LARGEST_PAYLOAD:,} bytes")
        if len(self._waiting) >= _MAX_WAITING:
            raise ValueError(f"{_MAX_WAITING:,} packets are already waiting for the next step")
        self._waiting.append((antenna, frequency or antenna.centre, bytes(payload)))

    def discard_waiting(self) -> None:
        self._waiting = []

    def transmissions(self, truth: History) -> list[Transmission]:
        """Those of the latest step."""
        if self._step != (truth.run, truth.end):
            after = self._step[1] if self._step[0] == truth.run else -1
            self._step = (truth.run, truth.end)
            due = [(after + 1, *packet) for packet in self._waiting]
            for _, antenna in sorted(self.antennas.items()):
                beacon = (antenna, antenna.centre, antenna.beacon_payload)
                due += [(time, *beacon) for time in antenna.beacons(after, truth.end)]
            self._waiting, self._sent = [], [_transmission(truth, *packet) for packet in due]
        return self._sent


def _transmission(
    truth: History, time: int, sender: Antenna, frequency: float, payload: bytes
) -> Transmission:
    error, stratum = 0.0, UNSYNCHRONISED
    if sender.clock is not None:
        clock = truth.clock(sender.clock, np.array([time]))[0]
        error, stratum = float(clock[ERROR]), int(clock[STRATUM])
    return Transmission(
        sender, time, truth.pose_at(sender.mount, time), frequency, payload, error, stratum
    )
