"""Keeps a few captures of each sensor that delivers images, and draws them with their labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bm_sensors.core.arrays import Array, Floats, Ints
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import Bag, Listener, Topic, stamp_of
from bm_sensors.recording.sensor_data import IMAGE, pixel_values, pixels
from bm_sensors.tools.plotting import WIDTH, literal, new_figure
from bm_sensors.tools.report.measurement_logs import SensorLog

OBJECTS = "bm_sensors/msg/ObjectLabels"
_MAX_SHOWN = 3
_MAX_BOXES = 30
_SCENERY = 0.3  # of the image: a larger box would frame the others and say little
_GOLDEN = 0.381966  # of a turn, which keeps the hues of neighbouring ids apart


@dataclass(eq=False)
class Picture:
    """The images of one capture, with the labels that truth has for it."""

    stamp: int
    images: dict[str, Message] = field(default_factory=dict)  # delivered, by topic
    labels: dict[str, Message] = field(default_factory=dict)  # truth's images, by product
    objects: list[Message] = field(default_factory=list)


class ImageSamples:
    """Keeps the first, middle and last capture of each imaging sensor from passes over the bags.

    `stamps` has the stamps of each sensor's delivered captures.
    """

    def __init__(self, stamps: Mapping[SensorLog, Ints]) -> None:
        self._pictures: dict[SensorLog, dict[int, Picture]] = {}
        for sensor, own in stamps.items():
            places = np.linspace(0, len(own) - 1, min(len(own), _MAX_SHOWN)).astype(int)
            self._pictures[sensor] = {stamp: Picture(stamp) for stamp in own[places].tolist()}

    def of(self, sensor: SensorLog) -> list[Picture]:
        """Return the captures of a sensor for which an image was found."""
        return [picture for picture in self._pictures.get(sensor, {}).values() if picture.images]

    def read(self, bag: Bag) -> None:
        """Make a pass over either bag."""
        bag.play(partial(self._subscribe, bag))

    def _subscribe(self, bag: Bag, topic: Topic) -> Listener | None:
        name, _, product = topic.name.removeprefix("/truth/").rpartition("/")
        is_truth = topic.name.startswith("/truth/")
        sensors = [sensor for sensor in self._pictures if sensor.capability.name == name]
        keep: Callable[[Picture, Message], None]
        if is_truth and topic.type == OBJECTS:
            keep = _keep_objects
        elif is_truth and product in ("semantic", "instance"):
            keep = partial(_keep_label, product)
        elif topic.type == IMAGE:
            keep = partial(_keep_image, topic.name)
            sensors = [
                sensor
                for sensor in self._pictures
                if topic.name in (sensor.capability.topic, *sensor.capability.other_topics)
            ]
        else:
            return None

        def listen(message: Message) -> None:
            for sensor in sensors:
                picture = self._pictures[sensor].get(stamp_of(message.header.stamp))
                if picture and sensor.is_present(bag.time):
                    keep(picture, message)

        return listen if sensors else None


def _keep_image(topic: str, picture: Picture, image: Message) -> None:
    picture.images[topic] = image


def _keep_label(product: str, picture: Picture, image: Message) -> None:
    if image.__msgtype__ == IMAGE:  # a LiDAR's labels are a cloud
        picture.labels[product] = image


def _keep_objects(picture: Picture, labels: Message) -> None:
    picture.objects = labels.objects


def picture_figure(picture: Picture, unit: str) -> Figure:
    """Draw one capture's images side by side: colour with its boxes, depth, and masks.

    `unit` is that of the images that are not colour.
    """
    # The boxes go on the first: the left colour image, if there is one.
    images = sorted(picture.images.items(), key=lambda i: (i[1].encoding[-1] != "8", len(i[0])))
    first = images[0][1]
    count = len(picture.images) + len(picture.labels)
    columns = 2 if count in (1, 2, 4) else 3
    rows = -(-count // columns)
    height = min(max(first.height / first.width, 0.2), 1.2) * WIDTH / columns + 0.3
    figure = new_figure(rows * height, WIDTH * min(count / columns, 1))
    figure.set_layout_engine("constrained")
    panels = [figure.add_subplot(rows, min(count, columns), n + 1) for n in range(count)]
    for axes, (topic, image) in zip(panels, images, strict=False):
        if image.encoding.endswith("8"):
            _show(axes, topic, pixels(image), cmap="gray", vmin=0, vmax=255)
        else:
            _show_values(axes, topic, pixel_values(image), is_depth=unit == "m")
            figure.colorbar(axes.images[0], cax=axes.inset_axes((1.01, 0, 0.025, 1)), label=unit)
    for axes, (product, image) in zip(panels[::-1], picture.labels.items(), strict=False):
        _show(axes, f"{product} labels", _id_colors(pixels(image)))
    _draw_boxes(panels[0], picture.objects, first.width * first.height)
    return figure


def _show_values(axes: Axes, title: str, values: Array, is_depth: bool) -> None:
    palette, percentile = "viridis", 100
    if is_depth:
        palette, percentile = "turbo_r", 98  # a few far pixels would use up the colours
    known = values[np.isfinite(values)]
    top = float(np.percentile(known, percentile)) if len(known) else 1.0
    _show(axes, title, values, cmap=colormaps[palette].with_extremes(bad="0.1"), vmax=top)


def _show(axes: Axes, title: str, values: Array, **options: object) -> None:
    height, width = values.shape[:2]
    axes.imshow(values, extent=(0, width, height, 0), **options)  # type: ignore[arg-type]
    axes.set(xlim=(0, width), ylim=(height, 0), title=literal(title))
    axes.axis("off")


def _id_colors(ids: Array) -> Floats:
    """A colour for each id. 0, which is nothing, is dark."""
    ids = ids.astype(np.float64)
    hsv = np.stack((ids * _GOLDEN % 1, 0.45 + ids % 3 * 0.15, np.where(ids, 0.95, 0.1)), -1)
    return hsv_to_rgb(hsv)


def _draw_boxes(axes: Axes, objects: list[Message], area: int) -> None:
    def size(label: Message) -> float:
        return float(np.prod(label.visible_box[2:] - label.visible_box[:2]))

    things = [label for label in objects if size(label) < _SCENERY * area] or objects
    for label in sorted(things, key=size, reverse=True)[:_MAX_BOXES]:
        left, top, right, bottom = label.visible_box.tolist()
        shade = tuple(_id_colors(np.array(label.instance_id)))
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, ec=shade))
        plate = {"color": shade, "pad": 0.6, "linewidth": 0}
        text = literal(label.class_name or label.name)
        axes.text(left, top, text, size=6, va="bottom", color="black", bbox=plate, clip_on=True)
