"""Commands are checked when they are submitted, and applied from the next step."""

import math

import pytest
from scenarios import drive

from bm_sensors.engine.engine import Engine
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.commands import CorrectClock, SetSwitch, SetTwist, Transmit

RADIO = {"type": "radio", "band_hz": [1e9, 2e9]}
ENTITIES = {
    "r": {"motion": drive(), "states": {"hot": False}, "clock": {"sync": {"radio": "rx"}}},
    "mast": {"pose": {"xyz": [5, 0, 0]}, "clock": {"stratum": 1, "offset": 0.25}},
}
SENSORS = {"rx": RADIO | {"parent": "r"}, "tx": RADIO | {"parent": "mast"}}


@pytest.fixture
def engine(bench):
    return Engine(compile_scenario(bench.write(ENTITIES, SENSORS), threads=1))


def speed(engine):
    return engine.scenario.model.find("r").anchor.state(engine.world.bodies).velocity[0]


def test_a_command_applies_from_the_next_step_which_records_it(engine):
    switch, twist = SetSwitch("r", "hot", True), SetTwist("r", 0.5)
    engine.submit(switch)
    assert speed(engine) == 0
    assert engine.step([twist]).commands == (switch, twist)
    assert speed(engine) > 0
    assert engine.step().commands == ()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (SetTwist("mast", 1), "mast"),
        (SetTwist("r", math.nan), "not a plausible speed"),
        (SetSwitch("r", "cold", True), "cold"),
        (Transmit("tx", b"", 5e9), "outside the band"),
    ],
)
def test_a_bad_command_is_refused_at_once_with_those_beside_it(engine, bad, cause):
    earlier = SetSwitch("r", "hot", True)
    engine.submit(earlier)
    with pytest.raises(ValueError, match=cause):
        engine.step([SetTwist("r", 0.5), bad])
    assert engine.time == 0
    assert engine.step().commands == (earlier,)


def test_twists_do_not_pile_up_between_steps(engine):
    for linear in (0.1, 0.2, 0.3):
        engine.submit(SetTwist("r", linear))
    assert engine.step().commands == (SetTwist("r", 0.3),)


def test_a_reset_drops_the_waiting_commands(engine):
    engine.submit(SetTwist("r", 0.5))
    engine.reset()
    assert engine.step().commands == ()
    assert speed(engine) == 0


def test_a_flood_of_packets_is_cut_off_until_they_have_left(engine):
    packet = Transmit("tx", b"x")
    engine.submit(*[packet] * 4000)
    with pytest.raises(ValueError, match="4,000 packets"):
        engine.submit(packet)
    engine.reset()
    assert engine.step([packet]).commands == (packet,)


def test_a_radios_clock_correction_is_a_command_of_the_next_step(engine):
    engine.step([Transmit("tx", b"time")])
    [correction] = engine.step().commands
    assert isinstance(correction, CorrectClock)
    assert (correction.source, correction.total) == (1, pytest.approx(0.25e9, abs=100))
