"""An entity's `point_cloud`: a map of points, made into a floor and the surfaces on it."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from bm_sensors.core.errors import file_error
from bm_sensors.core.frames import Pose
from bm_sensors.core.settings import Positive, Settings, Vector
from bm_sensors.formats.description import ScannedWorld
from bm_sensors.formats.locate import Locator
from bm_sensors.geometry.links import Link
from bm_sensors.geometry.shapes import Shape

if TYPE_CHECKING:
    from bm_sensors.geometry.reconstruction.surfaces import MapSurfaces

_FAR = 2000.0  # m from its frame's origin, beyond which a map is taken to be georeferenced
_FLOOR_COLOR = (0.45, 0.45, 0.45)
_MIN_FLOOR = 1.0  # m²


class PointCloudSettings(Settings):
    """A point-cloud map in metres, whose frame is the entity's."""

    file: str
    """A PCD file, or a PLY file without faces, as a path or URI."""
    resolution: Annotated[float, Field(ge=0.005, le=100)] | None = None
    """The finest detail that is kept, m. By default 0.05, or more for a sparse or a large map."""
    max_gap: Positive | None = None
    """Between points of one surface, m. By default 0.6, or four times a coarser resolution."""
    up: Literal["z", "y", "-y"] = "z"
    """The file's upward axis. With `y` or `-y`, as LOAM and visual SLAM write, its z becomes x."""
    origin: Vector | None = None
    """The point of the file that lies at the entity's origin, m. By default the file's own
    origin, or for a map more than 2 km from that, as in UTM, the map's middle."""

    def describe(self, name: str, locator: Locator, base: Path) -> ScannedWorld:
        """Read the map, and return its surfaces as one link called `name`."""
        path = locator.resolve(self.file, base)
        status = path.stat()
        given = None if self.origin is None else tuple(self.origin)
        version = (status.st_mtime_ns, status.st_size)
        made, origin = _surfaces(path, version, given, self.up, self.resolution, self.max_gap)
        warnings = []
        if given is None and any(origin):
            warnings.append(f"{path} lies far off, so it is moved as by `origin: {origin}`")
        shapes = [Shape("floor", made.floor, Pose(np.append(made.centre, 0)), _FLOOR_COLOR)]
        if made.structure:
            shapes.append(Shape("structure", made.structure))
        if (made.clearance > 0).mean() * np.prod(made.floor.extent) < _MIN_FLOOR:
            warnings.append(f"{path} shows no free floor, so one is laid under it; is its z up?")
        elif made.is_on_its_side:
            warnings.append(f"{path} is far higher than it is wide; if its y is up, give `up: y`")
        x, y, z = origin
        return ScannedWorld(
            (Link(name, tuple(shapes), tuple(shapes)),),
            files=(path,),
            warnings=tuple(warnings),
            origin=(x, y, z),
            floor=shapes[0].pose.apply(made.floor.vertices).reshape(*made.floor.grid, 3),
            clearance=made.clearance,
        )


@lru_cache(maxsize=1)  # `init` compiles a scenario more than once
def _surfaces(
    path: Path,
    version: object,
    given: tuple[float, ...] | None,
    up: str,
    resolution: float | None,
    max_gap: float | None,
) -> tuple[MapSurfaces, list[float]]:
    """The surfaces of a file in this `version`, and the point of it that is their origin."""
    from bm_sensors.formats.point_clouds.reader import read_point_cloud
    from bm_sensors.geometry.reconstruction.surfaces import reconstruct

    cloud = read_point_cloud(path)
    origin = np.array(given or (0.0, 0.0, 0.0))
    middle = np.median(cloud.points[:: len(cloud.points) // 100_000 + 1], axis=0)
    if given is None and np.abs(middle).max() > _FAR:
        origin = middle.astype(float).round() + 0.0
    points = cloud.points - origin
    if up != "z":
        points = points[:, (2, 0, 1)] * ((1, 1, 1) if up == "y" else (1, -1, -1))
    cloud = cloud._replace(points=points)
    try:
        return reconstruct(cloud, resolution, max_gap), origin.tolist()
    except ValueError as error:
        raise file_error(path, str(error)) from None


def _from_path(value: object) -> object:
    return {"file": value} if isinstance(value, str) else value


PointCloud = Annotated[
    PointCloudSettings, BeforeValidator(_from_path, json_schema_input_type=str | PointCloudSettings)
]
