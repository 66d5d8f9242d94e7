"""SemanticKITTI: KITTI's odometry layout, with a class and an instance for each point."""

from __future__ import annotations

from bm_sensors.recording.mounts import Mount
from bm_sensors.recording.sensor_data import SCAN
from bm_sensors.tools.export.kitti_sequence import KittiSequence
from bm_sensors.tools.export.output import Output
from bm_sensors.tools.export.point_labels import PointLabels
from bm_sensors.tools.export.runs import Run, Runs
from bm_sensors.tools.export.source import ExportSource, Frame
from bm_sensors.tools.export.splits import Split


def export(runs: Runs, output: Output) -> int:
    """Write a sequence for each run, and return the number of scans."""
    labels = PointLabels(runs, output)
    count = 0
    for run in runs:
        source = run.source
        lidar = _choose(source)
        runs.add_classes(source)
        parts = _sequences(runs, run, source.unfrozen(lidar, source.sequence(lidar)), output)
        for number, (split, scans) in enumerate(parts.items(), run.number):
            sequence = KittiSequence(source, output, number, None, lidar, scans, scans)
            source.play(sequence.listeners(labels, split))
            sequence.write_calibration_and_poses()
            for index, scan in enumerate(scans):
                name = f"{sequence.name}/{index:06}"
                runs.add_frame(name, split, run, sequence.name, index, (lidar, scan))
            count += len(scans)
    labels.finish()
    return count


def _choose(source: ExportSource) -> Mount:
    """A LiDAR with several beams goes before others."""
    lidars = [lidar for lidar in source.of_type("lidar") if source.truth_topic(lidar, "labels")]
    if not lidars:
        raise source.error("semantic_kitti needs a LiDAR with ground_truth: [labels]")
    lidar = min(lidars, key=lambda lidar: source.message_type(lidar) == SCAN)
    source.leave_out([lidar], ["lidar"], "semantic_kitti holds one LiDAR with labels")
    return lidar


def _sequences(
    runs: Runs, run: Run, scans: list[Frame], output: Output
) -> dict[Split, list[Frame]]:
    """The format splits by sequence, so a lone run is cut in two, but only on request."""
    if run.split or runs.share == 0:
        return {run.split or "train": scans}
    if runs.share is None:
        output.notes.append(
            "one sequence leaves none for validation; give --val, or export a sweep"
        )
        return {"train": scans}
    split_of = runs.splitter(run, scans)
    parts: dict[Split, list[Frame]] = {}
    for scan in scans:
        parts.setdefault(split_of(scan), []).append(scan)
    gap = parts.pop("gap", [])
    if gap:
        output.notes.append(f"left out {len(gap):,} scans between training and validation")
    return parts
