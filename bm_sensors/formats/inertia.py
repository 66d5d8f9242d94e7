"""The inertia of a link, which URDF and SDF spell differently but define alike."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bm_sensors.core.frames import Pose
from bm_sensors.geometry.links import Inertia


def read_inertia(X_LI: Pose, entry: Callable[[str], float]) -> Inertia:
    """`entry` gives `ixx`, `ixy` and the rest, about the origin and axes of the frame I."""
    tensor = [[entry("i" + min(a, b) + max(a, b)) for b in "xyz"] for a in "xyz"]
    return moved(Inertia(np.zeros(3), np.array(tensor, dtype=float)), X_LI)


def moved(inertia: Inertia, X_AB: Pose) -> Inertia:
    """An inertia that was given in frame B, in frame A."""
    R = X_AB.rotation
    return Inertia(X_AB.apply(inertia.centre), R @ inertia.tensor @ R.T)
