"""A light detector, most sensitive along its −z axis. It sums its handler's emitters by coding."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from bm_sensors.core.errors import setting_error
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Message
from bm_sensors.perception.light_reflection import AngularPattern, Endpoint
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import Sightline
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.perception.base import PerceptionSensor
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor
from bm_sensors.world.perception_settings import Characteristic

_DIRECT, _REFLECTED = (1.0, 0.15, 0.15), (1.0, 0.5, 0.8)


class LightDetectorSettings(SensorSettings):
    """Channel: `intensity`, with an axis a coding."""

    handler: str
    """The entry of `light_handlers` whose emitters it sees."""
    curve_deg: Characteristic = Field(default=[[0.0, 1.0], [90.0, 0.0]])
    """`[angle from the axis, relative sensitivity]` points."""
    codings: list[str] = Field(default=["default"], min_length=1)
    """Those that it tells apart."""


class LightDetector(PerceptionSensor[LightDetectorSettings]):
    """The model of a light detector."""

    datasheet = Datasheet(
        truth_dependencies=("pose", "emitters' poses and codings", "scene"),
        envelope=("point emitters and detectors, opaque surfaces, no ambient light",),
    )

    def __init__(self, settings: LightDetectorSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        self._transport = context.perception.light(settings.handler)
        if len(set(settings.codings)) < len(settings.codings):
            raise setting_error("a coding is listed twice", "codings")
        self._pattern = AngularPattern(settings.curve_deg, self._transport.settings.reflection_rays)
        self.channels = (Channel.for_each(tuple(settings.codings), "intensity", "1"),)
        columns = {name: column for column, name in enumerate(context.perception.models.switches)}
        emitters = self._transport.emitters
        self._switches = np.array(
            [
                [columns.get(f"{e.path}/{coding}", -1) for e in emitters]
                for coding in settings.codings
            ],
            int,
        )
        self.warnings = tuple(
            f"no emitter of the handler '{settings.handler}' has the coding '{coding}'"
            for coding, row in zip(settings.codings, self._switches, strict=True)
            if (row < 0).all()
        )

    def prepare(self) -> None:
        super().prepare()
        if self._transport.settings.reflections:
            self.context.scene.scattered().prepare(self._transport.settings.layers)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return, for each coding, the direct and reflected light of the emitters that send it."""
        time = int(captures.start[0])
        on = np.append(truth.switches(time), False)[self._switches]  # (codings, emitters)
        detector = Endpoint(mount, truth.pose_at(mount, time), self._pattern, self.housing)
        light = self._transport.received(truth, time, detector, np.logical_or.reduce(on))
        # Summed in order, so that an emitter that adds nothing cannot change the last digit.
        total = [sum(row) for row in (on * (light.direct + light.reflected)).tolist()]
        return {"intensity": np.array([total], float), **vars(light)}

    def sightlines(
        self, signals: Signals, truth: History, mount: Anchor, time: int
    ) -> list[Sightline]:
        """Opacity rises with the logarithm of intensity, over three decades above the threshold."""
        position = truth.pose_at(mount, time).position
        settings = self._transport.settings
        faintest = settings.ray_threshold or settings.ignore_threshold or 1e-3
        lines = []
        for kind, color in (("direct", _DIRECT), ("reflected", _REFLECTED)):
            for index in np.flatnonzero(signals[kind] > settings.ray_threshold).tolist():
                points = [position, signals["sources"][index]]
                if kind == "reflected":
                    points.insert(1, signals["spots"][index])
                decades = np.log10(signals[kind][index] / faintest)
                opacity = 0.1 + 0.9 * min(max(decades / 3, 0), 1)
                name = f"{self._transport.emitters[index].path} {kind}"
                lines.append(Sightline(name, tuple(points), color, opacity))
        return lines


class LightMessages(MessageBuilder[LightDetector]):
    """Builds a light detector's `LightReading` message."""

    message_type = "bm_sensors/msg/LightReading"

    def build(self, header: Message, measurement: Measurement) -> Message:
        intensities = np.ascontiguousarray(measurement.values["intensity"])
        return self.codec.types[self.message_type](
            header, self.sensor.settings.codings, intensities
        )


LIGHT_DETECTOR = SensorType(LightDetectorSettings, LightDetector, LightMessages)
