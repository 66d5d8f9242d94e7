"""One sequence in the layout of KITTI's odometry benchmark, which SemanticKITTI shares.

Camera 0, in which poses are given, is the left colour camera. As in KITTI, a frame's cloud is
corrected for the vehicle's own motion during the scan.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.core.frames import IDENTITY, Pose
from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import Message
from bm_sensors.recording.mounts import Mount, matrix
from bm_sensors.recording.sensor_data import pixels, timed_points
from bm_sensors.tools.export.cameras import ColorStream, color_streams
from bm_sensors.tools.export.output import Output, numbers
from bm_sensors.tools.export.point_labels import PointLabels
from bm_sensors.tools.export.source import ExportSource, Frame, TopicListener
from bm_sensors.tools.export.splits import Split

# A forward-looking optical frame in a LiDAR's, which stands in where there is no camera.
_X_LC = Pose(np.zeros(3), np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
_POSES_PER_SCAN = 1024


class KittiSequence:
    """Writes `sequences/NUMBER`. The `frames` give the times, and each has one of the `scans`."""

    def __init__(
        self,
        source: ExportSource,
        output: Output,
        number: int,
        camera: Mount | None,
        lidar: Mount | None,
        frames: list[Frame],
        scans: list[Frame],
    ) -> None:
        reference = camera or lidar
        assert reference is not None
        self.name = f"{number:02}"
        self.folder = ("sequences", self.name)
        self.reference = reference
        self.frames = frames
        self.streams = color_streams(source, camera) if camera else []
        self.suffixes: dict[str, str] = {}  # of a frame's files, by their folder
        self.projections = list(_projections(self.streams))
        X_LC = (lidar.pose_of(camera) if camera and lidar else None) or _X_LC
        self.to_camera = matrix(X_LC.inverse())
        self._source, self._output = source, output
        self._lidar, self._scans = lidar, scans
        self._X_RC = IDENTITY if camera else _X_LC
        self._sizes: dict[int, int] = {}  # the number of points, by frame

    def listeners(self, labels: PointLabels, split: Split) -> list[TopicListener]:
        """Return the listeners that write its images, its clouds and their labels."""
        listeners: list[TopicListener] = []
        for index, stream in enumerate(self.streams, 2):
            self.suffixes[f"image_{index}"] = "png"
            listeners.append((stream.topic, self.frames, partial(self._image, f"image_{index}")))
        if self._lidar is None:
            return listeners
        self.suffixes["velodyne"] = "bin"
        listeners.append((self._lidar.topics[""], self._scans, partial(self._cloud, self._lidar)))
        topic = self._source.truth_topic(self._lidar, "labels")
        if topic:
            self.suffixes["labels"] = "label"
            labels.add_sequence(self._source, self.name, split)
            listeners.append((topic, self._scans, partial(self._labels, labels)))
        return listeners

    def write_calibration_and_poses(self) -> None:
        """Write `calib.txt`, `times.txt` and `poses.txt`."""
        output, frames = self._output, self.frames
        calibration = [*self.projections, calibration_line("Tr", self.to_camera)]
        output.lines((*self.folder, "calib.txt"), calibration)
        times = (f"{(frame.middle - frames[0].middle) / SECOND:.9e}" for frame in frames)
        output.lines((*self.folder, "times.txt"), times)
        X_WC = self._source.true_path(self.reference, frames).pose @ self._X_RC
        poses = matrix(X_WC[0].inverse() @ X_WC)
        output.lines((*self.folder, "poses.txt"), (numbers(pose.ravel(), ".9e") for pose in poses))

    def _image(self, folder: str, number: int, message: Message) -> None:
        self._output.image((*self.folder, folder, f"{number:06}.png"), pixels(message))

    def _cloud(self, lidar: Mount, number: int, message: Message) -> None:
        rows = _deskewed(self._source, lidar, message, self._scans[number], self.frames[number])
        self._sizes[number] = len(rows)
        data = rows.astype("<f4").tobytes()
        self._output.write((*self.folder, "velodyne", f"{number:06}.bin"), data)

    def _labels(self, labels: PointLabels, number: int, message: Message) -> None:
        encoded = labels.encode(self._source, self.name, self._scans[number], message)
        if len(encoded) != self._sizes.get(number, len(encoded)):
            cause = f"scan {number} has {self._sizes[number]:,} points but {len(encoded):,} labels"
            raise self._source.error(f"{cause}; record it again")
        self._output.write((*self.folder, "labels", f"{number:06}.label"), encoded.tobytes())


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
    return (calibration_line(f"P{index}", both[index % len(both)]) for index in range(4))


def calibration_line(name: str, values: Floats) -> str:
    """Return a matrix as a line of a calibration file."""
    return f"{name}: {numbers(values.ravel(), '.12e')}"
