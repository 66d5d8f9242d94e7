"""Builds and serialises messages with `rosbags`, so that none of it needs ROS."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from bm_sensors.core.frames import Pose, quaternion
from bm_sensors.core.resources import distribution as distribution
from bm_sensors.core.resources import share_folder
from bm_sensors.core.time import SECOND

Message = Any  # an instance of one of the typestore's generated classes

CDR = b"\0\1\0\0"  # how a little-endian message starts
_STAMPED = struct.Struct("<4siI")
_STAMP = struct.Struct("<iI")
_POSE = struct.Struct("<7d")
_TRANSFORM = "geometry_msgs/msg/TransformStamped"


class Codec:
    """Makes, serialises and deserialises messages, as one ROS distribution defines them.

    `types` holds the message classes by name. `vector`, `point` and `quaternion` are those of
    `geometry_msgs`.
    """

    def __init__(self, distribution: str) -> None:
        # Imported late: every sensor type names its messages, but the Python API builds none.
        from rosbags.interfaces import Nodetype
        from rosbags.typesys import Stores, get_typestore

        self.distribution = distribution
        self._kinds = Nodetype
        stores = {store.value: store for store in Stores}
        self.typestore = get_typestore(stores.get(f"ros2_{distribution}", Stores.LATEST))
        for path in sorted((share_folder() / "msg").glob("*.msg")):
            self.define(f"bm_sensors/msg/{path.stem}", path.read_text(encoding="utf-8"))
        self.types: dict[str, Any] = self.typestore.types
        self._time = self.types["builtin_interfaces/msg/Time"]
        self._header = self.types["std_msgs/msg/Header"]
        self.vector = self.types["geometry_msgs/msg/Vector3"]
        self.point = self.types["geometry_msgs/msg/Point"]
        self.quaternion = self.types["geometry_msgs/msg/Quaternion"]
        self._edge = lru_cache(4096)(self._edge_names)

    def define(self, name: str, definition: str) -> None:
        """Add a message type from the text of its `.msg` file."""
        from rosbags.typesys import get_types_from_msg

        self.typestore.register(get_types_from_msg(definition, name))

    def serialize(self, message: Message) -> bytes:
        """Return a message's CDR bytes. A builder may already have made them, to spare copies."""
        if isinstance(message, bytes):
            return message
        return bytes(self.typestore.serialize_cdr(message, message.__msgtype__))

    def deserialize(self, data: bytes, type_name: str) -> Message:
        """Return the message of this type that the CDR bytes hold."""
        return self.typestore.deserialize_cdr(data, type_name)

    def blank(self, type_name: str, **values: object) -> Message:
        """Return a message whose fields are zero or empty, except for `values`.

        An array of numbers is converted to its field's type.
        """
        for name, (kind, detail) in self.typestore.fielddefs[type_name][1]:
            if name not in values:
                values[name] = self._zero(kind, detail)
            elif dtype := self._number_type(kind, detail):
                values[name] = np.ascontiguousarray(values[name], dtype).ravel()
        return self.types[type_name](**values)

    def _number_type(self, kind: Any, detail: Any) -> str | None:
        """Return the type of a field's items, if it is an array of numbers."""
        if kind not in (self._kinds.ARRAY, self._kinds.SEQUENCE):
            return None
        (item_kind, item), _ = detail
        if item_kind != self._kinds.BASE or item[0] == "string":
            return None
        return "uint8" if item[0] in ("byte", "char", "octet") else str(item[0])

    def _zero(self, kind: Any, detail: Any) -> object:
        if kind == self._kinds.NAME:
            return self.blank(detail)
        if kind == self._kinds.BASE:
            return "" if detail[0] == "string" else 0
        (item_kind, item), length = detail
        if item_kind == self._kinds.BASE and item[0] != "string":
            return np.zeros(length if kind == self._kinds.ARRAY else 0, item[0])
        return []

    def time(self, nanoseconds: int) -> Message:
        """Return a `builtin_interfaces/Time`."""
        return self._time(*divmod(nanoseconds, SECOND))

    def header(self, stamp: int, frame: str) -> Message:
        """Return a `std_msgs/Header`. The stamp is in nanoseconds."""
        return self._header(self._time(*divmod(stamp, SECOND)), frame)

    def template(self, type_name: str, frame: str, tail: int, **values: object) -> bytes:
        """Return a stamped message's bytes after its stamp, without the last `tail` of them."""
        data = self.serialize(self.blank(type_name, header=self.header(0, frame), **values))
        return data[_STAMPED.size : len(data) - tail]

    def transforms(self, stamp: int, edges: Iterable[tuple[str, str, Pose | bytes]]) -> bytes:
        """Return a serialised `TFMessage` of (parent, child, pose) edges.

        A pose may be serialised already.
        """
        time = _STAMP.pack(*divmod(stamp, SECOND))
        parts: list[bytes] = []
        for parent, child, pose in edges:
            names = self._edge(parent, child)[bool(parts)]
            parts.append(time + names + (pose if isinstance(pose, bytes) else _pose(pose)))
        return b"".join((CDR, len(parts).to_bytes(4, "little"), *parts))

    def _edge_names(self, parent: str, child: str) -> tuple[bytes, bytes]:
        """Return an edge's names as the first of a message and as a later one.

        The two differ in their padding.
        """
        edge = self.blank(_TRANSFORM, header=self.header(0, parent), child_frame_id=child)
        one, two = (
            self.serialize(self.types["tf2_msgs/msg/TFMessage"]([edge] * n)) for n in (1, 2)
        )
        return one[8 + _STAMP.size : -_POSE.size], two[len(one) + _STAMP.size : -_POSE.size]


def _pose(pose: Pose) -> bytes:
    return _POSE.pack(*pose.position.tolist(), *quaternion(pose.rotation))


@cache
def codec_in_use() -> Codec:
    """Return the shared codec of the ROS distribution in use."""
    return Codec(distribution())
