"""A tactile array: the normal load on each cell of a flat pad that faces +z.

Rigid contact gives a few points for each thing that touches. Their load is spread over the polygon
that they span, sloping so that its centre of pressure stays, and blurred as a soft skin would.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated

import numpy as np
from pydantic import Field

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Positive
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.messages.builder import MessageBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.pipeline.datasheet import Datasheet
from bm_sensors.pipeline.interfaces import ContactSensing
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.pipeline.sampling import Captures
from bm_sensors.pipeline.sensor import Channel, Output, Sensor, SensorContext, Signals
from bm_sensors.pipeline.settings import SensorSettings
from bm_sensors.sensors.registry import SensorType
from bm_sensors.truth.history import History
from bm_sensors.truth.records import Anchor, Contact
from bm_sensors.world.contacts.ground import upward
from bm_sensors.world.model import PlacedLink

_FINEST = 64  # points along a side of the pad, at least, at which pressure is evaluated


class TactileSettings(SensorSettings):
    """Channel: `force` (N on each cell). Columns run along +x and rows along +y."""

    size: Annotated[list[Positive], Field(min_length=2, max_length=2)]
    """Of the pad along x and y, centred on the sensor, m."""
    columns: int = Field(ge=1, le=256)
    """Cells along x."""
    rows: int = Field(ge=1, le=256)
    """Cells along y."""
    spread: Positive | None = None
    """How far the skin spreads a point's load, as a standard deviation, m. By default ¼ cell."""
    thickness: Positive = 0.02
    """Contacts within this distance of the pad's plane press on it, m."""


