"""What the viewer shows of a run, and what its actions do. The engine is stepped by hand."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scenarios import box, drive, fan, wall
from viewers import drawn_bounds, layer, position, sensor_row, trails, unpack, world_points

from bm_sensors.core.frames import Pose
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.tools.viewer.live import LiveViewer
from bm_sensors.tools.viewer.requests import ACTIONS, FrameRequest, RefusedError
from bm_sensors.truth.commands import Delete, SetTwist, Spawn

SCAN = {"type": "lidar", "parent": "rover", "rate": 20, "horizontal": fan(9, -20, 20)}
CAMERA = {"type": "camera", "parent": "rover", "rate": 20, "width": 16, "height": 12}


class Watched:
    """An engine with a viewer, whose controls it is."""

    paused = True

    def __init__(self, bench, entities, sensors=None, **top):
        scenario = compile_scenario(bench.write(entities, sensors, **top), threads=1)
        self.engine = Engine(scenario, codec=codec_in_use())
        self.apply, self.reset = self.engine.apply, self.engine.reset
        self.viewer = LiveViewer(scenario)
        self.viewer.attach(self.engine, self)
        self.overheard = []

    def health(self):
        return []

    def watch(self, is_on):
        pass

    def overhear(self, topics):
        return [message for message in self.overheard if message[0] in topics]

    def frame(self, *topics, **known):
        """As a page that has just been opened gets it."""
        request = FrameRequest(layers=dict.fromkeys(topics, ""), **known)
        for _ in range(2):
            self.viewer.frame(request)
            self.viewer.serve("running")
        return unpack(self.viewer.frame(request))

    def run(self, seconds):
        for _ in range(round(seconds * 100)):
            self.engine.step()
            self.viewer.serve("running")

    def act(self, **action):
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(self.viewer.act, ACTIONS.validate_python(action))
            while not answer.done():
                self.viewer.serve("running")
                time.sleep(0.001)
        answer.result()


def test_a_late_scan_of_a_turning_robot_lies_on_the_wall_and_goes_when_the_sensor_dies(bench):
    rover = {"motion": drive((0, 0.5, 0.6), max_acceleration=100)}
    scan = SCAN | {"latency": {"mean": 0.2}, "pose": {"xyz": [0.2, 0, 0.3]}, "integration_time": 0}
    run = Watched(bench, {"rover": rover, "wall": wall(4)}, {"scan": scan})
    run.frame("/scan")
    run.run(0.6)
    content = layer(run.frame("/scan"), "/scan")
    assert world_points(content)[:, ::2] == pytest.approx(np.tile((4, 0.3), (9, 1)), abs=1e-3)
    again = unpack(run.viewer.frame(FrameRequest(layers={"/scan": content["version"]})))
    assert "points" not in layer(again, "/scan")

    run.act(do="fault", sensor="scan", mode="dead")
    run.run(0.8)
    frame = run.frame("/scan")
    assert layer(frame, "/scan")["version"] == ""
    assert sensor_row(frame, "scan")[3] == ["dead"]
    run.act(do="fault", sensor="scan", mode="none")
    run.run(0.3)
    frame = run.frame("/scan")
    assert "points" in layer(frame, "/scan")
    assert sensor_row(frame, "scan")[3] == []


@pytest.mark.slow
def test_a_robot_stops_when_its_driver_falls_silent_though_it_has_no_time_out(bench):
    run = Watched(bench, {"rover": {"motion": drive(cmd_vel={"timeout": 0}, max_acceleration=100)}})
    run.frame()
    run.act(do="drive", entity="rover", linear=1)
    run.engine.step()
    assert run.engine.world.bodies[0, 12] == pytest.approx(1)
    time.sleep(1.05)
    run.run(0.05)
    assert run.engine.world.bodies[0, 12] == pytest.approx(0, abs=1e-9)


def test_driving_takes_over_from_a_script_until_a_reset(bench):
    run = Watched(bench, {"rover": {"motion": drive((0, 1, 0), (0.3, 2, 0), max_acceleration=1e3)}})
    with pytest.raises(ValueError, match="follows its scripted commands"):
        run.engine.submit(SetTwist("rover", 1))
    run.act(do="drive", entity="rover")
    run.run(0.5)
    assert position(run.frame(), "rover")[0] == pytest.approx(0)
    run.act(do="reset")
    run.run(0.2)
    assert position(run.frame(), "rover")[0] == pytest.approx(0.2, abs=0.001)


def test_a_paused_run_shows_entities_as_they_come_go_and_are_dragged(bench):
    run = Watched(bench, {"rover": {"motion": drive()}, "crate": box((2, 1, 1), (3, 0, 0.5))})
    run.act(do="move", entity="crate", xyz=(5, 6, 0.5), turn=np.pi / 2)
    run.act(do="move", entity="rover", xyz=(-1, -2, 0))
    run.engine.apply(Spawn("ball", {"shape": {"sphere": 2}, "pose": {"xyz": [0, 9, 0]}}))
    frame = run.frame()
    assert position(frame, "rover")[:2] == pytest.approx((-1, -2))
    for name, bounds in {
        "crate": [(4.5, 5, 0), (5.5, 7, 1)],
        "ball": [(-2, 7, -2), (2, 11, 2)],
    }.items():
        assert drawn_bounds(run.viewer, frame, name) == pytest.approx(np.array(bounds), abs=1e-5)
    assert run.frame(stage=frame["stage"]["id"])["stage"] is None

    run.act(do="drive", entity="rover", linear=1)
    run.engine.apply(Delete("rover"))
    run.run(0.02)
    stage = run.frame(stage=frame["stage"]["id"])["stage"]
    assert [entity["name"] for entity in stage["entities"]] == ["crate", "ball"]


def test_a_run_that_is_held_up_without_a_pause_shows_its_present(bench):
    run = Watched(bench, {"rover": {"motion": drive()}})
    run.paused = False
    run.frame()
    run.engine.apply(Spawn("crate", box((1, 1, 1), (0, 9, 0))))
    assert position(run.frame(), "crate") == pytest.approx((0, 9, 0))


def test_weather_is_set_and_a_refusal_changes_nothing(bench):
    run = Watched(
        bench, {"rover": {}}, {"scan": SCAN, "wet": SCAN | {"environment": {"rain": True}}}
    )
    run.act(do="weather", quantity="rain_mm_h", value=30)
    run.act(do="weather", quantity="visibility", value=40)
    for action, reason in (
        ({"do": "weather", "quantity": "visibility", "value": 0}, "outside 1 to"),
        ({"do": "fault", "sensor": "scam", "mode": "dead"}, "scam"),
        ({"do": "fault", "sensor": "scan", "mode": "noisy"}, "need an amount"),
        ({"do": "drive", "entity": "rover", "linear": 1}, "rover"),
        ({"do": "move", "entity": "nobody", "xyz": (0, 0, 0)}, "nobody"),
    ):
        with pytest.raises(RefusedError, match=reason):
            run.act(**action)
    run.run(0.02)
    frame = run.frame()
    assert (frame["rain"], frame["visibility"]) == (30, 40)
    assert [sensor["feelsWeather"] for sensor in frame["stage"]["sensors"]] == [False, True]


def test_odometry_and_a_localiser_are_drawn_from_the_start_even_for_a_browser_that_is_late(bench):
    motion = drive((0, 1, 0), max_acceleration=1e3, odometry={"radius": 0.055})  # 10 % too far
    rover = {"motion": motion, "pose": {"xyz": [3, 4, 0], "rpy_deg": [0, 0, 90]}}
    wheels = {"type": "encoder", "parent": "rover", "rate": 50}
    run = Watched(bench, {"rover": rover}, {"wheels": wheels})
    run.run(1.5)
    X_MO = Pose.from_rpy((3, 4 - 0.2, 0), (0, 0, np.pi / 2))  # a map that is the world's
    edge = codec_in_use().transforms(0, [("map", "odom", X_MO)])
    run.frame()
    run.overheard = [("/tf", "tf2_msgs/msg/TFMessage", edge)]
    run.run(0.5)
    found = trails(run.frame())
    true, odometry = (found[kind]["points"].reshape(-1, 3) for kind in ("truth", "odometry"))
    assert true[0] == pytest.approx((3, 4, 0), abs=0.05)
    assert odometry[-1] == pytest.approx((3, 4 + 1.1 * (true[-1, 1] - 4), 0), abs=0.05)
    assert found["odometry"]["error"] == pytest.approx(0.1 * (true[-1, 1] - 4), abs=0.005)
    assert found["tf map"]["error"] == pytest.approx(0.2 - found["odometry"]["error"], abs=0.005)
    known = {found["truth"]["id"]: len(true) - 1}
    assert trails(run.frame(trails=known))["truth"]["points"] == pytest.approx(true[-1])

    run.act(do="reset")
    run.run(0.05)
    assert len(trails(run.frame())["truth"]["points"]) == 3


def test_textures_and_people_look_as_a_camera_sees_them(bench):
    Image.new("RGB", (8, 4), (200, 40, 10)).save(bench.folder / "bricks.png")
    material = {"texture": "bricks.png", "texture_size": 2}
    walker = {"person": True, "motion": {"type": "constant", "velocity": [1, 0, 0]}}
    run = Watched(bench, {"wall": box((6, 6, 3), material=material), "walker": walker})
    first = run.frame()
    looks = {animated: look for *_, look, animated in first["stage"]["props"].reshape(-1, 4)}
    wall_look, walker_look = looks[0], looks[1]
    mesh = unpack(run.viewer.asset(wall_look, None))
    assert mesh["uv"].reshape(-1, 2).max(0) == pytest.approx((3, 6))  # tiles of 2 m by 1 m
    image = Image.open(io.BytesIO(run.viewer.asset(mesh["parts"][0]["texture"], None)))
    assert image.getpixel((0, 0)) == pytest.approx((200, 40, 10), abs=3)

    run.run(0.35)
    frames = [each["frames"][0] for each in (first, run.frame())]
    before, after = (unpack(run.viewer.asset(walker_look, each))["positions"] for each in frames)
    assert 0.1 < np.abs(after - before).max() < 1  # a quarter of a stride
    assert run.viewer.asset(walker_look, 10**6) is None


@pytest.mark.requirement("SENSOR-030")
def test_watching_changes_no_byte(bench):
    noisy = {"noise": {"range": {"stddev": 0.01}}}
    entities = {
        "rover": {"motion": drive((0, 0.5, 0.3))},
        "wall": wall(4),
        "crate": box((1, 1, 1), (3, 0, 1)),
    }
    sensors = {
        "scan": SCAN | noisy,
        "cam": CAMERA | {"outputs": ["color", "depth"], "noise": {"color": {"stddev": 0.05}}},
        "near": {"type": "proximity", "parent": "rover", "rate": 20, "max_range": 5},
    }
    topics = ("/scan", "/cam/image_raw", "/cam/depth", "/truth/near/markers")

    def taken(spec):
        return not spec.on_request and spec.topic != "cam/depth"

    runs = []
    for is_watched in (False, True):
        run, sink = Watched(bench, entities, sensors), ListSink(taken)
        run.engine.add_sink(sink)
        for _ in range(3):
            run.run(0.1)
            frame = is_watched and run.frame(*topics)
        messages = [message for step in sink.take() for message in step.messages]
        runs.append([(spec.topic, when, data) for spec, when, data in messages if taken(spec)])
    assert all(layer(frame, topic)["version"] for topic in topics)
    assert layer(frame, topics[-1])["lines"].reshape(-1, 7)[:, :3].max(0)[0] >= 2
    assert {"scan", "cam/image_raw"} <= {topic for topic, _, _ in runs[0]}
    assert runs[0] == runs[1]
