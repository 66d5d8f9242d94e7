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
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, SensorContext, Signals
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


class Sonar(Sensor[SonarSettings], RayCasting):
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
        self.reach = (settings.min_range, settings.max_range or (100.0 if sea else 4.0))
        if self.reach[0] >= self.reach[1]:
            raise setting_error(f"must be below max_range, {self.reach[1]:g}", "min_range")
        self.channels = (Channel("range", "m", reach=self.reach),)
        self.housing = context.housing(settings.true_pose(), settings.sees)
        self._scene = context.scene.view(settings.sees, settings.visibility_mask)
        self.datasheet = replace(self.datasheet, weather_dependencies=() if sea else _AIR)
        self._frequency = settings.frequency_hz or (200e3 if sea else 40e3)
        self._nominal = self._water(sea, 0) if sea else air(self._frequency, *_ROOM)
        fov, wavelength = math.radians(settings.fov_deg), self._nominal.speed / self._frequency
        surface = sea.surface if sea else None
        self._beam = Beam(self._scene, settings.layers, self.housing, fov, wavelength, surface)
        farthest = settings.detection.range if settings.detection else 1.25 * self.reach[1]
        if (loss := 2 * farthest * self._nominal.absorption) > _MAX_LOSS:
            cause = f"an echo from {farthest:g} m loses {loss:.0f} dB at this frequency"
            raise setting_error(cause, "detection" if settings.detection else "max_range")
        self._threshold = self._levels(self._beam.wall(farthest, bool(sea)), self._nominal).max()

    def prepare(self) -> None:
        self._scene.prepare(self.settings.layers)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        time = int(captures.start[0])
        nearest, echoes = self._beam.listen(truth, mount, time)
        X_WS = truth.pose_at(mount, time)
        halfway = X_WS.apply(np.array((min(nearest, self.reach[1]) / 2, 0, 0)))
        return {
            "range": np.array([[nearest]]),
            "echoes": np.array([echoes]),
            "height": halfway[2:],
            "fluid": np.array(
                [(self.settings.speed_of_sound or self._nominal[0], self._nominal[1])]
            ),
        }

    def apply_environment(self, signals: Signals, truth: History, captures: Captures) -> Signals:
        if sea := self.settings.water:
            fluid = self._water(sea, sea.surface - signals["height"][0])
        else:
            state = (truth.environment(name, captures.start)[0] for name in _AIR)
            fluid = air(self._frequency, *state)
        return signals | {"fluid": np.array([fluid])}

    def detect(self, signals: Signals, captures: Captures) -> Signals:
        echoes, fluid = SonarEchoes(*signals["echoes"][0]), Fluid(*signals["fluid"][0])
        loud = echoes.distance[self._levels(echoes, fluid) >= self._threshold]
        scale = (self.settings.speed_of_sound or fluid.speed) / fluid.speed
        return signals | {"range": np.array([[loud[0] * scale if len(loud) else np.inf]])}

    def outputs(self) -> tuple[Output, ...]:
        return (Output("range", "m", "float64", ()),)

    def values(self, signals: Signals, captures: Captures) -> Signals:
        return {"range": signals["range"][:, 0]}

    def _water(self, sea: WaterSettings, depth: float) -> Fluid:
        depth = min(max(depth, 0), _DEEPEST)
        return water(self._frequency, sea.temperature_c, sea.salinity_ppt, depth)

    def _levels(self, echoes: SonarEchoes, fluid: Fluid) -> Floats:
        """The power as each echo arrives, with those that still sound."""
        distance = echoes.distance
        total = np.append(0, (echoes.power * 10 ** (-0.2 * fluid.absorption * distance)).cumsum())
        # The lobe smears a wall's one echo over a little distance, which is added to the pulse.
        length = fluid.speed * _PULSE / 2 + 2 * self._beam.lobe**2 * distance
        levels: Floats = total[1:] - total[distance.searchsorted(distance - length)]
        return levels
