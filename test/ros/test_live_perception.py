import numpy as np
import pytest
from bm_sensors.msg import Detections, LightReading, RadioPacket, Switch
from scenarios import box, command
from visualization_msgs.msg import MarkerArray

from bm_sensors.simulation import Simulation

pytestmark = pytest.mark.live
RADIO = {"type": "radio", "band_hz": [2.3e9, 2.5e9]}
TOP = {"light_handlers": {"ir": {"reflections": True}}}
ENTITIES = {
    "post": {"clock": {"offset": 3, "random_walk": 1e-3, "sync": {"radio": "rx"}}},
    "bus": box((1, 1, 1), (5, -1, 0), motion={"type": "constant", "velocity": [0, 2, 0]}),
    "far": {
        "shape": {"sphere": 1},
        "pose": {"xyz": [10, 0, 0], "rpy_deg": [0, 90, 0]},
        "clock": {"stratum": 1},
        "states": {"hot": False},
        "signatures": {
            "sonar": {"base": 0.1, "modifiers": [{"when": "state", "name": "hot", "multiply": 2}]}
        },
        "light_emitters": {"led": {"handler": "ir", "intensity": 100, "codings": {"a": True}}},
    },
}
SENSORS = {
    "imu": {"type": "imu", "rate": 50},
    "ping": {"type": "signature", "rate": 20, "domain": "sonar"},
    "near": {
        "type": "proximity",
        "rate": 20,
        "max_range": 20,
        "latency": {"mean": 0.01, "jitter": 0.003},
    },
    "zone": {"type": "trigger", "rate": 20, "volume": {"box": [12, 0.2, 1]}},
    "sight": {
        "type": "line_of_sight",
        "rate": 7,
        "input": "near",
        "noise": {"strength": {"stddev": 0.1}},
    },
    "diode": {"type": "light_detector", "rate": 20, "handler": "ir", "codings": ["a"]}
    | {"pose": {"rpy_deg": [0, -90, 0]}},
    "rx": RADIO | {"noise": {"power": {"stddev": 1}}},
    "tx": RADIO | {"parent": "far", "beacon_rate": 4, "phase": 0.3},
}
SENSORS = {name: {"parent": "post"} | sensor for name, sensor in SENSORS.items()}


@pytest.mark.requirement("SENSOR-030")
@pytest.mark.parametrize("layout", [[], ["--isolated"]], ids=["composed", "isolated"])
def test_live_bytes_equal_recorded_ones_with_an_imu_on_a_synchronising_clock(bench, client, layout):
    path, offline, live = (
        bench.write(ENTITIES, SENSORS, duration=1, **TOP),
        bench.folder / "a",
        bench.folder / "b",
    )
    command("record", path, "-o", offline, "--ideal")
    client.finish(
        client.start("run", path, "--real-time-factor", 0, "--record", live, "--ideal", *layout)
    )
    for bag in ("measurements/measurements.mcap", "truth/truth.mcap"):
        assert (live / bag).read_bytes() == (offline / bag).read_bytes()


def test_topics_change_states_and_codings_and_send_payloads(bench, client):
    entities = {name: entity for name, entity in ENTITIES.items() if name != "bus"}
    ping, diode = client.listen("/ping", Detections), client.listen("/diode", LightReading)
    packets, lines = (
        client.listen("/rx", RadioPacket),
        client.listen("/truth/diode/markers", MarkerArray),
    )
    topics = {"/far/states": Switch, "/far/led/codings": Switch, "/tx/tx": RadioPacket}
    states, codings, radio = (
        client.node.create_publisher(kind, topic, 1000) for topic, kind in topics.items()
    )
    process = client.start("run", bench.write(entities, SENSORS, **TOP), "--truth", "open")
    client.until(
        lambda: (
            ping
            and diode
            and lines
            and all(p.get_subscription_count() for p in (states, codings, radio))
        )
    )
    assert (ping[0].detections[0].strength, list(diode[0].intensities)) == (10, pytest.approx([1]))
    assert [point.x for point in lines[0].markers[1].points] == [0, 10]

    states.publish(Switch(name="cold", on=True))
    states.publish(Switch(name="hot", on=True))
    codings.publish(Switch(name="a", on=False))
    for number in range(900):
        radio.publish(RadioPacket(payload=number.to_bytes(2, "little") * 700))

    def payloads():
        return [int.from_bytes(m.payload[:2], "little") for m in packets if m.payload]

    client.until(lambda: ping[-1].detections[0].strength == 20 and not diode[-1].intensities[0])
    client.until(lambda: len(payloads()) == 900)
    assert payloads() == list(range(900))
    assert "unknown switch 'cold'" in client.interrupt(process)


@pytest.mark.requirement("SENSOR-001", "SENSOR-007", "SENSOR-031")
def test_each_type_has_ten_stages_and_keeps_to_its_declared_outputs_and_a_reset_repeats_it(bench):
    simulation = Simulation(bench.write(ENTITIES, SENSORS, duration=1, **TOP))
    reports, first = simulation.capabilities(), list(simulation.run())
    assert {m.sensor for m in first} == set(SENSORS) - {"tx"}
    assert (reports["sight"].inputs, reports["rx"].rate) == (("near",), None)
    for m in first:
        assert (len(reports[m.sensor].stages), m.frame) == (10, f"{m.sensor}_link")
        assert set(m.values) == {output.name for output in reports[m.sensor].outputs}
        for output in reports[m.sensor].outputs:
            value = np.asarray(m.values[output.name])
            assert value.dtype.name.startswith(output.dtype)
            assert all(
                wanted in (size, -1) for size, wanted in zip(value.shape, output.shape, strict=True)
            )
    simulation.reset()
    for before, after in zip(first, simulation.run(), strict=True):
        assert (before.sensor, before.stamp - before.delivery) == (
            after.sensor,
            after.stamp - after.delivery,
        )
        assert all(
            np.array_equal(v, after.values[k]) for k, v in before.values.items() if k != "sent"
        )
