"""Ultralytics' YOLO format for object detection: a text file of boxes for each image."""

from __future__ import annotations

import json
from collections import defaultdict

from bm_sensors.tools.export.coco import AnnotatedImages
from bm_sensors.tools.export.output import Output, numbers
from bm_sensors.tools.export.runs import Runs


def export(runs: Runs, output: Output) -> int:
    """Write one dataset, and return its number of images.

    A line has the class's index, and the centre and size of the box about the visible pixels, as
    shares of the image's size. Indices count the exported classes from 0.
    """
    count = 0
    splits = set()
    for run in runs:
        part = AnnotatedImages(runs, run, output, "yolo", count)
        part.play()
        indices = {number: index for index, number in enumerate(runs.classes.values())}
        boxes = defaultdict(list)
        for (place, _), annotation in sorted(part.annotations.items()):
            image = part.images[place]
            left, top, width, height = annotation["bbox"]
            box = (left + width / 2, top + height / 2, width, height)
            sizes = (image["width"], image["height"]) * 2
            shares = numbers((value / size for value, size in zip(box, sizes, strict=True)), ".6f")
            boxes[place].append(f"{indices[annotation['category_id']]} {shares}")
        for place, image in enumerate(part.images):
            name = image["file_name"].removesuffix(".png")
            output.lines(("labels", image["split"], f"{name}.txt"), boxes[place])
            splits.add(image["split"])
        count += len(part.images)
    validation = "val"
    if validation not in splits:  # Ultralytics refuses a dataset that names none
        output.notes.append("no image is left for validation, so data.yaml gives it those of train")
        validation = "train"
    # Without a `path`, the folders are relative to this file, wherever it is moved.
    head = ["train: images/train", f"val: images/{validation}", "names:"]
    names = (
        f"  {n}: {json.dumps(name, ensure_ascii=False)}" for n, name in enumerate(runs.classes)
    )
    output.lines(("data.yaml",), [*head, *names])
    return count
