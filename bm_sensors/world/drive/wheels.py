"""Ties a drive to the joints of its wheels, and measures the robot that they carry."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.errors import setting_error, under, unknown
from bm_sensors.core.frames import IDENTITY, Pose, rotate
from bm_sensors.geometry.links import Joint, KinematicTree
from bm_sensors.geometry.primitives import triangulate
from bm_sensors.truth.records import STATIC
from bm_sensors.world.drive.model import DriveModel, Wheel
from bm_sensors.world.drive.settings import DriveSettings
from bm_sensors.world.drive.tyre import measure_tyre
from bm_sensors.world.joints import JointModel
from bm_sensors.world.motion.base import Chassis, CompiledMotion, MotionContext, freeze

_Y, _Z = 1, 2


def drive_frame(drive: DriveSettings) -> Pose:
    """Return the pose in the root link of the frame whose x axis is forward."""
    if not drive.forward_deg:
        return IDENTITY
    return Pose.from_rpy(rpy=(0, 0, math.radians(drive.forward_deg)))


def implied_joints(drive: DriveSettings, tree: KinematicTree, from_urdf: bool) -> dict[str, Joint]:
    """Return joints for encoders to tree, if the entity does not describe its wheels."""
    movable = {joint.name for joint in tree.joints if joint.kind != "fixed"}
    # A base that slides in any direction may have three wheels, a ball, or none described.
    # One that has a `scrub` may run on tracks, which have no joints either.
    may_lack_wheels = drive.wheels.left is None and (drive.kind == "omni" or drive.wheels.scrub)
    if (from_urdf or movable) and not (may_lack_wheels and movable.isdisjoint(drive.joints())):
        return {}
    joints = {}
    for name in drive.joints():
        axis = (0, 0, 1) if name in drive.steering_joints() else (0, 1, 0)
        joints[name] = Joint(name, "continuous", tree.links[0].name, "", drive_frame(drive), axis)
    return joints


def compile_drive(drive: DriveSettings, context: MotionContext) -> CompiledMotion:
    """Compile the `drive` motion: tie it to the wheels' joints, and measure the robot."""
    if context.mount.body != STATIC:
        raise setting_error("a drive cannot ride on a moving parent")
    joints = dict(context.joints)
    model = _measure(drive, context, joints)
    chassis = Chassis(context.entity, drive.max_slope_deg, drive.step_height, model.ground_level)
    return CompiledMotion(model, joints, context.mount, chassis=chassis)


def _measure(
    drive: DriveSettings, context: MotionContext, joints: dict[str, JointModel]
) -> DriveModel:
    """Work out a drive's geometry. It changes the entries of wheels and steering in `joints`."""
    tree, start = context.tree, context.mount.offset
    X_RD = drive_frame(drive)
    poses = tree.rest_poses()
    if drive.forward_deg:
        poses = {name: X_RD.inverse() @ pose for name, pose in poses.items()}
    hubs = _tie_joints(drive, poses, joints)
    low, high = tree.derived((_body_bounds, drive.forward_deg), lambda: _body_bounds(tree, poses))
    described = bool(joints[drive.joints()[0]].joint.child)
    steering = [hubs[name] for name in drive.steering_joints()]
    sides = [_in_order(names, hubs, steering) for names in drive.wheel_joints()]
    middle = _in_order(drive.wheels.middle or [], hubs, steering)
    # A bicycle's wheels stand for both sides.
    left, right = (np.array([hubs[name] for name in names or middle]) for names in sides)
    if (left[:, 1] < right[:, 1]).any():
        raise setting_error("the left wheel is to the right of the right wheel", "wheels")
    axles = (left + right) / 2
    if steering:
        centre, front = axles[-1], np.mean(steering, 0)
    else:
        centre, front = axles.mean(0), axles[0]
    x, y, z = centre.tolist()
    axle = complex(x, y)
    ground_level = z - drive.wheels.radius if described else low[2]

    wheelbase = _wheelbase(drive, float(front[0] - axles[-1, 0]), described)
    pivots = _pivots(drive, hubs, wheelbase)
    if pivots:
        wheels = _car_wheels(drive, sides, middle, pivots)
    else:
        wheels = _wheels(drive, sides, wheelbase)
    for index, wheel in enumerate(wheels + pivots):
        joints[wheel.joint] = replace(joints[wheel.joint], wheel=index)
    return DriveModel(
        entity=context.entity,
        settings=drive,
        start=freeze(start @ X_RD if drive.forward_deg else start),
        axle=axle,
        ground_level=ground_level,
        wheels=wheels,
        pivots=pivots,
        wheelbase=wheelbase,
        max_steering=_max_steering(drive, pivots, joints),
        outline=(complex(*low[:2]) - axle, complex(*high[:2]) - axle),
        height=high[2] - ground_level,
        track=_track(tree, poses, [joints[names[-1]].joint for names in sides if names]),
        mass=context.mass or sum(link.mass for link in tree.links) or 1.0,
    )


def steering_within(joint: Joint, hub: complex) -> float:
    """Return the largest steering angle at which the joint at `hub` keeps its limits.

    The angle is that of a wheel midway between the two steered ones.
    """
    limit = min(map(abs, joint.limits or (0,)))
    if not 0 < limit < math.pi / 2:
        return math.inf
    length = abs(hub.real)
    return math.atan(length / (length / math.tan(limit) + abs(hub.imag)))


