"""Reduces each message to a few numbers worth plotting, so that no message need be kept."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from transforms3d.euler import quat2euler

from bm_sensors.core.arrays import Floats, Ints
from bm_sensors.messages.codec import Message
from bm_sensors.recording.bag import stamp_of
from bm_sensors.recording.sensor_data import CLOUD, IMAGE, SCAN, finite_points, pixel_values, pixels
from bm_sensors.tools.report.scans import ScanSamples

_XYZ = ("x", "y", "z")
_MAX_FIELDS = 8
DETECTIONS, PACKET = "bm_sensors/msg/Detections", "bm_sensors/msg/RadioPacket"


class Quantity(NamedTuple):
    """What one plot shows. Without a unit, that of the capability's channel `name` applies."""

    name: str
    labels: tuple[str, ...]
    unit: str = ""
    sparse: bool = False  # NaN means that a target was not detected, and is no error


@dataclass(frozen=True, eq=False)
class Signal:
    """The values of one quantity over simulated time."""

    quantity: Quantity
    stamps: Ints  # simulated time
    values: Floats  # a row a message, a column a label


Reading = list[tuple[Quantity, Sequence[float]]]

ORIENTATION = Quantity("orientation", ("roll", "pitch", "yaw"), "rad")
GEODETIC = Quantity("fix", ("latitude", "longitude", "altitude"))
RAYS = Quantity("rays", ("returned", "no return", "too near", "invalid"))
POINTS = Quantity("points", ("points",))
PIXELS = Quantity("pixels", ("least", "mean", "greatest"))
STRENGTH, POWER, LIGHT = "strength", "power", "intensity"
_GYRO, _ACCEL = Quantity("gyro", _XYZ, "rad/s"), Quantity("accel", _XYZ, "m/s²")
_RANGES = Quantity("range", ("nearest", "median", "farthest"), "m")


