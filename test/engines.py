"""Runs an engine that serialises, for tests that look at messages without recording them."""

from bm_sensors.engine.engine import Engine
from bm_sensors.engine.sinks import ListSink
from bm_sensors.messages.codec import codec_in_use


def serialized(scenario, steps=None, wanted=lambda spec: True, codec=None, world=True):
    """The messages of so many steps, or of the whole run, without the latched ones.

    Without `world`, only the sensors' messages are returned.
    """
    engine = Engine(scenario, codec=codec or codec_in_use())
    sink = ListSink(wanted)
    engine.add_sink(sink)
    if steps is None:
        engine.run()
    for _ in range(steps or 0):
        engine.step()
    left_out = () if world else engine.world_outputs.specs
    return [each for step in sink.take() for each in step.messages if each.spec not in left_out]
