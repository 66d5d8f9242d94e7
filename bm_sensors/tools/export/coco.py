"""COCO's object detection format, with each instance's visible pixels as a run-length mask."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from bm_sensors.core.arrays import Ints
from bm_sensors.messages.codec import Message
from bm_sensors.recording.mounts import Mount
from bm_sensors.recording.sensor_data import pixels
from bm_sensors.tools.export.cameras import color_streams, unlabelled_note
from bm_sensors.tools.export.output import Output
from bm_sensors.tools.export.runs import Run, Runs
from bm_sensors.tools.export.source import Frame, TopicListener
from bm_sensors.tools.export.splits import Split

_Record = dict[str, Any]


def export(runs: Runs, output: Output) -> int:
    """Write one dataset, and return its number of images."""
    images: list[_Record] = []
    annotations: list[_Record] = []
    for run in runs:
        part = AnnotatedImages(runs, run, output, "coco", len(images))
        part.play()
        images += part.images
        annotations += (part.annotations[key] for key in sorted(part.annotations))
    taxonomy = run.source.taxonomy
    info = {"description": f"Simulated from {run.source.manifest.scenario} by bm_sensors"}
    head = {
        "info": info | {"taxonomy": f"{taxonomy['name']} {taxonomy['version']}"},
        "licenses": [],
        "categories": [
            {"id": number, "name": name, "supercategory": name}
            for name, number in runs.classes.items()
        ],
    }
    annotations = [{"id": number} | found for number, found in enumerate(annotations, 1)]
    files = {"instances.json": images}
    for split in ("train", "val"):
        files[f"instances_{split}.json"] = [image for image in images if image["split"] == split]
    for name, chosen in files.items():
        ids = {image["id"] for image in chosen}
        own = [annotation for annotation in annotations if annotation["image_id"] in ids]
        whole = head | {"images": chosen, "annotations": own}
        output.lines(("annotations", name), [json.dumps(whole)])
    return len(images)


class AnnotatedImages:
    """Writes one run's images for the format `layout`, and keeps their records in COCO's form.

    `earlier` counts the dataset's images before them.
    """

    def __init__(self, runs: Runs, run: Run, output: Output, layout: str, earlier: int) -> None:
        self._runs = runs
        self._run = run
        self._source = run.source
        self._output = output
        self._layout = layout
        self._earlier = earlier
        self.images: list[_Record] = []
        self.annotations: dict[tuple[int, int], _Record] = {}  # by image and instance
        self._frames: list[Frame] = []  # of the images
        self._unlabelled: set[str] = set()

    def play(self) -> None:
        """Read the run, and fill `images` and `annotations`."""
        source = self._source
        cameras = [
            camera
            for camera in source.of_type("camera")
            if color_streams(source, camera)
            and (source.truth_topic(camera, "instance") or source.boxes_topic(camera))
        ]
        if not cameras:
            needs = "a colour camera with ground_truth: [instance, boxes_2d]"
            raise source.error(f"{self._layout} needs {needs}")
        self._runs.add_classes(source)
        why = f"{self._layout} needs colour images with labels"
        source.leave_out(cameras, ["camera"], why)
        listeners: list[TopicListener] = []
        taken = {camera: source.unfrozen(camera, source.frames(camera)) for camera in cameras}
        split_of = self._runs.splitter(self._run, list(chain(*taken.values())))
        for camera, frames in taken.items():
            first = self._add_images(camera, frames, split_of)
            for topic, listener in (
                (color_streams(source, camera)[0].topic, self._write_image),
                (source.truth_topic(camera, "instance"), self._add_masks),
                (source.boxes_topic(camera), self._add_boxes),
            ):
                listeners.append((topic, frames, partial(listener, first)))
        source.play(listeners)
        self._output.notes += unlabelled_note(self._unlabelled)

    def _add_images(
        self, camera: Mount, frames: list[Frame], split_of: Callable[[Frame], Split]
    ) -> int:
        """List a camera's images, and return the index of its first."""
        first = len(self.images)
        self._frames += frames
        for number, frame in enumerate(frames):
            name = "_".join(filter(None, (self._run.name, camera.label, f"{number:06}")))
            record = {
                "id": self._earlier + first + number + 1,
                "file_name": f"{name}.png",
                "camera": camera.label,
                "stamp_ns": frame.stamp,
                "split": split_of(frame),
            }
            if self._run.name:
                record["run"] = self._run.name
            self._runs.add_frame(name, split_of(frame), self._run, "", number, (camera, frame))
            self.images.append(record)
        return first

    def _write_image(self, first: int, number: int, image: Message) -> None:
        record = self.images[first + number]
        record |= {"width": image.width, "height": image.height}
        folder = ("images", record["split"]) if self._layout == "yolo" else ("images",)
        self._output.image((*folder, record["file_name"]), pixels(image))

    def _add_masks(self, first: int, number: int, image: Message) -> None:
        for instance, fields in instance_masks(pixels(image)):
            record = self._annotation(first + number, instance)
            if record:
                record |= fields

    def _add_boxes(self, first: int, number: int, labels: Message) -> None:
        for label in labels.objects:
            record = self._annotation(first + number, label.instance_id)
            if record:
                record.setdefault("bbox", _xywh(label.visible_box.tolist()))
                record.setdefault("area", label.visible_pixels)
                record["whole_bbox"] = _xywh(label.whole_box.tolist())
                record["visible_fraction"] = round(label.visible_fraction, 4)
                record["truncation"] = round(label.truncation, 4)

    def _annotation(self, image: int, number: int) -> _Record | None:
        instance = self._source.instance(number, self._frames[image])
        if not instance["class_id"]:
            self._unlabelled.add(instance["name"])
        if instance["class"] not in self._source.classes:
            return None
        record = {"image_id": self.images[image]["id"], "category_id": instance["class_id"]}
        record |= {"iscrowd": 0, "instance_id": number, "instance": instance["name"]}
        return self.annotations.setdefault((image, number), record)


