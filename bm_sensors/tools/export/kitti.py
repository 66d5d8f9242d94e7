"""KITTI's odometry benchmark and, where there are boxes, its object benchmark.

Camera 0, in which poses and boxes are given, is the left colour camera. As in KITTI, a frame's
cloud is corrected for the vehicle's own motion during the scan.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator

import numpy as np
from transforms3d.quaternions import quat2mat

from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.mounts import Mount
from bm_sensors.recording.sensor_data import SCAN
from bm_sensors.tools.export.cameras import color_streams, unlabelled_note
from bm_sensors.tools.export.kitti_sequence import KittiSequence, calibration_line
from bm_sensors.tools.export.output import Output, numbers
from bm_sensors.tools.export.point_labels import PointLabels
from bm_sensors.tools.export.runs import Runs
from bm_sensors.tools.export.source import ExportSource, Frame, TopicListener, times_of
from bm_sensors.tools.export.splits import Split

_SIMULTANEOUS = SECOND // 20  # how near an image must be to a scan that takes no time
_OWN_TYPES = ("Car", "Van", "Truck", "Pedestrian", "Person_sitting", "Cyclist", "Tram", "Misc")
_TYPES = {name.lower(): name for name in _OWN_TYPES} | {"person": "Pedestrian"}
_VISIBLE = (0.95, 0.5)  # below these fractions, partly and largely occluded
_UPRIGHT = math.cos(math.radians(5))


def export(runs: Runs, output: Output) -> int:
    """Write a sequence for each run and one object benchmark, and return the number of frames."""
    point_labels = PointLabels(runs, output)
    objects: dict[str, Split] = {}  # by name, the object benchmark's frames
    count = 0
    for run in runs:
        source = run.source
        runs.add_classes(source)
        camera, lidar = _choose(source, output)
        sequence = KittiSequence(
            source, output, run.number, camera, lidar, *_frames(source, output, camera, lidar)
        )
        frames = sequence.frames
        split_of = runs.splitter(run, frames)
        names = [f"{count + index:06}" for index in range(len(frames))]
        listeners = sequence.listeners(point_labels, run.split or "train")
        if camera and source.boxes_topic(camera):
            _write_objects(source, output, sequence, names, listeners)
            objects |= zip(names, map(split_of, frames), strict=True)
        else:
            source.play(listeners)
            if camera:
                output.notes.append(
                    f"wrote no object labels: '{camera.name}' has no boxes_3d in ground_truth"
                )
        sequence.write_calibration_and_poses()
        output.link(("poses", f"{sequence.name}.txt"), (*sequence.folder, "poses.txt"))
        for index, (name, frame) in enumerate(zip(names, frames, strict=True)):
            of = (sequence.reference, frame)
            runs.add_frame(name, split_of(frame), run, sequence.name, index, of)
        count += len(frames)
        if runs.share and not run.split and not objects:
            output.notes.append("--val shows only in frames.csv, as one sequence is not divided")
        elif runs.share and not run.split and lidar and source.truth_topic(lidar, "labels"):
            output.notes.append("--val divides ImageSets, but not the one sequence of point labels")
    point_labels.finish()
    if objects:
        for split in ("train", "val"):
            output.lines(("ImageSets", f"{split}.txt"), (n for n in objects if objects[n] == split))
        output.lines(("ImageSets", "trainval.txt"), objects)
    return count


def _frames(
    source: ExportSource, output: Output, camera: Mount | None, lidar: Mount | None
) -> tuple[list[Frame], list[Frame]]:
    """The frames of the camera, or else of the LiDAR, and the scan of each."""
    images = source.sequence(camera) if camera else []
    scans = source.sequence(lidar) if lidar else []
    if camera and source.boxes_topic(camera):
        images = source.unfrozen(camera, images)
    if lidar and source.truth_topic(lidar, "labels"):
        scans = source.unfrozen(lidar, scans)
    if camera and lidar:
        return _matched(source, output, images, scans)
    return images or scans, scans


def _write_objects(
    source: ExportSource,
    output: Output,
    sequence: KittiSequence,
    names: list[str],
    listeners: list[TopicListener],
) -> None:
    """Play a sequence to its listeners, and add its frames to the object benchmark as `names`."""
    info = sequence.streams[0].info
    writer = _LabelWriter(source.classes, info.width, info.height)

    def label(number: int, message: Message) -> None:
        output.lines(("training", "label_2", f"{names[number]}.txt"), writer.lines(message))

    source.play([*listeners, (source.boxes_topic(sequence.reference), sequence.frames, label)])
    output.notes += writer.notes()
    rest = {
        "R0_rect": np.eye(3),
        "Tr_velo_to_cam": sequence.to_camera,
        "Tr_imu_to_velo": np.eye(3, 4),
    }
    calibration = [*sequence.projections, *(calibration_line(*entry) for entry in rest.items())]
    for index, name in enumerate(names):
        output.lines(("training", "calib", f"{name}.txt"), calibration)
        for folder, suffix in sequence.suffixes.items():
            original = (*sequence.folder, folder, f"{index:06}.{suffix}")
            output.link(("training", folder, f"{name}.{suffix}"), original)


def _choose(source: ExportSource, output: Output) -> tuple[Mount | None, Mount | None]:
    """Sensors with labels go before others, and a LiDAR with several beams before all."""
    cameras = [camera for camera in source.of_type("camera") if color_streams(source, camera)]
    camera = min(cameras, key=lambda camera: not source.boxes_topic(camera), default=None)
    lidars = [lidar for lidar in source.of_type("lidar") if not camera or lidar.pose_of(camera)]
    lidar = min(
        lidars,
        key=lambda lidar: (
            source.message_type(lidar) == SCAN,
            not source.truth_topic(lidar, "labels"),
        ),
        default=None,
    )
    if not (camera or lidar):
        raise source.error("kitti needs a colour camera or a LiDAR")
    why = "kitti holds one colour camera and one LiDAR that is fixed to it"
    source.leave_out([m for m in (camera, lidar) if m], ("camera", "lidar"), why)
    if camera and any(
        stream.info.d.any() or stream.info.distortion_model == "equidistant"
        for stream in color_streams(source, camera)
    ):
        cause = f"kitti's images are rectified, but '{camera.name}' has a distorting lens; "
        raise source.error(cause + "record it with distortion: null, or export euroc")
    return camera, lidar


def _matched(
    source: ExportSource, output: Output, images: list[Frame], scans: list[Frame]
) -> tuple[list[Frame], list[Frame]]:
    """Each scan, with the image nearest to its middle among those taken while it lasted."""
    times, pairs = times_of(images), dict[int, Frame]()
    for scan in scans:
        half = max(scan.half, _SIMULTANEOUS)
        first, last = times.searchsorted((scan.time - half - 1000, scan.time + half - 1000))
        if first < last:
            pairs.setdefault(first + np.abs(times[first:last] - scan.time).argmin(), scan)
    if not pairs:
        raise source.error("no image was taken during a LiDAR sweep; choose one with --sensor")
    if len(pairs) < max(len(images), len(scans)):
        output.notes.append(f"paired {len(pairs)} of {len(images)} images and {len(scans)} sweeps")
    return [images[row] for row in pairs], list(pairs.values())


class _LabelWriter:
    """Makes the lines of KITTI's object label files.

    Boxes stand upright in the camera's frame, on `location`, with their length along (cos
    rotation_y, 0, −sin rotation_y). Image coordinates count from the first pixel's centre.
    """

    def __init__(self, classes: Collection[str], width: int, height: int) -> None:
        self._classes, self._last_pixel = classes, (width - 1, height - 1) * 2
        self._unlabelled: set[str] = set()
        self._tilted = 0

    def lines(self, labels: Message) -> Iterator[str]:
        for label in labels.objects:
            if not label.class_id:
                self._unlabelled.add(label.name)
            if label.class_name in self._classes:
                yield self._line(label)

    def notes(self) -> list[str]:
        notes = unlabelled_note(self._unlabelled)
        if self._tilted:
            notes.append(
                f"stood {self._tilted} boxes upright that are tilted over 5° against the camera"
            )
        return notes

    def _line(self, label: Message) -> str:
        q, centre, size = label.pose.orientation, label.box_center, label.box_size
        axes, sizes = quat2mat((q.w, q.x, q.y, q.z)).T, (size.x, size.y, size.z)
        up = int(np.abs(axes[:, 1]).argmax())
        along, across = (axis for axis in range(3) if axis != up)
        self._tilted += bool(abs(axes[up, 1]) < _UPRIGHT)
        rotation = math.atan2(-axes[along, 2], axes[along, 0])
        alpha = math.remainder(rotation - math.atan2(centre.x, centre.z), math.tau)
        box = np.clip(label.whole_box - 0.5, 0, self._last_pixel)
        shape = (sizes[up], sizes[across], sizes[along])
        place = (centre.x, centre.y + sizes[up] / 2, centre.z)
        kind = _TYPES.get(label.class_name) or re.sub(r"\s", "_", label.class_name) or "Misc"
        occluded = sum(label.visible_fraction < limit for limit in _VISIBLE)
        figures = numbers((alpha, *box, *shape, *place, rotation), ".4f")
        return f"{kind} {label.truncation:.2f} {occluded} {figures}"