class SignalLog:
    """Collects one topic's signals. The caller says later when each message was captured."""

    def __init__(self) -> None:
        self.scans = ScanSamples()
        self.targets = TargetLog()
        self._stamps = array("q")
        self._count = 0
        self._target_quantity = ""  # STRENGTH or POWER, once a message has named a target
        self._columns: dict[Quantity, tuple[array[int], array[float]]] = {}

    @property
    def stamps(self) -> Ints:
        """The messages' stamps, by the sensor's clock. Empty for a type without a header."""
        return np.array(self._stamps, np.int64)

    def add(self, message: Message) -> None:
        """Reduce the next message to its numbers."""
        header = getattr(message, "header", None)
        kind = message.__msgtype__
        reading = Reading()
        if header and hasattr(header, "stamp"):
            self._stamps.append(stamp_of(header.stamp))
        if kind in (SCAN, CLOUD):
            reading = self._scan(self._stamps[-1], message)
        elif kind == DETECTIONS:
            self._target_quantity = STRENGTH
            for detection in message.detections:
                self.targets.add(self._count, detection.entity, detection.strength)
        elif kind == PACKET:
            self._target_quantity = POWER
            self.targets.add(self._count, message.sender, message.power_dbm)
        else:
            reading = _READERS.get(kind, _any_message)(message)
        for quantity, values in reading:
            if values and len(values) == len(quantity.labels):
                if quantity not in self._columns:
                    self._columns[quantity] = (array("q"), array("d"))
                rows, numbers = self._columns[quantity]
                rows.append(self._count)
                numbers.extend(values)
        self._count += 1

    def signals(self, times: Ints, names: tuple[str, ...]) -> list[Signal]:
        """Return the signals over `times`, which has one for each message.

        Of detected targets and radio senders, only those in `names` are included.
        """
        signals = []
        for quantity, (rows, numbers) in self._columns.items():
            known = np.array(rows) < len(times)
            values = np.array(numbers).reshape(len(rows), -1)
            signals.append(Signal(quantity, times[np.array(rows)[known]], values[known]))
        if names and self._target_quantity:
            quantity = Quantity(self._target_quantity, names, sparse=True)
            signals.append(Signal(quantity, *self.targets.table(names, times)))
        return signals

    def _scan(self, stamp: int, message: Message) -> Reading:
        axes, intensity = finite_points(message)
        flat, count = message.__msgtype__ == SCAN, len(intensity)
        self.scans.offer(stamp, axes, intensity, flat)
        spread = [math.nan] * 3
        if count:
            squares = np.sort((axes * axes).sum(0))
            spread = np.sqrt(squares[[0, count // 2, -1]]).tolist()
        if not flat:
            return [(_RANGES, spread), (POINTS, [count])]
        others = [int(kind(message.ranges).sum()) for kind in (np.isposinf, np.isneginf, np.isnan)]
        return [(_RANGES, spread), (RAYS, [count, *others])]


def _imu(message: Message) -> Reading:
    w, a, q = message.angular_velocity, message.linear_acceleration, message.orientation
    reading: Reading = [(_GYRO, (w.x, w.y, w.z)), (_ACCEL, (a.x, a.y, a.z))]
    if message.orientation_covariance[0] != -1:
        reading.append((ORIENTATION, quat2euler((q.w, q.x, q.y, q.z))))
    return reading


def _joints(message: Message) -> Reading:
    return [
        (Quantity(name, tuple(message.name)), getattr(message, name).tolist())
        for name in ("position", "velocity", "effort")
    ]


def _range(message: Message) -> Reading:
    return [(Quantity("range", ("range",), "m"), [message.range])]


def _contact(message: Message) -> Reading:
    return [
        (Quantity("force", ("force",), "N"), [message.force]),
        (Quantity("in contact", ("in contact",)), [message.in_contact]),
    ]


def _fix(message: Message) -> Reading:
    return [(GEODETIC, (message.latitude, message.longitude, message.altitude))]


def _light(message: Message) -> Reading:
    return [(Quantity(LIGHT, tuple(message.codings)), message.intensities.tolist())]


def _image(message: Message) -> Reading:
    if message.encoding.endswith("8"):
        return [(Quantity("brightness", ("mean level",), "of 255"), [pixels(message).mean()])]
    values = pixel_values(message)
    known = values[np.isfinite(values)]
    spread = [known.min(), known.mean(), known.max()] if len(known) else [math.nan] * 3
    return [(PIXELS, spread)]


def _wrench(message: Message) -> Reading:
    f, t = message.wrench.force, message.wrench.torque
    return [(Quantity("force", _XYZ), (f.x, f.y, f.z)), (Quantity("torque", _XYZ), (t.x, t.y, t.z))]


def _magnetic(message: Message) -> Reading:
    b = message.magnetic_field
    return [(Quantity("field", _XYZ, "µT"), (b.x * 1e6, b.y * 1e6, b.z * 1e6))]


def _scalars(**units: str) -> Callable[[Message], Reading]:
    """A plot for each of these fields."""
    plots = {name: Quantity(name.replace("_", " "), (name,), unit) for name, unit in units.items()}
    return lambda message: [(plot, [getattr(message, name)]) for name, plot in plots.items()]


def _any_message(message: Message) -> Reading:
    """A plug-in's type: its first numbers and vectors, and the lengths of its arrays."""
    return list(islice(_numbers(message, ""), _MAX_FIELDS))


def _numbers(message: Message, prefix: str) -> Iterator[tuple[Quantity, Sequence[float]]]:
    for field in fields(message):
        name, value = prefix + field.name, getattr(message, field.name)
        if field.name == "header" or field.name.isupper() or field.name.endswith("covariance"):
            continue
        if isinstance(value, int | float):
            yield Quantity(name, (name,)), [value]
        elif isinstance(value, list | np.ndarray):
            yield Quantity(f"{name} (length)", (name,)), [len(value)]
        elif getattr(value, "__msgtype__", "").endswith(("/Vector3", "/Point")):
            yield Quantity(name, _XYZ), (value.x, value.y, value.z)
        elif is_dataclass(value):
            yield from _numbers(value, name + ".")


_READERS = {
    IMAGE: _image,
    "geometry_msgs/msg/WrenchStamped": _wrench,
    "sensor_msgs/msg/Imu": _imu,
    "sensor_msgs/msg/JointState": _joints,
    "sensor_msgs/msg/Range": _range,
    "bm_sensors/msg/Contact": _contact,
    "sensor_msgs/msg/NavSatFix": _fix,
    "bm_sensors/msg/LightReading": _light,
    "sensor_msgs/msg/MagneticField": _magnetic,
    "sensor_msgs/msg/BatteryState": _scalars(voltage="V", current="A", charge="Ah"),
    "bm_sensors/msg/Electrical": _scalars(voltage="V", current="A", power="W"),
    "sensor_msgs/msg/Temperature": _scalars(temperature="°C"),
    "sensor_msgs/msg/FluidPressure": _scalars(fluid_pressure="Pa"),
    "sensor_msgs/msg/RelativeHumidity": _scalars(relative_humidity="1"),
    "bm_sensors/msg/GasConcentration": _scalars(concentration="ppm"),
}


@dataclass(frozen=True)
class TargetSummary:
    """When and how strongly a sensor detected one entity, or heard one sender."""

    name: str
    messages: int
    spells: int  # unbroken runs of messages
    first: int
    last: int
    weakest: float  # NaN if no value was valid
    strongest: float


class TargetLog:
    """Collects values that come with a name and only now and then: detections and packets.

    An absence takes no memory.
    """

    def __init__(self) -> None:
        self._columns: dict[str, tuple[array[int], array[float]]] = {}

    def add(self, row: int, name: str, value: float) -> None:
        """Note that the message with the index `row` held a value for `name`."""
        if name not in self._columns:
            self._columns[name] = (array("q"), array("d"))
        rows, values = self._columns[name]
        rows.append(row)
        values.append(value)

    def names(self) -> list[str]:
        """Return the names, the most often seen first."""
        return sorted(self._columns, key=lambda name: (-len(self._columns[name][0]), name))

    def table(self, names: Sequence[str], times: Ints) -> tuple[Ints, Floats]:
        """Return the distinct `times` of the messages, and a row for each, with NaN if absent."""
        distinct, place = np.unique(times, return_inverse=True)
        table = np.full((len(distinct), len(names)), np.nan)
        for column, name in enumerate(names):
            rows, values = self._of(name, len(times))
            table[place[rows], column] = values
        return distinct, table

    def summary(self, times: Ints) -> list[TargetSummary]:
        """Return a summary for each name, given the time of each message."""
        found = []
        for name in self.names():
            rows, values = self._of(name, len(times))
            if len(rows):
                spells = 1 + int(np.count_nonzero(np.diff(rows) > 1))
                span = int(times[rows[0]]), int(times[rows[-1]])
                extremes = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
                found.append(TargetSummary(name, len(rows), spells, *span, *extremes))
        return found

    def _of(self, name: str, count: int) -> tuple[Ints, Floats]:
        """A bag that was cut off may hold a message whose time it lacks."""
        rows, values = self._columns.get(name, ((), ()))
        known = np.array(rows, np.int64) < count
        return np.array(rows, np.int64)[known], np.array(values, float)[known]
