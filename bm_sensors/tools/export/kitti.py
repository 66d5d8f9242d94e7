"""KITTI's odometry benchmark and, where there are boxes, its object benchmark.

Camera 0, in which poses and boxes are given, is the left colour camera. As in KITTI, a frame's
cloud is corrected for the vehicle's own motion during the scan.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
from transforms3d.quaternions import quat2mat

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.mounts import Mount, matrix
from bm_sensors.recording.sensor_data import SCAN, pixels, timed_points
from bm_sensors.tools.export.cameras import ColorStream, color_streams, unlabelled_note
from bm_sensors.tools.export.output import Output, numbers
from bm_sensors.tools.export.source import ExportSource, Frame, TopicListener, times_of

_SEQUENCE = ("sequences", "00")
# A forward-looking optical frame in a LiDAR's, which stands in where there is no camera.
_X_LC = Pose(np.zeros(3), np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
_POSES_PER_SCAN = 1024
_SIMULTANEOUS = SECOND // 20  # how near an image must be to a scan that takes no time
_OWN_TYPES = ("Car", "Van", "Truck", "Pedestrian", "Person_sitting", "Cyclist", "Tram", "Misc")
_TYPES = {name.lower(): name for name in _OWN_TYPES} | {"person": "Pedestrian"}
_VISIBLE = (0.95, 0.5)  # below these fractions, partly and largely occluded
_UPRIGHT = math.cos(math.radians(5))


def export(source: ExportSource, output: Output) -> int:
    """Write one sequence, and return its number of frames."""
    camera, lidar = _choose(source, output)
    reference = camera or lidar
    assert reference is not None
    streams = color_streams(source, camera) if camera else []
    frames = source.sequence(reference)
    scans = source.sequence(lidar) if lidar else []
    if camera and lidar:
        frames, scans = _matched(source, output, frames, scans)

    def image(folder: str, number: int, message: Message) -> None:
        output.image((*_SEQUENCE, folder, f"{number:06}.png"), pixels(message))

    def cloud(mount: Mount, number: int, message: Message) -> None:
        rows = _deskewed(source, mount, message, scans[number], frames[number])
        output.write((*_SEQUENCE, "velodyne", f"{number:06}.bin"), rows.astype("<f4").tobytes())

    def label(label_writer: _LabelWriter, number: int, message: Message) -> None:
        output.lines(("training", "label_2", f"{number:06}.txt"), label_writer.lines(message))

    listeners: list[TopicListener] = []
    folders = {f"image_{index}": "png" for index in range(2, 2 + len(streams))}
    for folder, stream in zip(folders, streams, strict=True):
        listeners.append((stream.topic, frames, partial(image, folder)))
    if lidar:
        folders["velodyne"] = "bin"
        listeners.append((lidar.topics[""], scans, partial(cloud, lidar)))
    label_writer = None
    if camera and source.boxes_topic(camera):
        label_writer = _LabelWriter(source.classes, streams[0].info.width, streams[0].info.height)
        listeners.append((source.boxes_topic(camera), frames, partial(label, label_writer)))
    source.play(listeners)

    X_LC = (lidar.pose_of(camera) if camera and lidar else None) or _X_LC
    cameras, to_camera = list(_projections(streams)), matrix(X_LC.inverse())
    output.lines((*_SEQUENCE, "calib.txt"), [*cameras, _entry("Tr", to_camera)])
    times = (f"{(frame.middle - frames[0].middle) / SECOND:.9e}" for frame in frames)
    output.lines((*_SEQUENCE, "times.txt"), times)
    X_RC = IDENTITY if camera else _X_LC
    X_WC = source.true_path(reference, frames).pose @ X_RC
    poses = matrix(X_WC[0].inverse() @ X_WC)
    output.lines(("poses", "00.txt"), (numbers(pose.ravel(), ".9e") for pose in poses))
    if label_writer:
        output.notes += label_writer.notes()
        rest = {
            "R0_rect": np.eye(3),
            "Tr_velo_to_cam": to_camera,
            "Tr_imu_to_velo": np.eye(3, 4),
        }
        calibration = [*cameras, *(_entry(*entry) for entry in rest.items())]
        names = [f"{number:06}" for number in range(len(frames))]
        output.lines(("ImageSets", "train.txt"), names)
        for name in names:
            output.lines(("training", "calib", f"{name}.txt"), calibration)
            for folder, suffix in folders.items():
                file = f"{name}.{suffix}"
                output.link(("training", folder, file), (*_SEQUENCE, folder, file))
    elif camera:
        output.notes.append(
            f"wrote no object labels: '{camera.name}' has no boxes_3d in ground_truth"
        )
    return len(frames)


def _choose(source: ExportSource, output: Output) -> tuple[Mount | None, Mount | None]:
    """A camera with labels, and a LiDAR with several beams, go before others."""
    cameras = [camera for camera in source.of_type("camera") if color_streams(source, camera)]
    camera = min(cameras, key=lambda camera: not source.boxes_topic(camera), default=None)
    lidars = [lidar for lidar in source.of_type("lidar") if not camera or lidar.pose_of(camera)]
    lidar = min(lidars, key=lambda lidar: source.message_type(lidar) == SCAN, default=None)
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


def _deskewed(
    source: ExportSource, lidar: Mount, message: Message, scan: Frame, frame: Frame
) -> Floats:
    """x, y, z and reflectance, in the LiDAR's frame at the frame's time."""
    assert lidar.settings.lidar is not None
    rows, seconds = timed_points(message, lidar.settings.lidar, source.manifest)
    if not len(rows):
        return rows
    half = scan.half
    if half and np.isnan(seconds).any():
        cause = f"the clouds of '{lidar.name}' have no times, so their skew cannot be removed"
        raise source.error(f"{cause}; record another cloud.layout, or with integration_time: 0")
    seconds = np.nan_to_num(seconds)
    times = scan.time + np.linspace(-half, half, _POSES_PER_SCAN).astype(np.int64)
    X_WL = source.true_state(scan.placement, np.append(times, frame.time)).pose
    moves = matrix(X_WL[-1].inverse() @ X_WL).astype(np.float32)
    nearest = np.rint(seconds * (SECOND * (_POSES_PER_SCAN - 1) / max(2 * half, 1)))
    moves = moves.take(nearest.clip(0, _POSES_PER_SCAN - 1).astype(np.intp), 0)
    rows[:, :3] = np.einsum("nij,nj->ni", moves[:, :, :3], rows[:, :3]) + moves[:, :, 3]
    return rows


def _projections(streams: list[ColorStream]) -> Iterator[str]:
    """Cameras 0 and 2 are the left stream, and 1 and 3 the right one, or the left again."""
    both = [stream.info.k.reshape(3, 3) @ matrix(stream.pose.inverse()) for stream in streams] or [
        np.eye(3, 4)
    ]
    return (_entry(f"P{index}", both[index % len(both)]) for index in range(4))


def _entry(name: str, values: Floats) -> str:
    return f"{name}: {numbers(values.ravel(), '.12e')}"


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
