"""A camera's images, point cloud, CameraInfo and labels."""

from __future__ import annotations

from functools import cache

import numpy as np

from bm_sensors.core.arrays import Array, Floats
from bm_sensors.core.frames import quaternion
from bm_sensors.messages.builder import Companion, MessageBuilder
from bm_sensors.messages.codec import Codec, Message
from bm_sensors.messages.template import Template, stamp_bytes
from bm_sensors.pipeline.measurement import Measurement
from bm_sensors.sensors.camera.cloud import CLOUD, cloud_bytes, point_step, whole_millimetres
from bm_sensors.sensors.camera.model import Camera

_IMAGE, _INFO = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"
_OBJECTS = "bm_sensors/msg/ObjectLabels"
_VALUES = {
    "image_raw": "color",
    "right/image_raw": "right_color",
    "depth": "depth",
    "points": "points",
}
_LABEL_IMAGES = {"depth": ("32FC1", 4), "semantic": ("16UC1", 2), "instance": ("32SC1", 4)}
_BYTES_A_PIXEL = {"rgb8": 3, "bgr8": 3, "mono16": 2, "rgb16": 6}  # the other encodings have 1


class CameraMessages(MessageBuilder[Camera]):
    """Builds a camera's `Image`, `PointCloud2`, `CameraInfo` and `ObjectLabels` messages."""

    on_demand = True

    def __init__(self, sensor: Camera, codec: Codec) -> None:
        super().__init__(sensor, codec)
        settings = sensor.settings
        pixels = settings.width * settings.height
        color = pixels * _BYTES_A_PIXEL.get(settings.color_encoding, 1)
        depth = pixels * (2 if settings.depth_encoding == "16UC1" else 4)
        large = {
            "image_raw": Companion(_IMAGE, color),
            "right/image_raw": Companion(_IMAGE, color),
            "depth": Companion(_IMAGE, depth),
            "points": Companion(CLOUD, pixels * point_step("color" in settings.outputs)),
        }
        self._info_template = cache(self._make_info_template)
        self.message_type, self.size = large[sensor.main].type, large[sensor.main].size
        self.companions = {
            suffix: large.get(suffix, Companion(_INFO)) for suffix in sensor.extra_topics
        }
        label_images = {
            name: Companion(_IMAGE, pixels * size) for name, (_, size) in _LABEL_IMAGES.items()
        }
        self.annotations = {
            name: label_images.get(name, Companion(_OBJECTS)) for name in sensor.annotations
        }

    def build(self, header: Message, measurement: Measurement) -> Message:
        """Return the message of the main topic, or None if it was not rendered."""
        return self.build_companion(self.sensor.main, header, measurement)

    def build_companion(self, suffix: str, header: Message, measurement: Measurement) -> Message:
        """Return a topic's `CameraInfo` or cloud, or its `Image` in the chosen encoding.

        A `16UC1` depth is in millimetres, with 0 where there is none or it does not fit.
        """
        if suffix not in _VALUES:
            template = self._info_template(measurement.frame, suffix.startswith("right/"))
            return template.fill(stamp_bytes(measurement.stamp))
        settings = self.sensor.settings
        pixels = measurement.values.get(_VALUES[suffix])
        if pixels is None:  # nobody took it when it was captured
            return None
        if suffix == "points":
            return cloud_bytes(self.codec, measurement, pixels, measurement.values.get("color"))
        if suffix != "depth":
            encoding = settings.color_encoding
            return self._image(measurement, _encoded(pixels, encoding), encoding)
        if settings.depth_encoding == "16UC1":
            pixels = whole_millimetres(pixels).astype(np.uint16)
        return self._image(measurement, pixels, settings.depth_encoding)

    def build_annotation(self, name: str, header: Message, product: Measurement) -> Message:
        """Return an `Image` of true depths or ids, or the `ObjectLabels` of what is in view."""
        values, codec, context = product.values, self.codec, self.sensor.context
        if name in _LABEL_IMAGES:
            return self._image(product, values["image"], _LABEL_IMAGES[name][0])
        objects = []
        for row, number in enumerate(values["instance"].tolist()):
            instance = context.labels.instances[number]
            objects.append(
                codec.types["bm_sensors/msg/ObjectLabel"](
                    name=instance.name,
                    instance_id=instance.id,
                    class_name=instance.category,
                    class_id=instance.class_id,
                    visible_pixels=int(values["visible_pixels"][row]),
                    visible_fraction=float(values["visible_fraction"][row]),
                    truncation=float(values["truncation"][row]),
                    visible_box=values["visible_box"][row].astype(np.float32),
                    whole_box=values["whole_box"][row].astype(np.float32),
                    pose=self._pose(values["position"][row], values["rotation"][row]),
                    box_center=codec.point(*values["center"][row].tolist()),
                    box_size=codec.vector(*values["size"][row].tolist()),
                )
            )
        return codec.types[_OBJECTS](
            header=header,
            capture_end=codec.time(product.capture_end),
            capability=f"/{context.name}/capability",
            taxonomy=f"{context.labels.taxonomy.name} {context.labels.taxonomy.version}",
            camera_pose=self._pose(values["camera_position"], values["camera_rotation"]),
            objects=objects,
        )

    def _image(self, measurement: Measurement, pixels: Array, encoding: str) -> bytes:
        """Return an image's bytes. Serialising it here copies the pixels once, not three times."""
        height, width = pixels.shape[:2]
        header = self.codec.header(measurement.stamp, measurement.frame)
        empty = self.codec.types[_IMAGE](
            header, height, width, encoding, 0, pixels.nbytes // height, np.empty(0, np.uint8)
        )
        head = self.codec.serialize(empty)[:-4]  # it ends with the length of its data
        length = pixels.nbytes.to_bytes(4, "little")
        return b"".join((head, length, np.ascontiguousarray(pixels).data))

    def _make_info_template(self, frame: str, right: bool) -> Template:
        lens, stereo = self.sensor.lens, self.sensor.settings.stereo
        projection = lens.P.copy()
        if right and stereo:
            projection[0, 3] = -projection[0, 0] * stereo.baseline
        info = self.codec.blank(
            _INFO,
            header=self.codec.header(0, frame),
            height=lens.height,
            width=lens.width,
            distortion_model="plumb_bob" if lens.model == "pinhole" else lens.model,
            d=lens.coefficients,
            k=lens.K.ravel(),
            r=lens.R.ravel(),
            p=projection.ravel(),
        )
        return Template(self.codec, info, "header.stamp")

    def _pose(self, position: Floats, rotation: Floats) -> Message:
        orientation = self.codec.quaternion(*quaternion(rotation.reshape(3, 3)))
        return self.codec.types["geometry_msgs/msg/Pose"](
            self.codec.point(*position.tolist()), orientation
        )


def _encoded(pixels: Array, encoding: str) -> Array:
    """Convert an 8-bit RGB or grey image to an encoding. 16 bits hold the same 256 levels."""
    if encoding == "bgr8":
        return np.stack([pixels[..., plane] for plane in (2, 1, 0)], -1)
    if encoding.endswith("16"):
        widened: Array = pixels.astype("<u2") * np.uint16(257)
        return widened
    if not encoding.startswith("bayer_"):
        return pixels
    mosaic = np.empty(pixels.shape[:2], np.uint8)
    for place, color in enumerate(encoding.removeprefix("bayer_")[:4]):
        row, column = divmod(place, 2)
        mosaic[row::2, column::2] = pixels[row::2, column::2, "rgb".index(color)]
    return mosaic
