"""The weight on a drive's wheels and casters, for the contact sensors on them.

Each support with ground beneath it takes a share, the most even one that balances the robot about
its centre of mass. Acceleration shifts no load.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Bools, Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.truth.records import GROUND, Contact
from bm_sensors.world.contacts.ground import Ground, fixed_surfaces
from bm_sensors.world.contacts.shapes import clearance
from bm_sensors.world.contacts.tiles import bounds_of
from bm_sensors.world.drive.model import DriveModel
from bm_sensors.world.inertia import drive_mass, payload
from bm_sensors.world.model import PlacedLink, WorldModel

_CASTER_GAP = 0.01  # metres above the wheels' plane, as a robot tips that far on to a caster
_EVENNESS = 1e-3  # how much even shares count, beside the balance


class Support(NamedTuple):
    """A collision shape that stands on the ground at `place`, in the root link's frame."""

    link: PlacedLink
    collision: str
    place: Floats


def sensed_wheel_loads(
    model: WorldModel, sensed: Collection[str], bodies: Floats
) -> list[WheelLoads]:
    """Return the wheel loads of each drive that has a support among the `sensed` links."""
    owners = {name.partition("/")[0] for name in sensed if "/" in name}
    found = [WheelLoads(model, d, sensed, bodies) for d in model.drives() if d.entity in owners]
    return [loads for loads in found if loads.wanted]


class WheelLoads:
    """One drive's contacts with the ground. `bodies` holds the states at the start."""

    def __init__(
        self, model: WorldModel, drive: DriveModel, sensed: Collection[str], bodies: Floats
    ) -> None:
        entity = model.entities[drive.entity]
        self.entity = drive.entity
        self._root = entity.root
        X_WR = entity.root.anchor.state(bodies).pose
        self._supports = list(_supports(model, drive, X_WR.inverse(), bodies))
        self.wanted = [i for i, each in enumerate(self._supports) if each.link.path in sensed]
        self._places = np.array([each.place for each in self._supports]).reshape(-1, 3)
        # This is as far as a wheel reaches for uneven ground.
        self._travel = clearance(drive.settings.step_height)

        whole = drive_mass(model, entity, payload(model, entity))
        self._mass, self._centre = whole.mass, whole.centre[:2]
        self._shares: dict[bytes, Floats] = {}

        self._surfaces = fixed_surfaces(model)
        self._ground = Ground(self._surfaces, IDENTITY)
        self._on_wall = X_WR.rotation[2, 2] < np.cos(np.radians(drive.settings.max_slope_deg))
        self._floor: Pose | None = None

    def use_floor(self, floor: Pose | None) -> None:
        """Count the drive's implied floor, if it has one, as ground."""
        if floor is self._floor or self._on_wall:
            return
        self._floor, self._ground = floor, Ground(self._surfaces, IDENTITY)
        if floor is not None:
            normal = floor.rotation[:, 2]
            gradient = -complex(*normal[:2] / normal[2])
            self._ground.add_plane(float(floor.position @ normal / normal[2]), gradient)

    def contacts(self, bodies: Floats, gravity: float) -> tuple[Contact, ...]:
        """Return the ground contacts of the sensed supports, given every body's state."""
        X_WR = self._root.anchor.state(bodies).pose
        grounded, normal = self._grounded(X_WR), X_WR.rotation[:, 2]
        if not grounded.any():
            return ()
        key = grounded.tobytes()
        if key not in self._shares:
            shares = np.zeros(len(grounded))
            shares[grounded] = _balance(self._places[grounded, :2] - self._centre)
            self._shares[key] = shares
        forces = self._shares[key] * self._mass * gravity * max(normal[2], 0)
        return tuple(
            Contact(
                link=self._supports[index].link.path,
                collision=self._supports[index].collision,
                other=GROUND,
                point=tuple(X_WR.apply(self._places[index]).tolist()),
                normal=tuple(normal.tolist()),
                depth=0.0,
                force=float(forces[index]),
                impulse=0.0,
            )
            for index in self.wanted
            if grounded[index]
        )

    def _grounded(self, X_WR: Pose) -> Bools:
        if self._on_wall:
            return np.ones(len(self._places), bool)
        x, y, z = X_WR.apply(self._places).T
        centre = complex(*X_WR.position[:2])
        offsets = x + 1j * y - centre
        heights = self._ground.under(centre, offsets, float(abs(offsets).max()) + 0.1)
        grounded: Bools = np.asarray((np.abs(heights - z) <= self._travel).any(0))
        return grounded


def _supports(
    model: WorldModel, drive: DriveModel, X_RW: Pose, bodies: Floats
) -> Iterator[Support]:
    """Yield the driven wheels, and whatever else is small and reaches down to the ground."""
    entity = model.entities[drive.entity]
    wheels = {entity.joints[wheel.joint].joint.child for wheel in drive.wheels}
    for link in entity.links.values():
        X_RL = X_RW @ link.anchor.state(bodies).pose
        boxes = [
            (bounds_of((X_RL @ shape.pose).apply(triangulate(shape.geometry).vertices)), shape.name)
            for shape in link.link.collisions
        ]
        if link.link.name in wheels:
            _, name = min(boxes, key=lambda box: box[0][0, 2], default=(None, ""))
            yield Support(link, name, np.array((*X_RL.position[:2], drive.ground_level)))
            continue
        if len(entity.links) == 1:
            continue  # its shape is the chassis
        for (low, high), name in boxes:
            small = (high - low)[:2].max() <= 0.6 * drive.settings.wheels.separation
            if small and low[2] <= drive.ground_level + _CASTER_GAP:
                yield Support(link, name, np.array((*(low + high)[:2] / 2, drive.ground_level)))


def _balance(arms: Floats) -> Floats:
    """Shares that sum to 1, for supports at `arms` (n, 2) from the centre of mass."""
    from scipy.optimize import nnls

    moments = arms.T / max(float(np.abs(arms).max()), 1e-9)
    terms = np.vstack((np.ones(len(arms)), moments, _EVENNESS * np.eye(len(arms))))
    shares: Floats = nnls(terms, np.eye(len(terms))[0])[0]
    return shares / float(shares.sum())
