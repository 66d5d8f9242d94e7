"""Commands to a world, and worlds that share one model."""

import dataclasses
import math
from types import MappingProxyType

import numpy as np
import pytest
from scenarios import Bench, box, busy_world, drive

from bm_sensors.core.errors import InputError
from bm_sensors.core.settings import Settings
from bm_sensors.geometry.links import Joint, KinematicTree, Link
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.commands import (
    Actuate,
    CorrectClock,
    ExternalJoints,
    ExternalPose,
    InjectFault,
    SetSwitch,
    SetTwist,
    Transmit,
)
from bm_sensors.truth.records import QUANTITIES
from bm_sensors.world.contacts.ground import fixed_surfaces
from bm_sensors.world.contacts.shapes import contact_shapes
from bm_sensors.world.physics.mujoco_model import mujoco_model
from bm_sensors.world.world import World

STEP = 10_000_000
COMMANDS = (
    SetTwist("rover", 0.5, 0.2),
    Actuate("arm", targets=(("velocity", "turret_joint", 0.5),)),
    Actuate("drone", thrust=(0.0, 0.0, 30.0)),
    ExternalPose("ghost", 0, (1.0, 2.0, 3.0)),
    SetSwitch("ghost", "lit", True),
    InjectFault(environment=(("gravity", 1.0),)),
    CorrectClock(0, 500.0, source=1),
    Transmit("radio", b"hello"),
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A world with every kind of motion, a battery, a gas, a switch and a clock."""
    bench = Bench(tmp_path_factory.mktemp("world"))
    rows = "".join(f"{t / 10} {t / 20} 0 0 0 0 0 1\n" for t in range(10))
    (bench.folder / "path.txt").write_text("# timestamp tx ty tz qx qy qz qw\n" + rows)
    points = [{"t": 0, "xyz": [0, 0, 0]}, {"t": 1, "xyz": [1, 0, 0]}]
    entities = busy_world(drive(slip={})) | {
        "arm": {"urdf": "rover.urdf", "pose": {"xyz": [0, -2, 1]}}
        | {"motion": {"type": "dynamics", "base": "fixed"}},
        "drone": box((0.1, 0.1, 0.1), (-1, 0, 1), motion={"type": "dynamics"}),
        "ghost": {"motion": {"type": "external"}, "states": {"lit": False}}
        | {"clock": {"random_walk": 1e-3, "sync": {"radio": "radio"}}},
        "tram": {"motion": {"type": "waypoints", "points": points}},
        "bird": {"motion": {"type": "trajectory", "file": "path.txt"}},
    }
    sensors = {"radio": {"type": "radio", "parent": "ghost", "band_hz": [1e9, 2e9]}}
    gases = {"co2": {"background_ppm": [[0, 400], [1, 500]]}}
    gases["ch4"] = {"sources": [{"parent": "ghost", "flow": 1e-4, "state": "lit"}]}
    return compile_scenario(bench.write(entities, sensors, gases=gases)).model


def new_world(model, seed=1):
    return World(model, STEP, 0, seed, ["drone"])


def contents(truth):
    """All that a step's Truth says of the world, in a form that can be compared."""
    fields = ("bodies", "joints", "environment", "clocks", "gauges", "switches")
    return [
        (segment.end, segment.contacts, *(getattr(segment, name).tobytes() for name in fields))
        for segment in truth.segments
    ]


def test_commands_act_in_the_step_that_takes_them_and_its_truth_records_them(model):
    world = new_world(model)
    assert world.step().commands == ()
    truth = world.step(COMMANDS)
    assert truth.commands == COMMANDS
    last = truth.segments[-1]
    rover, drone, ghost = (
        model.find(name).anchor.state(world.bodies) for name in ("rover", "drone", "ghost")
    )
    assert rover.velocity[0] == pytest.approx(0.01, rel=0.05)  # 1 m/s² for a step, less slip
    assert drone.acceleration[2] == pytest.approx(30 - 1)
    assert ghost.position == pytest.approx((1, 2, 3))
    assert last.switches.tolist() == [True]
    assert last.environment[1, QUANTITIES.index("gravity")] == 1
    assert last.clocks[1, 0, 1:].tolist() == [500, 2]
    assert world.step().commands == ()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (SetTwist("drone", 1), "unknown drive"),
        (SetTwist("rover", math.nan), "not a plausible speed"),
        (Actuate("rover"), "unknown entity with dynamics"),
        (Actuate("arm", thrust=(0, 0, 1)), "a fixed base does not move"),
        (ExternalPose("tram", 0, (0, 0, 0)), "unknown external entity"),
        (ExternalPose("ghost", 0, (math.inf, 0, 0)), "not finite"),
        (ExternalJoints("ghost", 0, (("knee", 1.0),)), "unknown movable joint"),
        (SetSwitch("ghost", "lid", True), "did you mean 'lit'"),
        (InjectFault("nobody", "dead"), "unknown sensor"),
    ],
)
def test_a_refused_command_changes_nothing_and_neither_do_those_before_it(model, command, message):
    world = new_world(model)
    with pytest.raises((ValueError, InputError), match=message):
        world.check(command)
    with pytest.raises((ValueError, InputError), match=message):
        world.step([*COMMANDS, command])
    assert contents(world.step()) == contents(new_world(model).step())


def test_worlds_on_one_model_do_not_affect_each_other(model):
    alone = new_world(model)
    expected = [contents(alone.step()) for _ in range(6)]
    quiet, busy = new_world(model), new_world(model, seed=2)
    for wanted in expected:
        assert contents(busy.step(COMMANDS)) != wanted
        assert contents(quiet.step()) == wanted
    later = new_world(model)
    assert [contents(later.step()) for _ in range(6)] == expected


def test_a_reset_gives_the_first_run_again(model):
    world = new_world(model)
    first = [contents(world.step(COMMANDS)) for _ in range(3)]
    world.reset()
    assert [contents(world.step(COMMANDS)) for _ in range(3)] == first


def test_a_new_seed_reuses_collision_shapes_ground_and_the_mujoco_model(model):
    def shared(world):
        return contact_shapes(model), fixed_surfaces(model), mujoco_model(model, world.bodies)

    first, second = shared(new_world(model)), shared(new_world(model, seed=2))
    assert [a is b for a, b in zip(first, second, strict=True)] == [True] * 3


def mutable_parts(value, path, seen):
    """The paths of what could be changed in a value. Settings and parsed files are not entered."""
    if id(value) in seen or isinstance(value, Settings | KinematicTree | Link | Joint):
        return
    seen.add(id(value))
    parts = {}
    if isinstance(value, np.ndarray):
        if value.flags.writeable:
            yield path
    elif isinstance(value, list | dict | set):
        yield path
    elif isinstance(value, MappingProxyType):
        parts = value
    elif isinstance(value, tuple | frozenset):
        parts = dict(enumerate(value))
    elif dataclasses.is_dataclass(value):
        parts = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(value, next(iter(parts)), None)
    else:
        parts = getattr(value, "__dict__", {})
    for name, part in parts.items():
        yield from mutable_parts(part, f"{path}.{name}", seen)


def test_the_model_holds_no_mutable_container_or_array(model):
    assert list(mutable_parts(model, "model", set())) == []
