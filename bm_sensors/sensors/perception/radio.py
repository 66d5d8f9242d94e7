"""A radio. Each packet that it receives is one capture, at the time that the packet arrives."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from bm_sensors.core.errors import Problems
from bm_sensors.core.settings import Interval, Layers
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.perception.radio import LIGHT_SPEED, Antenna, Transmission
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import EventDriven, MultiTopic, Sightline
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scene.caster import Exclusions
from bm_sensors.scene.housing import Housing
from bm_sensors.sensors.perception.base import PerceptionSensor
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.commands import CorrectClock
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.clocks import CORRECTION, ERROR
from bm_sensors.world.model import PlacedLink, WorldModel
from bm_sensors.world.perception_settings import UNSYNCHRONISED

Decibels = Annotated[float, Field(ge=-300, le=300)]
_LINE_COLOR = (0.4, 0.5, 1.0)  # in rviz


class RadioSettings(SensorSettings):
    """Channel: `power` (dBm), the reported strength of each sender's packets.

    It captures when a packet arrives, so it takes no `rate`. `phase` delays its beacons.
    """

    rate: float = 100.0  # only to size queues, and as the Δt of noise terms
    band_hz: Interval
    """`[lowest, highest]` frequency that it sends and receives."""
    fov_deg: float = Field(default=360.0, ge=0.001, le=360)
    """The full angle of its cone about +x, for sending and receiving."""
    tx_power_dbm: Decibels = 20.0
    """Spread evenly over the cone."""
    rx_gain_db: Decibels = 0.0
    """Of the receiving antenna, over an isotropic one."""
    noise_floor_dbm: Decibels = -100.0
    """Of the receiver."""
    min_snr_db: Decibels = 10.0
    """Weaker packets are not received."""
    blocking: bool = False
    """Geometry between this radio and another cuts their link, both ways."""
    layers: Layers | None = None
    """The entity layers that block. By default all."""
    beacon_rate: Annotated[float, Field(ge=1e-4, le=10_000)] | None = None
    """Beacons a second, sent at the centre of the band."""
    beacon_payload: str = Field(default="", max_length=10_000)
    """Their payload, as text."""

    @model_validator(mode="after")
    def _all_are_used(self) -> RadioSettings:
        if self.given("rate"):
            raise ValueError(
                "a radio receives whenever a packet arrives; beacon_rate is for sending"
            )
        if self.band_hz[0] <= 0:
            raise ValueError("band_hz must lie above 0")
        if self.beacon_rate is None and self.given("phase", "beacon_payload"):
            raise ValueError("phase and beacon_payload need a beacon_rate")
        if self.given("layers") and not self.blocking:
            raise ValueError("layers needs blocking: true")
        return self


def antennas_of(sensors: Mapping[str, SensorSettings], model: WorldModel) -> list[Antenna]:
    """Return the antennas of the radios among a scenario's sensors, for its `RadioChannel`."""
    antennas = []
    problems = Problems()
    for name, settings in sensors.items():
        if isinstance(settings, RadioSettings):
            with problems.under("sensors", name, "parent"):
                antennas.append(_antenna(name, settings, model.find(settings.parent), model))
    problems.raise_any()
    return antennas


def _antenna(name: str, settings: RadioSettings, link: PlacedLink, model: WorldModel) -> Antenna:
    mount = link.anchor.at(settings.pose.resolve())
    if settings.misalignment is not None:
        mount = mount.at(settings.misalignment)
    clock = model.clock_of(link)
    return Antenna(
        name=name,
        mount=mount,
        # Its housing matters to a peer that tests for blocking, even if this radio does not.
        housing=Housing.around(model, link, settings.true_pose()),
        clock=clock.column if clock else None,
        band=(settings.band_hz[0], settings.band_hz[1]),
        fov=math.radians(settings.fov_deg),
        power_dbm=settings.tx_power_dbm,
        blocking=settings.blocking,
        layers=settings.layers,
        beacon_rate=settings.beacon_rate,
        beacon_phase=nanoseconds(settings.phase),
        beacon_payload=settings.beacon_payload.encode(),
    )


class _Arrival(NamedTuple):
    time: int
    order: int  # of reception, which settles ties
    power: float
    packet: Transmission


