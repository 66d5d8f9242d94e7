"""Simulated time, which is counted in integer nanoseconds."""

from fractions import Fraction
from functools import lru_cache

SECOND = 1_000_000_000
GRID = SECOND // 100  # no segment of Truth crosses a multiple of this
LAST_SECOND = 2**31 - 1  # a ROS stamp's seconds are an int32


def exact(number: float) -> Fraction:
    """Return the decimal that the user wrote, rather than its nearest binary fraction."""
    return _decimal(float(number))


def nanoseconds(seconds: float) -> int:
    """Convert seconds to the nearest whole number of nanoseconds."""
    return _nanoseconds(float(seconds))


@lru_cache(maxsize=256)
def _decimal(number: float) -> Fraction:
    return Fraction(repr(number))


@lru_cache(maxsize=256)
def _nanoseconds(seconds: float) -> int:
    return round(_decimal(seconds) * SECOND)
