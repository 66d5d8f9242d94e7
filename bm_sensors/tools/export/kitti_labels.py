"""The lines of a KITTI object label file.

Boxes stand upright in the camera's frame, on `location`, with their length along
(cos rotation_y, 0, −sin rotation_y). Image coordinates count from the first pixel's centre.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator

import numpy as np
from transforms3d.quaternions import quat2mat

from bm_sensors.messages.codec import Message
from bm_sensors.tools.export.cameras import unlabelled_note
from bm_sensors.tools.export.output import numbers

_OWN_TYPES = ("Car", "Van", "Truck", "Pedestrian", "Person_sitting", "Cyclist", "Tram", "Misc")
_TYPES = {name.lower(): name for name in _OWN_TYPES} | {"person": "Pedestrian"}
_VISIBLE = (0.95, 0.5)  # below these fractions, partly and largely occluded
_UPRIGHT = math.cos(math.radians(5))


class Labeller:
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
        tilted = f"stood {self._tilted} boxes upright that are tilted over 5° against the camera"
        return unlabelled_note(self._unlabelled) + [tilted] * bool(self._tilted)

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
