"""KITTI's odometry benchmark and, where there are boxes, its object benchmark.

Camera 0, in which poses and boxes are given, is the left colour camera. As in KITTI, a frame's
cloud is corrected for the vehicle's own motion during the sweep.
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
from bm_sensors.tools.export.cameras import Eye, eyes
from bm_sensors.tools.export.clouds import timed_points
from bm_sensors.tools.export.kitti_labels import Labeller
from bm_sensors.tools.export.output import Output, numbers
from bm_sensors.tools.export.source import ExportSource, Frame, FrameListener, times_of
from bm_sensors.tools.report.pictures import pixels
from bm_sensors.tools.report.scans import SCAN

_SEQUENCE = ("sequences", "00")
# A forward-looking optical frame in a LiDAR's, which stands in where there is no camera.
_X_LC = Pose(np.zeros(3), np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
_POSES_A_SWEEP = 1024
_SIMULTANEOUS = SECOND // 20  # how near an image must be to a sweep that takes no time


def export(source: ExportSource, output: Output) -> int:
    camera, lidar = _choose(source, output)
    leader = camera or lidar
    assert leader is not None
    pair = eyes(source, camera) if camera else []
    frames, sweeps = source.sequence(leader), source.sequence(lidar) if lidar else []
    if camera and lidar:
        frames, sweeps = _matched(source, output, frames, sweeps)

    def image(folder: str, number: int, message: Message) -> None:
        output.image((*_SEQUENCE, folder, f"{number:06}.png"), pixels(message))

    def cloud(mount: Mount, number: int, message: Message) -> None:
        rows = _corrected(source, mount, message, sweeps[number], frames[number])
        output.write((*_SEQUENCE, "velodyne", f"{number:06}.bin"), rows.astype("<f4").tobytes())

    def label(labeller: Labeller, number: int, message: Message) -> None:
        output.lines(("training", "label_2", f"{number:06}.txt"), labeller.lines(message))

    listeners: dict[str | None, tuple[list[Frame], FrameListener]] = {}
    folders = {f"image_{index}": "png" for index in range(2, 2 + len(pair))}
    for folder, eye in zip(folders, pair, strict=True):
        listeners[eye.topic] = (frames, partial(image, folder))
    if lidar:
        folders["velodyne"] = "bin"
        listeners[lidar.topics[""]] = (sweeps, partial(cloud, lidar))
    labeller = None
    if camera and (boxes := source.boxes_topic(camera)):
        labeller = Labeller(source.classes, pair[0].info.width, pair[0].info.height)
        listeners[boxes] = (frames, partial(label, labeller))
    source.play(listeners)

    X_LC = lidar.nominal.inverse() @ camera.nominal if camera and lidar else _X_LC
    cameras, to_camera = list(_projections(pair)), matrix(X_LC.inverse())
    output.lines((*_SEQUENCE, "calib.txt"), [*cameras, _entry("Tr", to_camera)])
    times = (f"{(frame.middle - frames[0].middle) / SECOND:.9e}" for frame in frames)
    output.lines((*_SEQUENCE, "times.txt"), times)
    X_WC = source.motion.at(leader, times_of(frames)).pose @ (IDENTITY if camera else _X_LC)
    poses = matrix(X_WC[0].inverse() @ X_WC)
    output.lines(("poses", "00.txt"), (numbers(pose.ravel(), ".9e") for pose in poses))
    if labeller:
        output.notes += labeller.notes()
        rest = {"R0_rect": np.eye(3), "Tr_velo_to_cam": to_camera, "Tr_imu_to_velo": np.eye(3, 4)}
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
    cameras = [camera for camera in source.of_type("camera") if eyes(source, camera)]
    camera = min(cameras, key=lambda camera: not source.boxes_topic(camera), default=None)
    lidars = [lidar for lidar in source.of_type("lidar") if not camera or lidar.body == camera.body]
    lidar = min(lidars, key=lambda lidar: source.topics[lidar.topics[""]] == SCAN, default=None)
    if not (camera or lidar):
        raise source.error("kitti needs a colour camera or a LiDAR")
    why = "kitti holds one colour camera and one LiDAR that is fixed to it"
    output.notes += source.leave_out([m for m in (camera, lidar) if m], ("camera", "lidar"), why)
    if camera and any(
        eye.info.d.any() or eye.info.distortion_model == "equidistant"
        for eye in eyes(source, camera)
    ):
        cause = f"kitti's images are rectified, but '{camera.name}' has a distorting lens; "
        raise source.error(cause + "record it with distortion: null, or export euroc")
    return camera, lidar


def _matched(
    source: ExportSource, output: Output, images: list[Frame], sweeps: list[Frame]
) -> tuple[list[Frame], list[Frame]]:
    """Each sweep, with the image nearest to its middle among those taken while it lasted."""
    times, pairs = times_of(images), dict[int, Frame]()
    for sweep in sweeps:
        half = max(sweep.half, _SIMULTANEOUS)
        first, last = times.searchsorted((sweep.time - half - 1000, sweep.time + half - 1000))
        if first < last:
            pairs.setdefault(first + np.abs(times[first:last] - sweep.time).argmin(), sweep)
    if not pairs:
        raise source.error("no image was taken during a LiDAR sweep; choose one with --sensor")
    if len(pairs) < max(len(images), len(sweeps)):
        output.notes.append(f"paired {len(pairs)} of {len(images)} images and {len(sweeps)} sweeps")
    return [images[row] for row in pairs], list(pairs.values())


def _corrected(
    source: ExportSource, lidar: Mount, message: Message, sweep: Frame, frame: Frame
) -> Floats:
    """x, y, z and reflectance, in the LiDAR's frame at the frame's time."""
    rows, seconds = timed_points(message, lidar.settings, source.manifest)
    if not len(rows):
        return rows
    half = sweep.half
    if half and np.isnan(seconds).any():
        cause = f"the clouds of '{lidar.name}' have no times, so their skew cannot be removed"
        raise source.error(f"{cause}; record another cloud.layout, or with integration_time: 0")
    seconds = np.nan_to_num(seconds)
    times = sweep.time + np.linspace(-half, half, _POSES_A_SWEEP).astype(np.int64)
    X_WL = source.motion.at(lidar, np.append(times, frame.time)).pose
    moves = matrix(X_WL[-1].inverse() @ X_WL).astype(np.float32)
    nearest = np.rint(seconds * (SECOND * (_POSES_A_SWEEP - 1) / max(2 * half, 1)))
    moves = moves.take(nearest.clip(0, _POSES_A_SWEEP - 1).astype(np.intp), 0)
    rows[:, :3] = np.einsum("nij,nj->ni", moves[:, :, :3], rows[:, :3]) + moves[:, :, 3]
    return rows


def _projections(pair: list[Eye]) -> Iterator[str]:
    """Cameras 0 and 2 are the left eye, and 1 and 3 the right one, or the left again."""
    both = [eye.info.k.reshape(3, 3) @ matrix(eye.pose.inverse()) for eye in pair] or [np.eye(3, 4)]
    return (_entry(f"P{index}", both[index % len(both)]) for index in range(4))


def _entry(name: str, values: Floats) -> str:
    return f"{name}: {numbers(values.ravel(), '.12e')}"
