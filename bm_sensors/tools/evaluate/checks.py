"""Checks a recorded run against stated limits."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bm_sensors.core.errors import setting_error, under
from bm_sensors.core.time import SECOND, nanoseconds
from bm_sensors.recording.entities import carried_by
from bm_sensors.recording.lifetimes import entities_at
from bm_sensors.recording.manifest import MANIFEST, Ending, Manifest
from bm_sensors.recording.motion import LinkContact
from bm_sensors.recording.reader import Recording
from bm_sensors.recording.settings import entity_of
from bm_sensors.recording.sweep_folder import runs_in
from bm_sensors.recording.testing.results import Check, Results, read_results
from bm_sensors.scenario.evaluation_settings import GoalSettings, LimitsSettings
from bm_sensors.tools.evaluate.clearance import check_clearances
from bm_sensors.tools.evaluate.limits import no_limits, read_limits
from bm_sensors.tools.evaluate.mission import check_mission
from bm_sensors.tools.evaluate.pose_error import Finding, check_estimate
from bm_sensors.tools.evaluate.recorded_run import RecordedRun
from bm_sensors.tools.evaluate.stretch import Stretch, stretches_of
from bm_sensors.tools.evaluate.verdict import Verdict, verdict_of_runs
from bm_sensors.truth.pose_series import PoseSeries
from bm_sensors.truth.records import FALL, FOREVER


def evaluate_folder(folder: Path, limits_file: Path | None, sets: list[str]) -> Verdict:
    """Judge a recording, or every planned run of a sweep or a test. One not recorded fails."""
    runs = runs_in(folder) if os.path.isdir(folder) else None  # noqa: PTH112 (raises nothing)
    if not runs and not os.path.lexists(folder / MANIFEST) and (results := read_results(folder)):
        return _evaluate_test(folder, results, limits_file, sets)
    if not runs:
        return evaluate_recording(folder, limits_file, sets)
    scenario, checks = folder.resolve().name, []
    for run in runs:
        if (folder / run).exists():
            verdict = evaluate_recording(folder / run, limits_file, sets)
            scenario = verdict.scenario
            checks += [replace(check, subject=f"{run}/{check.subject}") for check in verdict.checks]
        else:
            finding = "it failed or has yet to run; see the sweep's index.csv"
            checks.append(Check(f"{run}/run", "finished", False, finding))
    return Verdict(scenario, checks)


def _evaluate_test(
    folder: Path, results: Results, limits_file: Path | None, sets: list[str]
) -> Verdict:
    """Judge a test's recordings anew. A run that left none keeps the failure that it had."""
    runs = []
    for run in results.runs:
        checks = [check for check in run.checks if not check.passed]
        if (folder / run.folder / MANIFEST).exists():
            checks = evaluate_recording(folder / run.folder, limits_file, sets).checks
        runs.append(replace(run, checks=checks))
    return verdict_of_runs(replace(results, runs=runs))


def evaluate_recording(folder: Path, limits_file: Path | None, sets: list[str]) -> Verdict:
    """Judge a recording by the `evaluate` key of `limits_file`, or else of its own scenario."""
    recording = Recording(folder)
    limits, document = read_limits(recording, limits_file, sets)
    topics = [
        topic
        for each in recording.lifetimes
        if each.name in limits
        for estimate in limits[each.name].estimates
        for topic in estimate.topics(each.entity.tf_tree)
    ]
    run = RecordedRun(recording, limits, topics)
    checks = [Check("run", "finished", *_completeness(recording.manifest, run))]
    start, warnings = recording.manifest.start_ns, []
    if run.mission:
        checks += check_mission(run.mission, start)
        start = FOREVER if run.mission.start is None else run.mission.start
    elif not limits:
        raise no_limits(limits_file or folder)
    elif recording.settings.mission:
        warnings.append("the scenario's mission is not judged, as only `bm-sensors test` plays it")
    episodes = [episode for episode in run.episodes if episode.end > start]
    if limits and run.episodes and not episodes and start != FOREVER:
        checks.append(Check("run", "judged", False, "it ended as the mission started"))
    for number, episode in enumerate(episodes, 1):
        suffix = f" (run {number})" if len(episodes) > 1 else ""
        for name, limit in limits.items():
            with document.locating(), under("evaluate", name):
                zero, settle = max(start, episode.start), nanoseconds(limit.settle)
                stretches = stretches_of(name, recording.lifetimes, episode, zero, settle)
                for what, passed, finding in _judge_each(name, limit, recording, run, stretches):
                    checks.append(Check(name, what + suffix, passed, finding))
    return Verdict(recording.manifest.scenario, checks, tuple(warnings))


def _completeness(manifest: Manifest, run: RecordedRun) -> tuple[bool, str]:
    """Return whether the run ended as it should and is all there, and the finding."""
    seconds = sum(episode.end - episode.start for episode in run.episodes) / SECOND
    if manifest.ending is Ending.FAILED:
        return False, f"it failed after {seconds:g} s: {manifest.failure or 'no cause was given'}"
    if not run.episodes:
        return False, "the recording holds no step"
    if run.cut_off or not manifest.closed:
        return False, f"the recording was cut off after {seconds:g} s"
    if manifest.ending is Ending.RECOVERED:
        return False, f"the recording was cut off after {seconds:g} s, and recovered"
    if manifest.ended_well:
        last = run.episodes[-1]
        if manifest.finished and last.end != manifest.end_ns:
            return False, f"truth ends after {seconds:g} s, which is not where the manifest says"
        if last.end - last.start < (manifest.duration_ns or 0):
            return False, f"truth ends after {seconds:g} s, short of the manifest's duration"
        return True, f"{seconds:g} s recorded"
    if manifest.duration_ns is None:
        return False, "the recording does not say whether it was stopped or failed; record again"
    cause = "was stopped"
    if manifest.is_legacy:
        cause = "was stopped or cut off, or lost a sensor"
    return False, f"it {cause}: {seconds:g} s recorded of {manifest.duration_ns / SECOND:g}"


