"""Judges how near an entity came to others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from bm_sensors.recording.clearances import Clearance
from bm_sensors.tools.evaluate.pose_error import Finding
from bm_sensors.tools.evaluate.stretch import Stretch


def check_clearances(
    limits: Mapping[str, float], recorded: Iterable[Clearance], stretch: Stretch
) -> Iterator[Finding]:
    """Yield a finding for each name under an entity's `min_clearance`."""
    name = stretch.lifetime.name
    own = [c for c in recorded if c.entity == name and stretch.begin <= c.step < stretch.end]
    for target, limit in limits.items():
        what = f"clearance from {target}"
        found = [each for each in own if each.target == target]
        if not found:
            yield what, False, "nothing of that name stood above the ground while it was there"
            continue
        least = min(found, key=lambda each: each.distance)
        finding = f"{least.distance:.3f} m between {least.link} and {least.other}"
        finding += f" at {stretch.seconds(least.time):.2f} s; limit {limit:g}"
        yield what, least.distance >= limit, finding
