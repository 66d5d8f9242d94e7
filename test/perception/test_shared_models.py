"""A compiled scene and its perception models hold no state of a run, so runs can share them."""

import pytest
from cameras import camera
from scenarios import box, drive, fan, wall

from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.commands import SetSwitch, SetTwist, Transmit

STEPS = 12
BAND = {"type": "radio", "band_hz": [1e9, 2e9], "blocking": True}
ENTITIES = {
    "rig": {"motion": drive(), "clock": {"offset": 0.3, "sync": {"radio": "modem"}}},
    "wall": wall(4),
    "cart": box((0.5, 0.5, 0.5), (2, 0, 0.3), motion=drive())
    | {
        "clock": {"stratum": 1},
        "states": {"hot": False},
        "signatures": {
            "visual": {"base": 1, "modifiers": [{"when": "state", "name": "hot", "multiply": 2}]}
        },
        "los_targets": [[0, 0, 0.2]],
        "light_emitters": {"led": {"handler": "ir", "intensity": 4, "curve_deg": [[0, 1]]}},
    },
}
SENSORS = {
    "scan": {
        "type": "lidar",
        "rate": 50,
        "horizontal": fan(16, -30, 30),
        "pose": {"xyz": [0, 0, 0.3]},
    },
    "cam": camera(rate=50, width=16, height=12, outputs=["color", "depth"], ground_truth=["poses"]),
    "eye": {"type": "signature", "rate": 50, "domain": "visual"},
    "sight": {"type": "line_of_sight", "rate": 50, "input": "eye"},
    "diode": {"type": "light_detector", "rate": 50, "handler": "ir", "curve_deg": [[0, 1]]},
    "modem": BAND,
    "beacon": BAND | {"parent": "cart", "beacon_rate": 30},
}
# What each of two runs is told in its fourth step. Both are at rest until then.
COMMANDS = (
    [SetTwist("cart", 1.0), SetSwitch("cart", "hot", True), Transmit("beacon", b"one")],
    [SetTwist("rig", 0.5, 1.0), Transmit("modem", b"two")],
)


def run(scenario, commands):
    """Yield each step's messages."""
    engine, sink = Engine(scenario, codec=codec_in_use()), ListSink()
    engine.add_sink(sink)
    for step in range(STEPS):
        engine.step(commands if step == 3 else ())
        [done] = sink.take()
        yield [(message.spec.topic, message.data) for message in done.messages]


@pytest.mark.slow
@pytest.mark.requirement("SENSOR-030")
def test_two_runs_stepped_in_turn_give_the_bytes_of_each_alone(bench):
    sensors = {name: {"parent": "rig"} | keys for name, keys in SENSORS.items()}
    path = bench.write(ENTITIES, sensors, light_handlers={"ir": {"reflections": True}})
    alone = [list(run(compile_scenario(path, threads=1), commands)) for commands in COMMANDS]
    scenario = compile_scenario(path, threads=1)
    in_turn = zip(*(run(scenario, commands) for commands in COMMANDS), strict=True)
    assert [list(steps) for steps in zip(*in_turn, strict=True)] == alone

    def messages(steps, topic):
        return [data for step in steps for name, data in step if name == topic]

    for topic in ("scan", "cam/depth", "truth/cam/poses", "eye", "sight", "diode", "modem"):
        assert messages(alone[0], topic) != messages(alone[1], topic), topic
