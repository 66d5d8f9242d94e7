"""The shipped person: a figure of 1.75 m who faces +x, with a standing and a walking clip.

In the walk each foot is on the ground for 60 % of a round. It lands on its heel, lies flat, and
rolls off its ball without sliding, and the knee follows from where hip and ankle are.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bm_sensors.core.arrays import Floats
from bm_sensors.geometry.appearance import Material, material_mesh, parse_color
from bm_sensors.geometry.skeleton import Channel, Clip, Figure, Node, Skin, Track, Transform

HEIGHT = 1.75
STRIDE = 1.3  # metres in a round of two steps
SHIRT = Material(parse_color((0.2, 0.42, 0.72)))
_TROUSERS = Material(parse_color((0.2, 0.22, 0.3)))
_SKIN = Material(parse_color((0.78, 0.58, 0.46)))
_DARK = Material(parse_color((0.16, 0.12, 0.1)))

_ROUND = 1.2  # s
_KEYS = 72
_SIDES = 8
_THIGH = _SHIN = 0.43
_ANKLE = 0.08  # above the sole
_HIP = _ANKLE + _SHIN + _THIGH
_HEEL, _BALL = -0.06, 0.15  # ahead of the ankle
_LANDING = 0.31  # how far ahead of the hip an ankle is set down
_FLAT, _HEEL_OFF, _TOE_OFF = 0.1, 0.33, 0.6  # shares of a round, from the heel's landing

# Each bone's parent, and its joint in the standing figure. Limbs are those of the left side.
_Joints = dict[str, tuple[str, tuple[float, float, float]]]
_TRUNK: _Joints = {"hips": ("", (0, 0, _HIP)), "chest": ("hips", (0, 0, 1.05))}
_LIMBS: _Joints = {
    "thigh": ("hips", (0, 0.095, _HIP)),
    "shin": ("thigh", (0, 0.095, _ANKLE + _SHIN)),
    "foot": ("shin", (0, 0.095, _ANKLE)),
    "arm": ("chest", (0, 0.2, 1.42)),
    "forearm": ("arm", (0, 0.21, 1.13)),
}


class _Ring(NamedTuple):
    """A level ellipse of the standing figure. It follows its bones in equal shares."""

    z: float
    depth: float  # the half axis along x
    width: float
    bones: str
    x: float = 0.0
    y: float = 0.0


def _limb(y: float, *rings: tuple[float, float, str]) -> list[_Ring]:
    return [_Ring(z, radius, radius, bones, y=y) for z, radius, bones in rings]


_TRUNK_PARTS = (
    (_TROUSERS, [_Ring(0.85, 0.09, 0.16, "hips"), _Ring(1.0, 0.11, 0.17, "hips")]),
    (
        SHIRT,
        [
            _Ring(0.97, 0.118, 0.178, "hips"),
            _Ring(1.12, 0.108, 0.158, "hips chest"),
            _Ring(1.34, 0.125, 0.182, "chest"),
            _Ring(1.45, 0.085, 0.2, "chest"),
            _Ring(1.5, 0.05, 0.06, "chest"),
        ],
    ),
    (
        _SKIN,
        [
            _Ring(1.48, 0.047, 0.047, "chest"),
            _Ring(1.53, 0.05, 0.046, "chest", x=0.005),
            _Ring(1.56, 0.082, 0.064, "chest", x=0.02),
            _Ring(1.66, 0.096, 0.078, "chest", x=0.015),
            _Ring(1.72, 0.07, 0.06, "chest", x=0.015),
        ],
    ),
    (
        _DARK,
        [
            _Ring(1.6, 0.07, 0.07, "chest", x=-0.02),
            _Ring(1.69, 0.1, 0.084, "chest", x=0.003),
            _Ring(HEIGHT, 0.055, 0.045, "chest", x=0.01),
        ],
    ),
)
_LIMB_PARTS = (
    (
        _TROUSERS,
        _limb(
            0.095,
            (0.1, 0.045, "shin"),
            (0.38, 0.062, "shin"),
            (0.51, 0.06, "shin thigh"),
            (0.64, 0.072, "thigh"),
            (0.92, 0.086, "thigh"),
        ),
    ),
    (
        _DARK,
        [
            _Ring(0.0, 0.125, 0.05, "foot", x=0.055, y=0.095),
            _Ring(0.04, 0.12, 0.048, "foot", x=0.05, y=0.095),
            _Ring(0.12, 0.045, 0.04, "foot shin", y=0.095),
        ],
    ),
    (
        SHIRT,
        _limb(
            0.205,
            (0.9, 0.033, "forearm"),
            (1.13, 0.043, "forearm arm"),
            (1.38, 0.05, "arm"),
            (1.45, 0.03, "arm"),
        ),
    ),
    (
        _SKIN,
        _limb(0.205, (0.73, 0.018, "forearm"), (0.81, 0.036, "forearm"), (0.92, 0.025, "forearm")),
    ),
)


def person_figure() -> Figure:
    """Build the person. Its clips are `stand` and `walk`, in which it covers one `STRIDE`."""
    joints = dict(_TRUNK)
    for side, sign in (("left", 1), ("right", -1)):
        for name, (parent, (x, y, z)) in _LIMBS.items():
            joints[_of_side(name, side)] = (_of_side(parent, side), (x, sign * y, z))
    names = list(joints)
    nodes = []
    binds = np.tile(np.eye(4), (len(names), 1, 1))
    for index, (name, (parent, place)) in enumerate(joints.items()):
        above = names.index(parent) if parent else -1
        offset = np.subtract(place, joints[parent][1] if parent else 0, dtype=float)
        pitch = Transform("rotate", np.array((0.0, 1, 0, 0)))
        nodes.append(Node(name, above, (Transform("translate", offset), pitch)))
        binds[index, :3, 3] = np.negative(place)
    skins = [_tube(material, rings, "left", names, binds) for material, rings in _TRUNK_PARTS]
    for side in ("left", "right"):
        skins += [_tube(material, rings, side, names, binds) for material, rings in _LIMB_PARTS]
    return Figure(tuple(nodes), tuple(skins), (Clip("stand"), _walk(names)))


def _of_side(bone: str, side: str) -> str:
    return f"{side}_{bone}" if bone in _LIMBS else bone


def _tube(
    material: Material, rings: list[_Ring], side: str, names: list[str], binds: Floats
) -> Skin:
    """A closed surface through rings that rise."""
    angles = np.arange(_SIDES) * 2 * math.pi / _SIDES
    sign = 1 if side == "left" else -1
    points = [
        (ring.x + ring.depth * math.cos(a), sign * ring.y + ring.width * math.sin(a), ring.z)
        for ring in rings
        for a in angles
    ]
    here = np.arange(len(points) - _SIDES)
    beside = here - here % _SIDES + (here + 1) % _SIDES
    walls = np.c_[here, beside, beside + _SIDES, here, beside + _SIDES, here + _SIDES]
    fan = np.array([(0, corner, corner + 1) for corner in range(1, _SIDES - 1)])
    triangles = np.vstack((walls.reshape(-1, 3), fan[:, ::-1], fan + len(here)))
    vertices = np.array(points)
    outward = np.tile(np.c_[np.cos(angles), np.sin(angles), np.zeros(_SIDES)], (len(rings), 1))
    mesh = material_mesh(vertices, triangles, materials=(material,), normals=outward[triangles])
    pairs = [(ring.bones.split() * 2)[:2] for ring in rings]
    influences = np.repeat([[names.index(_of_side(b, side)) for b in p] for p in pairs], _SIDES, 0)
    weights = np.full(influences.shape, 0.5)
    return Skin("", mesh, np.arange(len(names)), binds, influences, weights)


def _walk(names: list[str]) -> Clip:
    phases = np.linspace(0, 1, _KEYS + 1)
    times = phases * _ROUND
    hip = _HIP - 0.02 - 0.02 * np.cos(4 * math.pi * phases)
    channels = [Channel(0, 0, Track(times, np.c_[STRIDE * phases, 0 * phases, hip]))]
    for side, lag in (("left", 0.0), ("right", 0.5)):
        ahead, height, foot = np.array([_foot((phase + lag) % 1) for phase in phases]).T
        reach = np.hypot(ahead, hip - height)
        bend = np.arccos(np.minimum(reach / (_THIGH + _SHIN), 1))
        thigh = -np.arctan2(ahead, hip - height) - bend
        swing = np.cos(2 * math.pi * (phases + lag))  # an arm goes back as its leg goes forward
        pitches = {
            "thigh": thigh,
            "shin": 2 * bend,
            "foot": foot - thigh - 2 * bend,
            "arm": 0.05 + 0.3 * swing,
            "forearm": -0.35 + 0.15 * swing,
        }
        for bone, pitch in pitches.items():
            track = Track(times, np.degrees(pitch)[:, None])
            channels.append(Channel(names.index(_of_side(bone, side)), 1, track, first=3))
    return Clip("walk", tuple(channels))


def _foot(phase: float) -> Floats:
    """How far an ankle is ahead of the hip, its height, and its foot's pitch, toes down."""
    if phase > _TOE_OFF:
        share = (phase - _TOE_OFF) / (1 - _TOE_OFF)
        rise = share * share * (3 - 2 * share)
        # The foot leaves and lands at rest on the ground, which passes beneath the hip.
        drift = -STRIDE * (1 - _TOE_OFF) * (share - rise)
        lift = 0.06 * math.sin(math.pi * share) * (1 - share)
        return np.asarray((1 - rise) * _foot(_TOE_OFF) + rise * _foot(0) + (drift, lift, 0))
    if phase < _FLAT:
        pivot, pitch = _HEEL, -0.25 * (1 - phase / _FLAT)
    else:
        pivot, pitch = _BALL, 0.9 * (max(phase - _HEEL_OFF, 0) / (_TOE_OFF - _HEEL_OFF)) ** 1.5
    cos, sin = math.cos(pitch), math.sin(pitch)
    ahead = _LANDING - STRIDE * phase + pivot * (1 - cos) + _ANKLE * sin
    return np.array((ahead, pivot * sin + _ANKLE * cos, pitch))
