"""A base class for sensors that cast a few rays, which spares them the scene's interface."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.core.frames import rotate
from bm_sensors.pipeline.interfaces import RayCasting
from bm_sensors.pipeline.sensor import Sensor, SensorContext
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scene.rays import Hits
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

S = TypeVar("S", bound=SensorSettings)


class RaySensor(Sensor[S], RayCasting):
    """A sensor whose rays meet the visuals of the entities on `layers`, by default of all.

    They pass through its housing, which is the shape that it is mounted inside.
    """

    def __init__(
        self, settings: S, context: SensorContext, layers: Sequence[str] | None = None
    ) -> None:
        super().__init__(settings, context)
        context.scene.check_layers(layers)
        self._layers = layers
        self.housing = context.housing(settings.true_pose())

    def prepare(self) -> None:
        self.context.scene.prepare(self._layers)

    def cast(self, truth: History, mount: Anchor, times: Ints, directions: Floats) -> Hits:
        """Return the first hit of each ray at each time, in arrays of shape (times, rays).

        `directions` are vectors (rays, 3) of any length in the sensor's frame. A miss has an
        infinite `distance`, and `normals` are in the world frame.
        """
        directions = np.asarray(directions) / np.linalg.norm(directions, axis=-1, keepdims=True)
        X_WS = truth.pose(mount, times)
        return self.context.scene.cast_rays(
            truth,
            times,
            X_WS.position[:, None],
            rotate(X_WS.rotation[:, None], directions),
            layers=self._layers,
            exclude=self.housing,
        )
