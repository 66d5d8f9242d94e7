"""Steps a compiled scenario's world and pipelines by hand, to see what they cast."""

from scenarios import by_sensor

from bm_sensors.engine.engine import Engine
from bm_sensors.pipeline.request import MEASUREMENTS
from bm_sensors.scenario.compiler import compile_scenario
from bm_sensors.truth.history import History


def truth_of(scenario, steps=1):
    """The history of a scenario's first steps."""
    world, history = Engine(scenario).world, History(10**12)
    for _ in range(steps):
        history.append(world.step())
    return history


def counting_casts(path, request=MEASUREMENTS):
    """Run a scenario. Return its measurements by sensor, and how many slices of rays it cast.

    A slice is one call of the back end, with at most 4,097 rays.
    """
    scenario = compile_scenario(path, threads=1)
    slices, measurements = [], []
    pipelines = scenario.new_pipelines(pause=lambda: slices.append(None))
    world, history = Engine(scenario).world, History(scenario.lookback)
    while world.time < scenario.duration:
        history.append(world.step())
        for pipeline in pipelines.values():
            measurements += pipeline.advance(history, request).measurements
    return by_sensor(measurements), len(slices)
