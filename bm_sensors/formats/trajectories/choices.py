"""The layouts and units that a scenario may state for a trajectory's file."""

from typing import Literal

Format = Literal["tum", "euroc", "kitti"]
TimeUnit = Literal["s", "ms", "us", "ns", "min", "h", "day"]
LengthUnit = Literal["m", "km", "dm", "cm", "mm", "um", "ft", "in", "yd"]
AngleUnit = Literal["rad", "deg"]
