import math

import numpy as np
import pytest
from scenarios import box, by_sensor

C = 299_792_458
RADIO = {"type": "radio", "band_hz": [2.3e9, 2.5e9]}


def link(bench, tx=None, rx=None, at=(1000, 0, 0), others=None, **top):
    """What a radio at the origin hears from one that faces it along -x."""
    tower = {"pose": {"xyz": list(at), "rpy_deg": [0, 0, 180]}}
    sensors = {"tx": RADIO | {"parent": "tower", "beacon_rate": 1} | (tx or {})}
    sensors["rx"] = RADIO | {"parent": "post"} | (rx or {})
    found = bench.run({"post": {}, "tower": tower, **(others or {})}, sensors, **top)
    assert not found["tx"]
    return found["rx"]


@pytest.mark.parametrize(
    ("keys", "distance", "power"),
    [
        ({}, 1000, 20 - 100.052),
        ({}, 2000, 20 - 100.052 - 6.0206),
        ({"fov_deg": 180}, 1000, 20 - 100.052 + 3.0103),
        ({"fov_deg": 90, "tx_power_dbm": 30}, 1000, 30 - 100.052 + 8.3432),
        ({"band_hz": [902e6, 928e6]}, 100, 20 - 71.676),
        ({"fov_deg": 1}, 0, 20),
    ],
)
def test_power_is_spread_over_the_cone_and_falls_with_the_square_of_distance(
    bench, keys, distance, power
):
    [packet] = link(bench, keys, {"band_hz": [1e8, 1e10], "fov_deg": 10}, (distance, 0, 0))
    assert packet.values["power_dbm"] == pytest.approx(power, abs=1e-3)
    assert packet.values["snr_db"] == pytest.approx(power + 100, abs=1e-3)
    assert packet.values["sender"] == "tx"


def test_the_minimum_snr_over_the_noise_floor_decides(bench):
    assert link(bench, rx={"noise_floor_dbm": -95, "min_snr_db": 14.9})
    assert not link(bench, rx={"noise_floor_dbm": -95, "min_snr_db": 15})
    assert link(bench, rx={"noise_floor_dbm": -95, "min_snr_db": 15, "rx_gain_db": 0.1})


@pytest.mark.parametrize("end", ["tx", "rx"])
@pytest.mark.parametrize(("fov", "heard"), [(89, False), (91, True), (360, True)])
def test_each_must_be_inside_the_others_cone(bench, end, fov, heard):
    assert bool(link(bench, at=(100, 60, 80), **{end: {"fov_deg": fov}})) == heard


def test_a_packet_must_lie_in_both_bands_and_carries_its_payload(bench):
    sensors = {"a": RADIO, "low": RADIO | {"band_hz": [2.3e9, 2.35e9]}, "wide": RADIO}
    simulation = bench.simulation({"e": {}}, {n: s | {"parent": "e"} for n, s in sensors.items()})
    simulation.step()
    simulation.transmit("a", b"\0centre")
    simulation.transmit("a", b"edge", 2.3e9)
    found = by_sensor(simulation.step())
    assert [m.values["payload"].tobytes() for m in found["wide"]] == [b"\0centre", b"edge"]
    assert found["low"].frequency_hz.tolist() == [2.3e9]
    assert set(found["wide"].stamp) == {10_000_001}
    assert not found["a"]
    with pytest.raises(ValueError, match="outside the band"):
        simulation.transmit("low", b"", 2.4e9)


@pytest.mark.parametrize("step", [0.01, 0.7])
def test_a_packet_from_the_moon_takes_its_time_and_latency_follows(bench, step):
    tx = {"tx_power_dbm": 150, "beacon_rate": 3, "phase": 0.1, "beacon_payload": "é"}
    found = link(bench, tx, {"latency": {"mean": 0.05}}, (3.84e8, 0, 0), duration=2.2, step=step)
    sent = 0.1 + np.arange(3) / 3
    assert np.allclose(found.sent / 1e9, sent, atol=1e-9, rtol=0)
    assert np.allclose(found.stamp / 1e9, sent + 3.84e8 / C, atol=2e-9, rtol=0)
    assert set(found.delivery - found.stamp) == {50_000_000}
    assert found[0].values["payload"].tobytes().decode() == "é"


def test_blocking_is_optional_at_either_end_and_by_layer(bench):
    others = {"hill": box((10, 99, 99), (500, 0, 0), layer="rock")}
    assert link(bench, others=others)
    assert not link(bench, tx={"blocking": True}, others=others)
    assert not link(bench, rx={"blocking": True}, others=others)
    assert link(bench, rx={"blocking": True, "layers": ["default"]}, others=others)


def test_an_attached_agent_moves_and_turns_with_its_parent(bench):
    planet = {"motion": {"type": "constant", "angular_velocity": [0, 0, math.pi / 2]}}
    post = {"parent": "planet", "pose": {"xyz": [500, 0, 0]}}
    found = link(
        bench, rx={"fov_deg": 30}, others={"planet": planet, "post": post}, duration=5, step=1
    )
    assert (found.stamp // 10**9).tolist() == [0, 4]
    assert np.allclose(found.power_dbm, 20 - 100.052 + 6.0206, atol=1e-3)


@pytest.mark.requirement("SENSOR-009", "SENSOR-014")
def test_packets_pass_through_the_stages(bench):
    stages = {"noise": {"power": {"stddev": 2}}, "quantization": {"power": 1}}
    stages["dropout"] = {"every": 10, "measurement": {"every": 7}}
    found = link(bench, {"beacon_rate": 1000, "beacon_payload": "x"}, stages, step=1)
    spoiled = np.isnan(found.power_dbm)
    assert found.sequence.tolist() == [k for k in range(1000) if k % 10 != 9]
    assert np.array_equal(spoiled, found.sequence % 7 == 6)
    assert [len(m.values["payload"]) for m in found] == (~spoiled).tolist()
    assert not (found.power_dbm[~spoiled] % 1).any()
    assert np.nanstd(found.power_dbm) == pytest.approx(2.02, rel=5 / math.sqrt(2 * 770))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rate": 5}, "beacon_rate is for sending"),
        ({"band_hz": [2e9, 1e9]}, "band_hz: the first value must be below the second"),
        ({"phase": 1}, "need a beacon_rate"),
        (
            {"dropout": {"probability": 1.1}},
            "dropout.probability: should be less than or equal to 1",
        ),
    ],
)
def test_errors_name_their_key(bench, keys, message):
    assert message in bench.error({"e": {}}, {"r": RADIO | {"parent": "e"} | keys})


def test_a_station_attached_to_a_moon_is_hidden_by_it(bench):
    others = {
        "moon": {"shape": {"sphere": 100}},
        "post": {"parent": "moon", "pose": {"xyz": [-102, 0, 0]}},
    }
    assert not link(bench, rx={"blocking": True}, others=others)


def test_a_reset_discards_what_waits_to_be_sent_and_a_payload_must_be_bytes(bench):
    simulation = bench.simulation({"e": {}}, {name: RADIO | {"parent": "e"} for name in "ab"})
    simulation.transmit("a", b"stale")
    simulation.reset()
    simulation.transmit("a", b"fresh")
    assert [m.values["payload"].tobytes() for m in simulation.step()] == [b"fresh"]
    with pytest.raises(TypeError, match="bytes, not str"):
        simulation.transmit("a", "text")
