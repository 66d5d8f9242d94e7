"""The format of all that the page receives: JSON, with its arrays kept binary.

A packet is the length of the JSON text as a little-endian uint32, that text, and the arrays. In the
text, an array is `{"$array": [TYPE, OFFSET, LENGTH]}`. `page/link.js` reads it.
"""

from __future__ import annotations

import json

import numpy as np

_ALIGNMENT = 8


def pack(content: object) -> bytes:
    """Serialise JSON's types, NumPy arrays and bytes. An array loses its shape."""
    blocks: list[bytes | memoryview] = []
    offset = 0

    def set_aside(value: object) -> object:
        nonlocal offset
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        if not isinstance(array, np.ndarray):
            raise TypeError(f"a packet cannot hold {value!r:.60}")
        array = np.ascontiguousarray(array).ravel()
        reference = {"$array": [array.dtype.name, offset, array.size]}
        padding = bytes(-array.nbytes % _ALIGNMENT)
        blocks.extend((array.data, padding))
        offset += array.nbytes + len(padding)
        return reference

    text = json.dumps(content, default=set_aside, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-(len(text) + 4) % _ALIGNMENT)
    return b"".join((len(text).to_bytes(4, "little"), text, *blocks))