def _judge_each(
    name: str,
    limit: LimitsSettings,
    recording: Recording,
    run: RecordedRun,
    stretches: list[Stretch],
) -> Iterator[Finding]:
    """Yield the findings for each entity that had this name in one episode."""
    if not stretches:
        yield "present", False, "it was never there, so nothing can be checked"
    for stretch in stretches:
        suffix = f" (from {stretch.seconds(stretch.start):g} s)" if len(stretches) > 1 else ""
        for what, passed, finding in _judge(name, limit, recording, run, stretch):
            yield what + suffix, passed, finding


def _judge(
    name: str,
    limit: LimitsSettings,
    recording: Recording,
    run: RecordedRun,
    stretch: Stretch,
) -> Iterator[Finding]:
    """Yield the findings for one entity, while it was there in one episode."""
    log = run.true_paths.get(name)
    needs_path = bool(limit.goal or limit.estimates)
    if log is None and needs_path and not run.cut_off:
        raise setting_error(f"'{name}' neither moves nor carries a sensor, so it has no path")
    truth = stretch.true_path(log.poses()) if log else None
    if truth is not None and len(truth.invalid):
        time = stretch.seconds(truth.invalid.min())
        yield "true path", False, f"it is not finite at {time:.2f} s, so nothing can be checked"
        return
    if stretch.settled < stretch.end:
        if limit.no_contact:
            yield _no_contact(recording, name, limit.may_touch, stretch)
        yield from check_clearances(limit.min_clearance, run.clearances, stretch)
    elif limit.no_contact or limit.min_clearance:
        yield "settled", False, stretch.unsettled()
    if not needs_path:
        return
    if log is None or truth is None or not len(truth.stamps):
        yield "true path", False, "the recording holds none, so nothing can be checked"
        return
    if limit.goal:
        yield _goal(limit.goal, truth.within(stretch.begin, stretch.end), stretch)
    for index, estimate in enumerate(limit.estimates):
        with under("estimates", index):
            _, root = log.frames_at(stretch.end)
            tree = stretch.lifetime.entity.tf_tree
            yield from check_estimate(estimate, truth, root, tree, run, stretch)


def _no_contact(recording: Recording, name: str, allowed: list[str], stretch: Stretch) -> Finding:
    carried: dict[int, set[str]] = {}  # by the time of a change, what it carried after that
    touches: dict[str, tuple[int, LinkContact]] = {}  # the first with each other link
    for time, contact in _first_touches(stretch):
        if contact.since not in carried:
            carried[contact.since] = carried_by({name}, entities_at(recording.lifetimes, time))
        own = carried[contact.since]
        for link, other in ((contact.link, contact.other), (contact.other, contact.link)):
            if entity_of(link) in own and not {other, entity_of(other)}.intersection(allowed):
                touches.setdefault(other, (time, LinkContact(link, other, contact.passed_through)))
    if not touches:
        finding = "it touched nothing else" if allowed else "it touched nothing"
        if recording.manifest.is_legacy:
            finding += " (this older recording holds only collision shapes that met at a step)"
        return "no_contact", True, finding
    time, first = next(iter(touches.values()))
    when = f"at {stretch.seconds(time):.2f} s"
    finding = f"{first.link} touched {first.other} {when}"
    if first.other == FALL:
        finding = f"{first.link} fell {when}"
    if first.passed_through:
        finding = f"{first.link} passed through {first.other} {when}, for lack of a collision shape"
    if len(touches) > 1:
        finding += f", and {len(touches) - 1} more links later"
    return "no_contact", False, finding


def _first_touches(stretch: Stretch) -> list[tuple[int, LinkContact]]:
    """When each pair of links first touched once the stretch had settled, in order of time."""
    firsts = []
    for contact, spans in stretch.episode.touches.items():
        times = (max(start, stretch.settled) for start, end in spans if end > stretch.settled)
        if (time := next(times, FOREVER)) < stretch.end:
            firsts.append((time, contact))
    return sorted(firsts, key=lambda first: first[0])


def _goal(goal: GoalSettings, truth: PoseSeries, stretch: Stretch) -> Finding:
    times, poses = (truth.stamps - stretch.zero) / SECOND, truth.poses
    distance = np.linalg.norm(poses.position[:, : len(goal.position)] - goal.position, axis=1)
    arrived = distance <= goal.radius
    if not arrived.any():
        nearest = f"{distance.min():.3f} m, at {times[distance.argmin()]:.2f} s"
        return "goal", False, f"it came no nearer than {nearest}; radius {goal.radius:g}"
    if goal.yaw_deg is not None:
        yaw = np.degrees(np.arctan2(poses.rotation[:, 1, 0], poses.rotation[:, 0, 0]))
        off = np.abs((yaw - goal.yaw_deg + 180) % 360 - 180)
        least = off[arrived].min()
        if least > goal.yaw_tolerance_deg:
            finding = f"its heading there was off by {least:.1f}° at best"
            return "goal", False, f"{finding}; tolerance {goal.yaw_tolerance_deg:g}"
        arrived &= off <= goal.yaw_tolerance_deg
    if goal.stay:
        if not arrived[-1]:
            return "goal", False, f"it left again after {times[arrived][-1]:.2f} s"
        arrived = np.logical_and.accumulate(arrived[::-1])[::-1]
    arrival = float(times[arrived.argmax()])
    finding = f"reached at {arrival:.2f} s"
    if goal.by:
        finding += f"; limit {goal.by:g}"
    return "goal", goal.by is None or arrival <= goal.by, finding
