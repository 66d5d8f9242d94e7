"""Numbers in XML text, as the C++ streams of Gazebo's parser read them."""

from __future__ import annotations

import re

_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_STREAMED = re.compile(rf"\s*({_NUMBER.pattern})", re.ASCII)
# At a decimal comma or a hexadecimal mark, a stream would stop in the middle of a number.
_MISLEADING = re.compile(r"\d,\d|0[xX]")
# As word processors and web pages type them.
_SIGNS = str.maketrans({"−": "-", "–": "-", "\u200b": None, "\ufeff": None})


def plain_numbers(text: str) -> list[float]:
    """Parse a text that holds only numbers and spaces. Any other gives an empty list."""
    words = text.translate(_SIGNS).split()
    if all(_NUMBER.fullmatch(word) for word in words):
        return [float(word) for word in words]
    return []


def sloppy_numbers(text: str, count: int) -> list[float]:
    """Parse the `count` numbers that Gazebo takes from a text that is not plain.

    They may run together, as in `0.1-0.2`, have a suffix such as a comma, or be followed by more.
    If that fails, the list is empty.
    """
    text = " ".join(text.translate(_SIGNS).split())
    if _MISLEADING.search(text):
        return []
    words = [_NUMBER.match(word) for word in text.split()]
    if len(words) == count and all(words):
        return [float(word[0]) for word in words if word]
    values: list[float] = []
    position = 0
    while len(values) < count:
        number = _STREAMED.match(text, position)
        if number is None:
            return []
        values.append(float(number[1]))
        position = number.end()
    return values
