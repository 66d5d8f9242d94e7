"""The models of an SDF world that are not static."""

from collections import defaultdict

import numpy as np
import pytest
from scenarios import G, box, by_sensor, drive, fan, read_bag

from bm_sensors.engine.engine import Engine
from bm_sensors.engine.executors import LocalExecutor
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.offline import record
from bm_sensors.recording.reader import Recording
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.report.changes import outlines
from bm_sensors.tools.report.summary import summarise

SCAN = {"type": "lidar", "parent": "post", "rate": 10, "horizontal": fan(3, -1, 1)}
BOLT = '<joint name="j" type="fixed"><parent>world</parent><child>link</child></joint>'
POST = {"pose": {"xyz": [2, 0, 0.05], "rpy_deg": [0, 0, 180]}}


def model(name, xyz, size=(0.2, 0.2, 0.1), mass=1, more=""):
    shape = f"<geometry><box><size>{' '.join(map(str, size))}</size></box></geometry>"
    surface = "<surface><friction><ode><mu>0.5</mu></ode></friction></surface>"
    return f"""<model name="{name}"><pose>{" ".join(map(str, xyz))} 0 0 0</pose>{more}
      <link name="link"><inertial><mass>{mass}</mass></inertial>
        <collision name="c">{shape}{surface}</collision><visual name="v">{shape}</visual>
      </link></model>"""


def room(bench, *models, **keys):
    ground = "<include><uri>model://ground_plane</uri></include>"
    text = f'<sdf version="1.7"><world name="w">{ground}{"".join(models)}</world></sdf>'
    (bench.folder / "room.sdf").write_text(text)
    return {"room": {"sdf": "room.sdf", **keys}, "post": POST}


def robot(*commands):
    return {"r": box((0.4, 0.4, 0.1), (0, 0, 0.05), mass=10, motion=drive(*commands))}


def push(bench, entities, duration=0.6):
    sensors = {"scan": SCAN, "bumper": {"type": "contact", "parent": "r", "rate": 100}}
    simulation = bench.simulation(entities | robot((0, 0.2, 0)), sensors, duration=duration)
    return simulation, by_sensor(simulation.run())


@pytest.mark.slow
def test_a_drive_pushes_a_row_of_them_and_rays_follow_until_a_reset(bench):
    models = (model("a", (0.32, 0, 0.05)), model("b", (0.53, 0, 0.05), mass=2))
    simulation, found = push(bench, room(bench, *models, model("far", (0, 3, 0.05))))
    front = simulation.true_state("r").position[0] + 0.2
    assert front == pytest.approx(0.3, abs=2e-3)
    assert found["bumper"].force[-5:].mean() == pytest.approx(0.5 * 3 * G, rel=0.02)
    ranges = found["scan"].range[:, 1].ravel()
    assert ranges[0] == pytest.approx(2 - 0.63, abs=1e-5)
    assert ranges[-1] == pytest.approx(2 - front - 0.4, abs=0.025)
    simulation.reset()
    assert np.array_equal(by_sensor(simulation.run())["scan"].range, found["scan"].range)


@pytest.mark.parametrize(
    ("keys", "entity"),
    [
        ({"mass": 50}, {}),
        ({"more": "<static>true</static>"}, {}),
        ({"more": BOLT}, {}),
        ({}, {"static": True}),
    ],
    ids=["heavy", "static", "fastened", "held by the scenario"],
)
def test_these_stop_it(bench, keys, entity):
    simulation, _ = push(bench, room(bench, model("a", (0.32, 0, 0.05), **keys), **entity), 0.4)
    assert simulation.true_state("r").position[0] == pytest.approx(0.02, abs=1e-3)


@pytest.mark.parametrize("size", [(9, 9, 0.2), (1, 1, 0.01)], ids=["floor", "mat"])
def test_what_serves_as_ground_stays_ground(bench, size):
    entities = room(bench, model("a", (0, 0, size[2] / 2), size)) | robot((0, 0.2, 0))
    entities["r"]["pose"]["xyz"][2] += size[2]
    simulation = bench.simulation(entities, duration=0.4)
    list(simulation.run())
    assert simulation.true_state("r").position == pytest.approx((0.06, 0, 0.05 + size[2]))
    assert not simulation.true_contacts()


@pytest.mark.slow
def test_tf_markers_and_the_report_follow_a_pushed_one(bench):
    entities = room(bench, model("a", (0.32, 0, 0.05)), model("far", (0, 3, 0.05)))
    sensors = {"tag": {"type": "imu", "parent": "room/a::link", "rate": 10}}
    path = bench.write(
        entities | robot((0, 0.2, 0)), sensors, duration=0.6, truth={"access": "open"}
    )
    scenario, codec = compile_scenario(path), codec_in_use()
    record(scenario, bench.folder / "run")
    places = defaultdict(list)
    for topic in ("/tf", "/tf_static"):
        for folder in ("measurements", "truth"):
            for _, data in read_bag(bench.folder / "run" / folder).get(topic, ()):
                for edge in codec.deserialize(data, "tf2_msgs/msg/TFMessage").transforms:
                    places[edge.child_frame_id].append(edge.transform.translation.x)
    # The robot's front ends at 0.3, and the box is 0.2 long.
    marked, _ = scenario.frames.true_frame(scenario.model.find("room/a::link"))
    for frame in (marked, "a::link"):
        assert (places[frame][0], places[frame][-1]) == pytest.approx((0.32, 0.4), abs=3e-3)
    assert places["truth/room/far::link"] == [0]

    [outline] = outlines(summarise(Recording(bench.folder / "run")))
    assert outline.name == "a"
    assert outline.corners.min(0) == pytest.approx((0.3, -0.1), abs=3e-3)


