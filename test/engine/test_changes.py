"""Spawning, deleting and moving: what sensors then measure, and what stays as it was."""

import gc
import math
import random
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from pacings import Lead
from scenarios import PLACE, Bench, G, box, busy_world, by_sensor, drive, every_sensor, fan, wall

from bm_sensors.engine.background import BackgroundExecutor
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.executors import LocalExecutor
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.sensors.registry import SENSOR_TYPES
from bm_sensors.simulation import InputError
from bm_sensors.truth.commands import Delete, SetPose, Spawn

pytestmark = pytest.mark.filterwarnings("ignore:(entities|sensors)[.]")

BEAM = {"type": "range", "rate": 100, "max_range": 50}
RADIO = {"type": "radio", "band_hz": [2.3e9, 2.5e9], "noise": {"power": {"stddev": 1}}}
FLOOR = box((80, 80, 1), (0, 0, -0.5))
ROVER = {"urdf": "rover.urdf", "motion": drive()}
WALK = {"strength": {"stddev": 0.1, "random_walk": 0.1}}
TOP = {
    "georeference": PLACE,
    "light_handlers": {"ir": {}},
    "gases": {"co2": {"sources": [{"parent": "lamp", "flow": 1e-3, "state": "open"}]}},
    "step": 0.02,
}
LAMP = box((0.1, 0.1, 0.1), (1, -1, 1), states={"open": True}, signatures={"visual": {"base": 9}})
LAMP |= {"light_emitters": {"led": {"handler": "ir", "intensity": 1, "codings": {"a": True}}}}
LAMP |= {"clock": {"stratum": 1}}


def all_types():
    """A small imperfect sensor of every type, for the rover."""
    sensors = every_sensor()
    sensors["cloud"] |= {"rate": 20, "horizontal": fan(16, -180, 180), "vertical": fan(2, -9, 9)}
    sensors["scan"] |= {"horizontal": fan(16, -180, 180), "ground_truth": ["labels"]}
    sensors["imu"] |= {"orientation_reference": "start", "gyro": {"bandwidth_hz": 20}}
    own = {
        "cam": {"type": "camera", "width": 8, "height": 8, "outputs": ["color", "depth"]},
        "sky": {"type": "gnss", "constellation": "gps"},
        "echo": {"type": "sonar"},
        "radar": {"type": "radar"},
        "wrench": {"type": "force_torque", "parent": "rover/turret"},
        "skin": {"type": "tactile", "size": [0.1, 0.1], "rows": 2, "columns": 2},
        "near": {"type": "proximity", "max_range": 5, "noise": WALK},
        "zone": {"type": "trigger", "volume": {"sphere": 3}},
        "spot": {"type": "signature", "domain": "visual", "hold": True, "noise": WALK},
        "sight": {"type": "line_of_sight", "input": "near", "window": 3},
        "light": {"type": "light_detector", "handler": "ir", "codings": ["a"]},
        "rx": RADIO,
    }
    own["skin"]["parent"] = "rover/base_link"
    sensors |= {name: {"parent": "rover/eye", "rate": 25} | keys for name, keys in own.items()}
    del sensors["rx"]["rate"]
    return sensors


def rover():
    keys = busy_world(drive((0, 0.5, 0.2)))["rover"]
    return keys | {"clock": {"offset": 3, "random_walk": 1e-3, "sync": {"radio": "rx"}}}


def surroundings():
    entities = busy_world() | {"lamp": LAMP, "aside": box((1, 1, 1), (900, 0, -900))}
    entities["aside"] |= {"clock": {}, "states": {"a": True}, "motion": {"type": "constant"}}
    del entities["rover"]
    return entities, {"tx": RADIO | {"parent": "lamp", "beacon_rate": 20}}


def values_of(measurements):
    return [
        (
            m.sensor,
            m.stamp,
            m.delivery,
            {k: str(np.asarray(v).tolist()) for k, v in m.values.items()},
        )
        for m in measurements
    ]


@pytest.fixture
def beam(bench):
    """A fixed range finder that looks along +x."""
    return bench.simulation({"post": {}}, {"beam": BEAM | {"parent": "post"}})


def reading(simulation, sensor="beam"):
    return by_sensor(simulation.advance(0.02))[sensor].range[-1].item()


