"""The types of the compiled library, whose source is in `native/`."""

from collections.abc import Callable
from typing import Any

from bm_sensors.core.arrays import Array, Bools, Floats, Ints

# truth/

def carry(parents: Floats, children: Floats, /) -> Floats: ...
def interpolate(ends: Floats, spans: Floats, pieces: Ints, t: Floats, /) -> Floats: ...
def quaternions(angles: Floats, /) -> Floats: ...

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
    def joints(self, rows: Ints | list[int], times: Ints, /) -> tuple[Floats, Floats]: ...
    def imus(self, bodies: Ints, units: Floats, times: Ints, /) -> tuple[Floats, Floats, Floats]:
        """Return the gyro, accelerometer and angles of IMUs, each (IMUs × times, 3).

        A row of `units` has the pose on its body, `R_RW` for the frame R of its angles, the Earth's
        rate, gravity at z = 0 or else NaN for the environment's, and gravity's loss a metre up.
        """

    def levels(self, kind: int, row: int, times: Ints, /) -> Floats: ...

# motion/
# A pose is 12 numbers: its position, and its rotation by rows. A state is a packed one.

def compose(roots: Floats, joints: Floats, tree: Ints, mounts: Floats) -> Floats:
    """Return the bodies' states (n, bodies, 24) in the world, by forward kinematics.

    `tree` has each body's parent and its joint's column, or −1. `mounts` has the pose of each on
    its parent, the axis along which it slides, and the one about which it turns.
    """

def place_shapes(
    bodies: Floats, moving: Ints, shapes: Floats, poses: Floats, travel: Floats
) -> float:
    """Update the `poses` of shapes, and write how far any point of each has moved to `travel`.

    `moving` has the index and the body of each shape that is on one. `shapes` has the pose of each
    on its body, and its radius. Return the farthest that a shape's origin has moved.
    """

def sweep_shapes(
    bodies: Floats, before: Floats, span: float, moving: Ints, arms: Floats, travel: Floats
) -> tuple[float, float]:
    """Write to `travel` how far any point of each moving shape can go in `span` seconds.

    `bodies` (n, bodies, 24) samples that time, and `arms` says how far each shape reaches from its
    body. Return the farthest travel, and the largest change of a pose's numbers since `before`.
    """

def shrink_gaps(bounds: Floats, pairs: Ints, harmless: Floats, travel: Floats) -> float:
    """Take the travel of both shapes off the bound of each pair (2, n).

    Return the least bound of the pairs that have closed by more than is `harmless` to them.
    """

def probe(
    surfaces: Floats,
    probes: Floats,
    centre: complex,
    forward: complex,
    left: complex,
    height: float,
    gradient: complex,
    ceiling: float,
) -> tuple[Floats, float]:
    """Measure surfaces (n, 4, 3) from a plane, as `Ground.above` describes."""

def nearest_box(boxes: Floats, point: Floats, floor: float) -> tuple[float, float]:
    """Return the distance to the nearest box (n, 7) whose top, its last number, is above `floor`.

    The second result is the highest top among the others.
    """

def freeze(*arrays: object) -> None:
    """Make arrays read-only."""

class Roller:
    """A drive's closed form. `roller.hpp` describes its terms."""

    time: int
    tick_began: int
    def __init__(
        self,
        body: int,
        wheels: Floats,
        response: Floats,
        wheelbase: float,
        tick: float,
        X_AR: Floats,
    ) -> None: ...
    def mount(self, X_MG: Floats) -> None: ...
    def put(self, place: complex, climb: float, heading: float) -> None: ...
    def ramp(self, velocity: complex, turn: float, rate: complex, turn_rate: float) -> None: ...
    def follow(self, points: Floats | list[tuple[float, float, float]]) -> None: ...
    def grip(self, gains: Floats) -> None: ...
    def rolled(self) -> tuple[complex, float, complex, float]: ...
    def axle(self) -> tuple[complex, float, float, complex, float, complex, float]: ...
    def axle_state(self) -> Floats: ...
    def travel(self, seconds: float, extent: float, sway: float, arm: float) -> float: ...

def roll(rollers: list[Roller], time: int, side: int, roots: Floats, joints: Floats) -> None:
    """Move drives on to a time, and write their states to `roots[side]` and `joints[side]`."""

# sensing/

def stages_float32(
    values: Floats, axes: Floats, white: Floats, drift: Floats, first: int, /
) -> tuple[Floats, Bools | None]: ...
def stages_float64(
    values: Floats, axes: Floats, white: Floats, drift: Floats, first: int, /
) -> tuple[Floats, Bools | None]: ...
def low_pass(rows: Floats, step: Floats, state: Floats, /) -> Floats: ...
def scan_points(
    ranges: Floats, intensities: Floats, directions: Floats, origins: Floats, /
) -> Floats: ...
def pack_points(
    head: bytes, rays: Ints, step: int, fields: dict[int, Array], tail: bytes, /
) -> bytes: ...

# caster/

INSTRUCTION_SETS: tuple[str, ...]  # those of this processor, the fastest first

class Tree:
    # A mesh is its vertices, its triangles, their patches or none, and its first patch in the tree.
    def __init__(
        self,
        meshes: list[tuple[Floats, Ints, Ints, int]],
        patch_count: int,
        box: Floats,
        infinite: bool,
        /,
    ) -> None: ...
    def build(self) -> None: ...

class Stage:
    # A part is its tree, its body, its first patch in `ranks`, and its row of `frames` or -1.
    def __init__(
        self,
        parts: list[tuple[Tree, int, int, int]],
        ranks: Ints,
        surface: Ints,
        reflectivity: Floats,
        /,
    ) -> None: ...

class Sweep:
    def __init__(self, stage: Stage, timeline: Timeline, first: int, last: int, /) -> None: ...
    @property
    def moves(self) -> bool: ...
    # Returns the fields of `Hits` in order, with None for those that are not wanted.
    def cast(
        self,
        timeline: Timeline,
        times: Ints,
        sensor: tuple[int, Floats, Floats] | None,  # its body, p_BS and R_BS; None for the world
        directions: Floats,  # (times or 1, rays, 3)
        origins: Floats | None,  # likewise
        reach: Floats | None,  # (times or 1, rays, 1), within which any hit will do
        walls: Floats,  # (ranks, 6) as `Wall` in cast.hpp, or empty
        frames: Ints,  # (animated parts, times): indices of `frame_trees`
        frame_trees: tuple[Tree, ...],
        fields: tuple[bool, bool, bool],  # as `HitFields`
        threads: int,
        pause: Callable[[], None] | None,
        instruction_set: int,
        /,
    ) -> list[Any]: ...