def test_they_are_simulated_only_from_a_push_until_they_rest(bench):
    entities = room(bench, model("a", (0.34, 0, 0.05))) | robot((0, 0.2, 0), (0.3, -0.2, 0))
    world = Engine(compile_scenario(bench.write(entities))).world
    segments = [len(world.step().segments) for _ in range(110)]
    assert set(segments[:25]) == set(segments[-10:]) == {1}
    assert segments[40] == 10


def test_a_stack_in_mid_air_falls_and_lands_while_one_on_a_table_stays(bench):
    falling = (model("a", (0, 0, 0.25)), model("b", (0, 0, 0.35)))
    table = model("table", (1, 0, 0.25), (0.5, 0.5, 0.5), more="<static>true</static>")
    resting = (table, model("c", (1, 0, 0.555)), model("d", (1, 0, 0.66)))
    simulation = bench.simulation(room(bench, *falling, *resting))

    def heights():
        return [simulation.true_state(f"room/{name}::link").position[2] for name in "abcd"]

    for _ in range(2):
        simulation.advance(0.15)
        assert heights()[0] == pytest.approx(0.25 - G * 0.15**2 / 2, abs=1e-3)
        simulation.advance(0.3)
        assert heights()[:2] == pytest.approx([0.05, 0.15], abs=2e-3)
        assert heights()[2:] == pytest.approx([0.555, 0.66], abs=1e-12)
        simulation.reset()


def test_one_in_a_world_that_is_spawned_falls_too(bench):
    entities = room(bench, model("a", (0, 0, 1)))
    simulation = bench.simulation(robot((0, 0, 0)))
    simulation.advance(0.05)
    simulation.spawn("room", entities["room"])
    simulation.advance(0.1)
    height = simulation.true_state("room/a::link").position[2]
    assert height == pytest.approx(1 - G * 0.1**2 / 2, abs=1e-3)


def test_one_without_gravity_floats(bench):
    balloon = model("a", (0, 0, 1)).replace("<inertial>", "<gravity>false</gravity><inertial>")
    simulation = bench.simulation(room(bench, balloon))
    simulation.advance(0.1)
    assert simulation.true_state("room/a::link").position[2] == pytest.approx(1)


def test_at_rest_they_look_exactly_as_static_ones_do(bench):
    models = (model("a", (0.7, 0.01, 0.05)), model("b", (1, 1, 0.05)))
    loose, fixed = (
        push(bench, room(bench, *models, static=static), 0.2)[1]["scan"] for static in (False, True)
    )
    assert np.isfinite(fixed.range).all()
    assert np.array_equal(loose.range, fixed.range)


def test_a_falling_body_knocks_one_off_another(bench):
    stack = (model("a", (0, 0, 0.05)), model("b", (0, 0, 0.15), mass=0.1))
    ball = {"shape": {"sphere": 0.04}, "pose": {"xyz": [-0.2, 0, 0.17]}, "mass": 1}
    ball["motion"] = {"type": "dynamics", "velocity": [3, 0, 0]}
    simulation = bench.simulation(room(bench, *stack) | {"ball": ball}, duration=0.3)
    list(simulation.run())
    assert simulation.true_state("room/b::link").position[0] > 0.3
    assert abs(simulation.true_state("room/a::link").position[0]) < 0.05


def test_batches_give_the_same_readings_as_one_begins_to_move(bench):
    sensors = {"scan": SCAN, "eye": {"type": "range", "parent": "post", "rate": 300, "fov_deg": 1}}
    entities = room(bench, model("a", (0.31, 0.013, 0.05))) | robot((0, 0.2, 0))
    scenario = compile_scenario(bench.write(entities, sensors, duration=0.25), threads=1)

    def messages(batched):
        engine, sink = Engine(scenario, codec=codec_in_use()), ListSink()
        engine.add_sink(sink)
        own = engine.standalone_sensors()
        engine.use_executors(LocalExecutor(own, scenario.lookback, engine.wants, batched=batched))
        for _ in range(25):
            engine.step()
        engine.settle()
        return sorted((s.topic, t, data) for step in sink.take() for s, t, data in step.messages)

    single = messages(batched=False)
    assert sum(topic == "eye" for topic, _, _ in single) == 75
    assert messages(batched=True) == single


def test_a_pushed_one_stays_through_a_spawn_and_goes_with_its_world(bench):
    entities = room(bench, model("a", (0.31, 0, 0.05))) | robot((0, 0.2, 0))
    simulation = bench.simulation(entities, {"scan": SCAN})
    simulation.advance(0.3)
    pushed = simulation.true_state("room/a::link").position
    assert pushed[0] > 0.33
    simulation.delete("r")
    simulation.spawn("thing", box((1, 1, 1), (5, 5, 0.5)))
    seen = by_sensor(simulation.advance(0.2))["scan"].range[-1].ravel()
    assert simulation.true_state("room/a::link").position == pytest.approx(pushed, abs=0.005)
    assert seen[1] == pytest.approx(2 - pushed[0] - 0.1, abs=0.005)
    simulation.delete("room")
    assert np.isinf(by_sensor(simulation.advance(0.2))["scan"].range[-1]).all()


@pytest.mark.slow
def test_one_that_is_half_sunk_in_the_ground_rises_out_and_is_not_thrown(bench):
    sunk = model("a", (0.32, 0, 0), size=(0.2, 0.2, 0.2))
    simulation, _ = push(bench, room(bench, sunk), duration=0.7)
    assert simulation.true_state("room/a::link").position[2] == pytest.approx(0.1, abs=2e-3)