def test_rays_meet_what_is_spawned_where_it_is_put_until_it_is_deleted(beam):
    assert reading(beam) == math.inf
    beam.spawn("near", wall(2))
    beam.spawn("far", wall(7))
    assert reading(beam) == pytest.approx(2)
    beam.set_pose("near", (3.1, 0, 0))
    assert reading(beam) == pytest.approx(3)
    beam.delete("near")
    assert reading(beam) == pytest.approx(7)
    beam.set_pose("post", (1, 0, 0), (0, 0, math.pi / 3))
    assert reading(beam) == pytest.approx(12)


def test_deleting_takes_what_is_attached_and_its_sensors(beam):
    beam.spawn("cart", {"motion": {"type": "constant", "velocity": [1, 0, 0]}})
    beam.spawn("load", wall(4, parent="cart"), {"back": BEAM})
    assert reading(beam) == pytest.approx(4.02)
    assert set(beam.capabilities()) == {"beam", "back"}
    beam.delete("cart")
    assert set(beam.capabilities()) == set(by_sensor(beam.advance(0.02))) == {"beam"}
    with pytest.raises(InputError, match="unknown entity 'load'"):
        beam.true_state("load")


@pytest.mark.slow
def test_no_sensor_notices_changes_that_it_cannot_see(bench):
    entities, sensors = surroundings()
    sensors |= all_types()
    assert {keys["type"] for keys in sensors.values()} == set(SENSOR_TYPES.names())
    simulation = bench.simulation(entities | {"rover": rover()}, sensors, **TOP)
    expected = values_of(simulation.advance(0.5))
    simulation.reset(seed=0)
    hidden = entities["aside"] | {"battery": rover()["battery"] | {"loads": {}}}
    measured = simulation.advance(0.14)
    simulation.delete("aside")
    measured += simulation.advance(0.1)
    simulation.spawn("abroad", hidden, {"ax": RADIO})
    measured += simulation.advance(0.12)
    simulation.set_pose("abroad", (0, 900, -900))
    simulation.spawn("aside", box((1, 1, 1), (900, 0, -900)))
    measured += simulation.advance(0.14)
    assert {name for name, *_ in expected} >= sensors.keys() - {"tx"}
    assert [each for each in values_of(measured) if each[0] != "ax"] == expected


@pytest.mark.slow
def test_a_robot_spawned_before_the_first_step_measures_what_the_scenarios_own_would(bench):
    entities, sensors = surroundings()
    whole = bench.simulation(entities | {"rover": rover()}, sensors | all_types(), **TOP)
    simulation = bench.simulation(entities, sensors, **TOP)
    simulation.spawn("rover", rover(), all_types())
    ours, theirs = (sorted(values_of(s.advance(0.3)), key=str) for s in (simulation, whole))
    assert ours == theirs


def test_a_spawned_drive_obeys_at_once_and_has_odometry_from_its_own_start(bench):
    simulation = bench.simulation({"floor": FLOOR, "first": ROVER})
    simulation.advance(0.13)
    encoder = {"type": "encoder", "rate": 50}
    simulation.spawn("second", ROVER | {"pose": {"xyz": [5, 5, 0]}}, {"wheels": encoder})
    simulation.command("second", 0.5)
    found = by_sensor(simulation.advance(0.31))
    assert found["wheels"].stamp.tolist() == list(range(140_000_000, 460_000_000, 20_000_000))
    assert found["wheels"].sequence[0] == 0
    assert found["second/odom"][-1].frame == "second/odom"
    assert found["first/odom"][-1].frame == "odom"
    travelled = simulation.true_state("second").position[0] - 5
    assert travelled > 0.02
    assert found["second/odom"].pose[-1][0] == pytest.approx(travelled, abs=1e-3)


