"""Commanded joints that neither dynamics nor a drive moves, such as those of an arm on a base.

They keep to their limits of position, speed and acceleration, and nothing stops them. The
acceleration changes with a command and on the 10 ms grid, so the world's step has no effect.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from bm_sensors.core.arrays import Floats
from bm_sensors.core.time import GRID, SECOND
from bm_sensors.world.control.model import followers
from bm_sensors.world.drive.limits import clip
from bm_sensors.world.joints import JointModel
from bm_sensors.world.servo import Setpoint, servo_speed

_H = GRID / SECOND
_AT_REST = 1e-10  # rad/s or m/s


class _Servo:
    """One joint. Until it is commanded, it keeps its starting position or velocity."""

    def __init__(self, model: JointModel) -> None:
        self.model = model
        self.state = (model.position, model.velocity, 0.0)
        self.setpoint: Setpoint | None = None
        self.max_acceleration = 0.0

    def steer(self) -> None:
        """Choose the acceleration that gives the wanted speed in one cell of the grid."""
        if self.setpoint is None:
            return
        position, velocity, _ = self.state
        # Aiming from half a cell ahead makes up for the time that the change of speed takes.
        ahead = self.setpoint.after(_H / 2)
        limit = self.max_acceleration
        wanted = servo_speed(self.model.joint, ahead, position + velocity * _H / 2, limit)
        if max(abs(wanted), abs(velocity)) < _AT_REST:
            wanted = velocity = 0.0
        self.state = (position, velocity, clip((wanted - velocity) / _H, limit))

    def advance(self, seconds: float) -> None:
        """Move on at the present acceleration."""
        position, velocity, acceleration = self.state
        position += seconds * (velocity + acceleration * seconds / 2)
        self.state = (position, velocity + acceleration * seconds, acceleration)
        if self.setpoint:
            self.setpoint = self.setpoint.after(seconds)


class Servos:
    """The servos of the `named` joints of one entity, in one run."""

    def __init__(self, joints: Mapping[str, JointModel], named: Sequence[str]) -> None:
        self._servos = {name: _Servo(joints[name]) for name in named}
        self._columns = [joints[name].column for name in named]
        self._followers = [
            (joints[name].column, joints[leader].column, multiplier, offset)
            for name, (leader, multiplier, offset) in followers(joints, named).items()
        ]

    def __contains__(self, joint: str) -> bool:
        return joint in self._servos

    def command(self, joint: str, setpoint: Setpoint, max_acceleration: float) -> None:
        """Give a joint its next target."""
        servo = self._servos[joint]
        servo.setpoint, servo.max_acceleration = setpoint, max_acceleration
        servo.steer()

    def advance(self, start: int, end: int, joints: Floats) -> None:
        """Move on, and write the joints' states at both times into a stretch's `joints`."""
        if not self._servos:
            return
        servos = self._servos.values()
        if start % GRID == 0:
            for servo in servos:
                servo.steer()
        joints[0, self._columns] = [servo.state for servo in servos]
        for servo in servos:
            servo.advance((end - start) / SECOND)
        joints[1, self._columns] = [servo.state for servo in servos]
        for column, leader, multiplier, offset in self._followers:
            joints[:, column] = joints[:, leader] * multiplier + (offset, 0, 0)
