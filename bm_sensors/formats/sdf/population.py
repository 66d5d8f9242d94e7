"""The copies of a model that a `<population>` spreads over a region, as Gazebo Classic does."""

from __future__ import annotations

import math
import zlib
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import unknown
from bm_sensors.core.frames import Pose
from bm_sensors.formats.sdf.shapes import read_pose, read_vector
from bm_sensors.formats.xml.element import Element

_LINES = ("linear-x", "linear-y", "linear-z")
_DISTRIBUTIONS = ("random", "uniform", "grid", *_LINES)
_MAX_COPIES = 10_000
_SAMPLES_PER_COPY = 30
_RELAXATIONS = 15


def populate(population: Element) -> list[Element]:
    """Make the `<model>` elements of a population, named `NAME_clone_0` and so on.

    Random places depend only on the population's name.
    """
    model = population.child("model")
    rest = tuple(child for child in model.children if child.tag != "pose")
    copies = []
    for index, (x, y, z) in enumerate(_positions(population).tolist()):
        pose = Element("pose", {}, f"{x!r} {y!r} {z!r} 0 0 0", (), model.file, model.line)
        attributes = {**model.attributes, "name": f"{model.require('name')}_clone_{index}"}
        copies.append(replace(model, attributes=attributes, children=(pose, *rest)))
    population.accept()
    return copies


def _positions(population: Element) -> Floats:
    distribution = population.child("distribution")
    kind = distribution.text_of("type") or "random"
    if kind not in _DISTRIBUTIONS:
        raise distribution.error(unknown("distribution", kind, _DISTRIBUTIONS))
    X_WP = read_pose(population.find("pose"))
    if kind == "grid":
        offsets, centre = _grid(distribution)
    else:
        offsets, centre = _scattered(population, kind)
    # Gazebo centres the region before it turns it, and so turns it about its corner.
    return Pose(X_WP.position - centre, X_WP.rotation).apply(offsets)


def _count(holder: Element, *tags: str) -> list[int]:
    counts = [int(holder.value(tag, 1)) for tag in tags]
    if min(counts) < 1 or math.prod(counts) > _MAX_COPIES:
        raise holder.error(f"a population has from 1 to {_MAX_COPIES:,} models")
    return counts


def _grid(distribution: Element) -> tuple[Floats, Floats]:
    """Places from the grid's corner, and its centre."""
    rows, columns = _count(distribution, "rows", "cols")
    cells = np.array([(column, row, 0.0) for row in range(rows) for column in range(columns)])
    offsets = cells * read_vector(distribution, "step", (0.5, 0.5, 0))
    return offsets, offsets[-1] / 2


def _scattered(population: Element, kind: str) -> tuple[Floats, Floats]:
    """Places from a box's corner or from the middle of a cylinder's base, and a box's centre."""
    (count,) = _count(population, "model_count")
    generator = np.random.default_rng(zlib.crc32(population.get("name").encode()))
    shares = generator.random((count * _SAMPLES_PER_COPY, 3))
    box = population.find("box")
    if box:
        size = np.array(read_vector(box, "size"))
        samples, centre = shares * size, size / 2
        if kind in _LINES:
            axis = _LINES.index(kind)
            samples = np.tile(centre, (count, 1))
            samples[:, axis] = size[axis] * np.arange(count) / count
    elif population.find("cylinder") and kind not in _LINES:
        cylinder = population.child("cylinder")
        angle = 2 * np.pi * shares[:, 0]
        radius = cylinder.value("radius", 1) * shares[:, 1]
        height = cylinder.value("length", 1) * shares[:, 2]
        samples = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
        centre = np.zeros(3)
    else:
        regions = "a <box>" if kind in _LINES else "a <box> or a <cylinder>"
        raise population.error(f"a {kind} population needs {regions}")
    if kind == "uniform":
        return _cluster_centres(samples, count), centre
    return samples[:count], centre


def _cluster_centres(samples: Floats, count: int) -> Floats:
    """Evenly spread places, by k-means."""
    from scipy.cluster.vq import kmeans2

    centres, _ = kmeans2(samples, samples[:count], iter=_RELAXATIONS, minit="matrix")
    return np.asarray(centres, float)
