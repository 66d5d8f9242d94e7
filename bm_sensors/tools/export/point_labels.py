"""A LiDAR's labels as SemanticKITTI stores them, and the file that tells its tools their meaning.

A point's label is a little-endian uint32, with the class in its lower half and the instance in its
upper half.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from colorsys import hsv_to_rgb
from itertools import count

import numpy as np

from bm_sensors.core.arrays import Array
from bm_sensors.messages.codec import Message
from bm_sensors.recording.sensor_data import point_instances
from bm_sensors.tools.export.cameras import unlabelled_note
from bm_sensors.tools.export.output import Output
from bm_sensors.tools.export.runs import Runs
from bm_sensors.tools.export.source import ExportSource, Frame
from bm_sensors.tools.export.splits import Split

_SHIPPED_TAXONOMY = "bm_sensors"
# SemanticKITTI's ids for the shipped classes that it has too. The others take 100 + their own.
_STANDARD_IDS = {
    "car": 10,
    "bicycle": 11,
    "bus": 13,
    "motorcycle": 15,
    "truck": 18,
    "vehicle": 20,
    "person": 30,
    "road": 40,
    "sidewalk": 48,
    "ground": 49,
    "building": 50,
    "fence": 51,
    "vegetation": 70,
    "terrain": 72,
    "pole": 80,
    "sign": 81,
}
_BEYOND_STANDARD = 100
# The classes that are not counted as objects, and so have the instance 0.
_STUFF = frozenset(
    (
        *("ground", "floor", "road", "sidewalk", "terrain", "water", "wall", "ceiling", "roof"),
        *("building", "fence", "vegetation", "pole", "sign"),
    )
)
_LARGEST = 2**16 - 1
_GOLDEN = (5**0.5 - 1) / 2


class PointLabels:
    """Encodes the labels of all of a dataset's sequences."""

    def __init__(self, runs: Runs, output: Output) -> None:
        self._runs, self._output = runs, output
        self._ids: dict[str, int] = {}  # by class
        self._outlier = 1
        self._points: Counter[int] = Counter()  # by id
        self._splits: dict[Split | None, list[int]] = defaultdict(list)
        self._instances: dict[str, dict[str, int]] = defaultdict(dict)  # by sequence and name
        self._rows: list[tuple[object, ...]] = []
        self._unlabelled: set[str] = set()

    def add_sequence(self, source: ExportSource, sequence: str, split: Split) -> None:
        """Begin a sequence of a run whose classes the dataset has taken in."""
        ids = self._runs.taxonomy
        if source.taxonomy["name"] == _SHIPPED_TAXONOMY:
            ids = {name: _STANDARD_IDS.get(name, _BEYOND_STANDARD + ids[name]) for name in ids}
        if not self._splits:
            self._outlier = next(number for number in count(1) if number not in ids.values())
        if self._outlier in ids.values() or any(ids[c] != n for c, n in self._ids.items()):
            raise source.error("its taxonomy is not that of the runs before it")
        self._ids = {name: ids[name] for name in self._runs.classes}
        self._splits[split].append(int(sequence))

    def encode(self, source: ExportSource, sequence: str, scan: Frame, message: Message) -> Array:
        """Return the label of each point that has a position. A false return is an outlier."""
        present, places, counts = np.unique(
            point_instances(message), return_inverse=True, return_counts=True
        )
        labels = [self._label(source, sequence, scan, number) for number in present.tolist()]
        for label, points in zip(labels, counts.tolist(), strict=True):
            self._points[label & _LARGEST] += points
        return np.array(labels, "<u4")[places]

    def finish(self) -> None:
        """Write `semantic-kitti.yaml` and `instances.csv`, if any sequence has labels."""
        if not self._splits:
            return
        self._output.notes += unlabelled_note(self._unlabelled)
        self._output.lines(("semantic-kitti.yaml",), self._configuration())
        columns = ("sequence", "instance", "name", "class", "instance_id")
        self._output.table(("instances.csv",), [columns, *self._rows])

    def _label(self, source: ExportSource, sequence: str, scan: Frame, number: int) -> int:
        if not number:
            return self._outlier
        instance = source.instance(number, scan)
        name, category = instance["name"], instance["class"]
        if not instance["class_id"]:
            self._unlabelled.add(name)
        if category not in self._ids or category in _STUFF:
            return self._ids.get(category, 0)
        known = self._instances[sequence]
        if name not in known:
            if len(known) == _LARGEST:
                raise source.error(f"a sequence's point labels hold {_LARGEST:,} objects at most")
            known[name] = len(known) + 1
            self._rows.append((sequence, known[name], name, category, number))
        return known[name] << 16 | self._ids[category]

    def _configuration(self) -> Iterator[str]:
        """Only the classes that have points are learnt, as the mean IoU counts any other as 0."""
        names = {0: "unlabeled", self._outlier: "outlier"}
        names |= {number: name for name, number in self._ids.items()}
        names = dict(sorted(names.items()))
        learnt = [0, *(n for n in sorted(self._ids.values()) if self._points[n])]
        total = max(self._points.total(), 1)
        sections: dict[str, Mapping[int, object]] = {
            "labels": {n: json.dumps(name, ensure_ascii=False) for n, name in names.items()},
            "color_map": {n: _color(n) if n else [0, 0, 0] for n in names},
            "content": {n: f"{self._points[n] / total:.9f}" for n in names},
            "learning_map": {n: learnt.index(n) if n in learnt else 0 for n in names},
            "learning_map_inv": dict(enumerate(learnt)),
            "learning_ignore": {index: not index for index in range(len(learnt))},
        }
        for section, entries in sections.items():
            yield f"{section}:"
            yield from (f"  {key}: {value}" for key, value in entries.items())
        yield "split:"
        yield f"  train: {self._splits['train']}"
        yield f"  valid: {self._splits['val']}"
        yield "  test: []"


def _color(number: int) -> list[int]:
    """A bright colour whose hue is far from those of neighbouring ids."""
    return [round(255 * level) for level in hsv_to_rgb(number * _GOLDEN % 1, 0.75, 1)]
