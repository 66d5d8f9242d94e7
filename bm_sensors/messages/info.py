"""The `MeasurementInfo` that goes with each measurement."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from bm_sensors.core.time import SECOND
from bm_sensors.messages.codec import CDR, Codec
from bm_sensors.pipeline.measurement import Measurement

INFO = "bm_sensors/msg/MeasurementInfo"
_NUMBERS = "QiIiI"  # the sequence, the end of capture and the delivery


class InfoTemplate:
    """The `MeasurementInfo` of one sensor, whose frame and revision never change."""

    def __init__(self, codec: Codec, frame: str, revision: str) -> None:
        texts = codec.template(INFO, frame, 4, calibration_revision=revision)
        # An empty revision takes 8 bytes: its length, its terminator and padding.
        size = struct.calcsize("<" + _NUMBERS)
        self._frame = codec.template(INFO, frame, size + 8 + 4)
        self._revision = texts[len(self._frame) + size :]
        self._pack = struct.Struct(
            f"<4siI{len(self._frame)}s{_NUMBERS}{len(self._revision)}sI"
        ).pack

    def fill(self, measurements: Iterable[Measurement]) -> list[bytes]:
        """Return the serialised message for each measurement."""
        pack, frame, revision = self._pack, self._frame, self._revision
        return [
            pack(
                CDR,
                each.stamp // SECOND,
                each.stamp % SECOND,
                frame,
                each.sequence,
                each.capture_end // SECOND,
                each.capture_end % SECOND,
                each.delivery // SECOND,
                each.delivery % SECOND,
                revision,
                each.flags,
            )
            for each in measurements
        ]