def instance_masks(instances: Ints) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each id in an instance image, with its COCO `bbox`, `area` and `segmentation`."""
    height, width = instances.shape
    for instance, edges in _runs(instances):
        yield instance, _mask(edges, height, width)


def _runs(instances: Ints) -> Iterator[tuple[int, Ints]]:
    """For each instance, the start and end of each run of its pixels, down the columns."""
    flat = instances.T.ravel()
    edges = np.concatenate(([0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [len(flat)]))
    owners = flat[edges[:-1]]
    for instance in np.unique(owners[owners != 0]).tolist():
        runs = np.flatnonzero(owners == instance)
        yield instance, np.column_stack((edges[runs], edges[runs + 1]))


def _mask(edges: Ints, height: int, width: int) -> _Record:
    left, top = np.divmod(edges[:, 0], height)
    right, bottom = np.divmod(edges[:, 1] - 1, height)
    rows = (top.min(), bottom.max())
    if (left != right).any():  # a run that goes on into the next column touches both edges
        rows = (0, height - 1)
    counts = np.diff(edges.ravel(), prepend=0, append=height * width).tolist()
    if not counts[-1]:
        counts.pop()
    return {
        "bbox": _xywh([int(n) for n in (left[0], rows[0], right[-1] + 1, rows[1] + 1)]),
        "area": sum(counts[1::2]),
        "segmentation": {
            "size": [height, width],
            "counts": _compressed(counts),
        },
    }


def _compressed(counts: list[int]) -> str:
    """Encode run lengths as COCO's text: signed, with five bits to a character.

    From the fourth on, each is stored as its difference from the one two before it.
    """
    text = bytearray()
    for index, count in enumerate(counts):
        rest = count
        if index > 2:
            rest -= counts[index - 2]
        while not -16 <= rest < 16:
            text.append(48 + 32 + (rest & 31))
            rest >>= 5
        text.append(48 + (rest & 31))
    return text.decode()


def _xywh(box: list[float]) -> list[float]:
    left, top, right, bottom = box
    return [round(value, 2) for value in (left, top, right - left, bottom - top)]