def test_an_imu_feels_no_jump_and_odometry_does_not_know(bench):
    sensors = {"imu": {"type": "imu", "parent": "rover", "rate": 200}}
    # The stone lands in the very step of the move, so that the step has an impact.
    stone = box((0.1, 0.1, 0.1), (9, 9, 0.05 + G * 0.3**2 / 2), motion={"type": "dynamics"})
    simulation = bench.simulation({"floor": FLOOR, "rover": ROVER, "stone": stone}, sensors)
    simulation.command("rover", 0.2)
    before = by_sensor(simulation.advance(0.3))["rover/odom"].pose[-1]
    simulation.command("rover", 0.2)
    simulation.set_pose("rover", (4, -3, 0), (0, 0, 2))
    after = by_sensor(simulation.advance(0.1))
    assert after["imu"].accel == pytest.approx(np.tile((0, 0, G), (20, 1)), abs=1e-6)
    assert after["imu"].gyro == pytest.approx(np.zeros((20, 3)), abs=1e-9)
    assert after["rover/odom"].pose[-1] == pytest.approx(before, abs=1e-9)
    assert simulation.true_state("rover").position == pytest.approx([4, -3, 0], abs=1e-6)


def test_a_drive_is_stopped_by_a_spawned_wall_and_freed_by_its_deletion(bench):
    simulation = bench.simulation({"floor": FLOOR, "rover": ROVER | {"motion": drive((0, 1, 0))}})
    simulation.advance(0.1)
    simulation.spawn("wall", wall(0.4))
    simulation.advance(1)
    assert simulation.true_state("rover").position[0] == pytest.approx(0.2, abs=0.01)
    simulation.delete("wall")
    simulation.advance(0.7)
    assert simulation.true_state("rover").position[0] > 0.3


def test_a_reset_restores_the_scenarios_own_entities_and_its_timeline(bench):
    noisy = BEAM | {"noise": {"range": {"stddev": 0.1}}}
    timeline = [{"t": 0.025, "spawn": "screen", "entity": wall(1)}]
    entities = {"post": {}, "wall": wall(3)}
    simulation = bench.simulation(entities, {"beam": noisy | {"parent": "post"}}, timeline=timeline)
    expected = by_sensor(simulation.advance(0.06))["beam"].range
    assert np.rint(expected).ravel().tolist() == [3, 3, 3, 3, 1, 1, 1]
    simulation.delete("post")
    simulation.spawn("post", {"pose": {"xyz": [-5, 0, 0]}}, {"beam": BEAM, "more": BEAM})
    simulation.set_pose("wall", (9, 0, 0))
    simulation.step()
    simulation.reset()
    found = by_sensor(simulation.advance(0.06))
    assert set(found) == {"beam"}
    assert found["beam"].range.tolist() == expected.tolist()


def test_a_timeline_entry_that_a_caller_has_forestalled_is_left_out_with_a_warning(bench):
    simulation = bench.simulation({"wall": wall(3)}, timeline=[{"t": 0.01, "delete": "wall"}])
    simulation.delete("wall")
    with pytest.warns(UserWarning, match="at 0.01 s is left out: unknown entity 'wall'"):
        simulation.advance(0.02)


def test_faults_and_layers_may_name_what_the_timeline_spawns(bench):
    timeline = [
        {"t": 0.02, "spawn": "post", "sensors": {"beam": BEAM | {"layers": ["late"]}}},
        {"t": 0.04, "spawn": "wall", "entity": wall(2, layer="late")},
    ]
    fault = {"t": 0.06, "sensor": "beam", "mode": "biased", "amount": 1}
    found = bench.run(timeline=timeline, faults=[fault], duration=0.07)["beam"]
    assert found.range.ravel() == pytest.approx([math.inf, math.inf, 2, 3])


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ({"delete": "wal"}, r"scenario.yaml:\d+: timeline\[0\]: unknown entity 'wal'"),
        ({"spawn": "b", "entity": {"shap": 1}}, r"timeline\[0\].entity.shap: unknown key"),
        ({"spawn": "b", "sensors": {"s": {"type": "imu", "rate": 0}}}, r"\[0\].sensors.s.rate"),
        ({"spawn": "wall"}, "already an entity"),
        ({"spawn": "b", "delete": "wall"}, "give one of spawn, delete and set_pose"),
        ({"set_pose": "wall"}, "pose goes with set_pose"),
        ({"delete": "wall", "sensors": {"s": BEAM}}, "go with spawn"),
    ],
)
def test_a_timeline_that_must_fail_is_refused_before_the_run(bench, entry, error):
    with pytest.raises(InputError, match=error):
        bench.simulation({"wall": wall(3)}, timeline=[{"t": 1} | entry])


