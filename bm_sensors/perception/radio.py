"""Radio links.

    P_r = P_t + 10·log₁₀(4π / Ω) + G_r − 20·log₁₀(4π·d / λ)        Ω = 2π·(1 − cos(FoV / 2))

The sender's power is spread evenly over its cone, whose full angle about +x is FoV. The receiver
has an isotropic aperture, λ² / 4π, so its own cone gates reception and adds no gain. Both radios
are taken where they are when the packet leaves. Packets take no air time, and do not interfere.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.core.time import SECOND, exact
from bm_sensors.scene.housing import Housing
from bm_sensors.scene.scene import NEAREST
from bm_sensors.truth.commands import Transmit
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.clocks import ERROR, STRATUM
from bm_sensors.world.perception_settings import UNSYNCHRONISED

LIGHT_SPEED = 299_792_458.0
_LARGEST_PAYLOAD = 65_535


@dataclass(frozen=True, eq=False)
class Antenna:
    """What other radios need to know of one radio: where it is, and how it sends."""

    name: str
    mount: Anchor  # where it really is, misalignment included
    housing: Housing
    clock: int | None  # the column in Truth of its entity's clock
    band: tuple[float, float]  # Hz
    fov: float  # the full angle of its cone, rad
    power_dbm: float
    blocking: bool
    layers: list[str] | None
    beacon_rate: float | None
    beacon_phase: int  # ns
    beacon_payload: bytes

    @property
    def centre(self) -> float:
        """The frequency in the middle of its band."""
        return sum(self.band) / 2

    def covers(self, frequency: float) -> bool:
        """Return whether a frequency lies in its band."""
        return self.band[0] <= frequency <= self.band[1]

    def faces(self, pose: Pose, point: Floats) -> bool:
        """Return whether a point of the world lies in its cone, when it has this pose."""
        towards = point - pose.position
        distance = float(np.linalg.norm(towards))
        if distance < NEAREST:
            return True
        return float(towards @ pose.rotation[:, 0]) / distance >= math.cos(self.fov / 2) - 1e-12

    def beacon_times(self, after: int, until: int) -> Iterator[int]:
        """Yield the times of its beacons in the interval (after, until], in nanoseconds."""
        if self.beacon_rate is None:
            return
        period = SECOND / exact(self.beacon_rate)
        first = max(0, int((after - self.beacon_phase) / period))
        for k in count(first):
            time = self.beacon_phase + int((2 * k * period + 1) / 2)
            if time > until:
                return
            if time > after:
                yield time


@dataclass(frozen=True, eq=False)
class Transmission:
    """One packet as it leaves, with its sender's pose and clock at that time."""

    sender: Antenna
    time: int
    pose: Pose
    frequency: float
    payload: bytes
    clock_error: float
    stratum: int

    def power_dbm(self, distance: float) -> float:
        """Return the power at an isotropic receiver, capped at the power that was sent."""
        gain = 2 / (1 - math.cos(self.sender.fov / 2))
        loss = max(4 * math.pi * distance * self.frequency / LIGHT_SPEED, 1) ** 2
        return self.sender.power_dbm + 10 * math.log10(min(gain / loss, 1))


class RadioChannel:
    """The antennas of all radios in a scenario."""

    def __init__(self, antennas: Iterable[Antenna]) -> None:
        self.antennas: Mapping[str, Antenna] = {antenna.name: antenna for antenna in antennas}
        self.names = tuple(self.antennas)

    def check(self, radio: str, payload: bytes, frequency: float) -> None:
        """Refuse a packet that this radio cannot send. A frequency of 0 is its band's centre."""
        if radio not in self.antennas:
            raise ValueError(unknown("radio", radio, self.antennas))
        if frequency and not self.antennas[radio].covers(frequency):
            raise ValueError(f"{frequency:g} Hz is outside the band of '{radio}'")
        if not isinstance(payload, bytes | bytearray):
            raise TypeError(f"a payload is bytes, not {type(payload).__name__}")
        if len(payload) > _LARGEST_PAYLOAD:
            raise ValueError(f"a payload holds at most {_LARGEST_PAYLOAD:,} bytes")


class RadioTraffic:
    """Lists the packets that leave in each step of one run, once for all receivers."""

    def __init__(self, channel: RadioChannel) -> None:
        self._antennas = dict(sorted(channel.antennas.items()))
        self._run = -1
        self._end = -1
        self._sent: list[Transmission] = []

    def transmissions(self, truth: History) -> list[Transmission]:
        """Return the latest step's packets: those commanded, then the beacons that fell due."""
        if (truth.run, truth.end) == (self._run, self._end):
            return self._sent
        after = truth.start or -1
        self._run, self._end = truth.run, truth.end
        self._sent = []
        for _, command in truth.commands():
            if isinstance(command, Transmit):
                antenna = self._antennas[command.radio]
                frequency = command.frequency_hz or antenna.centre
                self._send(truth, after + 1, antenna, frequency, bytes(command.payload))
        for antenna in self._antennas.values():
            for time in antenna.beacon_times(after, truth.end):
                self._send(truth, time, antenna, antenna.centre, antenna.beacon_payload)
        return self._sent

    def _send(
        self, truth: History, time: int, sender: Antenna, frequency: float, payload: bytes
    ) -> None:
        error, stratum = 0.0, UNSYNCHRONISED
        if sender.clock is not None:
            clock = truth.clock(sender.clock, np.array([time]))[0]
            error, stratum = float(clock[ERROR]), int(clock[STRATUM])
        pose = truth.pose_at(sender.mount, time)
        self._sent.append(Transmission(sender, time, pose, frequency, payload, error, stratum))
