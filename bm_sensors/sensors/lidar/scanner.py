"""Where and when a LiDAR's lasers fire.

Column j of n fires at j / n of the capture, and each of its lasers after its own delay, during
which the rotor turns on. Azimuth runs counter-clockwise from +x.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import unrotate
from bm_sensors.core.time import SECOND
from bm_sensors.pipeline.sampling import Sampling
from bm_sensors.scene.rays import Beams
from bm_sensors.sensors.lidar.settings import LasersSettings, LidarSettings, PatternSettings
from bm_sensors.sensors.optical.model import check_load
from bm_sensors.truth.history import History
from bm_sensors.truth.records import STATIC, Anchor

_TWIST_EVERY = 32  # columns
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Rays(NamedTuple):
    """The rays of one scan, in the sensor's frame.

    The axes come first, because NumPy is several times faster that way.
    """

    directions: Floats  # (3, columns, lasers)
    origins: Floats | None  # the same, unless all are 0
    beams: Beams  # with each laser's rays side by side


class Scanner:
    """The firing pattern of a LiDAR: the direction, origin and time of every beam.

    `shape` is (columns, lasers), and `share` is the part of a period that a scan lasts. Times are
    nanoseconds from the start of the scan.
    """

    def __init__(self, settings: LidarSettings) -> None:
        self._settings = settings
        self._turn = -1 if settings.clockwise else 1
        self.warnings: tuple[str, ...] = ()
        beam, pattern = settings.beam, settings.pattern
        self.rays_per_beam = beam.rays if beam.divergence_deg else 1
        count = settings.laser_count
        if pattern:
            self.columns = max(round(pattern.points_hz / pattern.lasers / settings.rate), 1)
            self.step_deg = 0.0
            self.share = 1.0
        else:
            self.columns, step = settings.horizontal.columns(settings.rate)
            self.step_deg = step * self._turn
            self.share = min(round(self.columns * step / 360, 12), 1)
            if settings.lasers and not settings.given("horizontal"):
                self.warnings += (
                    f"nothing says how often its lasers fire, so a turn has {self.columns} "
                    "columns; set horizontal",
                )
        key = settings.given("pattern", "lasers", "vertical", "horizontal", "rate")[0]
        check_load(self.columns * count * self.rays_per_beam, settings.rate, key)
        self.shape = (self.columns, count)
        self.first_deg = settings.horizontal.min_deg
        if settings.clockwise:
            self.first_deg = settings.horizontal.max_deg

        self.length = Sampling(settings, self.share, None).length
        self.column_times: Ints = np.arange(self.columns) * self.length // self.columns
        self.elevation_deg, self.azimuth_deg, delay, self.offset = self._lasers(count)
        self.delays: Ints = np.rint(self._within_a_column(delay) * SECOND).astype(np.int64)
        self.ring: Ints = self.elevation_deg.argsort(kind="stable").argsort()
        self._latest: tuple[int, Rays] | None = None

    def rays(self, start: int) -> Rays:
        """Return the rays of the scan that starts at this time."""
        pattern, latest = self._settings.pattern, self._latest
        if latest is None or (pattern and latest[0] != start):
            angles = self._nodding(pattern, start) if pattern else self._spinning()
            latest = self._latest = (start, self._rays_at(*angles))
        return latest[1]

    def moving_beams(self, rays: Rays, truth: History, mount: Anchor, times: Ints) -> Beams:
        """Return the beams as they really fire, in the sensor's frame at their column's time.

        Within one column, the sensor keeps its velocities and the targets stand still.
        """
        if mount.body == STATIC or not self.delays.any():
            return rays.beams
        state = truth.state(mount, times[::_TWIST_EVERY])
        twist = np.hstack((unrotate(state.rotation, state.velocity), state.angular_velocity))
        if not twist.any():
            return rays.beams
        twist = twist.T.repeat(_TWIST_EVERY, 1)[:, : len(times), None].astype(np.float32)
        delays = (self.delays.repeat(self.rays_per_beam) / SECOND).astype(np.float32)
        (wx, wy, wz), (x, y, z) = twist[3:], rays.beams.directions.transpose(2, 0, 1)
        swing = (wy * z - wz * y, wz * x - wx * z, wx * y - wy * x)
        directions = [axis + delays * rate for axis, rate in zip((x, y, z), swing, strict=True)]
        origins = twist[:3] * delays
        if rays.origins is not None:
            origins += rays.origins.repeat(self.rays_per_beam, 2)
        beams = Beams(np.stack(directions, -1), np.moveaxis(origins, 0, -1))
        if not self._settings.pattern:
            beams.bounds = rays.beams.bounds  # whose slack is far more than this shift
        return beams

    def _lasers(self, count: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Return each laser's elevation, azimuth, delay and offset."""
        settings, zeros = self._settings, np.zeros(count)
        lasers, fan, pattern = settings.lasers, settings.vertical, settings.pattern
        if lasers:
            elevation, azimuth, delay, offset = map(lasers.each, LasersSettings.model_fields)
            return elevation, azimuth, delay, offset
        elevation, delay = zeros, zeros
        if fan:
            elevation = np.linspace(fan.min_deg, fan.max_deg, count)
        if pattern:
            elevation = (np.arange(count) - (count - 1) / 2) * pattern.spacing_deg
            delay = np.arange(count) * (self.length / SECOND / self.columns / count)
            if self.columns == 1 and pattern.points_hz < settings.rate * count:
                raise setting_error("too few for one point a laser in each scan", "pattern")
        return elevation, zeros, delay, np.zeros((count, 3))

    def _within_a_column(self, delay: Floats) -> Floats:
        """Return the lasers' delays, shortened if they would outlast their column."""
        interval = self.length / SECOND / self.columns
        if delay[-1] < interval or not delay.any():
            return delay
        if interval:
            self.warnings += (
                f"its lasers take {delay[-1] * 1e6:.4g} µs to fire, but its columns are only "
                f"{interval * 1e6:.4g} µs apart, so their delays are shortened",
            )
        shortened: Floats = delay * (interval / delay[-1] * (1 - 1 / max(len(delay), 2)))
        return shortened

    def _spinning(self) -> tuple[Floats, Floats, Floats]:
        """Return the rotor's azimuth, and the beam's azimuth and elevation, in degrees."""
        late = self.delays * self.columns / max(self.length, 1)
        rotor = self.first_deg + self.step_deg * (np.arange(self.columns)[:, None] + late)
        return rotor, rotor + self.azimuth_deg, self.elevation_deg

    def _nodding(self, pattern: PatternSettings, start: int) -> tuple[Floats, Floats, Floats]:
        # A snapshot still draws a whole period of the pattern.
        points = np.arange(math.prod(self.shape)).reshape(self.shape)
        t = start / SECOND + points / (points.size * self._settings.rate)
        azimuth = 360 * self._turn * (pattern.spin_hz * t % 1)
        sway = (pattern.max_deg - pattern.min_deg) / 2 - self.elevation_deg[-1]
        middle = (pattern.max_deg + pattern.min_deg) / 2
        nod = middle + sway * np.cos(math.tau * (pattern.nod_hz * t % 1))
        return azimuth, azimuth, nod + self.elevation_deg

    def _rays_at(self, rotor_deg: Floats, azimuth_deg: Floats, elevation_deg: Floats) -> Rays:
        azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
        east, north, level, rise = (f(a) for a in (azimuth, elevation) for f in (np.cos, np.sin))
        directions = rays = np.array((level * east, level * north, rise))
        origins = starts = None
        if self.offset.any():
            cos, sin = np.cos(np.radians(rotor_deg)), np.sin(np.radians(rotor_deg))
            x, y, z = self.offset.T
            origins = np.array((x * cos - y * sin, x * sin + y * cos, z + 0 * cos), np.float32)
            starts = np.moveaxis(origins.repeat(self.rays_per_beam, 2), 0, -1)
        if self.rays_per_beam > 1:
            left = np.array((-north, east, 0 * east))
            up = np.array((-rise * east, -rise * north, level))
            spots = _spots(self.rays_per_beam, math.radians(self._settings.beam.divergence_deg) / 2)
            rays = rays[..., None] + left[..., None] * spots.real + up[..., None] * spots.imag
            rays = (rays / np.sqrt(1 + np.abs(spots) ** 2)).reshape(3, self.columns, -1)
        return Rays(directions.astype(np.float32), origins, Beams(np.moveaxis(rays, 0, -1), starts))


def _spots(count: int, radius: float) -> Floats:
    """Return points that each stand for an equal part of a disc, as complex numbers."""
    k = np.arange(count)
    spots = math.tan(radius) * np.sqrt((k + 0.5) / count) * np.exp(1j * _GOLDEN_ANGLE * k)
    centred: Floats = spots - spots.mean()
    return centred
