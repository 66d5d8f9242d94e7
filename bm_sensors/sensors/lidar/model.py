"""A 2D or 3D LiDAR.

Each beam fires at its own time, from where the sensor then is at targets where they then are. A
point is given in the sensor's frame at that time, so motion skews the scan as it does a real one.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.interfaces import Annotating, MultiTopic
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, SensorContext, Signals
from bm_sensors.sensors.lidar.scanner import Scanner
from bm_sensors.sensors.lidar.settings import LidarSettings
from bm_sensors.sensors.optical.echoes import LaserEchoes, merge_echoes
from bm_sensors.sensors.optical.model import OpticalSensor
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor


class Lidar(OpticalSensor[LidarSettings], MultiTopic, Annotating):
    """A spinning or nodding LiDAR, whose capture is one scan.

    Its arrays run over columns, then lasers in firing order, then the two returns of `dual`.
    """

    largest_block = 1

    def __init__(self, settings: LidarSettings, context: SensorContext) -> None:
        super().__init__(settings, context, intensity_scale=settings.intensity_scale)
        self.scanner = scanner = context.design.once(Scanner, lambda: Scanner(settings))
        self.returns = settings.returns
        self.warnings = scanner.warnings
        self.capture_share = scanner.share
        self.pulses = math.prod(scanner.shape)
        self.shape: tuple[int, ...] = scanner.shape
        if settings.returns == "dual":
            self.shape += (2,)
        layout = settings.cloud.layout
        if layout.startswith(("ouster", "livox")) and (
            self.shape[1] > 256 or scanner.length >= 2**32
        ):
            cause = f"the fields of {layout} hold at most 256 lasers and a scan of 4.29 s"
            raise setting_error(cause, "cloud", "layout")
        values = math.prod(self.shape)
        self.channels = (
            Channel("range", "m", rays=values, dtype="float32", reach=self.reach),
            Channel("intensity", "1", rays=values, dtype="float32"),
        )
        rays = scanner.rays_per_beam
        width = f"{rays} rays across each beam" if rays > 1 else "thin rays"
        self.datasheet = replace(
            self.datasheet,
            envelope=(f"{width}, {settings.returns} return", *self.datasheet.envelope),
        )
        self._timing: Signals = {
            "time": (scanner.column_times / SECOND).astype(np.float32)[None],
            "delay": (scanner.delays / SECOND).astype(np.float32)[None],
            "ring": scanner.ring.astype(np.uint16)[None],
        }
        for array in self._timing.values():
            array.flags.writeable = False
        if settings.scan_and_cloud and (settings.lasers or settings.pattern):
            self.warnings += ("scan_and_cloud: no effect with lasers or a pattern",)
        elif settings.scan_and_cloud:
            self.extra_topics = ("scan",) if settings.is_cloud else ("points",)
        self.annotations = tuple(settings.ground_truth)

    def topic_of(self, suffix: str) -> str:
        """Return the topic of the other form: a cloud is on its scan's topic plus `/points`."""
        topic = self.settings.topic or self.context.name
        if suffix == "scan" and topic.endswith("/points"):
            return topic.removesuffix("/points")
        return f"{topic}/{suffix}"

    def prepare(self) -> None:
        super().prepare()
        self.scanner.rays(0)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Trace one scan in clear air, and return each return's range (m) and intensity.

        Each column is cast at its own time. The echoes of the rays across one beam are merged.
        """
        scanner, start = self.scanner, int(captures.start[0])
        times = start + scanner.column_times
        beams = scanner.moving_beams(scanner.rays(start), truth, mount, times)
        labelled = "labels" in captures.request.annotations
        echoes = self.tracer.trace(truth, mount, times, beams, (1, self.pulses), labelled)
        if echoes.distance.shape[2] > 1:
            separation, share = self.settings.beam.separation, 1 / scanner.rays_per_beam
            merged = merge_echoes(echoes.reshape(self.pulses, -1), separation, share)
            echoes = merged.reshape(1, self.pulses, -1)
        return self.signals_of(echoes)

    def pool(self, values: Floats, returned: LaserEchoes, missing: float) -> Floats:
        """Return the values as one flat row, as each return is a value of its own."""
        return values.reshape(1, -1)

    def own_channels(self, returned: LaserEchoes) -> Signals:
        """Return each return's intensity, times `intensity_scale`."""
        intensity, scale = returned.intensity, self.settings.intensity_scale
        if "intensity" in self.settings.saturation:
            # A miss has no intensity for noise to push over a limit.
            intensity = intensity * scale
            intensity[returned.distance == np.inf] = np.nan
        elif scale != 1:
            intensity = intensity * scale
        return {"intensity": intensity.reshape(1, -1)}

    def annotate(
        self, name: str, signals: Signals, truth: History, mount: Anchor, captures: Captures
    ) -> Signals:
        """Return the instance and the class of each point."""
        values, labels = self.values(signals, captures), self.context.labels
        surface = signals["surface"].reshape(1, *self.shape)
        surface = np.where(np.isfinite(values["range"]), surface, -1)
        ids = {
            "instance": labels.instance_ids(surface, self.settings.sees),
            "semantic": labels.class_ids(surface, self.settings.sees),
        }
        return {"range": values["range"], "points": values["points"], **ids}

    def outputs(self) -> tuple[Output, ...]:
        return (
            Output("range", "m", "float32", self.shape),
            Output("intensity", "1", "float32", self.shape),
            Output("points", "m", "float32", (*self.shape, 3)),
            Output("time", "s", "float32", self.shape[:1]),
            Output("delay", "s", "float32", self.shape[1:2]),
            Output("ring", "1", "uint16", self.shape[1:2]),
        )

    def values(self, signals: Signals, captures: Captures) -> Signals:
        """Return ranges, intensities, timing, and the points origin + range · direction.

        A point is in metres, in the sensor's frame as its beam fired. A miss has a NaN point and an
        intensity of 0.
        """
        ranges, rays = signals["range"], self.scanner.rays(int(captures.start[0]))
        points = np.empty((4, ranges.size), np.float32)
        native.scan_points(ranges, signals["intensity"], rays.directions, rays.origins, points)
        shape = (1, *self.shape)
        return {
            **self._timing,
            "range": ranges.reshape(shape),
            "intensity": points[3].reshape(shape),
            "points": points[:3].T.reshape((*shape, 3)),
        }
