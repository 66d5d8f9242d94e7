"""Compares an estimated pose with the true one.

The estimate gives X_EB, the entity's root B in its own frame E. With X_WE from the alignment, the
error at each of its stamps is that between X_WE · X_EB and the interpolated true X_WB.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bm_sensors.core.arrays import Bools, Floats, Ints
from bm_sensors.core.errors import setting_error
from bm_sensors.core.frames import IDENTITY, WORLD, Pose, rotation_about
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.recording.poses import POSE_TYPES
from bm_sensors.scenario.evaluation_settings import EstimateSettings
from bm_sensors.scenario.frames import tf_topic
from bm_sensors.tools.evaluate.recorded_run import RecordedRun
from bm_sensors.tools.evaluate.stretch import Stretch
from bm_sensors.truth.pose_series import PoseSeries

Finding = tuple[str, bool, str]  # a check's name, whether it passed, and why


class _UnusableError(Exception):
    """The software under test gave nothing that can be compared."""


def check_estimate(
    settings: EstimateSettings,
    truth: PoseSeries,
    root: str,
    tree: str,
    run: RecordedRun,
    stretch: Stretch,
) -> Iterator[Finding]:
    """Yield whether an estimate was published, and then a finding for each of its limits.

    `truth` is the true path of the entity's root frame, whose name is `root` in the tf `tree`.
    """
    name = settings.topic or f"tf from {settings.frame}"
    if settings.settle is not None:
        stretch = replace(stretch, settle=nanoseconds(settings.settle))
    if stretch.settled >= stretch.end:
        yield f"{name} is published", False, stretch.unsettled()
        return
    try:
        read = _from_topic if settings.topic else _from_tf
        estimate, frame, updates = read(settings, root, tree, run, stretch)
    except _UnusableError as cause:
        yield f"{name} is published", False, str(cause)
        return
    gaps = np.diff([stretch.settled, *updates, stretch.end]) / SECOND
    after = stretch.seconds(stretch.settled) + gaps[: gaps.argmax()].sum()
    finding = (
        f"the longest gap is {gaps.max():.3f} s, from {after:.2f} s; limit {settings.max_gap:g}"
    )
    align = settings.align or ("world" if frame == WORLD else "start")
    if not _can_be_wrong(estimate, align, stretch):
        yield f"{name} is published", False, f"its one pose shows no error with align: {align}"
        return
    yield f"{name} is published", bool(gaps.max() <= settings.max_gap), finding

    start = truth.at(np.array([stretch.start]), stretch.episode.step)[0]
    true, estimated = truth.at(estimate.stamps, stretch.episode.step), estimate.poses
    if settings.planar:
        start, true, estimated = map(_planar, (start, true, estimated))
    if align == "fit":
        X_WE = _fit(estimated, true)
    elif align == "start":
        X_WE = start
    else:
        X_WE = IDENTITY
    error = true.inverse() @ (X_WE @ estimated)
    distance = np.linalg.norm(error.position, axis=1)
    angle = np.degrees(Rotation.from_matrix(error.rotation).magnitude())

    def worst(values: Floats, unit: str) -> tuple[float, str]:
        time = stretch.seconds(estimate.stamps[values.argmax()])
        return float(values.max()), f"{unit} at {time:.2f} s"

    rmse = float(np.sqrt(np.mean(distance**2))), f" m over {len(distance)} poses"
    for key, limit, (value, words) in (
        ("max_rmse", settings.max_rmse, rmse),
        ("max_error", settings.max_error, worst(distance, " m")),
        ("max_angle_deg", settings.max_angle_deg, worst(angle, "°")),
    ):
        if limit is not None:
            finding = f"{value:.4f}{words}, with align: {align}; limit {limit:g}"
            yield f"{name} {key}", value <= limit, finding


def _can_be_wrong(estimate: PoseSeries, align: str, stretch: Stretch) -> bool:
    """A single pose is right by definition if the alignment is taken from it."""
    if len(estimate.stamps) > 1 or align == "world":
        return True
    return align == "start" and bool(estimate.stamps[0] > stretch.start + stretch.episode.step)


def _from_topic(
    settings: EstimateSettings, root: str, tree: str, run: RecordedRun, stretch: Stretch
) -> tuple[PoseSeries, str, Ints]:
    """Return the root's estimated poses, their frame, and the stamps of the estimate's updates."""
    topic = "/" + (settings.topic or "").removeprefix("/")
    if topic not in run.topic_types:
        cause = f"the recording has no message on {topic}"
        others = sorted(name for name, kind in run.topic_types.items() if kind in POSE_TYPES)
        if others:
            cause += f", but has poses on {', '.join(others)}"
        raise _UnusableError(f"{cause}; see run --record-topic")
    if topic not in run.estimates:
        known = ", ".join(kind.rpartition("/")[2] for kind in POSE_TYPES)
        raise setting_error(f"{topic} is {run.topic_types[topic]}, not one of {known}", "topic")
    log = run.estimates[topic]
    frame, named = log.frames_at(stretch.end)
    child = settings.child_frame or named or root
    X_BC = run.transforms[tree].fixed(root, child, stretch.end)
    if X_BC is None:
        cause = f"/tf_static does not fix '{child}' to '{root}'; name a frame that it does"
        raise setting_error(cause, "child_frame")
    poses = _during(log.poses(), stretch)
    rows = _settled_rows(poses.stamps, stretch, [])
    return PoseSeries(poses.stamps[rows], poses.select(rows) @ X_BC.inverse()), frame, poses.stamps


def _from_tf(
    settings: EstimateSettings, root: str, tree: str, run: RecordedRun, stretch: Stretch
) -> tuple[PoseSeries, str, Ints]:
    """As `_from_topic`, at the stamps of the lowest moving edge. The highest is under test."""
    frame = (settings.frame or "").removeprefix("/")
    chain = run.transforms[tree].moving(frame, root, stretch.end) or []
    edges = [edge if static else _during(edge, stretch) for edge, static in chain]
    moving = [edge for edge, (_, static) in zip(edges, chain, strict=True) if not static]
    if not (moving and all(len(edge.stamps) for edge in edges)):
        cause = f"the recording's {tf_topic(tree)} does not lead from '{frame}' to '{root}'"
        if any(parent == frame for parent, _ in run.transforms[tree].true_edges):
            cause += ", apart from the simulator's own true poses, which are no estimate"
        raise _UnusableError(cause)
    stamps = moving[-1].stamps
    stamps = stamps[stamps >= min(max(edge.stamps[0] for edge in moving), stamps[-1])]
    stamps = stamps[_settled_rows(stamps, stretch, moving)]
    pose = IDENTITY
    for edge in edges:
        pose = pose @ edge.at(stamps)
    sparsest = max(moving, key=lambda e: np.diff([stretch.first, *e.stamps, stretch.end]).max())
    return PoseSeries(stamps, pose, moving[0].invalid), frame, sparsest.stamps


def _settled_rows(stamps: Ints, stretch: Stretch, edges: list[PoseSeries]) -> Bools:
    """Leave out the time after each teleport to settle, and for each of `edges` to be renewed.

    Until then, a lookup would interpolate between the two places.
    """
    rows = np.ones(len(stamps), bool)
    for jump in stretch.jumps:
        until = jump + stretch.settle
        for edge in edges:
            after = edge.stamps.searchsorted(until, "right")
            if after < len(edge.stamps):
                rows &= (stamps <= jump) | (stamps >= edge.stamps[after])
        rows &= (stamps <= jump) | (stamps > until)
    if not rows.any():
        raise _UnusableError("every pose lies within the settling time after a teleport")
    return rows


def _during(poses: PoseSeries, stretch: Stretch) -> PoseSeries:
    own = poses.within(stretch.first, stretch.end)
    if len(own.invalid):
        time = stretch.seconds(own.invalid.min())
        raise _UnusableError(f"the pose at {time:.2f} s holds NaN, infinity or a zero quaternion")
    if not len(own.stamps):
        span = f"{stretch.settled / SECOND:g} to {stretch.end / SECOND:g} s"
        raise _UnusableError(f"no pose is stamped within the run, {span}; is use_sim_time set?")
    return own


def _planar(pose: Pose) -> Pose:
    yaw = np.arctan2(pose.rotation[..., 1, 0], pose.rotation[..., 0, 0])
    return Pose(pose.position * (1, 1, 0), rotation_about(yaw[..., None] * (0, 0, 1)))


def _fit(estimated: Pose, true: Pose) -> Pose:
    """The rigid X_WE of least squared distance (Kabsch), without scale.

    A trace of the orientations settles the turn that a straight path or a standstill leaves open.
    """
    centres = estimated.position.mean(0), true.position.mean(0)
    spread = (true.position - centres[1]).T @ (estimated.position - centres[0])
    spread += 1e-4 * (true.rotation @ estimated.rotation.swapaxes(1, 2)).sum(0)
    u, _, vt = np.linalg.svd(spread)
    rotation = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
    return Pose(centres[1] - rotation @ centres[0], rotation)
