"""An ultrasonic ranger or, under water, an echo sounder: the time to the first loud echo.

Echoes that arrive within one pulse add up. The first to pass the threshold gives the time of
flight, which the device turns into a range with the speed of sound that it assumes.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import RayCasting
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, ScalarSensor, SensorContext, Signals
from bm_sensors.sensors.sonar.echoes import Beam, SonarEchoes
from bm_sensors.sensors.sonar.media import Fluid, air, water
from bm_sensors.sensors.sonar.settings import SonarSettings, WaterSettings
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

_AIR = ("temperature_c", "humidity", "pressure")
_ROOM = (20.0, 0.5, 101_325.0)  # the air in which `detection.range` holds
_PULSE = 2e-4  # seconds: eight cycles at 40 kHz
_DEEPEST = 11_000.0
_MAX_LOSS = 300.0  # dB


class Sonar(ScalarSensor[SonarSettings], RayCasting):
    """An ultrasonic ranger or an echo sounder, which times the first echo above its threshold."""

    largest_block = 1
    datasheet = Datasheet(
        own_stages=("environment",),
        truth_dependencies=("pose", "static scene", "poses of moving bodies"),
        envelope=(
            "straight rays and two bounces; no side lobes, diffraction at edges, wind or crosstalk",
            "the scene holds still while the sound travels",
        ),
    )

    def __init__(self, settings: SonarSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        context.scene.check_layers(settings.layers)
        if settings.environment.model_fields_set:
            raise setting_error("a sonar has no rain or fog model", "environment")
        sea = settings.water
        if sea:
            usual_range, surface = 100.0, sea.surface
            self._frequency = settings.frequency_hz or 200e3
            self._nominal = self._water(sea, 0)
        else:
            usual_range, surface = 4.0, None
            self._frequency = settings.frequency_hz or 40e3
            self._nominal = air(self._frequency, *_ROOM)
            self.datasheet = replace(self.datasheet, weather_dependencies=_AIR)
        self.reach = (settings.min_range, settings.max_range or usual_range)
        if self.reach[0] >= self.reach[1]:
            raise setting_error(f"must be below max_range, {self.reach[1]:g}", "min_range")
        self.channels = (Channel("range", "m", reach=self.reach),)
        self.housing = context.housing(settings.true_pose(), settings.sees)
        self._scene = context.scene.view(settings.sees, settings.visibility_mask)
        fov = math.radians(settings.fov_deg)
        wavelength = self._nominal.speed / self._frequency
        self._beam = Beam(self._scene, settings.layers, self.housing, fov, wavelength, surface)
        farthest, key = 1.25 * self.reach[1], "max_range"
        if settings.detection:
            farthest, key = settings.detection.range, "detection"
        loss = 2 * farthest * self._nominal.absorption
        if loss > _MAX_LOSS:
            cause = f"an echo from {farthest:g} m loses {loss:.0f} dB at this frequency"
            raise setting_error(cause, key)
        self._threshold = self._levels(self._beam.wall(farthest, bool(sea)), self._nominal).max()

    def prepare(self) -> None:
        self._scene.prepare(self.settings.layers)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the distance to the nearest surface in metres, and the echoes for `detect`."""
        time = int(captures.start[0])
        nearest, echoes = self._beam.listen(truth, mount, time)
        X_WS = truth.pose_at(mount, time)
        halfway = X_WS.apply(np.array((min(nearest, self.reach[1]) / 2, 0, 0)))
        assumed_speed = self.settings.speed_of_sound or self._nominal.speed
        return {
            "range": np.array([[nearest]]),
            "echoes": np.array([echoes]),
            "height": halfway[2:],
            "fluid": np.array([(assumed_speed, self._nominal.absorption)]),
        }

    def apply_environment(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        """Replace the nominal speed of sound and absorption by those of the real air or water."""
        sea = self.settings.water
        if sea:
            fluid = self._water(sea, sea.surface - signals["height"][0])
        else:
            state = (truth.environment(name, captures.start).item() for name in _AIR)
            fluid = air(self._frequency, *state)
        return signals | {"fluid": np.array([fluid])}

    def detect(self, signals: Signals, captures: Captures) -> Signals:
        """Return the first loud echo's distance · assumed speed / true speed, or +inf."""
        echoes, fluid = SonarEchoes(*signals["echoes"][0]), Fluid(*signals["fluid"][0].tolist())
        loud = echoes.distance[self._levels(echoes, fluid) >= self._threshold]
        scale = (self.settings.speed_of_sound or fluid.speed) / fluid.speed
        reading = loud[0] * scale if len(loud) else np.inf
        return signals | {"range": np.array([[reading]])}

    def _water(self, sea: WaterSettings, depth: float) -> Fluid:
        depth = min(max(depth, 0), _DEEPEST)
        return water(self._frequency, sea.temperature_c, sea.salinity_ppt, depth)

    def _levels(self, echoes: SonarEchoes, fluid: Fluid) -> Floats:
        """Return the power as each echo arrives, with that of those that still sound."""
        distance = echoes.distance
        total = np.zeros(len(distance) + 1)
        kept = np.exp(distance * (-0.2 * math.log(10) * fluid.absorption))
        np.cumsum(echoes.power * kept, out=total[1:])
        # The lobe smears a wall's one echo over a little distance, which is added to the pulse.
        length = fluid.speed * _PULSE / 2 + 2 * self._beam.lobe**2 * distance
        levels: Floats = total[1:] - total[distance.searchsorted(distance - length)]
        return levels
