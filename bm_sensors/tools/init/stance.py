"""Joint positions in which a legged robot stands, if its file gives none.

A joint starts at 0, or at the limit nearest to it. A knee that cannot straighten then puts its
foot ahead of the hip, and the robot tips over before its controller has sent a command.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.formats.description import Robot
from bm_sensors.geometry.links import Joint
from bm_sensors.geometry.primitives import triangulate


class Stance(NamedTuple):
    """The positions of the joints that it bends, and how far that raises the lowest point, m."""

    joints: dict[str, float]
    rise: float


def find_stance(robot: Robot, given: Mapping[str, float]) -> Stance:
    """Half bend each knee that cannot straighten, keeping its foot over where it would be straight.

    A leg with a joint among the `given` start positions stays as the file has it.
    """
    bent: dict[str, float] = {}
    for leg in _limbs(robot):
        if any(map(_cannot_straighten, leg)) and not any(joint.name in given for joint in leg):
            bent |= _bend(robot, leg)
    start = {j.name: float(np.clip(0, *j.limits)) for j in robot.joints if j.limits}
    return Stance(bent, _bottom(robot, start | dict(given) | bent) - _bottom(robot, {}))


def _cannot_straighten(joint: Joint) -> bool:
    return joint.limits is not None and not joint.limits[0] <= 0 <= joint.limits[1]


def _limbs(robot: Robot) -> list[list[Joint]]:
    """The chains of movable joints from the root link to each end, without mimic joints."""
    chains: dict[str, list[Joint]] = {robot.links[0].name: []}
    for joint in robot.joints:
        is_free = joint.kind != "fixed" and not joint.mimic
        chains[joint.child] = [*chains[joint.parent], joint] if is_free else chains[joint.parent]
    inner = {joint.name for chain in chains.values() for joint in chain[:-1]}
    ends = {chain[-1].name: chain for chain in chains.values() if chain}
    return [chain for name, chain in ends.items() if name not in inner]


def _bend(robot: Robot, leg: list[Joint]) -> dict[str, float]:
    from scipy.optimize import least_squares

    knees = {j.name: float(np.mean(j.limits or 0)) for j in leg if _cannot_straighten(j)}
    others = [j for j in leg if j.name not in knees and j.limits and j.limits[0] < j.limits[1]]
    straight = _poses(robot, {})
    links = {leg[-1].child}
    for joint in robot.joints:
        if joint.parent in links:
            links.add(joint.child)
    centres = [
        (straight[link.name] @ shape.pose).position
        for link in robot.links
        for shape in link.collisions
        if link.name in links
    ]
    if not (others and centres):
        return {}
    foot = min(centres, key=lambda centre: centre[2])
    on_last_link = straight[leg[-1].child].inverse().apply(foot)

    def positions(values: Floats) -> dict[str, float]:
        return {joint.name: value for joint, value in zip(others, values, strict=True)} | knees

    def miss(values: Floats) -> Floats:
        moved = _poses(robot, positions(values))[leg[-1].child].apply(on_last_link)
        return np.concatenate((moved[:2] - foot[:2], 1e-3 * values))  # and the least bend

    bounds = np.array([joint.limits for joint in others]).T
    found = least_squares(miss, np.clip(0.01, *bounds), bounds=bounds).x
    limits = {joint.name: joint.limits or (0, 0) for joint in leg}
    return {
        name: float(np.clip(round(value, 3), *limits[name])) + 0.0
        for name, value in positions(found).items()
    }


def _poses(robot: Robot, positions: Mapping[str, float]) -> dict[str, Pose]:
    poses = {robot.links[0].name: IDENTITY}
    for joint in robot.joints:
        X_PC = joint.origin
        if joint.name in positions:
            X_PC = joint.pose_at(positions[joint.name])
        poses[joint.child] = poses[joint.parent] @ X_PC
    return poses


def _bottom(robot: Robot, positions: Mapping[str, float]) -> float:
    """The height of the lowest point of its collision shapes, in the root link."""
    poses = _poses(robot, positions)
    heights = [
        (poses[link.name] @ shape.pose).apply(triangulate(shape.geometry).vertices)[:, 2].min()
        for link in robot.links
        for shape in link.collisions
    ]
    return float(min(heights, default=0.0))
