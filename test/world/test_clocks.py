import math

import numpy as np
import pytest
from scenarios import box, drive

RADIO = {"type": "radio", "band_hz": [2.3e9, 2.5e9]}


def ticker(parent, rate=10):
    return {"type": "imu", "parent": parent, "rate": rate}


def errors(samples):
    """In seconds. With no latency, a sample is delivered at its true time."""
    return (samples.stamp - samples.delivery) / 1e9


def test_offset_and_drift_change_stamps_but_not_when_samples_are_taken(bench):
    entities = {
        "e": {"clock": {"offset": -0.005, "drift_ppm": 100}, "motion": drive()},
        "pod": {"parent": "e"},
    }
    entities["own"] = {"parent": "e", "clock": {}}
    sensors = {name: ticker(name) | {"integration_time": 0.1} for name in entities}
    found = bench.run(entities, sensors, start_time=1_700_000_000)
    start = 1_700_000_000 * 10**9
    for name in ("e", "pod"):
        assert (found[name].stamp - start).tolist() == [
            -5_000_000 + k * 100_010_000 for k in range(10)
        ]
        assert set(found[name].capture_end - found[name].stamp) == {100_010_000}
        assert np.array_equal(found[name].delivery, found["own"].capture_end)
    assert found["e/odom"][0].stamp == start - 5_000_000


def spread_after(bench, clock, seconds, count=200):
    entities = {f"e{n}": {"clock": clock} for n in range(count)}
    sensors = {f"s{name}": ticker(name, 1 / seconds) for name in entities}
    found = bench.run(entities, sensors, duration=seconds + 1e-3, step=seconds)
    return np.array([errors(samples)[-1] for samples in found.values()])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("clock", "variance"),
    [({"random_walk": 1e-3}, 1e-6 * 0.25), ({"drift_walk_ppm": 1e4}, 1e-4 * 0.25**3 / 3)],
)
def test_random_walks_spread_as_the_two_state_model_says(bench, clock, variance):
    assert spread_after(bench, clock, 0.25).std() == pytest.approx(math.sqrt(variance), rel=5 / 20)


@pytest.mark.slow
def test_missed_and_doubled_ticks_are_whole_ticks_at_their_probabilities(bench):
    ticks = (
        spread_after(bench, {"tick_hz": 1000, "missed_ticks": 0.1, "doubled_ticks": 0.02}, 0.25)
        * 1000
    )
    deviation = math.sqrt(250 * (0.12 - 0.08**2))
    assert np.allclose(ticks, np.round(ticks))
    assert ticks.mean() == pytest.approx(-20, abs=5 * deviation / math.sqrt(200))
    assert ticks.std() == pytest.approx(deviation, rel=5 / 20)


@pytest.mark.requirement("SENSOR-030")
def test_a_clocks_draws_depend_on_the_seed_but_not_on_the_step_or_other_clocks(bench):
    clock = {"clock": {"random_walk": 1e-3, "drift_walk_ppm": 50, "missed_ticks": 0.01}}

    def stamps(others=None, **top):
        return bench.one({"type": "imu", "rate": 33}, clock, others, duration=6, **top).stamp

    assert np.abs(stamps(step=2) - stamps({"a": clock}, step=0.007)).max() <= 1
    assert (
        np.abs(np.diff(stamps(step=2)) / 1e9 - 0.99 / 33).max() < 1.5e-3
    )  # no seam between chunks
    assert (stamps(step=2) != stamps(step=2, seed=1))[1:].all()


def synchronising(bench, source, sync=None, receiver=None, others=None, **clock):
    entities = {
        "sat": {"pose": {"xyz": [299_792.458, 0, 0]}} | ({"clock": source} if source else {})
    }
    entities["rover"] = {
        "clock": {"offset": 2, "drift_ppm": 1000, "sync": {"radio": "rx", **(sync or {})}, **clock}
    }
    sensors = {"tx": RADIO | {"parent": "sat", "beacon_rate": 1, "phase": 0.45, "tx_power_dbm": 90}}
    sensors |= {
        "rx": RADIO | {"parent": "rover", "blocking": True, **(receiver or {})},
        "t": ticker("rover"),
    }
    return errors(bench.run(entities | (others or {}), sensors, duration=5)["t"])


def test_a_clock_takes_a_lower_stratums_time_and_drifts_while_the_link_is_down(bench):
    cloud = box((1, 20, 9), (50, -30, 0), motion={"type": "constant", "velocity": [0, 10, 0]})
    found = synchronising(bench, {"stratum": 1, "offset": 0.25}, others={"cloud": cloud})
    t = np.arange(50) / 10
    last_heard = np.select([t > 4.45, t > 1.45, t > 0.45], [4.451, 1.451, 0.451], np.nan)
    assert np.allclose(
        found, np.where(t > 0.45, 0.25 + 1e-3 * (t - last_heard), 2 + 1e-3 * t), atol=2e-9, rtol=0
    )


def test_without_compensation_it_lags_by_the_flight_time_and_latency_adds_no_error(bench):
    found = synchronising(
        bench, {"stratum": 1}, {"compensate_delay": False}, {"latency": {"mean": 1.6}}, drift_ppm=0
    )
    assert np.allclose(found, [2] * 21 + [-1e-3] * 29, atol=2e-9, rtol=0)


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ({"stratum": 3}, {"stratum": 3}),
        ({"stratum": 16}, {}),
        (None, {}),
        ({"stratum": 1}, {"receiver": {"dropout": {"probability": 1}}}),
        ({"stratum": 1}, {"receiver": {"dropout": {"measurement": {"probability": 1}}}}),
    ],
)
def test_no_lower_stratum_or_no_delivery_sets_nothing(bench, source, keys):
    assert synchronising(bench, source, **keys).min() == 2


def test_time_passes_along_a_chain_and_the_stratum_lapses(bench):
    clocks = {"a": {"stratum": 1}, "b": {"offset": 1}, "c": {"offset": 2}}
    entities, sensors = {"ear": {}}, {}
    for x, (name, clock) in enumerate(clocks.items()):
        sync = {} if name == "a" else {"sync": {"radio": f"r{name}", "timeout": 1.5}}
        entities[name] = {"pose": {"xyz": [2000 * x, 0, 0]}, "clock": clock | sync}
        sensors[f"r{name}"] = RADIO | {
            "parent": name,
            "beacon_rate": 0.1 if name == "a" else 1,
            "phase": 0.1 * x,
        }
    sensors["all"] = RADIO | {"parent": "ear", "min_snr_db": -50}
    heard = bench.run(entities, sensors, duration=2.15)["all"]
    rows = [(str(m.values["sender"]), m.values["stratum"], m.values["sent"] / 1e9) for m in heard]
    assert rows == [
        ("ra", 1, 0),
        ("rb", 2, 0.1),
        ("rc", 3, 0.2),
        ("rb", 2, 1.1),
        ("rc", 3, 1.2),
        ("rb", 16, 2.1),
    ]


@pytest.mark.parametrize(
    ("clock", "message"),
    [
        ({"sync": {"radio": "far"}}, "clock.sync.radio: unknown radio of this entity 'far'"),
        ({"missed_ticks": 1.5}, "clock.missed_ticks: should be less than or equal to 1"),
        ({"missed_ticks": 0.6, "doubled_ticks": 0.6}, "add up to more than 1"),
        ({"stratum": 0, "sync": {"radio": "far"}}, "could never synchronise"),
    ],
)
def test_faults_name_their_key(bench, clock, message):
    assert message in bench.error(
        {"e": {"clock": clock}, "f": {}}, {"far": RADIO | {"parent": "f"}}
    )