def test_a_bad_request_is_refused_and_changes_nothing(bench):
    entities = {"rover": ROVER | {"motion": drive((0, 0.5, 0.1))}, "wall": wall(3)}
    entities |= {"flag": {"parent": "rover"}, "ghost": {"motion": {"type": "external"}}}
    sensors = {"beam": BEAM | {"parent": "rover/eye", "noise": {"range": {"stddev": 0.1}}}}
    sensors["wrench"] = {"type": "force_torque", "parent": "rover/base_link", "axes_of": "wall"}
    sensors["wrench"]["rate"] = 50
    simulation = bench.simulation(entities, sensors)
    expected = values_of(simulation.advance(0.2))
    simulation.reset(seed=0)
    measured = simulation.advance(0.1)
    spawn, delete, set_pose = simulation.spawn, simulation.delete, simulation.set_pose
    for error, request, *arguments in [
        ("already an entity", spawn, "wall", {}),
        ("entities.a b", spawn, "a b", {}),
        ("a name is text", spawn, None, {}),
        ("should be a mapping", spawn, "b", [1]),
        ("should be a mapping", spawn, "b", {}, ["imu"]),
        ("should be a number, text", spawn, "b", {"mass": object()}),
        ("cannot find 'none.urdf'", spawn, "b", {"urdf": "none.urdf"}),
        ("entities.b.parent: unknown entity 'c'", spawn, "b", {"parent": "c"}),
        ("entities.b.pose.xyz", spawn, "b", {"pose": {"xyz": [math.nan, 0, 0]}}),
        ("already a sensor", spawn, "b", {}, {"beam": BEAM}),
        ("should be 'b' or one of its links", spawn, "b", {}, {"s": BEAM | {"parent": "wall"}}),
        ("/beam is already used", spawn, "b", {}, {"s": BEAM | {"topic": "beam"}}),
        ("already belongs to", spawn, "b", {}, {"s": BEAM | {"frame": "base_link"}}),
        ("georeference", spawn, "b", {}, {"s": {"type": "gnss", "rate": 1}}),
        ("namespace: should be text", partial(spawn, namespace=1), "b", {}),
        ("name is text", delete, ["wall"]),
        ("unknown entity 'b'", delete, "b"),
        ("sensors.wrench.axes_of", delete, "wall"),
        ("unknown entity 'b'", set_pose, "b", (0, 0, 0)),
        ("xyz", set_pose, "rover", (0, 0)),
        ("rpy", set_pose, "rover", (0, 0, 0), (math.inf, 0, 0)),
        ("rides on 'rover'", set_pose, "flag", (0, 0, 0)),
        ("external", set_pose, "ghost", (0, 0, 0)),
    ]:
        with pytest.raises(InputError, match=error):
            request(*arguments)
    assert values_of(measured + simulation.advance(0.1)) == expected


def test_entities_that_share_a_file_share_what_was_read(bench):
    engine = Engine(compile_scenario(bench.write({"a": ROVER})))
    engine.apply(Spawn("b", ROVER))
    first, second = (engine.scenario.model.find(f"{name}/base_link") for name in "ab")
    assert second.link is first.link
    bench.folder.joinpath("rover.urdf").write_text('<robot name="r"><link name="new"/></robot>')
    engine.apply(Spawn("c", {"urdf": "rover.urdf"}))
    assert list(engine.scenario.model.entities["c"].links) == ["new"]


@pytest.mark.parametrize("access", ["sealed", "open"])
def test_tf_tells_where_a_run_puts_a_fixed_sensor_only_if_truth_is_open(bench, access):
    entities = {"post": {"pose": {"xyz": [1, 0, 0]}}}
    path = bench.write(entities, {"beam": BEAM | {"parent": "post"}}, truth={"access": access})
    engine = Engine(compile_scenario(path), codec=codec_in_use())
    sent = []
    engine.add_follower(lambda changeover, latched: sent.extend(latched))
    engine.apply(SetPose("post", (2, 0, 0)))
    assert bool(sent) == (access == "open")
    engine.apply(Spawn("mast", {"pose": {"xyz": [3, 0, 0]}}, {"more": BEAM}))
    data = [message.data for message in sent if message.spec.topic == "/tf_static"][-1]
    edges = codec_in_use().deserialize(data, "tf2_msgs/msg/TFMessage").transforms
    places = {edge.child_frame_id: edge.transform.translation.x for edge in edges}
    mounts = {"beam_link": 0, "more_link": 0}
    assert places == mounts | ({"post": 2, "mast": 3} if access == "open" else {"post": 1})


