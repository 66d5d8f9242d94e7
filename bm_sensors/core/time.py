"""Virtual time is integer nanoseconds."""

from fractions import Fraction

SECOND = 1_000_000_000
GRID = SECOND // 100  # no segment of Truth crosses a multiple of this
LAST_SECOND = 2**31 - 1  # a ROS stamp's seconds are an int32


def exact(number: float) -> Fraction:
    """The decimal that the user wrote, rather than its nearest binary fraction."""
    return Fraction(repr(float(number)))


def nanoseconds(seconds: float) -> int:
    return round(exact(seconds) * SECOND)
