"""A few captures of each sensor that delivers images, with their labels where truth has them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bm_sensors.core.arrays import Array, Ints
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import Bag, Listener, Topic, stamp_of

IMAGE, OBJECTS = "sensor_msgs/msg/Image", "bm_sensors/msg/ObjectLabels"
_PIXELS = {
    "rgb8": "u1",
    "bgr8": "u1",
    "mono8": "u1",
    "16UC1": "<u2",
    "32FC1": "<f4",
    "32SC1": "<i4",
}
_MAX_SHOWN = 3


def pixels(image: Message) -> Array:
    rows: Array = image.data.view(_PIXELS[image.encoding]).reshape(image.height, image.width, -1)
    rows = rows[..., ::-1] if image.encoding == "bgr8" else rows
    return rows if rows.shape[2] > 1 else rows[..., 0]


def quantities(image: Message) -> Array:
    """A depth or force image in SI units, with NaN where it has no reading."""
    values = pixels(image).astype(np.float32)
    if image.encoding == "16UC1":
        return np.where(values > 0, values / 1000, np.nan)
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(eq=False)
class Picture:
    stamp: int
    images: dict[str, Message] = field(default_factory=dict)  # delivered, by topic
    labels: dict[str, Message] = field(default_factory=dict)  # truth's images, by product
    objects: list[Message] = field(default_factory=list)


class ImageSamples:
    """`stamps` has each sensor's delivered captures, and `topics` each topic's sensor."""

    def __init__(self, stamps: Mapping[str, Ints], topics: Mapping[str, str]) -> None:
        self._owners = topics
        self._pictures: dict[str, dict[int, Picture]] = {}
        for name, own in stamps.items():
            places = np.linspace(0, len(own) - 1, min(len(own), _MAX_SHOWN)).astype(int)
            self._pictures[name] = {stamp: Picture(stamp) for stamp in own[places].tolist()}

    def of(self, name: str) -> list[Picture]:
        return [picture for picture in self._pictures.get(name, {}).values() if picture.images]

    def read(self, *bags: Bag) -> None:
        for bag in bags if self._pictures else ():
            bag.play(self._subscribe)

    def _subscribe(self, topic: Topic) -> Listener | None:
        name, _, product = topic.name.removeprefix("/truth/").rpartition("/")
        if topic.type == IMAGE and topic.name in self._owners:
            return self._listener(self._owners[topic.name], partial(_keep_image, topic.name))
        if topic.name.startswith("/truth/") and topic.type == OBJECTS:
            return self._listener(name, _keep_objects)
        if topic.name.startswith("/truth/") and product in ("semantic", "instance"):
            return self._listener(name, partial(_keep_label, product))
        return None

    def _listener(self, name: str, keep: Callable[[Picture, Message], None]) -> Listener | None:
        def listen(message: Message) -> None:
            if picture := self._pictures[name].get(stamp_of(message.header.stamp)):
                keep(picture, message)

        return listen if name in self._pictures else None


def _keep_image(topic: str, picture: Picture, image: Message) -> None:
    picture.images[topic] = image


def _keep_label(product: str, picture: Picture, image: Message) -> None:
    if image.__msgtype__ == IMAGE:  # a LiDAR's labels are a cloud
        picture.labels[product] = image


def _keep_objects(picture: Picture, labels: Message) -> None:
    picture.objects = labels.objects