class Tactile(Sensor[TactileSettings], ContactSensing):
    """A tactile array, whose channel is an image of the normal load on each cell."""

    largest_block = 16
    datasheet = Datasheet(
        truth_dependencies=("pose", "contacts"),
        envelope=(
            "normal loads on a flat pad, with no shear, hysteresis or creep",
            "pressure is linear over each contact patch; the skin does not deform",
        ),
    )

    def __init__(self, settings: TactileSettings, context: SensorContext) -> None:
        super().__init__(settings, context)
        body = context.link.anchor.body
        rigid = [link for link in context.entity.links.values() if link.anchor.body == body]
        self._links = {link.path for link in rigid if link.link.collisions}
        if not self._links:
            raise setting_error(f"'{settings.parent}' has no collision geometry", "parent")
        self.contacts_of = (context.entity.name,)
        self._shape = (settings.rows, settings.columns)
        self.channels = (Channel("force", "N", rays=settings.rows * settings.columns),)
        self._half = np.array(settings.size) / 2
        cell = min(settings.size[0] / settings.columns, settings.size[1] / settings.rows)
        self._spread = settings.spread or cell / 4
        counts = [n * math.ceil(_FINEST / n) for n in (settings.columns, settings.rows)]
        x = _centres(counts[0], self._half[0])
        y = _centres(counts[1], self._half[1])
        self._points = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
        self._blocks = (settings.rows, counts[1] // settings.rows, settings.columns, -1)
        if not self._is_on_a_surface(rigid, context.link.anchor.offset @ settings.pose.resolve()):
            cause = f"no collision surface within {settings.thickness:g} m of the pad faces its +z"
            self.warnings = (f"{cause}, so it feels nothing; give it the pose of one",)

    def _is_on_a_surface(self, links: list[PlacedLink], X_BS: Pose) -> bool:
        reach = np.array((*self._half, self.settings.thickness))
        for link in links:
            for shape in link.link.collisions:
                mesh, X_SM = triangulate(shape.geometry), X_BS.inverse() @ link.anchor.offset
                corners = (X_SM @ shape.pose).apply(mesh.vertices)[mesh.triangles]
                near = ((corners.min(1) <= reach) & (corners.max(1) >= -reach)).all(1)
                if (upward(corners[near]) > 0.5).any():
                    return True
        return False

    def sense(self, truth: History, mount: Anchor, captures: Captures) -> Signals:
        """Return the normal load on each cell, in N. An impact adds impulse / period."""
        images = []
        for time in captures.instants().tolist():
            loads = ((c, c.force) for c in truth.segments(time, time)[0].contacts)
            images.append(self._image(loads, truth.pose_at(mount, time)))
        force = captures.mean(np.array(images))
        for segment in truth.segments(captures.previous_end, int(captures.end[-1])):
            if segment.impact and segment.start >= captures.previous_end:
                loads = ((c, c.impulse / captures.period) for c in segment.contacts)
                pose = mount.state(segment.bodies[0]).pose
                force[captures.first_after(segment.start)] += self._image(loads, pose)
        return {"force": force}

    def outputs(self) -> tuple[Output, ...]:
        return (Output("force", "N", "float64", self._shape),)

    def values(self, signals: Signals, captures: Captures) -> Signals:
        return {"force": signals["force"].reshape(-1, *self._shape)}

    def _image(self, loads: Iterable[tuple[Contact, float]], X_WS: Pose) -> Floats:
        patches = defaultdict(list)
        for contact, load in loads:
            if contact.link in self._links:
                x, y, z = (contact.point - X_WS.position) @ X_WS.rotation
                is_near = abs(z) <= self.settings.thickness
                if is_near and X_WS.rotation[:, 2] @ contact.normal < -0.5:  # it presses along −z
                    patches[contact.other].append((x, y, load))
        pressure = np.zeros(len(self._points))
        for patch in map(np.array, patches.values()):
            if patch[:, 2].any():
                pressure += self._spread_out(patch[:, :2], patch[:, 2])
        cells: Floats = pressure.reshape(self._blocks).sum((1, 3)).ravel()
        return cells

    def _spread_out(self, corners: Floats, loads: Floats) -> Floats:
        """Return each point's share of the load. What presses beside the pad is left out."""
        distance, area = _distance_to_hull(self._points, corners)
        on_pad = (np.abs(corners) <= self._half + self._spread).all(1)
        if not on_pad.all() and area > self._spread**2:
            each = 4 * self._half.prod() / len(distance)
            return np.where(distance == 0, loads.sum() * each / area, 0.0)
        load = loads[on_pad].sum()
        if not load:
            return np.zeros(len(distance))
        squared = (distance / self._spread) ** 2
        weights = np.exp((squared.min() - squared) / 2)
        weights /= weights.sum()
        offsets = self._points - weights @ self._points
        aside = loads[on_pad] @ corners[on_pad] / load - weights @ self._points
        moments = (offsets.T * weights) @ offsets + np.eye(2) * 1e-4 * self._spread**2
        weights *= np.maximum(1 + offsets @ np.linalg.solve(moments, aside), 0)
        shares: Floats = weights * (load / weights.sum())
        return shares


def _centres(count: int, half: float) -> Floats:
    """Return the centres of `count` equal parts of the span from −`half` to `half`."""
    return ((np.arange(count) + 0.5) * 2 / count - 1) * half


def _distance_to_hull(points: Floats, corners: Floats) -> tuple[Floats, float]:
    """Return each point's distance to the convex hull of `corners`, and the hull's area."""
    from scipy.spatial import ConvexHull

    # Giving each corner a tiny size makes a polygon of a line or a point.
    grown = (corners[:, None] + 1e-7 * np.array(((1, 0), (-1, 1), (-1, -1)))).reshape(-1, 2)
    hull = ConvexHull(grown)
    starts = grown[hull.vertices]
    edges, offsets = np.roll(starts, -1, 0) - starts, points[:, None] - starts
    along = np.clip((offsets * edges).sum(2) / (edges * edges).sum(1), 0, 1)
    distance = np.sqrt(((offsets - along[..., None] * edges) ** 2).sum(2).min(1))
    inside = (points @ hull.equations[:, :2].T + hull.equations[:, 2] <= 0).all(1)
    return np.where(inside, 0.0, distance), float(hull.volume)


class TactileMessages(MessageBuilder[Tactile]):
    """Builds a `sensor_msgs/Image` of newtons, as 32-bit floats."""

    message_type = "sensor_msgs/msg/Image"

    def __init__(self, sensor: Tactile, codec: Codec) -> None:
        super().__init__(sensor, codec)
        self.size = 4 * sensor.settings.rows * sensor.settings.columns

    def build(self, header: Message, measurement: Measurement) -> Message:
        cells = measurement.values["force"].astype("<f4")
        rows, columns = cells.shape
        data = cells.ravel().view(np.uint8)
        return self.codec.types[self.message_type](
            header, rows, columns, "32FC1", 0, 4 * columns, data
        )


TACTILE = SensorType(TactileSettings, Tactile, TactileMessages)
