"""From a point-cloud map, with z up, to a floor and a mesh of all that stands on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.geometry.appearance import WHITE, Material, material_mesh, srgb_to_linear
from bm_sensors.geometry.heightmap import Heightmap, PaintedHeightmap, grid_triangles
from bm_sensors.geometry.reconstruction.cloud import REACH, Cloud, thinned
from bm_sensors.geometry.reconstruction.floor import Floor
from bm_sensors.geometry.reconstruction.patches import NEIGHBOURS, Patches, are_supported, blocks
from bm_sensors.geometry.reconstruction.shell import Cubes
from bm_sensors.geometry.shapes import Mesh

_FINEST = 0.05  # m
_USUAL_POINTS = 500_000  # at most, after thinning to the default resolution
_MAX_POINTS = 3_000_000
_MIN_GAP, _GAP_CUBES = 0.6, 4  # the default `max_gap`, in m and in cubes
_MAX_GAP_CUBES = 40
_SAMPLE_SPACING = 0.75  # of a cube; any more, and samples could miss one
_THINNER = 2.5  # times the resolution, at which wide gaps are sought
_HEADROOM = 1.8  # m, below which something is in a robot's way
_SUNK = 0.01  # m, how far below the floor what stands on it reaches


@dataclass(frozen=True)
class MapSurfaces:
    """What a map has become. `floor` is centred on `centre`, x and y, and `structure` is not.

    `clearance` has, for each vertex of the floor, the distance to the nearest obstacle in metres,
    or 0 where the cloud has no floor.
    """

    floor: Heightmap
    centre: Floats
    structure: Mesh | None
    clearance: Floats
    is_on_its_side: bool  # whether it seems that its y axis is the vertical one


def reconstruct(cloud: Cloud, resolution: float | None, max_gap: float | None) -> MapSurfaces:
    """Make the surfaces of a cloud near the origin, or raise ValueError with the reason."""
    cloud, resolution = _at_resolution(cloud, resolution)
    max_gap = max_gap or min(max(_MIN_GAP, _GAP_CUBES * resolution), _MAX_GAP_CUBES * resolution)
    if max_gap > _MAX_GAP_CUBES * resolution:
        raise ValueError(f"max_gap is over {_MAX_GAP_CUBES} times the resolution, {resolution:g} m")
    cloud = _chosen(cloud, are_supported(cloud.points, max_gap))
    if len(cloud.points) <= NEIGHBOURS:
        raise ValueError(
            f"too few of its points lie within {max_gap:g} m of others to make a surface at a "
            f"resolution of {resolution:g} m; a map must be in metres"
        )
    patches = Patches(cloud.points)
    floor = Floor(patches.points, patches.normals, resolution)
    above = floor.height_over(patches.points)
    # Drift leaves a second floor just above the first.
    is_level = np.abs(patches.normals[:, 2]) > 0.9
    stands = above > floor.tolerance * np.where(is_level, 2, 1)
    structure = None
    if stands.any():
        structure = _structure(cloud, patches, np.flatnonzero(stands), floor, resolution, max_gap)
    blocked = floor.count(floor.cells_of(patches.points[stands & (above < _HEADROOM)])) > 0
    if structure:
        low = structure.vertices[floor.height_over(structure.vertices) < _HEADROOM]
        blocked |= floor.count(floor.cells_of(low)) > 0
    blocked[[0, -1]] = blocked[:, [0, -1]] = True
    seen = ndimage.binary_closing(floor.seen, iterations=2) | floor.seen
    clearance = (ndimage.distance_transform_edt(~blocked) - 1).clip(0) * floor.cell * seen
    terrain = _terrain(floor, _chosen(cloud, np.abs(above) < floor.tolerance))
    centre = floor.corner + (np.array(floor.shape[::-1]) - 1) * floor.cell / 2
    _, width, height = np.ptp(np.percentile(cloud.points, (2, 98), axis=0), axis=0)
    return MapSurfaces(terrain, centre, structure, clearance, bool(height > 2 * width + 3))


def _chosen(cloud: Cloud, kept: Bools) -> Cloud:
    return Cloud(cloud.points[kept], None if cloud.colors is None else cloud.colors[kept])


def _at_resolution(cloud: Cloud, wanted: float | None) -> tuple[Cloud, float]:
    """By default, the finest that the cloud's spacing supports and that is quick to work with."""
    size = wanted or _FINEST
    is_near = np.abs(cloud.points).max(1) < (REACH - _MAX_GAP_CUBES) * size
    if is_near.mean() < 0.99:
        raise ValueError(
            f"it reaches more than {REACH * size:,.0f} m from its origin; a map must be in metres, "
            "and a larger one needs a coarser resolution"
        )
    cloud = finest = thinned(cloud if is_near.all() else _chosen(cloud, is_near), size)
    if wanted and len(cloud.points) > _MAX_POINTS:
        raise ValueError(f"it fills more than {_MAX_POINTS:,} cubes; give a coarser resolution")
    while not wanted and len(cloud.points) > NEIGHBOURS:
        excess = np.sqrt(len(cloud.points) / _USUAL_POINTS)
        if excess <= 1:
            some = cloud.points[:: len(cloud.points) // 2000 + 1]
            spacing = KDTree(cloud.points, balanced_tree=False).query(some, 4)[0][:, 3]
            excess = np.median(spacing) / size / 1.5
        if excess <= 1:
            break
        size = float(f"{size * max(excess, 1.2):.2g}")
        cloud = thinned(finest, size)
    return cloud, size


def _structure(
    cloud: Cloud, patches: Patches, standing: Ints, floor: Floor, size: float, max_gap: float
) -> Mesh:
    cubes = Cubes(size)
    cubes.add(patches.points[standing], standing)

    def fill(level: Patches, triangles: Ints, first_source: int) -> None:
        points, sources = level.samples(triangles, _SAMPLE_SPACING * size)
        is_above = floor.height_over(points) > floor.tolerance
        cubes.add(points[is_above], sources[is_above] + first_source)

    for block in blocks(len(standing)):
        fill(patches, patches.fans(standing[block], max_gap), 0)
    # A LiDAR draws dense lines far apart, and only a thinner cloud has neighbours across those.
    normals, colors = patches.normals, cloud.colors
    thin = thinned(Cloud(patches.points, colors), _THINNER * size)
    if len(thin.points) > NEIGHBOURS and 2 * _THINNER * size < max_gap:
        coarse = Patches(thin.points)
        centres = np.flatnonzero(floor.height_over(coarse.points) > floor.tolerance)
        for block in blocks(len(centres)):
            fill(coarse, coarse.bridges(centres[block], _THINNER * size, max_gap), len(normals))
        normals = np.concatenate((normals, coarse.normals))
        if colors is not None and thin.colors is not None:
            colors = np.concatenate((colors, thin.colors))
    vertices, triangles, sources = cubes.shell(normals)
    # What counts as floor was taken from the foot of each wall, so that is drawn down again.
    above = floor.height_over(vertices)
    is_foot = above < floor.tolerance + size
    vertices[is_foot, 2] -= above[is_foot] + _SUNK
    if colors is None:
        return Mesh(vertices, triangles)
    colors = srgb_to_linear(colors / 255).astype(np.float32)[sources, None]
    return material_mesh(vertices, triangles, colors=colors.repeat(3, 1))


def _terrain(floor: Floor, on_it: Cloud) -> Heightmap:
    rows, columns = floor.shape
    x, y = ((np.arange(count) - (count - 1) / 2) * floor.cell for count in (columns, rows))
    vertices = np.stack((*np.meshgrid(x, y), floor.heights), -1).reshape(-1, 3)
    triangles = grid_triangles(rows, columns)
    if on_it.colors is None:
        return Heightmap(vertices, triangles, grid=floor.shape)
    cells = floor.cells_of(on_it.points)
    levels = np.stack([floor.averaged(cells, plane).ravel() for plane in on_it.colors.T], -1)
    colors = srgb_to_linear(levels / 255).astype(np.float32)[triangles]
    return PaintedHeightmap(
        vertices, triangles, materials=(Material(WHITE),), colors=colors, grid=floor.shape
    )
