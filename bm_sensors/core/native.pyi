"""The types of the compiled library, whose source is in `native/`."""

from bm_sensors.core.arrays import Bools, Floats, Ints

# truth/

def carry(parents: Floats, children: Floats, /) -> Floats: ...
def interpolate(ends: Floats, spans: Floats, pieces: Ints, t: Floats, /) -> Floats: ...

class Timeline:
    def append(
        self,
        start: int,
        end: int,
        bodies: Floats,
        body_corners: tuple[tuple[int, int, Floats], ...],
        joints: Floats,
        joint_corners: tuple[tuple[int, int, Floats], ...],
        environment: Floats,
        clocks: Floats,
        gauges: Floats,
        /,
    ) -> None: ...
    def drop(self, count: int, /) -> None: ...
    def poses(self, body: int, p_BS: Floats, R_BS: Floats, times: Ints, /) -> Floats: ...
    def states(self, body: int, p_BS: Floats, R_BS: Floats, times: Ints, /) -> Floats: ...
    def bodies(self, time: int, /) -> Floats: ...
    def joints(self, rows: Ints | list[int], times: Ints, /) -> Floats: ...
    def levels(self, kind: int, row: int, times: Ints, /) -> Floats: ...

# motion/

# sensing/

def stages_float32(
    values: Floats, axes: Floats, white: Floats, drift: Floats, first: int, /
) -> tuple[Floats, Bools | None]: ...
def stages_float64(
    values: Floats, axes: Floats, white: Floats, drift: Floats, first: int, /
) -> tuple[Floats, Bools | None]: ...
def low_pass(rows: Floats, step: Floats, state: Floats, /) -> Floats: ...

# caster/
