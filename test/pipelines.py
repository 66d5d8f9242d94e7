"""Drives one sensor's pipeline by itself, for tests that look at all that it makes."""

from bm_sensors.engine.engine import Engine
from bm_sensors.pipeline.request import MEASUREMENTS
from bm_sensors.truth.history import History


def advanced(scenario, pipeline, request=MEASUREMENTS):
    """The pipeline's products of each step, until it has delivered everything."""
    world, history = Engine(scenario).world, History(scenario.lookback)
    while pipeline.pending:
        history.append(world.step())
        yield pipeline.advance(history, request)
