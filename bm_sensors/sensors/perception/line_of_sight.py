"""A line-of-sight sensor: it tests how much of each of its input's detections can be seen.

    visibility = mean over test points of (1 if the ray is clear, else 0) · scales for the limits

Its strength is the input's times that. It tests everything at each pulse, and a new detection as
soon as the input delivers it, in a capture of its own.
"""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.curves import Curve, Points, unit_curve
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import Pose, unrotate
from bm_sensors.core.random import Lanes
from bm_sensors.core.settings import Layers, Positive, Proportion, Settings
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import EventDriven
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.scene.caster import Exclusions
from bm_sensors.sensors.perception.base import DetectionsMessages, EntityDetector, Renumbering
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor

_NAMED = {"step": [[0, 1], [1, 1]], "linear": [[0, 1], [1, 0]]}


def _named_curve(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value not in _NAMED:
        raise ValueError(f"'{value}' is not step, linear or a list of [share, scale] points")
    return _NAMED[value]


class LimitSettings(Settings):
    """A limit of the field of view."""

    falloff: Annotated[
        Points,
        unit_curve("share of the limit", "scale", 1),
        BeforeValidator(
            _named_curve, json_schema_input_type=Literal["step", "linear"] | list[list[float]]
        ),
    ] = Field(default="step", validate_default=True)
    """How visibility scales up to the limit, or `[share of the limit, scale]` points. 0 beyond."""


class DistanceLimitSettings(LimitSettings):
    """A limit on a test point's distance."""

    max: Positive
    """m."""


class AngleLimitSettings(LimitSettings):
    """A limit on a test point's angle from +x, to either side."""

    max_deg: float = Field(gt=0, le=180)
    """Half of the field of view."""


class LineOfSightSettings(SensorSettings):
    """Channel: `strength`, the input's times the visibility."""

    input: str
    """A `proximity`, `trigger`, `signature` or `line_of_sight` sensor."""
    rays: Annotated[int, Field(ge=1, le=4096)] = 8
    """Random points in the shape of each entity that has no `los_targets`."""
    targets_only: bool = False
    """Ignore entities that have no `los_targets`."""
    layers: Layers | None = None
    """The entity layers that block. By default all."""
    threshold: Proportion = 0.5
    """The least visibility that is detected. 0 takes whatever is visible at all."""
    window: Annotated[int, Field(ge=1, le=1000)] = 1
    """Visibility is the mean of this many tests."""
    distance: DistanceLimitSettings | None = None
    """Scales visibility by distance."""
    horizontal: AngleLimitSettings | None = None
    """Scales it by azimuth."""
    vertical: AngleLimitSettings | None = None
    """Scales it by elevation."""

    def inputs(self) -> dict[str, str]:
        return {"input": self.input}

    @model_validator(mode="after")
    def _rays_are_used(self) -> LineOfSightSettings:
        if self.targets_only and self.given("rays"):
            raise ValueError("with targets_only there are no random points, so rays has no use")
        return self


class _Detections(NamedTuple):
    """One measurement of the input."""

    time: int  # of its delivery
    strengths: Floats  # by entity
    any_new: bool  # whether it has an entity that the one before lacked


class LineOfSight(EntityDetector[LineOfSightSettings], EventDriven):
    """The model of a line-of-sight sensor."""

    color = (0.3, 0.9, 0.3)
    datasheet = Datasheet(
        truth_dependencies=("pose", "entities' poses and shapes", "scene"),
        envelope=("random points fill a sphere or a cylinder, and the box of any other shape",),
    )

    def __init__(self, settings: LineOfSightSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        self._input = context.inputs[settings.input]
        if not isinstance(self._input.sensor, EntityDetector):
            raise setting_error(f"'{settings.input}' does not detect entities", "input")
        context.scene.check_layers(settings.layers)
        if settings.targets_only:
            self.detectable &= self.target_table.has_targets
        else:
            self.datasheet = replace(
                self.datasheet,
                randomness=(f"test points: {settings.rays} in each shape, anew for each test",),
            )
        self._draws = Lanes(context.key.child("points"), self.target_table.members)
        limits = (settings.distance, settings.horizontal, settings.vertical)
        self._falloffs = [limit and Curve(limit.falloff, above=0) for limit in limits]

    def restart(self) -> None:
        count = len(self.detectable)
        self._pending: deque[_Detections] = deque()  # delivered, but after the latest capture
        self._newest = np.full(count, np.nan)  # the input's strengths, as last delivered
        self._strengths = self._newest  # and as at the latest capture
        self._scores = np.zeros((self.settings.window, count))
        self._tests = np.zeros(count, int)  # of each entity since the input found it
        self._drawn = np.zeros(count, int)  # and in all

    def renumber(self, renumbered: Renumbering) -> None:
        self._pending = deque(
            each._replace(strengths=renumbered(each.strengths, np.nan)) for each in self._pending
        )
        self._newest = renumbered(self._newest, np.nan)
        self._strengths = renumbered(self._strengths, np.nan)
        self._scores = renumbered(self._scores, 0)
        self._tests = renumbered(self._tests, 0)
        self._drawn = renumbered(self._drawn, 0)

    def begin_step(self, truth: History, mount: Anchor) -> None:
        """Queue the detections that the input has delivered in this step."""
        for measurement in self._input.latest:
            values = measurement.values
            strengths = np.full(len(self.detectable), np.nan)
            names = self.target_table.names
            rows = names.searchsorted(values["entity"])
            present = names.take(rows, mode="clip") == values["entity"]  # or deleted on the way
            strengths[rows[present]] = values["strength"][present]
            strengths[~self.detectable] = np.nan
            any_new = bool((np.isnan(self._newest) & ~np.isnan(strengths)).any())
            time = measurement.delivery - truth.epoch
            self._pending.append(_Detections(time, strengths, any_new))
            self._newest = strengths

    def next_event(self) -> int | None:
        """Return when the input first delivered an entity that has yet to be tested."""
        return next((time for time, _, new in self._pending if new), None)

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Take over the input's detections up to the capture, and test each of them once."""
        time = int(captures.start[0])
        while self._pending and self._pending[0].time <= time:
            self._strengths = self._pending.popleft().strengths
            lost = np.isnan(self._strengths)
            self._scores[:, lost] = 0
            self._tests[lost] = 0
        return super().sense(truth, mount, captures)

    def find_targets(self, truth: History, mount: Anchor, time: int) -> Signals:
        """Return the input's strengths times this test's visibility, which is also in `seen`."""
        present = ~np.isnan(self._strengths)
        visibility, in_view = self._visibility(truth, truth.pose_at(mount, time), time, present)
        return {
            "strength": np.where(visibility > 0, self._strengths * visibility, np.nan),
            "seen": visibility,
            "in_view": in_view,
        }

    def detect(self, signals: Signals, captures: Captures) -> Signals:
        """Average each entity's visibility over `window` tests, and apply the threshold."""
        window = self.settings.window
        due = ~np.isnan(self._strengths)
        if not captures.scheduled:
            due &= self._tests == 0  # an event tests only the new detections
        tested = np.flatnonzero(due)
        self._scores[self._tests[tested] % window, tested] = signals["seen"][tested]
        self._tests[tested] += 1
        self._drawn[tested] += 1
        tests_in_window = np.minimum(np.maximum(self._tests, 1), window)
        visibility = self._scores.sum(0) / tests_in_window
        seen = (visibility > 0) & (visibility >= self.settings.threshold - 1e-12)
        seen &= signals["in_view"]  # an average must not carry it past the limits
        return {"strength": np.where(seen, self._strengths * visibility, np.nan)[None]}

    def _visibility(
        self, truth: History, X_WS: Pose, time: int, present: Bools
    ) -> tuple[Floats, Bools]:
        """Return each entity's visibility, and whether any of its points is within the limits."""
        points, owners = self._test_points(truth, time, present)
        scale = self._scale(X_WS, points)
        in_view = np.flatnonzero(scale)
        exclude = Exclusions((self.housing,), self.target_table.scene_ids.take(owners[in_view]))
        blocked = self.context.scene.blocked(
            truth, time, X_WS.position, points[in_view], exclude, self.settings.layers
        )
        scale[in_view[blocked]] = 0
        count = len(present)
        total = np.bincount(owners, scale, count)
        points_each = np.bincount(owners, minlength=count)
        any_in_view = np.bincount(owners[in_view], minlength=count) > 0
        return total / np.maximum(points_each, 1), any_in_view

    def _test_points(self, truth: History, time: int, present: Bools) -> tuple[Floats, Ints]:
        """Return the world points to test for the `present` entities, and the entity of each."""
        table, rays = self.target_table, self.settings.rays
        roots = self.roots.at(truth, time)
        # An entity is tested at its `los_targets`, or else at random points or its origin.
        explicit = present[table.target_owners]
        untargeted = present & ~table.has_targets
        dots = np.flatnonzero(untargeted & ~table.solid)
        shapes = np.flatnonzero(untargeted & table.solid)
        targets = self.context.perception.target_points.at(truth, time)
        points = [targets.position[explicit], roots.position[dots]]
        if len(shapes):
            draws = self._draws.uniform(self._drawn[shapes] * 3 * rays, 3 * rays, shapes)
            local = table.points_inside(shapes, draws.T.reshape(-1, rays, 3))
            turned = local @ roots.rotation[shapes].swapaxes(1, 2)
            points.append((roots.position[shapes, None] + turned).reshape(-1, 3))
        owners = (table.target_owners[explicit], dots, shapes.repeat(rays))
        return np.concatenate(points), np.concatenate(owners)

    def _scale(self, X_WS: Pose, points: Floats) -> Floats:
        """Return the factor that the limits of distance and angle put on each point."""
        settings = self.settings
        scale = np.ones(len(points))
        if not any(self._falloffs):
            return scale
        x, y, z = unrotate(X_WS.rotation, points - X_WS.position).T
        by_distance, by_azimuth, by_elevation = self._falloffs
        if by_distance and settings.distance:
            scale *= by_distance(np.sqrt(x * x + y * y + z * z) / settings.distance.max)
        if by_azimuth and settings.horizontal:
            scale *= by_azimuth(np.degrees(np.abs(np.arctan2(y, x))) / settings.horizontal.max_deg)
        if by_elevation and settings.vertical:
            elevation_deg = np.degrees(np.abs(np.arctan2(z, np.hypot(x, y))))
            scale *= by_elevation(elevation_deg / settings.vertical.max_deg)
        return scale


LINE_OF_SIGHT = SensorType(LineOfSightSettings, LineOfSight, DetectionsMessages)
