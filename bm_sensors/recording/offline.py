"""Records a scenario as fast as it runs, without ROS."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from bm_sensors.core.errors import RunError, setting_error
from bm_sensors.core.time import SECOND
from bm_sensors.engine.batches import dealt, joined
from bm_sensors.engine.sensor_outputs import SensorOutputs
from bm_sensors.engine.world_outputs import WorldOutputs
from bm_sensors.messages.codec import codec_in_use
from bm_sensors.recording.recorder import Recorder
from bm_sensors.scenario.compiler import Scenario

_BATCH = SECOND // 10


def require_end(scenario: Scenario) -> None:
    with scenario.locating():
        if scenario.duration is None:
            raise setting_error(
                "a recording needs an end; give duration, or pass --duration", "duration"
            )


def record(
    scenario: Scenario,
    folder: Path,
    *,
    ideal: bool = False,
    force: bool = False,
    go_on: Callable[[int], bool] = lambda time: True,
) -> bool:
    """Return whether the run finished. `go_on` gets the time before each step, and may end it."""
    require_end(scenario)
    codec, world = codec_in_use(), scenario.new_world()
    truth_station = WorldOutputs(scenario, codec)
    stations = [SensorOutputs(scenario, device, codec) for device in scenario.devices]
    everything: list[WorldOutputs | SensorOutputs] = [truth_station, *stations]
    specs = [spec for station in everything for spec in station.specs]
    for device in scenario.devices:
        device.pipeline.prepare()  # which may refuse, while an earlier recording is intact
    recorder = Recorder(folder, scenario, world, codec, specs, ideal=ideal, force=force)
    recorder.write(emission for station in everything for emission in station.latched(world.epoch))
    # Sensors in the world feed back to it, so they must keep step.
    hosted = [station for station in stations if station.device.in_world]
    others = [station for station in stations if not station.device.in_world]
    recent, batched = scenario.new_history(), scenario.new_history()
    finished, going, written = False, True, world.time
    failure = ""
    try:
        while going and not finished:
            truths, made, until = [], [], world.time + _BATCH
            while world.time < until and (going := go_on(world.time)):
                truths.append(truth := world.step())
                recent.append(truth)
                made.append(truth_station.advance(truth, recorder.wants))
                made[-1] += (e for s in hosted for e in s.advance(recent, recorder.wants))
                if scenario.past_duration(world.time):
                    break
            for steps, truth in joined(truths):
                batched.append(truth)
                first = steps[0] - truths[0].step
                emissions = (e for s in others for e in s.advance(batched, recorder.wants))
                for index, emission in dealt(emissions, truths[first : first + len(steps)]):
                    made[first + index].append(emission)
            for step in made:
                recorder.write(step)
            finished, written = scenario.finished(world.time), world.time
    except BaseException as error:
        # The manifest is public, and only our own errors are known to say nothing of truth.
        failure = str(error) if isinstance(error, RunError) else type(error).__name__
        raise
    finally:
        recorder.close(world.epoch + written, finished, stopped=not going, failure=failure)
    return finished
