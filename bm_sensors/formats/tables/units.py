"""Units as the headers of tables spell them."""

from __future__ import annotations

import math
import re

GRAVITY = 9.80665  # m/s²
_DEGREE = math.pi / 180

# Each quantity's units, with their sizes in SI. These are also the spellings of our options.
UNITS = {
    "time": {
        "s": 1.0,
        "ms": 1e-3,
        "us": 1e-6,
        "ns": 1e-9,
        "min": 60.0,
        "h": 3600.0,
        "day": 86400.0,
    },
    "length": {
        "m": 1.0,
        "km": 1e3,
        "dm": 0.1,
        "cm": 0.01,
        "mm": 1e-3,
        "um": 1e-6,
        "ft": 0.3048,
        "in": 0.0254,
        "yd": 0.9144,
    },
    "angle": {"rad": 1.0, "mrad": 1e-3, "deg": _DEGREE, "mdeg": _DEGREE / 1000},
    "gyro": {
        "rad/s": 1.0,
        "mrad/s": 1e-3,
        "deg/s": _DEGREE,
        "mdeg/s": _DEGREE / 1000,
        "deg/min": _DEGREE / 60,
        "deg/h": _DEGREE / 3600,
        "rad/h": 1 / 3600,
        "rpm": 6 * _DEGREE,
    },
    "accel": {
        "m/s2": 1.0,
        "cm/s2": 0.01,
        "mm/s2": 1e-3,
        "ft/s2": 0.3048,
        "g": GRAVITY,
        "mg": GRAVITY / 1e3,
        "ug": GRAVITY / 1e6,
    },
}
# Applied in turn to lower-case text, these leave the letters and digits of one of those units.
_SPELLINGS = (
    (r"[°º]", "deg"),
    (r"[µμ]", "u"),
    (r"[²]|squared", "2"),
    (r"^millis$", "ms"),
    (r"^micros$", "us"),
    (r"^nanos$", "ns"),
    (r"per|[\W_]|[⁻¹]|(?<=[-−])1", ""),
    (r"kilo", "k"),
    (r"centi", "c"),
    (r"milli", "m"),
    (r"micro", "u"),
    (r"nano", "n"),
    (r"met(er|re)s?", "m"),
    (r"seconds?|secs?", "s"),
    (r"minutes?", "min"),
    (r"hours?|hrs?", "h"),
    (r"days", "day"),
    (r"yards?", "yd"),
    (r"degrees?", "deg"),
    (r"radians?", "rad"),
    (r"feet|foot", "ft"),
    (r"inch(es)?", "in"),
    (r"dp([sh])$", r"deg\1"),
    (r"(?<=[mt])(ps|ss|sps|pss|ps2)$", "s2"),
    (r"^radps$", "rads"),
    (r"^gs$", "g"),
)


def unit_size(quantity: str, text: str) -> float | None:
    """Return the size in SI of the unit that `text` spells, if it is one of `quantity`."""
    text = text.lower()
    for pattern, plain in _SPELLINGS:
        text = re.sub(pattern, plain, text)
    return next((s for name, s in UNITS[quantity].items() if name.replace("/", "") == text), None)


def is_unit(text: str) -> bool:
    """Tell whether a cell holds a unit, of any quantity or in brackets, and no name."""
    bracketed = re.fullmatch(r"[\[(].*[\])]", text) is not None
    return bracketed or any(unit_size(quantity, text) for quantity in UNITS)