def _in_order(names: list[str], hubs: dict[str, Floats], steering: list[Floats]) -> list[str]:
    """Sort wheels from front to rear, or on a steered base, from the steering to the fixed axle."""
    if steering:
        return sorted(names, key=lambda name: abs(hubs[name][0] - steering[0][0]))
    return sorted(names, key=lambda name: -hubs[name][0])


def _tie_joints(
    drive: DriveSettings, poses: dict[str, Pose], joints: dict[str, JointModel]
) -> dict[str, Floats]:
    """Give each joint the sign of its axis, and return where each is in the drive frame."""
    left, right = drive.wheel_joints()
    rolling = {"left": left, "right": right, "middle": drive.wheels.middle or []}
    wanted = [(("wheels", side), name, _Y) for side, names in rolling.items() for name in names]
    steered = ("middle",) if drive.steering.middle else ("left", "right")
    for side, name in zip(steered, drive.steering_joints(), strict=False):
        wanted.append((("steering", side), name, _Z))
    hubs = {}
    for key, name, axis in wanted:
        with under(*key):
            if name not in joints:
                raise setting_error(unknown("movable joint", name, joints))
            joint = joints[name].joint
            hub = poses[joint.parent] @ joint.origin
            direction = rotate(hub.rotation, np.array(joint.axis))
            along = float(direction[axis])
            if joint.kind == "prismatic" or joint.mimic or abs(along) < 0.9:
                cause = f"'{name}' does not turn freely about the robot's {'xyz'[axis]} axis"
                if axis == _Y and abs(direction[0]) > 0.9:
                    cause += "; if the robot's forward is not its x axis, give forward_deg"
                raise setting_error(cause)
        joints[name] = replace(joints[name], position=0.0, gain=math.copysign(1, along))
        hubs[name] = hub.position
    return hubs


def _body_bounds(tree: KinematicTree, poses: dict[str, Pose]) -> tuple[list[float], list[float]]:
    """The box of its collision shapes in the drive frame, or else the root's origin."""
    parts = [
        (poses[link.name] @ shape.pose).apply(triangulate(shape.geometry).vertices)
        for link in tree.links
        for shape in link.collisions
    ]
    vertices = np.vstack(parts) if parts else np.zeros((1, 3))
    return vertices.min(0).tolist(), vertices.max(0).tolist()


def _track(tree: KinematicTree, poses: dict[str, Pose], pair: list[Joint]) -> float:
    """How far apart a left and a right tyre are, or 0 if the description has no such pair."""
    if not (pair and pair[0].child):
        return 0.0
    left, right = (poses[joint.child].apply(measure_tyre(tree, joint).centre) for joint in pair)
    return float(left[1] - right[1])


def _wheelbase(drive: DriveSettings, measured: float, described: bool) -> float:
    if drive.kind == "ackermann" and described and abs(measured) < 1e-3:
        cause = "no wheel lies behind the steering joints; name the rear wheels, or [FRONT, REAR]"
        raise setting_error(cause, "wheels")
    if drive.kind == "ackermann" and not (described or drive.wheels.wheelbase):
        raise setting_error(
            "without a robot description, the key 'wheelbase' is required", "wheels"
        )
    length = drive.wheels.wheelbase or abs(measured) or drive.wheels.separation
    return -length if measured < 0 else length


def _pivots(drive: DriveSettings, hubs: dict[str, Floats], wheelbase: float) -> tuple[Wheel, ...]:
    names = drive.steering_joints()
    if len(names) < 2:
        return tuple(Wheel(name, complex(wheelbase, 0)) for name in names)
    left, right = names
    apart = float(hubs[left][1] - hubs[right][1]) or drive.wheels.separation
    if apart < 0:
        raise setting_error("the left joint is to the right of the right joint", "steering")
    return Wheel(left, complex(wheelbase, apart / 2)), Wheel(right, complex(wheelbase, -apart / 2))


def _wheels(drive: DriveSettings, sides: list[list[str]], wheelbase: float) -> tuple[Wheel, ...]:
    wheels = []
    for sign, names in zip((1, -1), sides, strict=True):
        across = sign * drive.wheels.separation / 2
        places = np.linspace(0.5, -0.5, len(names)).tolist() if len(names) > 1 else [0.0]
        for name, place in zip(names, places, strict=True):
            roller = -math.copysign(1, place * across) if drive.kind == "omni" else 0.0
            wheels.append(Wheel(name, complex(place * wheelbase, across), roller))
    return tuple(wheels)


def _car_wheels(
    drive: DriveSettings, sides: list[list[str]], middle: list[str], pivots: tuple[Wheel, ...]
) -> tuple[Wheel, ...]:
    """The last of each side is on the fixed axle. So is the last middle one of a bicycle."""
    half = drive.wheels.separation / 2
    rows = [(sides[0], pivots[0], half), (sides[1], pivots[-1], -half)]
    if not sides[0]:
        rows, middle = [(middle, pivots[0], 0.0)], []
    wheels = []
    for names, pivot, across in rows:
        wheels += [Wheel(name, pivot.hub, steered=True) for name in names[:-1]]
        wheels.append(Wheel(names[-1], complex(0, across)))
    return (*wheels, *(Wheel(name, pivots[0].hub, steered=True) for name in middle))


def _max_steering(
    drive: DriveSettings, pivots: tuple[Wheel, ...], joints: dict[str, JointModel]
) -> float:
    """Return the steering limit. The default yields to the inner wheel's joint limits."""
    limit = drive.steering.max_angle
    if drive.steering.given("max_angle"):
        return limit
    for pivot in pivots:
        limit = min(limit, steering_within(joints[pivot.joint].joint, pivot.hub))
    return limit
