"""Describes a drive to the compiled closed form, `native/motion/roller.hpp`."""

from __future__ import annotations

import numpy as np

from bm_sensors.core import native
from bm_sensors.core.frames import Pose
from bm_sensors.truth.state import packed_pose
from bm_sensors.world.drive.belief import Belief
from bm_sensors.world.drive.path import TICK_SECONDS
from bm_sensors.world.drive.wheels import drive_frame
from bm_sensors.world.joints import JointModel
from bm_sensors.world.model import Entity

_PERFECT_GRIP = np.stack([np.eye(3)] * 4, 1)


def new_roller(entity: Entity, belief: Belief) -> native.Roller:
    """Return the roller of a drive whose controller has this belief, at rest and without slip."""
    model = belief.model
    wheels = [_wheel(joint, belief) for joint in entity.joints.values() if joint.wheel is not None]
    X_AD = Pose(-np.array((model.axle.real, model.axle.imag, model.ground_level)))
    roller = native.Roller(
        entity.root.anchor.body,
        np.array(wheels),
        belief.response(),
        model.wheelbase if model.pivots else 0.0,
        TICK_SECONDS,
        packed_pose(X_AD @ drive_frame(model.settings).inverse()),
    )
    roller.grip(_PERFECT_GRIP)
    return roller


def _wheel(joint: JointModel, belief: Belief) -> tuple[float, ...]:
    """Return the fields of `Wheel` in `roller.hpp`, for a joint that follows a wheel or a pivot."""
    assert joint.wheel is not None
    model, sizes = belief.model, belief.model.settings.wheels
    wheel = (model.wheels + model.pivots)[joint.wheel]
    if model.pivots:  # a car's wheels roll as their hubs truly move
        hub, radius = wheel.hub, (wheel.steered and sizes.steered_radius) or sizes.radius
    else:
        hub, radius = belief.placed(wheel).hub, belief.signed_radius(wheel)
    link = (joint.column, joint.position, joint.gain)
    is_pivot = joint.wheel >= len(model.wheels)
    return (*link, wheel.steered, is_pivot, hub.real, hub.imag, wheel.roller, radius, 0.0)
