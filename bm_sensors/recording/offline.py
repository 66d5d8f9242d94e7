"""Records a scenario as fast as it runs, without ROS."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from bm_sensors.core.errors import setting_error
from bm_sensors.core.time import SECOND
from bm_sensors.engine.changeover import Changeover
from bm_sensors.engine.engine import Engine
from bm_sensors.engine.executors import LocalExecutor
from bm_sensors.engine.pacing import Pacing
from bm_sensors.engine.sensor_runner import SensorRunner
from bm_sensors.messages.codec import Codec, codec_in_use
from bm_sensors.recording.recorder import Recorder, public_cause
from bm_sensors.scenario.compiled import Scenario

# Of simulated time, that the sensors take together. The bags may be no further behind.
_BATCH = SECOND // 10


@dataclass(frozen=True)
class RecordingResult:
    """How a recording ended, and how many measurements it holds. It is true if it finished."""

    finished: bool
    measurements: int

    def __bool__(self) -> bool:
        return self.finished


def require_end(scenario: Scenario) -> None:
    """Refuse a scenario without a duration, whose recording would never end."""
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
    codec: Codec | None = None,
) -> RecordingResult:
    """Record one run of a scenario into `folder`.

    `go_on` gets the time in nanoseconds before each step, and returns False to stop the run.
    `codec` has the message definitions, by default those of the ROS distribution in use.
    """
    require_end(scenario)
    engine = Engine(scenario, codec=codec or codec_in_use())
    engine.use_executors(
        LocalExecutor(engine.standalone_sensors(), scenario.lookback, engine.wants, batched=True)
    )
    engine.pacing = _BatchPacing(engine, go_on)
    for sensor in engine.sensors.values():
        sensor.prepare()  # which may refuse, while an earlier recording is still intact
    recorder = Recorder(folder, engine, ideal=ideal, force=force)
    engine.add_sink(recorder)
    of_deleted = 0  # measurements

    def count_deleted(changeover: Changeover, latched: object) -> None:
        nonlocal of_deleted
        of_deleted += _delivered(changeover.removed)

    engine.add_follower(count_deleted)
    failure = ""
    try:
        engine.run()
    except BaseException as error:
        failure = public_cause(error)
        raise
    finally:
        stopped = engine.pacing.stop_requested()
        recorder.close(engine.clock, engine.finished, stopped=stopped, failure=failure)
    return RecordingResult(engine.finished, of_deleted + _delivered(engine.sensors.values()))


def _delivered(sensors: Iterable[SensorRunner]) -> int:
    return sum(sensor.pipeline.delivered for sensor in sensors if sensor.description.topic)


class _BatchPacing(Pacing):
    """Never waits, and lets the world lead the sensors by one batch."""

    def __init__(self, engine: Engine, go_on: Callable[[int], bool]) -> None:
        self._engine = engine
        self._go_on = go_on
        self._stopped = False

    def wait_for_step(self) -> bool:
        engine = self._engine
        lead = engine.next_stamp - engine.clock
        # Past the duration, any step may deliver the last measurement and so end the run.
        if lead >= _BATCH or (lead and engine.past_duration):
            engine.deliver(flush=True)
            return False
        self._stopped = not self._go_on(engine.time)
        return not self._stopped

    def stop_requested(self) -> bool:
        return self._stopped