class Radio(PerceptionSensor[RadioSettings], EventDriven, MultiTopic):
    """The model of a radio's receiver. `RadioTraffic` does the sending.

    If its entity's clock synchronises through it, a delivered packet also corrects that clock.
    """

    periodic = False
    extra_topics = ("tx",)
    datasheet = Datasheet(
        truth_dependencies=("pose", "other radios' poses, packets and clocks", "scene"),
        envelope=(
            "free space, with no air time, interference, fading, reflection or Doppler shift",
        ),
    )

    def __init__(self, settings: RadioSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        context.scene.check_layers(settings.layers)
        channel = context.perception.models.radio_channel
        self._traffic = context.perception.radio_traffic
        self._antenna = channel.antennas[context.name]
        self._peers = tuple(name for name in channel.names if name != context.name)
        self.channels = (Channel.for_each(self._peers, "power", "dBm"),)
        if not settings.blocking:
            self.housing = Housing()
        sync = context.clock.settings.sync if context.clock else None
        self.sync = sync if sync and sync.radio == context.name else None

    def prepare(self) -> None:
        if self.settings.blocking:
            super().prepare()

    def restart(self) -> None:
        self._arrivals: list[_Arrival] = []
        self._received = 0
        self._corrections: dict[int, CorrectClock] = {}  # by sequence, until delivery

    def follow(self, context: SensorContext) -> None:
        """Lose the packets in flight from radios that are gone."""
        super().follow(context)
        self._arrivals = sorted(a for a in self._arrivals if a.packet.sender.name in self._peers)
        if context.clock:
            for sequence, correction in self._corrections.items():
                self._corrections[sequence] = replace(correction, clock=context.clock.column)

    def begin_step(self, truth: History, mount: Anchor) -> None:
        """Queue each of the step's packets that reaches it, by its time of arrival."""
        for packet in self._traffic.transmissions(truth):
            arrival = self._reception(truth, mount, packet)
            if arrival:
                heapq.heappush(self._arrivals, arrival)
                self._received += 1

    def next_event(self) -> int | None:
        """Return the time at which the next packet arrives."""
        return self._arrivals[0].time if self._arrivals else None

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the next packet's fields, with its power in dBm on the axis of its sender."""
        time, _, power, packet = self._arrivals[0]
        powers = np.full((1, len(self._peers)), np.nan)
        powers[0, self._peers.index(packet.sender.name)] = power
        correction = self._clock_correction(truth, time, packet)
        if correction:
            self._corrections[captures.first] = correction
        return {
            "power": powers,
            "sender": np.array([packet.sender.name]),
            "payload": np.frombuffer(packet.payload, np.uint8)[None],
            "frequency_hz": np.array([packet.frequency]),
            "sent": np.array([truth.epoch + packet.time + round(packet.clock_error)]),
            "stratum": np.array([packet.stratum], np.uint8),
            "source": packet.pose.position,
        }

    def detect(self, signals: Signals, captures: Captures) -> Signals:
        """Remove the packet from the queue, which `sense` cannot do as it may be called twice."""
        heapq.heappop(self._arrivals)
        return signals

    def delivered(self, measurement: Measurement) -> list[CorrectClock]:
        """Return the packet's clock correction, if it has one and dropout did not spoil it."""
        correction = self._corrections.pop(measurement.sequence, None)
        if correction and not math.isnan(measurement.values["power_dbm"]):
            return [correction]
        return []

    def lost(self, measurement: Measurement) -> None:
        self._corrections.pop(measurement.sequence, None)

    def outputs(self) -> tuple[Output, ...]:
        return (
            Output("sender", "name", "str", ()),
            Output("payload", "bytes", "uint8", (-1,)),
            Output("frequency_hz", "Hz", "float64", (), self._antenna.band),
            Output("power_dbm", "dBm", "float64", ()),
            Output("snr_db", "dB", "float64", ()),
            Output("sent", "ns", "int64", ()),
            Output("stratum", "1", "uint8", (), (0, UNSYNCHRONISED)),
        )

    def values(self, signals: Signals, captures: Captures) -> Signals:
        """Return a packet's fields. One that dropout spoiled has no power or payload."""
        power = signals["power"][:, self._peers.index(signals["sender"][0])]
        values = {name: signals[name] for name in ("sender", "frequency_hz", "sent", "stratum")}
        payload = signals["payload"][:, :0] if np.isnan(power[0]) else signals["payload"]
        return values | {
            "payload": payload,
            "power_dbm": power,
            "snr_db": power - self.settings.noise_floor_dbm,
        }

    def sightlines(
        self, signals: Signals, truth: History, mount: Anchor, time: int
    ) -> list[Sightline]:
        """Return a line to the sender, more opaque the farther the packet is above the limit."""
        snr_db = np.nanmax(signals["power"]) - self.settings.noise_floor_dbm
        opacity = min(0.3 + (snr_db - self.settings.min_snr_db) / 30, 1)
        ends = (truth.pose_at(mount, time).position, signals["source"])
        return [Sightline(str(signals["sender"][0]), ends, _LINE_COLOR, opacity)]

    def _reception(self, truth: History, mount: Anchor, packet: Transmission) -> _Arrival | None:
        own, sender, settings = self._antenna, packet.sender, self.settings
        if sender is own or not own.covers(packet.frequency):
            return None
        pose = truth.pose_at(mount, packet.time)
        there = packet.pose.position
        if not (own.faces(pose, there) and sender.faces(packet.pose, pose.position)):
            return None
        distance = float(np.linalg.norm(there - pose.position))
        power = packet.power_dbm(distance) + settings.rx_gain_db
        if power - settings.noise_floor_dbm < settings.min_snr_db:
            return None
        exclude = Exclusions((own.housing, sender.housing))
        for end in (own, sender):
            if end.blocking:
                blocked = self.context.scene.blocked(
                    truth, packet.time, pose.position, there[None], exclude, end.layers
                )
                if blocked[0]:
                    return None
        delay = round(distance / LIGHT_SPEED * SECOND)
        return _Arrival(packet.time + delay, self._received, power, packet)

    def _clock_correction(
        self, truth: History, time: int, packet: Transmission
    ) -> CorrectClock | None:
        """Return the command that sets its clock by a packet that arrives at `time`, if any."""
        column = self._antenna.clock
        if not self.sync or column is None or packet.stratum >= UNSYNCHRONISED - 1:
            return None
        clock = truth.clock(column, np.array([time]))[0]
        ahead = clock[ERROR] - packet.clock_error
        if not self.sync.compensate_delay:
            ahead += time - packet.time
        return CorrectClock(column, clock[CORRECTION] - ahead, packet.stratum)


class RadioMessages(MessageBuilder[Radio]):
    """Builds a radio's `RadioPacket` message."""

    message_type = "bm_sensors/msg/RadioPacket"

    def build(self, header: Message, measurement: Measurement) -> Message:
        values = measurement.values
        plain = {"sender": str(values["sender"]), "sent": self.codec.time(int(values["sent"]))}
        return self.codec.types[self.message_type](header=header, **{**values, **plain})


RADIO = SensorType(RadioSettings, Radio, RadioMessages)