class Choosy(LocalExecutor):
    """Takes no new sensors, which then begin beside the world with no history."""

    def follow(self, changeover, offered):
        super().follow(changeover, [])
        return list(offered)


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-030")
def test_a_timeline_gives_the_same_bytes_under_every_executor(tmp_path):
    entities, _ = surroundings()
    scan = {"type": "lidar", "parent": "ball", "rate": 10, "horizontal": fan(32, -180, 180)}
    timeline = [
        {"t": 0.06, "spawn": "rover", "entity": rover(), "sensors": all_types()},
        {"t": 0.12, "delete": "aside"},
        {"t": 0.16, "set_pose": "rover", "pose": {"xyz": [-1, 0, 0]}},
        {"t": 0.18, "set_pose": "crate", "pose": {"xyz": [1, 1, 0.5]}},
        {"t": 0.26, "delete": "rover"},
    ]
    path = Bench(tmp_path).write(entities, {"ring": scan}, timeline=timeline, duration=0.3, **TOP)
    scenario = compile_scenario(path, threads=1)

    def run(engine, *executors):
        sink = ListSink()
        engine.add_sink(sink)
        if executors:
            engine.use_executors(*executors)
            engine.pacing = Lead(engine)
        engine.run()
        steps = [sorted(step.messages, key=lambda m: m.spec.topic) for step in sink.take()]
        return [[(spec.topic, time, data) for spec, time, data in step] for step in steps]

    expected = run(Engine(scenario, codec=codec_in_use()))
    assert {topic for step in expected for topic, _, _ in step} >= {"ring", "imu", "odom", "radar"}
    for kind in (LocalExecutor, Choosy):
        engine = Engine(scenario, codec=codec_in_use())
        own = kind(engine.standalone_sensors(), scenario.lookback, engine.wants, batched=True)
        assert run(engine, own) == expected
    engine = Engine(scenario, codec=codec_in_use())
    with closing(BackgroundExecutor(engine, lambda s: s.name in ("ring", "cam"))) as background:
        assert run(engine, background) == expected


def test_the_changes_that_a_scenario_keeps_lead_to_it_again(bench):
    entities = {"a": box((1, 1, 1)), "b": box((1, 1, 1), (0, 2, 0), parent="a"), "c": wall(3)}
    scenario = compile_scenario(bench.write(entities))
    for seed in range(4):
        draw = random.Random(seed)
        engine = Engine(scenario)
        for _ in range(25):
            name, present = draw.choice("abcde"), list(engine.scenario.model.entities)
            xyz = tuple(draw.uniform(-1, 1) for _ in "xyz")
            if name not in present:
                parent = draw.choice([None, *present])
                engine.apply(Spawn(name, box((1, 1, 1), xyz, parent=parent)))
            else:
                engine.apply(SetPose(name, xyz, xyz) if draw.random() < 0.8 else Delete(name))
        again = Engine(scenario)
        for _, change in engine.scenario.changes:
            again.apply(change)
        ours, theirs = (
            [(link.path, link.anchor.offset.position.tolist()) for link in e.scenario.model.links()]
            for e in (again, engine)
        )
        assert ours == theirs


@pytest.mark.slow
def test_nothing_of_a_deleted_robot_is_kept(beam):
    def cycle(numbers):
        for number in numbers:
            beam.spawn(f"r{number}", ROVER | {"pose": {"xyz": [2, 0, 0]}}, {f"s{number}": BEAM})
            beam.step()
            beam.delete(f"r{number - 1}")
        gc.collect()
        return sum(str(type(each).__module__).startswith("bm_sensors") for each in gc.get_objects())

    beam.spawn("r0", {})
    before = cycle(range(1, 6))
    assert cycle(range(6, 16)) <= before
